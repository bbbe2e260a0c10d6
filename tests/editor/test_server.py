"""The editor answers its own page and nothing else."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
from editor.benches import bench_of, files, make_project

from aerotrait.core.errors import AerotraitError
from aerotrait.editor.server import MAX_REQUEST_BYTES, serving


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    bench = bench_of(make_project(tmp_path_factory.mktemp("served")))
    with serving(bench) as server:
        yield bench, urlsplit(server.address)


def request(address, path, body=None, **headers):
    """To the test's own server, whatever the headers claim."""
    given = {"Origin": f"http://{address.netloc}"} if body else {}
    given = {key: value for key, value in (given | headers).items() if value}
    with closing(http.client.HTTPConnection(address.netloc)) as connection:
        path = path if path.startswith("/") else address.path + path
        connection.request("POST" if body else "GET", path, body and json.dumps(body), given)
        answer = connection.getresponse()
        return answer.status, answer.read(), answer.headers


def test_it_listens_on_loopback_with_a_new_secret_each_time(served):
    bench, address = served
    listening = [own.laddr for own in psutil.Process().net_connections() if own.status == "LISTEN"]
    assert {ip for ip, port in listening if port == address.port} == {"127.0.0.1"}
    with pytest.raises(AerotraitError, match="--port"), serving(bench, address.port):
        pass
    with serving(bench) as second:
        assert request(address, urlsplit(second.address).path)[0] == 403


def test_the_page_may_load_only_its_own_files(served):
    _, address = served
    status, _, headers = request(address, "")
    assert status == 200 and "default-src 'self'" in headers["Content-Security-Policy"]
    assert request(address, "leaflet.js")[2].get_content_type() == "text/javascript"
    for path in ("../server.py", "%2e%2e%2fserver.py", "params.yaml", "pictures/x/0/0/0"):
        assert request(address, path)[0] == 404


@pytest.mark.parametrize(
    "prefix, headers",
    [
        ("/", {}),
        ("/guessed/", {}),
        ("", {"Origin": "http://site.invalid"}),
        ("", {"Origin": "null"}),
        ("", {"Host": "site.invalid", "Origin": "http://site.invalid"}),
    ],
)
def test_a_request_from_elsewhere_is_refused(served, prefix, headers):
    bench, address = served
    move = {"revision": bench.revision, "ids": ["101"], "east_m": 1}
    assert request(address, f"{prefix}state", **headers)[0] == 403
    assert request(address, f"{prefix}do/move", move, **headers)[0] == 403
    assert request(address, "do/move", move, Origin=None)[0] == 403
    assert bench.state is bench.saved


def test_bad_requests_get_a_message_and_change_nothing(served):
    bench, address = served
    before = files(bench.project.root)

    def error(action, **details):
        answer = request(address, f"do/{action}", {"revision": bench.revision} | details)[1]
        return json.loads(answer)["error"]

    assert "Another tab" in error("move", ids=["101"], revision=0)
    assert "no plot 9" in error("move", ids=["9"])
    assert "east_m" in error("move", ids=["101"], east_m=float("nan"))
    assert "four corners" in error("draw", corners=[[0, 0]], layout={"ranges": 1, "rows": 1})
    square = [[0, 0], [0, 9], [9, 0], [9, 9]]
    assert "ranges" in error("draw", corners=square, layout={"field_map": {"file": "params.yaml"}})
    assert "no table" in error("varieties", table={"name": "a.exe", "content": ""})
    huge = {"Content-Length": str(MAX_REQUEST_BYTES + 1)}
    assert request(address, "do/draw", {"a": 1}, **huge)[0] == 413
    assert bench.state is bench.saved and files(bench.project.root) == before
