"""What the stages tell `run`, on lines of their own among all that DVC prints."""

import json
import os
import sys
from typing import Any

RUN = "AEROTRAIT_RUN"
"""Set for all that `run` starts. It says where the host of the stages listens."""
_MARK = "\x02aerotrait "


def is_watched() -> bool:
    return RUN in os.environ


def event_line(*event: Any) -> str:
    return f"{_MARK}{json.dumps(event)}\n"


def tell(*event: Any) -> None:
    sys.stderr.write(event_line(*event))
    sys.stderr.flush()


def parsed(line: str) -> tuple[str, list[Any]]:
    """A line's plain text, and the event that ends it, if one does."""
    text, _, event = line.partition(_MARK)
    try:
        return text.rstrip(), json.loads(event or "[]")
    except ValueError:  # another process wrote in between
        return line.rstrip(), []
