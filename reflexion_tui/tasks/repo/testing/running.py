"""Running the test command in a scratch copy, with the probe in place."""

import asyncio
import json
import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion_tui.sandbox.box import Finished, Sandbox, scratch, search_path
from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.roles import TEST_NAME
from reflexion_tui.tasks.repo.testing import reports, streams
from reflexion_tui.tasks.repo.testing.command import Command, is_shell
from reflexion_tui.tasks.repo.testing.denials import DENIAL, with_denied_set_aside
from reflexion_tui.tasks.repo.testing.results import Outcome, Result
from reflexion_tui.tasks.repo.testing.shortfalls import with_shell_witness
from reflexion_tui.tasks.repo.testing.stalls import StallWatch

NOT_FOUND = 127  # the status of a command whose program is missing
_REPORTS = ".reflexion"  # a folder of the copy, which the copy never has of its own
_LARGEST_REPORT = 2**26
_MAY_BE_A_SCRIPT = re.compile(r"\.(?:ba)?sh$|(?:^|/)[^./]+$")
_SETS_PYTHONPATH = re.compile(r"(\bPYTHONPATH[ \t]*:?=[ \t]*)")
# The probe names the place of a hang better, so it is given the first chance.
_HEAD_START = 1.2


@dataclass(frozen=True)
class Suite:
    """A repository's tests."""

    sandbox: Sandbox
    tree: Tree
    command: Command
    ran: re.Pattern[str] | None

    async def run(
        self,
        changed: Mapping[str, str],
        patience: float,
        traced: bool = False,
        before: Outcome | None = None,
        only: Sequence[str] = (),
    ) -> Outcome:
        """With these files in place of the repository's. What hangs is stopped after `patience` seconds.

        `traced` Python tests also report which lines they ran, and pytest and unittest can run `only` some
        tests. A test that the sandbox let run `before` is not set aside now.
        """
        earlier = before.results.values() if before else ()
        probing = {
            "patience": patience,
            "notes_reads": not changed,
            "traced": traced,
            "only": list(only),
            "changed": list(changed),
            "set_aside": [each.name for each in earlier if each.denial],
        }
        must_run = [each.name for each in earlier if not each.denial]
        with scratch() as parent:
            folder, probe = parent / "copy" / (self.tree.root.name or "repo"), parent / "probe"
            await asyncio.to_thread(self._lay_out, folder, probe, changed)
            (probe / "must-run.json").write_text(json.dumps(must_run))  # too many for the environment
            stamps = await asyncio.to_thread(self._stamps, folder)
            stalls = StallWatch(folder, folder / _REPORTS, patience * _HEAD_START)
            started, watching = time.monotonic(), asyncio.create_task(stalls.watch())
            try:
                done = await self.sandbox.command(
                    _adapted(self.command.line, probe),
                    folder,
                    starts=self._programs(folder),
                    read=[*self.tree.environments, probe],
                    environment=self._environment(folder, probe, probing),
                )
            finally:
                watching.cancel()
            seconds = time.monotonic() - started
            outcome = await asyncio.to_thread(self._outcome, done, folder, stamps, seconds, stalls.stopped)
            if _reports(folder, "jsonl") and self.command.has_python_runner:
                return outcome
            return with_denied_set_aside(outcome, before, changed, self.command.steps)

    def _lay_out(self, folder: Path, probe: Path, changed: Mapping[str, str]) -> None:
        (folder / _REPORTS).mkdir(parents=True)
        self.tree.copy_to(folder)
        wrappers = {name: self.tree.peek(name) for name in self.command.wrappers}
        rewritten = {name: new for name, old in wrappers.items() if (new := _adapted(old, probe)) != old}
        if any(is_shell(name, text) for name, text in changed.items()):
            for name in filter(_MAY_BE_A_SCRIPT.search, self.tree.files):
                if is_shell(name, text := rewritten.get(name) or self.tree.peek(name)):
                    rewritten[name] = with_shell_witness(Source(name, text), folder / _REPORTS)
        for name, text in {**rewritten, **changed}.items():
            _overwrite(folder / name, text)
        shutil.copytree(Path(__file__).parent / "probe", probe / "reflexion_probe")
        (probe / "sitecustomize.py").write_text("import reflexion_probe.boot\n")
        # As an installed plugin, it is simply absent where the probe is; a named one would be an error.
        (plugin := probe / "reflexion_probe-1.dist-info").mkdir()
        (plugin / "METADATA").write_text("Metadata-Version: 2.1\nName: reflexion-probe\nVersion: 1\n")
        (plugin / "entry_points.txt").write_text("[pytest11]\nreflexion_probe = reflexion_probe.for_pytest\n")

    def _path(self, folder: Path) -> str:
        packages = (folder / each.relative_to(self.tree.root) / ".bin" for each in self.tree.environments)
        tools = (*(each / "bin" for each in self.tree.environments), *packages)
        return os.pathsep.join([*(str(each) for each in tools if each.is_dir()), search_path()])

    def _programs(self, folder: Path) -> list[str]:
        """The sandbox opens the programs that a line names, but cannot see those that its wrappers start."""
        path = self._path(folder)
        words = (word for word in sorted(self.command.words) if "/" not in word or "/bin/" in word)
        return [word for word in words if shutil.which(word, path=path)]

    def _environment(self, folder: Path, probe: Path, probing: Mapping[str, object]) -> dict[str, str]:
        settings = {
            "root": str(folder),
            "reports": str(folder / _REPORTS),
            "test_pattern": TEST_NAME.pattern,
            "denial_pattern": DENIAL.pattern,
            "must_run": str(probe / "must-run.json"),
            **probing,
        }
        return {
            "PATH": self._path(folder),
            "REFLEXION_PROBE": json.dumps(settings),
            # The copy comes ahead of an editable install, which points at the original.
            "PYTHONPATH": os.pathsep.join(
                [str(probe), *(str(folder / each) for each in self.tree.import_folders)]
            ),
            # uv would build the project again, and has no network for that.
            "UV_NO_SYNC": "1",
            "UV_OFFLINE": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTHONFAULTHANDLER": "1",
            # The report is for a pytest that does not load the probe.
            "PYTEST_ADDOPTS": f"--junitxml={_REPORTS}/pytest.xml",
            "NODE_OPTIONS": f"--require {json.dumps(str(probe / 'reflexion_probe' / 'preload.cjs'))}",
            "GOFLAGS": "-v",
            "RUST_TEST_THREADS": "1",  # Rust then names each test as it begins
        }

    def _stamps(self, folder: Path) -> dict[str, tuple[int, int]]:
        stamps = {}
        for name in self.tree.files:
            try:
                status = (folder / name).lstat()
            except OSError:
                continue
            stamps[name] = status.st_mtime_ns, status.st_size
        return stamps

    def _outcome(
        self, done: Finished, folder: Path, stamps: Mapping[str, object], seconds: float, hangs: bool
    ) -> Outcome:
        output = _relative(f"{done.output}\n{done.errors}".encode(), folder).decode()
        now = self._stamps(folder)
        written = frozenset(name for name, stamp in stamps.items() if now.get(name) != stamp)
        probed = [data.decode(errors="replace") for data in _reports(folder, "jsonl")]
        results = [result for text in probed for result in reports.from_probe(text)]
        results += [result for data in _reports(folder, "json") for result in reports.from_jest(data)]
        # The surest source that has any results gives them all: a test may print what it likes.
        results = results or _junit_results(folder, stale=stamps.keys() - written)
        results = results or self._printed_results(output)
        return Outcome(
            status=done.status,
            output=output,
            seconds=seconds,
            limit=done.broken_limit,
            hangs=hangs,
            results=_by_name(results),
            count=streams.count_in(output, self.ran) if self.ran or not results else None,
            reads={name: by for text in probed for name, by in reports.reads_from_probe(text).items()},
            written=written,
            endings=tuple(
                reports.ending_from(data.decode(errors="replace")) for data in _reports(folder, "ending")
            ),
            altered=frozenset(
                name for name in written if _contents(folder / name) != _contents(self.tree.root / name)
            ),
        )

    def _printed_results(self, output: str) -> list[Result]:
        def is_hollow(result: Result) -> bool:
            """Node passes a file that exits before any of its tests has run."""
            return result.loading and result.status == "passed" and "node:test" in self.tree.peek(result.name)

        return [] if self.ran else [each for each in streams.from_output(output) if not is_hollow(each)]


def _adapted(commands: str, probe: Path) -> str:
    """Setting PYTHONPATH would lose the probe, and Cargo would stop at a test that is set aside."""
    commands = re.sub(r"\bcargo test\b(?!.*--no-fail-fast)", r"\g<0> --no-fail-fast", commands)
    return _SETS_PYTHONPATH.sub(lambda found: f"{found[1]}{probe}{os.pathsep}", commands)


def _overwrite(path: Path, text: str) -> None:
    """The copy of a read-only file is read-only too."""
    mode = path.lstat().st_mode if path.is_file() and not path.is_symlink() else 0o644
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(text.encode(errors="replace"))
    path.chmod(mode & 0o777)


def _relative(data: bytes, folder: Path) -> bytes:
    """Each copy has another path, which must not get into a test's name or a prompt."""
    prefix = os.fsencode(f"{folder}/")
    return data.replace(b"file://" + prefix, b"").replace(prefix, b"")


def _reports(folder: Path, suffix: str) -> list[bytes]:
    return [_relative(_contents(path), folder) for path in sorted(folder.glob(f"{_REPORTS}/*.{suffix}"))]


def _junit_results(folder: Path, stale: Container[str]) -> list[Result]:
    paths = (
        Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name.endswith(".xml")
    )
    fresh = sorted(path for path in paths if path.relative_to(folder).as_posix() not in stale)
    return [result for path in fresh for result in reports.from_junit(_relative(_contents(path), folder))]


def _contents(path: Path) -> bytes:
    """The tests could have left a link to one of the user's files here, or a pipe."""
    try:
        is_plain = path.is_file() and path.resolve() == path and path.stat().st_size < _LARGEST_REPORT
        return path.read_bytes() if is_plain else b""
    except OSError:
        return b""


def _by_name(results: Iterable[Result]) -> dict[str, Result]:
    """Tests that share a name are numbered."""
    seen: Counter[str] = Counter()
    named = {}
    for result in results:
        seen[result.name] += 1
        name = result.name if seen[result.name] == 1 else f"{result.name}[{seen[result.name]}]"
        named[name] = result.but(name=name)
    return named
