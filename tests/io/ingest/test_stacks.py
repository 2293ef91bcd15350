"""Stacks of stars and of spirals, and 3D Cartesian scans, give the slices that a 2D scan would."""
import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import mri_scan
import twix_files as twix
from mri_scan import CALIBRATION, FOV_MM, N, NOISE
from raw_files import read_images, tactus, write_cfl
from slab_scan import (COILS, LINES, error, flagged, header, limit, noisy, readout, replay, replay_readouts, signals,
                       spokes, truth)
from wire import CLOSE, Dealer

COUNT, AT_MM = 6, (5, -7, 20)
NOISY, SOLVED = 0.07, 0.1  # the errors of an FFT and of an inversion
CARTESIAN = signals(COUNT, LINES)
PARTITION = "kspace_encode_step_2"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encoded(slices, partitions=None, sign=-1):
    """Further partitions oversample the slab."""
    count = partitions or len(slices)
    kz, z = np.arange(count) - count // 2, np.arange(len(slices)) - len(slices) // 2
    return np.tensordot(np.exp(sign * 2j * np.pi * np.outer(kz, z) / count), slices, 1)


def volume(data, k=LINES, lines=None, **fields):
    """The partitions take turns."""
    return [readout(data[p, line], k[line], line, p, **{"position": AT_MM, **fields})
            for line in (range(len(k)) if lines is None else lines) for p in range(len(data))]


def stack_header(label="cartesian", partitions=COUNT, slices=COUNT, limits=None, **more):
    limits = limit("kspace_encoding_step_2", partitions - 1, partitions // 2) if limits is None else limits
    return header(label, (partitions, 4.0 * partitions), (slices, 4.0 * slices), limits, **more)


def by_partition(readouts, order=range(COUNT)):
    return [one for partition in order for one in readouts if one.fields[PARTITION] == partition]


def stars(frames=4, count=COUNT, arrange=flagged):
    return [one for f in range(frames) for one in arrange(volume(
        noisy(encoded(signals(count, spokes(15, f), f)), f), spokes(15, f), repetition=f))]


def assert_places(heads, count=COUNT, frames=1):
    assert list(heads["slice"]) == [*range(count)] * frames
    assert np.allclose(heads["position"][-count:], np.add(AT_MM, np.outer(np.arange(count) - count // 2, (0, 0, 4))))
    assert np.allclose(heads["field_of_view"], (FOV_MM, FOV_MM, 4))


ORDERS = {
    "partitions in turn": flagged,
    "no flags": list,
    "each partition flagged": lambda rows: flagged(rows, PARTITION),
    "one partition after the other": lambda rows: flagged(by_partition(rows)),
    "centric, each flagged": lambda rows: flagged(by_partition(rows, (3, 2, 4, 1, 5, 0)), PARTITION),
    "random, each flagged": lambda rows: flagged(
        [rows[i] for i in np.random.default_rng(1).permutation(len(rows))], PARTITION),
}


@pytest.mark.parametrize("order", ORDERS)
def test_3d_cartesian_frames_in_any_order(order):
    rows = volume(noisy(encoded(CARTESIAN)))
    repetition = int(order == "no flags")
    images, heads = replay_readouts(stack_header(), ORDERS[order](rows) + ORDERS[order](
        [one.edited(gain=2, repetition=repetition) for one in rows]))
    assert_places(heads, frames=2)
    assert error(images, np.concatenate([truth(COUNT), 2 * truth(COUNT)])) < NOISY


@pytest.mark.parametrize("count, partitions", [(2, 2), (5, 5), (5, 8), (6, 9)])
def test_slices_have_the_scale_and_phase_of_a_2d_scan(count, partitions):
    flat = [readout(CARTESIAN[s, line], LINES[line], line, slice=s) for s in range(count) for line in range(N)]
    expected, _ = replay_readouts(header("cartesian"), flat, "--set", "output=complex")
    images, heads = replay_readouts(stack_header(partitions=partitions, slices=count),
                                    volume(encoded(CARTESIAN[:count], partitions)), "--set", "output=complex")
    assert_places(heads, count)
    assert abs(images.view("c8") - expected.view("c8")).max() < 1e-4 * abs(expected.view("c8")).max()


@pytest.mark.parametrize("limits", ["", limit("kspace_encoding_step_2", COUNT), limit("kspace_encoding_step_2", 0),
                                    limit("kspace_encoding_step_2", COUNT - 1, COUNT - 2)])
def test_headers_that_state_the_limits_badly(limits):
    images, heads = replay_readouts(stack_header(limits=limits), volume(noisy(encoded(CARTESIAN))))
    assert_places(heads)
    assert error(images, truth(COUNT)) < NOISY


@pytest.mark.parametrize("recon_mm", [4, 4 * COUNT])
def test_a_recon_space_of_one_slice_leaves_the_slab_whole(recon_mm):
    xml = header("cartesian", (COUNT, 4 * COUNT), (1, recon_mm))
    images, heads = replay_readouts(xml, volume(noisy(encoded(CARTESIAN))))
    assert_places(heads)
    assert error(images, truth(COUNT)) < NOISY


def test_slabs_and_echoes_get_their_own_counters():
    rows = [one for line in range(N) for slab in (0, 1) for echo in (0, 1) for one in volume(
        encoded(CARTESIAN[3 * slab:][:3]) / (1 + echo), lines=[line], slice=slab, contrast=echo,
        position=(0, 0, 12 * slab))]
    images, heads = replay_readouts(stack_header(partitions=3, slices=3), flagged(rows))
    assert len(images) == 12 and np.allclose(heads["position"][:, 2], 4.0 * heads["slice"] - 4)
    assert error(images, truth(6)[heads["slice"]] / (1 + heads["contrast"][:, None, None])) < 0.01


CENTRE = range(N // 2 - 6, N // 2 + 6)


@pytest.mark.parametrize("mode, partitions", [("embedded", range(12)), ("separate", range(12)),
                                              ("separate", range(2, 10)), ("other", range(2, 10))])
def test_undersampled_lines_are_unfolded_by_their_reference(mode, partitions):
    data = noisy(encoded(np.repeat(CARTESIAN[:2], 6, 0) * np.hanning(14)[1:-1, None, None, None]))
    lines = [line for line in CENTRE if line % 2 or mode != "embedded"]
    reference = [one for one in volume(data * (1 if mode == "embedded" else 0.5j), lines=lines, flags=CALIBRATION)
                 if one.fields[PARTITION] in partitions]
    xml = stack_header(partitions=12, slices=12, parallel=f"<calibrationMode>{mode}</calibrationMode>")
    images, _ = replay_readouts(xml, reference + flagged(volume(data, lines=range(0, N, 2))))
    assert error(images[[3, 8]], truth(2)) < SOLVED


def test_a_stack_of_stars_is_alike_on_two_devices_and_in_the_service(serve):
    images, heads = replay_readouts(stack_header("radial"), stars())
    assert_places(heads, frames=4)
    assert error(images[-COUNT:], truth(COUNT, 3)) < SOLVED
    tactus("replay", "scan.h5", "-o", "two.h5", "--devices", "cpu,cpu", "--report", "two.json")
    assert [one["device"] for one in json.loads(Path("two.json").read_text())["series"]] == [0, 1] * 3
    assert np.allclose(read_images("two.h5"), images, atol=0.01 * images.max())
    service = serve()
    tactus("send", "scan.h5", "--to", service.ingest, "--set", "overrun=wait", "-o", "sent.h5")
    facts = service.api("scans/1")  # A slice has 15 spokes at a TR of 3 ms.
    assert (facts["period_ms"], facts["deadline_ms"]) == pytest.approx((45, 45 * COUNT))
    assert np.array_equal(read_images("sent.h5"), images)


def test_a_live_volume_does_not_overflow_the_queue(serve):
    rows = volume(encoded(np.repeat(CARTESIAN, 2, 0)))
    mri_scan.write("scan.h5", stack_header(partitions=12, slices=12),
                   [one.edited(repetition=f) for f in range(4) for one in flagged(rows)])
    tactus("send", "scan.h5", "--to", serve().ingest, "--set", "deadline_ms=100000", "--fps", 10, "-o", "sent.h5")
    assert list(read_images("sent.h5", "header")["slice"]) == [*range(12)] * 4


def test_a_flagged_2d_frame_starts_at_once_though_its_matrix_has_partitions(serve):
    mri_scan.write("scan.h5", stack_header(limits=""), flagged(volume(CARTESIAN[:1])))
    tactus("convert", "scan.h5", "-o", "scan.mrd")
    with Dealer(serve()) as client:
        image = client.send([Path("scan.mrd").read_bytes().removesuffix(CLOSE)]).receive()
    assert error(image.pixels.reshape(1, N, N), truth(1)) < 0.01


def test_a_stack_of_spirals():
    along = np.linspace(0, 1, 160) ** 0.7
    k = N / 2 * along * np.exp(2j * np.pi * (N / 2 * along + np.arange(8)[:, None]) / 8)
    rows = flagged(by_partition(volume(noisy(encoded(signals(3, k))), k, center_sample=0)))
    images, _ = replay_readouts(stack_header("spiral", 3, 3),
                                [one.edited(repetition=f) for f in range(3) for one in rows])
    assert error(images[-3:], truth(3)) < SOLVED


def test_spokes_without_a_trajectory():
    k = LINES[N // 2] * np.exp(2j * np.pi * np.arange(63)[:, None] / (1 + 5 ** 0.5))
    images, heads = replay_readouts(stack_header("radial", 3, 3), volume(noisy(encoded(signals(3, k))), k)[:-1],
                                    "--set", "spoke_order=golden", "--set", "spokes_per_frame=21")
    assert_places(heads, 3, 3)
    assert error(images[-3:], truth(3)) < SOLVED


@pytest.mark.parametrize("has_counter", [False, True])
def test_a_stored_kz_tells_the_partitions(has_counter):
    rows = stars(3, 4, lambda frame: flagged(by_partition(frame)))
    mri_scan.write("scan.h5", stack_header("radial", 4, 4), rows, 1 / N)
    with h5py.File("scan.h5", "r+") as file:
        records = file["dataset/data"][:]
        for record, partition in zip(records, records["head"]["idx"][PARTITION]):
            record["traj"] = np.c_[record["traj"].reshape(-1, 2), [partition / 4 - 0.5] * 2 * N].astype("f4").ravel()
        records["head"]["trajectory_dimensions"] = 3
        records["head"]["idx"][PARTITION] *= has_counter
        del file["dataset/data"]
        file["dataset/data"] = records
    images, heads = replay("scan.h5")
    assert_places(heads, 4, 3)
    assert error(images[-4:], truth(4, 2)) < SOLVED


def test_noise_scans_whiten_slices_as_they_do_a_2d_scan():
    gains = np.linspace(1, 3, COILS)[:, None]
    samples = gains * np.random.default_rng(3).normal(size=(8, COILS, 2 * N, 2)).view("c16")[..., 0]

    def noise(level):
        return [readout(level * one, LINES[0], 0, flags=NOISE) for one in samples]

    data, k = noisy(signals(4, spokes(21))), spokes(21)
    flat = [readout(data[s, line], k[line], line, slice=s) for line in range(21) for s in range(4)]
    expected, _ = replay_readouts(header("radial"), noise(0.002) + flat)
    images, _ = replay_readouts(stack_header("radial", 4, 4), noise(0.004) + volume(encoded(data), k))
    assert abs(images - expected).max() < 0.005 * expected.max()


def test_siemens_partitions_have_the_other_sign():
    data = encoded(signals(4, LINES.conj()), 5, sign=1)
    records = [twix.readout(data[p, line], twix.LAST_IN_SLICE * (line == N - 1 and p == 4), line=line, partition=p,
                            centre_line=N // 2, position=AT_MM) for line in range(N) for p in range(5)]
    Path("scan.dat").write_bytes(twix.file_bytes(records, N, FOV_MM, derived={"iNoOfFourierPartitions": 5}, protocol={
        "sKSpace.lImagesPerSlab": 4, "sKSpace.dSliceOversamplingForDialog": 0.25,
        "sSliceArray.asSlice[0].dThickness": 16}))
    images, heads = replay("scan.dat")
    assert_places(heads, 4)
    assert np.allclose(heads["phase_dir"], (0, -1, 0), atol=1e-6) and np.allclose(heads["slice_dir"], (0, 0, 1))
    assert error(np.roll(images[:, ::-1], 1, 1), truth(4)) < 0.01


def test_bart_arrays():
    array = noisy(encoded(CARTESIAN))[..., ::2].transpose(3, 1, 0, 2)
    assert error(replay(write_cfl(Path("cartesian.cfl"), array))[0], truth(COUNT)) < NOISY
    tactus("convert", "cartesian.cfl", "-o", "copy.mrd")
    assert error(replay("copy.mrd")[0], truth(COUNT)) < NOISY
    assert "move coils" in replay(write_cfl(Path("coils.cfl"), CARTESIAN[0].transpose(2, 0, 1)), status=1)
    column = encoded(np.repeat(CARTESIAN[:1, :, :1], 4, 0) * np.array([0.5, 1, 1, 0.7])[:, None, None, None])
    assert len(replay(write_cfl(Path("one_coil.cfl"), column.transpose(3, 1, 0, 2)))[0]) == 4
    array[:, :, 1] = 0
    assert "partition 1" in replay(write_cfl(Path("cartesian.cfl"), array), status=1)

    k = spokes(41)
    data = noisy(encoded(signals(4, k))).transpose(3, 1, 0, 2)
    write_cfl(Path("flat.cfl"), np.stack([k.real.T, k.imag.T, 0 * k.real.T]))
    expected, _ = replay(write_cfl(Path("stars.cfl"), data), "--trajectory", "flat.cfl")
    assert error(expected, truth(4)) < SOLVED
    planes = np.concatenate([np.stack([k.real.T, k.imag.T, 0 * k.real.T + kz]) for kz in range(-2, 2)], 2)
    write_cfl(Path("stars.cfl"), data.reshape(1, 2 * N, -1, COILS, order="F"))
    assert np.allclose(replay("stars.cfl", "--trajectory", write_cfl(Path("planes.cfl"), planes))[0], expected)
    planes[2] *= 2
    assert "missing" in replay("stars.cfl", "--trajectory", write_cfl(Path("planes.cfl"), planes), status=1)


def test_missing_partitions_are_refused_or_filled_on_request():
    rows = volume(encoded(np.repeat(CARTESIAN[:1], 8, 0) * np.hanning(8)[:, None, None, None]))
    xml, fills = stack_header(partitions=8, slices=8), ("--set", "missing_partitions=zero-fill")
    assert "partition 1 " in replay_readouts(xml, by_partition(rows, (0, 2, 4, 6)), status=1)
    elliptical = [one for one in rows if np.hypot(one.k[0].imag / 17, one.fields[PARTITION] / 4.5 - 0.9) < 1]
    partial = stack_header(partitions=8, slices=8, limits=limit("kspace_encoding_step_2", 5, 4))
    for scan in ((xml, flagged(elliptical)), (partial, by_partition(rows))):
        assert "missing_partitions" in replay_readouts(*scan, status=1)
        assert error(replay_readouts(*scan, *fills)[0][1:7], truth(1) * np.hanning(8)[1:7, None, None]) < 0.15


def test_trajectories_that_differ_between_partitions_are_refused():
    rows = stars(2, 2)
    for one in rows:
        one.k = one.k * np.exp(0.1j * one.fields[PARTITION])
    assert "differ between its partitions" in replay_readouts(stack_header("radial", 2, 2), rows, status=1)


def test_a_lost_readout_costs_its_spoke_and_a_stop_its_volume():
    rows = stars(4, 3, lambda frame: flagged(by_partition(frame)))
    images, heads = replay_readouts(stack_header("radial", 3, 3), rows[:50] + rows[51:-20])
    assert_places(heads, 3, 3)
    assert error(images[-3:], truth(3, 2)) < SOLVED
    assert sum("lack a partition" in note for note in json.loads(Path("report.json").read_text())["notes"]) == 2


def test_a_segmented_cine_in_3d():
    data = encoded(CARTESIAN[:2])
    rows = [readout((1 + phase) * data[p, line], LINES[line], line, p, phase=phase, segment=segment)
            for p in range(2) for segment in range(4) for phase in range(3)
            for line in range(8 * segment, 8 * segment + 8)]
    limits = limit("kspace_encoding_step_2", 1, 1) + limit("phase", 2) + limit("segment", 3)
    images, heads = replay_readouts(stack_header(partitions=2, slices=2, limits=limits), flagged(rows))
    assert len(images) == 6 and error(images, truth(2)[heads["slice"]] * (1 + heads["phase"][:, None, None])) < 0.01


def test_the_scan_is_judged_by_a_slice_with_signal():
    k = spokes(21)
    data = noisy(encoded(signals(4, k) * np.array([0, 1, 1, 1])[:, None, None, None]))
    assert "look like spokes" in replay_readouts(stack_header("cartesian", 4, 4), volume(data, k), status=1)


def test_a_slice_of_an_array_may_cancel_exactly():
    array = np.repeat(CARTESIAN[:1], 2, 0).transpose(3, 1, 0, 2)
    images, _ = replay(write_cfl(Path("ksp.cfl"), array))
    assert len(images) == 2 and images[0].max() < 1e-5 * images[1].max()
