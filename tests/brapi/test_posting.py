import datetime as dt
import time
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from brapi_server import HANG_UP, Reply, breedbase, deltabreed, observation, serving, variable

from aerotrait.brapi import posting
from aerotrait.brapi.client import Client
from aerotrait.brapi.unseen import Unseen
from aerotrait.core.errors import AerotraitError
from aerotrait.settings.schema.traits import Trait

NAME = "height predicted by aerotrait"
UNITS = pd.Series({str(plot): f"165{plot:05}" for plot in range(101, 113)})
VALUES = {plot: f"{int(plot) - 30}.5" for plot in UNITS.index}


def heights(values=VALUES, **changed):
    table = pd.DataFrame({"value": values, "lower": "60.0", "upper": "90.0"})
    day, trait = dt.date(2025, 7, 1), Trait(unit="cm")
    own = posting.Variable(NAME, "height", trait, "", "height/1", day, True, table)
    return replace(own, **changed)


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(posting, "BATCH", 5)
    database = breedbase(varieties=4)
    database["variables"].append(variable(f"{NAME}|CO_321:0009999", "99", "cm"))
    measured = deepcopy(database["observations"])
    with serving(database) as server:
        yield server
    assert database["observations"][: len(measured)] == measured


def post(server, own=None):
    with Client(server.address) as client:
        unseen = Unseen(Path(), server.address, "165")
        changes = posting.planned(client, "165", UNITS, [own or heights()], unseen)
        posting.send(client, changes, unseen)
    return Counter(change.action for change in changes)


def wait(monkeypatch, minutes):
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 60 * minutes)


def held(server):
    ours = (o for o in server.database["observations"] if o["observationVariableDbId"] == "99")
    return sorted((own["observationUnitDbId"][-3:], own["value"]) for own in ours)


def test_posting_again_sends_only_what_changed(server):
    assert post(server) == {posting.ADD: 12}
    assert post(server) == {posting.SAME: 12} and len(server.writes) == 3
    assert {own["collector"] for own in server.writes[0].body} == {"aerotrait"}
    values = VALUES | {"101": "99.0", "102": "72.50"}
    del values["112"]
    assert post(server, heights(values)) == {posting.UPDATE: 1, posting.SAME: 10, posting.STALE: 1}
    assert held(server) == sorted((VALUES | {"101": "99.0"}).items())


@pytest.mark.parametrize("reply", [HANG_UP, Reply(500), Reply(401)], ids=["lost", "500", "401"])
@pytest.mark.parametrize("acted", [False, True])
def test_a_failure_half_way_leaves_no_duplicates(server, reply, acted, monkeypatch):
    server.fail("POST observations", reply, after=1, acted=acted)
    with pytest.raises(AerotraitError, match=r"5 of 12 values had been sent.*Repeat"):
        post(server)
    if not acted and reply.status != 401:  # the server may still be at work on them
        with pytest.raises(AerotraitError, match="sent 5 values that it does not show yet"):
            post(server)
        wait(monkeypatch, 11)
    assert post(server)[posting.ADD] == (2 if acted else 7)
    assert held(server) == sorted(VALUES.items())


def test_a_server_that_lists_new_values_late_is_not_sent_them_twice(server, monkeypatch):
    post(server)
    stored, late = server.database["observations"], server.database["observations"][-12:]
    del stored[-12:]
    wait(monkeypatch, 60)
    with pytest.raises(AerotraitError, match=r"12 values that it does not show yet.* 23 hours"):
        post(server)
    stored.extend(late)
    assert post(server) == {posting.SAME: 12}
    del stored[-12:]  # once they have been seen, this is a curator's doing
    assert post(server) == {posting.ADD: 12}


@pytest.mark.parametrize(("name", "scale"), [(f"{NAME} (in)|CO:1", ""), (NAME, "kg/plot")])
def test_another_unit_is_refused_in_a_variables_name_as_in_its_scale(server, name, scale):
    server.database["variables"][-1] = variable(name, "99", scale)
    with pytest.raises(AerotraitError, match="and the predictions are in cm"):
        post(server)


@pytest.mark.parametrize(("of_the_day", "count"), [(True, 24), (False, 12)])
def test_a_later_flight_joins_the_earlier_unless_it_is_of_the_season(server, of_the_day, count):
    post(server, heights(is_of_the_day=of_the_day))
    later = dict.fromkeys(VALUES, "95.0")
    post(server, heights(later, is_of_the_day=of_the_day, date=dt.date(2025, 7, 2)))
    assert len(held(server)) == count and set(later.items()) <= set(held(server))


@pytest.mark.parametrize("stamp", [None, "2025-07-01T07:00:00-05:00", "2025-07-01 00:00:00"])
def test_a_server_may_respell_or_drop_the_time(server, stamp):
    post(server)
    for own in server.database["observations"][-12:]:
        own["observationTimeStamp"] = stamp
    assert post(server) == {posting.SAME: 12}


def test_what_a_person_entered_under_our_variable_is_left_alone(server):
    data = server.database
    typed = observation(
        data["observationunits"][0], data["variables"][-1], 88, "x", collector="Ana"
    )
    data["observations"].append(typed)
    assert post(server) == {posting.ADD: 11, posting.OTHERS: 1}
    assert held(server)[0] == ("101", "88")


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (heights(trait="yield", name="yield predicted"), "has no variable .* numbers in cm"),
        (heights(name="Plant height", is_chosen=True), "has no variable"),
        (heights(settings=Trait(unit="in")), "in cm, and the predictions are in in"),
    ],
)
def test_nothing_is_sent_without_a_fitting_variable(server, own, message):
    with pytest.raises(AerotraitError, match=message):
        post(server, own)
    assert not server.writes


def test_nothing_is_sent_for_a_plot_of_another_study(server):
    server.database["observationunits"][0]["studyDbId"] = "166"
    with pytest.raises(AerotraitError, match="has no plot 101"):
        post(server)
    assert not server.writes


def test_a_server_that_refuses_writes_gets_a_file_instead(server):
    server.fail("POST observations", Reply(404))
    with pytest.raises(AerotraitError, match="Upload a file instead"):
        post(server)


def test_deltabreed_is_not_even_tried(real_data):
    with serving(deltabreed(real_data)) as server:
        with pytest.raises(AerotraitError, match=r"takes no observations.*--to deltabreed"):
            post(server)
        assert not server.writes
