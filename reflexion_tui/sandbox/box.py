"""Running untrusted code."""

import contextlib
import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reflexion_tui.config import SandboxSettings
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.sandbox import toolchain
from reflexion_tui.sandbox.warden import Warden

_NOT_FOUND = 127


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
        return "\n".join(filter(None, (self.output.strip(), self.errors.strip(), limit)))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="reflexion-", ignore_cleanup_errors=True) as folder:
            yield Path(folder).resolve()
    except OSError as error:
        raise Fault(f"cannot use a scratch folder in {tempfile.gettempdir()}: {error}") from None


class Sandbox:
    def __init__(self, limits: SandboxSettings, allow_unconfined: Callable[[str], None]) -> None:
        """`allow_unconfined` is told why confinement fails, and raises unless the user consents."""
        self.limits = limits
        self._allow_unconfined = allow_unconfined
        self._idle: list[Warden] = []
        self._confined: bool | None = None
        python = shutil.which(os.path.expanduser(limits.python)) if limits.python else sys.executable
        if not python:
            raise BadInput(f"sandbox.python names {limits.python}, which is not a program; correct it")
        self._python = os.path.abspath(python)

    async def obstacle(self) -> str:
        """Why code cannot be confined here, found by trying; empty if it can."""
        with scratch() as outside, scratch() as folder:
            (outside / "secret").write_text("secret")
            script = f"echo confined; cat {shlex.quote(str(outside))}/secret"
            done = await self._run({"argv": ["/bin/sh", "-c", script], "confined": True}, folder, 30)
        return "" if done.output == "confined\n" else done.errors.strip() or "a test file could still be read"

    async def ready(self) -> bool:
        """Whether code is confined. Raises if it is not and the user has not consented."""
        if self._confined is None:
            if obstacle := await self.obstacle():
                self._allow_unconfined(obstacle)
            self._confined = not obstacle
        return self._confined

    async def examine(self, code: str, entry_point: str, setup: str, tests: Sequence[str]) -> list[Any]:
        """A report on loading the code, then one for each test that ran."""
        seconds = self.limits.test_seconds
        with scratch() as private, scratch() as folder:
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
            done = await self._run({**order, "confined": await self.ready()}, folder, patience)
            lines = (private / "report").read_text().split("\n")[:-1]
        reports = [json.loads(line) for line in lines]
        if done.broken_limit:
            return [*reports[: len(tests)], {"passed": False, "stopped": done.broken_limit}]
        if not reports:
            raise Fault(f"the sandbox could not run the tests: {done.text or done.status}")
        return reports

    async def command(
        self,
        command: str | Sequence[str],
        folder: Path,
        *,
        stdin: str = "",
        seconds: float | None = None,
        builds: bool = False,
        read: Sequence[Path] = (),
        environment: Mapping[str, str] | None = None,
    ) -> Finished:
        """Run a shell line or an argument list, able to write in `folder` alone. `builds` allows chmod."""
        # A shell line also gets its input as $1, where a model's words can never become syntax.
        argument = stdin[:4000].replace("\0", "").encode(errors="replace").decode()
        argv = ["/bin/sh", "-c", command, "sh", argument] if isinstance(command, str) else list(command)
        path = (environment or {}).get("PATH") or search_path()
        words = command.replace(";", " ").split() if isinstance(command, str) else argv[:1]
        order = {
            "argv": argv,
            "confined": await self.ready(),
            "builds": builds,
            "read": [
                *map(str, read),
                *(
                    file
                    for word in words
                    if "/" not in word or "/bin/" in word
                    for file in toolchain.files_of(word, path)
                ),
            ],
            "environment": {**toolchain.environment(path), **(environment or {})},
        }
        done = await self._run(order, folder, seconds or self.limits.command_seconds, stdin)
        if isinstance(command, str) and done.status == _NOT_FOUND:
            raise Fault(
                f"cannot run `{command}`: {done.errors.strip()[-200:]}; install it or correct the command"
            )
        return done

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def _run(self, order: dict[str, Any], folder: Path, seconds: float, stdin: str = "") -> Finished:
        with scratch() as streams, scratch() as home:
            (streams / "input").write_text(stdin, errors="replace")
            order = {
                "builds": False,
                **order,
                **{name: str(streams / name) for name in ("input", "output", "errors")},
                "folder": str(folder),
                "read": [*toolchain.SYSTEM_FILES, *order.get("read", ())],
                "write": [str(folder), str(home), os.devnull],
                "environment": {"HOME": str(home), "TMPDIR": str(home), **order.get("environment", {})},
                "memory": self.limits.memory_mb * 2**20,
            }
            warden = self._idle.pop() if self._idle else await Warden.start(self._python, self.limits)
            try:
                status, broken_limit = await warden.run(order, seconds)
            except BaseException:
                await warden.close()
                raise
            self._idle.append(warden)
            return Finished(
                status, self._head(streams / "output"), self._head(streams / "errors"), broken_limit
            )

    def _head(self, stream: Path) -> str:
        with stream.open(errors="replace") as file:
            return file.read(self.limits.output_kb * 1024)


def search_path() -> str:
    """The user's PATH, then our own interpreter's folder, so that `python` always exists."""
    return os.pathsep.join([os.environ.get("PATH", toolchain.SYSTEM_PATH), os.path.dirname(sys.executable)])
