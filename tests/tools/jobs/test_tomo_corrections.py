"""Metal, beam hardening and scatter in `tactus tomo`, against the same scan without them."""
import functools
import json

import numpy as np
import pytest
from scipy import ndimage

import wire
from api import Described, ended
from service import DEVICES, tactus, wait_for
from spectral_scan import (BROAD, MONOCHROMATIC, circle, paths, reconstruct, transmission, with_scatter,
                           write_scan)
from tomo_scan import request
from wire import CLOSE, Dealer, closing_texts

WATER = 0.0206
BODY = [("water", 0.9, (0, 0, 0), (88, 72, 500)), ("water", 0.1, (0, 2, 0), (78, 62, 500)),
        ("water", 0.06, (-10, -30, 0), (12, 12, 500)), ("bone", 0.6, (5, 40, 0), (12, 10, 500))]
PINS = [("steel", 1, (-40, 5, 0), (3, 3, 500)), ("titanium", 1, (30, -8, 0), (4, 4, 500))]
ARCH = [(42 * np.cos(angle), -8 - 42 * np.sin(angle), 0) for angle in np.linspace(0, np.pi, 10)]
TEETH = [("bone", 1.6, centre, (5, 5, 12)) for centre in ARCH]
FILLINGS = [("steel", 1, ARCH[tooth], (3, 3, 4)) for tooth in (1, 2, 7)]
ORBITS = {"short": (circle(np.arange(110) * 1.9, 3.2), 10, 96),
          "offset": (circle(np.arange(144) * 2.5, 3.2, 19), 10, 60),
          "helix": (circle(np.arange(-130, 130) * 3.2, 3.8, climb_mm=20), 10, 80),
          "narrow": (circle(np.arange(120) * 3, 2.4), 10, 80)}
GRID = ["--size", "96,96,4", "--voxel", 2]
ALL = ["--metal", "reduce", "--hardening", "auto", "--scatter", "auto"]


@functools.cache
def lengths_of(orbit, parts):
    return paths(parts, *ORBITS[orbit])


@pytest.fixture
def scan(tmp_path):
    def write(parts, spectrum=BROAD, scatter=0, orbit="short", photons=50_000):
        primary = transmission(lengths_of(orbit, tuple(parts)), spectrum)
        shares = with_scatter(primary, scatter) if scatter else primary
        return write_scan(tmp_path, ORBITS[orbit][0], shares, photons)

    return write


def error_hu(volume, truth, *metal):
    """In soft tissue away from the metal, after a light filter against noise, and at any common scale."""
    found, true = (ndimage.gaussian_filter(values.mean(0), 0.7) for values in (volume, truth))
    y, x = (np.indices(true.shape) - (len(true) - 1) / 2) * 2
    soft = ndimage.binary_erosion(abs(true / WATER - 1) < 0.25, iterations=2)
    for _, _, centre, axes in metal:
        soft &= np.hypot(x - centre[0], y - centre[1]) > axes[0] + 5
    return 1000 * np.std(found[soft] / true[soft]) / np.mean(found[soft] / true[soft])


@pytest.mark.parametrize("orbit, photons", [("short", 50_000), ("short", 4000), ("offset", 50_000), ("helix", 50_000)])
def test_metal_loses_its_streaks_and_stays(scan, orbit, photons):
    truth, _ = reconstruct(scan(BODY, orbit=orbit), *GRID)
    files = scan(BODY + PINS, orbit=orbit, photons=photons)
    (plain, _), (reduced, report) = reconstruct(files, *GRID), reconstruct(files, *GRID, "--metal", "reduce")
    assert report["corrections"]["metal"]["applied"] and not report["warnings"]
    assert error_hu(reduced, truth, *PINS) < (0.35 if photons > 4000 else 0.6) * error_hu(plain, truth, *PINS)
    assert reduced[plain > 0.15] == pytest.approx(plain[plain > 0.15], rel=1e-3)
    assert reduced[:, 30:36, 40:46].mean() == pytest.approx(truth[:, 30:36, 40:46].mean(), rel=0.02), "the lesion"


def test_metal_outside_a_small_volume_counts_and_hounsfield_units_follow(scan):
    part = ["--size", "16,16,1", "--voxel", 2, "--units", "hu"]
    truth, _ = reconstruct(scan(BODY), *part)
    files = scan(BODY + PINS)
    assert np.std(reconstruct(files, *part, *ALL[:2])[0] - truth) < 0.35 * np.std(reconstruct(files, *part)[0] - truth)
    pin, _ = reconstruct(files, *part, *ALL[:2], "--centre=-40,5,0")
    assert pin[0, 7:9, 7:9].min() > 10_000 and abs(np.median(pin)) < 100


def test_metal_outside_the_field_of_view_counts(scan):
    truth, _ = reconstruct(scan(BODY, orbit="narrow"), *GRID)
    files = scan(BODY + [("steel", 1, (-76, 0, 0), (4, 4, 500))], orbit="narrow")
    assert error_hu(reconstruct(files, *GRID, *ALL[:2])[0], truth) < 0.5 * error_hu(reconstruct(files, *GRID)[0], truth)


def test_metal_that_scatter_dims_is_found(scan):
    body = [(material, 1.7 * density, centre, axes) for material, density, centre, axes in BODY]
    truth, _ = reconstruct(scan(body, MONOCHROMATIC), *GRID)
    implants = [("steel", 1, (x, 0, 0), (7, 7, 500)) for x in (-35, 35)]
    files = scan(body + implants, scatter=0.08)
    plain, _ = reconstruct(files, *GRID)
    assert plain.max() < 0.7 * 7 * np.median(plain[plain > WATER])
    assert reconstruct(files, *GRID, *ALL[:2])[1]["corrections"]["metal"]["applied"]
    corrected, _ = reconstruct(files, *GRID, *ALL)
    assert error_hu(corrected, truth / 1.7, *implants) < 0.5 * error_hu(plain, truth / 1.7, *implants)


def test_a_faintly_denser_rim_is_no_cupping(scan):
    files = scan([("water", 1.04, (0, 0, 0), (85, 85, 500)), ("water", -0.04, (0, 0, 0), (65, 65, 500))], MONOCHROMATIC)
    assert not any(found["applied"] for found in reconstruct(files, *GRID, *ALL)[1]["corrections"].values())


def test_fillings_do_not_cost_their_teeth(scan):
    truth, _ = reconstruct(scan(BODY + TEETH), *GRID)
    files = scan(BODY + TEETH + FILLINGS)
    plain, reduced = (reconstruct(files, *GRID, *flags)[0] for flags in ([], ALL[:2]))
    assert error_hu(reduced, truth, *FILLINGS) < 0.9 * error_hu(plain, truth, *FILLINGS)
    teeth = (truth > 0.06) & (plain < 0.12)
    assert reduced[teeth].mean() == pytest.approx(truth[teeth].mean(), rel=0.1)


@pytest.mark.parametrize("spectrum, scatter, flags, orbit", [
    ([0.5, 0.1, 0.1, 0.1, 0.2], 0, ALL[2:4], "short"), (MONOCHROMATIC, 0.08, ALL[4:], "offset"),
    (BROAD, 0.06, ALL[2:], "short")])
def test_cupping_goes_and_the_numbers_give_the_same_volume(scan, spectrum, scatter, flags, orbit):
    truth, _ = reconstruct(scan(BODY, MONOCHROMATIC, orbit=orbit, photons=1e7), *GRID)
    files = scan(BODY, spectrum, scatter, orbit, 500_000)
    corrected, report = reconstruct(files, *GRID, *flags)
    assert error_hu(corrected, truth) < 0.4 * error_hu(reconstruct(files, *GRID)[0], truth)
    assert 0.96 * WATER < np.median(corrected[:, 40:56, 40:56]) < 0.0268
    numbers = [f"--{name}=" + ",".join(map(str, np.ravel(found.get("shares", found.get("share")))))
               for name, found in report["corrections"].items()]
    assert np.array_equal(reconstruct(files, *GRID, *numbers)[0], corrected)


def test_heavy_scatter_is_not_taken_for_hardening(scan):
    body = [(material, 1.7 * density, centre, axes) for material, density, centre, axes in BODY]
    corrected, report = reconstruct(scan(body, scatter=0.2, photons=200_000), *GRID, *ALL[2:])
    assert "heavy scatter" in report["warnings"][0]
    assert 0.93 * WATER < np.median(corrected[:, 40:56, 40:56]) / 1.7 < 1.15 * WATER
    corrected, report = reconstruct(scan(BODY, scatter=0.3, photons=200_000), *GRID, *ALL[2:4])
    assert "scatter is set to auto" in report["warnings"][0] and np.median(corrected[:, 40:56, 40:56]) < 1.15 * WATER


@pytest.mark.parametrize("orbit, photons", [("short", 2000), ("helix", 1e7), ("narrow", 50_000)])
def test_nothing_is_done_to_a_scan_without_flaws(scan, orbit, photons):
    files = scan(BODY + TEETH, MONOCHROMATIC, orbit=orbit, photons=photons)
    volume, report = reconstruct(files, *GRID, *ALL)
    assert [found["applied"] for found in report["corrections"].values()] == [False] * 3
    assert np.array_equal(volume, reconstruct(files, *GRID)[0])


def test_an_object_without_an_even_material_is_left_with_a_warning(scan):
    _, report = reconstruct(scan([("bone", 1, centre, (3, 3, 500)) for centre in ARCH]), *GRID, *ALL[2:4])
    assert "hardening could not be measured" in report["warnings"][0]
    assert not report["corrections"]["hardening"]["applied"]


def test_sirt_takes_all_corrections(scan):
    sirt = ["--size", "96,96,14", "--voxel", 2, "--method", "sirt", "--iterations", 3]
    truth = reconstruct(scan(BODY, MONOCHROMATIC), *sirt)[0][5:9]
    files = scan(BODY + PINS, scatter=0.06)
    plain, corrected = (reconstruct(files, *sirt, *flags)[0][5:9] for flags in ([], ALL))
    assert error_hu(corrected, truth, *PINS) < 0.35 * error_hu(plain, truth, *PINS)
    assert corrected.max() > 0.2


def test_devices_jobs_batches_and_live_scans_give_the_same_volume(scan, serve, tmp_path):
    files, grid = scan(BODY + PINS, scatter=0.06), ["--size", "48,48,34", "--voxel", "4,4,0.5"]
    volume, report = reconstruct(files, *grid, *ALL)
    assert report["corrections"]["metal"]["applied"] and report["corrections"]["scatter"]["applied"]
    several, _ = reconstruct(files, *grid, *ALL, devices=",".join([DEVICES.split(",")[0]] * 3))
    assert np.abs(several - volume).max() < 1e-3
    service = serve()
    assert np.array_equal(reconstruct(files, *grid, *ALL, "--server", service.url)[0], volume)

    def voxels(metaimage):
        return np.frombuffer(metaimage[-volume.nbytes:], "<f4").reshape(volume.shape)

    tactus("batch", files[0], "-o", tmp_path / "out", "--local", "--", "tomo", "{}", *files[1:], *grid, *ALL,
           "--devices", DEVICES, "-o", "{out}/v.mha")
    assert np.array_equal(voxels(next((tmp_path / "out").rglob("v.mha")).read_bytes()), volume)
    settings = dict(geometry=files[2], size=grid[1], voxel=grid[3], metal="reduce", hardening="auto", scatter="auto")
    tactus("send", files[0], "--to", service.ingest, "--protocol", "tomo", "--fps", 1000,
           *(f"--set={name}={value}" for name, value in settings.items()))
    job, = wait_for(lambda: [job for job in service.api("jobs") if job.get("scan") and job["state"] == "done"])
    live = voxels(service.api(f"jobs/{job['id']}/volume"))
    assert np.abs(live - volume)[volume < 0.05].mean() < 0.01 * WATER


def test_the_result_is_as_described_and_a_scan_must_be_kept(serve):
    service = serve(config="[limits]\nviews_mib = 1\n")
    api = Described(service)
    options = {"size": [16, 16, 4], "metal": "reduce", "hardening": "auto", "scatter": [0, 0, 0.001]}
    job = "jobs/" + api("jobs", "POST", request(api, options=options))["id"]
    assert ended(api, job)["state"] == "done"
    assert api(job + "/result")["corrections"]["scatter"] == {"applied": True, "shares": [0, 0, 0.001]}

    geometry = json.loads(json.dumps({"views": ORBITS["short"][0]}, default=np.ndarray.tolist))
    frames = [wire.xray(np.full((96, 96), 1000, "<u2"))] * len(geometry["views"])
    with Dealer(service) as client:
        said = client.error([wire.configuration("tomo", geometry=geometry, metal="reduce"), *frames, CLOSE])
        assert "metal=reduce" in said and "views_mib" in said
        given = wire.configuration("tomo", geometry=geometry, size=[8, 8, 8], air=1, hardening=0.02)
        assert "has the volume" in closing_texts(client.send([given, *frames, CLOSE]))


def test_corrections_that_make_no_sense_are_refused_by_name(scan, tmp_path):
    files = scan(BODY)
    tactus("replay", files[0], "--protocol", "dsa", "-o", tmp_path / "dsa.h5", "--devices", DEVICES)
    arc = tmp_path / "arc.json"
    arc.write_text(json.dumps({"views": circle(np.arange(110) * 1.2, 3.2)}, default=np.ndarray.tolist))
    for words, status, cause in [
            ([*files, "--method", "tomosynthesis", *ALL[:2]], 2, "tomosynthesis"),
            ([*files, "--metal-threshold", 0.2], 2, "metal_threshold"), ([*files, "--scatter", 0.1], 2, "scatter"),
            ([tmp_path / "dsa.h5", *files[1:], *ALL[4:]], 1, "subtracted"),
            ([*files[:2], arc, "--method", "sirt", *ALL[:2]], 1, "metal=reduce"),
            ([*files[:2], arc, "--coverage", "partial", *ALL[2:4]], 1, "hardening=auto")]:
        assert cause in tactus("tomo", *words, "-o", tmp_path / "v.mha", "--devices", DEVICES, status=status).stderr
