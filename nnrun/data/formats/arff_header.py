"""The attribute declarations of an ARFF file."""

import re
from collections.abc import Iterator

from nnrun.data.formats.raw_table import DeclaredType, check_size
from nnrun.data.table import Kind
from nnrun.errors import DataError
from nnrun.text import quoted

# A quoted value, a comment, a brace, a bare value, or a quote that never closes. Commas count as spaces.
TOKEN = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}'"][^\s,{}]*|['"]"""
_TOKEN = re.compile(TOKEN)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "string": "text",
    "date": "date",
}
# Fields of Java's SimpleDateFormat as strftime writes them. One letter stands for a run of any other length.
_JAVA_FIELDS = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%3f",
    "a": "%p",
    "EEEE": "%A",
    "E": "%a",
    "Z": "%z",
    "X": "%#z",
    "z": "%Z",
}
_DEFAULT_DATE = "yyyy-MM-dd'T'HH:mm:ss"

Attribute = tuple[str, DeclaredType]  # its name and its type


def unquote(token: str) -> str:
    """A token's text, without its quotes and escapes."""
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def read_header(blocks: Iterator[bytes], source: str) -> tuple[list[Attribute], bytes, int]:
    """The attributes, what is left of the block that holds `@data`, and the number of its first line."""
    attributes: list[Attribute] = []
    line = 0
    for block in blocks:
        end = 0
        while end < len(block):
            start = end
            end = block.index(b"\n", start) + 1
            line += 1
            tokens = [token for token in _TOKEN.findall(block[start:end].decode()) if token[0] != "%"]
            if not tokens:
                continue
            keyword = tokens[0].lower()
            if keyword == "@attribute":
                attributes.append(_attribute(tokens[1:], f"{source}, line {line}"))
                check_size(source, 0, len(attributes))
            elif keyword == "@data" and attributes and len(tokens) == 1:
                return attributes, block[end:], line + 1
            elif keyword != "@relation":
                raise DataError(
                    f"{source}, line {line}: {quoted(tokens[0])} is out of place. An ARFF file has "
                    "@relation, then one @attribute a line, then @data on a line of its own."
                )
    raise DataError(f"{source}, line {line}: the file ends with no @data line. Add one above the rows.")


def _attribute(tokens: list[str], place: str) -> Attribute:
    if "'" in tokens or '"' in tokens:
        raise DataError(f"{place}: a quote opens and never closes. Close it or remove it.")
    if len(tokens) > 2 and tokens[1] == "{" and tokens[-1] == "}":
        levels = tuple(dict.fromkeys(map(unquote, tokens[2:-1])))
        return unquote(tokens[0]), DeclaredType("nominal", levels)
    kind = _KINDS.get(tokens[1].lower()) if len(tokens) > 1 else None
    if kind is None:
        raise DataError(
            f"{place}: the attribute has no type that nnrun reads. Write @attribute NAME, in quotes if it "
            "has spaces, then numeric, string, date or {value, value, ...}."
        )
    if kind != "date":
        return unquote(tokens[0]), DeclaredType(kind)
    pattern = " ".join(map(unquote, tokens[2:])) or _DEFAULT_DATE
    return unquote(tokens[0]), DeclaredType(kind, date_format=_strftime_format(pattern, place))


def _strftime_format(pattern: str, place: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat."""

    def translate(match: re.Match[str]) -> str:
        if match[2] is None:
            return (match[1] or match[0][0]).replace("%", "%%")
        if field := _JAVA_FIELDS.get(match[0]) or _JAVA_FIELDS.get(match[2]):
            return field
        raise DataError(f"{place}: nnrun does not read {quoted(match[0])} in a date format. Use yyyy-MM-dd.")

    return re.sub(r"'([^']*)'|([A-Za-z])\2*|%", translate, pattern)
