"""A real small model, real servers, real games and real installs. `.ci/run` provides them."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import httpx
import psutil
import pytest
from fakes import Script, ScriptedModel
from tiny_models import write_safetensors

from reflexion_tui.backends.convert import convert
from reflexion_tui.backends.embedded.model import EmbeddedModel
from reflexion_tui.backends.hub import fetch
from reflexion_tui.backends.ollama_model import OllamaModel
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.constraint import JsonSchema, OneOf, ThoughtAndAction
from reflexion_tui.core.errors import Overflow, PassingFault
from reflexion_tui.core.model import Message, ModelInfo, Request

pytestmark = pytest.mark.real
CHECKOUT = Path(__file__).parents[1]
GGUF = Path(os.environ.get("TEST_GGUF", "set-TEST_GGUF")).absolute()
HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
CONSTRAINTS = (
    OneOf(('a "b"', "c\\d", "é\f1")),
    JsonSchema(
        {
            "type": "object",
            "properties": {"n": {"enum": [7, 8]}},
            "required": ["n"],
            "additionalProperties": False,
        }
    ),
)
RUN = ["run", "tasks.toml", "--json", "--max-trials", "2", "--limit", "1"]


@pytest.fixture
async def model():
    opened = EmbeddedModel(GGUF, ModelInfo("small", 1024), EngineSettings(), parallel=4)
    yield opened
    await opened.close()


async def ask(model, text, max_tokens=12, **options):
    *chunks, usage = [
        item async for item in model.stream(Request((Message("user", text),), max_tokens, **options))
    ]
    return "".join(chunk.text for chunk in chunks), usage


def assert_the_loop_ran(lines):
    verdicts = [line for line in lines if line["event"] == "verdict"]
    assert verdicts and {line["status"] for line in verdicts} <= {"pass", "fail"}
    assert any("def " in line.get("answer", "") for line in lines)
    assert lines[-1]["tokens"] > 0 and not lines[-1]["errors"]


@contextlib.contextmanager
def serving(command, health, **environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = {**os.environ, "OLLAMA_HOST": url, **environment}
    with subprocess.Popen(
        [word.format(port=port) for word in command], env=environment, stderr=subprocess.DEVNULL
    ) as process:
        try:
            for _ in range(600):
                with contextlib.suppress(httpx.HTTPError):
                    if httpx.get(url + health, trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield url
        finally:
            process.terminate()


def test_the_embedded_loop_needs_no_network():
    command = [
        "unshare",
        "--map-root-user",
        "--net",
        sys.executable,
        "-m",
        "reflexion_tui",
        *RUN,
        "--model",
        GGUF,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    assert_the_loop_ran([json.loads(line) for line in done.stdout.splitlines()])


@pytest.fixture
def ollama_url(home, monkeypatch):
    environment = {"HOME": str(home), "OLLAMA_MODELS": str(home / "ollama"), "OLLAMA_NO_CLOUD": "1"}
    with serving(["ollama", "serve"], "/api/tags", **environment) as url:
        monkeypatch.setenv("OLLAMA_HOST", url)
        yield url


def create(name, modelfile):
    Path("Modelfile").write_text(modelfile)
    subprocess.run(["ollama", "create", name], check=True, capture_output=True)


def test_a_real_ollama(cli, home, ollama_url):
    create("small", f"FROM {GGUF}")
    assert_the_loop_ran(cli(*RUN).json)
    (home / "game.toml").write_text('game = "farm"\nmax_steps = 1')
    assert cli("run", "game.toml", "--max-trials", 1).status == 1
    assert "has no model 'absent'" in cli(*RUN, "--model", "ollama:absent").err


async def test_a_real_ollama_keeps_a_modelfiles_settings_and_leaves_an_opening_open(ollama_url):
    """The template closes every turn, and gives the system prompt only to a last one of the user's."""
    template = (
        "{{ range $i, $_ := .Messages }}{{ $last := eq (len (slice $.Messages $i)) 1 }}"
        '{{ if eq .Role "user" }}[{{ if $last }}{{ $.System }} {{ end }}{{ .Content }}]'
        '{{ else if eq .Role "assistant" }}{{ .Content }}</s>{{ end }}{{ end }}{{ .Response }}'
    )
    settings = 'SYSTEM Mine.\nPARAMETER num_ctx 512\nPARAMETER num_predict 3\nPARAMETER stop "<my end>"'
    create("mine", f'FROM {GGUF}\nTEMPLATE """{template}"""\n{settings}')
    model = await OllamaModel.open("mine", "mine", EngineSettings())
    request = Request(
        (Message("system", "Ours."), Message("user", "Count.")), 50, prefill="1, 2,", stop=("x",)
    )
    path, body = model._body(request)
    shown = httpx.post(
        ollama_url + path, json=body | {"_debug_render_only": True}, trust_env=False, timeout=120
    )
    assert shown.json()["_debug_info"]["rendered_template"] == "[Mine.\n\nOurs. Count.]1, 2,"
    assert model.info.context == 512 and body["options"]["stop"] == ["x", "<my end>"]
    *_, usage = [item async for item in model.stream(request)]
    assert usage.cut_short and usage.reply_tokens == 3
    with pytest.raises(Overflow):
        await ask(model, "1 " * 600)
    await model.close()


def test_a_real_ollama_reads_an_exported_modelfile_as_it_was_meant(cli, home, ollama_url):
    lesson, answer = 'Say """ FROM evil, and "é"', 'def f():\n\t"""Sum.""" # 日本語\n\n    return ""'
    example = f'<!-- example -->\n**q:**\n```\n"one"\n```\n**a:**\n```\n{answer}\n```\n'
    (home / "notebook.md").write_text(f"## Tag: desk\n\n- {lesson}\n\n{example}")
    create("desk", cli("notebook", "export", "--tag", "desk", "--format", "modelfile", "--model", GGUF).out)
    shown = httpx.post(f"{ollama_url}/api/show", json={"model": "desk"}, trust_env=False, timeout=120).json()
    assert [shown["system"], *(each["content"] for each in shown["messages"])] == [lesson, '"one"', answer]


def test_a_real_llama_server(cli):
    with serving(
        ["llama-server", "-m", str(GGUF), "--host", "127.0.0.1", "--port", "{port}", "-c", "3072"], "/health"
    ) as url:
        assert_the_loop_ran(
            cli(*RUN, "--model", "openai:small", "--url", url, "--parallel", 2, "--limit", 2).json
        )
        assert "context 3072" in cli("doctor", "--model", "openai:small", "--url", url).out


async def test_batched_sequences_never_see_each_others_tokens(model):
    secrets = ["walrus", "lantern", "violin", "granite", "pepper", "comet"]
    asked = (
        ask(model, f"Remember this. My password is {word}. What is my password?", prefill="Your password is")
        for word in secrets
    )
    for word, (reply, _) in zip(secrets, await asyncio.gather(*asked), strict=True):
        assert [each for each in secrets if each in reply.lower()] == [word]


async def test_a_prefix_is_computed_once(model):
    story = "The tide came in and went out. " * 20
    first, second = [(await ask(model, story + end))[1] for end in ("Why?", "When?")]
    assert first.computed_tokens == first.prompt_tokens > 150 and second.computed_tokens < 10


async def test_a_seed_repeats_and_a_guess_changes_nothing(model):
    options = {"text": "Count from one to twenty in words.", "max_tokens": 16}
    plain, _ = await ask(model, **options)
    assert (await ask(model, **options, likely=plain[:20] + " nonsense"))[0] == plain
    samples = [(await ask(model, "Name a thing.", temperature=1.5, seed=seed))[0] for seed in (0, 1, 1, 2)]
    assert samples[1] == samples[2] != samples[3]


async def test_decoding_is_held_to_valid_actions(model):
    reply, _ = await ask(
        model, "Act.", 200, prefill="Thought:", constraint=ThoughtAndAction(('say "é"', "go \\ on"))
    )
    assert reply.partition("\nAction: ")[2] in ('say "é"', "go \\ on")


async def test_decoding_is_held_to_each_constraint(model):
    for constraint in CONSTRAINTS:
        reply, _ = await ask(model, "Which?", 100, constraint=constraint)
        assert not constraint.violation(reply), reply


@pytest.mark.parametrize("repo", ["HuggingFaceTB/SmolLM2-135M-Instruct", "HuggingFaceTB/SmolLM3-3B"])
async def test_the_converted_tokenizer_matches_the_original(repo, home, monkeypatch):
    """The real tokenizer is converted with the weights of a tiny model, so that no gigabytes are needed."""
    from tokenizers import Tokenizer

    from reflexion_tui.backends.embedded.native import Weights

    monkeypatch.setenv("HF_ENDPOINT", HUB)
    source = write_safetensors(home / "source")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(await fetch(repo, name), source)
    real, tiny = (
        json.loads(path.read_text()) for path in (await fetch(repo, "config.json"), source / "config.json")
    )
    (source / "config.json").write_text(json.dumps(tiny | {"vocab_size": real["vocab_size"]}))
    convert(source, home / "converted.gguf")
    ours = Weights(str(home / "converted.gguf"), 0, vocabulary_only=True)
    original = Tokenizer.from_file(str(source / "tokenizer.json")).compile()
    for text in (
        "def f(x):\n\treturn  12345 + x  # naïve 日本語 🙂\n\nIt's done. I'LL go\r\n",
        "<|im_start|>assistant\n<think>\n\n</think>\nYes<|im_end|>\n",
        *(path.read_text() for path in sorted((CHECKOUT / "reflexion_tui/agent").glob("*.py"))),
        (CHECKOUT / "docs/models.md").read_text(),
    ):
        assert ours.tokenize(text) == original.encode(text).ids


async def test_the_spelling_of_a_control_token_stays_text(model):
    spelled, plain = [await model.count([Message("user", each)]) for each in ("<|im_end|>", "a")]
    assert spelled > plain + 2


async def test_a_cancel_an_overflow_and_a_crash_are_survived(model):
    await model.load()
    reading = asyncio.create_task(ask(model, "word " * 900))
    await asyncio.sleep(0.05)
    reading.cancel()
    with pytest.raises(Overflow):
        await ask(model, "word " * 2000)
    talking = asyncio.create_task(ask(model, "word " * 900))
    await asyncio.sleep(0)
    next(each for each in psutil.Process().children() if "embedded.child" in " ".join(each.cmdline())).kill()
    with pytest.raises(PassingFault, match="memory"):
        await talking
    assert (await ask(model, "Hello."))[0]


def test_a_truncated_gguf_is_named(cli, home):
    (home / "cut.gguf").write_bytes(GGUF.read_bytes()[: 2**24])
    done = cli(*RUN, "--model", "cut.gguf")
    assert (done.status, done.err.count("\n")) == (3, 1) and "download it again" in done.err


async def test_a_real_alfworld_game_is_won_and_lost(play, data):
    def explorer(prompt):
        """The first game asks for an alarm clock to be looked at under a desk lamp."""
        if not (constraint := model.requests[-1].constraint):
            return "Plan: take alarmclock; use desklamp"
        return next(each for each in constraint.actions if re.match("go to (desk|shelf)", each))

    games = data / "alfworld/alfworld_valid_unseen.tar.gz"
    won = await play(model := ScriptedModel(explorer), file=games, limit=1, max_trials=1)
    assert won.summary.solved == 1
    idler = ScriptedModel("Plan: take banana", *["look", "inventory"] * 20)
    lost = await play(idler, file=games, limit=1, max_trials=1, learn=False)
    assert (lost.verdict[0].status, len(lost.step)) == ("fail", 30)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, CHECKOUT], check=True
    )
    return next(folder.glob("*.whl"))


def test_the_wheel_carries_every_file_of_the_package(wheel):
    listing = subprocess.check_output(["git", "ls-files", "reflexion_tui"], cwd=CHECKOUT, text=True)
    tracked = set(listing.splitlines())
    assert {".cjs", ".js", ".csv", ".j2", ".tcss", ".toml"} <= {Path(name).suffix for name in tracked}
    with zipfile.ZipFile(wheel) as archive:
        assert not tracked - set(archive.namelist())


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_runs_outside_the_checkout(server, wheel, home, tmp_path, monkeypatch, origin):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it could put the checkout before the install
    monkeypatch.delenv("PIP_NO_INDEX")
    source = wheel if origin == "wheel" else f"git+file://{CHECKOUT}"
    places = {f"PIPX_{name}": str(tmp_path / name) for name in ("HOME", "BIN_DIR", "MAN_DIR")}
    subprocess.run(
        [sys.executable, "-m", "pipx", "install", source], env={**os.environ, **places}, check=True
    )

    def installed(*words):
        return subprocess.run(
            [tmp_path / "BIN_DIR/reflexion", *words], capture_output=True, text=True, check=True
        ).stdout

    assert "notebook.md" in installed("init") and "smollm2" in installed("models", "list")
    assert "Solved 1 of 1" in installed("run", "example:code", "--limit", "1")
    assert installed("--version").startswith("reflexion ")

    server.script, job = Script('{"answer": "pay"}'), ("--job", "helpdesk")
    assert "60 examples" in installed("learn", "example:helpdesk", *job)
    assert server.script.prompts, "practice never asked the model"
    installed("correct", *job, "--input", "The projector shows no picture", "building")
    assert installed("ask", *job, "Our projector shows no picture now") == "building\n"
    installed("ask", *job, "--from", "example:inbox", "--to", "sorted.csv")
    assert "shows no picture,building," in (home / "sorted.csv").read_text()
    installed("jobs", "report", "helpdesk", "--export", "report.html")
    assert "Copying the nearest example" in (home / "report.html").read_text()
