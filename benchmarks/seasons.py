"""Whole seasons through `aerotrait run`: the public wheat trial, and a simulated programme."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from timing import environment, heading, timed

from aerotrait.examples import breeding
from aerotrait.examples.geometry import Layout
from aerotrait.examples.painting import SOIL, Painter
from aerotrait.examples.survey import measured_plots, readings, write_plots

RUN = ("aerotrait", "run")
SOWN = pd.Timestamp("2025-04-10")
FLOWN_DAYS = range(27, 97, 7)
# The tables that people decide on.
RESULTS = ("maps/*/plots.csv", "trials/*/*.csv", "selections/*/selection.csv")


def wheat(bench):
    data = Path(os.environ.get("AEROTRAIT_TEST_DATA", "absent"), "wheat-trial").resolve()
    if not data.is_dir():
        print("\nThe wheat season is left out: AEROTRAIT_TEST_DATA does not hold it.")
        return
    heading("The wheat season, three traits")
    traits = [f"--trait={name}" for name in ("YLD", "HT", "MAT_DAY")]
    folder = bench.scratch / "wheat"
    timed("aerotrait", "init", folder).show("aerotrait init")
    added = timed("aerotrait", "add", data, "--yes", *traits, cwd=folder).show("aerotrait add")
    first = timed(*RUN, cwd=folder).show("aerotrait run")
    bench.at_most("The wheat season, from files to report", added.wall_s + first.wall_s, 45, " s")
    sizes_mb = {own.name: _megabytes(own) for own in folder.iterdir() if own.is_dir()}
    print("MB on disk:", ", ".join(f"{name} {size:.0f}" for name, size in sorted(sizes_mb.items())))
    bench.at_most("The wheat season on disk", _megabytes(folder), 150, " MB")
    timed(*RUN, cwd=folder).show("aerotrait run, nothing changed")
    (file,) = (folder / "data/records").rglob("EX_DATA.csv")
    book = pd.read_csv(file, dtype=str, keep_default_na=False)
    book.loc[7, "HT"] = str(int(book.loc[7, "HT"]) + 1)
    book.to_csv(file, index=False)
    again = timed(*RUN, cwd=folder).show("aerotrait run, one height corrected")
    bench.at_most("One corrected cell, to the new report", again.wall_s, 20, " s")
    print(f"That is {again.wall_s / first.wall_s:.2f} of the first run's time.")


def _megabytes(folder):
    """A file with several hard links counts once."""
    files = (file.stat() for file in folder.rglob("*") if file.is_file())
    return sum({own.st_ino: own.st_size for own in files}.values()) / 1e6


def programme(bench):
    few, many = bench.pick(quick=(1, 2), standard=(2, 4), full=(4, 20))
    layout = Layout(*bench.pick(quick=(20, 10), standard=(80, 25)), 1.2, 3.0, 0.5, rotation_deg=6)
    heading(f"A programme: {layout.size:,} plots and 10 flights a trial")
    trials = [_trial(bench.mosaics / f"trial{layout.size}.{n}", layout, n) for n in range(many)]
    small, alone, shared = (
        new_programme(bench.scratch / name, trials[:count])
        for name, count in {"few": few, "alone": many, "shared": many}.items()
    )
    first = timed(*RUN, cwd=small).show(f"{few} trials")
    second = timed(*RUN, cwd=alone).show(f"{many} trials")
    with _two_workers() as (address, workers):
        idle_s = _cpu_s(workers)
        third = timed("aerotrait", "--scheduler", address, "run", cwd=shared)
        worked_s = _cpu_s(workers) - idle_s
    third.show(f"{many} trials, two Dask workers", f"and {worked_s:.0f} CPU s of the workers")
    _require_same(alone, shared)
    timed(*RUN, cwd=alone).show(f"{many} trials, nothing changed")
    work = f"{many} trials against {few}"
    bench.at_most(f"Peak memory, {work}", second.peak_mb / first.peak_mb, 1.2)
    bench.at_most(f"Time, {work}", second.wall_s / first.wall_s, many / few)
    more_s, more_cpu_s, more_mb = (
        (getattr(second, name) - getattr(first, name)) / (many - few)
        for name in ("wall_s", "cpu_s", "peak_mb")
    )
    print(f"A further trial costs {more_s:.1f} s, {more_cpu_s:.1f} CPU s and {more_mb:.0f} MB.")
    print(f"The workers did {worked_s / (worked_s + third.cpu_s):.0%} of the work.")
    for count in (2, 8, 32):
        wait_s = third.cpu_s + worked_s / min(count, len(FLOWN_DAYS))  # a job is one date's
        print(f"Estimate for {many} trials on {count} workers: {wait_s:.0f} s")


def _trial(folder, layout, number):
    """All trials have the same lines, each in its own order and with its own luck."""
    if (folder / "book.csv").exists():
        return folder
    rng, truth = np.random.default_rng(number), breeding.plant(layout, np.random.default_rng(0), 2)
    order = truth.sample(frac=1, random_state=rng).sort_values("rep", kind="stable")
    places = ["plot", "row", "column"]
    truth = order.reset_index(drop=True).assign(**truth[places])
    truth["yield"] += 0.3 * layout.trend() + rng.normal(0, 0.2, layout.size)
    for day in FLOWN_DAYS:
        painter = Painter(layout, breeding.as_seen(truth, day, rng), rng, breeding.CROP_ROWS)
        painter.write_multispectral(folder / f"{day}.tif", [*SOIL], 0.25)
    write_plots(truth[[*places, "variety", "rep"]], layout.polygons(), folder / "plots.geojson")
    sample = measured_plots(truth, max(layout.size // 10, 100), rng)
    book = sample[["plot"]].assign(YLD=readings(sample["yield"], 0.2, rng).round(2))
    book.to_csv(folder / "book.csv", index=False)
    return folder


def new_programme(folder, sources):
    """As `add` would set it up: the first trial teaches the model, and each has a map."""
    timed("aerotrait", "init", folder)
    tags, trials, flights = {tag: tag for tag in ("variety", "rep", "row", "column")}, {}, {}
    for number, source in enumerate(sources):
        name = f"t{number:02}"
        mosaics = shutil.ignore_patterns("*.csv", "*.geojson")
        shutil.copytree(source, folder / f"data/flights/{name}", ignore=mosaics)
        plots, book = f"data/plots/{name}.geojson", f"data/records/{name}.csv"
        shutil.copyfile(source / "plots.geojson", folder / plots)
        shutil.copyfile(source / "book.csv", folder / book)
        trials[name] = {
            "sown": f"{SOWN:%F}",
            "plots": {"file": plots, "id": "plot", "tags": tags},
            "records": [{"file": book, "id": "plot"}],
        }
        for day in FLOWN_DAYS:
            layer = {"file": f"data/flights/{name}/{day}.tif", "bands": [*SOIL]}
            date = f"{SOWN + pd.Timedelta(days=day):%F}"
            flights[f"{name}_{day}"] = {"trial": name, "date": date, "multispectral": layer}
    params = {
        "trials": trials,
        "flights": flights,
        "traits": {"yield": {"column": "YLD", "better": "higher"}},
        "experiments": {"yield": {"flights": ["t00"], "algorithms": ["ridge", "plsr"]}},
        "maps": {name: {"flights": [name]} for name in trials},
        "selections": {"advance": {"checks": list(breeding.CHECKS)}},
    }
    (folder / "params.yaml").write_text(json.dumps(params), encoding="utf-8")
    return folder


@contextmanager
def _two_workers():
    """The address of a scheduler on loopback, and its workers' processes."""
    from distributed import Client

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with ExitStack() as stack:
        processes = []
        for words in (["scheduler", "--port", str(port)], worker, worker):
            command = [sys.executable, "-m", "dask", *words, *local]
            processes.append(own := subprocess.Popen(command, env=environment(), **quiet))
            stack.enter_context(own)
            stack.callback(own.terminate)
        with Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, [psutil.Process(own.pid) for own in processes[1:]]


def _cpu_s(processes):
    return sum(sum(own.cpu_times()[:2]) for own in processes)


def _require_same(one, other):
    found = [list((one / "outputs").glob(pattern)) for pattern in RESULTS]
    if not all(found):
        sys.exit(f"The run wrote none of one of {RESULTS}.")
    files = [file for own in found for file in own]
    for file in files:
        if file.read_bytes() != (other / file.relative_to(one)).read_bytes():
            sys.exit(f"{file.relative_to(one)} differs between this machine and the workers.")
    print(f"All {len(files)} tables of plots and varieties are the same, byte for byte.")
