"""The child process: one JSON object a line in each direction.

It is a process of its own because llama.cpp writes to the terminal, and a native fault kills the interpreter.
"""

import json
import os
import queue
import sys
import threading
from typing import Any

from reflexion_tui.backends.embedded import native
from reflexion_tui.backends.embedded.chat_format import ChatFormat
from reflexion_tui.backends.embedded.grammar import grammar_of
from reflexion_tui.backends.embedded.scheduler import Job, Scheduler
from reflexion_tui.backends.embedded.speculation import Guesser
from reflexion_tui.core.errors import ModelFault

_CELLS_PER_SEQUENCE = 768
_SMALLEST_CONTEXT = 2048
_CACHED_SEQUENCES = 4  # beyond those in flight: the actor's and the reflector's prefixes stay warm


class Child:
    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "w", buffering=1)
        os.dup2(2, 1)
        self._sending = threading.Lock()
        self._inbox: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def send(self, message: dict[str, Any]) -> None:
        with self._sending:
            self._out.write(json.dumps(message) + "\n")

    def listen(self) -> None:
        for line in sys.stdin:
            self._inbox.put(json.loads(line))
        os._exit(0)  # the parent is gone, even if it was killed

    def run(self) -> None:
        order = self._inbox.get()
        native.start()
        if order["do"] == "quantise":
            native.quantise(order["source"], order["target"], order["quantisation"])
        if order["do"] == "load":
            self._serve(order)
        self.send({"id": order["id"], "gpu": native.has_gpu()})

    def _serve(self, order: dict[str, Any]) -> None:
        weights, context, details = _load(order)
        chat = ChatFormat(weights)
        length = min(order["context"], weights.trained_context, context.cells)
        scheduler = Scheduler(weights, context, order["parallel"], order["speculate"], self.send)
        self.send({"id": order["id"], "context": length, "thinks": chat.thinks, "details": details})
        while True:
            if scheduler.busy and self._inbox.empty():
                scheduler.step()
                continue
            order = self._inbox.get()
            if order["do"] == "cancel":
                scheduler.cancel(order["id"])
                continue
            prompt = chat.tokens(order["messages"], order.get("prefill", ""))
            if order["do"] == "count":
                self.send({"id": order["id"], "tokens": len(prompt)})
            elif len(prompt) >= length:
                self.send({"id": order["id"], "overflow": len(prompt)})
            else:
                if chat.opens_thought:
                    self.send({"id": order["id"], "text": "<think>"})
                grammar = grammar_of(order["constraint"])
                sampler = native.Sampler(weights, order["temperature"], order["seed"], grammar)
                guesser = Guesser(weights.tokenize(order["likely"]), prompt)
                max_tokens = min(order["max_tokens"], length - len(prompt))
                scheduler.submit(Job(order["id"], prompt, max_tokens, order["stop"], sampler, guesser))


def _load(order: dict[str, Any]) -> tuple[native.Weights, native.Context, str]:
    """Load all on the GPU; failing that a smaller context, then fewer and fewer layers."""
    cells = max(order["context"], order["parallel"] * _CELLS_PER_SEQUENCE)
    plans = [(0, cells)]
    if native.has_gpu() and order["gpu_layers"] != 0:
        small = min(cells, _SMALLEST_CONTEXT)
        plans = [(order["gpu_layers"], cells), (order["gpu_layers"], small)]
        plans += [(layers, cells) for layers in (32, 24, 16, 8, 0) if not 0 < order["gpu_layers"] <= layers]
    for plan, (layers, cells) in enumerate(plans):
        weights = None
        try:
            weights = native.Weights(order["path"], layers)
            # Short CPU batches keep a cancel, and other sequences' replies, from waiting long.
            batch_size = 1024 if layers else 128
            sequences = order["parallel"] + _CACHED_SEQUENCES
            context = native.Context(weights, cells, sequences, batch_size, order["threads"])
        except ModelFault:
            if weights:
                weights.free()
            if plan == len(plans) - 1:
                raise
            continue
        on_gpu = weights.layers if layers < 0 else min(layers, weights.layers)
        details = (
            f"{on_gpu} of {weights.layers} layers on the GPU, {context.threads.most} threads, "
            f"batch {batch_size}, KV cache of {cells} tokens"
        )
        if plan:
            details += " (reduced: the GPU's free memory was too small)"
        if not weights.template:
            details += "; the file has no chat template, so ChatML is used"
        break
    assert weights
    return weights, context, details


def main() -> None:
    child = Child()
    threading.Thread(target=child.listen, daemon=True).start()
    try:
        child.run()
    except ModelFault as error:
        child.send({"fault": str(error)})
    os._exit(0)  # the listener holds stdin's lock, which would abort a normal shutdown


if __name__ == "__main__":
    main()
