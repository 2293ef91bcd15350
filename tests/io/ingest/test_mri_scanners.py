"""Scans as the vendors run them, of a textured object with 5% noise: orientation, EPI and segmented cines."""
import numpy as np
import pydicom
import pytest
from scipy.ndimage import gaussian_filter

import mri_scan
from mri_scan import (BODY, CALIBRATION, FOV_MM, LAST_IN_SLICE, N, PIXELS, REVERSE, X, Y, blob, error, header, measure,
                      truth)
from raw_files import read_images, tactus
from service import DEVICES

NAVIGATOR = 1 << 23 | 1 << 22 | 1 << 27  # Siemens' phase correction readouts are navigators and feedback too
TEXTURED = BODY * (1 + 1.5 * gaussian_filter(np.random.default_rng(1).normal(size=BODY.shape), 1.2))
SIGNAL_RMS = np.sqrt(np.mean([abs(line.data) ** 2 for line in mri_scan.lines(TEXTURED)]))
NOISE_FLOOR = 0.05  # a little above the error that the noise alone leaves
SIEMENS = "<acquisitionSystemInformation><systemVendor>{}</systemVendor></acquisitionSystemInformation><encoding>"


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Adds the noise. Returns the images as [image, y, x], or the message of a refusal."""
    monkeypatch.chdir(tmp_path)

    def run(xml, readouts, *settings, flags=(), unit=None, status=0):
        random, level = np.random.default_rng(2), 0.05 * SIGNAL_RMS / np.sqrt(2)
        noisy = [mri_scan.Readout(one.data + level * random.normal(size=(*one.data.shape, 2)) @ [1, 1j], one.k,
                                  one.fields) for one in readouts]
        said = tactus("replay", mri_scan.write("scan.h5", xml, noisy, unit), "-o", "out.h5", "--devices", DEVICES,
                      *flags, *(word for setting in settings for word in ("--set", setting)), status=status)
        return said if status else read_images("out.h5").reshape(-1, N, N)

    return run


def limits(**maxima):
    return "".join(f"<{name}><minimum>0</minimum><maximum>{maximum}</maximum><center>0</center></{name}>"
                   for name, maximum in maxima.items())


def of_vendor(xml, vendor="SIEMENS"):
    return xml.replace("<encoding>", SIEMENS.format(vendor))


def in_encoding(xml, elements):
    return xml.replace("</encoding>", elements + "</encoding>")


def with_siemens_sign(readouts, body):
    return [measure(-one.k, body, **one.fields) for one in readouts]


def along_x_and_y(image, name="out.h5"):
    """A transverse image with its rows along +x and its columns along +y, by what its header says."""
    head = read_images(name, "header")
    assert np.cross(head["read_dir"], head["phase_dir"]) == pytest.approx(head["slice_dir"])
    return image if head["read_dir"][0] > 0 else np.roll(image[::-1, ::-1], 1, (0, 1))


@pytest.mark.parametrize("vendor", ["SIEMENS", "Siemens Healthineers", " siemens "])
def test_siemens_pixels_lie_where_their_header_says(replay, vendor):
    readouts = with_siemens_sign(mri_scan.lines(), TEXTURED)
    image, = replay(of_vendor(header("cartesian"), vendor), readouts, flags=("-o", "out.dcm"))
    assert error(along_x_and_y(image), truth(TEXTURED)) < NOISE_FLOOR
    dicom = pydicom.dcmread("out.dcm")
    frame, = dicom.PerFrameFunctionalGroupsSequence
    row, column = np.reshape(frame.PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3)) * FOV_MM / N
    y, x = np.unravel_index(gaussian_filter(dicom.pixel_array.astype(float), 1).argmax(), (N, N))
    wanted = np.unravel_index(gaussian_filter(truth(TEXTURED), 1).argmax(), (N, N))[::-1]
    found_mm = frame.PlanePositionSequence[0].ImagePositionPatient + x * row + y * column
    assert found_mm[:2] == pytest.approx((np.array(wanted) - N // 2) * FOV_MM / N)


def test_siemens_phase_is_that_of_the_scanners_forward_transform(replay):
    readouts = [one.edited(repetition=frame) for frame in range(2)
                for one in with_siemens_sign(mri_scan.lines(), TEXTURED * np.exp(0.5j * frame))]
    replay(of_vendor(header("cartesian")), readouts, "output=complex")
    first, second = read_images("out.h5").view("<c8")
    assert np.angle(np.vdot(first, second)) == pytest.approx(0.5, abs=0.05)


def test_only_positions_that_tactus_makes_take_the_siemens_sign_and_a_setting_overrules_it(replay):
    spokes, lines = mri_scan.spokes(TEXTURED), mri_scan.lines(TEXTURED)
    for xml, readouts, unit, settings in (
            (of_vendor(header("radial")), spokes, 1 / N, ()),
            (of_vendor(header("radial")), with_siemens_sign(spokes, TEXTURED), None, ["spoke_order=golden"]),
            (of_vendor(header("cartesian")), lines, None, ["kspace_sign=standard"]),
            (of_vendor(header("cartesian"), "Philips"), lines, None, ()),
            (header("cartesian"), with_siemens_sign(lines, TEXTURED), None, ["kspace_sign=siemens"])):
        assert error(along_x_and_y(replay(xml, readouts, *settings, unit=unit)[0]), truth(TEXTURED)) < 0.08


def test_a_converted_siemens_scan_is_turned_once(replay):
    replay(of_vendor(header("cartesian")), with_siemens_sign(mri_scan.lines(), TEXTURED))
    tactus("convert", "scan.h5", "-o", "scan.mrd", "--strip-patient-data")
    tactus("replay", "scan.mrd", "-o", "again.h5", "--devices", DEVICES)
    assert error(along_x_and_y(read_images("again.h5"), "again.h5"), truth(TEXTURED)) < NOISE_FLOOR


TRAPEZOID = {"rampUpTime": 120, "flatTopTime": 100, "rampDownTime": 120, "acqDelayTime": 10, "numSamples": 2 * N,
             "dwellTime": 5}
FLAT = {"numSamples": 2 * N, "dwellTime": 5}


def described(xml, timing, identifier="ConventionalEPI"):
    parameters = "".join(f"<userParameterLong><name>{name}</name><value>{value}</value></userParameterLong>"
                         for name, value in timing.items())
    return in_encoding(xml, f"<trajectoryDescription><identifier>{identifier}</identifier>{parameters}"
                            "</trajectoryDescription>")


def path(timing, delay_samples):
    """The kx of a forward line whose gradient is late, and the largest step between its samples."""
    if timing is FLAT:
        return (PIXELS - delay_samples) / 2, 0.5
    corners = np.cumsum([0, timing["rampUpTime"], timing["flatTopTime"], timing["rampDownTime"]])
    times = np.linspace(0, corners[-1], 20001)
    area = np.cumsum(np.interp(times, corners, [0, 1, 1, 0])) * times[1]

    def area_at(samples):
        return np.interp(timing["acqDelayTime"] + samples * timing["dwellTime"], times, area) - area[-1] / 2

    scale = N / (area_at(2 * N) - area_at(0))
    return scale * area_at(np.arange(2 * N) + 0.5 - delay_samples), scale * timing["dwellTime"]


def shot(numbers, delay=0.8, phase=0.4, timing=FLAT, navigators=3, drift=0, off_centre=None, **fields):
    """Navigators, then lines, in turns forward and reversed. Off resonance, each navigator gains `drift` rad."""
    kx, step = path(timing, delay)

    def echo(number, is_reversed, flags=0, gain=1):
        sign = -1 if is_reversed else 1
        k = sign * kx - 0.5 * (is_reversed and timing is FLAT) + 1j * (number - N // 2)
        gain = gain * np.exp(1j * sign * phase)
        if off_centre is not None:  # Siemens: the other sign, and one receiver frequency for the whole line
            k, gain = -k, gain * np.exp(2j * np.pi * off_centre * sign * (kx - step * PIXELS))
        return measure(k, TEXTURED, kspace_encode_step_1=number, flags=flags | REVERSE * is_reversed,
                       **{"segment": is_reversed, **fields}).edited(gain=gain)

    return ([echo(N // 2, 1 - place % 2, NAVIGATOR, np.exp(1j * drift * (place - 1))) for place in range(navigators)]
            + [echo(number, place % 2) for place, number in enumerate(numbers)])


ALL = range(N)
CARTESIAN, EPI = header("cartesian"), header("epi", (N, N, 1), (FOV_MM, FOV_MM))
EVEN, ODD = shot(ALL[::2], segment=0), [one.edited(gain=1j) for one in shot(ALL[1::2], -0.5, 1, segment=1)]
EPI_FORMS = {
    "labelled Cartesian": (CARTESIAN, shot(ALL)),
    "a large delay, and a phase that wraps": (described(EPI, FLAT), shot(ALL, -2.6, 1.6)),
    "four navigators off resonance": (CARTESIAN, shot(ALL, navigators=4, drift=0.6)),
    "ramps": (described(EPI, TRAPEZOID), shot(ALL, timing=TRAPEZOID)),
    "ramps under a Cartesian label": (described(CARTESIAN, TRAPEZOID), shot(ALL, timing=TRAPEZOID)),
    "ramps without navigators or a ghost": (described(EPI, TRAPEZOID), shot(ALL, 0, 0, TRAPEZOID, navigators=0)),
    "two shots that differ": (CARTESIAN, EVEN + ODD),
    "two shots whose navigators come first": (CARTESIAN, EVEN[:3] + ODD[:3] + EVEN[3:] + ODD[3:]),
    "slices and frames that differ": (CARTESIAN, [
        one for frame in range(2) for pair in zip(*(
            shot(ALL, frame - 0.7 * number, number - 0.4 * frame, slice=number, repetition=frame)
            for number in range(2))) for one in pair]),
}


@pytest.mark.parametrize("form", EPI_FORMS)
def test_epi_gives_the_object_without_a_ghost(replay, form):
    for image in replay(*EPI_FORMS[form]):
        assert error(image, truth(TEXTURED)) < NOISE_FLOOR
    assert error(replay(*EPI_FORMS[form], "epi_correction=off")[-1], truth(TEXTURED)) > 2 * NOISE_FLOOR


def test_siemens_epi_off_centre_keeps_its_ramps_in_place(replay):
    readouts = shot(ALL, timing=TRAPEZOID, off_centre=0.2, position=(0.2 * FOV_MM, 0, 0))
    image, = replay(of_vendor(described(EPI, TRAPEZOID)), readouts)
    assert error(along_x_and_y(image), truth(TEXTURED)) < NOISE_FLOOR


def test_epi_that_cannot_be_corrected_is_refused(replay):
    for readouts in shot(ALL, navigators=0), shot(ALL, 0, 0.06, navigators=1), shot(ALL[::2], navigators=0):
        assert "EPI" in replay(CARTESIAN, readouts, status=1)
    for wrong in {"numSamples": N}, {"flatTopTime": 0}, {"rampUpTime": -5}, {"dwellTime": "1e300"}:
        assert "ramp sampling" in replay(described(EPI, TRAPEZOID | wrong), shot(ALL), status=1)


def test_epi_without_reverse_flags_is_searched_for_a_ghost(replay):
    def unflagged(readouts, turns):
        return [one.edited(slice(None, None, -1 if turns and one.fields["flags"] else 1), flags=0) for one in readouts]

    xml, ghosted, clean = header("epi"), shot(ALL, navigators=0), shot(ALL, 0, 0, navigators=0)
    for readouts in unflagged(ghosted, True), unflagged(ghosted, False), unflagged(clean, False):
        assert "epi_correction=off" in replay(xml, readouts, status=1)
    assert error(replay(xml, unflagged(clean, True))[0], truth(TEXTURED)) < NOISE_FLOOR


@pytest.mark.parametrize("label, timing, kept_flags, knows_delay", [
    ("epi", FLAT, ~0, False), ("epi", FLAT, ~0, True), ("other", TRAPEZOID, ~REVERSE, False)])
def test_epi_with_a_stored_trajectory_is_corrected_by_its_navigators(replay, label, timing, kept_flags, knows_delay):
    stated = shot(ALL, 0.8 * knows_delay, timing=timing)
    readouts = [mri_scan.Readout(one.data, path.k, one.fields).edited(flags=one.fields["flags"] & kept_flags)
                for one, path in zip(shot(ALL, timing=timing), stated)]
    xml = header(label, (N, N, 1), (FOV_MM, FOV_MM))
    assert error(replay(xml, readouts, unit=1 / N)[0], truth(TEXTURED)) < 0.08
    assert error(replay(xml, readouts, "epi_correction=off", unit=1 / N)[0], truth(TEXTURED)) > 0.16


@pytest.mark.parametrize("counter", [0, 1])
def test_averages_of_epi_are_aligned_in_phase(replay, counter):
    readouts = shot(ALL) + [one.edited(gain=np.exp(3j)) for one in shot(ALL, average=counter)]
    image, = replay(header("cartesian", limits=limits(average=1)), readouts)
    assert error(image, truth(TEXTURED)) < NOISE_FLOOR


def accelerated(xml, mode="separate"):
    return in_encoding(xml, "<parallelImaging><accelerationFactor><kspace_encoding_step_1>2</kspace_encoding_step_1>"
                            f"</accelerationFactor><calibrationMode>{mode}</calibrationMode></parallelImaging>")


def as_calibration(readouts):
    return [one.edited(flags=one.fields.get("flags", 0) | CALIBRATION) for one in readouts]


CENTRE, ALSO_IMAGING = range(6, 26), 1 << 20
GRADIENT_ECHOES = as_calibration(mri_scan.lines(TEXTURED)[6:26])
SHORT_ECHOES = [one.edited(slice(N // 2, -N // 2), center_sample=N // 2) for one in GRADIENT_ECHOES]
RAMPS, RAMPED = described(EPI, TRAPEZOID), shot(ALL[::2], timing=TRAPEZOID)
EARLY_EPI = as_calibration(shot(CENTRE, navigators=0))
REFERENCE_FORMS = {
    "lines that are imaging too": (accelerated(CARTESIAN), [
        line.edited(flags=(number in CENTRE) * (CALIBRATION if number % 2 else CALIBRATION | ALSO_IMAGING))
        for number, line in enumerate(mri_scan.lines(TEXTURED)) if number in CENTRE or number % 2 == 0]),
    "forward lines within the image's train": (accelerated(RAMPS), RAMPED[:3] + [
        one.edited(flags=one.fields["flags"] | CALIBRATION * (one.fields["kspace_encode_step_1"] % 2))
        for one in shot([0, 2, 4, *range(6, 27), 28, 30], timing=TRAPEZOID, navigators=0)]),
    "EPI before any navigators": (accelerated(CARTESIAN), EARLY_EPI + shot(ALL[::2])),
    "EPI before any navigators, in no stated mode": (accelerated(CARTESIAN, "other"), EARLY_EPI + shot(ALL[::2])),
    "EPI with ramps before any navigators": (
        accelerated(RAMPS), as_calibration(shot(CENTRE, timing=TRAPEZOID, navigators=0)) + RAMPED),
    "gradient echoes after navigators": (accelerated(RAMPS), RAMPED[:3] + GRADIENT_ECHOES + RAMPED[3:]),
    "short gradient echoes after navigators": (accelerated(RAMPS), RAMPED[:3] + SHORT_ECHOES + RAMPED),
    "short gradient echoes in no stated mode": (accelerated(RAMPS, "other"), SHORT_ECHOES + RAMPED),
    "gradient echoes before each frame": (accelerated(RAMPS), [
        one.edited(repetition=frame) for frame in range(2) for one in GRADIENT_ECHOES + RAMPED]),
}


@pytest.mark.parametrize("form", REFERENCE_FORMS)
def test_a_reference_scan_unfolds_the_image(replay, form):
    for image in replay(*REFERENCE_FORMS[form]):
        assert error(image, truth(TEXTURED)) < 0.1  # Unfolding four coils raises the noise to 0.08.


def test_methods_that_are_not_reconstructed_are_refused_by_name(replay):
    multiband = in_encoding(CARTESIAN, "<parallelImaging><multiband><spacing><dZ>0</dZ><dZ>40</dZ></spacing>"
                                       "<multiband_factor>2</multiband_factor></multiband></parallelImaging>")
    assert "wave" in replay(described(CARTESIAN, {}, "Wave-CAIPI"), mri_scan.lines(), status=1)
    assert "multiband" in replay(multiband, mri_scan.lines(), status=1)
    assert "multiband" in tactus("convert", "scan.h5", "-o", "scan.mrd", "--strip-patient-data") + tactus(
        "replay", "scan.mrd", "-o", "again.h5", "--devices", DEVICES, status=1)


def test_images_in_two_encoding_spaces_need_a_choice(replay):
    encoding = CARTESIAN[CARTESIAN.index("<encoding>"):CARTESIAN.index("</ismrmrdHeader>")]
    xml, bodies = CARTESIAN.replace(encoding, 2 * encoding), (TEXTURED, TEXTURED.T)
    readouts = [line.edited(encoding_space_ref=space) for space in range(2) for line in mri_scan.lines(bodies[space])]
    assert "encoding_space" in replay(xml, readouts, status=1)
    for space, body in enumerate(bodies):
        assert error(replay(xml, readouts, f"encoding_space={space}")[0], truth(body)) < NOISE_FLOOR


HEARTS = [TEXTURED + blob(-4, -4, 2 + 1.5 * phase) * np.cos(0.05 * (X + Y)) for phase in range(3)]
SPIRAL = [N / 2 * along * np.exp(2j * np.pi * (3 * along + arm / 8))
          for along in [np.linspace(0, 1, 256) ** 0.7] for arm in range(8)]
SPOKES = [spoke.k for spoke in mri_scan.spokes(count=56)]
LINES = [line.k for line in mri_scan.lines()]


def cine(paths, beats=4, flags=0, **fields):
    each = len(paths) // beats
    return [measure(paths[number], heart, kspace_encode_step_1=number, phase=phase, segment=beat,
                    flags=flags * (number == len(paths) - 1), **fields)
            for beat in range(beats) for phase, heart in enumerate(HEARTS)
            for number in range(beat * each, (beat + 1) * each)]


CINE_FORMS = {
    "lines, with averages": (header("cartesian", limits=limits(average=1, phase=2, segment=3)),
                             cine(LINES, flags=LAST_IN_SLICE) + cine(LINES, flags=LAST_IN_SLICE, average=1), None),
    "a line in each beat": (CARTESIAN, cine(LINES, N), None),
    "spokes": (header("radial"), cine(SPOKES), 1 / N),
    "spokes counted within each beat": (
        header("radial", limits=limits(kspace_encoding_step_1=13, phase=2, segment=3)),
        [one.edited(kspace_encode_step_1=place % 14) for place, one in enumerate(cine(SPOKES))], 1 / N),
    "spiral arms": (header("spiral"), cine(SPIRAL, flags=LAST_IN_SLICE), 1 / N),
    "spokes without a trajectory": (header("radial", limits=limits(kspace_encoding_step_1=55, phase=2, segment=3)),
                                    cine(SPOKES), None, "spoke_order=golden"),
}


@pytest.mark.parametrize("form", CINE_FORMS)
def test_a_segmented_cine_gives_an_image_for_each_phase(replay, form):
    xml, readouts, unit, *settings = CINE_FORMS[form]
    images = replay(xml, readouts, *settings, unit=unit)
    assert list(read_images("out.h5", "header")["phase"]) == [0, 1, 2]
    for image, heart in zip(images, HEARTS):
        assert error(image, truth(heart)) < 0.08


def test_the_service_drops_no_phase_of_a_segmented_cine(replay, serve):
    readouts = [line.edited(phase=phase, segment=beat) for beat in range(4) for phase in range(20)
                for line in mri_scan.lines()[8 * beat:8 * beat + 8]]
    images, service = replay(CARTESIAN, readouts), serve()
    for flags in (), ("--protocol", "cartesian"):
        tactus("send", "scan.h5", "--to", service.ingest, "--fps", 200, "-o", "sent.h5", *flags)
        assert len(images) == 20 and np.allclose(read_images("sent.h5"), images, rtol=1e-3, atol=1e-3 * images.max())
