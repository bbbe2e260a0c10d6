"""`aerotrait stage`, which dvc.yaml calls, and `aerotrait host`, which `run` starts."""

import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress

import click

from aerotrait.cli.terminal import explained
from aerotrait.core.errors import AerotraitError
from aerotrait.pipeline.running.events import is_watched, tell
from aerotrait.pipeline.stages import LEAD_TO_SHARED_WORK, SHARED_WORK, STAGES, run_stage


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
    host_stages(_hosted)


def _hosted(words: Sequence[str]) -> int:
    if words[0] in LEAD_TO_SHARED_WORK:
        from aerotrait.core.parallel import start_processes

        with suppress(AerotraitError):  # the stage says what is wrong with AEROTRAIT_CORES
            start_processes(SHARED_WORK)
    return _attempt(words)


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
