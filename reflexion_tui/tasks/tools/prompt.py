"""What the model is told of its tools."""

from collections.abc import Sequence
from datetime import date

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.search import Index
from reflexion_tui.tools.calls import Tool
from reflexion_tui.tools.programs import names_in

_ROOM_FOR_TOOLS = 3500  # characters
_INSTRUCTIONS = """Carry out the request with a short Python program. These functions exist already:

{tools}

Never make up an id or an address: get it from a function. To see a result first, print it.
`today` is the date {today}, a {today:%A}. `weekday("Monday")` is the date of the coming Monday."""


def fenced(program: str) -> str:
    return f"```python\n{program}\n```"


def tools_prompt(
    request: str, context: str, today: date, tools: Sequence[Tool], examples: Sequence[str]
) -> PromptSpec:
    """All that requests share stands first, so that the engine reads it only once."""
    declarations = "\n".join(tool.declaration for tool in fitting_tools(request, tools, examples))
    instructions = _INSTRUCTIONS.format(tools=declarations, today=today)
    return PromptSpec(
        f"{instructions}\n{context.strip()}".strip(),
        request.strip(),
        prefill="```python\n",
        closing="\n```",
        max_tokens=400 + len(request) // 3,
    )


def fitting_tools(request: str, tools: Sequence[Tool], examples: Sequence[str]) -> list[Tool]:
    """All, if there is room. Else those that the examples call, and those whose words fit the request."""
    if sum(len(tool.declaration) for tool in tools) <= _ROOM_FOR_TOOLS:
        return list(tools)
    called = {name for program in examples for name in names_in(program)}
    scores = Index([f"{tool.name} {tool.declaration}" for tool in tools]).scores(request)
    ranked = sorted(zip(tools, scores, strict=True), key=lambda each: (each[0].name not in called, -each[1]))
    chosen, room = set[str](), _ROOM_FOR_TOOLS
    for tool, _ in ranked:
        room -= len(tool.declaration)
        if room >= 0 or not chosen:
            chosen.add(tool.name)
    return [tool for tool in tools if tool.name in chosen]
