"""Independent readers of the outputs, and a service that answers with given images."""
import contextlib
import select
import socket
import struct
import subprocess
import threading
from types import SimpleNamespace
from xml.etree import ElementTree

import h5py
import numpy as np
import pydicom
import zmq

import wire
from service import PATIENCE_S, tactus, wait_for
from wire import CLOSE, Dealer

TO_RAS = np.array([-1, -1, 1])
SUBJECT = "<subjectInformation><patientID>4711</patientID></subjectInformation>"


def read_mrd(path):
    with h5py.File(path) as file:
        series = file["dataset/image_0"]
        metas = [{meta.findtext("name"): meta.findtext("value") for meta in ElementTree.fromstring(text)}
                 for text in series["attributes"]]
        return SimpleNamespace(pixels=series["data"][:, 0, 0], heads=series["header"][:], attributes=metas)


def read_dicom(path):
    said = subprocess.run(["dciodvfy", path], capture_output=True, errors="replace").stderr
    assert "EnhancedMRImage" in said and "Error" not in said and "Unrecognized" not in said, said
    return pydicom.dcmread(path)


def stored_values(image):
    """What a PACS has received has no file header, which pydicom would need."""
    return np.frombuffer(image.PixelData, "<u2").reshape(-1, image.Rows, image.Columns)


def real_values(image):
    """The values by the Real World Value Mapping, which the rescale has to agree with."""
    shared, stored = image.SharedFunctionalGroupsSequence[0], stored_values(image).astype(float)
    rescale, (mapping,) = shared.PixelValueTransformationSequence[0], shared.RealWorldValueMappingSequence
    values = mapping.RealWorldValueSlope * stored + mapping.RealWorldValueIntercept
    assert np.allclose(values, float(rescale.RescaleSlope) * stored + float(rescale.RescaleIntercept))
    is_mapped = (stored >= mapping.RealWorldValueFirstValueMapped) & (stored <= mapping.RealWorldValueLastValueMapped)
    assert np.array_equal(~is_mapped, stored == image.PixelPaddingValue)
    return np.where(is_mapped, values, np.nan)


def send_and_get(scan, images, *words):
    """Runs `tactus send` against a service that answers with these (header, attributes, pixels)."""
    def answer():
        while not (message := router.recv_multipart())[1] == CLOSE:
            pass
        for head, attributes, pixels in images:
            meta = "<ismrmrdMeta>{}</ismrmrdMeta>".format("".join(
                f"<meta><name>{name}</name><value>{value}</value></meta>" for name, value in attributes.items()))
            router.send_multipart([message[0], struct.pack("<H194sIQ", 1022, head.tobytes(), len(meta), len(meta))
                                   + meta.encode() + pixels.astype("<f4").tobytes()])
        router.send_multipart([message[0], CLOSE])

    with wire.zmq_socket(zmq.ROUTER) as router:
        port = router.bind_to_random_port("tcp://127.0.0.1")
        thread = threading.Thread(target=answer, daemon=True)
        thread.start()
        tactus("send", scan, "--to", f"tcp://127.0.0.1:{port}", "--fps", 1e5, *words)
        thread.join()


def read_igtl(reader):
    """Returns the device's name, the voxels [z, y, x], and the function that gives a voxel's place in LPS."""
    kind, name, size = struct.unpack(">2x12s20s8xQ8x", reader.read(58))
    body = reader.read(size)
    _, components, scalar, endian, coordinates, *rest = struct.unpack_from(">H4B3H12f", body)
    assert (kind.rstrip(b"\0"), components, endian, coordinates) == (b"IMAGE", 1, 2, 1)
    shape, steps, middle = np.array(rest[:3]), np.reshape(rest[3:12], (3, 3)), np.array(rest[12:])
    voxels = np.frombuffer(body, {5: "<u2", 10: "<f4"}[scalar], offset=72).reshape(shape[::-1])
    return SimpleNamespace(name=name.rstrip(b"\0").decode(), voxels=voxels, steps=steps,
                           place=lambda xyz: TO_RAS * (middle + (xyz - (shape - 1) / 2) @ steps))


@contextlib.contextmanager
def viewing(service):
    """Gives a list, which holds all that a viewer has got once the block has ended."""
    def show(name):
        with Dealer(service) as client:
            client.scan([wire.configuration("xray-correct", name, overrun="wait"), *wire.xray_frames(1), CLOSE])

    def watch():
        while (image := read_igtl(reader)).name != "end":
            seen.extend([image] * (image.name != "start"))

    seen = []
    with socket.create_connection(("127.0.0.1", service.igtl_port), PATIENCE_S) as viewer:
        wait_for(lambda: show("start") or select.select([viewer], [], [], 0.5)[0])
        with viewer.makefile("rb") as reader:
            thread = threading.Thread(target=watch, daemon=True)
            thread.start()
            try:
                yield seen
            finally:
                wait_for(lambda: show("end") or thread.join(0.5) or not thread.is_alive())
