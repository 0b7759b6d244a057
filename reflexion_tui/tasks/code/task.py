import textwrap
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from reflexion_tui.core.schema import AnyCase, OneOrMany
from reflexion_tui.tasks.code.python_tests import vet
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.syntax import words

PYTHON = ("python", "py", "python3")
Source = Annotated[str, AfterValidator(lambda text: textwrap.dedent(text).strip())]


class CodeTask(JudgedTask):
    language: Annotated[str, AnyCase] = "python"
    entry_point: str = ""  # default: the prompt's last function, else the first that the tests call
    setup: Source = ""  # runs before the tests
    tests: OneOrMany[Source] = ()
    hidden_tests: OneOrMany[Source] = ()

    @property
    def runs_code(self) -> bool:
        return True

    @property
    def tested_words(self) -> frozenset[str]:
        return words("\n".join([self.setup, *self.tests, *self.hidden_tests]))

    @model_validator(mode="after")
    def _python_tests_can_fail(self) -> Self:
        if self.language in PYTHON:
            vet(self.setup, [*self.tests, *self.hidden_tests])
        return self
