"""The command that takes a user's files in."""

import sys
from typing import Any

import click

from aerotrait.cli.options import NAMES, given, pairs_option
from aerotrait.cli.terminal import verb


@click.command()
@click.argument("files", metavar="PATH...", nargs=-1)
@click.option("--brapi", metavar="ADDRESS", help="A breeding database to take a study from.")
@click.option("--study", metavar="NAME", multiple=True, help="Once for each, by name or ID.")
@click.option("--refresh", is_flag=True, help="Fetch the studies again, and show what changed.")
@click.option("--trial", metavar="NAME", help="The trial they belong to, or a new trial's name.")
@click.option("--date", metavar="YYYY-MM-DD", help="The day of one flight.")
@click.option("--name", metavar="NAME", help="The name of one flight.")
@click.option("--bands", type=NAMES, help="The order of bands in stacks that do not say it.")
@click.option(
    "--kind",
    type=click.Choice(
        ["multispectral", "rgb", "dsm", "ground", "height", "thermal", "features", "records"]
    ),
    help="What the rasters or tables are, where that cannot be told.",
)
@click.option("--index", type=NAMES, help="The index in each band of the rasters, likewise.")
@click.option("--id", type=NAMES, metavar="COL", help="The column or attribute of plot IDs.")
@click.option("--layer", type=NAMES, help="The layers of plots, in a file that has several.")
@click.option("--size-m", type=float, help="The side of the quadrat around each point.")
@click.option("--sown", metavar="YYYY-MM-DD", help="The trial's sowing date.")
@pairs_option("--tag", "tags", "A tag for the new flights, such as altitude=30.")
@click.option("--replace", is_flag=True, help="The field book corrects one of the trial's.")
@click.option("--in-place", is_flag=True, help="Leave imagery where it is, unversioned.")
@click.option("--variety", metavar="COL", help="The column of varieties, or none.")
@click.option("--rep", metavar="COL", help="That of replicates, or none.")
@click.option("--block", metavar="COL", help="That of blocks, or none.")
@click.option("--row", metavar="COL", help="That of the field's rows, or none.")
@click.option("--column", metavar="COL", help="That of its columns or ranges, or none.")
@click.option(
    "--trait",
    "traits",
    metavar="[NAME=]COL",
    multiple=True,
    help="Once for each trait, in place of every measured column.",
)
@pairs_option("--unit", "units", "A trait's unit, such as HT=in.")
@pairs_option("--better", "better", "higher, lower, a target value or neither: HT=lower.")
@pairs_option("--weight", "weights", "Once for each trait to rank by, such as YLD=3.")
@click.option("--check", "checks", metavar="NAME", multiple=True, help="Once for each check.")
@click.option("--keep", type=float, help="The share of the varieties to keep, or their number.")
@click.option("--learn", is_flag=True, default=None, help="Let the models learn from --trial too.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing, as in a script.")
def add(files: tuple[str, ...], yes: bool, **options: Any) -> None:
    """Add flights, scenes, tables, plot layers and field books, and propose what to learn.

    On a terminal it asks what the files do not say. Without a PATH, the options apply to what the
    project has. A breeding database's token is read from AEROTRAIT_BRAPI_TOKEN.
    """
    hints = given(**options)
    if not files and not any(hints.values()):
        raise click.UsageError("Missing argument 'PATH...'.")
    is_watched = not yes and sys.stdin.isatty() and sys.stdout.isatty()
    added = verb("add")(files, ask=_ask if is_watched else None, **hints)
    click.echo("\n".join(added.done) or "Nothing has changed.")
    for line in added.left_out:
        click.echo(f"Left out: {line}")
    for point in added.open_points:
        click.echo(f"Still open: {point}")
    click.echo(f"Next: {added.next_step}")


def _ask(question: str, guess: str) -> str:
    return str(click.prompt(question, default=guess, show_default=bool(guess)))
