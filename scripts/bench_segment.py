#!/usr/bin/env python3
"""Times `tactus segment` on the CPU and scikit-image's random walker in turns, on one linear system.

    scripts/bench_segment.py [MODE]...     scikit-image's modes; the default is cg_j, and cg_mg needs PyAMG
"""
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from skimage.segmentation import random_walker  # type: ignore

Volume = NDArray[np.float64]
SIDE = 128
LEAST_WEIGHT = 1e-10  # scikit-image's, which is fixed
TOLERANCE = 1e-4  # the rounding of probabilities to floats alone leaves a residual of half that
PROGRAM = os.environ.get("TACTUS", "build/tactus")


def phantom() -> tuple[Volume, Volume, Volume]:
    """The image, the seeds and the truth of `tactus bench segment`, with other noise."""
    z, y, x = (2 * np.indices((SIDE, SIDE, SIDE)) + 1) / SIDE - 1
    inside = np.sqrt(x**2 + y**2 + z**2) < 0.55 + 0.15 * np.sin(6 * x + 1) * np.cos(5 * y + 3 * z)
    image = np.where(inside, 1, 0.2 * x) + np.random.default_rng(0).normal(0, 0.15, x.shape)
    seeds = np.zeros(x.shape)
    seeds[SIDE // 2, SIDE // 16] = 1 * (abs(x[0, 0]) < 0.8)
    seeds[SIDE // 2, SIDE // 2] = 2 * (abs(x[0, 0]) < 0.35)
    return image.astype("<f4").astype(float), seeds, 1.0 + inside


def mean_square_step(image: Volume) -> float:
    return float(np.mean([np.mean(np.diff(image, axis=axis)**2) for axis in range(3)]))


def residual(image: Volume, seeds: Volume, label: int, probability: Volume) -> float:
    """Relative, and computed anew in doubles."""
    def flow(values: Volume) -> float:
        total = np.zeros(image.shape)
        for axis in range(3):
            weights = np.exp(-np.diff(image, axis=axis)**2 / mean_square_step(image)) + LEAST_WEIGHT
            total += np.diff(weights * np.diff(values, axis=axis), axis=axis, prepend=0, append=0)
        return float(np.linalg.norm(total[seeds == 0]))

    return flow(probability) / flow(1.0 * (seeds == label))


def clocks_s() -> Volume:
    """The time of day, and the CPU time of this process and its children."""
    return np.array([time.monotonic(), sum(os.times()[:4])])


def run_tactus(folder: Path, image: Volume, seeds: Volume, tolerance: float) -> tuple[Volume, list[Volume]]:
    header = f"NDims = 3\nDimSize = {SIDE} {SIDE} {SIDE}\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    for name, values in (("image", image), ("seeds", seeds)):
        (folder / f"{name}.mha").write_bytes(header.encode() + values.astype("<f4").tobytes())
    began_s = clocks_s()
    subprocess.run([Path(PROGRAM).resolve(), "segment", "image.mha", "--seeds", "seeds.mha", "-o", "labels.mha",
                    "--probabilities", "p.mha", "--least-weight", str(LEAST_WEIGHT), "--tolerance", str(tolerance),
                    "--devices", "cpu"], cwd=folder, check=True, capture_output=True)
    took_s = clocks_s() - began_s
    stored = [(folder / f"p_{label}.mha").read_bytes()[-4 * image.size:] for label in (1, 2)]
    return took_s, [np.frombuffer(voxels, "<f4").astype(float).reshape(image.shape) for voxels in stored]


def main() -> None:
    image, seeds, truth = phantom()

    def show(name: str, took_s: Volume, probabilities: list[Volume]) -> None:
        reached = max(residual(image, seeds, label, probabilities[label - 1]) for label in (1, 2))
        wrong = np.count_nonzero(1 + np.argmax(probabilities, axis=0) != truth)
        print(f"{name:16}{took_s[0]:6.1f} s, {took_s[1]:6.1f} s of CPU time, residual {reached:.1e},",
              f"{wrong} wrong labels", flush=True)

    for mode in sys.argv[1:] or ["cg_j"]:
        with tempfile.TemporaryDirectory() as folder:
            for tolerance in (1e-7, TOLERANCE):
                show(f"Tactus to {tolerance:.0e}", *run_tactus(Path(folder), image, seeds, tolerance))
        began_s = clocks_s()
        probabilities = random_walker(image, seeds.astype(int), beta=10 * image.std() / mean_square_step(image),
                                      mode=mode, tol=TOLERANCE, return_full_prob=True)
        show(mode, clocks_s() - began_s, list(probabilities))


if __name__ == "__main__":
    main()
