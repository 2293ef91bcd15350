"""A CT of balls, and two X-ray views of them from their exact chords."""
import numpy as np

SIDE, VOXEL_MM = 64, 4
SHIFT_MM = np.array([6.0, -5, 4])
BALLS = [(1.0, (0, 0, 0), 85), (1.0, (35, 20, -30), 20), (-0.9, (-25, -40, 10), 22), (1.5, (10, 35, 40), 13),
         (0.8, (-40, 25, -20), 16), (1.2, (30, -35, -35), 11)]  # density, centre and radius
VIEWS = [{"source": [750, 0, 0], "detector": [-450, 0, 0], "u": [0, 5.5, 0], "v": [0, 0, -5.5]},
         {"source": [0, 750, 0], "detector": [0, -450, 0], "u": [-5.5, 0, 0], "v": [0, 0, -5.5]}]


def ct_hu():
    points = (np.moveaxis(np.mgrid[:SIDE, :SIDE, :SIDE][::-1], 0, -1) - (SIDE - 1) / 2) * VOXEL_MM
    water = 0
    for density, centre, radius in BALLS:
        water += density * np.clip(0.5 + (radius - np.linalg.norm(points - centre, axis=-1)) / VOXEL_MM, 0, 1)
    return (1000 * water - 1000).astype("<i2")


def counts(view, shift_mm):
    """From the balls' exact chords."""
    row, column = np.mgrid[:SIDE, :SIDE][..., None] - (SIDE - 1) / 2
    rays = np.subtract(view["detector"], view["source"]) + column * view["u"] + row * view["v"]
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    water_mm = 0
    for density, centre, radius in BALLS:
        miss = np.linalg.norm(np.cross(rays, shift_mm + centre - view["source"]), axis=-1)
        water_mm += 2 * density * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return np.random.default_rng(0).poisson(30000 * np.exp(-0.012 * water_mm)).astype("<u2")
