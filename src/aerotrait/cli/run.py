"""`aerotrait run`."""

import click

from aerotrait.cli.terminal import verb


@click.command()
@click.argument("stages", metavar="[STAGE]...", nargs=-1)
def run(stages: tuple[str, ...]) -> None:
    """Take the project's files to the report, doing only what changed.

    Name stages, such as extract or train@height, to stop after them.
    """
    verb("run")(stages)
