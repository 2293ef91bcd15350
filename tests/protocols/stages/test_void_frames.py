"""Frames are held for want of radiation, and never for being dark."""
import numpy as np
import pytest

from xray_scenes import X, Y, anatomy, blurred, dicom, exchange, shown

OPEN_BEAM = 25000  # photons
FIELD = np.maximum(abs(X - 96), abs(Y - 96)) < 60


class Panel:
    """Two counts a photon. Its offset has a pattern of pixels, columns and amplifiers, and its gain a dome."""

    def __init__(self, folder, calibration, offset, seed=0, read_noise=3, unevenness=1):
        self.random = np.random.default_rng(seed)
        self.path, self.calibration, self.read_noise = folder / "run.h5", calibration, read_noise
        pattern = 0.04 * self.random.normal(size=X.shape) + 0.03 * self.random.normal(size=len(X)) + X // 48 % 2 * 0.1
        self.offset = offset * (1 + unevenness * pattern)
        self.gain = 2 * (1 - ((X - 90) ** 2 + (Y - 100) ** 2) / 2e5)

    def read(self, photons, late=0):
        noise = self.read_noise * self.random.normal(size=X.shape)
        return self.gain * (self.random.poisson(photons + 0 * X) + late) + self.offset + noise

    def hides(self, photons):
        """Whether an unknown offset's pattern outweighs their noise, which then takes two frames to tell."""
        return "darks" not in self.calibration and self.offset.std() > 1.5 * np.sqrt(photons)

    def show(self, frames):
        flats = [self.read(OPEN_BEAM) for _ in range(4)] if "flat" in self.calibration else None
        darks = [self.read(0) for _ in range(8)] if "darks" in self.calibration else None
        return shown(exchange(self.path, frames, flats, darks))


@pytest.fixture(params=[("darks, flat", 500), ("flat", 0), ("flat", 100), ("", 20), ("", 500)], ids=str)
def panel(request, tmp_path):
    return Panel(tmp_path, *request.param)


def likeness(image, truth, where=...):
    return np.corrcoef(blurred(image, 1.5)[where].ravel(), np.log(truth)[where].ravel())[0, 1]


@pytest.mark.parametrize("photons, field", [(40, 1), (300, FIELD)], ids=["open", "collimated"])
def test_a_thick_patient_is_shown_and_held_when_the_pedal_is_released(panel, photons, field):
    doses = [1, 0.8, 1, 1.2, 1] + [0] * 8 + [1, 0, 1, 1]
    images, held = panel.show([panel.read(dose * photons * anatomy() * field) for dose in doses])
    assert held == [dose == 0 for dose in doses]
    assert likeness(images[-1], anatomy(), FIELD) > 0.5


def test_blanks_are_held_through_an_afterglow(panel):
    scene = 4000 * anatomy()
    glow = [0.03 * np.exp(-frame / 1.5) + 0.005 * np.exp(-frame / 20) for frame in range(60)]
    blanks = [panel.read(0, share * scene) for share in glow]
    blanks[30] = 0 * X
    images, held = panel.show([panel.read(scene), panel.read(scene), *blanks, panel.read(scene)])
    assert held == [False] * 2 + [True] * 60 + [False]
    assert (images[2:-1] == images[1]).all()


@pytest.mark.parametrize("photons", [375 * anatomy(), 80 * anatomy(0, 0.02)], ids=["detail", "no detail"])
def test_a_blade_that_closes_over_the_open_beam_does_not_freeze_the_image(panel, photons):
    held = panel.show([panel.read(np.where(X < 24, edge, photons)) for edge in [OPEN_BEAM] * 3 + [2] * 5])[1]
    assert sum(held) <= panel.hides(80)


def test_an_iris_that_shuts_out_the_open_beam_holds_nothing(panel):
    scene = np.where(X < 45, OPEN_BEAM, 400 * anatomy())
    frames = [panel.read(scene * (np.hypot(X - 96, Y - 96) < radius)) for radius in [200] * 3 + [22] * 4]
    assert sum(panel.show(frames)[1]) <= panel.hides(400)


@pytest.mark.parametrize("photons", [300, 12000])
def test_alternating_doses_are_all_shown_with_darks(tmp_path, photons):
    panel = Panel(tmp_path, "darks, flat", 500)
    assert not any(panel.show([panel.read(dose * photons * anatomy()) for dose in [1, 0.05] * 4])[1])


@pytest.mark.parametrize("field", [1, FIELD], ids=["open", "collimated"])
@pytest.mark.parametrize("offset, read_noise", [(30, 7), (100, 12), (500, 28)])
def test_read_noise_on_an_unknown_offset_does_not_end_the_hold(tmp_path, offset, read_noise, field):
    panel = Panel(tmp_path, "flat", offset, read_noise=read_noise, unevenness=0)
    doses = [1] * 3 + [0] * 12 + [1]
    held = panel.show([panel.read(dose * 6000 * anatomy() * field) for dose in doses])[1]
    assert held == [dose == 0 for dose in doses]


def test_a_wire_on_a_thick_plate_shows_from_the_first_frame(tmp_path):
    panel = Panel(tmp_path, "flat", 100, unevenness=0)
    wires = [abs(X - 40 - 9 * frame) < 2 for frame in range(4)]
    images, _ = panel.show([panel.read(np.where(wire, 4, 12)) for wire in wires])
    for image, wire in zip(images, wires):
        assert image[~wire].mean() - image[wire].mean() > 0.1


def test_a_round_field_that_saturates_is_held(tmp_path):
    random = np.random.default_rng(1)
    frames = [random.normal(level * anatomy(0, 0.1), 3) * (np.hypot(X - 96, Y - 96) < 85) for level in (120, 900, 120)]
    assert shown(dicom(tmp_path / "run.dcm", frames, 8))[1] == [False, True, False]


@pytest.mark.parametrize("before, after", [
    (8000 * anatomy(), [200 * anatomy()] * 8),
    (200 * anatomy(), [8000 * anatomy(0, 0.02)] * 8),
    (OPEN_BEAM, [150 * anatomy(1)] * 8),
    (OPEN_BEAM, [300 * 0.9**frame * np.roll(anatomy(1), 4 * frame, 1) for frame in range(8)]),
    (OPEN_BEAM, [np.where(X == 20 + 9 * frame, 300, 600) for frame in range(8)]),
], ids=["dose falls", "dose rises", "air to pelvis", "pan into thicker parts", "wire on an even plate"])
def test_a_change_of_scene_costs_a_frame_at_most(panel, before, after):
    held = panel.show([panel.read(scene) for scene in [before] * 3 + after])[1]
    assert not any(held[:3] + held[4:])
    assert not (held[3] and "darks" in panel.calibration)


def test_blanks_before_the_first_pulse_stay_out_of_the_mask(tmp_path):
    panel = Panel(tmp_path, "flat", 60)
    flat, vessel = [panel.read(OPEN_BEAM)], np.where(abs(X - 96) < 6, 0.7, 1)
    frames = [panel.read(2000 * anatomy() * agent) for agent in (1, 1, 1, 1, vessel)]
    plain, delayed = (shown(exchange(panel.path, blanks + frames, flat), "--protocol", "dsa")[0][-1]
                      for blanks in ([], [panel.read(0) for _ in range(6)]))
    assert abs(plain - delayed).max() < 1e-3
