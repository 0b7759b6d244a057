"""`reflexion notebook`."""

import argparse
import contextlib
from collections import defaultdict
from collections.abc import Callable

from reflexion_tui.cli import sharing
from reflexion_tui.cli.opening import get_ready, open_runtime
from reflexion_tui.cli.terminal import (
    attributes,
    confirm,
    note,
    progress_bar,
    show,
    show_json,
    typed_or_piped,
)
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.example import MARKS
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.core.wording import normalise
from reflexion_tui.jobs.stored_examples import with_mark, with_new_answer
from reflexion_tui.memory import tidy
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.contents import described
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.memory.notebook.markup import with_marks
from reflexion_tui.memory.notebook.references import References
from reflexion_tui.reports.measure import measure
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources


async def main(args: argparse.Namespace) -> int:
    if getattr(args, "text", None) == "-":
        args.text = typed_or_piped([], "the words").strip()
    async with open_runtime(args) as runtime:
        if args.action == "measure":
            await _measure(runtime, args)
        elif example := _example_named(runtime, args):
            _act_on_example(runtime, example, args)
        elif args.action == "list" and args.examples:
            _list_examples(runtime, args)
        else:
            _ACTIONS.get(args.action, _change)(runtime, args)
    return 0


def _example_named(runtime: Runtime, args: argparse.Namespace) -> Item | None:
    """A lesson that answers to the same id comes first."""
    document, reference = runtime.notebook.read(), getattr(args, "lesson", "")
    found = example_edits.find(document, reference)
    if len(found) != 1 or any(lesson_id.startswith(reference) for lesson_id in document.by_id):
        return None
    return found[0]


def _print_lesson(lesson: Lesson, reference: str, evidence: Evidence, json: bool) -> None:
    if json:
        identity = {"id": reference, "text": lesson.text, "scope": str(lesson.scope)}
        marks = attributes(lesson, "pinned", "muted", "learned")
        counts = attributes(evidence, "uses", "passes", "pairs", "passes_with", "passes_without")
        show_json(identity | marks | counts | attributes(evidence, "effect", "interval"))
        return
    show(f"{reference}  [{lesson.scope}]  {with_marks(lesson.text, lesson.pinned, lesson.muted)}")
    if evidence.uses or evidence.pairs:
        show(f"{'':12}{evidence.measured}; {evidence.used}", "dim")


def print_example(item: Item, json: bool) -> None:
    if json:
        marks: dict[str, bool] = {mark: mark in item.marks for mark in MARKS}
        show_json({"id": item.id, "example": dict(item.cells), "scope": str(item.scope), **marks})
        return
    cells = " | ".join(shorten(one_line(value), 100) for _, value in item.cells)
    show(f"{item.id}  [{item.scope}]  {cells}{''.join(f' ({mark})' for mark in MARKS if mark in item.marks)}")


def _list_examples(runtime: Runtime, args: argparse.Namespace) -> None:
    words = normalise(args.search).split()
    for placed in examples_in(runtime.notebook.read()).placed:
        item = placed.item
        text = normalise(" ".join([str(item.scope), *(value for _, value in item.cells)]))
        has_tag = not args.tag or item.scope == Scope("tag", args.tag)
        if has_tag and all(word in text for word in words):
            print_example(item, args.json)


def _act_on_example(runtime: Runtime, item: Item, args: argparse.Namespace) -> None:
    def change(document: Document) -> Document:
        match args.action:
            case "remove":
                return example_edits.remove(document, [item])
            case "edit":
                return with_new_answer(document, runtime.jobs.files, item, args.text)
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


def _scope(args: argparse.Namespace) -> Scope:
    if args.tag or args.task:
        return edits.typed_scope(f"Tag: {args.tag}" if args.tag else f"Task: {args.task}")
    return Scope()


def _list(runtime: Runtime, args: argparse.Namespace) -> None:
    evidence = defaultdict(Evidence, runtime.ledger().evidence())
    document = runtime.notebook.read()
    tagged = [each for each in document.lessons if not args.tag or each.scope == Scope("tag", args.tag)]
    lessons = tidy.browse(tagged, evidence, args.search, args.sort == "evidence")
    references = References(document)
    for lesson in lessons:
        _print_lesson(lesson, references.of(lesson), evidence[lesson.id], args.json)
    if not lessons and not args.json:
        none = "No lessons match" if args.search or args.tag else "No lessons"
        note(f"{none} in {runtime.notebook.path}.")


def _show(runtime: Runtime, args: argparse.Namespace) -> None:
    references, ledger = References(runtime.notebook.read()), runtime.ledger()
    for lesson in references.all(args.lesson):
        evidence = ledger.evidence(lesson.id).get(lesson.id, Evidence())
        _print_lesson(lesson, references.of(lesson), evidence, args.json)
        if not args.json:
            _show_past(runtime, lesson)


def _show_past(runtime: Runtime, lesson: Lesson) -> None:
    if not lesson.label:
        for line in lesson.notes:
            show(f"  {line}")
    if origin := runtime.runs.origin(lesson.id):
        show(f"Written in run {origin[0]}, after {origin[1].task} failed trial {origin[1].trial}.")
    for use in runtime.ledger().uses(lesson.id):
        show(f"Used in {use.place}, by {use.model}: {'pass' if use.passed else 'fail'}")


def _add(runtime: Runtime, args: argparse.Namespace) -> None:
    lesson = edits.typed(with_marks(args.text, pinned=args.pin, muted=False), _scope(args))
    document = runtime.notebook.edit("add", lambda now: edits.add(now, lesson))
    added = document.like(lesson)[0]
    _print_lesson(added, References(document).of(added), Evidence(), args.json)


def _change(runtime: Runtime, args: argparse.Namespace) -> None:
    def change(document: Document) -> Document:
        lesson = References(document).one(args.lesson)
        match args.action:
            case "remove":
                return edits.remove(document, lesson)
            case "edit":
                return edits.reword(document, lesson, args.text)
            case "move":
                return edits.move(document, lesson, _scope(args))
            case "pin" | "unpin":
                return edits.change(document, lesson, pinned=args.action == "pin")
        return edits.change(document, lesson, muted=args.action == "mute")

    runtime.notebook.edit(args.action, change)
    note("Done; `reflexion notebook undo` takes it back.")


def _merge(runtime: Runtime, args: argparse.Namespace) -> None:
    def merge(document: Document) -> Document:
        references = References(document)
        found = references.all(args.lesson)
        # A pair of twins needs no more to name it.
        if len(found) == 2 and found == references.all(args.other):
            return edits.merge(document, found[0], found[1], args.text)
        return edits.merge(document, references.one(args.lesson), references.one(args.other), args.text)

    runtime.notebook.edit("merge", merge)
    note("Merged; `reflexion notebook undo` takes it back.")


def _undo(runtime: Runtime, args: argparse.Namespace) -> None:
    backwards = args.action == "undo"
    note(f"{'Undone' if backwards else 'Redone'}: {runtime.notebook.undo(backwards)}.")


def _restore(runtime: Runtime, args: argparse.Namespace) -> None:
    lost = runtime.notebook.overwritten()
    if args.discard:
        runtime.notebook.let_go(lost)
    else:
        runtime.notebook.restore(lost)
    for each in lost:
        if isinstance(each, Lesson):
            _print_lesson(each, each.id, Evidence(), args.json)
        else:
            print_example(each.item, args.json)
    note(f"{'Let go of' if args.discard else 'Restored'} {described(lost)}.")


def _tidy(runtime: Runtime, args: argparse.Namespace) -> None:
    document = runtime.notebook.read()
    proposals = tidy.propose(document, runtime.ledger(), runtime.settings.lessons)
    references = References(document)
    for proposal in proposals:
        lesson, reason, yours = proposal.lesson, proposal.reason, proposal.operators_own
        if args.json:
            identity = {"id": references.of(lesson), "text": lesson.text, "scope": str(lesson.scope)}
            show_json({**identity, "reason": reason, "yours": yours})
        else:
            show(f"Drop {references.of(lesson)}{' (your own)' if yours else ''}: {lesson.text}\n    {reason}")
    if not proposals:
        note("Nothing to tidy.")
        return
    if not args.json:
        show(tidy.diff(document, proposals))
    accepted = _accepted(proposals, args)
    runtime.notebook.edit("tidy", lambda now: tidy.apply(now, accepted))
    outcome = f"Dropped {len(accepted)} of {len(proposals)}."
    if len(accepted) < len(proposals):
        outcome += " --apply accepts this for learned lessons, and --mine-too for yours as well."
    note(outcome)


def _accepted(proposals: list[tidy.Proposal], args: argparse.Namespace) -> list[tidy.Proposal]:
    """One question covers the learned lessons, and each of the operator's own has another."""
    learned = [each for each in proposals if not each.operators_own]
    own = [each for each in proposals if each.operators_own]
    if args.apply:
        return learned + own if args.mine_too else learned
    if learned and not confirm(f"Drop {counted(len(learned), 'learned lesson')}?"):
        learned = []
    return learned + [each for each in own if confirm(f"Drop your own: {one_line(each.lesson.text)}")]


async def _measure(runtime: Runtime, args: argparse.Namespace) -> None:
    document = runtime.notebook.read()
    references = References(document)
    lessons = [each for name in args.lesson or () for each in references.all(name)]
    lessons = lessons or [each for each in document.lessons if not each.muted]
    if args.job:
        await _measure_on_rows(runtime, lessons, references, args)
        return
    if not args.tasks and not runtime.runs.recent(1):
        raise BadInput(
            "name the tasks to measure on, as in `reflexion notebook measure tasks.toml`, or a --job"
        )
    if args.tasks:
        tasks = Sources(files=args.tasks, limit=args.limit).load()
    else:
        tasks = Sources.of_plan(runtime.runs.get(None).plan).but(known=()).load()
    await get_ready(runtime, tasks, args)
    with progress_bar() as progress:
        async with contextlib.aclosing(measure(runtime, lessons, tasks, args.pairs, progress)) as results:
            async for lesson, evidence in results:
                _print_lesson(lesson, references.of(lesson), evidence, args.json)


async def _measure_on_rows(
    runtime: Runtime, lessons: list[Lesson], references: References, args: argparse.Namespace
) -> None:
    # They load NumPy, which the other actions can do without.
    from reflexion_tui.reports.job_report import measure_lesson
    from reflexion_tui.runtime.open_job import OpenJob

    if args.tasks:
        raise BadInput("measure on tasks or on a --job, and not on both")
    job = OpenJob(runtime, args.job)
    scopes = [job.definition.scope, *([Scope()] if args.lesson else [])]
    if not (lessons := [lesson for lesson in lessons if lesson.scope in scopes]):
        raise BadInput(f"there is no such lesson under {scopes[0]}")
    with progress_bar() as progress:
        for lesson in lessons:
            evidence = await measure_lesson(job, lesson, args.pairs, progress)
            _print_lesson(lesson, references.of(lesson), evidence, args.json)


_ACTIONS: dict[str, Callable[[Runtime, argparse.Namespace], None]] = {
    "list": _list,
    "show": _show,
    "add": _add,
    "merge": _merge,
    "undo": _undo,
    "redo": _undo,
    "restore": _restore,
    "tidy": _tidy,
    "export": sharing.export,
    "import": sharing.merge_in,
}
