"""How models mark the reasoning that comes before an answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Markers:
    """The text before and after a thought, with the white space that the model was trained on."""

    opening: str
    closing: str


THINK = Markers("<think>\n", "\n</think>\n\n")
KNOWN_MARKERS = (
    THINK,
    Markers("<|channel>thought\n", "\n<channel|>"),  # Gemma 4
    Markers(
        "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"
    ),  # gpt-oss
    Markers("[THINK]", "[/THINK]"),  # Mistral
    Markers("<seed:think>", "</seed:think>"),
    Markers("<|START_THINKING|>", "<|END_THINKING|>"),  # Cohere
    Markers("<|begin_of_thought|>", "<|end_of_thought|>"),
    Markers("◁think▷", "◁/think▷"),  # Kimi
)
# An answer may hold these too, so they mark a thought only at the very start of a reply.
COMMON_TAGS = tuple(Markers(f"<{name}>", f"</{name}>") for name in ("thinking", "thought", "reasoning"))
