"""One request to a server: its token, its limits, its retries, and its failures in plain words."""

import ipaddress
import json
import os
import re
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import BRAPI_TOKEN, without_secrets

_BUSY = (408, 429, 500, 502, 503, 504)
_REDIRECTS = 5
_QUOTED = 300


@dataclass(frozen=True)
class Limits:
    """How long to wait for a server, and how much to take from it."""

    connect_s: float = 10
    silence_s: float = 180
    answer_s: float = 600
    """For one whole answer, and for a search to finish."""
    pause_s: float = 1
    """Before the second try. It doubles, unless the server names its own."""
    longest_pause_s: float = 60
    tries: int = 4
    answer_bytes: int = 500_000_000
    records: int = 1_000_000
    pages: int = 10_000


class RefusedError(AerotraitError):
    """The server answered, and did not do what was asked."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_unsupported(self) -> bool:
        return self.status in (404, 405, 501)


class UncertainWriteError(AerotraitError):
    """A write went out and no clear answer came back, so it may have been stored or not."""


@dataclass(frozen=True)
class Answer:
    status: int
    body: dict[str, Any]


class _PassingError(AerotraitError):
    """A failure that another try may mend."""

    def __init__(self, message: str, *, is_undone: bool = False, pause_s: float = 0) -> None:
        super().__init__(message)
        self.is_undone, self.pause_s = is_undone, pause_s


class Transport:
    def __init__(self, address: str, limits: Limits) -> None:
        self.address, self.limits, self._token = address, limits, _token()
        parts = urlsplit(address)
        is_plain, is_local = parts.scheme == "http", _is_loopback(parts.hostname or "")
        if self._token and is_plain and not is_local:
            raise AerotraitError(
                f"{address} is not encrypted, so anyone on the way could read the token. Give its "
                f"https:// address, or unset {BRAPI_TOKEN} if the server needs none."
            )
        self.session = requests.Session()
        # A proxy would carry the token off this machine in clear text.
        self.session.trust_env = not (is_plain and is_local)
        self.session.auth = self._sign  # which also keeps the logins of .netrc out
        self.session.headers["Accept"] = "application/json"

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def send(
        self, method: str, path: str, query: Any = None, body: Any = None, *, writes: bool = False
    ) -> Answer:
        """A request that `writes` is sent again only where the server cannot have acted on it."""
        call, tries = f"{method} {self.address}/{path}", 0
        while True:
            try:
                return self._once(call, method, f"{self.address}/{path}", query, body, writes)
            except _PassingError as error:
                failure = error
            if writes and not failure.is_undone:
                raise UncertainWriteError(f"{call} {failure}. It may have been stored or not.")
            if (tries := tries + 1) >= self.limits.tries:
                raise AerotraitError(
                    f"{call} {failure}, {tries} times. Check the address and the network, or try "
                    "again later."
                )
            self.pause(tries, failure.pause_s)

    def pause(self, tries: int, asked_s: float = 0) -> None:
        own_s = self.limits.pause_s * 2 ** min(tries - 1, 3)
        time.sleep(min(max(own_s, asked_s), self.limits.longest_pause_s))

    def _once(
        self, call: str, method: str, url: str, query: Any, body: Any, writes: bool
    ) -> Answer:
        for _ in range(_REDIRECTS):
            response, content = self._exchange(call, method, url, query, body)
            if not response.is_redirect:
                return self._read(call, response, content, writes)
            url, query = urljoin(response.url, response.headers["Location"]), None
            keeps_method = method == "GET" or response.status_code in (307, 308)
            if urlsplit(url)[:2] != urlsplit(self.address)[:2] or not keeps_method:
                break
        kind = UncertainWriteError if writes else AerotraitError
        raise kind(
            f"{call} was redirected to {self._quoted(url)}, which was not followed. If the server "
            f"has moved, give its new address. If that is a login page, set {BRAPI_TOKEN}."
        )

    def _exchange(
        self, call: str, method: str, url: str, query: Any, body: Any
    ) -> tuple[requests.Response, bytes]:
        timeout = (self.limits.connect_s, self.limits.silence_s)
        request = self.session.prepare_request(
            requests.Request(method, url, params=query, json=body)
        )
        options: Any = self.session.merge_environment_settings(url, {}, True, None, None)
        try:
            # The session's own `send` would read the whole body of a redirect, with no limit.
            adapter = self.session.get_adapter(url)
            with adapter.send(request, timeout=timeout, **options) as response:
                return response, self._content(response)
        except requests.exceptions.SSLError:
            raise AerotraitError(
                f"{call}: no secure connection could be made. If your institute has its own "
                "certificate authority, name its file in REQUESTS_CA_BUNDLE."
            ) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _passing(error) from None

    def _content(self, response: requests.Response) -> bytes:
        content, end = bytearray(), time.monotonic() + self.limits.answer_s
        while chunk := response.raw.read1(1 << 16, decode_content=True):
            content += chunk
            if len(content) > self.limits.answer_bytes or time.monotonic() > end:
                megabytes, seconds = self.limits.answer_bytes / 1e6, self.limits.answer_s
                raise _PassingError(f"had not ended after {megabytes:g} MB or {seconds:g} s")
        return bytes(content)

    def _read(self, call: str, response: requests.Response, content: bytes, writes: bool) -> Answer:
        status, body = response.status_code, _parsed(content)
        errors = _errors(body)
        is_page = content.lstrip()[:1] == b"<"
        said = " ".join(errors) or ("" if is_page else content.decode(errors="replace"))
        said = f' ("{self._quoted(said)}")' if said.strip() else ""
        if status in _BUSY:
            after = response.headers.get("Retry-After", "")
            pause_s = float(after) if after.isdecimal() else 0
            raise _PassingError(
                f"answered {status}{said}", is_undone=status == 429, pause_s=pause_s
            )
        if status >= 300 or errors:
            advice = self._advice(status)
            raise RefusedError(f"{call} was refused with {status}{said}.{advice}", status)
        if not isinstance(body, dict) or not body.keys() & {"result", "metadata"}:
            raise (UncertainWriteError if writes else AerotraitError)(
                f"{call} answered with {'a web page' if is_page else 'something else'} in place "
                f"of BrAPI's JSON. It may be a login page: check {BRAPI_TOKEN} and the address."
            )
        return Answer(status, body)

    def _advice(self, status: int) -> str:
        if status not in (401, 403):
            return ""
        if not self._token:
            return f" It needs a token: put one in the environment variable {BRAPI_TOKEN}."
        return (
            f" The token in {BRAPI_TOKEN} has expired, is another server's, or lacks this right. "
            "Get a new one, and repeat the command."
        )

    def _quoted(self, text: str) -> str:
        """A server may repeat the token, or send what a terminal would act on."""
        text = without_secrets(text.replace(self._token, "***") if self._token else text)
        return "".join(filter(str.isprintable, " ".join(text[:_QUOTED].split())))


def _token() -> str:
    """As it was pasted, perhaps with the quotes that Windows keeps or with its "Bearer"."""
    token = re.sub(r"(?i)^bearer\s+", "", os.environ.get(BRAPI_TOKEN, "").strip().strip("\"'"))
    if not re.fullmatch(r"[!-~]*", token):
        raise AerotraitError(f"{BRAPI_TOKEN} has a space or odd character in it. Copy it again.")
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _passing(error: Exception) -> _PassingError:
    reason = getattr(error.args[0], "reason", None) if error.args else None
    # A refused connection and an unknown host are of this kind too.
    if isinstance(reason, urllib3.exceptions.ConnectTimeoutError):
        return _PassingError("could not connect", is_undone=True)
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return _PassingError("gave no answer in time")
    return _PassingError("lost its connection")


def _parsed(content: bytes) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def _errors(body: Any) -> list[str]:
    """Some servers answer 200 and say in the metadata that they failed."""
    match body:
        case {"metadata": {"status": list(notes)}}:
            notes = [note for note in notes if isinstance(note, dict)]
            return [str(own.get("message")) for own in notes if own.get("messageType") == "ERROR"]
    return []
