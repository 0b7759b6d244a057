"""Pulling from a mock hub on loopback, and importing."""

import asyncio
import errno
import hashlib
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import gguf
import pytest
from fakes import Handler, Server
from tiny_models import write_gguf, write_safetensors

from reflexion_tui.backends.embedded import installing
from reflexion_tui.backends.hub import fetch
from reflexion_tui.cli import install_engine

pytestmark = pytest.mark.slow

WEIGHTS = b"GGUF" + bytes(range(256)) * 400
EMBEDDER = {"onnx/model_quantized.onnx": b"weights", "tokenizer.json": b"{}"}
TINY = "hf:me/tiny/t.gguf"


class Hub(Handler):
    """Serves its `repos`. As on the real hub, a large file is a redirect that carries its hash."""

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, body, headers=()):
        if self.command == "HEAD":
            body, headers = b"", {"Content-Length": len(body), **dict(headers)}
        super().answer(status, body, headers)

    def do_GET(self):
        hub, name = self.server, self.path.partition("/resolve/main/")[2]
        hub.seen.append(self.headers)
        if hub.statuses:
            return self.answer(hub.statuses.pop(0), b"", {"RateLimit": '"resolvers";r=0;t=41'})
        if not any(f"/{repo}/" in self.path for repo in hub.repos):
            return self.answer(403, b"")
        if self.path.startswith("/api/"):
            return self.answer(
                200,
                [
                    {"type": "file", "path": each, "size": len(data), "oid": "0"}
                    for each, data in hub.files.items()
                ],
            )
        if name not in hub.files:
            return self.answer(404, b"")
        data = hub.files[name]
        if name.endswith((".gguf", ".safetensors")):
            linked = {"X-Linked-Etag": hashlib.sha256(data).hexdigest(), "X-Linked-Size": len(data)}
            return self.answer(302, b"", {"Location": f"{hub.storage.url}/{name}", **linked})
        tag = hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()
        return self.answer(200, hub.storage.alter(data), {"ETag": f'"{tag}"'})


class Storage(Handler):
    def do_GET(self):
        storage = self.server
        storage.seen.append(self.headers)
        data = storage.alter(storage.files[self.path[1:]])
        first, _, last = (self.headers["Range"] or "bytes=0-")[6:].partition("-")
        start, end = int(first), int(last) + 1 if last else len(data)
        return self.answer(
            206 if self.headers["Range"] else 200,
            data[start : storage.breaks_at or end],
            {"Content-Length": end - start},
        )


@pytest.fixture
def hub(monkeypatch):
    hub, storage = Server(Hub), Server(Storage)
    hub.files = storage.files = {"t.gguf": WEIGHTS}
    hub.storage, hub.statuses, hub.waits, hub.repos = storage, [], [], ["me/tiny"]
    storage.alter, storage.breaks_at = lambda data: data, None
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 1000)
    for module in ("file_download", "utils._http"):
        monkeypatch.setattr(f"huggingface_hub.{module}.time", SimpleNamespace(sleep=hub.waits.append))
    yield hub
    hub.stop()
    storage.stop()


def cache_folder():
    return Path(os.environ["REFLEXION_CACHE"]) / "models"


def has_embedder():
    return all(list(cache_folder().rglob(Path(name).name)) for name in EMBEDDER)


def ready():
    return sorted(path.name for path in cache_folder().glob("*.gguf"))


def assert_refused(done, status, *words):
    """One line gives the cause and the fix, and no model is left."""
    *notes, line = done.err.splitlines()
    assert done.status == status and all(word in line for word in words), done.err
    assert all(note.startswith("Getting") for note in notes)
    assert not ready() and not list(cache_folder().glob("*.importing"))


def test_a_broken_download_resumes_in_a_later_run(cli, hub):
    hub.storage.breaks_at = 70_000
    assert_refused(cli("models", "pull", TINY), 3, "resume")
    hub.storage.breaks_at = None
    assert cli("models", "pull", TINY).status == 0
    assert (cache_folder() / "me_t.gguf").read_bytes() == WEIGHTS
    assert hub.storage.seen[-1]["Range"] == "bytes=70000-"


@pytest.mark.parametrize("alter", [lambda _: b"<html>Log in</html>", lambda data: data[:-1] + b"!"])
def test_a_file_that_is_not_the_one_promised_is_deleted(cli, hub, alter):
    hub.storage.alter = alter
    assert_refused(cli("models", "pull", TINY), 3, "damaged", "try again")
    hub.storage.alter = lambda data: data
    assert cli("models", "pull", TINY).status == 0


def test_a_small_file_is_checked_too(cli, hub, home):
    (home / "models").mkdir()
    (home / "models/mine.toml").write_text('[tiny]\nrepo = "me/tiny"')
    hub.files["config.json"], hub.storage.alter = b'{"model_type": "llama"}', bytes.upper
    assert_refused(cli("models", "pull", "tiny"), 3, "config.json arrived damaged")


def test_a_busy_hub_is_waited_for(cli, hub):
    hub.statuses = [429, 429]
    assert cli("models", "pull", TINY).status == 0 and hub.waits == [42]


def test_a_hub_that_stays_busy_is_no_reason_to_choose_another_model(cli, hub):
    hub.statuses = [429] * 20
    done = cli("models", "pull", "smollm3-3b")
    assert_refused(done, 3, "busy", "later")
    assert "another" not in done.err


def test_the_token_goes_to_the_hub_alone(cli, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert cli("models", "pull", TINY).status == 0
    assert {each["Authorization"] for each in hub.seen} == {"Bearer hf_secret"}
    assert {each["Authorization"] for each in hub.storage.seen} == {None}


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("hf:other/gated/t.gguf", 3, ("403", "HF_TOKEN")),
        ("hf:me/tiny/absent.gguf", 3, ("404", "check the name")),
        ("hf:me/tiny:Q9", 2, ("hf:me/tiny/FILE", "t.gguf")),
        ("hf:tiny", 2, ("hf:OWNER/REPO",)),
        ("hf:me/tiny/text.gguf", 3, ("not a GGUF",)),
        ("qwen3-4b", 3, ("403", "such as smollm3-3b")),
    ],
)
def test_a_refusal_names_its_cause_and_fix(cli, hub, name, status, words):
    hub.files["text.gguf"] = b"words"
    assert_refused(cli("models", "pull", name), status, *words)


def test_no_network_is_told_at_once(cli):
    assert_refused(cli("models", "pull", TINY), 3, "check your network")


def test_a_refused_model_gives_way_to_the_next(cli, hub, home, monkeypatch):
    monkeypatch.setattr(installing, "is_up_to_date", lambda: True)
    monkeypatch.setattr("reflexion_tui.cli.models.usable_gpus", lambda: asyncio.sleep(0, []))
    (home / "models").mkdir()
    (home / "models/mine.toml").write_text('[tiny]\nrepo = "me/tiny"\nfile = "t.gguf"')
    done = cli("models", "pull")
    assert done.status == 0 and "refused smollm2-135m" in done.err and ready() == ["tiny.gguf"]


def test_a_full_disk_is_named_before_the_download(cli, hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert_refused(cli("models", "pull", TINY), 3, "too full", "REFLEXION_CACHE")
    assert not hub.storage.seen


def test_a_disk_that_fills_up_leaves_no_half_of_a_model(cli, home, monkeypatch):
    def fill(_, target):
        target.write_bytes(b"GGUF")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfile", fill)
    assert_refused(cli("models", "import", write_gguf(home / "t.gguf")), 3, "No space", "free some space")


@pytest.mark.parametrize(
    ("spec", "files", "names"),
    [
        ("hf:Me/Tiny-GGUF", ["t-Q4_K_M.gguf"], ["me_tiny-gguf-q4_k_m.gguf"]),
        ("hf.co/me/tiny:q8_0", ["t-q8_0.gguf"], ["me_tiny-q8_0.gguf"]),
        (
            "HF:me/tiny/big/T-00002-of-00002.gguf",
            ["big/T-00001-of-00002.gguf", "big/T-00002-of-00002.gguf"],
            ["me_t-00001-of-00002.gguf", "me_t-00002-of-00002.gguf"],
        ),
        ("https://huggingface.co/me/tiny/resolve/main/t.gguf?download=true", ["t.gguf"], ["me_t.gguf"]),
    ],
)
def test_a_model_is_named_by_its_place_on_the_hub(cli, hub, spec, files, names):
    hub.repos.append("Me/Tiny-GGUF")
    hub.files.update(dict.fromkeys(files, b"GGUF, the one"))
    assert cli("models", "pull", spec).status == 0 and ready() == names
    assert {(cache_folder() / name).read_bytes() for name in names} == {b"GGUF, the one"}


def test_a_split_model_is_found_by_its_quantisation_and_pulled_whole(cli, hub):
    parts = [f"Q4/t-Q4_K_M-0000{number}-of-00002.gguf" for number in (1, 2)]
    hub.files.update(dict.fromkeys(["mmproj-Q4_K_M.gguf", *reversed(parts)], WEIGHTS))
    assert cli("models", "pull", "hf:me/tiny").status == 0
    assert ready() == ["me_tiny-q4_k_m-00001-of-00002.gguf", "me_tiny-q4_k_m-00002-of-00002.gguf"]


@pytest.mark.parametrize(
    ("tag", "wanted", "others"),
    [
        (":UD-Q4_K_XL", ["t-UD-Q4_K_XL.gguf"], ["t-Q4_K_M.gguf"]),
        ("", ["t-Q4_K_M.gguf"], ["t-UD-Q4_K_M.gguf"]),
        (":Q4_0", ["tiny-model-Q4_0.gguf"], ["t-Q4_0_8_8.gguf", "t-IQ4_0.gguf"]),
        (":F16", ["tiny-f16.gguf"], ["t-BF16.gguf"]),
        ("", ["Q4/t-Q4_K_M-00001-of-00002.gguf", "Q4/t-Q4_K_M-00002-of-00002.gguf"], ["mtp-Q4_K_M.gguf"]),
    ],
)
def test_a_tag_gets_the_model_that_it_names(cli, hub, tag, wanted, others):
    hub.files.update(dict.fromkeys(wanted, WEIGHTS) | dict.fromkeys(others, WEIGHTS + b"other"))
    hub.files[f"d-{tag[1:] or 'Q4_K_M'}.gguf"] = b"GGUF, a small draft model"
    assert cli("models", "pull", f"hf:me/tiny{tag}").status == 0
    assert [(cache_folder() / name).read_bytes() for name in ready()] == [WEIGHTS] * len(wanted)


def test_a_file_too_large_for_one_reply_comes_in_ranges(cli, hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.MAX_HTTP_DOWNLOAD_SIZE", 50_000)
    assert cli("models", "pull", TINY).status == 0
    assert [each["Range"] for each in hub.storage.seen] == [
        "bytes=0-49999",
        "bytes=50000-99999",
        "bytes=100000-",
    ]


def test_a_file_of_one_repository_never_stands_in_for_anothers(cli, hub):
    assert cli("models", "pull", TINY).status == 0
    for words in (("models", "pull"), ("run", "tasks.toml", "--model")):
        done = cli(*words, "hf:me/other/t.gguf")
        assert done.status == 2 and "came from me/tiny/t.gguf" in done.err


def file_type(name):
    model = gguf.GGUFReader(cache_folder() / f"{name}.gguf")
    return gguf.LlamaFileType(model.fields["general.file_type"].contents()).name.removeprefix("MOSTLY_")


@pytest.mark.parametrize("then", ["pull", "use", "install"])
def test_a_model_that_came_before_the_engine_is_quantised_after_it(cli, hub, home, monkeypatch, then):
    pytest.importorskip("llama_cpp")
    source = write_safetensors(home / "source")
    hub.files.update({path.name: path.read_bytes() for path in source.iterdir()})
    (home / "models").mkdir()
    (home / "models/mine.toml").write_text('[tiny]\nrepo = "me/tiny"\nquantisation = "Q8_0"')
    with monkeypatch.context() as without_engine:
        without_engine.setitem(sys.modules, "llama_cpp", None)
        assert cli("models", "pull", "tiny").status == 0 and file_type("tiny") == "F16"
        assert cli("models", "import", source, "--name", "whole", "--quantisation", "F16").status == 0
    if then == "install":
        monkeypatch.setattr(installing, "_install", lambda _: asyncio.sleep(0))
        assert install_engine.main() == 0
    elif then == "pull":
        assert cli("models", "pull", "tiny").status == 0
    else:
        assert all(f"{name} answers" in cli("doctor", "--model", name).out for name in ("tiny", "whole"))
    assert (file_type("tiny"), file_type("whole")) == ("Q8_0", "F16")


def test_a_split_model_is_imported_whole_or_not_at_all(cli, home):
    write_gguf(home / "t.gguf", tensors_a_part=12)
    first, second = sorted(home.glob("t-*.gguf"))
    second.rename("aside")
    assert_refused(cli("models", "import", first), 2, f"{second} is missing")
    (home / "aside").rename(second)
    assert cli("models", "import", second).out.endswith("--model t\n")
    assert ready() == [first.name, second.name]


@pytest.mark.parametrize("keep", [0, 3, 30, 2000, -100])
def test_a_file_that_is_cut_short_is_not_imported(cli, home, keep):
    path = write_gguf(home / "t.gguf")
    path.write_bytes(path.read_bytes()[:keep])
    assert_refused(cli("models", "import", path), 2, "t.gguf", "download it again")


def test_shards_and_a_separate_template_are_converted(cli, hub, home):
    source = write_safetensors(home / "source", template="the template")
    hub.files.update({path.name: path.read_bytes() for path in source.iterdir()})
    (home / "models").mkdir()
    (home / "models/mine.toml").write_text('[tiny]\nrepo = "me/tiny"\nquantisation = "F16"')
    assert cli("models", "pull", "tiny").status == 0
    model = gguf.GGUFReader(cache_folder() / "tiny.gguf")
    assert model.fields["general.architecture"].contents() == "smollm3"
    assert model.fields["tokenizer.chat_template"].contents() == "the template"
    assert len(model.tensors) == 11 and not list(cache_folder().rglob("*.safetensors"))


def test_a_missing_shard_and_another_architecture_are_refused(cli, home):
    (write_safetensors(home / "half") / "model-00002-of-00002.safetensors").unlink()
    assert_refused(cli("models", "import", "half"), 2, "lacks model-00002")
    assert_refused(cli("models", "import", write_safetensors(home / "other", "qwen3")), 2, "'qwen3'", "GGUF")


async def test_a_file_is_fetched_once_and_then_needs_no_hub(hub):
    hub.files["onnx/model.onnx"] = b"weights"
    first, second = await asyncio.gather(*(fetch("me/tiny", "onnx/model.onnx") for _ in range(2)))
    assert first == second == await fetch("me/tiny", "onnx/model.onnx")
    assert first.read_bytes() == b"weights" and len(hub.seen) == 2


def test_the_embedding_model_is_pulled_by_name(cli, hub):
    hub.repos.append("Xenova/all-MiniLM-L6-v2")
    hub.files.update(EMBEDDER)
    assert cli("models", "pull", "MiniLM").status == 0
    assert has_embedder() and not ready()


def test_a_model_brings_the_embedding_model_along_but_does_without_it(cli, hub):
    done = cli("models", "pull", TINY)
    assert done.status == 0 and "reflexion models pull minilm" in done.err and not has_embedder()
    hub.repos.append("Xenova/all-MiniLM-L6-v2")
    hub.files.update(EMBEDDER)
    assert cli("models", "pull", TINY).status == 0 and has_embedder()
