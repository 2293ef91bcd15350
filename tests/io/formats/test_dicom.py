"""DICOM runs in and out, as pydicom writes and reads them and dciodvfy judges them."""
import struct
import subprocess

import numpy as np
import pydicom
import pytest
from PIL import Image, ImageSequence
from pydicom.encaps import encapsulate, generate_pixel_data_frame

from service import DEVICES, PROGRAM

FRAMES, HEIGHT, WIDTH = 6, 40, 48
PIXELS = np.random.default_rng(3).poisson(
    4000 + 2000 * np.sin(np.arange(WIDTH) / 5) * np.cos(np.arange(HEIGHT) / 7)[:, None], (FRAMES, HEIGHT, WIDTH))
STATED = dict(
    PatientName="Müller^Jörg", SpecificCharacterSet="ISO_IR 100", PatientWeight=81, InstitutionName="St. Mary",
    ImagerPixelSpacing=[0.3, 0.4], PixelSpacing=[0.15, 0.2], PixelSpacingCalibrationType="FIDUCIAL",
    PositionerPrimaryAngle=-32, PositionerSecondaryAngle=20, PositionerMotion="DYNAMIC",
    PositionerPrimaryAngleIncrement=[0, 2, 4, 6, 8, 11], PositionerSecondaryAngleIncrement=[0] * FRAMES,
    DistanceSourceToDetector=1200, DistanceSourceToPatient=750, KVP=81, XRayTubeCurrent=400, RadiationSetting="GR",
    ImageAndFluoroscopyAreaDoseProduct=12.5, Laterality="R", PatientOrientation=["LP", "F"], BurnedInAnnotation="YES",
    FrameIncrementPointer=0x00181065, FrameTimeVector=[0, 250, 250, 500, 500, 1000], ContrastBolusAgent="Iodine",
    ShutterShape="RECTANGULAR", ShutterLeftVerticalEdge=3, ShutterRightVerticalEdge=40, ShutterUpperHorizontalEdge=2,
    ShutterLowerHorizontalEdge=30)


def item(**fields):
    data = pydicom.Dataset()
    data.update(fields)
    return data


def run_file(path, pixels=PIXELS, syntax="1.2.840.10008.1.2.1", **fields):
    image = item(**dict(
        SOPClassUID="1.2.840.10008.5.1.4.1.1.12.1", SOPInstanceUID=pydicom.uid.generate_uid(), Modality="XA",
        StudyInstanceUID="2.25.1", SeriesInstanceUID="2.25.2", NumberOfFrames=len(pixels), Rows=pixels.shape[1],
        Columns=pixels.shape[2], SamplesPerPixel=1, PhotometricInterpretation="MONOCHROME2", BitsAllocated=16,
        BitsStored=16, HighBit=15, PixelRepresentation=0, PixelIntensityRelationship="LIN",
        PixelData=pixels.astype("<u2").tobytes()) | fields)
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = syntax
    image.is_little_endian, image.is_implicit_VR = True, syntax == "1.2.840.10008.1.2"
    path.parent.mkdir(exist_ok=True)
    image.save_as(path, write_like_original=False)
    return path


def attempt(*args):
    return subprocess.run([PROGRAM, *map(str, args), "--devices", DEVICES], capture_output=True, text=True)


def replay(source, result, protocol="fluoro", **settings):
    done = attempt("replay", source, "-o", result, "--protocol", protocol,
                   *(f"--set={key}={value}" for key, value in settings.items()))
    assert done.returncode == 0, done.stderr
    return result


def derived(source, protocol="fluoro", **settings):
    result = replay(source, source.with_name(f"{source.stem}_{protocol}.dcm"), protocol, **settings)
    report = subprocess.run(["dciodvfy", result], capture_output=True, text=True, errors="replace").stderr
    assert "XAImage" in report and "Error" not in report, report
    return pydicom.dcmread(result)


def refusal(*args):
    done = attempt(*args)
    assert done.returncode == 1, done.stderr
    return done.stderr


def pages(path):
    return np.array([np.array(page) for page in ImageSequence.Iterator(Image.open(path))])


@pytest.mark.parametrize("syntax", ["1.2.840.10008.1.2.1", "1.2.840.10008.1.2"])
@pytest.mark.parametrize("protocol", ["fluoro", "dsa", "xray-correct"])
def test_an_output_starts_from_its_input(tmp_path, protocol, syntax):
    source = run_file(tmp_path / "run.dcm", syntax=syntax, **STATED, Manufacturer="Maker", StationName="LAB2",
                      WindowCenter=7, WindowWidth=9, LargestImagePixelValue=9000)
    original, result = pydicom.dcmread(source), derived(source, protocol)
    assert {key: result.get(key) for key in STATED} == {key: original.get(key) for key in STATED}
    assert result.SourceImageSequence[0].ReferencedSOPInstanceUID == original.SOPInstanceUID
    assert result.SeriesInstanceUID != original.SeriesInstanceUID
    assert result.WindowWidth != 9 and "LargestImagePixelValue" not in result and "StationName" not in result
    assert (result.Manufacturer, result.ContributingEquipmentSequence[0].Manufacturer) == ("Tactus", "Maker")


@pytest.mark.parametrize("settings, orientation, spacing", [
    (dict(flip="horizontal"), ["RA", "F"], [0.15, 0.2]), (dict(turn=90), ["H", "LP"], [0.2, 0.15]),
    (dict(turn=180, binning=2), ["RA", "H"], [0.3, 0.4]), (dict(flip="vertical", turn=270), ["H", "RA"], [0.2, 0.15])])
def test_orientation_and_spacing_follow_the_pixels(tmp_path, settings, orientation, spacing):
    result = derived(run_file(tmp_path / "run.dcm", **STATED), **settings)
    assert result.PatientOrientation == orientation
    assert np.allclose([result.PixelSpacing, result.ImagerPixelSpacing], [spacing, np.multiply(spacing, 2)])
    assert "ShutterShape" not in result


def test_the_pixels_are_called_what_they_are(tmp_path):
    mask = item(MaskOperation="AVG_SUB", MaskFrameNumbers=[1])
    source = run_file(tmp_path / "run.dcm", RecommendedViewingMode="SUB", MaskSubtractionSequence=[mask],
                      ImageType=["ORIGINAL", "PRIMARY", "BIPLANE A"], ReferencedImageSequence=[
                          item(ReferencedSOPClassUID="1.2.840.10008.5.1.4.1.1.12.1",
                               ReferencedSOPInstanceUID="2.25.9")])
    shown, subtracted, linear = (derived(source, protocol) for protocol in ("fluoro", "dsa", "xray-correct"))
    assert (shown.PixelIntensityRelationship, shown.RecommendedViewingMode) == ("DISP", "NAT")
    assert subtracted.ImageType == ["DERIVED", "PRIMARY", "BIPLANE A", "SUBTRACTION"]
    assert "MaskSubtractionSequence" not in subtracted
    assert (linear.PixelIntensityRelationship, linear.MaskSubtractionSequence) == ("LIN", [mask])
    assert derived(source, "xray-correct", output="attenuation").PixelIntensityRelationship == "LOG"


def test_held_frames_are_marked_in_every_format(tmp_path):
    pixels = PIXELS.copy()
    pixels[[2, 4]] = 0
    source = run_file(tmp_path / "run.dcm", pixels, FrameNumbersOfInterest=[1], FrameOfInterestDescription="Stent")
    result = derived(source)
    assert (result.FrameNumbersOfInterest, result.FrameOfInterestDescription) == ([1, 3, 5], ["Stent", "HELD", "HELD"])
    held = [False, False, True, False, True, False]
    stack = Image.open(replay(source, tmp_path / "movie.tif"))
    assert ["held=1" in page.tag_v2[270] for page in ImageSequence.Iterator(stack)] == held
    replay(source, tmp_path / "frame%d.png")
    assert ["held" in Image.open(tmp_path / f"frame{n}.png").text for n in range(FRAMES)] == held
    before_pictures = replay(source, tmp_path / "movie.gif").read_bytes().split(b"\x21\xf9\x04")[:-1]
    assert [b"held=1" in part for part in before_pictures] == held


def test_single_frames_become_one_run(tmp_path):
    for n, second in enumerate([0, 0.25, 0.5, 1.5]):
        run_file(tmp_path / "spin" / f"{n}.dcm", PIXELS[n:n + 1], InstanceNumber=n, PositionerPrimaryAngle=10 + 30 * n,
                 PositionerSecondaryAngle=5, KVP=70 + 2 * n, ImageAndFluoroscopyAreaDoseProduct=2, ImageComments=f"{n}",
                 AcquisitionTime=f"1015{second:09.6f}", BurnedInAnnotation="YES" if n == 2 else "NO", Laterality="L")
    result = derived(tmp_path / "spin")
    assert (result.PositionerPrimaryAngle, result.PositionerPrimaryAngleIncrement) == (10, [0, 30, 60, 90])
    assert (result.KVP, result.ImageAndFluoroscopyAreaDoseProduct, result.Laterality) == (73, 8, "L")
    assert (result.FrameTimeVector, result.BurnedInAnnotation) == ([0, 250, 250, 1000], "YES")
    assert len(result.SourceImageSequence) == 4 and "ImageComments" not in result


def test_an_enhanced_run_keeps_what_its_groups_say(tmp_path):
    shared = item(FramePixelDataPropertiesSequence=[item(ImagerPixelSpacing=[0.3, 0.3])],
                  XRayGeometrySequence=[item(DistanceSourceToDetector=1200, DistanceSourceToIsocenter=800)],
                  FrameAnatomySequence=[item(FrameLaterality="L")])
    groups = [item(PositionerPositionSequence=[item(PositionerPrimaryAngle=n * n, PositionerSecondaryAngle=0)],
                   FrameContentSequence=[item(FrameAcquisitionDateTime=f"202403011015{n * n:02}")])
              for n in range(FRAMES)]
    result = derived(run_file(tmp_path / "run.dcm", SOPClassUID="1.2.840.10008.5.1.4.1.1.12.1.1",
                              SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=groups))
    assert (result.DistanceSourceToPatient, result.Laterality) == (800, "L")
    assert result.PositionerPrimaryAngleIncrement == [0, 1, 4, 9, 16, 25]
    assert result.FrameTimeVector == [0, 1000, 3000, 5000, 7000, 9000]


@pytest.mark.parametrize("cause, frames, first, second", [
    ("patient", 1, dict(PatientID="1"), dict(PatientID="2")),
    ("patient", 3, dict(PatientName="A^B"), dict(PatientName="C^D")),
    ("plane", 1, dict(ImageType=r"ORIGINAL\PRIMARY\BIPLANE A"), dict(ImageType=r"ORIGINAL\PRIMARY\BIPLANE B")),
    ("plane", 3, dict(PositionerPrimaryAngle=0), dict(PositionerPrimaryAngle=90)),
    ("plane", 1, dict(PositionerPrimaryAngle=0), dict(PositionerPrimaryAngle=90, SeriesInstanceUID="2.25.3")),
    ("spacing", 3, dict(ImagerPixelSpacing=[0.3, 0.3]), dict(ImagerPixelSpacing=[0.2, 0.2])),
    ("spacing", 3, dict(PixelSpacing=[0.3, 0.3]), dict(PixelSpacing=[0.2, 0.2])),
    ("side", 1, dict(ImageLaterality="L"), dict(ImageLaterality="R")),
    ("spacing", 1, dict(ImagerPixelSpacing=[1, 1], PixelSpacing=[0.7, 0.7]), dict(ImagerPixelSpacing=[1, 1])),
    ("plane", 1, dict(PositionerPrimaryAngle=0), dict(PositionerPrimaryAngle=90)),
    ("plane", 3, dict(PatientOrientation=["L", "F"]), dict(PatientOrientation=["A", "F"])),
    ("patient", 1, dict(PatientID="1", IssuerOfPatientID="A"), dict(PatientID="1", IssuerOfPatientID="B")),
    ("patient", 1, {}, dict(StudyInstanceUID="2.25.7")),
    ("study", 3, dict(PatientID="1"), dict(PatientID="1", StudyInstanceUID="2.25.7")),
    ("series", 3, {}, dict(SeriesInstanceUID="2.25.7")),
    ("run", 3, dict(AcquisitionTime="101500"), dict(AcquisitionTime="111500")),
    ("copy", 3, dict(SOPInstanceUID="2.25.8"), dict(SOPInstanceUID="2.25.8")),
    ("processed", 3, {}, dict(PixelIntensityRelationship="DISP"))])
def test_runs_that_differ_are_not_joined(tmp_path, cause, frames, first, second):
    for n, fields in enumerate([first, second]):
        run_file(tmp_path / "runs" / f"{n}.dcm", PIXELS[:frames], InstanceNumber=n, **fields)
    assert cause in refusal("replay", tmp_path / "runs", "-o", tmp_path / "movie.dcm")
    assert not (tmp_path / "movie.dcm").exists()


@pytest.mark.parametrize("name, fields, cause", [
    ("white_mary.dcm", dict(PatientName="White^Mary"), "patient"),
    ("flats/1.dcm", dict(ImageType=r"ORIGINAL\PRIMARY\BIPLANE B"), "plane")])
def test_a_flat_has_to_belong_to_its_run(tmp_path, name, fields, cause):
    folder = run_file(tmp_path / "runs" / "smith.dcm", PatientName="Smith^Ann").parent
    run_file(folder / "flats" / "0.dcm", np.full((1, HEIGHT, WIDTH), 9000), PatientName="Service")
    assert derived(folder).NumberOfFrames == FRAMES
    run_file(folder / name, **fields)
    assert cause in refusal("replay", folder, "-o", tmp_path / "movie.dcm")


def test_a_split_run_keeps_its_calibration_dose_and_date(tmp_path):
    for n in range(4):
        run_file(tmp_path / "run" / f"{n}.dcm", PIXELS[n:n + 1], ImagerPixelSpacing=[0.3, 0.3],
                 PixelSpacing=[0.1875 + n / 1e4] * 2, DistanceSourceToDetector=1200 + n / 10, AcquisitionTime="101500",
                 ImageAndFluoroscopyAreaDoseProduct=12.5, ContentDate="20240301")
    result = derived(tmp_path / "run")
    assert (result.PixelSpacing, result.DistanceSourceToDetector) == ([0.1875, 0.1875], 1200)
    assert (result.ImageAndFluoroscopyAreaDoseProduct, result.AcquisitionDate) == (12.5, "20240301")


def test_an_enhanced_run_has_its_mean_exposure_and_no_spacing_if_it_zooms(tmp_path):
    groups = [item(FrameAcquisitionSequence=[item(KVP=70 + 2 * n, XRayTubeCurrentInmA=10.5 + n)],
                   FramePixelDataPropertiesSequence=[item(ImagerPixelSpacing=[0.3 if n < 3 else 0.15] * 2)])
              for n in range(FRAMES)]
    result = derived(run_file(tmp_path / "run.dcm", SOPClassUID="1.2.840.10008.5.1.4.1.1.12.1.1", ExposureInmAs=2.5,
                              ExposureTimeInms=200.0, PerFrameFunctionalGroupsSequence=groups))
    assert (result.KVP, result.XRayTubeCurrent, result.ExposureInuAs) == (75, 13, 2500)
    assert "PixelSpacing" not in result and "ImagerPixelSpacing" not in result


@pytest.mark.parametrize("between", ["dcm", "tif", "h5"])
def test_marks_outlast_a_second_pass(tmp_path, between):
    pixels = PIXELS.copy()
    pixels[5] = 0
    first = replay(run_file(tmp_path / "run.dcm", pixels), tmp_path / f"first.{between}", "dsa")
    second = derived(first)
    assert (second.FrameNumbersOfInterest, second.DerivationCodeSequence[0].CodeValue) == (6, "113062")


@pytest.mark.parametrize("between", ["dcm", "tif", "h5"])
def test_an_assumed_scale_stays_unfit_for_tomography(tmp_path, between):
    source = run_file(tmp_path / "run.dcm", PixelIntensityRelationship="LOG")
    corrected = replay(source, tmp_path / f"corrected.{between}", "xray-correct")
    assert "unknown scale" in refusal("tomo", corrected, "-o", tmp_path / "volume.mha")


def test_a_screen_capture_is_for_display(tmp_path):
    source = run_file(tmp_path / "run.dcm", SOPClassUID="1.2.840.10008.5.1.4.1.1.7.3", PixelIntensityRelationship="")
    assert "DISP" in refusal("tomo", source, "-o", tmp_path / "volume.mha")


def test_a_long_name_stays_whole(tmp_path):
    name = "Константинопольский^Александр^Александрович"
    source = run_file(tmp_path / "run.dcm", SpecificCharacterSet="ISO_IR 192", PatientName=name)
    assert pydicom.dcmread(replay(source, tmp_path / "movie.dcm")).PatientName == name


def test_results_of_a_study_with_an_invalid_uid_stay_together(tmp_path):
    first, second, other = (derived(run_file(tmp_path / f"{n}.dcm", StudyInstanceUID=uid)).StudyInstanceUID
                            for n, uid in enumerate(["2.25.01", "2.25.01", "2.25.02"]))
    assert first == second != other


def test_a_patient_may_be_spelled_in_two_ways(tmp_path):
    for n, name in enumerate(["DOE^JANE", "Doe^Jane^^^"]):
        run_file(tmp_path / "runs" / f"{n}.dcm", PatientName=name)
    assert derived(tmp_path / "runs").NumberOfFrames == 2 * FRAMES


def test_odd_numbers_and_dates_are_mended(tmp_path):
    source = run_file(tmp_path / "run.dcm", ImagerPixelSpacing=["0.143", "0.143"], KVP="70.5", ImageComments="1,5",
                      DistanceSourceToDetector="1111.11111111111", AcquisitionTime="10101010")
    source.write_bytes(source.read_bytes().replace(b"0.143", b"0,143").replace(b"70.5", b"70,5")
                       .replace(b"10101010", b"10:15:30"))
    result = derived(source)
    assert (result.ImagerPixelSpacing, result.KVP, result.ImageComments) == ([0.143, 0.143], 70.5, "1,5")
    assert result.AcquisitionTime == "101530"


@pytest.mark.parametrize("option", ["--jpegls", "--jpeg", "--j2k"])
@pytest.mark.parametrize("ending", [
    b"\0\xff\xd9", b"\0\0\xff\xd9", b"\xff\xff\xd9", b"\xff\xd9\0", b"\xff\xd9\xff\0", b""])
def test_a_compressed_stream_may_be_padded(tmp_path, option, ending):
    plain, packed = run_file(tmp_path / "plain.dcm"), tmp_path / "packed.dcm"
    subprocess.run(["gdcmconv", option, plain, packed], check=True)
    image = pydicom.dcmread(packed)
    image.PixelData = encapsulate([stream[:stream.rindex(b"\xff\xd9")] + ending
                                   for stream in generate_pixel_data_frame(image.PixelData, FRAMES)])
    image.save_as(packed)
    found, right = (pages(replay(path, path.with_suffix(".tif"), "xray-correct")) for path in (packed, plain))
    assert np.array_equal(found, right)


def with_element(path, element):
    whole = run_file(path).read_bytes()
    start = whole.index(b"\xe0\x7f\x10\0")
    path.write_bytes(whole[:start] + element + whole[start:])
    return path


@pytest.mark.parametrize("element", [
    struct.pack("<HH2sHI", 0x29, 0x1010, b"SQ", 0, 24) + bytes(range(24)),
    struct.pack("<HH2sHI", 0x40, 0x555, b"SQ", 0, 24) + bytes(range(24)),
    struct.pack("<HH2sHIHHI", 0x40, 0x555, b"SQ", 0, 0, 0xFFFE, 0xE000, 4) + b"1234"])
def test_a_broken_sequence_does_not_spoil_the_image(tmp_path, element):
    found, right = (derived(path, "xray-correct")
                    for path in (with_element(tmp_path / "odd.dcm", element), run_file(tmp_path / "run.dcm")))
    assert found.PixelData == right.PixelData


def test_endless_nesting_is_refused(tmp_path):
    level = struct.pack("<HH2sHIHHI", 0x40, 0x555, b"SQ", 0, 2**32 - 1, 0xFFFE, 0xE000, 2**32 - 1)
    assert "damaged" in refusal("replay", with_element(tmp_path / "run.dcm", level * 100_000), "-o", tmp_path / "a.h5")
