"""ReAct over local documents."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

from reflexion_tui.agent.actors.step_reply import read_call
from reflexion_tui.agent.actors.stepwise import Observation
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.core.wording import normalise
from reflexion_tui.files import read_text
from reflexion_tui.search import Index
from reflexion_tui.tools.dry_run import DryRun

MAX_DOCUMENTS_MB = 100
_LONGEST_OBSERVATION = 700
_LONGEST_RESULT = 3000  # characters of a tool's
_FIRST_PASSAGES = 3  # shown with the question
_CANDIDATES = 20  # passages that are weighed for each of those
_UNCLOSED = "The call was not made, since its closing bracket is missing. It may have been too long."


class Library:
    def __init__(self, pages: Mapping[str, str]) -> None:
        self.pages = pages
        self._passages = [
            (title, part)
            for title, text in pages.items()
            for part in re.split(r"\n\s*\n", text)
            if part.strip()
        ]
        self._index = Index([f"{title} {title} {passage}" for title, passage in self._passages])

    def search(self, query: str) -> tuple[str, str]:
        """The title of the page found, and what to show of it."""
        if title := next((title for title in self.pages if normalise(title) == normalise(query)), ""):
            return title, self.pages[title]
        best = [self._passages[place] for place in self._index.best(query, 4)]
        if not best:
            return "", f"Nothing matches. Some titles: {', '.join(list(self.pages)[:10])}."
        others = ", ".join(dict.fromkeys(title for title, _ in best if title != best[0][0]))
        passage = f"{best[0][0]}: {best[0][1][: _LONGEST_OBSERVATION - 150]}"
        return best[0][0], passage + (f" (Other pages: {others}.)" if others else "")

    def leads(self, question: str) -> list[tuple[str, str]]:
        """The passages to begin with, and their titles.

        A page that is named in the question, or in a passage before it, comes first. It often holds the
        second half of an answer, though it shares few words with the question.
        """
        scores, read = self._index.scores(question), question
        chosen: list[int] = []
        while len(chosen) < _FIRST_PASSAGES:
            found = {*self._index.best(question, _CANDIDATES), *self._index.best(read, _CANDIDATES)}
            titles = {self._passages[place][0] for place in chosen}
            unread = {self._passages[place][0] for place in found} - titles
            named = {title for title in unread if _is_named(title, read)}
            ranked = [
                (self._passages[place][0] in named, scores[place], -place)
                for place in found.difference(chosen)
            ]
            is_named, score, place = max(ranked, default=(False, 0.0, 0))
            if not (is_named or score):
                break
            chosen.append(-place)
            read += f"\n{self._passages[-place][1]}"
        return [self._passages[place] for place in chosen]


def _is_named(title: str, text: str) -> bool:
    """A title may be a file's path, or end in a remark that tells it from its namesakes."""
    name = re.sub(r"(?i)^.*/(?=.*\.\w+$)|\.(txt|md|markdown|rst)$|\s*\(.*\)$", "", title)
    return bool(re.search(rf"(?<!\w){re.escape(normalise(name))}(?!\w)", normalise(text)))


def as_shown(passage: str) -> str:
    return " ".join(passage.split())[:_LONGEST_OBSERVATION]


@functools.lru_cache(maxsize=4)
def folder_library(folder: Path) -> Library:
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.lower() in (".txt", ".md", ".markdown", ".rst")
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise BadInput(f"{folder} holds no .txt or .md documents")
    if sum(file.stat().st_size for file in files) > MAX_DOCUMENTS_MB * 2**20:
        raise BadInput(f"the documents in {folder} are over the limit of {MAX_DOCUMENTS_MB} MB")
    return Library({str(file.relative_to(folder)): read_text(file) for file in files})


def parse_action(action: str) -> tuple[str, str]:
    """The name of an action, and its text as words to search for or to answer with."""
    call = read_call(action)
    if not call:
        return "", ""
    text, rest = call.argument, action[call.end :]
    if not call.is_whole:
        text = text.rstrip(" .").removesuffix("]")
    if not call.is_whole or not action[: call.end].endswith(("]", ")")):
        text = text.strip().partition("\n")[0].strip("`* ")
    if rest.lstrip(" ,").lower().startswith("or "):  # dropping it would make a choice into an answer
        text += rest.replace(call.name, "")
    return call.name.lower(), re.sub(r"""^(["'])(.*)\1$""", r"\2", one_line(text))


class Reading:
    """One trial's use of a task's documents and tools."""

    def __init__(self, library: Library | None, run: DryRun, max_steps: int, max_repeats: int) -> None:
        self._library, self._run = library, run
        self.max_steps, self.max_repeats = max_steps, max_repeats
        self._page = ""
        self._shown: list[tuple[str, str]] = []  # each action with its result
        self._looked_up: list[str] = []

    async def reset(self) -> Observation:
        return Observation("")

    async def step(self, action: str) -> Observation:
        name, argument = parse_action(action)
        if name == "finish":
            return Observation("Answered.", done=True)
        call = read_call(action)
        if call and name in self._run.tools:
            argument = call.argument
            text = await self._use(name, argument) if call.is_whole else _UNCLOSED
        else:
            text = self._read(name, argument)
        repeated = (shown := (f"{name}[{argument}]", text)) in self._shown
        self._shown.append(shown)
        if len(text) > _LONGEST_RESULT:
            size = f"{counted(len(text.splitlines()), 'line')} and {counted(len(text), 'character')}"
            text = f"{shorten(text, _LONGEST_RESULT)}\n(The result has {size}. Its middle is left out.)"
        # Left to itself, a small model searches until its steps run out, and never answers.
        if repeated or len(self._shown) == self.max_steps - 1:
            urging = f"{text}\n{'That is nothing new. ' * repeated}Now give the answer, with Finish[answer]."
            return Observation(urging, prefill="Thought: I can answer now.\nAction: Finish[")
        return Observation(text)

    async def _use(self, tool: str, argument: str) -> str:
        call = await self._run.call(tool, argument)
        return call.error or call.result or "No output."

    def _read(self, name: str, argument: str) -> str:
        if self._library and name == "search":
            self._page, text = self._library.search(argument)
            self._looked_up = []
        elif self._library and name == "lookup":
            text = self._look_up(self._library, normalise(argument))
        else:
            searching = ("search", "lookup") if self._library else ()
            names = ", ".join(f"{each.title()}[…]" for each in (*searching, *self._run.tools, "finish"))
            text = f"That is not an action. The valid ones: {names}."
        return as_shown(text)

    def _look_up(self, library: Library, keyword: str) -> str:
        if not self._page:
            return "Search for a page first."
        sentences = re.split(r"(?<=[.!?])\s+|\n\s*\n", library.pages[self._page])
        found = [sentence for sentence in sentences if keyword in normalise(sentence)]
        place = self._looked_up.count(keyword)
        self._looked_up.append(keyword)
        if place >= len(found):
            return "No more results on this page."
        return f"({place + 1} of {len(found)}) {found[place]}"
