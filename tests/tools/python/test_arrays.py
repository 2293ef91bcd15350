"""`tactus.reconstruct` and `tactus.process`, against objects whose transforms are known."""
import os
import shutil
import threading
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import raw_files as raw
import tactus
from service import DEVICES

N, SPOKES, FRAMES, COILS = 32, 21, 3, 4
Y, X = np.mgrid[:N, :N] - N // 2
JOINT = """version = 1
extends = "gridding"
output = ["last", "all"]
stage.all = { kind = "encodings", input = "image" }
[stage.last]
kind = "host"
code = "stages.so"
function = "against_first"
input = "all"
shape = ["width", "height"]
arguments = ["input", "output"]
"""


def reconstruct(*arrays, **options):
    return tactus.reconstruct(*arrays, devices=DEVICES, **options)


def process(*arrays, **options):
    return tactus.process(*arrays, devices=DEVICES, **options)


def spokes(frames=FRAMES):
    """kx + i ky as [frame, spoke, sample], in cycles per field of view."""
    angles = np.radians(111.246) * np.arange(frames * SPOKES).reshape(frames, SPOKES, 1)
    return (np.arange(2 * N) - N) / 2 * np.exp(1j * angles)


def xy(k):
    return np.stack([k.real, k.imag], -1)


def spot(k, x=7, y=-4):
    """The transform of a Gaussian of 2 pixels at (x, y) from the centre."""
    return np.exp(-8 * (np.pi * abs(k) / N) ** 2 - 2j * np.pi * (k.real * x + k.imag * y) / N)


def with_coils(data):
    """Returns [..., coil, readout, sample]."""
    return data[..., None, :, :] * np.exp(1j * np.arange(COILS))[:, None, None]


def peak(image):
    return X.flat[image.argmax()], Y.flat[image.argmax()]


def transform(image):
    return np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(image, (-2, -1))), (-2, -1))


K = spokes()
DATA = with_coils(spot(K))  # [frame, coil, spoke, sample]


@pytest.fixture(autouse=True)
def strict(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield


@pytest.fixture(scope="module")
def movie():
    return reconstruct(DATA, xy(K))


def test_spokes_give_the_object_and_the_images_of_barts_files(movie, tmp_path):
    assert movie.shape == (FRAMES, N, N) and movie.dtype == np.float32
    assert np.corrcoef(movie[-1].ravel(), np.exp(-((X - 7) ** 2 + (Y + 4) ** 2) / 8).ravel())[0, 1] > 0.99
    in_time = (slice(None),) * 4 + (None,) * 6
    ksp = raw.write_cfl(tmp_path / "ksp.cfl", DATA.transpose(3, 2, 1, 0)[None][in_time])
    traj = raw.write_cfl(tmp_path / "traj.cfl", np.stack([K.real.T, K.imag.T, 0 * K.real.T])[:, :, :, None][in_time])
    assert_allclose(movie, raw.replay(ksp, "--trajectory", traj), atol=1e-4 * movie.max())


@pytest.mark.parametrize("data, trajectory, options", [
    (DATA.swapaxes(1, 2), K, {}),
    (DATA.swapaxes(0, 1).astype(">c8"), np.moveaxis(xy(K), -1, 0).astype(">f4"), {}),
    (np.repeat(DATA, 2, -1)[..., ::2].tolist(), np.asfortranarray(xy(K)), {}),
    (DATA.T, np.stack([K.real.T, K.imag.T, 0 * K.real.T]).astype("c8"), {"axes": "sample spoke coil frame"}),
    (DATA, K.T, {"axes": ["frame", "coil", "readout", "sample"], "trajectory_axes": "sample, readout, frame"}),
    (DATA, K / N, {"matrix": N}),
    (DATA, K / N * 7, {"settings": {"matrix": np.int64(N), "trajectory_units": 3.5}})])
def test_other_layouts_and_types_give_the_same_movie(movie, data, trajectory, options):
    assert_allclose(reconstruct(data, trajectory, **options), movie, atol=1e-3 * movie.max())


@pytest.mark.parametrize("scale, options, note", [
    (2 * np.pi / N, {}, "radians per pixel"), (1 / 0.22, {"field_of_view_mm": 220}, "cycles per metre")])
def test_inferred_units_are_a_warning_at_the_callers_line(movie, scale, options, note):
    with pytest.warns(tactus.Note, match=note) as notes:
        assert_allclose(reconstruct(DATA, K * scale, matrix=N, **options), movie, atol=1e-3 * movie.max())
    assert notes[0].filename == __file__


def test_series_come_out_along_their_own_axes():
    echo, frame, plane, encoding = np.indices((2, FRAMES, 3, 2))[..., None, None]
    k = spokes(2)[:, None, None, None]
    x, y = 6 * echo - 3 * encoding, 4 * plane - 3 * frame
    images = reconstruct(spot(k, x, y), k[:, 0, 0, 0], axes="echo frame slice set spoke sample",
                         trajectory_axes="echo spoke sample", protocol="gridding", window_frames=1,
                         gradient_delay=(0, 0, 0), prewhiten=False)
    assert images.shape == (2, FRAMES, 3, 2, N, N)
    assert [peak(image) for image in images.reshape(-1, N, N)] == list(zip(x.flat, y.flat))


def test_a_protocol_that_joins_echoes_has_no_axis_for_them(tmp_path):
    (tmp_path / "joint.toml").write_text(JOINT)
    shutil.copy(os.environ["TEST_STAGES"], tmp_path / "stages.so")
    data = np.stack([spot(K), spot(K) * np.exp(0.5j)])
    options = {"axes": "echo frame spoke sample", "protocol": tmp_path / "joint.toml"}
    assert_allclose(np.angle(reconstruct(data, K, **options)[:, 12, 23]), [0.5] * FRAMES, atol=0.01)
    assert reconstruct(data, K, output_name="all", **options).shape == (FRAMES, 2 * N, N)


def test_settings_make_frames_of_a_list_of_spokes_and_give_their_angles(movie):
    data = np.concatenate(DATA.swapaxes(1, 2))
    assert_array_equal(reconstruct(data, np.concatenate(K), spokes_per_frame=SPOKES), movie)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tactus.Note)
        told = reconstruct(data, axes="spoke coil sample", spoke_order="golden", spokes_per_frame=SPOKES, matrix=N)
    assert_allclose(told, movie, atol=0.02 * movie.max())


def test_one_frame_and_its_coils():
    image = reconstruct(DATA[0], K[0], axes="coil spoke sample", matrix=(N, N), trajectory_units="cycles-per-fov",
                        output="complex")
    assert image.dtype == np.complex64 and image.shape == (N, N) and peak(abs(image)) == (7, -4)
    coils = reconstruct(DATA, K, output="coils")
    assert coils.shape == (FRAMES, COILS, N, N)
    assert_allclose(np.linalg.norm(coils[-1, :, 12, 23]), 1, rtol=1e-3)


def test_noise_scans_turn_a_loud_coil_down():
    random = np.random.default_rng(1)
    level = np.array([1e-4, 1e-4, 1e-4, 0.1])

    def noise(*shape):
        return level * (random.normal(size=(*shape, COILS)) + 1j * random.normal(size=(*shape, COILS)))

    data = np.moveaxis(DATA, 1, -1) + noise(*K.shape)
    plain, whitened = (reconstruct(data, K, noise=scan, protocol="gridding", noisy_coils="keep")[-1]
                       for scan in (None, noise(70000)))
    assert whitened[20:, :12].mean() / whitened.max() < 0.5 * plain[20:, :12].mean() / plain.max()


@pytest.mark.parametrize("height, width", [(24, 40), (25, 31)])
def test_cartesian_arrays_give_their_inverse_transform(height, width):
    truth = np.random.default_rng(1).uniform(0.5, 1, (2, height, width))
    image = reconstruct(transform(truth[0]))
    assert_allclose(image / image.mean(), truth[0] / truth[0].mean(), atol=1e-3)
    images = reconstruct(with_coils(transform(truth)).T, axes="x y coil slice")
    assert_allclose(images / images.mean(), truth / truth.mean(), atol=1e-3)
    assert reconstruct(transform(truth[0]), matrix=2 * width).shape == (2 * height, 2 * width)


@pytest.mark.parametrize("box", [(X // 8 == 0) & (Y // 4 == -1), (abs(X) < 3) & (Y // 16 == 0)])
def test_zeros_of_one_coil_are_values_if_the_caller_says_so(box):
    with pytest.raises(tactus.Error, match="zeros_are_unsampled"):
        reconstruct(transform(box))
    image = reconstruct(transform(box), zeros_are_unsampled=False)
    assert_allclose(image / image.max(), box, atol=1e-4)


@pytest.mark.parametrize("mask, zeros, cause", [
    (X % 2 == 0, "auto", "zeros_are_unsampled"), (X % 2 == 0, "true", "cannot be unfolded"), (X % 2 == 0, "false", ""),
    (np.random.default_rng(1).random((N, N)) < 0.8, "auto", "zeros_are_unsampled"),
    ((X % 3 > 0) | (abs(X) < 7), "auto", "zeros_are_unsampled"), ((X % 3 > 0) | (abs(X) < 7), "true", ""),
    ((Y % 3 > 0) | (abs(Y) < 7), "auto", ""), (np.hypot(X, Y) < N / 2, "auto", "")])
def test_one_coil_with_zeros_fares_as_its_bart_file_does(tmp_path, mask, zeros, cause):
    data = transform(np.exp(-(X ** 2 + Y ** 2) / 30) + np.random.default_rng(2).normal(0, 0.01, (N, N))) * mask
    (tmp_path / "k.hdr").write_text(f"# Dimensions\n{N} {N}\n")
    data.astype("<c8").tofile(tmp_path / "k.cfl")
    said = raw.tactus("replay", tmp_path / "k.cfl", "-o", tmp_path / "image.npy", "--devices", "cpu", "--set",
                      f"zeros_are_unsampled={zeros}", status=int(bool(cause)))
    assert cause in said
    options = {"zeros_are_unsampled": {"auto": None, "true": True, "false": False}[zeros]}
    if cause:
        with pytest.raises(tactus.Error, match=cause):
            reconstruct(data, **options)
    else:
        image = np.load(tmp_path / "image.npy").squeeze()
        assert_allclose(reconstruct(data, **options), image, atol=0.02 * image.max())


@pytest.mark.parametrize("scale", [2e-14, 5e13])
def test_the_samples_scale_does_not_matter(movie, scale):
    assert_allclose(reconstruct(DATA * scale, K) / scale, movie, atol=1e-3 * movie.max())


@pytest.mark.parametrize("mask", [
    (Y % 2 == 0) | (abs(Y) < 5), (X % 3 == 0) | (abs(X) < 5),
    (np.random.default_rng(1).random((N, N)) < 0.4) | (np.hypot(X, Y) < 4)], ids=["lines", "columns", "points"])
@pytest.mark.parametrize("protocol", [None, "cartesian"])
def test_cartesian_gaps_are_unfolded(mask, protocol):
    truth = np.exp(-((X / 9) ** 2 + (Y / 13) ** 2) ** 3)
    maps = np.exp(-((X - 16 * np.cos(angle := np.arange(6)[:, None, None])) ** 2
                    + (Y - 16 * np.sin(angle)) ** 2) / 500 + 1j * angle)
    truth = truth * (1 + 2 * (np.hypot(X - 3, Y + 5) < 2))
    weighted = truth * np.linalg.norm(maps, axis=0)
    unfolded, zero_filled = (
        1 - np.corrcoef(reconstruct(transform(truth * maps) * mask, axes="coil y x", **options).ravel(),
                        weighted.ravel())[0, 1] for options in ({"protocol": protocol}, {"zeros_are_unsampled": False}))
    assert unfolded < min(0.01, zero_filled / 2)


@pytest.mark.parametrize("mask", [X % 2 == 0, (X + Y) % 2 == 0, (X + Y) % 3 == 0], ids=["columns", "half", "third"])
@pytest.mark.parametrize("protocol", [None, "cartesian"])
def test_even_gaps_at_the_centre_are_refused(mask, protocol):
    with pytest.raises(tactus.Error, match="cannot be unfolded"):
        reconstruct(with_coils(transform(np.exp(-(X ** 2 + Y ** 2) / 30)) * mask), axes="coil y x", protocol=protocol)


@pytest.mark.parametrize("edit", [
    lambda data: data * (np.hypot(X, Y) <= N / 2), lambda data: data * (abs(X) < 10), lambda data: data * (X > -8),
    lambda data: data * (np.random.default_rng(2).random((N, N)) > 0.02), np.round],
    ids=["shutter", "padding", "asymmetric", "a few", "rounded"])
def test_other_zeros_keep_the_fourier_transform(edit):
    noise = np.random.default_rng(1).normal(0, 0.35, (2, N, N, 2)) @ [1, 1j]
    data = edit(transform(np.exp(-(X ** 2 + Y ** 2) / 30)) * np.array([9, 5j])[:, None, None] + noise)
    images = [reconstruct(data, axes="coil y x", zeros_are_unsampled=are_gaps, partial_fourier="zero-fill")
              for are_gaps in (True, False)]
    assert_allclose(*images, atol=1e-4 * images[0].max())


def test_readout_oversampling_crops_the_image():
    truth = np.random.default_rng(1).uniform(0.5, 1, (24, 64))
    image = reconstruct(transform(truth), readout_oversampling=2)
    assert_allclose(image / image.mean(), truth[:, 16:48] / truth[:, 16:48].mean(), atol=1e-3)


@pytest.mark.parametrize("arrays, options, cause", [
    ((DATA[0], K[0]), {}, 'axes="coil readout sample" or axes="frame readout sample"'),
    ((DATA[:, :FRAMES], K), {}, 'axes="frame coil readout sample" or axes="coil frame readout sample"'),
    ((DATA[:, :FRAMES], K), {"axes": "frame echo readout sample"}, 'trajectory_axes="frame readout sample xy" or'),
    ((DATA[0].T, K[0].T), {}, 'axes="sample readout coil"'),
    ((DATA[0],), {}, "does not tell the axes of Cartesian"),
    ((DATA, K[:, 1:]), {}, "do not fit together"),
    ((DATA, K), {"axes": "frame coil sample"}, "has 3 names"),
    ((DATA, K), {"axes": "time coil spoke sample"}, "unknown name 'time'"),
    ((DATA, K), {"axes": "frame y spoke sample"}, "twice"),
    ((DATA.real, K), {}, "must be complex"),
    ((DATA * 1e-25, K), {}, "scale it"),
    ((DATA[:0], K), {}, "is empty"),
    (("scan.h5",), {}, "array of numbers"),
    ((np.ma.masked_greater(DATA, 0.5), K), {}, "masked"),
    ((DATA, K / N), {}, "pass matrix"),
    ((DATA, K / 0.22), {}, "also field_of_view_mm"),
    ((DATA, np.stack([K.real, K.imag, K.real], -1)), {}, "only 2D"),
    ((np.fft.fft2(np.exp(-(X ** 2 + Y ** 2) / 8)),), {}, "fftshift"),
    ((np.concatenate([DATA[:-1], 1e20 * DATA[-1:]]), K), {}, "scale it"),
    ((DATA, K), {"matrix": 0}, "matrix must be"),
    ((DATA, K), {"field_of_view_mm": np.nan}, "field_of_view_mm must be"),
    ((DATA, K), {"protocol": "none"}, "unknown protocol"),
    ((DATA, K), {"newton_step": 3}, "newton_steps"),
    ((DATA, K), {"alpha": {}}, "the setting alpha")])
def test_wrong_or_ambiguous_arguments_are_named(arrays, options, cause):
    with pytest.raises(tactus.UsageError, match=cause):
        reconstruct(*arrays, **options)


def test_an_empty_frame_does_not_shift_the_others():
    data = transform(np.random.default_rng(1).uniform(size=(3, N, N)))
    data[1] = 0
    with pytest.raises(tactus.Error, match="2 images for 3 frames"):
        reconstruct(data, axes="frame y x")


def test_darks_and_flats_give_the_transmission():
    random = np.random.default_rng(1)
    offset, gain = random.uniform(90, 110, (40, 56)), random.uniform(2800, 3200, (40, 56))
    truth = np.linspace(0.2, 0.9, 56) * np.array([1, 0.9, 0.8])[:, None, None] * np.ones((40, 1))
    frames, flats = (np.round(offset + gain * level).astype("u2") for level in (truth, np.ones((2, 1, 1))))
    options = {"protocol": "xray-correct", "darks": offset}
    images = process(frames, flats=flats, **options)
    assert_allclose(images, truth, atol=1e-3)
    assert_array_equal(process(frames.astype(">i8"), flats=flats[0].astype("f4"), **options), images)
    assert_array_equal(process(frames[0], flats=flats, **options), images[0])
    assert_array_equal(process(frames.T, flats=flats.T, darks=offset.T, axes="x y frame", protocol="xray-correct").T,
                       images)


def test_frames_give_the_images_of_a_file_with_its_calibration(tmp_path):
    darks, flats, frames = raw.xray()
    run = raw.write_exchange(tmp_path / "run.h5")
    expected = raw.replay(run, "--set", "turn=90")
    images = process(frames, darks=darks, flats=flats, turn=90)
    assert images.dtype == np.uint16
    assert_array_equal(images, expected)
    raw.tactus("calibrate", run, "-o", tmp_path / "my panel=1.h5")
    assert_array_equal(process(frames, calibration=tmp_path / "my panel=1.h5", turn=90), expected)


def test_eight_bits_have_their_own_full_scale_and_masks_are_subtracted():
    frames = np.random.default_rng(1).integers(200, 220, (2, 64, 72), "u1")
    assert_allclose(process(frames, protocol="xray-correct"), frames / 255, atol=1e-6)
    filled = frames.copy()
    filled[:, 30:36] //= 2
    image = process(filled, masks=frames, protocol="dsa")[0]
    assert image[31:35].mean() < 0.5 * image[:20].mean()
    with pytest.warns(tactus.Note, match="vessel map"):
        assert process(filled, masks=frames, protocol="roadmap").shape == frames.shape
    with pytest.raises(tactus.UsageError, match="subtracts no masks"):
        process(filled, masks=frames)


def test_a_further_output_comes_as_records():
    radii = np.hypot(*np.mgrid[-48:48, -48:48])
    heart = np.select([radii < 12, radii < 19], [1, 0.2], 0.6) + np.random.default_rng(1).normal(0, 0.02, (2, 96, 96))
    options = {"protocol": "heart-wall-images", "pixel_spacing_mm": 2, "axes": "frame y x"}
    walls = process(heart, output_name="walls", **options)
    assert walls.shape == (2,)
    assert_allclose(walls["cavity_area_mm2"], np.pi * 24 ** 2, rtol=0.1)
    with pytest.raises(tactus.UsageError, match="it has .*walls"):
        process(heart, output_name="wall", **options)


@pytest.mark.parametrize("frames, options, cause", [
    (np.ones((64, 64, 10)), {}, 'axes="y x frame"'), (np.ones((48, 64, 3)), {}, "colours"),
    (np.ones(8), {}, "must be .frame, y, x."), (np.ones((8, 8), complex), {}, "reconstruct"),
    (np.ones((8, 9)), {"intensity": "log"}, "need full_scale"),
    (np.ones((64, 72)), {"masks": np.ones((64, 72)), "protocol": "dsa", "mask_frames": 1}, "either those or masks"),
    (np.ones((8, 9)), {"darks": np.ones((9, 8))}, "darks of the shape"),
    ([np.ones((8, 9)), np.ones((9, 9))], {}, "frames is no array")])
def test_wrong_frames_are_named(frames, options, cause):
    with pytest.raises(tactus.UsageError, match=cause):
        process(frames, **options)


def test_large_runs_neither_block_nor_hide_an_error():
    frames = np.random.default_rng(1).poisson(1000, (512, 512)).astype("u2") + np.arange(40, dtype="u2")[:, None, None]
    threads = threading.active_count()
    assert_array_equal(process(frames, protocol="xray-correct"), frames)
    with pytest.raises(tactus.Error, match="^(?!standard input).*flats") as refusal:
        process(frames, darks=frames[-1], flats=frames[0])
    assert not isinstance(refusal.value, tactus.UsageError) and threading.active_count() == threads


def test_a_program_that_is_missing_or_dies_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("TACTUS", str(program := tmp_path / "tactus"))
    with pytest.raises(tactus.Error, match="cannot be run"):
        reconstruct(DATA, K)
    program.write_text("#!/bin/sh\nprintf '\\376\\003half'\nkill -KILL $$\n")
    os.chmod(program, 0o755)
    with pytest.raises(tactus.Error, match="signal 9"):
        reconstruct(DATA, K)
