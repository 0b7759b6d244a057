"""`reflexion init`."""

import argparse
from pathlib import Path

from reflexion_tui.cli.terminal import show
from reflexion_tui.config import Workspace
from reflexion_tui.files import write_whole

_EXAMPLE = Path(__file__).parents[1] / "examples" / "code.toml"


async def main(args: argparse.Namespace) -> int:
    workspace = Workspace(Path(args.folder).absolute()) if args.folder else Workspace.current()
    created = workspace.create()
    if not (tasks := workspace.root / "tasks.toml").exists():
        write_whole(tasks, _EXAMPLE.read_bytes())
        created.append(tasks)
    for path in created:
        show(f"Wrote {path}")
    show(f"{'Next' if created else 'Nothing was missing. Next'}: reflexion {tasks}")
    return 0
