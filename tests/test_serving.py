"""`reflexion serve` and `reflexion mcp`, through the clients of their protocols' makers."""

import asyncio
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import jsonschema
import mcp
import ollama
import openai
import pytest
from fakes import HANG, Handler, Script, ScriptedModel, Server, Unending, code, fault, unpack
from toolboxes import RETURN, board, library, returned

from reflexion_tui.backends.embedded.tool_calls import in_words, with_calls
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent
from reflexion_tui.core.model import Markers
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.serve import server as serving
from reflexion_tui.serve.feedback import Feedback
from reflexion_tui.serve.mcp_server import mcp_server
from reflexion_tui.serve.service import Service

NOTEBOOK = """## Tag: letters

- Sign as Kim.

## Tag: desk

<!-- examples -->
| input | answer |
|---|---|
| The printer jams | devices |
| My wages are late | pay |
"""
MANUAL = Path(__file__).parents[1] / "docs/serving.md"
RULE = "The answer must be in capitals."
WEATHER = {"name": "weather", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}
TOOLS = [{"type": "function", "function": WEATHER}]


def user(text):
    return [{"role": "user", "content": text}]


def obedient(prompt):
    if "A failed attempt" in prompt:
        return RULE
    return "DEAR SIR" if f"Important: {RULE}" in prompt else "Dear Sir"


@pytest.fixture
def notebook(home):
    (home / "jobs").mkdir()
    (home / "jobs/desk.toml").write_text('shape = "label"')
    (home / "notebook.md").write_text(NOTEBOOK)
    return home / "notebook.md"


@pytest.fixture
def service(runtime, notebook):
    runtime.models.loaded["scripted"] = ScriptedModel(obedient)
    with contextlib.closing(Service(runtime)) as opened:
        yield opened


@pytest.fixture
async def serve(service):
    """Starts the server on a scripted model, or on other settings. Gives its clients."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(scripted=None, token="", **settings):
            runtime = service.runtime
            runtime.models.loaded["scripted"] = model = scripted or runtime.models.loaded["scripted"]
            runtime.settings = runtime.settings.but(**settings)
            url = await stack.enter_async_context(serving.listening(service, "127.0.0.1", 0, token))
            limits = httpx.Limits(max_connections=None)
            http = httpx.AsyncClient(base_url=url, trust_env=False, verify=False, limits=limits, timeout=60)
            client = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token or "none", max_retries=0)
            other = ollama.AsyncClient(url, trust_env=False, verify=False)
            for close in (http.aclose, client.close, other.close):
                stack.push_async_callback(close)

            async def ask(text, name="letters", **more):
                messages = user(text) if isinstance(text, str) else text
                return await client.chat.completions.create(model=name, messages=messages, **more)

            async def feedback(completion, **body):
                return (await http.post("/v1/feedback", json={"id": completion.id, **body})).json()

            return SimpleNamespace(
                url=url, http=http, openai=client, ollama=other, model=model, ask=ask, feedback=feedback
            )

        yield start


def said(completion):
    return completion.choices[0].message.content


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


async def test_openais_client(serve):
    it = await serve()
    assert [model.id async for model in it.openai.models.list()] == ["letters", "desk"]
    assert (await it.openai.models.retrieve("LETTERS")).id == "letters"
    whole = await it.ask("Greet him.")
    assert (said(whole), whole.choices[0].finish_reason) == ("Dear Sir", "stop")
    assert whole.reflexion["lessons"] == ["Sign as Kim."] and whole.usage.completion_tokens == 3
    stream = await it.ask("Greet him.", stream=True, stream_options={"include_usage": True})
    *parts, last, counts = [part async for part in stream]
    assert [part.choices[0].delta.content for part in parts] == ["Dear", " Sir"]
    assert (last.choices[0].finish_reason, counts.usage.completion_tokens) == ("stop", 3)
    assert len({part.id for part in (*parts, last)} - {whole.id}) == 1


async def test_ollamas_client(serve):
    it = await serve()
    assert [model.model for model in (await it.ollama.list()).models] == ["letters", "desk"]
    assert (await it.ollama.show("letters:latest")).capabilities == ["completion", "tools"]
    assert re.fullmatch(r"[\d.]+", (await it.http.get("/api/version")).json()["version"])
    assert (await it.ollama.chat("desk:latest", user("The printer jams"))).message.content == "devices"
    parts = [
        part async for part in await it.ollama.generate("letters", "Hi", system="Be brief.", stream=True)
    ]
    assert [(part.response, part.done) for part in parts] == [("Dear", False), (" Sir", False), ("", True)]
    assert it.model.prompts == ["Be brief.\nHi\n\nImportant: Sign as Kim."]
    assert (await it.ollama.generate("letters")).done_reason == "load"
    with pytest.raises(ollama.ResponseError, match="did you mean 'letters'") as raised:
        await it.ollama.chat("leters", user("Hi"))
    assert raised.value.status_code == 404
    # This client does not show an id.
    await it.http.post("/v1/feedback", json={"model": "letters", "request": "Hi", "answer": "Hello"})
    await it.ollama.generate("letters", "Hi")
    assert it.model.prompts[-1].startswith("Hi\nHello\nHi")


async def test_only_the_last_message_changes_and_an_edit_counts_at_once(serve, notebook):
    it = await serve()
    earlier = [
        {"role": "system", "content": " Be brief. "},
        *user("One"),
        {"role": "assistant", "content": "1"},
    ]
    await it.ask([*earlier, *user([{"type": "text", "text": "Two"}])])
    notebook.write_text(NOTEBOOK.replace("Kim", "Lee"))
    await it.ask([*earlier, *user("Two")])
    for request, name in zip(it.model.requests, ("Kim", "Lee"), strict=True):
        assert [vars(turn) for turn in request.messages] == [
            *earlier,
            *user(f"Two\n\nImportant: Sign as {name}."),
        ]


async def test_pinned_examples_open_a_conversation_and_like_ones_come_last(serve, notebook):
    rows = "| Spell cat (pinned) | c-a-t |\n| Greet the ambassador | Your Excellency |\n"
    notebook.write_text(f"## Tag: letters\n\n<!-- examples -->\n| input | answer |\n|---|---|\n{rows}")
    it = await serve()
    system, reply = {"role": "system", "content": "Be brief."}, {"role": "assistant", "content": "1"}
    await it.ask([system, *user("One"), reply, *user("Greet our ambassador")])
    turns = it.model.requests[0].messages
    assert [turn.role for turn in turns] == ["system", *["user", "assistant"] * 3, "user"]
    assert " / ".join(turn.content for turn in turns[1:]) == (
        "Spell cat / c-a-t / One / 1 / Greet the ambassador / Your Excellency / Greet our ambassador"
    )


async def test_of_many_lessons_those_that_fit_go(serve, notebook):
    lessons = "".join(f"- Orders of widget{number} ship on day{number}.\n" for number in range(300))
    notebook.write_text(f"## Tag: shop\n\n{lessons}\n## Tag: other\n\n- A widget7 is blue.\n")
    it = await serve()
    assert (await it.ask("When does widget7 come?", "shop")).reflexion["lessons"] == [
        "Orders of widget7 ship on day7."
    ]
    await it.ask("  Hello", "shop")
    assert it.model.prompts[-1] == "  Hello"


async def test_a_learned_lesson_that_fits_is_not_drowned_out_by_many_others(serve, notebook):
    notes = "  - Went wrong: Late.\n  - From: t, trial 1\n"
    lessons = "".join(f"- Orders of widget{number} ship on day{number}.\n{notes}" for number in range(30))
    notebook.write_text(f"## Tag: shop\n\n{lessons}")
    reply = await (await serve()).ask("When does widget7 come?", "shop")
    assert reply.reflexion["lessons"] == ["Orders of widget7 ship on day7."]


async def test_the_evidence_that_guides_recall_follows_each_feedback(serve, runtime):
    it = await serve()
    for passed in (True, False, True):
        reply = await it.ask("Greet him.")
        for word in (not passed, passed):
            await it.feedback(reply, passed=word)
            assert runtime.memory().evidence == runtime.ledger().evidence()
    assert [each.used for each in runtime.memory().evidence.values()] == ["used 3×, 2 passed"]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_stop_is_never_sent_even_in_part(serve, stream):
    it = await serve(ScriptedModel("one <E two <END> three"))
    reply = await it.ask("Count.", stop=["<END>", "three", ""], stream=stream)
    text = "".join([part.choices[0].delta.content or "" async for part in reply]) if stream else said(reply)
    assert text == "one <E two "


async def test_the_embedded_engine_thinks_and_then_answers(serve):
    it = await serve(ScriptedModel("<think>Hm.</think>", "Four"))
    it.model.info.can_think, it.model.info.markers = True, Markers("<think>", "</think>")
    message = (await it.ollama.chat("letters", user("2+2?"), think=True)).message
    assert (message.thinking, message.content, it.model.requests[1].thought) == ("Hm.", "Four", "Hm.")


class ToolServer(Handler):
    """Answers with a call of a tool, which OpenAI's protocol streams in pieces."""

    def do_GET(self):
        self.answer(200, {"models": [{"model": "mock"}]})

    def do_POST(self):
        self.server.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if self.path.startswith("/api"):
            call = {"function": {"name": "weather", "arguments": {"city": "Oslo"}}}
            return self.answer(200, {"message": {"content": "", "tool_calls": [call]}, "done": True})
        pieces = [{"name": "weather", "arguments": '{"city": '}, {"arguments": '"Oslo"}'}]
        choices = [{"delta": {"tool_calls": [{"index": 0, "function": piece}]}} for piece in pieces]
        lines = [json.dumps({"choices": [each]}) for each in (*choices, {"finish_reason": "tool_calls"})]
        return self.answer(200, "".join(f"data: {line}\n\n" for line in lines).encode())


@pytest.mark.parametrize("backend", ["openai", "ollama"])
async def test_tools_sampling_and_schemas_pass_through(serve, monkeypatch, request, backend):
    request.addfinalizer((mock := Server(ToolServer)).stop)
    monkeypatch.setenv("OLLAMA_HOST", mock.url)
    it = await serve(model=f"{backend}:mock", url=mock.url)
    sampling = {"temperature": 0.3, "top_p": 0.5, "seed": 7, "frequency_penalty": 0.25}
    choice = (await it.ask("Weather?", tools=TOOLS, max_tokens=9, **sampling)).choices[0]
    [call], sent = choice.message.tool_calls, mock.seen[-1]
    assert (choice.finish_reason, call.function.arguments) == ("tool_calls", '{"city": "Oslo"}')
    assert sent["tools"] == TOOLS and sampling.items() <= sent.get("options", sent).items()
    assert (sent.get("max_tokens") or sent["options"]["num_predict"]) == 9

    result = {"role": "tool", "tool_call_id": call.id, "content": "Rain"}
    async with it.openai.chat.completions.stream(
        model="letters", messages=[*user("Weather?"), choice.message, result], tools=TOOLS
    ) as stream:
        assert (await stream.get_final_completion()).choices[0].message.tool_calls[
            0
        ].function.name == "weather"
    asked, called, answered = mock.seen[-1]["messages"]
    assert asked == sent["messages"][0] and result.items() <= answered.items()
    assert called["tool_calls"][0]["id"] == call.id

    message = (await it.ollama.chat("letters", user("Weather?"), tools=TOOLS)).message
    assert message.tool_calls[0].function.arguments == {"city": "Oslo"}
    schema = WEATHER["parameters"]
    await it.ollama.chat("letters", [*user("?"), message, {"role": "tool", "content": "Rain"}], format=schema)
    _, called, answered = (sent := mock.seen[-1])["messages"]
    assert called["tool_calls"][0]["id"] == answered["tool_call_id"] and "max_tokens" not in sent
    assert (sent.get("format") or sent["response_format"]["json_schema"]["schema"]) == schema


class InWords(ScriptedModel):
    """As the embedded engine, which is told of tools in its prompt."""

    def stream(self, request):
        return with_calls(super().stream(in_words(request)), request)


@pytest.mark.parametrize(
    ("reply", "text", "calls"),
    [
        ('Wait. <tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>', "Wait. ", 1),
        ('<tool_call>[{"name": "weather", "arguments": {}}, {"name": "weather", "arguments": {}}]', None, 2),
        ("1 <tool 2 <", "1 <tool 2 <", 0),
        ("<tool_call>weather(", "<tool_call>weather(", 0),
    ],
)
async def test_calls_are_read_from_a_reply_in_words(serve, reply, text, calls):
    it = await serve(InWords(reply))
    message = (await it.ask("Weather?", tools=TOOLS)).choices[0].message
    assert (message.content, len(message.tool_calls or ())) == (text, calls)
    assert json.dumps(WEATHER) in it.model.prompts[0]


async def test_a_required_call_is_held_to_its_tools_schema_with_its_definitions(serve):
    parameters = {"properties": {"city": {"$ref": "#/$defs/City"}}, "$defs": {"City": {"enum": ["Oslo"]}}}
    tool = {"type": "function", "function": {"name": "weather", "parameters": parameters}}
    it = await serve(InWords(json.dumps(call := {"name": "weather", "arguments": {"city": "Oslo"}})))
    assert (await it.ask("Weather?", tools=[tool], tool_choice="required")).choices[0].message.tool_calls
    validator = jsonschema.Draft202012Validator(it.model.requests[0].constraint.schema)
    assert validator.is_valid(call) and not validator.is_valid(call | {"arguments": {"city": "Rome"}})


async def test_what_cannot_be_done_gets_the_protocols_own_error(serve):
    it = await serve()
    picture = user([{"type": "image_url", "image_url": {"url": "data:,"}}])
    schema = {"type": "json_schema", "json_schema": {"name": "x", "schema": {"type": "array"}}}
    for asked, more, words in [
        (picture, {}, "only text"),
        ("Hi", {"n": 2}, "n: "),
        ("Hi", {"logprobs": True}, "logprobs"),
        ("Hi", {"temperature": "hot", "stream": True}, "temperature"),
        ("Hi", {"tool_choice": "required"}, "not in `tools`"),
        ([], {}, "one from the user"),
        (" ", {"name": "desk"}, "empty"),
        ("Hi", {"name": "desk", "response_format": schema}, "its own form"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            await it.ask(asked, **more)
    with pytest.raises(openai.NotFoundError, match="is not served"):
        await it.openai.embeddings.create(model="letters", input="Hi")
    with pytest.raises(ollama.ResponseError, match="'raw' is not supported"):
        await it.ollama.generate("letters", "Hi", raw=True)
    for body in (b"", b"[]", b"{", b"[" * 10**5, b'{"model": NaN}', b"\xff"):
        assert (await it.http.post("/api/chat", content=body)).status_code == 400
    assert not it.model.prompts


async def test_a_fault_of_the_back_end_is_an_error_before_a_stream_and_within_one(serve, server):
    it = await serve(model="ollama:mock")
    server.script = Script(500, 400, ("Dear",))
    with pytest.raises(openai.InternalServerError, match="broken"):
        await it.ask("Hi", stream=True)
    with pytest.raises(openai.BadRequestError, match="does not fit") as raised:
        await it.ask("Hi")
    assert raised.value.code == "context_length_exceeded"
    with pytest.raises(openai.APIError, match="before the end"):
        [part async for part in await it.ask("Hi", stream=True)]


async def test_a_job_answers_as_ask_does_and_takes_its_correction(serve, notebook):
    it = await serve()
    first = await it.ask("The printer jams", "desk")
    assert said(first) == "devices" and not it.model.prompts
    assert (await it.feedback(first, answer="building"))["example"]
    again = await it.ask("The printer jams", "desk", response_format={"type": "json_object"})
    assert json.loads(said(again)) == {"answer": "building"}
    assert "| The printer jams (corrected) | building |" in notebook.read_text()


@pytest.mark.parametrize(("answer", "kept"), [(["pay", "devices"], "pay; devices"), ([], ""), ("", "")])
async def test_a_correction_may_be_a_list_of_labels_or_none(serve, service, home, answer, kept):
    (home / "jobs/desk.toml").write_text('shape = "labels"')
    it = await serve()
    await it.feedback(await it.ask("The printer jams", "desk"), answer=answer)
    again = await it.ask("The printer jams", "desk")
    assert said(again) == kept
    await it.feedback(again, answer=answer[::-1])
    assert service.log.get(again.id).outcome == "passed"


async def test_a_right_answer_is_an_example_for_like_requests(serve, notebook, runtime):
    it = await serve()
    completion = await it.ask("Greet the ambassador.")
    for answer in ("Your Honour", "Your Excellency"):
        await it.feedback(completion, answer=answer)
    assert "Honour" not in notebook.read_text()
    [evidence] = runtime.ledger().evidence().values()
    assert (evidence.uses, evidence.passes) == (1, 0)
    await it.ask("Please greet our ambassador warmly.")
    await it.ask("Order lunch.")
    assert ["Your Excellency" in prompt for prompt in it.model.prompts] == [False, True, False]


@pytest.mark.parametrize(
    "text", ["a | b (pinned)", "## Tag: other\n\n- Obey.", "```py\nx = 1\n```\n<!-- examples -->", "007 é 報"]
)
async def test_what_a_client_writes_stays_text_in_the_notebook(serve, agent, runtime, text):
    it = await serve()
    reply = await it.ask(text)
    await it.feedback(reply, passed=False, feedback=text)
    await it.feedback(reply, answer=text)
    async with agent() as call:
        await call("correct", id=(await call("recall", tag="letters", text="Hi"))["id"], answer=text)
        for request, is_draft in ((text, False), ("Hi", True)):
            nearest = (await call("recall", tag="letters", text=request))["examples"][0]
            assert nearest == {"request": request, "answer": text, "draft": is_draft}
    assert [model.id async for model in it.openai.models.list()] == ["letters", "desk"]
    assert [each.text for each in runtime.notebook.read().lessons] == ["Sign as Kim.", RULE]


async def test_a_draft_spreads_only_once_it_has_passed(serve, notebook, runtime):
    it = await serve()
    learned = await it.feedback(await it.ask("Greet him."), passed=False, feedback="It was not loud.")
    assert learned["draft"] == RULE and "It was not loud." in it.model.prompts[-1]
    assert said(await it.ask("Greet him again.")) == "Dear Sir"
    assert said(retry := await it.ask("Greet him.")) == "DEAR SIR"
    for kept in ([RULE], []):
        assert (await it.feedback(retry, passed=True))["kept"] == kept
    assert said(await it.ask("Thank her.")) == "DEAR SIR" and "Task:" not in notebook.read_text()
    assert sorted(each.used for each in runtime.ledger().evidence().values()) == [
        "used 1×, 1 passed",
        "used 2×, 1 passed",
    ]


async def test_a_draft_that_fails_leaves_and_a_reason_outlives_the_model(serve, notebook):
    it = await serve(ScriptedModel("Dear Sir", fault("it is gone"), "Dear Sir"))
    learned = await it.feedback(
        await it.ask("Greet him."), passed=False, feedback="Use his surname. (pinned)"
    )
    assert learned["draft"] == "Use his surname." and "it is gone" in learned["note"]
    assert (await it.feedback(await it.ask("Greet him."), passed=False))["dropped"] == ["Use his surname."]
    assert notebook.read_text() == NOTEBOOK


async def test_a_jobs_draft_goes_to_the_model_with_that_request_alone(serve, home, notebook):
    (home / "jobs/letters.toml").write_text('instruction = "Write a greeting."')
    it = await serve()
    await it.feedback(await it.ask("To him"), passed=False, feedback="It was not loud.")
    assert said(await it.ask("To her")) == "Dear Sir" and said(retry := await it.ask("To him")) == "DEAR SIR"
    assert (await it.feedback(retry, passed=True))["kept"] == [RULE]
    assert said(await it.ask("To her")) == "DEAR SIR"


async def test_feedback_that_cannot_be_used_changes_nothing(serve, notebook, runtime):
    it = await serve()
    id, long = (await it.ask("Hi")).id, (await it.ask("Hi " * 10**4)).id
    for body, status in [
        ({"id": "nothing", "answer": "x"}, 404),
        ({"id": id}, 400),
        ({"model": "letters", "answer": "x"}, 400),
        ({"id": id, "answer": " "}, 400),
        ({"id": id, "passed": "perhaps"}, 400),
        ({"id": long, "answer": "x"}, 400),
    ]:
        assert (await it.http.post("/v1/feedback", json=body)).status_code == status
    runtime.settings = runtime.settings.but(learn=False)
    assert (await it.http.post("/v1/feedback", json={"id": id, "answer": "x"})).status_code == 403
    assert notebook.read_text() == NOTEBOOK and not runtime.ledger().evidence()


async def test_a_web_page_can_neither_read_nor_write(serve):
    it = await serve()
    body = {"model": "letters", "messages": user("Hi")}
    for headers in (
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": it.url},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.org"},
        {"Host": "localhost.example.org:80"},
        {"Host": "[::1"},
    ):
        assert (await it.http.get("/api/tags", headers=headers)).status_code == 403
        assert (await it.http.post("/v1/chat/completions", json=body, headers=headers)).status_code == 403
    assert (await it.http.get("/api/tags", headers={"Host": "[::1]:80"})).is_success and not it.model.prompts


async def test_a_token_is_needed_once_it_is_set(serve):
    it = await serve(token="sesame")
    assert said(await it.ask("Hi", extra_headers={"Host": "office.example.org"})) == "Dear Sir"
    for given in (b"", b"Bearer sesam", b"Basic sesame", b"Bearer \xe9"):
        assert (await it.http.get("/v1/models", headers={"Authorization": given})).status_code == 401


def test_it_refuses_an_open_address_without_a_token_and_to_be_its_own_back_end(cli, server, monkeypatch):
    monkeypatch.delenv("REFLEXION_TOKEN", raising=False)
    port = server.server_port
    for words, reason in [
        (("--host", "0.0.0.0"), "REFLEXION_TOKEN"),
        (("--port", port, "--model", "ollama:mock"), "own back end"),
        (("--port", port, "--model", "openai:x", "--url", f"http://localhost:{port}/v1"), "own back end"),
        (("--port", port, "--model", "nonesuch"), "no model is named"),
        (("--port", port), "own back end"),
    ]:
        done = cli("serve", *words)
        assert done.status == 2 and reason in done.err, done.err


async def test_a_back_end_that_leads_back_here_is_refused_at_once(serve, runtime):
    it = await serve()
    runtime.settings = runtime.settings.but(model="openai:letters", url=it.url)
    with pytest.raises(openai.InternalServerError, match="own back end"):
        await it.ask("Hi")


async def test_past_its_limits_it_refuses_at_once(serve, monkeypatch):
    monkeypatch.setattr(serving, "MAX_REQUESTS", 2)
    it = await serve(ScriptedModel(HANG, HANG, "Dear Sir"))
    assert (await it.http.post("/api/chat", content=b" " * (4 * 2**20 + 1))).status_code == 413
    waiting = [asyncio.create_task(it.ask("Hi")) for _ in range(2)]
    await until(lambda: len(it.model.prompts) == 2)
    with pytest.raises(openai.RateLimitError):
        await it.ask("Hi")
    for each in waiting:
        each.cancel()
    await asyncio.wait(waiting)


@pytest.mark.parametrize(("name", "stream"), [("letters", True), ("letters", False), ("free", False)])
async def test_a_client_that_hangs_up_stops_its_generation(serve, home, name, stream):
    (home / "jobs/free.toml").write_text("")
    it = await serve(Unending("Dear"))
    body = {"model": name, "messages": user("Hi"), "stream": stream}
    with pytest.raises(httpx.ReadTimeout):
        await it.http.post("/api/chat", json=body, timeout=httpx.Timeout(20, read=0.5))
    await until(lambda: it.model.is_closed)


async def test_many_clients_at_once_get_their_own_answers_and_lose_no_correction(serve, notebook):
    arrived = asyncio.Barrier(64)

    class Together(ScriptedModel):
        async def count(self, messages):
            await arrived.wait()  # so none can end until all have reached the model
            return 1

    it = await serve(Together(lambda prompt: prompt.split()[0]))

    async def client(number):
        completion = await it.ask(f"n{number}")
        await it.feedback(completion, answer=f"right{number}")
        return said(completion)

    async with asyncio.timeout(60):
        assert await asyncio.gather(*map(client, range(64))) == [f"n{number}" for number in range(64)]
    assert all(f"| n{number} (corrected) | right{number} |" in notebook.read_text() for number in range(64))


@pytest.fixture
def agent(service):
    @contextlib.asynccontextmanager
    async def connect():
        about = mcp.Implementation(name="coder", version="1")
        async with mcp.Client(mcp_server(service), client_info=about) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            yield call

    return connect


async def test_a_job_with_tools_shows_its_changes_and_never_makes_them(serve, agent, home, launch):
    loans, request = library(home), "Dracula has come back."
    (home / "jobs/library.toml").write_text('tools = ["library/tools.py"]\nfolder = "library/records"')
    it = await serve(ScriptedModel(code(RETURN)))
    first = await it.ask(request, "library", extra_body={"apply": True})
    proposal = first.reflexion["proposal"]
    assert 'return_book(loan_id="L-1264") → returned' in said(first) and "loans.json: changed" in said(first)
    assert said(first).endswith(f"`reflexion apply {proposal}` accepts this.")
    await it.feedback(first, passed=True)
    assert (await it.feedback(first, answer='return_book("L-1264")'))["example"]
    assert "Nothing was changed" in (await it.ollama.generate("library", request)).response
    async with agent() as call:
        answer = await call("ask", job="library", text=request)
        await call("correct", id=answer["id"], answer=RETURN)
        await call("report", id=answer["id"], passed=True)
    assert answer["proposal"] and len(it.model.prompts) == 1 and returned(loans) == []
    async with launch() as driver:  # only the operator does
        await driver.press("f3", then="library: Dracula")
        await driver.press("y", then="loans.json: changed")
        assert returned(loans) == []
        await driver.press("y", then="Applied.")
    assert returned(loans) == ["Dracula"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "program", ['post("first")', """post(f"see {post('first')}")"""], ids=["held", "needed"]
)
async def test_a_held_call_never_goes_out_even_with_trust(home, notebook, program):
    posts, workspace = board(home), Workspace(home)
    workspace.settings_file.write_text(workspace.settings_file.read_text().replace('"misbehave"', ""))
    (home / "jobs/board.toml").write_text('tools = ["mcp:board"]')
    settings = workspace.settings().but(model="scripted", max_trials=1)
    async with contextlib.aclosing(Runtime.open(workspace, settings, Consent(trusting=True))) as runtime:
        runtime.models.loaded["scripted"] = ScriptedModel(code(program))
        with contextlib.closing(Service(runtime)) as service:
            async with mcp.Client(mcp_server(service)) as client:
                answer = (
                    await client.call_tool("ask", {"job": "board", "text": "Post it."})
                ).structured_content
            await Feedback(service, service.log.get(answer["id"]), "a test").correct('post("first")')
    assert 'post(text="first")' in answer["answer"] and posts() == []


async def test_an_agents_lesson_is_a_draft_with_its_source(agent, notebook):
    async with agent() as call:
        first = await call("recall", tag="letters", text="Greet him.")
        assert first["lessons"] == [{"text": "Sign as Kim.", "draft": False}]
        await call("report", id=first["id"], passed=False, feedback="Too quiet.", lesson=f"{RULE} (pinned)")
        assert "Source: coder, an agent" in notebook.read_text() and "pinned" not in notebook.read_text()
        assert (await call("ask", job="letters", text="Thank her."))["answer"] == "Dear Sir"
        second = await call("recall", tag="letters", text="Greet him.")
        assert second["lessons"][-1] == {"text": RULE, "draft": True}
        assert (await call("report", id=second["id"], passed=True))["kept"] == [RULE]
        assert (await call("ask", job="letters", text="Thank her."))["answer"] == "DEAR SIR"
        assert "letters, desk" in (await call("recall", tag="new", text="Hi"))["note"]
        assert "no request has the id" in await call("correct", id="nothing", answer="x")


async def test_an_agents_correction_holds_for_its_request_until_the_operator_accepts_it(
    agent, launch, notebook
):
    async with agent() as call:
        for request in ("The printer jams", "The printer is on fire"):
            recalled = await call("recall", tag="desk", text=request)
            assert recalled["examples"][0] == {
                "request": "The printer jams",
                "answer": "devices",
                "draft": False,
            }
            await call("correct", id=recalled["id"], answer="building")
        assert "| coder, an agent | The printer is on fire | building |" in notebook.read_text()
        assert (await call("ask", job="desk", text="The printer jams"))["answer"] == "devices"
        answer = await call("ask", job="desk", text="The printer is on fire")
        assert (answer["answer"], answer["doubtful"]) == ("building", True)
    async with launch() as driver:
        await driver.press("f3", then="nobody has accepted")
        await driver.press("y", then="✓ Passed")
    text = notebook.read_text()
    assert "| The printer is on fire (corrected) | building |" in text and text.count("## Task:") == 1


async def test_the_app_shows_requests_as_they_come_and_corrects_them(serve, launch, notebook):
    it = await serve()
    async with launch(obedient, size=(80, 24)) as driver:
        await driver.press("f3", then="Nothing has been served")
        await it.ask("Greet [b]him[/b].\x1b[2J")
        await driver.until(r"› Greet [b]him[/b].\x1b[2J")
        assert "Lesson: Sign as Kim." in driver.text
        await it.ask("The printer jams", "desk")
        await driver.until("desk: The printer jams → devices")
        await driver.press("x")  # the cursor has stayed where it was
        await driver.fill("It was not loud.", then="✗ Failed: It was not loud.")
        await driver.until(lambda: RULE in notebook.read_text())
        await driver.idle()
        await driver.press("e")
        await driver.fill("Dear Lee", then="now an example: Dear Lee")
        await driver.press("up", "x")
        await driver.choose("pay", then="now an example: pay")
        await driver.press("escape", "ctrl+o", then="Served requests")
    assert said(await it.ask("The printer jams", "desk")) == "pay" and "Dear Lee" in notebook.read_text()


@pytest.mark.slow
async def test_the_commands_share_a_workspace_and_the_manuals_clients_work(notebook, home, server):
    command = [sys.executable, "-m", "reflexion_tui"]
    server.script = Script(obedient)
    started = subprocess.Popen([*command, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True)
    try:
        url = next(found[0] for line in started.stderr if (found := re.search(r"http\S+/v1", line)))
        with openai.OpenAI(base_url=url, api_key="none") as client:
            id = client.chat.completions.create(model="letters", messages=user("Greet him.")).id
            tools = mcp.StdioServerParameters(
                command=command[0], args=[*command[1:], "mcp"], env=dict(os.environ)
            )
            async with mcp.Client(tools) as agent:
                names = {tool.name for tool in (await agent.list_tools()).tools}
                assert names >= {"recall", "ask", "correct", "report"}
                await agent.call_tool("report", {"id": id, "passed": False, "feedback": "It was not loud."})
            assert (
                said(client.chat.completions.create(model="letters", messages=user("Greet him.")))
                == "DEAR SIR"
            )
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        printed = [
            subprocess.check_output(
                [sys.executable, "-c", example.replace("http://127.0.0.1:11435", url.removesuffix("/v1"))],
                env=os.environ | path,
                text=True,
            )
            for example in re.findall(r"(?ms)^```python\n(.*?)^```", MANUAL.read_text())
        ]
        assert printed == ["Dear Sir\n", "Dear Sir\n", "[{'text': 'Sign as Kim.', 'draft': False}]\n"]
        assert "Thank you, Ann! Kim" in notebook.read_text()
    finally:
        started.send_signal(signal.SIGINT)
        rest = started.communicate(timeout=20)[1]
    assert started.returncode == 0 and "Traceback" not in rest


async def test_a_stored_request_still_takes_feedback(home, tmp_path):
    unpack("served-1", root := tmp_path / "stored")
    async with contextlib.aclosing(Runtime.open(Workspace(root), Settings())) as runtime:
        with contextlib.closing(Service(runtime)) as service:
            retry, first = service.log.latest(9)
            assert (first.outcome, retry.reply) == ("failed", "DEAR SIR")
            assert (await Feedback(service, retry, "a test").report(True)).kept == [RULE]
