"""Still maps: what stands for a plot that has no fair prediction, and the plots' IDs."""

from dataclasses import replace

import pandas as pd
import pytest
from strips import layer, strip

from aerotrait.datasets.field_layout import outlines
from aerotrait.maps.plot_values import LEARNED_FROM, one_value
from aerotrait.report.field_map import field_map


@pytest.mark.parametrize("kind", [float, pd.CategoricalDtype([1.0, 2.0, 3.0])])
def test_a_plot_that_every_model_learned_is_drawn_by_its_measurement(kind):
    table = pd.DataFrame({"a": [1.0, 1.0, None], "a_value": [2.0, None, None]}).astype(kind)
    table = table.assign(a_measured=[1.0, 3.0, 3.0], a_left_out=[None, None, "excluded"])
    rows = one_value(table, ["a"])
    assert rows["a"].isna().tolist() == [False, True, True]
    assert rows["a_left_out"].tolist()[1:] == [LEARNED_FROM, "excluded"]
    assert replace(layer("t", {}, "a"), rows=rows).drawn.dropna().tolist() == [2, 3]


@pytest.mark.parametrize(("across", "labelled"), [(6, True), (100, False)])
def test_a_still_has_the_ids_where_they_fit(across, labelled):
    plots = strip(across)
    figure = field_map(layer("t", {"": range(len(plots))}), outlines(plots), "", "", ids=True)
    assert [text.get_text() for text in figure.axes[0].texts] == list(plots.index) * labelled
