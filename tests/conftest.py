import contextlib
import functools
import json
import os
import signal
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from driver import Driver
from fakes import TASKS, ModelServer, Script, ScriptedModel, Server, learner
from hypothesis import HealthCheck, settings
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from reflexion_tui.agent import client
from reflexion_tui.cli import parser
from reflexion_tui.cli.main import main
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.runtime.last_work import JobWork, TaskWork, last_work
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tui.app import ReflexionApp

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="session")
def one_parser():
    """Building it takes a third of a short command's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser, "build", functools.cache(parser.build))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty workspace, with none of the user's models, consents or servers in reach."""
    (root := tmp_path / "workspace").mkdir()
    (root / "tasks.toml").write_text(TASKS)
    monkeypatch.chdir(root)
    monkeypatch.setattr("platformdirs.user_config_dir", lambda _: str(tmp_path / "config"))
    monkeypatch.setattr("reflexion_tui.backends.profiles.bundled", lambda _: tmp_path / "models")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/profiles.toml").symlink_to(Path(__file__).parents[1] / "models/profiles.toml")
    monkeypatch.setattr(client, "RETRY_PAUSES", (0, 0, 0))
    for name in ("REFLEXION_WORKSPACE", "REFLEXION_DOWNLOAD", "VISUAL", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("REFLEXION_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    # A test that says --yes must never install the engine into the Python that runs it.
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        for name in ("OLLAMA_HOST", "HF_ENDPOINT", "REFLEXION_WHEELS"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed_port.getsockname()[1]}")
        yield root


@pytest.fixture
async def runtime(home):
    opened = Runtime.open(Workspace(home), Settings(model="scripted"))
    yield opened
    await opened.aclose()


@pytest.fixture
def play(runtime):
    async def run(model, tasks=None, file="tasks.toml", hooks=None, limit=None, **changes):
        if tasks:
            Path(file).write_text(tasks)
        runtime.models.loaded["scripted"] = model
        chosen = runtime.variant(runtime.settings.overridden(changes, "the test"))
        sources = Sources(files=[str(file)], limit=limit)
        number = await chosen.start(sources)
        events = [event async for event in chosen.play(number, chosen.evaluators(sources.load()), hooks)]
        kinds = ("verdict", "task_finished", "lesson", "notice", "trial_started", "step", "reply")
        return SimpleNamespace(
            id=number,
            events=events,
            summary=events[-1],
            **{kind: [e for e in events if e.event == kind] for kind in kinds},
        )

    return run


@pytest.fixture
def load():
    """The tasks that some files hold, without running them."""
    return lambda *files: Sources(files=[str(file) for file in files]).load()


@pytest.fixture
def launch(runtime):
    """The app on a file of tasks, on a job, or with `file=None` on whatever a bare `reflexion` opens."""

    @contextlib.asynccontextmanager
    async def start(*replies, size=(140, 40), running=False, file="tasks.toml", job=None):
        runtime.models.loaded["scripted"] = ScriptedModel(*(replies or [learner]))
        if job:
            work = JobWork(job)
        else:
            work = TaskWork.of(Sources(files=[file]), running) if file else last_work(runtime)
        app = ReflexionApp(runtime, work)
        async with app.run_test(size=size, notifications=True) as pilot:
            yield Driver(app, pilot)

    return start


@pytest.fixture
def opens_on(runtime):
    """What a bare `reflexion` would open now: a job's name, or the ids of tasks."""

    def look():
        work = last_work(runtime)
        return work.name if isinstance(work, JobWork) else [task.id for task in work.tasks]

    return look


@pytest.fixture
def editor_saves(home, monkeypatch):
    """Has an editor save this text during our next write, just before our file takes the notebook's place."""

    def arrange(text):
        def save_first(descriptor):
            monkeypatch.setattr(os, "fsync", fsync)
            (home / "notebook.md").write_text(text)
            fsync(descriptor)

        fsync = os.fsync
        monkeypatch.setattr(os, "fsync", save_first)

    return arrange


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.fixture
def text_snapshot(snapshot):
    return snapshot.use_extension(TextFile)


@pytest.fixture
def server(monkeypatch):
    mock = Server(ModelServer)
    mock.script, mock.models = Script(learner), [{"model": "mock:latest", "size": 10**9, "digest": "abc123"}]
    monkeypatch.setenv("OLLAMA_HOST", mock.url)
    yield mock
    mock.stop()


@pytest.fixture
def cli(capsys):
    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as ended:  # as --help does
            status = ended.code
        out, err = capsys.readouterr()
        return SimpleNamespace(
            status=status,
            out=out,
            err=err,
            json=[json.loads(line) for line in out.splitlines()] if "--json" in words else None,
        )

    return run


@pytest.fixture
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    return folder if folder.is_dir() else pytest.skip("the public sets are not beside the checkout")
