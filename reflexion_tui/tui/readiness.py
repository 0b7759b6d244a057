"""The questions that come before work: which model, whether to download, and consent."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from textual.app import App

from reflexion_tui.backends import embedding
from reflexion_tui.backends.embedded import installing
from reflexion_tui.backends.embedded.process import usable_gpus
from reflexion_tui.backends.profiles import Profile, absent_profile, file_of, recommended
from reflexion_tui.backends.registry import ready_models
from reflexion_tui.core.errors import BadInput, ReflexionError
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.jobs.definition import Job
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.tools.evaluator import ToolsTask
from reflexion_tui.tui.activity import tell
from reflexion_tui.tui.dialogs import Choice, Picker, Reader, with_progress
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Field, Form

T = TypeVar("T")
_ANOTHER = "?"
_DOWNLOADS_OFFERED = 3


class _Unanswered(ReflexionError):
    """It is no BadInput, since code that adds to the words of one would hide the question."""

    def __init__(self, deed: str) -> None:
        super().__init__(f"this would {deed}; start reflexion with --trust to allow it")
        self.deed = deed


class Readiness:
    def __init__(self, app: App[Any], runtime: Runtime, may_download: bool) -> None:
        self._app, self._runtime, self._may_download = app, runtime, may_download
        self._allowed: set[str] = set()
        self._choosing = asyncio.Lock()
        runtime.consent.ask = self._consents

    async def with_consent(self, work: Callable[[], Awaitable[T]]) -> T:
        """Consent is asked for in code that cannot wait for a dialog, so the work begins again after one."""
        while True:
            try:
                return await work()
            except _Unanswered as question:
                text = plain(f"May reflexion {question.deed}?\n\nA yes is remembered.")
                dialog = Reader("Outside the sandbox", text, ("Allow",), enter_picks=False)
                if not await dialog.ask(self._app):
                    raise BadInput(f"nothing was run, since it would {question.deed}") from None
                self._allowed.add(question.deed)

    async def evaluators(self, tasks: Sequence[JudgedTask]) -> list[Evaluator]:
        async def checked() -> list[Evaluator]:
            if not await self._runtime.check_sandbox(tasks):
                warning = "There is no sandbox here: model-written code runs with your rights."
                tell(self._app, warning, "warning")
            return self._runtime.evaluators(tasks)

        return await self.with_consent(checked)

    async def for_job(self, job: Job) -> None:
        """A job's tools and its command run as a task's do."""
        if job.tools:
            home = str(self._runtime.workspace.root)
            task = ToolsTask(id=job.name, kind="tools", prompt=job.name, home=home, tools=job.tools)
            await self.evaluators([task.but(folder=job.folder, operator=True)])
        elif job.command:
            await self.evaluators([JudgedTask(id=job.name, prompt=job.name, command=job.command)])

    async def model(self) -> None:
        """Afterwards one is chosen, and downloaded if it has to be."""
        async with self._choosing:
            if not (self._runtime.settings.model or await self.switch_model()):
                raise BadInput("no model is chosen, and this needs one; try again to choose")
            settings = self._runtime.settings
            await self._engine_for(settings.model, settings.reflector_model, settings.judge_model)
            if profile := absent_profile(settings.model or "", self._runtime.workspace):
                if not await self._agrees(f"{profile.name}{profile.size_note}", profile.about):
                    raise BadInput(f"{profile.name} is not downloaded; m chooses another model")
                await self._download(profile)

    async def switch_model(self, checks: bool = True) -> bool:
        """False if none was chosen. With `checks`, a name that does not work is never saved."""
        runtime = self._runtime
        spec = await Picker("Choose a model", await self._models()).ask(self._app)
        if spec == _ANOTHER:
            field = Field("A .gguf path, hf:OWNER/REPO, ollama:NAME or openai:NAME", is_path=True)
            spec = (await Form("Another model", [field]).ask(self._app) or [""])[0]
        if not spec:
            return False
        await self._engine_for(spec)
        if profile := absent_profile(spec, runtime.workspace):
            await self._download(profile)
        if checks:
            chosen = runtime.variant(runtime.settings.but(model=spec))
            await with_progress(self._app, f"Loading {spec}", lambda _: chosen.load_models())
        runtime.remember("model", spec)
        return True

    async def offer_embedder(self) -> None:
        """Work goes on without it, so a failed download is only remarked on."""
        about = (
            "With it, a job finds like examples by their meaning, and is more often right. "
            "Without it, a job matches them by their words alone."
        )
        if await self._agrees(f"the embedding model {embedding.NAME} ({embedding.DOWNLOAD_MB} MB)", about):
            try:
                await with_progress(self._app, f"Downloading {embedding.NAME}", embedding.pull)
            except ReflexionError as error:
                tell(self._app, str(error), "error")

    def _consents(self, deed: str) -> bool:
        if deed not in self._allowed:
            raise _Unanswered(deed)
        self._allowed.remove(deed)  # the record of a yes lapses when the code changes, and so must this
        return True

    async def _models(self) -> list[Choice[str]]:
        workspace = self._runtime.workspace
        ready = await ready_models(workspace)
        choices = [Choice(name, f"{name} ({size / 1e9:.1f} GB)") for name, size in ready.items()]
        video_bytes = 0 if ready else sum(free for _, free in await usable_gpus())  # asking takes a while
        absent = [each for each in recommended(workspace, video_bytes) if not file_of(each, workspace)]
        choices += [
            Choice(each.name, f"Download {each.name}{each.size_note}", each.about)
            for each in absent[:_DOWNLOADS_OFFERED]
        ]
        return [*choices, Choice(_ANOTHER, "Another…")]

    async def _engine_for(self, *specs: str | None) -> None:
        if not self._runtime.models.lacks_engine_for(*specs):
            return
        question = Reader("Install?", plain(installing.QUESTION), ("Yes", "No"))
        if self._may_download or await question.ask(self._app) == "Yes":
            install = partial(installing.install, note=partial(tell, self._app))
            await with_progress(self._app, "Installing llama.cpp", install)

    async def _agrees(self, what: str, about: str) -> bool:
        question = Reader("Download?", plain(f"Download {what}?\n\n{about}".strip()), ("Yes", "No"))
        return self._may_download or await question.ask(self._app) == "Yes"

    async def _download(self, profile: Profile) -> None:
        # The hub's client is slow to import.
        download = await asyncio.to_thread(importlib.import_module, "reflexion_tui.backends.download")
        await with_progress(self._app, f"Downloading {profile.name}", partial(download.pull, profile))
