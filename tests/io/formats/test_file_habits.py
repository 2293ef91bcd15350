"""X-ray frames, volumes and text files as other programs and people write them, and under any path."""
import json
import shutil
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image

import raw_files
import tomo_scan
from raw_files import read_images, replay, tactus
from segment_scene import parse_mha, scene, write_mha
from service import DEVICES

STACKS = dict(zip(("data_dark", "data_white", "data"), raw_files.xray()))
CORRECT = ("--protocol", "xray-correct")
IMAGE, SEEDS, LABELS = scene((1, 2, 3))
PACKED = {"chunks": (2, 5, 7), "compression": "gzip", "shuffle": True, "fletcher32": True}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_windows(path, text):
    Path(path).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    return path


def write_dicom(path, pixels, **attributes):
    """Signed, implicit, and without a preamble."""
    image = pydicom.Dataset()
    image.is_little_endian = image.is_implicit_VR = True
    image.update({"SOPInstanceUID": pydicom.uid.generate_uid(), "Rows": len(pixels), "Columns": len(pixels[0]),
                  "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2", "BitsAllocated": 16,
                  "BitsStored": 16, "HighBit": 15, "PixelRepresentation": 1, **attributes})
    image.add_new("PixelData", "OW", pixels.astype("<i2").tobytes())
    Path(path).parent.mkdir(exist_ok=True)
    image.save_as(path)


def segment(image, seeds):
    said = tactus("segment", image, "--seeds", seeds, "-o", "labels.mha", "--devices", DEVICES)
    return parse_mha(Path("labels.mha").read_bytes()), said


def test_xray_frames_may_be_big_endian_packed_and_in_another_file(tmp_path):
    expected = replay(raw_files.write_exchange(tmp_path / "plain.h5"), *CORRECT)
    (tmp_path / "run").mkdir()
    with h5py.File("run/données 1.h5", "w") as parts, h5py.File("run/main.h5", "w") as main:
        for name, stack in STACKS.items():
            parts.create_dataset(name, data=stack.astype(">u2"), **PACKED)
            main[f"exchange/{name}"] = h5py.ExternalLink("données 1.h5", name)
    assert np.array_equal(replay(tmp_path / "run/main.h5", *CORRECT), expected)
    Path("run/données 1.h5").unlink()
    assert "données 1.h5" in tactus("replay", "run/main.h5", "-o", "out.h5", status=1)


def test_each_part_of_a_virtual_dataset_has_to_be_whole(tmp_path):
    frames, part = STACKS["data"], Path("part.h5")
    with h5py.File(part, "w") as parts, h5py.File("main.h5", "w") as main:
        layout = h5py.VirtualLayout(frames.shape, frames.dtype)
        layout[:1] = h5py.VirtualSource(".", main.create_dataset("first", data=frames[:1]).name, frames[:1].shape)
        layout[1:] = h5py.VirtualSource(parts.create_dataset("rest", data=frames[1:]))
        main.create_virtual_dataset("exchange/data", layout)
    tactus("convert", "main.h5", "-o", "frames.h5")
    assert np.array_equal(read_images("frames.h5"), frames)
    for damage in (lambda: part.write_bytes(part.read_bytes()[:-100]), lambda: h5py.File(part, "w").close(),
                   part.unlink):
        damage()
        assert '"part.h5"' in tactus("replay", "main.h5", "-o", "out.h5", status=1)


def test_a_volume_may_be_big_endian_packed_and_in_another_file(tmp_path):
    (tmp_path / "ct").mkdir()
    with h5py.File("ct/voxels.h5", "w") as parts, h5py.File("ct/main.h5", "w") as main:
        volume = parts.create_dataset("hu", data=IMAGE.astype(">i2"), **PACKED)
        volume.attrs.update(origin_mm=np.zeros(3, ">i4"), steps_mm=np.diag([1, 1.5, 3]).astype(">f4"))
        main["volume"] = h5py.ExternalLink("voxels.h5", "hu")
    labels, said = segment("ct/main.h5", write_mha(tmp_path / "seeds.mha", SEEDS))
    assert np.array_equal(labels, LABELS) and "note" not in said


def test_a_recording_that_was_made_a_plain_file_keeps_its_scale_and_polarity():
    for number, pixels in enumerate(STACKS["data"] % 4096):
        write_dicom(f"run/{number}", pixels, Modality="XA", BitsStored=12, HighBit=11, PixelRepresentation=0,
                    PixelIntensityRelationshipSign=1, PhotometricInterpretation="MONOCHROME1")
    tactus("convert", "run", "-o", "plain.h5")
    with h5py.File("plain.h5", "r+") as file:
        del file["recording"]
    for flags in CORRECT, ():
        assert np.array_equal(replay(Path("plain.h5"), *flags), replay(Path("run"), *flags))


def test_a_folder_is_not_taken_for_the_cfl_pair_beside_it():
    write_dicom("run/1", STACKS["data"][0], Modality="XA")
    expected = replay(Path("run"), *CORRECT, "-o", "run.cfl")
    assert np.array_equal(replay(Path("run"), *CORRECT), expected)


def test_a_dicom_folder_is_read_by_series_and_instance_number(tmp_path):
    for name, (series, instance) in zip("abcde", [(1, 10), (2, 2), (1, 9), (2, 1), (1, 11)]):
        write_dicom(f"run/{name}", np.full((16, 16), 100 * series + instance), Modality="XA",
                    SeriesInstanceUID=f"1.{series}", InstanceNumber=instance)
    said = tactus("convert", "run", "-o", "frames.h5")
    assert read_images("frames.h5")[:, 0, 0].tolist() == [109, 110, 111, 201, 202]
    assert "by series and instance number" in said and "another DICOM series" in said


@pytest.mark.parametrize("intercept, highest", [(0, 32767), (32768, 65535)])
def test_signed_pixels_that_fall_with_the_dose_keep_their_zero(intercept, highest):
    counts = np.linspace(0, highest, 256).round().reshape(16, 16)
    write_dicom("run/1", highest - counts - intercept, Modality="XA", PhotometricInterpretation="MONOCHROME1",
                RescaleSlope=1, RescaleIntercept=intercept)
    tactus("convert", "run/1", "-o", "frames.h5")
    assert np.array_equal(read_images("frames.h5"), counts)


@pytest.mark.parametrize("names, corrected", [(["head_1", "head_dark1", "head-Flat"], 0.25),
                                              (["a_flat_panel_1", "a_flat_panel_2"], [600, 100])])
def test_darks_and_flats_may_be_named_within_the_names_of_images(tmp_path, names, corrected):
    (tmp_path / "run").mkdir()
    for name, count in zip(names, (600, 100, 2100)):
        Image.fromarray(np.full((16, 16), count, "u2")).save(f"run/{name}.tif")
    assert replay(tmp_path / "run", *CORRECT)[..., 8, 8] == pytest.approx(corrected, rel=1e-3)


@pytest.mark.parametrize("axes", ["LAS", "SRP"])
def test_seeds_in_nifti_mark_their_place_in_a_dicom_series(axes):
    for name, k in enumerate(np.random.default_rng(0).permutation(len(IMAGE))):
        write_dicom(f"ct/{name}", IMAGE[k] - 1000, Modality="CT", SeriesInstanceUID="1.2", RescaleSlope=1,
                    RescaleIntercept=1000, PixelSpacing=[1.5, 1], ImagePositionPatient=[-10, 20, 5 + 3 * int(k)],
                    ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    to_ras = nibabel.affines.from_matvec(np.diag([-1, -1.5, 3]), [10, -20, 5])
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("LPS", axes)))
    nibabel.Nifti1Image(SEEDS.T.astype("u1"), to_ras).as_reoriented(turn).to_filename("seeds.nii.gz")
    labels, said = segment("ct", "seeds.nii.gz")
    assert np.array_equal(labels, LABELS) and "warning" not in said


def test_a_metaimage_header_may_come_from_windows(tmp_path):
    IMAGE.astype("<f4").tofile("crâne 1.raw")
    from_windows("image.mhd", "NDims = 3\nDimSize = 24.0 20.0 12.0\nElementSpacing = 1 1.5 3\n"
                              "ElementType = MET_FLOAT\nElementDataFile = crâne 1.raw\n")
    assert np.array_equal(segment("image.mhd", write_mha(tmp_path / "seeds.mha", SEEDS))[0], LABELS)


def test_a_cfl_header_may_come_from_windows(tmp_path):
    kspace = raw_files.write_cfl(tmp_path / "k.cfl", np.random.default_rng(0).normal(size=(16, 12, 1, 2)))
    expected = replay(kspace)
    from_windows("k.hdr", "# Dimensions\n16.0 12.0 1.0 2.0 \n")
    assert np.array_equal(replay(kspace), expected)
    from_windows("k.hdr", "# Dimensions\n16.5 12 1 2\n")
    assert "no BART header" in tactus("replay", kspace, "-o", "out.h5", status=1)


def test_a_protocol_may_come_from_windows_with_numbers_of_either_kind(tmp_path):
    frames = raw_files.write_exchange(tmp_path / "frames.h5")
    expected = replay(frames, "--set", "binning=2", "--set", "enhancement=1.0", "--set", "turn=90.0")
    assert expected.shape == (raw_files.FRAMES, 24, 16)
    from_windows("own.toml", 'version = 1.0\nextends = "fluoro"\n[set]\nbinning = 2.0\nenhancement = 1\nturn = 90.0\n')
    assert np.array_equal(replay(frames, "--protocol", "own.toml"), expected)


@pytest.mark.parametrize("heading, line", [("Y_pos;X_pos", "3;7"), ("Pixel X,Pixel Y", "7.0,3.0"),
                                           ("row_index\tcol_index", "3\t7"), ("# Panel 4343\nrow,col", "3,7")])
def test_the_heading_of_a_defect_list_tells_x_from_y(tmp_path, heading, line):
    tactus("calibrate", raw_files.write_exchange(tmp_path / "frames.h5"), "-o", "panel.h5",
           "--defect-map", from_windows("defects.csv", f"{heading}\n{line}\n"))
    with h5py.File("panel.h5") as file:
        assert np.argwhere(file["calibration/defects"][:]).tolist() == [[3, 7]]


def test_configuration_and_keys_may_come_from_windows(serve, tmp_path):
    tactus("keys", "keys", "--client", "scanner")
    for path in Path("keys").rglob("*.json"):
        from_windows(path, path.read_text().replace('"version": 1', '"version": 1.0'))
    service = serve("--keys", tmp_path / "keys", token=json.loads(Path("keys/service.json").read_bytes())["token"],
                    config="\ufeffversion = 1.0\r\n[limits]\r\ndetector_matrix = 40.0\r\n")
    said = tactus("send", raw_files.write_exchange(tmp_path / "frames.h5"), "--to", service.ingest,
                  "--keys", "keys/clients/scanner.json", status=1)
    assert "above the limit of 40 a side" in said


def test_geometry_and_pose_may_come_from_windows_and_paths_hold_anything(serve, tmp_path):
    folder = tmp_path / "Müller, José (50% dose) #2"
    folder.mkdir()

    def run(command, *words, remote=()):
        """Words with a dot name files."""
        return tactus(command, *(folder / f"é à {word}" if "." in word else word for word in words), *remote)

    def file(name):
        return folder / f"é à {name}"

    here = ("--devices", DEVICES)
    tomo_scan.write_views(file("views.h5"))
    tomo_scan.write_views(file("pair.h5"), tomo_scan.COUNTS[:16:15])
    orbit = {key: float(value) for key, value in tomo_scan.ORBIT["orbit"].items()}
    from_windows(file("orbit.json"), json.dumps({"version": 1.0, "orbit": orbit}, indent=1))
    from_windows(file("pair.json"), json.dumps({"orbit": {**orbit, "views": 2, "step_degrees": 90}}, indent=1))
    from_windows(file("start.json"), json.dumps({"matrix": np.eye(4, dtype=int).tolist()}, indent=1))
    run("tomo", "views.h5", "--geometry", "orbit.json", "--size", "32,32,24", "--voxel", "4", "--units", "hu",
        "-o", "ct.dcm", "-o", "ct.nii.gz", *here)
    assert nibabel.load(file("ct.nii.gz")).get_fdata()[16, 16, 12] == pytest.approx(0, abs=100)
    run("register", "pair.h5", "--geometry", "pair.json", "--volume", "ct.dcm", "--start", "start.json",
        "--search", "local", "-o", "pose.json", *here)
    assert np.array(json.loads(file("pose.json").read_text())["matrix"])[:3, 3] == pytest.approx([0, 0, 0], abs=1)

    write_mha(file("image.mha"), IMAGE)
    write_mha(file("seeds.mha"), SEEDS)
    run("segment", "image.mha", "--seeds", "seeds.mha", "-o", "labels.mha", *here)
    assert np.array_equal(parse_mha(file("labels.mha").read_bytes()), LABELS)

    run("phantom", "-o", "heart.h5", "--matrix", "32", "--coils", "2", "--frames", "2")
    run("convert", "heart.h5", "-o", "heart.mrd")
    run("replay", "heart.mrd", "-o", "movie.h5", "-o", "%02d.png", "--report", "report.json", *here)
    assert json.loads(file("report.json").read_text())["input"] == str(file("heart.mrd")) and file("01.png").exists()
    service = serve("--record", folder / "enregistré ici")
    run("send", "heart.h5", "-o", "sent.h5", "--set", "overrun=wait", remote=("--to", service.ingest))
    run("replay", "heart.h5", "-o", "job.h5", remote=("--server", service.url))
    service.stop()
    shutil.copy(next((folder / "enregistré ici").glob("*.mrd")), file("recorded.mrd"))
    run("replay", "recorded.mrd", "-o", "again.h5", *here)
    for name in "sent.h5", "job.h5", "again.h5":
        assert np.array_equal(read_images(file(name)), read_images(file("movie.h5")))

    run("calibrate", "views.h5", "-o", "panel.h5")
    with h5py.File(file("bare.h5"), "w") as bare:
        bare["exchange/data"] = tomo_scan.COUNTS[:16:15]
    assert replay(file("bare.h5"), *CORRECT, "--set", f"calibration={file('panel.h5')}") == pytest.approx(
        replay(file("pair.h5"), *CORRECT))
