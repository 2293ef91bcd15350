"""A small cone-beam scan of balls, from their exact chords."""
import h5py
import numpy as np

import wire
from api import upload

VIEWS = 60
BALLS = [(0.02, (0, 0, 0), 42), (0.02, (18, 10, -12), 11), (-0.015, (-14, -18, 6), 12), (0.03, (-8, 20, 16), 8)]
ORBIT = {"orbit": {"source_mm": 600, "detector_mm": 300, "pixel_mm": 5, "views": VIEWS, "step_degrees": 360 / VIEWS}}
GEOMETRY = {"views": [{"source": [600 * x, 600 * y, 0], "detector": [-300 * x, -300 * y, 0],
                       "u": [-5 * y, 5 * x, 0], "v": [0, 0, -5]}
                      for angle in np.arange(VIEWS) * 2 * np.pi / VIEWS for x, y in [(np.cos(angle), np.sin(angle))]]}
OPTIONS = {"size": [32, 32, 24], "voxel": 4}
FLAGS = ["--size", "32,32,24", "--voxel", 4]


def transmission(view):
    row, column = np.mgrid[:40, :48][..., None]
    rays = np.subtract(view["detector"], view["source"]) + (column - 23.5) * view["u"] + (row - 19.5) * view["v"]
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    integral = 0
    for per_mm, centre, radius in BALLS:
        miss = np.linalg.norm(np.cross(rays, np.subtract(centre, view["source"])), axis=-1)
        integral += 2 * per_mm * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return np.exp(-integral)


RANDOM = np.random.default_rng(0)
DARK = RANDOM.integers(95, 105, (40, 48)).astype("<u2")
FLAT = DARK + RANDOM.integers(29500, 30500, DARK.shape).astype("<u2")
COUNTS = DARK + RANDOM.poisson([(FLAT - DARK) * transmission(view) for view in GEOMETRY["views"]]).astype("<u2")


def write_views(path, counts=COUNTS):
    with h5py.File(path, "w") as file:
        file["exchange/data"], file["exchange/data_dark"], file["exchange/data_white"] = counts, [DARK], [FLAT]
    return path


def voxels(metaimage):
    return np.frombuffer(metaimage.split(b"ElementDataFile = LOCAL\n", 1)[1], "<f4").reshape(24, 32, 32)


def start(**settings):
    return [wire.configuration("tomo", **{"geometry": GEOMETRY, **OPTIONS, **settings}),
            wire.xray(DARK, "dark"), wire.xray(FLAT, "flat")]


def views(begin, end):
    return [wire.xray(counts) for counts in COUNTS[begin:end]]


def request(api, **more):
    """Of plain transmission, in pieces that end within a view."""
    pieces = np.split(((COUNTS - DARK) / (FLAT - DARK)).astype("<f4").ravel(), [1000])
    stack = {"array": [upload(api, piece)["array"] for piece in pieces], "type": "float32", "matrix": [48, 40]}
    return {"kind": "tomo", "views": stack, "geometry": ORBIT, "options": OPTIONS, **more}
