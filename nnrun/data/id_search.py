"""Finds the columns of ids that a table of inputs and a table of targets share, and tells them from measurements."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from nnrun.data.formats.raw_table import MISSING, RawTable
from nnrun.data.raw_columns import are_mostly_numbers, column_texts
from nnrun.data.table import name_key
from nnrun.errors import DataError, listing

# Of the smaller table's ids, the fraction that must be in the other. Whole-number measurements that are nearly
# unique share at most a fifth of their values by chance.
MIN_MATCHED = 0.5
_MIN_DISTINCT = 0.9  # of the cells; ids with a few repeats are still ids, so that the repeats are reported
_MIN_SERIAL_IDS = 10  # fewer measurements may lie close together by chance
_MAX_SERIAL_DIGITS = 40  # as many as a 128-bit number has
_SAMPLED_ROWS = 200  # enough to rule out most columns without reading them whole
_SEARCHED_COLUMNS = 20  # from each end of a wide table. Between them, only a column named like an id is tried.
_ID_SUFFIX = re.compile(r"(?i:(^|[\W_])(id|uuid|key|barcode))$|[a-z](Id|ID)$")
_ID_NAME = re.compile(r"(sample|patient|subject|participant|specimen|record)[\W_]?(id|no|nr|number|name)?|index")
_UNNAMED = re.compile(r"c\d+|unnamed: \d+")  # as nnrun and pandas call a column with no name
_WHOLE_NUMBER = re.compile(r"-?\d+(\.0)?")


def is_id_name(name: str) -> bool:
    """Such as `id`, `order_id`, `SampleID` or `patient`, but not `acid`."""
    return bool(_ID_SUFFIX.search(name) or _ID_NAME.fullmatch(name_key(name)))


def _are_nearly_unique(texts: list[str]) -> bool:
    present = [text for text in texts if text not in MISSING]
    distinct = len(set(present))
    has_one_repeat = distinct == len(present) - 1 > 2
    return 2 * len(present) > len(texts) and (distinct >= _MIN_DISTINCT * len(present) or has_one_repeat)


@dataclass(frozen=True, eq=False)
class IdColumn:
    """A column that may hold ids. It is read only as far as a question needs."""

    raw: RawTable
    position: int | None  # None for ids that are not among the cells, such as a pandas index
    name: str
    given: list[str] | None = None  # the ids, where `raw` lacks them or may have rounded them

    @cached_property
    def ids(self) -> list[str]:
        """By row, as typed."""
        return self._texts(None)

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.ids) - MISSING

    @cached_property
    def _head(self) -> list[str]:
        return self._texts(_SAMPLED_ROWS)

    def _texts(self, rows: int | None) -> list[str]:
        if self.given is not None:
            return self.given[:rows]
        assert self.position is not None
        return column_texts(self.raw, self.position, rows)

    @cached_property
    def is_numeric(self) -> bool:
        return are_mostly_numbers(self._head)

    @cached_property
    def has_fractions(self) -> bool:
        whole = sum(_WHOLE_NUMBER.fullmatch(text) is not None or text in MISSING for text in self._head)
        return self.is_numeric and 2 * whole <= len(self._head)

    @cached_property
    def is_nearly_unique(self) -> bool:
        return _are_nearly_unique(self._head) and _are_nearly_unique(self.ids)

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.ids)

    @property
    def looks_like_ids(self) -> bool:
        return not self.has_fractions and self.is_nearly_unique

    @property
    def is_named_as_id(self) -> bool:
        return is_id_name(self.name)

    @property
    def is_unnamed(self) -> bool:
        return _UNNAMED.fullmatch(name_key(self.name)) is not None

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it runs 0, 1, 2, ... or 1, 2, 3, ..."""
        start = 0 if self._head[:1] == ["0"] else 1
        return all(text == str(number) for number, text in enumerate(self.ids, start))

    @property
    def is_serial(self) -> bool:
        """Whether its whole numbers fill most of their range, as measurements that never repeat do not."""
        numbers = [int(text) for text in self.distinct if text.isdecimal() and len(text) <= _MAX_SERIAL_DIGITS]
        return len(numbers) >= _MIN_SERIAL_IDS and max(numbers) - min(numbers) < 2 * len(numbers)

    def place(self) -> str:
        return f"{self.raw.source}, column '{self.name}'"


class Evidence(IntEnum):
    """How surely two columns are the ids that pair the rows. The highest wins."""

    NONE = 0
    ROW_NUMBERS = 1  # both only count their rows, as any two files may
    MISMATCHED = 2  # they look like ids, but few are in both
    NUMBERED_IDS = 3  # they count their rows, under a name such as `id`
    OTHER_NAMES = 4  # the same values under different names
    SAME_NAME = 5


@dataclass(frozen=True, eq=False)
class IdPair:
    inputs: IdColumn
    targets: IdColumn

    @cached_property
    def matched(self) -> int:
        return len(self.inputs.distinct & self.targets.distinct)

    @property
    def is_matched(self) -> bool:
        smaller = min(len(self.inputs.distinct), len(self.targets.distinct))
        return self.matched > 0 and self.matched >= MIN_MATCHED * smaller

    @property
    def is_in_order(self) -> bool:
        return self.inputs.ids == self.targets.ids

    @property
    def is_unique(self) -> bool:
        return self.inputs.is_unique and self.targets.is_unique

    @property
    def matches_loosely(self) -> bool:
        """Whether most would match but for letter case, punctuation and zeros in front."""
        ours = set(map(_loose, self.inputs.distinct))
        theirs = set(map(_loose, self.targets.distinct))
        return len(ours & theirs) > MIN_MATCHED * min(len(ours), len(theirs))

    def rows_by_id(self) -> dict[int, int]:
        """For each row of inputs whose id is in the targets, the row there."""
        target_rows = {text: row for row, text in enumerate(self.targets.ids)}
        return {row: target_rows[text] for row, text in enumerate(self.inputs.ids) if text in target_rows}


def _loose(text: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)|[\W_]", "", text.casefold().removesuffix(".0"))


@dataclass(frozen=True, eq=False)
class Candidates:
    """The columns of one table that could be its ids."""

    raw: RawTable
    excluded: frozenset[int] = frozenset()  # the columns to predict
    exact: Mapping[int, list[str]] = field(default_factory=dict)  # whole numbers that a float cannot hold, by column
    index: IdColumn | None = None  # a named pandas index

    def column(self, position: int) -> IdColumn:
        return IdColumn(self.raw, position, self.raw.names[position], self.exact.get(position))

    @cached_property
    def columns(self) -> list[IdColumn]:
        found = [self.index] if self.index else []
        positions = range(len(self.raw.names))
        is_bare_array = not self.raw.has_header and self.raw.texts is None and not self.raw.declared
        if len(positions) == 1 or is_bare_array:
            return found
        ends = {*positions[:_SEARCHED_COLUMNS], *positions[-_SEARCHED_COLUMNS:]}
        searched = ends | {position for position in positions if is_id_name(self.raw.names[position])}
        return [*map(self.column, sorted(searched - self.excluded)), *found]


def find_ids(inputs: list[IdColumn], targets: list[IdColumn]) -> tuple[Evidence, IdPair | None]:
    """The pair of columns that is most surely the ids. Two that are as sure, and disagree, are an error."""
    rated = list(_rated_pairs(inputs, targets))
    best = max((evidence for evidence, _ in rated), default=Evidence.NONE)
    if best == Evidence.NONE:
        return best, None
    pairs = [pair for evidence, pair in rated if evidence == best]
    pairs = [pair for pair in pairs if pair.is_unique] or pairs
    pairs = [pair for pair in pairs if pair.targets.is_named_as_id] or pairs
    pairs = [pair for pair in pairs if not pair.targets.is_numeric] or pairs
    first = pairs[0]
    if best > Evidence.MISMATCHED and any(pair.rows_by_id() != first.rows_by_id() for pair in pairs[1:]):
        names = listing(dict.fromkeys(repr(pair.inputs.name) for pair in pairs))
        raise DataError(
            f"{first.inputs.raw.source} and {first.targets.raw.source}: the columns {names} could each be the id, "
            "and pair the rows differently. Name one in `data.id`, or take the others out of the targets."
        )
    return best, first


def _rated_pairs(inputs: list[IdColumn], targets: list[IdColumn]) -> Iterator[tuple[Evidence, IdPair]]:
    input_names = {name_key(column.name) for column in inputs}
    repeats_the_inputs = all(name_key(name) in input_names for column in targets[:1] for name in column.raw.names)
    for target in targets:
        for column in inputs:
            pair = IdPair(column, target)
            if name_key(column.name) == name_key(target.name) and not target.is_unnamed:
                yield _rate_same_name(pair, repeats_the_inputs and target.position is not None), pair
            elif target.looks_like_ids and column.looks_like_ids:
                yield _rate_other_names(pair), pair


def _rate_same_name(pair: IdPair, repeats_the_inputs: bool) -> Evidence:
    """`repeats_the_inputs` is true for an autoencoder, all of whose targets are columns of the inputs too."""
    inputs = pair.inputs
    targets = pair.targets
    is_named = targets.is_named_as_id
    if not (is_named or inputs.is_nearly_unique or targets.is_nearly_unique):
        return Evidence.NONE
    if pair.is_in_order:
        is_measurement = targets.has_fractions or (targets.is_numeric and repeats_the_inputs)
        is_id = targets.is_nearly_unique if is_named else pair.is_unique and not is_measurement
        return _matched_evidence(pair, Evidence.SAME_NAME) if is_id else Evidence.NONE
    if is_named or not (inputs.is_numeric and targets.is_numeric):
        if pair.is_matched:
            return _matched_evidence(pair, Evidence.SAME_NAME)
        return Evidence.NONE if inputs.has_fractions and targets.has_fractions else Evidence.MISMATCHED
    return _rate_same_named_numbers(pair)


def _rate_same_named_numbers(pair: IdPair) -> Evidence:
    """Only the values tell these from measurements. One column at least is nearly unique."""
    inputs = pair.inputs
    targets = pair.targets
    if not (inputs.is_nearly_unique and targets.is_nearly_unique):
        is_subset = pair.matched == min(len(inputs.distinct), len(targets.distinct)) > 1
        return Evidence.SAME_NAME if is_subset else Evidence.NONE  # ids with many repeats, which are reported
    if pair.is_matched:
        return _matched_evidence(pair, Evidence.SAME_NAME)
    if inputs.has_fractions or targets.has_fractions:
        return Evidence.NONE
    are_ids = (inputs.is_serial and targets.is_serial) or pair.matches_loosely
    return Evidence.MISMATCHED if are_ids else Evidence.NONE


def _rate_other_names(pair: IdPair) -> Evidence:
    inputs = pair.inputs
    targets = pair.targets
    is_one_named = inputs.is_named_as_id or targets.is_named_as_id
    are_both_named = inputs.is_named_as_id and targets.is_named_as_id
    are_numbers = inputs.is_numeric and targets.is_numeric
    if not pair.is_matched:
        are_alike = not are_numbers and (pair.matched > 1 or pair.matches_loosely)
        return Evidence.MISMATCHED if are_both_named or are_alike else Evidence.NONE
    if not are_numbers or are_both_named:
        return _matched_evidence(pair, Evidence.OTHER_NAMES)
    if inputs.counts_rows and targets.counts_rows:
        is_label = is_one_named or targets.is_unnamed
        return Evidence.ROW_NUMBERS if is_label and pair.is_in_order else Evidence.NONE
    if targets.is_named_as_id or (inputs.is_unnamed and targets.is_unnamed and inputs.position == targets.position):
        return Evidence.OTHER_NAMES
    # Any two rankings hold the same numbers, and a target may be a copy of an input.
    could_be_ranks = {"1", "2"} <= targets.distinct
    if could_be_ranks or (pair.is_in_order and not is_one_named) or not pair.is_unique:
        return Evidence.NONE
    return Evidence.OTHER_NAMES


def _matched_evidence(pair: IdPair, evidence: Evidence) -> Evidence:
    """Columns that only count the rows match in any two files, so other ids come before them."""
    if not (pair.inputs.counts_rows and pair.targets.counts_rows):
        return evidence
    return Evidence.NUMBERED_IDS if pair.targets.is_named_as_id else Evidence.ROW_NUMBERS
