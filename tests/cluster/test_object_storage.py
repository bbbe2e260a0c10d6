"""GeoTIFFs that are read where they are, on a real S3 server."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from cluster import servers
from hypothesis import given
from hypothesis import strategies as st
from imagery.scenes import BANDS, boxes, extract, reflectance, surface, tilted_plots, write
from projects import command

from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import without_secrets
from aerotrait.core.remote import ObjectPath
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.trials import PlotLayer

pytestmark = pytest.mark.xdist_group("s3")


def test_an_address_survives_being_stored_and_sent():
    address = "s3://team/2025/flight 1/red edge.TIF"
    layers = Layers(dsm=address, multispectral={"files": {"red": address}}, mask={"file": address})
    stored = layers.model_dump(mode="json")
    assert stored["dsm"]["file"] == stored["multispectral"]["files"]["red"] == address
    for copy in (
        Layers(**stored),
        Layers(**layers.model_dump()),
        pickle.loads(pickle.dumps(layers)),
    ):
        assert [(type(path), str(path)) for path in copy.input_files()] == [(ObjectPath, address)]


@pytest.mark.parametrize(
    ("address", "reason"),
    [
        ("s3://key:hunter2@team/a.tif", "no host, login or query"),
        ("s3://team/a.tif?X-Amz-Signature=hunter2", "no host, login or query"),
        ("https://ann:hunter2@127.0.0.1/a.tif", "only s3://"),
        ("s3://team/flight/", "one GeoTIFF"),
        ("s3://team/a//b.tif", "one GeoTIFF"),
        ("s3://team.tif", "one GeoTIFF"),
    ],
)
def test_other_addresses_are_refused_without_quoting_a_secret(address, reason):
    for layer in (address, {"files": [address]}, {"files": {"red": address}}):
        with pytest.raises(AerotraitError, match=reason) as refusal:
            parse_settings(Layers, {"multispectral": layer})
        assert "hunter2" not in str(refusal.value)


def test_only_rasters_have_addresses():
    with pytest.raises(AerotraitError, match="Only a raster"):
        parse_settings(PlotLayer, {"file": "s3://team/plots.gpkg", "id": "plot"})


@given(st.text("xyzXYZ789/@:?#%& ", min_size=1, max_size=12))
def test_no_password_is_left_in_an_address(password):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri := f"postgresql://ann:{password}@db:5432/runs")
        assert without_secrets(f"No {uri} here") == "No postgresql://db:5432/runs here"


def test_features_equal_those_of_the_local_files(bucket, tmp_path):
    files = {
        "multispectral": write(tmp_path / "m.tif", reflectance(), descriptions=BANDS, driver="COG"),
        "dsm": write(tmp_path / "dsm.tif", surface(), driver="COG"),
    }
    objects = {key: bucket.put(file, f"süd 1/a+b {file.name}") for key, file in files.items()}
    found, expected = extract(tilted_plots(), **objects), extract(tilted_plots(), **files)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    tilted_plots().rename_axis("plot").to_file(tmp_path / "p.gpkg")
    options = ["--plots", "p.gpkg", "--id", "plot", "--dsm", objects["dsm"], "--families", "dsm"]
    assert command(tmp_path, "extract", *options, "-o", "out.csv").exit_code == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv")["dsm_std"], expected["dsm_std"])


def test_only_the_windows_needed_are_fetched_and_nothing_for_a_digest(bucket, tmp_path):
    values = surface(shape=(3072, 3072))
    layout = {"driver": "COG", "blocksize": 128, "compress": "none", "overviews": "none"}
    file = write(tmp_path / "large.tif", values, **layout)
    address = bucket.put(file, "large.tif")
    before = bucket.sent_bytes()
    input_digest(ObjectPath(address))
    assert bucket.sent_bytes() == before
    table = extract(boxes((1000, 1000, 1100, 1100)), ["elevation"], dsm=address)
    assert table["elevation_max"].item() == values[1000:1100, 1000:1100].max()
    assert 0 < bucket.sent_bytes() - before < 0.15 * file.stat().st_size


def test_a_replaced_object_is_read_afresh_and_the_same_one_keeps_its_digest(bucket, tmp_path):
    digests = []
    for height in (5, 7, 7):
        file = write(tmp_path / "a.tif", np.full((48, 64), height, "float32"))
        address = bucket.put(file, "replaced.tif")
        table = extract(tilted_plots(), ["elevation"], cache=tmp_path / "cache", dsm=address)
        assert (table["elevation_mean"] == height).all()
        digests.append(input_digest(ObjectPath(address)))
    assert digests[0] != digests[1] == digests[2]


def test_a_sidecar_counts_as_it_does_on_disk(bucket, tmp_path):
    values = np.full((48, 64), 5, "float32")
    values[:, :10] = 9
    address = bucket.put(write(tmp_path / "a.tif", values), "sidecar.tif")
    plot, before = boxes((6, 0, 16, 10)), input_digest(ObjectPath(address))
    assert extract(plot, ["elevation"], dsm=address)["elevation_max"].item() == 9
    band = '<PAMRasterBand band="1"><NoDataValue>9</NoDataValue></PAMRasterBand>'
    (tmp_path / "aux").write_text(f"<PAMDataset>{band}</PAMDataset>", encoding="utf-8")
    bucket.put(tmp_path / "aux", "sidecar.tif.aux.xml")
    assert extract(plot, ["elevation"], dsm=address)["elevation_max"].item() == 5
    assert input_digest(ObjectPath(address)) != before


def test_workers_read_objects_with_their_own_keys(bucket, tmp_path, monkeypatch):
    pytest.importorskip("distributed", reason="the extra `cluster` is not installed")
    with servers.dask(tmp_path) as cluster:
        cluster.staff(1)
        monkeypatch.setenv("AEROTRAIT_SCHEDULER", cluster.address)
        for height in (5, 7):
            file = write(tmp_path / "a.tif", np.full((48, 64), height, "float32"))
            table = extract(tilted_plots(), ["elevation"], dsm=bucket.put(file, "worker.tif"))
            assert (table["elevation_mean"] == height).all()


def refusal(address):
    with pytest.raises(AerotraitError) as caught:
        extract(tilted_plots(), dsm=address)
    assert not any(secret in str(caught.value) for secret in servers.SECRETS)
    return str(caught.value)


def test_each_failure_names_its_cause(bucket, tmp_path, monkeypatch):
    file = write(tmp_path / "a.tif", surface(), driver="COG")
    address = bucket.put(file, "whole.tif")
    file.write_bytes(file.read_bytes()[:-2000])
    assert "s3://team/cut.tif cannot be read" in refusal(bucket.put(file, "cut.tif"))
    assert "s3://team/absent.tif does not exist" in refusal("s3://team/absent.tif")
    assert "Check the bucket's name" in refusal("s3://other/whole.tif")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another")
    assert "AWS_SECRET_ACCESS_KEY may list and read it" in refusal(address)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "AWS_SECRET_ACCESS_KEY" in refusal(address)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert "AWS_NO_SIGN_REQUEST=YES for a public bucket" in refusal(address)


def test_an_unreachable_server_is_named():
    pytest.importorskip("boto3", reason="the extra `s3` is not installed")
    assert "Check AWS_ENDPOINT_URL" in refusal("s3://team/a.tif")


def test_the_extra_is_named_when_it_is_absent(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.exceptions", None)
    assert 'pip install ".[s3]"' in refusal("s3://team/a.tif")
