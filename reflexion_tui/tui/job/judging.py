"""Accepting, editing and rejecting a job's answer, whether it was just asked for or waits for review."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from textual.binding import Binding

from reflexion_tui.core.example import Values
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.values import NO_LABEL, as_request, as_text
from reflexion_tui.tui.dialogs import Choice, Picker
from reflexion_tui.tui.forms import Field, fill_in
from reflexion_tui.tui.page import Key
from reflexion_tui.tui.services import Services

BINDINGS = [
    Binding("y", "screen.accept", "Accept the answer, which becomes an example"),
    Binding("e", "screen.edit", "Edit the answer; the edit becomes an example"),
    Binding("x", "screen.reject", "Reject the answer, for another label or another try"),
]
KEYS = [Key("y", "accept"), Key("e", "edit"), Key("x", "reject")]
HINT = "y accepts · e edits · x rejects"
Rejection = Literal["again", "drop"]
_LONGEST_ABOVE = 300


@dataclass(frozen=True)
class Judging:
    services: Services
    job: Job
    inputs: Values

    async def accept(self, outputs: Values) -> bool:
        """Whether it is now an example."""
        job = await self.services.open_job(self.job.name)
        return await job.accept(self.inputs, outputs)

    async def edit(self, outputs: Values) -> Values | None:
        """The right answer, as it was saved."""
        labels = await self._labels()
        fields = [
            Field(f"{name} (↑↓ for the known labels, or type a new one)", value, choices=labels)
            if labels
            else Field(name, value, many_lines=True)
            for name, value in zip(self.job.outputs, outputs, strict=True)
        ]
        return await fill_in(self.services.app, "The right answer", fields, self._correct, self._request)

    async def reject(self, outputs: Values) -> Values | Rejection | None:
        """The right answer, as it was saved, or else what is to happen."""
        labels = await self._labels()
        choices: list[Choice[Values | Rejection | Literal["type"]]] = [
            Choice((label,), label or "None of these")
            for label in dict.fromkeys([*labels, ""] if labels else [])
            if (label,) != outputs
        ]
        if not labels:
            choices.append(Choice("again", "Let the model try again"))
        choices += [
            Choice("type", "A new label…" if labels else "Type the right answer…"),
            Choice("drop", "Leave it"),
        ]
        title = f"Not {outputs[0] or NO_LABEL}. Which is right?" if labels else "That is wrong"
        chosen = await Picker(title, choices, self._request).ask(self.services.app)
        if chosen == "type":
            return await self.edit(("",) if labels else outputs)
        return await self._correct(chosen) if isinstance(chosen, tuple) else chosen

    @property
    def _request(self) -> str:
        return shorten(one_line(as_request(self.job.inputs, self.inputs)), _LONGEST_ABOVE)

    async def _labels(self) -> list[str]:
        job = await self.services.open_job(self.job.name)
        predictor = await job.predictor()
        return await job.runtime.compute(lambda: predictor.likely_labels(self.inputs))

    async def _correct(self, typed: Sequence[str]) -> Values:
        job = await self.services.open_job(self.job.name)
        return (await job.correct(self.inputs, tuple(map(as_text, typed)))).outputs
