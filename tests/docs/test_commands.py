"""Every command line of the manual is one that its program's own parser accepts."""

import re

import click
import pytest
from docs.pages import PAGES, blocks, inline
from projects import REPOSITORY

from aerotrait.cli.main import main

# These are the shell's, or install and test aerotrait. They are not checked.
UNCHECKED = ("cd", "export", "git", "pytest", "python -m", ". .venv", ".venv")


def parse_click(command, words):
    context = command.make_context("program", list(words))
    if isinstance(command, click.Group):
        _, verb, rest = command.resolve_command(context, words[-len(context.args) - 1 :])
        parse_click(verb, rest)


def parse_mlflow(words):
    from mlflow.cli import cli

    parse_click(cli, words)


def parse_dask(words):
    from distributed.cli import dask_scheduler, dask_worker

    parse_click({"scheduler": dask_scheduler, "worker": dask_worker}[words[0]].main, words[1:])


def parse_dvc(words):
    from dvc.cli import parse_args

    parse_args(words)


def find_targets(words):
    makefile = (REPOSITORY / "Makefile").read_text(encoding="utf-8")
    targets = {word for word in words if "=" not in word}
    assert targets <= set(re.findall(r"^(\w+):", makefile, re.MULTILINE))
    for variable in set(words) - targets:
        assert f"$({variable.partition('=')[0]})" in makefile


def find_script(words):
    assert (REPOSITORY / words[0]).is_file()


PARSERS = {
    "aerotrait": lambda words: parse_click(main, words),
    "dask": parse_dask,
    "dvc": parse_dvc,
    "make": find_targets,
    "mlflow": parse_mlflow,
    "python": find_script,
}


@pytest.fixture(autouse=True)
def _any_file_exists(monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)


@pytest.mark.parametrize("block", blocks("sh", "bat"), ids=str)
def test_the_commands_of_a_block_parse(block):
    for program, *words in block.commands():
        if not " ".join([program, *words]).startswith(UNCHECKED):
            PARSERS[program](words)


@pytest.mark.parametrize("line", ["init", "ad x", "score --model a --flight b -o c"])
def test_a_stale_command_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse_click(main, line.split())


def options_of(*commands):
    return {name for each in commands for p in each.params for name in p.opts + p.secondary_opts}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_verbs_and_options_in_the_text_exist(page):
    for first, *words in (span.content.split() for span in inline(page, "code_inline")):
        options = {word for word in [first, *words] if re.fullmatch(r"--?[a-z][a-z-]*", word)}
        if first == "make":
            find_targets(words)
        elif first == "aerotrait" and words and not words[0].startswith("-"):
            assert options <= options_of(main.commands[words[0]]), words
        elif first == "aerotrait" or first.startswith("--"):
            assert options <= {"--help", *options_of(main, *main.commands.values())}, options
