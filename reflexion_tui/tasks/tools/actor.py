"""The actor that replies with programs, sees what they do, and goes on."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable, Sequence

from reflexion_tui.agent.actors.one_reply import actor_prompt, lessons_sent
from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.context import UserHooks
from reflexion_tui.agent.prompts import Prompt
from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.core.constraint import OneOf
from reflexion_tui.core.events import Event, Stepped
from reflexion_tui.core.lesson import Lesson, Pick, Scope
from reflexion_tui.core.model import Message, Role
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.python_parsing import parse
from reflexion_tui.core.strategy import Attempt, TrialInput
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.memory.recall.selection import Fit, Query
from reflexion_tui.search import Index
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator, Work
from reflexion_tui.tasks.tools.guidance import lookup_of, made_up, usable_first, wider_search
from reflexion_tui.tasks.tools.prompt import fenced, fitting_tools
from reflexion_tui.tools.dry_run import DryRun, Output, dry_run
from reflexion_tui.tools.mistakes import tool_scope
from reflexion_tui.tools.programs import form, names_in, names_set, without_copies_of

_LONGEST_OUTPUT, _MOST_CALLS_SHOWN = 1500, 6
_CALLS_IN_A_STEP = 2  # where each reply is one call
_OPENING, _DONE = "```python\n", "Done"
_CUT_OFF = "The program was cut off at its limit of tokens. It must be shorter."


@dataclasses.dataclass
class _Step:
    program: str
    output: Output
    has_changed: bool


class ProgramActor:
    def __init__(self, evaluator: ToolsEvaluator, client: ModelClient, role: Role = "actor") -> None:
        self._evaluator, self._client, self._role = evaluator, client, role

    async def act(self, trial_input: TrialInput) -> Attempt:
        progress, steps = self._client.progress, list[_Step]()
        async with _opened(self._evaluator, progress.emit, progress.trial, self._client.run.hooks) as run:
            last_words, lessons = await self._work(run, trial_input, steps)
            return Attempt(await _trajectory(self._evaluator, run, steps, last_words), lessons)

    async def _work(
        self, run: DryRun, trial_input: TrialInput, steps: list[_Step]
    ) -> tuple[str, tuple[Lesson, ...]]:
        """Returns the model's last words, if they are no program, and the lessons that it was sent."""
        examples = [blocks(reply)[0].code for _, reply in trial_input.worked]
        spec = self._evaluator.prompt_spec(examples)
        called = {name for program in examples for name in names_in(program)}
        tools = fitting_tools(spec.statement, self._evaluator.tools, examples)
        on_tools = self._lessons_on([each.name for each in tools if each.name in called or not called])
        trial_input = trial_input.but(picks=(*on_tools, *trial_input.picks))
        self._evaluator.picks = trial_input.picks
        prompt = actor_prompt(spec, trial_input, self._client.run.templates)
        if not examples and self._role == "actor" and self._client.opens_replies("actor"):
            last_words, lessons = await self._call_by_call(run, prompt, spec, trial_input, steps)
        else:
            last_words, lessons = await self._by_programs(run, prompt, spec, trial_input, steps)
        return last_words, tuple(dict.fromkeys([*lessons_sent(trial_input, prompt), *lessons]))

    async def _by_programs(
        self, run: DryRun, prompt: Prompt, spec: PromptSpec, trial_input: TrialInput, steps: list[_Step]
    ) -> tuple[str, list[Lesson]]:
        examples = [blocks(reply)[0].code for _, reply in trial_input.worked]
        likely = trial_input.likely or "\n".join(reply for _, reply in reversed(trial_input.worked))
        last_words, recalled = "", list[Lesson]()
        for number in range(self._evaluator.task.max_steps):
            sampling = Sampling(trial_input.temperature, self._client.progress.seed(number), likely)
            reply = await self._client.reply(self._role, prompt, spec, sampling)
            program = _program_in(reply.text, run)
            if program is None or any(program == each.program for each in steps):
                last_words = "" if program else reply.text.strip()
                break
            cut_off = _Step(program, Output([], "", _CUT_OFF), has_changed=False)
            steps.append(cut_off if reply.cut_short else await _step(self._evaluator, run, program))
            if _is_the_last(steps[-1], examples):
                break
            lessons = [pick.lesson for pick in self._lessons_on(_failed(steps[-1]))]
            recalled += lessons
            response = _response(steps, lessons)
            prompt.parts["steps"] += (_turns(steps[-1], response),)
            is_done_maybe = not steps[-1].output.error and bool(steps[-1].output.printed)
            spec = dataclasses.replace(spec, prefill="" if is_done_maybe else "```python\n")
        return last_words, recalled

    async def _call_by_call(
        self, run: DryRun, prompt: Prompt, spec: PromptSpec, trial_input: TrialInput, steps: list[_Step]
    ) -> tuple[str, list[Lesson]]:
        """With no example to follow, a small model's program would define the tools and invent their data."""
        tools = fitting_tools(spec.statement, self._evaluator.tools, ())
        known, recalled = f"{spec.instructions} {spec.statement}", list[Lesson]()
        openings = [_OPENING + tool.name for tool in usable_first(tools)]
        for number in range(_CALLS_IN_A_STEP * self._evaluator.task.max_steps):
            sampling = Sampling(trial_input.temperature, self._client.progress.seed(number), spec.statement)
            opening, program = await self._next_call(prompt, spec, sampling, openings)
            has_changed = any(each.has_changed for each in steps)
            if not (program or has_changed):
                answering = dataclasses.replace(spec, prefill="The answer is", stop=("\n",))
                return await self._client.call("actor", prompt, answering, sampling), recalled
            is_a_repeat = any(program == each.program for each in steps)
            if not program or (is_a_repeat and (has_changed or len(openings) == 1)):
                break
            if is_a_repeat:
                openings.remove(opening)
                continue
            steps += await self._guided_call(run, program, known)
            lessons = [pick.lesson for pick in self._lessons_on(_failed(steps[-1]))]
            recalled += lessons
            response = _response_to_a_call(steps[-1], lessons, spec.statement)
            known += " ".join(str(call.result) for call in steps[-1].output.calls)
            prompt.parts["steps"] += (_turns(steps[-1], response),)
            openings = [_OPENING + tool.name for tool in tools] + ([] if steps[-1].output.error else [_DONE])
        return "", recalled

    async def _guided_call(self, run: DryRun, program: str, known: str) -> list[_Step]:
        """The model is shown the last of these as its own, since it follows what it has done, and no advice."""
        evaluator = self._evaluator
        if address := made_up(program, known):
            program = await lookup_of(address, evaluator.task.prompt, evaluator.tools, run.toolbox) or program
        if address := made_up(program, known):
            return [_Step(program, Output([], "", f"{address} is made up. Get it from a function."), False)]
        step = await _step(evaluator, run, program)
        if step.output.calls and (wider := await wider_search(step.output.calls[-1], run.toolbox)):
            return [step, await _step(evaluator, run, wider)]
        return [step]

    async def _next_call(
        self, prompt: Prompt, spec: PromptSpec, sampling: Sampling, openings: Sequence[str]
    ) -> tuple[str, str]:
        """The opening is chosen first, so that the tool is one that exists. No call means "done"."""
        choosing = dataclasses.replace(spec, prefill="", constraint=OneOf(tuple(openings)))
        opening = (await self._client.call("actor", prompt, choosing, sampling)).strip()
        if opening == _DONE or opening not in openings:
            return opening, ""
        calling = dataclasses.replace(spec, prefill=opening, stop=(")\n", ")  #"))
        program = blocks(await self._client.call("actor", prompt, calling, sampling))[0].code.strip()
        return opening, program if parse(program) else f"{program})"

    def _lessons_on(self, tools: Sequence[str]) -> list[Pick]:
        """Those on the tools that a request is likely to use, and again on one that has just failed."""
        run, request = self._client.run, self._evaluator.task.prompt
        if not tools or strategy_named(run.settings.strategy).keeps_lessons_in != "notebook":
            return []

        def fits(lessons: Sequence[Lesson]) -> dict[Lesson, Fit]:
            scores = Index([lesson.text for lesson in lessons]).scores(request)
            return {
                lesson: Fit(1 + score, f"on the {lesson.scope.name}") if lesson.scope.name else Fit(0)
                for lesson, score in zip(lessons, scores, strict=True)
            }

        picks = run.memory.recall(Query(request, [*map(tool_scope, tools), Scope()], fits=fits))
        return [pick for pick in picks if pick.lesson.scope.name]


async def run_example(
    evaluator: ToolsEvaluator, program: str, emit: Callable[[Event], None], hooks: UserHooks
) -> Trajectory:
    """A trial with no model, for a request whose program the notebook has."""
    async with _opened(evaluator, emit, 1, hooks) as run:
        return await _trajectory(evaluator, run, [await _step(evaluator, run, program)], "")


@contextlib.asynccontextmanager
async def _opened(
    evaluator: ToolsEvaluator, emit: Callable[[Event], None], trial: int, hooks: UserHooks
) -> AsyncIterator[DryRun]:
    async with dry_run(evaluator.toolbox) as run:
        evaluator.tools = list(run.tools.values())
        run.on_call = lambda call: emit(Stepped(task=evaluator.task.id, trial=trial, step=call.step))
        run.may_send = lambda calls: hooks.may_send([call.code for call in calls])
        yield run


async def _step(evaluator: ToolsEvaluator, run: DryRun, program: str) -> _Step:
    before = run.stamp()
    output = await run.run(program, evaluator.today)
    return _Step(program, output, run.stamp() != before)


async def _trajectory(
    evaluator: ToolsEvaluator, run: DryRun, steps: Sequence[_Step], last_words: str
) -> Trajectory:
    last = steps[-1].output if steps else Output([], "", "The reply had no program.")
    program = "\n".join(step.program for step in steps)
    trajectory = Trajectory(
        reply=fenced(program),
        program=program,
        answer=last_words or last.printed.strip(),
        steps=tuple(call.step for call in run.calls),
        stuck=shorten(last.error, _LONGEST_OUTPUT),
    )
    example = "" if last.error else _whole_program(steps)
    evaluator.note(trajectory, Work(run.calls, await run.changes(), run.has_sent, example))
    return trajectory


def _program_in(reply: str, run: DryRun) -> str | None:
    """None if the reply is only words."""
    found = blocks(reply)
    code = "\n".join(each.code for each in found[:1]).strip("\n")
    if not code.strip() or not (found[0].before or names_in(code) & run.tools.keys()):
        return None
    return without_copies_of(run.tools, code)


def _is_the_last(step: _Step, examples: Sequence[str]) -> bool:
    """An example is a whole solution, so a program in its form is done even if it finds nothing to do."""
    if step.output.error:
        return False
    if step.has_changed and not step.output.printed:
        return True
    return form(step.program) in map(form, examples) or not (step.output.calls or step.output.printed)


def _response(steps: Sequence[_Step], lessons: Sequence[Lesson]) -> str:
    output = steps[-1].output
    lines = [
        f"{call.code} gave: {call.outcome}" for call in output.calls[-_MOST_CALLS_SHOWN:] if not call.error
    ]
    if output.printed and not output.error:
        lines = [f"It printed:\n{shorten(output.printed.strip(), _LONGEST_OUTPUT)}"]
    has_changed = any(step.has_changed for step in steps)
    if output.error:
        kept = " The calls before it are done; do not repeat them." if has_changed else ""
        lines += [shorten(output.error, _LONGEST_OUTPUT), f"Write a program that mends this.{kept}"]
    elif has_changed:
        lines.append('If the request is now carried out, reply "Done". If not, write a program for the rest.')
    elif output.printed:
        lines.append(
            "Nothing has been changed yet. "
            "Write a program that does it, or if it was a question, give the answer."
        )
    else:
        lines.append("Nothing has been changed yet. Write another program.")
    return "\n".join([*lines, *(f"Important: {lesson.text}" for lesson in lessons)])


def _response_to_a_call(step: _Step, lessons: Sequence[Lesson], request: str) -> str:
    lines = [step.output.error or "".join(call.outcome for call in step.output.calls[-1:])]
    if step.output.error:
        lines.append("Make a call that gets what is missing, or mend this one.")
    elif step.has_changed:
        lines.append(f'If that was all of the request, reply "{_DONE}". If not, make the next call.')
    else:
        lines.append(f"Nothing has been changed yet. The request was: {shorten(request, 200)}")
    return "\n".join([*lines, *(f"Important: {lesson.text}" for lesson in lessons)])


def _turns(step: _Step, response: str) -> tuple[Message, Message]:
    return Message("assistant", fenced(step.program)), Message("user", response)


def _failed(step: _Step) -> list[str]:
    return [call.tool for call in step.output.calls if call.error]


def _whole_program(steps: Sequence[_Step]) -> str:
    """The last step, with the earlier ones that it rests on. Empty if one of those ended in an error."""
    needed: list[_Step] = []
    for step in reversed(steps):
        wanted = {name for each in needed for name in names_in(each.program) - names_set(each.program)}
        if not needed or step.has_changed or wanted & names_set(step.program):
            needed.insert(0, step)
    return "" if any(step.output.error for step in needed) else "\n".join(step.program for step in needed)
