"""The automatic window goes by the anatomy alone, and keeps the contrast that a file has."""
import numpy as np
import pytest

from raw_files import tactus
from xray_scenes import X, Y, anatomy, blurred, dicom, exchange, shown

U, V = (X - 96) * 0.87 + (Y - 96) * 0.5, (Y - 96) * 0.87 - (X - 96) * 0.5
FIELDS = {"square": np.maximum(abs(X - 96), abs(Y - 96)) < 66, "turned": np.maximum(abs(U), abs(V)) < 66,
          "blade": U > -56, "round": np.hypot(U, V) < 92}
MIDDLE = np.hypot(U, V) < 50


def with_penumbra(field):
    """The padding keeps one border from shining into the opposite one."""
    return np.clip(blurred(np.pad(field, 8, "edge"), 1)[8:-8, 8:-8], 0, 1)


def span(image, where=MIDDLE, percent=5):
    return np.ptp(np.percentile(blurred(image, 1.5)[where], (percent, 100 - percent)))


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("photons, leak", [(25, 0.02), (25, 0.08), (2000, 0), (2000, 0.2)])
def test_a_noisy_collimator_costs_no_greys(tmp_path, field, photons, leak):
    random = np.random.default_rng(1)
    spans = []
    for opening in 1, with_penumbra(FIELDS[field]):
        mean = photons * (opening * anatomy() + (1 - opening) * leak)
        counts = 10 * random.poisson([mean] * 3) + random.normal(0, 4, (3, *X.shape))
        spans.append(np.array([span(image) for image in shown(exchange(tmp_path / "run.h5", counts))[0]]))
    assert (spans[1] > 0.88 * spans[0]).all()


@pytest.mark.parametrize("leak", [0.02, 0.1])
def test_a_wide_penumbra_costs_few_greys(tmp_path, leak):
    random = np.random.default_rng(1)
    spans = []
    for opening in 1, np.clip(blurred(FIELDS["square"], 6), 0, 1):
        counts = random.poisson([4000 * (opening * anatomy() + (1 - opening) * leak)])
        spans.append(span(shown(exchange(tmp_path / "run.h5", counts))[0][0]))
    assert spans[1] > 0.83 * spans[0]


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


def beside_open_beam(path, **fields):
    """A file whose anatomy has values around 1200, and those values."""
    values = np.where(X < 30, 3900, 1200 + 400 * np.log(anatomy())) + np.random.default_rng(6).normal(0, 5, X.shape)
    if fields.get("PhotometricInterpretation") == "MONOCHROME1":
        values = 4095 - values
    return dicom(path, [values], 12, **fields), values


@pytest.mark.parametrize("fields", [
    dict(PixelIntensityRelationship="DISP", WindowCenter=1200, WindowWidth=800),
    dict(PixelIntensityRelationship="LOG", WindowCenter=[1200, 2048], WindowWidth=[800, 4096]),
    dict(WindowCenter=1200, WindowWidth=800),
    dict(WindowCenter=2895, WindowWidth=800, PhotometricInterpretation="MONOCHROME1"),
    dict(WindowCenter=2500, WindowWidth=1600, RescaleSlope=2, RescaleIntercept=100),
], ids=["display", "log", "linear", "inverted", "rescaled"])
def test_a_file_has_at_least_the_contrast_of_its_own_window(tmp_path, fields):
    file, values = beside_open_beam(tmp_path / "run.dcm", **fields)
    image = shown(file)[0][0]
    assert span(image) > 0.98 * span(values / 800)
    for name, *options in ["frames.h5"], ["scan.mrd", "--strip-patient-data"]:
        tactus("convert", file, "-o", tmp_path / name, *options)
        assert abs(shown(tmp_path / name)[0][0] - image).max() < 1e-3


@pytest.mark.parametrize("center, width", [(128, 256), (3000, 400), (1200, 0), (9000, 100)])
def test_a_window_that_misses_the_anatomy_is_ignored(tmp_path, center, width):
    plain = shown(beside_open_beam(tmp_path / "run.dcm")[0])[0]
    assert (shown(beside_open_beam(tmp_path / "run.dcm", WindowCenter=center, WindowWidth=width)[0])[0] == plain).all()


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


@pytest.mark.parametrize("opening", [1, with_penumbra(FIELDS["square"]), with_penumbra(Y + 0.15 * X < 182)],
                         ids=["open", "square", "slanted blade"])
def test_an_abdomen_as_dark_as_a_collimator_is_shown_if_it_darkens_gradually(tmp_path, opening):
    body = anatomy(0, 0.1) * np.exp(-np.interp(Y, (60, 90, 150), (0, 2, 4.5)))
    counts = np.random.default_rng(7).poisson([40000 * body * opening + 10] * 2)
    image = shown(exchange(tmp_path / "run.h5", counts, [np.full(X.shape, 60000)]))[0][-1]
    assert np.percentile(image[140:150, 60:130], 5) > 0.03
    assert (image[X * 0 + opening < 1e-4] < 0.01).all()


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("opening", [1, with_penumbra(FIELDS["square"])], ids=["open", "square"])
def test_a_dark_abdomen_behind_a_straight_edge_is_shown(tmp_path, turns, opening):
    abdomen = with_penumbra(Y > 112)
    body = np.rot90(0.5 * anatomy(0, 0.1) * (1 - abdomen) + 0.006 * anatomy(1, 0.2) * abdomen, turns)
    counts = np.random.default_rng(8).poisson([40000 * body * opening + 10] * 2)
    image = np.rot90(shown(exchange(tmp_path / "run.h5", counts, [np.full(X.shape, 60000)]))[0][-1], -turns)
    inside = np.s_[125:150, 45:145]
    assert np.percentile(image[inside], 2) > 0.02
    assert np.corrcoef(image[inside].ravel(), np.log(anatomy(1))[inside].ravel())[0, 1] > 0.8


@pytest.mark.parametrize("field, shadow", [("square", "leak"), ("round", "leak"), ("square", "one-sided"),
                                           ("square", "scatter"), ("blade", "scatter")])
def test_a_blade_with_an_uneven_shadow_is_no_anatomy(tmp_path, field, shadow):
    opening = with_penumbra(FIELDS[field])
    scatter = blurred(np.pad(opening * anatomy(), 96), 25)[96:-96, 96:-96]
    behind = {"leak": 0.02 * anatomy(), "one-sided": 0.02 * anatomy() ** (Y / 192 > 0.7),
              "scatter": 0.04 * scatter + 0.001}[shadow]
    whole, collimated = (span(shown(exchange(tmp_path / "run.h5", np.random.default_rng(9).poisson([mean])))[0][0])
                         for mean in (15000 * anatomy(), 15000 * (opening * anatomy() + behind)))
    assert collimated > 0.88 * whole


@pytest.mark.parametrize("abdomen", [3.5, 5.5])
def test_a_raw_file_without_flats_that_is_half_bright_shows_its_dark_parts(tmp_path, abdomen):
    attenuation = np.interp(Y, (30, 110, 140), (0.1, 0.6, abdomen))
    counts = np.random.default_rng(10).poisson([60000 * np.exp(-attenuation * anatomy(0, 0.07))] * 2)
    without, with_flat = (shown(exchange(tmp_path / "run.h5", counts, flat))[0][-1]
                          for flat in (None, [np.full(X.shape, 65535)]))
    assert span(without, Y > 150) > 0.9 * span(with_flat, Y > 150) > 0.1


@pytest.mark.parametrize("bits, background, noise", [(8, 3, 3), (8, 16, 2), (12, 200, 20)])
def test_a_dark_background_does_not_make_a_windowed_file_look_raw(tmp_path, bits, background, noise):
    random = np.random.default_rng(11)
    greys = np.clip(0.6 + np.log(anatomy(0, 0.15)) + random.normal(0, 0.01, X.shape), 0, 1)
    between_legs = (abs(X - 96) < 25) & (Y > 20)
    frame = np.where(between_legs, background + random.normal(0, noise, X.shape), greys * (2**bits - 1))
    assert span(shown(dicom(tmp_path / "run.dcm", [frame], bits))[0][0], X < 60) > 0.99 * span(greys, X < 60)
