"""Plain output and questions. Results go to stdout; everything else to stderr."""

import contextlib
import json
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line, printable, shorten
from reflexion_tui.files import Destination, decode

_MOST_PIPED_BYTES = 2**22  # far beyond what any reader of it accepts
_LOG_EVERY = 10  # seconds, where there is no terminal for a bar


def show(text: str, style: str = "") -> None:
    if style and sys.stdout.isatty():
        from rich.console import Console  # slow to import, and a plain answer needs none of it

        Console(soft_wrap=True).print(
            printable(text), style=style, markup=False, emoji=False, highlight=False
        )
    else:
        print(printable(text), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def attributes(value: object, *names: str) -> dict[str, object]:
    """For JSON fields that are named as the attributes are."""
    return {name: getattr(value, name) for name in names}


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def typed_or_piped(words: list[str], what: str) -> str:
    if words and words != ["-"]:
        return " ".join(words)
    if not sys.stdin or sys.stdin.isatty():
        raise BadInput(f"give {what} as an argument, or pipe it in")
    return decode(sys.stdin.buffer.read(_MOST_PIPED_BYTES), "the piped text")[0]


def confirm(question: str, default: bool = False) -> bool:
    """No, where there is nobody to ask."""
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    print(f"{one_line(question)} [{'Y/n' if default else 'y/N'}] ", end="", file=sys.stderr, flush=True)
    # asyncio's own handler would put off a Ctrl-C until the line is ended.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        line = sys.stdin.readline()
    finally:
        signal.signal(signal.SIGINT, handler)
    return line.strip().lower() in ("y", "yes") or (default and line == "\n")


def check_overwrite(destination: Destination, overwrite: bool, question: str = "") -> None:
    """Every command that writes a result passes its file through here, before the work."""
    path = destination.path
    if destination.existed and not (overwrite or confirm(question or f"Replace {path}?")):
        raise BadInput(f"{path} exists; name another file, or pass --overwrite")


def output_file(name: str | None, overwrite: bool) -> Destination | None:
    if not name:
        return None
    destination = Destination(Path(name).expanduser())
    check_overwrite(destination, overwrite)
    return destination


def write_output(destination: Destination, text: str) -> None:
    destination.write(text)
    note(f"Wrote {destination.path}")


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    live = sys.stderr.isatty()
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not live,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        row, logged = bar.add_task("", total=None), time.monotonic()

        def report(label: str, done: int, total: int) -> None:
            nonlocal logged
            label = shorten(one_line(label), 40)
            bar.update(row, description=label, completed=done, total=total or None)
            if not live and time.monotonic() - logged > _LOG_EVERY:
                note(f"{label}: {done / total:.0%}" if total else label)
                logged = time.monotonic()

        yield report
