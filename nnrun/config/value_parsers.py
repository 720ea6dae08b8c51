"""Parsers for the kinds of value that a config holds. Each takes YAML text or a Python value."""

import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from pydantic import PlainValidator, WithJsonSchema

from nnrun import limits
from nnrun.config.mistakes import LONGEST_QUOTE
from nnrun.config.yaml_parser import Unquoted, YamlList
from nnrun.errors import listing, suggest
from nnrun.text import printable

Reference = int | str  # a 1-based position, or a name or a range such as `7-14`
Schema = dict[str, Any]

LARGEST_NUMBER = 1e300  # a little under the largest float; this also refuses infinity and NaN
LARGEST_WHOLE = 10**15  # numbers are read as floats, which are exact up to 9e15

_NUMBER = re.compile(r"[+-]?(\d[\d_]*\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_POSITION = re.compile(r"-?(0|[1-9]\d{0,17})", re.ASCII)
_LAG_RANGE = re.compile(r"(\d{1,18}) *[-\u2013] *(\d{1,18})", re.ASCII)
_FLAG_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _describe(value: Any) -> str:
    """A refused value, in a few words for a message."""
    if isinstance(value, str):
        return f"'{value[:LONGEST_QUOTE]}'"
    if isinstance(value, Mapping):
        return f"a mapping of {listing(map(str, value))}" if value else "an empty mapping"
    if is_list(value):
        return f"a list of {len(value):,}"
    return str(value) if isinstance(value, numbers.Real) else f"a {type(value).__name__}"


class ValueParser:
    """Converts one kind of config value. `a | b` tries `a`, then `b`.

    `convert` returns None for a value of another kind, and raises ValueError for a bad value of its own kind.
    `expected` completes "Write ..." in a message, and `schema` is the JSON Schema of what it takes.
    """

    def __init__(self, convert: Callable[[Any], Any], expected: str, schema: Schema) -> None:
        self.convert = convert
        self.expected = expected
        self.schema = schema

    def __call__(self, value: Any) -> Any:
        """The converted value. Raises ValueError, with advice, for any other."""
        result = self.convert(value)
        if result is None:
            raise ValueError(f"{_describe(value)} does not fit here. Write {self.expected}.")
        return result

    def _validate(self, value: Any) -> Any:
        try:
            return self(value)
        except ValueError as error:  # pydantic fails on a message that quotes a lone surrogate
            raise ValueError(printable(str(error))) from None

    def __or__(self, other: "ValueParser") -> "ValueParser":
        def convert(value: Any) -> Any:
            result = self.convert(value)
            return other.convert(value) if result is None else result

        if not other.schema:  # it takes only Python values, which a file cannot hold
            return ValueParser(convert, self.expected, self.schema)
        options = [*self.schema.get("anyOf", [self.schema]), *other.schema.get("anyOf", [other.schema])]
        return ValueParser(convert, f"{self.expected}, or {other.expected}", {"anyOf": options})

    def __iter__(self) -> Any:
        """Lets `Annotated[int, *parser]` declare a field."""
        return iter((PlainValidator(self._validate), WithJsonSchema(self.schema | {"x-takes": self.expected})))


def _as_float(value: Any) -> float | None:
    """A finite number, from a number or its text. None for anything else."""
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        if re.match(r"[+-]?0\d", value):
            raise ValueError(f"'{value}' has a leading zero, which YAML tools read in different ways. Remove it.")
        value = float(value.replace("_", ""))
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    if not is_number:
        return None
    size = abs(value if isinstance(value, int) else float(value))  # a huge int would overflow a float
    return float(value) if size < LARGEST_NUMBER else None


def number(expected: str = "a number", **bounds: float) -> ValueParser:
    """A float within `bounds`: `minimum`, `maximum`, `exclusiveMinimum` and `exclusiveMaximum`, as in JSON Schema."""

    def convert(value: Any) -> float | None:
        real = _as_float(value)
        if real is None or not bounds.get("minimum", real) <= real <= bounds.get("maximum", real):
            return None
        inside = bounds.get("exclusiveMinimum", -math.inf) < real < bounds.get("exclusiveMaximum", math.inf)
        return real if inside else None

    return ValueParser(convert, expected, {"type": "number", **bounds})


def whole(low: int, high: int = LARGEST_WHOLE) -> ValueParser:
    """An integer from `low` to `high`, which may be written as `1e3`."""

    def convert(value: Any) -> int | None:
        real = _as_float(value)
        if real is not None and real > high:
            raise ValueError(f"{real:,.0f} is past the limit of {high:,}. Use a smaller number.")
        return int(real) if real is not None and real >= low and real.is_integer() else None

    return ValueParser(
        convert, f"a whole number of {low} or more", {"type": "integer", "minimum": low, "maximum": high}
    )


def choice(*words: str, strict: bool = True) -> ValueParser:
    """One of `words`. Unless `strict`, another word is left to the next parser."""

    def convert(value: Any) -> str | None:
        if not isinstance(value, str):
            return None
        word = value.strip().casefold().replace("-", "_")
        if word not in words and strict:
            raise ValueError(f"'{value[:LONGEST_QUOTE]}' is not known. {suggest(value[:LONGEST_QUOTE], words)}")
        return word if word in words else None

    return ValueParser(convert, " or ".join(f"`{word}`" for word in words), {"enum": list(words)})


def word(*words: str) -> ValueParser:
    """One of `words`, as the first of several alternatives: other text is left to the next parser."""
    return choice(*words, strict=False)


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim > 0)


def list_of(item: ValueParser, expected: str, sizes: Iterable[int] = ()) -> ValueParser:
    """A list of `item`s. If `sizes` are given, its length must be one of them."""
    allowed = set(sizes)

    def convert(value: Any) -> list[Any] | None:
        fits = is_list(value) and (not allowed or len(value) in allowed)
        return [item(entry) for entry in value] if fits else None

    return ValueParser(convert, expected, {"type": "array", "items": item.schema})


def one_or_more(item: ValueParser, expected: str) -> ValueParser:
    """A list of `item`s, or a single one, which becomes a list."""

    def convert(value: Any) -> list[Any] | None:
        if isinstance(value, Unquoted) and "," in value:  # `links: 1,3,5` without the brackets
            value = [Unquoted(part.strip()) for part in value.split(",")]
        return [item(entry) for entry in (value if is_list(value) else [value])]

    return ValueParser(convert, expected, {"anyOf": [item.schema, {"type": "array", "items": item.schema}]})


def keyed(expected: str, **fields: ValueParser) -> ValueParser:
    """A mapping with exactly these keys."""

    def convert(value: Any) -> dict[str, Any] | None:
        fits = isinstance(value, Mapping) and value.keys() == fields.keys()
        return {key: parser(value[key]) for key, parser in fields.items()} if fits else None

    properties = {key: parser.schema for key, parser in fields.items()}
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(fields),
        "additionalProperties": False,
    }
    return ValueParser(convert, expected, schema)


def by_column(item: ValueParser, expected: str) -> ValueParser:
    """A mapping from columns to `item`s. A column's name or position becomes text."""

    def convert(value: Any) -> dict[str, Any] | None:
        fits = isinstance(value, Mapping) and len(value) > 0
        return {TEXT(column): item(entry) for column, entry in value.items()} if fits else None

    return ValueParser(convert, expected, {"type": "object", "additionalProperties": item.schema})


def _lag_range(value: Any) -> range | None:
    match = _LAG_RANGE.fullmatch(value) if isinstance(value, str) else None
    first, last = map(whole(0, limits.LAG).convert, match.groups() if match else (value, value))
    return None if first is None or last is None or first > last else range(first, last + 1)


def _lags(value: Any) -> list[int] | None:
    """Rising and distinct, from numbers and ranges."""
    return sorted({lag for lags in set(_LAG_RANGES(value)) for lag in lags}) or None


def _text(value: Any) -> str | None:
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    fits = isinstance(value, str | int) and not isinstance(value, bool) and "\0" not in str(value)
    return str(value) if fits and str(value).strip() else None


def _reference(value: Any) -> Reference | None:
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    return int(value) if isinstance(value, Unquoted) and _POSITION.fullmatch(value) else _text(value)


def _flag(value: Any) -> bool | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return _FLAG_WORDS.get(value.casefold()) if isinstance(value, str) else None


def _rows(value: Any) -> Any:
    """Data given from Python, such as an array or a data frame, as it is. It is checked when it is read."""
    return None if isinstance(value, str | numbers.Real) or _holds_yaml(value) else value


def _holds_yaml(value: Any) -> bool:
    """Whether a list or a mapping is config text, and so cannot be data."""
    if isinstance(value, dict):
        return not value or any(isinstance(entry, str) or _holds_yaml(entry) for entry in value.values())
    return isinstance(value, YamlList)


TEXT = ValueParser(_text, "a name", {"type": ["string", "number"]})
FILE = ValueParser(lambda value: None if isinstance(value, int) else _text(value), "a file", {"type": "string"})
FLAG = ValueParser(_flag, "`true` or `false`", {"type": "boolean"})
ROWS = ValueParser(_rows, "an array or a data frame", {})
REFERENCE = ValueParser(_reference, "a name or a position", {"type": ["string", "integer"]})
REFERENCES = one_or_more(REFERENCE, "a list of names, positions and ranges")
_LAG_RANGE_PARSER = ValueParser(_lag_range, "steps back, as `1` or `1-3`", {"type": ["string", "integer"]})
_LAG_RANGES = one_or_more(_LAG_RANGE_PARSER, "a list of lags")
LAGS = ValueParser(_lags, "a list of lags, as `[1-3, 24]`", _LAG_RANGES.schema)
POSITIVE = number("a number above 0", exclusiveMinimum=0)
NOT_NEGATIVE = number("a number of 0 or more", minimum=0)
RATE = number("a number from 0 to below 1", minimum=0, exclusiveMaximum=1)
