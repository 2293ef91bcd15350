"""Receivers of DICOM on loopback: DCMTK's storescp, and a mock from PS3.8's offsets that answers as it is told."""
import contextlib
import io
import socket
import struct
import subprocess
import threading

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.filereader import read_dataset

from service import PATIENCE_S

NAME, PATIENT_ID, STUDY_UID = "Müller^Zoë", "P-4711", "1.2.826.0.1.3680043.8.498.77"


def write_run(path, frames=4, side=48, seed=0, syntax=pydicom.uid.ExplicitVRLittleEndian, **attributes):
    """An angiographic run in Latin-1."""
    y, x = np.mgrid[:side, :side] / side
    means = [np.where(np.hypot(x - 0.4 - 0.02 * frame, y - 0.5) < 0.2, 800, 2000) for frame in range(frames)]
    run = Dataset()
    run.file_meta = FileMetaDataset()
    run.file_meta.TransferSyntaxUID = syntax
    run.is_little_endian, run.is_implicit_VR = True, syntax.is_implicit_VR
    run.update(dict(
        SOPClassUID=pydicom.uid.XRayAngiographicImageStorage, SOPInstanceUID=f"{STUDY_UID}.1.{seed}", Modality="XA",
        SpecificCharacterSet="ISO_IR 100", PatientName=NAME, PatientID=PATIENT_ID, PatientBirthDate="19500301",
        StudyInstanceUID=STUDY_UID, SeriesInstanceUID=STUDY_UID + ".1", StudyDate="20240301", StudyTime="101500.25",
        AccessionNumber="A<&>17", NumberOfFrames=frames, FrameTime=66, Rows=side, Columns=side, BitsAllocated=16,
        BitsStored=12, HighBit=11, PixelRepresentation=0, SamplesPerPixel=1, PhotometricInterpretation="MONOCHROME2",
        PixelIntensityRelationship="LIN", PixelData=np.random.default_rng(seed).poisson(means).astype("<u2").tobytes()))
    run.update(attributes)
    path.parent.mkdir(parents=True, exist_ok=True)
    run.save_as(path, write_like_original=False)
    return path


def destination(name, port, *automatic, timeout_seconds=60):
    return (f'[[destination]]\nname = "{name}"\nhost = "127.0.0.1"\nport = {port}\n'
            f"automatic = {list(automatic)}\ntimeout_seconds = {timeout_seconds}\n")


@contextlib.contextmanager
def listening(serve, port=0):
    """Gives the port. Each connection is served on a thread of its own."""
    def listen():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", port)) as listener:
        threading.Thread(target=listen, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def storescp(folder, *flags, port=0):
    """As inetd runs it, since on its own it would listen on all of the machine's addresses."""
    def serve(link):
        with link:
            subprocess.run(["storescp", "--inetd", "-od", folder, *flags], stdin=link, timeout=PATIENCE_S)

    folder.mkdir(exist_ok=True)
    return listening(serve, port)


def received(folder):
    return [pydicom.dcmread(file) for file in sorted(folder.iterdir())]


def item(kind, body):
    return struct.pack(">BxH", kind, len(body)) + body


def items(body):
    while body:
        kind, length = struct.unpack_from(">BxH", body)
        yield kind, body[4:4 + length]
        body = body[4 + length:]


def element(number, value):
    value += b"\0" * (len(value) % 2)
    return struct.pack("<HHI", 0, number, len(value)) + value


class MockPacs:
    """`answer` gets each data set, and gives a status, "abort" or "hang". `greeting` is "accept", "hang",
    "stall" for accepting and then reading nothing, "no class", or the three numbers of a rejection."""

    def __init__(self, answer=lambda image: 0, greeting="accept"):
        self.answer, self.greeting = answer, greeting
        self.images, self.titles = [], []
        self.ended = threading.Event()
        self.listener = listening(self._serve)

    def __enter__(self):
        self.port = self.listener.__enter__()
        return self

    def __exit__(self, *failure):
        self.ended.set()
        self.listener.__exit__(None, None, None)

    def _serve(self, link):
        def read():
            kind, length = struct.unpack(">BxI", reader.read(6))
            return kind, reader.read(length)

        def write(kind, body):
            link.sendall(struct.pack(">BxI", kind, len(body)) + body)

        with link, link.makefile("rb") as reader, contextlib.suppress(OSError, struct.error):
            request = read()[1]
            self.titles.append((request[4:20].decode().strip(), request[20:36].decode().strip()))
            if self.greeting == "hang":
                return self.ended.wait()
            if isinstance(self.greeting, tuple):
                return write(3, bytes([0, *self.greeting]))
            write(2, self._acceptance(request))
            if self.greeting == "stall":
                return self.ended.wait()
            parts = [b"", b""]  # a data set and a command
            while (pdu := read())[0] == 4:
                context, flags = pdu[1][4:6]
                parts[flags & 1] += pdu[1][6:]
                if not flags & 2:
                    continue
                image, command = (read_dataset(io.BytesIO(part), True, True) for part in parts)
                is_echo = command.CommandField == 0x30
                if flags & 1 and not is_echo:
                    continue
                parts = [b"", b""]
                self.images += [] if is_echo else [image]
                status = 0 if is_echo else self.answer(image)
                if status == "hang":
                    return self.ended.wait()
                if status == "abort":
                    return write(7, bytes(4))
                response = self._response(command, status)
                write(4, struct.pack(">IBB", len(response) + 2, context, 3) + response)
            write(6, bytes(4))

    def _acceptance(self, request):
        """Of implicit little endian alone."""
        result = 3 if self.greeting == "no class" else 0
        contexts = [item(0x21, bytes([body[0], 0, result, 0]) + item(0x40, b"1.2.840.10008.1.2"))
                    for kind, body in items(request[68:]) if kind == 0x20]
        user = item(0x50, item(0x51, struct.pack(">I", 16384)) + item(0x52, b"1.2.3"))
        return request[:68] + item(0x10, b"1.2.840.10008.3.1.1.1") + b"".join(contexts) + user

    @staticmethod
    def _response(command, status):
        numbers = {0x100: command.CommandField | 0x8000, 0x120: command.MessageID, 0x800: 0x101, 0x900: status}
        body = b"".join(element(number, struct.pack("<H", value)) for number, value in numbers.items())
        if status:
            body += element(0x902, f"Trouble with {PATIENT_ID} ".encode())
        return element(0, struct.pack("<I", len(body))) + body


def subject(patient_id=PATIENT_ID):
    return (f"<ismrmrdHeader><subjectInformation><patientName>{NAME}</patientName><patientID>{patient_id}</patientID>"
            "</subjectInformation></ismrmrdHeader>")
