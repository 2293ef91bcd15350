"""The elastic mask and the roadmap, on textured patients who move, with quantum noise."""
import re

import numpy as np
import pytest
from scipy import ndimage

import wire
from raw_files import read_images, replay
from xray_scenes import dicom, exchange

SIDE = 256
Y, X = np.mgrid[:SIDE, :SIDE].astype(float)
INNER = np.s_[24:-24, 24:-24]
FILL = [0, 0, 0, 0, 0.3, 0.7, 1, 1, 0.7, 0.3, 0, 0]
MOTIONS = dict(
    shift=(Y + 4.4, X - 7.7), turn=(Y + 0.07 * (X - 100), X - 0.07 * (Y - 140)), breath=(Y - 9 * (Y / SIDE) ** 2, X),
    magnify=(Y * 1.04 - 5, X * 1.04 - 5), twist=(Y + 2 * np.sin(X / 45), X + 2 * np.cos(Y / 40)))


def patient(seed=0):
    """An attenuation that is three times as wide as the image, so that the table can move."""
    random = np.random.default_rng([11, seed])
    layers = [ndimage.gaussian_filter(random.normal(size=(3 * SIDE,) * 2), width) for width in (2, 5, 14)]
    return 1.5 + sum(share * layer / layer.std() for share, layer in zip((0.04, 0.1, 0.25), layers))


BODY = patient()


def arteries(y=Y, x=X):
    return np.max([depth * np.sqrt(np.maximum(1 - ((x - at - 18 * np.sin(y / 33 + at)) / radius) ** 2, 0))
                   for at, radius, depth in ((70, 2.5, 0.25), (125, 4.5, 0.45), (180, 3, 0.3))], 0)


def seen(y=Y, x=X, agent=0, body=BODY):
    return np.exp(-ndimage.map_coordinates(body, (y + SIDE, x + SIDE), prefilter=False) - agent * arteries(y, x))


def exposed(frames, photons=20000):
    return np.random.default_rng(5).poisson(photons * np.array(frames))


def attenuation(greys):
    return -np.log(0.55) - greys / 65535 * np.log(1.25 / 0.55)


def subtracted(folder, frames, photons=20000):
    greys = replay(exchange(folder / "run.h5", exposed(frames, photons)), "--protocol", "dsa")
    return attenuation(greys[-1])


def rms(values):
    return np.sqrt(np.mean(values**2))


@pytest.mark.parametrize("motion, photons", [(name, 20000) for name in MOTIONS] + [("breath", 1000)])
def test_a_patient_who_moves_is_subtracted_like_one_who_does_not(tmp_path, motion, photons):
    places = MOTIONS[motion]
    still = subtracted(tmp_path, [seen(*places)] * 4 + [1.1 * seen(*places, 1)], photons)
    moved = subtracted(tmp_path, [seen()] * 4 + [1.1 * seen(*places, 1)], photons)
    truth = arteries(*places)[INNER]
    assert rms(moved[INNER] - truth) < 1.15 * rms(still[INNER] - truth)
    assert (moved[INNER] * truth).sum() / (still[INNER] * truth).sum() == pytest.approx(1, abs=0.02)


def test_a_vessel_beside_an_edge_is_not_bent_away(tmp_path):
    bone = np.exp(-0.3 * (1 + np.tanh((X - 128) / 2)))
    vessel = 0.3 * np.exp(-((X - 123) / 3) ** 2) * (abs(Y - 128) < 40)
    found = subtracted(tmp_path, [seen() * bone] * 4 + [seen() * bone * np.exp(-vessel)])
    assert (found * vessel).sum() / (vessel**2).sum() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("leak, penumbra, distance", [
    (0.002, 3, 105 - np.hypot(X - 128, Y - 128)), (0.02, 8, 90 - np.maximum(abs(X - 140), abs(Y - 120))),
    (0.002, 2, X + 0.4 * Y - 90)], ids=["round", "leaking", "one blade"])
def test_the_collimators_edge_stays_in_place(tmp_path, leak, penumbra, distance):
    blades, places = np.clip(distance / penumbra, leak, 1), MOTIONS["shift"]
    found = subtracted(tmp_path, [blades * seen()] * 4 + [blades * seen(*places, 1)]) - arteries(*places)
    unmoved = np.log(seen() / seen(*places))
    edge = (blades > 0.3) & (distance < 14)
    assert rms(found[edge]) < rms(unmoved[edge])
    assert rms(found[INNER][distance[INNER] > 24]) < 0.012


@pytest.mark.parametrize("distance", [X - 30, 215 - Y - 0.1 * X, (X + Y - 125) / 2**0.5], ids=["left", "low", "corner"])
def test_a_translucent_blade_leaves_no_line(tmp_path, distance):
    blade, places = np.clip(distance / 5, 0.3, 1), MOTIONS["shift"]
    found = subtracted(tmp_path, [blade * seen()] * 4 + [blade * seen(*places, 1)]) - arteries(*places)
    edge = abs(distance - 3) < 8
    assert rms(found[edge]) < rms(np.log(seen() / seen(*places))[edge])
    assert rms(found[INNER][distance[INNER] > 24]) < 0.012


def extended(folder, tables):
    (path := folder / "own.toml").write_text(f'version = 1\nextends = "dsa"\n{tables}')
    return path


@pytest.mark.parametrize("before, after", [
    ("average", "smoothing"), ("smoothing", "median"), ("median", "convolution"), ("convolution", "subtraction"),
    ("subtraction", "window")])
def test_a_stage_can_stand_between_any_two_of_dsa(tmp_path, before, after):
    protocol = extended(tmp_path, f'[stage.own]\nkind = "convolution"\ninput = "{before}"\nset = {{ blur_px = 0.3 }}\n'
                                  f'[stage.{after}]\ninput = "own"\n')
    run = exchange(tmp_path / "run.h5", exposed([seen()] * 4 + [seen(agent=1)], 2000))
    smooth, rough = (rms(attenuation(replay(run, "--protocol", protocol, *options)[-1]) - arteries())
                     for options in ((), ("--set", "smoothing_sigmas=0")))
    assert smooth < 0.6 * rough < 0.04


def test_smoothing_waits_for_the_subtraction_unless_its_own_image_is_used(tmp_path):
    frames = exposed([seen()] * 4 + [seen(agent=1)], 2000)
    run = exchange(tmp_path / "run.h5", frames)

    def values(stage, *options):
        protocol = extended(tmp_path, f'[stage.pixels]\nkind = "values"\ninput = "{stage}"\n')
        return np.log(replay(run, "--protocol", protocol, *options)[-1])

    assert np.std(values("smoothing") - np.log(seen(agent=1))) < 0.03
    rough = values("subtraction", "--set", "smoothing_sigmas=0", "--set", "mask_shift=off")
    assert np.std(rough - np.log(frames[4] / frames[:4].mean(0))) < 0.005
    # A filter that changes nothing still keeps the smoothing in its place.
    assert rms(values("subtraction") + arteries()) < 0.8 * rms(values("subtraction", "--set", "kernel=1") + arteries())


def status_of(attributes):
    return [re.search(rb"Roadmap</name>\s*<value>([^<]*)", text)[1].decode() for text in attributes]


def roadmap(folder, frames, photons=20000):
    """What the map adds to each frame, as a logarithm; the frames without it; and their statuses."""
    run = exchange(folder / "run.h5", exposed(frames, photons), np.full((1, SIDE, SIDE), photons))
    drawn, plain = (replay(run, "--protocol", "roadmap", "--set", "window=0.01,2", "--set", "enhancement=0", "--set",
                           f"vessel_brightness={brightness}") / 65535 * np.log(200) for brightness in (1, 0))
    return drawn - plain, plain, status_of(read_images(folder / "images.h5", "attributes"))


def is_marked(difference):
    return (abs(difference[:SIDE // 6]) > 0.45).sum() > 200 and (abs(difference[SIDE // 6:]) > 0.45).sum() < 20


def likeness(drawn, truth):
    return (drawn * truth).sum() / np.sqrt((drawn**2).sum() * (truth**2).sum())


@pytest.mark.parametrize("places, photons", [
    ((Y - 21, X + 60.5), 20000), (MOTIONS["turn"], 20000), (MOTIONS["breath"], 20000), ((Y + 12, X - 30), 600)])
def test_the_map_moves_with_the_patient(tmp_path, places, photons):
    frames = [seen(agent=agent) for agent in FILL + [0] * 3] + [seen(*places)] * 3
    drawn, _, statuses = roadmap(tmp_path, frames, photons)
    assert statuses[:5] == ["mask"] * 4 + ["filling"] and statuses[-4:] == ["shown"] * 4
    assert likeness(drawn[-1][INNER], arteries(*places)[INNER]) > 0.93


def test_a_patient_who_moves_during_the_fill_does_not_smear_the_map(tmp_path):
    drawn, _, statuses = roadmap(tmp_path, [seen(Y, X + 3 * max(n - 3, 0), agent) for n, agent in enumerate(FILL)])
    assert statuses[-1] == "shown" and likeness(drawn[-1][INNER], arteries(Y, X + 24)[INNER]) > 0.97


def test_beating_vessels_are_mapped_at_their_fullest(tmp_path):
    beats, agents = 9 * np.sin(np.arange(36) * 0.7), np.interp(np.arange(36), (7, 13, 14, 15, 19), (0, 0.8, 1, 0.8, 0))
    frames = [seen() * np.exp(-a * arteries(Y, X + b)) for a, b in zip(agents, beats)]
    drawn, plain, statuses = roadmap(tmp_path, frames)
    assert is_marked(plain[-1] - np.log(frames[-1] / 0.01)) and not is_marked(plain[5] - np.log(frames[5] / 0.01))
    assert statuses[-1] == "one-phase" and likeness(drawn[-1], arteries(Y, X + beats[14])) > 0.95


@pytest.mark.parametrize("other, status", [
    (seen(body=patient(1)), "hidden-"), (seen(Y, X + 200), "hidden-"), (seen(Y + 75, X + 80), "hidden-out-of-reach"),
    (seen(X, Y), "hidden-")], ids=["other anatomy", "far", "half out", "mirrored"])
def test_a_map_that_does_not_fit_is_hidden_and_comes_back(tmp_path, other, status):
    drawn, plain, statuses = roadmap(tmp_path, [seen(agent=agent) for agent in FILL] + [other] * 2 + [seen()] * 3)
    assert statuses[-5].startswith(status) and statuses[-4].startswith(status) and statuses[-1] == "shown"
    assert not drawn[-5:-3].any() and likeness(drawn[-1], arteries()) > 0.95
    assert is_marked(plain[-4] - np.log(other / 0.01)) and not is_marked(plain[-1] - np.log(seen() / 0.01))


def turning_run(folder, frames, degrees):
    return dicom(folder / "run.dcm", exposed(frames), Rows=SIDE, Columns=SIDE, DistanceSourceToDetector=1100,
                 DistanceSourceToPatient=720, PositionerMotion="DYNAMIC", PositionerPrimaryAngle=20,
                 PositionerSecondaryAngle=0, PositionerPrimaryAngleIncrement=degrees,
                 PositionerSecondaryAngleIncrement=[0] * len(degrees))


def test_the_map_is_hidden_while_the_c_arm_is_turned(tmp_path):
    run = turning_run(tmp_path, [seen(agent=agent) for agent in FILL + [0] * 5], [0] * len(FILL) + [0.1, 3, 3, 0, 0])
    drawn, plain = (replay(run, "--protocol", "roadmap", "--set", "window=0.002,1", "--set", f"vessel_brightness={on}")
                    for on in (1, 0))
    statuses = status_of(read_images(tmp_path / "images.h5", "attributes"))
    assert statuses[-5:] == ["shown", "hidden-turned", "hidden-turned", "shown", "shown"]
    assert (drawn != plain).any((1, 2))[-5:].tolist() == [True, False, False, True, True]
    assert is_marked((plain[-3].astype(float) - plain[-1]) / 65535 * np.log(500))


def test_a_subtraction_is_marked_if_a_turn_has_spoilt_it(tmp_path):
    layered = (seen(Y, X + 9) * seen(Y, X - 9)) ** 0.5
    run = turning_run(tmp_path, [seen()] * 5 + [layered, layered, seen()], [0, 0, 0, 0, 0.5, 0, 10, 0])
    images = attenuation(replay(run, "--protocol", "dsa"))
    assert [is_marked(image) for image in images[4:]] == [False, False, True, False]


@pytest.mark.parametrize("protocol", ["dsa", "roadmap"])
def test_a_new_mask_is_taken_during_a_scan(serve, protocol):
    body = patient(1)
    frames = list(map(wire.xray, exposed([seen()] * 6 + [seen(agent=agent, body=body) for agent in [0] + FILL[:7]])))
    with wire.Tcp(serve()) as client:
        client.send([wire.configuration(protocol), *frames[:7], wire.change(mask_number=2), *frames[7:], wire.CLOSE])
        images, error = client.until_close()
    assert not error
    if protocol == "roadmap":
        assert [image.attributes["Roadmap"] for image in images[5:]] == [
            "filling", "hidden-misfit", *["mask"] * 4, *["filling"] * 3]
    else:
        stale, last = (attenuation(images[n].pixels.squeeze()) for n in (6, -1))
        assert rms(stale) > 0.1 and rms(last - arteries()) < 0.015
