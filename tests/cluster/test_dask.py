"""A real scheduler and two workers give what this machine gives."""

import logging
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from cluster import servers
from imagery.scenes import BANDS, boxes, extract, reflectance, surface, write
from projects import command, editing, plots_csv, small_project, succeed

import aerotrait
from aerotrait.core.cluster import jobs as cluster_jobs
from aerotrait.core.cluster import scheduler as sending
from aerotrait.core.errors import AerotraitError
from aerotrait.core.parallel import cores, jobs_at_once, outer_map, parallel_map
from aerotrait.core.progress import show_progress
from aerotrait.imagery import zones
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.maps import rasters
from aerotrait.settings.schema.layers import Surface

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dask")]


def test_both_workers_work_and_results_come_in_order_with_progress(cluster):
    def square(number):
        time.sleep(0.02)
        return number**2, os.getpid()

    shown = []
    show_progress(lambda items, label, total: (shown.append((label, total)) or i for i in items))
    cluster.use()
    squares, processes = zip(*parallel_map(square, range(80), "Squares"), strict=True)
    assert squares == tuple(n**2 for n in range(80))
    assert set(processes) == {worker.pid for worker in cluster.workers}
    assert shown == [("Squares", 80)] * 80


def test_jobs_that_share_memory_stay_here(cluster):
    cluster.use()
    seen = []
    list(parallel_map(seen.append, [1, 2], "Here", threads=True))
    assert sorted(seen) == [1, 2]


def test_nested_jobs_run_where_their_parent_does(cluster):
    address = cluster.address

    def outer(_):
        os.environ["AEROTRAIT_SCHEDULER"] = address  # as on a node with the user's profile
        inner = parallel_map(lambda _: os.getpid(), range(3), "Inner")
        return os.getpid(), set(inner), cores()

    cluster.use()
    assert jobs_at_once() == 2
    for process, inner, own_cores in outer_map(outer, range(4), "Outer"):
        assert process != os.getpid() and inner == {process} and own_cores == 1
    # Too few to occupy the cluster: it gets the inner jobs.
    ((process, inner, _),) = outer_map(outer, range(1), "Outer")
    assert process == os.getpid() and process not in inner


def test_a_large_array_travels_once_and_outlives_the_worker_that_held_it(cluster, tmp_path):
    array, marker = np.arange(100_000.0), tmp_path / "killed"

    def pick(job):
        values, number = job
        if number == 0 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return values[number], (os.getpid(), id(values))

    cluster.use()
    found = list(parallel_map(pick, [(array, n) for n in range(50)], "Pick"))
    assert marker.exists()
    assert [value for value, _ in found] == list(range(50))
    assert len({place for _, place in found}) <= 2


def test_errors_arrive_as_they_were_raised(cluster):
    def fail(error):
        raise error

    cluster.use()
    with pytest.raises(AerotraitError, match=r"^Plot 7 is odd\. Correct it\.$"):
        list(parallel_map(fail, [AerotraitError("Plot 7 is odd. Correct it.")], "Fail"))
    with pytest.raises(PermissionError):
        list(parallel_map(fail, [PermissionError(13, "no")], "Fail"))


def test_warnings_reach_the_user(cluster, caplog):
    cluster.use()
    warn = logging.getLogger("aerotrait.features").warning
    list(parallel_map(lambda share: warn("%d%% is shadow.", share), [40], "Warn"))
    assert caplog.messages == ["40% is shadow."]


def test_a_worker_with_other_versions_is_refused(cluster, monkeypatch):
    ours = cluster_jobs.software() | {"scikit-learn": "0.1"}
    monkeypatch.setattr(cluster_jobs, "software", lambda: ours)
    cluster.use()
    with pytest.raises(AerotraitError, match=r"has scikit-learn [\d.]+ in place of 0\.1"):
        list(parallel_map(abs, [1], "Versions"))


def test_a_worker_without_the_users_estimator_is_refused(cluster, tmp_path, monkeypatch):
    source = "from sklearn.linear_model import Ridge\nclass Own(Ridge): pass"
    (tmp_path / "only_here.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    table = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["y", "x1", "x2"])
    cluster.use()
    with pytest.raises(AerotraitError, match=r"A worker lacks only_here\.Own"):
        aerotrait.compare(table, "y", "x*", algorithms=["only_here.Own"])


@pytest.mark.parametrize("change", [Path.unlink, lambda path: write(path, surface(1, (60, 64)))])
def test_a_worker_without_the_same_file_says_so(cluster, tmp_path, change):
    mosaic = open_mosaic(Surface(file=write(tmp_path / "dsm.tif", surface())))
    change(tmp_path / "dsm.tif")
    cluster.use()
    with pytest.raises(AerotraitError, match="on a shared disk under the same path"):
        zones.measure_plots(boxes((1, 1, 9, 9)), mosaic, lambda read, own: None)


def test_every_family_is_extracted_alike_from_relative_paths(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(zones, "_STRIPED_CELL_PX", (8, 16))
    layers = {
        "multispectral": write(Path("m.tif"), reflectance(), descriptions=BANDS, blockysize=1),
        "dsm": write(Path("dsm.tif"), surface() + 1),
        "ground": write(Path("ground.tif"), surface(1)),
        "levelling": "never",
    }
    plots = boxes(*((x, y, x + 9, y + 7) for x in range(1, 50, 12) for y in range(1, 40, 9)))
    families = ["bands", "vi", "dsm", "elevation", "height", "cover", "texture"]
    expected = extract(plots, families, {"mask": "threshold"}, **layers)
    cluster.use()
    found = extract(plots, families, {"mask": "threshold"}, **layers)
    assert {column.split("_")[0] for column in found} >= {"band", "height", "cover", "texture"}
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.thorough
def test_a_project_comes_out_the_same_although_workers_are_killed(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "_BLOCK_CELLS", 40)
    for name in ("_TILED_CELL_PX", "_STRIPED_CELL_PX"):
        monkeypatch.setattr(zones, name, (32, 2048))
    monkeypatch.setattr(zones, "_job_grid", lambda *_: (99, 1))  # many jobs from a small mosaic
    here, there = _mapping_project(tmp_path / "here"), _mapping_project(tmp_path / "there")
    succeed(here)
    sent, send = [], sending.map_on_cluster

    def killing(address, function, jobs):
        kind = getattr(function, "func", function).__module__
        for result in send(address, function, jobs):
            yield result
            if len(jobs) > 1 and kind not in sent:
                sent.append(kind)
                cluster.kill_one()
                cluster.staff()

    monkeypatch.setattr("aerotrait.core.parallel.map_on_cluster", killing)
    cluster.use()
    succeed(there)
    kinds = ("imagery.zones", "modelling.search.fitter", "imagery.writing")
    assert sent == [f"aerotrait.{kind}" for kind in kinds]
    # Equal plans mean that setting the variable invalidates no stage.
    plans = [file.relative_to(here) for file in (here / "data/plan").rglob("*.json")]
    for file in (*plans, "data/features/march.parquet", "outputs/experiments/height/metrics.json"):
        assert (there / file).read_bytes() == (here / file).read_bytes(), file
    pd.testing.assert_frame_equal(plots_csv(there), plots_csv(here), check_exact=True)
    np.testing.assert_array_equal(_raster_map(there), _raster_map(here))
    assert np.isfinite(_raster_map(there)[0]).sum() >= 100


def _mapping_project(folder):
    with editing(small_project(folder)) as params:
        del params["experiments"]["spad"]
        params["maps"]["march"] |= {"models": ["height/1"], "raster": True}
    return folder


def _raster_map(project):
    with rasterio.open(project / "outputs/maps/march/height.tif") as raster:
        return raster.read()


def test_an_unreachable_scheduler_is_one_message(tmp_path, monkeypatch):
    pytest.importorskip("distributed", reason="the extra `cluster` is not installed")
    monkeypatch.setattr(sending, "_CONNECT_S", 0.5)
    monkeypatch.setenv("AEROTRAIT_SCHEDULER", "")  # the option sets it, and this undoes that
    write(tmp_path / "dsm.tif", surface())
    boxes((1, 1, 9, 9)).to_frame("geometry").assign(plot="a").to_file(tmp_path / "plots.gpkg")
    options = ["extract", "--plots", "plots.gpkg", "--id", "plot", "--dsm", "dsm.tif"]
    with servers.closed_port() as port:
        address = f"tcp://{servers.HOST}:{port}"
        result = command(tmp_path, "--scheduler", address, *options, "-o", "out.csv")
    assert result.exit_code == 1 and not (tmp_path / "out.csv").exists()
    assert f"The Dask scheduler at {address} cannot be reached" in result.output
    assert len(result.output.splitlines()) == 1


def test_a_cluster_without_workers_and_a_scheduler_that_dies(tmp_path, monkeypatch, caplog):
    pytest.importorskip("distributed", reason="the extra `cluster` is not installed")
    monkeypatch.setattr(sending, "_POLL_S", 0.1)
    with servers.dask(tmp_path) as empty:
        monkeypatch.setenv("AEROTRAIT_SCHEDULER", empty.address)
        with monkeypatch.context() as patch:
            patch.setattr(sending, "_WITHOUT_WORKERS_S", 1)
            with pytest.raises(AerotraitError, match=r"has no workers\. Start some"):
                list(parallel_map(abs, [1], "Nobody"))
        assert "Waiting for some" in caplog.text
        monkeypatch.setattr(sending.log, "warning", lambda *_: servers.stop(empty.scheduler))
        with pytest.raises(AerotraitError, match="stopped answering"):
            list(parallel_map(abs, [1], "Nobody"))


def test_the_extra_is_named_when_it_is_absent(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with servers.closed_port() as port:
        monkeypatch.setenv("AEROTRAIT_SCHEDULER", f"tcp://{servers.HOST}:{port}")
        with pytest.raises(AerotraitError, match=r'pip install "\.\[cluster\]"'):
            list(parallel_map(abs, [1], "Absent"))
