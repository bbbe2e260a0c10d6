"""The editor in headless Chromium, used as a person would use it."""

import io
from contextlib import ExitStack

import numpy as np
import pytest
from editor.benches import (
    CORNERS,
    CROP,
    IDS,
    SOIL,
    TRIALS,
    bench_of,
    moves_m,
    params_of,
    rewrite,
    saved_plots,
)
from PIL import Image
from sown_trials import CRS, Sown

import aerotrait
from aerotrait.editor.server import serving

pytestmark = pytest.mark.slow

ON_SCREEN = """async ([east, north]) => {
  const { map } = await import("./map.js"), box = map.getContainer().getBoundingClientRect();
  const { x, y } = map.project([north, east]).subtract(map.getPixelBounds().min);
  return [box.left + x, box.top + y];
}"""
# Notes each text that is drawn on a canvas.
WRITTEN = """{
  const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
  window.written = [];
  prototype.fillText = function (...all) { written.push(all[0]); fillText.apply(this, all); };
}"""


class User:
    def __init__(self, page, server):
        self.page, self.server = page, server

    def wait(self):
        self.page.wait_for_selector("body[aria-busy=false] #map[aria-busy=false]")

    def place(self, east, north):
        return self.page.evaluate(ON_SCREEN, [east, north])

    def press(self, button):
        self.page.click(button)
        self.wait()

    def drag(self, tool, start, east, north):
        self.page.check(f"#tools [value={tool}]")
        self.page.mouse.move(*self.place(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.place(start[0] + east, start[1] + north), steps=3)
        self.page.mouse.up()
        self.wait()

    def colour(self, east, north):
        self.wait()
        self.page.wait_for_function(
            "() => document.querySelectorAll('.leaflet-layer').length === 1 &&"
            "[...document.images].every((tile) => tile.style.opacity === '1')"
        )
        x, y = self.place(east, north)
        shot = self.page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
        return Image.open(io.BytesIO(shot)).getpixel((0, 0))[:3]


def centre(plot):
    return -5 + 2 * (int(plot[2]) - 1), -7.5 + 5 * (int(plot[0]) - 1)


@pytest.fixture
def visit(browser):
    """Opens the editor. Any error, or a request to another address, fails the test."""
    page, faults, requests = browser.new_page(viewport={"width": 1280, "height": 800}), [], []
    page.on("pageerror", lambda fault: faults.append(fault))
    page.on("console", lambda said: faults.append(said) if said.type == "error" else None)
    page.on("request", lambda request: requests.append(request.url))
    page.add_init_script(WRITTEN)
    own = ["data:"]
    with ExitStack() as stack:

        def open_editor(folder):
            user = User(page, stack.enter_context(serving(bench_of(folder))))
            own.append(user.server.address)
            page.goto(user.server.address)
            user.wait()
            return user

        yield open_editor
        page.close()
    assert not faults
    assert [url for url in requests if not url.startswith(tuple(own))] == []


def test_from_four_rough_corners_to_saved_plots_on_the_crop(visit, folder):
    rewrite(folder, TRIALS, "")
    user = visit(folder)
    page = user.page
    for east, north in CORNERS:
        page.mouse.click(*user.place(east + 0.3, north - 0.3))
    for name, value in {
        "ranges": 4,
        "rows": 6,
        "first": 1,
        "second": 3,
        "first_id": 101,
        "line_step": 100,
    }.items():
        page.fill(f"#layout [name={name}]", str(value))
    user.press("#draw")
    assert "do not fit" in page.inner_text("#messages .error") and page.is_disabled("#save")
    page.fill("#layout [name=second]", "0.6")
    user.press("#draw")
    page.set_input_files("#varieties", folder / "data/records/book.csv")
    page.wait_for_function("() => written.includes('<b>L406</b>')")
    assert set(IDS) <= set(page.evaluate("written"))
    user.press("#fit")
    page.fill("#buffer [name=along]", "0.5")
    page.keyboard.press("Control+s")
    user.wait()
    assert "north_edited_1.gpkg" in page.inner_text("#messages")
    assert abs(moves_m(folder)).max() < 0.12
    assert saved_plots(folder).area.tolist() == pytest.approx([3 * 1.4] * 24, rel=0.05)
    page.click("#close")
    user.server.wait()


def test_both_places_of_a_fit_that_cannot_choose_can_be_tried(visit, folder):
    trial = Sown(rows=12, ranges=5, pixel_m=0.08, borders=(2, 1))
    truth = trial.write(folder / "data/flights/may.tif")
    rough = aerotrait.grid(truth.corners(0.5), crs=CRS, **truth.layout())
    rough.rename(columns={"plot_id": "PLOT"}).to_file(folder / "data/plots/plots.shp")
    user = visit(folder)
    user.press("#fit")
    assert "equally well" in user.page.inner_text("#messages") and user.page.is_disabled("#save")
    for choice in "AB":
        user.press(f"text=Try {choice}")
    user.press("#save")
    assert truth.on_own_crop(rough.set_geometry(saved_plots(folder).geometry.array)).all()
    assert not user.page.locator("#choices button").count()


def test_a_mosaic_of_another_field_is_said_to_be_so(visit, folder):
    rewrite(folder, "data/flights/may.tif", "{file: data/flights/may.tif, shift_m: [900, 0]}")
    assert "another field" in visit(folder).page.inner_text("#messages .error")


def test_dragging_nudging_leaving_out_and_undoing(visit, folder):
    user = visit(folder)
    page = user.page
    user.drag("grid", centre("101"), 0.2, 0)
    user.drag("range", centre("203"), 0, 0.4)
    user.drag("row", centre("306"), 0.3, 0)
    user.drag("plot", centre("402"), 1, 1)
    user.press("#undo")
    user.drag("plot", centre("402"), -0.3, 0)
    for key in ("ArrowDown", "Shift+ArrowDown"):
        page.keyboard.press(key)
    page.fill("#leaving [name=reason]", "<i>hail</i>")
    user.press("#leave-out")
    assert "402: <i>hail</i>" in page.inner_text("#left-out")
    assert (
        "<b>L402</b>" in page.inner_text("#chosen") and not page.locator("aside :is(b, i)").count()
    )

    page.keyboard.press(".")
    assert page.input_value("#flight") == "june"
    beside = (6.3, -7.5)  # soil, 0.6 m east of the last row
    assert user.colour(*beside) == pytest.approx(SOIL, abs=12)
    user.drag("flight", (0, 0), 1, 0)
    assert user.colour(*beside) == pytest.approx(CROP, abs=12)
    user.press("#earlier")
    assert user.colour(*beside) == pytest.approx(SOIL, abs=12)
    user.press("#save")

    expected = [
        np.array([0.2 + 0.3 * (plot[2] == "6"), 0.4 * (plot[0] == "2")]) - 0.3 * (plot == "402")
        for plot in IDS
    ]
    assert moves_m(folder) == pytest.approx(np.array(expected), abs=0.06)
    params = params_of(folder)
    assert params.trials["north"].exclude.reasons == {"402": "<i>hail</i>"}
    assert params.flights["june"].dsm.shift_m == pytest.approx((1, 0), abs=0.04)
    assert params.flights["may"].rgb.shift_m == (0, 0)
