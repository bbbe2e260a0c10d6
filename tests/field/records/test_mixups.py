"""What must not become a measurement: other sites, other visits, and codes for missing."""

import numpy as np
import pandas as pd
import pytest

from aerotrait.core.errors import AerotraitError


def two_sites_each(codes, plots, readings=1, share=1.0):
    """A share of the plots is at two of the sites, and a site adds 10 for its place in the list."""
    rng, rows = np.random.default_rng(0), []
    for plot in range(plots):
        for site in rng.choice(len(codes), 1 + (plot < share * plots), replace=False):
            heights = rng.normal(60 + 10 * site, 2, readings).round(1)
            rows += [(plot, codes[site], height) for height in heights]
    return pd.DataFrame(rows, columns=["plot", "Kst", "height"])


@pytest.mark.parametrize(
    ("codes", "plots", "readings", "share"),
    [
        ((3, 18, 25, 61), 12, 1, 1),
        (range(1, 5), 30, 1, 1),
        (range(1, 11), 30, 1, 1),
        (range(101, 107), 40, 3, 1),
        (range(1, 5), 40, 3, 0.5),
        (range(1, 5), 60, 1, 0.4),
        ((3, 18, 25, 61), 40, 1, 0.05),
    ],
)
def test_sites_are_known_by_how_they_divide_plots(understood, codes, plots, readings, share):
    table = two_sites_each(codes, plots, readings, share)
    with pytest.raises(AerotraitError, match=r"not averaged.*`where: {Kst: "):
        understood(table.to_csv(index=False))


def plants(count, stages):
    rng = np.random.default_rng(count)
    table = pd.MultiIndex.from_product([range(20), range(1, count + 1)], names=["plot", "plant"])
    table = table.to_frame(index=False)
    return table.assign(
        stage=rng.choice(stages, len(table)), height=rng.integers(50, 90, len(table))
    )


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize(
    ("counter", "stages"),
    [("plant", [30, 31, 32]), ("Ind.", ["V4", "V5", "V6"]), ("plt", ["2024-06-03", "2024-06-05"])],
)
def test_plants_of_one_visit_may_differ_in_stage(understood, count, counter, stages):
    table = plants(count, stages)
    found = understood(table.rename(columns={"plant": counter}).to_csv(index=False))
    means = table.groupby("plot")["height"].mean().tolist()
    assert [float(value) for *_, value in found] == pytest.approx(means)


@pytest.mark.parametrize("numbers_go_on", [False, True])
def test_plants_of_two_visits_are_not_averaged(understood, numbers_go_on):
    early, late = plants(3, [30, 31, 32]), plants(3, [59, 61, 65])
    table = pd.concat([early, late.assign(plant=late["plant"] + 3 * numbers_go_on)])
    with pytest.raises(AerotraitError, match=r"stage = .* not averaged"):
        understood(table.sort_values("plot", kind="stable").to_csv(index=False))


def visits(*columns):
    days = {f"height 2024-06-{10 + at}": values for at, values in enumerate(columns)}
    return pd.DataFrame(days).rename_axis("plot").to_csv()


@pytest.mark.parametrize(
    ("code", "measured"),
    [(-9, 0), (-1, 60), (99, 60), (99, 110), (999, 400), (9999, 5000), (888, 400), (99.9, 40)],
)
@pytest.mark.parametrize("real", [0, 1, 3])
def test_a_code_that_fills_a_column_or_visit_is_refused(understood, code, measured, real):
    heights = measured + np.arange(10.0)
    filled = [*heights[:real], *[code] * (10 - real)]
    for book in (visits(filled), visits(heights, heights + 5, filled)):
        with pytest.raises(AerotraitError, match="code for a missing value"):
            understood(book)
    assert len(understood(book, missing=code)) == 20 + real


@pytest.mark.parametrize(
    "values",
    [
        [999] * 6 + list(range(300, 314)),
        [-1] * 6 + list(range(60, 74)),
        [-1] * 12 + [0, 0, 1, 2, 3, 4, 5, 5],
        [888] * 7 + [999] * 7 + list(range(400, 900, 90)),
    ],
)
def test_codes_that_share_a_column_are_refused(understood, values):
    with pytest.raises(AerotraitError, match="code for a missing value"):
        understood(visits(values))


@pytest.mark.parametrize("values", [[-1] * 12 + [0, 1] * 4, [99] * 6 + list(range(20, 90, 5))])
def test_a_frequent_value_among_the_others_is_no_code(understood, values):
    assert len(understood(visits(values))) == 20


@pytest.mark.parametrize("values", [[99] * 7 + [90, 98, 100], [0] * 9 + [40], [9] * 10])
def test_the_end_of_a_scale_is_no_code(understood, values):
    assert len(understood(visits(values))) == 10


def test_a_wide_range_does_not_excuse_a_code(records_of):
    book = "plot,height\n" + "101,99\n102,99\n103,99\n" * 2
    with pytest.raises(AerotraitError, match="code for a missing value"):
        records_of(book, {"height": {"range": [10, 150]}})
    assert len(records_of(book, {"height": {"range": [0, 100]}}).table) == 3


@pytest.mark.parametrize(("cell", "listed"), [("n.d.", 2), ("", 0), ("-9", 2)])
def test_a_column_without_a_measurement_is_named(records_of, understood, caplog, cell, listed):
    book = f"plot,height,lai\n101,{cell},2\n102,{cell},3\n"
    found = records_of(book, {"height": {}, "lai": {}}, missing=-9)
    assert "book.csv: height holds no measurement" in caplog.text
    assert (len(found.table), len(found.unused)) == (2, listed)
    with pytest.raises(AerotraitError, match="height holds no measurement"):
        understood(book, missing=-9)
