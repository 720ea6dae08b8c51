"""The kinds of value that a config holds, read from YAML text or from Python values."""

import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from pydantic import PlainValidator, WithJsonSchema

from nnrun.config.yaml_parser import Bare, WrittenList
from nnrun.errors import listing, suggest

Reference = int | str  # a 1-based position, or a name or a range such as `7-14`
Schema = dict[str, Any]

_NUMBER = re.compile(r"[+-]?(\d[\d_]*\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_POSITION = re.compile(r"-?(0|[1-9]\d{0,17})", re.ASCII)
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return f"'{value[:60]}'"
    if isinstance(value, Mapping):
        return f"a mapping of {listing(map(str, value))}" if value else "an empty mapping"
    if is_list(value):
        return f"a list of {len(value):,}"
    return str(value) if isinstance(value, numbers.Real) else f"a {type(value).__name__}"


class Reader:
    """A conversion that raises ValueError with advice, and the JSON Schema of what it takes."""

    def __init__(self, convert: Callable[[Any], Any], expected: str, schema: Schema) -> None:
        self.convert, self.expected, self.schema = convert, expected, schema

    def __call__(self, value: Any) -> Any:
        """`convert` returns None for a value of quite another kind."""
        result = self.convert(value)
        if result is None:
            raise ValueError(f"{_shown(value)} does not fit here. Write {self.expected}.")
        return result

    def __or__(self, other: "Reader") -> "Reader":
        def convert(value: Any) -> Any:
            result = self.convert(value)
            return other.convert(value) if result is None else result

        if not other.schema:  # it takes only Python values, which a file cannot hold
            return Reader(convert, self.expected, self.schema)
        options = [*self.schema.get("anyOf", [self.schema]), *other.schema.get("anyOf", [other.schema])]
        return Reader(convert, f"{self.expected}, or {other.expected}", {"anyOf": options})

    def __iter__(self) -> Any:
        """Lets `Annotated[int, *reader]` declare a field."""
        return iter((PlainValidator(self.__call__), WithJsonSchema(self.schema | {"x-takes": self.expected})))


def _real(value: Any) -> float | None:
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        if re.match(r"[+-]?0\d", value):
            raise ValueError(f"'{value}' has a leading zero, which YAML tools read in different ways. Remove it.")
        value = float(value.replace("_", ""))
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    return float(value) if is_number and _is_moderate(value) else None


def _is_moderate(value: Any) -> bool:
    return bool(abs(value if isinstance(value, int) else float(value)) < 1e300)


def number(expected: str = "a number", **bounds: float) -> Reader:
    """The bounds are named as in JSON Schema."""

    def convert(value: Any) -> float | None:
        real = _real(value)
        if real is None or not bounds.get("minimum", real) <= real <= bounds.get("maximum", real):
            return None
        inside = bounds.get("exclusiveMinimum", -math.inf) < real < bounds.get("exclusiveMaximum", math.inf)
        return real if inside else None

    return Reader(convert, expected, {"type": "number", **bounds})


def whole(low: int, high: int = 10**15) -> Reader:
    def convert(value: Any) -> int | None:
        real = _real(value)
        if real is not None and real > high:
            raise ValueError(f"{real:,.0f} is past the limit of {high:,}. Use a smaller number.")
        return int(real) if real is not None and real >= low and real.is_integer() else None

    return Reader(convert, f"a whole number of {low} or more", {"type": "integer", "minimum": low, "maximum": high})


def choice(*words: str, strict: bool = True) -> Reader:
    """One of `words`. Unless `strict`, another word is left to the next reader."""

    def convert(value: Any) -> str | None:
        if not isinstance(value, str):
            return None
        word = value.strip().casefold().replace("-", "_")
        if word not in words and strict:
            raise ValueError(f"'{value[:60]}' is not known. {suggest(value[:60], words)}")
        return word if word in words else None

    return Reader(convert, " or ".join(f"`{word}`" for word in words), {"enum": list(words)})


def word(*words: str) -> Reader:
    return choice(*words, strict=False)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def list_of(item: Reader, expected: str, sizes: Iterable[int] = ()) -> Reader:
    allowed = set(sizes)

    def convert(value: Any) -> list[Any] | None:
        fits = is_list(value) and (not allowed or len(value) in allowed)
        return [item(entry) for entry in value] if fits else None

    return Reader(convert, expected, {"type": "array", "items": item.schema})


def one_or_more(item: Reader, expected: str) -> Reader:
    def convert(value: Any) -> list[Any] | None:
        if isinstance(value, Bare) and "," in value:  # `links: 1,3,5` without the brackets
            value = [Bare(part.strip()) for part in value.split(",")]
        return [item(entry) for entry in (value if is_list(value) else [value])]

    return Reader(convert, expected, {"anyOf": [item.schema, {"type": "array", "items": item.schema}]})


def keyed(expected: str, **fields: Reader) -> Reader:
    """A mapping with exactly these keys."""

    def convert(value: Any) -> dict[str, Any] | None:
        fits = isinstance(value, Mapping) and value.keys() == fields.keys()
        return {key: reader(value[key]) for key, reader in fields.items()} if fits else None

    properties = {key: reader.schema for key, reader in fields.items()}
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(fields),
        "additionalProperties": False,
    }
    return Reader(convert, expected, schema)


def _text(value: Any) -> str | None:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    fits = isinstance(value, str | int) and not isinstance(value, bool) and "\0" not in str(value)
    return str(value) if fits and str(value).strip() else None


def _reference(value: Any) -> Reference | None:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    return int(value) if isinstance(value, Bare) and _POSITION.fullmatch(value) else _text(value)


def _flag(value: Any) -> bool | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return _FLAGS.get(value.casefold()) if isinstance(value, str) else None


def _rows(value: Any) -> Any:
    """Data given from Python, which the readers will judge."""
    return None if isinstance(value, str | numbers.Real) or _holds_yaml(value) else value


def _holds_yaml(value: Any) -> bool:
    if isinstance(value, dict):
        return not value or any(isinstance(entry, str) or _holds_yaml(entry) for entry in value.values())
    return isinstance(value, WrittenList)


TEXT = Reader(_text, "a name", {"type": ["string", "number"]})
FILE = Reader(lambda value: None if isinstance(value, int) else _text(value), "a file", {"type": "string"})
FLAG = Reader(_flag, "`true` or `false`", {"type": "boolean"})
ROWS = Reader(_rows, "an array or a data frame", {})
REFERENCE = Reader(_reference, "a name or a position", {"type": ["string", "integer"]})
REFERENCES = one_or_more(REFERENCE, "a list of names, positions and ranges")
POSITIVE = number("a number above 0", exclusiveMinimum=0)
NOT_NEGATIVE = number("a number of 0 or more", minimum=0)
RATE = number("a number from 0 to below 1", minimum=0, exclusiveMaximum=1)
