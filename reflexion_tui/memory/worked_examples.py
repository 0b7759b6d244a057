"""Solutions that passed, kept in the notebook as examples for the other tasks of their tag."""

from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.example import Example, request_key, tidy_value
from reflexion_tui.core.lesson import Scope, scopes_of
from reflexion_tui.core.task import Task
from reflexion_tui.memory.notebook import example_edits
from reflexion_tui.memory.notebook.contents import example_passages
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.memory.notebook.file import Notebook

COLUMNS = ("task", "solution")


class NotebookExamples:
    def __init__(self, notebook: Notebook, learning: bool) -> None:
        self._notebook, self._learning = notebook, learning
        self._read: Document | None = None

    def of(self, task: Task) -> list[Example]:
        document = self._document()
        items = [item for scope in scopes_of(task) for item in _items(document, scope)]
        return [
            Example((item.cells[0][1],), (item.cells[1][1],), item.marks)
            for item in items
            if "muted" not in item.marks
        ]

    def keep(self, scope: Scope, request: str, solution: str) -> bool:
        if self._notebook.was_deleted(_item(scope, request, solution).id):
            return False
        try:
            return self.add(scope, request, solution)
        except ReflexionError:  # a read-only notebook must not turn a pass into an error
            return False

    def add(self, scope: Scope, request: str, solution: str) -> bool:
        item = _item(scope, request, solution)
        known = {request_key([each.cells[0][1]]) for each in _items(self._document(), scope)}
        if not self._learning or request_key([request]) in known:
            return False
        self._notebook.edit(f"keep an example under {scope}", lambda now: example_edits.add(now, [item]))
        return True

    def _document(self) -> Document:
        """A version with today's examples. Reading them again after each new lesson would be dear."""
        now = self._notebook.read()
        if not self._read or example_passages(self._read) != example_passages(now):
            self._read = now
        return self._read


def _item(scope: Scope, request: str, solution: str) -> Item:
    return Item(scope, tuple(zip(COLUMNS, map(tidy_value, (request, solution)), strict=True)))


def _items(document: Document, scope: Scope) -> list[Item]:
    """A job's examples under the same tag have other names, and are none of these."""
    items = (placed.item for placed in examples_in(document).under(scope))
    return [item for item in items if tuple(name.lower() for name, _ in item.cells) == COLUMNS]
