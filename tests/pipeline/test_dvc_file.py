"""An earlier release's dvc.yaml, with an extract stage for each flight."""

import shutil

import pytest
from projects import aliases, editing, repro, shell
from ruamel.yaml import YAML

from aerotrait.examples.studies import project_files
from aerotrait.pipeline.dvc_file import complete_pipeline, version_workbook
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder

TODAY = project_files(None)[paths.PIPELINE].read_text(encoding="utf-8")
EACH_FLIGHT = """\
  extract:
    foreach: ${flights}
    do:
      desc: Turn a flight's pixels into features for every plot.
      cmd: aerotrait stage extract ${key}
      deps:
        - data/plan/flights/${key}.json
      outs:
        - data/features/${key}.parquet: {persist: true}
        - outputs/flights/${key}: {persist: true}
"""
AT_ONCE = TODAY[TODAY.index("  extract:") : TODAY.index("\n  clip:")]
EARLIER = TODAY.replace(AT_ONCE, EACH_FLIGHT)
OWN_STAGE = """\
  # Ours
  count:
    cmd: git hash-object data/features/march.parquet > count.txt
    deps: [data/features/march.parquet]
    outs: [count.txt]

  clip:
"""


def completed(folder, text, news="now extracts all flights"):
    (folder / "dvc.yaml").write_bytes(text.encode())
    (said,) = complete_pipeline(ProjectFolder(folder))
    assert news in said
    return (folder / "dvc.yaml").read_bytes().decode()


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("  clip:\n", OWN_STAGE),
        lambda text: text.replace("stage report", "stage report && echo 'done'  # ours"),
    ],
)
def test_nothing_but_the_extract_stage_changes(edit, tmp_path):
    assert completed(tmp_path, edit(EARLIER)) == edit(TODAY)


def test_an_older_report_stage_gets_the_workbook_once(tmp_path):
    file, line = tmp_path / "dvc.yaml", "      - outputs/results.xlsx: {persist: true}\n"
    file.write_bytes(TODAY.replace(line, "").encode())
    for _ in range(2):
        version_workbook(file)
        assert file.read_bytes().decode() == TODAY


def test_comments_inside_the_stage_are_kept(tmp_path):
    text = EARLIER.replace("${flights}\n", "${flights}  # all\n\n# of them\n")
    assert completed(tmp_path, text) == TODAY.replace(AT_ONCE, f"  # all\n  # of them\n{AT_ONCE}")


@pytest.mark.parametrize(
    "text",
    [
        EARLIER.replace("cmd: aerotrait stage extract", "cmd: nice aerotrait stage extract"),
        EARLIER.replace("flights/${key}.json\n", "flights/${key}.json\n        - notes.txt\n"),
        EARLIER.replace("  clip:\n", OWN_STAGE.replace("[count.txt]", "[data/features/n.txt]")),
    ],
)
def test_it_stays_where_the_user_changed_it_or_shares_its_folders(text, tmp_path):
    assert completed(tmp_path, text, "keeps an extract stage for each flight") == text


@pytest.mark.slow
def test_one_plain_dvc_repro_leaves_a_project_that_is_whole(finished, tmp_path):
    project = shutil.copytree(finished, tmp_path / "project")
    with editing(project) as params:
        del params["simulate"], params["maps"], params["experiments"]["spad"]
    (project / "dvc.yaml").write_text(EARLIER.replace("  clip:\n", OWN_STAGE), encoding="utf-8")
    shutil.rmtree(project / "data/features/_receipts")

    assert "extract@march" in repro(project, "count", "register", plain=True)
    assert (project / "dvc.yaml").read_text("utf-8") == TODAY.replace("  clip:\n", OWN_STAGE)
    locked = YAML(typ="safe").load(project / "dvc.lock")["stages"]
    assert [name for name in locked if name.startswith("extract")] == ["extract"]
    assert shell(project, "dvc", "status", "--json", "extract", "count", "gather").stdout == "{}\n"
    assert aliases(project, "height") == {"champion": 1, "challenger": 1}
