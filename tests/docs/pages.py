"""The manual's pages, and the fenced examples in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "datasets" / "README.md"])
FENCE = re.compile(r"^(<!-- not run: [^\n]+ -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|/\*) ([\w-]+\.(?:py|yaml|c))(?: \*/)?\n")


@dataclass(frozen=True)
class Example:
    language: str
    text: str
    file: str | None


def examples(page):
    """Those to run or to save, in order.

    A fence whose first line is a comment with a file's name is saved under it. Other `sh` and `python` fences are run.
    `<!-- not run: WHY -->` above a fence leaves it out.
    """
    found = []
    for left_out, language, text in FENCE.findall(page.read_text("utf-8")):
        named = FILE_NAME.match(text)
        if not left_out and (named or language in ("sh", "python")):
            found.append(Example(language, text, named[1] if named else None))
    return found


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def page_id(page):
    return page.relative_to(ROOT).as_posix()
