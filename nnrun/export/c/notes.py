"""What a user is told once a C file is written: how to scale its numbers, its accuracy, and its memory."""

from nnrun.data.encoder import Encoder
from nnrun.errors import counted
from nnrun.export.c.source_file import CFile
from nnrun.export.c.units import Unit
from nnrun.export.difference import ACCEPTED_FRACTION

MOST_COLUMNS = 12  # whose units are listed; the file lists all


def notes_on(file: CFile, encoder: Encoder, has_data: bool) -> list[str]:
    """A line each. `has_data` is False if its rows had to be drawn."""
    inputs = encoder.inputs
    input_names = [_value_name(name, column in inputs.dates) for column, name in enumerate(inputs.names)]
    target_names = [_value_name(target.name, target.date_format is not None) for target in encoder.targets]
    return [
        *_unit_lines("Pass these inputs as:", input_names, file.units.inputs),
        *_unit_lines("These predictions come as:", target_names, file.units.targets),
        *_difference_lines(file, has_data),
        *file.footprint.sentences(),
    ]


def _value_name(name: str, is_date: bool) -> str:
    return f"'{name}' in seconds since 1970" if is_date else f"'{name}'"


def _unit_lines(heading: str, names: list[str], units: list[Unit]) -> list[str]:
    """For the columns that are not in the training file's units."""
    lines = []
    for name, unit in zip(names, units, strict=True):
        if unit.numbered:
            lines.append(f"  {name}: the category's number, from 1")
        elif unit.formula(name) != name:
            lines.append(f"  {unit.formula(name)}")
    if len(lines) > MOST_COLUMNS:
        lines[MOST_COLUMNS:] = [f"  and {len(lines) - MOST_COLUMNS:,} more, as the file's comments say"]
    return [heading, *lines] if lines else []


def _difference_lines(file: CFile, has_data: bool) -> list[str]:
    if file.sample is None:
        return []
    lines = [f"Difference from the model, on {counted(len(file.sample.raw), 'row')} {file.sample.source}:"]
    lines += [f"  '{difference.target}': {difference}." for difference in file.differences]
    if not has_data:
        lines.append("The training rows were not at hand, so drawn rows stood in. Give real ones with --data FILE.")
    if any(difference.fraction > ACCEPTED_FRACTION for difference in file.differences):
        lines.append(
            f"Warning: that is more than {ACCEPTED_FRACTION:.0%} of a target's spread. Choose a higher precision, or "
            "train with long-tailed columns in `data.log`."
        )
    return lines
