"""A client of `tactus serve`: NumPy arrays in, images out. It needs NumPy and pyzmq; see docs/clients.md."""
from __future__ import annotations

import json
import logging
import struct
import time
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Iterator, Literal, Mapping, Sequence, TypeVar, Union
from xml.etree import ElementTree

import numpy as np
import zmq
from numpy.typing import ArrayLike, NDArray

__all__ = ["Client", "Image", "ServiceError", "Subscriber", "Waveform", "mri_header"]

Setting = Union[str, bool, float, Sequence[float]]

_CONFIGURATION, _HEADER, _CLOSE, _TEXT, _ACQUISITION, _IMAGE, _WAVEFORM = 2, 3, 4, 5, 1008, 1022, 1026
_LAST_IN_SLICE, _NOISE = 1 << 7, 1 << 18
_PIXELS = {1: "<u2", 2: "<i2", 3: "<u4", 4: "<i4", 5: "<f4", 6: "<f8", 7: "<c8", 8: "<c16"}

_ORIENTATION = [(name, "<f4", 3) for name in
                ("position", "read_dir", "phase_dir", "slice_dir", "patient_table_position")]
_COUNTERS = [(name, "<u2") for name in ("average", "slice", "contrast", "phase", "repetition", "set")]
_TIME_STAMPS = [("acquisition_time_stamp", "<u4"), ("physiology_time_stamp", "<u4", 3)]
_USER = [("user_int", "<i4", 8), ("user_float", "<f4", 8)]
_ACQUISITION_HEADER = np.dtype([
    ("version", "<u2"), ("flags", "<u8"), ("measurement_uid", "<u4"), ("scan_counter", "<u4"), *_TIME_STAMPS,
    ("number_of_samples", "<u2"), ("available_channels", "<u2"), ("active_channels", "<u2"),
    ("channel_mask", "<u8", 16), ("discard_pre", "<u2"), ("discard_post", "<u2"), ("center_sample", "<u2"),
    ("encoding_space_ref", "<u2"), ("trajectory_dimensions", "<u2"), ("sample_time_us", "<f4"), *_ORIENTATION,
    ("kspace_encode_step_1", "<u2"), ("kspace_encode_step_2", "<u2"), *_COUNTERS, ("segment", "<u2"),
    ("user", "<u2", 8), *_USER])
_IMAGE_HEADER = np.dtype([
    ("version", "<u2"), ("data_type", "<u2"), ("flags", "<u8"), ("measurement_uid", "<u4"),
    ("matrix_size", "<u2", 3), ("field_of_view", "<f4", 3), ("channels", "<u2"), *_ORIENTATION, *_COUNTERS,
    *_TIME_STAMPS, ("image_type", "<u2"), ("image_index", "<u2"), ("image_series_index", "<u2"), *_USER,
    ("attribute_string_len", "<u4")])
_WAVEFORM_HEADER = np.dtype([
    ("version", "<u2"), ("flags", "<u8"), ("measurement_uid", "<u4"), ("scan_counter", "<u4"),
    ("time_stamp", "<u4"), ("number_of_samples", "<u2"), ("channels", "<u2"), ("sample_time_us", "<f4"),
    ("waveform_id", "<u2")], align=True)

_log = logging.getLogger(__name__)


class ServiceError(Exception):
    """The service has refused the scan or ended it, or cannot be reached."""


@dataclass(frozen=True, eq=False)
class Image:
    pixels: NDArray[Any]  # [y, x], or [channel, y, x] for several coils' sensitivities
    header: np.void  # the fields of MRD's image header, such as header["slice"]
    attributes: dict[str, str]  # several values are joined by commas

    @property
    def frame_number(self) -> int:
        """Frames count from 0, and dropped ones count too."""
        return int(self.attributes["FrameNumber"])

    @property
    def output(self) -> str | None:
        """The name of a protocol's further output; None for a frame's own image."""
        return self.attributes.get("Output")


@dataclass(frozen=True, eq=False)
class Waveform:
    samples: NDArray[np.uint32]  # [channel, sample]
    header: np.void


def mri_header(matrix: int | tuple[int, int], field_of_view_mm: float | tuple[float, float] = 300.0, *,
               trajectory: str = "radial", repetition_time_ms: float | None = None) -> str:
    """Returns the least XML header that an MRI scan needs. Pairs are (x, y)."""
    (x, y), (x_mm, y_mm) = np.broadcast_to(matrix, 2), np.broadcast_to(field_of_view_mm, 2)
    space = (f"<matrixSize><x>{x}</x><y>{y}</y><z>1</z></matrixSize>"
             f"<fieldOfView_mm><x>{x_mm}</x><y>{y_mm}</y><z>1</z></fieldOfView_mm>")
    timing = f"<sequenceParameters><TR>{repetition_time_ms}</TR></sequenceParameters>"
    return ('<?xml version="1.0"?><ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">'
            "<experimentalConditions><H1resonanceFrequency_Hz>0</H1resonanceFrequency_Hz>"
            f"</experimentalConditions><encoding><encodedSpace>{space}</encodedSpace>"
            f"<reconSpace>{space}</reconSpace><encodingLimits/><trajectory>{trajectory}</trajectory>"
            f"</encoding>{timing if repetition_time_ms else ''}</ismrmrdHeader>")


def _text(kind: int, text: str) -> bytes:
    return struct.pack("<HI", kind, len(text.encode())) + text.encode()


def _header(layout: np.dtype[Any], **fields: ArrayLike) -> bytes:
    header = np.zeros((), layout)
    header["version"] = 1
    for name, value in fields.items():
        header[name] = value
        if header[name].dtype.kind == "u" and np.any(header[name] != value):
            raise ValueError(f"{name} cannot be {value!r} in an MRD header")
    return header.tobytes()


def _array(name: str, values: ArrayLike, dtype: str | None, *axes: str) -> NDArray[Any]:
    array = np.asarray(values, dtype)
    if array.ndim != len(axes) or array.size == 0:
        raise ValueError(f"{name} must be [{', '.join(axes)}], but has the shape {array.shape}")
    return array


def _format_attributes(attributes: Mapping[str, object]) -> bytes:
    root = ElementTree.Element("ismrmrdMeta")
    for name, value in attributes.items():
        meta = ElementTree.SubElement(root, "meta")
        ElementTree.SubElement(meta, "name").text = name
        ElementTree.SubElement(meta, "value").text = str(value)
    return ElementTree.tostring(root) if attributes else b""


def _parse_attributes(xml: bytes) -> dict[str, str]:
    metas = ElementTree.fromstring(xml.rstrip(b"\0")).findall("meta") if xml else []
    return {meta.findtext("name", ""): ",".join(value.text or "" for value in meta.findall("value"))
            for meta in metas}


def _parse(message: memoryview) -> Image | Waveform | str | None:
    """None stands for a close."""
    kind, = struct.unpack_from("<H", message)
    if kind == _CLOSE:
        return None
    if kind == _TEXT:
        return bytes(message[6:]).rstrip(b"\0").decode(errors="replace")
    if kind == _WAVEFORM:
        header = np.frombuffer(message, _WAVEFORM_HEADER, 1, 2).copy()[0]
        samples = np.frombuffer(message, "<u4", offset=2 + _WAVEFORM_HEADER.itemsize)
        return Waveform(samples.reshape(header["channels"], header["number_of_samples"]).copy(), header)
    if kind != _IMAGE:
        raise ServiceError(f"a reply has the unknown id {kind}; check the endpoint")
    header = np.frombuffer(message, _IMAGE_HEADER, 1, 2).copy()[0]
    start = 2 + _IMAGE_HEADER.itemsize + 8
    end = start + int(header["attribute_string_len"])
    width, height, _ = header["matrix_size"]
    pixels = np.frombuffer(message, _PIXELS[header["data_type"]], offset=end)
    shape = (height, width) if header["channels"] == 1 else (header["channels"], height, width)
    return Image(pixels.reshape(shape).copy(), header, _parse_attributes(bytes(message[start:end])))


_Self = TypeVar("_Self", bound="_Connection")


class _Connection:
    def __init__(self, kind: int, endpoint: str, keys: str | PathLike[str] | None, timeout_s: float) -> None:
        self._kind = kind
        self._endpoint = endpoint
        self._keys = None if keys is None else json.loads(Path(keys).read_text())
        self._timeout_s = timeout_s
        self._connect()

    def _connect(self) -> None:
        self._context = zmq.Context()
        self._socket = self._context.socket(self._kind)
        self._events = self._socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        try:
            self._shake_hands()
        except BaseException:
            self._disconnect()
            raise

    def _shake_hands(self) -> None:
        if self._keys is not None:
            self._socket.curve_serverkey = self._keys["service_key"].encode()
            self._socket.curve_publickey = self._keys["public_key"].encode()
            self._socket.curve_secretkey = self._keys["secret_key"].encode()
        if self._kind == zmq.SUB:
            self._socket.setsockopt(zmq.SUBSCRIBE, b"")
        self._socket.ipv6 = self._endpoint.startswith("tcp://[")
        self._socket.connect(self._endpoint)
        if not self._events.poll(2000):
            raise ServiceError(f"no service answers at {self._endpoint}; start `tactus serve`")
        if struct.unpack_from("=H", self._events.recv_multipart()[0])[0] != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            raise ServiceError(f"{self._endpoint} refuses the connection; check the endpoint and the keys")

    def _wait(self, wanted: int, timeout_s: float) -> int:
        """Returns those of the wanted poll events that hold; none once the time is up."""
        poller = zmq.Poller()
        poller.register(self._socket, wanted)
        poller.register(self._events, zmq.POLLIN)
        ready = dict(poller.poll(round(1000 * max(0, timeout_s))))
        if self._events in ready and not self._socket.poll(0):
            raise ServiceError(f"the service at {self._endpoint} has gone; see its log")
        return int(self._socket.poll(0, wanted))

    def _read(self) -> Image | Waveform | str | None:
        return _parse(self._socket.recv(copy=False).buffer)

    def _disconnect(self) -> None:
        if not self._socket.closed:
            self._socket.disable_monitor()
            self._events.close(linger=0)
            self._socket.close(linger=200)
            self._context.term()

    def close(self) -> None:
        self._disconnect()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Client(_Connection):
    """Sends one scan at a time, from one thread. `keys` is a client's file of `tactus keys`."""

    def __init__(self, endpoint: str = "tcp://127.0.0.1:5555", *, keys: str | PathLike[str] | None = None,
                 timeout_s: float = 60.0) -> None:
        super().__init__(zmq.DEALER, endpoint, keys, timeout_s)
        self._images: list[Image] = []
        self._frames: dict[int, int] = {}  # of each slice
        self._is_open = False
        self._is_closing = False
        self._has_failed = False

    def start(self, protocol: str | None = None, settings: Mapping[str, Setting] | None = None, *,
              header: str | None = None, name: str | None = None) -> None:
        """MRI needs a `header`, such as mri_header(). Without a protocol, the service goes by the data."""
        if self._is_open:
            raise RuntimeError("a scan is under way; call finish() first")
        if self._has_failed:  # nothing of that scan may be taken for this one's
            self._disconnect()
            self._connect()
            self._has_failed = False
        self._images, self._frames, self._is_open, self._is_closing = [], {}, True, False
        given = {"protocol": protocol, "name": name, "set": dict(settings or {})}
        self._configure({key: value for key, value in given.items() if value is not None or key == "protocol"})
        if header is not None:
            self._send(_text(_HEADER, header))

    def change_settings(self, settings: Mapping[str, Setting]) -> None:
        """The settings hold from the next frame on."""
        self._configure({"set": dict(settings)})

    def send_kspace(self, data: ArrayLike, trajectory: ArrayLike | None = None, *,
                    lines: Sequence[int] | None = None, slice_index: int = 0, time_stamp: int = 0) -> None:
        """Sends one frame, as data[readout, coil, sample].

        It is placed by trajectory[readout, sample, (x, y)], or else it is Cartesian and `lines` numbers its
        readouts, by default from 0. Time stamps count 2.5 ms, or the setting tick_ms.
        """
        readouts = _array("data", data, "<c8", "readout", "coil", "sample")
        count, _, samples = readouts.shape
        positions = np.zeros((count, samples, 0), "<f4")
        if trajectory is not None:
            positions = np.asarray(trajectory, "<f4")
            if positions.shape != (count, samples, 2):
                raise ValueError(f"the trajectory must be {(count, samples, 2)}, but is {positions.shape}")
        if lines is not None and len(lines) != count:
            raise ValueError(f"{count} readouts need as many lines, not {len(lines)}")
        frame = self._frames.get(slice_index, 0)
        self._send(b"".join(
            self._readout(readouts[index], positions[index], flags=_LAST_IN_SLICE * (index == count - 1),
                          kspace_encode_step_1=index if lines is None else lines[index], slice=slice_index,
                          repetition=frame % 65536, acquisition_time_stamp=time_stamp)
            for index in range(count)))
        self._frames[slice_index] = frame + 1

    def send_noise(self, data: ArrayLike) -> None:
        """Sends noise scans, as data[readout, coil, sample], before the first frame."""
        for readout in _array("data", data, "<c8", "readout", "coil", "sample"):
            self._send(self._readout(readout, np.zeros((0, 0), "<f4"), flags=_NOISE))

    def send_frame(self, pixels: ArrayLike, key: Literal["dark", "flat"] | None = None, *,
                   pixel_spacing_mm: float = 0.0, time_stamp: int = 0, number: int = 0,
                   attributes: Mapping[str, object] | None = None) -> None:
        """Sends one X-ray frame, as pixels[y, x]. All but unsigned pixels of up to 16 bits go as floats.

        `number` is the image's place in its run, from 0, by which tomography tells where views are lost.
        """
        frame = _array("pixels", pixels, None, "y", "x")
        if np.iscomplexobj(frame):
            raise ValueError("an X-ray frame cannot be complex; send MRI data with send_kspace()")
        data_type = 1 if np.can_cast(frame.dtype, np.uint16) else 5
        height, width = frame.shape
        xml = _format_attributes({**(attributes or {}), **({"ImageKey": key} if key else {})})
        header = _header(_IMAGE_HEADER, data_type=data_type, matrix_size=(width, height, 1), channels=1,
                         field_of_view=(width * pixel_spacing_mm, height * pixel_spacing_mm, 0), image_type=1,
                         acquisition_time_stamp=time_stamp, repetition=number % 65536, attribute_string_len=len(xml))
        self._send(b"".join([struct.pack("<H", _IMAGE), header, struct.pack("<Q", len(xml)), xml,
                             np.ascontiguousarray(frame, _PIXELS[data_type]).data]))

    def send_waveform(self, samples: ArrayLike, sample_time_us: float, time_stamp: int, *,
                      waveform_id: int = 0) -> None:
        """Sends samples[channel, sample]. Waveform 0 is the ECG, whose last channel marks the triggers."""
        values = _array("samples", samples, "<u4", "channel", "sample")
        header = _header(_WAVEFORM_HEADER, time_stamp=time_stamp, channels=len(values),
                         number_of_samples=values.shape[1], sample_time_us=sample_time_us,
                         waveform_id=waveform_id)
        self._send(struct.pack("<H", _WAVEFORM) + header + values.tobytes())

    def receive(self, timeout_s: float | None = None) -> Image:
        """Returns the next image. Raises TimeoutError if none comes, and the scan goes on."""
        end = time.monotonic() + (self._timeout_s if timeout_s is None else timeout_s)
        while not self._images:
            self._check_open()
            self._await_reply(end - time.monotonic())
        return self._images.pop(0)

    def finish(self) -> list[Image]:
        """Ends the scan, and returns the images that receive() has not."""
        if not self._is_closing:
            self._send(struct.pack("<H", _CLOSE))
            self._is_closing = True
        while self._is_open:
            self._await_reply(self._timeout_s)
        images, self._images = self._images, []
        return images

    def close(self) -> None:
        if self._is_open and not self._is_closing and self._socket.poll(0, zmq.POLLOUT):
            self._socket.send(struct.pack("<H", _CLOSE))
        self._is_open = False
        super().close()

    @staticmethod
    def _readout(data: NDArray[Any], positions: NDArray[Any], **fields: ArrayLike) -> bytes:
        coils, samples = data.shape
        header = _header(_ACQUISITION_HEADER, number_of_samples=samples, available_channels=coils,
                         active_channels=coils, center_sample=samples // 2, sample_time_us=2.5,
                         trajectory_dimensions=positions.shape[1], read_dir=(1, 0, 0), phase_dir=(0, 1, 0),
                         slice_dir=(0, 0, 1), **fields)
        return struct.pack("<H", _ACQUISITION) + header + positions.tobytes() + data.tobytes()

    def _configure(self, configuration: Mapping[str, object]) -> None:
        self._send(_text(_CONFIGURATION, json.dumps(configuration, default=lambda value: value.tolist())))

    def _check_open(self) -> None:
        if not self._is_open:
            raise RuntimeError("no scan is under way; call start() first")

    def _send(self, message: bytes) -> None:
        """Takes the replies meanwhile: a service that cannot get rid of them stops reading."""
        self._check_open()
        while (ready := self._wait(zmq.POLLIN | zmq.POLLOUT, self._timeout_s)) & zmq.POLLIN:
            self._take_reply()
        if not ready:
            raise TimeoutError(f"the service has taken nothing for {self._timeout_s:g} s")
        self._socket.send(message, copy=False)

    def _await_reply(self, timeout_s: float) -> None:
        if not self._wait(zmq.POLLIN, timeout_s):
            raise TimeoutError("no image has come in time")
        self._take_reply()

    def _take_reply(self) -> None:
        reply = self._read()
        if isinstance(reply, Image):
            self._images.append(reply)
        elif isinstance(reply, str) and reply.startswith("ERROR "):
            self._is_open, self._has_failed = False, True
            raise ServiceError(reply.removeprefix("ERROR "))
        elif isinstance(reply, str):
            _log.log(logging.WARNING if reply.startswith("WARNING ") else logging.INFO, "%s", reply)
        elif reply is None:
            self._is_open = False
            if not self._is_closing:
                raise ServiceError("the service has ended the scan early; see its log")


class Subscriber(_Connection):
    """Receives the images and waveforms of all scans, from now on. A slow subscriber misses some."""

    def __init__(self, endpoint: str = "tcp://127.0.0.1:5556", *, keys: str | PathLike[str] | None = None,
                 timeout_s: float = 60.0) -> None:
        super().__init__(zmq.SUB, endpoint, keys, timeout_s)

    def receive(self, timeout_s: float | None = None) -> Image | Waveform:
        end = time.monotonic() + (self._timeout_s if timeout_s is None else timeout_s)
        while self._wait(zmq.POLLIN, end - time.monotonic()):
            if isinstance(reply := self._read(), (Image, Waveform)):
                return reply
        raise TimeoutError("nothing has been published in time")

    def __iter__(self) -> Iterator[Image | Waveform]:
        while True:
            try:
                yield self.receive()
            except TimeoutError:
                continue
