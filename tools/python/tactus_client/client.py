"""Sends scans to the service, and receives their images."""
from __future__ import annotations

import json
import logging
import time
from os import PathLike
from typing import Any, Literal, Mapping, Sequence, Union

import numpy as np
import zmq
from numpy.typing import ArrayLike, NDArray

from tactus import mrd
from tactus.carm import CArm
from tactus.mrd import Image, Plane

from .connection import Connection, ServiceError

Setting = Union[str, bool, float, Sequence[float]]

_log = logging.getLogger("tactus_client")


def _array(name: str, values: ArrayLike, dtype: str | None, *axes: str) -> NDArray[Any]:
    array = np.asarray(values, dtype)
    if array.ndim != len(axes) or array.size == 0:
        raise ValueError(f"{name} must be [{', '.join(axes)}], but has the shape {array.shape}")
    return array


class Client(Connection):
    """Sends one scan at a time, from one thread. `keys` is a client's file of `tactus keys`."""

    def __init__(self, endpoint: str = "tcp://127.0.0.1:5555", *, keys: str | PathLike[str] | None = None,
                 timeout_s: float = 60.0) -> None:
        super().__init__(zmq.DEALER, endpoint, keys, timeout_s)
        self._images: list[Image] = []
        self._frames: dict[tuple[int, int, int], int] = {}  # of each slice, echo and set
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
            self._send(mrd.text_message(mrd.HEADER, header))

    def change_settings(self, settings: Mapping[str, Setting]) -> None:
        """The settings hold from the next frame on."""
        self._configure({"set": dict(settings)})

    def send_kspace(self, data: ArrayLike, trajectory: ArrayLike | None = None, *,
                    lines: Sequence[int] | None = None, slice_index: int = 0, echo_index: int = 0, set_index: int = 0,
                    plane: Plane | None = None, time_stamp: int = 0) -> None:
        """Sends one frame of one slice, echo and set, as data[readout, coil, sample].

        It is placed by trajectory[readout, sample, (x, y)], or else it is Cartesian and `lines` numbers its
        readouts, by default from 0. The plane is transverse by default, and may move from frame to frame. Time stamps
        count 2.5 ms, or the setting tick_ms.
        """
        readouts = _array("data", data, "<c8", "readout", "coil", "sample")
        count, _, samples = readouts.shape
        positions = None if trajectory is None else np.asarray(trajectory, "<f4")
        if positions is not None and positions.shape != (count, samples, 2):
            raise ValueError(f"the trajectory must be {(count, samples, 2)}, but is {positions.shape}")
        if lines is not None and len(lines) != count:
            raise ValueError(f"{count} readouts need as many lines, not {len(lines)}")
        series = slice_index, echo_index, set_index
        frame = self._frames.get(series, 0)
        self._send(mrd.frame_messages(readouts, positions, lines=lines, frame=frame, slice_index=slice_index,
                                      echo_index=echo_index, set_index=set_index, plane=plane, time_stamp=time_stamp))
        self._frames[series] = frame + 1

    def send_noise(self, data: ArrayLike) -> None:
        """Sends noise scans, as data[readout, coil, sample], before the first frame."""
        for readout in _array("data", data, "<c8", "readout", "coil", "sample"):
            self._send(mrd.noise_messages(readout[None]))

    def send_frame(self, pixels: ArrayLike, key: Literal["dark", "flat"] | None = None, *,
                   pixel_spacing_mm: float = 0.0, time_stamp: int = 0, number: int = 0, carm: CArm | None = None,
                   attributes: Mapping[str, object] | None = None) -> None:
        """Sends one X-ray frame, as pixels[y, x]. All but unsigned pixels of up to 16 bits go as floats.

        `number` is the image's place in its run, from 0, by which tomography tells where views are lost.
        """
        frame = _array("pixels", pixels, None, "y", "x")
        if np.iscomplexobj(frame):
            raise ValueError("an X-ray frame cannot be complex; send MRI data with send_kspace()")
        stated = {**(carm.attributes() if carm else {}), **(attributes or {}), **({"ImageKey": key} if key else {})}
        self._send(mrd.image_message(frame, stated, pixel_spacing_mm=pixel_spacing_mm, time_stamp=time_stamp,
                                     number=number))

    def send_waveform(self, samples: ArrayLike, sample_time_us: float, time_stamp: int, *,
                      waveform_id: int = 0) -> None:
        """Sends samples[channel, sample]. Waveform 0 is the ECG, whose last channel marks the triggers."""
        values = _array("samples", samples, "<u4", "channel", "sample")
        self._send(mrd.waveform_message(values, sample_time_us, time_stamp, waveform_id))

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
            self._send(mrd.CLOSE_MESSAGE)
            self._is_closing = True
        while self._is_open:
            self._await_reply(self._timeout_s)
        images, self._images = self._images, []
        return images

    def close(self) -> None:
        if self._is_open and not self._is_closing and self._socket.poll(0, zmq.POLLOUT):
            self._socket.send(mrd.CLOSE_MESSAGE)
        self._is_open = False
        super().close()

    def _configure(self, configuration: Mapping[str, object]) -> None:
        text = json.dumps(configuration, default=lambda value: value.tolist())
        self._send(mrd.text_message(mrd.CONFIGURATION, text))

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
