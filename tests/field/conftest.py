import geopandas as gpd
import openpyxl
import pytest
from shapely import box

from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.measurements import read_records, understand_book
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook, Trial


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write text, bytes, or a workbook given as {sheet: rows}, and return its short name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name=None):
        name = name or ("book.xlsx" if isinstance(content, dict) else "book.csv")
        if isinstance(content, dict):
            workbook = openpyxl.Workbook()
            workbook.remove(workbook.active)
            for title, rows in content.items():
                sheet = workbook.create_sheet(title)
                for row in rows:
                    sheet.append(row)
            workbook.save(name)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def understood(save):
    def read(content, traits=("height",), name=None, sown=None, **book):
        found = understand_book(
            FieldBook(file=save(content, name), **{"id": "plot", **book}), traits, sown
        )
        dates = found.table["date"].dt.strftime("%Y-%m-%d").fillna("")
        values = [v if isinstance(v, str) else f"{v:.12g}" for v in found.table["value"]]
        return list(zip(found.table["plot_id"], dates, values, strict=True))

    return read


@pytest.fixture
def strips():
    """Three plots of 2 m by 6 m in UTM zone 14."""
    shapes = [box(500_000 + 3 * at, 5e6, 500_002 + 3 * at, 5e6 + 6) for at in range(3)]
    columns = {"plot": [101, 102, 103], "name": ["Glenn", "Müller", "FILL"]}
    return gpd.GeoDataFrame(columns, geometry=shapes, crs=32614)


@pytest.fixture
def records_of(save, strips):
    """Read a field book against the three plots. Other keywords are settings of the book."""

    def read(content, traits=None, trial=None, suites=None, ids=None, flown=(), **book):
        strips.assign(plot=ids or strips["plot"]).to_file("plots.geojson")
        books = [] if content is None else [{"file": save(content), "id": "plot", **book}]
        plots = {"file": "plots.geojson", "id": "plot"}
        settings = Trial(**{"plots": plots, "records": books, **(trial or {})})
        known = {name: Trait(**given) for name, given in (traits or {"height": {}}).items()}
        return read_records(settings, known, read_plots(settings.plots), suites, flown)

    return read
