"""Decides whether a column of text is numbers, dates or categories, and names the cell where that is in doubt."""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from nnrun.data.cells import are_plain_numbers
from nnrun.data.formats.raw_table import MISSING, QUOTED_MARK, WORD_MARKERS, Flags, RawTable, TextColumns
from nnrun.data.formats.text_series import factorize
from nnrun.data.inference.date_spellings import ISO, read_dates
from nnrun.data.inference.number_columns import NumberReader
from nnrun.data.inference.number_spellings import plain_numbers
from nnrun.data.inference.vocabulary import ColumnTexts, Fault, Values, Vocabulary
from nnrun.data.table import Kind, ReadHints, Table, name_key
from nnrun.errors import counted, listing
from nnrun.text import quoted

_BATCH_CELLS = 2**20  # cells converted at a time, so that no temporary is as large as the table
_POINT_SAMPLE_CELLS = 20_000
_MAX_CODES = 20  # strings that spell more whole numbers than this are counts or measurements
_POSTAL_CODE = r"^\d{5,}$"
_NOTED_MARKER_FRACTION = 0.05  # of a text column's rows; fewer NAs are hardly a category

_CONFIG_REMEDY = " Or list the column under data.categorical if it holds categories, or under data.ignore."
_WRITE_DATES = "Write the dates like 2024-01-31."


class TextInference:
    """Types the text columns of one source, and remembers its decimal mark, units and date formats between batches."""

    def __init__(self, hints: ReadHints) -> None:
        self.numbers = NumberReader(hints)
        self._hints = hints
        self._hinted_formats = {name_key(name): date_format for name, date_format in hints.dates.items()}
        self._seen_formats: dict[int, str] = {}

    def fill_columns(self, table: Table, raw: RawTable, texts: TextColumns, wanted: dict[int, Kind]) -> None:
        """Set the cells, kinds, levels and faults of the columns in `texts`."""
        hints = self._hints
        self.numbers.begin_batch(texts.cells, table.names, raw.separator)
        categorical = hints.categorical_columns(table.names) - wanted.keys()
        # A string from Python was declared one, where a file has nothing but text.
        believes_strings = not hints.basic and hints.trained is None
        are_strings = believes_strings and raw.format == "array"
        text_cells = raw.string_columns if believes_strings else frozenset()
        is_open = self._fill_plain_numbers(table, texts) | are_strings | np.isin(texts.columns, list(text_cells))
        is_open |= np.isin(
            texts.columns, [*categorical, *(index for index, kind in wanted.items() if kind != "number")]
        )
        if not is_open.all() and self.numbers.decimal_mark is None:
            is_open |= self._may_mark_thousands(table, texts)
        if not is_open.any():
            return

        by_column = np.flatnonzero(is_open)[:, None] + len(texts.columns) * np.arange(table.rows)
        distinct, codes = factorize(texts.cells.gather(by_column.ravel()))
        vocabulary = Vocabulary(distinct, hints.basic)
        spelling_numbers = []
        codes_by_index = {}
        for index, column_codes in zip(texts.columns[is_open].tolist(), codes.reshape(by_column.shape), strict=True):
            column = vocabulary.column(column_codes)
            if index in categorical:
                self._fill_categorical(table, index, column)
                continue
            self._fill(table, index, column, wanted.get(index), believes_markers=are_strings)
            if (are_strings or index in text_cells) and table.kinds[index] == "number" and index not in wanted:
                spelling_numbers.append(index)
                if _are_codes(column):
                    codes_by_index[index] = column
        # Where even the measurements are strings, being one says nothing.
        has_true_numbers = table.kinds.count("number") > len(spelling_numbers)
        if codes_by_index and (has_true_numbers or len(codes_by_index) == len(spelling_numbers)):
            self._fill_codes(table, codes_by_index)

    def fill_from_levels(self, table: Table, index: int, levels: Sequence[str], wanted: Kind) -> None:
        """Turn a column of indexes into `levels` into the numbers or dates that the levels spell."""
        vocabulary = Vocabulary(pl.Series([*levels, ""]).str.strip_chars())
        codes = np.nan_to_num(table.cells[:, index], nan=len(levels)).astype(np.intp)
        self._fill(table, index, vocabulary.column(codes), wanted)

    def _fill_plain_numbers(self, table: Table, texts: TextColumns) -> Flags:
        """The quick way, which settles most columns. Returns which hold more than plain numbers and missing values."""
        width = len(texts.columns)
        columns = slice(None) if width == len(table.names) else texts.columns  # a slice is copied to faster
        batch_rows = max(1, _BATCH_CELLS // width)
        has_words = np.zeros(width, bool)
        for start in range(0, table.rows, batch_rows):
            cells = texts.cells.slice(start * width, batch_rows * width)
            values = plain_numbers(cells, self.numbers.decimal_mark).reshape(-1, width)
            table.cells[start : start + batch_rows, columns] = values
            is_word = ~np.isfinite(values) & ~has_words
            if is_word.any():
                is_word &= ~cells.is_in(MISSING).to_numpy().reshape(-1, width)
                has_words |= is_word.any(axis=0)
        return has_words

    def _may_mark_thousands(self, table: Table, texts: TextColumns) -> Flags:
        """Which columns have a point that may mark thousands, where the first cells show no decimal mark."""
        width = len(texts.columns)
        has_early_point = texts.cells.head(_POINT_SAMPLE_CELLS).str.contains(".", literal=True).any()
        batches = np.array_split(table.cells, 1 + table.cells.size // _BATCH_CELLS)
        if not (has_early_point or any((values > np.floor(values)).any() for values in batches)):
            return np.zeros(width, bool)
        has_point = texts.cells.str.contains(".", literal=True).to_numpy().reshape(-1, width)
        is_mixed = ~has_point.all(axis=0)
        return np.asarray(has_point.any(axis=0) & (is_mixed | self.numbers.expects_commas()))

    def _fill(
        self, table: Table, index: int, column: ColumnTexts, wanted: Kind | None, believes_markers: bool = False
    ) -> None:
        vocabulary = column.vocabulary
        name = table.names[index]
        found: Values | Fault | None  # None for categories
        if wanted == "text":
            found = None
        elif column.is_boolean() and (wanted == "number" or (wanted is None and not self._hints.basic)):
            found = Values(vocabulary.as_booleans[column.used])
            table.booleans[index] = dict(zip(found.by_text[column.is_present].tolist(), column.words(), strict=True))
        elif wanted is None and not vocabulary.has_digit[column.used].any():
            found = None
        elif wanted == "date" or (wanted is None and column.is_nearly_all(vocabulary.is_date_like[column.used])):
            found = self._as_dates(column, index, name, is_required=wanted is not None)
        else:
            found = self.numbers.read(column, name, is_required=wanted is not None)

        if isinstance(found, Values):
            _fill_values(table, index, column, found)
            return
        if isinstance(found, Fault):
            table.faults[index] = _fault_message(table, index, column, found) + ("" if wanted else _CONFIG_REMEDY)
        _fill_levels(table, index, column, self._markers_meant(table, index, column, wanted, believes_markers))

    def _markers_meant(
        self, table: Table, index: int, column: ColumnTexts, wanted: Kind | None, believes_markers: bool
    ) -> Collection[str]:
        """The texts such as NA that are categories in this column."""
        if self._hints.basic:
            return ()
        markers = column.markers()
        in_quotes = {marker for marker in markers if marker.startswith(QUOTED_MARK)}
        if trained := self._hints.trained:
            known = trained.markers.get(name_key(table.names[index]), ())
            return {marker for marker in in_quotes or markers if marker.removeprefix(QUOTED_MARK) in known}
        if believes_markers or in_quotes or wanted or index in table.faults:
            return markers if believes_markers else in_quotes
        for marker, count in markers.items():
            if count >= _NOTED_MARKER_FRACTION * table.rows and column.is_present.any():
                table.notes.append(
                    f"{table.source}, column '{table.names[index]}': {quoted(marker)} is read as missing, in "
                    f"{counted(count, 'row')}. If it is a category, list the column under data.categorical."
                )
        return ()

    def _fill_categorical(self, table: Table, index: int, column: ColumnTexts) -> None:
        """Keep the texts as typed, unless their numbers say as much."""
        words = column.words()
        if are_plain_numbers(word.replace(",", ".") for word in words):
            found = self.numbers.read(column, table.names[index], is_required=False)
            if isinstance(found, Values):
                _fill_values(table, index, column, found)
                return
        markers = column.markers()
        in_quotes = [marker for marker in markers if marker.startswith(QUOTED_MARK)]
        _fill_levels(table, index, column, in_quotes or markers)
        if markers and not in_quotes:
            table.notes.append(
                f"{table.source}, column '{table.names[index]}': {listing(map(quoted, markers))} is read as a "
                "category, since the column is under data.categorical. For a missing value, leave the cell empty."
            )

    def _fill_codes(self, table: Table, columns: dict[int, ColumnTexts]) -> None:
        """Strings of digits stay strings. As a nominal's levels they keep the order of their numbers."""
        for index, column in columns.items():
            words = column.words()
            order = sorted(range(len(words)), key=lambda level: (float(words[level]), words[level]))
            indexes = np.full(len(column.used), np.nan)
            indexes[column.is_present] = np.argsort(order)
            table.cells[:, index] = indexes[column.codes]
            table.kinds[index] = "nominal"
            table.levels[index] = [words[level] for level in order]
        names = listing(repr(table.names[index]) for index in columns)
        table.notes.append(
            f"{table.source}: the strings of digits in {names} are read as categories. Convert any that are numbers."
        )

    def _as_dates(self, column: ColumnTexts, index: int, name: str, is_required: bool) -> Values | Fault | None:
        seen_format = self._seen_formats.get(index)
        known_format = seen_format or self._hinted_formats.get(name_key(name))
        present = np.flatnonzero(column.is_present)
        texts = column.texts.gather(present)
        dates = read_dates(texts, known_format, is_binding=bool(seen_format), basic=self._hints.basic)
        seconds = np.full(len(column.used), np.nan)
        seconds[present] = dates.seconds
        if (is_stray := column.is_present & np.isnan(seconds)).any():
            if is_required or column.is_nearly_all(~np.isnan(seconds)):
                return Fault(is_stray, "is not a date", "Write it like 2024-01-31, or leave the cell empty.")
            return None
        if dates.is_doubtful is not None:
            is_at_fault = np.zeros(len(seconds), bool)
            is_at_fault[present] = dates.is_doubtful
            return Fault(is_at_fault, dates.doubt, _WRITE_DATES)
        if dates.format != ISO:
            self._seen_formats[index] = dates.format
        return Values(seconds, dates.format)


def _are_codes(column: ColumnTexts) -> bool:
    """Whether strings of whole numbers name things, and do not count them."""
    texts = column.texts.filter(column.is_present)
    has_markers = (column.texts.filter(~column.is_present) != "").any()  # which is why a parser left them as strings
    if has_markers or texts.is_empty() or not texts.str.contains(r"^-?[0-9]+$").all():
        return False
    recur = 2 * len(texts) <= column.counts[column.is_present].sum()
    are_postal = texts.str.contains(_POSTAL_CODE).all() and texts.str.len_bytes().n_unique() == 1
    return bool(texts.str.contains(r"^0\d").any() or (recur and (len(texts) <= _MAX_CODES or are_postal)))


def _fill_values(table: Table, index: int, column: ColumnTexts, found: Values) -> None:
    table.cells[:, index] = found.by_text[column.codes]
    if found.unit:
        table.conventions.units[name_key(table.names[index])] = found.unit
    if found.date_format is not None:
        table.kinds[index] = "date"
        table.date_formats[index] = found.date_format


def _fill_levels(table: Table, index: int, column: ColumnTexts, markers: Collection[str]) -> None:
    """`markers` are the texts that count as categories, though elsewhere they mark a missing value."""
    is_level = ~column.vocabulary.is_missing[column.used]
    if markers:
        is_level |= column.texts.is_in(list(markers)).to_numpy()
    levels = column.vocabulary.levels[column.used[is_level]].tolist()
    if markers:
        table.conventions.markers[name_key(table.names[index])] = sorted(WORD_MARKERS.intersection(levels))
    table.kinds[index] = "text"
    table.levels[index] = levels
    table.cells[:, index] = np.where(is_level, is_level.cumsum() - 1, np.nan)[column.codes]


def _fault_message(table: Table, index: int, column: ColumnTexts, fault: Fault) -> str:
    """It names the first cell at fault, and counts them all."""
    is_at_fault = fault.is_at_fault[column.codes]
    row = int(is_at_fault.argmax())
    count = int(is_at_fault.sum())
    others = f" The column has {count:,} such cells." if count > 1 else ""
    text = column.texts[int(column.codes[row])]
    return f"{table.place(row, index)}: {quoted(text)} {fault.problem}.{others} {fault.remedy}"
