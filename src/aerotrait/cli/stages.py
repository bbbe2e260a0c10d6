"""`aerotrait stage`, which dvc.yaml calls, and `aerotrait host`, which `run` starts."""

import sys
import traceback
from collections.abc import Sequence

import click

from aerotrait.cli.terminal import explained
from aerotrait.pipeline.running.events import is_watched, tell
from aerotrait.pipeline.stages import STAGES, run_stage


@click.command(hidden=True)
@click.argument("name", type=click.Choice(list(STAGES)))
@click.argument("item", nargs=-1)
def stage(name: str, item: tuple[str, ...]) -> None:
    """Run one stage of the pipeline. `dvc repro` runs them in order."""
    if not is_watched():
        return run_stage(name, *item)
    from aerotrait.pipeline.running.host import hand_over

    code = hand_over([name, *item])
    sys.exit(_attempt([name, *item]) if code is None else code)


@click.command(hidden=True)
def host() -> None:
    """Do the work of all the stages of one `aerotrait run`."""
    from aerotrait.pipeline.running.host import host_stages

    if not is_watched():
        raise click.UsageError("Only `aerotrait run` starts this.")
    host_stages(_attempt)


def _attempt(words: Sequence[str]) -> int:
    try:
        with explained():
            run_stage(*words)
    except click.ClickException as error:
        tell("error", error.message)
    except Exception:
        fault = f"The stage {'@'.join(words)} failed in a way that aerotrait did not foresee."
        tell("error", f"{fault}\n{traceback.format_exc()}")
    else:
        return 0
    return 1
