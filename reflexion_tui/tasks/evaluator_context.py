"""What evaluators share: the sandbox, and the two ways in which a task brings code of its own."""

import asyncio
import contextlib
import functools
import importlib
import importlib.machinery
import json
import re
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.task import Task
from reflexion_tui.sandbox.box import Finished, Sandbox, scratch
from reflexion_tui.tools.dry_run import DryRun, dry_run
from reflexion_tui.tools.proposals import Proposals
from reflexion_tui.tools.servers import Servers
from reflexion_tui.tools.toolbox import Toolbox

_CANNOT_START = (126, 127)  # a shell's statuses
_UNSTARTED = re.compile(r"([^\s:'‘’]++)['’]?: (?:(?:command )?not found|No such file|Permission denied)")
_UNOPENED = re.compile(r"(?im)^.{0,300}\bcan(?:not|'t) (?:open|find module).*|^bash: .*No such file.*")
_STARTED = re.compile(r"(?m)(?:^|[;&|(])[ \t]*+([\w./-]++)")
_TAKES_IN_CODE = re.compile(r"(?m)(?:^|[\s;&|('\"])(?:\.|source|eval)\s")
_SCRIPT = re.compile(r".+\.(?:py|(?:ba|z)?sh|[cm]?[jt]s|pl|rb|php|lua|awk)")
_LARGEST_SCRIPT = 50_000  # bytes; a larger file is data
_INTERPRETERS = ("python3", "python", "node")  # which a model's own shell line may well start
_NODE_WITNESS = Path(__file__).with_name("unsettled.cjs")


@dataclass(frozen=True)
class Ran(Finished):
    rewritten: frozenset[str] = frozenset()  # the scripts that the command names, and that it left changed


@dataclass(frozen=True)
class EvaluatorContext:
    settings: Settings
    workspace: Workspace
    sandbox: Sandbox
    consent: Consent
    servers: Servers
    frozen_tests: Path | None = None  # self-written tests are read from this folder, and none is saved
    furnish: Callable[[Path], None] | None = None  # fills a command's folder, in place of its named files

    @property
    def proposals(self) -> Proposals:
        return Proposals(self.workspace, self.servers)

    def toolbox(self, names: Sequence[str], folder: str | None, home: Path) -> Toolbox:
        """The workspace's own files are out of reach, even where they lie in the folder."""
        toolbox, workspace = Toolbox.named(names, folder, home, self.sandbox, self.servers), self.workspace
        own = (workspace.settings_file, workspace.notebook(self.settings), workspace.root / "jobs")
        toolbox.hidden = [path.resolve() for path in own]
        return toolbox

    async def command(
        self, task: Task, command: str, stdin: str, uses: Sequence[str], files: Mapping[str, str]
    ) -> Ran:
        """Run in a scratch folder with `files`, and copies of the task's files that the command names."""
        with scratch() as folder:
            if self.furnish:
                await asyncio.to_thread(self.furnish, folder)
                files = {name: text for name, text in files.items() if not (folder / name).exists()}
            else:
                _copy_named(task, command, uses, folder)
            for name, text in files.items():
                (folder / name).unlink(missing_ok=True)
                (folder / name).write_text(text, errors="replace")
            return await self._run_in(task, command, uses, stdin, folder)

    @contextlib.asynccontextmanager
    async def command_tools(
        self, task: Task, commands: Mapping[str, str], uses: Sequence[str]
    ) -> AsyncIterator[DryRun]:
        """One trial's use of shell lines as tools. They share copies of the task's files that they name."""
        tools = {name: functools.partial(self._run_in, task, line, uses) for name, line in commands.items()}
        async with dry_run(Toolbox(self.sandbox, self.servers, commands=tools)) as run:
            for command in commands.values():
                _copy_named(task, command, uses, run.copy)
            yield run

    async def _run_in(self, task: Task, command: str, uses: Sequence[str], stdin: str, folder: Path) -> Ran:
        """A command that cannot start is a fault, and no mistake of the model's."""
        line = command.replace(f"{Path(task.home).resolve()}/", "./")
        names = [name for name in _file_names(line) if _is_script(name, line) and name not in uses]
        scripts = {name: _stamp(folder / name) for name in names}
        named = _words_in([line, *(_text_of(folder / name) for name in (*names, *uses, "Makefile"))])
        done = await self.sandbox.command(
            line,
            folder,
            stdin=stdin,
            read=[_NODE_WITNESS],
            starts=[*_INTERPRETERS, *named],
            environment={"NODE_OPTIONS": f"--require {json.dumps(str(_NODE_WITNESS))}"},
        )
        after = {name: _stamp(folder / name) for name in names}
        # Python and Node have no status of their own for a script that is not there.
        complaints = " ".join(_UNOPENED.findall(done.errors))
        absent = [
            name
            for name in filter(_SCRIPT.fullmatch, names)
            if not (scripts[name] or after[name]) and Path(name).name in complaints
        ]
        is_unwritten = any(name not in task.prompt and name not in stdin for name in absent)
        if not done.succeeded and (
            is_unwritten or _lacks_a_program(task, line, named - _words_in([stdin]), done)
        ):
            raise Fault(f"cannot run `{command}`: {done.text[-200:]}; install it or correct the command")
        rewritten = frozenset(name for name, stamp in scripts.items() if stamp and stamp != after[name])
        return Ran(**vars(done), rewritten=rewritten)

    def load_class(self, task: Task, dotted: str) -> Any:
        """Such a class runs outside the sandbox, so it needs consent."""
        module, _, name = dotted.replace(":", ".").rpartition(".")
        if not re.fullmatch(r"\w+(\.\w+)*", module):
            raise BadInput(f"{task.id}: '{dotted}' is not a dotted path such as my_module.MyClass")
        home = Path(task.home).resolve()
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


def files_named(command: str, home: Path) -> dict[str, bool]:
    """Whatever could be a file's name, and whether it would be a script."""
    line = command.replace(f"{home}/", "./")
    return {name: _is_script(name, line) for name in _file_names(line)}


def copy_in(source: Path, folder: Path, name: Path | str) -> None:
    """Whatever is there gives way, since a link could lead the copy out of the folder."""
    target = folder / name
    for place in (*reversed(target.parents), target):
        if folder in place.parents and (place.is_symlink() or place.is_file()):
            place.unlink()
    if folder in target.parents:
        shutil.rmtree(target, ignore_errors=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)


def _copy_named(task: Task, command: str, needed: Sequence[str], folder: Path) -> None:
    home = Path(task.home).resolve()
    for name in {*needed, *_file_names(command)}:
        source = (home / name).resolve()
        if source.is_relative_to(home) and (source.exists() if name in needed else source.is_file()):
            copy_in(source, folder, source.relative_to(home))
        elif name in needed:
            raise BadInput(f"{task.id} uses {name}, which is not in {home}; put it there")


def _is_script(name: str, line: str) -> bool:
    return bool(_SCRIPT.fullmatch(name)) or (name.startswith("./") and name in _STARTED.findall(line))


def _stamp(file: Path) -> tuple[int, ...]:
    """It differs after any write. Empty if there is no such file."""
    try:
        status = file.lstat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _text_of(script: Path) -> str:
    is_small = script.is_file() and script.stat().st_size < _LARGEST_SCRIPT
    return script.read_text(errors="replace") if is_small else ""


def _words_in(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in re.findall(r"\w++(?:[.-]\w++)*+", text)}


def _lacks_a_program(task: Task, line: str, own_words: Container[str], done: Finished) -> bool:
    """One that the model mistyped, or was asked to write and did not, is its mistake, and it can learn."""
    missing = _UNSTARTED.findall(done.text) if done.status in _CANNOT_START else []
    if not missing:
        return False
    is_asked_for = missing[-1] in _words_in([task.prompt])
    if missing[-1] not in _STARTED.findall(line):
        return Path(missing[-1]).name in own_words and not is_asked_for
    is_unbuilt = missing[-1].startswith("./") and "\n" in done.text  # a compiler has objected first
    return not (is_unbuilt or (is_asked_for and _TAKES_IN_CODE.search(line)))


def _file_names(command: str) -> set[str]:
    """Whatever could be one. A name with spaces is in quotes."""
    quoted = re.findall(r"""(?=["']([^"'\n\0]{1,60})["'])""", command)
    return {*re.findall(r"[\w./-]{1,200}", command), *quoted}
