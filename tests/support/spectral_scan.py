"""Scans of ellipsoids with a spectrum, scatter and photon noise, from their exact chords."""
import json

import h5py
import numpy as np
from scipy import ndimage

from service import DEVICES, tactus

# Attenuation per mm at 40, 50, 60, 80 and 100 keV. Bone is what cortical bone adds to water.
MATERIALS = dict(water=[0.0268, 0.0227, 0.0206, 0.0184, 0.0171], bone=[0.101, 0.0588, 0.0398, 0.0244, 0.0185],
                 steel=[2.86, 1.54, 0.948, 0.468, 0.293], titanium=[1.0, 0.546, 0.345, 0.182, 0.122])
BROAD, MONOCHROMATIC = [0.3, 0.25, 0.2, 0.17, 0.08], [0, 0, 1, 0, 0]


def circle(degrees, pixel_mm=3.0, offset_pixels=0, climb_mm=0):
    """The views of a geometry file, with the source 600 mm from the axis and 900 mm from the detector."""
    views = []
    for angle in np.radians(degrees):
        out, across = np.array([np.cos(angle), np.sin(angle), 0]), np.array([-np.sin(angle), np.cos(angle), 0])
        lift = np.array([0, 0, climb_mm * angle / (2 * np.pi)])
        views.append(dict(source=600 * out + lift, detector=-300 * out + offset_pixels * pixel_mm * across + lift,
                          u=pixel_mm * across, v=np.array([0, 0, -pixel_mm])))
    return views


def paths(parts, views, rows, columns):
    """Millimetres of each material. A part is a material, its density, its centre and its half axes."""
    source, detector, u, v = (np.array([view[key] for view in views], "f4").T[..., None, None]
                              for key in ("source", "detector", "u", "v"))
    row = np.arange(rows, dtype="f4")[:, None] - (rows - 1) / 2
    rays = detector - source + (np.arange(2 * columns, dtype="f4") / 2 - columns / 2 + 0.25) * u + row * v
    rays /= np.sqrt((rays**2).sum(0))
    lengths = {}
    for material, density, centre, axes in parts:
        centre, axes = (np.array(vector, "f4").reshape(3, 1, 1, 1) for vector in (centre, axes))
        start, way = (source - centre) / axes, rays / axes
        speed = (way**2).sum(0)
        miss = ((start - way * ((start * way).sum(0) / speed)) ** 2).sum(0)
        lengths[material] = lengths.get(material, 0) + 2 * density * np.sqrt(np.maximum(1 - miss, 0) / speed)
    return lengths


def transmission(lengths, spectrum):
    """Each pixel is the mean of two rays."""
    rays = sum(share * np.exp(-sum(MATERIALS[name][energy] * mm for name, mm in lengths.items()))
               for energy, share in enumerate(spectrum) if share)
    return (rays[..., ::2] + rays[..., 1::2]) / 2


def with_scatter(primary, share, width=0.3):
    """Scatter with a narrow and a wide part, which the product's model does not have."""
    source, sigma = -primary * np.log(primary), width * primary.shape[2]
    return primary + share * sum(weight * ndimage.gaussian_filter(source, (0, scale * sigma, scale * sigma))
                                 for weight, scale in ((0.3, 0.3), (0.7, 1)))


def write_scan(folder, views, shares, photons=50_000):
    """Returns the arguments of `tomo` for the files."""
    counts = np.random.default_rng(1).poisson(photons * shares)
    with h5py.File(folder / "views.h5", "w") as file:
        file["exchange/data"] = counts.astype("u2" if photons < 55_000 else "f4")
        file["exchange/data_white"] = np.full((1, *shares.shape[1:]), photons, file["exchange/data"].dtype)
    (folder / "g.json").write_text(json.dumps({"views": views}, default=np.ndarray.tolist))
    return [folder / "views.h5", "--geometry", folder / "g.json"]


def reconstruct(scan, *flags, devices=DEVICES):
    """Returns the volume and the report."""
    volume, report = scan[0].with_name("v.h5"), scan[0].with_name("r.json")
    place = [] if "--server" in flags else ["--devices", devices]
    tactus("tomo", *scan, "-o", volume, "--report", report, *place, *flags)
    with h5py.File(volume) as file:
        return file["volume"][:], json.loads(report.read_text())
