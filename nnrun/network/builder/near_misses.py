"""Pairs names from two lists that were probably meant to be the same, such as `HLA-A` and `HLA_A`."""

import re
import string
from collections.abc import Iterator

MOST_CHECKED_FOR_TYPOS = 200  # names whose every typo is looked up, which takes time
MOST_TYPO_CANDIDATES = 2000  # among more names than this, some are a typo apart by chance
TYPO_LENGTHS = range(3, 60)  # a shorter name is a typo away from too many others, and a longer has too many typos


def find_near_misses(names: list[str], candidates: list[str]) -> dict[str, str]:
    """For each name that has one, the candidate that differs by punctuation or a version; then, by one typo."""
    if not (names and candidates):
        return {}
    by_key = {_unversioned(name): name for name in candidates} | {_normalised(name): name for name in candidates}
    matches = {}
    for name in names:
        if match := by_key.get(_normalised(name)) or by_key.get(_unversioned(name)):
            matches[name] = match
    if len(candidates) > MOST_TYPO_CANDIDATES:
        return matches
    for name in names[:MOST_CHECKED_FOR_TYPOS]:
        if name not in matches and len(name) in TYPO_LENGTHS:
            found = {by_key[typo] for typo in _typos(_normalised(name)) if typo in by_key}
            if len(found) == 1:  # of several, none is more likely than another
                matches[name] = found.pop()
    return matches


def _normalised(name: str) -> str:
    """Its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name.casefold())


def _unversioned(name: str) -> str:
    """Normalised, without an ending such as that of `ENSG0141510.17` or of the isoform `P55058-2`."""
    return _normalised(re.sub(r"[.-]\d+$", "", name))


def _typos(word: str) -> Iterator[str]:
    """The words that are one edit away. One digit for another is no typo: that is how ids differ."""
    for position in range(len(word) + 1):
        before = word[:position]
        here = word[position : position + 1]
        after = word[position + 1 :]
        yield before + after  # dropped
        yield before + after[:1] + here + after[1:]  # swapped
        for letter in string.ascii_lowercase + string.digits:
            yield before + letter + here + after  # inserted
            if not (here + letter).isdigit():
                yield before + letter + after  # replaced
