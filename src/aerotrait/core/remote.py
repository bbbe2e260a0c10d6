"""Rasters in S3-compatible object storage, which are read where they are.

The endpoint and the credentials are boto3's: the AWS_* variables, a profile or a machine's role.
"""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlsplit

from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import without_secrets

if TYPE_CHECKING:
    _Path = Path
else:
    _Path = type(Path())  # Python 3.11 cannot subclass Path itself

_SCHEME = "s3://"
_CONNECT_S, _READ_S, _RETRIES = 5, 30, 2
_ONE_AT_A_TIME = threading.Lock()  # boto3 cannot make clients in several threads at once


class ObjectPath(_Path):
    """An s3:// address. It has a path's name and suffix, but is no file or folder on this disk."""

    def __str__(self) -> str:
        return _SCHEME + "/".join(self.parts[1:])

    def as_posix(self) -> str:
        return str(self)

    def resolve(self, strict: bool = False) -> Self:
        return self

    def exists(self, **_: Any) -> bool:
        return self.name in self.namesakes()

    def namesakes(self) -> dict[str, str]:
        """This object and those that differ only in their endings, each with its version.

        It takes one request, and no content is fetched.
        """
        bucket, prefix = self.parts[1], "/".join([*self.parts[2:-1], f"{self.stem}."])
        with asking(self) as client:
            found = client.list_objects_v2(Bucket=bucket, Prefix=prefix, Delimiter="/")
        return {entry["Key"].split("/")[-1]: _version(entry) for entry in found.get("Contents", ())}

    @property
    def gdal_name(self) -> str:
        return "/".join(["/vsis3", *self.parts[1:]])


def is_address(value: object) -> bool:
    return isinstance(value, str) and bool(re.match(r"\s*[A-Za-z][\w+]+://", value))


def object_path(address: str) -> ObjectPath:
    """A setting's address, checked. No message quotes one that may hold credentials."""
    key = address.removeprefix(_SCHEME).partition("/")[2]
    if not address.startswith(_SCHEME):
        raise ValueError("Of addresses, only s3://BUCKET/KEY can be read. Use that, or a file.")
    if not re.fullmatch(r"s3://[\w.-]+(/[^?]*)?", address):
        raise ValueError(
            "Write the address as s3://BUCKET/KEY, with no host, login or query. Those belong in "
            "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    path = ObjectPath(address)
    if not key or str(path) != address or path.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError(
            f"{address} is not the address of one GeoTIFF. Name a .tif, without doubled slashes, "
            "or list several under files."
        )
    return path


def gdal_access(path: ObjectPath, *, sidecars: bool) -> dict[str, Any]:
    """The arguments of `rasterio.Env` with which GDAL reaches the same server as boto3."""
    from rasterio.session import AWSSession

    with asking(path) as client:
        session, endpoint = _connection()[0], urlsplit(client.meta.endpoint_url)
        options = {
            "session": AWSSession(session, aws_unsigned=_anonymous()),
            "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE" if sidecars else "EMPTY_DIR",
            # A worker outlives a command, and would go on reading an object that was replaced.
            "CPL_VSIL_CURL_NON_CACHED": "/vsis3/",
            "GDAL_HTTP_CONNECTTIMEOUT": _CONNECT_S,
            "GDAL_HTTP_LOW_SPEED_TIME": _READ_S,
            "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
            "GDAL_HTTP_MAX_RETRY": _RETRIES,
            "GDAL_HTTP_RETRY_DELAY": 1,
        }
    if bundle := os.environ.get("AWS_CA_BUNDLE"):
        options["CURL_CA_BUNDLE"] = bundle
    if str(endpoint.hostname).endswith(".amazonaws.com"):
        return options  # GDAL finds the bucket's region by itself
    return options | {
        "AWS_S3_ENDPOINT": endpoint.netloc.rpartition("@")[2] + endpoint.path.rstrip("/"),
        "AWS_HTTPS": "YES" if endpoint.scheme == "https" else "NO",
        "AWS_VIRTUAL_HOSTING": "FALSE",
    }


def _version(entry: dict[str, Any]) -> str:
    """The ETag follows the content, so uploading the same file again changes nothing."""
    return f"{entry['Size']} {entry.get('ETag', '').strip(chr(34)) or entry['LastModified']}"


@contextmanager
def asking(path: ObjectPath) -> Iterator[Any]:
    """A client, whose failures become an error that names the object and what to set."""
    try:
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        client = _connection()[1]
    except ImportError:
        raise AerotraitError(
            f"Reading {path} needs aerotrait's extra `s3`. In aerotrait's folder, run "
            '`pip install ".[s3]"`.'
        ) from None
    except (BotoCoreError, ValueError) as error:
        raise _failure(path, error, "Correct the AWS_* variables or the AWS profile.") from None
    keys = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    try:
        yield client
    except NoCredentialsError as error:
        remedy = f"Set {keys}, or AWS_NO_SIGN_REQUEST=YES for a public bucket."
        raise _failure(path, error, remedy) from None
    except ClientError as error:
        remedy = f"Check the bucket's name, and that {keys} may list and read it."
        raise _failure(path, error, remedy) from None
    except BotoCoreError as error:
        remedy = "Check AWS_ENDPOINT_URL, the network and the server, then run again."
        raise _failure(path, error, remedy) from None


def _failure(path: ObjectPath, error: Exception, remedy: str) -> AerotraitError:
    cause = without_secrets(str(error).replace('"', "")).rstrip(".")
    return AerotraitError(f"{path} cannot be reached: {cause}. {remedy}")


def _anonymous() -> bool:
    return os.environ.get("AWS_NO_SIGN_REQUEST", "").upper() in ("YES", "TRUE", "ON", "1")


def _connection() -> tuple[Any, Any]:
    with _ONE_AT_A_TIME:
        return _connect(frozenset(item for item in os.environ.items() if item[0][:4] == "AWS_"))


@lru_cache(maxsize=1)
def _connect(_settings: frozenset[tuple[str, str]]) -> tuple[Any, Any]:
    """A session and its client, made again only when the environment's settings change."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config

    config = Config(
        connect_timeout=_CONNECT_S,
        read_timeout=_READ_S,
        retries={"max_attempts": _RETRIES, "mode": "standard"},
        signature_version=UNSIGNED if _anonymous() else None,
    )
    session = boto3.Session()
    return session, session.client("s3", config=config)
