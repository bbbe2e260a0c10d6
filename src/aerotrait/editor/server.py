"""The editor's server. It listens on this machine only, and answers only its own page.

Any site that the user has open can send requests to this machine, and by its name's DNS entry even
read the answers. So each address begins with a secret of this launch, and the request has to name
this machine as its host and the page as its origin.
"""

import json
import logging
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aerotrait.core.errors import AerotraitError
from aerotrait.core.libraries import leaflet_files
from aerotrait.editor.actions import ACTIONS
from aerotrait.editor.snapshot import extent, snapshot
from aerotrait.editor.workbench import Workbench
from aerotrait.placement.fitting.outcome import UnsettledError
from aerotrait.settings.params import parse_settings

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 50_000_000
_ZOOMS = range(-12, 17)
# Windows takes these from its registry, where scripts are often plain text.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Running:
    address: str
    thread: threading.Thread

    def wait(self) -> None:
        """Until the page closes the editor. On Windows, only a wait that ends hears Ctrl+C."""
        while self.thread.is_alive():
            self.thread.join(0.5)


@contextmanager
def serving(bench: Workbench, port: int = 0) -> Iterator[Running]:
    """Serve from a thread of its own, which leaves a notebook's event loop and signals alone."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise AerotraitError(
            f"Port {port} cannot be used ({error.strerror}). Choose another with --port."
        ) from None

    def stop() -> None:
        server.should_exit = True

    secret = secrets.token_urlsafe(24)
    app = _guarded(
        Starlette(routes=[Mount(f"/{secret}", routes=_Page(bench, stop).routes)]), secret
    )
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "proxy_headers": False}
    server = uvicorn.Server(uvicorn.Config(app, ws="none", lifespan="off", **quiet))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/{secret}/"
        thread.start()
        try:
            yield Running(address, thread)
        finally:
            stop()
            thread.join()


def _guarded(app: ASGIApp, secret: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        host, given = headers.get("host", ""), scope["raw_path"].split(b"/")[1:2] or [b""]
        own = f"http://{host}"
        allowed = (
            host.partition(":")[0] in (LOOPBACK, "localhost")  # a tunnel may change the port
            and headers.get("origin", own if scope["method"] == "GET" else None) == own
            and secrets.compare_digest(given[0], secret.encode())
        )
        refusal = PlainTextResponse("Open the address that `aerotrait edit` printed.", 403)
        await (app if allowed else refusal)(scope, receive, send_with_headers)

    return guard


class _Page:
    def __init__(self, bench: Workbench, stop: Callable[[], None]) -> None:
        self.bench, self.stop, self.lock = bench, stop, threading.Lock()
        own = (Path(__file__).parent / "page").iterdir()
        self.files = {file.name: file for file in own if file.suffix in _MEDIA_TYPES}
        self.files |= dict(zip(("leaflet.js", "leaflet.css"), leaflet_files(), strict=True))
        self.routes = [
            Route("/", self.file),
            Route("/state", self.state),
            Route("/close", self.close, methods=["POST"]),
            Route("/do/{action}", self.act, methods=["POST"]),
            Route("/pictures/{mark}", self.picture),
            Route("/pictures/{mark}/{zoom}/{column}/{row}", self.picture),
            Route("/{name}", self.file),
        ]

    def file(self, request: Request) -> Response:
        if not (file := self.files.get(request.path_params.get("name", "index.html"))):
            raise HTTPException(404)
        return FileResponse(file, media_type=_MEDIA_TYPES[file.suffix])

    def state(self, request: Request) -> Response:
        with self.lock:
            notes, self.bench.notes = self.bench.notes, []
            return JSONResponse({"state": snapshot(self.bench), "notes": notes})

    def close(self, request: Request) -> Response:
        self.stop()
        return JSONResponse({})

    def picture(self, request: Request) -> Response:
        mark, *place = request.path_params.values()
        try:
            tile = [int(number) for number in place]
        except ValueError:
            raise HTTPException(404) from None
        if mark not in self.bench.seen or (
            tile and (tile[0] not in _ZOOMS or max(map(abs, tile)) > 1 << 30)
        ):
            raise HTTPException(404)
        try:
            if not tile:
                return JSONResponse(extent(self.bench, mark))
            content, kind = self.bench.picture(mark).tile(self.bench.plane.tile(*tile))
        except AerotraitError as error:
            return JSONResponse({"error": str(error)}, 422)
        return Response(content, 200, {"Cache-Control": "private, max-age=86400"}, kind)

    async def act(self, request: Request) -> Response:
        if (name := request.path_params["action"]) not in ACTIONS:
            raise HTTPException(404)
        if int(request.headers.get("content-length", MAX_REQUEST_BYTES + 1)) > MAX_REQUEST_BYTES:
            raise HTTPException(413, f"The limit is {MAX_REQUEST_BYTES // 10**6} MB.")
        try:
            given = dict(json.loads(await request.body()))
        except (ValueError, TypeError):
            raise HTTPException(400) from None
        return await run_in_threadpool(self._act, name, given)

    def _act(self, name: str, given: dict[str, Any]) -> Response:
        """A refusal is an answer like any other: the page then shows things as they still are."""
        answer: dict[str, Any] = {}
        with self.lock:
            try:
                if given.pop("revision", None) != self.bench.revision:
                    raise AerotraitError("Another tab changed the plots. Look, then try again.")
                answer["notes"] = parse_settings(ACTIONS[name], given).apply(self.bench)
            except (AerotraitError, OSError) as error:
                answer["error"] = str(error)
                if isinstance(error, UnsettledError) and "A" in error.choices:
                    answer["choices"] = list(error.choices)
            for note in answer.get("notes", ()) if name == "save" else ():
                log.info("%s", note)
            return JSONResponse(answer | {"state": snapshot(self.bench)})
