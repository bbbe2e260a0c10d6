import numpy as np
import pandas as pd
import pytest
from scipy import stats

from aerotrait.maps.ranking import rank_plots

Z = stats.norm.isf(0.05)


def test_ties_missing_values_and_unbounded_intervals():
    values = pd.Series([5.0, np.nan, 5.0, 90.0, 50.0], index=list("abcde"))
    upper = (values + 1).mask(values == 50, np.inf)
    ranks = rank_plots(values, values - 1, upper, 0.9)
    assert ranks.dropna().to_numpy().tolist() == [[3, 3, 4], [3, 3, 4], [1, 1, 1], [2, 1, 4]]
    assert ranks.loc["b"].isna().all()
    assert rank_plots(*[values[:0]] * 3, 0.9).empty


def test_rank_intervals_hold_the_true_rank_as_often_as_they_say():
    random = np.random.default_rng(1)
    values = pd.Series(random.normal(0, 2, 3000))
    truth = (values + random.normal(0, 1, 3000)).rank(ascending=False)
    ranks = rank_plots(values, values - Z, values + Z, 0.9)
    assert truth.between(ranks["rank_best"], ranks["rank_worst"]).mean() == pytest.approx(
        0.9, abs=0.02
    )


@pytest.mark.parametrize(("better", "ranks"), [("lower", [1, 2, 3]), (22.0, [3, 1, 2])])
def test_rank_one_is_the_best(better, ranks):
    values = pd.Series([10.0, 20.0, 30.0])
    found = rank_plots(values, values - 0.1, values + 0.1, 0.9, better)
    assert found.to_numpy().tolist() == [[rank] * 3 for rank in ranks]
