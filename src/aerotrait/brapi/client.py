"""Reading whole lists from a BrAPI 2 server, and writing to one."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, Self
from urllib.parse import quote

from aerotrait.brapi.transport import Answer, Limits, RefusedError, Transport
from aerotrait.core.errors import AerotraitError
from aerotrait.core.progress import track
from aerotrait.settings.schema.databases import brapi_address

Record = dict[str, Any]
Pages = Callable[[int, int], Answer]
"""It takes a page's number and size."""

PAGE_SIZE = 1000
_IDS = {
    "studies": "studyDbId",
    "observationunits": "observationUnitDbId",
    "observations": "observationDbId",
    "variables": "observationVariableDbId",
    "germplasm": "germplasmDbId",
}


class Client:
    """A BrAPI 2 server. The token is read from AEROTRAIT_BRAPI_TOKEN.

    A list is whole or an error, and holds no record that contradicts its filters, whatever the
    server does with them.

    Examples
    --------
    >>> with Client("https://wheat.example.org") as client:
    ...     client.address
    'https://wheat.example.org/brapi/v2'
    """

    def __init__(self, address: str, limits: Limits | None = None) -> None:
        try:
            self.address = brapi_address(address)
        except ValueError as error:
            raise AerotraitError(str(error)) from None
        self.limits = limits or Limits()
        self._transport = Transport(self.address, self.limits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.session.close()

    def one(self, *path: str) -> Record:
        """The result of a call that gives no list: `one("serverinfo")`, `one("studies", id)`."""
        return _result(self._transport.send("GET", "/".join(quote(own, "") for own in path)))

    def find(self, kind: str, **filters: str) -> list[Record]:
        """`get`, or `search` on a server that has only that."""
        try:
            return self.get(kind, **filters)
        except RefusedError as error:
            if not error.is_unsupported:
                raise
        return self.search(kind, **filters)

    def get(self, kind: str, **filters: str) -> list[Record]:
        """Every page of a list, such as `get("observations", studyDbId="165")`."""

        def pages(page: int, size: int) -> Answer:
            return self._transport.send("GET", kind, filters | {"page": page, "pageSize": size})

        return self._whole(kind, pages, filters)

    def search(self, kind: str, **filters: str) -> list[Record]:
        """The same by a search, whose results may have to be waited for."""
        terms = {f"{key}s": [value] for key, value in filters.items()}
        saved = ""

        def pages(page: int, size: int) -> Answer:
            nonlocal saved
            paging = {"page": page, "pageSize": size}
            if not saved:
                answer = self._transport.send("POST", f"search/{kind}", body=terms | paging)
                if not _is_pending(answer):
                    return answer
                saved = quote(str(_result(answer).get("searchResultsDbId")), "")
            return self._awaited(f"search/{kind}/{saved}", paging)

        return self._whole(kind, pages, filters)

    def post(self, kind: str, records: list[Record]) -> list[Record]:
        """Add records, and return them as stored. An `UncertainWriteError` is never retried."""
        return self._data(kind, self._transport.send("POST", kind, body=records, writes=True))

    def put(self, kind: str, records: Mapping[str, Record]) -> list[Record]:
        """Change records, given by their DbIds, likewise."""
        return self._data(kind, self._transport.send("PUT", kind, body=dict(records), writes=True))

    def _awaited(self, path: str, paging: dict[str, int]) -> Answer:
        end, tries = time.monotonic() + self.limits.answer_s, 0
        while _is_pending(answer := self._transport.send("GET", path, paging)):
            if time.monotonic() > end:
                raise AerotraitError(
                    f"{self.address} had not finished a search after {self.limits.answer_s:g} s. "
                    "Try again later."
                )
            self._transport.pause(tries := tries + 1)
        return answer

    def _whole(self, kind: str, pages: Pages, filters: Mapping[str, str]) -> list[Record]:
        found = self._paged(kind, pages, filters, PAGE_SIZE)
        if found.is_short:  # it ignores `page`, or its order changes from page to page
            found = self._paged(kind, pages, filters, found.total or self.limits.records)
        if found.is_short:
            raise AerotraitError(
                f"{self.address} sent only {found.sent:,} of its {kind}"
                f"{f', and says that it has {found.total:,}' if found.total else ''}. Its paging "
                "is at fault, or they were being changed. Try again, or add an exported file."
            )
        return found.records

    def _paged(self, kind: str, pages: Pages, filters: Mapping[str, str], size: int) -> "_Found":
        found, seen, is_past_the_end = _Found([]), set[str](), False
        for page in track(count(), f"Fetching {kind}"):
            try:
                answer = pages(page, size)
            except RefusedError as error:
                if not (is_past_the_end and error.status in (400, 404)):
                    raise
                break
            data, total = self._data(kind, answer), _paging(answer, "totalCount")
            new = [(key, own) for own in data if (key := _identity(kind, own)) not in seen]
            seen.update(key for key, _ in new)
            found.records += [own for own in dict(new).values() if _fits(own, filters)]
            found.sent, found.total = found.sent + len(new), total or found.total
            if max(found.sent, found.total) > self.limits.records or page >= self.limits.pages:
                raise AerotraitError(
                    f"The {kind} of {self.address} go on past {self.limits.records:,} records or "
                    f"{self.limits.pages:,} pages. Export the study from it, and add that file."
                )
            last = _paging(answer, "totalPages")
            if not new:
                is_stuck = bool(data) and not total and (len(data) == size or page < last)
                found.is_short = found.sent < found.total or is_stuck
                break
            is_past_the_end = bool(total or last) and found.sent >= total and page + 1 >= last
            # Some servers count only the page that they send, so a full one is not believed.
            if is_past_the_end and len(data) != size:
                found.is_short = found.sent < found.total
                break
        return found

    def _data(self, kind: str, answer: Answer) -> list[Record]:
        data = _result(answer).get("data") or []  # DeltaBreed's empty list has no `data`
        if not isinstance(data, list) or not all(isinstance(own, dict) for own in data):
            raise AerotraitError(f"The {kind} of {self.address} are not a list, as BrAPI has it.")
        return data


@dataclass
class _Found:
    records: list[Record]
    sent: int = 0
    total: int = 0
    is_short: bool = False


def _result(answer: Answer) -> Record:
    result = answer.body.get("result")
    return result if isinstance(result, dict) else {"data": result}


def _is_pending(answer: Answer) -> bool:
    """Some servers answer 200 with the name of a saved search."""
    result = _result(answer)
    return answer.status == 202 or ("searchResultsDbId" in result and "data" not in result)


def _paging(answer: Answer, key: str) -> int:
    match answer.body:
        case {"metadata": {"pagination": dict(own)}} if str(own.get(key)).isdecimal():
            return int(own[key])
    return 0


def _identity(kind: str, record: Record) -> str:
    return str(record.get(_IDS.get(kind, "")) or json.dumps(record, sort_keys=True))


def _fits(record: Record, filters: Mapping[str, str]) -> bool:
    stated = (key for key in filters if record.get(key) not in (None, ""))
    return all(str(record[key]) == filters[key] for key in stated)
