"""Data files in every format, with numbers and dates in many spellings."""

import csv
import gzip
import io
import struct
import zipfile
from collections.abc import Callable
from datetime import datetime, timedelta
from random import Random
from xml.sax.saxutils import escape

import numpy as np
import polars as pl

from fuzzing.damage import NUMBERS, damage_bytes

Columns = dict[str, list[str]]

WORDS = ["red", "green", "New York", "NA", "None", "007", "a,b", 'say "a"', "two\nlines", "=A1", "'-1'", "3G"]
WORDS += ["café", "東京", "Москва", "True", "false", "Total"]
GAPS = ["", "?", "NA", "n/a", "-", "NaN", "#DIV/0!", "-999", "inf", "1e308", "-1e308", "1e-320"]
NUMBER_FORMATS = ["{:.0f}", "{:.0f}", "{:.3f}", "{:.3f}", "{:,.2f}", "{:e}", "{:+.1f}", "{:05.0f}", "{!r}"]
AMOUNT_FORMATS = ["{}%", "${}", "({})", "(${})", "{} kg", "{}k", "{} €", "{0} - {0}", "<{}"]
MARKS = [{}, {}, {}, str.maketrans(",.", ".,"), str.maketrans(",.", " ,"), str.maketrans(",", "'")]
DAY_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%y-%m-%d", "%d %b %Y", "%Y%m%d"]
DAY_FORMATS += ["%B %d, %Y", "%d-%b-%y", "%Y"]
TIME_FORMATS = ["", "", "", " %H:%M", "T%H:%M:%S.%f", " %I:%M %p", "T%H:%M:%SZ", " %H:%M:%S+01:00", " %H:%M -2359"]
STEPS = [timedelta(**{unit: count}) for unit in ("microseconds", "seconds", "hours", "days") for count in (1, 7, 31)]
# Java's pattern letters, and what strftime writes for each.
JAVA_FIELDS = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "MMM": "%b", "MMMM": "%B", "dd": "%d", "D": "%j", "EEE": "%a"}
JAVA_FIELDS |= {"HH": "%H", "hh": "%I", "k": "%H", "K": "%I", "a": "%p", "mm": "%M", "ss": "%S", "S": "%f"}
JAVA_FIELDS |= {"z": "PST", "Z": "+0100", "XXX": "-08:00", "'T'": "T"}
ENCODINGS = ["utf-8"] * 12 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252", "cp932", "koi8-r"]
IDX_TYPES = {8: ">u1", 9: ">i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
NPY_TYPES = ["<f8", "<f8", ">f4", "f2", "i8", "u8", "u1", "?", "U3", "U3", "S3", "c8", "M8[D]", "m8[s]", "f4,i4"]


def numbers(random: Random, rows: int) -> list[str]:
    number_format, marks = random.choice(NUMBER_FORMATS), random.choice(MARKS)
    amount_format = random.choice(AMOUNT_FORMATS) if random.random() < 0.2 else "{}"
    size = random.choice([1, 1, 1, 30, 30, 1e4, 1e4, 1e18, 1e-200, 1e200])
    texts = (number_format.format(random.gauss(1, 1) * size).translate(marks) for _ in range(rows))
    return [amount_format.format(text) for text in texts]


def moments(random: Random, rows: int) -> list[datetime]:
    first = datetime(random.choice([1000, 1942, 1969, 2000, 2024, 2024, 9990]), random.randint(1, 12), 28)
    step = random.choice(STEPS)
    return [first + row * step for row in range(rows)]


def dates(random: Random, rows: int) -> list[str]:
    date_format = random.choice(DAY_FORMATS) + random.choice(TIME_FORMATS)
    return [moment.strftime(date_format) for moment in moments(random, rows)]


def words(random: Random, rows: int) -> list[str]:
    return random.choices(random.sample(WORDS, random.randint(1, 4)), k=rows)


def ids(random: Random, rows: int) -> list[str]:
    id_format = random.choice(["{}", "S{}", "{:04}", "12345678901234567{:02}"])
    return [id_format.format(row + 1) for row in range(rows)]


def column(random: Random, rows: int, kind: Callable[[Random, int], list[str]] | None = None) -> list[str]:
    cells = (kind or random.choice([numbers, numbers, numbers, dates, words, ids]))(random, rows)
    for _ in range(random.choice([0, 0, 0, 1, 3]) if rows else 0):
        cells[random.randrange(rows)] = random.choice(GAPS)
    return cells


def any_columns(random: Random) -> Columns:
    rows = random.choice([0, 1, 2, 3, 6, 6, 12, 25])
    return {name: column(random, rows) for name in random.sample("abcty", random.randint(1, 4))}


def rows_of(columns: Columns) -> list[list[str]]:
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def csv_text(rows: list[list[str]], **dialect) -> str:
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def laid_out(random: Random, columns: Columns) -> list[list[str]]:
    """As people lay tables out: with titles, units, totals and footnotes, with no header, or on their side."""
    rows = rows_of(columns)
    width = len(columns)
    for change in random.choices(["title", "units", "totals", "note", "blank", "bare", "turn"], k=random.randrange(3)):
        match change:
            case "title":
                rows[:0] = [[random.choice(["Results", "# made today", "sep=;"])], []]
            case "units":
                rows.insert(1, ["kg"] * width)
            case "totals":
                rows.append(["Total", *numbers(random, width - 1)])
            case "note":
                rows += [[], ["Source: a survey"]]
            case "blank":
                rows.insert(random.randint(0, len(rows)), [""] * width)
            case "bare":
                rows = rows[1:]
            case "turn":
                rows = list(map(list, zip(*rows_of(columns), strict=True)))
    return rows


def delimited(random: Random, columns: Columns) -> bytes:
    text = csv_text(
        laid_out(random, columns),
        delimiter=random.choice(",,,;\t| "),
        lineterminator=random.choice(["\n", "\n", "\r\n", "\r"]),
        quoting=random.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL]),
    )
    return _maybe_gzipped(random, damage_bytes(random, text.encode(random.choice(ENCODINGS), "replace")))


def spellings(random: Random) -> bytes:
    """A sound file, with all the damage inside its cells."""
    cells = column(random, random.randint(1, 6), random.choice([numbers, dates]))
    damaged = damage_bytes(random, "\n".join(cells).encode()).decode(errors="ignore").split("\n")
    return csv_text([[random.choice("at"), "c"], *([cell, "1"] for cell in damaged)], escapechar="\\").encode()


def _maybe_gzipped(random: Random, content: bytes) -> bytes:
    return damage_bytes(random, gzip.compress(content, mtime=0)) if random.random() < 0.05 else content


def arff(random: Random) -> bytes:
    rows = random.randint(0, 4)
    fields = random.sample(list(JAVA_FIELDS), random.randint(1, 5))
    between = random.choice(["-", " ", ":", ""])
    date_format = between.join(JAVA_FIELDS[field] for field in fields)
    labels = words(random, 3)
    attributes = {
        "a real": [repr(random.gauss(0, 9)) for _ in range(rows)],
        f"b {{{','.join(map(repr, dict.fromkeys(labels)))}}}": [repr(random.choice(labels)) for _ in range(rows)],
        "'c' string": list(map(repr, words(random, rows))),
        f't date "{between.join(fields)}"': [repr(moment.strftime(date_format)) for moment in moments(random, rows)],
        "y date": [moment.isoformat(timespec="seconds") for moment in moments(random, rows)],
    }
    chosen = random.sample(list(attributes), random.randint(1, 4))
    lines = ["% a comment", "@relation r", *(f"@attribute {attribute}" for attribute in chosen), "@data"]
    for row in range(rows):
        cells = [random.choice([attributes[attribute][row]] * 9 + ["?"]) for attribute in chosen]
        sparse = ",".join(f"{index} {cell}" for index, cell in enumerate(cells) if random.random() < 0.7)
        lines.append(random.choice([",".join(cells), f"{{{sparse}}}"]) + random.choice(["", "", ",{2}", " % note"]))
    return damage_bytes(random, "\n".join(lines).encode())


def _array(random: Random, dtype: str) -> np.ndarray:
    shape = [random.choice([0, 1, 2, 2, 3, 3]) for _ in range(random.choice([0, 1, 1, 2, 2, 2, 3, 4, 5]))]
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def idx(random: Random) -> bytes:
    code, dtype = random.choice(list(IDX_TYPES.items()))
    array = _array(random, dtype)
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return _maybe_gzipped(random, damage_bytes(random, header + array.tobytes()))


def npy(random: Random) -> bytes:
    array = _array(random, random.choice(NPY_TYPES))
    header = {"descr": np.lib.format.dtype_to_descr(array.dtype), "fortran_order": random.random() < 0.3}
    text = damage_bytes(random, repr(header | {"shape": array.shape}).encode()) + b"\n"
    version, size_format = random.choice([(1, "<H"), (2, "<I"), (3, "<I")])
    content = b"\x93NUMPY" + bytes([version, 0]) + struct.pack(size_format, len(text)) + text + array.tobytes()
    return damage_bytes(random, content) if random.random() < 0.2 else content


def parquet(random: Random) -> bytes:
    types = [pl.Float32, pl.Int64, pl.Boolean, pl.Date, pl.Datetime("ms", "UTC"), pl.Time, pl.Duration, pl.Decimal(30)]
    integers = pl.Series(random.choices([0, 1, -7, 2**31 - 1, 2**62, None], k=4), dtype=pl.Int64)
    texts = pl.Series(column(random, 4))
    frame = pl.DataFrame({"a": integers.cast(random.choice(types), strict=False)})
    frame = frame.with_columns(b=texts.cast(random.choice([pl.String, pl.Binary, pl.Enum(sorted(set(texts)))])))
    content = io.BytesIO()
    frame.write_parquet(content, compression="uncompressed")
    return damage_bytes(random, content.getvalue())


def _cell_xml(random: Random, place: str, text: str) -> str:
    if text.startswith("#"):
        return f'<c r="{place}" t="e"><v>{escape(text)}</v></c>'
    if text.lstrip("-").replace(".", "", 1).isdecimal():
        value = random.choice([text] * 19 + [random.choice(NUMBERS)])
        return f'<c r="{place}" s="{random.choice("00012")}"><v>{value}</v></c>'
    return f'<c r="{place}" t="inlineStr"><is><t>{escape(text)}</t></is></c>'


def workbook(random: Random) -> bytes:
    """An .xlsx file. The styles 1 and 2 are a date and a duration."""
    rows = ""
    for number, row in enumerate(laid_out(random, any_columns(random)), 1):
        cells = (_cell_xml(random, f"{letter}{number}", text) for letter, text in zip("ABCDEFGH", row, strict=False))
        rows += f'<row r="{number}">{"".join(cells)}</row>'
    merges = random.choice(["", '<mergeCells><mergeCell ref="A2:A4"/></mergeCells>'])
    link = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": link.format(f"{kinds}/officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{kinds}"><sheets><sheet name="S" r:id="r1"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": link.format(f"{kinds}/worksheet", "worksheets/sheet1.xml"),
        "xl/styles.xml": '<styleSheet><cellXfs><xf/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs></styleSheet>',
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData>{merges}</worksheet>",
    }
    damaged = random.choice([*parts, *["xl/worksheets/sheet1.xml"] * 4, "the archive"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in parts.items():
            archive.writestr(zipfile.ZipInfo(name), damage_bytes(random, text.encode()) if name == damaged else text)
    return content.getvalue() if damaged in parts else damage_bytes(random, content.getvalue())
