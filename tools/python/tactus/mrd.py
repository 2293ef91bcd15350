"""MRD version 1 messages, to and from bytes. See docs/wire-protocol.md."""
from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any, Callable, Mapping, Union
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import Error, UsageError

CONFIGURATION, HEADER, TEXT = 2, 3, 5
_CLOSE, _ACQUISITION, _IMAGE, _WAVEFORM = 4, 1008, 1022, 1026
CLOSE_MESSAGE = struct.pack("<H", _CLOSE)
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

    @property
    def units(self) -> str | None:
        """The units of a measured quantity, such as "cm/s" or "K"; None for other images."""
        return self.attributes.get("Units")


@dataclass(frozen=True, eq=False)
class Waveform:
    samples: NDArray[np.uint32]  # [channel, sample]
    header: np.void


@dataclass(frozen=True, eq=False)
class Plane:
    """Where a slice lies, in patient coordinates (LPS). The image's rows run along `read_dir`."""
    position_mm: ArrayLike = (0, 0, 0)
    read_dir: ArrayLike = (1, 0, 0)
    phase_dir: ArrayLike = (0, 1, 0)
    slice_dir: ArrayLike | None = None  # By default, it is read_dir x phase_dir.

    def header_fields(self) -> dict[str, ArrayLike]:
        position, read, phase = (np.asarray(one, float) for one in (self.position_mm, self.read_dir, self.phase_dir))
        if not position.shape == read.shape == phase.shape == (3,) or not np.isfinite(position).all():
            raise UsageError("a plane's position and directions must have three finite numbers each")
        normal = np.cross(read, phase) if self.slice_dir is None else np.asarray(self.slice_dir, float)
        if normal.shape != (3,) or not np.allclose(np.inner([read, phase, normal], [read, phase, normal]), np.eye(3),
                                                   atol=0.01):
            raise UsageError("a plane's directions must be unit vectors at right angles")
        return {"position": position, "read_dir": read, "phase_dir": phase, "slice_dir": normal}


Reply = Union[Image, Waveform, str, None]  # None stands for a close.


def text_message(kind: int, text: str) -> bytes:
    return struct.pack("<HI", kind, len(text.encode())) + text.encode()


def frame_messages(data: NDArray[Any], trajectory: NDArray[Any] | None, *, lines: ArrayLike | None = None,
                   frame: int = 0, slice_index: int = 0, echo_index: int = 0, set_index: int = 0,
                   plane: Plane | None = None, time_stamp: int = 0) -> bytes:
    """Returns the readouts of data[readout, coil, sample], with trajectory[readout, sample, (x, y)]."""
    numbers = np.arange(len(data))
    return _readouts(data, trajectory, flags=_LAST_IN_SLICE * (numbers == numbers[-1]),
                     kspace_encode_step_1=numbers % 65536 if lines is None else lines, repetition=frame % 65536,
                     slice=slice_index, contrast=echo_index, set=set_index, acquisition_time_stamp=time_stamp,
                     **(plane or Plane()).header_fields())


def noise_messages(data: NDArray[Any]) -> bytes:
    return _readouts(data, None, flags=_NOISE, **Plane().header_fields())


def image_message(pixels: NDArray[Any], attributes: Mapping[str, object], *, pixel_spacing_mm: float = 0.0,
                  time_stamp: int = 0, number: int = 0) -> bytes:
    """All but unsigned pixels of up to 16 bits go as floats."""
    data_type = 1 if np.can_cast(pixels.dtype, np.uint16) else 5
    height, width = pixels.shape
    xml = _format_attributes(attributes)
    header = _fill(np.zeros((), _IMAGE_HEADER), data_type=data_type, matrix_size=(width, height, 1), channels=1,
                   field_of_view=(width * pixel_spacing_mm, height * pixel_spacing_mm, 0), image_type=1,
                   acquisition_time_stamp=time_stamp, repetition=number % 65536, attribute_string_len=len(xml))
    return b"".join([struct.pack("<H", _IMAGE), header.tobytes(), struct.pack("<Q", len(xml)), xml,
                     np.ascontiguousarray(pixels, _PIXELS[data_type]).data])


def waveform_message(samples: NDArray[Any], sample_time_us: float, time_stamp: int, waveform_id: int) -> bytes:
    header = _fill(np.zeros((), _WAVEFORM_HEADER), time_stamp=time_stamp, channels=len(samples),
                   number_of_samples=samples.shape[1], sample_time_us=sample_time_us, waveform_id=waveform_id)
    return struct.pack("<H", _WAVEFORM) + header.tobytes() + samples.tobytes()


def read_reply(read: Callable[[int], bytes | memoryview]) -> Reply:
    """Takes one message from `read`, which gives so many bytes. Raises EOFError if it gives fewer."""
    def take(dtype: str | np.dtype[Any], count: Any = 1) -> NDArray[Any]:
        size = np.dtype(dtype).itemsize * int(count)
        if len(content := read(size)) < size:
            raise EOFError("a message is cut short")
        return np.frombuffer(content, dtype).copy()

    kind = int(take("<u2")[0])
    if kind == _CLOSE:
        return None
    if kind == TEXT:
        return take("u1", take("<u4")[0]).tobytes().rstrip(b"\0").decode(errors="replace")
    if kind == _WAVEFORM:
        header = take(_WAVEFORM_HEADER)[0]
        channels, samples = int(header["channels"]), int(header["number_of_samples"])
        return Waveform(take("<u4", channels * samples).reshape(channels, samples), header)
    if kind != _IMAGE:
        raise Error(f"a reply has the unknown id {kind}")
    header = take(_IMAGE_HEADER)[0]
    attributes = _parse_attributes(take("u1", take("<u8")[0]).tobytes())
    (width, height, _), channels = header["matrix_size"].tolist(), int(header["channels"])
    pixels = take(_PIXELS[header["data_type"]], channels * height * width)
    return Image(pixels.reshape((height, width) if channels == 1 else (channels, height, width)), header, attributes)


def _fill(headers: NDArray[Any], **fields: ArrayLike) -> NDArray[Any]:
    headers["version"] = 1
    for name, value in fields.items():
        headers[name] = np.asarray(value)
        if headers[name].dtype.kind == "u" and np.any(headers[name] != np.asarray(value)):
            raise UsageError(f"{name} cannot be {value!r} in an MRD header")
    return headers


def _readouts(data: NDArray[Any], trajectory: NDArray[Any] | None, **fields: ArrayLike) -> bytes:
    count, coils, samples = data.shape
    axes = 0 if trajectory is None else 2
    messages = np.zeros(count, [("id", "<u2"), ("header", _ACQUISITION_HEADER), ("trajectory", "<f4", (samples, axes)),
                                ("data", "<c8", (coils, samples))])
    messages["id"] = _ACQUISITION
    _fill(messages["header"], number_of_samples=samples, available_channels=coils, active_channels=coils,
          center_sample=samples // 2, sample_time_us=2.5, trajectory_dimensions=axes, **fields)
    if trajectory is not None:
        messages["trajectory"] = trajectory
    messages["data"] = data
    return messages.tobytes()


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
