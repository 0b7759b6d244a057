"""Answering a client, whatever its protocol: a job as `ask` does, and a tag by the model with its lessons."""

import contextlib
import dataclasses
import random
import secrets
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from reflexion_tui.agent.reply import Reply
from reflexion_tui.core.constraint import JsonSchema
from reflexion_tui.core.errors import BadInput, ModelFault, Refusal, explain
from reflexion_tui.core.events import UsedLesson
from reflexion_tui.core.example import Example, Values, request_key
from reflexion_tui.core.lesson import REQUEST_KEY_LENGTH, Pick, Scope, request_scope
from reflexion_tui.core.model import Chunk, Message, Model, Request, Usage, estimate_tokens
from reflexion_tui.core.narration import step_line
from reflexion_tui.core.schema import nearest
from reflexion_tui.core.text import one_line, shorten, without_start_of
from reflexion_tui.jobs.values import as_answer, as_json, read_values
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import examples_in
from reflexion_tui.memory.recall.examples import ExampleIndex
from reflexion_tui.memory.recall.selection import Query
from reflexion_tui.runtime.answering import JobAnswer
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.serve.log import LONGEST_KEPT, NotFound, Served, ServedLog
from reflexion_tui.sharing.exporting import turns_of

ANY_JSON = {"type": "object"}
_LONGEST_QUERY = 4000  # characters of a request by which its lessons and examples are chosen
_MOST_EXAMPLES = 2
_SIMILAR = 0.35  # an example to a request
_SHOWN_OF_EXAMPLE = 200  # characters of each side, in the log
_DRAFTED = "An agent gave this answer, and nobody has accepted it yet."


@dataclass(frozen=True)
class Chat:
    """What a client asks for. What it leaves open is for the settings and the model to say."""

    name: str
    messages: tuple[Message, ...]
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = ()
    sampling: tuple[tuple[str, float], ...] = ()
    schema: dict[str, Any] | None = None
    tools: tuple[dict[str, Any], ...] = ()
    must_call: bool = False
    thinking: bool | None = None

    @property
    def asking(self) -> int:
        """The place of the user's last message."""
        places = [place for place, turn in enumerate(self.messages) if turn.role == "user"]
        if not places or self.messages[-1].role == "assistant":
            raise BadInput("the messages must hold one from the user, and must not end with the assistant's")
        return places[-1]


class Service:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.log = runtime, ServedLog(runtime.workspace)
        self._indexes: dict[Scope, tuple[Document, ExampleIndex]] = {}

    def close(self) -> None:
        self.log.close()

    def names(self) -> dict[Scope, str]:
        """Every job and tag."""
        headings = self.runtime.notebook.read().headings
        tags = [heading.scope.name for heading in headings if heading.scope.kind == "tag"]
        return {Scope("tag", name): name for name in (*tags, *self.runtime.jobs.files.names())}

    def find(self, given: str) -> str:
        """The name as the workspace spells it. Ollama's clients add `:latest`."""
        names, given = self.names(), one_line(given[:300])
        if name := names.get(Scope("tag", given)) or names.get(Scope("tag", given.removesuffix(":latest"))):
            return name
        hint = nearest(given, names.values()) if names else "`reflexion notebook add --tag NAME` starts a tag"
        raise NotFound(f"no job or tag is named '{given}'; {hint}")

    def job(self, name: str) -> OpenJob | None:
        return OpenJob(self.runtime, name) if name in self.runtime.jobs.files.names() else None

    def key(self, name: str, text: str) -> str:
        """What the ids of a request's answers begin with."""
        inputs = read_values(job.definition.inputs, text) if (job := self.job(name)) else (text,)
        return request_key(inputs)[:REQUEST_KEY_LENGTH]

    def drafted_answers(self, scope: Scope) -> list[str]:
        """Those that agents have given for one request."""
        items = (placed.item for placed in examples_in(self.runtime.notebook.read()).under(scope))
        return [item.cells[-1][1] for item in items if "muted" not in item.marks]

    async def recall(self, name: str, text: str, client: str) -> tuple[Served, list[Example]]:
        picks, examples = await self.runtime.compute(lambda: self._recall(name, text))
        return self._note("recall", name, text, client, picks, examples), examples

    async def answer(self, chat: Chat, client: str) -> AsyncGenerator[Served | Chunk | Usage, None]:
        """Its entry in the log comes first, and `Usage` last. Closing it stops the model."""
        chat = dataclasses.replace(chat, name=self.find(chat.name))
        job = self.job(chat.name)
        answer = self._of_job(job, chat, client) if job else self._of_tag(chat, client)
        async with contextlib.aclosing(answer):
            async for item in answer:
                yield item

    async def _of_job(
        self, job: OpenJob, chat: Chat, client: str
    ) -> AsyncGenerator[Served | Chunk | Usage, None]:
        if chat.must_call or chat.schema not in (None, ANY_JSON):
            raise Refusal(f"the job {job.name} answers in its own form, and follows no schema or tool choice")
        text, definition = chat.messages[chat.asking].content, job.definition
        inputs = read_values(definition.inputs, text)
        drafted = self.drafted_answers(request_scope(job.name, request_key(inputs)))
        if drafted and not (await job.predictor()).index.same(inputs):
            answer = JobAnswer(read_values(definition.outputs, drafted[-1]), "example", 0.0, doubt=_DRAFTED)
        else:
            answer = await job.ask(inputs)  # with no hooks, so nothing is applied and no held call goes out
        if answer.is_error:
            raise ModelFault(answer.problem)
        reply, is_in_doubt = as_answer(definition.outputs, answer.outputs), answer.doubtful or answer.failed
        yield self._note(
            "job",
            job.name,
            text,
            client,
            answer.picks,
            answer.examples,
            id=answer.id,
            reply=shorten(reply, LONGEST_KEPT),
            doubt=(answer.doubt or answer.problem or "It is a weak guess.") if is_in_doubt else "",
            proposal=answer.proposal if answer.changes else "",
        )
        if chat.schema:
            reply = as_json(definition.outputs, answer.outputs)
        elif definition.tools:
            reply = _work_shown(answer) or reply
        reply_tokens = min(estimate_tokens(reply), answer.tokens)
        yield Chunk(reply)
        yield Usage(answer.tokens - reply_tokens, reply_tokens)

    async def _of_tag(self, chat: Chat, client: str) -> AsyncGenerator[Served | Chunk | Usage, None]:
        text = chat.messages[chat.asking].content
        await self.runtime.get_model_ready()
        async with self.runtime.models.using(self.runtime.settings) as models:
            model = models["actor"]
            picks, examples = await self.runtime.compute(lambda: self._recall(chat.name, text))
            examples = _fitting(examples, chat, model.info.context)
            served = self._note("tag", chat.name, text, client, picks, examples, is_finished=False)
            request = self._request(chat, _advised(chat, picks, examples), model)
            said, doubt = [], "The client hung up."
            try:
                yield served
                async with contextlib.aclosing(_reply(model, request)) as reply:
                    async for item in reply:
                        if isinstance(item, Usage):
                            usage = item
                        elif item.text:
                            said.append("" if item.thinking else item.text)
                            yield item
                said += (f"\n{call.name}({call.arguments})" for call in usage.calls)
                doubt = "It was cut off at its limit of tokens." if usage.cut_short else ""
            except Exception as error:
                doubt = explain(error)
                raise
            finally:
                whole = shorten("".join(said).strip(), LONGEST_KEPT)
                self.log.update(served.id, reply=whole, doubt=doubt, is_finished=True)
        calls = (
            dataclasses.replace(call, id=call.id or f"call_{secrets.token_hex(8)}") for call in usage.calls
        )
        yield dataclasses.replace(usage, calls=tuple(calls))

    def _request(self, chat: Chat, messages: tuple[Message, ...], model: Model) -> Request:
        settings = self.runtime.settings
        temperatures = (chat.temperature, settings.temperature, model.info.temperature, 0.0)
        thinks = settings.thinking_tokens("actor") > 0 if chat.thinking is None else chat.thinking
        return Request(
            messages,
            chat.max_tokens or settings.reply_tokens or 0,
            next(each for each in temperatures if each is not None),
            random.getrandbits(31) if chat.seed is None or chat.seed < 0 else chat.seed,
            stop=tuple(filter(None, chat.stop)),
            constraint=None if chat.schema is None else JsonSchema(chat.schema),
            thinking=thinks and model.info.can_think,
            sampling=chat.sampling,
            tools=chat.tools,
            must_call=chat.must_call,
        )

    def _recall(self, name: str, text: str) -> tuple[list[Pick], list[Example]]:
        """The nearest example comes first."""
        tag, own = Scope("tag", name), request_scope(name, self.key(name, text))
        memory, words, index = self.runtime.memory(), shorten(text, _LONGEST_QUERY), self._index(tag)
        picks = memory.recall(Query(words, [own, tag, Scope()], is_only_trial=True), memory.drafts(own))
        near = index.nearest(words, _MOST_EXAMPLES) if index.examples else []
        found = [
            *(Example((text,), (answer,)) for answer in self.drafted_answers(own)),
            *(each.example for each in near if each.similarity >= _SIMILAR),
        ]
        # The notebook's own answer to this very request needs no other beside it.
        found = [same] if (same := index.same((text,))) else found[:_MOST_EXAMPLES]
        pinned = (each for each in index.examples if "pinned" in each.marks)
        return picks, list(dict.fromkeys([*found, *pinned]))

    def _index(self, tag: Scope) -> ExampleIndex:
        document, jobs = self.runtime.notebook.read(), self.runtime.jobs
        if tag not in self._indexes or self._indexes[tag][0] is not document:
            job, examples = jobs.files.of_scope(tag), []
            for placed in examples_in(document).under(tag):
                if "muted" not in placed.item.marks:
                    request, answer = turns_of(placed.item, job)
                    examples.append(Example((request,), (answer,), placed.item.marks))
            self._indexes = {each: kept for each, kept in self._indexes.items() if kept[0] is document}
            self._indexes[tag] = document, ExampleIndex(examples, jobs.comparer(tag.name))
        return self._indexes[tag][1]

    def _note(
        self,
        kind: Literal["job", "tag", "recall"],
        name: str,
        text: str,
        client: str,
        picks: Sequence[Pick],
        examples: Sequence[Example],
        id: str = "",
        **fields: Any,
    ) -> Served:
        def brief(values: Values) -> Values:
            return (shorten(" | ".join(values), _SHOWN_OF_EXAMPLE),)

        served = Served(
            id=id or self.key(name, text) + secrets.token_hex(4),
            name=name,
            kind=kind,
            time=time.time(),
            client=client,
            model=self.runtime.settings.model,
            request=shorten(text, LONGEST_KEPT),
            lessons=tuple(
                UsedLesson(id=pick.lesson.id, text=pick.lesson.text, why=pick.why) for pick in picks
            ),
            examples=tuple((*brief(each.inputs), *brief(each.outputs)) for each in examples),
            **fields,
        )
        return self.log.add(served)


def _work_shown(answer: JobAnswer) -> str:
    """What `ask` prints for a job with tools."""
    parts = ["\n".join(map(step_line, answer.steps)), answer.printed, answer.changes.rstrip("\n")]
    if answer.failed:
        parts.append(f"This answer fails: {answer.problem}")
    if answer.proposal and answer.changes:
        parts.append(f"Nothing was changed; `reflexion apply {answer.proposal}` accepts this.")
    return "\n\n".join(filter(None, parts))


def _fitting(examples: Sequence[Example], chat: Chat, context: int) -> list[Example]:
    """They take at most a quarter of the context, and leave another for the reply."""
    used = sum(estimate_tokens(turn.content) for turn in chat.messages) if examples else 0
    room, fitting = min(context // 4, context * 3 // 4 - used), []
    for example in examples:
        if (size := estimate_tokens(example.text + example.outputs[0])) <= room:
            fitting.append(example)
            room -= size
    return fitting


def _advised(chat: Chat, picks: Sequence[Pick], examples: Sequence[Example]) -> tuple[Message, ...]:
    """What differs between requests goes last, so what a back end has cached of the rest stays good.

    Examples are turns of their own, since a small model copies any label that marks them in a message.
    """

    def as_turns(pinned: bool) -> Iterator[Message]:
        for each in reversed(examples):
            if ("pinned" in each.marks) == pinned:
                yield from (Message("user", each.text), Message("assistant", each.outputs[0]))

    turns, asking = list(chat.messages), chat.asking
    lessons = "\n".join(f"Important: {pick.lesson.text}" for pick in picks)
    request = Message("user", f"{turns[asking].content}\n\n{lessons}") if picks else turns[asking]
    turns[asking : asking + 1] = [*as_turns(pinned=False), request]
    start = next(place for place, turn in enumerate(turns) if turn.role != "system")
    return (*turns[:start], *as_turns(pinned=True), *turns[start:])


async def _reply(model: Model, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
    """The embedded engine thinks in a request of its own, and sends the stop that ends its answer."""
    if request.thinking and model.info.markers:
        thought = Reply("", (), model.info.markers)
        async with contextlib.aclosing(model.stream(request)) as stream:
            async for item in stream:
                for chunk in thought.add(item) if isinstance(item, Chunk) else thought.end():
                    yield chunk
        request = dataclasses.replace(request, thinking=False, thought=thought.thinking.strip())
    held, has_stopped = "", False
    async with contextlib.aclosing(model.stream(request)) as stream:
        async for item in stream:
            if isinstance(item, Usage):
                yield Chunk("" if has_stopped else held)
                yield dataclasses.replace(item, cut_short=item.cut_short and not has_stopped)
            elif item.thinking:
                yield item
            elif not has_stopped:
                held += item.text
                has_stopped = any(stop in held for stop in request.stop)
                starts = (
                    held.partition(stop)[0] if has_stopped else without_start_of(stop, held)
                    for stop in request.stop
                )
                words = min(starts, key=len, default=held)
                held = held.removeprefix(words)
                yield Chunk(words)
