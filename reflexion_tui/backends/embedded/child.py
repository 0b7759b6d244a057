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
from reflexion_tui.backends.embedded.engine import Engine
from reflexion_tui.core.errors import ModelFault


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
        self.send({"id": order["id"], "gpus": native.gpus()})

    def _serve(self, order: dict[str, Any]) -> None:
        engine = Engine(order, self.send)
        self.send({"id": order["id"], **engine.facts})
        while True:
            if engine.scheduler.busy and self._inbox.empty():
                engine.scheduler.step()
            else:
                engine.carry_out(self._inbox.get())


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
