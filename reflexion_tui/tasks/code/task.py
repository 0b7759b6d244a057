import ast
import textwrap
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from reflexion_tui.core.schema import AnyCase, OneOrMany
from reflexion_tui.tasks.code.python_source import parse
from reflexion_tui.tasks.judges import JudgedTask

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

    @model_validator(mode="after")
    def _tests_parse(self) -> Self:
        for test in (*self.tests, *self.hidden_tests) if self.language in PYTHON else ():
            tree = parse(test)
            if not tree or not tree.body:
                raise ValueError(f"this test is not valid Python: {test[:200]!r}")
            last = tree.body[-1]
            if isinstance(last, ast.Expr) and isinstance(last.value, ast.Compare):
                raise ValueError(f"this test can never fail; begin it with `assert`: {test[:200]}")
            if isinstance(last, ast.Assert) and isinstance(last.test, ast.Tuple):
                raise ValueError(f"this test can never fail; drop the brackets after `assert`: {test[:200]}")
        if self.language in PYTHON and not parse(self.setup):
            raise ValueError("setup is not valid Python")
        return self
