"""`aerotrait stage`, which dvc.yaml calls."""

import click

from aerotrait.pipeline.stages import STAGES, run_stage


@click.command(hidden=True)
@click.argument("name", type=click.Choice(list(STAGES)))
@click.argument("item", nargs=-1)
def stage(name: str, item: tuple[str, ...]) -> None:
    """Run one stage of the pipeline. `dvc repro` runs them in order."""
    run_stage(name, *item)
