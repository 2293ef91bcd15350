"""A scan's period and its frames' times, from time stamps and headers, and in the files that are written."""
import datetime
import json
import subprocess

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset

import raw_files as raw
from raw_files import tactus
from service import DEVICES
from timed_scan import (DAY_MS, N, NO_STAMPS, REVERSE, SIEMENS, attribute, delays_ms, dicom_times_ms, outputs,
                        page_entries, scan, tags)


def period_ms(path, *options):
    tactus("replay", path, "-o", path.parent / "out.h5", "--pace", "--report", path.parent / "report.json",
           "--devices", DEVICES, *options)
    return json.loads((path.parent / "report.json").read_text())["pace"]["period_ms"]


FRAME = N * 2.74
FIRST_FRAMES = {
    "frame time as TR": (dict(SIEMENS, TR=FRAME), FRAME),
    "true TR": (dict(SIEMENS, TR=2.74), FRAME),
    "a sequence that leaves TR wrong": (dict(SIEMENS, TR=10, spacing=5), N * 5),
    "readouts one tick apart": (dict(SIEMENS, TR=40, spacing=2.5), 40),
    "the same from 0": (dict(SIEMENS, TR=40, spacing=2.5, start_ms=0), 40),
    "no TR": (dict(SIEMENS, spacing=5), N * 5),
    "no vendor and no TR": (dict(spacing=5), N * 5),
    "microseconds and no TR": (dict(tick=0.001), FRAME),
    **{f"tick of {tick} ms, TR {tr}": (dict(tick=tick, TR=tr), FRAME)
       for tick in (2.5, 1, 0.1, 0.001) for tr in (2.74, FRAME)},
    "stated tick": (dict(tick=0.25, settings=dict(tick_ms=0.25)), FRAME),
    "midnight": (dict(SIEMENS, TR=FRAME, start_ms=DAY_MS - 20), FRAME),
    "midnight in ms": (dict(tick=1, TR=FRAME, start_ms=DAY_MS - 20), FRAME),
    "end of 32 bits": (dict(tick=0.001, TR=FRAME, start_ms=2**32 / 1000 - 20), FRAME),
    "zeros": (dict(NO_STAMPS, TR=4), N * 4),
    "zeros, frame time as TR": (dict(NO_STAMPS, **SIEMENS, TR=FRAME, echo_spacing=2.74), FRAME),
    "zeros, segment time as TR": (dict(NO_STAMPS, **SIEMENS, TR=4 * 2.74, echo_spacing=2.74), FRAME),
    "a converter's seconds": (dict(stamp=lambda count, ticks: 1_600_000_000 + (count > 5), TR=4), N * 4),
    "a counter": (dict(stamp=lambda count, ticks: count, TR=4), N * 4),
    "a counter from Siemens": (dict(SIEMENS, stamp=lambda count, ticks: count + 1, TR=4), N * 4),
    "echoes": (dict(SIEMENS, turns=3, TR=3 * 2.74), FRAME),
    "echoes without stamps": (dict(NO_STAMPS, turns=3, TR=3 * 2.74), FRAME),
    "sets without stamps": (dict(NO_STAMPS, turns=2, counter="set", TR=2.74), FRAME),
    "interleaved slices": (dict(tick=1, turns=2, counter="slice", TR=2 * 2.74), FRAME),
    "single shots of slices in one TR": (dict(SIEMENS, spacing=0.6, slices=3, pause=20.4, TR=90), 30),
    "shots": (dict(SIEMENS, spacing=1, train=4, pause=26, TR=30), 120),
    "shots without stamps": (dict(NO_STAMPS, echo_train=4, TR=30), 120),
    "EPI without stamps": (dict(NO_STAMPS, flags=REVERSE, slices=3, TR=90, settings={"epi_correction": "off"}), 30),
    "a frame of three ticks": (dict(SIEMENS, spacing=0.5, TR=0.5), 8),
}


@pytest.mark.parametrize("name", FIRST_FRAMES)
def test_the_first_frame_tells_the_period(tmp_path, name):
    options, expected = FIRST_FRAMES[name]
    assert period_ms(scan(tmp_path / "scan.mrd", frames=1, **options)) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("options, expected", [
    (dict(SIEMENS, TR=2.74, starts=np.arange(5) * 70), 70),
    (dict(tick=1, TR=2.74, starts=[0, 70, 140, 600, 670]), 70),
    (dict(SIEMENS, TR=1, spacing=1, slices=2, starts=np.arange(4) * 90), 45),
    (dict(SIEMENS, spacing=0.54, frames=30), N * 0.54),
    (dict(TR=2, stamp=lambda count, ticks: count // N * 24), 60),
    (dict(TR=2, stamp=lambda count, ticks: count // N), N * 2),
    (dict(tick=1, spacing=0.5, TR=80, starts=np.arange(4) * 80), 80),
], ids=["pauses", "one gap", "pause after the slices", "coarse ticks", "frame stamps", "frame counter", "late tick"])
def test_later_frames_correct_the_period(tmp_path, options, expected):
    assert period_ms(scan(tmp_path / "scan.mrd", **options)) == pytest.approx(expected, rel=0.015)


def test_send_and_the_service_go_by_the_same_period(tmp_path, serve):
    service = serve()
    path = scan(tmp_path / "scan.mrd", **SIEMENS, TR=2.74, starts=np.arange(5) * 100)
    assert "one every 100 ms" in tactus("send", path, "--to", service.ingest)
    assert service.api("scans/1")["period_ms"] == pytest.approx(100)


def test_triggers_of_the_ecg_count_in_the_scans_tick(tmp_path):
    path = scan(tmp_path / "scan.mrd", tick=0.1, TR=2.74, starts=[50, 100], start_ms=1000,
                more=[raw.ecg(10_000, [0, 0, 0, 0, 1, 0])])
    raw.replay(path)
    assert attribute(tmp_path / "images.h5", "TriggerTime") == pytest.approx([40, 90])


def dicom_triggers_ms(dicom):
    return [frame.CardiacSynchronizationSequence[0].NominalCardiacTriggerDelayTime
            for frame in dicom.PerFrameFunctionalGroupsSequence]


def valid_dicom(path):
    said = subprocess.run(["dciodvfy", path], capture_output=True, errors="replace").stderr
    assert "Error" not in said, said
    return pydicom.dcmread(path)


@pytest.mark.parametrize("command", ["replay", "send"])
def test_outputs_have_each_frames_time_and_a_description(tmp_path, serve, command):
    starts, triggers = np.array([0, 45, 90, 135, 270, 315, 365]), [0, 45, 90, 135, 270, 15, 65]
    about = tags(protocolName="Herz\\ä\nfinterval=9 &lt;b&gt;", seriesDate="2024-02-29")
    path = scan(tmp_path / "scan.mrd", **SIEMENS, TR=2.74, starts=starts, start_ms=DAY_MS - 100, trigger_ms=triggers,
                about=about, settings=dict(overrun="wait"))
    tactus(command, path, *outputs(tmp_path), *(["--to", serve().ingest] if command == "send" else []))
    description = "Herz ä finterval=9 <b> (Tactus cartesian)"

    assert attribute(tmp_path / "out.h5", "FrameStart") == list(starts)
    dicom = valid_dicom(tmp_path / "out.dcm")
    first, times = dicom_times_ms(dicom)
    assert first == datetime.datetime(2024, 2, 29, 23, 59, 59, 900_000) and times == pytest.approx(starts)
    assert dicom_triggers_ms(dicom) == triggers and dicom.SeriesDescription == description
    assert abs(np.cumsum(delays_ms(tmp_path / "out.gif"))[:-1] - starts[1:]).max() <= 5
    assert Image.open(tmp_path / "out.gif").info["comment"].decode() == description
    pages = page_entries(tmp_path / "out.tif")
    assert [float(page["time_ms"]) for page in pages] == list(starts)
    assert float(pages[0]["finterval"]) == pytest.approx(0.046) and pages[0]["series"] == description.replace("=", " ")


def test_series_keep_their_own_frame_time(tmp_path):
    path = scan(tmp_path / "scan.mrd", **NO_STAMPS, TR=2, slices=2, about=tags(seriesDescription="ä" * 60))
    tactus("replay", path, *outputs(tmp_path))
    dicom = valid_dicom(tmp_path / "out.dcm")
    assert dicom_times_ms(dicom)[1] == pytest.approx(np.arange(8) * 32)
    assert dicom.SeriesDescription.endswith("ä (Tactus cartesian)")
    assert delays_ms(tmp_path / "out.gif") == [60, 70, 60, 70]
    assert page_entries(tmp_path / "out.tif")[0]["finterval"] == "0.064"


def test_a_scan_without_times_gets_none_unless_a_period_is_set(tmp_path):
    path = scan(tmp_path / "scan.mrd", **NO_STAMPS)
    tactus("replay", path, *outputs(tmp_path))
    content = valid_dicom(tmp_path / "out.dcm").PerFrameFunctionalGroupsSequence[0].FrameContentSequence[0]
    assert "FrameAcquisitionDateTime" not in content and "finterval" not in page_entries(tmp_path / "out.tif")[0]
    tactus("replay", path, *outputs(tmp_path), "--set", "period_ms=70")
    assert delays_ms(tmp_path / "out.gif") == [70] * 4


def test_uneven_x_ray_frames_keep_their_times(tmp_path):
    starts, pixels = [0, 50, 150, 200], raw.xray()[2]
    path = raw.write_stream(tmp_path / "run.mrd", [
        raw.configuration(), *(raw.image(frame, FrameStart=ms, FrameTime=50) for frame, ms in zip(pixels, starts)),
        raw.CLOSE])
    tactus("replay", path, *outputs(tmp_path))
    assert valid_dicom(tmp_path / "out.dcm").FrameTimeVector == [0, 50, 100, 50]
    for name in "out.dcm", "out.tif":
        raw.replay(tmp_path / name)
        assert attribute(tmp_path / "images.h5", "FrameStart") == starts


ROW, COLUMN, TRIGGERS = np.array([0.6, 0.8, 0]), np.array([0, 0, -1]), [0, 33.3, 66.6, 104.1]
CORNERS = np.array([[-20, 30, 40], [-12, 24, 40]])


def write_cine(folder):
    """Two slices of 33 columns of 1.5 mm and 40 rows of 2 mm, each acquired at one time."""
    folder.mkdir()
    for number, (plane, phase) in enumerate(np.ndindex(2, 4)):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
        image.is_little_endian = image.is_implicit_VR = True
        image.update(dict(
            SOPClassUID=pydicom.uid.MRImageStorage, SOPInstanceUID=f"1.2.3.{number}", Modality="MR",
            SpecificCharacterSet="ISO_IR 100", SeriesDescription="Kurzachse ü", InstanceNumber=number + 1, Rows=40,
            Columns=33, BitsAllocated=16, BitsStored=12, HighBit=11, PixelRepresentation=0, SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2", PixelSpacing=[2, 1.5], SliceThickness=6,
            ImagePositionPatient=CORNERS[plane].tolist(), ImageOrientationPatient=[*ROW, *map(float, COLUMN)],
            TriggerTime=TRIGGERS[phase], AcquisitionTime=f"1015{10 * plane:02}",
            PixelData=np.full((40, 33), 100 + number, "<u2").tobytes()))
        image.save_as(folder / f"{number}.dcm", write_like_original=False)
    return folder


@pytest.mark.parametrize("way", ["replay", "send", "through.mrd", "through.h5", "enhanced.dcm", "images.h5"])
def test_mr_dicom_keeps_its_place_and_its_times(tmp_path, serve, way):
    source, protocol = write_cine(tmp_path / "cine"), ("--protocol", "heart-wall-images")
    if "." in way:
        tactus(*(["convert"] if way.startswith("through") else ["replay", *protocol]), source, "-o", tmp_path / way)
        source = tmp_path / way
    command = ["send", "--to", serve().ingest, "--set", "overrun=wait"] if way == "send" else ["replay"]
    tactus(*command, source, *protocol, *outputs(tmp_path))

    corners, heads = np.repeat(CORNERS, 4, 0), raw.read_images(tmp_path / "out.h5", "header")
    assert heads["position"] == pytest.approx(corners + 16 * 1.5 * ROW + 20 * 2 * COLUMN, abs=1e-4)
    assert np.allclose([heads[f"{axis}_dir"] for axis in ("read", "phase", "slice")],
                       [[ROW], [COLUMN], [np.cross(ROW, COLUMN)]])
    assert np.allclose(heads["field_of_view"], [49.5, 80, 6])
    assert list(heads["physiology_time_stamp"][:, 0]) == 2 * [0, 13, 27, 42]
    assert attribute(tmp_path / "out.h5", "TriggerTime") == 2 * TRIGGERS

    dicom = valid_dicom(tmp_path / "out.dcm")
    assert dicom.Modality == "MR" and dicom_triggers_ms(dicom) == 2 * TRIGGERS
    for frame, corner in zip(dicom.PerFrameFunctionalGroupsSequence, corners):
        assert np.allclose(frame.PlanePositionSequence[0].ImagePositionPatient, corner, atol=1e-4)
        assert np.allclose(frame.PlaneOrientationSequence[0].ImageOrientationPatient, [*ROW, *COLUMN])
    first, times = dicom_times_ms(dicom)
    assert first.time() == datetime.time(10, 15) and times == pytest.approx([*TRIGGERS, *np.add(TRIGGERS, 10_000)])
    assert delays_ms(tmp_path / "out.gif") == [30, 40, 30, 40]
    if "." not in way:
        assert dicom.SeriesDescription == "Kurzachse ü (Tactus heart-wall-images)"
        assert page_entries(tmp_path / "out.tif")[0]["series"] == dicom.SeriesDescription


def test_a_cine_is_paced_by_its_trigger_times(tmp_path):
    assert period_ms(write_cine(tmp_path / "cine"), "--protocol", "heart-wall-images") == pytest.approx(34.7, rel=0.01)
