"""Running untrusted code."""

import contextlib
import json
import math
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion_tui.config import SandboxSettings
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.text import one_line
from reflexion_tui.sandbox.conversation import Conversation, conversing
from reflexion_tui.sandbox.guest import abilities
from reflexion_tui.sandbox.supervisor import SandboxSupervisor
from reflexion_tui.sandbox.toolchain import SYSTEM_PATH, Toolchain, programs_of

_LONGEST_ARGUMENT = 128_000  # bytes, about as many as Linux takes
_START_GUEST = "import sys; sys.path[0] = sys.argv.pop(); from guest.tools import {0}; del sys.path[0]; {0}()"


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    errors: str
    broken_limit: str

    @property
    def succeeded(self) -> bool:
        return self.status == 0 and not self.broken_limit

    @property
    def text(self) -> str:
        """All that a person would have seen."""
        limit = f"It {self.broken_limit}." if self.broken_limit else ""
        streams = (each.rstrip().lstrip("\n") for each in (self.output, self.errors))
        return "\n".join(filter(None, (*streams, limit)))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    try:
        with _temporary() as folder:
            # One level down, so that a run's other folders can lie beside it, within one mount.
            (work := folder.resolve() / "work").mkdir()
            yield work
    except OSError as error:
        raise Fault(f"cannot use a scratch folder in {tempfile.gettempdir()}: {error}") from None


@contextlib.contextmanager
def _temporary(within: Path | None = None) -> Iterator[Path]:
    """Not `TemporaryDirectory`, which before Python 3.11.8 changes the mode of what a link leads to."""
    folder = Path(tempfile.mkdtemp(prefix="reflexion-", dir=within))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _unlock(folder)  # whatever is left lies in folders that the code has locked
        shutil.rmtree(folder, ignore_errors=True)


def _unlock(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if folder.is_dir() and not folder.is_symlink():
            folder.chmod(0o700)
            for entry in folder.iterdir():
                _unlock(entry)


class Sandbox:
    def __init__(self, limits: SandboxSettings, allow_unconfined: Callable[[str], None]) -> None:
        """`allow_unconfined` is told why confinement fails, and raises unless the user consents."""
        self.limits = limits
        self._allow_unconfined = allow_unconfined
        self._idle: list[SandboxSupervisor] = []
        self._lasting = contextlib.ExitStack()
        self._cache: Path | None = None
        self._confined: bool | None = None
        self._abilities: Sequence[str] = ()
        python = shutil.which(os.path.expanduser(limits.python)) if limits.python else sys.executable
        if not python:
            raise BadInput(f"sandbox.python names {limits.python}, which is not a program; correct it")
        self._python = os.path.abspath(python)
        self._interpreter = Toolchain([self._python])

    async def obstacle(self) -> str:
        """Why code cannot be confined here, found by trying; empty if it can."""
        with scratch() as outside, scratch() as folder:
            (outside / "secret").write_text("secret")
            script = f"echo confined; cat {shlex.quote(str(outside))}/secret"
            done = await self._run(
                {"argv": ["/bin/sh", "-c", script], "confined": True}, folder, 30, Toolchain()
            )
        return "" if done.output == "confined\n" else done.errors.strip() or "a test file could still be read"

    async def ready(self) -> bool:
        """Whether code is confined. Raises if it is not and the user has not consented."""
        if self._confined is None:
            if obstacle := await self.obstacle():
                self._allow_unconfined(obstacle)
            self._confined = not obstacle
        return self._confined

    async def abilities(self) -> dict[str, bool]:
        """What ordinary programs use, and whether sandboxed code can on this machine."""
        is_confined = await self.ready()
        return {each: each in self._abilities or not is_confined for each in abilities.ALL}

    async def lacks(self) -> tuple[str, ...]:
        return tuple(each for each, is_given in (await self.abilities()).items() if not is_given)

    async def examine(self, code: str, entry_point: str, setup: str, tests: Sequence[str]) -> list[Any]:
        """A report on loading the code, then one for each test that ran."""
        seconds = self.limits.test_seconds
        with scratch() as folder, _temporary(folder.parent) as private:
            job = {
                "code": code,
                "entry_point": entry_point,
                "setup": setup,
                "tests": tests,
                "seconds": seconds,
            }
            (private / "job").write_text(json.dumps(job))
            (private / "report").touch()
            order = {"job": str(private / "job"), "report": str(private / "report")}
            patience = seconds * (min(len(tests), 10) + 4)
            done = await self._run(
                {**order, "confined": await self.ready()}, folder, patience, self._interpreter
            )
            lines = (private / "report").read_text().split("\n")[:-1]
        reports = [json.loads(line) for line in lines]
        if done.broken_limit:
            return [*reports[: len(tests)], {"passed": False, "stopped": done.broken_limit}]
        if not reports:
            raise Fault(f"the sandbox could not run the tests: {done.text or done.status}")
        return reports

    async def passes(self, code: str, entry_point: str, assertions: Sequence[str]) -> bool:
        reports = await self.examine(code, entry_point, "", assertions)
        return len(reports) > len(assertions) and all(report["passed"] for report in reports)

    async def command(
        self,
        command: str | Sequence[str],
        folder: Path,
        *,
        stdin: str = "",
        seconds: float | None = None,
        read: Sequence[Path] = (),
        starts: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> Finished:
        """Run a shell line or an argument list, able to write in `folder` alone, which is in a `scratch`.

        `starts` names further programs that it may start, whose installations it can then read.
        """
        # A shell line also gets its input as $1, where a model's words can never become syntax.
        argument = stdin.encode(errors="replace").decode()
        if "\0" in argument or len(argument.encode()) > _LONGEST_ARGUMENT:
            if re.search(r"\$\{?[1@*]", str(command)):
                cause = f"It was not run: $1 can hold at most {_LONGEST_ARGUMENT:,} bytes, and no null byte."
                return Finished(1, "", cause, "")
            argument = ""
        argv = ["/bin/sh", "-c", command, "sh", argument] if isinstance(command, str) else list(command)
        path = (environment or {}).get("PATH") or search_path()
        programs = [*programs_of(command, folder), *starts]
        order = {
            "argv": argv,
            "confined": await self.ready(),
            "read": [*map(str, read)],
            "environment": environment or {},
            "stdin": stdin,
        }
        return await self._run(
            order, folder, seconds or self.limits.command_seconds, Toolchain(programs, path)
        )

    @contextlib.asynccontextmanager
    async def converse(
        self, server: str, folder: Path, read: Sequence[Path] = ()
    ) -> AsyncIterator[Conversation]:
        """With a function of `guest/tools.py`, which can write in `folder` alone, as a `command` can."""
        guest = Path(__file__).parent
        order = {
            "argv": [self._python, "-c", _START_GUEST.format(server), str(guest)],
            "confined": await self.ready(),
            "read": [*map(str, [guest, *read])],
        }
        with _temporary(folder.parent) as streams:

            async def run() -> str:
                programs = Toolchain([self._python], search_path())
                done = await self._run_on(streams, order, folder, math.inf, programs)
                last_words = one_line(done.errors)[-200:]
                return done.broken_limit or f"ended with status {done.status}. {last_words}".strip(". ")

            async with conversing(run, streams, self.limits.output_kb) as conversation:
                yield conversation

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()
        self._lasting.close()
        self._cache = None

    def _build_cache(self) -> str:
        """A folder that lasts until the sandbox is closed."""
        self._cache = self._cache or self._lasting.enter_context(scratch())
        return str(self._cache)

    async def _run(self, order: dict[str, Any], folder: Path, seconds: float, tools: Toolchain) -> Finished:
        with _temporary(folder.parent) as streams:
            (streams / "input").write_text(order.pop("stdin", ""), errors="replace")
            return await self._run_on(streams, order, folder, seconds, tools)

    async def _run_on(
        self, streams: Path, order: dict[str, Any], folder: Path, seconds: float, tools: Toolchain
    ) -> Finished:
        with _temporary(folder.parent) as home:
            files = {name: str(streams / name) for name in ("input", "output", "errors")}
            access = tools.set_up(home)
            caches = {"GOCACHE": self._build_cache()} if tools.needs_build_cache else {}
            order = {
                **order,
                **files,
                "folder": str(folder),
                "mounts": [str(folder.parent), *caches.values()],
                "read": [*access.read, *order.get("read", ())],
                # /dev/stdin, /dev/stdout and /dev/stderr lead to the streams' files.
                "write": [str(folder), str(home), *caches.values(), os.devnull, *files.values()],
                "environment": {**access.environment, **caches, **order.get("environment", {})},
                "memory": self.limits.memory_mb * 2**20,
            }
            supervisor = (
                self._idle.pop() if self._idle else await SandboxSupervisor.start(self._python, self.limits)
            )
            try:
                status, broken_limit = await supervisor.run(order, seconds)
            except BaseException:
                await supervisor.close()
                raise
            self._idle.append(supervisor)
            self._abilities = supervisor.abilities
            return Finished(
                status, self._head(streams / "output"), self._head(streams / "errors"), broken_limit
            )

    def _head(self, stream: Path) -> str:
        if stream.is_fifo():
            return ""
        with stream.open(errors="replace") as file:
            return file.read(self.limits.output_kb * 1024)


def search_path() -> str:
    """The user's PATH, then our own interpreter's folder, so that `python` always exists."""
    return os.pathsep.join([os.environ.get("PATH", SYSTEM_PATH), os.path.dirname(sys.executable)])
