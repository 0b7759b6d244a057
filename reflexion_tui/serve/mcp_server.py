"""The notebook as an agent's tools. Their docstrings are what the agent reads."""

import contextlib
import dataclasses
from collections.abc import Iterator
from importlib import metadata
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from reflexion_tui.core.errors import BadInput, ReflexionError
from reflexion_tui.core.model import Chunk, Message
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.serve.feedback import Feedback
from reflexion_tui.serve.log import LONGEST_KEPT, NotFound, Served
from reflexion_tui.serve.protocols import Json
from reflexion_tui.serve.service import Chat, Service

_INSTRUCTIONS = (
    "A notebook of lessons and examples from earlier work. Call `recall` before a piece of work, and "
    "`report` how it went afterwards. "
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_DRAFTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_MOST_NAMED = 50


def mcp_server(service: Service) -> MCPServer[Any]:
    def listed() -> str:
        return f"Its jobs and tags are: {', '.join([*service.names().values()][:_MOST_NAMED]) or 'none yet'}."

    def feedback_on(id: str, context: Context) -> Feedback:
        if not service.runtime.settings.learn:
            raise BadInput("this server was started with learning off")
        return Feedback(service, service.log.get(id), f"{_client(context)}, an agent")

    version = metadata.version("reflexion-tui")
    server = MCPServer(
        "reflexion", instructions=_INSTRUCTIONS + listed(), version=version, log_level="CRITICAL"
    )

    @server.tool(annotations=_READS)
    async def recall(tag: str, text: str, context: Context) -> Json:
        """Get the lessons and examples that fit a piece of work. `tag` is the kind of work, and `text` the
        request. A draft is not proven yet. Keep the `id` for `report` or `correct`."""
        with _as_tool_errors():
            try:
                name, note = service.find(tag), ""
            except NotFound:
                name, note = one_line(tag)[:60], f"The notebook has nothing under that tag yet. {listed()}"
            if not name:
                raise BadInput(f"the tag is empty. {listed()}")
            served, examples = await service.recall(name, text, _client(context))
            drafted = {lesson.id for lesson in service.runtime.memory().drafts(served.scope)}
            answers = service.drafted_answers(served.scope)
        return {
            "id": served.id,
            "lessons": [{"text": each.text, "draft": each.id in drafted} for each in served.lessons],
            "examples": [
                {"request": each.text, "answer": each.outputs[0], "draft": each.outputs[0] in answers}
                for each in examples
            ],
            "note": note,
        }

    @server.tool(annotations=_READS)
    async def ask(job: str, text: str, context: Context) -> Json:
        """Have a job answer a request, or have the local model answer with a tag's lessons. It changes
        nothing. Keep the `id` for `report` or `correct`."""
        with _as_tool_errors():
            items = [
                item async for item in service.answer(Chat(job, (Message("user", text),)), _client(context))
            ]
            [served] = (service.log.get(item.id) for item in items if isinstance(item, Served))
        return {
            "id": served.id,
            "answer": "".join(item.text for item in items if isinstance(item, Chunk) and not item.thinking),
            **served.grounds,
        }

    @server.tool(annotations=_DRAFTS)
    async def correct(id: str, answer: str, context: Context) -> Json:
        """Give the right answer to the request behind an `id` from `ask` or `recall`. It is a draft, and
        holds for that very request until the notebook's owner accepts it."""
        with _as_tool_errors():
            return dataclasses.asdict(await feedback_on(id, context).propose(answer))

    @server.tool(annotations=_DRAFTS)
    async def report(
        id: str, passed: bool, context: Context, feedback: str = "", lesson: str = "", attempt: str = ""
    ) -> Json:
        """Report whether the work behind an `id` from `recall` or `ask` passed or failed. For a failure,
        say in `feedback` what went wrong, and give as `lesson` one general sentence that would have
        prevented it. Without one, the local model writes it from your `attempt`. The lesson is a draft:
        recall the same text again and report a pass, and it is kept for the whole tag."""
        with _as_tool_errors():
            if attempt and service.log.get(id).kind == "recall":
                service.log.update(id, reply=shorten(attempt, LONGEST_KEPT))
            return dataclasses.asdict(await feedback_on(id, context).report(passed, feedback, lesson))

    return server


@contextlib.contextmanager
def _as_tool_errors() -> Iterator[None]:
    """The agent is shown the message of no other kind of error."""
    try:
        yield
    except ReflexionError as error:
        raise ToolError(str(error)) from None


def _client(context: Context) -> str:
    told = context.session.client_params
    return one_line(told.client_info.name[:60] if told else "") or "an unnamed client"
