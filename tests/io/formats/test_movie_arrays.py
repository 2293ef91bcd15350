"""Movies as NIfTI, NumPy and BART arrays, read by those formats' own libraries."""
import json
import struct

import nibabel
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import raw_files
from raw_files import FRAMES, MATRIX, SPOKES, layout, read_images, tactus, write_cfl, write_stream
from service import DEVICES
from wire import CLOSE

PLACED = layout(340, stamp=("<u4", 18), position=("3<f4", 182), directions=("(3,3)<f4", 194), slice=("<u2", 248),
                contrast=("<u2", 250), repetition=("<u2", 254))
TILTED = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()
CENTRE_MM = np.array([10, -20, 35])
PIXEL_MM = 300 / MATRIX
TO_RAS = np.array([-1, -1, 1])


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_scan(path, heights_mm=(0,), echoes=1, place=lambda frame, plane: (0, TILTED), lost=None):
    """Each slice and echo has a brightness of its own. `lost` is a frame and its slice."""
    messages = []
    for index, message in enumerate(raw_files.readouts()):
        start = len(message) - raw_files.kspace()[0][0, 0].nbytes
        for plane, echo in np.ndindex(len(heights_mm), echoes):
            head = np.frombuffer(front := bytearray(message[:start]), PLACED, 1, 2)
            shift_mm, head["directions"] = place(index // SPOKES, plane)
            head["position"] = CENTRE_MM + heights_mm[plane] * TILTED[2] + shift_mm
            head["slice"], head["contrast"] = plane, echo
            samples = np.frombuffer(message, "<c8", offset=start) * (1 + plane + 10 * echo)
            if (index // SPOKES, plane) != lost:
                messages.append(bytes(front) + samples.astype("<c8").tobytes())
    header = raw_files.text(3, raw_files.xml(repetition_time_ms=2.5 * len(heights_mm)))
    return write_stream(path, [raw_files.configuration(), header, *messages, CLOSE])


def replay(source, *outputs, flags=(), status=0):
    return tactus("replay", source, "--devices", DEVICES, *(word for name in outputs for word in ("-o", name)), *flags,
                  status=status)


def by_counters(path, slices, echoes):
    """[frame, slice, echo, y, x]"""
    images, heads = read_images(path), read_images(path, "header")
    if images.dtype.names:
        images = images["real"] + 1j * images["imag"]
    movie = np.zeros((FRAMES, slices, echoes, MATRIX, MATRIX), images.dtype)
    movie[heads["repetition"], heads["slice"], heads["contrast"]] = images
    return movie


def read_cfl(path):
    shape = [int(size) for size in path.with_suffix(".hdr").read_text().splitlines()[1].split()]
    return np.fromfile(path, "<c8").reshape(shape, order="F")


@pytest.mark.parametrize("name, output", [("m.nii", "magnitude"), ("m.nii.gz", "complex")])
def test_nifti_has_the_slices_in_their_places(tmp_path, name, output):
    heights_mm = [0, 24, 12]
    replay(write_scan(tmp_path / "scan.mrd", heights_mm, 2), name, "m.h5", flags=["--set", f"output={output}"])
    movie, expected = nibabel.load(name), by_counters("m.h5", 3, 2)
    assert np.array_equal(np.asarray(movie.dataobj), expected[:, [0, 2, 1]].transpose(4, 3, 1, 0, 2))
    for affine in movie.get_sform(), movie.get_qform():
        point = nibabel.affines.apply_affine(affine, [MATRIX // 2 + 3, MATRIX // 2 - 5, 2])
        assert np.allclose(point * TO_RAS, CENTRE_MM + [3 * PIXEL_MM, -5 * PIXEL_MM, 24] @ TILTED, atol=1e-3)


def test_nifti_has_the_frame_time_and_the_thickness(tmp_path):
    replay(write_scan(tmp_path / "scan.mrd"), "m.nii")
    header = nibabel.load("m.nii").header
    assert header.get_data_shape() == (MATRIX, MATRIX, 1, FRAMES) and header.get_xyzt_units() == ("mm", "sec")
    assert np.allclose(header.get_zooms(), [PIXEL_MM, PIXEL_MM, 8, SPOKES * 2.5e-3])
    assert np.allclose(json.loads(header.extensions[0].get_content())["time_ms"], np.arange(FRAMES) * SPOKES * 2.5)


@pytest.mark.parametrize("cause, scan", [
    ("a plane that moves", dict(place=lambda frame, plane: (5 * frame, TILTED))),
    ("not parallel", dict(heights_mm=[0, 0], place=lambda frame, plane: (0, np.eye(3) if plane else TILTED))),
    ("uneven distances", dict(heights_mm=[0, 10, 30]))])
def test_nifti_refuses_what_it_would_misplace(tmp_path, cause, scan):
    assert cause in replay(write_scan(tmp_path / "scan.mrd", **scan), "m.nii", status=1)
    assert [file.name for file in tmp_path.iterdir()] == ["scan.mrd"]


def test_nifti_places_nothing_that_has_no_place(tmp_path):
    replay(write_scan(tmp_path / "scan.mrd", [0, 0]), "same.nii")
    raw_files.write_exchange(tmp_path / "run.h5")
    replay("run.h5", "run.nii", "run.npy", "greys.h5")
    for name in "same.nii", "run.nii":
        assert nibabel.load(name).header["sform_code"] == nibabel.load(name).header["qform_code"] == 0
    for greys in np.asarray(nibabel.load("run.nii").dataobj)[:, :, 0].T, np.load("run.npy"):
        assert greys.dtype == np.uint16 and np.array_equal(greys, read_images("greys.h5"))


@pytest.mark.parametrize("slices, echoes, output", [(1, 1, "magnitude"), (2, 1, "phase"), (2, 3, "complex")])
def test_npy_has_the_axes_that_the_scan_has(tmp_path, slices, echoes, output):
    scan = write_scan(tmp_path / "scan.mrd", range(slices), echoes)
    replay(scan, "m.npy", "m.h5", flags=["--set", f"output={output}"])
    movie, expected = np.load("m.npy"), by_counters("m.h5", slices, echoes).squeeze()
    assert movie.dtype == expected.dtype and np.array_equal(movie, expected)
    assert (10 + struct.unpack_from("<H", (tmp_path / "m.npy").read_bytes(), 8)[0]) % 64 == 0


def test_a_lost_image_does_not_shift_its_series(tmp_path):
    replay(write_scan(tmp_path / "scan.mrd", [0, 10], lost=(1, 0)), "m.npy", "m.nii", "m.cfl", "m.h5")
    expected, movie = by_counters("m.h5", 2, 1)[:, :, 0], nibabel.load("m.nii")
    assert not expected[1, 0].any() and expected[-1].any(axis=(1, 2)).all()
    assert np.array_equal(np.load("m.npy"), expected) and np.array_equal(np.asarray(movie.dataobj).T, expected)
    assert np.array_equal(read_cfl(tmp_path / "m.cfl").squeeze().transpose(2, 3, 1, 0), expected)
    assert len(json.loads(movie.header.extensions[0].get_content())["time_ms"]) == FRAMES


def test_nifti_keeps_the_place_of_finished_images(tmp_path):
    replay(write_scan(tmp_path / "scan.mrd", [0, 10]), "first.nii", "m.h5")
    replay("m.h5", "again.nii", flags=["--protocol", "heart-wall-images"])
    assert nibabel.load("again.nii").header["sform_code"] == 1
    assert np.allclose(nibabel.load("again.nii").affine, nibabel.load("first.nii").affine, atol=1e-3)
    assert "is NIfTI, which is read only as a volume" in replay("first.nii", "m.gif", status=1)


def test_slices_that_follow_each_other_with_one_stamp_each_get_their_true_times(tmp_path):
    messages = [bytearray(message) for message in raw_files.readouts()]
    for index, message in enumerate(messages):
        head, frame = np.frombuffer(message, PLACED, 1, 2), index // SPOKES
        head["stamp"], (head["repetition"], head["slice"]) = 100 + 13 * frame, divmod(frame, 2)
    header = raw_files.text(3, raw_files.xml(repetition_time_ms=32.5 / SPOKES))
    scan = write_stream(tmp_path / "scan.mrd", [raw_files.configuration(), header, *map(bytes, messages), CLOSE])
    replay(scan, "m.nii")
    assert nibabel.load("m.nii").header.get_zooms()[3] == pytest.approx(0.065)


def write_bart_scan(folder, block):
    """Two echoes, of which the second is three times as bright."""
    data, k = raw_files.kspace()
    later = (1, 2, 1, 1, 1, 1, FRAMES)
    data = data.transpose(3, 1, 2, 0)[..., None, :] * np.array([[1], [3]])
    points = np.pad(k.transpose(3, 2, 1, 0), [(0, 1), (0, 0), (0, 0), (0, 0)])
    write_cfl(folder / "traj.cfl", points.reshape(3, 2 * MATRIX, SPOKES, *[1] * 7, FRAMES))
    return write_cfl(folder / "ksp.cfl", data.reshape(*block, *later))


def test_bart_samples_may_come_first_and_echoes_keep_their_dimension(tmp_path):
    samples, coils, movies = 2 * MATRIX, raw_files.COILS, []
    for block in (1, samples, SPOKES, coils), (samples, SPOKES, 1, coils), (samples, 1, SPOKES, coils):
        replay(write_bart_scan(tmp_path, block), "m.cfl", flags=["--trajectory", "traj.cfl"])
        movies.append(read_cfl(tmp_path / "m.cfl"))
    assert movies[0].shape == (MATRIX, MATRIX, 1, 1, 1, 2, 1, 1, 1, 1, FRAMES, 1, 1, 1, 1, 1)
    first, second = np.moveaxis(movies[0], 5, 0)
    assert np.linalg.norm(second - 3 * first) < 0.02 * np.linalg.norm(second)
    assert np.array_equal(movies[0], movies[1]) and np.array_equal(movies[0], movies[2])
    unclear = write_bart_scan(tmp_path, (samples, SPOKES, coils, 1))
    assert "coils to dimension 3" in replay(unclear, "m.cfl", flags=["--trajectory", "traj.cfl"], status=1)
