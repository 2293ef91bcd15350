"""The echoes, sets and averages of a Pulseq sequence, and its readouts that make no image."""
import re

import numpy as np
import pytest

import pulseq_scan as pq
from mri_scan import BODY, LAST_IN_SLICE, NOISE, N, Readout
from pulseq_replay import BODIES, EXACT, ITERATED, SPOKES, assert_shows, converted, measured, replay, run
from pulseq_scan import LINES, Sequence
from raw_files import read_images


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_bipolar_echoes_need_no_labels():
    sequence = pq.gradient_echo(Sequence(4), echoes=3)
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc % 3])), BODIES)
    assert list(read_images("out.h5", "header")["contrast"]) == [0, 1, 2]


@pytest.mark.parametrize("axis, run_length", [("z", 1), ("x", 1), ("z", 5)])
def test_flow_encodings_are_sets_though_the_angle_advances(axis, run_length):
    sequence, sets = Sequence(), np.arange(120) // run_length % 2
    for spoke, own in enumerate(sets):
        pq.radial(sequence, [spoke * pq.GOLDEN_RAD], bipolar={axis: 30 * own})
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[sets[adc]])), BODIES[:2], ITERATED)
    assert list(read_images("out.h5", "header")["set"]) == [0, 1]


@pytest.mark.parametrize("bipolar, counter", [(0, "average"), (30, "set")])
def test_a_line_that_follows_itself_is_an_average_or_with_other_gradients_a_set(bipolar, counter):
    sequence = Sequence()
    for number, sign in np.broadcast(np.c_[LINES], [0, 1]):
        sequence.excite()
        for area in (bipolar * sign, -bipolar * sign):
            sequence.block(z=sequence.trapezoid(area))
        sequence.move(1j * number - pq.HALF_READ)
        sequence.read(1j * number)
    assert list(converted(sequence)[1]["head"]["idx"][counter]) == [0, 1] * N


def test_sets_stay_apart_where_only_averages_have_a_label():
    sequence = Sequence()
    for number, bipolar, average in np.ndindex(N, 2, 2):
        sequence.excite(AVG=average)
        for area in (30 * bipolar, -30 * bipolar):
            sequence.block(z=sequence.trapezoid(area))
        sequence.move(1j * LINES[number] - pq.HALF_READ)
        sequence.read(1j * LINES[number])
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc // 2 % 2])), BODIES[:2])


@pytest.mark.parametrize("place", [0, 4])
def test_a_central_line_in_every_shot_is_a_navigator(place):
    sequence = Sequence()
    for shot in range(N // 4):
        sequence.excite()
        for number in np.insert(LINES[shot::N // 4], place, 0):
            sequence.move(1j * number - pq.HALF_READ)
            sequence.read(1j * number)
            sequence.move(-1j * number - pq.HALF_READ)
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc % 5 == place])))


def test_labels_count_and_are_set_before_they_are_increased():
    sequence = Sequence()
    for frame, echo in np.ndindex(2, 2):
        sequence.block(increase="ECO", ECO=echo, REP=frame, REV=1)
        pq.gradient_echo(sequence)
    bodies = [*BODIES, BODY]
    assert_shows(replay(sequence, measured(sequence, lambda adc: bodies[adc // N])), bodies)
    heads = read_images("out.h5", "header")
    assert list(heads["contrast"]) == [0, 1, 0, 1] and list(heads["repetition"]) == [0, 0, 1, 1]


def test_each_spoke_of_an_excitation_is_an_echo():
    sequence = Sequence()
    for along in np.exp(1j * SPOKES):
        pq.radial(sequence, [np.angle(along)]).read(0, -along)
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc % 2])), BODIES[:2], ITERATED)


def test_reference_lines_unfold_an_undersampled_scan():
    sequence = Sequence()
    for number in LINES:
        if number % 2 == 0 or abs(number) < 6:
            pq.line(sequence, number, excitation={"REF": int(abs(number) < 6), "IMA": int(number % 2 == 0)})
    assert_shows(replay(sequence), limit=ITERATED)


@pytest.mark.parametrize("echoes, sets", [(2, 1), (1, 2)])
def test_reference_lines_belong_to_their_echo_and_set(echoes, sets):
    sequence = Sequence()
    for number, bipolar in np.broadcast(np.c_[[n for n in LINES if n % 2 == 0 or abs(n) < 6]], range(sets)):
        sequence.excite(REF=int(abs(number) < 6), IMA=int(number % 2 == 0))
        for area in (30 * bipolar, -30 * bipolar):
            sequence.block(z=sequence.trapezoid(area))
        sequence.move(1j * number - pq.HALF_READ)
        for echo in range(echoes):
            sequence.read(1j * number, (-1) ** echo)
    readouts = measured(sequence, lambda adc: BODIES[adc % 2] * 1j ** (adc % 2))
    assert_shows(replay(sequence, readouts), BODIES[:2], ITERATED)


def test_noise_and_navigators_stay_out_of_the_image():
    sequence, random = Sequence(), np.random.default_rng(1)
    for label in (1, 0):
        sequence.block(adc=sequence.adc(np.zeros(100)), NOISE=label)
    for number in LINES:
        pq.line(sequence, number)
        sequence.excite()
        sequence.block(adc=sequence.adc(np.zeros(10)))
        if number % 8 == 0:
            sequence.block(z=sequence.trapezoid(50), adc=sequence.adc(np.zeros(20)))
    readouts = measured(sequence)
    noise = [Readout(random.normal(size=(4, samples, 2)) @ [1, 1j], np.zeros(samples), {"flags": flags})
             for samples, flags in ((256, NOISE), (100, NOISE), (100, 0))]
    records = converted(sequence, noise + readouts[2:])[1]
    kinds = {100: NOISE, 256: NOISE, 10: 1 << 22, 20: 1 << 22, 2 * N: 0}
    assert all(int(head["flags"]) & ~LAST_IN_SLICE == kinds[head["number_of_samples"]] for head in records["head"])
    assert_shows(run(scan="raw.h5"), limit=ITERATED)


def test_the_header_has_the_time_of_each_echo():
    times_ms = re.findall("<TE>(.*?)</TE>", converted(pq.gradient_echo(Sequence(), echoes=3))[0])
    assert np.allclose(np.array(times_ms, float), 1.37 + 0.84 * np.arange(3), atol=0.006)


@pytest.mark.parametrize("axis", ["z", "x"])
def test_flow_encodings_may_come_in_any_order(axis):
    sequence, sets = Sequence(), np.r_[0, np.random.default_rng(1).integers(0, 2, 119)]
    for spoke, own in enumerate(sets):
        pq.radial(sequence, [spoke * pq.GOLDEN_RAD], bipolar={axis: 50 * own})
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[sets[adc]])), BODIES[:2], ITERATED)


def test_prephasers_whose_length_goes_with_the_angle_make_no_sets():
    sequence = Sequence()
    for along in np.exp(1j * pq.GOLDEN_RAD * np.arange(70)):
        sequence.excite()
        flat = 10 * round(120 * max(abs(along.real), abs(along.imag)))
        x, y = (sequence.trapezoid(-part * pq.HALF_READ, flat=flat) for part in (along.real, along.imag))
        sequence.block(x=x, y=y)
        sequence.read(0, along)
    assert not converted(sequence)[1]["head"]["idx"]["set"].any()


def saturate(sequence, hz=-420, phase=0, **more):
    sequence.block(sequence.pulse(90, "s", phase, hz), **more)


PREPARATIONS = {
    "on and off": lambda sequence, own: saturate(sequence) if own else sequence.block(wait=200),
    "frequency": lambda sequence, own: saturate(sequence, 1000 * (-1) ** own),
    "time": lambda sequence, own: saturate(sequence, wait=1000 * (1 + own)),
    "selective": lambda sequence, own: saturate(sequence, z=sequence.trapezoid(100 * own)),
    "label and control": lambda sequence, own: [saturate(sequence, 0, (0.7 + np.pi * own) * n) for n in range(4)],
    "flip angle": lambda sequence, own: None}


@pytest.mark.parametrize("kind, minor", [*((kind, 5) for kind in PREPARATIONS), ("frequency", 4)])
@pytest.mark.parametrize("is_radial", [False, True])
def test_shots_with_other_pulses_are_sets(kind, minor, is_radial):
    sequence = Sequence(minor)
    for shot in range(-3, 2 * N):
        PREPARATIONS[kind](sequence, shot % 2)
        sequence.excite(shot ** 2, degrees=60 if kind == "flip angle" and shot % 2 else 30)
        if shot < 0:
            continue
        centre, along = (0, np.exp(1j * shot * pq.GOLDEN_RAD)) if is_radial else (1j * LINES[shot // 2], 1)
        sequence.move(centre - along * pq.HALF_READ)
        sequence.read(centre, along, phase=shot ** 2)
    images = replay(sequence, measured(sequence, lambda adc: BODIES[adc % 2]))
    assert_shows(images, BODIES[:2], ITERATED if is_radial else EXACT)
    assert list(read_images("out.h5", "header")["set"]) == [0, 1]


def test_a_preparation_holds_for_the_spokes_that_follow_it():
    sequence = Sequence()
    for block in range(6):
        saturate(sequence, 1000 * (-1) ** block)
        pq.radial(sequence, pq.GOLDEN_RAD * (10 * block + np.arange(10)))
    assert list(converted(sequence)[1]["head"]["idx"]["set"]) == list(np.arange(60) // 10 % 2)


@pytest.mark.parametrize("every", [1, 8])
@pytest.mark.parametrize("is_radial", [False, True])
def test_pulses_that_only_renew_a_saturation_or_vary_freely_make_no_sets(every, is_radial):
    sequence = Sequence()
    for shot in range(2 * N):
        for band in range(2 * (shot % every == 0)):
            saturate(sequence, 1000 * band, (2 * shot + band) ** 2)
        sequence.excite(degrees=20 + shot / 4)
        centre, along = (0, np.exp(1j * shot * pq.GOLDEN_RAD)) if is_radial else (1j * LINES[shot // 2], 1)
        sequence.move(centre - along * pq.HALF_READ)
        sequence.read(centre, along)
    assert_shows(replay(sequence), limit=ITERATED)
