import re
import runpy

import pytest
import typer.main

from nnrun.cli.main import app
from tests.docs.pages import PAGES, ROOT, page_id, prose


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_relative_links_resolve(page):
    assert [link for link in links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    assert {page_id(page) for page in ROOT.glob("docs/*.md")} <= set(links(ROOT / "README.md"))


def test_generated_pages_are_up_to_date():
    for path, text in runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["pages"]().items():
        assert path.read_text("utf-8") == text, "Run: python docs/make_reference.py"


def test_every_command_and_option_is_described():
    parts = re.split(r"^## (.+)\n", prose(ROOT / "docs" / "commands.md"), flags=re.MULTILINE)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    for name, command in typer.main.get_command(app).commands.items():
        options = {word for parameter in command.params for word in parameter.opts if word.startswith("--")}
        assert options <= set(re.findall(r"--[\w-]+", sections[name])), name


def test_every_data_set_is_described():
    described = prose(ROOT / "datasets" / "README.md")
    files = [path.name for path in (ROOT / "datasets").iterdir() if path.suffix in (".csv", ".arff")]
    assert [name for name in files if f"`{name}`" not in described] == []
