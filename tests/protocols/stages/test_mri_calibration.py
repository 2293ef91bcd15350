"""The calibration is shared by a slice's encodings and follows the scan. Objects have texture and 5% noise."""
import json
import os
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import mri_scan
from mri_scan import BODY, CALIBRATION, FOV_MM, LAST_IN_SLICE, N, PIXELS, X, Y, blob, header
from raw_files import read_images, tactus
from service import DEVICES

TEXTURED = BODY * (1 + 1.5 * gaussian_filter(np.random.default_rng(1).normal(size=BODY.shape), 1.2))
SHOWN = np.s_[N // 2:-N // 2, N // 2:-N // 2]
TISSUE = BODY[SHOWN] > 0.35
GRADIENT_DELAYS = np.diag([0.7, -0.5, 0.2])
ANGLES = 2 * np.pi * np.arange(8) / 8
LOOPS = np.array([(20 * np.cos(angle), 20 * np.sin(angle), z) for z in (-24, -8, 8, 24) for angle in ANGLES])


def plane(z_mm=0, turn=0, tilt=0):
    turn, tilt = np.radians([turn, tilt])
    read, phase = np.array([np.cos(turn), np.sin(turn), 0]), np.array([-np.sin(turn), np.cos(turn), 0])
    phase = np.cos(tilt) * phase + np.sin(tilt) * np.array([0, 0, 1])
    return {"position": (0, 0, z_mm), "read_dir": read, "phase_dir": phase, "slice_dir": np.cross(read, phase)}


def coils_of(place, loops=LOOPS):
    """Rings of loops along the bore. Their phases wind, so that their strongest combination can have a zero."""
    points = X[..., None] * place["read_dir"] + Y[..., None] * place["phase_dir"]
    away = points + np.array(place["position"]) * N / FOV_MM - loops[:, None, None]
    return np.exp(-(away ** 2).sum(-1) / 300 + 1j * np.arctan2(away[..., 1], away[..., 0] + 1e-3))


RING = coils_of(plane(), 1.3 * LOOPS[:8] * (1, 1, 0))


def spokes(frame, count=11):
    return PIXELS / 2 * np.exp(2j * np.pi * (np.arange(count)[:, None] + frame % 5 / 5) / count)


def lines(numbers, samples=PIXELS):
    return samples / 2 + 1j * (np.array(numbers)[:, None] - N // 2)


def acquire(k, body, coils, true_k=None, gain=1, **fields):
    """A frame along `k`, which `true_k` may miss. The noise is that of the full signal."""
    true_k = k if true_k is None else true_k
    along_x, along_y = (np.exp(-2j * np.pi * np.outer(part, PIXELS) / N) for part in (true_k.real, true_k.imag))
    data = np.einsum("sy,cys->cs", along_y, (body * coils) @ along_x.T).reshape(-1, *k.shape) / N ** 2
    random = np.random.default_rng([fields.get(name, 0) for name in ("repetition", "set", "contrast")])
    level = 0.05 * np.linalg.norm(TEXTURED * coils) / np.sqrt(len(coils)) / N ** 2
    data = gain * data + level * (random.normal(size=(*data.shape, 2)) @ [1, 1j]) / np.sqrt(2)
    return [mri_scan.Readout(data[:, i], k[i], {
        "center_sample": int(abs(k[i].real).argmin()), "kspace_encode_step_1": int(k[i, 0].imag + N // 2) % N,
        "flags": LAST_IN_SLICE * (i == len(k) - 1), **fields}) for i in range(len(k))]


def steered(places, gains=None):
    readouts = []
    for frame, place in enumerate(places):
        axes, k = np.array([place["read_dir"], place["phase_dir"]]), spokes(frame)
        step = k[:, 1] - k[:, 0]
        shift = [1, 1j] @ (axes @ GRADIENT_DELAYS @ axes.T @ [step.real, step.imag])
        readouts += acquire(k, TEXTURED, coils_of(place), k + shift[:, None],
                            1 if gains is None else gains[frame], repetition=frame, **place)
    return readouts


def seen(body, coils):
    return (abs(body) * np.linalg.norm(coils, axis=0))[SHOWN]


def error(image, expected):
    """A wrong brightness counts too."""
    return np.linalg.norm(abs(image) - expected) / np.linalg.norm(expected)


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(readouts, *settings, label="radial", xml=None, flags=(), status=0):
        scan = mri_scan.write("scan.h5", xml or header(label), readouts, 1 / N if label == "radial" else None)
        said = tactus("replay", scan, "-o", "out.h5", "--report", "report.json", "--devices", DEVICES, *flags,
                      *(word for setting in settings for word in ("--set", setting)), status=status)
        if status:
            return said
        images = read_images("out.h5").reshape(-1, N, N)
        return SimpleNamespace(images=images["real"] + 1j * images["imag"] if images.dtype.names else images,
                               **json.loads((tmp_path / "report.json").read_text())["series"][0])

    return run


RADIAL = header("radial", (N, N, 1), (FOV_MM, FOV_MM))
FLOW = 0.3 + 0.02 * X + 2 * blob(4, 1, 4)


def two_sets(frames=5, label="radial", third=None):
    sets = [TEXTURED, TEXTURED * np.exp(1j * FLOW), *([] if third is None else [third])]
    return [readout for frame in range(frames) for together in zip(*(
        acquire(spokes(frame) if label == "radial" else lines(range(N)), body, RING, repetition=frame, set=number)
        for number, body in enumerate(sets))) for readout in together]


def phase_error(product, truth=FLOW):
    return abs(np.angle(gaussian_filter(product * np.exp(-1j * truth[SHOWN]), 1)))[TISSUE].max()


@pytest.mark.parametrize("protocol, label, more", [
    ("nlinv", "radial", ()), ("gridding", "radial", ()), ("cartesian", "cartesian", ()),
    ("nlinv", "radial", ("--devices", f"{DEVICES},{DEVICES}", "--set", "split=2"))])
def test_sets_differ_by_the_phase_of_the_object_everywhere(replay, protocol, label, more):
    scan = mri_scan.write("scan.h5", RADIAL if label == "radial" else header(label), two_sets(label=label),
                          1 / N if label == "radial" else None)
    tactus("replay", scan, "-o", "out.h5", "--protocol", protocol, "--set", "output=complex",
           *(more or ("--devices", DEVICES)))
    first, second = (image["real"] + 1j * image["imag"] for image in read_images("out.h5")[-2:])
    assert phase_error(second * first.conj()) < 0.1


JOINT = """version = 1
extends = "nlinv"
output = ["difference", "all"]

[stage.all]
kind = "encodings"
input = "image"

[stage.difference]
kind = "host"
code = "stages.so"
function = "against_first"
input = "all"
shape = ["width", "height"]
arguments = ["input", "output"]
"""


@pytest.fixture
def protocol(tmp_path):
    def write(text, folder=tmp_path):
        with open(os.environ["TEST_STAGES"], "rb") as library:
            (folder / "stages.so").write_bytes(library.read())
        (folder / "own.toml").write_text(text)
        return "--protocol", folder / "own.toml"

    return write


def test_a_stage_takes_all_images_of_a_frame(replay, protocol):
    apart = replay(two_sets(), xml=RADIAL)
    joint = replay(two_sets(), xml=RADIAL, flags=protocol(JOINT))
    assert (len(joint.images), joint.encodings) == (5, 2)
    assert phase_error(joint.images[-1]) < 0.1
    assert abs(joint.images) == pytest.approx(apart.images[::2] * apart.images[1::2], rel=1e-3, abs=1e-6)
    assert read_images("out_all.h5").shape == (5, 2 * N, N)


def test_a_frame_that_lacks_a_set_is_not_made_up_from_the_next(replay, protocol):
    readouts = [one for one in two_sets(6) if (one.fields["repetition"], one.fields["set"]) not in ((2, 1), (3, 0))]
    replay(readouts, xml=RADIAL, flags=protocol(JOINT))
    assert list(read_images("out.h5", "header")["repetition"]) == [0, 1, 4, 5]


@pytest.mark.parametrize("counter", [lambda frame, number: 0, lambda frame, number: 2 * frame + number])
def test_sets_pair_up_whatever_the_counter_after_one_was_lost(replay, protocol, counter):
    readouts = [one.edited(gain=np.exp(1j * frame), repetition=counter(frame, number))
                for one in two_sets(6, "cartesian")
                for frame, number in [(one.fields["repetition"], one.fields["set"])] if (frame, number) != (2, 0)]
    images = replay(readouts, label="cartesian", flags=protocol(JOINT.replace("nlinv", "cartesian"))).images
    assert len(images) == 5
    assert max(map(phase_error, images)) < 0.1


@pytest.mark.parametrize("label", ["radial", "cartesian"])
def test_a_first_contrast_that_shows_little_does_not_spoil_the_others(replay, label):
    coils, bodies = coils_of(plane()), [blob(7, 5, 2), TEXTURED]
    readouts = [one for frame in range(5 if label == "radial" else 1) for number, body in enumerate(bodies)
                for one in acquire(spokes(frame) if label == "radial" else lines(range(N)), body, coils,
                                   repetition=frame, contrast=number)]
    options = {"label": label, "xml": RADIAL if label == "radial" else None}
    after, alone = (replay(some, "output=complex", **options).images[-1]
                    for some in (readouts, [one for one in readouts if one.fields["contrast"] == 1]))
    assert error(after, seen(TEXTURED, coils)) < 1.3 * error(alone, seen(TEXTURED, coils))
    steps = np.angle(after[1:] * after[:-1].conj())[TISSUE[1:] & TISSUE[:-1]]
    assert np.median(abs(steps)) < 0.2


def test_a_later_echo_may_have_delays_of_its_own(replay):
    readouts = [one for frame in range(6) for k in [spokes(frame)] for echo, delay in enumerate((0.2, 0.8))
                for one in acquire(k, TEXTURED, RING, k + delay * (k[:, 1:2] - k[:, :1]),
                                   repetition=frame, contrast=echo)]
    for image in replay(readouts, xml=RADIAL).images[-2:]:
        assert error(image, seen(TEXTURED, RING)) < 0.08


def test_sets_that_do_not_take_turns_cannot_be_joined(replay, protocol):
    readouts = sorted(two_sets(3), key=lambda one: one.fields["set"])
    assert "set 1 is not in the first frame" in replay(readouts, xml=RADIAL, flags=protocol(JOINT), status=1)


def test_the_service_gives_one_image_for_all_sets(replay, protocol, serve):
    readouts = two_sets(7, third=TEXTURED * np.exp(-1j * FLOW))
    replayed = replay(readouts, xml=RADIAL, flags=protocol(JOINT)).images
    service = serve()
    (service.folder / "protocols").mkdir(parents=True, exist_ok=True)
    protocol(JOINT, service.folder / "protocols")
    said = tactus("send", "scan.h5", "--to", service.ingest, "--protocol", "own", "--set", "overrun=wait",
                  "-o", "live.h5")
    assert "7 images" in said and "0 dropped" in said
    live = read_images("live.h5")
    assert np.array_equal(live["real"] + 1j * live["imag"], replayed)
    assert phase_error(replayed[-1], -FLOW) < 0.1


LOW, HIGH = plane(-160), plane(160, turn=60)


@pytest.mark.parametrize("places, setups", [
    ([LOW] * 4 + [HIGH] * 8, 2), ([LOW, HIGH] * 8, 2), ([plane(0), plane(10), plane(20)] * 8, 3),
    ([plane(z) for z in np.linspace(-160, 160, 30)], 1), ([plane(tilt=tilt) for tilt in range(0, 90, 4)], 1),
    ([plane(turn=turn) for turn in range(0, 60, 5)] + [plane(turn=60)] * 8, 1),
    ([plane(8 * np.sin(frame * np.pi / 10)) for frame in range(24)], 1),
    ([plane(z) for z in (0, 5, 10, 5, 0, 5, 10) for _ in range(2)], 1),
], ids=["jumps", "alternates", "takes turns with its neighbours", "drifts", "tilts", "turns", "breathes", "scrolls"])
def test_a_plane_that_moves_is_as_good_as_one_that_stood_there(replay, places, setups):
    expected = seen(TEXTURED, coils_of(places[-1]))
    fresh, moved = (replay(steered(some), xml=RADIAL) for some in ([places[-1]] * 8, places))
    assert error(fresh.images[-1], expected) < 0.04
    assert error(moved.images[-1], expected) < 1.2 * error(fresh.images[-1], expected) + 0.004
    assert moved.gradient_delay == pytest.approx(fresh.gradient_delay, abs=0.06)
    assert moved.setups == setups


def test_a_plane_that_stands_still_keeps_its_calibration(replay):
    result = replay(steered([LOW] * 40), xml=RADIAL)
    assert (result.recalibrations, result.setups, result.cold_starts) == (0, 1, 1)


def test_the_coils_follow_a_move_that_no_header_tells(replay):
    readouts = [one.edited(position=(0, 0, 0)) for one in steered([LOW] * 4 + [plane(160)] * 14)]
    assert error(replay(readouts, xml=RADIAL).images[-1], seen(TEXTURED, coils_of(plane(160)))) < 0.08


def test_given_delays_turn_with_the_plane(replay):
    result = replay(steered([plane()] * 2 + [plane(turn=90)] * 2), "gradient_delay=0.5,-0.25,0.1", xml=RADIAL)
    assert result.gradient_delay == pytest.approx([-0.25, 0.5, -0.1], abs=1e-4)


def test_delays_are_found_after_a_weak_first_frame(replay):
    recovery = 1 - np.exp(-np.arange(16 * 11).reshape(16, 11, 1) / 150)
    result = replay(steered([plane()] * 16, gains=recovery), xml=RADIAL)
    assert result.gradient_delay == pytest.approx([0.7, -0.5, 0], abs=0.04)


def test_the_support_widens_when_a_drift_brings_an_arm_into_the_plane(replay):
    coils = mri_scan.SENSITIVITIES
    bodies = [TEXTURED + 2 * (frame > 3) * blob(0, 22, 4) for frame in range(16)]
    readouts = [one for frame, body in enumerate(bodies) for one in acquire(
        spokes(frame), body, coils, repetition=frame, **plane(5 * frame))]
    followed, fixed = (replay(readouts, f"solver_fov={size}", xml=RADIAL) for size in ("auto", 1))
    expected = seen(bodies[-1], coils)
    assert error(followed.images[-1], expected) < 0.5 * error(fixed.images[-1], expected)


def test_a_live_scan_gives_the_images_of_its_replay_while_the_delays_settle(replay, serve):
    recovery = 1 - np.exp(-np.arange(12 * 11).reshape(12, 11, 1) / 150)
    replayed = replay(steered([LOW] * 6 + [HIGH] * 6, recovery), xml=RADIAL).images
    tactus("send", "scan.h5", "--to", serve().ingest, "--set", "overrun=drop", "--set", "deadline_ms=100000",
           "--fps", 5, "-o", "live.h5")
    assert np.array_equal(read_images("live.h5"), replayed)


def test_a_host_stage_keeps_its_state_through_the_planes(replay, protocol):
    text = ('version = 1\nextends = "nlinv"\noutput = ["pixels", "calls"]\n[stage.calls]\nkind = "host"\n'
            'code = "stages.so"\nfunction = "count"\ntype = "int"\nshape = [1]\narguments = ["output", 0]\n')
    replay(steered([LOW, HIGH] * 3), xml=RADIAL, flags=protocol(text))
    assert list(np.loadtxt("out_calls.csv", delimiter=",", skiprows=1)[:, -1]) == [1, 2, 3, 4, 5, 6]


def test_tissue_that_passes_through_zero_leaves_no_hole(replay):
    blood = blob(4, -2, 6)
    bodies = [TEXTURED * sum(part * (0.6 - 1.6 * np.exp(-frame / frames)) for part, frames in
                             ((blood, 24), (1 - blood, 12))) for frame in range(70)]
    image = replay([one for frame, body in enumerate(bodies)
                    for one in acquire(spokes(frame), body, RING, repetition=frame)], xml=RADIAL).images[-1]
    assert (gaussian_filter(image, 0.7) / gaussian_filter(seen(bodies[-1], RING), 0.7))[TISSUE].min() > 0.8


def line_frames(numbers_of_frames, bodies=None):
    return [one for frame, numbers in enumerate(numbers_of_frames) for one in acquire(
        lines(numbers), TEXTURED if bodies is None else bodies[frame], RING, repetition=frame)]


@pytest.mark.parametrize("step", [2, 3, 4])
def test_interleaved_lines_unfold_and_follow_motion(replay, step):
    bodies = [TEXTURED + 0.5 * blob(-3 + np.sin(frame / 2), -3, 3) for frame in range(16)]
    readouts = line_frames([range(frame % step, N, step) for frame in range(16)], bodies)
    images = replay(readouts, label="cartesian").images
    for image, body in zip(images[step - 1:], bodies[step - 1:]):
        assert error(image, seen(body, RING)) < 0.04 * step
        assert image[TISSUE].mean() == pytest.approx(seen(body, RING)[TISSUE].mean(), rel=0.015 * step)


def test_calibration_lines_of_the_first_frame_serve_the_later_ones(replay):
    frames = [sorted({*range(0, N, 2), *range(8, 24)})] + [range(0, N, 2)] * 8
    for image in replay(line_frames(frames), label="cartesian").images:
        assert error(image, seen(TEXTURED, RING)) < 0.08


def test_calibration_lines_of_the_first_echo_serve_the_second(replay):
    readouts = [one for echo, numbers in enumerate([sorted({*range(0, N, 2), *range(8, 24)}), range(0, N, 2)])
                for one in acquire(lines(numbers), TEXTURED, RING, contrast=echo)]
    assert error(replay(readouts, label="cartesian").images[1], seen(TEXTURED, RING)) < 0.08


SEPARATE = header("cartesian").replace(
    "</encoding>", "<parallelImaging><calibrationMode>separate</calibrationMode></parallelImaging></encoding>")


def test_a_reference_does_not_serve_another_plane(replay):
    reference = acquire(lines(range(8, 24)), TEXTURED, RING, flags=CALIBRATION)
    readouts = [one.edited(**plane(turn=90 * (one.fields["repetition"] > 1)))
                for one in line_frames([range(0, N, 2)] * 9)]
    assert "cannot be unfolded" in replay(reference + readouts, label="cartesian", xml=SEPARATE, status=1)


def test_a_reference_of_another_contrast_stays_out_of_the_image(replay):
    reference = acquire(lines(range(8, 24)), 3 * blob(0, 0, 12) * np.exp(0.1j * Y), RING, flags=CALIBRATION)
    for image in replay(reference + line_frames([range(0, N, 2)] * 3), label="cartesian", xml=SEPARATE).images:
        assert error(image, seen(TEXTURED, RING)) < 0.08


@pytest.mark.parametrize("frames", [1, 9])
def test_lines_that_nothing_can_unfold_are_refused(replay, frames):
    readouts = line_frames([range(0, N, 2)] * frames)
    assert "cannot be unfolded" in replay(readouts, label="cartesian", status=1)
    assert len(replay(readouts, label="cartesian", flags=("--protocol", "gridding")).images) == frames


@pytest.mark.parametrize("k", [lines(range(11, N)), lines(range(22)), lines(range(N), PIXELS[20:]),
                               lines(sorted({*range(10, N, 2), *range(11, 22)}))],
                         ids=["first lines", "last lines", "asymmetric echo", "undersampled"])
def test_partial_fourier_is_completed(replay, k):
    body = (TEXTURED + 0.5 * (abs(X - 2) < 2) * (abs(Y + 4) < 2)) * np.exp(0.05j * X - 0.003j * Y ** 2)
    completed, filled = (error(replay(acquire(k, body, RING), f"partial_fourier={way}", label="cartesian").images[0],
                               seen(body, RING)) for way in ("complete", "zero-fill"))
    assert completed < 0.75 * filled
