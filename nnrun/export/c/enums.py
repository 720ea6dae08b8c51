"""The enums of a C export: the index of each input, target and score, and the number of each text category."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from nnrun.data.cells import Categories, category_text
from nnrun.data.encoder import Encoder
from nnrun.errors import listing
from nnrun.export.c.literals import MAX_NAME_PART_LENGTH, comment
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


def column_enums(encoder: Encoder, prefix: str) -> list[CEnum]:
    """The enums of the inputs, the targets, the scores (if there are classes), and then each text column.

    Each constant's name holds INPUT, TARGET, SCORE or IS, which keeps it apart from the C library's.
    """
    names = _UniqueNames(prefix)
    inputs = encoder.inputs
    input_columns = [(name, inputs.categories.get(index, [])) for index, name in enumerate(inputs.names)]
    target_columns = [(target.name, target.classes) for target in encoder.targets]
    date_notes = dict.fromkeys(inputs.dates, ": seconds since 1970")

    enums = [
        _index_enum(names, "INPUT", input_columns, date_notes),
        _index_enum(names, "TARGET", target_columns, {}),
    ]
    if any(encoder.output_is_class):
        enums.append(_index_enum(names, "SCORE", [(name, []) for name in encoder.output_names()], {}))
    for position, (name, categories) in enumerate(input_columns + target_columns, 1):
        if categories and isinstance(categories[0], str):
            enums.append(_category_enum(names, name, position, categories))
    return enums


def _index_enum(names: _UniqueNames, role: str, columns: list[tuple[str, Categories]], notes: dict[int, str]) -> CEnum:
    """Such as `NET_INPUT_AGE = 0`. `notes`, by index, replace what would be said of a column's categories."""
    constants = []
    constant_names = names.claim(role, [column for column, _ in columns], first_value=0)
    for index, (name, (column, categories)) in enumerate(zip(constant_names, columns, strict=True)):
        note = _quoted(column) + notes.get(index, _categories_note(categories))
        constants.append(EnumConstant(name, index, note))
    return CEnum(f"The index of each {role.lower()}.", constants)


def _category_enum(names: _UniqueNames, column: str, position: int, categories: Categories) -> CEnum:
    """Such as `NET_COLOUR_IS_RED = 1`. `position` stands in for a column's name that C cannot spell."""
    texts = list(map(category_text, categories))
    constant_names = names.claim(f"{_spelled(column) or position}_IS", texts, first_value=1)
    constants = [
        EnumConstant(name, number, _quoted(text))
        for number, (name, text) in enumerate(zip(constant_names, texts, strict=True), 1)
    ]
    return CEnum(f"The values of {_quoted(column)}.", constants)


def _categories_note(categories: Categories) -> str:
    if not categories:
        return ""
    if isinstance(categories[0], str):
        return ": a category's number, as below"
    return f": one of {listing(map(category_text, categories))}"


def _quoted(text: str) -> str:
    return f'"{comment(text)}"'
