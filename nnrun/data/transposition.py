"""Turns a source whose samples are columns into a raw table with a sample in each row, before types are inferred."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from nnrun.data.after_fork import require_polars
from nnrun.data.formats.column_names import distinct_names, headerless_names
from nnrun.data.formats.raw_table import MISSING, RawTable, TextColumns, check_size
from nnrun.data.raw_columns import are_mostly_numbers, column_texts, is_number
from nnrun.data.table import ReadHints, name_key
from nnrun.errors import DataError, counted, listing

if TYPE_CHECKING:
    import polars as pl

RawReader = Callable[[ReadHints], RawTable]

_SOURCE_SUFFIX = " (transposed)"  # after the file's name, since the rows that a message counts are its columns
_SAMPLED_ROWS = 100  # enough to tell a column of words from one of numbers
_SEARCHED_ROWS = 100_000  # for names in the first column: more than a table has genes, and still quick on a long file
_MAX_ANNOTATIONS = 10  # columns of words, such as a gene's description, between the names and the samples


def samples_in_rows(read: RawReader, hints: ReadHints) -> RawTable:
    """What `read` gives, transposed if the hints say so or the model's columns run down its first column."""
    if hints.transpose:
        return transposed(read(_without_names(hints)), hints)
    raw = read(hints)
    if not lists_model_columns(raw, hints):
        return raw
    return transposed(read(_without_names(hints)) if has_skipped_rows(raw) else raw, hints)


def batches_in_rows(batches: Iterator[RawTable], reread: RawReader | None, hints: ReadHints) -> Iterator[RawTable]:
    """`samples_in_rows` for a stream. Samples in columns come as one batch. A pipe has no `reread`."""
    first = next(batches)
    if not lists_model_columns(first, hints):
        yield first
        yield from batches
    elif reread:
        yield transposed(reread(_without_names(hints)), hints)
    else:
        yield transposed(_joined([first, *batches]), hints)


def with_index_of_names(data: Any, hints: ReadHints) -> Any:
    """A pandas frame whose samples are columns keeps the names in its index: make that its first column."""
    if not (hasattr(data, "columns") and hasattr(data, "reset_index")) or data.index.dtype.kind != "O":
        return data
    if hints.transpose or _are_model_columns(list(map(str, data.index[:_SEARCHED_ROWS])), list(data.columns), hints):
        return data.reset_index(allow_duplicates=True)
    return data


def lists_model_columns(raw: RawTable, hints: ReadHints) -> bool:
    """Whether the columns that a model or a training file has run down the first column, and not along the header."""
    if hints.transpose is False or not hints.headerless or (raw.texts is None and not raw.declared):
        return False
    header = raw.names if raw.has_header else []
    if _count_named(header, hints) > 1:
        return False
    down = column_texts(raw, 0, _SEARCHED_ROWS if header else _SAMPLED_ROWS)
    if header and has_skipped_rows(raw) and _count_named(header[:1], hints):
        # A row of categories was taken for the header by its name, and the rows above it for titles.
        return len(header) > 1 and not are_mostly_numbers(down) and len(set(down)) == len(down) and len(hints.names) > 2
    return _are_model_columns([*header[:1], *down], header, hints) and (bool(header) or not are_mostly_numbers(down))


def has_skipped_rows(raw: RawTable) -> bool:
    """Whether lines above the header were passed over as titles."""
    first_data_line = 2 if raw.has_header else 1
    return raw.lines is not None and not (len(raw.lines) and raw.lines[0] == first_data_line)


def is_transposed(raw: RawTable) -> bool:
    return raw.source.endswith(_SOURCE_SUFFIX)


def can_transpose(source_format: str, shape: tuple[int, ...] | None) -> bool:
    """An ARFF file declares its columns, and images have more than two axes."""
    return source_format not in ("arff", "idx") and shape is None


def transposed(raw: RawTable, hints: ReadHints, ids: Collection[str] = ()) -> RawTable:
    """The first column becomes the header, and the header the first column. `ids` are known names of samples."""
    if not can_transpose(raw.format, raw.shape):
        return raw
    header = _header_as_typed(raw.names, ids) if raw.has_header else None
    has_names = _has_column_of_names(raw, header, ids)
    first_sample = 1 + _count_annotations(raw) if has_names else 0
    samples = len(raw.names) - first_sample
    if not samples:
        raise DataError(f"{raw.source}: has names but no column of a sample. Check its separator.")
    width = len(raw.numbers) + raw.has_header
    if not width:
        raise DataError(f"{raw.source}: has no rows. Give a file with data.")
    check_size(raw.source, samples, width)

    if has_names:
        corner = header[:1] if header else []
        names = distinct_names([*corner, *column_texts(raw, 0)])
    else:
        names = headerless_names(width, hints)
    numbers, texts = _transposed_cells(raw, header, first_sample)
    notes = [*raw.notes, f"Read {raw.source} with a sample in each column: {counted(samples, 'sample')}."]
    if annotations := raw.names[1:first_sample]:
        notes.append(f"Left out of {raw.source}, as words and not samples: {listing(map(repr, annotations))}.")
    return RawTable(
        source=raw.source + _SOURCE_SUFFIX,
        names=names,
        format=raw.format,
        numbers=numbers,
        texts=texts,
        has_header=has_names,
        separator=raw.separator,
        notes=notes,
    )


def _without_names(hints: ReadHints) -> ReadHints:
    """The hinted names are those of rows here, so they must not steer the search for the header."""
    return replace(hints, names=(), headerless=(), categorical=())


def _count_named(texts: list[Any], hints: ReadHints) -> int:
    return len(set(map(name_key, hints.names)).intersection(name_key(str(text)) for text in texts))


def _are_model_columns(down: list[str], header: list[Any], hints: ReadHints) -> bool:
    # Only the hints of a model or a training file have `headerless`. A config's names may well be categories too.
    if hints.transpose is False or not hints.headerless:
        return False
    return _count_named(down, hints) > _count_named(header, hints)


def _header_as_typed(names: list[str], ids: Collection[str]) -> list[str]:
    """Undo `distinct_names`: as cells, labels may repeat or be empty, and a repeated id must show."""
    header = []
    seen = set()
    for position, name in enumerate(names, 1):
        stem, _, number = name.rpartition("_")
        if name in ids:
            header.append(name)
        elif name == f"c{position}":
            header.append("")
        elif number.isdecimal() and int(number) > 1 and name_key(stem) in seen:
            header.append(stem)
        else:
            header.append(name)
        seen.add(name_key(name))
    return header


def _has_column_of_names(raw: RawTable, header: list[str] | None, ids: Collection[str]) -> bool:
    """Under a header, names may be numbers, such as wavelengths."""
    first_column = column_texts(raw, 0, _SAMPLED_ROWS)
    if header:
        return header[0] not in ids
    has_corner = bool(first_column) and not is_number(first_column[0]) and first_column[0] not in MISSING
    return has_corner or not are_mostly_numbers(first_column)


def _count_annotations(raw: RawTable) -> int:
    """How many columns after the first hold only words, where the samples that follow hold numbers."""
    for count, column in enumerate(range(1, len(raw.names))[:_MAX_ANNOTATIONS]):
        texts = [text for text in column_texts(raw, column, _SAMPLED_ROWS) if text not in MISSING]
        if not texts or any(map(is_number, texts)):
            return count if are_mostly_numbers(texts) else 0
    return 0


def _transposed_cells(
    raw: RawTable, header: list[str] | None, first_sample: int
) -> tuple[np.ndarray[Any, Any], TextColumns | None]:
    """`RawTable.numbers` and `texts`, for the columns from `first_sample` on. The header becomes a first column."""
    rows, width = raw.numbers.shape
    text_columns = [] if raw.texts is None else raw.texts.columns.tolist()
    are_numbers = all(column < first_sample for column in (*text_columns, *raw.declared))
    if are_numbers and header is None:
        return np.ascontiguousarray(raw.numbers[:, first_sample:].T), None

    import polars as pl  # arrays do without it

    require_polars()
    header_cells = pl.Series(header or [], dtype=pl.String)
    numbers = np.empty((width - first_sample, rows + raw.has_header))
    if are_numbers:
        numbers[:, 1:] = raw.numbers[:, first_sample:].T
        return numbers, TextColumns(np.array([0]), header_cells[first_sample:])
    by_row = pl.concat([header_cells, _all_texts(raw)], rechunk=True)
    places = np.arange(len(by_row), dtype=np.uint32).reshape(-1, width)
    by_column = by_row.gather(places[:, first_sample:].T.ravel())
    return numbers, TextColumns(np.arange(numbers.shape[1]), by_column)


def _all_texts(raw: RawTable) -> "pl.Series":
    """Every cell as text, row by row."""
    import polars as pl

    width = len(raw.names)
    if raw.texts is not None and len(raw.texts.columns) == width:
        return raw.texts.cells
    columns = [column_texts(raw, column) for column in range(width)]
    return pl.Series([text for row in zip(*columns, strict=True) for text in row], dtype=pl.String)


def _joined(batches: list[RawTable]) -> RawTable:
    import polars as pl

    width = len(batches[0].names)
    rows = sum(len(batch.numbers) for batch in batches)
    texts = TextColumns(np.arange(width), pl.concat([_all_texts(batch) for batch in batches]))
    return replace(batches[0], numbers=np.empty((rows, width)), texts=texts, declared={}, lines=None)
