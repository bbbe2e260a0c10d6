"""How near a partly measured trial comes to the analysis of all its plots, on the public data.

`calibration` is on simulated trials, since only those have a known truth.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from accuracy_data import DATA, ROOT, wheat
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict

from aerotrait.core.threads import on_one_thread
from aerotrait.settings.schema.selections import Aim
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.design_matrix import FIXED, Columns
from aerotrait.varieties.equations import Equations
from aerotrait.varieties.estimates import estimate
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import TrialModel
from aerotrait.varieties.ranking import Contest, ranked
from aerotrait.varieties.reml import fit_reml
from aerotrait.varieties.screening import odd_records
from aerotrait.varieties.selection import Decision


def real_sets():
    """Each one's name, layout, values and covariates."""
    plots = pd.read_csv(DATA / "barley-seasons/plots.csv", index_col="plot_id")
    flights = pd.read_csv(DATA / "barley-seasons/flights.csv", index_col=["plot_id", "date"])
    for name, own in plots.groupby("trial"):
        features = flights[flights["trial"] == name].drop(columns="trial").unstack()
        yield (
            f"barley {name}",
            _layout(own),
            own["yield"],
            Covariates.of(features.reindex(own.index)),
        )
    own = pd.read_csv(DATA / "variety-trials/wheat-casselton/input.csv", index_col="plot_id")
    book = pd.read_csv(DATA / "wheat-trial/EX_DATA.csv", index_col="PLOT").loc[own.index]
    season = wheat("HT")[0]
    features = season.features.set_axis(season.info["plot_id"].astype(int)).reindex(own.index)
    covariates = Covariates.of(features.filter(regex=r"(mean|p90|std)_d\d+$|^dsm.*_d\d+$"))
    for trait in ("YLD", "HT", "MAT_DAY"):
        yield f"wheat {trait}", _layout(own), book[trait], covariates


def _layout(plots):
    return Layout(plots["variety"], plots[["row", "column"]].assign(field=0))


def _part(values, share, seed):
    return values.dropna().sample(frac=share, random_state=seed).reindex(values.index)


def _estimates(layout, values, covariates=None):
    return estimate(TrialModel(layout, values.to_numpy(float)), covariates).table["estimate"]


def gain_kept(found, full):
    """The share of the gain from selecting the top tenth. Equal estimates are taken at random."""
    count, order = round(len(full) / 10), found.sample(frac=1, random_state=0)
    chosen, best = full[order.nlargest(count).index].mean(), full.nlargest(count).mean()
    return (chosen - full.mean()) / (best - full.mean())


def two_traits(layout, values, covariates):
    """The bivariate model of the trait and its out-of-fold prediction, in conditional form: the
    prediction's variety, trend and error parts each have a slope of their own."""
    known, columns = values.notna().to_numpy(), np.multiply(*covariates.components)
    y, ridge = values.to_numpy(float)[known], RidgeCV(np.logspace(0, 6, 13))
    x = ridge.fit(columns[known], y).predict(columns)
    x[known] = cross_val_predict(
        ridge, columns[known], y, groups=layout.codes[known], cv=GroupKFold(10)
    )
    second = TrialModel(layout, x).fit
    genetic, errors = second.effects.varieties, second.effects.residuals
    parts = np.hstack(
        [genetic[layout.codes], errors, second.values - genetic[layout.codes] - errors]
    )
    terms = layout.terms(known)
    terms[FIXED] = np.hstack([terms[FIXED][:, :1], parts, terms[FIXED][:, 1:]])
    equations = Equations(Columns.of(terms).rows(known), layout.codes[known], len(layout.names))
    first = fit_reml(equations, (y[:, None] - y.mean()) / y.std()).effects
    return pd.Series((first.varieties + first.others[1] * genetic)[:, 0], layout.names)


def third(name, layout, values, covariates, seeds):
    """r with the analysis of all plots."""
    full, random = _estimates(layout, values), np.random.default_rng(0)
    noise = Covariates.of(pd.DataFrame(random.normal(size=(len(values), 200))))
    for part in (_part(values, 1 / 3, seed) for seed in range(seeds)):
        ways = {"with the drone": covariates, "measurements alone": None, "with noise": noise}
        found = {way: _estimates(layout, part, own) for way, own in ways.items()}
        found["two traits"] = two_traits(layout, part, covariates)
        yield {"set": name} | {way: own.corr(full) for way, own in found.items()}


def gain(name, layout, values, covariates, seeds):
    full = _estimates(layout, values)
    for way, own in (("with the drone", covariates), ("measurements alone", None)):
        for seed in range(seeds):
            kept = {
                f"{share:.0%}": gain_kept(_estimates(layout, _part(values, share, seed), own), full)
                for share in (0.1, 0.2, 1 / 3, 0.5)
            }
            yield {"set": name, "way": way} | kept


def suggested(name, layout, values, covariates, seeds):
    """The gain kept when a fifth is measured at random, and then another tenth."""
    full, count = _estimates(layout, values), len(values) // 10
    for seed in range(seeds):
        part = _part(values, 0.2, seed)
        first = estimate(TrialModel(layout, part.to_numpy(float)), covariates)
        open_ = layout.variety[part.isna() & values.notna()]
        decision = Decision({"": first}, {"": Aim()}, Contest(layout.names))
        plots = {
            "suggested": decision.to_measure({"": open_}, count).index,
            "random": open_.sample(count, random_state=seed).index,
        }
        row = {"set": name, "before": gain_kept(first.table["estimate"], full)}
        for way, own in plots.items():
            row[way] = gain_kept(_estimates(layout, part.fillna(values[own]), covariates), full)
        yield row


def screening(name, layout, values, covariates, seeds):
    """Records as published, and the share found of single misplaced decimal points."""

    def odd(own):
        found = odd_records(TrialModel(layout, own.to_numpy(float)), own.astype("str"), covariates)
        return found.set_index("plot_id")["left_out"]

    published = odd(values)
    for plot in values.dropna().sample(seeds, random_state=0).index:
        slips = {f"× {by}": values.mask(values.index == plot, values * by) for by in (10, 0.1)}
        found = {way: float(odd(own).get(str(plot), False)) for way, own in slips.items()}
        yield {"set": name, "left out": published.sum(), "listed": len(published)} | found


def calibration(seeds):
    sys.path.insert(0, str(ROOT / "tests"))
    from nurseries import nursery

    designs = {"2 replicates": {}, "augmented": {"varieties": 200, "reps": 1, "checks": 4}}
    for design, settings in designs.items():
        for sees in ("plot", "variety", "names", "nothing"):
            for seed in range(3 * seeds):
                own = nursery(seed, sees=sees, **settings).measuring(1 / 3, seed)
                table = ranked(own.estimated()).set_index("variety").assign(truth=own.truth)
                held = table["truth"].between(table["lower"], table["upper"])
                top, likely = table["truth"].rank(pct=True) > 0.9, table["p_top"] > 0.25
                yield {
                    "set": f"{design}, features see {sees}",
                    "held, measured": held[table["plots_measured"] > 0].mean(),
                    "held, unmeasured": held[table["plots_measured"] == 0].mean(),
                    "p_top over 0.25": table["p_top"][likely].mean(),
                    "of those, top": top[likely].mean(),
                }


def main():
    parts = {part.__name__: part for part in (third, gain, suggested, screening, calibration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    sets = [] if options.only == ["calibration"] else list(real_sets())
    for name in options.only or parts:
        each = [()] if name == "calibration" else sets
        with on_one_thread():
            rows = pd.DataFrame(row for own in each for row in parts[name](*own, options.seeds))
        keys = list(rows.columns.intersection(["way", "set"]))
        means = pd.concat([rows, rows.assign(set="mean")]).groupby(keys, sort=False).mean()
        print(f"\n{name}\n{means.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
