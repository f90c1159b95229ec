"""A page with an example needs a test that runs it: see conftest.py."""

import ast
from collections.abc import Iterator
from functools import cache

import pytest
from docs.conftest import ROOT, examples_in
from markdown_it import MarkdownIt

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
RUN, SHOWN = {"python", "sh"}, {"text", "csv", "json", "toml"}
# Its `console` blocks need root, systemd or Docker.
NOT_RUN = {"docs/deploy.md": {"console"}}


def pages_followed_in(source: str) -> Iterator[str]:
    """The pages that this code names in a call of `follow`."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(func=ast.Name(id="follow"), args=[ast.Constant(value=str(page))]):
                yield page


@cache
def followed_pages() -> set[str]:
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    return {page for source in sources if "follow(" in source for page in pages_followed_in(source)}


@pytest.mark.parametrize("page", PAGES)
def test_a_page_with_examples_is_followed(page):
    examples = list(examples_in((ROOT / page).read_text(encoding="utf-8")))

    assert not examples or page in followed_pages(), f'Add a test that calls follow("{page}").'


@pytest.mark.parametrize("page", PAGES)
def test_no_example_escapes_by_its_language(page):
    tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))

    languages = {token.info for token in tokens if token.type == "fence"}
    assert languages <= RUN | SHOWN | NOT_RUN.get(page, set())


def test_only_a_call_of_follow_counts():
    source = 'follow("a.md", x=1)\nblocks_of("b.md")\n# follow("c.md")'

    assert list(pages_followed_in(source)) == ["a.md"]
