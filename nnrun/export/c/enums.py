"""The enums of a C export: the index of each input, target and score, and the number of each text category."""

from dataclasses import dataclass

from nnrun.data.cells import Categories, category_text
from nnrun.data.encoder import Encoder
from nnrun.errors import listing
from nnrun.export.c.literals import comment, name_part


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
    """Gives out names that start with `prefix`. A name that is taken gets `_2`, `_3` and so on."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._uses: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}_{self._uses[wanted]}"
        self._uses[name] = 1
        return f"{self._prefix}_{name}"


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
    for index, (column, categories) in enumerate(columns):
        name = names.claim(f"{role}_{name_part(column, index + 1)}")
        note = _quoted(column) + notes.get(index, _categories_note(categories))
        constants.append(EnumConstant(name, index, note))
    return CEnum(f"The index of each {role.lower()}.", constants)


def _category_enum(names: _UniqueNames, column: str, position: int, categories: Categories) -> CEnum:
    """Such as `NET_COLOUR_IS_RED = 1`. `position` stands in for a column's name that C cannot spell."""
    constants = []
    for number, text in enumerate(map(category_text, categories), 1):
        name = names.claim(f"{name_part(column, position)}_IS_{name_part(text, number)}")
        constants.append(EnumConstant(name, number, _quoted(text)))
    return CEnum(f"The values of {_quoted(column)}.", constants)


def _categories_note(categories: Categories) -> str:
    if not categories:
        return ""
    if isinstance(categories[0], str):
        return ": a category's number, as below"
    return f": one of {listing(map(category_text, categories))}"


def _quoted(text: str) -> str:
    return f'"{comment(text)}"'
