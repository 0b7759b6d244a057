"""The embedded engine, on tiny models with random weights."""

import json
import random
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
from tiny_models import LAYERS, write_gguf

from reflexion_tui.core.constraint import JsonSchema, OneOf, ThoughtAndAction
from reflexion_tui.core.model import Message, Request

llama = pytest.importorskip("llama_cpp")
from reflexion_tui.backends.embedded import engine, native, sampler  # noqa: E402

pytestmark = pytest.mark.slow

STORY = "The tide came in, and then it went out again. "
LABELS = tuple(f"label_{word}_{number}" for word in ("card", "cash", "pin") for number in range(100))


def object_of(**properties):
    return JsonSchema({"type": "object", "properties": properties, "required": list(properties)})


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads an engine in this process, and returns a function that runs some requests together on it."""
    native.start()
    logits, batches = {}, []
    sample, decode = sampler.Sampler.sample, native.Context.decode

    def watched_sample(self, context, row):
        logits.setdefault(self, []).append(context.logits(row).copy())
        return sample(self, context, row)

    monkeypatch.setattr(sampler.Sampler, "sample", watched_sample)
    monkeypatch.setattr(
        native.Context, "decode", lambda self, rows: batches.append(rows) or decode(self, rows)
    )

    def loaded(architecture="llama", parallel=1, context=512, profile=(), path=None, **file):
        sent = []
        order = {
            "path": str(path or write_gguf(tmp_path / "tiny.gguf", architecture, **file)),
            "prefixes": str(tmp_path / "prefixes"),
            "sampling": dict(profile),
        }
        order |= {"context": context, "context_is_fixed": True, "parallel": parallel}
        running = engine.Engine(order | {"threads": 1, "gpu_layers": 0, "speculate": True}, sent.append)

        def run(*texts, max_tokens=6, instructions="", **options):
            sent.clear(), logits.clear(), batches.clear()
            for number, text in enumerate(texts):
                first = (Message("system", instructions),) if instructions else ()
                request = Request((*first, Message("user", text)), max_tokens, **options)
                running.carry_out({"do": "generate", "id": number, **json.loads(json.dumps(asdict(request)))})
            while running.scheduler.busy:
                running.scheduler.step()
            replies = [
                _reply([each for each in sent if each["id"] == number]) for number in range(len(texts))
            ]
            replies[0].read = [each["read"] for each in sent if "read" in each]
            replies[0].logits, replies[0].batches = next(iter(logits.values()), []), list(batches)
            return replies if len(texts) > 1 else replies[0]

        run.facts = running.facts
        return run

    return loaded


def _reply(messages):
    prompt, generated, cut_short, computed = messages[-1].get("usage", [0] * 4)
    text, refused = "".join(each.get("text", "") for each in messages), messages[-1].get("refused")
    return SimpleNamespace(
        text=text, refused=refused, prompt=prompt, cut_short=cut_short, computed=computed, generated=generated
    )


def assert_same_logits(reply, fresh):
    # The KV cache has 16 bits, and sums run in another order. A gap in the context moves logits far more.
    np.testing.assert_allclose(reply.logits, fresh.logits, atol=0.03)


@pytest.mark.parametrize("architecture", LAYERS)
def test_a_reused_prefix_gives_the_same_logits(load, architecture):
    run, choices, saved = load(architecture), random.Random(0), 0
    text = ""
    for _ in range(20):
        text = text[: choices.randint(0, 110)] + "".join(
            choices.choices("abcdefg ", k=choices.randint(1, 80))
        )
        reply = run(text, max_tokens=2)
        assert_same_logits(reply, load(architecture)(text, max_tokens=2))
        saved += reply.prompt - reply.computed
    assert saved > 100


def test_long_instructions_are_read_once_by_all_commands(load, tmp_path):
    def command(request, saves=True):
        return load(path=tmp_path / "tiny.gguf")(request, instructions=STORY * 6, saves_instructions=saves)

    load()
    fresh = command("A private request.", saves=False)
    assert not (tmp_path / "prefixes").exists()
    assert command("A private request.").computed == fresh.prompt
    again = command("A private request.")
    assert len("A private request.") <= again.computed < 60
    assert_same_logits(again, fresh)

    [saved] = (tmp_path / "prefixes").iterdir()
    saved.write_bytes(saved.read_bytes()[:-999])
    assert_same_logits(command("A private request."), fresh)
    assert command("Another.").computed < 60
    load()  # it writes the model's file anew
    assert command("A private request.").computed == fresh.prompt


def test_cells_that_slid_out_of_the_window_and_were_recycled_are_computed_again(load):
    run, first, second = load("gemma3"), STORY, "".join(random.Random(0).choices("abcdefg ", k=150))
    run(first), run(second)
    run(first * 4)  # it grows over the cells of the second, which lie just behind its own
    rewound = run(second[:80])
    assert_same_logits(rewound, load("gemma3")(second[:80]))
    assert rewound.computed > 80


@pytest.mark.parametrize("architecture", LAYERS)
def test_a_retry_and_a_sibling_compute_little_of_their_prompts(load, architecture):
    run, task = load(architecture, context=2048), STORY * 3
    assert run(task).computed > 100
    for text in (task, task + "\n\nImportant: wait.", task + "\n\nImportant: run."):
        retry = run(text)
        assert retry.computed < 40
        assert_same_logits(retry, load(architecture)(text))
    run(STORY * 2 + "One question.")
    assert run(STORY * 2 + "Another one.").computed < 40


@pytest.mark.parametrize("architecture", LAYERS)
def test_requests_that_run_together_share_a_prefix_and_nothing_else(load, architecture):
    texts = [STORY * 2 + end for end in ("Why?", "When is it?", "How so?", "Why?", "Is that all?")]
    together = load(architecture, parallel=4)(*texts)
    assert [each.text for each in together] == [load(architecture)(text).text for text in texts]
    assert all(each.computed < 40 for each in together[1:])


@pytest.mark.parametrize(
    "constraint",
    [
        OneOf(LABELS),
        OneOf(("yes", "yes please", 'a "b"', "c\\d", "é\f1", "🙂 日本")),
        ThoughtAndAction(('say "é"', "go \\ on")),
        object_of(label={"enum": list(LABELS)}, note={"type": "string", "maxLength": 8}),
        object_of(
            **{
                'é "': {"enum": ['a "b"', "c\\d", "🙂", "x\ny"]},
                "": {"const": None},
                "root": {"type": "boolean"},
            }
        ),
        object_of(
            all={"type": "array", "items": {"enum": [1, 2]}, "maxItems": 3},
            one=object_of(a={"const": 1}).schema,
        ),
    ],
    ids=lambda constraint: constraint.kind,
)
def test_every_reply_fits_its_constraint(load, constraint):
    run = load(context=1024)
    for seed in range(8):
        reply = run("Which?", max_tokens=900, temperature=1.5, seed=seed, constraint=constraint)
        # Random weights also write bytes that are no characters.
        assert not reply.cut_short and not constraint.violation(reply.text.replace("\ufffd", "")), reply.text
        if isinstance(constraint, JsonSchema) and "\\u" not in reply.text:
            assert reply.text == json.dumps(json.loads(reply.text), ensure_ascii=False)


def test_the_reading_of_a_long_prompt_is_reported(load):
    run = load()
    first, again = run(STORY * 8), run(STORY * 8)
    assert first.read and first.read == [count / first.prompt for count in range(128, first.prompt, 128)]
    assert again.read == []


def test_forced_text_takes_no_steps_of_its_own(load):
    choice = {"enum": ["alpha and more", "omega and less"]}
    reply = load()("Which?", max_tokens=200, constraint=object_of(first_field=choice, second_field=choice))
    assert len(reply.text) > 60 and len(reply.batches) == 2
    only = load()("Which?", max_tokens=200, constraint=OneOf(("this one",)))
    assert (only.text, only.batches, only.cut_short) == ("this one", [], False)


def test_a_bound_that_is_too_large_for_a_grammar_is_no_error(load):
    assert load()("Which?", constraint=JsonSchema({"type": "string", "maxLength": 5000})).text.startswith('"')


def test_forced_text_keeps_to_the_limit_of_tokens(load):
    reply = load()("Which?", max_tokens=3, constraint=OneOf(("0123456789",)))
    assert (reply.text, reply.cut_short) == ("012", True)


@pytest.mark.parametrize(
    "schema",
    [{"type": "string", "pattern": "^a{3,2}(\\q$"}, {"type": "string", "pattern": "^[\\q]$"}, {"type": "no"}],
)
def test_a_constraint_that_cannot_be_enforced_is_refused_and_the_engine_goes_on(load, schema):
    run = load()
    assert "simplify" in run("Which?", constraint=JsonSchema(schema)).refused
    assert run("Which?").generated == 6


def test_sampling_follows_the_profile_and_then_the_file(load):
    def variety(run):
        return len({run("Go.", temperature=1.0, seed=seed).text for seed in range(4)})

    narrow = {"top_k": 1, "temp": 0.5}
    assert variety(load()) == 4 and load().facts["temperature"] is None
    assert variety(load(sampling=narrow)) == 1 and load(sampling=narrow).facts["temperature"] == 0.5
    assert variety(load(sampling=narrow, profile={"top_k": 50})) == 4
    assert variety(load(profile={"top_p": 0.001})) == variety(load(profile={"min_p": 1})) == 1


def test_a_presence_penalty_discourages_repeats(load):
    plain, penalised = (
        load(profile={"presence_penalty": penalty})("Go.", max_tokens=40, temperature=0.01)
        for penalty in (0, 2)
    )
    assert len(set(penalised.text)) > len(set(plain.text))


def test_a_thought_is_free_and_the_answer_after_it_is_constrained(load):
    run = load(template="{{ messages[-1].content }}{% if not enable_thinking %}<think></think>{% endif %}")
    choice = OneOf(("yes", "no"))
    assert run.facts["can_think"] and run("Which?", constraint=choice).text in choice.choices
    thought = run("Which?", max_tokens=12, constraint=choice, thinking=True)
    assert thought.text.startswith("<think>\n") and (thought.generated, thought.cut_short) == (12, True)
    answer = run("Which?", constraint=choice, thought="Either will do.")
    assert answer.text in choice.choices and answer.prompt > thought.prompt + len("Either will do.")
