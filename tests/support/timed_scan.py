"""Cartesian scans with any time stamps, and the times that their outputs state."""
import datetime
import re
import struct

import h5py
import numpy as np
from PIL import Image, ImageSequence

import raw_files as raw

N, REVERSE, DAY_MS = raw.MATRIX, 1 << 21, 86_400_000
READOUT = raw.layout(
    340, version=("<u2", 0), flags=("<u8", 2), stamp=("<u4", 18), trigger=("<u4", 22), samples=("<u2", 34),
    channels=("<u2", 38), centre=("<u2", 172), line=("<u2", 242), slice=("<u2", 248), contrast=("<u2", 250),
    repetition=("<u2", 254), set=("<u2", 256))
SIEMENS = dict(vendor="SIEMENS")
NO_STAMPS = dict(stamp=lambda count, ticks: 0)


def tags(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items() if value is not None)


def scan(path, spacing=2.74, tick=2.5, start_ms=4e7, frames=4, starts=None, turns=1, counter="contrast", slices=1,
         train=N, pause=0, stamp=None, flags=0, trigger_ms=None, vendor=None, about="", more=(), settings=None,
         echo_train=None, **sequence):
    """Cartesian frames whose readouts lie `spacing` ms apart. In each frame, `turns` series take turns by readout,
    and `slices` follow each other. A `pause` follows every `train` lines. `stamp` maps (count, stamp) to another."""
    rows, shot_ms = [], train * turns * spacing + pause
    slice_ms = N // train * shot_ms
    for frame, start in enumerate(np.arange(frames) * slices * slice_ms if starts is None else starts):
        for plane, line, turn in np.ndindex(slices, N, turns):
            ms = start + plane * slice_ms + line // train * shot_ms + (line % train * turns + turn) * spacing
            ticks = int((start_ms + ms) % DAY_MS / tick) % 2**32
            head = raw.packed(READOUT, 1, raw.LAST_IN_SLICE * (line == N - 1) | flags * (line % 2),
                              stamp(len(rows), ticks) if stamp else ticks,
                              round(trigger_ms[frame] / tick) if trigger_ms else 0, N, 1, N // 2, line, plane, 0, frame)
            head[counter] += turn
            data = (1 + frame) * np.exp(-(np.arange(N) - N // 2) ** 2 / 4 - (line - N // 2) ** 2 / 4)
            rows.append(struct.pack("<H", 1008) + head.tobytes() + data.astype("<c8").tobytes())
    limits = tags(encodingLimits=tags(slice=tags(maximum=slices - 1)), echoTrainLength=echo_train)
    xml = raw.xml(tags(measurementInformation=about, acquisitionSystemInformation=tags(systemVendor=vendor),
                       sequenceParameters=tags(**sequence)))
    xml = xml.replace("radial</trajectory>", "cartesian</trajectory>" + limits)
    return raw.write_stream(path, [raw.configuration(set=settings or {}), raw.text(3, xml), *more, *rows, raw.CLOSE])


def attribute(path, name):
    with h5py.File(path) as file:
        texts = [text.decode() for text in file["dataset/image_0/attributes"]]
    return [float(re.search(f"<name>{name}</name><value>([^<]*)", text)[1]) for text in texts]


def dicom_times_ms(dicom):
    times = [datetime.datetime.strptime(frame.FrameContentSequence[0].FrameAcquisitionDateTime, "%Y%m%d%H%M%S.%f")
             for frame in dicom.PerFrameFunctionalGroupsSequence]
    return times[0], [(time - times[0]).total_seconds() * 1000 for time in times]


def delays_ms(path):
    return [frame.info["duration"] for frame in ImageSequence.Iterator(Image.open(path))]


def page_entries(path):
    return [dict(line.split("=") for line in page.tag_v2.get(270, "").encode("latin-1").decode().splitlines())
            for page in ImageSequence.Iterator(Image.open(path))]


def outputs(folder, kinds="h5 dcm gif tif"):
    return [f"-o{folder}/out.{kind}" for kind in kinds.split()]
