"""What a user should know of a newly fitted encoder, as sentences."""

from collections.abc import Iterator

import numpy as np

from nnrun.data import cells
from nnrun.data.cells import Categories
from nnrun.data.dataset import Rows
from nnrun.data.encoder import Encoder
from nnrun.data.inputs import InputEncoder
from nnrun.data.table import name_key
from nnrun.data.targets import Target
from nnrun.data.wild_rows import REMEDY, WildCells, describe_cells
from nnrun.errors import counted, listing

MOST_WILD_COLUMNS = 5  # that get a sentence each
LEAST_ROWS_OF_TWO_VALUES = 10  # fewer may hold only two values by chance


def describe_encoder(encoder: Encoder, train: Rows) -> Iterator[str]:
    inputs = encoder.inputs
    if unused := [name for name, is_used in zip(inputs.names, inputs.is_used, strict=True) if not is_used]:
        yield f"Constant or empty in the training rows, and so without effect: {listing(unused)}."
    yield from _wild_inputs(inputs, train)
    for column in inputs.text_columns:
        yield from _spellings(inputs.names[column], inputs.categories[column])
    for target in encoder.targets:
        yield from _spellings(target.name, target.classes)
        yield from _target_notes(target, train)
        if inputs.monotonic and len(target.classes or ()) == 2:  # `low` sorts after `high`
            yield (
                f"In `data.monotonic`, `increasing` means that '{target.name}' grows more likely to be "
                f"'{target.class_names[1]}', and less likely to be '{target.class_names[0]}'."
            )


def _wild_inputs(inputs: InputEncoder, train: Rows) -> Iterator[str]:
    columns = sorted(inputs.gap_fences)
    for column in columns[:MOST_WILD_COLUMNS]:
        (index,) = cells.require(train.features, [inputs.names[column]])
        is_wild = inputs.fences[column].exclude(cells.numbers(train.features, index))
        where = describe_cells(train, WildCells(train.features, inputs.names[column], is_wild))
        yield f"Took {counted(int(is_wild.sum()), 'wild value')} as missing: {where}. {REMEDY}"
    if others := columns[MOST_WILD_COLUMNS:]:
        yield f"Wild values were also taken as missing in: {listing(inputs.names[column] for column in others)}."


def _spellings(name: str, categories: Categories) -> Iterator[str]:
    first_spellings: dict[str, str] = {}
    for category in map(cells.category_text, categories):
        first = first_spellings.setdefault(name_key(category), category)
        if first != category:
            yield (
                f"In column '{name}', '{first}' and '{category}' differ only in letter case, and count as two "
                "categories. If they are one, spell them alike."
            )
            return


def _target_notes(target: Target, train: Rows) -> Iterator[str]:
    truth = target.truth(train.labels)
    if target.classes:
        counts = np.bincount(truth.astype(np.int64), minlength=len(target.classes))
        if absent := [label for label, count in zip(target.class_names, counts, strict=True) if not count]:
            yield f"No training row of '{target.name}' is {listing(map(repr, absent))}, so the model cannot learn that."
        return
    values = np.unique(truth[~target.fences.exclude(truth)])
    if len(values) == 2 and len(truth) >= LEAST_ROWS_OF_TWO_VALUES and target.date_format is None:
        yield (
            f"The target '{target.name}' holds only {values[0]:g} and {values[1]:g}, and is fitted as a number: "
            "this is a regression. For two classes, list it in `data.categorical`."
        )
