"""The display shows a wire over dark and bright anatomy at once, without halos, flicker or blown-up noise."""
import numpy as np
import pytest

from raw_files import replay
from xray_scenes import X, Y, anatomy, blurred, dicom, exchange, shown

OFF = "--set", "detail_gain=1"
# The attenuation falls from an abdomen on the left, over a lung, to the open beam beyond the skin.
BODY = np.interp(X, (0, 40, 100, 150, 172, 178), (5.5, 5.3, 2.2, 1.8, 1.2, 0)) + (X < 172) * np.log(anatomy(0, 0.12))
ABDOMEN, LUNG = np.s_[5:40], np.s_[105:150]


def wire(row):
    return -np.log(1 - 0.15 * np.exp(-0.5 * ((Y - row) / 0.8) ** 2))


def counts_of(attenuations, photons):
    """Every call draws the same noise, so that differences show what was added."""
    mean = photons * np.exp(-np.array(attenuations))
    return 60000 / photons * (mean + np.sqrt(mean) * np.random.default_rng(1).normal(size=mean.shape))


@pytest.fixture
def greys(tmp_path):
    def of(attenuations, *options, photons=60000):
        counts = counts_of(attenuations, photons)
        return replay(exchange(tmp_path / "run.h5", counts, np.full_like(counts[:1], 60000)), *options) / 257
    return of


@pytest.mark.parametrize("row", [60, 101.5])
def test_a_wire_gains_contrast_everywhere_and_no_rim(greys, row):
    dip, plain = (greys([BODY] * 8, *options)[-1] - greys([BODY + wire(row)] * 8, *options)[-1]
                  for options in ((), OFF))
    for part, least_gain in (ABDOMEN, 1.8), (np.s_[60:80], 1.5), (LUNG, 2):
        profile = dip[:, part].mean(1)
        assert profile.max() > least_gain * plain[:, part].mean(1).max()
        assert profile.min() > -0.18 * profile.max()


@pytest.mark.parametrize("attenuation", [1.5, 3])
def test_metal_has_no_halo(greys, attenuation):
    radius = np.hypot(X - 125, Y - 96)
    change = greys([BODY + attenuation * np.clip(18.5 - radius, 0, 1)] * 4)[-1] - greys([BODY] * 4)[-1]
    rings = np.array([change[np.round(radius) == distance].mean() for distance in range(45)])
    depth = -rings[:10].mean()
    assert depth > 25 * attenuation
    assert abs(rings[21:]).max() < 0.07 * depth
    assert -1.35 * depth < rings.min() and rings.max() < 0.2 * depth


@pytest.mark.parametrize("gain", ["auto", 2, 4])
def test_no_edge_is_reversed_and_black_and_white_stay(greys, gain):
    steps = np.interp(X, (20, 21, 50, 56, 80, 92, 120, 124, 160, 176), (11, 4, 4, 3.4, 3.4, 2.5, 2.5, 2, 2, 0))
    profile = greys([steps] * 4, "--set", f"detail_gain={gain}", "--set", "enhancement=0")[-1].mean(0)
    for edge in np.s_[51:56], np.s_[81:92], np.s_[121:124], np.s_[161:176]:
        assert (np.diff(profile[edge]) > 0).all()
    assert profile[:18].max() < 0.1 and profile[180:].min() > 252
    assert profile[23:31].max() < profile[31:40].mean() + 2, "a halo at the collimator"


def test_neither_pulses_nor_a_moving_wire_make_it_flicker(greys):
    frames = [BODY + 4 * wire(20 + 1.3 * frame) + 0.2 * (frame % 2) for frame in range(24)]
    images = greys(frames, "--set", "average_frames=1", photons=1e6)
    changes = [blurred(change, 3)[68:185, 8:170] for change in np.diff(images[12:], axis=0)]
    assert np.abs(changes).max() < 1.5


@pytest.mark.parametrize("photons", [60000, 6000, 1000])
def test_noise_is_raised_only_where_there_is_little(greys, photons):
    smooth = np.interp(X, (40, 100), (5.5, 1.5))
    noise, plain = (greys([smooth] * 8, "--set", "enhancement=0", *options, photons=photons)[-1][:, ABDOMEN].std()
                    for options in ((), OFF))
    assert noise < max(4.5, 1.15 * plain)


@pytest.mark.parametrize("options", ["--set window=0.002,1", "--set response=linear", "--set equalization=0.5",
                                     "--protocol dsa", "--protocol dsa --set window=auto"])
def test_a_grey_scale_that_the_user_has_chosen_is_kept(greys, options):
    frames = [BODY] * 4 + [BODY + 3 * anatomy()]
    assert np.array_equal(greys(frames, *options.split()), greys(frames, *options.split(), *OFF))


def test_a_given_gain_applies_to_a_fixed_window_too(greys):
    def depth(*options):
        image = greys([np.full(X.shape, 2) + wire(96)] * 2, "--set", "window=0.002,1", *options)[-1]
        return image[20].mean() - image[96].mean()
    assert depth("--set", "detail_gain=2") == pytest.approx(2 * depth(), rel=0.1)


@pytest.mark.parametrize("relationship", ["DISP", "LIN"])
def test_a_processed_file_is_not_compressed_again(tmp_path, relationship):
    file = dicom(tmp_path / "run.dcm", [255 * (1 - BODY / 7)], 8, PixelIntensityRelationship=relationship)
    assert abs(shown(file)[0] - shown(file, *OFF)[0]).max() < 2e-4


@pytest.mark.parametrize("height, width", [(8, 8), (64, 64), (9, 700), (531, 67)])
def test_any_size_keeps_the_order_of_its_greys(greys, height, width):
    y, x = np.mgrid[:height, :width]
    ramp = 2.5 * (x / width + y / height)
    image = greys([ramp] * 2, "--set", "collimated_below=0")[-1]
    assert np.corrcoef(image.ravel(), -ramp.ravel())[0, 1] > 0.97
