"""The automatic window goes by the anatomy alone, and keeps the contrast that a file has."""
import numpy as np
import pytest

from xray_scenes import X, Y, anatomy, blurred, dicom, exchange, shown

U, V = (X - 96) * 0.87 + (Y - 96) * 0.5, (Y - 96) * 0.87 - (X - 96) * 0.5
FIELDS = {"square": np.maximum(abs(X - 96), abs(Y - 96)) < 66, "turned": np.maximum(abs(U), abs(V)) < 66,
          "blade": U > -56, "round": np.hypot(U, V) < 92}
MIDDLE = np.hypot(U, V) < 50


def span(image, where=MIDDLE, percent=5):
    return np.ptp(np.percentile(blurred(image, 1.5)[where], (percent, 100 - percent)))


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("photons, leak", [(25, 0.02), (25, 0.08), (2000, 0), (2000, 0.2)])
def test_a_noisy_collimator_costs_no_greys(tmp_path, field, photons, leak):
    random = np.random.default_rng(1)
    spans = []
    for opening in 1, np.clip(blurred(FIELDS[field], 1), 0, 1):
        mean = photons * (opening * anatomy() + (1 - opening) * leak)
        counts = 10 * random.poisson([mean] * 3) + random.normal(0, 4, (3, *X.shape))
        spans.append(np.array([span(image) for image in shown(exchange(tmp_path / "run.h5", counts))[0]]))
    assert (spans[1] > 0.88 * spans[0]).all()


@pytest.mark.parametrize("outside, noise", [(0, 0), (3, 3), (16, 0), (40, 3), (60, 0), (215, 0)])
def test_what_surrounds_a_round_field_costs_no_greys(tmp_path, outside, noise):
    random = np.random.default_rng(2)
    inside = 130 * anatomy(0, 0.08) + random.normal(0, 2, X.shape)
    surround = outside + random.normal(0, noise, X.shape)
    surround[4:12, 10:40:3] = 255  # a label
    whole, round_field = (span(shown(dicom(tmp_path / "run.dcm", [frame], 8))[0][0])
                          for frame in (inside, np.where(FIELDS["round"], inside, surround)))
    assert round_field > 0.88 * whole


@pytest.mark.parametrize("bits, relationship", [(8, "DISP"), (8, "LIN"), (12, "DISP"), (10, "LIN"), (16, "LIN")])
@pytest.mark.parametrize("middle", [0.35, 0.6])
def test_a_windowed_file_keeps_its_contrast(tmp_path, bits, relationship, middle):
    greys = np.clip(middle + np.log(anatomy(0, 0.2)) + np.random.default_rng(3).normal(0, 0.01, X.shape), 0, 1)
    file = dicom(tmp_path / "run.dcm", [greys * (2**bits - 1)], bits, PixelIntensityRelationship=relationship)
    image = shown(file)[0][0]
    for where in MIDDLE, greys > middle, greys < middle:
        assert span(image, where) > 0.99 * span(greys, where)


@pytest.mark.parametrize("flat", [None, [np.full(X.shape, 50000)]], ids=["no flat", "flat"])
@pytest.mark.parametrize("transmission", [0.002, 0.02])
def test_thick_anatomy_beside_the_open_beam_is_no_collimator(tmp_path, flat, transmission):
    counts = np.random.default_rng(4).poisson([50000 * np.where(X < 30, 1, transmission * anatomy())] * 2)
    image = shown(exchange(tmp_path / "run.h5", counts, flat))[0][-1]
    assert (image[:, 40:] == 0).mean() < 0.01
    assert span(image) > 0.09


def test_an_even_abdomen_below_a_sharp_diaphragm_is_no_collimator(tmp_path):
    abdomen = blurred(np.hypot(X - 96, Y - 230) < 125, 1) * (Y > 20)
    counts = np.random.default_rng(5).poisson([3000 * anatomy(0, 0.15) * (1 - abdomen) + 600 * abdomen])
    assert shown(exchange(tmp_path / "run.h5", counts))[0][0][140:180, 60:130].mean() > 0.05
