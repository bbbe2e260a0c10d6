"""`aerotrait align`: flights brought under their plots."""

from typing import Any

import click

from aerotrait.cli.terminal import verb


def _metres(_context: Any, _option: Any, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        east, north = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give metres east and north, as in --shift=1.6,-0.4") from None
    return east, north


@click.command()
@click.argument("flights", metavar="[FLIGHT]...", nargs=-1)
@click.option("--trust", metavar="FLIGHT", help="This one is on its plots: bring the others to it.")
@click.option(
    "--shift",
    "shift_m",
    metavar="EAST,NORTH",
    callback=_metres,
    help="Move the trusted flight by so many metres first.",
)
@click.option("--dry-run", is_flag=True, help="Say what would be written, and change nothing.")
def align(flights: tuple[str, ...], dry_run: bool, **options: Any) -> None:
    """Bring flights under their plots, by writing their shifts into params.yaml."""
    found = verb("align")(flights, **options, write=not dry_run)
    for line in found.done:
        click.echo(line)
    for point in found.open_points:
        click.echo(f"Still open: {point}")
    wrote = "Wrote the moves into params.yaml. The rasters are as they were."
    click.echo(wrote if found.moves and not dry_run else "Nothing was changed.")
    if found.problems:
        said = [] if found.open_points else found.problems
        raise click.ClickException("\n".join(["not every flight is on its plots yet.", *said]))
