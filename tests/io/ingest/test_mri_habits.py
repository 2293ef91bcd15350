"""Raw MRI files as scanners and converters write them: each gives the object, or a message with the cause."""
from xml.etree import ElementTree

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageSequence

import mri_scan
from mri_scan import (BODY, CALIBRATION, COILS, FOV_MM, LAST_IN_SLICE, N, NOISE, REVERSE, blob, error, header, lines,
                      measure, spokes, truth)
from raw_files import read_images, tactus, write_cfl
from service import DEVICES

LINES, SPOKES = lines(), spokes()
CARTESIAN, RADIAL = header("cartesian"), header("radial")
EXACT, SOLVED = 0.005, 0.03  # the errors of an FFT and of an inversion
GOLDEN = ("--set", "spoke_order=golden")
PHASE_CORRECTION = 1 << 23


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Returns the images and what was said."""
    monkeypatch.chdir(tmp_path)

    def run(xml, readouts, *flags, unit=None, status=0):
        said = tactus("replay", mri_scan.write("scan.h5", xml, readouts, unit), "-o", "out.h5", "--devices", DEVICES,
                      *flags, status=status)
        return None if status else read_images("out.h5"), said

    return run


def asymmetric(readouts, lost=20):
    return [readout.edited(slice(lost, None), center_sample=N - lost) for readout in readouts]


def bipolar(readouts, **fields):
    return [readout.edited(slice(None, None, -1), flags=REVERSE, **fields) if number % 2 else readout
            for number, readout in enumerate(readouts)]


def junk(**fields):
    return LINES[N // 2].edited(gain=50j, **fields)


def with_prefix(xml):
    return ElementTree.tostring(ElementTree.fromstring(xml), "unicode")


def limit(name, maximum, center):
    return f"<{name}><minimum>0</minimum><maximum>{maximum}</maximum><center>{center}</center></{name}>"


NO_IMAGES = [junk(flags=1 << number - 1) for number in (19, 23, 24, 26, 27, 28, 29, 30, 31)] + [
    junk(encoding_space_ref=1)]
LINE_HABITS = {
    "every kind of non-imaging readout": (CARTESIAN, LINES[:9] + NO_IMAGES + LINES[9:], "navigator readouts skipped"),
    "reversed lines without a ghost": (CARTESIAN, [junk(flags=PHASE_CORRECTION | REVERSE), *bipolar(LINES)],
                                       "phase correction readouts skipped"),
    "two partitions declared and one present": (
        header("cartesian", (2 * N, N, 2), recon=(N, N, 2), limits=limit("kspace_encoding_step_2", 1, 1)),
        [line.edited(kspace_encode_step_2=1) for line in LINES], ""),
    "a wrong centre line": (header("cartesian", limits=limit("kspace_encoding_step_1", N - 1, 5)), LINES,
                            "centre_line=header"),
    "lines counted from the centre": (
        CARTESIAN, [line.edited(kspace_encode_step_1=(row - N // 2) % 65536) for row, line in enumerate(LINES)], ""),
    "oversampling that the header leaves out": (
        header("cartesian", (N, N, 1), (FOV_MM, FOV_MM)), LINES, "readout_oversampling"),
    "oversampling in the matrix alone": (header("cartesian", encoded_mm=(FOV_MM, FOV_MM)), LINES,
                                         "readout_oversampling"),
    "oversampling that was removed": (
        CARTESIAN, [line.edited(slice(None, None, 2), center_sample=N // 2) for line in LINES], "readout_oversampling"),
    "a header with a namespace prefix and capitals": (with_prefix(header("Cartesian")), LINES, ""),
    "averages that only their counter tells": (CARTESIAN, LINES + [line.edited(average=1) for line in LINES], ""),
    "each line twice in a row": (CARTESIAN, [line for line in LINES for _ in range(2)], ""),
    "anatomy beyond the ends of the lines": (CARTESIAN, lines(BODY + 3 * blob(24, 0, 4)), ""),
}


@pytest.mark.parametrize("habit", LINE_HABITS)
def test_lines_give_the_object(replay, habit):
    xml, readouts, note = LINE_HABITS[habit]
    image, said = replay(xml, readouts)
    assert error(image, truth()) < EXACT and note in said


def test_reversed_asymmetric_lines_may_count_their_centre_from_either_end(replay):
    forward, _ = replay(CARTESIAN, asymmetric(LINES))
    assert error(forward, truth()) < 0.08
    for centre in 12, N - 1, N:
        assert error(replay(CARTESIAN, bipolar(asymmetric(LINES), center_sample=centre))[0], forward) < 1e-5


def test_missing_lines_are_solved_for(replay):
    assert error(replay(CARTESIAN, LINES[2:11] + LINES[12:20] + LINES[21:])[0], truth()) < SOLVED


def test_a_setting_overrules_the_guessed_oversampling(replay):
    finer = [measure(line.k.real * 2 + 1j * line.k.imag, **line.fields) for line in LINES]
    xml = header("cartesian", encoded_mm=(FOV_MM, FOV_MM))
    assert error(replay(xml, finer, "--set", "readout_oversampling=1")[0], truth()) < EXACT


def test_without_a_recon_space_the_image_is_the_encoded_one(replay):
    for xml, readouts, unit, most_error in ((header("cartesian", recon=None), LINES, None, EXACT),
                                            (header("radial", (2 * N, 55, 1), recon=None), SPOKES, 1 / N, SOLVED)):
        image, said = replay(xml, readouts, unit=unit)
        assert error(image[:, N // 2:-N // 2], truth()) < most_error and "no recon space" in said


TRAJECTORY_HABITS = {
    "reversed, asymmetric and missing spokes": (RADIAL, bipolar(asymmetric(SPOKES))[3:40] + SPOKES[44:], 1 / N),
    "reversed, asymmetric and missing EPI lines": (
        header("epi"), [junk(flags=PHASE_CORRECTION | REVERSE), *bipolar(asymmetric(LINES[:5] + LINES[6:], 8))], 1 / N),
    "EPI that samples its ramps": (
        header("epi"), bipolar([measure(N / 2 * np.sin(np.linspace(-1.5, 1.5, 2 * N)) + 1j * line.k.imag)
                                for line in LINES]), 1 / N),
    "a spiral": (header("spiral"), [measure(N / 2 * along * np.exp(2j * np.pi * (3 * along + arm / 8)))
                                    for along in [np.linspace(0, 1, 256) ** 0.7] for arm in range(8)], 1 / N),
    "cycles per metre": (RADIAL, SPOKES, 1000 / FOV_MM),
    "radians per metre": (RADIAL, SPOKES, 2000 * np.pi / FOV_MM),
    "a y matrix that counts spokes": (header("radial", (2 * N, 55, 1), recon=(N, 55, 1)), SPOKES, 1 / N),
}


@pytest.mark.parametrize("habit", TRAJECTORY_HABITS)
def test_stored_trajectories_give_the_object(replay, habit):
    xml, readouts, unit = TRAJECTORY_HABITS[habit]
    assert error(replay(xml, readouts, unit=unit)[0], truth()) < SOLVED


@pytest.mark.parametrize("units, unit_mm", [("cycles per millimetre", 1), ("radians per millimetre", 2 * np.pi),
                                            ("cycles per centimetre", 10), ("radians per centimetre", 20 * np.pi)])
def test_units_of_length_that_look_like_the_usual_ones_are_told_by_the_pixel(replay, units, unit_mm):
    side_mm = 1.2 * N
    xml = RADIAL.replace(f">{FOV_MM}<", f">{side_mm}<").replace(f">{2 * FOV_MM}<", f">{2 * side_mm}<")
    image, said = replay(xml, SPOKES, unit=unit_mm / side_mm)
    assert error(image, truth()) < SOLVED and f"{units}; trajectory_units" in said


def test_a_trajectory_that_stops_short_is_noted(replay):
    image, said = replay(RADIAL, [spoke.edited(slice(6, -6)) for spoke in SPOKES], unit=1 / N)
    assert error(image, truth()) < 2 * SOLVED and "cycles per pixel; trajectory_units" in said


def test_any_other_units_are_set_by_the_edge_of_kspace(replay):
    assert "set trajectory_units to its value at the edge" in replay(RADIAL, SPOKES, unit=500, status=1)[1]
    assert error(replay(RADIAL, SPOKES, "--set", "trajectory_units=8000", unit=500)[0], truth()) < SOLVED


SPOKE_HABITS = {
    "reversed and asymmetric": bipolar(asymmetric(SPOKES), center_sample=N - 1),
    "asymmetric, with no centre stated": [spoke.edited(center_sample=0) for spoke in asymmetric(SPOKES)],
    "missing": SPOKES[:7] + SPOKES[11:],
}


@pytest.mark.parametrize("habit", SPOKE_HABITS)
def test_spokes_without_a_trajectory_give_the_object(replay, habit):
    siemens = header("radial", (N, N, 1), (FOV_MM, FOV_MM))
    assert error(replay(siemens, SPOKE_HABITS[habit], *GOLDEN)[0], truth()) < SOLVED


def test_spokes_for_an_interpolated_image_get_the_setting_that_they_need(replay):
    xml = header("radial", (2 * N, 2 * N, 1), (FOV_MM, FOV_MM), recon=(2 * N, 2 * N, 1))
    assert "set readout_oversampling=2" in replay(xml, SPOKES, *GOLDEN, status=1)[1]
    image, said = replay(xml, SPOKES, *GOLDEN, "--set", "readout_oversampling=2")
    assert error(image[::2, ::2], truth()) < SOLVED and "oversampling" not in said


def test_spokes_without_oversampling_give_an_object_that_fills_the_image(replay):
    plain = [spoke.edited(slice(None, None, 2), center_sample=N // 2) for spoke in SPOKES]
    assert error(replay(header("radial", (N, N, 1), (FOV_MM, FOV_MM)), plain, *GOLDEN)[0], truth()) < SOLVED


def test_calibration_readouts_take_no_spoke_of_a_side_file(replay, tmp_path):
    k = np.array([spoke.k for spoke in SPOKES]).T
    write_cfl(tmp_path / "k.cfl", np.stack([k.real, k.imag, 0 * k.real]))
    readouts = [line.edited(flags=CALIBRATION) for line in LINES[:3]] + SPOKES
    assert error(replay(RADIAL, readouts, "--trajectory", "k.cfl")[0], truth()) < SOLVED


def test_anatomy_beyond_the_field_of_view_does_not_fold_into_spokes(replay):
    body = BODY + blob(21, 0, 3)
    assert error(replay(RADIAL, spokes(body, 89), unit=1 / N)[0], truth(body)) < SOLVED


@pytest.mark.parametrize("has_noise_scans", [False, True])
def test_a_dead_channel_leaves_the_image_of_the_others(replay, has_noise_scans):
    random = np.random.default_rng(0)
    noise = [mri_scan.Readout(random.normal(size=(COILS, 4 * N)).view(complex), LINES[0].k,
                              {"flags": NOISE, "sample_time_us": 5}) for _ in range(64 * has_noise_scans)]
    image, _ = replay(RADIAL, [one.edited(gain=np.c_[[1, 0, 1, 1]]) for one in noise + SPOKES], unit=1 / N)
    assert error(image, truth(coils=[0, 2, 3])) < SOLVED


def test_partitions_that_the_header_lacks_are_refused(replay):
    readouts = [line.edited(kspace_encode_step_2=partition) for partition in range(2) for line in LINES]
    assert "3D-encoded" in replay(CARTESIAN, readouts, status=1)[1]


def test_frames_go_on_where_their_counter_wraps(replay):
    images, _ = replay(CARTESIAN, [line.edited(gain=1 + frame, repetition=(65535 + frame) % 65536)
                                   for frame in range(3) for line in LINES])
    assert images.sum((1, 2)) / images[0].sum() == pytest.approx([1, 2, 3])


def test_a_slice_may_follow_the_breath_in_steps_below_its_thickness(replay):
    def stepping(step_mm):
        return [line.edited(position=(0, 0, step_mm * (number // 4 % 2))) for number, line in enumerate(LINES)]

    assert error(replay(CARTESIAN, stepping(4))[0], truth()) < EXACT
    for readouts in stepping(8), [line.edited(position=(0, 0, z_mm)) for line in LINES for z_mm in (0, 4)]:
        assert "mixed_planes=keep" in replay(CARTESIAN, readouts, status=1)[1]


def test_many_spokes_are_one_image_if_they_make_a_single_sweep(replay):
    sweep = [measure(mri_scan.PIXELS / 2 * np.exp(2j * np.pi * spoke / 151)) for spoke in range(151)]
    assert error(replay(RADIAL, sweep, unit=1 / N)[0], truth()) < SOLVED
    for movie in 5 * sweep[::5], 2 * sweep[:76]:
        assert "spokes_per_frame" in replay(RADIAL, movie, unit=1 / N, status=1)[1]


def test_lines_that_repeat_as_often_as_the_header_has_averages_are_averaged(replay):
    readouts = [line.edited(gain=1 + sign * (number % 2)) for sign in (1, -1) for number, line in enumerate(LINES)]
    assert error(replay(header("cartesian", limits=limit("average", 1, 0)), readouts)[0], truth()) < EXACT


def test_slices_that_no_counter_tells_apart_are_refused(replay):
    readouts = [spoke.edited(position=(0, 0, z_mm)) for spoke in SPOKES for z_mm in (0, 10)]
    for order in readouts, readouts[::2] + readouts[1::2]:
        assert "mixed_planes=keep" in replay(RADIAL, order, unit=1 / N, status=1)[1]
    assert error(replay(RADIAL, readouts, "--set", "mixed_planes=keep", unit=1 / N)[0], truth()) < SOLVED
    tracking = [line.edited(position=(0, 0, number / 2)) for number, line in enumerate(LINES)]
    assert error(replay(CARTESIAN, tracking)[0], truth()) < EXACT


def test_an_oblique_slice_keeps_its_place(replay):
    read, phase = np.array([[2, -1, 2], [-1, 2, 2]]) / 3
    place = {"position": (10, -20, 30), "read_dir": read, "phase_dir": phase, "slice_dir": -np.cross(read, phase)}
    image, said = replay(CARTESIAN, [line.edited(**place) for line in LINES], "-o", "out.dcm")
    assert error(image, truth()) < EXACT and "note" not in said
    for name, vector in place.items():
        assert read_images("out.h5", "header")[name] == pytest.approx(vector)
    frame, = pydicom.dcmread("out.dcm").PerFrameFunctionalGroupsSequence
    assert frame.PlaneOrientationSequence[0].ImageOrientationPatient == pytest.approx([*read, *phase])
    assert frame.PlanePositionSequence[0].ImagePositionPatient == pytest.approx(
        place["position"] - FOV_MM / 2 * (read + phase), abs=1e-3)


def test_echoes_and_sets_stay_apart_in_every_output(replay, tmp_path):
    """Each has a blob at a place of its own. Only the very last readout of a frame is flagged."""
    keys = [(0, 0), (0, 1), (1, 0), (1, 1)]
    bodies = [blob(12 * echo - 6, 12 * flow - 6, 5) for echo, flow in keys]
    scans = [[line.edited(contrast=echo, set=flow) for line in lines(body)] for (echo, flow), body in zip(keys, bodies)]
    frame = [line for same_line in zip(*scans) for line in same_line]
    frame[-1] = frame[-1].edited(flags=LAST_IN_SLICE)
    names = ["out.cfl", "out.dcm", "out.tif", "out.gif", "out.png", "out_%d.png"]
    images, _ = replay(CARTESIAN, 2 * frame, *(word for name in names for word in ("-o", name)))

    def series_in(pictures):
        return [next(key for key, body in zip(keys, bodies) if error(picture.astype(float), truth(body)) < 0.02)
                for picture in pictures]

    assert series_in(images) == 2 * keys == read_images("out.h5", "header")[["contrast", "set"]].tolist()
    echoes_fastest = [(echo, flow) for flow, _, echo in np.ndindex(2, 2, 2)]
    assert series_in(abs(np.fromfile("out.cfl", "<c8")).reshape(-1, N, N)) == echoes_fastest
    assert series_in(np.array(Image.open(f"out_{number}.png")) for number in range(8)) == 2 * keys
    for name in "out.gif", "out.png":
        assert series_in(np.hsplit(np.array(Image.open(name).convert("L")), 4)) == keys
    dicom = pydicom.dcmread("out.dcm")
    assert series_in(dicom.pixel_array) == 2 * keys
    assert [frame.FrameContentSequence[0].StackID for frame in dicom.PerFrameFunctionalGroupsSequence] == [*"12341234"]
    tiff = Image.open("out.tif")
    assert {"channels=4", "frames=2"} <= set(tiff.tag_v2[270].split())
    pages, page_names = zip(*((np.array(page), page.tag_v2[285]) for page in ImageSequence.Iterator(tiff)))
    assert series_in(pages) == 2 * keys
    assert list(page_names) == [f"slice 0, contrast {echo}, set {flow}" for echo, flow in 2 * keys]


def test_a_stream_without_patient_data_gives_the_images_of_its_file(replay):
    xml = header("cartesian", (N, N, 1), (FOV_MM, FOV_MM))
    image, _ = replay(with_prefix(xml), bipolar(asymmetric(LINES)))
    tactus("convert", "scan.h5", "-o", "scan.mrd", "--strip-patient-data")
    tactus("replay", "scan.mrd", "-o", "streamed.h5", "--devices", DEVICES)
    assert np.array_equal(read_images("streamed.h5"), image)


def test_spokes_that_are_called_lines_are_refused(replay):
    fading = [spoke.edited(gain=1 + np.exp(-number / 8)) for number, spoke in enumerate(SPOKES[:N])]
    for readouts in fading, SPOKES[:7], [spoke.edited(kspace_encode_step_1=0) for spoke in fading]:
        assert "set spoke_order" in replay(CARTESIAN, readouts, status=1)[1]
    assert "spoke" not in replay(CARTESIAN, lines(blob(0, 0, 2)))[1]


def test_the_lines_of_a_thin_object_pass_if_it_is_off_centre_or_a_setting_says_so(replay):
    centred, aside = (np.exp(-(mri_scan.X / 10) ** 4) * (mri_scan.Y == row) for row in (0, 5))
    assert error(replay(CARTESIAN, lines(aside))[0], truth(aside)) < EXACT
    assert "spoke_order=none" in replay(CARTESIAN, lines(centred), status=1)[1]
    assert error(replay(CARTESIAN, lines(centred), "--set", "spoke_order=none")[0], truth(centred)) < EXACT


def test_lines_that_repeat_for_no_stated_reason_are_refused(replay):
    frame = [*LINES[:-1], LINES[-1].edited(flags=LAST_IN_SLICE)]
    for xml, readouts in (CARTESIAN, 2 * LINES), (header("cartesian", limits=limit("average", 2, 0)), 2 * frame):
        said = replay(xml, readouts, status=1)[1]
        assert "spokes_per_frame" in said and "repeated_lines=average" in said
        assert error(replay(xml, readouts, "--set", "repeated_lines=average")[0], truth()) < EXACT
        assert error(replay(xml, readouts, "--set", f"spokes_per_frame={N}")[0], np.array(2 * [truth()])) < EXACT
