"""Small scans as MRD messages and as files, made without the product's code."""
import json
import struct

import h5py
import numpy as np

import service

MATRIX, COILS, SPOKES, FRAMES = 16, 2, 5, 4
LAST_IN_SLICE = 1 << 7
CLOSE = struct.pack("<H", 4)


def layout(size, **fields):
    return np.dtype({"names": list(fields), "formats": [kind for kind, _ in fields.values()],
                     "offsets": [offset for _, offset in fields.values()], "itemsize": size})


READOUT = layout(
    340, version=("<u2", 0), flags=("<u8", 2), measurement_uid=("<u4", 10), acquisition_time_stamp=("<u4", 18),
    number_of_samples=("<u2", 34), active_channels=("<u2", 38), trajectory_dimensions=("<u2", 176),
    idx=(layout(34, slice=("<u2", 6), repetition=("<u2", 12)), 242))
WAVEFORM = layout(
    40, version=("<u2", 0), measurement_uid=("<u4", 16), time_stamp=("<u4", 24), number_of_samples=("<u2", 28),
    channels=("<u2", 30), sample_time_us=("<f4", 32), waveform_id=("<u2", 36))
IMAGE = layout(198, version=("<u2", 0), data_type=("<u2", 2), matrix_size=("3<u2", 16), channels=("<u2", 34),
               attribute_string_len=("<u4", 194))


def packed(dtype, *values):
    record = np.zeros(1, dtype)
    for name, value in zip(dtype.names, values):
        record[name] = value
    return record


def xml(more="", repetition_time_ms=None):
    space = (f"<matrixSize><x>{MATRIX}</x><y>{MATRIX}</y><z>1</z></matrixSize>"
             "<fieldOfView_mm><x>300</x><y>300</y><z>8</z></fieldOfView_mm>")
    if repetition_time_ms:
        more += f"<sequenceParameters><TR>{repetition_time_ms}</TR></sequenceParameters>"
    return (f"<ismrmrdHeader><encoding><encodedSpace>{space}</encodedSpace><reconSpace>{space}</reconSpace>"
            f"<trajectory>radial</trajectory></encoding>{more}</ismrmrdHeader>")


def text(kind, value):
    return struct.pack("<HI", kind, len(value.encode())) + value.encode()


def configuration(**keys):
    return text(2, json.dumps(keys))


def kspace():
    """data[frame, spoke, coil, sample] of a blob that moves, and its trajectory in cycles per field of view."""
    angles = 1.94 * np.arange(FRAMES * SPOKES).reshape(FRAMES, SPOKES, 1)
    k = (np.arange(2 * MATRIX) - MATRIX + 0.5) / 2 * np.exp(1j * angles)
    shift = np.arange(FRAMES).reshape(-1, 1, 1, 1) / 20 + np.arange(COILS).reshape(-1, 1) / 50
    data = np.exp(-abs(k[:, :, None]) ** 2 / 20 - 2j * np.pi * k[:, :, None].real * shift)
    return data.astype("<c8"), np.stack([k.real, k.imag], -1).astype("<f4")


def readouts(flagged=True, slices=1):
    """Slices take turns. Time stamps count the spokes, from 100."""
    data, trajectory = kspace()
    return [struct.pack("<H", 1008)
            + packed(READOUT, 1, LAST_IN_SLICE * (flagged and spoke == SPOKES - 1), 4711,
                     100 + frame * SPOKES + spoke, 2 * MATRIX, COILS, 2, (plane, frame)).tobytes()
            + (trajectory[frame, spoke] / MATRIX).tobytes() + data[frame, spoke].tobytes()
            for frame, spoke, plane in np.ndindex(FRAMES, SPOKES, slices)]


def ecg(time_stamp, marks):
    """One sample a tick."""
    return (struct.pack("<H", 1026) + packed(WAVEFORM, 1, 4711, time_stamp, len(marks), 2, 2500, 0).tobytes()
            + np.array([np.arange(len(marks)) + 2000, marks], "<u4").tobytes())


def image(pixels, tail="", **attributes):
    meta = "".join(f"<meta><name>{name}</name><value>{value}</value></meta>" for name, value in attributes.items())
    meta = (f"<ismrmrdMeta>{meta}</ismrmrdMeta>{tail}" if meta else "").encode()
    data_type = 1 + ["<u2", "<i2", "<u4", "<i4", "<f4", "<f8", "<c8", "<c16"].index(pixels.dtype.str)
    return (struct.pack("<H", 1022) + packed(IMAGE, 1, data_type, (*pixels.shape[::-1], 1), 1, len(meta)).tobytes()
            + struct.pack("<Q", len(meta)) + meta + pixels.tobytes())


def xray():
    """Darks, flats and images."""
    random = np.random.default_rng(1)
    scene = np.linspace(500, 2500, 48) * np.ones((32, 1))
    return [(100 + random.poisson(dose, (count, 32, 48))).astype("<u2")
            for dose, count in ((2, 2), (3000, 2), (scene, FRAMES))]


def xray_messages():
    darks, flats, frames = xray()
    return [*(image(dark, ImageKey="dark") for dark in darks), *(image(flat, ImageKey="flat") for flat in flats),
            *map(image, frames)]


def write_stream(path, messages):
    path.write_bytes(b"".join(messages))
    return path


def write_exchange(path):
    with h5py.File(path, "w") as file:
        file["exchange/data_dark"], file["exchange/data_white"], file["exchange/data"] = xray()
    return path


def write_ismrmrd(path, header, messages):
    floats = h5py.vlen_dtype("<f4")
    data = np.zeros(len(messages), [("head", READOUT), ("traj", floats), ("data", floats)])
    waveforms = np.zeros(len(messages), [("head", WAVEFORM), ("data", h5py.vlen_dtype("<u4"))])
    is_readout = np.array([message[:2] == struct.pack("<H", 1008) for message in messages])
    for row, message in enumerate(messages):
        if is_readout[row]:
            data[row] = (np.frombuffer(message, READOUT, 1, 2)[0],
                         *np.split(np.frombuffer(message[342:], "<f4"), [4 * MATRIX]))
        else:
            waveforms[row] = (np.frombuffer(message, WAVEFORM, 1, 2)[0], np.frombuffer(message[42:], "<u4"))
    with h5py.File(path, "w") as file:
        file.create_dataset("dataset/xml", data=[header], dtype=h5py.string_dtype("ascii"))
        file["dataset/data"] = data[is_readout]
        if not is_readout.all():
            file["dataset/waveforms"] = waveforms[~is_readout]
    return path


def write_cfl(path, array):
    path.with_suffix(".hdr").write_text("# Dimensions\n" + " ".join(map(str, array.shape)) + "\n")
    array.astype("<c8").ravel("F").tofile(path)
    return path


def tactus(*words, status=0):
    """Returns what it has said."""
    return service.tactus(*words, status=status).stderr


def read_images(path, part="data"):
    with h5py.File(path) as file:
        return file["dataset/image_0"][part][:].squeeze()


def replay(path, *options):
    tactus("replay", path, "-o", path.parent / "images.h5", "--devices", service.DEVICES, *options)
    return read_images(path.parent / "images.h5")
