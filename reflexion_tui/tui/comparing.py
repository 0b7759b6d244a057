"""Asking what to compare."""

from collections.abc import Sequence

from textual.widget import Widget

from reflexion_tui.core.errors import BadInput
from reflexion_tui.experiments.design import DEFAULT_STRATEGIES, Choices, ComparisonForm, Design, items
from reflexion_tui.runner.runner import Runner
from reflexion_tui.runner.sources import Sources
from reflexion_tui.tui.dialogs import Form

_FIELDS = {
    "Strategies": ", ".join(DEFAULT_STRATEGIES),
    "Models, if not the current one": "",
    "Notebooks, if not this one": "",
    "Lessons in a prompt, such as 1, 3": "",
    "Temperatures for retry, such as 0.5, 1.1": "",
    "Seeds": "1",
    "Task files to transfer to": "",
}


async def ask_design(screen: Widget, runner: Runner, sources: Sources) -> Design | None:
    """A refused answer comes back as it was typed, under the reason."""
    fields, problem = _FIELDS, ""
    while answers := await screen.app.push_screen_wait(
        Form("Compare with blind retry", fields, problem, "tab next · enter start · esc cancel")
    ):
        try:
            return _design(runner, sources, answers)
        except BadInput as error:
            fields, problem = dict(zip(_FIELDS, answers, strict=True)), str(error)
    return None


def _design(runner: Runner, sources: Sources, answers: Sequence[str]) -> Design:
    strategies, models, notebooks, memory, temperatures, seeds, files = answers
    form = ComparisonForm(strategies, models, notebooks, memory, temperatures, seeds, tuple(items(files)))
    return Design.of(runner, sources, Choices.read(form))
