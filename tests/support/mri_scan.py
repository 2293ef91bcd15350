"""A small object's k-space by direct sums, as ISMRMRD files with any field set."""
import dataclasses

import h5py
import numpy as np

from raw_files import layout

N, FOV_MM, COILS = 32, 256, 4
NOISE, CALIBRATION, REVERSE, LAST_IN_SLICE = (1 << number - 1 for number in (19, 20, 22, 8))
COUNTERS = layout(34, **{name: ("<u2", 2 * place) for place, name in enumerate(
    ["kspace_encode_step_1", "kspace_encode_step_2", "average", "slice", "contrast", "phase", "repetition", "set",
     "segment"])})
HEAD = layout(
    340, version=("<u2", 0), flags=("<u8", 2), number_of_samples=("<u2", 34), active_channels=("<u2", 38),
    center_sample=("<u2", 172), encoding_space_ref=("<u2", 174), trajectory_dimensions=("<u2", 176),
    sample_time_us=("<f4", 178), position=("3<f4", 182), read_dir=("3<f4", 194), phase_dir=("3<f4", 206),
    slice_dir=("3<f4", 218), idx=(COUNTERS, 242), acquisition_time_stamp=("<u4", 18),
    physiology_time_stamp=("3<u4", 22), discard_pre=("<u2", 168))

PIXELS = np.arange(-N, N)  # twice the field of view
Y, X = np.meshgrid(PIXELS, PIXELS, indexing="ij")
SENSITIVITIES = np.array([np.exp((X * np.cos(angle) + Y * np.sin(angle)) * (0.03 + 0.02j) + 1j * angle)
                          for angle in 2 * np.pi * np.arange(COILS) / COILS])


def blob(x, y, radius):
    return np.exp(-(np.hypot(X - x, Y - y) / radius) ** 4)


BODY = blob(0, 0, 11) + blob(5, -3, 3) - 0.6 * blob(-2, 6, 3)  # no turn or mirror image is like it


def truth(body=BODY, coils=slice(None)):
    return (body * np.linalg.norm(SENSITIVITIES[coils], axis=0))[N // 2:-N // 2, N // 2:-N // 2]


def error(image, expected):
    """Relative, whatever the scale."""
    assert image.shape == expected.shape
    return np.linalg.norm(image / np.linalg.norm(image) - expected / np.linalg.norm(expected))


@dataclasses.dataclass
class Readout:
    data: np.ndarray  # [coil, sample]
    k: np.ndarray  # kx + i ky, in cycles per field of view
    fields: dict

    def edited(self, samples=slice(None), gain=1, **fields):
        return Readout(gain * self.data[:, samples], self.k[samples], {**self.fields, **fields})


def measure(k, body=BODY, **fields):
    along_x, along_y = (np.exp(-2j * np.pi * np.outer(PIXELS, part) / N) for part in (k.real, k.imag))
    return Readout(((body * SENSITIVITIES) @ along_x * along_y).sum(1), k, {"center_sample": N, **fields})


def lines(body=BODY):
    """Like spokes, twofold oversampled."""
    return [measure(PIXELS / 2 + 1j * (line - N // 2), body, kspace_encode_step_1=line) for line in range(N)]


def spokes(body=BODY, count=55):
    return [measure(PIXELS / 2 * np.exp(2j * np.pi * spoke / (1 + 5 ** 0.5)), body, kspace_encode_step_1=spoke)
            for spoke in range(count)]


def header(label, encoded=(2 * N, N, 1), encoded_mm=(2 * FOV_MM, FOV_MM), recon=(N, N, 1), limits=""):
    def space(name, matrix, sides_mm):
        return ("<{0}><matrixSize><x>{1}</x><y>{2}</y><z>{3}</z></matrixSize><fieldOfView_mm><x>{4}</x><y>{5}</y>"
                "<z>8</z></fieldOfView_mm></{0}>").format(name, *matrix, *sides_mm) if matrix else ""

    return (f'<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD"><encoding>'
            f'{space("encodedSpace", encoded, encoded_mm)}{space("reconSpace", recon, (FOV_MM, FOV_MM))}'
            f"<encodingLimits>{limits}</encodingLimits><trajectory>{label}</trajectory></encoding></ismrmrdHeader>")


def write(path, xml, readouts, unit=None):
    """`unit` is one cycle per field of view in the stored trajectory. Without it, none is stored."""
    floats = h5py.vlen_dtype("<f4")
    records = np.zeros(len(readouts), [("head", HEAD), ("traj", floats), ("data", floats)])
    for record, readout in zip(records, readouts):
        fields = {"version": 1, "active_channels": len(readout.data), "number_of_samples": len(readout.k),
                  "trajectory_dimensions": 2 if unit else 0, "sample_time_us": 2, "read_dir": (1, 0, 0),
                  "phase_dir": (0, 1, 0), **readout.fields}
        for name, value in fields.items():
            (record["head"]["idx"] if name in COUNTERS.names else record["head"])[name] = value
        record["traj"] = (unit * readout.k if unit else np.zeros(0)).astype("<c8").view("<f4")
        record["data"] = readout.data.astype("<c8").ravel().view("<f4")
    with h5py.File(path, "w") as file:
        file.create_dataset("dataset/xml", data=[xml], dtype=h5py.string_dtype("ascii"))
        file["dataset/data"] = records
    return path
