"""Noise reduction follows the motion and the dose, and keeps a wire, whatever the noise is like."""
import numpy as np
import pytest

from raw_files import replay
from xray_scenes import X, Y, anatomy, blurred, exchange

FRAMES, SETTLED, CONTRAST, FLAT = 14, 10, 0.35, 20000
INNER = np.minimum(np.minimum(X, Y), 191 - np.maximum(X, Y)) > 12
BODY = anatomy(3) * np.exp(0.6 * blurred(np.random.default_rng(4).normal(size=X.shape), 1.8))


def shifted(image, across, down):
    frequencies = np.fft.fftfreq(len(image))
    ramp = np.exp(-2j * np.pi * (across * frequencies + down * frequencies[:, None]))
    return np.fft.ifft2(np.fft.fft2(image) * ramp).real


def scene(pan=(0, 0), wire_speed=6):
    """The body and the wire's profile, for each frame."""
    times = np.arange(FRAMES) - FRAMES / 2
    body = np.array([shifted(BODY, pan[0] * t, pan[1] * t) for t in times]) / 4
    distance = [(X - 80 - (pan[0] + wire_speed) * t - 12 * np.sin((Y - pan[1] * t) / 30)) for t in times]
    return body, np.exp(-0.5 * (np.array(distance) / 0.9) ** 2)


def figures(tmp_path, body, wire, sigma, where=INNER, blur=0, options=()):
    """The gain in dB, and the share of the wire's contrast that is kept. `sigma` is a function of the transmission."""
    truth = body * (1 - CONTRAST * wire)
    noise = sigma(truth) * np.random.default_rng(5).normal(size=truth.shape)
    noisy = truth + np.array([blurred(frame, blur) for frame in noise])
    source = exchange(tmp_path / "run.h5", FLAT * noisy + 2000, [FLAT + 2000 + 0 * X], [2000 + 0 * X])
    result = replay(source, "--protocol", "xray-denoise", *options).reshape(truth.shape)
    result, noisy, truth, body, wire = (a[SETTLED:, where] for a in (result, noisy, truth, body, wire))
    gain = 10 * np.log10(np.mean((noisy - truth) ** 2) / np.mean((result - truth) ** 2))
    return gain, ((body - result) * body * wire).sum() / ((body - truth) * body * wire).sum()


def photons(count):
    return lambda transmission: np.sqrt(transmission / 4 / count)


@pytest.mark.parametrize("pan", [(0, 0), (2.6, 1.4), (-7.3, 0.4)])
@pytest.mark.parametrize("blur, least_db", [(0, 12), (0.8, 6)])
def test_a_pan_costs_little_and_a_moving_wire_stays(tmp_path, pan, blur, least_db):
    gain, kept = figures(tmp_path, *scene(pan), photons(60), blur=blur)
    assert gain > least_db and 0.85 < kept < 1.05


def test_the_average_follows_pulses_of_unequal_dose(tmp_path):
    body, wire = scene()
    doses = np.resize([1, 0.8, 1.25, 0.5, 1.1], FRAMES)[:, None, None]
    assert figures(tmp_path, body * doses, wire, photons(60))[0] > figures(tmp_path, body, wire, photons(60))[0] - 1


def test_the_collimator_does_not_hold_back_a_pan(tmp_path):
    """Some loss remains, since what has come out from behind the blades has a shorter average."""
    body, wire = scene((3.4, -1.2), wire_speed=0)
    field, middle = blurred(np.hypot(X - 96, Y - 96) < 80, 1), np.hypot(X - 96, Y - 96) < 40
    gain, kept = figures(tmp_path, body * (field + 0.005), wire, photons(60), middle)
    assert gain > figures(tmp_path, body, wire, photons(60), middle)[0] - 3 and kept > 0.85


@pytest.mark.parametrize("floor, darkest", [(0, 0.005), (0.3, 0.2)])
def test_the_noise_of_dark_parts_is_measured_and_not_assumed(tmp_path, floor, darkest):
    body, wire = scene()
    body = body * darkest ** np.clip((Y - 50) / 70, 0, 1)
    count = 80 * (darkest + floor) / darkest**2
    gain, kept = figures(tmp_path, body, wire, lambda t: photons(count)(t + floor / 4), INNER & (Y > 130))
    assert gain > 10 and kept > 0.8


def test_a_cut_to_another_view_leaves_nothing_of_the_old_one(tmp_path):
    body, wire = scene()
    body[SETTLED:] = anatomy(8) / 4
    assert figures(tmp_path, body, wire, photons(60))[0] > 10


def test_without_the_average_one_frame_is_still_smoothed(tmp_path):
    gain, kept = figures(tmp_path, *scene(), photons(60), options=("--set", "average_frames=1"))
    assert gain > 7 and kept > 0.8


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize("pan", [(0, 0), (2.6, 1.4)])
def test_a_repeated_frame_is_as_clean_as_its_first_copy(tmp_path, copies, pan):
    truth = scene(pan)[0][:5]
    counts = 50 * np.random.default_rng(6).poisson(240 * truth)

    def errors(frames):
        source = exchange(tmp_path / "run.h5", counts[frames], [12000 + 0 * X])
        result = replay(source, "--protocol", "xray-denoise").reshape(-1, *X.shape)
        return ((result - truth[frames])[:, INNER] ** 2).mean(1)

    frames = np.arange(5).repeat(copies)
    assert (errors(frames) < 1.2 * errors(np.arange(5))[frames]).all()
