"""The page in headless Chromium."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from projects import plots_csv
from rasterio import Affine
from rasterio.crs import CRS

from aerotrait.imagery.overview import Overview
from aerotrait.report import viewer
from aerotrait.report.layers import Layer
from aerotrait.report.page import Block, Page, render
from aerotrait.report.style import Subject

pytestmark = pytest.mark.slow

FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture
def visit(browser):
    """Opens a file. Any error, dialog or further request fails the test."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True), []
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("console", lambda said: faults.append(said) if said.type == "error" else None)
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def open_file(file):
        page.goto(file.as_uri())
        page.locator("#map[aria-busy=false]").scroll_into_view_if_needed()
        return page

    yield open_file
    page.close()
    assert not faults
    assert len([url for url in requests if not url.startswith("data:")]) == 1


def choose(page, **choices):
    for menu, option in choices.items():
        page.select_option(f"#choose-{menu}", option)
        page.wait_for_selector("#map[aria-busy=false]")


def described(page):
    page.evaluate(FRAME)
    if page.is_hidden("#plot"):
        return {}
    return dict(
        zip(*(page.locator(f"#plot {t}").all_inner_texts() for t in ("dt", "dd")), strict=True)
    )


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", text)]


def test_a_plot_shows_its_values_for_each_trait_and_text_stays_text(visit, reported, awkward):
    page = visit(reported / "outputs/report.html")
    row = plots_csv(reported, "all").set_index(["flight", "plot_id"]).loc["march", awkward["id"]]
    page.fill("#find", awkward["id"])
    for trait in ("spad", "height"):
        choose(page, column=trait)
        shown = described(page)
        assert (shown["Plot"], shown["dose"]) == (awkward["id"], row["dose"])
        labels = ("Predicted", "90% interval", "Measured")
        columns = [
            f"{trait}{end}" for end in ("_value", "_value_lower", "_value_upper", "_measured")
        ]
        found = numbers(" ".join(shown[label] for label in labels))
        assert found == pytest.approx(list(row[columns]), abs=0.051)
    choose(page, column="green")
    assert described(page)["90% set"] == row["green_value_set"]
    assert "<i>pale" in page.inner_text("#legend")
    page.fill("#find", awkward["formula"])
    assert described(page)["Plot"] == awkward["formula"]
    assert awkward["tag"] in page.text_content("#data")
    assert page.locator("img[onerror], #plot b, .block td *").count() == 0


def test_switching_the_map_brings_its_warning(visit, reported):
    page = visit(reported / "outputs/report.html")
    assert page.is_hidden("#map-warning")
    choose(page, column="spad", colour="z-score")
    assert "SD" in page.inner_text("#legend")
    choose(page, column="spad_height_class")
    assert "High spad, Low height" in page.inner_text("#legend")
    choose(page, map="raw")
    assert "do not hold" in page.inner_text("#map-warning")
    assert "SIMULATED" in page.inner_text("#map-note")


def test_the_first_screen_fits_every_picture_loads_and_all_of_it_prints(visit, reported):
    page = visit(reported / "outputs/report.html")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    overview = "document.querySelector('#overview').getBoundingClientRect().bottom + scrollY"
    assert page.locator("#overview tbody tr").count() == 4
    assert page.evaluate(overview) < 800
    page.evaluate(
        "onbeforeprint = () => { folded = document.querySelector('details:not([open])') }; 0"
    )
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.evaluate("folded") is None
    page.emulate_media(media="print")
    for width in (680, 400):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.emulate_media(media="screen")


@pytest.fixture(scope="module")
def nursery(tmp_path_factory):
    """6,197 plots of 1 m on a 2 m grid, 100 to a row from the north-west, stored in degrees.

    Each has its number for a value. The mosaic, in metres, is red in the west and blue in the east.
    """
    at = np.arange(6197)
    west, north = 500_000 + 2 * (at % 100), 5_000_000 - 2 * (at // 100)
    shapes = shapely.box(west, north - 1, west + 1, north)
    plots = gpd.GeoDataFrame(index=at.astype(str), geometry=shapes, crs=32632).to_crs(4326)
    rgba = np.zeros((200, 300, 4), np.uint8)
    rgba[:, :150], rgba[:, 150:] = (255, 0, 0, 255), (0, 0, 255, 255)
    mosaic = Overview(rgba, Affine(1, 0, 499_950, 0, -1, 5_000_030), CRS.from_epsg(32632))
    rows = pd.DataFrame({"v": at * 1.0})
    layer = Layer("m", "v", "t", "f", rows, Subject("v", simulated=True), level=0.9)
    data = {
        "layers": [viewer.layer_data(layer)],
        "fields": {"t": viewer.field_data(plots)},
        "pictures": {"f": viewer.picture_data(mosaic, plots.geometry)},
        **{
            "backdrops": {"f": "f"},
            "scales": viewer.scales(),
            "simulated": "simulated",
            "note": "",
        },
    }
    file = tmp_path_factory.mktemp("nursery") / "report.html"
    file.write_text(
        render(Page("", viewer=data, sections={"field": [Block("")]})), encoding="utf-8"
    )
    return file


class Canvas:
    """Where the nursery's metres are on the screen while all of it, 199 × 123 m, is in view."""

    def __init__(self, page):
        self.page, self.box = page, page.locator("#map").bounding_box()
        self.scale = 0.9 * self.box["height"] / 123

    def inside(self, east_m, south_m):
        x = self.box["width"] / 2 + (east_m - 99.5) * self.scale
        return x, self.box["height"] / 2 + (south_m - 61.5) * self.scale

    def on_screen(self, east_m, south_m):
        x, y = self.inside(east_m, south_m)
        return self.box["x"] + x, self.box["y"] + y

    def point(self, east_m, south_m):
        self.page.mouse.move(*self.on_screen(east_m, south_m))
        return described(self.page).get("Plot")

    def colour(self, east_m, south_m):
        self.page.evaluate(FRAME)
        script = "(map, [x, y]) => [...map.getContext('2d').getImageData(x, y, 1, 1).data]"
        return self.page.locator("#map").evaluate(script, self.inside(east_m, south_m))[:3]


def test_plots_lie_where_they_should_over_the_mosaic(visit, nursery):
    canvas = Canvas(visit(nursery))
    assert canvas.colour(0.5, 0.5) == [68, 1, 84]  # the two ends of viridis
    assert canvas.colour(192.5, 122.5) == [253, 231, 37]
    assert canvas.colour(97, -3) == pytest.approx([255, 0, 0], abs=20)
    assert canvas.colour(103, -3) == pytest.approx([0, 0, 255], abs=20)
    assert [canvas.point(*place) for place in ((0.5, 0.5), (192.5, 122.5))] == ["0", "6196"]
    assert canvas.point(1.5, 0.5) is None


def test_zooming_dragging_and_clicking(visit, nursery):
    page = visit(nursery)
    canvas = Canvas(page)
    assert canvas.point(100.5, 60.5) == "3050"
    page.mouse.wheel(0, -400 * np.log(4))
    # Four times as large, about the pointer: the next plot is now four plots' distance away.
    assert [canvas.point(east_m, 60.5) for east_m in (100.5, 108.5, 92.5)] == [
        "3050",
        "3051",
        "3049",
    ]
    page.mouse.down()
    page.mouse.move(*canvas.on_screen(108.5, 60.5), steps=3)
    page.mouse.up()
    assert canvas.point(100.5, 60.5) == "3048"
    page.mouse.click(*canvas.on_screen(100.5, 60.5))
    assert canvas.point(108.5, 60.5) == "3048"
    page.click("#zoom-all")
    page.mouse.click(*canvas.on_screen(0.5, 0.5))
    assert described(page)["Plot"] == "0"
