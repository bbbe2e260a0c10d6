"""A trial's tags, from its plot layer and field book together."""

import logging

import geopandas as gpd
import pandas as pd
import pytest
from shapely import box

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.trial import load_trial
from aerotrait.settings.plans import TrialPlan
from aerotrait.settings.project import ProjectFolder

NAMES = ["Glenn", "Faller", "Barlow"] * 2
BOOK = "plot,height,Line\n1,70,Glenn\n2,80,Faller\n"


def loaded(plots, book, traits):
    trial = {"plots": plots, "records": book}
    return load_trial(
        ProjectFolder(), TrialPlan(name="t", code="", inputs={}, trial=trial, traits=traits)
    ).plots


@pytest.fixture
def tags_of(save, caplog):
    """The one tag of six plots, with "" for none. Other keywords are the layer's attributes."""
    caplog.set_level(logging.INFO, "aerotrait")

    def read(book, tag="variety", in_layer=None, **attributes):
        shapes = [box(5e5 + 3 * at, 5e6, 5e5 + 3 * at + 2, 5e6 + 6) for at in range(6)]
        layer = gpd.GeoDataFrame({"plot": range(1, 7), **attributes}, geometry=shapes, crs=32614)
        layer.to_file("p.geojson")
        plots = {"file": "p.geojson", "id": "plot", "tags": {tag: in_layer} if in_layer else {}}
        records = {"file": save(book), "id": "plot", "tags": {tag: "Line"}}
        return loaded(plots, records, {"height": {}})[tag].fillna("").tolist()

    return read


def test_a_book_of_the_measured_plots_is_completed_from_the_layer(tags_of, caplog):
    assert tags_of(BOOK, ID=NAMES, other=list("abcdef")) == NAMES
    assert "Took the variety of 4 of 6 plots from ID in p.geojson" in caplog.text


def test_an_attribute_that_disagrees_or_is_disputed_is_not_used(tags_of):
    assert tags_of(BOOK, NAME=NAMES[::-1]) == [*NAMES[:2], "", "", "", ""]
    assert tags_of(BOOK, a=NAMES, b=[*NAMES[:4], "Max", None]) == [*NAMES[:4], "", "Barlow"]


def test_a_books_own_name_for_a_variety_spreads_and_a_mistaken_variety_does_not(tags_of, caplog):
    names = [*NAMES[:3], "Max", "Max", "Faller"]
    assert tags_of(BOOK + "3,75,Barlow\n4,85,CHECK\n", NAME=names)[3:5] == ["CHECK", "CHECK"]
    assert "plot 4 (Max, CHECK). The book's is used" in caplog.text
    assert tags_of(BOOK + "3,75,Barlow\n4,85,Glenn\n", NAME=names)[3:5] == ["Glenn", "Max"]


def test_agreement_by_chance_completes_nothing(tags_of):
    entries = "plot,height,Line\n1,70,1\n2,80,2\n"
    assert tags_of(entries, order=range(1, 7)) == ["1", "2", "", "", "", ""]
    assert tags_of(entries, ENTRY=[1, 2, 3, 3, 1, 2]) == list("123312")
    assert tags_of(BOOK, "check", NAME=NAMES) == [*NAMES[:2], "", "", "", ""]
    assert tags_of(entries, "block", BLOCK=[1, 2, 1, 2, 1, 2]) == list("121212")


def test_the_book_fills_the_layers_gaps_and_a_conflict_is_named(tags_of, caplog):
    assert tags_of(BOOK, in_layer="NAME", NAME=["NA", "Max", *NAMES[2:]])[:2] == ["Glenn", "Max"]
    assert "differ on the variety of plot 2 (Max, Faller)" in caplog.text


def test_one_spelling_across_layer_book_and_visits(tags_of):
    book = "plot,height,Line\n1,70,STRAUSS\n1,72,Strauß\n2,80,sy  tepee\n"
    names = ["Strauss", "SY Tepee"] * 3
    assert tags_of(book, "Genotype", NAME=names) == names
    with pytest.raises(AerotraitError, match="plot 1 has variety = Faller, and elsewhere Glenn"):
        tags_of(BOOK + "1,75,Faller\n")


def test_short_names_are_kept_and_signs_for_none_are_not(tags_of):
    cells = ["ND", "Nan", "A", "NA", "#N/A", "-"]
    book = "plot,height,Line\n" + "".join(f"{n},7{n},{c}\n" for n, c in enumerate(cells, 1))
    assert tags_of(book) == ["ND", "Nan", "A", "", "", ""]


def test_no_wheat_variety_vanishes_with_a_third_measured(wheat, save):
    data = pd.read_csv(wheat / "EX_DATA.csv", dtype="str").set_index("PLOT")
    book = save(data[["NAME", "HT"]].sample(frac=1 / 3, random_state=0).to_csv())
    layer = {"file": wheat / "Shapefile/Shapefile.shp", "id": "PLOT"}
    plots = loaded(layer, {"file": book, "id": "PLOT", "tags": {"variety": "NAME"}}, {"HT": {}})
    assert plots["variety"].to_dict() == data["NAME"].to_dict()  # with its two coded checks
    assert plots["variety"].nunique() == 106
