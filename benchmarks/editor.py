"""What the plot editor costs with 10,000 plots on a simulated mosaic of 5 GB, in real Chromium.

    python benchmarks/editor.py FOLDER [overviews] [tiles] [strips]

The mosaics are kept in the folder. Times are CPU time, of the server and of all of the browser's
processes, which draw without a graphics card.
"""

import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import rasterio
from playwright.sync_api import sync_playwright
from rasterio.enums import Resampling
from rasterio.transform import from_origin
from rasterio.windows import Window

import aerotrait
from aerotrait.core.libraries import set_up_libraries
from aerotrait.editor.server import serving
from aerotrait.editor.workbench import Workbench
from aerotrait.settings.project import ProjectFolder

SIDE_PX, PIXEL_M, WEST, NORTH, CRS = 40_960, 0.01, 600_000, 5_200_000, "EPSG:32614"
PLOT_PX, PITCH_PX, MARGIN_PX, LINES = (300, 140), (400, 200), (480, 10_480), 100
PARAMS = """\
trials:
  big:
    plots: {file: ../plots.gpkg, id: plot_id, buffer_m: {along: 0.3, across: 0.1}}
flights:
  june: {trial: big, date: "2025-06-01", rgb: mosaic.tif}
"""
VIEW = """async ([east, zoom]) => {
  (await import("./map.js")).map.setView([0, east], zoom, { animate: false });
}"""
FRAME = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
FRAMES = 30


def sown(axis):
    place = np.arange(SIDE_PX) - MARGIN_PX[axis]
    return (
        (place >= 0) & (place < LINES * PITCH_PX[axis]) & (place % PITCH_PX[axis] < PLOT_PX[axis])
    )


def write_mosaic(path, tiled):
    soil, crop = (np.array(own, np.uint8)[:, None] for own in ((150, 120, 90), (40, 130, 50)))
    lines = np.stack([np.where(sown(1) & planted, crop, soil) for planted in (False, True)], 1)
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512} if tiled else {}
    place = {"crs": CRS, "transform": from_origin(WEST, NORTH, PIXEL_M, PIXEL_M)}
    options = {"dtype": "uint8", "compress": "deflate", "zlevel": 1, **layout, **place}
    with rasterio.open(path, "w", "GTiff", SIDE_PX, SIDE_PX, 3, **options) as file:
        for top in range(0, SIDE_PX, 512):
            rows = lines.take(sown(0)[top : top + 512].astype(int), axis=1)
            file.write(rows, window=Window(0, top, SIDE_PX, 512))


def make_project(folder, kind):
    project = folder / kind
    if not (project / "params.yaml").exists():
        project.mkdir(parents=True, exist_ok=True)
        if kind == "overviews":
            shutil.copy(make_project(folder, "tiles") / "mosaic.tif", project)
            with rasterio.open(project / "mosaic.tif", "r+") as file:
                file.build_overviews([2**level for level in range(1, 8)], Resampling.nearest)
        else:
            write_mosaic(project / "mosaic.tif", kind == "tiles")
    (project / "params.yaml").write_text(PARAMS, encoding="utf-8")
    shutil.rmtree(project / ".aerotrait", ignore_errors=True)
    return project


def write_plots(target):
    south, east = (
        np.array([margin, margin + (LINES - 1) * pitch + size]) * PIXEL_M
        for margin, pitch, size in zip(MARGIN_PX, PITCH_PX, PLOT_PX, strict=True)
    )
    corners = [(WEST + x, NORTH - y) for x in east for y in south]
    plots = aerotrait.grid(corners, crs=CRS, ranges=LINES, rows=LINES, gaps_m=(1, 0.6))
    plots.to_file(target)


def browser_s():
    own = [each for each in psutil.Process().children(True) if "chrom" in each.name()]
    return sum(sum(each.cpu_times()[:2]) for each in own)


@contextmanager
def timed(label, page=None, repeats=1):
    server, browser = time.process_time(), browser_s()
    yield
    if page:
        page.evaluate(FRAME)
        page.wait_for_selector("body[aria-busy=false] #map[aria-busy=false]", timeout=0)
    server, browser = time.process_time() - server, browser_s() - browser
    print(f"  {label:36} server {server / repeats:7.3f} s   browser {browser / repeats:6.3f} s")


def look(page, address):
    with timed("The whole field", page):
        page.goto(address)
    for zoom in (3, 4, 5, 6, 7):
        with timed(f"A new screen at {100 / 2**zoom:.1f} cm a pixel", page):
            page.evaluate(VIEW, [40 * (zoom - 5), zoom])


def work(page):
    page.evaluate(VIEW, [1, 0.75])
    for tool in ("map", "grid", "flight"):
        with timed(f"Take up the {tool}", page):
            page.check(f"#tools [value={tool}]")
        page.mouse.move(840, 395)
        page.mouse.down()
        with timed("  each frame of a drag", repeats=FRAMES):
            for frame in range(FRAMES):
                page.mouse.move(840 + 8 * (-1) ** frame, 395)
                page.evaluate(FRAME)
        with timed("  its end", page):
            page.mouse.up()
    for button in ("undo", "undo", "fit", "save"):
        with timed(button.capitalize(), page):
            page.click(f"#{button}")
        print(f"    {page.inner_text('#messages')[:200]!r}")


def main(folder, *kinds):
    set_up_libraries()
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_plots(folder / "plots.gpkg")
    with sync_playwright() as playwright:
        flags = [f"--disable-{own}" for own in ("gpu", "background-networking", "component-update")]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for kind in kinds or ("overviews", "tiles", "strips"):
            project = make_project(folder, kind)
            print(kind)
            with timed("Open the project"):
                bench = Workbench(ProjectFolder.at(project), None, None)
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.set_default_timeout(0)
            with serving(bench) as server:
                look(page, server.address)
                if kind == "overviews":
                    work(page)
                page.screenshot(path=folder / f"{kind}.png")
                print(f"  The server holds {psutil.Process().memory_info().rss / 1e6:.0f} MB")
                page.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
