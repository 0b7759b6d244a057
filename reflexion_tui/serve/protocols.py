"""What OpenAI's protocol and Ollama's have in common: messages, tools, sampling and a reply's parts."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from reflexion_tui.core.errors import BadInput, Refusal
from reflexion_tui.core.model import Chunk, Message, ToolCall, ToolMessage, Usage
from reflexion_tui.core.schema import OneOrMany
from reflexion_tui.serve.log import Served
from reflexion_tui.serve.service import Chat

Json = dict[str, Any]
Share = Annotated[float, Field(ge=0, le=1)]
Penalty = Annotated[float, Field(ge=-2, le=2)]


class Body(BaseModel):
    """Clients send many fields that change no answer, so unknown ones are ignored. Null stands for absent."""

    model_config = ConfigDict(allow_inf_nan=False, extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        return (
            {key: each for key, each in data.items() if each is not None} if isinstance(data, dict) else data
        )

    @classmethod
    def read(cls, data: Json) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problem = error.errors()[0]
            message = problem["msg"].removeprefix("Value error, ")
            raise BadInput(f"{'.'.join(map(str, problem['loc']))}: {message}") from None

    def refuse(self, *names: str) -> None:
        """To ignore one of these fields would give another answer than the client expects."""
        for name in names:
            if (self.model_extra or {}).get(name):
                raise Refusal(f"'{name}' is not supported; leave it out")


class Sampling(Body):
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    seed: Annotated[int, Field(lt=2**63)] | None = None
    stop: Annotated[OneOrMany[Annotated[str, Field(max_length=200)]], Field(max_length=32)] = ()
    top_p: Share | None = None
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] | None = None
    min_p: Share | None = None
    repeat_penalty: Annotated[float, Field(gt=0, le=10)] | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None

    def for_chat(self) -> Json:
        given = self.model_dump(include=set(Sampling.model_fields), exclude_none=True)
        own = {name: given.pop(name, None) for name in ("temperature", "seed", "stop")}
        return {**own, "sampling": tuple(given.items())}


class _Function(Body):
    name: str
    arguments: str | Json = "{}"


class _Call(Body):
    id: str = ""
    function: _Function


class _Offered(Body):
    name: str
    parameters: Json = Field(default_factory=dict)


class Tool(Body):
    type: Literal["function"] = "function"
    function: _Offered

    def described(self) -> Json:
        return self.function.model_dump(exclude_unset=True)


def _text(content: Any) -> Any:
    if not isinstance(content, list):
        return content
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise ValueError("only text is supported, and no image, audio or file")
    return "\n".join(part["text"] for part in content)


class Turn(Body):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[str, BeforeValidator(_text)] = ""
    tool_calls: list[_Call] = Field(default_factory=list)
    tool_call_id: str = ""
    tool_name: str = ""


def messages_of(turns: Sequence[Turn]) -> tuple[Message, ...]:
    """OpenAI ties a tool's result to its call by an id, and Ollama by a name or by their order."""
    messages: list[Message] = []
    unanswered: list[ToolCall] = []
    for place, turn in enumerate(turns):
        turn.refuse("images")
        if turn.tool_calls:
            unanswered = [_call(call, f"call_{place}_{n}") for n, call in enumerate(turn.tool_calls)]
            messages.append(ToolMessage("assistant", turn.content, tuple(unanswered)))
        elif turn.role == "tool":
            named = [
                each for each in unanswered if each.id == turn.tool_call_id or each.name == turn.tool_name
            ]
            call = next(iter(named or unanswered), ToolCall(turn.tool_name, "{}", turn.tool_call_id))
            unanswered = [each for each in unanswered if each is not call]
            messages.append(ToolMessage("tool", turn.content, (call,)))
        else:
            messages.append(Message("system" if turn.role == "developer" else turn.role, turn.content))
    return tuple(messages)


def _call(call: _Call, spare_id: str) -> ToolCall:
    given = call.function.arguments
    return ToolCall(
        call.function.name, given if isinstance(given, str) else json.dumps(given), call.id or spare_id
    )


class Exchange(ABC):
    """One request in its protocol, and the forms that its reply takes there."""

    media_type: str  # of a stream
    chat: Chat
    streams: bool
    served: Served  # once the answer has begun

    @abstractmethod
    def whole(self, text: str, thinking: str, usage: Usage) -> Json: ...

    @abstractmethod
    def piece(self, chunk: Chunk) -> str: ...

    @abstractmethod
    def end(self, usage: Usage) -> str: ...

    @abstractmethod
    def framed(self, part: Json) -> str:
        """As it stands in a stream."""
