"""The one interface that every back end offers."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from reflexion_tui.core.constraint import Constraint

Role = Literal["actor", "reflector", "judge", "tester"]
DEFAULT_CONTEXT = 4096


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str


@dataclass(frozen=True)
class ToolCall:
    """Of a function that a client of the server offers, and runs itself."""

    name: str
    arguments: str  # JSON
    id: str = ""


@dataclass(frozen=True)
class ToolMessage(Message):
    """The assistant's calls, or a tool's result with the call that it answers."""

    calls: tuple[ToolCall, ...]


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    max_tokens: int  # 0: as many as the context has room for
    temperature: float = 0.0
    seed: int = 0
    prefill: str = ""  # the reply's opening, which the model continues
    stop: tuple[str, ...] = ()
    constraint: Constraint | None = None
    likely: str = ""  # text that the reply may repeat, for speculation
    thinking: bool = False  # reason first. A back end may then end its reply with the thought
    thought: str | None = None  # the reasoning is over, and this is it: only the answer is wanted
    sampling: tuple[tuple[str, float], ...] = ()  # such as top_p, by llama.cpp's names
    tools: tuple[dict[str, Any], ...] = ()  # functions, each with its name, description and parameters
    must_call: bool = False  # one of the tools
    saves_instructions: bool = False  # later commands are likely to send the same first message


@dataclass(frozen=True)
class Chunk:
    text: str
    thinking: bool = False
    read: float = 0  # in place of text: the share of a long prompt that has been read


@dataclass(frozen=True)
class Usage:
    """The last item of a stream."""

    prompt_tokens: int
    reply_tokens: int
    cut_short: bool = False  # it did not end by itself or at a stop, or it outgrew the context
    computed_tokens: int | None = None  # prompt tokens not found in a cache, where that is known
    calls: tuple[ToolCall, ...] = ()  # of the request's tools


@dataclass(frozen=True)
class Markers:
    """The text before and after a model's reasoning, with the white space that the model was trained on."""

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


@dataclass
class ModelInfo:
    name: str
    context: int
    digest: str = ""
    thinks: bool | None = False  # it reasons even when asked not to; None until a server's replies show it
    prefills: bool = True
    temperature: float | None = None  # the model's own best, for a first attempt
    details: str = ""
    sampling: tuple[tuple[str, float], ...] = ()  # what its profile sets, which no request shows
    can_think: bool = False  # it reasons when asked to
    markers: Markers | None = None  # around its reasoning, where its template shows them
    device: str = ""  # what it really runs on, in a few words; empty where that is not known
    idle_gpu: str = ""  # where the machine has a GPU that goes unused: why, and how to get it


class Model(Protocol):
    info: ModelInfo

    async def count(self, messages: Sequence[Message]) -> int:
        """The prompt's length in tokens, or a cautious estimate of it."""

    def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        """Closing the generator cancels the request.

        A prompt that does not fit raises `Overflow`, even after the reply if the server cut it in silence.
        A stream that breaks off raises a `Fault`.
        """

    async def close(self) -> None: ...


def estimate_tokens(text: str) -> int:
    # Code runs near three bytes a token and prose near four.
    return len(text.encode(errors="replace")) // 3 + 1
