"""A small volume to segment, and MetaImage files."""
import numpy as np

TYPES = {"MET_FLOAT": "<f4", "MET_UCHAR": "u1", "MET_USHORT": "<u2", "MET_UINT": "<u4"}


def scene(labels, shape=(12, 20, 24)):
    """The image, the seeds and the truth of two drums, or in two dimensions rectangles."""
    at = np.indices(shape).T / shape
    regions = (abs(at[..., -1] - 0.3) < 0.17) + 2 * (abs(at[..., -1] - 0.75) < 0.17)
    regions = (regions * (np.linalg.norm(at[..., :-1] - 0.5, axis=-1) < 0.33)).T
    random = np.random.default_rng(0)
    truth = np.array(labels)[regions]
    return 50 + 70 * regions + random.normal(0, 3, shape), truth * (random.random(shape) < 0.1), truth


def write_mha(path, values, spacing=(1, 1.5, 3)):
    path.write_bytes(f"NDims = {values.ndim}\nDimSize = {' '.join(map(str, values.shape[::-1]))}\n"
                     f"ElementSpacing = {' '.join(map(str, spacing[:values.ndim]))}\n"
                     "ElementType = MET_FLOAT\nElementDataFile = LOCAL\n".encode() + values.astype("<f4").tobytes())
    return path


def parse_mha(content):
    text, data = content.split(b"ElementDataFile = LOCAL\n", 1)
    fields = dict(line.split(" = ") for line in text.decode().splitlines())
    return np.frombuffer(data, TYPES[fields["ElementType"]]).reshape([*map(int, fields["DimSize"].split())][::-1])


def command(folder, image, seeds):
    return ["segment", write_mha(folder / "image.mha", image), "--seeds", write_mha(folder / "seeds.mha", seeds)]
