"""The time and memory of `aerotrait analyse`, against the plain REML iteration."""

import sys

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from timing import heading, timed

from aerotrait.varieties.design_matrix import FIXED, indicators
from aerotrait.varieties.layout import Layout

ROLES = ["--trait", "value", "--variety", "variety", "--row", "row", "--column", "column"]


def race(bench):
    plots = bench.pick(quick=1200, standard=6000)
    table, folder = trial(bench.scratch / "trial.csv", plots, plots // 2), bench.scratch / "ours"
    heading(f"{plots:,} plots of {plots // 2:,} varieties, both fits")
    ours = timed("aerotrait", "analyse", table, *ROLES, "-o", folder).show("aerotrait analyse")
    plain = timed(sys.executable, __file__, table, folder / "plain.csv").show("Nothing absorbed")
    theirs = pd.read_csv(folder / "plain.csv", index_col="variety")
    agreement = pd.read_csv(folder / "varieties.csv", index_col="variety")[[*theirs]].corrwith(
        theirs
    )
    assert agreement.min() > 0.999, agreement
    bench.at_least("analyse, against the plain iteration", plain.wall_s / ours.wall_s, 25)

    many = bench.pick(quick=6000, standard=50_000)
    table = trial(bench.scratch / "large.csv", many, many * 2 // 5)
    large = timed("aerotrait", "analyse", table, *ROLES, "-o", folder).show(f"{many:,} plots")
    bench.at_most(f"analyse of {many:,} plots: peak memory", large.peak_mb, 2000, " MB")
    growth = large.wall_s / ours.wall_s / (many / plots)
    bench.at_most("analyse: growth of the time, over that of the plots", growth, 1)
    table = trial(bench.scratch / "third.csv", plots, plots // 2, features=200)
    command = ("aerotrait", "analyse", table, *ROLES, "--features", "f*", "-o", folder)
    timed(*command).show(f"{plots:,} plots, a third measured, 200 features")


def trial(file, plots, varieties, features=0):
    random = np.random.default_rng(plots)
    row, column = np.divmod(np.arange(plots), round((plots / 0.6) ** 0.5))
    variety = random.permutation(np.arange(plots) % varieties)
    value = 50 + random.normal(size=varieties)[variety] + random.normal(size=plots)
    value += np.sin(row / 9) * np.cos(column / 14) + np.sin(column / 25) + row / row.max()
    value += sum(random.normal(0, 0.3, own.max() + 1)[own] for own in (row, column))
    table = pd.DataFrame({"variety": variety, "row": row, "column": column, "value": value})
    if features:
        seen = random.normal(size=(plots, features)) + np.outer(
            value, random.normal(0, 0.1, features)
        )
        table = table.join(pd.DataFrame(seen).add_prefix("f"))
        table["value"] = table["value"].sample(frac=1 / 3, random_state=0)
    table.round(4).to_csv(file, index=False)
    return file


def plain_fit(terms, y):
    """Harville's update on the whole coefficient matrix, to a change in deviance under 1e-6."""
    design = sparse.hstack([sparse.csr_array(own) for own in terms.values()]).toarray()
    names = np.repeat(list(terms), [own.shape[1] for own in terms.values()])
    gram, right, fixed = design.T @ design, design.T @ y, (names == FIXED).sum()
    variances = {n: 0.01 if n in ("row", "column") else 1.0 for n in terms if n != FIXED}
    error, before = 1.0, np.inf
    while True:
        precision = np.array([1 / variances.get(name, np.inf) for name in names])
        root = linalg.cholesky(gram / error + np.diag(precision), lower=True)
        effects = linalg.cho_solve((root, True), right / error)
        unknown = linalg.lapack.dpotri(root, lower=1)[0].diagonal()
        squares = ((y - design @ effects) ** 2).sum()
        deviance = 2 * np.log(root.diagonal()).sum() - np.log(precision[names != FIXED]).sum()
        deviance += len(y) * np.log(error) + squares / error + effects**2 @ precision
        if abs(before - deviance) < 1e-6:
            return effects
        shares = 1 - unknown * precision
        dimensions = {name: max(shares[names == name].sum(), 1e-12) for name in variances}
        variances = {
            name: max((effects[names == name] ** 2).sum() / own, 1e-10)
            for name, own in dimensions.items()
        }
        error, before = squares / (len(y) - fixed - sum(dimensions.values())), deviance


def plain(source, target):
    table = pd.read_csv(source)
    layout = Layout(table["variety"], table[["row", "column"]].assign(field=0))
    terms, y = layout.terms(np.ones(len(table), bool)), table["value"].to_numpy()
    varieties, count = indicators(layout.codes), len(layout.names)
    blups = plain_fit(terms | {"variety": varieties}, y)[-count:]
    blues = plain_fit(terms | {FIXED: sparse.hstack([varieties, terms[FIXED][:, 1:]])}, y)[:count]
    pd.DataFrame({"estimate": blups, "blue": blues}, layout.names.rename("variety")).to_csv(target)


if __name__ == "__main__":
    plain(*sys.argv[1:])
