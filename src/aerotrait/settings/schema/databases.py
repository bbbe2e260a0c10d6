"""A trial's `brapi` block: the study in a breeding database that it came from."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from aerotrait.core.redaction import BRAPI_TOKEN
from aerotrait.settings.schema.base import InputPath, Settings, Text, as_list


def brapi_address(text: str) -> str:
    """A server's address up to /brapi/v2. No error quotes it, as it may hold a password.

    >>> brapi_address("https://wheat.example.org/")
    'https://wheat.example.org/brapi/v2'
    >>> brapi_address("https://example.org/bmsapi/oat/brapi/v2/studies")
    'https://example.org/bmsapi/oat/brapi/v2'
    """
    if set(text := text.strip()) & set("@?#;"):
        raise ValueError(
            "A BrAPI server's address cannot hold a login or a query. Give it up to /brapi/v2, "
            f"and put the token in the environment variable {BRAPI_TOKEN}."
        )
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or re.search(r"[\s\\]", text):
        raise ValueError("A BrAPI server's address has the form https://HOST/brapi/v2.")
    if re.search(r"/brapi/v1(/|$)", parts.path):
        raise ValueError("aerotrait speaks BrAPI 2. Give the address that ends in /brapi/v2.")
    path = re.sub(r"/brapi(/v2(/.*)?)?$", "", parts.path.rstrip("/"))
    return f"{parts.scheme}://{parts.netloc.lower()}{path}/brapi/v2"


class StudyLink(Settings):
    """The study in a breeding database that `aerotrait add` took a trial from. Only `add` and
    `export` use it: a run never needs the server."""

    server: Annotated[str, AfterValidator(brapi_address)]
    """The BrAPI address."""
    study: Text
    """The study's `studyDbId`."""
    plots: InputPath
    """The stored table of its plots, with their `observationUnitDbId`."""
    id: Annotated[list[Text], BeforeValidator(as_list), Field(min_length=1)]
    """The column of that table that holds the trial's plot IDs, or several to be joined."""
    variables: InputPath
    """The stored table of its variables, with their `observationVariableDbId`."""
