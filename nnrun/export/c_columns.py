"""The named constants of a C export: where each column stands, and the number of each text category."""

from dataclasses import dataclass

from nnrun.data.cells import Categories, category_text
from nnrun.data.encoder import Encoder
from nnrun.errors import listing
from nnrun.export.c_text import Constants, comment, word


@dataclass(frozen=True)
class Constant:
    name: str
    value: int
    note: str  # safe in a comment


@dataclass(frozen=True)
class Enumeration:
    title: str  # safe in a comment
    constants: list[Constant]


def enumerations(encoder: Encoder, prefix: str) -> list[Enumeration]:
    """Each name holds INPUT, TARGET, SCORE or IS, which keeps it apart from the C library's."""
    names, inputs, targets = Constants(prefix), encoder.inputs, encoder.targets
    input_columns = [(name, inputs.categories.get(at, [])) for at, name in enumerate(inputs.names)]
    target_columns = [(target.name, target.classes) for target in targets]
    dates = dict.fromkeys(inputs.dates, ": seconds since 1970")
    found = [
        _positions(names, "INPUT", input_columns, dates),
        _positions(names, "TARGET", target_columns, {}),
    ]
    if any(encoder.output_is_class):
        found.append(_positions(names, "SCORE", [(name, []) for name in encoder.output_names()], {}))
    return found + [
        _categories(names, name, position, categories)
        for position, (name, categories) in enumerate(input_columns + target_columns, 1)
        if categories and isinstance(categories[0], str)
    ]


def _positions(
    names: Constants, kind: str, columns: list[tuple[str, Categories]], notes: dict[int, str]
) -> Enumeration:
    constants = [
        Constant(names.claim(f"{kind}_{word(name, at + 1)}"), at, _quoted(name) + notes.get(at, _holds(held)))
        for at, (name, held) in enumerate(columns)
    ]
    return Enumeration(f"The index of each {kind.lower()}.", constants)


def _categories(names: Constants, column: str, position: int, categories: Categories) -> Enumeration:
    constants = [
        Constant(names.claim(f"{word(column, position)}_IS_{word(text, number)}"), number, _quoted(text))
        for number, text in enumerate(map(category_text, categories), 1)
    ]
    return Enumeration(f"The values of {_quoted(column)}.", constants)


def _holds(categories: Categories) -> str:
    if not categories:
        return ""
    if isinstance(categories[0], str):
        return ": a category's number, as below"
    return f": one of {listing(map(category_text, categories))}"


def _quoted(text: str) -> str:
    return f'"{comment(text)}"'
