from typing import Annotated

from pydantic import AfterValidator, Field

from reflexion_tui.core.schema import AnyCase, OneOrMany, Schema
from reflexion_tui.core.text import one_line

# Ids and tags become notebook headings, so each is one line.
Name = Annotated[str, AfterValidator(one_line), Field(min_length=1, max_length=200)]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty; write one")
    return text


class Task(Schema):
    """What every kind of task has. Each kind adds its own keys in a subclass."""

    id: Name
    prompt: Annotated[str, AfterValidator(_not_blank)]
    kind: Annotated[str, AnyCase] = "open"
    tags: OneOrMany[Name] = ()
    suite: str = ""  # the name of the task's file, which also acts as a tag
    home: str = "."  # where the task's relative paths start; the loader sets it

    @property
    def has_chosen_tag(self) -> bool:
        """A kind of task may add a tag that the operator did not choose."""
        return bool(self.tags)
