"""A program for a request that is like no example: the model gives the call, and code finds its rows."""

import ast
import contextlib
import dataclasses
import re
from collections.abc import AsyncIterator, Collection, Sequence

from reflexion_tui.agent.actors.one_reply import actor_prompt
from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.core.constraint import OneOf
from reflexion_tui.core.example import Example
from reflexion_tui.core.python_parsing import parse
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator
from reflexion_tui.tasks.tools.guidance import days_in, made_up
from reflexion_tui.tasks.tools.prompt import fitting_tools
from reflexion_tui.tools.calls import Call, Tool, as_code
from reflexion_tui.tools.derivation.explorer import Explorer
from reflexion_tui.tools.derivation.finding import Term, cues, says
from reflexion_tui.tools.derivation.guessing import Guess, Guesser, row_parameter
from reflexion_tui.tools.derivation.mentions import lengths, moment, phrases
from reflexion_tui.tools.dry_run import dry_run
from reflexion_tui.tools.programs import form, literals, names_in, share_of_frame

_NAMING = "After any searches, the last function to call is `{}`"
_QUESTION = re.compile(r"(?i)\W*(what|when|where|which|who|whose|why|how)\b")
_CALL_TOKENS = 90  # beside what a call may copy from the request
_SOME_WORDS, _MOST_WORDS = 0.5, 0.8
_MOST_TOOLS, _MOST_GUESSES = 3, 3
_ENDS = (")\n\n", ")\n```", ")\nprint", ")\n#", ") #", ")  #")  # the reply is cut before the bracket


def is_the_operators(example: Example) -> bool:
    return example.corrected or "pinned" in example.marks


def is_like(request: str, example: Example) -> bool:
    """Whether the model should follow it. A correction reaches further than a pass does."""
    share = share_of_frame(request, example)
    if is_the_operators(example):
        return share >= _SOME_WORDS
    return share >= _MOST_WORDS and cues(request) == cues(example.text)


def _agrees_with(program: str, example: Example) -> bool:
    """Whether it differs from the example's program only in dates, and in what their requests give."""
    [theirs] = example.outputs
    constants = {text for text in literals(theirs) if not (says(example.text, text) or moment(text))}
    return bool(program) and form(program, constants) == form(theirs, constants)


class GuidedProgram:
    def __init__(self, evaluator: ToolsEvaluator, client: ModelClient, trial_input: TrialInput) -> None:
        self._evaluator, self._client, self._spec = evaluator, client, evaluator.prompt_spec()
        self._trial_input = trial_input.but(worked=())
        self._sampling = Sampling(trial_input.temperature, client.progress.seed(), self._spec.statement)
        self._known = f"{self._spec.instructions} {self._spec.statement}"
        self._tools = fitting_tools(self._spec.statement, evaluator.tools, ())  # not yet ruled out

    async def _tool(self) -> Tool | None:
        """The one that the model takes to carry the request out. None for a question."""
        if _QUESTION.match(self._spec.statement) or not any(map(row_parameter, self._tools)):
            return None
        choices = {_NAMING.format(each.name): each for each in self._tools}
        naming = OneOf((*choices, _NAMING.format("print")))
        spec = dataclasses.replace(self._spec, prefill="", constraint=naming)
        prompt = actor_prompt(spec, self._trial_input, self._client.run.templates)
        tool = choices.get((await self._client.call("actor", prompt, spec, self._sampling)).strip())
        return tool if tool and (row_parameter(tool) or len(tool.required) > 1) else None

    async def write(self, failed: Collection[Sequence[Call]], precedents: Sequence[Example] = ()) -> str:
        """The likeliest that makes a change, and does not repeat the calls of a trial that has failed.

        If there are `precedents`, it must agree with one of them.
        """
        tool = await self._tool()
        called = {name for each in precedents for name in names_in(each.outputs[0])}
        if not tool or (precedents and tool.name not in called):
            return ""
        program = await self._search(tool, failed)
        return program if not precedents or any(_agrees_with(program, each) for each in precedents) else ""

    async def _search(self, tool: Tool, failed: Collection[Sequence[Call]]) -> str:
        evaluator = self._evaluator
        async with contextlib.aclosing(Explorer(evaluator.toolbox)) as explorer:
            guesser = Guesser(explorer, evaluator.task.prompt, evaluator.today, self._spec.instructions)
            await guesser.explore()
            for _ in range(_MOST_TOOLS):
                calls = await self._calls(tool, guesser.lookups)
                async for program in self._programs(tool, calls, guesser):
                    if await self._is_new(tool, program, failed):
                        return program
                # Rows that cannot be found are no reason to do something else.
                if calls and not any(_calls_of(tool, each) for each in failed):
                    break
                self._tools.remove(tool)
                if not (other := await self._tool()):
                    break
                tool = other
        return ""

    async def _is_new(self, tool: Tool, program: str, failed: Collection[Sequence[Call]]) -> bool:
        async with dry_run(self._evaluator.toolbox) as run:
            before, output = run.stamp(), await run.run(program, self._evaluator.today)
            if output.error or run.stamp() == before:
                return False
        return all(_calls_of(tool, output.calls) != _calls_of(tool, each) for each in failed)

    async def _programs(self, tool: Tool, calls: str, guesser: Guesser) -> AsyncIterator[str]:
        parameter = row_parameter(tool)
        if not calls:
            return
        if not parameter:
            yield calls
            return
        may_move_a_date = any(lengths(self._spec.statement)) or any(map(moment, literals(calls)))
        for guess in (await guesser.guesses(parameter, literals(calls)))[:_MOST_GUESSES]:
            if may_move_a_date:
                calls = await self._calls(tool, guesser.lookups, guess)
            indent = "    " if guess.finding.lines[-1].endswith(":") else ""
            acting = calls.replace(f"row[{as_code(parameter)}]", f"row[{as_code(guess.field)}]")
            yield "\n".join([*guess.finding.lines, *(indent + code for _, code in _statements(acting))])

    async def _calls(self, tool: Tool, lookups: Sequence[Term], guess: Guess | None = None) -> str:
        """One or more of the tool, on `row`. Empty if the model writes none that can be used."""
        parameter = row_parameter(tool)
        given = [f"{parameter}=row[{as_code(parameter)}]"] if parameter else []
        if not (others := [name for name in tool.parameters if name != parameter]):
            return f"{tool.name}({given[0]})"
        note = f"row = {Call('', result=guess.rows[:1]).outcome[1:-1]}\n" if guess else ""
        if others[0] in tool.required:
            given.append(f'{others[0]}="' if f"{others[0]}: str" in tool.signature else f"{others[0]}=")
        opening = f"{tool.name}({', '.join(given)}"
        room = _CALL_TOKENS + len(self._spec.statement) // 3
        spec = dataclasses.replace(
            self._spec, prefill=f"```python\n{note}{opening}", stop=_ENDS, max_tokens=room
        )
        dated = self._trial_input.but(examples=days_in(spec.statement, self._evaluator.today))
        prompt = actor_prompt(spec, dated, self._client.run.templates)
        reply = await self._client.reply("actor", prompt, spec, self._sampling)
        # Closing a call that was cut off would run it with some of its arguments missing.
        text = blocks(reply.text)[0].code.removeprefix(note).strip() + ("" if reply.cut_short else ")")
        calls = _leading_calls(tool, text)
        for keyword, code in _keywords(calls):
            if keyword.arg not in tool.parameters:
                calls = re.sub(rf",\s*{re.escape(code)}", "", calls)
            elif isinstance(keyword.value, ast.Constant) and (meant := self._meant(keyword.value, lookups)):
                calls = calls.replace(code, f"{keyword.arg}={meant}")
        return "" if made_up(calls, self._known) else calls

    def _meant(self, argument: ast.Constant, lookups: Sequence[Term]) -> str:
        """Code for it, where the model has made up an address from a name, or lost a quotation's blanks."""
        text = str(argument.value)
        for lookup in (each for each in lookups if "@" in str(each.value)):
            is_made_up = made_up(as_code(text), self._known) and says(text.partition("@")[0], lookup.words)
            if is_made_up or text.casefold() == lookup.words.casefold():
                return lookup.code
        quoted = (each.text for each in phrases(self._spec.statement) if each.quoted)
        return next((as_code(each) for each in quoted if each != text and each.split() == text.split()), "")


def _calls_of(tool: Tool, calls: Sequence[Call]) -> list[str]:
    return sorted(call.code for call in calls if call.tool == tool.name)


def _leading_calls(tool: Tool, text: str) -> str:
    """The longest start of the text that is nothing but calls of the tool."""
    for end in reversed([found.end() for found in re.finditer(r"\)", text)]):
        tree = parse(text[:end])
        if tree and all(ast.unparse(each).startswith(f"{tool.name}(") for each in tree.body):
            return text[:end]
    return ""


def _statements(calls: str) -> list[tuple[ast.stmt, str]]:
    """Each with its code, which may hold a text of several lines."""
    tree = parse(calls)
    return [(each, ast.get_source_segment(calls, each) or "") for each in (tree.body if tree else ())]


def _keywords(calls: str) -> list[tuple[ast.keyword, str]]:
    """Of the outermost calls, each with its code."""
    lines = (each.value for each, _ in _statements(calls) if isinstance(each, ast.Expr))
    keywords = (each for line in lines if isinstance(line, ast.Call) for each in line.keywords)
    return [(each, ast.get_source_segment(calls, each) or "") for each in keywords]
