"""What evaluators share: the sandbox, and the two ways in which a task brings code of its own."""

import importlib
import importlib.machinery
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.task import Task
from reflexion_tui.sandbox.box import Finished, Sandbox, scratch

_CANNOT_START = (126, 127)  # a shell's statuses
_UNSTARTED = re.compile(r"([^\s:'‘’]++)['’]?: (?:(?:command )?not found|No such file|Permission denied)")


@dataclass(frozen=True)
class Toolkit:
    settings: Settings
    workspace: Workspace
    sandbox: Sandbox
    consent: Consent
    frozen_tests: Path | None = None  # self-written tests are read from this folder, and none is saved

    async def command(
        self, task: Task, command: str, stdin: str, uses: Sequence[str], files: Mapping[str, str]
    ) -> Finished:
        """Run in a scratch folder with `files`, and copies of the task's files that the command names."""
        home = Path(task.folder).resolve()
        with scratch() as folder:
            for name in {*uses, *_file_names(command)}:
                source = (home / name).resolve()
                if not source.is_relative_to(home) or not (source.is_file() or name in uses):
                    continue
                target = folder / source.relative_to(home)
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
                else:
                    shutil.copy(source, target)
            for name, text in files.items():
                (folder / name).unlink(missing_ok=True)
                (folder / name).write_text(text, errors="replace")
            line = command.replace(f"{home}/", "./")
            done = await self.sandbox.command(line, folder, stdin=stdin)
        # A program that only the model's text names is the model's mistake, and it can learn from that.
        for program in _UNSTARTED.findall(done.text)[-1:] if done.status in _CANNOT_START else ():
            if program not in stdin or program in _file_names(command):
                raise Fault(f"cannot run `{command}`: {done.text[-200:]}; install it or correct the command")
        return done

    def load_class(self, task: Task, dotted: str) -> Any:
        """Such a class runs outside the sandbox, so it needs consent."""
        module, _, name = dotted.replace(":", ".").rpartition(".")
        if not re.fullmatch(r"\w+(\.\w+)*", module):
            raise BadInput(f"{task.id}: '{dotted}' is not a dotted path such as my_module.MyClass")
        home = Path(task.folder).resolve()
        local = importlib.machinery.PathFinder.find_spec(module.partition(".")[0], [str(home)])
        places = (local.submodule_search_locations or ()) if local else ()
        sources = [file for place in places for file in sorted(Path(place).rglob("*.py"))]
        sources += [Path(local.origin)] if local and local.origin else []
        deed = f"run the Python class {dotted} for a task in {home}, outside the sandbox"
        self.consent.require(deed, b"".join(file.read_bytes() for file in sources))
        if str(home) not in sys.path:
            sys.path.append(str(home))
        try:
            return getattr(importlib.import_module(module), name)
        except Exception as error:
            raise BadInput(f"{task.id}: cannot load {dotted} ({type(error).__name__}: {error})") from None


def _file_names(command: str) -> set[str]:
    """Whatever could be one. A name with spaces is in quotes."""
    quoted = re.findall(r"""(?=["']([^"'\n\0]{1,60})["'])""", command)
    return {*re.findall(r"[\w./-]{1,200}", command), *quoted}
