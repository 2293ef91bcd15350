"""Small HDF5 files of each kind that Tactus reads, and wrong bits in their structures."""
import h5py
import numpy as np

import raw_files as raw
from service import tactus

CONVERT = "convert {damaged} -o {out}.mrd"
CORRECT = "replay {damaged} --protocol xray-correct -o {out}.h5 --devices cpu"


def raw_data(folder):
    path = raw.write_ismrmrd(folder / "raw.h5", raw.xml(), [*raw.readouts(), raw.ecg(100, [0, 1, 0])])
    return path, CONVERT


def raw_data_of_tactus(folder):
    tactus("phantom", "-o", path := folder / "heart.h5", "--matrix", 16, "--coils", 2, "--spokes", 5, "--frames", 2)
    return path, "replay {damaged} --protocol gridding -o {out}.h5 --devices cpu"


def data_exchange(folder):
    tactus("phantom", "c-arm", "-o", path := folder / "panel.h5", "--matrix", 32, "--frames", 2)
    return path, CORRECT


def nxtomo(folder):
    with h5py.File(path := folder / "nxtomo.h5", "w") as file:
        detector = file.create_group("entry/instrument/detector")
        detector.create_dataset("data", data=np.concatenate(raw.xray()), chunks=(2, 16, 24), compression="gzip")
        detector["image_key"], detector["x_pixel_size"] = [2, 2, 1, 1, 0, 0, 0, 0], 0.2
        detector["x_pixel_size"].attrs["units"] = "mm"
    return path, CORRECT


def linked(folder):
    source = raw.write_exchange(folder / "source.h5").name
    layout = h5py.VirtualLayout(shape := raw.xray()[2].shape, "<u2")
    layout[:] = h5py.VirtualSource(source, "exchange/data", shape)
    with h5py.File(path := folder / "linked.h5", "w") as file:
        file.create_virtual_dataset("exchange/data", layout)
        file["exchange/data_dark"] = h5py.ExternalLink(source, "exchange/data_dark")
    return path, CONVERT


def images(folder):
    scan = raw.write_ismrmrd(folder / "scan.h5", raw.xml(), raw.readouts())
    tactus("replay", scan, "--protocol", "gridding", "-o", path := folder / "images.h5", "--devices", "cpu")
    return path, CONVERT


def recording(folder):
    stream = raw.write_stream(folder / "scan.mrd", [raw.configuration(), *raw.xray_messages(), raw.CLOSE])
    tactus("convert", stream, "-o", path := folder / "recording.h5")
    return path, CONVERT


def calibration(folder):
    tactus("calibrate", frames := raw.write_exchange(folder / "frames.h5"), "-o", path := folder / "calibration.h5")
    return path, CORRECT.replace("{damaged}", str(frames)) + " --set calibration={damaged}"


def volume(folder):
    labels = np.zeros((4, 8, 8), "<f4")
    labels[0, 0, 0], labels[-1, -1, -1] = 1, 2
    with h5py.File(path := folder / "volume.h5", "w") as file:
        file.create_dataset("volume", data=labels, chunks=(2, 4, 4), compression="gzip").attrs.update(
            origin_mm=np.zeros(3), steps_mm=np.eye(3), units="label")
    return path, "segment {damaged} --seeds {damaged} -o {out}.mha --devices cpu"


# Each writes a file, and returns it with a command that reads it.
KINDS = [raw_data, raw_data_of_tactus, data_exchange, nxtomo, linked, images, recording, calibration, volume]


def structure_offsets(path):
    """Of the bytes that are neither pixels nor samples, nor the zeros of unused space."""
    content = path.read_bytes()
    is_structure = np.convolve(np.frombuffer(content, "u1") != 0, np.ones(9), "same") > 0

    def leave_out_values(_, dataset):
        if not isinstance(dataset, h5py.Dataset) or dataset.is_virtual:
            return
        if dataset.ndim > 1:
            chunks = map(dataset.id.get_chunk_info, range(dataset.id.get_num_chunks())) if dataset.chunks else None
            for start, size in ([chunk[2:] for chunk in chunks] if chunks
                                else [(dataset.id.get_offset(), dataset.nbytes)]):
                is_structure[start:start + size] = False
        elif "traj" in (dataset.dtype.names or ()):
            for array in (*dataset["traj"], *dataset["data"]):
                start = -1
                while (start := content.find(array.tobytes(), start + 1)) >= 0:
                    is_structure[start:start + array.nbytes] = False

    with h5py.File(path) as file:
        file.visititems(leave_out_values)
    return np.flatnonzero(is_structure)


def flipped(content, offset, bit):
    return content[:offset] + bytes([content[offset] ^ 1 << bit]) + content[offset + 1:]


def random_flips(path, count):
    """Pairs of an offset and a bit, the same in every run."""
    random = np.random.default_rng(19)
    return list(zip(random.choice(structure_offsets(path), count).tolist(), random.integers(8, size=count).tolist()))
