"""The elastic mask and the roadmap, on textured patients who move, with quantum noise."""
import re

import numpy as np
import pytest
from scipy import ndimage

import wire
from raw_files import read_images, replay
from xray_scenes import exchange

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


def subtracted(folder, frames, photons=20000):
    greys = replay(exchange(folder / "run.h5", exposed(frames, photons)), "--protocol", "dsa")
    return -np.log(0.55) - greys[-1] / 65535 * np.log(1.25 / 0.55)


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


def status_of(attributes):
    return [re.search(rb"Roadmap</name>\s*<value>([^<]*)", text)[1].decode() for text in attributes]


def roadmap(folder, frames, photons=20000):
    """What the map adds to each frame, as a logarithm; the frames without it; and their statuses."""
    run = exchange(folder / "run.h5", exposed(frames, photons), np.full((1, SIDE, SIDE), photons))
    drawn, plain = (replay(run, "--protocol", "roadmap", "--set", "window=0.01,2", "--set", "enhancement=0", "--set",
                           f"vessel_brightness={brightness}") / 65535 * np.log(200) for brightness in (1, 0))
    return drawn - plain, plain, status_of(read_images(folder / "images.h5", "attributes"))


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
    drawn, _, statuses = roadmap(tmp_path, [seen() * np.exp(-a * arteries(Y, X + b)) for a, b in zip(agents, beats)])
    assert statuses[-1] == "one-phase" and likeness(drawn[-1], arteries(Y, X + beats[14])) > 0.95


@pytest.mark.parametrize("other, status", [
    (seen(body=patient(1)), "hidden-"), (seen(Y, X + 200), "hidden-"), (seen(Y + 75, X + 80), "hidden-out-of-reach"),
    (seen(X, Y), "hidden-")], ids=["other anatomy", "far", "half out", "mirrored"])
def test_a_map_that_does_not_fit_is_hidden_and_comes_back(tmp_path, other, status):
    drawn, plain, statuses = roadmap(tmp_path, [seen(agent=agent) for agent in FILL] + [other] * 2 + [seen()] * 3)
    assert statuses[-5].startswith(status) and statuses[-4].startswith(status) and statuses[-1] == "shown"
    assert not drawn[-5:-3].any() and likeness(drawn[-1], arteries()) > 0.95
    mark = abs(plain[-4] - np.log(other / 0.01)) > 0.3
    assert mark[:SIDE // 6].sum() > 200 and not mark[SIDE // 6:].any()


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
        stale, last = (-np.log(0.55) - images[n].pixels.squeeze() / 65535 * np.log(1.25 / 0.55) for n in (6, -1))
        assert rms(stale) > 0.1 and rms(last - arteries()) < 0.015
