"""The report's map in headless Chromium, by mouse, fingers and keys, and on paper."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from strips import layer, map_page, mosaic, strip

from aerotrait.report.viewer import Field

pytestmark = pytest.mark.slow

FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
COLOUR = """(canvas, [x, y]) =>
    [...canvas.getContext("2d").getImageData(x * canvas.width, y * canvas.height, 1, 1).data]"""
DATES = ["2025-06-01", "2025-07-01"]


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """A strip whose plots' values are their IDs, a large nursery, and plots without shapes."""
    folder, plots, nursery = tmp_path_factory.mktemp("trials"), strip(), strip(100, 30)
    nursery.index = "N" + nursery.index
    lines = {"row": [*"111222"], "column": [*"123123"]}
    table = gpd.GeoDataFrame(lines, list("abcdef"), geometry=[None] * 6)
    fields = {"a": Field(plots, flights=2), "b": Field(nursery), "c": Field(table)}
    ids = plots.index.astype(float)
    layers = [
        layer("a", {"": ids, "_measured": ids + 0.5}),
        layer("a", {"_raw": ids + 0.5, "_trend": ids - 1010, "_residual": 0 * ids - 2}, of_map=""),
        layer("b", {"": np.arange(3000.0)}),
        layer("c", {"": np.arange(6.0)}),
    ]
    marked = dict(zip(DATES, ("1001", "1008"), strict=True))
    flown = {date: mosaic(folder / f"{date}.tif", plots, own) for date, own in marked.items()}
    html = map_page(fields, layers, {"a": flown})
    tall = "<style>#viewer { margin: 100vh 0 }</style></head>"
    (file := folder / "report.html").write_text(html.replace("</head>", tall), encoding="utf-8")
    return file


def settled(page):
    page.evaluate(FRAME)
    page.wait_for_selector("#map[aria-busy=false]", state="attached")
    page.evaluate(FRAME)


def choose(page, **choices):
    for menu, option in choices.items():
        page.select_option(f"#choose-{menu}", option)
        settled(page)


def described(page):
    settled(page)
    labels, texts = (page.locator(f"#plot {tag}").all_inner_texts() for tag in ("dt", "dd"))
    name = "".join(page.locator("#plot p b").all_inner_texts())
    return {"name": name.removeprefix("Plot "), **dict(zip(labels, texts, strict=True))}


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", text)]


def on_map(page, across=0.5, down=0.5):
    page.locator("#map").evaluate("map => map.scrollIntoView({block: 'center'})")
    box = page.locator("#map").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def pointed(page, x, y):
    page.mouse.move(x, y)
    return described(page)["name"]


def test_a_plot_has_the_rankings_value_beside_its_measurement(visit, reported, awkward):
    page = visit(reported / "outputs/report.html")
    ranking = pd.read_csv(reported / "outputs/maps/all/ranking.csv")
    rows = ranking.query("flight == 'march' and plot_id == @awkward['id']").set_index("model")
    page.fill("#find", awkward["id"])
    for trait in ("spad", "height"):
        choose(page, trait=trait)
        shown = described(page)
        assert list(shown)[:3] == ["name", "Value", "Measured"]
        assert (shown["name"], shown["dose"]) == (awkward["id"], rows["dose"][trait])
        found = numbers(" ".join(shown[own] for own in ("Value", "90% interval", "Measured")))
        expected = rows.loc[trait, ["value", "lower", "upper", "measured"]].astype(float)
        assert found == pytest.approx(list(expected), abs=0.051)
        assert numbers(shown["Rank"])[0] == rows["rank"][trait]
    choose(page, trait="green")
    assert described(page)["Measured"] == rows["measured"]["green"]
    assert "<i>pale" in page.inner_text("#legend")
    assert page.locator("#viewer img, #plot b *").count() == 0
    assert page.is_hidden("#map-warning")
    choose(page, trait="spad_height_class")
    assert "High spad, Low height" in page.inner_text("#legend")
    choose(page, trait="spad", view="z", map="raw")
    assert "SD" in page.inner_text("#legend")
    assert "do not hold" in page.inner_text("#map-warning")
    assert "SIMULATED" in page.inner_text("#map-note")


def test_a_strip_fills_the_map_and_each_plot_has_its_own_picture(visit, trials):
    page = visit(trials)
    # It lies on its side, with its first range on the right.
    corners = {(0.955, 0.19): "1001", (0.955, 0.81): "1006", (0.045, 0.81): "1120"}
    assert {at: pointed(page, *on_map(page, *at)) for at in corners} == corners
    assert page.locator("#map").bounding_box()["height"] > 350
    page.fill("#opacity", "0")
    for date, strongest in zip(DATES, (1, 2), strict=True):
        choose(page, picture=date)
        assert np.argmax(page.locator("#map").evaluate(COLOUR, [0.905, 0.285])[:3]) == strongest
    page.mouse.click(*on_map(page, 0.905, 0.31))
    page.wait_for_selector("#plot-pictures canvas")
    assert page.locator("#plot-pictures figcaption").all_inner_texts() == DATES
    pictures = page.locator("#plot-pictures canvas").all()
    assert [np.argmax(own.evaluate(COLOUR, [0.5, 0.5])[:3]) for own in pictures] == [1, 2]
    page.get_by_label("Show on the map: height: Field trend").click()
    shown = described(page)
    assert [numbers(shown[own])[0] for own in ("Field trend", "Residual")] == [-2, -2]
    choose(page, trial="c")
    assert pointed(page, *on_map(page, 0.15, 0.75)) == "a"


def test_the_wheel_scrolls_the_page_unless_ctrl_is_held(visit, trials):
    page = visit(trials)
    x, y = on_map(page, 0.525, 0.44)
    assert pointed(page, x, y) == "1057"
    top = page.evaluate("scrollY")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    # Twice as large, about the pointer: the next range is now as far as the second was.
    reach = x - on_map(page, 0.43)[0]
    assert [pointed(page, x - own, y) for own in (0, reach)] == ["1057", "1063"]
    page.mouse.down()
    page.mouse.move(x, y, steps=3)
    page.mouse.up()
    assert pointed(page, x + 1, y) == "1063"
    assert page.evaluate("scrollY") == top
    for pixels in (-100, 100):
        page.mouse.wheel(0, pixels)
        page.wait_for_function(f"() => scrollY == {(top := top + pixels)}")


def test_one_finger_scrolls_two_zoom_and_the_values_hide_no_plot(visit, trials):
    page = visit(trials, phone=True)
    fingers = page.context.new_cdp_session(page)

    def slide(*paths):
        for step in range(5):
            points = [np.add(start, step / 4 * np.array(move)).tolist() for start, move in paths]
            touches = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
            kind = "touchMove" if step else "touchStart"
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        fingers.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        settled(page)

    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    x, y = on_map(page, 0.46, 0.045)
    page.evaluate("scrollBy(0, -150)")
    page.touchscreen.tap(x, y + 150)
    assert described(page)["name"] == "1003"
    shown, said = (page.locator(own).bounding_box() for own in ("#map", "#plot dl"))
    assert shown["y"] + shown["height"] <= said["y"] < said["y"] + said["height"] <= 781
    x, y = on_map(page)
    top = page.evaluate("scrollY")
    slide(((x - 30, y), (-30, 0)), ((x + 30, y), (30, 0)))
    assert (page.evaluate("scrollY"), page.evaluate("visualViewport.scale")) == (top, 1)
    page.touchscreen.tap(*on_map(page, 0.42, 0.045))
    assert described(page)["name"] == "1033"
    slide((on_map(page), (0, -120)))
    assert page.evaluate("scrollY") > top + 50


def test_keys_move_the_map_and_go_from_plot_to_plot(visit, trials):
    page = visit(trials)
    page.focus("#zoom-all")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return described(page)["name"]

    assert press("Tab", *["ArrowRight"] * 9, *["ArrowUp"] * 9, "Enter") == "1001"
    assert press("+", "Shift+ArrowLeft", "Shift+ArrowDown") == "1008"
    assert press("Shift+ArrowUp", "Shift+ArrowUp") == "1007"
    assert press("Escape", "Tab") == ""
    assert page.evaluate("document.activeElement.id") != "map"


def test_find_says_what_matches_and_escape_puts_all_back(visit, trials):
    page = visit(trials)
    page.mouse.click(*on_map(page, 0.955, 0.19))

    def find(text):
        page.fill("#find", text)
        return described(page)["name"], page.inner_text("#found")

    assert "No plot or variety has “zz”" in find("zz")[1]
    assert find("n111")[1].startswith("10 matches")
    assert find("n2222")[0] == "N2222"
    assert page.input_value("#choose-trial") == "b"
    page.keyboard.press("Escape")
    assert (described(page)["name"], page.input_value("#choose-trial")) == ("1001", "a")
    assert page.input_value("#find") + page.inner_text("#found") == ""
    find("v59")
    page.click("#found >> text=V59 in a")
    assert described(page) == {
        "name": "V59",
        "1060": "1060.0 cm, measured 1060.5 cm",
        "1120": "1120.0 cm, measured 1120.5 cm",
    }


def test_a_selection_goes_both_ways(visit, trials):
    page = visit(trials)
    page.evaluate("document.addEventListener('select', (event) => heard = event.detail)")
    page.mouse.click(*on_map(page, 0.955, 0.81))
    heard = {"trial": "a", "plots": ["1006"], "variety": "V5", "from": "map"}
    assert page.evaluate("heard") == heard
    tell = "detail => document.dispatchEvent(new CustomEvent('select', {detail}))"
    page.evaluate(tell, {"variety": "V7", "from": "table"})
    assert list(described(page)) == ["name", "1008", "1068"]
    page.evaluate(tell, {"trial": "b", "plots": ["N4000"], "from": "table"})
    assert described(page)["Value"] == "2999 cm"
    page.press("#map", "Enter")
    assert described(page)["name"] == "N4000"


@pytest.mark.parametrize(("trial", "plots", "several"), [("a", 120, False), ("b", 3000, True)])
def test_paper_has_every_plots_id(visit, trials, trial, plots, several):
    page = visit(trials)
    choose(page, trial=trial)
    page.emulate_media(media="print")
    page.wait_for_selector("#sheets text")
    assert page.is_hidden("#map")
    assert len(set(page.locator("#sheets text").all_text_contents())) == plots
    assert (page.locator("#sheets figure").count() > 1) == several
    assert float(page.locator("#sheets svg").last.get_attribute("font-size")) >= 8
