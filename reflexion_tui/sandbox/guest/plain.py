"""Values as JSON. A subclass arrives as its base, so no method of the sender's takes part in a comparison."""

from __future__ import annotations

import collections
import datetime
import decimal
import fractions
import functools
import importlib
import pathlib
import uuid
from typing import Any, Callable

_COLLECTIONS: dict[str, Any] = {
    "list": list,
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "deque": collections.deque,
    "bytes": bytes,
    "bytearray": bytearray,
}
_MAPPINGS: dict[str, Any] = {"Counter": collections.Counter, "ordered": collections.OrderedDict, "dict": dict}
# Each has its type, its text, and the way back.
_SCALARS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "int": (int, hex, lambda text: int(text, 16)),
    "float": (float, float.__repr__, float),
    "str": (str, str.__str__, str),
    "complex": (complex, complex.__repr__, complex),
    "Decimal": (decimal.Decimal, str, decimal.Decimal),
    "Fraction": (fractions.Fraction, str, fractions.Fraction),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "Path": (pathlib.Path, str, pathlib.Path),
    "PurePath": (pathlib.PurePosixPath, str, pathlib.PurePosixPath),
    "UUID": (uuid.UUID, str, uuid.UUID),
}


def encode(value: Any, other: Callable[[Any], Any]) -> Any:
    """`other` stands in for whatever is not plain data."""
    if value is None or type(value) in (bool, str, float) or (type(value) is int and abs(value) < 2**63):
        return value
    library, kind = type(value).__module__.partition(".")[0], type(value).__name__
    if library == "numpy" and hasattr(value, "tolist"):
        parts = [value.tolist(), str(value.dtype), value.shape] if kind == "ndarray" else None
        return ["ndarray", encode(parts, other)] if parts else encode(value.item(), other)
    if library == "pandas" and kind == "Series":
        parts = [value.tolist(), list(value.index), str(value.dtype), value.name, list(value.index.names)]
        return ["Series", encode(parts, other)]
    if library == "pandas" and kind == "DataFrame":
        return ["DataFrame", encode(dict(value.items()), other)]
    for tag, (base, spell, _) in _SCALARS.items():
        if isinstance(value, base):
            return [tag, spell(value)]
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return ["namedtuple", [kind, list(value._fields), [encode(item, other) for item in value]]]
    for tag, base in _COLLECTIONS.items():
        if isinstance(value, base):
            return [tag, [encode(item, other) for item in base.__iter__(value)]]
    for tag, base in _MAPPINGS.items():
        if isinstance(value, base):
            return [tag, [[encode(key, other), encode(item, other)] for key, item in base.items(value)]]
    if isinstance(value, datetime.timedelta):
        return ["timedelta", [value.days, value.seconds, value.microseconds]]
    if isinstance(value, range):
        return ["range", [value.start, value.stop, value.step]]
    return other(value)


def decode(data: Any, other: Callable[[str, Any], Any]) -> Any:
    if not isinstance(data, list):
        return data
    tag, body = data
    if tag in _SCALARS:
        return _SCALARS[tag][2](body)
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](decode(item, other) for item in body)
    if tag in _MAPPINGS:
        return _MAPPINGS[tag]({decode(key, other): decode(item, other) for key, item in body})
    if tag == "namedtuple":
        name, fields, items = body
        return _named_tuple(name, *fields)(*(decode(item, other) for item in items))
    if tag in ("timedelta", "range"):
        return (range if tag == "range" else datetime.timedelta)(*body)
    if tag == "ndarray":
        items, dtype, shape = decode(body, other)
        return importlib.import_module("numpy").array(items, dtype=dtype).reshape(shape)
    if tag == "Series":
        items, index, dtype, name, index_names = decode(body, other)
        pandas = importlib.import_module("pandas")
        return pandas.Series(items, index=pandas.Index(index).set_names(index_names), dtype=dtype, name=name)
    if tag == "DataFrame":
        return importlib.import_module("pandas").DataFrame(decode(body, other))
    return other(tag, body)


@functools.cache
def _named_tuple(name: str, *fields: str) -> Any:
    return collections.namedtuple(name, fields, rename=True)
