"""Asking what to compare."""

from reflexion_tui.reports import compare
from reflexion_tui.reports.design import DEFAULT_STRATEGIES, Choices, ComparisonForm, Design, items
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tui.dialogs import with_progress
from reflexion_tui.tui.forms import Field, fill_in
from reflexion_tui.tui.history import CompareScreen
from reflexion_tui.tui.services import Services

_ABOUT = (
    "Each strategy runs these tasks with its own copy of the notebook. Blind retry, which uses no notebook, "
    "runs too. Enter starts with the usual choices."
)
_FIELDS = (
    Field("Strategies (auto is ours, paper is the Reflexion paper's)", ", ".join(DEFAULT_STRATEGIES)),
    Field("Models", placeholder="the current one"),
    Field("Notebooks", placeholder="this one", is_path=True),
    Field("Lessons in a prompt", placeholder="as in the settings; or several, such as 1, 3"),
    Field("Temperatures for retry", placeholder="as in the settings; or several, such as 0.5, 1.1"),
    Field("Seeds", "1"),
    Field("Task files to transfer to", placeholder="none; their tasks get one try each", is_path=True),
)


async def start_comparison(services: Services, sources: Sources) -> None:
    async def designed(typed: list[str]) -> Design:
        strategies, models, notebooks, memory, temperatures, seeds, files = typed
        form = ComparisonForm(strategies, models, notebooks, memory, temperatures, seeds, tuple(items(files)))
        choices = Choices.read(form)
        if not choices.models:
            await services.readiness.model()
        await services.readiness.evaluators([*sources.load(), *Sources(files=choices.transfer).load()])
        return Design.of(services.runtime, sources, choices)

    keys = "enter start · esc cancel"
    if design := await fill_in(services.app, "Compare with blind retry", _FIELDS, designed, _ABOUT, keys):
        run = await with_progress(
            services.app, "Loading the model", lambda _: compare.begin(services.runtime, design)
        )
        services.app.push_screen(CompareScreen(services, run, start=True))
