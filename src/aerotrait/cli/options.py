"""Kinds of option that several commands have."""

from pathlib import Path
from typing import Any

import click

from aerotrait.core.remote import is_address

_RASTER_OPTIONS = ("multispectral", "rgb", "thermal", "dsm", "ground", "height", "mask_file")


class _Names(click.ParamType):
    name = "a,b,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class _Input(click.Path):
    """A file or folder that exists. The options for rasters also take an address."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not is_address(value):
            return super().convert(value, param, ctx)
        if not param or param.name not in _RASTER_OPTIONS:
            self.fail("It takes a file on this machine, not an address.", param, ctx)
        return value


NAMES = _Names()
INPUT = _Input(exists=True, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
OUTPUT_FOLDER = click.Path(file_okay=False, path_type=Path)


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {key: value for key, value in options.items() if value not in (None, (), {})}


def _nested(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    from ruamel.yaml import YAML, YAMLError

    settings: dict[str, Any] = {}
    for key, text in _pairs(ctx, param, pairs).items():
        try:
            value = YAML(typ="safe").load(text)
        except YAMLError:
            raise click.BadParameter(f"the value of {key} is not YAML.") from None
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = merged(settings, value)
    return settings


def _pairs(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if broken := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f'"{broken[0]}" needs an = between the name and the value.')
    return dict(pair.split("=", 1) for pair in pairs)


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """Two nested blocks of settings as one; the second wins."""
    both = {**first, **second}
    for key in first.keys() & second.keys():
        if isinstance(first[key], dict) and isinstance(second[key], dict):
            both[key] = merged(first[key], second[key])
    return both


def settings_option(example: str) -> Any:
    """`--set`, which reaches the params.yaml keys that have no option of their own."""
    text = f"Any other key, with its value as in params.yaml: {example}"
    return click.option(
        "--set", "settings", metavar="KEY=VALUE", multiple=True, callback=_nested, help=text
    )


def pairs_option(name: str, variable: str, text: str) -> Any:
    return click.option(
        name, variable, metavar="NAME=VALUE", multiple=True, callback=_pairs, help=text
    )
