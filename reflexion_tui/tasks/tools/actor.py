"""The actor that replies with programs, sees what they do, and goes on."""

import dataclasses
from collections.abc import Sequence

from reflexion_tui.agent.actors.one_reply import actor_prompt, lessons_sent
from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.prompts import Prompt
from reflexion_tui.agent.strategies.registry import strategy_named
from reflexion_tui.core.lesson import Lesson, Pick, Scope
from reflexion_tui.core.model import Role
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import Attempt, TrialInput
from reflexion_tui.core.text import shorten
from reflexion_tui.memory.recall.selection import Fit, Query
from reflexion_tui.search import Index
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.tools.call_by_call import CallByCall
from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator
from reflexion_tui.tasks.tools.guidance import days_in
from reflexion_tui.tasks.tools.guided import GuidedProgram, is_like, is_the_operators
from reflexion_tui.tasks.tools.prompt import fitting_tools
from reflexion_tui.tasks.tools.steps import LONGEST_OUTPUT, Step, opened, run_step, trajectory_of, turns_of
from reflexion_tui.tools.calls import Call
from reflexion_tui.tools.dry_run import DryRun, Output
from reflexion_tui.tools.mistakes import tool_scope
from reflexion_tui.tools.programs import form, names_in, with_brackets_closed, without_copies_of

_MOST_CALLS_SHOWN = 6
_CUT_OFF = "The program was cut off at its limit of tokens. It must be shorter."


class ProgramActor:
    def __init__(
        self,
        evaluator: ToolsEvaluator,
        client: ModelClient,
        role: Role = "actor",
        failed: Sequence[Sequence[Call]] = (),
    ) -> None:
        """`failed` are the calls of earlier trials, which code does not choose again."""
        self._evaluator, self._client, self._role, self._failed = evaluator, client, role, failed

    async def act(self, trial_input: TrialInput) -> Attempt:
        progress, steps = self._client.progress, list[Step]()
        async with opened(self._evaluator, progress.emit, progress.trial, self._client.run.hooks) as run:
            last_words, lessons = await self._work(run, trial_input, steps)
            return Attempt(await trajectory_of(self._evaluator, run, steps, last_words), lessons)

    async def _work(
        self, run: DryRun, trial_input: TrialInput, steps: list[Step]
    ) -> tuple[str, tuple[Lesson, ...]]:
        """Returns the model's last words, if they are no program, and the lessons that it was sent."""
        examples = [blocks(reply)[0].code for _, reply in trial_input.worked]
        spec = self._evaluator.prompt_spec(examples)
        called = {name for program in examples for name in names_in(program)}
        tools = fitting_tools(spec.statement, self._evaluator.tools, examples)
        on_tools = self._lessons_on([each.name for each in tools if each.name in called or not called])
        trial_input = trial_input.but(picks=(*on_tools, *trial_input.picks))
        self._evaluator.picks = trial_input.picks
        is_led = self._role == "actor" and self._client.opens_replies("actor")
        if is_led and (program := await self._guided_program(trial_input)):
            self._evaluator.examples = ()
            steps.append(await run_step(self._evaluator, run, program))
            return "", tuple(pick.lesson for pick in trial_input.picks)
        is_unaided = is_led and not examples
        if is_unaided:
            trial_input = trial_input.but(examples=days_in(spec.statement, self._evaluator.today))
        prompt = actor_prompt(spec, trial_input, self._client.run.templates)
        if is_unaided:
            caller = CallByCall(self._evaluator, self._client, run, self._lessons_after)
            last_words, lessons = await caller.work(prompt, spec, trial_input.temperature, steps)
        else:
            last_words, lessons = await self._by_programs(run, prompt, spec, trial_input, steps)
        return last_words, tuple(dict.fromkeys([*lessons_sent(trial_input, prompt), *lessons]))

    async def _guided_program(self, trial_input: TrialInput) -> str:
        """Empty if the model has something better to go by: a like example, or what a failure has taught."""
        request, shown = self._evaluator.task.prompt, self._evaluator.examples if trial_input.worked else ()
        has_reflected = trial_input.turns or any(pick.lesson.unsaved for pick in trial_input.picks)
        like = [each for each in shown if is_like(request, each)]
        if trial_input.feedback or has_reflected or any(map(is_the_operators, like)):
            return ""
        # In following an example the model may slip, so it does that only where the example knows better.
        guided = GuidedProgram(self._evaluator, self._client, trial_input)
        return await guided.write(self._failed, shown if like else ())

    async def _by_programs(
        self, run: DryRun, prompt: Prompt, spec: PromptSpec, trial_input: TrialInput, steps: list[Step]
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
            cut_off = Step(program, Output([], "", _CUT_OFF), has_changed=False)
            steps.append(cut_off if reply.cut_short else await run_step(self._evaluator, run, program))
            if reply.cut_short or _is_the_last(steps[-1], examples):
                break
            lessons = self._lessons_after(steps[-1])
            recalled += lessons
            prompt.parts["steps"] += (turns_of(steps[-1], _response(steps), lessons),)
            is_done_maybe = not steps[-1].output.error and bool(steps[-1].output.printed)
            spec = dataclasses.replace(spec, prefill="" if is_done_maybe else "```python\n")
        return last_words, recalled

    def _lessons_after(self, step: Step) -> list[Lesson]:
        failed = [call.tool for call in step.output.calls if call.error]
        return [pick.lesson for pick in self._lessons_on(failed)]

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


def _program_in(reply: str, run: DryRun) -> str | None:
    """None if the reply is only words."""
    found = blocks(reply)
    code = "\n".join(each.code for each in found[:1]).strip("\n")
    if not code.strip() or not (found[0].before or names_in(code) & run.tools.keys()):
        return None
    return without_copies_of(run.tools, with_brackets_closed(code))


def _is_the_last(step: Step, examples: Sequence[str]) -> bool:
    """An example is a whole solution, so a program in its form is done even if it finds nothing to do."""
    if step.output.error:
        return False
    if step.has_changed and (examples or not step.output.printed):
        return True
    return form(step.program) in map(form, examples) or not (step.output.calls or step.output.printed)


def _response(steps: Sequence[Step]) -> list[str]:
    output = steps[-1].output
    lines = [
        f"{call.code} gave: {call.outcome}" for call in output.calls[-_MOST_CALLS_SHOWN:] if not call.error
    ]
    if output.printed and not output.error:
        lines = [f"It printed:\n{shorten(output.printed.strip(), LONGEST_OUTPUT)}"]
    has_changed = any(step.has_changed for step in steps)
    if output.error:
        kept = " The calls before it are done; do not repeat them." if has_changed else ""
        lines += [shorten(output.error, LONGEST_OUTPUT), f"Write a program that mends this.{kept}"]
    elif has_changed:
        lines.append('If the request is now carried out, reply "Done". If not, write a program for the rest.')
    elif output.printed:
        lines.append(
            "Nothing has been changed yet. "
            "Write a program that does it, or if it was a question, give the answer."
        )
    else:
        lines.append("Nothing has been changed yet. Write another program.")
    return lines
