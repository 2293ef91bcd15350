"""Phase-contrast flow as a user meets it: velocities, a vessel's table, headers and refusals."""
import dataclasses
import json
import types

import h5py
import numpy as np
import pytest

import twix_files as twix
import wire
from flow_scan import TICK_MS, FlowScan
from mri_scan import FOV_MM
from service import DEVICES, tactus
from wire import CLOSE, Dealer

SHORT = FlowScan(matrix=32, radius=4, motion=0, frames=6, start=0.1, coils=4, finer=2)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flags(**settings):
    return [f"--set={key}={value}" for key, value in {"tick_ms": TICK_MS, **settings}.items()]


def replay(file, status=0, devices=DEVICES, **settings):
    said = tactus("replay", file, "-o", "out.h5", "--report", "report.json", "--protocol", "flow", "--devices", devices,
                  *flags(**settings), status=status).stderr
    if status:
        return said
    with h5py.File("out.h5") as images, open("report.json") as report:
        return types.SimpleNamespace(
            velocity=images["dataset/image_0/data"][:, 0, 0], heads=images["dataset/image_0/header"][:], said=said,
            table=np.genfromtxt("out_vessel.csv", delimiter=",", names=True), series=json.load(report)["series"][0])


def stroke_volumes(table):
    return table["stroke_volume_ml"][np.flatnonzero(np.diff(table["beats"])) + 1]


def away(scan, time=0.0):
    """Each pixel's distance from the vessel."""
    y, x = np.mgrid[:scan.matrix, :scan.matrix] - scan.matrix // 2
    return np.hypot(x - scan.centre(time)[0], y - scan.centre(time)[1])


def static(scan):
    y, x = np.mgrid[:scan.matrix, :scan.matrix] / scan.matrix - 0.5
    return (np.hypot(x / 0.42, y / 0.35) < 1) & (x > -0.1) & (away(scan) > scan.radius + 3)


def in_middle(scan, velocity):
    """The mean near the vessel's centre, for a plug that does not move."""
    return velocity[..., away(scan) < scan.radius - 1.5].mean(-1)


def rms(values):
    return np.sqrt(np.mean(values ** 2))


@pytest.mark.parametrize("changes", [
    dict(), dict(power=np.inf, blood=0.6, seed=2), dict(power=np.inf, vein=-50, seed=3),
    dict(blood=1, start=0.78, seed=4), dict(peak=-200, radius=4.5, seed=5)], ids=str)
def test_a_small_vessel_that_moves_gives_its_flow_peak_and_stroke_volume(changes):
    scan = FlowScan(**{"matrix": 40, "coils": 4, "finer": 3, "start": 0.7, "frames": 52, **changes})
    table = replay(scan.write("scan.h5"), vessel=scan.mark(off=(1, -1))).table
    assert len(stroke_volumes(table)) and stroke_volumes(table) == pytest.approx(scan.stroke_volume(), rel=0.03)
    assert table["beat_duration_ms"][-1] == pytest.approx(800, abs=1)
    late, peak = table[8:], table["peak_velocity_cm_per_s"]
    flow = scan.flow(scan.times[8:])
    assert late["flow_ml_per_s"] == pytest.approx(flow, abs=0.06 * abs(flow).max())
    assert peak[np.nanargmax(abs(peak))] == pytest.approx(scan.peak, rel=0.05)
    systole = abs(scan.velocity(scan.times)) > 60
    for axis, name in enumerate("xy"):
        centres = np.mean([table[f"vessel_{point}_{name}_px"] for point in range(32)], 0) - scan.matrix // 2
        assert centres[systole] == pytest.approx([scan.centre(time)[axis] for time in scan.times[systole]], abs=0.4)


@dataclasses.dataclass
class ShiftedScan(FlowScan):
    """The vessel moves elsewhere, as in a cough."""
    shift: tuple = (0, 0)
    shift_time: float = 1.62
    shift_duration: float = 0.001

    def centre(self, time):
        share = np.clip((time - self.shift_time) / self.shift_duration, 0, 1)
        return super().centre(time) + np.multiply(self.shift, share)


MOVING = dict(matrix=40, coils=4, finer=2, start=0.6, frames=88)


@pytest.mark.parametrize("changes", [
    dict(blood=1, shift=(-3, 3)), dict(shift=(-3, 4)),
    dict(blood=1, vein=50, shift=(0, -3), shift_time=1.4, shift_duration=0.4)], ids=str)
def test_a_vessel_that_moved_unseen_is_found_at_its_next_pulse_and_not_taken_for_a_vein(changes):
    scan = ShiftedScan(**MOVING, motion=0.5, seed=7, **changes)
    volumes = stroke_volumes(replay(scan.write("scan.h5"), vessel=scan.mark()).table)
    assert len(volumes) >= 2 and volumes == pytest.approx(scan.stroke_volume(), rel=0.05)


@pytest.mark.parametrize("changes", [
    dict(blood=1, steady=24, shift=(-3, -3)), dict(blood=0.6, steady=16, peak=80, power=6, shift=(5, 0)),
    dict(blood=0.85, vein=-50, power=6, shift=(1, -4)), dict(vein=50, steady=16, peak=80, shift=(0, -7))], ids=str)
@pytest.mark.parametrize("triggered", [True, False])
def test_a_beat_in_whose_diastole_the_vessel_jumps_is_right_or_has_no_volume(changes, triggered):
    scan = ShiftedScan(**{**MOVING, "frames": 106}, motion=0.5, seed=9, shift_time=1.45, **changes)
    table = replay(scan.write("scan.h5", triggered=triggered), vessel=scan.mark()).table
    volumes = stroke_volumes(table)
    assert len(volumes) and volumes == pytest.approx(scan.stroke_volume(), rel=0.05)
    assert not table["found"][-1] or table["flow_ml_per_s"][-1] == pytest.approx(scan.flow(scan.times[-1]), rel=0.1)
    # The last of these vessels has left a vein in its place, and is found only some beats later.
    assert table["beats"][-1] > table["beats"][60] or changes["shift"] == (0, -7)


def test_a_vein_that_has_taken_the_place_of_the_vessel_is_not_measured_for_it():
    class SwappedScan(ShiftedScan):
        def velocity(self, time):
            return super().velocity(time) * (time < self.shift_time)

    scan = SwappedScan(**{**MOVING, "frames": 106}, motion=0, seed=11, vein=50, shift=(0, -7), shift_time=1.45)
    table = replay(scan.write("scan.h5"), vessel=scan.mark()).table
    assert stroke_volumes(table) == pytest.approx([scan.stroke_volume()], rel=0.05) and not table["found"][-1]


class TwinScan(ShiftedScan):
    """The vessel beside it is an artery with less flow."""

    def anatomy(self, time):
        self.vein = 0.7 * self.velocity(time)
        return super().anatomy(time)


def test_a_vessel_that_jumps_is_not_taken_for_an_artery_beside_it():
    scan = TwinScan(**MOVING, motion=0.5, seed=10, steady=12, power=6, shift=(0, -4), shift_time=1.45)
    result = replay(scan.write("scan.h5"), vessel=scan.mark())
    assert stroke_volumes(result.table) == pytest.approx([scan.stroke_volume()], rel=0.05)
    assert not result.table["found"][-1] and "set vessel to its new place" in result.said


@pytest.mark.parametrize("shift_time", [0.9, 1.14], ids=["in diastole", "in the upstroke"])
def test_a_vessel_that_is_lost_gives_no_further_volumes(shift_time):
    scan = ShiftedScan(**MOVING, motion=0, shift=(-4, 11), shift_time=shift_time, seed=8)
    table = replay(scan.write("scan.h5"), vessel=scan.mark()).table
    # Nothing tells what has flowed in the rest of the diastole.
    assert stroke_volumes(table) == pytest.approx([scan.stroke_volume()] * (shift_time > 1), rel=0.03)
    assert not table["found"][-1]


def test_a_beat_whose_upstroke_began_before_the_scan_is_not_counted():
    scan = dataclasses.replace(SHORT, start=0.1, frames=50)
    table = replay(scan.write("scan.h5", triggered=False), vessel=scan.mark()).table
    assert stroke_volumes(table) == pytest.approx([scan.stroke_volume()], rel=0.03)


def test_seven_spokes_a_set_give_the_stroke_volume_also_on_two_devices_and_with_look_ahead():
    scan = FlowScan(power=6, start=0.55, frames=34, finer=2, seed=6)
    scan.write("scan.h5", spokes=7)
    for options in {}, dict(devices=f"{DEVICES},{DEVICES}", split=2), dict(lookahead_frames=1):
        result = replay("scan.h5", vessel=scan.mark(), **options)
        assert stroke_volumes(result.table) == pytest.approx([scan.stroke_volume()], rel=0.03)
        assert np.nanmax(result.table["peak_velocity_cm_per_s"]) == pytest.approx(scan.peak, rel=0.05)
        assert rms(result.velocity[10:].mean(0)[static(scan)]) < 2


def test_four_sets_of_spokes_and_two_of_every_other_line_are_solved_together():
    scan = dataclasses.replace(SHORT, power=np.inf, peak=0, steady=70, frames=8, coils=8)
    rows = [row for row in scan.readouts() if (line := row.fields["kspace_encode_step_1"]) % 2 or abs(line - 16) < 6]
    assert in_middle(scan, replay(scan.write("scan.h5", rows=rows)).velocity[-1]) == pytest.approx(70, abs=3)
    velocity = replay(dataclasses.replace(scan, encodings=(0, 0.2, 1, -0.4)).write("scan.h5", spokes=7)).velocity
    assert in_middle(scan, velocity[-3:]) == pytest.approx([14, 70, -28], abs=3)


def test_beats_of_any_length_are_found_in_the_curve_and_lost_frames_keep_the_volume():
    scan = dataclasses.replace(SHORT, beats=(0.7, 0.6, 0.9), start=0.5, steady=15, frames=94)
    kept = [frame for frame in range(scan.frames) if frame not in (11, 26, 40, *range(56, 62))]
    for triggered in True, False:
        table = replay(scan.write("scan.h5", triggered=triggered, frames=kept), vessel=scan.mark()).table
        # The long gap voids the third beat.
        assert stroke_volumes(table) == pytest.approx([scan.stroke_volume(beat) for beat in (1, 2, 4)], rel=0.03)


@pytest.mark.parametrize("start", [0.0, 0.21])
def test_velocities_beyond_the_venc_are_followed_and_a_start_in_systole_heals(start):
    scan = dataclasses.replace(SHORT, power=np.inf, peak=210, start=start, frames=36)
    result = replay(scan.write("scan.h5"))
    first = 8 if start else 0
    assert in_middle(scan, result.velocity)[first:] == pytest.approx(scan.velocity(scan.times)[first:], abs=8)
    assert abs(result.velocity[:, static(scan)]).max() < 30
    assert "no vessel" not in result.said and np.isnan(result.table["flow_ml_per_s"]).all()
    assert abs(replay("scan.h5", unwrap="false").velocity).max() <= 150


def test_a_steady_flow_does_not_stay_a_turn_off():
    scan = dataclasses.replace(SHORT, power=np.inf, peak=-130, steady=-70, start=0.21, frames=90, beats=(5,))
    assert in_middle(scan, replay(scan.write("scan.h5")).velocity)[-30:] == pytest.approx(-70, abs=8)


def test_a_background_that_wraps_is_removed_from_the_first_frame_beside_a_large_vein():
    scan = dataclasses.replace(SHORT, radius=5, power=np.inf, peak=0, steady=25, background=(2.9, 14, -9))
    velocity = replay(scan.write("scan.h5")).velocity
    assert abs(velocity[:, static(scan)].mean(1)).max() < 1 and rms(velocity.mean(0)[static(scan)]) < 5
    assert in_middle(scan, velocity) == pytest.approx(25, abs=2)
    assert rms(replay("scan.h5", background_phase="off").velocity[:, static(scan)]) > 50


@pytest.mark.parametrize("scheme, encodings", [("simple", (0, 0.2, 1, -0.4)), ("balanced", (0, 1.2, -0.2, 0.6))])
def test_four_sets_give_three_directions_and_the_vessel_takes_the_one_with_its_flow(scheme, encodings):
    scan = dataclasses.replace(SHORT, power=np.inf, encodings=encodings, peak=100)
    result = replay(scan.write("scan.h5"), flow_encoding=scheme, vessel=scan.mark())
    assert list(result.heads["set"]) == [1, 2, 3] * scan.frames
    found = in_middle(scan, result.velocity).reshape(-1, 3)
    assert found == pytest.approx(np.outer(scan.velocity(scan.times), [0.2, 1, -0.4]), abs=4)
    flow = scan.flow(scan.times)
    assert result.table["flow_ml_per_s"] == pytest.approx(flow, abs=0.04 * flow.max())
    scan.write("scan.h5", numbers={"VENC_0": 150, "Flow_Dir": 2, "Flow_Dir_1": 1, "Flow_Dir_2": 4})
    table = replay("scan.h5", flow_encoding=scheme, vessel=scan.mark()).table
    assert table["flow_ml_per_s"] == pytest.approx(-0.4 * flow, abs=0.04 * flow.max())


MAXWELL = [9, 4, -12, 7]
# The scanner's axes in patient coordinates.
AXES = {"HFS": [(1, 0, 0), (0, -1, 0), (0, 0, -1)], "FFP": np.eye(3), "HFDR": [(0, 1, 0), (1, 0, 0), (0, 0, -1)]}


def with_maxwell_terms(scan, position, centre_mm, read, phase):
    places = (centre_mm + sum(np.multiply.outer(axis * FOV_MM / scan.matrix, direction)
                              for axis, direction in zip(scan.grid, (read, phase)))) / 1000
    x, y, z = np.moveaxis(places @ np.transpose(AXES[position]), -1, 0)
    turns = np.tensordot(MAXWELL, [z * z, x * x + y * y, x * z, y * z], 1)
    return lambda objects: [objects[0], objects[1] * np.exp(-2j * np.pi * turns)]


@pytest.mark.parametrize("position", AXES)
def test_concomitant_terms_are_removed_where_the_pixels_lie_also_once_patient_data_are_stripped(position):
    scan = dataclasses.replace(SHORT, background=(0, 0, 0), frames=2)
    plane = dict(position=(30, -50, 60), read_dir=(0.6, 0, 0.8), phase_dir=(-0.48, 0.8, 0.36))
    numbers = {"VENC_0": 150, "PatientNumber": 4711, **{f"MaxwellCoefficient_{i}": c for i, c in enumerate(MAXWELL)}}
    scan.write("scan.h5", numbers=numbers, edit=with_maxwell_terms(scan, position, *plane.values()), **plane,
               more=f"<measurementInformation><patientPosition>{position}</patientPosition></measurementInformation>")
    tactus("convert", "scan.h5", "-o", "stripped.mrd", "--strip-patient-data")
    with open("stripped.mrd", "rb") as stripped:
        assert b"PatientNumber" not in stripped.read()
    assert rms(replay("stripped.mrd", background_phase="off").velocity[:, static(scan)]) < 3
    assert rms(replay("scan.h5", background_phase="off", concomitant_fields="false").velocity[:, static(scan)]) > 10


def test_a_twix_file_states_its_venc_and_its_concomitant_terms():
    scan = dataclasses.replace(SHORT, background=(0, 0, 0), power=np.inf, venc=200, frames=3)
    # Siemens' signal has the other sign, so the image's axes are the opposite of the stated ones.
    rows = scan.readouts(edit=with_maxwell_terms(scan, "HFS", (20, 40, 70), (1, 0, 0), (0, -1, 0)))
    records = [twix.readout(row.data, twix.LAST_IN_SLICE * bool(row.fields["flags"]), position=(20, 40, 70),
                            line=row.fields["kspace_encode_step_1"], centre_line=scan.matrix // 2,
                            set=row.fields["set"], repetition=row.fields["repetition"]) for row in rows]
    protocol = {"sAngio.sFlowArray.lSize": 1, "sAngio.sFlowArray.asElm[0].nVelocity": 200,
                "sAngio.sFlowArray.asElm[0].nDir": 4}
    with open("scan.dat", "wb") as file:
        file.write(twix.file_bytes(records, scan.matrix, FOV_MM, protocol=protocol,
                                   derived={"iNSet": 2, "aflMaxwellCoefficients": tuple(MAXWELL)}))
    velocity = replay("scan.dat", background_phase="off").velocity
    assert rms(velocity[:, static(scan)]) < 4
    assert in_middle(scan, velocity) == pytest.approx(scan.velocity(scan.times), abs=4)


def test_the_last_phase_of_a_segmented_cine_has_the_stroke_volume():
    scan = dataclasses.replace(SHORT, start=0, period=0.04, frames=20, steady=20)
    rows, each = [], 8
    for row in scan.readouts():
        beat, line = divmod(row.fields["kspace_encode_step_1"], each)
        since = round((row.fields["repetition"] + (2 * line + row.fields["set"]) / (2 * each)) * 40 / TICK_MS)
        rows.append(row.edited(phase=row.fields["repetition"], repetition=0, physiology_time_stamp=(since, 0, 0),
                               acquisition_time_stamp=1000 + round(beat * 800 / TICK_MS) + since))
    rows.sort(key=lambda row: row.fields["acquisition_time_stamp"])
    table = replay(scan.write("scan.h5", rows=rows), vessel=scan.mark()).table
    assert len(table) == 20 and table["beat_volume_ml"][-1] == pytest.approx(scan.stroke_volume(), rel=0.02)


def test_what_is_learnt_survives_a_new_set_up_and_look_ahead_changes_no_time():
    scan = dataclasses.replace(SHORT, power=np.inf, peak=200, start=0.7, frames=30)
    rows = scan.readouts()
    # Longer readouts need new buffers, in the middle of a systole beyond the VENC.
    rows = [row.edited(slice(2, None), center_sample=scan.matrix - 2) if row.fields["repetition"] < 9 else row
            for row in rows]
    plain = replay(scan.write("scan.h5", rows=rows), vessel=scan.mark())
    assert plain.series["setups"] == 2
    assert in_middle(scan, plain.velocity) == pytest.approx(scan.velocity(scan.times), abs=8)
    assert stroke_volumes(plain.table) == pytest.approx([scan.stroke_volume()], rel=0.03)
    delayed = replay("scan.h5", vessel=scan.mark(), lookahead_frames=2)
    np.testing.assert_allclose(delayed.table.tolist(), plain.table.tolist(), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("gain", [1e-12, 1e7])
def test_without_stamps_the_header_or_the_setting_times_a_beat_and_a_blank_frame_is_bridged(gain):
    scan = dataclasses.replace(SHORT, start=0.7, frames=34)
    rows = [row.edited(gain=gain * (row.fields["repetition"] != 20), acquisition_time_stamp=0)
            for row in scan.readouts(triggered=False)]
    stated = f"<sequenceParameters><TR>{35 / (2 * scan.matrix)}</TR></sequenceParameters>"
    for more, settings in (stated, {}), ("", {"period_ms": 35}):
        table = replay(scan.write("scan.h5", rows=rows, more=more), vessel=scan.mark(), **settings).table
        assert list(np.flatnonzero(table["found"] == 0)) == [20]
        assert stroke_volumes(table) == pytest.approx([scan.stroke_volume()], rel=0.03)
    assert "set period_ms" in replay("scan.h5", vessel=scan.mark()).said


@pytest.mark.parametrize("mark", ["1,1", "21,29"], ids=["in air", "under the skin"])
def test_a_mark_off_the_vessel_gives_no_values(mark):
    result = replay(FlowScan(frames=6, finer=2, coils=4, seed=7).write("scan.h5"), vessel=mark)
    assert "no vessel found in any frame" in result.said and np.isnan(result.table["flow_ml_per_s"]).all()


def test_what_is_missing_or_ambiguous_is_refused_by_name():
    scan = dataclasses.replace(SHORT, power=np.inf, frames=3)
    rows = scan.readouts()
    assert "venc_cm_s" in replay(scan.write("scan.h5", numbers={"VENC_0": 0}, rows=rows), status=1)
    expected = replay("scan.h5", venc_cm_s=150).velocity
    assert "needs 4 sets" in replay("scan.h5", status=2, venc_cm_s=150, flow_encoding="balanced")
    assert "outside the image" in replay("scan.h5", status=2, venc_cm_s=150, vessel="3,32")
    halved = replay(scan.write("scan.h5", rows=rows), venc_cm_s=75)
    assert "replaces the header's VENC of 150" in halved.said and np.allclose(2 * halved.velocity, expected)
    assert "2 to 4 sets" in replay(dataclasses.replace(scan, encodings=(0,)).write("scan.h5"), status=1)

    echoes = [row.edited(contrast=row.fields["set"], set=0) for row in rows]
    times = "<sequenceParameters><TE>2</TE><TE>{}</TE></sequenceParameters>"
    for more in "", times.format(4):
        assert "several echoes" in replay(scan.write("scan.h5", rows=echoes, more=more), status=1)
    assert np.array_equal(replay(scan.write("scan.h5", rows=echoes, more=times.format(2))).velocity, expected)

    in_plane = replay(scan.write("scan.h5", numbers={"VENC_0": 150, "Flow_Dir": 2}, rows=rows), vessel=scan.mark())
    assert "through_plane_set" in in_plane.said and np.isnan(in_plane.table["flow_ml_per_s"]).all()


def test_a_vessel_is_marked_and_cleared_while_the_scan_runs(serve, tmp_path):
    raw = wire.RawScan(SHORT.write(tmp_path / "scan.h5"), spokes=2 * SHORT.matrix)
    expected = replay("scan.h5").velocity
    with Dealer(serve()) as client:
        client.send([*raw.start("flow", tick_ms=TICK_MS), *raw.frames[0], *raw.frames[1], *raw.frames[2]])
        replies = [client.receive() for _ in range(9)]
        for mark, frames in (SHORT.mark(), raw.frames[3:5]), ("none", raw.frames[5:]):
            client.send([wire.change(vessel=mark), *sum(frames, [])])
        client.send([CLOSE])
        images = [reply for reply in [*replies, *iter(client.receive, None)] if isinstance(reply, wire.Image)]
    assert np.array_equal([image.pixels for image in images[::3]], expected)
    flow = np.array([image.pixels[0, 1] for image in images[2::3]])
    assert np.isnan(flow[[0, 1, 2, 5]]).all() and flow[3:5] == pytest.approx(SHORT.flow(SHORT.times[3:5]), rel=0.05)
