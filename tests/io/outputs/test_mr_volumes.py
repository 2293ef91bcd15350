"""The slices of a 3D scan are one volume in NIfTI, DICOM and OpenIGTLink, with a mark at its true place."""
import struct

import h5py
import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.transform import Rotation

import mri_scan
import wire
from image_readers import SUBJECT, TO_RAS, read_dicom, read_mrd, send_and_get, stored_values, viewing
from mri_scan import FOV_MM, N
from pacs import MockPacs, destination
from raw_files import tactus
from service import DEVICES, wait_for
from slab_scan import LINES, flagged, header, limit, noisy, readout, signals, spokes

TILTED = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix()
LEFT_HANDED = TILTED * [[1], [1], [-1]]
CENTRE_MM, THICKNESS_MM, FRAMES, PERIOD_S = np.array([10, -20, 35]), 5, 3, 1.5


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mark_mm(axes, frame, slab_mm=0):
    """It moves by a pixel and a slice in each frame."""
    return CENTRE_MM + np.array([8 * (frame - 6), 40, THICKNESS_MM * (frame - 1) + slab_mm]) @ axes


def write_slabs(axes, count=6, slabs_mm=(0,), counts_frames=True):
    """A mark in an ellipsoid that leaves the first slice empty. The signal is summed in patient coordinates."""
    sizes = np.array([N, N, count])
    grid = np.stack(np.meshgrid(*(np.arange(size) - size // 2 for size in sizes), indexing="ij"), -1)
    offsets_mm = (grid * [FOV_MM / N, FOV_MM / N, THICKNESS_MM]) @ axes
    body = np.linalg.norm(grid / [13, 11, count // 2], axis=-1) < 1
    waves = [np.exp(-2j * np.pi * np.outer(k, np.arange(size) - size // 2) / size)
             for k, size in zip((LINES[0].real, LINES[:, 0].imag, np.arange(count) - count // 2), sizes)]
    rows = []
    for frame, slab in np.ndindex(FRAMES, len(slabs_mm)):
        position = CENTRE_MM + slabs_mm[slab] * axes[2]
        is_mark = np.linalg.norm(position + offsets_mm - mark_mm(axes, frame, slabs_mm[slab]), axis=-1) < 1
        data = noisy(np.einsum("xyz,ax,by,cz->cba", body + 3 * is_mark, *waves, optimize=True), frame)
        start = 1000 + round(PERIOD_S * frame / 0.0025)
        rows += flagged([readout(data[partition, line, None], LINES[line], line, partition, slice=slab,
                                 repetition=frame * counts_frames, position=position, read_dir=axes[0],
                                 phase_dir=axes[1], slice_dir=axes[2],
                                 acquisition_time_stamp=start + 2 * (line * count + partition))
                         for line in range(N) for partition in range(count)])
    space = (count, count * THICKNESS_MM)
    xml = header("cartesian", space, space, limit("kspace_encoding_step_2", count - 1, count // 2)
                 + limit("slice", len(slabs_mm) - 1)).replace("<TR>3", "<TR>5")
    return mri_scan.write("scan.h5", xml.replace("<encoding>", SUBJECT + "<encoding>"), rows)


def brightest(volume):
    return np.array(np.unravel_index(volume.argmax(), volume.shape))


def volumes_of(image):
    """Maps a stack and a time to the voxels [z, y, x] and the place of the brightest, by the file's own order."""
    frames, measures = {}, image.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    for pixels, groups in zip(stored_values(image), image.PerFrameFunctionalGroupsSequence):
        stack, position, time = groups.FrameContentSequence[0].DimensionIndexValues
        frames.setdefault((stack, time), []).append((pixels, groups))
        assert position == len(frames[stack, time])
    volumes = {}
    for key, slices in frames.items():
        corners = np.array([groups.PlanePositionSequence[0].ImagePositionPatient for _, groups in slices], float)
        row, column = np.reshape(slices[0][1].PlaneOrientationSequence[0].ImageOrientationPatient, (2, 3)).astype(float)
        step = float(measures.SpacingBetweenSlices) * np.cross(row, column)
        assert_allclose(corners, corners[0] + np.outer(range(len(slices)), step), atol=0.01)
        voxels = np.array([pixels for pixels, _ in slices])
        z, y, x = brightest(voxels)
        volumes[key] = voxels, corners[z] + x * measures.PixelSpacing[1] * row + y * measures.PixelSpacing[0] * column
    return volumes


def assert_marks_in_files(axes, count):
    nifti, volumes = nibabel.load("out.nii"), volumes_of(read_dicom("out.dcm"))
    assert nifti.shape == (N, N, count, FRAMES) and list(volumes) == [(1, time + 1) for time in range(FRAMES)]
    assert_allclose(nifti.header.get_zooms(), (FOV_MM / N, FOV_MM / N, THICKNESS_MM, PERIOD_S), 1e-4)
    assert_allclose(nifti.get_qform(), nifti.get_sform(), atol=1e-3)
    for frame, (voxels, place_mm) in enumerate(volumes.values()):
        volume = nifti.get_fdata()[..., frame]
        assert_allclose(TO_RAS * (nifti.affine @ [*brightest(volume), 1])[:3], mark_mm(axes, frame), atol=0.01)
        assert_allclose(place_mm, mark_mm(axes, frame), atol=0.01)
        assert_allclose(voxels / voxels.max(), volume.T / volume.max(), atol=1e-4)


@pytest.mark.parametrize("axes, count", [(TILTED, 6), (LEFT_HANDED, 6), (LEFT_HANDED, 5)])
def test_files_hold_volumes(axes, count):
    tactus("replay", write_slabs(axes, count), "--devices", f"{DEVICES},{DEVICES}",
           *(word for kind in ("nii", "dcm", "tif", "png") for word in ("-o", "out." + kind)))
    assert_marks_in_files(axes, count)
    image = read_dicom("out.dcm")
    shared = image.SharedFunctionalGroupsSequence[0]
    tissue = np.percentile(image.pixel_array, 90) * shared.PixelValueTransformationSequence[0].RescaleSlope
    assert shared.FrameVOILUTSequence[0].WindowWidth > tissue
    with Image.open("out.tif") as tiff, Image.open("out.png") as png:
        assert f"frames={FRAMES}\nslices={count}\n" in tiff.tag_v2[270]
        assert np.asarray(png)[:N, :N].mean() < 10


@pytest.mark.parametrize("counts_frames", [True, False])
def test_lost_and_reordered_slices_leave_the_others_in_place(counts_frames):
    scan = write_slabs(LEFT_HANDED, counts_frames=counts_frames)
    tactus("replay", scan, "--devices", DEVICES, "-o", "whole.h5", "-o", "whole.npy")
    whole, expected = read_mrd("whole.h5"), np.load("whole.npy")
    # Slice 5 never comes, and each frame loses another one.
    kept = [[3, 1, 2, 4], [4, 3, 0, 2], [0, 1, 2, 4]]
    send_and_get(scan, [(whole.heads[index], whole.attributes[index], whole.pixels[index])
                        for frame, slices in enumerate(kept) for index in 6 * frame + np.array(slices)],
                 "-o", "out.nii", "-o", "out.dcm", "-o", "out.npy", "-o", "out.h5")
    assert_marks_in_files(LEFT_HANDED, 6)
    is_kept = np.array([np.isin(range(6), slices) for slices in kept])
    assert_array_equal(np.load("out.npy"), expected * is_kept[..., None, None])
    assert len(read_mrd("out.h5").pixels) == 12


@pytest.mark.parametrize("apart_mm, stacks", [(-30, 1), (20, 2)])
def test_slabs_are_one_stack_only_if_they_adjoin(apart_mm, stacks):
    tactus("replay", write_slabs(TILTED, slabs_mm=(0, apart_mm)), "--devices", DEVICES, "-o", "out.dcm")
    volumes = volumes_of(read_dicom("out.dcm"))
    assert len(volumes) == stacks * FRAMES
    for (stack, time), (voxels, place_mm) in volumes.items():
        assert len(voxels) == 12 // stacks
        slabs_mm = (0, apart_mm) if stacks == 1 else [(0, apart_mm)[stack - 1]]
        assert min(np.linalg.norm(place_mm - mark_mm(TILTED, time - 1, mm)) for mm in slabs_mm) < 0.01


@pytest.mark.parametrize("axes, count", [(TILTED, 5), (LEFT_HANDED, 6)])
def test_a_viewer_a_pacs_and_the_client_get_volumes(serve, axes, count):
    with MockPacs() as pacs:
        service = serve(config=destination("archive", pacs.port, "scans"))
        with viewing(service) as seen:
            tactus("send", write_slabs(axes, count), "--to", service.ingest, "--set", "overrun=wait", "--name", "slab",
                   "-o", "out.nii", "-o", "out.dcm")
        wait_for(lambda: pacs.images)
    assert_marks_in_files(axes, count)
    assert [(image.name, image.voxels.shape) for image in seen] == [("slab", (count, N, N))] * FRAMES
    for frame, (image, (_, place_mm)) in enumerate(zip(seen, volumes_of(pacs.images[0]).values())):
        assert_allclose(image.place(brightest(image.voxels)[::-1]), mark_mm(axes, frame), atol=0.01)
        assert_allclose(place_mm, mark_mm(axes, frame), atol=0.01)


def test_a_viewer_keeps_the_last_image_of_a_dropped_slice(serve):
    with h5py.File(write_slabs(LEFT_HANDED)) as file:
        xml, rows = file["dataset/xml"][0].decode(), file["dataset/data"][:]
    burst = b""
    for _ in range(8):
        burst += b"".join(struct.pack("<H340s", 1008, row["head"].tobytes()) + row["data"].tobytes() for row in rows)
        rows["head"]["idx"]["repetition"] += FRAMES
        rows["head"]["acquisition_time_stamp"] += round(FRAMES * PERIOD_S / 0.0025)
    service = serve()
    with viewing(service) as seen, wire.Dealer(service) as client:
        images, error = client.send([wire.configuration("nlinv", overrun="drop", deadline_ms=30), wire.header(xml),
                                     burst, wire.CLOSE]).until_close()
    assert not error and 0 < len(images) < 8 * FRAMES * 6
    volume, expected = np.zeros((6, N, N)), {}
    for image in images:
        volume[5 - struct.unpack_from("<H", image.head, 98)[0]] = image.pixels
        expected[int(image.attributes["FrameNumber"]) // 6] = volume.copy()
    assert 0 < len(seen) <= len(expected)  # A viewer may miss some volumes of a burst.
    for image in seen:
        assert any(np.array_equal(image.voxels, one) for one in expected.values())
        assert_allclose(image.place(np.array([N // 2, N // 2, 2])), CENTRE_MM, atol=0.01)


@pytest.mark.parametrize("offsets_mm, is_volume", [((0, -10, 10), True), ((0, 40, 80), False), ((0, 8, 20), False)])
def test_a_viewer_gets_simultaneous_slices_as_a_volume_if_they_lie_evenly_and_close(serve, offsets_mm, is_volume):
    k, partitions = spokes(21), np.arange(21) % 3
    data = np.einsum("srcx,rs->rcx", signals(3, k), np.exp(-2j * np.pi * np.outer(partitions, range(3)) / 3))
    rows = flagged([readout(noisy(data[line], line), k[line], line, partitions[line], position=CENTRE_MM,
                            read_dir=TILTED[0], phase_dir=TILTED[1], slice_dir=TILTED[2]) for line in range(21)])
    multiband = "<multiband><spacing>{}</spacing><multiband_factor>3</multiband_factor></multiband>".format(
        "".join(f"<dZ>{mm}</dZ>" for mm in offsets_mm))
    scan = mri_scan.write("scan.h5", header("radial", limits=limit("kspace_encoding_step_2", 2), parallel=multiband),
                          rows, 1 / N)
    service = serve()
    with viewing(service) as seen:
        tactus("send", scan, "--to", service.ingest, "--set", "overrun=wait", "-o", "out.h5")
    assert [len(image.voxels) for image in seen] == ([3] if is_volume else [1, 1, 1])
    planes = [(image.place(np.array([N // 2, N // 2, z])), pixels)
              for image in seen for z, pixels in enumerate(image.voxels)]
    for mm, expected in zip(offsets_mm, read_mrd("out.h5").pixels):
        pixels, = [pixels for place, pixels in planes if np.allclose(place, CENTRE_MM + mm * TILTED[2], atol=0.01)]
        assert_array_equal(pixels, expected)
