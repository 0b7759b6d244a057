"""What servers really do with templates, settings, limits and certificates."""

import asyncio
import email.utils
import json
import shutil
import ssl
import subprocess
import time

import pytest
from fakes import Handler, ModelServer, Script, halted, learner

from reflexion_tui.core.constraint import JsonSchema, OneOf
from reflexion_tui.core.errors import Overflow
from reflexion_tui.core.model import Message, Request

ASKED = (Message("system", "Be brief."), Message("user", "Which?"))
EACH_TURN = "{{ range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}"


@pytest.fixture
def open_model(server, runtime):
    async def opened(backend, url=None, engine=()):
        await runtime.models.close()
        changes = {"model": f"{backend}:mock", "url": url or server.url, "engine": dict(engine)}
        return await runtime.variant(runtime.settings.overridden(changes, "the test")).load_models()

    return opened


@pytest.fixture
def ask(server, open_model):
    async def run(backend="ollama", messages=ASKED, url=None, engine=(), **options):
        model = await open_model(backend, url, engine)
        if not model.info.prefills:
            options.pop("prefill", None)
        return [item async for item in model.stream(Request(messages, 100, **options))]

    server.script = Script("An answer.")
    return run


def answering(server, answer):
    """Has the server answer each prompt by calling this with its handler."""

    class Custom(ModelServer):
        def do_POST(self):
            if self.path == "/api/show":
                return super().do_POST()
            self.rfile.read(int(self.headers["Content-Length"]))
            return answer(self)

    server.RequestHandlerClass = Custom


def ending(reason="stop", prompt=50, reply=10, deltas=({"content": "An answer."},)):
    def answer(handler: Handler):
        if handler.path == "/api/chat":
            last = {"done": True, "done_reason": reason, "prompt_eval_count": prompt, "eval_count": reply}
            return handler.answer(200, {"message": deltas[0], **last})
        usage = {"prompt_tokens": prompt, "completion_tokens": reply}
        parts = [{"choices": [{"delta": each}]} for each in deltas]
        parts.append({"choices": [{"finish_reason": reason}], "usage": usage, "timings": None})
        return handler.answer(200, "".join(f"data: {json.dumps(each)}\n\n" for each in parts).encode())

    return answer


@pytest.mark.parametrize(
    ("constraint", "reasoning", "content", "thought", "answer"),
    [
        (OneOf(("a", "b")), ["\n", '{"answer"', ': "a"}'], "", "", "a"),
        (JsonSchema({"type": "array"}), ["[1", "]"], "\n", "", "[1]"),
        (OneOf(("a", "b")), ['{"answer": "a"}'], '{"answer": "b"}', '{"answer": "a"}', "b"),
        (OneOf(("a", "b")), ["Is it ", '{"answer": "a"}'], "", 'Is it {"answer": "a"}', ""),
        (None, ['{"answer": "a"}'], "", '{"answer": "a"}', ""),
    ],
)
async def test_a_constrained_reply_sent_as_reasoning_is_the_answer(
    ask, server, constraint, reasoning, content, thought, answer
):
    answering(
        server, ending(deltas=[*({"reasoning_content": each} for each in reasoning), {"content": content}])
    )
    *chunks, _ = await ask("openai", constraint=constraint)
    said = ["".join(each.text for each in chunks if each.thinking == kind) for kind in (True, False)]
    assert said == [thought, answer]


@pytest.mark.parametrize(
    ("backend", "end", "cut_short"),
    [
        ("openai", ending("stop"), False),
        ("openai", ending("eos"), False),
        ("openai", ending("length"), True),
        ("openai", ending("content_filter"), True),
        ("openai", ending("abort"), True),
        ("ollama", ending("stop"), False),
        ("ollama", ending("length"), True),
        ("ollama", ending("unload"), True),
        ("ollama", ending("stop", prompt=4050, reply=90), True),
    ],
)
async def test_only_a_reply_that_ended_by_itself_is_whole(ask, server, backend, end, cut_short):
    answering(server, end)
    assert (await ask(backend))[-1].cut_short == cut_short


@pytest.mark.parametrize(("backend", "tokens"), [("ollama", 4096), ("openai", 4096), ("openai", 512)])
async def test_a_prompt_that_the_server_cut_in_silence_is_an_overflow(ask, server, backend, tokens):
    long = (Message("user", "word " * 900),)
    answering(server, ending(prompt=tokens))
    with pytest.raises(Overflow, match=f"cut the prompt to {tokens}"):
        await ask(backend, long)
    answering(server, ending(prompt=910))
    assert await ask(backend, long)


@pytest.mark.parametrize(
    ("shown", "template", "route"),
    [
        ({}, "{{ .System }}{{ .Prompt }}{{ .Response }}", "/api/chat"),
        ({}, EACH_TURN + "{{ .Role }}{{ .Content }}{{ if not $last }}</s>{{ end }}{{ end }}", "/api/chat"),
        ({}, EACH_TURN + '{{ if eq .Role "user" }}{{ .Content }}{{ else if not $last }}', "/api/chat"),
        ({}, EACH_TURN + "{{ .Role }}{{ .Content }}</s>{{ end }}{{ .Response }}", "/api/generate"),
        ({}, EACH_TURN + "{{ if and $.System $last }}{{ $.System }}{{ else if not $last }}", "/api/generate"),
        ({"modelfile": "FROM x\nRENDERER qwen3.5\n"}, "{{ .Prompt }}", "/api/chat"),
        ({"renderer": "qwen3-coder"}, "{{ .Prompt }}", "/api/chat"),
        ({"modelfile": "RENDERER gemma4"}, "{{ .Prompt }}", None),
        ({}, "{{ .Prompt }}", None),
        ({}, "Q: {{ .Prompt }} A: {{ .Response }}", "/api/chat"),
    ],
)
async def test_no_template_loses_the_system_prompt_or_closes_an_opening(ask, server, shown, template, route):
    server.shown, server.template = shown, template
    await ask(prefill="It is")
    path, _, body = server.seen[-1]
    assert (path if "It is" in json.dumps(body) else None) == route
    first = body["messages"][0] if path == "/api/chat" else {"role": "system", "content": body["system"]}
    has_place = bool(shown) or ".System" in template or "{{ .Role }}" in template
    assert first["content"].startswith("Be brief.") and (first["role"] == "system") == has_place


async def test_a_modelfile_keeps_its_settings(ask, server):
    parameters = 'num_ctx    6000\nnum_predict  40\nstop    "<end>"\nstop   "\\n### User:"'
    server.shown = {"parameters": parameters, "system": "Write in French."}
    await ask(stop=("```",))
    body = server.seen[-1][2]
    assert [body["options"][key] for key in ("num_ctx", "num_predict")] == [6000, 40]
    assert body["options"]["stop"] == ["```", "<end>", "\n### User:"] and "keep_alive" not in body
    assert body["messages"][0]["content"] == "Write in French.\n\nBe brief."


@pytest.mark.parametrize(
    ("engine", "parameters", "variable", "context"),
    [
        ({"context": 512}, "num_ctx 2048", "1024", 512),
        ({}, "num_ctx 2048", "1024", 2048),
        ({}, "num_ctx 1.048576e+06", "", 8192),
        ({}, "num_ctx -1", "1024", 1024),
        ({}, "", "much", 4096),
    ],
)
async def test_the_nearest_setting_gives_the_context(
    ask, server, monkeypatch, engine, parameters, variable, context
):
    server.shown = {"parameters": parameters}
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", variable)
    await ask(engine=engine)
    assert server.seen[-1][2]["options"]["num_ctx"] == context


@pytest.mark.parametrize(
    ("listed", "engine", "context"),
    [
        ([{"id": "a.gguf", "meta": {"n_ctx": 1536, "n_ctx_train": 8192}}], {}, 1536),
        ([{"id": "other", "max_model_len": 512}, {"id": "mock", "max_model_len": 32768}], {}, 32768),
        ([{"id": "mock", "max_model_len": 32768}], {"context": 2048}, 2048),
        ([{"id": "one", "max_model_len": 512}, {"id": "another", "max_model_len": 512}], {}, 4096),
        ([{"id": "mock", "meta": None}], {}, 4096),
        ("no list", {}, 4096),
    ],
)
async def test_an_openai_server_is_asked_for_its_context(server, open_model, listed, engine, context):
    class Listing(ModelServer):
        def do_GET(self):
            self.answer(200, {"data": listed})

    server.RequestHandlerClass = Listing
    assert (await open_model("openai", engine=engine)).info.context == context


@pytest.mark.parametrize("backend", ["ollama", "openai"])
@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    "form", [str, lambda seconds: email.utils.formatdate(time.time() + seconds, usegmt=True)]
)
async def test_a_busy_server_is_waited_for_as_long_as_it_asks(
    ask, server, monkeypatch, backend, status, form
):
    async def pause(seconds):
        if seconds:
            pauses.append(seconds)
            answering(server, ending())
        await sleep(0)

    pauses, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", pause)
    answering(server, lambda handler: handler.answer(status, {}, {"Retry-After": form(300)}))
    with halted(r"is busy .* raise engine\.timeout"):
        await ask(backend, engine={"timeout": 60})
    assert await ask(backend) and pauses == [pytest.approx(300, abs=30)]


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificate")
@pytest.mark.parametrize("backend", ["ollama", "openai"])
async def test_a_private_authority_is_trusted_when_it_is_named(ask, server, home, monkeypatch, backend):
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem"
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    monkeypatch.setenv("OLLAMA_HOST", url := server.url.replace("http", "https"))
    monkeypatch.setenv("SSL_CERT_FILE", "absent.pem")
    with halted(r"certificate .* SSL_CERT_FILE"):
        await ask(backend, url=url)
    monkeypatch.setenv("SSL_CERT_FILE", str(home / "cert.pem"))
    assert await ask(backend, url=url)


def test_a_password_in_the_address_is_sent_and_never_shown(cli, server):
    server.script = Script(learner, 401)
    done = cli(
        "run", "tasks.toml", "--model", "openai:mock", "--url", server.url.replace("//", "//me:secret@")
    )
    assert done.status == 3 and "secret" not in done.out + done.err
    assert server.seen[0][1]["Authorization"].startswith("Basic")
