import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aerotrait.features.zonal.quantiles import summarise_runs
from aerotrait.features.zonal.statistics import summarise
from aerotrait.features.zonal.streaming import Tally

QUANTILES = [0, 0.1, 0.25, 0.5, 0.99, 1]
numbers = st.floats(-1e6, 1e6, width=32) | st.sampled_from([np.nan, np.inf, -np.inf, 0.0, -0.0])


def by_numpy(row):
    row = row[np.isfinite(row)].astype(float)
    return [row.mean(), row.std(), *np.quantile(row, QUANTILES)] if len(row) else [np.nan] * 8


def summarise_long(rows, quantiles):
    return summarise_runs(rows.ravel(), np.arange(1, len(rows) + 1) * rows.shape[1], quantiles)


def test_a_worked_example():
    found = summarise(np.array([[4.0, 1, 2, 9]]), np.array([4]), [0.1, 0.5, 1])
    np.testing.assert_allclose(found, [[4, 9.5**0.5, 1.3, 3, 9]])


@given(arrays("float32", st.tuples(st.integers(1, 5), st.integers(1, 40)), elements=numbers))
def test_rows_agree_with_numpy(rows):
    counts, expected = (~np.isnan(rows)).sum(axis=1), [by_numpy(row) for row in rows]
    for found in summarise_long(rows, np.array(QUANTILES)), summarise(rows, counts, QUANTILES):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-8)


@given(seed=st.integers(0, 10**6), size=st.integers(1, 9000), missing=st.floats(0, 1))
def test_long_rows_of_any_distribution(seed, size, missing):
    random = np.random.default_rng(seed)
    normal = random.normal(size=size)
    shapes = [260 + normal / 1000, (normal * 3).round(), random.standard_cauchy(size) ** 3]
    shapes += [np.sort(normal), normal * 1e-38, normal * 1e37, normal > 2.5, normal * 0 + 0.3]
    rows = np.where(random.random(size) < missing, np.nan, shapes).astype("float32")
    for found, row in zip(summarise_long(rows, np.array(QUANTILES)), rows, strict=True):
        expected = by_numpy(row)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=abs(expected[1]) * 1e-9)


@given(
    seed=st.integers(0, 10**6),
    lengths=st.lists(st.integers(0, 6000), min_size=1, max_size=4),
    spread=st.sampled_from([0.2, 3, 300, 1e5]),
    level=st.sampled_from([0, -128, 40_000, 2**22, 2**31]),
    stray=st.sampled_from([None, 0.5, np.nan, -np.inf, -1e30]),
    dtype=st.sampled_from(["float32", "float64"]),
)
def test_whole_numbers_in_rows_of_any_length(seed, lengths, spread, level, stray, dtype):
    random, ends = np.random.default_rng(seed), np.cumsum(lengths)
    values = (random.normal(size=ends[-1]) * spread + level).round().astype(dtype)
    if stray is not None:
        values[ends[-1] // 3 :][:1] = stray
    expected = [by_numpy(row) for row in np.split(values, ends[:-1])]
    found = summarise_runs(values, ends, np.array(QUANTILES))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def test_a_flat_plot_has_no_spread_at_all():
    found = summarise(np.full((1, 9999), 260.37, "float32"), np.array([9999]), [])
    assert found.tolist() == [[np.float32(260.37), 0]]


@given(st.lists(arrays("float32", st.integers(0, 60), elements=numbers), min_size=1, max_size=4))
def test_two_passes_over_chunks_are_exact(chunks):
    tally = Tally(QUANTILES)
    for take in (tally.count, tally.refine):
        for chunk in chunks:
            take(chunk)
    expected = by_numpy(np.concatenate(chunks))
    np.testing.assert_allclose(tally.result(), expected, rtol=1e-9, atol=1e-8)
