import logging
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from projects import BOOK, command, editing, small_project, succeed

from aerotrait.core.progress import show_progress

PLOTS = "data/plots/simulated/soybean-traits/plots.geojson"


@pytest.fixture(scope="session")
def awkward():
    """Text that a page, a spreadsheet or a figure might take for something else."""
    return {"id": "</script><b>x", "formula": "=1+1", "tag": "<img src=x onerror=alert(1)> $é$"}


def _own_inputs(project, awkward):
    plots, book = gpd.read_file(project / PLOTS), pd.read_csv(project / BOOK, dtype={"plot": str})
    names = dict(zip(book["plot"], (awkward["id"], awkward["formula"]), strict=False))
    plots.assign(plot=plots["plot"].astype(str).replace(names)).to_file(
        project / "data/plots/p.gpkg"
    )
    is_high = book["SPAD"] > book["SPAD"].median()
    book.assign(
        plot=book["plot"].replace(names),
        NOISE=np.random.default_rng(0).normal(size=len(book)),
        GREEN=is_high.astype(int),
        DOSE=np.where(is_high, awkward["tag"], "control"),
    ).to_csv(project / "data/records/book.csv", index=False)


def _settings(params):
    params["trials"]["simulated"] = {
        "plots": {"file": "data/plots/p.gpkg", "id": "plot"},
        "records": [{"file": "data/records/book.csv", "id": "plot", "tags": {"dose": "DOSE"}}],
    }
    params["defaults"]["experiments"]["treatments"] = ["dose"]
    march = params["flights"]["march"]
    dim = {**march["multispectral"], "offset": 0.05}
    params["flights"]["hazy"] = {**march, "date": "2024-03-10", "multispectral": dim}
    params["flights"]["hazy"]["check_position"] = False
    params["traits"]["spad"]["repeated"] = False  # so that its records can check both flights
    params["traits"] |= {
        "noise": {"column": "NOISE"},
        "green": {"column": "GREEN", "classes": {"<i>pale": [0], "dark": [1]}},
    }
    one = {"flights": ["march"], "groups": {"G1": ["band_*mean"]}}
    params["experiments"] |= {"noise": one, "green": {**one, "algorithms": ["knn"]}}
    params["maps"] = {
        "all": {"models": ["spad", "height", "green", "noise"]},
        "raw": {"flights": ["hazy"], "models": ["spad"], "recalibrate": False},
    }


@pytest.fixture(scope="session")
def run():
    """Calls something that runs commands in this process, and then undoes their logging."""

    def call(function, *arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AEROTRAIT_CORES", "1")
            result = function(*arguments)
        logger = logging.getLogger("aerotrait")
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.NOTSET)
        show_progress(None)
        return result

    return call


@pytest.fixture(scope="session")
def reported(tmp_path_factory, awkward, run):
    """A finished simulated project: a trait without skill, one with classes, a flight unlike the
    training one, and awkward IDs and tags. Tests only read it."""
    project = small_project(tmp_path_factory.mktemp("reported"))
    for stage in (["prepare"], ["simulate", "soybean-traits"]):
        assert run(command, project, "stage", *stage).exit_code == 0
    _own_inputs(project, awkward)
    with editing(project) as params:
        _settings(params)
    (project / "printed.txt").write_text(run(succeed, project), encoding="utf-8")
    return project


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in quiet]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a file, on a desktop or a phone. Any error, dialog or further request is a failure."""
    pages, faults, requests = [], [], []

    def open_file(file, phone=False):
        size = {"width": 390, "height": 780} if phone else {"width": 1280, "height": 800}
        page = browser.new_page(viewport=size, has_touch=phone, is_mobile=phone, offline=True)
        pages.append(page)
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("console", lambda said: faults.append(said) if said.type == "error" else None)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        for part in ("#board", "#map"):
            if page.locator(part).count():
                page.wait_for_selector(f"{part}[aria-busy=false]")
        return page

    yield open_file
    for page in pages:
        page.close()
    assert not faults
    assert len([url for url in requests if not url.startswith("data:")]) == len(pages)
