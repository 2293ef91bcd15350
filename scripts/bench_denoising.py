#!/usr/bin/python3
"""Denoises a low-dose run with `xray-denoise` and with OpenCV, and compares the noise, the wire and the time.

    scripts/bench_denoising.py [SIDE]     the default is 512; it runs on the CPU, and needs Debian's python3-opencv

OpenCV is told the noise, and each of its methods gets the best of three strengths.
"""
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2  # type: ignore
import h5py  # type: ignore
import numpy as np
from scipy import ndimage  # type: ignore

from bench_subtraction import PROGRAM, Image, scene

FRAMES, PHOTONS, CONTRAST = 16, 40, 0.3
ROOT_NOISE = 0.5  # is the standard deviation of the root of a Poisson count


def simulate(side: int, pan_px: float, breath_px: float) -> tuple[Image, Image]:
    """Returns the mean counts without the wire, and the wire's profile, for each frame."""
    y, x = np.mgrid[:side, :side].astype(float)
    anatomy = np.exp(-scene(side)[0])
    body = np.array([ndimage.map_coordinates(
        anatomy, (y + breath_px * np.sin(n / 3) * y / side, x + pan_px * (n - FRAMES)), mode="mirror")
        for n in range(FRAMES)])
    wire = [np.exp(-0.5 * ((x - side / 4 - 5 * n - 20 * np.sin(y / 50)) / 0.8) ** 2) for n in range(FRAMES)]
    return body * PHOTONS / body.mean(), np.array(wire)


def run_tactus(counts: Image) -> tuple[Image, float]:
    with tempfile.TemporaryDirectory() as name:
        source, result, report = (Path(name) / file for file in ("run.h5", "images.h5", "report.json"))
        with h5py.File(source, "w") as file:
            file["exchange/data"], file["exchange/data_white"] = (100 * counts).astype("u2"), 0 * counts[:1] + 20000
        subprocess.run([PROGRAM, "replay", source, "-o", result, "--protocol", "xray-denoise", "--devices", "cpu",
                        "--report", report], check=True, capture_output=True)
        with h5py.File(result) as file:
            return 200.0 * file["dataset/image_0/data"][-1].squeeze(), frame_ms(report)


def frame_ms(report: Path) -> float:
    """Adds the steps of the protocol, without the reading and writing of files."""
    steps = json.loads(report.read_text())["stages"]
    return float(sum(step["mean_ms"] for step in steps if step["name"] not in ("read", "write")))


def eight_bits(roots: Image) -> Image:
    return np.asarray(np.clip(16 * roots + 0.5, 0, 255), "u1")


def nonlocal_means(counts: Image, strength: float) -> tuple[Image, float]:
    """The last 3 frames are mirrored about the newest, since OpenCV wants that in the middle."""
    frames = list(eight_bits(np.sqrt(counts[-3:])))
    began_s = time.monotonic()
    result = cv2.fastNlMeansDenoisingMulti(frames + frames[1::-1], 2, 5, h=16 * ROOT_NOISE * strength,
                                           templateWindowSize=7, searchWindowSize=11)
    return (result / 16) ** 2 + ROOT_NOISE**2, 1e3 * (time.monotonic() - began_s)


def flow_and_bilateral(counts: Image, strength: float) -> tuple[Image, float]:
    """An average along DIS's optical flow, which restarts where it changes, and a bilateral filter."""
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    places = np.dstack(list(np.indices(counts[0].shape, "f4")[::-1]))
    average, times_ms = np.sqrt(counts[0], dtype="f4"), []
    for frame in counts[1:].astype("f4"):
        began_s = time.monotonic()
        root = cv2.sqrt(frame)
        now, before = (eight_bits(cv2.GaussianBlur(image, (0, 0), 2)) for image in (root, average))
        moved = cv2.remap(average, places + flow.calc(now, before, None), None, cv2.INTER_CUBIC,
                          borderMode=cv2.BORDER_REPLICATE)
        sigmas = np.abs(cv2.GaussianBlur(root - moved, (0, 0), 1.2)) * (4.25 / ROOT_NOISE)
        average = moved + np.clip((sigmas - 1.5) / 2, 0.15, 1) * (root - moved)
        result = cv2.bilateralFilter(average, 7, strength * ROOT_NOISE, 2) ** 2 + ROOT_NOISE**2
        times_ms.append(1e3 * (time.monotonic() - began_s))
    return result, float(np.median(times_ms))


def compare(body: Image, wire: Image) -> None:
    truth, inner = body * (1 - CONTRAST * wire), np.s_[16:-16, 16:-16]
    counts = np.random.default_rng(2).poisson(truth).astype(float)
    shadow = (body - truth)[-1][inner]

    def figures(result: Image, took_ms: float) -> tuple[float, float, float]:
        before, after = (np.mean((np.sqrt(image.clip(0)) - np.sqrt(truth[-1]))[inner] ** 2)
                         for image in (counts[-1], result))
        return 10 * np.log10(before / after), ((body[-1] - result)[inner] * shadow).sum() / (shadow**2).sum(), took_ms

    def best_of(method: Callable[[Image, float], tuple[Image, float]], *strengths: float) -> tuple[float, ...]:
        return max(figures(*method(counts, strength)) for strength in strengths)

    for name, row in {"Tactus": figures(*run_tactus(counts)),
                      "flow and bilateral": best_of(flow_and_bilateral, 1, 2, 4),
                      "non-local means": best_of(nonlocal_means, 0.7, 1, 1.4)}.items():
        print("  {:20} {:5.1f} dB less noise, {:.2f} of the wire, {:6.1f} ms a frame".format(name, *row), flush=True)


def main() -> None:
    side = int((sys.argv[1:] or ["512"])[0])
    for name, (pan_px, breath_px) in dict(still=(0, 0), breath=(0, side / 40), pan=(side / 100, 0)).items():
        print(name)
        compare(*simulate(side, pan_px, breath_px))


if __name__ == "__main__":
    main()
