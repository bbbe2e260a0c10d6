"""`aerotrait export`: plot values for a breeding database."""

import sys
from typing import Any

import click

from aerotrait.cli.options import NAMES, OUTPUT_FOLDER, given, pairs_option
from aerotrait.cli.terminal import verb


@click.command()
@click.option(
    "--to",
    type=click.Choice(["brapi", "breedbase", "deltabreed"], case_sensitive=False),
    help="The kind of file; a BrAPI observation table by default.",
)
@click.option("--map", "maps", type=NAMES, help="Only these maps.")
@click.option("--trial", "trials", type=NAMES, help="Only these trials.")
@click.option("--model", "models", type=NAMES, help="Only these models.")
@click.option("--flights", type=NAMES, help="One for each trial; its latest by default.")
@pairs_option("--variable", "variables", "A trait, and its variable's name in the database.")
@click.option("--look-up", is_flag=True, help="Take the variables' names and IDs from the server.")
@click.option("--doubtful", is_flag=True, help="Include values that the map casts doubt on.")
@click.option(
    "--post", is_flag=True, help="Show what the trial's server lacks, and ask to send it."
)
@click.option("--yes", is_flag=True, help="With --post: send without asking.")
@click.option(
    "-o", "--output", type=OUTPUT_FOLDER, metavar="DIR", help="outputs/export by default."
)
def export(post: bool, yes: bool, **options: Any) -> None:
    """Write plot values as a breeding database imports them, or post them."""
    if (yes and not post) or (post and options["to"]):
        raise click.UsageError("Give --to for a file, or --post, with or without --yes.")
    confirm = yes or (sys.stdin.isatty() and click.confirm)
    found = verb("export")(**given(**options), post=post, confirm=confirm)
    for point in found.open_points:
        click.echo(f"Still open: {point}")
    if not post:
        click.echo(f"Wrote {', '.join(file.as_posix() for file in found.files)}.")
    elif found.sent:
        click.echo(f"Sent {found.sent:,}, and the server shows them all.")
    elif found.due:
        click.echo("Nothing was sent. To send these, repeat the command with --yes.")
    else:
        click.echo("There is nothing to send.")
