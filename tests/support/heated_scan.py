"""A textured body that is heated in one place while the field drifts, as k-space by direct sums."""
import dataclasses

import numpy as np
from scipy.ndimage import gaussian_filter

import mri_scan
from mri_scan import FOV_MM, LAST_IN_SLICE, Readout

RAMP = tuple(np.interp(range(40), [9, 28, 39], [0, 1, 0.6]))


@dataclasses.dataclass
class HeatedScan:
    """Places are in fields of view, from the centre. `heating` is each frame's share of the peak."""
    trajectory: str = "cartesian"
    size: int = 48
    readouts: int = 15  # spokes or arms
    acceleration: int = 1
    coils: int = 6
    heating: tuple = RAMP
    peak_k: float = 30
    place: tuple = (0.125, -0.125)
    width: float = 0.05
    te_ms: float = 20
    hertz: float = 123.2e6
    drift_rad: float = 2
    noise: float = 0.05
    period_s: float = 0.5
    seed: int = 0

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        self.axis = (np.arange(self.size) - self.size // 2) / self.size
        x, y = self.x, self.y = np.meshgrid(self.axis, self.axis)
        texture = gaussian_filter(self.random.normal(size=x.shape), 1.2)
        outline, hole = np.hypot(x / 0.42, y / 0.36), np.hypot(x + 0.2, y - 0.08) / 0.07
        self.body = gaussian_filter((outline < 1) * (hole > 1) * np.exp(0.25 * texture / texture.std()), 0.6)
        self.tissue, self.air = (outline < 0.95) & (hole > 1.3), outline > 1.2
        away = x + 1j * y - 0.6 * np.exp(2j * np.pi * (np.arange(self.coils) + 0.2) / self.coils)[:, None, None]
        self.sensitivities = np.exp(1j * np.angle(away) + 6j * self.random.random((self.coils, 1, 1))) / (
            0.1 + abs(away) ** 2)
        self.distance = np.hypot(x - self.place[0], y - self.place[1])
        self.kelvin = self.peak_k * np.multiply.outer(self.heating, np.exp(-0.5 * (self.distance / self.width) ** 2))
        self.centre = np.unravel_index(self.distance.argmin(), x.shape)

    def positions(self, number):
        """They are kx + i ky, as [readout, sample]."""
        line, turns = np.arange(-self.size, self.size) / 2, np.arange(self.readouts)[:, None] / self.readouts
        if self.trajectory == "cartesian":
            return line + 1j * (np.arange(number % self.acceleration, self.size, self.acceleration)[:, None]
                                - self.size // 2)
        turns = turns + number % 5 / 5 / self.readouts
        if self.trajectory == "radial":
            return line * np.exp(2j * np.pi * turns)
        along = np.linspace(0, 1, 6 * self.size) ** 0.7
        return self.size / 2 * along * np.exp(2j * np.pi * (self.size / 4 / self.readouts * along + turns))

    def image(self, number, te_ms):
        drift = self.drift_rad * number / len(self.heating) * (1 - self.x + 1.5 * self.y)
        shift = -2 * np.pi * 0.01e-6 * self.hertz * te_ms / 1000 * self.kelvin[number]
        return self.body * np.exp(1j * (3 * self.y - 6 * self.x ** 2 + drift + shift))

    def frame(self, number, te_ms=None, factor=1, **fields):
        """`factor` multiplies the image."""
        images, k = factor * self.image(number, te_ms or self.te_ms) * self.sensitivities, self.positions(number)

        def waves(frequencies):
            return np.exp(-2j * np.pi * np.multiply.outer(frequencies, self.axis)).astype("c8")

        if self.trajectory == "cartesian":
            data = waves(k[:, 0].imag) @ images @ waves(k[0].real).T
        else:
            data = np.einsum("crsx,rsx->crs", waves(k.imag) @ images[:, None].astype("c8"), waves(k.real))
        data = data + self.noise * np.sqrt(np.mean(abs(data) ** 2) / 2) * (
            self.random.normal(size=(*data.shape, 2)) @ [1, 1j])
        fields = {"repetition": number, "center_sample": 0 if self.trajectory == "spiral" else self.size,
                  "acquisition_time_stamp": 1000 + round(number * self.period_s / 0.0025), **fields}
        lines = (k[:, 0].imag + self.size // 2 if self.trajectory == "cartesian" else np.arange(len(k))).astype(int)
        return [Readout(data[:, row], k[row], {"flags": LAST_IN_SLICE * (row == len(k) - 1),
                                               "kspace_encode_step_1": line, **fields})
                for row, line in enumerate(lines)]

    def frames(self):
        return [self.frame(number) for number in range(len(self.heating))]

    def header(self, echo_times_ms=None):
        n, wide = self.size, 2 if self.trajectory == "cartesian" else 1
        limits = f"<minimum>0</minimum><maximum>{n - 1}</maximum><center>{n // 2}</center>"
        xml = mri_scan.header(self.trajectory, (wide * n, n, 1), (wide * FOV_MM, FOV_MM), (n, n, 1),
                              f"<kspace_encoding_step_1>{limits}</kspace_encoding_step_1>" * (wide == 2))
        echoes = "".join(f"<TE>{ms}</TE>" for ms in ([self.te_ms] if echo_times_ms is None else echo_times_ms))
        return xml.replace("<encoding>", (
            f"<experimentalConditions><H1resonanceFrequency_Hz>{self.hertz:.0f}</H1resonanceFrequency_Hz>"
            f"</experimentalConditions><sequenceParameters>{echoes}</sequenceParameters><encoding>"))

    def write(self, path, frames=None, xml=None):
        readouts = [readout for frame in frames or self.frames() for readout in frame]
        unit = None if self.trajectory == "cartesian" else 1 / self.size
        return mri_scan.write(path, xml or self.header(), readouts, unit)
