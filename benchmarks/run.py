"""Race aerotrait against its peers, and time what a user waits for. All inputs are simulated.

It stops if answers disagree, and ends with a table of the targets, met or missed.
AEROTRAIT_CORES limits the cores of every contestant. It needs Linux.
"""

import argparse
import tempfile
from pathlib import Path

import extraction
import growth
import papers
import pipeline
import points
import search
import seasons
import texture
import varieties
from timing import Bench

from aerotrait.core.parallel import cores

TARGETS = {
    "peers": extraction.peers,
    "layouts": extraction.layouts,
    "area": extraction.area,
    "candidates": search.candidates,
    "search": search.default_search,
    "rfe": search.elimination,
    "grids": search.grids,
    "added": search.added_algorithm,
    "commands": pipeline.commands,
    "varieties": varieties.race,
}
WAITS = {
    "shapes": extraction.shapes,
    "families": extraction.families,
    "compiling": extraction.compiling,
    "texture": texture.race,
    "points": points.clouds,
    "selectors": search.selectors,
    "samples": search.many_samples,
    "papers": papers.searches,
    "outputs": pipeline.outputs,
    "flights": pipeline.many_flights,
    "growth": growth.tenfold,
    "demo": pipeline.demo,
    "wheat": seasons.wheat,
    "programme": seasons.programme,
}


def main():
    parts = TARGETS | WAITS
    groups = {"targets": list(TARGETS), "waits": list(WAITS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=", ".join([*groups, *parts]))
    parser.add_argument("--size", choices=["quick", "standard", "full"], default="standard")
    parser.add_argument("--keep", type=Path, help="a folder in which the mosaics are kept")
    parser.add_argument("--before", type=Path, help="an earlier checkout, for `flights` to race")
    options = parser.parse_args()
    names = [name for word in options.only or groups for name in groups.get(word, [word])]
    if unknown := set(names) - set(parts):
        parser.error(f"There is no part {', '.join(sorted(unknown))}. See --help.")
    print(f"Size {options.size}, on {cores()} core(s)")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.size, (options.keep or Path(scratch)).resolve(), Path(scratch))
        bench.before = options.before and options.before.resolve()
        for name in names:
            parts[name](bench)
    show_verdicts(bench)


def show_verdicts(bench):
    if bench.verdicts:
        print(f"\n{'Work':64}{'measured':>12}{'target':>12}")
    for work, measured, target, met in bench.verdicts:
        print(f"{work:64}{measured:>12}{target:>12}  {'met' if met else 'MISSED'}")
    if bench.verdicts and bench.size == "quick":
        print("At the quick size, start-up outweighs the work. The targets are for the others.")


if __name__ == "__main__":
    main()
