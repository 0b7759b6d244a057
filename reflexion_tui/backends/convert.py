"""Llama-architecture safetensors to GGUF, without torch."""

import json
import re
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches numpy bfloat16, which safetensors then reads)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import read_text


def convert(folder: Path, target: Path) -> None:
    """Write the model in `folder` as 16-bit GGUF."""
    try:
        config = _read_json(folder / "config.json")
        if config.get("model_type") != "llama":
            raise BadInput(
                f"{folder} holds a '{config.get('model_type')}' model, and only the Llama architecture "
                "converts here; download a GGUF of it instead"
            )
        writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
        _add_shape(writer, config)
        _add_tokenizer(writer, folder, config)
        _add_tensors(writer, folder, config)
    except KeyError as error:
        raise BadInput(f"{folder} lacks the setting {error}; download the model again") from None
    except (ValueError, SafetensorError) as error:
        raise BadInput(f"{folder} is damaged ({error}); download the model again") from None
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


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


def _add_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    shards = sorted(folder.glob("*.safetensors"))
    if not shards:
        raise BadInput(f"{folder} has no .safetensors file")
    for shard in shards:
        with safe_open(shard, framework="numpy") as tensors:
            for name in tensors.keys():  # noqa: SIM118 (not a dict)
                if name.endswith("inv_freq"):
                    continue
                renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
                if renamed is None:
                    raise BadInput(f"{shard} holds '{name}', which is no part of a Llama model")
                weights = tensors.get_tensor(name).astype(np.float32)
                if re.search(r"\.[qk]_proj\.", name):
                    weights = _interleave(weights, _head_size(config))
                writer.add_tensor(renamed, weights if weights.ndim == 1 else weights.astype(np.float16))
