"""Plot extraction from simulated mosaics, against its peers and against merely decoding them."""

import json
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from extraction_peers import STATISTICS, answers_of
from extraction_scenes import BANDS, lay_out, save_plots, side_for, write_layers
from timing import HERE, Timing, heading, in_turns, timed

from aerotrait.core.parallel import cores
from aerotrait.features.indices import chosen
from aerotrait.settings.schema.features import Recipe

FAMILIES = ["bands", "vi", "rgb", "dsm", "elevation"]
# The images whose statistics are compared, with the formula behind each.
FORMULAS = {
    "multispectral": {f"band_{band}": band for band in BANDS}
    | {f"vi_{name}": formula.text for name, formula in chosen(Recipe(), "vi").items()},
    "rgb": {f"rgb_{name}": formula.text for name, formula in chosen(Recipe(), "rgb").items()},
    "dsm": {"elevation": "value"},
}
# exactextract weights the pixels on a plot's edge by their overlap; the others go by centres.
TOLERANCES = {"rasterio.mask": 1e-5, "rasterstats": 1e-5, "exactextract": 0.01}
# By the number of plots: the most against decoding, and the peers with the least against each.
TARGETS = {
    300: {"most": 2, "speed_ups": dict.fromkeys(TOLERANCES)},
    2000: {"most": None, "speed_ups": {"rasterio.mask": 6, "exactextract": 20}},
    6197: {"most": 1.5, "speed_ups": {"rasterio.mask": 5, "rasterstats": 20, "exactextract": 25}},
}
# Below the full size, a peer gets no more plots than this, and its work is scaled up to all.
PEER_PLOTS = {"rasterio.mask": 2000, "rasterstats": 1000, "exactextract": 1000}
RUNS = ("first run", "second run")


@dataclass(frozen=True)
class Run(Timing):
    answers: np.ndarray
    work_s: float = 0
    """Of a peer, the time without the start of its process and its imports."""


def _save(bench, plots):
    return save_plots(plots, bench.scratch / "plots.gpkg")


def command(layers, plots_file, output, families=FAMILIES):
    """`aerotrait extract`, as a user types it."""
    files = [word for key, layer in layers.items() for word in (f"--{key}", layer["file"])]
    options = ["--plots", plots_file, "--id", "plot", "--bands", ",".join(BANDS)]
    return [
        "aerotrait",
        "extract",
        *files,
        *options,
        "--families",
        ",".join(families),
        "-o",
        output,
    ]


def ours(bench, layers, plots, families=FAMILIES, *options):
    output = bench.scratch / "features.parquet"
    timing = timed(*command(layers, _save(bench, plots), output, families), *options)
    return Run(**vars(timing), answers=answers_of(pd.read_parquet(output), FORMULAS))


def script(bench, name, layers, plots):
    """One of the contestants in extraction_peers.py."""
    task = {"layers": layers, "families": FAMILIES, "formulas": FORMULAS, "cores": cores()}
    task |= {"plots": _save(bench, plots), "result": str(bench.scratch / "result.npz")}
    (bench.scratch / "task.json").write_text(json.dumps(task), encoding="utf-8")
    timing = timed(sys.executable, HERE / "extraction_peers.py", name, bench.scratch / "task.json")
    with np.load(task["result"]) as result:
        return Run(**vars(timing), work_s=float(result["work_s"]), answers=result["answers"])


def usual_plots(bench):
    return bench.pick(quick=300, standard=6197)


def tiny_plots(bench, side_m):
    count = bench.pick(quick=5000, standard=100_000)
    pitch_m = side_m / 1.15 / count**0.5
    return lay_out(count, side_m, [pitch_m * 0.85] * 2, pitch_m * 0.15)


def field(bench, count, *, strips=False):
    """Mosaics and their plots. The files are read once, so that no one waits for the disk."""
    side_m = side_for(count)
    layers = write_layers(bench.mosaics, side_m, strips=strips)
    timed("cksum", *(layer["file"] for layer in layers.values()))
    return layers, lay_out(count, side_m)


def warm_up(bench, families=FAMILIES):
    """Numba compiles once after installation, which is not what is being timed."""
    layers, usual = field(bench, 620)
    for plots in (usual, lay_out(1, side_for(620), [30, 30])):
        ours(bench, layers, plots, families)


def _require_agreement(own, theirs, tolerance, label):
    difference = np.abs(own - theirs) / (1 + np.abs(theirs))
    if label == "exactextract":
        # A single pixel on the edge can decide an extreme, or all of a plot's MTCI.
        stable = [name != "vi_mtci" for names in FORMULAS.values() for name in names]
        difference = difference[:, stable][..., ~np.isin(STATISTICS, ["min", "max"])]
    if not np.quantile(difference, 0.999) <= tolerance:
        sys.exit(f"The features differ from those of {label} by more than {tolerance}.")
    print(f"    {difference.size:,} values: 99.9% within {np.quantile(difference, 0.999):.0e}")


def peers(bench):
    warm_up(bench)
    for count in bench.pick(quick=[300], standard=TARGETS):
        _race(bench, count, **TARGETS[count])


def _race(bench, count, most, speed_ups):
    layers, plots = field(bench, count)
    heading(f"289 features of {count:,} plots")
    decoding, own = in_turns(
        lambda: script(bench, "decode", layers, plots), lambda: ours(bench, layers, plots)
    )
    decoding.show("decoding alone")
    own.show("aerotrait extract")
    called = script(bench, "aerotrait", layers, plots).show("aerotrait.extract()")
    _require_agreement(own.answers, called.answers, 0, "the Python call")
    work = f"Extraction of {count:,} plots"
    if most:
        bench.at_most(f"{work}, against decoding alone", own.wall_s / decoding.wall_s, most)
    for name, target in speed_ups.items():
        timed_plots = bench.pick(standard=min(count, PEER_PLOTS[name]), full=count)
        theirs = script(bench, name, layers, plots[:timed_plots])
        _require_agreement(own.answers[:timed_plots], theirs.answers, TOLERANCES[name], name)
        rest_s = theirs.work_s * (count / timed_plots - 1)
        whole = f"{theirs.wall_s + rest_s:.1f} s for all" if rest_s else ""
        theirs.show(f"{name}, {timed_plots:,} plots", whole)
        if target:
            bench.at_least(
                f"{work}, faster than {name}", (theirs.wall_s + rest_s) / own.wall_s, target
            )


def compiling(bench):
    """What the first command after installing waits for."""
    layers, plots = field(bench, 620)
    heading("Numba's first compilation")
    for label, families in {"289 features": FAMILIES, "texture": ["texture"]}.items():
        words = command(layers, _save(bench, plots), bench.scratch / "features.parquet", families)
        empty = f"NUMBA_CACHE_DIR={bench.scratch / label}"
        first, again = (timed("env", empty, *words).show(f"{label}, {run}") for run in RUNS)
        print(f"    {first.cpu_s - again.cpu_s:.1f} CPU seconds of compiling")


def layouts(bench):
    warm_up(bench)
    layers, plots = field(bench, usual_plots(bench))
    strips, _ = field(bench, len(plots), strips=True)
    heading("Other layouts of the same flight")
    tiled = ours(bench, layers, plots).show("tiled")
    shuffled = plots.sample(frac=1, random_state=0)
    cases = {"one-row strips": (strips, plots), "plots in random order": (layers, shuffled)}
    for label, (files, order) in cases.items():
        found = ours(bench, files, order).show(label)
        _require_agreement(tiled.answers[order.index], found.answers, 1e-6, label)
        bench.at_most(f"Extraction, {label}, against tiled", found.wall_s / tiled.wall_s, 1.5)


def area(bench):
    warm_up(bench)
    count = bench.pick(quick=100, standard=620, full=6197)
    heading("Ten times the area")
    small, large = (
        ours(bench, *field(bench, plots)).show(f"{plots:,} plots") for plots in (count, count * 10)
    )
    label = f"Extraction, {count * 10:,} plots against {count:,}"
    bench.at_most(label, large.wall_s / small.wall_s, 11)
    bench.at_most("Extraction, peak memory", max(small.peak_mb, large.peak_mb), 1000, " MB")


def shapes(bench):
    warm_up(bench)
    layers, usual = field(bench, usual_plots(bench))
    side_m = side_for(len(usual))
    heading("Other plots on the same mosaics")
    for plots in (
        usual,
        tiny_plots(bench, side_m),
        lay_out(4, side_m, [side_m * 0.44] * 2),
        lay_out(1, side_m, [side_m * 0.88] * 2),
    ):
        label = f"{len(plots):,} × {plots.area.iloc[0]:,.2f} m²"
        for families in (FAMILIES, ["height"], ["texture"]):
            name = "289 features" if families == FAMILIES else families[0]
            ours(bench, layers, plots, families).show(f"{label}, {name}")


def families(bench):
    warm_up(bench, ["vi", "texture", "height"])
    cases = {"289 features": [FAMILIES]}
    cases |= {family: [[family]] for family in ("height", "cover", "texture")}
    for method in ("threshold", "slic", "chan_vese"):
        cases[f"289 features under a {method} mask"] = [FAMILIES, "--mask", method]
    counts = bench.pick(quick=[30], standard=[100, 1000], full=[620, 6197])
    fields = [field(bench, count) for count in counts]
    heading("Masks, height and texture")
    for label, case in cases.items():
        for layers, plots in fields:
            ours(bench, layers, plots, *case).show(f"{label}, {len(plots):,} plots")
