"""The manual is whole: its links lead somewhere, and the names in it exist."""

import pkgutil
import re
import runpy
from itertools import pairwise

import pytest
from docs.pages import PAGES, README, blocks, inline, tokens
from projects import REPOSITORY

import aerotrait
from aerotrait.cli.main import main
from aerotrait.modelling.search.catalogue import ALGORITHMS, RESAMPLERS, SCHEMES, SELECTORS
from aerotrait.settings.schema.root import Params

DOCS = REPOSITORY / "docs"
REFERENCE = DOCS / "reference"
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    """As GitHub makes them from the headings."""
    return {
        re.sub(r"[^\w -]", "", text.content.lower()).replace(" ", "-")
        for opening, text in pairwise(tokens(page))
        if opening.type == "heading_open"
    }


def links(page):
    found = (
        each.attrs.get("href") or each.attrs["src"] for each in inline(page, "link_open", "image")
    )
    sized = re.findall(r'<img src="(.+?)"', page.read_text(encoding="utf-8"))
    return [link for link in (*found, *sized) if "://" not in link]


def spans(page):
    return [span.content for span in inline(page, "code_inline")]


@every_page
def test_links_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        assert target.exists() and target.is_relative_to(REPOSITORY), link
        assert not anchor or anchor in anchors(target), link


@every_page
def test_no_placeholder_is_left(page):
    assert not re.findall(r"@@\w+|\b(?:TODO|TBD|FIXME)\b", page.read_text(encoding="utf-8"))


@every_page
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(
        r"(?<![\w/.])(?:src|tests|benchmarks|\.ci)/[\w/.-]*\w", page.read_text(encoding="utf-8")
    )
    assert [path for path in named if not (REPOSITORY / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = {(REPOSITORY / link.partition("#")[0]) for link in links(README)}
    assert set(PAGES) - listed == {README}


def test_every_block_is_of_a_kind_that_is_tested():
    tested = ("sh", "bat", "yaml", "json", "python")
    for block in blocks():
        assert block.language in (*tested, "text"), block
    for block in blocks("text"):
        assert not re.search(r"^(aerotrait|dvc|make) ", block.text, re.MULTILINE), block


def test_the_params_reference_is_current():
    reference = runpy.run_path(str(DOCS / "params_reference.py"))["reference"]
    assert (REFERENCE / "params.md").read_text(encoding="utf-8") == reference(), "Run `make docs`."


def test_the_params_reference_has_every_key():
    schema = Params.model_json_schema()
    sections = re.split(
        r"^#+ (\w+)\n", (REFERENCE / "params.md").read_text("utf-8"), flags=re.MULTILINE
    )
    written = dict(zip(sections[1::2], sections[2::2], strict=True))
    for name, block in {**schema["$defs"], "Params": schema}.items():
        assert [key for key in block["properties"] if f"`{key}`" not in written[name]] == []


def test_every_command_function_and_method_is_described():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    verbs = [name for name, command in main.commands.items() if not command.hidden]
    assert [verb for verb in verbs if f"aerotrait {verb}" not in text] == []
    assert set(aerotrait.__all__) <= set(spans(REFERENCE / "python.md"))
    assert {*ALGORITHMS, *SELECTORS, *RESAMPLERS} <= set(spans(REFERENCE / "models.md"))
    assert set(SCHEMES) <= set(spans(REFERENCE / "params.md"))


def test_the_names_in_the_architecture_exist():
    packages = "|".join(module.name for module in pkgutil.iter_modules(aerotrait.__path__))
    names = [
        s for s in spans(REFERENCE / "architecture.md") if re.fullmatch(rf"({packages})[.\w]*", s)
    ]
    found = {name: pkgutil.resolve_name(f"aerotrait.{name}") for name in names}
    formats = {name: str(value) for name, value in found.items() if name.endswith("_FORMAT")}
    text = (REFERENCE / "architecture.md").read_text(encoding="utf-8")
    assert formats == dict(re.findall(r"`(\S+_FORMAT)` \| (\d+)", text))
