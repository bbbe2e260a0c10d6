"""`aerotrait run`."""

import signal
import sys

import click

from aerotrait.cli.terminal import verb


@click.command()
@click.argument("stages", metavar="[STAGE]...", nargs=-1)
@click.option("-v", "--verbose", is_flag=True, help="Also show each stage's notes.")
def run(stages: tuple[str, ...], verbose: bool) -> None:
    """Take the project's files to the report, doing only what changed.

    Name stages, such as extract or train@height, to stop after them.
    """
    try:
        verb("run")(stages, verbose=verbose)
    except KeyboardInterrupt:
        click.echo("\nStopped. What was finished is kept, and the next run goes on.", err=True)
        sys.exit(128 + signal.SIGINT)
