"""The frames of a Pulseq sequence, and those that it leaves unclear."""
import numpy as np
import pytest

import pulseq_scan as pq
from mri_scan import BODY, N
from pulseq_replay import BODIES, ITERATED, SPOKES, assert_shows, converted, measured, replay, run, write
from pulseq_scan import LINES, Sequence
from raw_files import read_images, tactus


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_slices_are_told_by_their_frequency_and_frames_by_their_lines():
    sequence, offsets_m = Sequence(), [0.01, -0.02]
    for _, number, offset_m in np.broadcast(np.zeros((2, 1, 1)), np.c_[LINES], offsets_m):
        pq.line(sequence, number, excitation={"offset_m": offset_m})
    bodies = [*BODIES, BODY]
    assert_shows(replay(sequence, measured(sequence, lambda adc: bodies[adc % 2 + adc // (2 * N) * 2])), bodies)
    heads = read_images("out.h5", "header")
    assert list(heads["slice"]) == [1, 0, 1, 0] and list(heads["repetition"]) == [0, 0, 1, 1]
    assert np.allclose(heads["position"], [[0, 0, 10], [0, 0, -20]] * 2)


@pytest.mark.parametrize("arc, flip", [(2, 0), (1, 1)])
def test_turns_of_spokes_are_frames(arc, flip):
    angles = [np.pi * (arc * (spoke + turn / 3) / 13 + flip * spoke) for turn in (0, 1, 2, 0) for spoke in range(13)]
    counters = converted(pq.radial(Sequence(), angles))[1]["head"]["idx"]
    assert list(counters["repetition"]) == list(np.repeat(range(4), 13))


def test_spirals_that_turn_with_each_frame_are_frames():
    sequence = pq.spiral(Sequence(), turns=[(shot + frame / 3) / 8 for frame, shot in np.ndindex(3, 8)])
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc // 8])), BODIES, ITERATED)


@pytest.mark.parametrize("turns, cause, shots", [
    ([0, 0.25, 0.5, 0.75, 0.125, 0.375, 0.625, 0.875], "4 readouts or 8", 8),
    ([0.382 * shot for shot in range(32)], "8 readouts or 32", 16)])
def test_spirals_whose_frames_are_unclear_need_the_setting(turns, cause, shots):
    sequence = pq.spiral(Sequence(), turns=turns)
    said = replay(sequence, measured(sequence, lambda adc: BODIES[adc // shots]), status=1)
    assert cause in said and "spokes_per_frame" in said
    images = run("--trajectory", "scan.seq", "--set", f"spokes_per_frame={shots}")
    assert_shows(images, BODIES[:len(turns) // shots], ITERATED)


@pytest.mark.parametrize("label", ["PHS", "LIN"])
def test_a_segmented_radial_cine_needs_its_label(label):
    sequence = Sequence()
    for segment, phase in np.ndindex(3, 3):
        pq.radial(sequence, SPOKES[17 * segment:][:17], **{label: phase})
    if label == "PHS":
        assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc // 17 % 3])), BODIES, ITERATED)
    else:
        assert "PHS" in replay(sequence, status=1)
        assert_shows(run("--trajectory", "scan.seq", "--set", "repeated_lines=average"), limit=ITERATED)


def test_interleaved_passes_of_lines_need_a_label_or_the_setting():
    def passes(label):
        sequence = Sequence()
        for number in range(4):
            pq.gradient_echo(sequence, LINES[number % 2::2], excitation={label: number // 2})
        return sequence, measured(sequence, lambda adc: BODIES[adc // N])

    assert_shows(replay(*passes("REP")), BODIES[:2])
    assert "16 readouts or 32" in replay(*passes("LIN"), status=1)
    assert_shows(run("--trajectory", "scan.seq", "--set", "spokes_per_frame=32"), BODIES[:2])
    assert len(run("--trajectory", "scan.seq", "--set", "spokes_per_frame=16")) == 4


def test_a_cine_that_comes_again_is_a_repetition():
    sequence, bodies = Sequence(), [*BODIES, BODY]
    for _, segment, phase in np.ndindex(2, 4, 2):
        pq.gradient_echo(sequence, LINES[8 * segment:][:8], excitation={"PHS": phase})
    assert_shows(replay(sequence, measured(sequence, lambda adc: bodies[adc // 8 % 2 + adc // (2 * N) * 2])), bodies)


def test_a_cine_that_repeats_each_segment_needs_a_label_or_the_setting():
    sequence = Sequence()
    for segment, _, phase in np.ndindex(4, 2, 2):
        pq.gradient_echo(sequence, LINES[8 * segment:][:8], excitation={"PHS": phase})
    assert "AVG" in replay(sequence, measured(sequence, lambda adc: BODIES[adc // 8 % 2]), status=1)
    assert_shows(run("--trajectory", "scan.seq", "--set", "repeated_lines=average"), BODIES[:2])


@pytest.mark.parametrize("number", [0, LINES[0]])
def test_dummy_shots_with_an_adc_stay_out_of_the_frames(number):
    sequence = pq.gradient_echo(Sequence(), [number] * 3 + [*LINES] * 2)
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[(adc - 3) // N])), BODIES[:2])


def test_the_trains_of_a_radial_turbo_spin_echo_make_one_image():
    sequence = Sequence()
    for shot in range(17):
        sequence.excite()
        for along in np.exp(1j * SPOKES[shot::17]):
            sequence.block(sequence.pulse(180, "r", np.pi / 2))
            sequence.move(-along * pq.HALF_READ)
            sequence.read(0, along)
            sequence.move(-along * pq.HALF_READ)
    assert_shows(replay(sequence), limit=ITERATED)


@pytest.mark.parametrize("lines", [1, 8])
def test_repetitions_in_an_inner_loop_give_whole_frames(lines):
    sequence = Sequence()
    for segment, frame in np.ndindex(N // lines, 3):
        pq.gradient_echo(sequence, LINES[lines * segment:][:lines], excitation={"REP": frame})
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc // lines % 3])), BODIES)


def test_labels_give_the_phases_of_a_segmented_cine():
    sequence = Sequence()
    for segment, phase in np.ndindex(4, 3):
        pq.gradient_echo(sequence, LINES[8 * segment:][:8], excitation={"SEG": segment, "PHS": phase})
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc // 8 % 3])), BODIES)


@pytest.mark.parametrize("order", [[*LINES[::2], *LINES[1::2]], sorted(LINES, key=abs), [*LINES, *range(-3, 3)]],
                         ids=["passes", "centric", "centre again"])
def test_lines_in_any_order_are_one_image(order):
    assert_shows(replay(pq.gradient_echo(Sequence(), order)))


def test_interleaved_passes_that_the_scanner_repeats_need_the_setting():
    sequence = pq.gradient_echo(Sequence(), [*LINES[::2], *LINES[1::2]])
    said = replay(sequence, [one for body in BODIES for one in measured(sequence, lambda adc: body)], status=1)
    assert "2 interleaved passes" in said and "spokes_per_frame" in said
    assert_shows(run("--trajectory", "scan.seq", "--set", "spokes_per_frame=32"), BODIES)


def trains(sequence, lines_of_shots, **labels):
    for lines in lines_of_shots:
        sequence.excite(**labels)
        for number in lines:
            sequence.move(1j * number - pq.HALF_READ)
            sequence.read(1j * number)
            sequence.move(-1j * number - pq.HALF_READ)
    return sequence


def test_interleaved_trains_are_the_shots_of_a_frame():
    sequence = trains(Sequence(), [LINES[shot % 4::4] for shot in range(12)])
    assert_shows(replay(sequence, measured(sequence, lambda adc: BODIES[adc // N])), BODIES)


@pytest.mark.parametrize("length", [1, 16])
@pytest.mark.parametrize("label", ["LIN", "SEG", "REP"])
def test_interleaved_passes_with_a_reference_scan_need_a_label_or_the_setting(length, label):
    sequence = trains(Sequence(), np.c_[-8:8], REF=1)
    for number in range(2):
        trains(sequence, np.reshape(LINES[number::2], (-1, length)), REF=0, **{label: number})
    if label == "LIN":
        assert "reference lines to unfold each, so a frame may have 16 readouts or 32" in replay(sequence, status=1)
    images = replay(sequence, None, *["--set", "spokes_per_frame=16"] * (label == "LIN"))
    assert_shows(images, BODIES[:1] * (1 if label == "SEG" else 2), 0.15)


@pytest.mark.parametrize("length", [1, 20])
def test_passes_that_each_have_the_central_lines_need_the_setting(length):
    passes = [number for turn in range(2) for number in LINES if number % 2 == turn or -4 <= number < 4]
    sequence = trains(Sequence(), np.reshape(passes, (-1, length)))
    said = replay(sequence, measured(sequence, lambda adc: BODIES[adc // 20]), status=1)
    assert "central lines in each of 2 passes" in said and "20 readouts or 40" in said
    assert_shows(run("--trajectory", "scan.seq", "--set", "spokes_per_frame=20"), BODIES[:2], 0.15)


@pytest.mark.parametrize("angles", [pq.GOLDEN_RAD * np.arange(55), 2 * np.pi * np.arange(121) / 121,
                                    np.pi * (1 + 1 / 100) * np.arange(100)], ids=["golden", "sweep", "alternating"])
def test_spokes_that_fill_kspace_once_or_in_one_sweep_are_one_image(angles):
    assert_shows(replay(pq.radial(Sequence(), angles)), limit=ITERATED)


@pytest.mark.parametrize("step_rad", [pq.GOLDEN_RAD, np.pi / 34.3])
def test_spokes_that_go_on_at_new_angles_need_the_setting(step_rad):
    sequence = pq.radial(Sequence(), step_rad * np.arange(102))
    said = replay(sequence, measured(sequence, lambda adc: BODIES[adc // 51]), status=1)
    assert "new angles" in said and "102" in said and "spokes_per_frame" in said
    assert_shows(run("--trajectory", "scan.seq", "--set", "spokes_per_frame=51"), BODIES[:2], ITERATED)


@pytest.mark.parametrize("copy, options", [("raw.h5", []), ("raw.mrd", ["--strip-patient-data"])])
def test_a_copy_keeps_the_setting_that_tells_its_frames(copy, options):
    sequence = pq.radial(Sequence(), pq.GOLDEN_RAD * np.arange(102))
    words = ["convert", write(sequence, measured(sequence, lambda adc: BODIES[adc // 51])), "--trajectory", "scan.seq",
             "-o", copy, *options]
    assert "spokes_per_frame" in tactus(*words, status=1)
    assert "leave out" in tactus(*words, "--set", "intensity=log", status=2)
    tactus(*words, "--set", "spokes_per_frame=51")
    assert_shows(run(scan=copy), BODIES[:2], ITERATED)


def test_the_last_turn_of_spokes_may_break_off():
    angles = [2 * np.pi * (spoke + turn / 5) / 13 for turn, spoke in np.ndindex(4, 13)][:-3]
    counters = converted(pq.radial(Sequence(), angles))[1]["head"]["idx"]
    assert list(counters["repetition"]) == list(np.arange(49) // 13)
