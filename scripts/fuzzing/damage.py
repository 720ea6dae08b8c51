"""Random changes to bytes, and to trees of lists and mappings."""

import copy
import re
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

# Each is small, or past every limit: a size in between is a fair request for much time and memory.
NUMBERS = [-1, 0, 1, 2, 3, 7, 0.5, -0.0, 1e-320, 1e308, -1e308, 2**31, 2**63, -(2**63) - 1, 10**30, 10**400]
# Digits of other scripts, letters whose case changes their length, and spaces and line ends beyond ASCII.
ODD_CHARACTERS = "\u0663\xb2\u2460\u0130\xdf\u017f\u212a\xa0\u3000\u2028\x85\ufeff\u0301\u202e\u2212\U0001f600"
PIECES = [
    *(bytes([byte]) for byte in b",;\t |\n\r\"'{}[]()%?#@\\-+.:/=*&!$09eETZ\0\x01\x0b\x1a\xff"),
    *(character.encode() for character in ODD_CHARACTERS),
    *(b"", b"\r\n", b"\n\n", b'""', b"NA", b"nan", b"inf", b"1e999", b"null", b"9" * 5000),
]
_NUMBER = re.compile(rb"\d+")
LONG_RUN = 3000  # repeats of a piece: enough to show a pattern that backtracks, or a recursion


def damage_bytes(random: Random, content: bytes) -> bytes:
    """Often none, so that what lies behind a parser is reached too."""
    for _ in range(random.choice([0, 0, 1, 1, 1, 2, 3, 6])):
        content = _edit(random, content)
    return content


def damage_text(random: Random, text: str) -> str:
    """As a command line would pass it: with no NUL, and with bytes that are not UTF-8 as surrogates."""
    return damage_bytes(random, text.encode()).replace(b"\0", b"").decode(errors="surrogateescape")


def _edit(random: Random, content: bytes) -> bytes:
    start = random.randint(0, len(content))
    stop = start + random.choice([0, 0, 1, 1, 2, 8])
    match random.choice(["piece"] * 6 + ["number"] * 3 + ["byte", "byte", "copy", "line", "cut", "run"]):
        case "number" if numbers := list(_NUMBER.finditer(content)):
            start, stop = random.choice(numbers).span()
            inserted = str(random.choice(NUMBERS)).encode()
        case "byte":
            stop, inserted = start + 1, random.randbytes(1)
        case "copy":
            inserted = content[random.randint(0, len(content)) :][: random.randint(1, 40)]
        case "line":
            lines = content.split(b"\n")
            lines[random.randrange(len(lines))] = random.choice([b"", *lines])
            return b"\n".join(lines)
        case "cut":
            return content[:start]
        case "run":
            inserted = random.choice(PIECES)[:4] * LONG_RUN
        case _:
            inserted = random.choice(PIECES)
    return content[:start] + inserted + content[stop:]


def places(tree: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """The keys that lead to each value. Of a long list only the ends count, so that numbers do not crowd out keys."""
    if isinstance(tree, dict):
        keys = list(tree)
    elif isinstance(tree, list):
        keys = list(range(len(tree))) if len(tree) <= 2 or isinstance(tree[0], dict) else [0, len(tree) - 1]
    else:
        return
    for key in keys:
        yield (*path, key)
        yield from places(tree[key], (*path, key))


def value_at(tree: Any, path: Sequence[Any]) -> Any:
    for key in path:
        tree = tree[key]
    return tree


def damage_tree(random: Random, tree: Any, words: Sequence[str]) -> Any:
    """Changes `tree` in place. `words` serve as keys and as values."""
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        if not (paths := list(places(tree))):
            break
        *path, key = random.choice(paths)
        container = value_at(tree, path)
        other = copy.deepcopy(value_at(tree, random.choice(paths)))
        match random.choice(["alike"] * 5 + ["any", "other", "remove", "add"]):
            case "alike":
                container[key] = _alike(random, container[key], words)
            case "any":
                container[key] = any_value(random, words)
            case "other":
                container[key] = other
            case "remove":
                del container[key]
            case "add" if isinstance(container, dict):
                container[random.choice(words)] = random.choice([other, any_value(random, words)])
            case "add":
                container.append(copy.deepcopy(container[key]))
    return tree


def _alike(random: Random, value: Any, words: Sequence[str]) -> Any:
    """Of the same type, so that it gets past the first checks."""
    match value:
        case bool():
            return not value
        case int() | float():
            return random.choice([value + 1, value - 1, -value, random.choice(NUMBERS), random.choice(NUMBERS)])
        case str():
            return random.choice([random.choice(words), damage_text(random, value.encode(errors="replace").decode())])
        case list():
            return random.choice([[], value[:1], value[::-1], value + copy.deepcopy(value)])
    return any_value(random, words)


def any_value(random: Random, words: Sequence[str]) -> Any:
    word = random.choice(words)
    value = random.choice([word, word, random.choice(NUMBERS), random.choice([None, True, False, "", float("nan")])])
    return random.choice([value, value, value, [value], [value, word], {word: value}, [], {}])
