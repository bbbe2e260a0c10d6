"""A BrAPI server on loopback, for tests.

    with serving(breedbase(), token="secret") as server:   # generated data; accepts writes
        Client(server.address).get("observations", studyDbId="165")

`deltabreed(folder)` replays recorded answers and refuses writes. With the public test data, every
request and answer is held against the BrAPI 2.1 definitions, and a breach fails the test.
"""

import json
import os
import random
import re
import threading
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from jsonschema import Draft4Validator

IDS = {
    "studies": "studyDbId",
    "observationunits": "observationUnitDbId",
    "observations": "observationDbId",
    "variables": "observationVariableDbId",
    "germplasm": "germplasmDbId",
}


@dataclass
class Database:
    """Lists of records by kind, and the habits of the server that holds them."""

    data: dict[str, list[dict]]
    base: str = "/brapi/v2"
    writable: bool = True
    default_page: int = 10
    largest_page: int = 1_000_000
    like_deltabreed: bool = False
    """pageSize is the number of records sent, and an empty list has no `data`."""
    ignores: set[str] = field(default_factory=set)
    """Parameters, such as studyDbId or page."""
    lacks: set[str] = field(default_factory=set)
    """Calls, such as "GET observations"."""
    search_waits: int | None = None
    """How often a saved search answers 202 before its data. With None, none is saved."""

    def __getitem__(self, kind):
        return self.data[kind]


@dataclass
class Request:
    method: str
    path: str
    """Below the base, as "observations"."""
    query: dict
    body: object
    headers: dict


@dataclass
class Reply:
    status: int = 200
    body: object = ""
    """Bytes go as they are, an iterator of bytes until it ends, and anything else as JSON."""
    headers: dict = field(default_factory=dict)


HANG_UP = Reply(0)
Fault = Callable[[Request, Callable[[], Reply]], Reply]
"""It takes a request, and a function that acts on it and gives the usual reply."""


class Server:
    def __init__(self, database, token):
        self.database, self.token, self.address = database, token, ""
        self.requests: list[Request] = []
        self.breaches: list[str] = []
        self.fault: Fault = lambda request, usual: usual()
        self._searches, self._ids = {}, count(900_000)

    @property
    def writes(self):
        return [r for r in self.requests if r.method != "GET" and not r.path.startswith("search")]

    def fail(self, call, reply, times=1, *, after=0, acted=False):
        """Give `reply` to some of a call such as "POST observations", having `acted` or not."""
        seen, before = count(), self.fault

        def fault(request, usual):
            is_it = f"{request.method} {request.path}".startswith(call)
            if not (is_it and after <= next(seen) < after + times):
                return before(request, usual)
            if acted:
                usual()
            return reply

        self.fault = fault

    def handle(self, request):
        self.requests.append(request)
        self.breaches += _request_breaches(request)
        return self.fault(request, lambda: self._checked(request))

    def _checked(self, request):
        reply = self._reply(request)
        self.breaches += _reply_breaches(request, reply)
        return reply

    def _reply(self, request):
        kind, *rest = map(unquote, request.path.split("/"))
        if kind == "serverinfo":
            return _single({"serverName": "test", "calls": self._calls()})
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return Reply(401, "ERROR - Missing or expired authorization token")
        call = f"{request.method} {request.path}"
        if call in self.database.lacks or (rest[0] if kind == "search" else kind) not in IDS:
            return Reply(404, "ERROR - Not found")
        if kind == "search":
            return self._search(request, *rest)
        if request.method != "GET":
            return self._write(request, kind) if self.database.writable else Reply(404, "Not found")
        if rest:
            found = [own for own in self.database[kind] if own[IDS[kind]] == rest[0]]
            return _single(found[0]) if found else Reply(404, "ERROR - Not found")
        return self._page(kind, {key: [own] for key, own in request.query.items()}, request.query)

    def _calls(self):
        writes = ["POST", "PUT"] if self.database.writable else []
        methods = {kind: ["GET", *writes] for kind in IDS} | {f"search/{k}": ["POST"] for k in IDS}
        return [
            {
                "service": service,
                "methods": [m for m in own if f"{m} {service}" not in self.database.lacks],
                "versions": ["2.1"],
            }
            for service, own in methods.items()
        ]

    def _search(self, request, kind, name=None):
        if name is None:
            terms = {key[:-1]: own for key, own in request.body.items() if isinstance(own, list)}
            if self.database.search_waits is None:
                return self._page(kind, terms, request.body)
            self._searches[name := str(next(self._ids))] = terms, count()
        elif next(self._searches[name][1]) >= self.database.search_waits:
            return self._page(kind, self._searches[name][0], request.query)
        return Reply(202, _single({"searchResultsDbId": name}).body)

    def _page(self, kind, filters, paging):
        own = self.database
        records = self._filtered(kind, {k: v for k, v in filters.items() if k not in own.ignores})
        paging = {key: value for key, value in paging.items() if key not in own.ignores}
        page = int(paging.get("page", 0))
        size = min(int(paging.get("pageSize", own.default_page)), own.largest_page)
        data = records[page * size : (page + 1) * size]
        pagination = {"currentPage": page, "pageSize": size, "totalCount": len(records)}
        pagination["totalPages"] = -(-len(records) // size)
        if own.like_deltabreed:
            pagination |= {"pageSize": len(data), "totalPages": pagination["totalPages"] or 1}
        result = {"data": data} if data or not own.like_deltabreed else {}
        return Reply(200, {"metadata": {"pagination": pagination}, "result": result})

    def _filtered(self, kind, filters):
        records = self.database[kind]
        if kind == "variables" and "studyDbId" in filters:
            seen = self._filtered("observations", {"studyDbId": filters["studyDbId"]})
            used = {own[IDS[kind]] for own in seen}
            records = [own for own in records if own[IDS[kind]] in used]
        for key, values in filters.items():
            records = [own for own in records if key not in own or own[key] in values]
        if filters.get("includeObservations") == ["true"]:
            key, seen = IDS["observationunits"], self.database["observations"]
            return [r | {"observations": [o for o in seen if o[key] == r[key]]} for r in records]
        return records

    def _write(self, request, kind):
        """Like a real server, it stores an observation again each time that it is posted."""
        key, records = IDS[kind], self.database[kind]
        known = {own[key]: own for own in records}
        if request.method == "POST":
            changed = [own | {key: str(next(self._ids))} for own in request.body]
        elif request.body.keys() <= known.keys():
            changed = [known[name] | own for name, own in request.body.items()]
        else:
            return Reply(404, "ERROR - Not found")
        if kind == "observations":
            try:
                changed = [self._completed(own) for own in changed]
            except (KeyError, StopIteration):
                return Reply(400, "ERROR - Unknown observation unit or variable")
        records[:] = (known | {own[key]: own for own in changed}).values()
        return _single({"data": changed})

    def _completed(self, observed):
        unit, variable = (
            next(own for own in self.database[kind] if own[IDS[kind]] == observed[IDS[kind]])
            for kind in ("observationunits", "variables")
        )
        return observed | observation(
            unit, variable, observed["value"], observed["observationDbId"]
        )


def _single(result):
    pagination = {"currentPage": 0, "pageSize": 1}
    return Reply(200, {"metadata": {"pagination": pagination}, "result": result})


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, parts = self.server.brapi, urlsplit(self.path)
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        base = f"{server.database.base}/"
        reply = Reply(404, b"<html>No such page</html>")
        if parts.path.startswith(base):
            path, query = parts.path.removeprefix(base), dict(parse_qsl(parts.query))
            body = json.loads(content) if content else None
            reply = server.handle(Request(self.command, path, query, body, dict(self.headers)))
        if reply is not HANG_UP:
            self._send(reply)

    do_GET = do_POST = do_PUT = answer

    def _send(self, reply):
        body, headers = reply.body, {"Content-Type": "application/json"}
        if not hasattr(body, "__next__"):
            body = [body if isinstance(body, bytes) else json.dumps(body).encode()]
            headers["Content-Length"] = len(body[0])
        try:
            self.send_response(reply.status)
            for name, value in (headers | reply.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            for chunk in body:
                self.wfile.write(chunk)
        except ConnectionError:
            pass  # the client has given up, as some tests want

    def log_message(self, *_):
        pass


@contextmanager
def serving(database, token=None):
    """Yield a running `Server`. With a `token`, it answers 401 to any request without it."""
    server = Server(database, token)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as http:
        http.brapi = server
        server.address = f"http://127.0.0.1:{http.server_port}{database.base}"
        threading.Thread(target=http.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            http.shutdown()
    assert not server.breaches, server.breaches[:5]


@cache
def definitions():
    """The BrAPI 2.1 definitions, or None without the public test data."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    file = Path(os.environ.get("AEROTRAIT_TEST_DATA", default)) / "brapi" / "openapi-2.1.json"
    return json.loads(file.read_text(encoding="utf-8")) if file.is_file() else None


def _resolved(node):
    if "$ref" not in node:
        return node
    _, _, section, name = node["$ref"].split("/")
    return definitions()["components"][section][name]


def _operation(request):
    paths = definitions()["paths"]
    found = (p for p in paths if re.fullmatch(re.sub(r"{\w+}", "[^/]+", p), f"/{request.path}"))
    return paths.get(next(found, None), {}).get(request.method.lower())


def _breaches(value, holder, subject):
    schema = _resolved(holder)["content"]["application/json"]["schema"]
    validator = Draft4Validator(schema | {"components": definitions()["components"]})
    return [f"{subject} {e.json_path}: {e.message[:200]}" for e in validator.iter_errors(value)]


def _request_breaches(request):
    if not definitions():
        return []
    subject = f"{request.method} {request.path}"
    if not (operation := _operation(request)):
        return [f"{subject} is not in the definitions"]
    known = {_resolved(own)["name"] for own in operation.get("parameters", ())}
    found = [f"{subject} has no parameter {name}" for name in request.query.keys() - known]
    if "requestBody" in operation:
        found += _breaches(request.body, operation["requestBody"], subject)
    return found


def _reply_breaches(request, reply):
    if not definitions() or reply.status >= 400 or not (operation := _operation(request)):
        return []
    body = reply.body | {"result": reply.body["result"] or {"data": []}}
    subject = f"The answer to {request.method} {request.path}"
    return _breaches(_standard(body), operation["responses"][str(reply.status)], subject)


def _standard(value, key=""):
    """An answer without the ways in which real servers are known to depart from the standard."""
    if isinstance(value, list):
        return [_standard(own, key) for own in value]
    if not isinstance(value, dict):
        if key == "entryType":
            return value.upper()
        return str(value) if key in ("positionCoordinateX", "positionCoordinateY") else value
    kept = {k: _standard(v, k) for k, v in value.items() if v is not None and k != "additionalInfo"}
    lacking = {"method": "methodName", "ontologyReference": "ontologyName"}.get(key)
    lacking = "germplasmPUI" if key == "data" and "accessionNumber" in value else lacking
    return ({lacking: ""} if lacking else {}) | kept


def deltabreed(real_data):
    """A DeltaBreed server's recorded answers, from the folder of public test data."""
    files = {kind: real_data / "brapi" / "deltabreed" / f"{kind}.json" for kind in IDS}
    data = {
        k: json.loads(f.read_text(encoding="utf-8"))["result"]["data"] for k, f in files.items()
    }
    base = f"/v1/programs/{data['observationunits'][0]['programDbId']}/brapi/v2"
    return Database(data, base, writable=False, default_page=1000, like_deltabreed=True)


def study(name, db_id, **more):
    return {"studyDbId": db_id, "studyName": name, "trialName": "Simulated", **more}


def variable(name, db_id, unit="", kind="Numerical", **valid):
    scale = {"scaleDbId": db_id, "scaleName": unit, "dataType": kind, "validValues": valid}
    return {
        "observationVariableDbId": db_id,
        "observationVariableName": name,
        "trait": {"traitName": name.partition("|")[0]},
        "method": {"methodName": "Measured"},
        "scale": scale,
    }


def unit(of, number, variety, row, column, rep=None, block=None, *, entry="test", shape=None):
    """A plot of a study, as Breedbase sends it: X is the column, and much can be null."""
    levels = {"rep": rep, "block": block, "plot": number}
    return {
        "observationUnitDbId": f"{of['studyDbId']}{number:0>5}",
        "observationUnitName": f"{of['studyName']}-PLOT_{number}",
        "germplasmDbId": f"g-{variety}",
        "germplasmName": variety,
        "studyDbId": of["studyDbId"],
        "studyName": of["studyName"],
        "additionalInfo": None,
        "observationUnitPosition": {
            "entryType": entry,
            "geoCoordinates": shape and {"type": "Feature", "geometry": shape},
            "observationLevel": {"levelName": "plot", "levelCode": str(number)},
            "observationLevelRelationships": [
                {"levelName": name, "levelCode": str(code)}
                for name, code in levels.items()
                if code is not None
            ],
            "positionCoordinateX": column,
            "positionCoordinateXType": "GRID_COL",
            "positionCoordinateY": row,
            "positionCoordinateYType": "GRID_ROW",
        },
    }


def observation(of, measured, value, db_id, **more):
    copied = ("observationUnitDbId", "observationUnitName", "germplasmName", "studyDbId")
    return {
        "observationDbId": db_id,
        **{key: of[key] for key in copied},
        "observationVariableDbId": measured["observationVariableDbId"],
        "observationVariableName": measured["observationVariableName"],
        "value": str(value),
        **more,
    }


def plot_shape(row, column, kind="Polygon"):
    """About 1.5 m east to west by 3.3 m, in longitude and latitude."""
    west, south = -97.2 + column * 3e-5, 46.9 + row * 4e-5
    east, north = west + 2e-5, south + 3e-5
    if kind == "Point":
        return {"type": kind, "coordinates": [(west + east) / 2, (south + north) / 2]}
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {"type": kind, "coordinates": [ring]}


def breedbase(varieties=12, shapes=None, seed=0):
    """Two simulated studies, North25 (165) and South25 (166), in three replicates of four columns.

    Plots are numbered from 101. Line L01 is the check, and line i yields 400 + 20 i, with noise of
    SD 5. `shapes` is None, "Polygon" or "Point".
    """
    draw, ids = random.Random(seed), map(str, count(1))
    studies = [study("North25", "165"), study("South25", "166")]
    variables = [
        variable("Grain yield|CO_321:0001218", "70", "g/m2", min=0, max=2000),
        variable("Plant height|CO_321:0001301", "71", "cm", minimumValue="0", maximumValue="250"),
    ]
    units, observations = [], []
    stamp = {"observationTimeStamp": "2025-08-05T10:30:00-05:00", "collector": "field team"}
    for of in studies:
        order = [i for _ in range(3) for i in draw.sample(range(1, varieties + 1), varieties)]
        for at, line in enumerate(order):
            row, column, rep = at // 4 + 1, at % 4 + 1, at // varieties + 1
            more = {"entry": "check" if line == 1 else "test"}
            more["shape"] = shapes and plot_shape(row, column, shapes)
            units.append(unit(of, 101 + at, f"L{line:02}", row, column, rep, rep, **more))
            values = 400 + 20 * line + draw.gauss(0, 5), 70 + line % 5 * 4 + draw.gauss(0, 1)
            for measured, value in zip(variables, values, strict=True):
                observations += [
                    observation(units[-1], measured, f"{value:.1f}", next(ids), **stamp)
                ]
    names = sorted({own["germplasmName"] for own in units})
    germplasm = [
        {
            "germplasmDbId": f"g-{n}",
            "germplasmName": n,
            "germplasmPUI": n,
            "commonCropName": "Wheat",
        }
        for n in names
    ]
    kinds = (studies, units, observations, variables, germplasm)
    return Database(dict(zip(IDS, kinds, strict=True)))
