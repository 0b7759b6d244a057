"""The log that `--debug` writes. Without that flag, nothing is logged anywhere."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

log = logging.getLogger("reflexion")
log.addHandler(logging.NullHandler())  # or Python would print errors over the app's screen


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8", errors="replace")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.setLevel(logging.NOTSET)
        log.removeHandler(handler)
        handler.close()
