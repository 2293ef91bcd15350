"""Spirals with off-resonance and with imperfect gradients, by direct sums over the pixels."""
import functools
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mri_scan
from mri_scan import FOV_MM, LAST_IN_SLICE, REVERSE, Readout
from raw_files import read_images, tactus, write_cfl
from service import DEVICES, wait_for

N, SAMPLES, DWELL_US = 48, 400, 12
Y, X = (np.indices((N, N)) - N // 2) / N
TIMES_S = np.arange(SAMPLES) * DWELL_US * 1e-6
COILS = np.array([np.exp((X * np.cos(angle) + Y * np.sin(angle)) * (1.5 + 2j) + 1j * angle) for angle in range(6)])
INSIDE = np.hypot(X / 0.42, Y / 0.36) < 1
FIELD = 40 + 300 * X + 130 * np.sin(7 * Y) + 80 * np.exp(-((X + 0.1) ** 2 + (Y - 0.1) ** 2) / 0.01)
SHIFTED = dict(position=(0, 0, 40))


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def body(frame=0):
    """It has texture, and a spot that moves."""
    def spot(x, y, a, b):
        return np.exp(-np.hypot((X - x) / a, (Y - y) / b) ** 8)

    texture = 1 + 0.3 * np.sin(45 * X + 9 * Y) * np.cos(38 * Y)
    tissue = spot(0, 0, 0.38, 0.32) * (texture - 0.8 * spot(-0.15, 0, 0.06, 0.12))
    return tissue + spot(0.1 + frame / 200, 0, 0.05, 0.05)


def spiral(arms=range(6)):
    """Six arms sample k-space fully. They start from rest, as real gradients do."""
    along = np.linspace(0, 1, SAMPLES)
    along = along ** 2 / (along ** 1.3 + 0.03) * 1.03
    return 0.499 * N * along * np.exp(2j * np.pi * (N / 2 * along + np.array(arms)[:, None]) / 6)


def measure(image, k, field):
    along_x, along_y = (np.exp(-2j * np.pi * part[..., None] * X[0]).astype("c8") for part in (k.real, k.imag))
    off = np.exp((-2j * np.pi * TIMES_S[:, None, None] * (field + 0 * X)).astype("c8"))
    waves = (off * along_x[..., None, :] * along_y[..., None]).reshape(*k.shape, -1)
    return (waves @ (image * COILS).reshape(len(COILS), -1).T.astype("c8")).transpose(0, 2, 1) / N ** 2


def frame(data, k, seed=0, **fields):
    noise = np.random.default_rng(seed).normal(size=(*data.shape, 2)) @ [1, 1j]
    data = data + 0.05 * np.sqrt(np.mean(abs(data) ** 2) / 2) * noise
    return [Readout(data[arm], k[arm], {"sample_time_us": DWELL_US, "flags": LAST_IN_SLICE * (arm == len(k) - 1),
                                        "kspace_encode_step_1": arm, **fields}) for arm in range(len(k))]


@functools.cache
def still(sign=1):
    return measure(body(), spiral(), sign * FIELD)


def movie(data, count=2, **fields):
    return [one for number in range(count) for one in frame(data, spiral(), number, repetition=number, **fields)]


def write(readouts, more="", limits="", label="spiral"):
    xml = mri_scan.header(label, (N, N, 1), (FOV_MM, FOV_MM), (N, N, 1), limits)
    return mri_scan.write("scan.h5", xml.replace("</encoding>", "</encoding>" + more), readouts, 1 / N)


def run(*words, status=0, **settings):
    for key, value in settings.items():
        if isinstance(value, np.ndarray):
            np.save(f"{key}.npy", value)
            value = f"{key}.npy"
        words += ("--set", f"{key}={value}")
    said = tactus("replay", *words, "-o", "out.h5", "--report", "report.json", "--devices", DEVICES, status=status)
    return said if status else read_images("out.h5")


def series():
    return json.loads(Path("report.json").read_text())["series"]


def error(image, frame=0):
    truth = body(frame) * np.linalg.norm(COILS, axis=0)
    return np.linalg.norm(abs(image) - truth) / np.linalg.norm(truth)


def limit(counter, most):
    return f"<{counter}><minimum>0</minimum><maximum>{most}</maximum><center>0</center></{counter}>"


@pytest.mark.parametrize("arms_per_frame", [6, 2])
def test_a_map_restores_a_moving_scan(arms_per_frame):
    def last_error(field, **settings):
        turns = 6 // arms_per_frame
        ks = [spiral(range(number % turns, 6, turns)) for number in range(2 + 2 * turns)]
        scan = write([one for number, k in enumerate(ks)
                      for one in frame(measure(body(number), k, field), k, number, repetition=number)])
        return error(run(scan, **settings)[-1], len(ks) - 1)

    assert last_error(FIELD, field_map=FIELD.astype("f4")) < 1.1 * last_error(0) < 0.7 * last_error(FIELD)


@pytest.mark.parametrize("is_fat", [np.hypot(X / 0.38, Y / 0.32) > 0.8, np.sin(30 * X) * np.sin(27 * Y) > 0.6],
                         ids=["a layer", "islets"])
def test_fat_beside_water_is_restored_and_stays_so(is_fat):
    field = -430.0 * (is_fat & INSIDE)
    images = run(write(movie(measure(body(), spiral(), field), 10)), field_map=field)
    assert error(images[-1]) < min(error(images[1]), 1.5 * error(run(write(movie(still(0))))[-1]))


@pytest.mark.parametrize("fat_hz, noise_hz", [(0, 20), (-430, 10)])
def test_a_map_may_be_noisy_in_the_tissue(fat_hz, noise_hz):
    field = 0.4 * FIELD + fat_hz * (np.hypot(X / 0.42, Y / 0.36) > 0.82)
    draw = np.random.default_rng(4)
    given = np.where(INSIDE, draw.normal(field, noise_hz), draw.uniform(-500, 500, X.shape))
    scan = write(movie(measure(body(), spiral(), field)))
    assert error(run(scan, field_map=given)[-1]) < 1.4 * error(run(scan, field_map=field)[-1])


def test_a_peak_in_a_coarse_map_is_no_noise():
    run(write(movie(still(), 1)), field_map=300 * np.exp(-(X ** 2 + Y ** 2) / 0.005)[::2, ::2] + 20 * X[::2, ::2])
    assert series()[0]["field_range_hz"][1] == pytest.approx(300, abs=5)


def test_the_phase_is_that_of_the_first_sample_even_if_it_is_discarded():
    def last(data, **settings):
        images = run(write(movie(data, discard_pre=5)), output="complex", **settings)
        return (images["real"] + 1j * images["imag"])[-1]

    turn = last(measure(body(), spiral(), FIELD + 2000), field_map=FIELD + 2000) * last(still(0)).conj()
    assert abs(np.angle(turn.sum())) < 0.1  # The discarded samples take 0.8 rad.


@pytest.mark.parametrize("saved", [FIELD, np.asfortranarray(FIELD), FIELD.astype(">f4"), FIELD[None], FIELD[..., None]],
                         ids=["float64", "Fortran", "big-endian", "one slice", "slice last"])
def test_the_way_of_saving_a_map_does_not_matter(saved):
    scan = write(movie(still()))
    assert_array_equal(run(scan, field_map=saved), run(scan, field_map=FIELD.astype("f4")))


@pytest.mark.parametrize("given", [
    np.where(INSIDE, FIELD, np.nan), np.where(INSIDE, FIELD, np.inf), np.where(INSIDE, FIELD, -9999),
    np.where(INSIDE, FIELD, np.random.default_rng(1).uniform(-2000, 2000, X.shape)),
    np.where(INSIDE, FIELD, np.random.default_rng(2).uniform(-400, 400, X.shape)),
    FIELD[::2, ::2], np.kron(FIELD, np.ones((2, 2))), FIELD.round().astype("i2"), FIELD.astype("f2")],
    ids=["NaN", "infinite", "marked", "wild", "noisy", "coarse", "fine", "int16", "float16"])
def test_air_and_resolution_cost_neither_quality_nor_segments(given):
    scan = write(movie(still()))
    clean, segments = error(run(scan, field_map=FIELD)[-1]), series()[0]["time_segments"]
    assert error(run(scan, field_map=given)[-1]) < 1.15 * clean
    assert series()[0]["time_segments"] <= segments + 1


def test_a_mask_of_zeros_may_cut_off_the_rim():
    scan = write(movie(still()))
    tight = np.where(np.hypot(X / 0.33, Y / 0.27) < 1, FIELD, 0)
    assert error(run(scan, field_map=tight)[-1]) < 1.2 * error(run(scan, field_map=FIELD)[-1])


def test_zeros_around_a_varying_disc_are_kept_if_the_tissue_there_has_no_offset():
    field = np.where(np.hypot(X, Y) < 0.18, 200 + 300 * X + 200 * Y, 0)
    scan = write(movie(measure(body(), spiral(), field)))
    # An offset of a millihertz is no mask.
    assert error(run(scan, field_map=field)[-1]) < 1.1 * error(run(scan, field_map=field + 0.001)[-1])
    assert error(read_images("out.h5")[-1]) < 0.7 * error(run(scan)[-1])


def test_a_thin_layer_of_fat_is_no_noise():
    run(write(movie(still(), 1)), field_map=np.where(abs(np.hypot(X, Y) - 0.3) < 1 / N, -220.0, 0))
    assert series()[0]["field_range_hz"] == [-220, 0]


def test_a_small_disturbance_keeps_the_zeros_around_it():
    run(write(movie(still(), 1)), field_map=np.where(np.hypot(X, Y) < 0.1, 100 + 50 * X, 0))
    assert series()[0]["field_range_hz"][0] == 0


def test_each_slice_has_its_map():
    scan = write(movie(still()) + movie(still(-1), slice=1, **SHIFTED), limits=limit("slice", 1))
    images = run(scan, field_map=np.asfortranarray([FIELD, -FIELD]))
    assert max(map(error, images[1::2])) < 0.7 * error(run(scan)[1])
    assert "field maps for 1 slice, but the scan has 2" in run(scan, field_map=FIELD, status=1)


def test_a_uniform_map_needs_no_segments():
    image = run(write(movie(measure(body(), spiral(), 150))), field_map=np.full((N, N), 150.0))[-1]
    assert series()[0]["time_segments"] == 0 and error(image) < 1.1 * error(run(write(movie(still(0))))[-1])


def test_bart_arrays_need_the_dwell_time():
    k = spiral().T
    words = (write_cfl(Path("ksp.cfl"), still().transpose(2, 0, 1)[None]), "--trajectory",
             write_cfl(Path("traj.cfl"), np.array([k.real, k.imag, 0 * k.real])))
    assert "set dwell_time_us" in run(*words, field_map=FIELD, status=1)
    assert error(run(*words, field_map=FIELD, dwell_time_us=DWELL_US)) < 0.7 * error(run(*words))


def test_a_segmented_cine_keeps_its_dwell_time():
    arms = frame(still(), spiral())
    scan = write([one.edited(phase=phase, segment=beat, flags=0) for beat in range(3) for phase in range(2)
                  for one in arms[2 * beat:2 * beat + 2]])
    assert error(run(scan, cine="segmented", field_map=FIELD)[-1]) < 0.7 * error(run(scan, cine="segmented")[-1])


def pieces():
    return [one.edited(part, flags=0) for one in movie(still(), 1) for part in (np.s_[:200], np.s_[200:])]


def lines():
    return [Readout(still()[0, :, :N], N * X[0] + 1j * line, {}) for line in range(-20, 20)]


@pytest.mark.parametrize("readouts, settings, cause", [
    (lambda: movie(still()), dict(field_map=4000 * X), "the limit is 14"),
    (lambda: movie(still()), dict(field_map=FIELD[:, ::2]), "is 48 x 24"),
    (lambda: movie(still()), dict(field_map=np.array([FIELD, -FIELD])), "for 2 slices, but the scan has 1"),
    (lambda: movie(still()), dict(field_map=FIELD + 0j), "is complex"),
    (lambda: movie(still()), dict(field_map=FIELD * np.nan), "nothing but NaN"),
    (lambda: movie(still()), dict(field_map=FIELD.astype(str)), "no plain numbers"),
    (lambda: movie(still()), dict(field_map="scan.h5"), "no .npy file"),
    (lambda: movie(still()), dict(field_map="echoes"), "no two different echo times"),
    (lambda: movie(still(), 3), dict(field_map="echoes", echo_spacing_ms=1), "contrast counter"),
    (lambda: movie(still(), 1) + frame(still(), spiral(), repetition=1, **SHIFTED), dict(field_map=FIELD), "has moved"),
    (lambda: [one.edited(sample_time_us=5 + index) for index, one in enumerate(movie(still(), 1))],
     dict(field_map=FIELD), "one timing"),
    (pieces, dict(field_map=FIELD), "in pieces"),
    (lines, dict(field_map=FIELD), "as in EPI"),
    (lambda: [one.edited(flags=REVERSE) for one in mri_scan.spokes()],
     dict(field_map=FIELD, spoke_order="golden", readout_oversampling=2), "reversed"),
    (lambda: movie(still()), dict(gradient_response=np.ones((9, 4))), "four complex columns"),
    (lambda: movie(still()), dict(gradient_response=np.c_[np.arange(50), np.ones((50, 3), complex)]), "in Hz"),
    (lambda: movie(still()), dict(gradient_response=np.c_[np.arange(0, 1e4, 200), np.full((50, 3), 9j)]), "ideal one")])
def test_what_cannot_be_corrected_is_refused(readouts, settings, cause):
    assert cause in run(write(readouts()), status=1, **settings)


def test_other_methods_and_cut_files_are_refused():
    assert "gridding cannot" in run(write(movie(still())), "--protocol", "gridding", field_map=FIELD, status=2)
    assert "flow takes only one" in run("scan.h5", "--protocol", "flow", field_map="echoes", status=1)
    cartesian = mri_scan.write("lines.h5", mri_scan.header("cartesian"), mri_scan.lines())
    assert "Cartesian or EPI" in run(cartesian, field_map=FIELD, status=1)
    for length in 5, 40, 1000:
        Path("cut.npy").write_bytes(Path("field_map.npy").read_bytes()[:length])
        assert "cut.npy: is" in run("scan.h5", field_map="cut.npy", status=1)


def echoes(times_ms, frames, in_turn, sign=1, first=0, offset_hz=0, image=None, **fields):
    """Each frame has all echoes, or else the echoes take turns."""
    field, image = sign * FIELD + offset_hz, body() if image is None else image
    data = [measure(image * np.exp(-2e-3j * np.pi * field * ms), spiral(), field) for ms in times_ms]
    return [one for number in range(first, first + frames) for echo in range(len(times_ms))
            for one in frame(data[echo], spiral(), 10 * number + echo, contrast=echo,
                             repetition=len(times_ms) * number + echo if in_turn else number, **fields)]


def write_echoes(readouts, times_ms):
    times = "".join(f"<TE>{ms}</TE>" for ms in times_ms)
    return write(readouts, f"<sequenceParameters>{times}</sequenceParameters>", limit("contrast", len(times_ms) - 1))


@pytest.mark.parametrize("times_ms, in_turn, settings", [
    ([1, 2], True, {}), ([1, 6.5, 12], False, {}), ([2.5, 1], True, {"lookahead_frames": 1})],
    ids=["alternating", "a train whose phase wraps", "look-ahead"])
def test_echoes_give_the_map(times_ms, in_turn, settings):
    scan = write_echoes(echoes(times_ms, 6, in_turn), times_ms)
    known = run(scan, field_map=FIELD, **settings)[-len(times_ms):]
    found = run(scan, field_map="echoes", **settings)[-len(times_ms):]
    assert max(map(error, found)) < 1.2 * max(map(error, known))


@pytest.mark.parametrize("times_ms, offset_hz", [([1, 2], 0), ([1, 2], 700), ([1, 6.5], 150), ([6.5, 1], -420)])
def test_a_single_frame_is_corrected_though_its_mean_phase_wraps(times_ms, offset_hz):
    scan = write_echoes(echoes(times_ms, 1, False, offset_hz=offset_hz), times_ms)
    known = max(map(error, run(scan, field_map=FIELD + offset_hz)))
    for settings in {}, {"field_mean_hz": offset_hz + 50}:
        assert max(map(error, run(scan, field_map="echoes", **settings))) < 1.25 * known
        assert series()[0]["field_mean_hz"] == pytest.approx(FIELD[INSIDE].mean() + offset_hz, abs=25)


def test_a_mean_field_that_the_image_does_not_tell_is_refused():
    speckle = np.random.default_rng(3).normal(size=(N, N, 2)) @ [1, 1j] + 12 * np.exp(-(X ** 2 + Y ** 2) / 0.004)
    scan = write_echoes(echoes([1, 6.5], 1, False, 0, image=speckle), [1, 6.5])
    assert "set field_mean_hz" in run(scan, field_map="echoes", status=1)
    assert len(run(scan, field_map="echoes", field_mean_hz=0)) == 2


def test_the_first_echoes_are_those_with_a_signal_and_the_service_agrees(serve):
    readouts = echoes([1, 2], 3, False, offset_hz=600)
    noise = np.random.default_rng(5).normal(size=(12, 6, SAMPLES, 2)) @ [1e-5, 1e-5j]
    readouts[:12] = [Readout(values, one.k, one.fields) for one, values in zip(readouts, noise)]
    # The scan ends in another plane, before that has had its second echo.
    scan = write_echoes(readouts + echoes([1, 2], 1, False, first=3, **SHIFTED)[:6], [1, 2])
    images = run(scan, field_map="echoes")
    assert len(images) == 6 and "frames skipped" in Path("report.json").read_text()
    assert max(map(error, images[2:])) < 1.3 * error(run(write(movie(still(), 1)), field_map=FIELD)[0])
    write_echoes(readouts, [1, 2])
    tactus("send", "scan.h5", "--to", serve().ingest, "--set", "overrun=wait", "--set", "field_map=echoes", "-o",
           "sent.h5")
    assert_array_equal(read_images("sent.h5"), images)


def test_the_map_from_echoes_is_causal_and_begins_anew_in_another_plane():
    early = echoes([1, 2], 3, False)
    images = run(write_echoes(early + echoes([1, 2], 4, False, -1, 3, **SHIFTED), [1, 2]), field_map="echoes")
    assert max(map(error, images[6:])) < 1.3 * max(map(error, images[:6]))
    assert_array_equal(run(write_echoes(early, [1, 2]), field_map="echoes"), images[:6])


def gains(hertz):
    """Each gradient has a delay of its own, and eddy currents."""
    turns = 2j * np.pi * hertz[:, None]
    return np.exp(-turns * [4e-6, 22e-6, -14e-6]) * (1 - [0.02, 0.01, 0.04] * turns * 2e-4 / (1 + turns * 2e-4))


RESPONSE = np.c_[(hertz := np.arange(-2000, 2000) * 25.0), gains(hertz)]


def played(k, read, phase):
    """The directions are in the gradients' coordinates. The gradients go on after the readout."""
    steps = np.pad(np.diff(k, prepend=0), ((0, 0), (0, 100)), "edge")[..., None]
    spectra = np.fft.rfft(steps.real * read + steps.imag * phase, 4096, axis=1)
    path = np.fft.irfft(spectra * gains(np.fft.rfftfreq(4096, DWELL_US * 1e-6)), axis=1)
    return np.roll(path, 50, 1).cumsum(1)[:, 50:50 + SAMPLES] @ np.add(read, np.multiply(1j, phase))


@pytest.mark.parametrize("position, axes", [
    ("HFS", np.diag([1, -1, -1])), ("FFDL", [[0, 1, 0], [-1, 0, 0], [0, 0, 1]])])
def test_the_response_follows_the_plane_and_the_patient(position, axes):
    readouts = []
    for number, degrees in enumerate([0, 0, 60, 72, 84, 84]):  # a jump, and then a drift
        read, phase = (1, 0, 0), (0, np.cos(np.radians(degrees)), np.sin(np.radians(degrees)))
        k = spiral() * np.exp(0.4j * number)
        readouts += frame(measure(body(), played(k, np.dot(axes, read), np.dot(axes, phase)), 0), k, number,
                          repetition=number, read_dir=read, phase_dir=phase)
    scan = write(readouts, f"<measurementInformation><patientPosition>{position}</patientPosition>"
                           "</measurementInformation>")
    nominal, corrected = (np.array([*map(error, run(scan, gradient_response=given))]) for given in ("none", RESPONSE))
    ideal = error(run(write(movie(still(0))))[-1])
    assert max(corrected[[1, 5]]) < 1.2 * ideal < 0.75 * min(nominal)


def test_delays_are_added_to_the_response_but_not_estimated():
    k = np.exp(2j * np.pi * np.arange(41)[:, None] / 41) * (np.arange(SAMPLES) - SAMPLES / 2) * N / SAMPLES
    scan = write(frame(measure(body(), k - 3 * (k[:, 1:2] - k[:, :1]), 0), k), label="radial")
    expected = run(scan, gradient_delay="-3,-3,0")
    for samples, delay in (3, "auto"), (1, "-2,-2,0"):
        response = np.c_[hertz, np.exp(-2e-6j * np.pi * hertz * DWELL_US * samples)[:, None].repeat(3, 1)]
        found = run(scan, gradient_response=response, gradient_delay=delay)
        assert_allclose(found, expected, atol=0.01 * expected.max())


def test_a_batch_is_redone_for_a_new_map():
    def is_redone():
        return "done already" not in tactus("batch", "scan.h5", "-o", "out", "--local", "--", "replay", "{}", "-o",
                                            "{out}/a.h5", "--devices", "cpu", "--set", "field_map=map.npy")

    write(movie(still(), 1))
    for sign in 1, -1:
        np.save("map.npy", sign * FIELD)
        assert is_redone() and not is_redone()


def test_the_service_takes_the_files_by_name_and_records_them(serve, tmp_path):
    expected = run(write(movie(still())), field_map=FIELD, gradient_response=RESPONSE)
    service = serve("--record", tmp_path / "recorded")
    (held := service.folder / "calibrations").mkdir(exist_ok=True)
    for name in "field_map.npy", "gradient_response.npy":
        Path(name).rename(held / name)
    named = ("--set", "field_map=field_map", "--set", "gradient_response=gradient_response.npy")
    send = ("send", "scan.h5", "--to", service.ingest, "--set", "overrun=wait")
    tactus(*send, *named, "-o", "sent.h5")
    tactus("replay", "scan.h5", "--server", service.url, *named, "-o", "job.h5")
    recording, = (tmp_path / "recorded").glob("*.mrd")
    wait_for(lambda: service.api("scans/1")["recording"]["state"] == "complete")
    assert "no path" in tactus(*send, "--set", f"field_map={held}/field_map.npy", status=1)
    (held / "field_map.npy").unlink()
    for images in read_images("sent.h5"), read_images("job.h5"), run(recording):
        assert_array_equal(images, expected)
