"""The commands of a project, and `dvc repro`, on simulated flights."""

import json
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial

import pandas as pd
import requests
from extraction import command, field, tiny_plots, usual_plots, warm_up
from extraction_scenes import BANDS, LAYERS, save_plots, side_for
from timing import environment, heading, in_turns, median_of, timed

from aerotrait.examples.soybean import simulate
from aerotrait.settings.groups import family_of
from aerotrait.settings.schema.simulation import Simulation

NURSERY = Simulation(rows=20, ranges=20, measured=120)
FAMILIES = ["bands", "vi", "rgb", "dsm"]
SCORE = ("aerotrait", "score", "--model")


class Project:
    """A nursery that is flown many times, with one model that is trained on its first flight."""

    def __init__(self, folder, flights, nursery=NURSERY):
        self.folder = folder
        timed("aerotrait", "init", folder)
        search = {"algorithms": ["plsr", "ridge"], "groups": {"all": FAMILIES}}
        plots = {"file": "data/plots/plots.geojson", "id": "plot"}
        records = [{"file": "data/records/field_book.csv", "id": "plot"}]
        self.params = {
            "trials": {"nursery": {"plots": plots, "records": records}},
            "flights": {},
            "traits": {"spad": {"column": "SPAD"}},
            "experiments": {"spad": {"flights": ["f0"], **search}},
            "maps": {"first": {"flights": ["f0"]}},
        }
        data = folder / "data"
        # The first flight comes last, because each simulation writes the field book.
        for n in reversed(range(flights)):
            simulate(nursery, n, data / f"flights/f{n}", data / "plots", data / "records")
            self._add_flight(f"f{n}", "nursery")

    def add_field(self, bench, count):
        """A further trial with one flight, at the extraction benchmark's resolutions."""
        (layers, plots), name = field(bench, count), f"field{count}"
        (self.folder / "data/flights" / name).mkdir()
        for key, layer in layers.items():
            shutil.copyfile(layer["file"], self.folder / f"data/flights/{name}/{key}.tif")
        self.add_plots(name, plots)
        self._add_flight(name, name)
        return name

    def add_plots(self, trial, plots):
        file = f"data/plots/{trial}.gpkg"
        save_plots(plots, self.folder / file)
        self.params["trials"][trial] = {"plots": {"file": file, "id": "plot"}}

    def _add_flight(self, name, trial):
        layers = {key: {"file": f"data/flights/{name}/{key}.tif"} for key in LAYERS}
        layers["multispectral"]["bands"] = BANDS
        self.params["flights"][name] = {"trial": trial, "date": "2024-03-15", **layers}

    def run(self, *words, rounds=1):
        (self.folder / "params.yaml").write_text(json.dumps(self.params), encoding="utf-8")
        return median_of(rounds, *words, cwd=self.folder)

    def extract(self, name, families):
        layers = {key: self.params["flights"][name][key] for key in LAYERS}
        plots = self.params["trials"][name]["plots"]["file"]
        return self.run(*command(layers, plots, f"{name}.parquet", families))

    def unseen(self, *words):
        """Run as on a flight that has just arrived: neither its digests nor features are kept."""
        for kept in ("digests", "features"):
            shutil.rmtree(self.folder / ".aerotrait" / kept, ignore_errors=True)
        return self.run(*words)


def _score_call(model, flight):
    return sys.executable, "-c", f"import aerotrait; aerotrait.score('{model}', '{flight}')"


def commands(bench):
    flights = bench.pick(quick=3, standard=15)
    project = Project(bench.scratch / "commands", flights - 1)
    project.params["experiments"]["usual"] = {"flights": ["f0"], "trait": "spad"}
    heading("Commands")
    start = median_of(5, "aerotrait", "--help").show("aerotrait --help")
    bench.at_most("aerotrait --help", start.wall_s, 0.3, " s")
    project.run("dvc", "repro").show(f"dvc repro, {flights - 1} small flights: first run")
    project.run("dvc", "repro", rounds=3).show("dvc repro, nothing changed")
    name = project.add_field(bench, count := usual_plots(bench))
    warm_up(bench, [*FAMILIES, "height"])
    _scoring(bench, project, name, f"{count:,} plots")
    project.run("dvc", "repro").show("dvc repro, that flight added")
    idle = project.run("dvc", "repro", rounds=3).show("dvc repro, nothing changed")
    bench.at_most(f"dvc repro, nothing changed, {flights} flights", idle.wall_s, 5, " s")


def _scoring(bench, project, flight, size):
    """Each model against the extraction of the families that it uses."""
    for model, label in {"spad": "PLSR and ridge", "usual": "the default search"}.items():
        (manifest,) = (project.folder / "models/trained" / model).rglob("model.json")
        ensembles = json.loads(manifest.read_text(encoding="utf-8"))["ensembles"]
        used = {family_of(c) for own in ensembles for member in own for c in member["columns"]}
        score = (*SCORE, f"{model}/1", "--flights", flight, "-o", "scored")
        extraction, scoring, called = in_turns(
            partial(project.extract, flight, sorted(used)),
            partial(project.unseen, *score),
            partial(project.unseen, *_score_call(f"{model}/1", flight)),
        )
        extraction.show(f"aerotrait extract, {size}", ", ".join(sorted(used)))
        for way, timing in {"aerotrait score": scoring, "aerotrait.score()": called}.items():
            timing.show(f"{way}, unseen, {label}")
            bench.at_most(
                f"{way}, {label}, against extract", timing.wall_s / extraction.wall_s, 1.5
            )


def outputs(bench):
    project = Project(bench.scratch / "outputs", 1)
    experiments, first = project.params["experiments"], {"flights": ["f0"], "trait": "spad"}
    experiments["usual"] = first
    means = {"groups": {"means": ["vi_*_mean", "band_*_mean"]}, "algorithms": ["plsr", "ridge"]}
    experiments["means"] = first | means
    heading("Maps and the report")
    project.run("dvc", "repro")
    warm_up(bench, [*FAMILIES, "height"])
    for count in bench.pick(quick=[100], standard=[300, 3000], full=[620, 6197]):
        name, size = project.add_field(bench, count), f"{count:,} plots"
        score = (*SCORE, "spad/1", "--flights", name, "-o", name)
        project.run("aerotrait", "check").show(f"aerotrait check, {size}")
        project.unseen(*_score_call("spad/1", name)).show(f"aerotrait.score(), unseen, {size}")
        project.unseen(*score).show(f"aerotrait score, unseen, {size}")
        project.run(*score).show(f"aerotrait score, features kept, {size}")
        project.run(*score, "--raster").show(f"the same with --raster, {size}")
        usual = (*SCORE, "usual/1", "--flights", name, "-o", name)
        project.unseen(*usual).show(f"the default model, unseen, {size}")
        if count < 1000:
            native = (*SCORE, "means/1", "--flights", name, "--set", "raster.native=true")
            project.run(*native, "-o", name).show(f"a map of native pixels, {size}")
        project.params["maps"] = {name: {"flights": [name], "models": ["spad/1"]}}
        project.unseen("dvc", "repro").show(f"dvc repro with its map, unseen, {size}")
        project.run("aerotrait", "stage", "report").show(f"the report, {size}")
    _tiny_plots(bench, project, name, count)
    for model in ("spad", "usual"):
        _requests(project, model)


def _tiny_plots(bench, project, flight, count):
    plots = tiny_plots(bench, side_for(count))
    project.add_plots("tiny", plots)
    project.params["flights"]["tiny"] = project.params["flights"][flight] | {"trial": "tiny"}
    score = (*SCORE, "spad/1", "--flights", "tiny", "-o", "tiny")
    project.unseen(*score).show(f"aerotrait score, unseen, {len(plots):,} tiny plots")


def _requests(project, model):
    features = pd.read_parquet(project.folder / f"data/samples/{model}/features.parquet")
    with _server(project, model) as address:
        for count in (1, 620, 6200):
            rows = features.sample(count, replace=True, random_state=0).astype(float)
            body = f'{{"dataframe_split": {rows.to_json(orient="split", index=False)}}}'
            waits_s = [_post(address, body, count) for _ in range(3)]
            print(f"A request of {count:,} rows: {statistics.median(waits_s):.3f} s", flush=True)


def _post(address, body, count):
    started, headers = time.perf_counter(), {"Content-Type": "application/json"}
    answer = requests.post(f"{address}/invocations", body, headers=headers, timeout=120)
    wait_s = time.perf_counter() - started
    if not answer.ok or len(answer.json()["predictions"]) != count:
        sys.exit(f"The server answered {answer.text[:500]}")
    return wait_s


@contextmanager
def _server(project, model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, started = f"http://127.0.0.1:{port}", time.perf_counter()
    words = ["aerotrait", "serve", f"{model}/1", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, cwd=project.folder, env=environment(), **quiet) as server:
        try:
            while not _answers(address):
                if server.poll() is not None or time.perf_counter() - started > 120:
                    sys.exit("The model server did not start.")
                time.sleep(0.1)
            print(f"aerotrait serve {model} answers after {time.perf_counter() - started:.1f} s")
            yield address
        finally:
            server.terminate()


def _answers(address):
    with suppress(requests.RequestException):
        return requests.get(f"{address}/ping", timeout=5).ok
    return False


_LOOP = """
import json, pathlib, aerotrait
params = json.loads(pathlib.Path("params.yaml").read_bytes())
for name, flight in params["flights"].items():
    layers = {key: flight[key] for key in flight.keys() - {"trial", "date"}}
    aerotrait.extract(params["trials"]["nursery"]["plots"], **layers, output=f"loop/{name}.parquet")
"""


def demo(bench):
    heading("The demo")
    timed("aerotrait", "init", folder := bench.scratch / "demo", "--example", "breeding-trial")
    first = timed("aerotrait", "run", cwd=folder).show("aerotrait run, breeding-trial")
    bench.at_most("The demo, from nothing to its report", first.wall_s, 60, " s")


def many_flights(bench):
    heading("Many flights of 64 plots")
    small = Simulation(rows=8, ranges=8, measured=60, resolution_m=0.1)
    for flights in bench.pick(quick=[3], standard=[25, 250]):
        project = Project(bench.scratch / f"flights{flights}", flights, small)
        loop = project.run(sys.executable, "-c", _LOOP).show(f"{flights} flights, in a plain loop")
        first = project.run("dvc", "repro").show(f"dvc repro, {flights} flights: first run")
        if flights >= 250:
            work = f"A first dvc repro of {flights} flights, against extracting them in a loop"
            bench.at_most(work, first.wall_s / loop.wall_s, 2)
        project.run("dvc", "repro").show(f"dvc repro, nothing changed, {flights} flights")
        _check_and_score(bench, project)


def _check_and_score(bench, project):
    """With the flights' positions and features kept, which each release does for itself."""
    flights = project.params["flights"]
    score = (*SCORE, "spad/1", "--flights", ",".join(flights), "-o", "scored")
    for verb, words in {"check": ("aerotrait", "check"), "score": score}.items():
        work = f"aerotrait {verb}, {len(flights)} flights"
        own = project.run(*words).show(work)
        if bench.before:
            with tempfile.TemporaryDirectory(dir=bench.scratch) as folder:
                shutil.copytree(project.folder, folder, dirs_exist_ok=True)
                theirs = ("env", f"PYTHONPATH={bench.before / 'src'}", *words)
                timed(*theirs, cwd=folder)
                earlier = timed(*theirs, cwd=folder).show(f"{work}, earlier release")
            if len(flights) >= 250:
                bench.at_least(f"{work}, faster than before", earlier.wall_s / own.wall_s, 5)
