"""The report's map of 10,000 simulated plots on 15 dates: its size, and how long it takes.

python benchmarks/report_map.py FOLDER
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from strips import layer, map_page, mosaic, strip

from aerotrait.report.viewer import Field

DATES = [f"2025-06-{day}" for day in range(10, 25)]
DRAWN = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_page(file):
    """Its pixels are as grainy as a crop's, and its numbers as random as can be."""
    plots, random = strip(100, 100), np.random.default_rng(0)
    layers = []
    for trait, date in ((trait, date) for trait in ("a", "b", "c") for date in DATES):
        value = random.normal(100, 10, len(plots))
        own = {"": value, "_lower": value - 9, "_upper": value + 9, "_z": value / 10 - 10}
        layers.append(layer("t", own | {"_rank": value.argsort().argsort() + 1}, trait, date))
    first = mosaic(file.with_suffix(".tif"), plots, grain=0.6)
    # A browser would decode equal pictures only once.
    flown = {d: first.model_copy(update={"scale": 1 - n / 50}) for n, d in enumerate(DATES)}
    start = time.process_time()
    html = map_page({"t": Field(plots, flights=len(DATES))}, layers, {"t": flown})
    file.write_text(html, encoding="utf-8")
    print(f"{len(html) / 1e6:.1f} MB, made in {time.process_time() - start:.0f} CPU s")


def use_page(file):
    """The CPU time of the page's process, with no graphics card."""
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
        session, spent = page.context.new_cdp_session(page), 0
        session.send("Performance.enable")
        steps = {
            "Open": lambda: page.goto(file.as_uri()),
            "Another trait": lambda: page.select_option("#choose-trait", "b"),
            "Move": lambda: page.press("#map", "ArrowLeft"),
            "Find a plot, with 15 pictures": lambda: (
                page.fill("#find", "10500"),
                page.wait_for_selector("#plot-pictures canvas"),
            ),
        }
        for name, step in steps.items():
            step()
            page.wait_for_selector("#map[aria-busy=false]")
            page.evaluate(DRAWN)
            metrics = session.send("Performance.getMetrics")["metrics"]
            now = next(own["value"] for own in metrics if own["name"] == "ProcessTime")
            print(f"{name}: {now - spent:.2f} CPU s")
            spent = now


if __name__ == "__main__":
    page = Path(sys.argv[1]).resolve() / "map.html"
    page.parent.mkdir(parents=True, exist_ok=True)
    write_page(page)
    use_page(page)
