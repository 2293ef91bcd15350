"""The times in a file whose scan has lost frames."""
import signal
import subprocess
import time

import numpy as np
import pydicom
import pytest

import raw_files as raw
from service import PATIENCE_S, PROGRAM, wait_for
from timed_scan import NO_STAMPS, SIEMENS, attribute, delays_ms, dicom_times_ms, outputs, page_entries, scan

PERIOD_MS, FRAMES = 80, 16


def write_run(path, attributes):
    images = (raw.image(np.full((8, 8), 1000, "<u2"), **one) for one in attributes)
    return raw.write_stream(path, [raw.configuration(protocol="xray-correct"), *images, raw.CLOSE])


def times_in_dicom(path):
    dicom = pydicom.dcmread(path)
    if dicom.Modality == "MR":
        return np.array(dicom_times_ms(dicom)[1])
    if "FrameTime" in dicom:
        return np.arange(dicom.NumberOfFrames) * float(dicom.FrameTime)
    return np.cumsum([float(step) for step in dicom.FrameTimeVector])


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
    assert attribute(tmp_path / "out.h5", "FrameStart") == pytest.approx(true)
    assert [float(page["time_ms"]) for page in page_entries(tmp_path / "out.tif")] == pytest.approx(true)
    assert times_in_dicom(tmp_path / "out.dcm") == pytest.approx(true - true[0])
    assert delays_ms(tmp_path / "out.gif")[:-1] == pytest.approx(np.diff(true))
