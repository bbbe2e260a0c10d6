"""The `aerotrait` command. Each verb is a thin call of a function in the `aerotrait` package."""

import os

import click

from aerotrait.cli import project, standalone
from aerotrait.cli.add import add
from aerotrait.cli.align import align
from aerotrait.cli.analyse import analyse
from aerotrait.cli.edit import edit
from aerotrait.cli.export import export
from aerotrait.cli.run import run
from aerotrait.cli.stages import host, stage
from aerotrait.cli.terminal import Commands
from aerotrait.core.cluster.scheduler import SCHEDULER


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="aerotrait")
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help=f"Work on this Dask cluster. Or set {SCHEDULER}.",
)
def main(scheduler: str | None) -> None:
    """A trait value for every plot of a field trial, from drone mosaics and a field book.

    In a project, `init`, `add` and `run` take your files to the report.
    """
    if scheduler is not None:
        os.environ[SCHEDULER] = scheduler


for command in (
    stage,
    host,
    add,
    align,
    run,
    analyse,
    edit,
    export,
    *project.COMMANDS,
    *standalone.COMMANDS,
):
    main.add_command(command)
