"""Text from outside: bytes to text on the way in, and text that is safe for a terminal on the way out."""

import codecs
import re

# Control characters, line separators, bidirectional controls and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# Left to choose among all its code pages, the library gives most Western tables the wrong accents.
_ENCODINGS = ["cp1252", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]


def encoding_of(raw: bytes, whole: bool = True) -> str | None:
    """The codec that reads `raw`, or None if it is neither Unicode nor Windows-1252. Unless `whole`, it may be cut."""
    # Asked about valid UTF-8, the library answers Windows-1252 for about 1 in 100 small tables with symbols.
    try:
        codecs.getincrementaldecoder("utf-8")().decode(raw, final=whole)
    except UnicodeDecodeError:
        pass
    else:
        if b"\0" not in raw[:4]:  # UTF-16 with no byte-order mark is often valid UTF-8 too
            return "utf-8"
    from charset_normalizer import from_bytes

    match = from_bytes(raw, cp_isolation=_ENCODINGS).best()
    return match.encoding if match else None


def decode(raw: bytes) -> str:
    """Text in whatever encoding it came, with no byte-order mark."""
    return raw.decode(encoding_of(raw) or "utf-8", errors="replace").removeprefix("\ufeff")


def printable(text: str) -> str:
    """`text` with every character that could steer a terminal shown as an escape."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: str, max_length: int = 40) -> str:
    """A value from a file as a message shows it: printable, short and in quotes."""
    return f"'{printable(text[:max_length])}{'...' if len(text) > max_length else ''}'"
