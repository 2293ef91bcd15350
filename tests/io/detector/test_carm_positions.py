"""Each frame's C-arm and table, from DICOM and from Python to every output that can hold them."""
import subprocess

import numpy as np
import pydicom
import pytest

from head_scene import read_run
from service import DEVICES, tactus
from tactus_client import CArm, Client
from xray_scenes import anatomy, dicom

FRAMES = np.random.default_rng(1).poisson(3000 * anatomy(), (3, 192, 192))
PLACED = dict(PositionerPrimaryAngle=-30, PositionerSecondaryAngle=15, DistanceSourceToDetector=1100,
              DistanceSourceToPatient=720, ImagerPixelSpacing=[0.3, 0.4], PatientOrientation=["LA", "F"])
MOVING = dict(PLACED, PositionerMotion="DYNAMIC", PositionerPrimaryAngleIncrement=[0, 2, 5],
              PositionerSecondaryAngleIncrement=-1, TableMotion="DYNAMIC", TableLongitudinalIncrement=[0, 1, 2],
              TableVerticalIncrement=[0, 3, 6], TableLateralIncrement=[0, -4, -8])
TABLE = "TableLeft", "TablePosterior", "TableHead"
NAMES = "PositionerPrimaryAngle", "PositionerSecondaryAngle", "DistanceSourceToDetector", *TABLE


def item(**fields):
    data = pydicom.Dataset()
    data.update(fields)
    return data


def replay(source, name, *settings):
    tactus("replay", source, "-o", source.with_name(name), "--devices", DEVICES, *(f"--set={one}" for one in settings))
    return source.with_name(name)


def stated(source, *settings, names=NAMES):
    frames = read_run(replay(source, "o.h5", *settings))[1]
    return [[float(frame.get(name, "nan")) for name in names] for frame in frames]


def test_increments_outlast_a_recording_and_a_dicom_output(tmp_path):
    expected = [[-30, 15, 1100, 0, 0, 0], [-28, 14, 1100, 1, 3, -4], [-25, 13, 1100, 2, 6, -8]]
    assert stated(dicom(tmp_path / "run.dcm", FRAMES, **MOVING)) == expected
    tactus("convert", tmp_path / "run.dcm", "-o", tmp_path / "run.mrd", "--strip-patient-data")
    tactus("convert", tmp_path / "run.mrd", "-o", tmp_path / "run.h5")
    written = replay(tmp_path / "run.h5", "written.dcm")
    report = subprocess.run(["dciodvfy", written], capture_output=True, text=True).stderr
    assert "XAImage" in report and "Error" not in report, report
    assert list(pydicom.dcmread(written).PatientOrientation) == ["LA", "F"]
    assert stated(written) == expected


def test_the_table_goes_on_from_file_to_file(tmp_path):
    (tmp_path / "run").mkdir()
    for part in 1, 2:
        dicom(tmp_path / f"run/{part}.dcm", FRAMES, **PLACED, InstanceNumber=part, TableMotion="DYNAMIC",
              TableLateralIncrement=[0, 4, 8])
    assert stated(tmp_path / "run", names=["TableHead"]) == [[0], [4], [8], [8], [12], [16]]


@pytest.mark.parametrize("fields, expected", [
    ({}, [1, 2, 3]), ({"PatientPosition": "FFS"}, [-1, 2, -3]), ({"PatientPosition": "HFP"}, [-1, -2, 3]),
    ({"PatientPosition": "HFDR"}, [-2, 1, 3]),
    ({"PatientGantryRelationshipCodeSequence": [item(CodeValue="102541007")], "PatientOrientationCodeSequence": [
        item(PatientOrientationModifierCodeSequence=[item(CodeValue="1240000")])]}, [1, -2, -3])])
def test_an_enhanced_image_has_a_table_and_a_distance_for_each_frame(tmp_path, fields, expected):
    groups = [item(
        PositionerPositionSequence=[item(PositionerPrimaryAngle=10 * frame, PositionerSecondaryAngle=-5)],
        XRayGeometrySequence=[item(DistanceSourceToDetector=1000 + 50 * frame, DistanceSourceToIsocenter=700.0)],
        TablePositionSequence=[item(TableTopLongitudinalPosition=frame, TableTopVerticalPosition=2 * frame,
                                    TableTopLateralPosition=3 * frame)]) for frame in range(3)]
    source = dicom(tmp_path / "run.dcm", FRAMES, SOPClassUID=pydicom.uid.EnhancedXAImageStorage, **fields,
                   PerFrameFunctionalGroupsSequence=groups, SharedFunctionalGroupsSequence=[
                       item(FramePixelDataPropertiesSequence=[item(ImagerPixelSpacing=[0.3, 0.3])])])
    assert stated(source)[1] == [10, -5, 1050, *expected]


@pytest.mark.parametrize("fields", [
    dict(PLACED, PositionerMotion="DYNAMIC"), dict(MOVING, PositionerPrimaryAngleIncrement=[0, 2]),
    dict(MOVING, PositionerPrimaryAngleIncrement=[0, 2, 2], PositionerSecondaryAngleIncrement=0),
    dict(PLACED, PositionerType="COLUMN")])
def test_an_angle_in_doubt_is_unknown(tmp_path, fields):
    assert np.isnan(stated(dicom(tmp_path / "run.dcm", FRAMES, **fields))[2][0])


def test_an_image_tells_how_it_was_cropped_and_turned(tmp_path):
    source = dicom(tmp_path / "run.dcm", FRAMES, **PLACED)
    names = "SpacingAlongRow", "SpacingAlongColumn", "CenterAlongRow", "CenterAlongColumn"
    # The crop's centre lies 10 columns to the right and 20 rows up. The turn takes up to the right.
    told = stated(source, "crop=42,12,128,128", "binning=2", "turn=90", names=names)
    assert told[0] == pytest.approx([0.6, 0.8, 6, 4])
    assert read_run(tmp_path / "o.h5")[1][0]["DetectorOrientation"] == "H,L"


def test_each_plane_of_a_live_scan_has_its_own_flat(serve, tmp_path):
    service = serve("--record", tmp_path / "recorded")
    with Client(service.ingest) as client:
        client.start("xray-correct", {"overrun": "wait"})
        for plane, level in ("A", 8000), ("B", 4000):
            client.send_frame(np.full((192, 192), level, "u2"), "flat", carm=CArm(plane=plane))
        for plane, angle in ("A", 0), ("B", -90):
            client.send_frame(FRAMES[0].astype("u2"), pixel_spacing_mm=0.5,
                              carm=CArm(np.float32(angle), 5, 1100, 720, "R,F", (1, 2, 3), plane))
        first, second = client.finish()
    assert np.allclose(second.pixels, 2 * first.pixels)
    assert (second.attributes["DetectorPlane"], second.attributes["DetectorOrientation"]) == ("B", "R,F")
    recording = next((tmp_path / "recorded").glob("*.mrd"))
    assert stated(recording) == [[0, 5, 1100, 1, 2, 3], [-90, 5, 1100, 1, 2, 3]]
    assert "one plane" in tactus("replay", recording, "-o", tmp_path / "both.dcm", status=1).stderr
