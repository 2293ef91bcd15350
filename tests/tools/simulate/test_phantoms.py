"""The phantoms of the MRI methods against NumPy. Cartesian lines give each coil's image by an FFT, and direct sums
over those images give any other readout."""
import json
import os
import xml.etree.ElementTree as ElementTree

import h5py
import numpy as np
import pytest

from service import DEVICES, tactus

COILS = 3


class Phantom:
    def __init__(self, folder, kind, *options, matrix=64, frames=1, coils=COILS, noise=0):
        folder.mkdir(exist_ok=True)
        self.file, self.matrix = folder / "scan.h5", matrix
        tactus("phantom", kind, *options, "-o", self.file, "--matrix", matrix, "--frames", frames, "--coils", coils,
               "--rms-noise", noise, "--truth", folder / "truth.npy", "--truth-table", folder / "truth.csv")
        self.truth = np.load(folder / "truth.npy")
        self.table = np.genfromtxt(folder / "truth.csv", delimiter=",", names=True)
        with h5py.File(self.file) as file:
            rows, self.xml = file["dataset/data"][:], ElementTree.fromstring(file["dataset/xml"][0])
        data = np.stack(rows["data"]).view("c8").reshape(len(rows), coils, -1)
        is_noise = rows["head"]["flags"] == 1 << 18
        self.noise, self.data, self.heads = data[is_noise], data[~is_noise], rows["head"][~is_noise]
        self.k = matrix * np.stack(rows["traj"][~is_noise]).reshape(len(self.data), -1, 2)
        self.partitions = self.heads["idx"]["kspace_encode_step_2"].astype(int)

    def numbers(self, path):
        return [float(node.text) for node in self.xml.iterfind(".//{*}" + path.replace("/", "/{*}"))]

    def coil_images(self):
        """Returns [frame, set, partition, coil, y, x] of Cartesian lines."""
        names = "repetition", "set", "kspace_encode_step_2", "kspace_encode_step_1"
        places = tuple(self.heads["idx"][name] for name in names)
        lines = np.zeros([1 + place.max() for place in places] + [COILS, self.matrix], "c8")
        lines[places] = self.data[..., ::2]
        return centred(np.fft.ifftn, lines.swapaxes(3, 4), (-2, -1)) * self.matrix ** 2


def centred(transform, values, axes):
    return np.fft.fftshift(transform(np.fft.ifftshift(values, axes), axes=axes), axes)


def axis(matrix):
    return (np.arange(matrix) - matrix // 2) / matrix


def measure(images, k, field_cycles=0):
    """Returns [coil, sample] of images [coil, y, x]."""
    x, y = np.meshgrid(*[axis(images.shape[-1])] * 2)
    waves = np.exp(-2j * np.pi * (k[:, 0, None, None] * x + k[:, 1, None, None] * y + field_cycles))
    return np.einsum("cyx,syx->cs", images, waves) / x.size


def error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def phase_change(images, reference, static):
    """Returns the change less the plane that fits the static tissue, and that plane's size."""
    product = (images * reference.conj()).sum(0)
    x, y = np.meshgrid(*[axis(len(static))] * 2)
    planes, weights = np.stack([np.ones_like(x), x, y], -1), abs(product[static])
    fit = np.linalg.lstsq(planes[static] * weights[:, None], np.angle(product[static]) * weights, rcond=None)[0]
    return np.angle(product * np.exp(-1j * planes @ fit)), np.linalg.norm(fit)


def near(matrix, x_px, y_px, radius_px):
    y, x = np.mgrid[:matrix, :matrix]
    return np.hypot(x - x_px, y - y_px) < radius_px


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    scan = Phantom(tmp_path_factory.mktemp("volume"), "stack", "--readouts", "cartesian", "--slices", 5)
    return scan, centred(np.fft.ifftn, scan.coil_images()[0, 0], (0,))


def test_each_set_encodes_its_velocity_on_a_linear_background(tmp_path):
    scan = Phantom(tmp_path, "flow", "--readouts", "cartesian", "--sets", 4, "--venc", 110, "--velocity", 90,
                   "--vessel-radius", 12, matrix=96, frames=7)
    assert scan.xml.find(".//{*}userParameterDouble/{*}name").text == "VENC_0"
    assert scan.numbers("userParameterDouble/value") == [110] and scan.numbers("set/maximum") == [3]
    images, row = scan.coil_images()[-1, :, 0], scan.table[-1]
    place = 96, row["vessel_x_px"], row["vessel_y_px"]
    lumen = near(*place, row["vessel_radius_px"] - 1)
    assert row["peak_velocity_cm_s"] > 40
    for encoded, truth in zip(images[1:], scan.truth[-1]):
        phase, background = phase_change(encoded, images[0], ~near(*place, 8))
        assert error(110 * phase[lumen] / np.pi, truth[lumen]) < 0.05
        assert background > 0.3


def test_the_flow_table_agrees_with_the_true_velocities(tmp_path):
    scan = Phantom(tmp_path, "flow", "--spokes", 2, "--vessel-radius", 7, frames=60)
    table, pixel_cm = scan.table, 32 / 64
    assert scan.truth.sum((1, 2)) * pixel_cm ** 2 == pytest.approx(table["flow_ml_s"], rel=0.01, abs=0.01)
    period_ms = 2.5 * scan.heads["acquisition_time_stamp"][4]
    assert np.diff(table["time_ms"]) == pytest.approx(period_ms) and period_ms == 4 * scan.numbers("TR")[0]
    for beat in table[table["beat"] == 0], table[table["beat"] == 1]:
        assert beat["stroke_volume_ml"] == pytest.approx(beat["flow_ml_s"].sum() * period_ms / 1000, rel=0.01)
    assert np.ptp(table["vessel_x_px"]) > 0.5 and table["peak_velocity_cm_s"].max() == pytest.approx(120, rel=0.03)


def test_heating_lowers_the_phase_through_a_wrap_while_the_field_drifts(tmp_path):
    scan = Phantom(tmp_path, "thermometry", "--readouts", "cartesian", "--heating", 30, frames=33)
    images, row = scan.coil_images()[:, 0, 0], scan.table[-1]
    place = 64, row["hottest_x_px"], row["hottest_y_px"]
    phases, drifts = zip(*[phase_change(frame, images[0], ~near(*place, 7)) for frame in images])
    rad_per_k = -2 * np.pi * 0.01e-6 * scan.numbers("H1resonanceFrequency_Hz")[0] * scan.numbers("TE")[0] / 1000
    kelvin, spot = np.unwrap(phases, axis=0) / rad_per_k, near(*place, 4)
    assert abs(row["hottest_kelvin"] * rad_per_k) > np.pi and drifts[-1] > 0.5
    assert error(kelvin[:, spot], scan.truth[:, spot]) < 0.1
    assert scan.truth[-1].max() == pytest.approx(row["hottest_kelvin"], rel=0.1) and not scan.truth[:10].any()


def test_the_hot_spot_cools(tmp_path):
    kelvin = Phantom(tmp_path, "thermometry", "--spokes", 1, matrix=16, frames=101).table["hottest_kelvin"]
    assert (kelvin.argmax(), kelvin.max(), kelvin[-1]) == (40, 25, 0)


def test_partitions_transform_to_slices_that_differ(volume):
    scan, images = volume
    magnitudes = np.linalg.norm(images, axis=1)
    assert all(error(found, truth) < 0.04 for found, truth in zip(magnitudes, scan.truth[0]))
    assert all(error(scan.truth[0, s], scan.truth[0, s + 1]) > 0.08 for s in range(4))
    shares = np.linalg.norm(images, axis=(2, 3))
    assert np.ptp(shares[0] / shares[-1]) > 0.3
    assert scan.numbers("reconSpace/matrixSize/z") == [5] and scan.numbers("reconSpace/fieldOfView_mm/z") == [40]
    assert scan.numbers("kspace_encoding_step_2/center") == [2]


@pytest.mark.parametrize("readouts", ["radial", "spiral"])
def test_a_stack_samples_the_same_volume(volume, tmp_path, readouts):
    scan = Phantom(tmp_path, "stack", "--readouts", readouts, "--slices", 5, "--spokes", 3)
    assert list(scan.partitions) == [*range(5)] * 3 and scan.xml.find(".//{*}trajectory").text == readouts
    partitions = volume[0].coil_images()[0, 0]
    for data, k, partition in zip(scan.data, scan.k, scan.partitions):
        assert error(data, measure(partitions[partition], k)) < 0.06  # The heart moves between spokes and lines.


def test_simultaneous_slices_have_the_phases_of_their_partitions(tmp_path):
    lines = Phantom(tmp_path / "lines", "multiband", "--readouts", "cartesian")
    assert lines.numbers("dZ") == [-40, 0, 40] and lines.numbers("multiband_factor") == [3]
    assert list(lines.partitions[:6]) == [0, 1, 2, 0, 1, 2] and len(lines.data) == 64 + 2 * 16

    # The slices of a stack at the same heights are the same slices.
    stack = Phantom(tmp_path / "stack", "stack", "--readouts", "cartesian", "--slices", 11)
    slices = centred(np.fft.ifftn, stack.coil_images()[0, 0], (0,))[::5]
    partitions = np.fft.fft(slices, axis=0)
    spectra = centred(np.fft.fftn, partitions, (-2, -1)) / 64 ** 2
    assert error(lines.data[..., ::2], spectra[lines.partitions, :, lines.heads["idx"]["kspace_encode_step_1"]]) < 1e-4

    spokes = Phantom(tmp_path / "spokes", "multiband", "--spokes", 3)
    assert list(spokes.partitions) == [0, 1, 2] * 3
    assert error(spokes.truth, stack.truth[:, ::5]) < 0.08  # Only lines reach the corners of k-space.
    for data, k, partition in zip(spokes.data, spokes.k, spokes.partitions):
        assert error(data, measure(partitions[partition], k)) < 0.02


def test_spirals_turn_as_their_field_map_says(volume, tmp_path):
    scan = Phantom(tmp_path, "spiral", "--echoes", 2, "--spokes", 2)
    hz, image = np.load(tmp_path / "scan_field.npy"), volume[1][2]
    assert hz.dtype == "f4" and hz.shape == (64, 64) and 80 < abs(hz[scan.truth[0, 0] > 0.1]).max() < 105
    echo_times_s = np.array(scan.numbers("TE")) / 1000
    for data, k, head in zip(scan.data, scan.k, scan.heads):
        time_s = 1e-6 * head["sample_time_us"] * np.arange(len(k))
        assert time_s[-1] == pytest.approx(0.005, rel=0.01)
        time_s += echo_times_s[head["idx"]["contrast"]] - echo_times_s[0]
        late = slice(len(k) // 4, 3 * len(k) // 4)
        expected = measure(image, k, hz * time_s[:, None, None])
        assert error(data, expected) < 0.01 and error(data[:, late], expected[:, late]) < 0.08
        assert error(data[:, late], measure(image, k[late])) > 0.5


@pytest.mark.parametrize("kind", ["flow", "multiband", "spiral"])
def test_the_noise_is_a_share_of_the_samples_and_equals_that_of_the_noise_scan(tmp_path, kind):
    quiet, noisy = (Phantom(tmp_path / str(noise), kind, noise=noise) for noise in (0, 0.05))
    assert error(noisy.data, quiet.data) == pytest.approx(0.05, rel=0.05) and not quiet.noise.size
    assert noisy.noise.std() == pytest.approx((noisy.data - quiet.data).std(), rel=0.05)
    assert noisy.heads["sample_time_us"].min() > 0


@pytest.mark.parametrize("words, cause", [
    ("flow --sets 3", "2 for one direction"), ("multiband --slices 6", "--slices cannot be"),
    ("spiral --venc 100", "belongs to `tactus phantom flow`"), ("stack --readouts rosette", "unknown readouts"),
    ("stack --readouts cartesian --spokes 9", "does not apply"), ("spiral --delay 1,0,0", "belongs to"),
    ("stack --matrix 1024 --coils 128 --slices 32 --spokes 2048", "smaller scan")])
def test_nonsense_is_refused(tmp_path, words, cause):
    assert cause in tactus("phantom", *words.split(), "-o", tmp_path / "scan.h5", status=2).stderr
    assert not list(tmp_path.iterdir())


def replayed(scan, *words):
    tactus("replay", scan.file, "-o", path := scan.file.with_name("images.npy"), "--devices", DEVICES, *words)
    images = np.load(path)
    assert images.shape == scan.truth.shape
    return images


@pytest.mark.parametrize("words, frames, limit", [
    ("multiband --slices 2", 6, 0.15), ("multiband --slices 2 --readouts cartesian", 1, 0.15),
    ("stack --slices 2", 4, 0.15), ("stack --slices 2 --readouts spiral", 4, 0.15),
    ("stack --slices 2 --readouts cartesian", 1, 0.1)])
def test_replay_finds_the_true_slices_without_a_setting(tmp_path, words, frames, limit):
    scan = Phantom(tmp_path, *words.split(), frames=frames, coils=8, noise=0.05)
    assert error(replayed(scan)[-1], scan.truth[-1]) < limit


def test_replay_finds_the_true_velocities_without_a_setting(tmp_path):
    scan = Phantom(tmp_path, "flow", "--sets", 4, frames=10, coils=6, noise=0.05)
    vessel = scan.truth != 0
    assert error(replayed(scan, "--protocol", "flow")[vessel], scan.truth[vessel]) < 0.2


def test_replay_finds_the_true_temperature_without_a_setting(tmp_path):
    scan = Phantom(tmp_path, "thermometry", frames=36, coils=6, noise=0.05)
    spot = scan.truth > 2
    assert error(replayed(scan, "--protocol", "thermometry")[spot], scan.truth[spot]) < 0.15


def test_the_field_map_corrects_the_spiral(tmp_path):
    scan = Phantom(tmp_path, "spiral", frames=5, coils=6, noise=0.05)
    corrected = error(replayed(scan, "--set", f"field_map={tmp_path}/scan_field.npy")[-1], scan.truth[-1])
    assert corrected < 0.12 and error(replayed(scan)[-1], scan.truth[-1]) > 1.5 * corrected


@pytest.mark.skipif("TACTUS_SANITIZED" in os.environ, reason="the benchmark's size is fixed")
def test_the_benchmark_judges_a_masked_temperature_map(tmp_path):
    tactus("bench", "mri", "--case", "thermometry", "--seconds", 0, "--devices", DEVICES, "--json", tmp_path / "b.json")
    [result] = json.loads((tmp_path / "b.json").read_text())["results"]
    assert 0 < result["error"] < 0.12 and 0 < result["assembly_ms"] < result["ms_per_frame"]
    assert 0 < result["latency_median_ms"] <= result["latency_p99_ms"]
