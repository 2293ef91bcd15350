"""Slices with an object and coils of their own, encoded in partitions by direct sums."""
import numpy as np

import mri_scan
from mri_scan import LAST_IN_SLICE, N, PIXELS, Readout, X, Y, blob
from raw_files import read_images, tactus
from service import DEVICES

COILS = 8
LINES = PIXELS / 2 + 1j * (np.arange(N) - N // 2)[:, None]
INSIDE = (slice(N // 2, -N // 2),) * 2


def body(number, frame=0):
    """A textured disc with a mark in a place of its own, which moves a little."""
    mark = 6 * np.exp(2.4j * number) + 0.15 * frame
    return blob(0, 0, 12) * (1 + 0.15 * np.sin(0.7 * X + number) * np.cos(0.5 * Y)) + blob(mark.real, mark.imag, 3)


def coils(number):
    angles = 2 * np.pi * np.arange(COILS)[:, None, None] / COILS
    return np.exp((X * np.cos(angles) + Y * np.sin(angles)) * (0.06 + 0.03j) + 0.4 * np.cos(2 * angles + 1.3 * number)
                  + 1j * angles * (1 + number))


def truth(count, frame=0):
    return np.array([(body(s, frame) * np.linalg.norm(coils(s), axis=0))[INSIDE] for s in range(count)])


def error(images, expected):
    """That of the worst slice, with one scale for all."""
    assert images.shape == expected.shape
    scaled = images * np.linalg.norm(expected) / np.linalg.norm(images)
    return max(np.linalg.norm(one - true) / np.linalg.norm(true) for one, true in zip(scaled, expected))


def spokes(count, frame=0):
    return PIXELS / 2 * np.exp(2j * np.pi * (np.arange(count)[:, None] + frame % 5 / 5) / count)


def signals(count, k, frame=0):
    """Returns [slice, readout, coil, sample]."""
    near = PIXELS[INSIDE[0]]
    along_x, along_y = (np.exp(-2j * np.pi * np.outer(near, part.ravel()) / N).astype("c8")
                        for part in (k.real, k.imag))
    seen = np.array([(body(s, frame) * coils(s))[(..., *INSIDE)] for s in range(count)], "c8")
    return (seen @ along_x * along_y).sum(2).reshape(count, COILS, *k.shape).transpose(0, 2, 1, 3) / N ** 2


def noisy(data, seed=0):
    """With noise of 5% of the RMS."""
    parts = np.random.default_rng(seed).normal(size=(2, *data.shape))
    return data + 0.05 * np.sqrt(np.mean(abs(data) ** 2) / 2) * (parts[0] + 1j * parts[1])


def readout(data, k, line, partition=0, **fields):
    return Readout(data, k, {"center_sample": N, "kspace_encode_step_1": line, "kspace_encode_step_2": partition,
                             **fields})


def flagged(readouts, by=None):
    """Flags the last readout, or the last for each value of a counter."""
    last = {one.fields.get(by): place for place, one in enumerate(readouts)}.values()
    return [one.edited(flags=one.fields.get("flags", 0) | LAST_IN_SLICE * (place in last))
            for place, one in enumerate(readouts)]


def limit(name, maximum, center=0):
    return f"<{name}><minimum>0</minimum><maximum>{maximum}</maximum><center>{center}</center></{name}>"


def header(label, encoded=(1, 8), recon=(1, 8), limits="", parallel="", vendor=""):
    """The spaces are the matrix and the field of view along z."""
    xml = mri_scan.header(label, (2 * N, N, encoded[0]), recon=(N, N, recon[0]), limits=limits)
    for space, (_, mm) in (("encoded", encoded), ("recon", recon)):
        xml = xml.replace(f"<z>8</z></fieldOfView_mm></{space}", f"<z>{mm}</z></fieldOfView_mm></{space}")
    return xml.replace("</encoding>", f"<parallelImaging>{parallel}</parallelImaging></encoding>"
                       f"<acquisitionSystemInformation><systemVendor>{vendor}</systemVendor>"
                       "</acquisitionSystemInformation><sequenceParameters><TR>3</TR></sequenceParameters>")


def encoded(slices, sign=-1):
    numbers = np.arange(len(slices))
    return np.tensordot(np.exp(sign * 2j * np.pi * np.outer(numbers, numbers) / len(slices)), slices, 1)


def multiband(label, count, offsets_mm=None, delta_kz=None, calibration="other", mode="", **more):
    offsets = "".join(f"<dZ>{mm}</dZ>" for mm in (30 * np.arange(count) if offsets_mm is None else offsets_mm))
    return header(label, parallel=f"<calibrationMode>{mode}</calibrationMode><multiband><spacing>{offsets}</spacing>"
                  f"<deltaKz>{delta_kz or 1 / count}</deltaKz><multiband_factor>{count}</multiband_factor>"
                  f"<calibration>{calibration}</calibration></multiband>", **more)


def replay(path, *flags, status=0):
    """Returns the images and their headers, or else the error."""
    said = tactus("replay", path, "-o", "out.h5", "--devices", DEVICES, "--report", "report.json", *flags,
                  status=status)
    return said if status else (read_images("out.h5"), read_images("out.h5", "header"))


def replay_readouts(xml, readouts, *flags, status=0):
    stores_trajectory = "cartesian" not in xml and not any("spoke_order" in flag for flag in flags)
    return replay(mri_scan.write("scan.h5", xml, readouts, 1 / N if stores_trajectory else None), *flags, status=status)
