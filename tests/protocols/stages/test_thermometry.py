"""The protocol thermometry, against the temperatures that a scan was simulated with."""
import dataclasses
import json
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import slab_scan
import wire
from heated_scan import RAMP, HeatedScan
from mri_scan import CALIBRATION, REVERSE
from raw_files import read_images, tactus
from service import DEVICES


def measure(folder, scan, frames=None, xml=None, status=0, **settings):
    file, report = scan.write(folder / "scan.h5", frames, xml), folder / "report.json"
    said = tactus("replay", file, "-o", folder / "out.h5", "--protocol", "thermometry", "--devices", DEVICES,
                  "--report", report, *(f"--set={key}={value}" for key, value in settings.items()), status=status)
    if status:
        return said
    further = {name: read_images(folder / f"out_{name}.h5") for name in ("magnitude", "uncertainty", "dose")}
    return SimpleNamespace(kelvin=read_images(folder / "out.h5"), report=json.loads(report.read_text()), **further,
                           row=np.genfromtxt(folder / "out_hottest.csv", delimiter=",", names=True))


def rms(values):
    return np.sqrt(np.mean(values ** 2))


def assert_measures(kelvin, scan, hot_spot_k, elsewhere_k, frames=slice(10, None)):
    error = (kelvin - scan.kelvin)[frames]
    assert abs(error[:, scan.distance < 0.6 * scan.width].mean(1)).max() < hot_spot_k
    assert rms(error[:, scan.tissue & (scan.distance > 3 * scan.width)]) < elsewhere_k


def true_dose(scan, body_celsius, numbers=None):
    """At the hot spot, with the temperature linear between those frames."""
    numbers = np.arange(len(scan.heating)) if numbers is None else np.array(numbers)
    moments = np.linspace(0, numbers[-1], 5000)
    celsius = body_celsius + np.interp(moments, numbers, scan.kelvin[(numbers, *scan.centre)])
    return np.mean(np.where(celsius > 43, 0.5, 0.25) ** (43 - celsius)) * numbers[-1] * scan.period_s / 60


@pytest.mark.parametrize("scan, hot_spot_k, elsewhere_k", [
    (HeatedScan(seed=11), 0.5, 0.3),
    (HeatedScan(seed=12, peak_k=45, te_ms=15, hertz=297.2e6, drift_rad=-40), 0.3, 0.15),
    (HeatedScan(seed=13, size=45, peak_k=10, width=0.11, place=(0.1, 0), coils=1), 0.6, 0.35),
    (HeatedScan("radial", seed=14), 0.7, 0.3),
    (HeatedScan("radial", seed=15, te_ms=12, hertz=63.6e6, place=(-0.1, -0.2), peak_k=20), 1.5, 0.9),
    (HeatedScan("spiral", seed=16, readouts=3), 0.8, 0.3),
    (HeatedScan(seed=17, size=64, acceleration=3, coils=8), 1, 0.15),
], ids=["fft", "three wraps at 7 T", "broad with one coil", "radial", "radial at 1.5 T", "spiral", "interleaved"])
def test_the_temperature_is_right_and_as_uncertain_as_stated(tmp_path, scan, hot_spot_k, elsewhere_k):
    found = measure(tmp_path, scan)
    assert_measures(found.kelvin, scan, hot_spot_k, elsewhere_k)
    assert np.isfinite(found.kelvin[5:, scan.tissue]).all() and np.isnan(found.kelvin[10:, scan.air]).mean() > 0.99
    assert np.nanmax(found.kelvin[15:, scan.air], initial=0) < 10
    assert_array_equal(np.isnan(found.uncertainty), np.isnan(found.kelvin))
    # Of a warmth that reaches most of the tissue, a little is taken for drift.
    most_ratio = 1.3 if scan.width < 0.1 else 1.8
    assert 0.7 < rms(((found.kelvin - scan.kelvin) / found.uncertainty)[10:, scan.tissue]) < most_ratio
    assert np.corrcoef(found.magnitude[-1].ravel(),
                       (scan.body * np.linalg.norm(scan.sensitivities, axis=0)).ravel())[0, 1] > 0.98
    assert not any("cooling" in note or "heated_region" in note for note in found.report["notes"])

    row = found.row[20:]
    place = row["hottest_0_y_px"].astype(int), row["hottest_0_x_px"].astype(int)
    assert scan.distance[place].max() < 0.5 * scan.width
    for column, image in [("hottest_change_kelvin", found.kelvin), ("temperature_celsius", found.kelvin + 37),
                          ("uncertainty_kelvin", found.uncertainty), ("dose_minutes", found.dose)]:
        assert_allclose(row[column], image[(np.arange(20, len(RAMP)), *place)], 1e-5)
    assert row["drift_hz"][-1] == pytest.approx(scan.drift_rad * 39 / 40 / (2 * np.pi * scan.te_ms / 1000), 0.06)


def test_an_echo_planar_scan_is_measured(tmp_path):
    scan = HeatedScan(seed=21)
    frames = [[one.edited(np.s_[::-1], flags=one.fields["flags"] | REVERSE) if line % 2 else one
               for line, one in enumerate(frame)] for frame in scan.frames()]
    assert_measures(measure(tmp_path, scan, frames, scan.header().replace(">cartesian<", ">epi<")).kelvin,
                    scan, 0.5, 0.3)


def test_an_accelerated_scan_with_a_separate_reference_is_measured(tmp_path):
    scan = HeatedScan(seed=20)
    reference = [one.edited(flags=CALIBRATION) for one in scan.frame(0)[12:36]]
    xml = scan.header().replace(
        "</encoding>", "<parallelImaging><calibrationMode>separate</calibrationMode></parallelImaging></encoding>")
    found = measure(tmp_path, scan, [reference, *(frame[1::2] for frame in scan.frames())], xml)
    assert_measures(found.kelvin, scan, 0.7, 0.3)


def test_each_slice_and_echo_has_its_own_baseline_and_echo_time(tmp_path):
    slices, times_ms = [HeatedScan(size=32, seed=22), HeatedScan(size=32, seed=23, peak_k=12, place=(0, 0))], (9, 24)
    frames = [scan.frame(number, te_ms, slice=index, contrast=echo, position=(0, 0, 10 * index))
              for number in range(len(RAMP)) for index, scan in enumerate(slices)
              for echo, te_ms in enumerate(times_ms)]
    kelvin = measure(tmp_path, slices[0], frames, slices[0].header(times_ms)).kelvin.reshape(-1, 2, 2, 32, 32)
    for index, scan in enumerate(slices):
        assert_measures(kelvin[:, index, 0], scan, 1.5, 0.6)
        assert_measures(kelvin[:, index, 1], scan, 0.6, 0.3)
    said = measure(tmp_path, slices[0], frames[:8], slices[0].header(times_ms[:1]), status=1)
    assert "echo time of contrast 1" in said and "echo_time_ms" in said


@pytest.mark.parametrize("is_stack", [True, False], ids=["stack", "simultaneous"])
def test_slices_that_are_measured_together_have_their_own_temperatures(tmp_path, is_stack):
    slices = [HeatedScan("radial", size=32, coils=8, seed=36 + index, peak_k=peak_k, place=place, width=0.07)
              for index, (peak_k, place) in enumerate([(30, (0.125, -0.125)), (15, (0, 0.125))])]
    signs = [(-1, 1), (1, 1)] if is_stack else [(1, 1), (1, -1)]
    frames = [[one.edited(kspace_encode_step_2=partition, flags=one.fields["flags"] * partition)
               for a, b in zip(*(scan.frame(number) for scan in slices)) for partition, of in enumerate(signs)
               for one in [dataclasses.replace(a, data=of[0] * a.data + of[1] * b.data)]]
              for number in range(len(RAMP))]
    limits = slab_scan.limit("kspace_encoding_step_2", 1, int(is_stack))
    xml = slices[0].header().replace("</encodingLimits>", limits + "</encodingLimits>")
    xml = xml.replace("<z>1</z>", "<z>2</z>") if is_stack else xml.replace("</encoding>", (
        "<parallelImaging><multiband><spacing><dZ>0</dZ><dZ>30</dZ></spacing><deltaKz>0.5</deltaKz>"
        "<multiband_factor>2</multiband_factor></multiband></parallelImaging></encoding>"))
    kelvin = measure(tmp_path, slices[0], frames, xml).kelvin
    for index, scan in enumerate(slices):
        assert_measures(kelvin[index::2], scan, 0.7, 0.3)


@pytest.mark.parametrize("trajectory, towards", [("cartesian", (1, 0)), ("radial", (-0.5, 0.87))])
def test_a_heated_third_of_the_body_is_not_taken_for_drift(tmp_path, trajectory, towards):
    scan = HeatedScan(trajectory, seed=38)
    depth = towards[0] * scan.x + towards[1] * scan.y - 0.11
    scan.kelvin = np.multiply.outer(scan.heating, 10 / (1 + np.exp(-depth / 0.02)))
    error = (measure(tmp_path, scan).kelvin - scan.kelvin)[10:]
    assert abs(error[:, scan.tissue & (depth > 0)].mean(1)).max() < 0.7
    assert rms(error[:, scan.tissue]) < 0.4


@pytest.mark.parametrize("trajectory, place, most_k", [
    ("cartesian", (0.125, -0.125), 0.5), ("cartesian", (0.33, 0), 0.5), ("radial", (0.125, -0.125), 2)])
def test_a_place_that_gains_over_half_a_turn_between_two_frames_does_not_slip(tmp_path, trajectory, place, most_k):
    scan = HeatedScan(trajectory, seed=39, place=place, peak_k=35, heating=RAMP[:12] + RAMP[28:])
    found = measure(tmp_path, scan)
    assert_measures(found.kelvin, scan, most_k, 0.35, slice(12 if trajectory == "cartesian" else 14, None))


def test_a_steep_spot_is_no_slip(tmp_path):
    scan = HeatedScan(seed=40, peak_k=70, width=0.025)
    assert abs(measure(tmp_path, scan).kelvin - scan.kelvin)[10:, scan.distance < 0.15].max() < 0.7


@pytest.mark.parametrize("lookahead", [0, 3])
def test_the_dose_goes_by_the_true_times_of_the_frames_that_came(tmp_path, lookahead):
    scan, numbers = HeatedScan(size=32, seed=24, peak_k=14, noise=0.005, period_s=2), [*range(22), 23, 28, 35, 36, 39]
    found = measure(tmp_path, scan, [scan.frame(number) for number in numbers], body_temperature_celsius=35,
                    lookahead_frames=lookahead)
    assert found.dose[(-1, *scan.centre)] == pytest.approx(true_dose(scan, 35, numbers), 0.04)
    assert found.dose[(22, *scan.centre)] == pytest.approx(true_dose(scan, 35, numbers[:23]), 0.04)
    assert np.median(found.dose[-1, scan.tissue]) == pytest.approx(0.25 ** 8 * (39 - 7) * 2 / 60, 0.04)
    assert_allclose(found.row["time_s"], 2 * np.array(numbers))
    assert (np.diff(found.dose[:, scan.tissue], axis=0) >= 0).all()


def test_a_scan_without_times_has_no_dose(tmp_path):
    scan = HeatedScan(size=32, seed=25, heating=RAMP[:12])
    found = measure(tmp_path, scan, [scan.frame(number, acquisition_time_stamp=0) for number in range(12)])
    assert np.isnan(found.dose[-1]).all() and np.isfinite(found.kelvin[-1, scan.tissue]).all()
    assert any("dose is unknown" in note for note in found.report["notes"])


@pytest.mark.parametrize("lookahead", [0, 2])
def test_the_baseline_and_the_dose_outlast_a_restart_a_recalibration_and_a_new_set_up(tmp_path, lookahead):
    scan = HeatedScan("radial", seed=26, coils=16, peak_k=40)
    frames = []
    for number in range(len(RAMP)):
        scan.readouts = 15 if number < 24 else 21
        frames.append(scan.frame(number, factor=(number != 16) * (1 if number < 31 else 4)))
    found = measure(tmp_path, scan, frames, body_temperature_celsius=10, lookahead_frames=lookahead)
    series = found.report["series"][0]
    assert series["setups"] == 2 and series["recalibrations"] > 0
    assert np.isnan(found.kelvin[16]).all() and np.isnan(found.row["hottest_change_kelvin"][16])
    assert_measures(found.kelvin, scan, 0.6, 0.3, np.r_[10:16, 17:31, 32:40])
    assert np.nanmax(abs(found.kelvin - scan.kelvin)[31, scan.tissue]) < 2  # Its streaks mask a few dim pixels.
    assert found.dose[(-1, *scan.centre)] == pytest.approx(true_dose(scan, 10), 0.35)


def test_a_place_that_loses_its_signal_is_masked_and_comes_back_unwrapped(tmp_path):
    scan = HeatedScan(seed=27, peak_k=60, width=0.07)
    void = scan.distance < 0.08
    frames = [scan.frame(number, factor=~void if 13 < number < 29 else 1) for number in range(len(RAMP))]
    found = measure(tmp_path, scan, frames)
    assert np.isnan(found.kelvin[14:29, void]).all()
    assert_measures(found.kelvin, scan, 0.6, 0.3, slice(30, None))


def test_an_unsteady_place_is_masked_or_uncertain_and_is_not_the_hottest(tmp_path):
    scan = HeatedScan(seed=35, peak_k=10)
    wild, pulsing = (np.hypot(scan.x + x, scan.y - 0.2) < 0.05 for x in (0.1, -0.15))
    phases = [7 * scan.random.random() * wild + 0.2 * scan.random.normal() * pulsing for _ in RAMP]
    frames = [scan.frame(number, factor=np.exp(1j * phase)) for number, phase in enumerate(phases)]
    found = measure(tmp_path, scan, frames)
    assert np.isnan(found.kelvin[20:, wild]).mean() > 0.9 and not (found.uncertainty[20:, wild] < 2).any()
    assert 0.6 < rms((found.kelvin / found.uncertainty)[20:, pulsing]) < 1.6
    assert abs(found.row["hottest_0_y_px"][25:] - scan.centre[0]).max() <= 1


@pytest.mark.parametrize("trajectory, width, first", [
    ("cartesian", 0.05, 6), ("cartesian", 0.05, 9), ("cartesian", 0.02, 9), ("radial", 0.05, 9)])
def test_heating_that_begins_early_stays_out_of_the_baseline(tmp_path, trajectory, width, first):
    scan = HeatedScan(trajectory, seed=28, width=width, heating=RAMP[first:first + 18])
    error = (measure(tmp_path, scan).kelvin - scan.kelvin)[10:]
    assert abs(error[:, scan.distance < width].mean()) < (0.3 if trajectory == "cartesian" else 0.6)
    assert rms(error[:, scan.tissue]) < 0.35


def test_an_error_of_the_first_frame_is_not_kept_as_heating(tmp_path):
    scan = HeatedScan("radial", size=64, coils=8, seed=151, peak_k=30, width=1.3 / 64, place=(-0.0625, -0.1875))
    error = (measure(tmp_path, scan).kelvin - scan.kelvin)[10:].mean(0)
    assert np.nanmax(abs(error[scan.distance < 0.1])) < 1.4


@pytest.mark.parametrize("acceleration", [3, 4])
def test_the_aliased_first_frames_of_interleaved_lines_are_masked(tmp_path, acceleration):
    scan = HeatedScan(seed=42, size=64, acceleration=acceleration, coils=8, heating=RAMP[:10], drift_rad=0.5)
    found = measure(tmp_path, scan, lookahead_frames=acceleration - 3)
    folded = slice(acceleration - 1)
    assert np.isnan(found.kelvin[folded]).all() and np.isnan(found.row["hottest_change_kelvin"][folded]).all()
    assert np.isfinite(found.kelvin[acceleration - 1:, scan.tissue]).mean() > 0.99
    assert not (abs(found.kelvin) > np.clip(3 * found.uncertainty, 3, 5)).any()


@pytest.mark.parametrize("matrix", [96, 128])
def test_the_streaks_of_the_first_frames_show_no_heat(tmp_path, matrix):
    tactus("phantom", "thermometry", "-o", tmp_path / "scan.h5", "--matrix", matrix, "--frames", 9)
    tactus("replay", tmp_path / "scan.h5", "--protocol", "thermometry", "-o", tmp_path / "k.h5", "--devices", DEVICES)
    assert np.nanmax(abs(read_images(tmp_path / "k.h5"))) < 9


def heated_in_disc(radius, **options):
    scan = HeatedScan(seed=43, heating=RAMP[:29], **options)
    scan.kelvin = np.multiply.outer(scan.heating, 10 / (1 + np.exp((np.hypot(scan.x, scan.y) - radius) / 0.01)))
    return scan


def test_an_unheated_rim_of_a_third_of_the_body_tells_the_drift(tmp_path):
    scan = heated_in_disc(0.29, size=64)
    assert rms((measure(tmp_path, scan).kelvin - scan.kelvin)[10:, scan.tissue]) < 0.25


@pytest.mark.parametrize("trajectory, width", [("cartesian", 0.22), ("radial", 0.35)])
def test_heating_that_may_be_drift_shows_in_the_uncertainty(tmp_path, trajectory, width):
    scan = HeatedScan(trajectory, seed=44, width=width, peak_k=15, heating=RAMP[:29])
    found = measure(tmp_path, scan)
    assert (abs(found.kelvin - scan.kelvin) < 2 * found.uncertainty)[15:, scan.tissue].mean() > 0.9
    assert any("heated_region" in note for note in found.report["notes"])


@pytest.mark.parametrize("scan, region", [(heated_in_disc(0.31, size=64), "32,32,23"),
                                          (heated_in_disc(1, drift_rad=0), "all")])
def test_a_heated_region_settles_what_is_drift(tmp_path, scan, region):
    found = measure(tmp_path, scan, heated_region=region)
    assert rms((found.kelvin - scan.kelvin)[10:, scan.tissue]) < 0.3
    assert np.median(found.uncertainty[-1, scan.tissue]) < 0.5
    assert not any("heated_region" in note for note in found.report["notes"])


def test_frames_of_noise_before_the_scan_are_no_baseline(tmp_path):
    scan = HeatedScan(size=32, seed=29)
    frames = scan.frames()
    frames[:2] = [[dataclasses.replace(one, data=scan.random.normal(size=one.data.shape) + 0j) for one in frame]
                  for frame in frames[:2]]
    assert_measures(measure(tmp_path, scan, frames).kelvin, scan, 0.7, 0.3)


def test_the_other_sign_is_noted_and_can_be_set(tmp_path):
    scan = HeatedScan(size=32, seed=30, peak_k=-25)
    cooled = measure(tmp_path, scan)
    assert_measures(cooled.kelvin, scan, 0.6, 0.3)
    assert cooled.row["coldest_change_kelvin"].min() == pytest.approx(-25, abs=0.7)
    assert any("shift_ppm_per_kelvin" in note for note in cooled.report["notes"])
    assert_measures(-measure(tmp_path, scan, shift_ppm_per_kelvin=0.01).kelvin, scan, 0.6, 0.3)


def test_the_service_gives_the_notes_and_one_time_for_each_step_of_several_echoes(serve, tmp_path):
    scan, service = HeatedScan(size=32, seed=41, peak_k=-25, heating=RAMP[:20]), serve()
    frames = [scan.frame(number, te_ms, contrast=echo) for number in range(20) for echo, te_ms in enumerate((9, 20))]
    xml = scan.header((9, 20)).replace("</encodingLimits>", slab_scan.limit("contrast", 1) + "</encodingLimits>")
    raw = wire.RawScan(scan.write(tmp_path / "scan.h5", frames, xml), 2 * scan.size)
    with wire.Dealer(service) as client:
        assert not client.error(raw.whole(protocol="thermometry"))
    told = service.api("scans/1")
    assert sum("shift_ppm_per_kelvin" in note for note in told["notes"]) == 1
    assert [part["name"] for part in told["timing"]["parts"]].count("temperature") == 1


@pytest.mark.parametrize("shift_mm", [4, 40])
def test_a_plane_that_moves_is_refused(tmp_path, shift_mm):
    scan = HeatedScan(size=32, seed=31, heating=RAMP[:16])
    frames = [scan.frame(number, position=(0, 0, shift_mm * (number > 12))) for number in range(16)]
    assert f"moved by {shift_mm} mm" in measure(tmp_path, scan, frames, status=1)
    if shift_mm == 4:
        assert_measures(measure(tmp_path, scan, frames, plane_tolerance="5,1").kelvin, scan, 0.6, 0.3)


def test_planes_that_take_turns_from_the_start_have_their_own_baselines(tmp_path):
    planes = {(0, 1, 0): HeatedScan(size=32, seed=32), (0, 0, 1): HeatedScan(size=32, seed=33, place=(0, 0))}
    frames = [scan.frame(number, phase_dir=direction)
              for number in range(len(RAMP)) for direction, scan in planes.items()]
    kelvin = measure(tmp_path, planes[0, 1, 0], frames).kelvin
    for turn, scan in enumerate(planes.values()):
        assert_measures(kelvin[turn::2], scan, 0.7, 0.3)


@pytest.mark.parametrize("lack, setting, value", [
    (("<TE>20</TE>", ""), "echo_time_ms", 20), (("<TE>20<", "<TE>0.02<"), "echo_time_ms", 20),
    (("H1resonanceFrequency_Hz", "other"), "resonance_frequency_mhz", 123.2),
    (("123200000", "123"), "resonance_frequency_mhz", 123.2)])
def test_a_header_that_lacks_a_number_is_refused_unless_a_setting_gives_it(tmp_path, lack, setting, value):
    scan = HeatedScan(size=32, seed=34, heating=RAMP[:20])
    xml = scan.header().replace(*lack)
    assert setting in measure(tmp_path, scan, xml=xml, status=1)
    assert_measures(measure(tmp_path, scan, xml=xml, **{setting: value}).kelvin, scan, 0.6, 0.3)
