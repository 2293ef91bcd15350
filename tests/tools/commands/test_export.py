"""`tactus export`, against DCMTK's receiver and a mock."""
import shutil
import subprocess

import pydicom
import pytest

from pacs import PATIENT_ID, MockPacs, received, storescp, write_run
from service import free_ports, tactus


def export(port, *words, status=0):
    return tactus("export", *words, "--to", f"ARCHIVE@127.0.0.1:{port}", status=status).stderr


@pytest.mark.parametrize("flags", [[], ["--implicit"]])
def test_a_folder_arrives_as_it_is(tmp_path, flags):
    study = tmp_path / "study"
    files = [write_run(study / "a.dcm", side=256), write_run(study / "deep" / "IM0001", seed=1),
             write_run(study / "c.dcm", seed=2, syntax=pydicom.uid.ImplicitVRLittleEndian),
             write_run(study / "d.dcm", seed=3, SOPClassUID=pydicom.uid.XRayRadiofluoroscopicImageStorage)]
    shutil.copy(files[0], study / "copy.dcm")
    for name in ("notes.txt", ".DS_Store", "DICOMDIR"):
        (study / name).write_text("no image")
    with storescp(tmp_path / "pacs", *flags) as port:
        assert "answers" in export(port, "--echo")
        said = export(port, study, files[0])
    assert "confirmed 4 of 4" in said and "notes.txt is no DICOM file" in said
    stored = {image.SOPInstanceUID: image for image in received(tmp_path / "pacs")}
    assert len(stored) == 4
    for sent in map(pydicom.dcmread, files):
        assert [part.value for part in stored[sent.SOPInstanceUID]] == [part.value for part in sent]


def test_a_compressed_file_goes_as_it_is_or_is_refused(tmp_path):
    packed = tmp_path / "packed.dcm"
    subprocess.run(["dcmcjpeg", write_run(tmp_path / "run.dcm"), packed], check=True)
    with storescp(tmp_path / "plain") as port:
        said = export(port, packed, write_run(tmp_path / "other.dcm", seed=1), status=1)
    assert "does not accept XRayAngiographicImageStorage in JPEG Lossless" in said and "confirmed 1 of 2" in said
    with storescp(tmp_path / "any", "--accept-all") as port:
        export(port, packed)
    assert received(tmp_path / "any")[0].PixelData == pydicom.dcmread(packed).PixelData


@pytest.mark.parametrize("answer, status, stored, words", [
    (0xB000, 0, 3, "warning: "), (0xB007, 0, 3, "B007"), (0x0001, 0, 3, "0001"), (0xA900, 1, 2, "SOP class"),
    (0xC123, 1, 2, "cannot understand it (status C123): \"Trouble with " + PATIENT_ID), (0x0110, 1, 2, "0110"),
    (0x0111, 1, 2, "UID already"), (0xFF00, 1, 2, "FF00"), (0xA700, 1, 2, "out of resources"),
    ("abort", 1, 1, "broken off"), ("hang", 1, 1, "has not answered for 1 s")])
def test_the_answer_to_one_file_is_told(tmp_path, answer, status, stored, words):
    files = [write_run(tmp_path / f"{seed}.dcm", seed=seed) for seed in range(3)]
    with MockPacs(lambda image: answer if image.SOPInstanceUID.endswith(".1") else 0) as pacs:
        said = export(pacs.port, *files, "--from", "ROOM 2", "--timeout", 1 if answer == "hang" else 60, status=status)
    assert words in said and f"confirmed {stored} of 3" in said
    assert pacs.titles == [("ARCHIVE", "ROOM 2")]


@pytest.mark.parametrize("greeting, words", [
    ((1, 1, 7), "Called AE Title Not Recognized"), ((1, 1, 3), "Calling AE Title Not Recognized"),
    ((2, 3, 1), "Temporary Congestion"), ("no class", "does not accept"), ("hang", "has not answered for 1 s")])
def test_an_association_that_fails_is_told(tmp_path, greeting, words):
    with MockPacs(greeting=greeting) as pacs:
        for what in ("--echo", write_run(tmp_path / "run.dcm")):
            assert words in export(pacs.port, what, "--timeout", 1 if greeting == "hang" else 60, status=1)


def test_a_pacs_that_is_down_or_reads_nothing_is_told(tmp_path):
    run = write_run(tmp_path / "run.dcm", frames=8, side=1024)
    assert "cannot be reached" in export(free_ports(1)[0], run, status=1)
    with MockPacs(greeting="stall") as pacs:
        assert "stalled" in export(pacs.port, run, "--timeout", 1, status=1)


def test_bad_input_sends_nothing(tmp_path):
    good = write_run(tmp_path / "good.dcm")
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut" / "run.dcm").write_bytes(write_run(tmp_path / "whole.dcm", seed=1).read_bytes()[:-100])
    (tmp_path / "head.dcm").write_bytes((tmp_path / "whole.dcm").read_bytes().split(b"\xe0\x7f\x10\0")[0])
    (tmp_path / "empty").mkdir()
    (tmp_path / "text").write_text("no image")
    nobody = write_run(tmp_path / "nobody.dcm", seed=2, PatientID="")
    write_run(tmp_path / "twin.dcm", frames=2)
    with MockPacs() as pacs:
        for name, words in [("cut", "damaged"), ("empty", "holds no DICOM"), ("text", "no DICOM"),
                            ("head.dcm", "before its pixels"),
                            ("missing", "missing"), ("nobody.dcm", "--unidentified"), ("twin.dcm", "SOP Instance UID")]:
            assert words in export(pacs.port, good, tmp_path / name, status=1)
        for to in ("", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:70000", ":104", "[::1]:104", f"@127.0.0.1:{pacs.port}",
                   f"{'A' * 17}@127.0.0.1:{pacs.port}"):
            tactus("export", good, "--to", to, status=2)
        export(pacs.port, status=2)
        export(pacs.port, good, "--echo", status=2)
        assert not pacs.titles
        export(pacs.port, nobody, "--unidentified")
        assert len(pacs.images) == 1
