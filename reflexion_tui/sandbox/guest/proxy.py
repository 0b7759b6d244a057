"""Using an object that stays in the other process, and what that process does for it."""

from __future__ import annotations

import contextlib
import copy
import operator
import types
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from .channel import Channel

_CODE = (type, types.FunctionType, types.MethodType)


def _public(name: str) -> str:
    if name.startswith("__") and name not in ("__name__", "__doc__"):
        raise AttributeError(name)
    return name


def _fields(target: Any) -> dict[str, Any]:
    slots = (each for owner in type(target).__mro__ for each in vars(owner).values())
    names = [each.__name__ for each in slots if isinstance(each, types.MemberDescriptorType)]
    held = {name: getattr(target, name) for name in names if hasattr(target, name) and name[:2] != "__"}
    return {**held, **getattr(target, "__dict__", {})}


def _identity(target: Any) -> tuple[type, Any]:
    has_fields = hasattr(target, "__dict__") or hasattr(target, "__slots__")
    return type(target), _fields(target) if has_fields and not isinstance(target, _CODE) else id(target)


def _equals(target: Any, other: Any) -> bool:
    """By the object's own `__eq__`, unless that is content with a twin that holds nothing of its own."""
    with contextlib.suppress(Exception):
        twin = copy.copy(target)
        for name in _fields(twin):
            object.__setattr__(twin, name, object())
        if target == twin:
            return False
    return bool(target == other)


FOR_COMPARING: dict[str, Callable[..., Any]] = {"identity": _identity, "equals": _equals, "type": type}
_ARITHMETIC = "add sub mul matmul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
_OPERATORS: dict[str, Callable[..., Any]] = {
    name: getattr(operator, f"__{name}__")
    for name in (*_ARITHMETIC, *(f"i{each}" for each in _ARITHMETIC), "lt", "le", "gt", "ge", "contains")
}
_METHODS: dict[str, Callable[..., Any]] = {
    "getattr": lambda target, name: getattr(target, _public(name)),
    "setattr": lambda target, name, value: setattr(target, _public(name), value),
    "getitem": lambda target, key: target[key],
    "setitem": lambda target, key, value: target.__setitem__(key, value),
    "instancecheck": lambda target, value: isinstance(value, target),
    "enter": lambda target: target.__enter__(),
    "exit": lambda target, *_: target.__exit__(None, None, None),
    "delitem": operator.delitem,
    **{
        each.__name__: each
        for each in (iter, next, len, bool, repr, str, format, reversed, int, float, round)
    },
    **{each.__name__: each for each in (abs, operator.neg, operator.pos, operator.invert)},
}
OPERATIONS = {**_METHODS, **_OPERATORS, **FOR_COMPARING}


class Proxy:
    """An object of the other side's."""

    def __init__(self, channel: Channel, handle: int) -> None:
        vars(self).update(_channel=channel, _handle=handle)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._channel.call(self, args, keywords)

    def __getattr__(self, name: str) -> Any:
        return self._channel.ask("getattr", self, _public(name))

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if isinstance(other, Proxy):
            (kind, fields), (other_kind, other_fields) = (
                self._channel.ask("identity", each) for each in (self, other)
            )
            if kind is other_kind and fields == other_fields:
                return True
        return self._may_see(other) and self._channel.ask("equals", self, other) is True

    def _may_see(self, operand: object) -> bool:
        """An operand may be the expected value, which only a class that is itself under test is given."""
        if isinstance(operand, Proxy) or self._channel.subjects is None:
            return True
        kind = self._channel.ask("type", self)
        return any(kind is each for each in self._channel.subjects)

    def __hash__(self) -> int:
        return 0


def _forward(operation: str) -> Callable[..., Any]:
    return lambda self, *args: self._channel.ask(operation, self, *args)


def _forward_operator(name: str, is_reflected: bool = False) -> Callable[..., Any]:
    def apply(self: Proxy, operand: Any) -> Any:
        if self._may_see(operand):
            return self._channel.ask(name, *((operand, self) if is_reflected else (self, operand)))
        return any(each == operand for each in self) if name == "contains" else NotImplemented  # type: ignore[attr-defined]

    return apply


for _name in _METHODS.keys() - {"getattr"}:
    setattr(Proxy, f"__{_name}__", _forward(_name))
for _name in _OPERATORS:
    setattr(Proxy, f"__{_name}__", _forward_operator(_name))
for _name in _ARITHMETIC:
    setattr(Proxy, f"__r{_name}__", _forward_operator(_name, is_reflected=True))
