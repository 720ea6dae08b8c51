"""Text from outside: bytes to text on the way in, and text that is safe for a terminal on the way out."""

import codecs
import re
from collections.abc import Iterable
from itertools import islice

# Control characters, line separators, bidirectional controls and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

_WIDE_ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
_GUESSED_ENCODINGS = ["cp1252", "cp932", "euc_jp", "gb18030", "big5", "cp950", "cp949", "cp1251", "koi8-r", "cp866"]
# A few words cannot tell these from the others, so they are chosen only where a known word appears under them.
_OTHER_ENCODINGS = [*(f"cp{page}" for page in (1250, 1253, 1254, 1255, 1256, 1257, 874, 850)), "mac_roman", "shift_jis"]
# What other scripts look like in Windows-1252: runs and whole words of accents and signs, or signs that nobody types.
_NOT_WESTERN = re.compile("[¡-ÿ]{4}|[¡-ÿ]{2}[À-ÿ]|(?<![!-~])[¡-ÿ]{2}(?![!-~])|[ƒˆ¤¦¨¬¯¸]|[\u201a„†‡‰\u2039][^\\s\\d)]")  # noqa: RUF001
_MAX_ODD_CELLS = 0.25  # the fraction that may look so in a Western table
_NOT_IN_TABLES = re.compile("[\u2500-\u259f\ue000-\uf8ff]")  # parts of boxes, and private characters
_KANA_WORD = re.compile("[ぁ-ヺー]{3}")  # a sure sign of Japanese, which the library overlooks in a few words
_SAMPLE_SIZE = 500  # lines, and distinct cells in them; more do not change the guess
_MIN_UTF8_LETTERS = 10  # for each faulty byte, in a damaged UTF-8 file; other encodings give about 1 by chance
PLAIN_SIZES = (1e4, 1e9)  # between these, four digits would need an exponent, and a whole number reads better


def encoding_of(raw: bytes, whole: bool = True, known_words: Iterable[str] = ()) -> str | None:
    """The codec that reads `raw`, or None if it is not text. Unless `whole`, it may be cut inside a character.

    An encoding under which `known_words` appear wins. Next comes UTF-8, and then a guess.
    """
    known = {word.casefold() for word in known_words if not word.isascii()}
    # UTF-16 with no byte-order mark is often valid UTF-8 too.
    is_utf8 = b"\0" not in raw[:4] and _can_decode(raw, "utf-8", whole)
    if is_utf8 and not known:
        return "utf-8"
    if b"\0" in raw and not is_utf8:
        import chardet

        return chardet.detect(raw, include_encodings=_WIDE_ENCODINGS, no_match_encoding=None)["encoding"]

    sample = _foreign_cells(raw)
    if _is_utf8_text(sample):
        return "utf-8"
    readable = [name for name in ("utf-8", *_GUESSED_ENCODINGS, *_OTHER_ENCODINGS) if _can_decode(raw, name, whole)]
    found = {name: _count_known(sample.decode(name, errors="replace"), known) for name in readable}
    most = max(found.values())
    best = [name for name in readable if found[name] == most]
    if "utf-8" in best:
        return "utf-8"
    return _guess(sample, [name for name in best if name in _GUESSED_ENCODINGS] or best[:1])


def _foreign_cells(raw: bytes) -> bytes:
    """The first distinct cells that are not ASCII, a line each. Numbers would drown the few words of a table."""
    lines = islice((line for line in raw.splitlines() if not line.isascii()), _SAMPLE_SIZE)
    cells = dict.fromkeys(cell for line in lines for cell in re.split(rb'[\t,;"]', line) if not cell.isascii())
    return b"\n".join(islice(cells, _SAMPLE_SIZE))


def _can_decode(raw: bytes, encoding: str, whole: bool) -> bool:
    try:
        codecs.getincrementaldecoder(encoding)().decode(raw, final=whole)
    except UnicodeDecodeError:
        return False
    return True


def _is_utf8_text(sample: bytes) -> bool:
    """Whether so much is valid UTF-8 that it cannot be chance. Any faulty bytes are then damage."""
    text = sample.decode(errors="replace")
    letters = len(re.findall("[^\0-\x7f\ufffd]", text))
    return sample.startswith(codecs.BOM_UTF8) or letters >= _MIN_UTF8_LETTERS * max(text.count("\ufffd"), 1)


def _count_known(text: str, known: set[str]) -> int:
    """How many of the known words are in `text`, as cells between any separators."""
    folded = text.casefold()
    cells = {cell.strip() for separators in (r"[\n|]", r"[\s'{}]") for cell in re.split(separators, folded)}
    return len(known & cells)


def _guess(sample: bytes, encodings: list[str]) -> str:
    # The library's statistics need more than the odd accent or unit of a Western table.
    if "cp1252" in encodings:
        cells = sample.decode("cp1252").split("\n")
        if sum(bool(_NOT_WESTERN.search(cell)) for cell in cells) < _MAX_ODD_CELLS * len(cells):
            return "cp1252"
    import chardet

    def confidence(encoding: str) -> float:
        text = sample.decode(encoding, errors="ignore")
        if _NOT_IN_TABLES.search(text):
            return 0
        if encoding in ("cp932", "euc_jp") and _KANA_WORD.search(text):
            return 1
        # Capitals in Windows-1251 are small letters in KOI8-R, which the library would prefer.
        lower_case = text.lower().encode(encoding, errors="ignore")
        return chardet.detect(lower_case + b"\n", include_encodings=[encoding], no_match_encoding=None)["confidence"]

    return max(encodings, key=confidence)


def decode(raw: bytes) -> str:
    """Text in whatever encoding it came, with no byte-order mark."""
    return raw.decode(encoding_of(raw) or "utf-8", errors="replace").removeprefix("\ufeff")


def printable(text: str) -> str:
    """`text` with every character that could steer a terminal shown as an escape."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str, max_length: int = 40) -> str:
    """A value from a file as a message shows it: printable, short and in quotes."""
    return f"'{printable(text[:max_length])}{'...' if len(text) > max_length else ''}'"


def number_text(value: object) -> str:
    """A number to four significant digits, with no exponent at everyday sizes."""
    if value is None:
        return ""
    if not isinstance(value, int | float):
        return str(value)
    low, high = PLAIN_SIZES
    if isinstance(value, int) or low <= abs(value) < high:
        return f"{value:,.0f}"
    return f"{value:.4g}"
