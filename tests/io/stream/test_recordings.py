"""Recordings as the input of replay, and `tactus convert`."""
import struct

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import raw_files as raw
from raw_files import CLOSE, FRAMES, SPOKES, configuration, replay, tactus, text, write_stream

START = [configuration(recording_version=1, protocol="gridding"), text(3, raw.xml())]


def gridded(folder, *options):
    return replay(raw.write_ismrmrd(folder / "plain.h5", raw.xml(), raw.readouts()), "--protocol", "gridding",
                  *options)


def converted(path, name, *options):
    tactus("convert", path, "-o", path.parent / name, *options)
    return path.parent / name


def refusal(path, *options):
    return tactus("replay", path, "-o", path.parent / "none.h5", "--devices", "cpu", *options, status=1)


@pytest.mark.parametrize("start, options", [
    (START, []),
    ([struct.pack("<H1024s", 1, b"gridding"), START[1]], []),
    ([START[1], text(5, '{"parameters": {"config": "gridding"}}')], []),
    ([text(2, "<gadgetronStreamConfiguration/>"), START[1]], ["--protocol", "gridding"]),
    ([configuration(protocol="unheard-of"), START[1]], ["--protocol", "gridding"]),
])
def test_a_stream_of_any_writer_and_name_gives_the_images_of_the_file(tmp_path, start, options):
    stream = write_stream(tmp_path / "scan.dcm", [*start, *raw.readouts(), CLOSE])
    assert_array_equal(replay(stream, *options), gridded(tmp_path))


@pytest.mark.parametrize("flagged, readouts, lost_bytes, frames", [
    (True, 3 * SPOKES, 0, 3), (True, 3 * SPOKES, 1, 2), (True, 3 * SPOKES + 2, 500, 3), (False, 3 * SPOKES, 0, 2)])
def test_a_cut_tail_costs_only_the_unfinished_frame(tmp_path, flagged, readouts, lost_bytes, frames):
    whole = b"".join([*START, *raw.readouts(flagged)[:readouts]])
    stream = write_stream(tmp_path / "scan.mrd", [whole[:len(whole) - lost_bytes]])
    assert "note: the recording was cut off" in tactus("replay", stream, "-o", tmp_path / "cut.h5")
    assert_array_equal(replay(stream), gridded(tmp_path)[:frames])
    assert_array_equal(replay(converted(stream, "cut.h5")), gridded(tmp_path)[:frames])


def test_damage_and_newer_versions_are_refused(tmp_path):
    good = b"".join([*START, *raw.readouts()[:SPOKES]])
    assert f"beyond byte {len(good)}" in refusal(write_stream(tmp_path / "a.mrd", [good, b"rubbish"]))
    assert "no whole frame" in refusal(write_stream(tmp_path / "b.mrd", [good[:-1]]))
    assert "newer one" in refusal(write_stream(tmp_path / "c.mrd", [configuration(recording_version=2)]))


def test_the_command_line_overrides_the_recording(tmp_path):
    start = configuration(protocol="nlinv", set={"matrix": 24, "newton_steps": 2})
    stream = write_stream(tmp_path / "scan.mrd", [start, START[1], *raw.readouts(), CLOSE])
    assert replay(stream).shape == (FRAMES, 24, 24)
    assert replay(stream, "--set", "matrix=20").shape == (FRAMES, 20, 20)
    assert_array_equal(replay(stream, "--protocol", "gridding"), gridded(tmp_path, "--set", "matrix=24"))


def test_a_change_holds_from_the_next_frame(tmp_path):
    frames, plain = raw.xray_messages(), raw.write_exchange(tmp_path / "plain.h5")
    stream = write_stream(tmp_path / "scan.mrd", [configuration(), *frames[:-2], configuration(set={"gamma": 2}),
                                                  *frames[-2:], CLOSE])
    before, after = replay(plain), replay(plain, "--set", "gamma=2")
    assert not np.array_equal(before[-1], after[-1])
    assert_array_equal(replay(stream), [*before[:-2], *after[-2:]])
    assert_array_equal(replay(converted(stream, "scan.h5")), replay(stream))
    assert_array_equal(replay(stream, "--set", "gamma=0.5"), replay(plain, "--set", "gamma=0.5"))
    assert_array_equal(replay(stream, "--protocol", "xray-correct"), replay(plain, "--protocol", "xray-correct"))


@pytest.fixture
def calibrated(tmp_path):
    tactus("calibrate", raw.write_exchange(tmp_path / "plain.h5"), "-o", tmp_path / "Doe.h5")
    start = configuration(protocol="xray-correct", set={"calibration": "Doe.h5"})
    return write_stream(tmp_path / "scan.mrd", [start, *raw.xray_messages()[-FRAMES:], CLOSE])


def test_a_side_file_travels_with_the_recording(tmp_path, calibrated):
    expected = replay(tmp_path / "plain.h5", "--protocol", "xray-correct")
    (tmp_path / "far").mkdir()
    archive = converted(calibrated, "far/scan.h5")
    for path in calibrated, archive, converted(archive, "back.mrd"):
        np.testing.assert_allclose(replay(path), expected, rtol=1e-5)
    assert (tmp_path / "far/Doe.h5").read_bytes() == (tmp_path / "Doe.h5").read_bytes()

    stripped = converted(archive, "stripped.mrd", "--strip-patient-data")
    assert b"Doe" not in stripped.read_bytes()
    assert_array_equal(replay(stripped), replay(calibrated))

    (tmp_path / "far/Doe.h5").write_text("another's")
    assert "differs" in tactus("convert", archive, "-o", tmp_path / "far/again.mrd", status=1)
    (tmp_path / "Doe.h5").unlink()
    assert "beside it" in refusal(calibrated)
    replay(calibrated, "--set", "calibration=none")


def test_a_recording_names_no_paths(tmp_path, calibrated):
    (tmp_path / "mine.toml").write_text('extends = "fluoro"\n')
    (tmp_path / "inner").mkdir()
    for start, remedy in ((configuration(protocol=str(tmp_path / "mine.toml")), "pass --protocol"),
                          (configuration(set={"calibration": "../Doe.h5"}), "only name one beside it"),
                          (configuration(set={"defect_map": str(tmp_path / "Doe.h5")}), "only name one beside")):
        stream = write_stream(tmp_path / "inner/scan.mrd", [start, *raw.xray_messages(), CLOSE])
        assert remedy in refusal(stream)
    assert "only name one beside" in tactus("convert", stream, "-o", tmp_path / "out.h5", status=1)


def test_trigger_times_come_from_the_ecg_of_a_file_as_of_a_stream(tmp_path):
    early, late = raw.ecg(96, [0, 0, 1, 1, 0, 0, 0, 0]), raw.ecg(104, [0, 0, 0, 16384, 0])
    readouts = raw.readouts()
    file = raw.write_ismrmrd(tmp_path / "scan.h5", raw.xml(), [*readouts, late, early])
    in_order = [early, *readouts[:4], late, *readouts[4:], CLOSE]
    assert converted(file, "merged.mrd").read_bytes().endswith(b"".join([START[1], *in_order]))
    for path in file, write_stream(tmp_path / "scan.mrd", [*START, *in_order]):
        replay(path, "--protocol", "gridding")
        assert list(raw.read_images(tmp_path / "images.h5", "header")["physiology_time_stamp"][:, 0]) == [2, 7, 3, 8]


def test_conversion_loses_nothing(tmp_path):
    readouts, pixels = raw.readouts(), np.arange(12).reshape(3, 4)
    images = [raw.image(pixels.astype(kind), "\0", Note="ä") for kind in "u2 u2 i2 u4 i4 f4 f8 c8 c16".split()]
    stream = write_stream(tmp_path / "scan.mrd", [
        struct.pack("<H1024s", 1, b"default.xml"), configuration(name="Müller"), text(3, raw.xml() + "\0"),
        text(3, "again"), raw.ecg(90, [0, 1]), *readouts[:7], text(5, "a remark\0"), text(5, ""),
        configuration(set={"gamma": 2}), raw.ecg(80, [1, 0, 0]), *readouts[7:], *images, raw.image(pixels * 1.0),
        CLOSE])
    archive = converted(stream, "scan.h5")
    assert converted(archive, "back.mrd").read_bytes() == stream.read_bytes()
    with h5py.File(archive, "r+") as file:
        assert file["dataset/xml"][0].decode() == raw.xml()
        assert_array_equal(np.concatenate(file["dataset/data"]["data"]).view("<c8"), raw.kspace()[0].ravel())
        assert list(file["dataset/waveforms"]["data"][0]) == [2000, 2001, 0, 1]
        assert_array_equal(file["dataset/image_0/data"][:, 0, 0], [pixels, pixels])
        file["dataset/data"].resize([3])
    assert "gained or lost" in tactus("convert", archive, "-o", tmp_path / "edited.mrd", status=1)
    assert not (tmp_path / "edited.mrd").exists()


def test_bart_files_keep_their_units_and_gaps(tmp_path):
    data, trajectory = raw.kspace()
    ksp = raw.write_cfl(tmp_path / "ksp.cfl", data[0].transpose(2, 0, 1)[None])
    traj = raw.write_cfl(tmp_path / "traj.cfl", np.pad(trajectory[0].T, [(0, 1), (0, 0), (0, 0)]))
    assert_array_equal(replay(converted(ksp, "radial.mrd", "--trajectory", traj)), replay(ksp, "--trajectory", traj))
    lines = np.exp(-np.sum((np.indices((16, 16, 1, 2))[:2] - 8) ** 2, 0) / 20)
    lines[:, 1::4] = 0
    gappy = raw.write_cfl(tmp_path / "gappy.cfl", lines)
    assert_array_equal(replay(converted(gappy, "gappy.h5", "--strip-patient-data")), replay(gappy))


@pytest.mark.parametrize("name", ["run.h5", "run.dcm", "run.tif"])
def test_xray_files_become_recordings_with_the_same_images(tmp_path, name):
    tactus("replay", raw.write_exchange(tmp_path / "plain.h5"), "-o", tmp_path / name, "--protocol", "xray-correct")
    for path in tmp_path / "plain.h5", tmp_path / name:
        assert_array_equal(replay(converted(path, "run.mrd")), replay(path))


@pytest.mark.parametrize("name", ["out.mrd", "out.h5"])
def test_stripping_leaves_the_images_and_nothing_of_the_patient(tmp_path, name):
    header = raw.xml(
        "<!-- Doe --><subjectInformation><patientName>Doe</patientName></subjectInformation><novel>Doe</novel>"
        '<measurementInformation by="Doe">Doe<seriesDate>Doe</seriesDate><patientPosition>HFS</patientPosition>'
        "</measurementInformation><userParameters><userParameterLong><name>Doe</name><value>1</value>"
        "</userParameterLong></userParameters>", repetition_time_ms=2)
    mri = [struct.pack("<H1024s", 1, b"default.xml\0Doe"), text(3, header), text(5, "Doe"), raw.ecg(90, [0, 1]),
           text(5, '{"parameters": {"config": "gridding", "patient": "Doe"}}'), *raw.readouts(), CLOSE]
    darks, _, frames = raw.xray()
    xray = [configuration(name="Doe"), text(3, "Doe"), raw.image(darks[0], ImageKey="dark", PatientName="Doe"),
            raw.image(frames[0], FullScale=4095, Comment="Doe"), CLOSE]
    for messages in xray, mri:
        stream = write_stream(tmp_path / "scan.mrd", messages)
        stripped = converted(stream, name, "--strip-patient-data")
        assert b"Doe" not in stripped.read_bytes()
        assert struct.pack("<I", 4711) not in converted(stripped, "again.mrd").read_bytes()
        assert_array_equal(replay(stripped), replay(stream))
    assert b"HFS" in stripped.read_bytes() and b"<TR>2</TR>" in stripped.read_bytes()


def test_wrong_usage(tmp_path):
    stream = write_stream(tmp_path / "scan.mrd", START)
    for words in [stream], [stream, "-o", stream], [stream, "-o", tmp_path / "scan.txt"]:
        tactus("convert", *words, status=2)
