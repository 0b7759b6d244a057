"""Safetensors of the Llama and SmolLM3 architectures to GGUF, without torch."""

import contextlib
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy bfloat16, which safetensors then reads)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import read_text

SHARD_INDEX = "model.safetensors.index.json"
_ARCHITECTURES = ("llama", "smollm3")  # they have the same tensors, and the hub and llama.cpp name them alike


def convert(folder: Path, target: Path) -> None:
    """Write the model in `folder` as 16-bit GGUF."""
    check_convertible(folder)
    with _explained(folder):
        config = _read_json(folder / "config.json")
        with contextlib.closing(gguf.GGUFWriter(target, config["model_type"])) as writer:
            _add_shape(writer, config)
            _add_tokenizer(writer, folder, config)
            _write_with_tensors(writer, folder, config)


def check_convertible(folder: Path) -> None:
    with _explained(folder):
        kind = _read_json(folder / "config.json")["model_type"]
    if kind not in _ARCHITECTURES:
        raise BadInput(
            f"{folder} holds a '{kind}' model, and only the Llama and SmolLM3 architectures convert here; "
            "download a GGUF of it instead"
        )


def shard_names(folder: Path) -> list[str]:
    """The files that should hold the weights."""
    if not (folder / SHARD_INDEX).exists():
        return sorted(path.name for path in folder.glob("*.safetensors")) or ["model.safetensors"]
    with _explained(folder):
        return sorted(set(_read_json(folder / SHARD_INDEX)["weight_map"].values()))


@contextlib.contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise BadInput(f"{folder} lacks the setting {error}; download the model again") from None
    except (ValueError, TypeError, SafetensorError) as error:
        raise BadInput(f"{folder} is damaged ({error}); download the model again") from None


def _read_json(path: Path) -> Any:
    return json.loads(read_text(path))


def _head_size(config: dict[str, Any]) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if (scaling := rope.get("rope_type", rope.get("type", "default"))) != "default":
        raise BadInput(f"'{scaling}' position scaling does not convert here; download a GGUF of the model")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config.get("num_key_value_heads", config["num_attention_heads"]))
    writer.add_key_length(_head_size(config))
    writer.add_value_length(_head_size(config))
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(config.get("rope_theta") or rope.get("rope_theta", 10000.0))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _pre_tokenizer(tokenizer: dict[str, Any]) -> str:
    """llama.cpp's name for the way that text is split. A wrong one garbles every prompt, so never guess."""
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = splitter.get("pretokenizers", [splitter])
    match [step.get("type") for step in steps]:
        case ["Digits", "ByteLevel"]:
            return "smollm"
        case ["ByteLevel"]:
            return "gpt-2"
        case ["Split", "ByteLevel"] if r"\p{N}{1,3}" in steps[0]["pattern"].get("Regex", ""):
            return "llama-bpe"
    raise BadInput("this model's tokenizer does not convert here; download a GGUF of the model")


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_pre_tokenizer(tokenizer))
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    table = [tokens.get(n, (f"[PAD{n}]", gguf.TokenType.UNUSED)) for n in range(config["vocab_size"])]
    writer.add_token_list([text for text, _ in table])
    writer.add_token_types([kind for _, kind in table])
    special = gguf.SpecialVocab(folder, load_merges=True)
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def _interleave(weights: NDArray[Any], head_size: int) -> NDArray[Any]:
    """The hub stores each head's rotary halves apart; llama.cpp wants them in pairs."""
    return weights.reshape(-1, 2, head_size // 2, *weights.shape[1:]).swapaxes(1, 2).reshape(weights.shape)


def _tensors(folder: Path) -> Iterator[tuple[str, Any]]:
    """Each tensor's name, and the open file that holds it."""
    for shard in shard_names(folder):
        if not (folder / shard).is_file():
            raise BadInput(f"{folder} lacks {shard}; download the model again")
        with safe_open(folder / shard, framework="numpy") as file:
            for name in file.keys():  # noqa: SIM118 (not a dict)
                if not name.endswith("inv_freq"):
                    yield name, file


def _stored_type(dimensions: int) -> np.dtype[Any]:
    return np.dtype(np.float32 if dimensions == 1 else np.float16)


def _write_with_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    """The header describes every tensor first, so that only one at a time has to be in memory."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, file in _tensors(folder):
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if renamed is None:
            raise BadInput(f"{folder} holds '{name}', which is no part of a Llama model")
        shape = file.get_slice(name).get_shape()
        kind = _stored_type(len(shape))
        writer.add_tensor_info(renamed, shape, kind, math.prod(shape) * kind.itemsize)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, file in _tensors(folder):
        weights = file.get_tensor(name).astype(np.float32)
        if re.search(r"\.[qk]_proj\.", name):
            weights = _interleave(weights, _head_size(config))
        writer.write_tensor_data(weights.astype(_stored_type(weights.ndim)))
