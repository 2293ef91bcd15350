"""Pulseq sequences, written by the specification, with the k-space that each is designed to have.

Areas and places are in cycles per field of view, as kx + i ky where they are complex. Times are in microseconds.
"""
import itertools

import numpy as np

N, FOV_M, THICKNESS_M = 32, 0.256, 0.005
PULSE_US = 100
GOLDEN_RAD = np.pi * (5 ** 0.5 - 1) / 2


def compressed(values):
    stored = []
    for step, run in itertools.groupby(np.round(np.diff(values, prepend=0), 9)):
        count = len(list(run))
        stored += [step] if count == 1 else [step, step, count - 2]
    return stored


class Sequence:
    """Each event is its id and its end. `adcs` collects the designed places of each ADC."""

    def __init__(self, minor=5, definitions=f"FOV {FOV_M} {FOV_M} {THICKNESS_M}\n"):
        self.minor, self.definitions, self.blocks, self.adcs, self.rows, self.ids = minor, definitions, [], [], {}, {}

    def row(self, section, *values):
        ids = self.ids.setdefault("[TRAP]" if section == "[GRADIENTS]" else section, {})
        text = " ".join(value if isinstance(value, str) else f"{value:.9g}" for value in values)
        if (section, text) not in ids:
            ids[section, text] = len(ids) + 1
            lead = "shape_id {}\n" if section == "[SHAPES]" else "{} "
            self.rows.setdefault(section, []).append(lead.format(len(ids)) + text)
        return ids[section, text]

    def shape(self, values):
        stored = compressed(values)
        stored = values if self.minor >= 4 and len(stored) >= len(values) else stored
        return self.row("[SHAPES]", f"num_samples {len(values)}\n" + "".join(f"{value:.9g}\n" for value in stored))

    def trapezoid(self, area, ramp=100, flat=200):
        return self.row("[TRAP]", area / FOV_M / (ramp + flat) * 1e6, ramp, flat, ramp, 0), 2 * ramp + flat

    def shaped(self, slopes, times=None, is_oversampled=False, ends=(0, 0)):
        """`slopes` are per microsecond."""
        peak = max(abs(np.array(slopes))) or 1
        hz_per_m = 1e6 / FOV_M
        shape = self.shape(np.divide(slopes, peak))
        time = self.shape(np.divide(times, 10)) if times else -is_oversampled
        middle = [*np.multiply(ends, hz_per_m), shape, time] if self.minor >= 5 else [shape, time][:self.minor // 2]
        end = times[-1] if times else 5 * (len(slopes) + 1) if is_oversampled else 10 * len(slopes)
        return self.row("[GRADIENTS]", peak * hz_per_m, *middle, 0), end

    def pulse(self, degrees, use, phase=0, hz=0):
        """A rectangle, whose `phase` holds at its centre."""
        shapes = [self.shape(np.ones(PULSE_US)), self.shape(np.zeros(PULSE_US))] + [0] * (self.minor >= 4)
        phase -= np.pi * hz * PULSE_US * 1e-6
        rest = [PULSE_US / 2, 100, 0, 0, hz, phase, use] if self.minor >= 5 else [100, hz, phase]
        return self.row("[RF]", degrees / 360 / PULSE_US * 1e6, *shapes, *rest), 100 + PULSE_US

    def adc(self, k, dwell=10, delay=100, phase=0, modulation=None):
        self.adcs.append(np.asarray(k, complex))
        rest = [0, 0, 0, phase, 0 if modulation is None else self.shape(modulation)] if self.minor >= 5 else [0, phase]
        return self.row("[ADC]", len(k), 1000 * dwell, delay, *rest), delay + len(k) * dwell

    def block(self, rf=(0, 0), x=(0, 0), y=(0, 0), z=(0, 0), adc=(0, 0), wait=0, turn=None, increase=None, **labels):
        objects = [(1, self.row("extension LABELSET 1", value, name)) for name, value in labels.items()]
        if increase:
            objects.append((2, self.row("extension LABELINC 2", 1, increase)))
        if turn is not None:
            objects.append((3, self.row("extension ROTATIONS 3", np.cos(turn / 2), 0, 0, np.sin(turn / 2))))
        link = 0
        for kind, number in objects:
            link = self.row("[EXTENSIONS]", kind, number, link)
        ids, ends = zip(rf, x, y, z, adc)
        time = -(-max(wait, *ends) // 10) if self.minor >= 4 else wait and self.row("[DELAYS]", wait)
        self.blocks.append([time, *ids, link][:7 if self.minor >= 3 else 6])

    def excite(self, phase=0, offset_m=0, degrees=30, **labels):
        hz_per_m = 1e6 / PULSE_US / THICKNESS_M
        area = hz_per_m * FOV_M * (100 + PULSE_US) * 1e-6
        pulse = self.pulse(degrees, "e", phase, hz_per_m * offset_m)
        self.block(pulse, z=self.trapezoid(area, flat=PULSE_US), **labels)
        self.block(z=self.trapezoid(-area / 2))

    def move(self, k, **more):
        self.block(x=self.trapezoid(k.real), y=self.trapezoid(k.imag), **more)

    def read(self, centre, along=1, samples=2 * N, turn=None, **adc):
        """Crosses k-space on a flat top. It begins at centre - along * HALF_READ, and ends as far beyond."""
        x, y = (self.trapezoid(part * 2 * HALF_READ, flat=640) for part in (along.real, along.imag))
        k = centre + along * np.exp(1j * (turn or 0)) * N * ((np.arange(samples) + 0.5) / samples - 0.5)
        self.block(x=x, y=y, adc=self.adc(k, 640 / samples, **adc), turn=turn)

    def text(self):
        rasters = "AdcRasterTime 1e-07\nBlockDurationRaster 1e-05\nGradientRasterTime 1e-05\n" \
                  "RadiofrequencyRasterTime 1e-06\n"
        blocks = [" ".join(f"{value:3.0f}" for value in [number + 1, *row]) for number, row in enumerate(self.blocks)]
        sections = {"[BLOCKS]": blocks, **dict(sorted(self.rows.items(), key=lambda item: item[0] == "[SHAPES]"))}
        return (f"# Pulseq sequence file\n\n[VERSION]\nmajor 1\nminor {self.minor}\nrevision 0\n\n[DEFINITIONS]\n"
                + rasters * (self.minor >= 4) + self.definitions
                + "".join(f"\n# A comment\n{name}\n" + "\n".join(rows) + "\n" for name, rows in sections.items()))


HALF_READ = N * (640 + 100) / 640 / 2
LINES = range(-N // 2, N // 2)


def line(sequence, number, echoes=1, across=1j, excitation=None, **read):
    """One excitation, with bipolar echoes."""
    along = 1j / across if across == 1j else 1j
    sequence.excite(**excitation or {})
    sequence.move(number * across - along * HALF_READ)
    for echo in range(echoes):
        sequence.read(number * across, along * (-1) ** echo, **read)
    sequence.block(x=sequence.trapezoid(40), wait=1000)
    return sequence


def gradient_echo(sequence, lines=LINES, **more):
    for number in lines:
        line(sequence, number, **more)
    return sequence


def radial(sequence, angles, rotates=False, bipolar=None, **labels):
    """`bipolar` has the areas of a flow encoding by axis."""
    for angle in angles:
        turn, along = (angle, 1 + 0j) if rotates else (None, np.exp(1j * angle))
        sequence.excite(**labels)
        for sign in (1, -1) if bipolar else ():
            sequence.block(**{axis: sequence.trapezoid(sign * area) for axis, area in bipolar.items()})
        sequence.move(-along * HALF_READ, turn=turn)
        sequence.read(0, along, turn=turn)
    return sequence


def epi(sequence, navigators=0, is_one_adc=False, lines=LINES, **labels):
    """It samples the ramps. Trapezoids of 100 + 200 + 100 microseconds pass 34 cycles, with blips between them."""
    def places(times):
        area = np.select([times < 100, times < 300], [times ** 2 / 200, times - 50], 300 - (400 - times) ** 2 / 200)
        return 34 * (area / 300 - 0.5)

    sequence.excite()
    sequence.move(-17 + 0j, **labels)
    signs = (-1) ** np.arange(navigators + len(lines))
    for sign in signs[:navigators]:
        sequence.block(x=sequence.trapezoid(34 * sign), adc=sequence.adc(sign * places(22 + 4 * np.arange(90)), 4, 20))
    sequence.move(1j * lines[0], **dict.fromkeys(labels, 0))
    if is_one_adc:
        times = [time + 400 * i for i in range(len(lines)) for time in (100, 300)]
        x = sequence.shaped([0, *np.repeat(signs, 2) * 34 / 300, 0], [0, *times, 400 * len(lines)])
        blips = [400 * i + time for i in range(1, len(lines)) for time in (-20, 0, 20)]
        y = sequence.shaped([0, 1 / 20, 0] * (len(lines) - 1), blips)
        echo, time = np.divmod(2 + 4 * np.arange(100 * len(lines)), 400)
        blip = (np.maximum(time - 380, 0) ** 2 * (echo < echo[-1]) - np.maximum(20 - time, 0) ** 2 * (echo > 0)) / 800
        sequence.block(x=x, y=y, adc=sequence.adc(signs[echo] * places(time) + 1j * (lines[0] + echo + blip), 4, 0))
        return sequence
    for sign, number in zip(signs[navigators:], lines):
        k = sign * places(22 + 4 * np.arange(90)) + 1j * number
        sequence.block(x=sequence.trapezoid(34 * sign), adc=sequence.adc(k, 4, 20))
        sequence.move(1j)
    return sequence


def spiral(sequence, shots=8, is_oversampled=False, steps=400, turns=None):
    """Its radius grows with the square of the time. `turns` are the shots' angles, in circles."""
    def place(times):
        share = (times / (10 * steps)) ** 2
        return N / 2 * share * np.exp(1j * np.pi * N / shots * share)

    def slope(times):
        return (place(times + 1e-3) - place(times - 1e-3)) / 2e-3

    times = np.arange(5, 10 * steps, 5 if is_oversampled else 10)
    for turn in np.exp(2j * np.pi * np.array(turns or np.arange(shots) / shots)):
        x, y = (sequence.shaped(part(turn * slope(times)), None, is_oversampled, (0, part(turn * slope(10 * steps))))
                for part in (np.real, np.imag))
        sequence.excite()
        sequence.block(x=x, y=y, adc=sequence.adc(turn * place(4 + 8 * np.arange(steps * 10 // 8)), 8, 0))
    return sequence


def turbo_spin_echo(sequence, echoes=4):
    """Crushers flank its refocusing pulses, and a pulse that saturates fat comes first."""
    for shot in range(N // echoes):
        sequence.block(sequence.pulse(110, "s", hz=-420), x=sequence.trapezoid(50))
        sequence.excite(np.pi / 2)
        sequence.move(HALF_READ + 0j)
        for number in LINES[shot::N // echoes]:
            sequence.block(z=sequence.trapezoid(200))
            sequence.block(sequence.pulse(160, "r"))
            sequence.move(1j * number, z=sequence.trapezoid(200))
            sequence.read(1j * number)
            sequence.move(-1j * number)
    return sequence
