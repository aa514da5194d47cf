import re

import pytest

from panel.settings.configuration import Configuration
from panel.settings.model import VARIABLES
from tests.support import reference
from tests.support.panel import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    titles = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_configuration_page_matches_the_settings():
    text = reference.PAGE.read_text()
    assert text == reference.current_page(), "run `make docs`"
    assert [variable for variable in VARIABLES if f"`{variable}`" not in text] == []


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_examples_are_valid_configurations(tmp_path):
    examples = [text for page in PAGES for text in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert examples
    for number, example in enumerate(examples):
        (file := tmp_path / f"{number}.yaml").write_text(example)
        assert Configuration.load({"CRAFTDECK_CONFIG": str(file)}).warnings == (), example
