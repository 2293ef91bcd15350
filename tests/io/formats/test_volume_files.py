"""Volumes whose files leave their spacing, their sides or their unit open."""
import json
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from PIL import Image

from raw_files import tactus
from registration_scene import SHIFT_MM, VIEWS, counts, ct_hu
from segment_scene import parse_mha, scene, write_mha
from service import DEVICES
from xray_scenes import save

IMAGE, SEEDS, LABELS = scene((1, 2, 3))
CT = ct_hu()


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def register(volume, *flags, status=0):
    with h5py.File("views.h5", "w") as file:
        file["exchange/data"] = [counts(view, SHIFT_MM) for view in VIEWS]
    Path("g.json").write_text(json.dumps({"views": VIEWS}))
    return tactus("register", "views.h5", "--geometry", "g.json", "--volume", volume, "-o", "pose.json",
                  "--devices", DEVICES, "--search", "local", "--candidates", 1, "--resolution", 32, *flags,
                  status=status)


def segment(image, *flags, seeds=None, status=0):
    said = tactus("segment", image, "--seeds", seeds or write_mha(Path("seeds.mha"), SEEDS), "-o", "labels.mha",
                  "--report", "report.json", "--devices", DEVICES, *flags, status=status)
    if status:
        return said
    assert np.array_equal(parse_mha(Path("labels.mha").read_bytes()), LABELS)
    return json.loads(Path("report.json").read_text())


def test_a_mirrored_tiff_stack_with_an_offset_is_registered_once_it_is_described():
    save("ct.tif", (CT[::-1] + 1024).astype("u2"))
    flags = []
    for needed in ("--volume-spacing", "4"), ("--volume-axes", "LPI"), ("--volume-units", "hu+1024"):
        assert needed[0] in register("ct.tif", *flags, status=1)
        flags += needed
    register("ct.tif", *flags)
    pose = np.array(json.loads(Path("pose.json").read_text())["matrix"])
    assert pose[:3, 3] == pytest.approx(SHIFT_MM, abs=1.5)
    assert pose[:3, :3] == pytest.approx(np.eye(3), abs=0.05)


NOISE = np.random.default_rng(0).normal(0, 20, CT.shape)


@pytest.mark.parametrize("values", [CT + 1000 + NOISE, np.where(np.arange(64) < 9, -2000, CT + 1024),
                                    0.02 * (1 + (CT + NOISE) / 1000), 8 * (CT + 1000) + 20 * NOISE,
                                    np.where(np.arange(64) < 9, -1000, CT + 1024 + NOISE)],
                         ids=["noisy", "padded", "attenuation", "scaled", "padded like air"])
def test_values_that_are_not_hounsfield_units_are_refused(values):
    assert "--volume-units" in register(write_mha(Path("ct.mha"), values, (4, 4, 4)), status=1)


@pytest.mark.parametrize("flag, value", [("units", "kg"), ("axes", "LRS"), ("axes", "sform"), ("spacing", "1,2"),
                                         ("spacing", "0")])
def test_a_wrong_description_is_wrong_usage(flag, value):
    assert value in register(write_mha(Path("ct.mha"), CT), f"--volume-{flag}", value, status=2)


@pytest.mark.parametrize("tags", [
    dict(description="ImageJ=1.54f\nunit=mm\nspacing=3\n", x_resolution=1, y_resolution=2 / 3, resolution_unit=1),
    dict(description="ImageJ=1.54f\nunit=\\u00B5m\nzunit=cm\nspacing=0.3\n", x_resolution=1e-3, y_resolution=2e-3 / 3),
    dict(description='<OME><Image><Pixels PhysicalSizeX="1000" PhysicalSizeY="1500" PhysicalSizeZ="3" '
                     'PhysicalSizeZUnit="mm"/></Image></OME>')])
def test_tiff_slices_bring_their_spacing(tags):
    for number, pixels in enumerate(IMAGE.astype("f4")):
        save(f"slices/slice{number}.tif", pixels, **tags)
    Image.new("L", (5, 5)).save("slices/preview.png")
    for image in save("stack.tif", IMAGE.astype("f4"), **tags), "slices":
        assert segment(image)["steps"] == pytest.approx(np.diag([1, 1.5, 3]), rel=1e-4)


def test_a_stack_gets_no_millimetres_that_it_does_not_state():
    assert segment(save("stack.tif", IMAGE.astype("f4")))["labels"][0]["volume_mm3"] is None
    assert segment(save("stack.tif", IMAGE.astype("f4"), dpi=(300, 300)))["labels"][0]["volume_mm3"] is None
    save("stack.tif", IMAGE.astype("f4"), description="ImageJ=1.54f\nunit=mm\n", resolution=10)
    assert "--volume-spacing" in segment("stack.tif", status=1)
    label = segment("stack.tif", "--volume-spacing", "1,1.5,3")["labels"][0]
    assert label["volume_mm3"] == 4.5 * label["voxels"]


def test_a_print_resolution_is_no_spacing():
    seeds = np.zeros((8, 8), "u1")
    seeds[0, 0], seeds[7, 7] = 1, 2
    for name in "image.tif", "image.png":
        tactus("segment", save(name, np.tri(8, dtype="u1"), dpi=(300, 300)), "--seeds", save("seeds.png", seeds),
               "-o", "labels.png", "--report", "report.json", "--devices", DEVICES)
        assert json.loads(Path("report.json").read_text())["labels"][0]["volume_mm3"] is None


def test_labels_state_no_more_than_their_image():
    words = ("segment", save("stack.tif", IMAGE.astype("f4")), "--seeds", save("seeds.tif", SEEDS.astype("u1")),
             "--devices", DEVICES, "--probabilities", "p.nii", "-o")
    for flags, code, unit in [([], 0, "unknown"), (["--volume-spacing", 2], 0, "mm"),
                              (["--volume-spacing", 2, "--volume-axes", "RAS"], 1, "mm")]:
        tactus(*words, "labels.nii", *flags)
        for name in "labels.nii", *Path().glob("p_*.nii"):
            header = nibabel.load(name).header
            assert (header["sform_code"], header["qform_code"], header.get_xyzt_units()[0]) == (code, code, unit)
            assert header.get_zooms() == (2 if flags else 1,) * 3
    tactus(*words, "labels.mha")
    assert not any(key in Path("labels.mha").read_bytes() for key in (b"TransformMatrix", b"ElementSpacing"))
    assert "--volume-axes" in tactus(*words, "labels.dcm", status=2)


def test_a_folder_must_not_lack_slices():
    for number, pixels in enumerate(IMAGE.astype("f4")):
        save(f"slices/rec{2 * number:04}.tif", pixels)
    segment("slices")
    Path("slices/rec0004.tif").unlink()
    assert 'between "rec0002.tif" and "rec0006.tif"' in segment("slices", status=1)


def test_left_and_right_are_never_guessed():
    for name, kind in ("bare.nii", nibabel.Nifti1Image), ("analyze.hdr", nibabel.AnalyzeImage):
        image = kind(IMAGE.T.astype("f4"), None)
        image.header.set_zooms((1, 1.5, 3))
        image.to_filename(name)
    lettered = write_mha(Path("lettered.mha"), IMAGE)
    lettered.write_bytes(b"AnatomicalOrientation = LPI\n" + lettered.read_bytes())
    for name in "bare.nii", "analyze.hdr", lettered:
        assert "--volume-axes" in segment(name, status=1)
        assert segment(name, "--volume-axes", "ras")["steps"] == np.diag([-1, -1.5, 3]).tolist()


def test_a_spacing_without_a_unit_has_to_fit_millimetres():
    for spacing in 0.004, 400:
        nibabel.Nifti1Image(CT.T, np.diag([spacing] * 3 + [1])).to_filename("ct.nii")
        assert "--volume-spacing" in register("ct.nii", status=1)
    plain = write_mha(Path("ct.mha"), CT)
    plain.write_bytes(plain.read_bytes().replace(b"ElementSpacing", b"Comment"))
    assert "--volume-spacing" in register(plain, status=1)


def test_seeds_with_other_axes_are_matched_by_index_only_when_asked():
    nibabel.Nifti1Image(IMAGE.T, np.diag([-1, -1.5, 3, 1])).to_filename("image.nii")
    nibabel.Nifti1Image(SEEDS.T.astype("u1"), np.eye(4)).to_filename("seeds.nii")
    assert "--match-seeds index" in segment("image.nii", seeds="seeds.nii", status=1)
    segment("image.nii", "--match-seeds", "index", seeds="seeds.nii")
    segment(write_mha(Path("unplaced.mha"), IMAGE), seeds="seeds.nii")
    assert "JPEG" in segment("image.nii", seeds=save("seeds.jpg", SEEDS[0].astype("u1")), status=1)
