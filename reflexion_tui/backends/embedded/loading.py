"""Loading a model onto the devices that have room for it. Only the child process imports this."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from reflexion_tui.backends import gguf_file
from reflexion_tui.backends.embedded import native
from reflexion_tui.backends.embedded.fitting import Needs, Placement, placements
from reflexion_tui.backends.embedded.native import Context, OutOfMemory, Weights
from reflexion_tui.core.errors import ModelFault

_CELLS_PER_SEQUENCE = 768
_SMALLEST_CONTEXT = 2048
_CACHED_SEQUENCES = 4  # beyond those in flight: the actor's and the reflector's prefixes stay warm
# Short batches on a CPU keep a cancel, and other sequences' replies, from waiting long.
_CPU_BATCH, _GPU_BATCH = 128, 512
_SAMPLING_KEYS = {
    "temperature": "temp",
    "top_k": "top_k",
    "top_p": "top_p",
    "min_p": "min_p",
    "repeat_penalty": "penalty_repeat",
}


@dataclass(frozen=True)
class Loaded:
    weights: Weights
    context: Context
    device: str
    details: str


def load(order: dict[str, Any]) -> Loaded:
    needs, gpus = _needs(order), native.gpus()
    free_memory = psutil.virtual_memory().available + psutil.swap_memory().free
    *earlier, last = placements(needs, free_memory, sum(gpu.free_bytes for gpu in gpus), order["gpu_layers"])
    for placement in earlier:
        with contextlib.suppress(ModelFault):
            return _load_as(placement, order, needs, gpus)
    return _load_as(last, order, needs, gpus)


def sampling_of(weights: Weights) -> dict[str, float]:
    """What the model's maker recommends, where the file says."""
    values = {name: weights.number(f"general.sampling.{key}") for name, key in _SAMPLING_KEYS.items()}
    return {name: value for name, value in values.items() if value is not None}


def _needs(order: dict[str, Any]) -> Needs:
    header = Weights(order["path"], 0, vocabulary_only=True)

    def size(key: str) -> int:
        return int(header.number(f"{header.architecture}.{key}") or 0)

    layers, heads = size("block_count"), size("attention.head_count")
    key_length = size("attention.key_length") or size("embedding_length") // max(heads, 1)
    value_length = size("attention.value_length") or key_length
    # An upper bound for hybrid models, in which only some layers have a KV cache.
    bytes_a_cell = layers * (size("attention.head_count_kv") or heads) * (key_length + value_length) * 2
    header.free()
    return Needs(
        weight_bytes=gguf_file.total_size(Path(order["path"])),
        bytes_a_cell=bytes_a_cell,
        layers=layers + 1,
        cells=max(order["context"], order["parallel"] * _CELLS_PER_SEQUENCE),
        fewest_cells=order["context"]
        if order["context_is_fixed"]
        else min(order["context"], _SMALLEST_CONTEXT),
    )


def _load_as(placement: Placement, order: dict[str, Any], needs: Needs, gpus: list[native.Gpu]) -> Loaded:
    weights = Weights(order["path"], placement.gpu_layers)
    # Each request to a recurrent model needs a further sequence for its checkpoint.
    sequences = order["parallel"] * (1 if weights.rewinds else 2) + _CACHED_SEQUENCES
    batch_size = _GPU_BATCH if placement.gpu_layers else _CPU_BATCH
    try:
        context = Context(weights, placement.cells, sequences, batch_size, order["threads"])
    except OutOfMemory:
        weights.free()
        raise
    device = " and ".join(gpu.name for gpu in gpus) if placement.gpu_layers else "CPU"
    if 0 < placement.gpu_layers < needs.layers:
        device += f" ({placement.gpu_layers} of {needs.layers} layers)"
    details = (
        f"up to {context.threads.most} threads, batch {batch_size}, KV cache of {placement.cells} tokens"
    )
    if placement.cells < needs.cells:
        details += " (reduced to fit the free memory)"
    if not weights.template:
        details += "; the file has no chat template, so ChatML is used"
    return Loaded(weights, context, device, details)
