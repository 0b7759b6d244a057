"""The operator's own editor."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from reflexion_tui.core.errors import Fault


def launch_editor(app: App[Any], path: Path) -> None:
    command = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with app.suspend():
            # Caught inside: suspend() never gives the terminal back if its body raises.
            try:
                status = subprocess.call([*shlex.split(command), str(path.absolute())])
                problem = f"exited with {status}" if status else ""
            except (OSError, ValueError, KeyboardInterrupt) as error:
                problem = f"could not be run ({getattr(error, 'strerror', error)})"
    except SuspendNotSupported:
        problem = "cannot be given this terminal"
    if problem:
        raise Fault(f"the editor `{command}` {problem}; set EDITOR, or press E to edit here")
