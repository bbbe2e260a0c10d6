"""The table of `aerotrait compare` is read as a field book is."""

import numpy as np
import pandas as pd
import pytest

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.field.user_table import UserTable
from aerotrait.settings.schema.trials import FieldBook

ROWS = "1;5,1;0,81\n2;5,2;0,82\n3;5,3;0,83\n"


@pytest.fixture
def read(tmp_path):
    def table(text, ids=(), **settings):
        path = tmp_path / "t.csv"
        path.write_text(text, encoding="utf-8")
        return UserTable(path, FieldBook(file=path, id="y", **settings), ids)

    return table


@pytest.mark.parametrize("first", ["Plot", "line"])
@pytest.mark.parametrize(
    "body",
    [
        ";t/ha;\n" + ROWS,
        "no.;g/m2;-\n" + ROWS,
        ROWS + "Mean;5,2;0,82\nLSD (5%);0,1;0,01\n",
        ROWS.replace("3;5", "Subtotal;10,3;1,63\n3;5"),
        ROWS.replace("3;5", "{first};y;ndvi\n3;5"),
    ],
)
def test_rows_that_are_not_plots_are_left_out(read, first, body):
    table = read(f"{first};y;ndvi\n" + body.format(first=first))
    assert table.numbers("y").tolist() == [5.1, 5.2, 5.3]
    assert table.numbers("ndvi").tolist() == [0.81, 0.82, 0.83]


def test_a_summary_is_reported_wherever_its_label_is(read, caplog):
    table = read("name,code,y\nGlenn,a,5\nFaller,b,7\nMean,,6\n", ["code"])
    assert table.numbers("y").tolist() == [5, 7]
    assert "row 4: not used, as the row is a summary" in caplog.text


def test_average_can_be_a_class(read):
    table = read("y,ndvi\naverage,0.5\ngood,0.8\npoor,0.2\naverage,0.6\n")
    assert table.scores("y").tolist() == ["average", "good", "poor", "average"]


def test_codes_for_missing_are_declared_or_refused(read):
    text = f"Plot;y;ndvi\n{ROWS}4;-9,0;-9999\n5;dead;0,7\n"
    with pytest.raises(AerotraitError, match=r"row 5: ndvi = -9999 .*`missing=\[-9999\]`"):
        read(text, missing=[-9]).numbers("ndvi")
    declared = read(text, missing=[-9, -9999, "Dead"])
    assert declared.numbers("y").dropna().tolist() == [5.1, 5.2, 5.3]
    assert declared.numbers("ndvi").dropna().tolist() == [0.81, 0.82, 0.83, 0.7]
    assert read(text, missing=[]).numbers("ndvi").min() == -9999


def test_a_column_of_formulas_is_not_taken_for_words(tmp_path):
    path = tmp_path / "t.xlsx"
    pd.DataFrame({"y": [1, 2], "ndvi": ["=A2/3", "=A3/3"]}).to_excel(path, index=False)
    with pytest.raises(AerotraitError, match="row 2: ndvi is the formula"):
        UserTable(path, FieldBook(file=path, id="y")).numbers("ndvi")


def test_compare_learns_from_neither_codes_nor_summaries():
    ndvi = np.random.default_rng(0).uniform(0.2, 0.9, 40)
    table = pd.DataFrame({"plot": map(str, range(40)), "y": 10 * ndvi, "ndvi": ndvi})
    table.loc[0, "y"] = -9
    table.loc[40] = ["Total", 200, 0.5]
    with pytest.raises(AerotraitError, match="code for a missing value"):
        aerotrait.compare(table, "y", "ndvi", algorithms="ridge")
    result = aerotrait.compare(table, "y", "ndvi", algorithms="ridge", missing=[-9])
    assert result.metrics["nested"]["r2"] > 0.99


def test_a_score_from_knowing_the_site_is_not_called_good():
    random, site = np.random.default_rng(0), np.repeat([0, 1, 2], 20)
    noise = random.normal(size=(2, 60))
    table = {
        "plot": range(60),
        "site": site,
        "f": site + noise[0] / 10,
        "y": 10 * site + noise[1],
    }
    quick = {"algorithms": ["ridge"], "validation": "random", "explain": False}
    metrics = aerotrait.compare(pd.DataFrame(table), "y", "f", id="plot", **quick).metrics
    assert metrics.nested["r2"] > 0.9 and not metrics.has_skill
    assert metrics.headline.startswith("Do not select by it")
    assert metrics.nested["rpd_grade"] == "no skill"
