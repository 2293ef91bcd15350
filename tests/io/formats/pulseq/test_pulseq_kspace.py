"""Where a Pulseq sequence puts its samples, and with which phase."""
import re

import numpy as np
import pytest

import pulseq_scan as pq
from mri_scan import N, error, truth
from pulseq_replay import INTERPOLATED, ITERATED, SPOKES, assert_shows, converted, measured, replay, run, with_ghost
from pulseq_scan import LINES, Sequence
from raw_files import read_images


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("minor", [2, 3, 4, 5])
def test_each_format_gives_the_image_its_size_and_its_timing(minor):
    sequence = pq.gradient_echo(Sequence(minor), np.random.default_rng(1).permutation(LINES))
    assert_shows(replay(sequence))
    head = read_images("out.h5", "header")
    assert list(head["field_of_view"]) == [256, 256, 5] and list(head["read_dir"]) == [1, 0, 0]
    xml, records = converted(sequence)
    assert all(part in xml for part in ("<TR>2.94</TR>", "<flipAngle_deg>30<", "<trajectory>cartesian"))
    assert abs(float(re.search("<TE>(.*)</TE>", xml)[1]) - 1.37) < 0.006
    assert [record["data"].tobytes() for record in records] == [
        one.data.astype("<c8").tobytes() for one in measured(sequence)]
    assert_shows(run(scan="raw.h5"))


@pytest.mark.parametrize("sequence", [
    pq.radial(Sequence(2), SPOKES), pq.radial(Sequence(), SPOKES, rotates=True), pq.radial(Sequence(4, ""), SPOKES),
    pq.spiral(Sequence(3)), pq.spiral(Sequence(4)), pq.spiral(Sequence()), pq.spiral(Sequence(), is_oversampled=True)])
def test_spokes_and_spirals_get_the_designed_trajectory(sequence):
    xml, records = converted(sequence)
    matrix, side_mm = map(float, re.search(r"<reconSpace>.*?<x>(.*?)<.*?<x>(.*?)<", xml, re.S).groups())
    k = np.array([record["traj"].view("<c8") for record in records]) * matrix * 256 / side_mm
    assert abs(k - sequence.adcs).max() < 0.01  # A spiral's raster leaves half of that.
    if sequence.definitions:
        assert_shows(run("--trajectory", "scan.seq"), limit=ITERATED)


@pytest.mark.parametrize("minor", [3, 5])
def test_refocusing_pulses_are_known_by_their_use_or_their_flip_angle(minor):
    assert_shows(replay(pq.turbo_spin_echo(Sequence(minor))))


@pytest.mark.parametrize("definitions", ["", "FOV 256 256 5\n"])
def test_a_field_of_view_may_be_missing_or_in_millimetres(definitions):
    assert_shows(replay(pq.gradient_echo(Sequence(3, definitions))))
    assert np.allclose(read_images("out.h5", "header")["field_of_view"], [256, 256, 5], 1e-4)


def test_lines_may_run_along_y_and_count_down():
    assert_shows(replay(pq.gradient_echo(Sequence(), range(16, -16, -1), across=1)).transpose(0, 2, 1))
    assert list(read_images("out.h5", "header")["read_dir"]) == [0, 1, 0]


def test_half_pulses_give_the_thickness_of_the_whole():
    """They are halves of a Gaussian, whose profile is 5 mm wide at half height."""
    sequence, sigma_us = Sequence(5, "FOV 0.256 0.256 0.1\n"), 25
    width_hz = (8 * np.log(2)) ** 0.5 / (2 * np.pi * sigma_us * 1e-6)
    shapes = sequence.shape(np.exp(-0.5 * (np.arange(-99.5, 0) / sigma_us) ** 2)), sequence.shape(np.zeros(100))
    pulse = sequence.row("[RF]", 1000, *shapes, 0, 100, 100, 0, 0, 0, 0, "e"), 200
    for along, sign in np.broadcast(np.c_[np.exp(1j * SPOKES)], [1, -1]):
        area = sign * width_hz / pq.THICKNESS_M * pq.FOV_M * 200e-6
        sequence.block(pulse, z=sequence.trapezoid(area, flat=100))
        sequence.move(-along * pq.HALF_READ, z=sequence.trapezoid(-area / 4))
        sequence.read(0, along)
    assert_shows(replay(sequence), limit=ITERATED)
    assert abs(read_images("out.h5", "header")["field_of_view"][2] - 5) < 0.15  # The raster leaves 2%.


@pytest.mark.parametrize("follows", [False, True])
def test_the_phase_of_rf_spoiling_is_taken_out_unless_the_receiver_has(follows):
    sequence, phases = Sequence(), np.deg2rad(117) * np.arange(N) * np.arange(1, N + 1) / 2 % (2 * np.pi)
    modulation = np.random.default_rng(1).uniform(-3, 3, 2 * N)
    for number, phase in zip(LINES, phases):
        pq.line(sequence, number, excitation={"phase": phase}, phase=phase * follows, modulation=modulation)
    assert_shows(replay(sequence, [one.edited(gain=np.exp(1j * (modulation + phase * (not follows))))
                                   for one, phase in zip(measured(sequence), phases)]))


def test_a_field_of_view_that_the_receivers_phase_moves_stays_there():
    sequence = Sequence()
    for number in LINES:
        pq.line(sequence, number, phase=2 * np.pi * number * 3 / N)
    images = replay(sequence, [one.edited(gain=np.exp(-2j * np.pi * number * 3 / N))
                               for one, number in zip(measured(sequence), LINES)])
    assert_shows(np.roll(images, -3, 1))


@pytest.mark.parametrize("navigators, labels", [(0, {}), (3, {}), (3, {"NAV": 1})])
def test_epi_loses_its_ramps_and_its_ghost(navigators, labels):
    sequence = pq.epi(Sequence(), navigators, **labels)
    assert_shows(replay(sequence), limit=INTERPOLATED)
    readouts = [with_ghost(k) for k in sequence.adcs]
    assert_shows(replay(sequence, readouts), limit=INTERPOLATED)
    assert error(run("--trajectory", "scan.seq", "--set", "epi_correction=off")[0], truth()) > 0.2
    assert sum(converted(sequence)[1]["head"]["flags"] >> 23 & 1) == navigators


def test_a_shot_without_phase_encoding_corrects_the_epi_that_follows():
    sequence = pq.epi(pq.epi(Sequence(), 7, lines=[0]))
    assert_shows(replay(sequence, [with_ghost(k) for k in sequence.adcs]), limit=INTERPOLATED)
    assert sum(converted(sequence)[1]["head"]["flags"] >> 23 & 1) == 8
