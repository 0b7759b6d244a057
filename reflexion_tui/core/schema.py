"""The base of every value that is read from a file, and readable errors for it."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from reflexion_tui.core.errors import BadInput

T = TypeVar("T")

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
OneOrMany = Annotated[
    tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value)
]


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = sorted(choices)
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        return f"did you mean '{close[0]}'?"
    return f"choose from {', '.join(names[:30])}"


def plain_keys(data: Mapping[str, Any]) -> dict[str, Any]:
    """`Entry-Point` and `entry_point` are one key."""
    plain = {str(key).strip().lower().replace("-", "_").replace(" ", "_"): item for key, item in data.items()}
    if len(plain) < len(data):
        raise ValueError(f"one of these keys is given twice, in different spellings: {', '.join(data)}")
    return plain


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Schema(Value):
    """A value that people write by hand."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        data = plain_keys(data)
        for key in data:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {nearest(key, cls.model_fields)}")
        return data

    @classmethod
    def parse(cls, data: object, where: object) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(str(part) for part in problem["loc"])
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "missing":
                raise BadInput(f"{where}: '{key}' is missing; add it") from None
            raise BadInput(f"{where}: {key + ': ' if key else ''}{message}") from None
