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
    free_video_memory = sum(gpu.free_bytes for gpu in gpus)
    is_one_memory = any(gpu.shares_memory for gpu in gpus)
    *earlier, last = placements(needs, free_memory, free_video_memory, order["gpu_layers"], is_one_memory)
    for placement in earlier:
        with contextlib.suppress(ModelFault):
            return _load_as(placement, order, needs, gpus)
    return _load_as(last, order, needs, gpus)


def sampling_of(weights: Weights) -> dict[str, float]:
    """What the model's maker recommends, where the file says."""
    values = {name: weights.number(f"general.sampling.{key}") for name, key in _SAMPLING_KEYS.items()}
    return {name: value for name, value in values.items() if value is not None}


def _needs(order: dict[str, Any]) -> Needs:
    """llama.cpp is asked, since each architecture lays out its memory in its own way."""
    cells = max(order["context"], order["parallel"] * _CELLS_PER_SEQUENCE)
    fewest = order["context"] if order["context_is_fixed"] else min(order["context"], _SMALLEST_CONTEXT)
    weights = Weights(order["path"], 0, simulated=True)
    context = Context(weights, cells, _sequences(order, weights), _CPU_BATCH, threads=1)
    context.free()
    weights.free()
    return Needs(
        weight_bytes=gguf_file.total_size(Path(order["path"])) + context.state_bytes,
        bytes_a_cell=context.cache_bytes // cells,
        layers=weights.layers + 1,
        cells=cells,
        fewest_cells=fewest,
    )


def _sequences(order: dict[str, Any], weights: Weights) -> int:
    """Each request to a recurrent model needs a further sequence for its checkpoint."""
    return int(order["parallel"]) * (1 if weights.rewinds else 2) + _CACHED_SEQUENCES


def _load_as(placement: Placement, order: dict[str, Any], needs: Needs, gpus: list[native.Gpu]) -> Loaded:
    weights = Weights(order["path"], placement.gpu_layers)
    batch_size = _GPU_BATCH if placement.gpu_layers else _CPU_BATCH
    # With every layer on the GPU more threads would only wait, and those of a GPU wheel spin as they do.
    threads = order["threads"] or (1 if placement.gpu_layers >= needs.layers else None)
    try:
        context = Context(weights, placement.cells, _sequences(order, weights), batch_size, threads)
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
