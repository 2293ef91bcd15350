"""A chest with a pulsating vessel, drawn on a finer grid than the image's so that partial volume is true."""
import dataclasses
import functools

import numpy as np
from scipy.ndimage import gaussian_filter

import mri_scan
from mri_scan import FOV_MM, LAST_IN_SLICE, Readout

TICK_MS = 0.1
CENTRE = np.array([0.1, -0.06])  # of the vessel, in fields of view


@dataclasses.dataclass
class FlowScan:
    """Places are in pixels from the image's centre, velocities in cm/s, and times in s."""
    matrix: int = 48
    radius: float = 3
    power: float = 2  # of the profile: 2 is a parabola, and infinity a plug
    blood: float = 2.5  # times as bright as the tissue around it
    motion: float = 1.5  # how far the vessel swings with breathing; it moves half as far with each beat
    vein: float = 0  # the steady velocity in a vessel one pixel away
    peak: float = 120
    steady: float = 0  # adds to the pulse
    venc: float = 150
    encodings: tuple = (0, 1)  # each set's share of the velocity
    background: tuple = (0.4, 0.8, -0.5)  # radians for each further set: at the centre, and across the image
    beats: tuple = (0.8,)  # their lengths, in turn
    start: float = 0.5  # within the first beat
    period: float = 0.035
    frames: int = 60
    coils: int = 8
    seed: int = 1
    finer: int = 4

    @functools.cached_property
    def grid(self):
        axis = (np.arange(self.matrix * self.finer) + 0.5) / self.finer - 0.5 - self.matrix // 2
        return np.meshgrid(axis, axis)

    @functools.cached_property
    def chest(self):
        x, y = (axis / self.matrix for axis in self.grid)
        texture = gaussian_filter(np.random.default_rng(self.seed).normal(size=x.shape), 1.5 * self.finer)
        outside = np.hypot(x / 0.45, y / 0.38)
        lung = np.hypot((x + 0.24) / 0.1, y / 0.2) < 1
        return (outside < 1) * (1 + 0.06 * texture / texture.std() + (outside > 0.92) - 0.9 * lung)

    @functools.cached_property
    def triggers(self):
        return np.cumsum([0, *self.beats * 40]) - self.start

    @property
    def times(self):
        """The middle of each frame."""
        return (np.arange(self.frames) + 0.5) * self.period

    def since_trigger(self, time):
        return time - self.triggers[np.searchsorted(self.triggers, time, "right") - 1]

    def velocity(self, time):
        """In the middle of the vessel."""
        pulse = np.sin(np.pi * np.clip((self.since_trigger(time) - 0.04) / 0.34, 0, 1)) ** 2
        return self.steady + self.peak * pulse

    def centre(self, time):
        swing = np.sin(2 * time) * np.array([0.6, 0.8]) + [0.5 * np.sin(np.pi * self.since_trigger(time) / 0.8) ** 2, 0]
        return self.matrix * CENTRE + self.motion * swing

    def mark(self, time=0.0, off=(0, 0)):
        return "{:.0f},{:.0f}".format(*self.centre(time) + self.matrix // 2 + off)

    def flow(self, time):
        """In ml/s."""
        area_cm2 = np.pi * (self.radius * FOV_MM / self.matrix / 10) ** 2
        return self.velocity(time) * area_cm2 / (1 + 2 / self.power)

    def stroke_volume(self, beat=1):
        start, end = self.triggers[beat:beat + 2]
        return self.flow(np.linspace(start, end, 1000, endpoint=False)).mean() * (end - start)

    def anatomy(self, time):
        """The magnitude and the velocity on the fine grid."""
        (x, y), (left, top) = self.grid, self.centre(time)
        magnitude, velocity = self.chest, 0
        vessels = [(0, self.velocity(time))] + [(2 * self.radius + 1, self.vein)] * bool(self.vein)
        for below, speed in vessels:
            distance = np.hypot(x - left, y - top - below)
            share = np.clip((self.radius - distance) * self.finer + 0.5, 0, 1)
            magnitude = magnitude + share * (self.blood - magnitude)
            profile = 1 - np.minimum(distance / self.radius, 1) ** self.power if self.power < np.inf else share
            velocity = velocity + speed * profile
        return magnitude, velocity

    def objects(self, time):
        x, y = (axis / self.matrix for axis in self.grid)
        magnitude, velocity = self.anatomy(time)
        eddy = self.background[0] + self.background[1] * x + self.background[2] * y
        return [magnitude * np.exp(1j * (1.5 * x + 2 * y * y + np.pi * share * velocity / self.venc + number * eddy))
                for number, share in enumerate(self.encodings)]

    def waves(self, k):
        return np.exp(-2j * np.pi * np.outer(k, self.grid[0][0]) / self.matrix).astype("c8")

    @functools.cached_property
    def sensitivities(self):
        x, y = (axis / self.matrix for axis in self.grid)
        away = x + 1j * y - 0.6 * np.exp(2j * np.pi * (np.arange(self.coils) + 0.3) / self.coils)[:, None, None]
        return (np.exp(-1j * np.angle(away)) / (abs(away) ** 2 + 0.1)).astype("c8")

    def readouts(self, spokes=None, triggered=True, edit=None, noise=0.05, frames=None, **fields):
        """All Cartesian lines, or so many spokes a set. `edit` may change a frame's objects."""
        rng, rows, size = np.random.default_rng(self.seed), [], self.matrix
        along = np.arange(-size, size) / 2
        lines = np.arange(size) - size // 2
        to_lines, to_samples = self.waves(lines), self.waves(along).T
        for frame in range(self.frames) if frames is None else frames:
            objects = self.objects(self.times[frame])
            seen = np.array(edit(objects) if edit else objects, "c8")[:, None] * self.sensitivities
            if spokes:
                angles = np.pi * (1 + spokes % 2) * (np.arange(spokes) + frame % 5 / 5) / spokes
                k = np.exp(1j * angles)[:, None] * along
                data = ((self.waves(k.imag) @ seen) * self.waves(k.real)).sum(-1).reshape(*seen.shape[:2], *k.shape)
            else:
                k, data = along + 1j * lines[:, None], to_lines @ seen @ to_samples
            data = data + noise * np.sqrt(np.mean(abs(data) ** 2) / 2) * (rng.normal(size=(*data.shape, 2)) @ [1, 1j])
            for line, number in np.ndindex(len(k), len(seen)):
                time = (frame + (line * len(seen) + number) / (len(k) * len(seen))) * self.period
                since = round(self.since_trigger(time) * 1000 / TICK_MS) if triggered else 0
                rows.append(Readout(data[number, :, line], k[line], {
                    "center_sample": size, "kspace_encode_step_1": line, "set": number, "repetition": frame,
                    "flags": LAST_IN_SLICE * (line == len(k) - 1), "physiology_time_stamp": (since, 0, 0),
                    "acquisition_time_stamp": 1000 + round(time * 1000 / TICK_MS), **fields}))
        return rows

    def write(self, path, spokes=None, numbers=None, more="", rows=None, **options):
        """`numbers` are the header's user parameters, and `more` its further elements."""
        size, numbers = self.matrix, {"VENC_0": self.venc} if numbers is None else numbers
        limits = "" if spokes else (f"<kspace_encoding_step_1><minimum>0</minimum><maximum>{size - 1}</maximum>"
                                    f"<center>{size // 2}</center></kspace_encoding_step_1>")
        limits += f"<set><minimum>0</minimum><maximum>{len(self.encodings) - 1}</maximum><center>0</center></set>"
        more += "<userParameters>" + "".join(
            f"<userParameterDouble><name>{name}</name><value>{value}</value></userParameterDouble>"
            for name, value in numbers.items()) + "</userParameters>"
        xml = mri_scan.header("radial" if spokes else "cartesian", (2 * size, size, 1), recon=(size, size, 1),
                              limits=limits).replace("</encoding>", "</encoding>" + more)
        return mri_scan.write(path, xml, rows or self.readouts(spokes, **options), 1 / size if spokes else None)
