"""Simultaneous slices, as headers, counters and flags may describe them."""
from pathlib import Path

import numpy as np
import pytest

from mri_scan import CALIBRATION, N
from raw_files import read_images, tactus, write_cfl
from slab_scan import (COILS, LINES, encoded, error, flagged, header, limit, multiband, noisy, readout, replay,
                       replay_readouts, signals, spokes, truth)

SEPARATED = 0.12  # Mixed or swapped slices are wrong by over 0.25.
PARTITION = "kspace_encode_step_2"
CARTESIAN = signals(3, LINES)
CENTRE = range(N // 2 - 6, N // 2 + 6)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def radial(count, total, frames=3, sign=-1, arrange=flagged, counts_frames=True, **fields):
    rows = []
    for f in range(frames):
        k = spokes(total, f)
        data = noisy(encoded(signals(count, k, f), sign), f)
        rows += arrange([readout(data[i % count, i], k[i], i, i % count, repetition=f * counts_frames, **fields)
                         for i in range(total)])
    return rows


def caipi(frame=0, count=3, shift=0):
    data = noisy(encoded(CARTESIAN[:count]), frame)
    return [readout(data[(line + shift) % count, line], LINES[line], line, (line + shift) % count, repetition=frame)
            for line in range(N)]


def by_partition(rows):
    return sorted(rows, key=lambda one: one.fields[PARTITION])


@pytest.mark.parametrize("count, total, arrange", [
    (2, 23, flagged), (5, 65, flagged), (3, 35, lambda rows: flagged(by_partition(rows), PARTITION)),
    (3, 33, lambda rows: flagged(rows, PARTITION)), (2, 23, lambda rows: flagged(rows, PARTITION))])
def test_flags_alone_end_the_frames(count, total, arrange):
    offsets_mm = [-20, 15, 60, 90, 130][:count]
    rows = radial(count, total, arrange=arrange, counts_frames=False, position=(1, 2, 3), slice_dir=(0, 0, -1))
    images, heads = replay_readouts(multiband("radial", count, offsets_mm), rows)
    assert list(heads["slice"]) == [*range(count)] * 3
    assert np.allclose(heads["position"][-count:], [(1, 2, 3 - mm) for mm in offsets_mm])
    assert error(images[-count:], truth(count, 2)) < SEPARATED


def test_groups_and_echoes_are_frames_of_their_own_and_the_service_agrees(serve):
    rows = [one.edited(gain=1 / (1 + echo), slice=group, contrast=echo, position=(0, 0, 10 * group))
            for one in radial(2, 31, 2) for group in (0, 1) for echo in (0, 1)]
    images, heads = replay_readouts(multiband("radial", 2, limits=limit("slice", 1) + limit("contrast", 1)), rows)
    assert [*zip(heads["slice"], heads["contrast"])] == [(2 * g + s, e) for g, e, s in np.ndindex(2, 2, 2)] * 2
    assert list(heads["position"][:8, 2]) == [0, 30, 0, 30, 10, 40, 10, 40]
    assert error(images[8:12], np.concatenate([truth(2, 1), truth(2, 1) / 2])) < SEPARATED
    service = serve()
    tactus("send", "scan.h5", "--to", service.ingest, "--set", "overrun=wait", "-o", "sent.h5")
    assert service.api("scans/1")["period_ms"] == pytest.approx(31 * 3 / 4)  # Four frames share each TR of 3 ms.
    assert np.array_equal(read_images("sent.h5"), images)


def test_the_flag_of_the_last_echo_ends_a_frame_of_unequal_partitions():
    rows = [echo for one in radial(2, 23, counts_frames=False)
            for echo in (one.edited(flags=0), one.edited(contrast=1))]
    images, heads = replay_readouts(multiband("radial", 2, limits=limit("contrast", 1)), rows)
    assert list(heads["contrast"]) == [0, 0, 1, 1] * 3
    assert error(images[8:10], truth(2, 2)) < SEPARATED


def with_first_echo(rows, is_in_turn):
    """The first echo has no flags."""
    echoes = [one.edited(flags=0) for one in rows], [one.edited(contrast=1) for one in rows]
    return [one for group in (zip(*echoes) if is_in_turn else echoes) for one in group]


@pytest.mark.parametrize("is_in_turn", [True, False])
@pytest.mark.parametrize("order", [list, by_partition])
def test_flags_on_each_partition_of_the_last_echo_end_the_frames_of_all(order, is_in_turn):
    rows = radial(3, 33, 4, counts_frames=False,
                  arrange=lambda rows: with_first_echo(flagged(order(rows), PARTITION), is_in_turn))
    images, heads = replay_readouts(multiband("radial", 3, limits=limit("contrast", 1)), rows)
    assert list(heads["contrast"]) == [0, 0, 0, 1, 1, 1] * 4
    assert max(error(images[-6:-3], truth(3, 3)), error(images[-3:], truth(3, 3))) < SEPARATED


def test_an_echo_whose_frames_no_flag_ends_is_refused():
    rows = radial(2, 23, 4, counts_frames=False, arrange=lambda rows: with_first_echo(flagged(rows), True))
    del rows[2 * 30]  # The second frame's first echo has lost a spoke.
    assert "count the frames in repetition" in replay_readouts(
        multiband("radial", 2, limits=limit("contrast", 1)), rows, status=1)


@pytest.mark.parametrize("arrange", [list, by_partition])
def test_flags_of_partitions_and_averages_cost_no_line(arrange):
    data = encoded(CARTESIAN[:2])
    rows = [one for average in (0, 1) for one in flagged(arrange(
        [readout(data[p, line], LINES[line], line, p, average=average) for line in range(N) for p in (0, 1)]),
        PARTITION)]
    images, _ = replay_readouts(multiband("cartesian", 2, limits=limit("average", 1)), rows)
    assert error(images, truth(2)) < SEPARATED
    assert "left out" not in Path("report.json").read_text()


def test_a_frame_may_lack_a_partition():
    rows = [one for one in radial(3, 33, 4, arrange=list)
            if (one.fields["repetition"], one.fields[PARTITION]) != (2, 0)]
    images, _ = replay_readouts(multiband("radial", 3), rows)
    assert len(images) == 12 and error(images[-3:], truth(3, 3)) < SEPARATED


@pytest.mark.parametrize("delta_kz, mm, sign", [(-1 / 3, 30, 1), (1 / 90, 30, -1), (-1 / 90, -30, -1)])
def test_delta_kz_tells_the_step_of_the_phases(delta_kz, mm, sign):
    images, _ = replay_readouts(multiband("radial", 3, [0, mm, 2 * mm], delta_kz), radial(3, 33, sign=sign))
    assert error(images[-3:], truth(3, 2)) < SEPARATED


def test_spokes_without_a_trajectory_are_shared_by_their_line_counter():
    k = LINES[N // 2] * np.exp(2j * np.pi * np.arange(42)[:, None] / (1 + 5 ** 0.5))
    data = noisy(encoded(signals(2, k)))
    rows = [readout(data[p, i], k[i], i, p) for i in range(42) for p in range(2)]
    images, _ = replay_readouts(multiband("radial", 2), rows, "--set", "spoke_order=golden",
                                "--set", "spokes_per_frame=21")
    assert len(images) == 4 and error(images[-2:], truth(2)) < SEPARATED


def reference(slices, **lists):
    data = noisy(0.6j * slices, 7)
    return [readout(data[s, line], LINES[line], line, flags=CALIBRATION).edited(
        **{name: values[s] for name, values in lists.items()}) for s in range(3) for line in CENTRE]


def with_centre():
    data = noisy(encoded(CARTESIAN))
    return [readout(data[p, line], LINES[line], line, p, flags=CALIBRATION * (p != line % 3))
            for line in range(N) for p in sorted(range(3), key=lambda p: p != line % 3)
            if p == line % 3 or line in CENTRE]


POSITIONS = [(0, 0, 30 * s) for s in range(3)]
CALIBRATIONS = {
    "central lines": ({"mode": "embedded"}, with_centre),
    "central lines without a mode": ({}, with_centre),
    "references at their positions": ({}, lambda: reference(CARTESIAN, slice=[2, 0, 1], position=POSITIONS) + caipi()),
    "references by slice counter": ({"mode": "separate"}, lambda: reference(CARTESIAN, slice=range(3)) + caipi()),
    "references by partition counter": (
        {"calibration": "separable2D"}, lambda: reference(CARTESIAN, kspace_encode_step_2=range(3)) + caipi()),
    "an encoded reference": ({"calibration": "full3D", "mode": "separate"},
                             lambda: reference(encoded(CARTESIAN), kspace_encode_step_2=range(3)) + caipi()),
    "interleaved frames": ({}, lambda: [one for f in range(4) for one in caipi(f, shift=f)]),
}


@pytest.mark.parametrize("form", CALIBRATIONS)
def test_cartesian_slices_find_their_coils(form):
    options, rows = CALIBRATIONS[form]
    images, _ = replay_readouts(multiband("cartesian", 3, **options), rows())
    assert error(images[-3:], truth(3)) < SEPARATED


def test_bart_arrays_need_the_setting():
    k = spokes(42).reshape(14, 3, -1).transpose(1, 0, 2)
    data = noisy(np.array([encoded(signals(3, own))[p] for p, own in enumerate(k)]))
    write_cfl(Path("ksp.cfl"), data.transpose(3, 1, 2, 0).reshape(1, 2 * N, 14, COILS, *[1] * 9, 3))
    write_cfl(Path("traj.cfl"), np.stack([k.real.T, k.imag.T, 0 * k.real.T]).reshape(3, 2 * N, 14, *[1] * 10, 3))
    words = ("ksp.cfl", "--trajectory", "traj.cfl", "--set")
    assert error(replay(*words, "simultaneous_slices=3")[0], truth(3)) < SEPARATED
    assert "dimension 13" in replay(*words, "simultaneous_slices=2", status=2)


def test_what_cannot_be_separated_is_refused_by_name():
    rows = radial(2, 9, 1)
    for xml, cause in [(multiband("radial", 2, []), "slice_spacing_mm"), (multiband("radial", 2, [0, 9, 18]), "dZ"),
                       (multiband("radial", 2, [0, 0]), "dZ"), (multiband("radial", 6), "limit of 5"),
                       (multiband("radial", 2, delta_kz=0.3), "deltaKz"), (header("radial"), "simultaneous_slices")]:
        assert cause in replay_readouts(xml, rows, status=1)
    assert "taken together" in replay_readouts(multiband("radial", 2), rows, "--protocol", "flow", status=2)
    assert "only one partition" in replay_readouts(multiband("radial", 2), rows[::2], status=1)
    for lines in (caipi(), reference(CARTESIAN, slice=range(3))[:24] + caipi()):
        assert "single-band" in replay_readouts(multiband("cartesian", 3, mode="separate"), lines, status=1)
    _, heads = replay_readouts(multiband("radial", 2, []), rows, "--set", "slice_spacing_mm=25")
    assert list(heads["position"][:, 2]) == [0, 25]
