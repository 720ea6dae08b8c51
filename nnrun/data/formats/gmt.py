"""Reads a GMT file of gene sets. Each line has a set's name, a description and the members, with tabs between."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from nnrun.data.formats.byte_streams import byte_chunks
from nnrun.data.formats.text_blocks import text_blocks
from nnrun.data.table import ReadHints, normal_text
from nnrun.errors import DataError
from nnrun.text import quoted

# Browsers add .txt. Of the archives only gzip is read, but the others then get a message that names them.
_FILE_NAME = re.compile(r"\.gmt(\.txt)?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_WEIGHTED_MEMBER = re.compile(r"(.+),-?\d+\.\d+")  # such as `TP53,1.0`
_LAYOUT = "Each line of a GMT file has a set's name, a description and the members, with tabs between."


class GeneSet(NamedTuple):
    name: str
    description: str
    members: list[str]


def is_gmt(path: Path) -> bool:
    """By the name, since the content can look like any table with tabs."""
    return bool(_FILE_NAME.search(path.name))


def read_gmt(path: Path) -> list[GeneSet]:
    """The sets that have members, in the file's order. The members' weights, if all have one, are dropped."""
    sets = []
    for line, cells in _lines_as_cells(path):
        name = cells[0]
        members = [member for member in cells[2:] if member]
        if members and not name:
            raise DataError(f"{path}, line {line}: the set of {quoted(members[0])} has no name. {_LAYOUT}")
        if members:
            sets.append(GeneSet(name, cells[1], members))
    if not sets:
        raise DataError(f"{path}: no set has a member. {_LAYOUT}")
    if all(_WEIGHTED_MEMBER.fullmatch(member) for gene_set in sets for member in gene_set.members):
        return [_without_weights(gene_set) for gene_set in sets]
    return sets


def _lines_as_cells(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The number and the cells of each line that is not empty or a comment."""
    with closing(byte_chunks(path, str(path))) as chunks:
        text = b"".join(text_blocks(chunks, str(path), ReadHints(), notes=[])).decode()
    for number, line in enumerate(text.split("\n"), 1):
        if line and not line.startswith("#"):
            yield number, [normal_text(_unquoted(cell)) for cell in line.split("\t")]


def _unquoted(cell: str) -> str:
    """A spreadsheet puts some cells in quotes. A lone quote is a part of the text."""
    is_quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if is_quoted else cell


def _without_weights(gene_set: GeneSet) -> GeneSet:
    return gene_set._replace(members=[member.rpartition(",")[0] for member in gene_set.members])
