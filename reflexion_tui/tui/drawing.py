"""Trials as styled text. Words from users and models are only ever appended, never parsed as markup."""

import difflib
import re
from collections.abc import Iterable, Iterator, Sequence
from os.path import commonprefix

from textual.content import Content

from reflexion_tui.core import events
from reflexion_tui.core.narration import outcome_line, verdict_line
from reflexion_tui.core.text import counted, one_line, printable, shorten
from reflexion_tui.core.trial import SYMBOLS, Status, Step
from reflexion_tui.tui.board import TaskView, TrialView

_STATUS_STYLES = {"pass": "$text-success", "fail": "$text-error", "error": "$text-warning"}
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", "@": "dim", " ": "dim"}
_LONGEST = 20_000  # characters of one reply
_LONGEST_RESULT = 220  # of a call, while it is folded
_OPEN_STEPS = 8
_BRIEF_DIFF, _WHOLE_DIFF = 20, 5000  # lines
_LONGEST_REMOVAL = 8  # lines; a longer gap is a part of the prompt that the reply passed over


def plain(text: str, style: str = "") -> Content:
    shown = printable(text).expandtabs(4)
    return Content.styled(shown, style) if style else Content(shown)


def lines(parts: Iterable[Content]) -> Content:
    return Content("\n").join(parts)


def diff(text: str) -> Content:
    return lines(_diff_lines(text.split("\n")))


def _diff_lines(patch: Sequence[str]) -> list[Content]:
    """Where lines are replaced one for one, the words that differ stand out."""
    shown = [plain(line, _DIFF_STYLES.get(line[:1], "")) for line in patch]
    for run in re.finditer(r"(-+)(\++)", "".join(line[:1] or " " for line in patch)):
        for old, new in zip(range(*run.span(1)), range(*run.span(2)), strict=False):
            if len(run[1]) == len(run[2]):
                shown[old], shown[new] = _marked(shown[old], shown[new]), _marked(shown[new], shown[old])
    return shown


def _marked(line: Content, other: Content) -> Content:
    """From the first word in which it differs from the other line to the last, unless that is most of it."""
    ours, theirs = (re.findall(r"\w+|\W", each.plain[1:]) for each in (line, other))
    same = len(commonprefix([ours, theirs]))
    ending = commonprefix([ours[same:][::-1], theirs[same:][::-1]])
    start, end = 1 + sum(map(len, ours[:same])), len(line) - sum(map(len, ending))
    return line.stylize("bold reverse", start, end) if 0 < end - start < len(line) * 2 / 3 else line


def repository_diff(text: str, brief: bool = False) -> Content:
    """With its size first and each file under its name. In brief, a change has one line on each side."""
    shown, files, added, removed = [], 0, 0, 0
    patch = text.rstrip("\n").split("\n")
    for before, line, after, drawn in zip(
        ["", *patch], patch, [*patch[1:], ""], _diff_lines(patch), strict=False
    ):
        if line.startswith("--- ") and after.startswith("+++ "):
            continue
        if line.startswith("+++ ") and before.startswith("--- "):
            shown.append(plain("\n" * (not brief) + line[4:].removeprefix("b/"), "bold"))
            files += 1
        elif hunk := re.match(r"@@ -(\d+)", line):
            shown.append(plain(f"{'near' if brief else 'from'} line {hunk[1]}", "dim"))
        elif not (brief and {before[:1], line[:1], after[:1]}.isdisjoint("+-")):
            shown.append(drawn)
            added += line.startswith("+")
            removed += line.startswith("-")
    size = f"{counted(files, 'file')}: {counted(added, 'line')} added, {removed} removed"
    return lines([plain(size), *shown])


def unfinished_edit(reply: str, prompt: str) -> Content:
    """A repair is mostly a copy of code in its prompt. This shows where it has departed from that so far."""
    *written, last = [line for line in reply.split("\n") if not line.startswith("```")] or [""]
    known, patch = prompt.split("\n"), list[str]()
    for _, start, end, first, stop in difflib.SequenceMatcher(None, known, written, False).get_opcodes():
        if known[start:end] == written[first:stop]:
            patch += (f" {line}" for line in written[first:stop])
            continue
        # Where no copied line follows yet, it is too early to say what has gone.
        is_between_copies = first > 0 and stop < len(written) and end - start <= _LONGEST_REMOVAL
        # A function that a reply leaves out stays as it is.
        is_passed_over = first == stop and any(
            re.match(r"\s*(def|class) ", each) for each in known[start:end]
        )
        patch += (f"-{line}" for line in known[start:end] if is_between_copies and not is_passed_over)
        patch += (f"+{line}" for line in written[first:stop])
    return lines([*_diff_lines(patch), plain(f" {last}▌")])


def changes(text: str, brief: bool = False) -> Content:
    """What tools would change. In brief, only the first few lines that differ."""
    kept = [line for line in text.split("\n") if not (brief and line.startswith((" ", "@@")))]
    most = _BRIEF_DIFF if brief else _WHOLE_DIFF
    shown = diff("\n".join(shorten(line, _LONGEST) for line in kept[:most]))
    if len(kept) > most:
        where = "" if brief else ", which `reflexion apply` prints"
        shown += plain(f"\n… and {counted(len(kept) - most, 'more line')}{where}", "$text-warning")
    if not text:
        return plain("Nothing would change.", "dim")
    return plain("Proposed · ", "$text-accent") + shown if brief else shown


def steps(made: Sequence[Step], unfolded: bool, longest: int = _LONGEST_RESULT) -> list[Content]:
    """Each action with what it gave, which is cut to `longest` while it is folded."""
    hidden = 0 if unfolded else max(len(made) - _OPEN_STEPS, 0)
    shown = [plain(f"▸ {counted(hidden, 'earlier step')} (z unfolds)", "dim italic")] if hidden else []
    for step in made[hidden:]:
        shown += [plain(step.thought, "dim")] if step.thought else []
        shown.append(plain(f"> {shorten(step.action, _LONGEST)}", "bold"))
        shown.append(plain(shorten(step.observation, _LONGEST if unfolded else longest)))
    return shown


def task_prompt(prompt: str, is_cut: bool) -> Content:
    return plain(shorten(prompt.strip(), 400 if is_cut else _LONGEST) + "\n", "dim" if is_cut else "")


def earlier_trial(task: TaskView, number: int) -> Content:
    """Beside the latest, so with its verdict. What was learned from it stands between the two."""
    found = task.trials[number].verdict
    failures = _checks(found)[:2] if found and not found.passed else []
    return lines([*_attempted(task, number, unfolded=False), *failures])


def trial_title(task: TaskView, number: int) -> Content:
    found = task.trials[number].verdict
    return verdict_title(found) if found else plain(f"Trial {number}", "bold")


def between(task: TaskView, number: int) -> list[Content]:
    """What was learned from the trial before this one, and any other lesson that is new to this one."""
    before, trial = task.trials[number - 1], task.trials[number]
    learned = list(_learned(before))
    known = [*before.lessons, *before.news]
    new = [each.text for each in trial.lessons if each.text not in (old.text for old in known)]
    return [*learned, *(plain(f"Lesson: {text}", "$text-accent") for text in new)]


def trajectory(task: TaskView, number: int, unfolded: bool) -> Content:
    """It begins with what was settled before the first trial, such as the files that a repair may change."""
    settled = task.trials.get(0, TrialView()).news if number else []
    parts = [plain(each.text, "$text-warning") for each in settled]
    parts += [*_attempted(task, number, unfolded), *_learned(task.trials.get(number, TrialView()))]
    return lines([*parts, *(phase(task) if number == task.latest else [])])


def phase(task: TaskView) -> list[Content]:
    return [plain(f"… {task.working}", "italic")] if task.working else []


def _attempted(task: TaskView, number: int, unfolded: bool) -> Iterator[Content]:
    trial = task.trials.get(number, TrialView())
    for lesson in trial.lessons:
        yield plain(f"Using: {lesson.text}", "$text-accent") + plain(f"  ({lesson.why})", "dim")
    if trial.worked_examples:
        yield plain(f"Using: {counted(trial.worked_examples, 'worked example')}", "$text-accent")
    for example in trial.examples:
        yield plain(f"Shown: {example}", "$text-accent")
    if trial.thinking and unfolded:
        yield plain(f"▾ Reasoning\n{shorten(trial.thinking.strip(), _LONGEST)}", "dim italic")
    elif trial.thinking:
        yield plain(f"▸ Reasoning, {counted(len(trial.thinking.split()), 'word')} (z unfolds)", "dim italic")
    has_tools = trial.program or task.kind == "tools"
    yield from steps(trial.steps, unfolded, _LONGEST_RESULT if has_tools else _LONGEST)
    if trial.program:
        yield from [plain(f"→ {shorten(trial.answer, _LONGEST)}", "bold")] if trial.answer else []
        if task.finished and task.finished.changes and number == task.finished.kept_trial:
            yield changes(task.finished.changes, brief=True)
        yield plain(f"The program:\n{shorten(trial.program, _LONGEST)}", "dim")
    elif attempt := _attempt(trial, task.trials.get(number - 1), task):
        yield attempt


def _learned(trial: TrialView) -> Iterator[Content]:
    written = {news.text for news in trial.news if isinstance(news, events.LessonWritten)}
    for role, title in (("tester", "Writing tests"), ("judge", "The judge"), ("reflector", "Reflection")):
        if (said := trial.said.get(role, "").strip()) and said not in written:
            yield plain(f"{title}: ", "bold") + plain(said)
    for news in trial.news:
        match news:
            case events.LessonWritten():
                kind = "New lesson" if news.saved else "For this task only"
                yield plain(f"{kind}: {news.text}", "$text-accent")
            case events.LessonMoved():
                yield plain(f"The lesson passed, and moves to {news.scope}.", "$text-accent")
            case events.Notice():
                yield plain(news.text, "$text-warning")


def _attempt(trial: TrialView, previous: TrialView | None, task: TaskView) -> Content:
    said = shorten(trial.said.get("actor", ""), _LONGEST)
    if trial.kept_answer is None:
        is_writing = task.running and said and not trial.verdict
        if is_writing and task.kind == "repo" and said.startswith("```"):
            *turns, last = trial.prompts[-1].messages  # the last may be the opening of the reply
            shown = [*(turn.content for turn in turns if turn.role == "user"), last.content]
            return unfinished_edit(said, "\n".join(shown))
        return plain(f"{said}▌" if is_writing else said)
    if trial.steps:
        return plain("")
    answer = shorten(trial.kept_answer.rstrip(), _LONGEST)
    if answer.startswith("--- "):
        return repository_diff(answer, brief=True)
    if "\n" not in answer:
        return plain(said.strip() or answer)
    if not previous or not previous.answer:
        return plain(answer)
    before, after = previous.answer.rstrip().split("\n"), answer.split("\n")
    changes = list(difflib.unified_diff(before, after, n=len(before) + len(after), lineterm=""))[3:]
    if not changes:
        return plain(answer) + plain("\n(the same as the last trial)", "dim")
    return diff("\n".join(changes))


def verdict_title(found: events.Judged) -> Content:
    return plain(f"Trial {found.trial}: {verdict_line(found)}", f"bold {_STATUS_STYLES[found.status]}")


def verdict(task: TaskView, found: events.Judged) -> Content:
    """The reasons for it. Those of a failure come first, since a small screen shows only a few lines."""
    is_last = found.trial == task.latest
    outcome = [plain(outcome_line(task.finished), "dim")] if task.finished and is_last else []
    return lines([*outcome, *_checks(found)] if found.passed else [*_checks(found), *outcome])


def _checks(found: events.Judged) -> list[Content]:
    shown = []
    for check in sorted(found.checks, key=lambda check: check.passed)[:100]:
        status: Status = "pass" if check.passed else "fail"
        is_named = check.name.partition("(")[0] in check.detail
        words = check.detail if is_named else f"{check.name} {check.detail}"
        shown.append(plain(f"{SYMBOLS[status]} ", _STATUS_STYLES[status]) + plain(words))
    for line in found.feedback.split("\n"):
        if line and not any(line in check.detail for check in found.checks):
            shown.append(plain(line))
    return shown


def prompts(trial: TrialView) -> Content:
    last_by_role = {prompt.role: prompt for prompt in trial.prompts}
    parts = []
    for role, prompt in last_by_role.items():
        parts.append(plain(f"To the {role} ({counted(prompt.tokens, 'token')})", "bold reverse"))
        for turn in prompt.messages:
            parts.append(plain(f"{one_line(turn.role)}\n", "bold") + plain(turn.content + "\n"))
    return lines(parts) if parts else plain("No prompt has been sent in this trial.")
