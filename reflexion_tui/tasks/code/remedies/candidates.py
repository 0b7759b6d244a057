"""Asking the model for one candidate in a search for a lesson as code."""

from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.prompts import Prompt
from reflexion_tui.core.model import Message
from reflexion_tui.core.prompt_spec import PromptSpec

CANDIDATES = 8  # in one search
INSTRUCTIONS = "You write python code. Reply with one code block and nothing else."
_TEMPERATURE = 1.0


async def candidate(client: ModelClient, spec: PromptSpec, seed: int, is_first: bool) -> str:
    """The first is the model's likeliest. The others are sampled, so that they differ."""
    prompt = Prompt(
        {"statement": spec.statement},
        lambda parts: [Message("system", spec.instructions), Message("user", parts["statement"])],
    )
    return await client.call("reflector", prompt, spec, Sampling(0.0 if is_first else _TEMPERATURE, seed))
