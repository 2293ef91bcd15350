"""Scans of Pulseq sequences, as scanners record them: with a dummy header, wrong flags, and a counter of ADCs."""
from pathlib import Path

import h5py
import numpy as np

import mri_scan
import service
from mri_scan import BODY, LAST_IN_SLICE, REVERSE, N, Readout, blob, error, measure, truth
from raw_files import read_images, tactus

DUMMY_HEADER = mri_scan.header("cartesian", (128, 1, 1), (600, 300), (64, 64, 1)).replace(
    "<encoding>", "<acquisitionSystemInformation><systemVendor>SIEMENS</systemVendor></acquisitionSystemInformation>"
    "<encoding>")
BODIES = [BODY, blob(3, 0, 8), blob(-4, 4, 6) + blob(5, -5, 4)]
SPOKES = np.pi * np.arange(51) / 51
EXACT, INTERPOLATED, ITERATED = 2e-3, 0.01, 0.06


def measured(sequence, body_of=lambda adc: BODY):
    return [measure(k, body_of(adc)) for adc, k in enumerate(sequence.adcs)]


def write(sequence, readouts=None):
    """Readouts that have no flags or line of their own get misleading ones."""
    Path("scan.seq").write_text(sequence.text())
    flags = REVERSE | LAST_IN_SLICE
    records = [Readout(one.data, one.k, {"flags": flags, "kspace_encode_step_1": number, **one.fields})
               for number, one in enumerate(measured(sequence) if readouts is None else readouts)]
    return mri_scan.write("scan.h5", DUMMY_HEADER, records)


def run(*flags, scan="scan.h5", status=0):
    said = tactus("replay", scan, "-o", "out.h5", "--devices", service.DEVICES, *flags, status=status)
    return said if status else read_images("out.h5").reshape(-1, N, N)


def replay(sequence, readouts=None, *flags, status=0):
    write(sequence, readouts)
    return run("--trajectory", "scan.seq", *flags, status=status)


def converted(sequence, readouts=None):
    """Returns the header's text and the records."""
    tactus("convert", write(sequence, readouts), "--trajectory", "scan.seq", "-o", "raw.h5")
    with h5py.File("raw.h5") as file:
        return file["dataset/xml"][0].decode(), file["dataset/data"][:]


def assert_shows(images, bodies=(BODY,), limit=EXACT):
    assert len(images) == len(bodies)
    assert max(error(image, truth(body)) for image, body in zip(images, bodies)) < limit


def with_ghost(k):
    """The gradient is 1.5 microseconds late, and the two directions differ in phase."""
    speed = np.gradient(k.real) / 4
    return measure(k - 1.5 * speed).edited(gain=np.exp(0.2j * np.sign(speed)))
