#!/usr/bin/python3
"""Warps a mask onto an angiogram with `dsa` and with elastix's B-splines, and compares what is left of the anatomy.

    scripts/bench_subtraction.py [SIDE [DEVICES]]     the defaults are 1024 and cpu; it needs Debian's elastix
"""
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import h5py  # type: ignore
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage  # type: ignore

Image = NDArray[np.float64]
PHOTONS = 40000
REPEATS = 20  # of the live frame, so that the program's start hardly counts
PROGRAM = os.environ.get("TACTUS", "build/tactus")
# Of the metrics and grids that were tried, these left the least. Normalized correlation bends the vessels away.
ELASTIX = dict(
    Registration="MultiResolutionRegistration", Transform="BSplineTransform",
    Metric="AdvancedMattesMutualInformation", NumberOfHistogramBins=64,
    Optimizer="AdaptiveStochasticGradientDescent", ImageSampler="RandomCoordinate", NewSamplesEveryIteration="true",
    FixedImagePyramid="FixedSmoothingImagePyramid", MovingImagePyramid="MovingSmoothingImagePyramid",
    Interpolator="BSplineInterpolator", BSplineInterpolationOrder=1, ResampleInterpolator="FinalBSplineInterpolator",
    FinalBSplineInterpolationOrder=3, Resampler="DefaultResampler", NumberOfResolutions=3, NumberOfSpatialSamples=2048,
    MaximumNumberOfIterations=500, ResultImageFormat="mha", ResultImagePixelType="float")
CELLS_ACROSS = 6


def scene(side: int) -> tuple[Image, Image]:
    """The attenuation of ribs, a spine, a diaphragm and texture, and that of three vessels."""
    v, u = np.mgrid[:side, :side] / side
    random = np.random.default_rng(0)
    textures = [ndimage.gaussian_filter(random.normal(size=u.shape), side * width) for width in (0.004, 0.012, 0.04)]
    body = sum(share * texture / texture.std() for share, texture in zip((0.03, 0.06, 0.12), textures))
    body += 1.5 + 0.12 * np.tanh(4 * np.sin(45 * (v - (u - 0.5) ** 2))) + 0.4 * np.tanh(60 * (0.07 - abs(u - 0.5)))
    body += 0.4 * np.tanh(40 * (v - 0.8 - 0.5 * (u - 0.3) ** 2))
    paths = [(u - at - swing * np.sin(turns * v), radius)
             for at, swing, turns, radius in ((0.45, 0.05, 6, 0.012), (0.25, 0.08, 9, 0.007), (0.75, 0.06, 11, 0.004))]
    return body, np.max([17 * np.sqrt(np.maximum(radius**2 - off**2, 0)) for off, radius in paths], 0)


def motions(side: int) -> dict[str, Image]:
    """Where each pixel of the live frame was in the mask, as rows and columns."""
    v, u = np.mgrid[:side, :side] / side - 0.5
    bulge = 0.012 * np.exp(-((u - 0.1) ** 2 + v**2) / 0.05)
    moves = dict(turn=(0.04 * u + 0.005, -0.04 * v), breath=(-0.02 * (v + 0.5) ** 2, -0.005 * u * (v + 0.5)),
                 bulge=(bulge * np.sin(5 * u), bulge))
    return {name: side * (np.array([v, u]) + 0.5 + move) for name, move in moves.items()}


def timed(*command: object) -> Image:
    """Returns the time that has passed and the CPU time, in seconds."""
    def clocks_s() -> Image:
        return np.array([time.monotonic(), sum(os.times()[2:4])])

    began_s = clocks_s()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return clocks_s() - began_s


def run_tactus(folder: Path, mask: Image, live: Image, devices: str) -> tuple[Image, Image]:
    with h5py.File(folder / "run.h5", "w") as file:
        file["exchange/data"] = np.array([mask] + [live] * REPEATS, "u2")
    (folder / "ratio.toml").write_text(
        'version = 1\nextends = "xray-correct"\n[stage.subtraction]\nkind = "subtraction"\ninput = "geometry"\n'
        '[stage.pixels]\ninput = "subtraction"\n')
    (folder / "ratio.h5").unlink(missing_ok=True)
    took_s = timed(PROGRAM, "replay", folder / "run.h5", "--protocol", folder / "ratio.toml", "--set", "mask_frames=1",
                   "-o", folder / "ratio.h5", "--devices", devices)
    with h5py.File(folder / "ratio.h5") as file:
        return -np.log(file["dataset/image_0/data"][1].squeeze()), took_s / REPEATS


def run_elastix(folder: Path, mask: Image, live: Image) -> tuple[Image, Image]:
    side = len(mask)
    header = f"NDims = 2\nDimSize = {side} {side}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    for name, counts in (("mask", mask), ("live", live)):
        (folder / f"{name}.mha").write_bytes(header.encode() + np.log(counts).astype("<f4").tobytes())
    settings = ELASTIX | {"FinalGridSpacingInVoxels": side / CELLS_ACROSS}
    (folder / "elastix.txt").write_text("".join(
        f'({key} "{value}")\n' if isinstance(value, str) else f"({key} {value})\n" for key, value in settings.items()))
    took_s = timed("elastix", "-f", folder / "live.mha", "-m", folder / "mask.mha", "-p", folder / "elastix.txt",
                   "-out", folder, "-threads", os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0))))
    warped = np.frombuffer((folder / "result.0.mha").read_bytes()[-4 * mask.size:], "<f4").reshape(mask.shape)
    return warped - np.log(live), took_s


def compare(body: Image, vessels: Image, places: Image,
            methods: dict[str, Callable[[Image, Image], tuple[Image, Image]]]) -> None:
    def warped(image: Image) -> Image:
        return np.asarray(ndimage.map_coordinates(image, places, mode="nearest"))

    random, margin = np.random.default_rng(1), len(body) // 16
    mask, live = (random.poisson(PHOTONS * np.exp(-image)).astype(float) for image in (body, warped(body + vessels)))
    inner, truth = np.s_[margin:-margin, margin:-margin], warped(vessels)
    clear = ndimage.maximum_filter(truth, 15)[inner] < 0.002
    results = {"true motion": (warped(np.log(mask)) - np.log(live), np.zeros(2))}
    for name, (found, took_s) in (results | {name: run(mask, live) for name, run in methods.items()}).items():
        # The blur takes out most of the noise, which would hide the anatomy that is left.
        residual = np.sqrt(np.mean(ndimage.gaussian_filter(found, 2)[inner][clear] ** 2))
        kept = (found * truth)[inner].sum() / (truth[inner] ** 2).sum()
        print(f"  {name:12} residual {residual:.4f}, vessels {kept:.3f}, {1e3 * took_s[0]:6.0f} ms a frame,",
              f"{1e3 * took_s[1]:6.0f} ms of CPU time", flush=True)


def main() -> None:
    side, devices = int((sys.argv[1:] or ["1024"])[0]), (sys.argv[2:] or ["cpu"])[0]
    body, vessels = scene(side)
    with tempfile.TemporaryDirectory() as folder:
        for name, places in motions(side).items():
            print(name)
            compare(body, vessels, places, {"Tactus": lambda mask, live: run_tactus(Path(folder), mask, live, devices),
                                            "elastix": lambda mask, live: run_elastix(Path(folder), mask, live)})


if __name__ == "__main__":
    main()
