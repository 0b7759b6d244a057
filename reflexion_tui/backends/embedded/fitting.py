"""How much of a model and its context go where, given the memory that is free."""

from dataclasses import dataclass

from reflexion_tui.core.errors import ModelFault

_WORKING_BYTES = 600_000_000  # for llama.cpp's own buffers, on the device that computes
_CELL_STEP = 256


@dataclass(frozen=True)
class Needs:
    weight_bytes: int  # with any recurrent state, which lies beside its layer and cannot shrink
    bytes_a_cell: int  # of the KV cache, for one token
    layers: int  # the output layer is one of them
    cells: int
    fewest_cells: int


@dataclass(frozen=True)
class Placement:
    gpu_layers: int
    cells: int


def placements(
    needs: Needs, free_memory: int, free_video_memory: int, gpu_layers: int, is_one_memory: bool = False
) -> list[Placement]:
    """The one that should fit, then smaller ones in case it does not. `gpu_layers` -1 means any number."""
    if gpu_layers == 0:
        free_video_memory = 0
    if is_one_memory:
        free, free_video_memory = free_memory, min(free_video_memory, free_memory)
    else:
        free = free_memory + free_video_memory
    if needs.weight_bytes > free:
        raise ModelFault(
            f"the model needs {needs.weight_bytes / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free; "
            "close other programs, or choose a smaller model from `reflexion models list`"
        )
    cells = max(_cells_within(needs, free), needs.fewest_cells)
    if not free_video_memory:
        best = Placement(0, cells)
    elif gpu_layers > 0:
        best = Placement(min(gpu_layers, needs.layers), cells)
    elif (on_gpu := _cells_within(needs, free_video_memory)) >= needs.fewest_cells:
        # Even one layer on the CPU costs more than a shorter context does.
        best = Placement(needs.layers, on_gpu)
    else:
        share = (free_video_memory - _WORKING_BYTES) / (needs.weight_bytes + cells * needs.bytes_a_cell)
        best = Placement(max(int(needs.layers * share), 0), cells)
    layer_counts = dict.fromkeys(best.gpu_layers * quarters // 4 for quarters in (4, 3, 2, 0))
    return [Placement(count, best.cells) for count in layer_counts]


def _cells_within(needs: Needs, memory: int) -> int:
    fitting = (memory - _WORKING_BYTES - needs.weight_bytes) // max(needs.bytes_a_cell, 1)
    return needs.cells if fitting >= needs.cells else fitting // _CELL_STEP * _CELL_STEP
