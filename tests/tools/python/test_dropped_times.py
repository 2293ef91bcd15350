"""The times in a file whose scan has lost frames."""
import signal
import subprocess
import time

import numpy as np
import pydicom
import pytest

import raw_files as raw
from service import PATIENCE_S, PROGRAM, wait_for
from test_frame_times import NO_STAMPS, SIEMENS, attribute, delays_ms, dicom_times_ms, outputs, page_entries, scan

PERIOD_MS, FRAMES = 80, 24


def write_run(path, attributes):
    images = (raw.image(np.full((8, 8), 1000, "<u2"), **one) for one in attributes)
    return raw.write_stream(path, [raw.configuration(protocol="xray-correct"), *images, raw.CLOSE])


def times_in_dicom(path):
    dicom = pydicom.dcmread(path)
    if dicom.Modality == "MR":
        return np.array(dicom_times_ms(dicom)[1])
    if "FrameTime" in dicom:
        return np.arange(dicom.NumberOfFrames) * float(dicom.FrameTime)
    steps = dicom.FrameTimeVector
    return np.cumsum([float(step) for step in (steps.split(b"\\") if isinstance(steps, bytes) else steps)])


SCANS = {
    "frame time": lambda path: write_run(path, [dict(FrameTime=PERIOD_MS)] * FRAMES),
    "no times": lambda path: write_run(path, [{}] * FRAMES),
    "own times in a loop": lambda path: write_run(path, [dict(FrameStart=PERIOD_MS * frame) for frame in range(3)]),
    "stamps": lambda path: scan(path, **SIEMENS, starts=PERIOD_MS * np.arange(FRAMES)),
    "no stamps": lambda path: scan(path, **NO_STAMPS, TR=PERIOD_MS / raw.MATRIX, frames=FRAMES)}


@pytest.mark.parametrize("name", SCANS)
def test_frames_keep_their_times_while_the_service_stands_still(tmp_path, serve, name):
    service = serve(devices="cpu")
    words = ["send", SCANS[name](tmp_path / "scan.mrd"), "--to", service.ingest, *outputs(tmp_path), "--frames", FRAMES,
             "--fps", 1000 / PERIOD_MS, "--set", "deadline_ms=160", "--latencies", tmp_path / "frames.csv"]
    with subprocess.Popen([PROGRAM, *map(str, words)]) as sender:
        wait_for(lambda: any(one["frames"]["received"] > 1 for one in service.api("scans")) or sender.poll())
        service.process.send_signal(signal.SIGSTOP)
        time.sleep(10 * PERIOD_MS / 1000)
        service.process.send_signal(signal.SIGCONT)
        assert sender.wait(PATIENCE_S) == 0
    true = PERIOD_MS * np.loadtxt(tmp_path / "frames.csv", delimiter=",", skiprows=1, usecols=0)
    print(name, "DROPPED", FRAMES - len(true))
    assert attribute(tmp_path / "out.h5", "FrameStart") == pytest.approx(true)
    assert [float(page["time_ms"]) for page in page_entries(tmp_path / "out.tif")] == pytest.approx(true)
    assert times_in_dicom(tmp_path / "out.dcm") == pytest.approx(true - true[0])
    assert delays_ms(tmp_path / "out.gif")[:-1] == pytest.approx(np.diff(true))


@pytest.mark.parametrize("period_ms, frames", [(100 / 3, 7500), (100_000, 9500)])
def test_a_gap_stays_in_a_run_whose_times_exceed_an_ordinary_dicom_value(tmp_path, period_ms, frames):
    true = period_ms * np.delete(np.arange(frames), [5, 6, 7])
    run = write_run(tmp_path / "run.mrd", [dict(FrameStart=ms, FrameTime=period_ms) for ms in true])
    raw.tactus("replay", run, "-o", tmp_path / "out.dcm", "--devices", "cpu")
    assert times_in_dicom(tmp_path / "out.dcm") == pytest.approx(true, abs=0.01)
    raw.tactus("convert", tmp_path / "out.dcm", "-o", tmp_path / "again.h5")
    assert attribute(tmp_path / "again.h5", "FrameStart") == pytest.approx(true, abs=0.01)
