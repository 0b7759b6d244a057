"""From the command line's flags to an open workspace, its tasks and a model."""

import argparse
import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from typing import Any

from reflexion_tui.backends.profiles import absent_profile
from reflexion_tui.cli.terminal import confirm, note
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent, consented_settings, may_download
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.memory.notebook.contents import described
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.judges import JudgedTask


@contextlib.asynccontextmanager
async def open_runtime(args: argparse.Namespace, settings: Settings | None = None) -> AsyncIterator[Runtime]:
    workspace = Workspace.current()
    flags = _settings_in(args)
    consent = Consent(args.trust, lambda deed: confirm(f"May reflexion {deed}?"))
    # A stored value that a flag replaces needs no consent.
    replaced = dict.fromkeys(flags.keys() & {"url", "notebook"})
    stored = consented_settings((settings or workspace.settings()).but(**replaced), workspace, consent)
    runtime = Runtime.open(workspace, stored.overridden(flags, "the command line"), consent)
    asking = asyncio.Lock()

    async def get_model_ready() -> None:
        async with asking:
            await get_ready(runtime, [], args)

    runtime.get_model_ready = get_model_ready
    try:
        handles_lost = args.command == "app" or getattr(args, "action", "") == "restore"
        if not handles_lost and (lost := runtime.notebook.overwritten()):
            note(
                f"An editor saved over {described(lost)}; "
                "`reflexion notebook restore` brings them back, or with --discard lets them go."
            )
        yield runtime
    except Fault as fault:
        if runtime.notebook.has_changed:
            raise Fault(
                f"{fault}. What the command had written to the notebook until then is saved"
            ) from fault
        raise
    finally:
        await runtime.aclose()


def _settings_in(args: argparse.Namespace) -> dict[str, Any]:
    flags = {
        key: value for key, value in vars(args).items() if key in Settings.model_fields and value is not None
    }
    flags.pop("format", None)  # an export's, not the settings file's
    if strategies := flags.pop("strategy", None):
        flags["strategy"] = "auto" if args.command == "compare" else strategies[-1]
    for key in flags.keys() & {"notebook", "model", "reflector_model", "judge_model"}:
        if key == "notebook" or os.path.isfile(flags[key]):
            flags[key] = os.path.abspath(os.path.expanduser(flags[key]))
    return flags


def sources_of(args: argparse.Namespace) -> Sources:
    if args.repo is None and args.test is None:
        return Sources(files=args.tasks, limit=args.limit)
    if not args.test or not args.tasks:
        raise BadInput(
            'a repository task needs a test and a goal: --repo . --test "pytest -q" "fix the parser"'
        )
    goal = " ".join(args.tasks)
    repo = os.path.abspath(os.path.expanduser(args.repo or "."))
    files = [
        os.path.relpath(name, repo)
        if os.path.exists(name) and os.path.abspath(name).startswith(repo + os.sep)
        else name
        for name in args.file or ()
    ]
    task = {
        "id": shorten(one_line(goal), 60),
        "kind": "repo",
        "prompt": goal,
        "repo": repo,
        "test": args.test,
        "files": files,
    }
    return Sources(typed=(task,))


async def get_ready(
    runtime: Runtime, tasks: Sequence[JudgedTask], args: argparse.Namespace, other_models: Sequence[str] = ()
) -> None:
    """Every question is asked here, before anything runs."""
    from reflexion_tui.cli import models  # slow to import, and many answers need no model

    runtime.evaluators(tasks)
    if not await runtime.check_sandbox(tasks):
        note("There is no sandbox here: model-written code runs with your rights.")
    settings, workspace = runtime.settings, runtime.workspace
    agreed = may_download(getattr(args, "yes", False))
    named = [settings.model, settings.reflector_model, settings.judge_model, *other_models]
    if runtime.models.lacks_engine_for(*named):
        await models.get_engine_ready(agreed)
    if not settings.model:
        runtime.settings = settings.but(model=await models.choose(workspace, agreed))
    elif absent := absent_profile(settings.model, workspace):
        await models.offer(absent, agreed)
