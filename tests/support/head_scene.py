"""A head of ellipsoids, as a CT and in exact projections by DICOM's definitions of a C-arm's angles."""
from xml.etree import ElementTree

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

SIDE, PITCH_MM, TO_DETECTOR_MM, TO_ISOCENTRE_MM = 128, 2.4, 1100, 720
CT_CENTRE = np.array([12.0, -140, 310])
# Density, centre from the CT's, half axes.
PARTS = [(1.8, (0, 0, 0), (66, 80, 72)), (-0.8, (0, 1, 1), (58, 72, 64)), (-1, (-20, -44, -10), (14, 12, 15)),
         (-1, (24, -40, -20), (9, 11, 9)), (1, (34, 16, -22), (15, 8, 9)), (0.9, (-30, 22, -30), (12, 9, 7)),
         (1.1, (-12, 40, 28), (7, 8, 10)), (1.3, (22, -14, 40), (7, 6, 7)), (0.8, (0, 20, -46), (9, 10, 12))]
TARGET = np.array([-26.0, -8, 18])


def metaimage(path, values, edge_mm, centre=CT_CENTRE):
    origin = centre - edge_mm * (np.array(values.shape[::-1]) - 1) / 2
    lines = dict(ObjectType="Image", NDims=3, DimSize=" ".join(map(str, values.shape[::-1])),
                 ElementSpacing=f"{edge_mm} " * 3, Offset=" ".join(map(str, origin)),
                 TransformMatrix="1 0 0 0 1 0 0 0 1", ElementType="MET_FLOAT", ElementDataFile="LOCAL")
    path.write_bytes("".join(f"{key} = {value}\n" for key, value in lines.items()).encode()
                     + values.astype("<f4").tobytes())
    return path


def inside(centre, half_axes, side, edge_mm):
    z, y, x = [edge_mm * (axis - (side - 1) / 2) for axis in np.ogrid[:side, :side, :side]]
    return sum(((at - middle) / half) ** 2 for at, middle, half in zip((x, y, z), centre, half_axes)) < 1


def ct(path):
    fine = sum(np.float32(density) * inside(centre, half_axes, 144, 1.25) for density, centre, half_axes in PARTS)
    return metaimage(path, 1000 * fine.reshape(72, 2, 72, 2, 72, 2).mean((1, 3, 5)) - 1000, 2.5)


def labels(path, centre=CT_CENTRE):
    """A ball about the target, on a grid of its own."""
    return metaimage(path, 3.0 * inside((0, 0, 0), (9, 9, 9), 24, 1), 1, centre + TARGET)


class Shot:
    """The head is turned about its centre, which lies `shift_mm` from the isocentre."""

    def __init__(self, primary_deg=0, secondary_deg=0, shift_mm=(0, 0, 0), turn_deg=(3, -2, 4)):
        self.angles = primary_deg, secondary_deg
        # At 0, 0 the detector faces the chest. It swings to the left about z, and tilts to the head.
        arm = Rotation.from_euler("ZX", [primary_deg, -secondary_deg], degrees=True)
        head = Rotation.from_rotvec(np.radians(turn_deg)).inv()
        self.source = head.apply(arm.apply([0, TO_ISOCENTRE_MM, 0]) - shift_mm)
        self.beam, self.right, self.down = head.apply(arm.apply([[0, -1, 0], [1, 0, 0], [0, 0, -1]]))

    def counts(self, random, photons=5000):
        y, x = (np.mgrid[:SIDE, :SIDE, :1][:2] - (SIDE - 1) / 2) * PITCH_MM
        rays = TO_DETECTOR_MM * self.beam + x * self.right + y * self.down
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        integral = 0
        for density, centre, half_axes in PARTS:
            start, way = (self.source - centre) / half_axes, rays / half_axes
            square = (way**2).sum(-1)
            integral += 0.04 * density * np.sqrt(np.maximum(square - (np.cross(start, way)**2).sum(-1), 0)) / square
        return random.poisson(photons * np.exp(-integral)).astype("u2")

    def target_px(self):
        way = TARGET - self.source
        return np.array([way @ self.right, way @ self.down]) * TO_DETECTOR_MM / (way @ self.beam) / PITCH_MM + (
            SIDE - 1) / 2


def read_run(path):
    """The images, and each one's attributes."""
    with h5py.File(path) as file:
        series = file["dataset/image_0"]
        return series["data"][:, 0, 0], [
            {meta.findtext("name"): meta.findtext("value") for meta in ElementTree.fromstring(text)}
            for text in series["attributes"]]


def drawn_centre_px(image, bare):
    rows, columns = np.nonzero(image > bare)
    return np.array([columns.mean(), rows.mean()])
