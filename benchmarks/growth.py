"""Each feature at a usual size and at ten times that: by command, in Python and in Chromium.

To run only some: python benchmarks/growth.py SCENARIO ...
"""

import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import growth_inputs as inputs
import pandas as pd
import psutil
from playwright.sync_api import sync_playwright
from report_page import DRAWN, page_steps
from timing import HERE, Bench, timed

sys.path.append(str(HERE.parent / "tests"))
from flown import Field, write
from projects import editing

import aerotrait
from aerotrait.editor.server import serving
from aerotrait.editor.workbench import Workbench
from aerotrait.settings.project import ProjectFolder

TIMES = 10
# What sorting adds to a tenfold size, and chance.
FAIR = 13
ROLES = {"variety": "variety", "row": "row", "column": "column", "rep": "rep", "block": "block"}
CALL = """import pathlib, sys, time, aerotrait, pandas
getattr(aerotrait, sys.argv[1].partition("(")[0])
pathlib.Path("../imports").write_text(str(time.process_time()))
eval("aerotrait." + sys.argv[1])"""


class Cost(NamedTuple):
    cpu_s: float
    peak_mb: float


def by_command(folder, words):
    timing = timed("aerotrait", *shlex.split(words), cwd=folder)
    return Cost(timing.cpu_s, timing.peak_mb)


def in_python(folder, call):
    """On a copy of the folder, and less the imports, which would flatter the ratio."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as own:
        copy = shutil.copytree(folder, Path(own, "copy"))
        timing = timed(sys.executable, "-c", CALL, call, cwd=copy)
        return Cost(timing.cpu_s - float(Path(own, "imports").read_text("utf-8")), timing.peak_mb)


def both(label, folder, words, call):
    yield f"{label}: Python", in_python(folder, call)
    yield f"{label}: command", by_command(folder, words)


def in_chromium(steps_of):
    """All of Chromium's processes, and this one, which serves the editor."""

    def spent():
        own = [each for each in psutil.Process().children(True) if "chrom" in each.name()]
        return own, time.process_time() + sum(sum(each.cpu_times()[:2]) for each in own)

    with sync_playwright() as playwright:
        flags = [f"--disable-{own}" for own in ("gpu", "background-networking", "component-update")]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(120_000)
        before = spent()[1]
        for step, sign in steps_of(page):
            step()
            page.evaluate(DRAWN)
            page.wait_for_selector(sign)
        processes, after = spent()
        return Cost(after - before, max(own.memory_info().rss for own in processes) / 1e6)


def _analyse(label, folder, table, traits, **options):
    table.to_csv(folder / "plots.csv", index=False)
    options = ROLES | options | {"output": "out"}
    words = " ".join(f"--{key} {value}" for key, value in options.items())
    call = f"analyse(pandas.read_csv('plots.csv'), {traits}, **{options})"
    return both(
        label, folder, f"analyse plots.csv --trait {' --trait '.join(traits)} {words}", call
    )


def analyses(folder, n):
    table = inputs.partly_measured(inputs.side_by_side(inputs.plots(10 * n)), 1 / 3)
    yield from _analyse("analyse, plots", folder, table, ["yield"], features="*_20*")
    table = pd.concat(inputs.plots(200, number) for number in range(n // 25))
    yield from _analyse("analyse, trials", folder, table, ["yield", "height"], trial="trial")
    traits = [f"trait{number}" for number in range(n // 25)]
    yield from _analyse("analyse, traits", folder, inputs.plots(400, 0, traits), traits)


def books(folder, n):
    table = inputs.plots(20 * n)
    table.to_excel(folder / "book.xlsx", index=False)
    inputs.field_book_export(table).to_csv(folder / "book.csv", index=False)
    for label, file in (("records, workbook", "book.xlsx"), ("records, Field Book", "book.csv")):
        words = f"records {file} --id plot_id --traits yield,height"
        yield from both(label, folder, words, f"records('{file}', 'plot_id', ['yield', 'height'])")


def _add(label, project, files, words="", **hints):
    paths = [str(project.parent / name) for name in files]
    words = f"add {shlex.join(paths)} --yes {words}"
    return both(label, project, words, f"add({paths}, **{hints})")


def _add_seasons(label, folder, trials):
    """A project of these trials' long tables."""
    pd.concat(map(inputs.flights, trials)).to_csv(folder / "flights.csv", index=False)
    books = pd.concat(trials).drop(columns=["height", "protein"])
    books.to_csv(folder / "plots.csv", index=False)
    return _add(label, aerotrait.init(folder / "project"), ["plots.csv", "flights.csv"])


def tables(folder, n):
    trials = [inputs.plots(200, number) for number in range(n // 25)]
    yield from _add_seasons("add, trials of long tables", folder, trials)
    yield from both("check, trials", folder / "project", "check", "check()")
    inputs.side_by_side(inputs.plots(10 * n)).to_excel(folder / "wide.xlsx", index=False)
    yield from _add("add, plots of a wide table", aerotrait.init(folder / "wide"), ["wide.xlsx"])


def seasons(folder, n):
    """Two seasons teach a model, which a tenth of the third's plots adapt."""
    project, trials = folder / "project", [inputs.plots(5 * n, number) for number in range(3)]
    yield from _add_seasons("add, plots of long tables", folder, trials)
    book = next(project.glob("data/*/**/plots.csv"))
    table = pd.read_csv(book)
    table.loc[table.sample(frac=0.9, random_state=0).index, "yield"] = None
    table.to_csv(book, index=False)
    with editing(project) as params:  # the search has parts of its own
        quick = {"algorithms": "ridge", "explain": False, "season": {"forecasts": True}}
        params["experiments"] = {"yield": {"flights": ["T00", "T01"], **quick}}
    yield "run, three seasons: command", by_command(project, "run")
    words, call = "score --model yield --flights T02 -o new", "score('yield', 'T02', 'new')"
    yield from both("score, adapted", project, words, call)
    words = "suggest --model yield --flights T02 -n 50 -o next.csv"
    yield from both("suggest", project, words, "suggest('T02', 50, 'yield', 'next.csv')")
    frames = "Project('.').plots(), aerotrait.Project('.').features()"
    yield "Project's frames: Python", in_python(project, frames)
    report = project / "outputs/report.html"
    done = ("Open", "Sort by name", "Search", "Open a variety")
    yield "The report: Chromium", in_chromium(lambda page: map(page_steps(page, report).get, done))


def _fly(field, folder):
    field.plots().to_file(folder / "plots.gpkg")
    for day, stage in enumerate(("young", "grown", "ripe")):
        bands, _ = field.painted(stage, day)
        transform = field.error(0.6 * day, -0.4 * day) @ field.grid[0]
        write(folder / f"2025-06-1{day}.tif", bands.astype("f4"), transform)
        if not day:
            ndvi = (bands[3] - bands[0]) / (bands[3] + bands[0])
            ready = {"ndvi": ndvi[None], "thermal": 30 - 8 * ndvi[None], "chm": 0.8 * ndvi[None]}
            for name, values in ready.items():
                write(folder / f"{name}.tif", values.astype("f4"), transform)


def mosaics(folder, n):
    columns = 30 if n < 300 else 100
    _fly(Field(columns, 3 * n // columns, pixel_m=0.15, replicated=True, seed=n), folder)
    bands, plots = "red,green,blue,nir", {"file": "plots.gpkg", "id": "plot"}
    words = "--index ndvi=ndvi.tif --thermal thermal.tif --height chm.tif -o features.csv"
    call = (
        f"extract({plots}, index={{'ndvi': 'ndvi.tif'}}, thermal='thermal.tif', height='chm.tif')"
    )
    yield from both(
        "extract, ready layers", folder, f"extract --plots plots.gpkg --id plot {words}", call
    )
    options = {"mosaic": "2025-06-10.tif", "bands": bands, "plots": "plots.gpkg", "id": "plot"}
    words = " ".join(f"--{key} {value}" for key, value in options.items())
    call = f"grid(fit=True, **{options | {'bands': bands.split(',')}})"
    yield from both("grid --fit", folder, f"grid --fit {words} -o fitted.gpkg", call)
    project = aerotrait.init(folder / "project")
    files = ["plots.gpkg", *(own.name for own in sorted(folder.glob("2025*")))]
    yield from _add("add, aligning", project, files, f"--bands {bands}", bands=bands.split(","))
    yield "run, nothing measured: command", by_command(project, "run")
    idle = "body[aria-busy=false] #map[aria-busy=false]"
    with serving(Workbench(ProjectFolder.at(project), None, None)) as server:

        def steps(page):
            yield lambda: page.goto(server.address), idle
            yield from ((lambda own=own: page.click(own), idle) for own in ("#fit", "#save"))

        yield "edit, open, fit and save: Chromium", in_chromium(steps)


SCENARIOS = {own.__name__: own for own in (analyses, books, tables, seasons, mosaics)}


def tenfold(bench, names=()):
    print(f"\n{'Usual size, and ten times that':40}{'CPU s':>16}{'ratio':>8}{'peak MB':>16}")
    n, ratios = bench.pick(quick=50, standard=100), {}
    for name in names or SCENARIOS:
        folders = (Path(tempfile.mkdtemp(dir=bench.scratch)) for _ in range(2))
        runs = map(SCENARIOS[name], folders, (n, TIMES * n))
        for (label, usual), (_, large) in zip(*runs, strict=True):
            ratios[label] = ratio = large.cpu_s / usual.cpu_s
            times = f"{usual.cpu_s:8.1f}{large.cpu_s:8.1f}{ratio:7.1f}×"
            print(f"{label:40}{times}{usual.peak_mb:8.0f}{large.peak_mb:8.0f}", flush=True)
    worst = max(ratios, key=ratios.get)
    bench.at_most(f"Tenfold size, at worst ({worst})", ratios[worst], FAIR)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        tenfold(Bench("standard", Path(scratch), Path(scratch)), sys.argv[1:])
