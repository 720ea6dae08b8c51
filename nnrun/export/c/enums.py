"""The enums of a C export: the index of each input, target and score, and the number of each text category."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from nnrun.data.cells import Categories, category_text
from nnrun.data.encoder import Encoder
from nnrun.errors import listing
from nnrun.export.c.columns import CallerColumn, model_columns, target_columns
from nnrun.export.c.literals import MAX_NAME_PART_LENGTH, comment
from nnrun.export.c.units import Unit, Units, column_units
from nnrun.export.choices import Precision
from nnrun.export.conventions import ascii_name

_SIGN_WORDS = {
    r"(?<![^\W_])[-\u2212](?=[\d.])|[-\u2212](?=\W*$)": "MINUS",  # but not the hyphen of 10-19
    r"\.(?=\d)": "POINT",
    r"(?<=\d),(?=\d)": "COMMA",
    r"\+": "PLUS",
    "<=|\u2264": "LE",
    ">=|\u2265": "GE",
    "<": "LT",
    ">": "GT",
    "!=|\u2260|\u00ac": "NOT",
    "%": "PERCENT",
}


@dataclass(frozen=True)
class EnumConstant:
    name: str
    value: int
    note: str  # safe in a comment
    unit: Unit | None = None  # of the index of a number


@dataclass(frozen=True)
class CEnum:
    title: str  # safe in a comment
    constants: list[EnumConstant]


class _UniqueNames:
    """Gives out names that start with `prefix`, and that cannot be taken for another constant's."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._taken: set[str] = set()

    def claim(self, stem: str, texts: Sequence[str], first_value: int) -> list[str]:
        """The names of one enum's constants.

        A name that has lost letters of its text, or that two texts share, ends in its value, as in `_AT_3`.
        """
        parts = [_spelled(text) for text in texts]
        uses = Counter(parts)
        names = []
        for value, (text, part) in enumerate(zip(texts, parts, strict=True), first_value):
            is_clear = uses[part] == 1 and _has_all_letters(text, part)
            name = f"{stem}_{part}" if is_clear else "_".join(filter(None, [stem, part, f"AT_{value}"]))
            while name in self._taken:
                name += f"_AT_{value}"
            self._taken.add(name)
            names.append(f"{self._prefix}_{name}")
        return names


def _spelled(text: str) -> str:
    """`text` in capitals, with words for the signs that change its meaning: -1.5 is MINUS_1_POINT_5."""
    for sign, word in _SIGN_WORDS.items():
        text = re.sub(sign, f" {word} ", text)
    return ascii_name(text)[:MAX_NAME_PART_LENGTH].rstrip("_").upper()


def _has_all_letters(text: str, part: str) -> bool:
    letters = [character for character in text if character.isalnum()]
    return 0 < len(part) < MAX_NAME_PART_LENGTH - 1 and all(map(ascii_name, letters))


def _note(column: CallerColumn) -> str:
    """What its number means."""
    name = _quoted(column.name)
    if column.is_numbered:
        return f"{name}: a category's number, as below"
    if column.categories:
        return f"{name}: one of {listing(map(category_text, column.categories))}"
    return f"{name}: {column.unit.formula('seconds since 1970')}" if column.is_date else column.unit.formula(name)


def column_enums(
    encoder: Encoder, prefix: str, units: Units | None = None, inputs: list[CallerColumn] | None = None
) -> list[CEnum]:
    """The enums of the inputs, the targets, the scores (if there are classes), and then each numbered column.

    Each constant's name holds INPUT, TARGET, SCORE or IS, which keeps it apart from the C library's.
    """
    units = units or column_units(encoder, Precision.DOUBLE)
    inputs = inputs or model_columns(encoder, units)
    targets = target_columns(encoder, units)
    names = _UniqueNames(prefix)
    enums = [_index_enum(names, "INPUT", inputs), _index_enum(names, "TARGET", targets)]
    if any(encoder.output_is_class):
        scores = zip(encoder.output_names(), units.of_scores(encoder.targets), strict=True)
        enums.append(_index_enum(names, "SCORE", [CallerColumn(name, [], unit) for name, unit in scores]))
    # With lags, a target may be an input too.
    for position, column in enumerate(inputs + [target for target in targets if target not in inputs], 1):
        if column.is_numbered:
            enums.append(_category_enum(names, column.name, position, column.categories))
    return enums


def _index_enum(names: _UniqueNames, role: str, columns: list[CallerColumn]) -> CEnum:
    """Such as `NET_INPUT_AGE = 0`."""
    constant_names = names.claim(role, [column.name for column in columns], first_value=0)
    constants = [
        EnumConstant(name, index, _note(column), None if column.categories else column.unit)
        for index, (name, column) in enumerate(zip(constant_names, columns, strict=True))
    ]
    return CEnum(f"The index of each {role.lower()}, and what its number is.", constants)


def _category_enum(names: _UniqueNames, column: str, position: int, categories: Categories) -> CEnum:
    """Such as `NET_COLOUR_IS_RED = 1`. `position` stands in for a column's name that C cannot spell."""
    texts = list(map(category_text, categories))
    constant_names = names.claim(f"{_spelled(column) or position}_IS", texts, first_value=1)
    constants = [
        EnumConstant(name, number, _quoted(text))
        for number, (name, text) in enumerate(zip(constant_names, texts, strict=True), 1)
    ]
    return CEnum(f"The values of {_quoted(column)}.", constants)


def _quoted(text: str) -> str:
    return f'"{comment(text)}"'
