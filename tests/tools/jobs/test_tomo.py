"""`tactus tomo`, from files to files."""
import csv
import json

import h5py
import numpy as np
import pytest

from service import DEVICES, tactus
from tomo_scan import BALLS, COUNTS, DARK, FLAT, GEOMETRY, ORBIT, voxels, write_views


@pytest.fixture
def tomo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*flags, geometry=ORBIT, counts=COUNTS, status=0):
        (tmp_path / "g.json").write_text(json.dumps(geometry))
        return tactus("tomo", write_views("views.h5", counts), "--geometry", "g.json", "--size", "32,32,24",
                      "--voxel", 4, "--devices", DEVICES, *flags, status=status).stderr

    return run


def test_the_balls_lie_where_the_file_says(tomo, tmp_path):
    tomo("-o", "v.h5", "-o", "v.mha", "--centre=4,-8,2", "--report", "r.json")
    with h5py.File("v.h5") as file:
        volume, origin, steps = file["volume"][:], *(file["volume"].attrs[key] for key in ("origin_mm", "steps_mm"))
    for per_mm, centre, _ in BALLS[1:]:
        i, j, k = np.rint(np.linalg.solve(steps.T, centre - origin)).astype(int)
        assert volume[k, j, i] == pytest.approx(BALLS[0][0] + per_mm, abs=0.003)
    assert np.array_equal(voxels((tmp_path / "v.mha").read_bytes()), volume)
    assert json.loads((tmp_path / "r.json").read_text())["origin"] == list(origin)
    assert (tmp_path / "v_slices.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name, units", [("v.nii.gz", "attenuation"), ("v.dcm/", "hu")])
def test_the_volume_goes_straight_into_register(tomo, tmp_path, name, units):
    tomo("-o", name, "--units", units)
    assert (tmp_path / "v_slices.png").exists()
    shift_mm = [3, -2, 4]
    moved = [{**view, **{key: np.add(view[key], shift_mm).tolist() for key in ("source", "detector")}}
             for view in GEOMETRY["views"][:16:15]]
    (tmp_path / "pair.json").write_text(json.dumps({"views": moved}))
    tactus("register", write_views("pair.h5", COUNTS[:16:15]), "--geometry", "pair.json", "--volume", name,
           "--search", "local", "-o", "pose.json", "--devices", DEVICES)
    assert np.array(json.loads((tmp_path / "pose.json").read_text())["matrix"])[:3, 3] == pytest.approx(shift_mm, abs=1)


def test_register_takes_line_integrals_but_no_subtracted_views(tomo, tmp_path):
    tomo("-o", "v.mha")
    with h5py.File("pair.h5", "w") as file:
        file["exchange/data"] = -np.log((COUNTS[:16:15] - DARK) / (FLAT - DARK)).astype("f4")
    (tmp_path / "pair.json").write_text(json.dumps({"views": GEOMETRY["views"][:16:15]}))
    flags = ["--geometry", "pair.json", "--volume", "v.mha", "--search", "local", "-o", "pose.json",
             "--devices", DEVICES]
    tactus("register", "pair.h5", "--intensity", "attenuation", *flags)
    assert np.abs(np.array(json.loads((tmp_path / "pose.json").read_text())["matrix"])[:3, 3]).max() < 1
    tactus("replay", "views.h5", "--protocol", "dsa", "-o", "dsa.h5", "--devices", DEVICES)
    assert "subtracted" in tactus("register", "dsa.h5", *flags, status=1).stderr


def test_a_found_axis_is_printed_as_an_option(tomo, tmp_path):
    shifted = {"orbit": {**ORBIT["orbit"], "offset_pixels": [1.5, 0]}}
    option = tomo("-o", "found.mha", "--axis", "auto", geometry=shifted).split("Found the axis: ")[1].split()[0]
    assert float(option.split("=")[1].split(",")[0]) == pytest.approx(1.5, abs=0.1)
    tomo("-o", "given.mha", option, geometry=shifted)
    tomo("-o", "true.mha")
    given, true = (voxels((tmp_path / name).read_bytes()) for name in ("given.mha", "true.mha"))
    assert np.abs(given - true).max() < 0.05 * true.max()


def test_features_lie_beside_the_volume(tomo, tmp_path):
    tomo("-o", "v.mha", "--features", "true", "--spots", 1)
    spot, = csv.DictReader((tmp_path / "v_spots.csv").read_text().splitlines())
    assert [float(spot[f"{axis}_mm"]) for axis in "xyz"] == pytest.approx(BALLS[3][1], abs=4)
    contrast = voxels((tmp_path / "v_contrast.mha").read_bytes())
    assert contrast[tuple(int(spot[index]) for index in "kji")] == pytest.approx(float(spot["contrast"]), rel=1e-3)
    assert voxels((tmp_path / "v_gradient.mha").read_bytes()).min() >= 0


def test_blank_views_are_left_out(tomo, tmp_path):
    counts = COUNTS.copy()
    counts[20], counts[55:] = DARK, 0  # a misfire, and a scan that was stopped
    assert "6 of 60, the first of them view 20" in tomo("-o", "blank.mha", counts=counts)
    assert "blank" not in tomo("-o", "whole.mha")
    blank, whole = (voxels((tmp_path / name).read_bytes()) for name in ("blank.mha", "whole.mha"))
    assert blank[10:14, 12:20, 12:20] == pytest.approx(whole[10:14, 12:20, 12:20], abs=0.003)


def test_a_short_arc_is_refused_unless_it_is_asked_for(tomo):
    scan = dict(geometry={"views": GEOMETRY["views"][:20]}, counts=COUNTS[:20])
    assert "set coverage to partial" in tomo("-o", "v.mha", **scan, status=1)
    assert "warning: the arc of 120.0 degrees" in tomo("-o", "v.mha", "--coverage", "partial", **scan)


def test_refusals_name_their_cause_and_write_nothing(tomo, tmp_path):
    assert "has 60 views, but the scan has 59" in tomo("-o", "v.mha", counts=COUNTS[1:], status=1)
    for flags, cause in [([], "an output"), (["-o", "views.h5"], "replace an input"), (["-o", "v.vtk"], ".mha"),
                         (["-o", "v.dcm", "-o", "v.dcm/"], "another output"),
                         (["-o", "v.mha", "--filter", "sharp"], "shepp-logan")]:
        assert cause in tomo(*flags, status=2)
    assert {file.name for file in tmp_path.iterdir()} == {"views.h5", "g.json"}
