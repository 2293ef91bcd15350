"""Users' protocols: `tactus protocol`, further outputs, the service's folder, and replay as a job."""
import csv
import json
import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import h5py
import numpy as np
import pytest

from api import Described
from service import DEVICES, tactus

ROOT = Path(__file__).resolve().parents[3]
MEASURE = """
#include "host_stage.h"
int measure(struct tactus_call* call) {
  const struct tactus_argument* image = call->arguments;
  double* sums = call->arguments[1].data;
  for (int i = 0; i < image->width * image->height; ++i) sums[0] += FACTOR * ((float*)image->data)[i];
  sums[1] += 1;
  return 0;
}"""
MEASURED = """version = 1
extends = "gridding"
output = ["pixels", "phase", "sums"]
stage.phase = { kind = "component", input = "image", set.output = "phase" }
stage.measure = { kind = "host", code = "measure.so", arguments = ["pixels", "sums"] }
buffer.sums = { type = "double", columns = ["total", "frames"] }
"""


def build(source, library, *flags):
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-I", ROOT / "protocols", *flags, source, "-o", library],
                   check=True)


def install(folder, factor=1):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "measure.c").write_text(MEASURE)
    build(folder / "measure.c", folder / "measure.so", f"-DFACTOR={factor}")
    (folder / "measured.toml").write_text(MEASURED)
    return folder / "measured.toml"


def images(file):
    with h5py.File(file) as opened:
        return opened["dataset/image_0/data"][:].squeeze()


def table(file):
    with open(file, newline="") as rows:
        return list(csv.DictReader(rows))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_tutorial_runs_as_it_is_written(here):
    shutil.copytree(ROOT / "docs/tutorial", here, dirs_exist_ok=True)
    build("box.c", "box.so")
    tactus("phantom", "c-arm", "--matrix", 64, "--frames", 3, "-o", "run.h5")
    for name in ("box.toml", "box-host.toml", "cg.toml"):
        assert name in tactus("protocol", "check", name, "--devices", DEVICES).stdout
    tactus("replay", "run.h5", "--protocol", "box.toml" if DEVICES != "cpu" else "box-host.toml", "--set", "radius=1",
           "--set", "iterations=1", "-o", "smooth.h5", "--devices", DEVICES, "--report", "report.json")
    with h5py.File("run.h5") as file:
        windows = np.lib.stride_tricks.sliding_window_view(file["exchange/data"][:], (3, 3), (1, 2))
    assert np.allclose(images("smooth.h5")[:, 1:-1, 1:-1], windows.mean((-1, -2)), rtol=1e-5)
    assert "smooth" in [stage["name"] for stage in json.loads(Path("report.json").read_text())["stages"]]


def test_every_built_in_protocol_is_listed_and_checks(here):
    Path("broken.toml").write_text("version = 1\noutpt = 1")
    *built_in, broken = tactus("protocol", "list", ".").stdout.splitlines()
    assert "broken.toml:2: unknown key 'outpt'" in broken and len(built_in) >= 10
    for name in ("gridding", "cartesian", "fluoro", "roadmap"):
        assert any(line.startswith(name + " ") for line in built_in)
        small = ["--set", "matrix=32"] if name in ("gridding", "cartesian") else []
        assert "has made an image" in tactus("protocol", "check", name, *small, "--devices", DEVICES).stdout
    assert "did you mean 'check'" in tactus("protocol", "chek", "nlinv", status=2).stderr


def test_show_has_values_units_and_meanings():
    shown = tactus("protocol", "show", ROOT / "docs/tutorial/box.toml", "--set", "down.radius=7").stdout
    assert "radius = 7  [pixels]  (default 2)\n      Neighbours on either side." in shown
    assert re.search(r"deadline_ms = auto +\[ms\]", shown)


def test_a_drawing_keeps_names_as_text(here):
    Path("a&b.toml").write_text('version = 1\noutput = "<b>&"\nstage."<b>&" = { kind = "intensity", input = "scan" }')
    tactus("protocol", "graph", "a&b.toml", "-o", "a.svg")
    assert {"a&b.toml", "<b>&", "scan"} <= {node.text for node in ElementTree.parse("a.svg").iter()}


def test_further_outputs_are_the_same_replayed_streamed_and_as_a_job(here, heart, serve):
    service = serve()
    protocol = install(service.folder / "protocols")
    wrote = tactus("replay", heart.file, "--protocol", protocol, "-o", "a.h5", "--devices", DEVICES).stderr
    assert "a.h5, a_phase.h5, a_sums.csv" in wrote
    rows = table("a_sums.csv")
    assert [(int(row["frame"]), int(row["frames"])) for row in rows] == [(n, n + 1) for n in range(8)]
    assert np.allclose([float(row["total"]) for row in rows], images("a.h5").sum((1, 2)).cumsum(), rtol=1e-5)
    assert 3 < np.abs(images("a_phase.h5")).max() <= np.float32(np.pi)

    tactus("send", heart.file, "--to", service.ingest, "--protocol", "measured", "--set", "overrun=wait", "-o", "b.h5")
    tactus("replay", heart.file, "--server", service.url, "--protocol", "measured", "--keep", "-o", "c.h5")
    for other in "bc":
        assert table(f"{other}_sums.csv") == rows
        assert all(np.array_equal(images(f"{other}{end}.h5"), images(f"a{end}.h5")) for end in ("", "_phase"))
    api = Described(service)
    job, = api("jobs")
    assert api(f"jobs/{job['id']}/result")["frames"] == 8
    assert service.request("GET", f"/api/v1/jobs/{job['id']}/picture")[1].startswith(b"\x89PNG")
    assert "measure" in [part["name"] for part in api("scans")[0]["timing"]["parts"]]


def test_a_further_output_replaces_no_input(here, heart):
    shutil.copy(heart.file, "a_phase.h5")
    refusal = tactus("replay", "a_phase.h5", "--protocol", install(here), "-o", "a.h5", status=2).stderr
    assert "would replace an input" in refusal and not Path("a.h5").exists()
    assert Path("a_phase.h5").read_bytes() == Path(heart.file).read_bytes()


def test_the_service_reloads_changed_files_and_keeps_the_last_good_ones(here, heart, serve):
    service = serve()
    folder = service.folder / "protocols"

    def scan(protocol="measured", status=0):
        told = tactus("send", heart.file, "--to", service.ingest, "--protocol", protocol, "--set", "overrun=wait",
                      "--frames", 1, "-o", "out.h5", status=status).stderr
        return float(table("out_sums.csv")[0]["total"]), told

    install(folder)
    first, _ = scan()
    install(folder, factor=2)
    assert scan()[0] == pytest.approx(2 * first)
    for file, damage in [("measured.toml", MEASURED.replace("columns", "shape = 'width', columns")),
                         ("measure.so", "half"), ("measured.toml", MEASURED.replace("columns", "colums"))]:
        (folder / file).write_text(damage)
        total, told = scan()
        assert total == pytest.approx(2 * first) and re.search(r"WARNING .* before its last change: .*toml:\d", told)
    install(folder, factor=3)
    total, told = scan()
    assert total == pytest.approx(3 * first) and "WARNING" not in told

    (folder / "foreign.toml").write_text(f'version = 1\nextends = "{install(here)}"')
    assert "lies outside the service's folder" in scan("foreign", status=1)[1]
    assert "plain name" in scan(here / "measured.toml", status=1)[1]


def test_a_job_of_wrong_messages_fails_alone(serve, heart, here):
    service = serve()
    refusal = tactus("replay", heart.file, "--server", service.url, "--set", "alfa=1", "-o", "a.h5", status=1).stderr
    assert "unknown setting 'alfa'" in refusal and not Path("a.h5").exists()
    tactus("replay", heart.file, "--server", service.url, "-o", "a.h5")
    tactus("replay", heart.file, "--devices", DEVICES, "-o", "b.h5")
    assert np.array_equal(images("a.h5"), images("b.h5"))
