"""`tactus tomo` on views as rigs give them: without flats, at a varying dose, blocked, collimated or processed."""
import json

import h5py
import numpy as np
import pydicom
import pytest
from scipy import ndimage

from service import DEVICES, tactus
from tomo_scan import voxels

VIEWS, ROWS, COLUMNS, PHOTONS, WATER = 72, 48, 100, 8000, 0.02
ANGLES = np.radians(np.arange(VIEWS) * 5)
ORBIT = {"parallel": True, "pixel_mm": 1.5, "views": VIEWS, "step_degrees": 5}
ROW, COLUMN = np.mgrid[:ROWS, :COLUMNS] - np.array([ROWS - 1, COLUMNS - 1])[:, None, None] / 2
DOSE = ((1 - 0.6 * np.sin(ANGLES) ** 2) * np.random.default_rng(0).normal(1, 0.05, VIEWS))[:, None, None]


def integrals(half_axes=(50, 40), axis=0.0, seed=0, balls=12):
    """Of an elliptic cylinder of water with balls in it, none of them near its middle."""
    random, angle = np.random.default_rng(seed), ANGLES[:, None, None]
    across, height = 1.5 * (COLUMN - axis), -1.5 * ROW
    reach = np.hypot(half_axes[0] * np.sin(angle), half_axes[1] * np.cos(angle))
    total = 2 * WATER * np.prod(half_axes) * np.sqrt(np.maximum(reach**2 - across**2, 0)) / reach**2
    for turn, share, z, radius, per_mm in random.uniform(
            [0, 0.55, -30, 3, -0.015], [6.3, 0.8, 30, 7, 0.03], (balls, 5)):
        x, y = share * half_axes[0] * np.cos(turn), share * half_axes[1] * np.sin(turn)
        miss = np.hypot(across - y * np.cos(angle) + x * np.sin(angle), height - z)
        total += 2 * per_mm * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return total


def counted(transmission, photons=PHOTONS):
    return np.random.default_rng(1).poisson(photons * transmission).astype("u2")


def round_field(leak):
    return leak + (1 - leak) * ndimage.gaussian_filter(1.0 * (np.hypot(COLUMN, 1.7 * ROW) < 46), 0.7)


def blades(leak):
    is_open = (COLUMN > -45) & (COLUMN < 42) & (abs(ROW) < 17)
    return leak + (1 - leak) * ndimage.gaussian_filter(1.0 * is_open, 0.7)


@pytest.fixture
def tomo(tmp_path, monkeypatch):
    """Gives the attenuation in the middle over water's, or with `refused` the error."""
    monkeypatch.chdir(tmp_path)

    def run(views, *flags, flat=None, refused=False, orbit=ORBIT):
        if isinstance(views, np.ndarray):
            with h5py.File("views.h5", "w") as file:
                file["exchange/data"] = views
                if flat is not None:
                    file["exchange/data_white"] = np.broadcast_to(flat, (1, ROWS, COLUMNS)).astype("u2")
            views = "views.h5"
        (tmp_path / "g.json").write_text(json.dumps({"orbit": orbit}))
        run.said = tactus("tomo", views, "--geometry", "g.json", "--size", "32,32,24", "--devices", DEVICES,
                          "-o", "v.mha",
                          *flags, *([] if "--voxel" in flags else ["--voxel", "4,4,1"]), status=int(refused)).stderr
        return run.said if refused else voxels((tmp_path / "v.mha").read_bytes())[:, 13:19, 13:19].mean() / WATER

    return run


@pytest.mark.parametrize("method", ["fdk", "sirt"])
@pytest.mark.parametrize("flat", [None, PHOTONS])
def test_air_is_found_at_a_varying_dose(tomo, flat, method):
    assert tomo(counted(DOSE * np.exp(-integrals())), "--method", method, flat=flat) == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("field, photons", [(1, 300), (round_field(0), PHOTONS), (round_field(0.03), PHOTONS),
                                            (blades(0.1), PHOTONS), (1 - 0.04 * (COLUMN / 50) ** 2, PHOTONS)])
def test_air_is_found_in_noisy_covered_and_uneven_fields(tomo, field, photons):
    assert tomo(counted(field * DOSE * np.exp(-integrals()), photons)) == pytest.approx(1, abs=0.025)


@pytest.mark.parametrize("seed, half_axes", enumerate([(85, 80), (110, 90), (160, 130)]))
def test_an_object_that_overhangs_is_not_taken_for_air(tomo, seed, half_axes):
    views = counted(np.exp(-integrals(half_axes, seed=seed, balls=60)), 60000)
    assert "set air" in tomo(views, refused=True)
    assert tomo(views, flat=60000) == pytest.approx(tomo(views, "--air", 60000), rel=1e-4)


@pytest.mark.parametrize("name", ["corrected.h5", "corrected.tif", "corrected.dcm"])
def test_floats_without_air_are_transmissions_only_if_flats_have_made_them_so(tomo, name):
    views = counted(np.exp(-integrals((110, 90))) * (abs(COLUMN) < 45))
    assert "1 for transmissions" in tomo((views[..., 5:-5] / 65535).astype("f4"), refused=True)
    expected = tomo(views, flat=PHOTONS)
    tactus("replay", "views.h5", "--protocol", "xray-correct", "-o", name)
    assert tomo(name) == pytest.approx(expected, rel=1e-3)
    tomo(views, refused=True)
    tactus("replay", "views.h5", "--protocol", "xray-correct", "-o", "flatless_" + name)
    tomo("flatless_" + name, refused=True)


def cylinder(radius, per_mm):
    return 2 * per_mm * np.sqrt(np.maximum(radius**2 - (1.5 * COLUMN)**2, 0)) + np.zeros((VIEWS, 1, 1))


def test_air_is_found_on_the_long_side_of_an_offset_detector(tomo):
    views = counted(DOSE * np.exp(-integrals(axis=35)))
    assert tomo(views, "--axis", 35) == pytest.approx(1, abs=0.02)


def test_air_is_found_around_a_tiny_object(tomo):
    ball = 2 * 0.1 * np.sqrt(np.maximum(4**2 - (1.5 * COLUMN)**2 - (1.5 * ROW)**2, 0))
    assert tomo(counted(DOSE * np.exp(-ball))) == pytest.approx(
        tomo(counted(np.exp(-ball) + 0 * DOSE), "--air", PHOTONS), rel=0.05)


def test_a_bath_is_told_from_flats_at_another_dose(tomo):
    views = counted(np.exp(-integrals((30, 25)) - cylinder(110, 0.003)))
    assert tomo(views, flat=PHOTONS) == tomo(views, "--air", 1, flat=PHOTONS)
    assert "set air" in tomo(views, refused=True)
    assert tomo(counted(0.55 * np.exp(-integrals())), flat=PHOTONS) == pytest.approx(1, abs=0.01)
    assert "darker than the flats" in tomo(counted(0.55 * np.exp(-integrals((85, 45)))), flat=PHOTONS, refused=True)


def test_a_beam_that_fades_outward_needs_flats(tomo):
    beam = np.exp(-0.35 * (COLUMN / 50)**2)
    assert "set air" in tomo(counted(beam * np.exp(-integrals())), refused=True)
    assert "uneven beam" in tomo(counted(beam * np.exp(-integrals((58, 55)))), refused=True)
    assert tomo(counted(beam * np.exp(-integrals())), flat=PHOTONS * beam) == pytest.approx(1, abs=0.01)


def test_saturated_air_is_refused_but_noiseless_air_is_not(tomo):
    assert "saturated" in tomo(counted(np.exp(-integrals()), 5000).clip(0, 4095), refused=True)
    assert tomo((4095 * np.exp(-integrals())).round().astype("u2")) == pytest.approx(1, abs=0.01)


def test_views_without_air_take_a_steady_dose_from_the_others(tomo):
    transmission = np.exp(-integrals((85, 45)))
    assert tomo(counted(transmission)) == pytest.approx(tomo(counted(transmission), "--air", PHOTONS), rel=0.005)
    assert "the dose varies" in tomo(counted(DOSE * transmission), flat=PHOTONS, refused=True)


def test_an_erratic_dose_without_any_air_is_refused(tomo):
    assert "the dose varies" in tomo(counted(DOSE * np.exp(-integrals((100, 95)))), flat=PHOTONS, refused=True)


def test_a_couch_that_fills_some_views_is_not_taken_for_air(tomo):
    slant = abs(np.cos(ANGLES))[:, None, None]
    couch = np.where(abs(1.5 * COLUMN - 50 * np.sin(ANGLES)[:, None, None]) < 110 * slant,
                     0.25 / np.maximum(slant, 0.1), 0)
    views = counted(np.exp(-integrals() - couch))
    assert tomo(views, flat=PHOTONS) == pytest.approx(tomo(views, "--air", 1, flat=PHOTONS), rel=0.003)
    assert "left out" not in tomo.said


@pytest.mark.parametrize("scale", [1, 0.3])
def test_line_integrals_are_recognized_and_read_through_a_setting(tomo, scale):
    views = (scale * integrals() + np.random.default_rng(2).normal(0, 0.01, (VIEWS, ROWS, COLUMNS))).astype("f4")
    said = tomo(views, refused=True)
    assert "line integrals" in said and "intensity to attenuation" in said
    assert tomo(views, "--intensity", "attenuation") == pytest.approx(scale, rel=0.01)


@pytest.mark.parametrize("views, flags", [
    (integrals(axis=40), ["--axis", 40]), (integrals((200, 190)) / 7, []), (-integrals(), []),
    (cylinder(76, 0.03) - cylinder(72, 0.03), [])])
@pytest.mark.parametrize("flat", [None, 1])
def test_line_integrals_without_air_on_both_sides_are_not_taken_for_counts(tomo, views, flags, flat):
    views = (views + np.random.default_rng(2).normal(0, 0.01, views.shape)).astype("f4")
    assert "intensity to attenuation" in tomo(views, *flags, flat=flat, refused=True)


def test_line_integrals_may_come_with_placeholders_for_darks_and_flats(tomo):
    views = (integrals((30, 25)) + cylinder(74, 0.03) - cylinder(70, 0.03)).astype("f4")
    expected = tomo(views, "--intensity", "attenuation")
    with h5py.File("views.h5", "a") as file:
        file["exchange/data_white"], file["exchange/data_dark"] = 1 + 0 * views[:1], 0 * views[:1]
    assert tomo("views.h5", "--intensity", "attenuation") == expected == pytest.approx(1, abs=0.05)


def test_an_output_of_attenuation_is_read_as_such(tomo):
    direct = tomo(counted(np.exp(-integrals())), flat=PHOTONS)
    tactus("replay", "views.h5", "--protocol", "xray-correct", "--set", "output=attenuation", "-o", "integrals.h5")
    assert tomo("integrals.h5") == pytest.approx(direct, rel=1e-3)


@pytest.mark.parametrize("flat", [None, PHOTONS])
def test_views_that_a_post_blocks_wholly_or_partly_are_left_out(tomo, flat):
    transmission = np.exp(-integrals())
    for first in (10, 46):
        transmission[first:first + 4] *= 0.02
        transmission[first - 1, :, :40] *= 0.02
        transmission[first + 4, :, 70:] *= 0.02
    assert tomo(counted(transmission), flat=flat) == pytest.approx(1, abs=0.015)
    assert "left out: 12 of 72, the first of them view 9" in tomo.said


@pytest.mark.parametrize("where, level", [(np.s_[:, :55], 0.01), (np.s_[:20], 0.01), (np.s_[:], 0.6), (np.s_[:], 1)])
def test_partly_blocked_and_empty_views_are_left_out(tomo, where, level):
    transmission = np.exp(-integrals())
    for view in transmission[10:14]:
        view[where] = level
    assert tomo(counted(transmission), flat=PHOTONS) == pytest.approx(1, abs=0.015)
    assert "left out: 4 of 72, the first of them view 10" in tomo.said


def test_a_blank_view_takes_no_heavy_neighbours_along(tomo):
    across = 1.5 * COLUMN - 115 * np.cos(ANGLES)[:, None, None]
    views = counted(np.exp(-integrals() - 2 * 0.04 * np.sqrt(np.maximum(25**2 - across**2, 0))))
    views[18] = 0
    tomo(views, flat=PHOTONS)
    assert "left out: 1 of 72" in tomo.said


def test_views_along_a_thick_body_are_not_taken_for_blocked(tomo):
    tomo(counted(np.exp(-integrals((150, 70))), 60000), "--air", 1, flat=60000)
    assert "left out" not in tomo.said


def test_a_scan_that_is_too_short_without_its_blank_views_is_refused(tomo):
    views = counted(np.exp(-integrals()))
    views[25:] = 0
    said = tomo(views, refused=True)
    assert "47 of 72" in said and "coverage" in said


def test_sirt_refuses_a_volume_that_cuts_the_object(tomo):
    views = counted(np.exp(-integrals()))
    assert "wider than the volume" in tomo(views, "--method", "sirt", "--voxel", 1.5, refused=True)


def write_xa(pixels, relationship):
    image = pydicom.Dataset()
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    image.is_little_endian, image.is_implicit_VR = True, False
    image.update(dict(
        SOPClassUID="1.2.840.10008.5.1.4.1.1.12.1", SOPInstanceUID="2.25.1", Modality="XA", NumberOfFrames=VIEWS,
        Rows=ROWS, Columns=COLUMNS, SamplesPerPixel=1, PhotometricInterpretation="MONOCHROME2", BitsAllocated=16,
        BitsStored=16, HighBit=15, PixelRepresentation=0, PixelIntensityRelationship=relationship,
        PixelData=pixels.astype("<u2").tobytes()))
    image.save_as("views.dcm", write_like_original=False)
    return "views.dcm"


def test_pixels_on_an_unknown_curve_need_a_setting(tomo):
    shown = write_xa(counted(np.exp(-integrals())), "DISP")
    assert "DISP" in tomo(shown, refused=True)
    assert tomo(shown, "--intensity", "linear") == pytest.approx(1, abs=0.01)
    logarithmic = write_xa(65535 * (0.9 - integrals() / np.log(1000)), "LOG")
    assert "log_decades" in tomo(logarithmic, refused=True)
    assert tomo(logarithmic, "--log-decades", 3) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("field, flat", [
    (round_field(0), PHOTONS), (round_field(0.03), None), (round_field(0.02), PHOTONS * round_field(0.02)),
    (blades(0.1), PHOTONS), (1.0 * (abs(COLUMN) + abs(ROW) < 58), None)])
def test_the_axis_is_found_in_a_covered_field(tomo, field, flat):
    tomo(counted(field * DOSE * np.exp(-integrals((45, 35), axis=4.3))), "--axis", "auto", flat=flat)
    pixels, tilt = map(float, tomo.said.split("--axis=")[1].split()[0].split(","))
    assert (pixels, tilt) == (pytest.approx(4.3, abs=0.1), pytest.approx(0, abs=0.2))


@pytest.mark.parametrize("field", [
    1 - 0.98 * (abs(COLUMN + 10) < 3), round_field(0.45), ndimage.gaussian_filter(round_field(0.02), 4)])
def test_what_stands_still_is_not_taken_for_the_axis(tomo, field):
    tomo(counted(field * np.exp(-integrals((45, 35), axis=4.3) / 4)), "--axis", "auto", flat=PHOTONS)
    pixels, tilt = map(float, tomo.said.split("--axis=")[1].split()[0].split(","))
    assert (pixels, tilt) == (pytest.approx(4.3, abs=0.1), pytest.approx(0, abs=0.5))


def test_views_that_do_not_show_the_axis_say_so(tomo):
    layers = np.broadcast_to(round_field(0.02) * np.exp(-0.5 - 0.3 * np.sin(ROW / 3)), (VIEWS, ROWS, COLUMNS))
    assert "as a number" in tomo(counted(layers), "--axis", "auto", "--air", 1, flat=PHOTONS, refused=True)


def test_a_pixel_size_and_the_unit_of_angles_are_not_guessed(tomo, tmp_path):
    expected = tomo(counted(np.exp(-integrals())))
    with h5py.File("views.h5", "a") as file:
        file["exchange/theta"] = ANGLES
    words = ["tomo", "views.h5", "--size", "32,32,24", "--voxel", "4,4,1", "--devices", DEVICES, "-o", "own.mha"]
    assert "--pixel-mm" in tactus(*words, status=1).stderr
    tactus(*words, "--pixel-mm", 1.5)
    assert voxels((tmp_path / "own.mha").read_bytes())[:, 13:19, 13:19].mean() / WATER == pytest.approx(expected)
    with h5py.File("views.h5", "a") as file:
        file["exchange/theta"][:] = np.arange(VIEWS) * 0.15
    assert "degrees or radians" in tactus(*words, "--pixel-mm", 1.5, status=1).stderr
    assert tomo("views.h5") == expected
