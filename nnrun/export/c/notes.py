"""What a user is told once a C file is written: how to scale its numbers, its accuracy, and its memory."""

from nnrun.errors import counted, listing
from nnrun.export.c.columns import CallerColumn
from nnrun.export.c.source_file import CFile
from nnrun.export.difference import ACCEPTED_FRACTION

MOST_COLUMNS = 12  # whose units are listed; the file lists all


def notes_on(file: CFile, has_data: bool) -> list[str]:
    """A line each. `has_data` is False if its rows had to be drawn."""
    return [
        *_state_lines(file),
        *_unit_lines("Pass these inputs as:", file.inputs),
        *_unit_lines("These predictions come as:", file.targets),
        *_difference_lines(file, has_data),
        *file.footprint.sentences(),
    ]


def _state_lines(file: CFile) -> list[str]:
    if file.state is None:
        return []
    names = listing([repr(column.name) for column in file.inputs])
    return [
        f"Call {file.name}_init, and then {file.name}_step at each step of time, with {names}. "
        f"The first prediction comes after {counted(file.state.longest, 'step')}."
    ]


def _unit_lines(heading: str, columns: list[CallerColumn]) -> list[str]:
    """For the columns that are not in the training file's units."""
    lines = []
    for column in columns:
        name = f"'{column.name}' in seconds since 1970" if column.is_date else f"'{column.name}'"
        unit = column.unit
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
    horizon = " one step ahead" if file.state else ""
    lines = [f"Difference from the model{horizon}, on {counted(len(file.sample.raw), 'row')} {file.sample.source}:"]
    lines += [f"  '{difference.target}': {difference}." for difference in file.differences]
    if not has_data:
        lines.append("The training rows were not at hand, so drawn rows stood in. Give real ones with --data FILE.")
    if any(difference.fraction > ACCEPTED_FRACTION for difference in file.differences):
        lines.append(
            f"Warning: that is more than {ACCEPTED_FRACTION:.0%} of a target's spread. Choose a higher precision, or "
            "train with long-tailed columns in `data.log`."
        )
    return lines
