"""Choosing a job or some tasks to open."""

from reflexion_tui.runtime.last_work import JobWork, TaskWork, Work, is_example, own_tasks, recent_tasks
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.loading.load import EXAMPLE, EXAMPLES
from reflexion_tui.tui.dialogs import Choice, Picker
from reflexion_tui.tui.forms import Field, fill_in
from reflexion_tui.tui.services import Services

_MOST_RECENT = 8


async def choose_work(services: Services) -> Work | None:
    workspace = services.runtime.workspace
    own, recent = (
        own_tasks(workspace),
        [each for each in recent_tasks(services.runtime) if not is_example(each)],
    )
    choices: list[Choice[JobWork | Sources]] = [
        Choice(JobWork(name), f"Job: {name}") for name in services.runtime.jobs.files.names()
    ]
    for sources in (each for place, each in enumerate(recent) if place < _MOST_RECENT or each == own):
        choices.append(Choice(sources, f"{'Your tasks' if sources == own else 'Tasks'}: {sources.label}"))
    choices.append(Choice(Sources(), "A task file…"))
    for file in sorted(EXAMPLES.glob("*.toml")):
        choices.append(Choice(Sources(files=(f"{EXAMPLE}{file.stem}",)), f"Example: {file.stem}"))
    chosen = await Picker("Open", choices).ask(services.app)
    if not isinstance(chosen, Sources):
        return chosen
    if chosen != Sources():
        return TaskWork.of(chosen)

    async def load(typed: list[str]) -> TaskWork:
        return TaskWork.of(Sources(files=(typed[0],)))

    field = Field("A file or a folder of tasks (→ completes)", required=True, is_path=True)
    return await fill_in(services.app, "Open tasks", [field], load, keys="enter open · esc cancel")
