"""Users' values as JSON, spelled as in pydantic's JSON mode."""

import dataclasses
import json
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from uuid import UUID


def encode(value: object) -> bytes:
    """Returns one line of UTF-8, in which a lone surrogate has become U+FFFD. It raises if `value` can't be JSON."""
    try:
        text = _encoder.encode(value)
    except TypeError:  # perhaps for a key, which the encoder doesn't offer to _simplify
        text = _encoder.encode(_simplify_all(value))
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _simplify_all(value: object) -> object:
    match value:
        case None | str() | int() | float():
            return value
        case list() | tuple():
            return [_simplify_all(member) for member in value]
        case dict():
            return {key if isinstance(key, tuple) else _simplify_all(key): _simplify_all(member) for key, member in value.items()}
    return _simplify_all(_simplify(value))


def _simplify(value: object) -> object:
    if dump := getattr(type(value), "model_dump", None):
        return dump(value, mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case Enum():
            return value.value
        case datetime() | time():
            return value.isoformat().replace("+00:00", "Z")
        case date():
            return value.isoformat()
        case timedelta():
            return _duration(value)
        case UUID() | Decimal() | PurePath():
            return str(value)
        case Mapping():
            return dict(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _duration(span: timedelta) -> str:
    """Spells a duration as ISO 8601 does."""
    if span.days < 0:
        return "-" + _duration(-span)
    seconds = f"{span.seconds % 60}.{span.microseconds:06}".rstrip("0").rstrip(".")
    days = _units(Y=span.days // 365, D=span.days % 365)
    clock = _units(H=span.seconds // 3600, M=span.seconds // 60 % 60, S=seconds)
    return f"P{days}" if days and not clock else f"P{days}T{clock or '0S'}"


def _units(**counts: int | str) -> str:
    return "".join(f"{count}{unit}" for unit, count in counts.items() if str(count) != "0")


_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify)
