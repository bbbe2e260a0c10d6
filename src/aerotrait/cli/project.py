"""The commands that work on a project."""

from pathlib import Path
from typing import Any

import click

from aerotrait.cli.options import (
    NAMES,
    OUTPUT_FILE,
    OUTPUT_FOLDER,
    settings_option,
)
from aerotrait.cli.terminal import verb

MODEL_HELP = "NAME for its champion, NAME@alias or NAME/3; several with commas."
FLIGHTS_HELP = "Flights in params.yaml, a trial for all of its flights, or an entry of `scenes`."
PORT = click.IntRange(1, 65535)


@click.command()
@click.argument("folder", metavar="DIR", type=OUTPUT_FOLDER)
@click.option("--example", metavar="NAME", help="A simulated study, such as soybean-traits.")
def init(folder: Path, example: str | None) -> None:
    """Make a project: empty, or a simulated study."""
    verb("init")(folder, example)
    steps = "aerotrait run" if example else "aerotrait add FOLDER\n  aerotrait run"
    click.echo(f"Made a project in {folder}. Next, in that folder:\n  {steps}")


@click.command()
@click.option("--pictures/--no-pictures", default=True, help="Draw the plots over each layer.")
def check(pictures: bool) -> None:
    """Report every problem in params.yaml and the inputs."""
    found = verb("check")(pictures)
    for note in found.notes:
        click.echo(note)
    if found.pictures:
        click.echo(f"See whether the plots lie on the crop: {found.pictures[0].parent.as_posix()}")
    if found.problems:
        raise click.ClickException("\n".join(["these need mending.", *found.problems]))
    click.echo("No problems found.")


@click.command()
def results() -> None:
    """Print each trait's accuracy, and where the results are."""
    click.echo(verb("results")())


@click.command()
@click.option("--port", type=PORT, default=5000, show_default=True)
def ui(port: int) -> None:
    """Open the MLflow UI on this machine."""
    verb("ui")(port)


@click.command()
@click.option("--model", "models", type=NAMES, metavar="NAME", required=True, help=MODEL_HELP)
@click.option("--flights", type=NAMES, required=True, help=FLIGHTS_HELP)
@click.option("--raster", is_flag=True, help="Also map the whole mosaic.")
@settings_option("raster.cell_m=2, measure_next=30, recalibrate=false")
@click.option("-o", "--output", type=OUTPUT_FOLDER, metavar="DIR", required=True)
def score(raster: bool, settings: dict[str, Any], **options: Any) -> None:
    """Apply a registered model now."""
    verb("score")(**{**options, "raster": raster, **settings})


@click.command()
@click.option("--flights", type=NAMES, required=True, help=FLIGHTS_HELP)
@click.option("-n", "--count", type=click.IntRange(1), help="How many; 20 by default.")
@click.option("--r2", type=float, help="With --model: as many as this R² on the others takes.")
@click.option("--model", metavar="NAME", help="Choose the plots that add most to this model.")
@settings_option("trials=north, between=[2025-04-20,2025-05-10]")
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help=".csv or .xlsx")
def suggest(settings: dict[str, Any], **options: Any) -> None:
    """Choose the plots to measure next, as a field book to fill in."""
    if unknown := settings.keys() - {"trials", "between"}:
        raise click.UsageError(f"--set takes trials and between, not {min(unknown)}.")
    table = verb("suggest")(**options, **settings)
    wrote = f"Wrote {len(table)} plots to measure to {options['output']}."
    click.echo(wrote if len(table) else "There is no plot to measure.")


@click.command()
@click.argument("name", required=False)
@click.option(
    "--export",
    type=OUTPUT_FOLDER,
    metavar="DIR",
    help="Write NAME, NAME@alias or NAME/3 as a folder that runs without aerotrait.",
)
def models(name: str | None, export: Path | None) -> None:
    """List the registered versions, or export one."""
    if export:
        if not name:
            raise click.UsageError("Name the model to export, as in `models height --export DIR`.")
        click.echo(f"Wrote {verb('export_model')(name, export)}. Its README.md says how to run it.")
        return
    for row in verb("models")(name):
        aliases = "".join(f" @{alias}" for alias in row.aliases)
        state = " (rolled back to its parent)" if row.rolled_back else " (pinned)" * row.pinned
        click.echo(f"{row.name}/{row.version}{aliases}{state}")
        held = (
            "not committed" if row.revision == "uncommitted" else f"in commit {row.revision[:11]}"
        )
        click.echo(f"  {row.accuracy}\n  data {row.data_digest[:8]}, {held}")
        click.echo(f"  {row.decision}")


@click.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1), required=False)
@click.option("--auto", is_flag=True, help="Lift the pin, and let the pipeline decide again.")
@click.option("--parent", is_flag=True, help="Roll an adapted model back to its parent.")
def promote(name: str, version: int | None, auto: bool, parent: bool) -> None:
    """Pin or roll back the champion."""
    if auto + parent + (version is not None) != 1:
        raise click.UsageError("Give either a VERSION or --auto, or for an adapted model --parent.")
    verb("promote")(name, "parent" if parent else version)
    state = "is no longer pinned" if auto else f"version {version} is pinned as champion"
    state = "is rolled back to its parent" if parent else state
    click.echo(f"{name} {state}. `aerotrait run` brings the maps up to date.")


@click.command()
@click.argument("model", metavar="NAME")
@click.option("--port", type=PORT, default=5001, show_default=True)
def serve(model: str, port: int) -> None:
    """Serve a registered model on this machine."""
    verb("serve")(model, port)


COMMANDS = (init, check, results, ui, score, suggest, models, promote, serve)
