"""`reflexion notebook export` and `import`."""

import argparse
from pathlib import Path

from reflexion_tui.backends.profiles import gguf_files
from reflexion_tui.cli.terminal import confirm, note, output_file, show, show_json, write_output
from reflexion_tui.config import Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import counted, one_line
from reflexion_tui.files import read_bytes
from reflexion_tui.memory.notebook.document import MAX_NOTEBOOK_MB, Document
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.sharing import exporting
from reflexion_tui.sharing.importing import plan_merge


def export(runtime: Runtime, args: argparse.Namespace) -> None:
    scope, files = Scope("tag", one_line(args.tag)), runtime.jobs.files
    limit = exporting.DEFAULT_EXAMPLES if args.examples is None else args.examples
    found = exporting.gather(
        runtime.notebook.read(), scope, runtime.ledger().evidence(), files.of_scope(scope), limit
    )
    output = _skill_file(args.output, scope) if args.format == "skill" else args.output
    target = output_file(output, args.overwrite)
    by_name = "modelfile" if target and "modelfile" in target.path.name.lower() else "text"
    if args.format == "skill":
        text = exporting.as_skill(found)
    elif (args.format or by_name) == "text":
        text = exporting.as_text(found)
    else:
        text = exporting.as_modelfile(found, _ollama_source(runtime.settings.model, runtime.workspace))
        for sentence in exporting.respelled(found):
            note(sentence)
    if found.left_out:
        note(f"Left out {counted(found.left_out, 'example')}; --examples N sets how many go.")
    if target:
        write_output(target, text)
    elif args.json:
        show_json(
            {"tag": scope.name, "lessons": len(found.lessons), "examples": len(found.examples), "text": text}
        )
    else:
        show(text.rstrip("\n"))


def _skill_file(folder: str | None, scope: Scope) -> str:
    """A skill's folder must bear its name, so any other folder is where that one goes."""
    path, name = Path(folder or ""), exporting.skill_name(scope)
    return str((path if path.name == name else path / name) / "SKILL.md")


def _ollama_source(model: str | None, workspace: Workspace) -> str:
    backend, _, name = (model or "").partition(":")
    if backend.lower() == "ollama" and name:
        return name
    path = gguf_files(workspace).get((model or "").lower()) or workspace.root / (model or "")
    if not path.is_file():
        raise BadInput(
            "a Modelfile needs a model; pass --model with ollama:NAME, a .gguf file or a downloaded profile"
        )
    return str(path)


def merge_in(runtime: Runtime, args: argparse.Namespace) -> None:
    path = Path(args.path).expanduser()
    theirs = Document(read_bytes(path, MAX_NOTEBOOK_MB), path)
    only = Scope("tag", one_line(args.tag)) if args.tag else None
    merge = plan_merge(runtime.notebook, theirs, runtime.jobs.files, only)
    news = f"{counted(len(merge.lessons), 'lesson')} and {counted(len(merge.examples), 'example')}"
    diff = merge.diff(runtime.notebook.read())
    if diff and not args.json:
        show(diff)
    for reason in merge.passed_over:
        note(reason)
    applies = bool(diff) and (args.apply or confirm(f"Add {news}?"))
    if applies:
        runtime.notebook.edit(f"import {path.name}", merge.applied)
        note(f"Added {news}; `reflexion notebook undo` takes them back.")
    else:
        note(f"The notebook is unchanged; --apply adds {news}." if diff else f"{path} has nothing new.")
    if args.json:
        show_json(
            {"lessons": len(merge.lessons), "examples": len(merge.examples), "applied": applies, "diff": diff}
        )
