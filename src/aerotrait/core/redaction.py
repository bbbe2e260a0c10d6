"""Keeping credentials out of messages that quote an address or a library's error."""

import os
import re
from urllib.parse import unquote

BRAPI_TOKEN = "AEROTRAIT_BRAPI_TOKEN"
_SECRETS = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN", "PGPASSWORD", BRAPI_TOKEN),
)
_ADDRESSES = ("MLFLOW_TRACKING_URI", "AWS_ENDPOINT_URL", "AEROTRAIT_SCHEDULER")
# Blanking anything shorter would blank parts of ordinary words.
_SHORTEST = 4


def without_secrets(text: str) -> str:
    """The text without the logins and queries of its addresses, or the environment's secrets.

    >>> without_secrets("postgresql://ann:p/ss@db:5432/runs?password=x is down")
    'postgresql://db:5432/runs is down'
    """
    secrets = {os.environ.get(name, "") for name in _SECRETS}
    for name in _ADDRESSES:
        # A parser that trips over a password quotes a part of it, as the host or the port.
        if login := re.search(r":(?!//)(.*)@", os.environ.get(name, "")):
            secrets |= {login[1], unquote(login[1]), *re.split(r"[/@:?#]", login[1])}
            text = text.replace(login[0], ":@")
    text = re.sub(r"(?<=://)\S*@", "", text)
    text = re.sub(r"(://[^\s?]*)\?\S*", r"\1", text)
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
    return text
