"""`aerotrait edit`: the plot editor."""

from typing import Any

import click

from aerotrait.cli.options import INPUT, NAMES
from aerotrait.cli.terminal import verb


@click.command()
@click.option("--trial", metavar="NAME", help="Needed where several trials have flights.")
@click.option("--mosaic", type=INPUT, help="A raster to draw on that is not in the project yet.")
@click.option("--bands", type=NAMES, help="That mosaic's bands, if the file does not name them.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Any free one by default.")
@click.option("--browser/--no-browser", default=True, help="Open the page, or print its address.")
def edit(**options: Any) -> None:
    """Draw, fit and move the plots in the browser."""
    verb("edit")(**options)
