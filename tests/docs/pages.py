"""The manual's pages, and the fenced blocks in them."""

import shlex
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from projects import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [README, REPOSITORY / "CHANGELOG.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def commands(self):
        """The words of each command of a shell block."""
        lines = self.text.replace("\\\n", " ").replace(" && ", "\n").splitlines()
        if self.language == "bat":
            return [line.split() for line in lines]
        return [words for line in lines if (words := shlex.split(line, comments=True))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    """The page's links, images or code spans."""
    return [each for token in tokens(page) for each in token.children or () if each.type in kinds]


def blocks(*languages, page=None):
    return [
        Block(path.name, token.map[0] + 1, token.info, token.content)
        for path in PAGES
        if page in (None, path.name)
        for token in tokens(path)
        if token.type == "fence" and (not languages or token.info in languages)
    ]


def run_python(block, names):
    exec(compile(block.text, str(block), "exec"), names)
