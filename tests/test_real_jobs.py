"""Jobs with the real embedding model, which the test downloads, and a real small language model."""

import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.real
GGUF = Path(os.environ.get("TEST_GGUF", "set-TEST_GGUF")).absolute()
HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")


def test_a_job_finds_examples_by_meaning_and_holds_the_model_to_its_labels(cli, home, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", HUB)
    assert cli("models", "pull", "minilm").status == 0
    (home / "rows.csv").write_text(
        "text,kind\nMy puppy barks,pets\nPayment overdue,bills\nHeavy rain,weather\n"
    )
    assert cli("learn", "rows.csv", "--job", "sort", "--shape", "label", "--max-seconds", "0").status == 0
    definition = home / "jobs/sort.toml"
    learned = definition.read_text()

    definition.write_text(f"{learned}\nask_model_below = 0\n")
    for request, label in [("A dog", "pets"), ("Unpaid invoice", "bills"), ("Stormy skies", "weather")]:
        assert cli("ask", "--job", "sort", request).out == f"{label}\n"

    definition.write_text(f"{learned}\nask_model_below = 1\n")
    answered = cli("ask", "--job", "sort", "--model", GGUF, "--json", "Write me a poem").json[-1]
    assert answered["source"] == "model" and answered["answer"] in ("pets", "bills", "weather")
