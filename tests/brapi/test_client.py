import logging
import time
from itertools import count, repeat

import pytest
from brapi_server import (
    HANG_UP,
    Database,
    Reply,
    breedbase,
    definitions,
    deltabreed,
    serving,
    study,
)
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.brapi import client as module
from aerotrait.brapi.client import Client
from aerotrait.brapi.transport import Limits, RefusedError, UncertainWriteError
from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import BRAPI_TOKEN

TOKEN = "t0ken-of-the-test"
QUICK = {"pause_s": 0, "longest_pause_s": 0}
NEW = [{"observationUnitDbId": "16500101", "observationVariableDbId": "70", "value": "1"}]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(BRAPI_TOKEN, TOKEN)
    with serving(breedbase(varieties=4), TOKEN) as running:
        yield running


def connect(server, **limits):
    return Client(server.address, Limits(**QUICK | limits))


def ids(records, key="observationDbId"):
    return [own[key] for own in records]


def north(server):
    return [own for own in server.database["observations"] if own["studyDbId"] == "165"]


def test_any_list_comes_whole_and_in_order():
    database = Database({"studies": []})
    with serving(database) as server:

        @given(st.integers(0, 12), st.integers(1, 5), st.booleans(), st.sampled_from([None, 0, 2]))
        def check(total, largest, like_deltabreed, waits):
            database.data["studies"] = [study("A", str(at)) for at in range(total)]
            database.largest_page, database.search_waits = largest, waits
            database.like_deltabreed = like_deltabreed
            client = connect(server)
            assert client.get("studies") == client.search("studies") == database["studies"]

        check()


def test_the_recorded_answers_fit_the_definitions_and_come_back_by_study(real_data):
    with serving(deltabreed(real_data)) as server:
        client = connect(server)
        studies = {own["studyName"]: own["studyDbId"] for own in client.get("studies")}
        counts = {"observationunits": 24, "observations": 96, "variables": 4}
        for kind, expected in counts.items():
            assert len(client.get(kind, studyDbId=studies["Alma25"])) == expected
        assert client.get("observations", studyDbId="none") == []
        assert len(client.get("germplasm")) == 10
        with pytest.raises(RefusedError) as refused:
            client.post("observations", NEW)
        assert refused.value.is_unsupported


def test_the_server_notices_a_request_that_breaks_the_definitions():
    if not definitions():
        pytest.skip("the BrAPI definitions are absent")
    with pytest.raises(AssertionError, match="not of type 'string'"), serving(breedbase()) as own:
        connect(own).post("observations", [NEW[0] | {"value": 1}])
    with pytest.raises(AssertionError, match="no parameter study"), serving(breedbase()) as own:
        connect(own).get("variables", study="165")


@pytest.mark.parametrize("ignored", ["studyDbId", "page", "pageSize"])
def test_a_parameter_that_the_server_ignores_changes_nothing(server, monkeypatch, ignored):
    monkeypatch.setattr(module, "PAGE_SIZE", 7)
    server.database.ignores = {ignored}
    assert connect(server).get("observations", studyDbId="165") == north(server)


def test_a_list_that_cannot_be_had_whole_is_an_error(server):
    server.database.ignores = {"page", "pageSize"}
    with pytest.raises(AerotraitError, match=r"only 10 of its observations.*it has 24"):
        connect(server).get("observations", studyDbId="165")


@pytest.mark.parametrize("ignored", [set(), {"page"}])
def test_a_list_without_totals_is_read_to_its_end(server, monkeypatch, ignored):
    monkeypatch.setattr(module, "PAGE_SIZE", 7)
    server.database.ignores = ignored
    server.fault = lambda _, usual: Reply(200, {"result": usual().body["result"]})
    assert connect(server).get("observations", studyDbId="165") == north(server)


@pytest.mark.parametrize("beyond", [None, Reply(400)])
def test_a_server_that_counts_only_the_page_it_sends_loses_none(server, monkeypatch, beyond):
    def miscounted(_, usual):
        body = usual().body
        body["metadata"]["pagination"] |= {
            "totalCount": len(body["result"]["data"]),
            "totalPages": 1,
        }
        return Reply(200, body) if body["result"]["data"] or not beyond else beyond

    monkeypatch.setattr(module, "PAGE_SIZE", 8)
    server.fault = miscounted
    assert connect(server).get("observations", studyDbId="165") == north(server)


def test_a_server_that_counts_its_pages_and_sends_only_the_first_is_an_error(server):
    server.database.ignores = {"page", "pageSize"}
    paging = {"metadata": {"pagination": {"totalPages": 3}}}
    server.fault = lambda _, usual: Reply(200, usual().body | paging)
    with pytest.raises(AerotraitError, match="only 10 of its observations"):
        connect(server).get("observations", studyDbId="165")


def test_a_list_an_answer_or_a_search_without_end_is_given_up(server):
    names = count()
    server.fault = lambda *_: Reply(200, {"result": {"data": [{"studyDbId": str(next(names))}]}})
    with pytest.raises(AerotraitError, match="go on past"):
        connect(server, pages=5).get("studies")
    server.fault = lambda *_: Reply(200, repeat(b" " * 1000))
    with pytest.raises(AerotraitError, match="had not ended"):
        connect(server, answer_bytes=10_000).get("studies")
    server.fault, server.database.search_waits = lambda _, usual: usual(), 10**9
    with pytest.raises(AerotraitError, match="had not finished a search"):
        connect(server, answer_s=0.5, pause_s=0.2, longest_pause_s=1).search("studies")


def test_a_server_without_the_list_is_searched(server):
    server.database.lacks, server.database.search_waits = {"GET observations"}, 2
    assert connect(server).find("observations", studyDbId="165") == north(server)


CUT = Reply(200, b'{"result": {"da', {"Content-Length": 99})


@pytest.mark.parametrize("reply", [Reply(503), Reply(429, "", {"Retry-After": 1}), HANG_UP, CUT])
def test_a_read_is_tried_again(server, reply):
    server.fail("GET observations", reply, times=3)
    assert connect(server).get("observations", studyDbId="165") == north(server)
    server.fail("GET studies", reply, times=4)
    with pytest.raises(AerotraitError, match="4 times"):
        connect(server).get("studies")


def test_silence_times_out(server):
    server.fault = lambda *_: time.sleep(0.2) or HANG_UP
    with pytest.raises(AerotraitError, match="no answer in time, 2 times"):
        connect(server, silence_s=0.02, tries=2).get("studies")


@pytest.mark.parametrize("reply", [Reply(504), HANG_UP, CUT, Reply(200, b"<html>")])
def test_a_write_that_may_have_been_stored_is_not_repeated(server, reply):
    server.fail("POST observations", reply, acted=True)
    with pytest.raises(UncertainWriteError):
        connect(server).post("observations", NEW)
    assert len(server.writes) == 1


def test_a_write_that_was_turned_away_is_repeated_and_can_be_changed(server):
    server.fail("POST observations", Reply(429))
    [stored] = connect(server).post("observations", NEW)
    connect(server).put("observations", {stored["observationDbId"]: NEW[0] | {"value": "2"}})
    assert ids(north(server)[24:], "value") == ["2"]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Reply(401, f"Bearer {TOKEN} is too old"), "has expired"),
        (Reply(400, "x" * 290 + TOKEN), "refused with 400"),
        (Reply(200, b"<!DOCTYPE html><form>Log in</form>"), "a web page in place of"),
        (Reply(200, {"result": {"data": "none"}}), "not a list"),
        (
            Reply(200, {"metadata": {"status": [{"messageType": "ERROR", "message": "Log in"}]}}),
            "Log in",
        ),
    ],
)
def test_a_failure_names_its_cause_and_not_the_token(server, caplog, reply, said):
    caplog.set_level(logging.DEBUG)
    server.fail("GET", reply)
    with pytest.raises(AerotraitError, match=said) as error:
        connect(server).get("studies")
    assert TOKEN[:6] not in str(error.value) + caplog.text


def test_a_token_is_taken_as_it_is_pasted(server, monkeypatch):
    monkeypatch.setenv(BRAPI_TOKEN, f'"Bearer {TOKEN}"\r\n')
    assert len(connect(server).get("studies")) == 2
    monkeypatch.setenv(BRAPI_TOKEN, "two\nlines")
    with pytest.raises(AerotraitError, match="Copy it again"):
        connect(server)
    monkeypatch.delenv(BRAPI_TOKEN)
    with pytest.raises(AerotraitError, match="needs a token"):
        connect(server).get("studies")


def test_the_token_goes_to_no_other_server(server, monkeypatch):
    with serving(breedbase(varieties=1)) as other:
        monkeypatch.setenv("HTTP_PROXY", other.address)
        server.fail("GET studies", Reply(302, "", {"Location": f"{server.address}/studies"}))
        assert len(connect(server).get("studies")) == 2
        server.fail("GET studies", Reply(307, "", {"Location": f"{other.address}/studies"}))
        with pytest.raises(AerotraitError, match="not followed"):
            connect(server).get("studies")
        assert other.requests == []


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("http://wheat.invalid/brapi/v2", "not encrypted"),
        ("https://ann:hunter2@wheat.invalid", "cannot hold a login"),
        ("https://wheat.invalid/brapi/v2?access_token=hunter2", "cannot hold a login"),
        ("https://ann:hunter2/wheat.invalid", "has the form"),
        ("https://wheat.invalid/brapi/v1", "BrAPI 2"),
    ],
)
def test_an_unsafe_address_is_refused_before_any_request(monkeypatch, address, said):
    monkeypatch.setenv(BRAPI_TOKEN, TOKEN)
    with pytest.raises(AerotraitError, match=said) as error:
        Client(address)
    assert "hunter2" not in str(error.value)
