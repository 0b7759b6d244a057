"""From corrections, which give the right calls or a program, to the programs of examples."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.python_parsing import parse
from reflexion_tui.tools.calls import Call
from reflexion_tui.tools.derivation.choosing import Derived, choose, commonness, likeliest_today
from reflexion_tui.tools.derivation.deriving import Derivation
from reflexion_tui.tools.derivation.explorer import Explorer
from reflexion_tui.tools.derivation.finding import says
from reflexion_tui.tools.derivation.mentions import moment
from reflexion_tui.tools.programs import as_program, literals, plain_calls
from reflexion_tui.tools.toolbox import Toolbox


class Correction(NamedTuple):
    request: str
    code: str  # calls, or a program
    by_operator: bool = True  # a model's searches may have found the right rows by luck


@dataclass
class Programs:
    """What some corrections teach. Each is in just one of these."""

    today: date  # on which they fit best
    fitting_only_then: int = 0  # corrections
    written: dict[Correction, str] = field(default_factory=dict)  # they needed no search
    derived: dict[Correction, str] = field(default_factory=dict)  # empty if none is found or all are refuted
    unusable: dict[Correction, str] = field(default_factory=dict)  # with the reason
    candidates: list[Derived] = field(default_factory=list)


async def programs_behind(
    corrections: Sequence[Correction],
    toolbox: Toolbox,
    today: date,
    known_requests: Sequence[str] = (),
    progress: Progress = lambda *_: None,
) -> Programs:
    found, derivations = Programs(today), {}
    async with contextlib.aclosing(Explorer(toolbox)) as explorer:
        await explorer.run()  # tools that cannot be loaded are no correction's fault
        for done, correction in enumerate(corrections):
            progress("trying the calls", done, len(corrections))
            try:
                if derivation := await _tried(explorer, correction, today):
                    derivations[correction] = derivation
                else:
                    found.written[correction] = as_program(correction.code)
            except BadInput as error:
                found.unusable[correction] = str(error)
        for done, derivation in enumerate(derivations.values()):
            progress("finding their rows", done, len(derivations))
            await derivation.locate(today)
        found.today, found.fitting_only_then = likeliest_today(list(derivations.values()), today)
        is_common = commonness(list({*known_requests, *(each.request for each in corrections)}))
        for done, derivation in enumerate(derivations.values()):
            progress("deriving programs", done, len(derivations))
            found.candidates.append(
                Derived(derivation.request, await derivation.candidates(found.today, is_common))
            )
    for correction, derived in zip(derivations, found.candidates, strict=True):
        found.derived[correction] = choose(derived, found.candidates)
    return found


async def generalised(
    request: str, program: str, calls: Sequence[Call], toolbox: Toolbox, today: date
) -> str:
    """A model that has seen a result writes its values out, and such an example would teach it to guess."""
    results = " ".join(str(call.result) for call in calls)
    unsaid = [text for text in literals(program) if not says(request, text)]
    copies_a_result = any(_is_code_word(text) and says(results, text) for text in unsaid)
    if program and not (copies_a_result or any(map(moment, unsaid))):
        return program
    if not (worked := [call for call in calls if not call.error]):
        return ""
    correction = Correction(request, "\n".join(call.code for call in worked), by_operator=False)
    derived = (await programs_behind([correction], toolbox, today)).derived.get(correction, "")
    return derived or ("" if copies_a_result else program)


def _is_code_word(text: str) -> bool:
    """Such as an id or an address."""
    return len(text) > 2 and " " not in text and any(each.isdigit() or each == "@" for each in text)


async def _tried(explorer: Explorer, correction: Correction, today: date) -> Derivation | None:
    """None if there is nothing to derive. Raises if the correction does not run."""
    if calls := plain_calls(correction.code):
        reads, actions = await explorer.replay(calls)
        if not actions:
            return None
        return Derivation(explorer, correction.request, reads, actions, correction.by_operator)
    if not parse(correction.code):
        raise BadInput('that is not Python; write calls such as tool(name="value"), or a program')
    try:
        output = await (await explorer.run()).run(correction.code, today)
    finally:
        await explorer.aclose()
    if output.error:
        raise BadInput(output.error)
    return None
