"""Scans that count heart phases: real-time ones that must not wait, and cines that are stopped, folded or gated."""
import json
import re

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageSequence

import mri_scan
from mri_scan import BODY, CALIBRATION, LAST_IN_SLICE, N, PIXELS, blob, error, header, measure, truth
from raw_files import read_images, tactus
from service import DEVICES

PHASES, TICK_MS = 6, 2.5
HEARTS = [BODY + 0.5 * blob(-4, -4, 2 + 0.3 * phase) for phase in range(PHASES)]
LINES = [mri_scan.lines(heart) for heart in HEARTS]
TURNS = [[measure(PIXELS / 2 * np.exp(2j * np.pi * (spoke + turn / 5) / 13)) for spoke in range(13)]
         for turn in range(5)]


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """Returns the notes as one text, or the message of a refusal."""
    monkeypatch.chdir(tmp_path)

    def run(xml, readouts, *flags, unit=None, status=0):
        said = tactus("replay", mri_scan.write("scan.h5", xml, readouts, unit), "-o", "out.h5", "--devices", DEVICES,
                      "--report", "report.json", *flags, status=status)
        return said if status else "\n".join(json.loads((tmp_path / "report.json").read_text())["notes"])

    return run


def siemens(label, step=1, mode="embedded", **maxima):
    limits = "".join(f"<{name}><minimum>0</minimum><maximum>{maximum}</maximum><center>0</center></{name}>"
                     for name, maximum in maxima.items())
    vendor = "<acquisitionSystemInformation><systemVendor>SIEMENS</systemVendor></acquisitionSystemInformation>"
    parallel = (f"<parallelImaging><accelerationFactor><kspace_encoding_step_1>{step}</kspace_encoding_step_1>"
                f"</accelerationFactor><calibrationMode>{mode}</calibrationMode></parallelImaging>")
    return header(label, limits=limits).replace("<encoding>", vendor + "<encoding>").replace(
        "</encoding>", parallel + "</encoding>")


def stamped(readouts, first=10 ** 7, ticks=2):
    return [one.edited(acquisition_time_stamp=first + ticks * place) for place, one in enumerate(readouts)]


def real_time(frames, turns=1, flags=0, phases=1000):
    """A frame lasts 130 ms."""
    return stamped([spoke.edited(phase=frame % phases, flags=flags * (place == 12)) for frame in range(frames)
                    for place, spoke in enumerate(TURNS[frame % turns])], ticks=4)


def frames_that_waited(notes):
    found = re.search(r"the first (\d+) frames waited.*cine=real-time", notes)
    return int(found[1]) if found else 0


@pytest.mark.parametrize("maxima, form, waiting", [
    (dict(phase=29, segment=12), dict(turns=5, flags=LAST_IN_SLICE), 0),
    (dict(phase=7, segment=12), dict(turns=5, flags=LAST_IN_SLICE, phases=8), 0),
    (dict(segment=12), dict(turns=5), 0),
    ({}, {}, 21),
    (dict(segment=12), dict(phases=8), 21),
    (dict(phase=4), {}, 6),
], ids=["turns", "triggered", "no flags", "same spokes", "same spokes in each beat", "past the limit"])
def test_real_time_frames_wait_only_while_in_doubt(replay, maxima, form, waiting):
    notes = replay(siemens("radial", **maxima), real_time(30, **form), "--protocol", "gridding", unit=1 / N)
    assert len(read_images("out.h5")) == 30 and frames_that_waited(notes) == waiting


def test_the_setting_avoids_the_wait(replay):
    assert frames_that_waited(replay(siemens("radial"), real_time(9), "--set", "cine=real-time", unit=1 / N)) == 0


def test_the_service_drops_no_frame_that_it_held(replay, serve):
    assert frames_that_waited(replay(siemens("radial"), real_time(18), unit=1 / N)) == 18
    assert "18 images, of which 0 late and 0 cut; 0 dropped" in tactus("send", "scan.h5", "--to", serve().ingest)


def cine(beats=range(8), lines_of=lambda beat, phase: range(4 * beat, 4 * beat + 4), segments=1, **fields):
    return [LINES[phase][line].edited(phase=phase, segment=beat * segments, **fields)
            for beat in beats for phase in range(PHASES) for line in lines_of(beat, phase)]


CINE = siemens("cartesian", phase=PHASES - 1, segment=7)
BEAT = 4 * PHASES


@pytest.mark.parametrize("xml, readouts", [
    (CINE, cine([0])), (CINE, cine(range(3))), (CINE, cine(range(6))), (CINE, cine()[:4 * BEAT + 10]),
    (CINE, cine()[:7 * BEAT + 6]), (CINE, cine([0, 1, 2, 4, 5, 6, 7])),
    (siemens("cartesian"), cine(range(3), segments=0)), (siemens("cartesian"), cine([0, 1, 2, 4, 5, 6, 7], segments=0)),
], ids=["one beat", "three beats", "six beats", "within a beat", "within the last beat", "lost beat",
        "three beats, no segments", "lost beat, no segments"])
def test_a_cine_without_a_whole_slice_is_refused(replay, xml, readouts):
    assert "has all its heartbeats" in replay(xml, readouts, status=1)


def test_an_incomplete_slice_is_left_out(replay):
    notes = replay(CINE, cine() + cine(range(3), slice=1))
    assert "slice 1 that lack heartbeats" in notes
    assert list(read_images("out.h5", "header")["slice"]) == [0] * PHASES


def test_all_lines_outweigh_a_header_that_states_more_segments(replay):
    replay(siemens("cartesian", segment=11), cine())
    assert len(read_images("out.h5")) == PHASES


def test_a_cine_outlasts_the_doubt_if_its_stamps_are_fine(replay):
    readouts = cine(range(4), lambda beat, phase: range(beat, N, 4))
    replay(header("cartesian"), stamped(readouts, ticks=3000))
    assert len(read_images("out.h5")) == PHASES


def test_lines_that_take_turns_over_the_phases_unfold_from_the_first(replay):
    readouts = cine(range(4), lambda beat, phase: range(8 * beat + phase % 2, 8 * beat + 8, 2))
    replay(siemens("cartesian", 2, "interleaved", phase=PHASES - 1), readouts)
    errors = [error(image, truth(heart)) for image, heart in zip(read_images("out.h5"), HEARTS)]
    assert len(errors) == PHASES and max(errors) < 0.1


def reference(numbers):
    return [LINES[0][line].edited(flags=CALIBRATION) for line in numbers]


def test_a_slice_without_a_reference_is_refused_though_another_has_one(replay):
    xml, readouts = siemens("cartesian", 2, "separate"), reference(range(8, 24)) + LINES[0][::2]
    replay(xml, readouts)
    said = replay(xml, readouts + [line.edited(slice=1) for line in LINES[0][::2]], status=1)
    assert "slice 1" in said and "cannot be unfolded" in said


def test_a_reference_without_adjacent_lines_unfolds_nothing(replay):
    readouts = reference(range(8, 25, 2)) + LINES[0][::2]
    assert "cannot be unfolded" in replay(siemens("cartesian", 2, "separate"), readouts, status=1)


def test_a_gated_cine_has_the_times_of_a_usual_beat(replay):
    readouts = [LINES[0][8 * beat + line].edited(phase=phase, segment=beat,
                                                 physiology_time_stamp=(1 + 16 * phase + 2 * line, 0, 0))
                for beat, phases in enumerate([14, 10, 10, 10]) for phase in range(phases) for line in range(8)]
    replay(siemens("cartesian", phase=5, segment=3), stamped(readouts), "-o", "out.dcm")
    delays_ms = [frame.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime
                 for frame in pydicom.dcmread("out.dcm").PerFrameFunctionalGroupsSequence]
    assert delays_ms == pytest.approx(TICK_MS * (1 + 16 * np.arange(10)))


def test_the_phases_of_a_cine_are_not_late(replay, serve):
    replay(CINE, stamped(cine()))
    said = tactus("send", "scan.h5", "--to", serve().ingest, "--set", "deadline_ms=0.01")
    assert f"{PHASES} images, of which 0 late" in said


def test_a_gif_does_not_pause_between_the_repetitions_of_a_cine(replay):
    replay(CINE, stamped(cine()) + stamped(cine(repetition=1), 10 ** 7 + 4000), "-o", "out.gif")
    assert [picture.info["duration"] for picture in ImageSequence.Iterator(Image.open("out.gif"))] == [20] * 2 * PHASES
