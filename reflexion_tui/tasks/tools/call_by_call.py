"""A trial in which each reply is one call.

With no example to follow, a small model's program would define the tools itself and invent their data.
"""

import dataclasses
import re
from collections.abc import Callable, Sequence

from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.prompts import Prompt
from reflexion_tui.core.constraint import OneOf
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.python_parsing import parse
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator
from reflexion_tui.tasks.tools.guidance import lookup_of, made_up, usable_first, wider_search
from reflexion_tui.tasks.tools.prompt import fitting_tools
from reflexion_tui.tasks.tools.steps import LONGEST_OUTPUT, Step, run_step, turns_of
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tools.derivation.explorer import rows_of
from reflexion_tui.tools.dry_run import DryRun, Output

_CALLS_IN_A_STEP = 2  # of the task's `max_steps`
_LONGEST_CELL = 70  # characters
_CALL_TOKENS = 120  # beside what a call may copy from the request
_MOST_ERRORS = 3
_DONE = "Done"
_ENDS = (")\n", ") \n", ") #", ")  #")  # of a call; the reply is cut before its last bracket


class CallByCall:
    def __init__(
        self,
        evaluator: ToolsEvaluator,
        client: ModelClient,
        run: DryRun,
        lessons_after: Callable[[Step], list[Lesson]],
    ) -> None:
        self._evaluator, self._client, self._run = evaluator, client, run
        self._lessons_after = lessons_after

    async def work(
        self, prompt: Prompt, spec: PromptSpec, temperature: float, steps: list[Step]
    ) -> tuple[str, list[Lesson]]:
        """Adds to `steps`. Returns the answer to a question, and the lessons that errors have recalled."""
        tools = fitting_tools(spec.statement, self._evaluator.tools, ())
        known, recalled = f"{spec.instructions} {spec.statement}", list[Lesson]()
        offered, may_end = list(usable_first(tools)), False
        for number in range(_CALLS_IN_A_STEP * self._evaluator.task.max_steps):
            sampling = Sampling(temperature, self._client.progress.seed(number), spec.statement)
            tool, program = await self._next_call(prompt, spec, sampling, offered, may_end)
            has_changed = any(each.has_changed for each in steps)
            if not (tool or has_changed):
                answering = dataclasses.replace(spec, prefill="The answer is", stop=("\n",))
                return await self._client.call("actor", prompt, answering, sampling), recalled
            is_a_repeat = any(program == each.program for each in steps)
            if not tool or (is_a_repeat and (has_changed or len(offered) == 1)):
                break
            if is_a_repeat:
                offered.remove(tool)
                continue
            made = await self._guided_call(program, known)
            if has_changed and not any(each.has_changed or each.output.error for each in made):
                break  # one that goes back to reading only wanders, and spoils what it has done
            steps += made
            if sum(bool(each.output.error) for each in steps) == _MOST_ERRORS:
                break
            lessons = self._lessons_after(steps[-1])
            recalled += lessons
            known += " ".join(str(call.result) for call in steps[-1].output.calls)
            prompt.parts["steps"] += (turns_of(steps[-1], _response(steps[-1], spec.statement), lessons),)
            # After its change, a small model that may call another tool does, and spoils what it has done.
            offered, may_end = [tool] if steps[-1].has_changed else list(tools), not steps[-1].output.error
        return "", recalled

    async def _guided_call(self, program: str, known: str) -> list[Step]:
        """The model is shown the last of these as its own, since it would not heed advice."""
        evaluator, run = self._evaluator, self._run
        if address := made_up(program, known):
            program = await lookup_of(address, evaluator.task.prompt, evaluator.tools, run.toolbox) or program
        if address := made_up(program, known):
            return [Step(program, Output([], "", f"{address} is made up. Get it from a function."), False)]
        step = await run_step(evaluator, run, program)
        if step.output.calls and (wider := await wider_search(step.output.calls[-1], run.toolbox)):
            return [step, await run_step(evaluator, run, wider)]
        return [step]

    async def _next_call(
        self, prompt: Prompt, spec: PromptSpec, sampling: Sampling, tools: Sequence[Tool], may_end: bool
    ) -> tuple[Tool | None, str]:
        """The opening is a choice, so that the tool and its first parameter exist. No tool means "done"."""
        openings = {opening: tool for tool in tools for opening in _openings(tool)}
        choices = OneOf((*openings, _DONE) if may_end else tuple(openings))
        choosing = dataclasses.replace(spec, prefill="", constraint=choices)
        opening = (await self._client.call("actor", prompt, choosing, sampling)).strip()
        if not (tool := openings.get(opening)):
            return None, ""
        room = spec.max_tokens if tool.takes_code else _CALL_TOKENS + len(spec.statement) // 3
        calling = dataclasses.replace(spec, prefill=opening, stop=_ENDS, max_tokens=room)
        reply = await self._client.reply("actor", prompt, calling, sampling)
        # Closing a call that was cut off would run it with some of its arguments missing.
        return tool, _first_call(blocks(reply.text)[0].code.strip() + ("" if reply.cut_short else ")"))


def _openings(tool: Tool) -> list[str]:
    """Each ends with a whole token, or the model writes nonsense. With no sign, it copies the signature."""
    names = tool.required[:1] or tool.parameters
    starts = [name + sign for name in names for sign in ('="', "=")]
    return [f"```python\n{tool.name}({start}" for start in starts or [""]]


def _first_call(text: str) -> str:
    starts = (text[: found.end()] for found in re.finditer(r"\)", text))
    return next(filter(parse, starts), text)


def _response(step: Step, request: str) -> list[str]:
    if step.output.error:
        return [step.output.error, "Make a call that gets what is missing, or mend this one."]
    result = "".join(map(_result, step.output.calls[-1:]))
    if step.has_changed:
        return [result, f'If that was all of the request, reply "{_DONE}". If not, make the next call.']
    return [result, f"Nothing has been changed yet. The request was: {shorten(request, 200)}"]


def _result(call: Call) -> str:
    """Rows become a table, which is read much sooner than dicts that each repeat their keys."""
    rows = rows_of(call.result)
    if not rows or any(row.keys() != rows[0].keys() for row in rows):
        return call.outcome
    lines = [list(rows[0]), *([row[key] for key in rows[0]] for row in rows)]
    table = "\n".join(
        " | ".join(shorten(one_line(str(cell)), _LONGEST_CELL) for cell in line) for line in lines
    )
    return shorten(table, LONGEST_OUTPUT)
