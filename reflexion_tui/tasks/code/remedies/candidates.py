"""Asking the model for one candidate in a search for a lesson as code."""

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.model import Message
from reflexion_tui.engine.caller import Caller, Sampling
from reflexion_tui.engine.prompts import Prompt

CANDIDATES = 8  # in one search
INSTRUCTIONS = "You write python code. Reply with one code block and nothing else."
_TEMPERATURE = 1.0


async def candidate(caller: Caller, brief: Brief, seed: int, is_first: bool) -> str:
    """The first is the model's likeliest. The others are sampled, so that they differ."""
    prompt = Prompt(
        {"statement": brief.statement},
        lambda parts: [Message("system", brief.instructions), Message("user", parts["statement"])],
    )
    return await caller.call("reflector", prompt, brief, Sampling(0.0 if is_first else _TEMPERATURE, seed))
