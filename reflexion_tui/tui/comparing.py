"""Asking what to compare."""

from collections.abc import Sequence

from textual.widget import Widget

from reflexion_tui.core.errors import BadInput
from reflexion_tui.experiments.design import DEFAULT_STRATEGIES, Choices, Design, items
from reflexion_tui.tui.dialogs import Form
from reflexion_tui.wiring import Bench, Sources

_FIELDS = {
    "Strategies": ", ".join(DEFAULT_STRATEGIES),
    "Models, if not the current one": "",
    "Notebooks, if not this one": "",
    "Lessons in a prompt, such as 1, 3": "",
    "Temperatures for retry, such as 0.5, 1.1": "",
    "Seeds": "1",
    "Task files to transfer to": "",
}


async def ask_design(screen: Widget, bench: Bench, sources: Sources) -> Design | None:
    """A refused answer comes back as it was typed, under the reason."""
    fields, problem = _FIELDS, ""
    while answers := await screen.app.push_screen_wait(
        Form("Compare with blind retry", fields, problem, "tab next · enter start · esc cancel")
    ):
        try:
            return _design(bench, sources, answers)
        except BadInput as error:
            fields, problem = dict(zip(_FIELDS, answers, strict=True)), str(error)
    return None


def _design(bench: Bench, sources: Sources, answers: Sequence[str]) -> Design:
    *lists, seeds, files = answers
    if not seeds.isdecimal() or not int(seeds):
        raise BadInput(f"seeds is a whole number above 0, not '{seeds}'")
    transfer = Sources(files=tuple(items(files)), limit=sources.limit).anchored()
    bench.harnesses(transfer.load())
    design = Design.of(bench, sources, Choices(*lists))
    return design.but(seeds=int(seeds), transfer=transfer if transfer.files else None)
