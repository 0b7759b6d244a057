"""Models with random weights, small enough to make in every test."""

import json

import gguf
import numpy as np
from safetensors.numpy import save_file

WIDTH, HEADS, INNER, WINDOW = 32, 2, 64, 8
CONTROLS = ["<|im_start|>", "<|im_end|>"]
WORDS = ["th", "the", "an", '{"', '":', '",', '"}']
MERGES = ["t h", "th e", "a n", '{ "', '" :', '" ,', '" }']
TOKENS = [*gguf.vocab.bytes_to_unicode().values(), *WORDS, *CONTROLS]
ATTENTION = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (WIDTH, WIDTH))
FEED_FORWARD = {"ffn_norm": (WIDTH,), "ffn_gate": (INNER, WIDTH), "ffn_up": (INNER, WIDTH)}
FEED_FORWARD["ffn_down"] = (WIDTH, INNER)
HEAD_NORMS = dict.fromkeys(("attn_q_norm", "attn_k_norm"), (WIDTH // HEADS,))
LATER_NORMS = dict.fromkeys(("post_attention_norm", "post_ffw_norm"), (WIDTH,))
CONVOLUTION = {
    "shortconv.conv": (WIDTH, 3),
    "shortconv.in_proj": (3 * WIDTH, WIDTH),
    "shortconv.out_proj": (WIDTH, WIDTH),
}
STATE_SPACE = {
    "ssm_in": (2 * INNER, WIDTH),
    "ssm_conv1d": (INNER, 4),
    "ssm_conv1d.bias": (INNER,),
    "ssm_x": (4 + 2 * 16, INNER),
    "ssm_dt": (INNER, 4),
    "ssm_dt.bias": (INNER,),
    "ssm_a": (INNER, 16),
    "ssm_d": (INNER,),
    "ssm_out": (WIDTH, INNER),
}
LAYERS = {
    "llama": [ATTENTION | FEED_FORWARD] * 2,
    "gemma3": [ATTENTION | FEED_FORWARD | HEAD_NORMS | LATER_NORMS] * 2,  # a sliding window
    "lfm2": [CONVOLUTION | FEED_FORWARD, ATTENTION | FEED_FORWARD | HEAD_NORMS],  # hybrid
    "mamba": [STATE_SPACE] * 2,  # recurrent
}


def write_gguf(path, architecture="llama", template="", sampling=(), tensors_a_part=0):
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=tensors_a_part)
    _add_shape(writer, architecture)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(TOKENS)
    writer.add_token_types([3 if token in CONTROLS else 1 for token in TOKENS])
    writer.add_token_merges(MERGES)
    writer.add_bos_token_id(len(TOKENS) - 2)
    writer.add_eos_token_id(len(TOKENS) - 1)
    if template:
        writer.add_chat_template(template)
    for key, value in dict(sampling).items():
        getattr(writer, f"add_sampling_{key}")(value)
    last_norm = "token_embd_norm" if architecture == "lfm2" else "output_norm"
    shapes = {"token_embd": (len(TOKENS), WIDTH), "output": (len(TOKENS), WIDTH), last_norm: (WIDTH,)}
    for number, layer in enumerate(LAYERS[architecture]):
        shapes |= {f"blk.{number}.{name}": shape for name, shape in {"attn_norm": (WIDTH,), **layer}.items()}
    random = np.random.default_rng(0)
    for name, shape in shapes.items():
        values = np.ones(shape) if name.endswith("norm") else random.normal(0, 0.25, shape)
        if name.endswith("ssm_a"):
            values = -abs(values) / 10  # a state that fades slowly
        is_named_in_full = name.endswith((".bias", "ssm_a", "ssm_d"))
        writer.add_tensor(name if is_named_in_full else f"{name}.weight", values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_shape(writer, architecture):
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(2)
    writer.add_feed_forward_length(INNER)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_head_count(0 if architecture == "mamba" else HEADS)
    if architecture == "gemma3":
        writer.add_sliding_window(WINDOW)
    if architecture == "lfm2":
        writer.add_head_count_kv([0, HEADS])
        writer.add_shortconv_l_cache(3)
    if architecture == "mamba":
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(INNER)
        writer.add_ssm_state_size(16)
        writer.add_ssm_time_step_rank(4)


def write_safetensors(folder, model_type="smollm3", template="{{ messages[0].content }}"):
    """In two shards, with the template in a file of its own."""
    folder.mkdir(parents=True)
    layer = {f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"}
    layer |= {"mlp.gate_proj": (INNER, WIDTH), "mlp.up_proj": (INNER, WIDTH), "mlp.down_proj": (WIDTH, INNER)}
    layer |= {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    shards = {
        "model-00001-of-00002.safetensors": {"embed_tokens": (len(TOKENS), WIDTH), "norm": (WIDTH,)},
        "model-00002-of-00002.safetensors": {f"layers.0.{name}": shape for name, shape in layer.items()},
    }
    random, places = np.random.default_rng(0), {}
    for shard, shapes in shards.items():
        tensors = {f"model.{name}.weight": random.random(shape, np.float32) for name, shape in shapes.items()}
        save_file(tensors, folder / shard)
        places |= dict.fromkeys(tensors, shard)
    numbers = {token: number for number, token in enumerate(TOKENS)}
    files = {
        "model.safetensors.index.json": {"weight_map": places},
        "tokenizer_config.json": {"eos_token": CONTROLS[1]},
        "tokenizer.json": {
            "pre_tokenizer": {"type": "ByteLevel"},
            "model": {"vocab": numbers, "merges": MERGES},
            "added_tokens": [{"id": numbers[each], "content": each, "special": True} for each in CONTROLS],
        },
        "config.json": {
            "model_type": model_type,
            "vocab_size": len(TOKENS),
            "max_position_embeddings": 4096,
            "hidden_size": WIDTH,
            "num_hidden_layers": 1,
            "intermediate_size": INNER,
            "num_attention_heads": HEADS,
            "rms_norm_eps": 1e-5,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "chat_template.jinja").write_text(template)
    return folder
