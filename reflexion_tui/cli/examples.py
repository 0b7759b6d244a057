"""What `reflexion notebook` does to examples."""

import argparse

from reflexion_tui.cli.terminal import note, show, show_json
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import MARKS
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.wording import normalise
from reflexion_tui.jobs.definition import JobFiles
from reflexion_tui.jobs.stored_examples import with_mark, with_new_answer
from reflexion_tui.memory.notebook import example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.runtime.runtime import Runtime


def print_example(item: Item, json: bool) -> None:
    if json:
        marks: dict[str, bool] = {mark: mark in item.marks for mark in MARKS}
        show_json({"id": item.id, "example": dict(item.cells), "scope": str(item.scope), **marks})
        return
    cells = " | ".join(shorten(one_line(value), 100) for _, value in item.cells)
    show(f"{item.id}  [{item.scope}]  {cells}{''.join(f' ({mark})' for mark in MARKS if mark in item.marks)}")


def list_examples(runtime: Runtime, args: argparse.Namespace) -> None:
    words = normalise(args.search).split()
    for placed in examples_in(runtime.notebook.read()).placed:
        text = normalise(" ".join([str(placed.item.scope), *(value for _, value in placed.item.cells)]))
        if all(word in text for word in words) and (
            not args.tag or placed.item.scope == Scope("tag", args.tag)
        ):
            print_example(placed.item, args.json)


def act_on_example(runtime: Runtime, item: Item, args: argparse.Namespace) -> None:
    def change(document: Document) -> Document:
        match args.action:
            case "remove":
                return example_edits.remove(document, [item])
            case "edit":
                return with_new_answer(document, JobFiles(runtime.workspace), item, args.text)
            case "pin" | "unpin":
                return with_mark(document, item, "pinned", args.action == "pin")
            case "mute" | "unmute":
                return with_mark(document, item, "muted", args.action == "mute")
        raise BadInput(f"{item.id} is an example, and only lessons can {args.action}")

    if args.action == "show" and args.json:
        print_example(item, json=True)
    elif args.action == "show":
        show("\n".join(f"{name}: {value}" for name, value in item.cells))
    else:
        runtime.notebook.edit(f"{args.action} an example", change)
        note("Done; `reflexion notebook undo` takes it back.")
