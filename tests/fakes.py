"""A scripted model, mock servers on loopback, and what several files of tests work on."""

import asyncio
import contextlib
import json
import re
import shutil
import sqlite3
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from reflexion_tui.api import ReflexionError
from reflexion_tui.core.errors import ModelFault, PassingFault
from reflexion_tui.core.model import Chunk, ModelInfo, Usage

EXAMPLES = Path(__file__).parents[1] / "reflexion_tui/examples"
FORMATS = Path(__file__).parent / "formats"
HANG = object()
RULE = "The function must return -1 for an empty list."
TASKS = """
kind = "code"
tags = ["census"]

[[task]]
id = "oldest"
prompt = "def oldest(ages):\\n    'Return the highest age.'"
tests = ["assert oldest([3, 7]) == 7", "assert oldest([]) == -1"]
hidden_tests = ["assert oldest([5]) == 5"]

[[task]]
id = "youngest"
prompt = "def youngest(ages):\\n    'Return the lowest age.'"
tests = ["assert youngest([3, 7]) == 3", "assert youngest([]) == -1"]
"""


@contextlib.contextmanager
def _ending_in(status, words):
    with pytest.raises(ReflexionError, match=words) as raised:
        yield
    assert raised.value.exit_status == status


def refused(words):
    """Expects the error for bad input."""
    return _ending_in(2, words)


def halted(words):
    """Expects the error for something that broke outside the task."""
    return _ending_in(3, words)


def unpack(name, home):
    """A workspace in a stored format. It keeps each database as the SQL that makes it."""
    shutil.copytree(FORMATS / name, home, dirs_exist_ok=True)
    (home / ".reflexion").mkdir()
    for dump in home.glob("*.sql"):
        with contextlib.closing(sqlite3.connect(home / f".reflexion/{dump.stem}.db")) as database:
            database.executescript(dump.read_text())


def fault(text, passing=False):
    """A scripted reply that loses the model: for good, or until the next try."""
    return PassingFault(text) if passing else ModelFault(text)


def code(text):
    return f"```python\n{text}\n```"


def learner(prompt):
    """Solves TASKS only when its prompt holds a lesson about -1."""
    if "A failed attempt" in prompt or "Your attempt" in prompt or "Without writing" in prompt[-200:]:
        return RULE
    name = re.findall(r"def (\w+)", prompt)[-1]
    default = ", default=-1" if re.search(r"Important: .*-1", prompt) else ""
    return code(f"def {name}(ages):\n    return {'max' if name == 'oldest' else 'min'}(ages{default})")


class Script:
    """Replies in order, the last for ever. A function is given the prompt."""

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def next(self, prompt):
        self.prompts.append(prompt)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        return reply(prompt) if callable(reply) else reply


class ScriptedModel(Script):
    def __init__(self, *replies, context=4096):
        super().__init__(*replies)
        self.info, self.requests = ModelInfo("scripted", context, prefills=False), []

    async def count(self, messages):
        return sum(len(turn.content) for turn in messages) // 4

    async def stream(self, request):
        self.requests.append(request)
        reply = self.next("\n".join(turn.content for turn in request.messages))
        if isinstance(reply, Exception):
            raise reply
        if reply is HANG:
            await asyncio.Event().wait()
        for start in range(0, len(reply), 4):
            yield Chunk(reply[start : start + 4])
            await asyncio.sleep(0)
        yield Usage(await self.count(request.messages), len(reply) // 4 + 1)

    async def close(self):
        pass


class WithoutFirstLines(ScriptedModel):
    """Offers nothing in a search for a first line, which so takes no reply from the script."""

    def next(self, prompt):
        return "" if "Add the line that it lacks" in prompt else super().next(prompt)


class Unending(ScriptedModel):
    """Streams these pieces, and then never ends its reply."""

    is_closed = False

    async def stream(self, request):
        try:
            for piece in self.replies:
                yield Chunk(piece)
                await asyncio.sleep(0.005)
            await asyncio.Event().wait()
        finally:
            self.is_closed = True


class Reviewer:
    """An operator who gives every new lesson these words."""

    def __init__(self, words):
        self.words = words

    async def proceed(self):
        await asyncio.sleep(0)

    async def review(self, task, lesson):
        return self.words


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


class Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url, self.seen = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        pass

    def stop(self):
        self.shutdown()
        self.server_close()


class ModelServer(Handler):
    """Ollama's API and OpenAI's.

    A scripted number is a status, and a tuple a stream that breaks off. A dict gives a reply's `text`, its
    `thinking` and whether it is `cut_short` by the limit of tokens; or a `status` with its `error`.
    """

    def do_GET(self):
        self.answer(200, {"models": self.server.models})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, dict(self.headers), body))
        if self.path == "/api/show":
            known = any(each["model"].startswith(body["model"]) for each in self.server.models)
            shown = {"model_info": {"llama.context_length": 8192}, **getattr(self.server, "shown", {})}
            shown["capabilities"] = getattr(self.server, "capabilities", ["completion"])
            shown["template"] = getattr(self.server, "template", "")
            return self.answer(200, shown) if known else self.answer(404, {"error": "not found"})
        if self.path == "/api/pull":
            return self.answer(200, b'{"status": "pulling", "total": 9}\n{"status": "success"}\n')
        if self.path == "/api/generate":
            return self.answer(200, {"response": self.server.script.next(body["prompt"]), "done": True})
        reply = self.server.script.next("\n".join(turn["content"] for turn in body["messages"]))
        if reply is HANG:
            return time.sleep(20)
        if isinstance(reply, int):
            return self.answer(
                reply, {"error": "input exceeds the context length" if reply == 400 else "broken"}
            )
        told = reply if isinstance(reply, dict) else {"text": "".join(reply)}
        if "status" in told:
            return self.answer(told["status"], {"error": told["error"]})
        whole, text, thinking = not isinstance(reply, tuple), told.get("text", ""), told.get("thinking", "")
        ending = "length" if told.get("cut_short") else "stop"
        if self.path == "/api/chat":
            parts = [
                *(
                    {"message": {"content": piece, "thinking": thinking}}
                    for piece in ([text] if whole else reply)
                ),
                *[{"done": True, "done_reason": ending, "prompt_eval_count": 50, "eval_count": 10}] * whole,
            ]
            return self.answer(
                200, "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in parts).encode()
            )
        end = {
            "choices": [{"finish_reason": ending}],
            "usage": {"prompt_tokens": 50, "completion_tokens": 10},
        }
        parts = [{"choices": [{"delta": {"content": text, "reasoning_content": thinking}}]}, end]
        return self.answer(
            200, "".join(f"data: {json.dumps(each)}\n\n" for each in parts[: 1 + whole]).encode()
        )
