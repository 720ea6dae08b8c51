"""The attribute declarations of an ARFF file."""

import re
from collections.abc import Iterator

from nnrun.data.formats.arff_dates import strftime_format
from nnrun.data.formats.raw_table import DeclaredType, check_size
from nnrun.data.table import Kind
from nnrun.errors import DataError
from nnrun.text import quoted

# A quoted value, a comment, a brace, a bare value, or a quote that never closes.
# Only commas, and spaces and control characters of ASCII, stand between them.
TOKEN = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*|['"]"""
_TOKEN = re.compile(TOKEN)
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))")  # a character's number in octal, or a letter
_ESCAPED_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "string": "text",
    "date": "date",
}
_DEFAULT_DATE = "yyyy-MM-dd'T'HH:mm:ss"

Attribute = tuple[str, DeclaredType]  # its name and its type, with a date's format as Java writes it


def unquote(token: str) -> str:
    """A token's text, without its quotes and escapes."""
    token = token.replace("\xa0", " ")  # as in a CSV file
    return _ESCAPE.sub(_unescape, token[1:-1]) if token[0] in "'\"" else token


def _unescape(escape: re.Match[str]) -> str:
    octal, letter = escape.groups()
    return chr(int(octal, 8)) if octal else _ESCAPED_LETTERS.get(letter, letter)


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
    if len(tokens) > 4 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens = tokens[:-3]  # the attribute's weight, which only some of Weka's learners use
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
    strftime_format(pattern, place)  # refuses a field that is not read
    return unquote(tokens[0]), DeclaredType(kind, date_format=pattern)
