"""Velocity, temperature and dose keep their values and units in every output."""
import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from flow_scan import FlowScan
from heated_scan import HeatedScan
from image_readers import SUBJECT, read_dicom, read_mrd, real_values, send_and_get, viewing
from pacs import MockPacs, destination
from raw_files import tactus
from service import DEVICES, wait_for
from tactus_client import Subscriber

HEATED = HeatedScan(size=32, coils=3, peak_k=40, heating=(0,) * 9 + (0.3, 0.6, 0.9, 1))
MAPS = {"": ("temperature_change", "K"), "_uncertainty": ("temperature_uncertainty", "K"),
        "_dose": ("thermal_dose", "min")}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def heated(tmp_path_factory):
    xml = HEATED.header().replace("<experimentalConditions>", SUBJECT + "<experimentalConditions>")
    return HEATED.write(tmp_path_factory.mktemp("heated") / "scan.h5", xml=xml)


def outputs(*names):
    return [word for name in names for word in ("-o", name)]


def replay(scan, protocol, *words):
    tactus("replay", scan, "--protocol", protocol, "--devices", DEVICES, *words)


def test_every_format_holds_a_velocity_and_its_venc():
    scan = FlowScan(matrix=32, frames=8, venc=80, peak=-60, start=0.1, coils=3).write("scan.h5")
    replay(scan, "flow", *outputs("v.h5", "v.dcm", "v.nii", "v.npy", "v.cfl", "v.tif", "v.gif", "v_%d.png"))
    found, magnitude = read_mrd("v.h5"), read_mrd("v_magnitude.h5")
    assert np.nanmin(found.pixels) < -40 and set(found.heads["image_type"]) == {3}
    for attributes in found.attributes:
        assert attributes.items() >= {"Quantity": "velocity", "Units": "cm/s", "QuantityFullScale": "80",
                                      "WindowCenter": "0", "WindowWidth": "160"}.items()
    assert set(magnitude.heads["image_type"]) == {1} and "Units" not in magnitude.attributes[0]

    image = read_dicom("v.dcm")
    shared = image.SharedFunctionalGroupsSequence[0]
    units, = shared.RealWorldValueMappingSequence[0].MeasurementUnitsCodeSequence
    window, = shared.FrameVOILUTSequence
    assert list(image.ImageType) == ["DERIVED", "PRIMARY", "VELOCITY", "VELOCITY"]
    assert (units.CodeValue, units.CodingSchemeDesignator) == ("cm/s", "UCUM")
    assert (window.WindowCenter, window.WindowWidth) == (0, 160)
    assert_allclose(real_values(image), found.pixels, atol=0.01)

    nifti = nibabel.load("v.nii")
    assert (nifti.header["intent_name"], nifti.header["cal_min"], nifti.header["cal_max"]) == (b"cm/s", -80, 80)
    assert_array_equal(np.asarray(nifti.dataobj)[:, :, 0].T, found.pixels)
    assert_array_equal(np.load("v.npy"), found.pixels)
    assert_array_equal(np.fromfile("v.cfl", "<c8").real, found.pixels.ravel())
    greys = np.nan_to_num(255 * np.clip(found.pixels / 160 + 0.5, 0, 1))
    with Image.open("v.tif") as tiff, Image.open("v.gif") as gif:
        assert "units=cm/s\nmin=-80\nmax=80\n" in tiff.tag_v2[270]
        for frame, expected in enumerate(greys):
            tiff.seek(frame), gif.seek(frame)
            assert_array_equal(tiff, found.pixels[frame])
            assert_allclose(gif.convert("L"), expected, atol=0.51)
            with Image.open(f"v_{frame}.png") as png:
                assert_allclose(png, expected, atol=0.51)
                assert png.text == {"quantity": "velocity", "units": "cm/s", "min": "-80", "max": "80"}

    replay(scan, "flow", "--set", "pixels=int16", "-o", "console.h5")
    console = read_mrd("console.h5")
    assert {(meta["RescaleSlope"], meta["ValueScale"], meta["Units"]) for meta in console.attributes} == {
        ("0.16", "1", "cm/s")}
    assert_allclose(np.where(console.pixels, 0.16 * (console.pixels - 2048), np.nan), found.pixels, atol=0.081)


def test_temperature_maps_keep_their_masks_and_lie_in_one_study():
    scan = HEATED.write("scan.h5")
    for words in (["-o", "t.h5"], ["-o", "t.dcm"], ["-o", "c.h5", "-o", "c.npy", "--set", "pixels=int16"]):
        replay(scan, "thermometry", *words)
    assert read_mrd("t_dose.h5").pixels[-1][HEATED.centre] > 1e6
    for (name, (quantity, units)), step, most in zip(MAPS.items(), (0.06, 0.008, 0.48), (960, 128, 7680)):
        found, console, image = read_mrd(f"t{name}.h5"), read_mrd(f"c{name}.h5"), read_dicom(f"t{name}.dcm")
        assert (found.attributes[-1]["Quantity"], found.attributes[-1]["Units"]) == (quantity, units)
        mapping = image.SharedFunctionalGroupsSequence[0].RealWorldValueMappingSequence[0]
        assert mapping.MeasurementUnitsCodeSequence[0].CodeValue == units and image.ImageType[2] == "TEMPERATURE"
        assert_allclose(real_values(image), np.minimum(found.pixels, most), atol=step / 4)

        (slope, intercept), = {(float(meta["RescaleSlope"]), float(meta["RescaleIntercept"]))
                               for meta in console.attributes}
        assert slope == pytest.approx(step) and console.attributes[0]["PixelPaddingValue"] == "0"
        assert_allclose(np.where(console.pixels, slope * console.pixels + intercept, np.nan),
                        np.minimum(found.pixels, slope * 4095 + intercept), atol=0.51 * step)
    kelvin = read_mrd("t.h5").pixels
    assert np.isnan(kelvin[-1, HEATED.air]).any() and np.nanmin(kelvin) < 0
    assert_allclose(np.load("c.npy"), kelvin, atol=0.031)
    images = [read_dicom(f"t{name}.dcm") for name in (*MAPS, "_magnitude")]
    assert len({(image.StudyInstanceUID, image.FrameOfReferenceUID) for image in images}) == 1
    assert len({image.SeriesDescription for image in images}) == len({image.SeriesInstanceUID for image in images}) == 4


def test_an_image_without_any_value_is_written(heated):
    replay(heated, "thermometry", "-o", "t.h5")
    found = read_mrd("t.h5")
    blank = np.full(found.pixels[0].shape, np.nan)
    send_and_get(heated, [(found.heads[0], found.attributes[0], blank)],
                 *outputs("b.h5", "b.dcm", "b.nii", "b.png", "b.gif", "b.tif"))
    assert_array_equal(real_values(read_dicom("b.dcm"))[0], blank)
    assert_array_equal(read_mrd("b.h5").pixels[0], blank)
    with Image.open("b.png") as png:
        assert not np.any(png)


def test_a_client_a_pacs_and_a_viewer_get_all_maps(serve, heated, tmp_path):
    replay(heated, "thermometry", "-o", "t.h5")
    with MockPacs() as pacs:
        service = serve("--record", tmp_path / "records", config=destination("archive", pacs.port, "scans"))
        with Subscriber(service.publish) as subscriber, viewing(service) as seen:
            tactus("send", heated, "--to", service.ingest, "--protocol", "thermometry", "--name", "a long scan's name",
                   "--set", "overrun=wait", "-o", "sent.h5")
            assert next(image for image in subscriber if image.output == "dose").units == "min"
        wait_for(lambda: len(pacs.images) == 4)
    replay(max((tmp_path / "records").iterdir(), key=lambda file: file.stat().st_size), "thermometry", "-o", "again.h5")
    for name, (quantity, _) in MAPS.items():
        expected = read_mrd(f"t{name}.h5")
        for other in (read_mrd(f"sent{name}.h5"), read_mrd(f"again{name}.h5")):
            assert_array_equal(other.pixels, expected.pixels)
            assert other.attributes == expected.attributes and other.attributes[0]["Quantity"] == quantity

    kelvin = read_mrd("t.h5").pixels
    stored = {image.SeriesDescription.split()[-1]: image for image in pacs.images}
    assert set(stored) == {"thermometry", "magnitude", "uncertainty", "dose"}
    assert len({image.FrameOfReferenceUID for image in pacs.images}) == 1
    assert_allclose(real_values(stored["thermometry"]), kelvin, atol=0.01)
    assert {image.name for image in seen} == {"a long scan's name", "a long sca magnitude", "a long sca uncertain",
                                              "a long sca dose"}
    assert_array_equal(seen[0].voxels[0], kelvin[0])
