"""Temperature and velocity in colour over the anatomy, and a point that the operator marks."""
import json
from urllib.request import ProxyHandler, build_opener

import jsonschema
import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

import wire
from api import Described
from heated_scan import HeatedScan
from page import Page
from service import wait_for

CANVAS = ".screen canvas"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    page = Page(tmp_path_factory.mktemp("downloads"))
    with page.browser:
        yield page


@pytest.fixture
def page(browser, serve):
    yield browser
    browser.browser.get("about:blank")
    assert not browser.complaints()


@pytest.fixture(scope="module")
def heated(tmp_path_factory):
    scan = HeatedScan(seed=41)
    return scan, wire.RawScan(scan.write(tmp_path_factory.mktemp("heated") / "scan.h5"), scan.size)


def colours(page):
    """They are [y, x, (red, green, blue)]."""
    width, values = page.run(
        "const canvas = document.querySelector(arguments[0]), {width, height} = canvas;"
        "return [width, Array.from(canvas.getContext('2d').getImageData(0, 0, width, height).data)]", CANVAS)
    return np.reshape(values, (-1, width, 4))[..., :3]


@pytest.mark.parametrize("pixels", ["auto", "int16"])
def test_a_preview_has_the_quantity_and_its_anatomy(serve, heated, pixels):
    (scan, raw), service = heated, serve()
    replayed = wire.replayed(raw.file, "--protocol", "thermometry")
    with wire.Dealer(service) as client:
        settings = {} if pixels == "auto" else {"pixels": pixels}
        images, error = client.send(raw.whole(protocol="thermometry", **settings)).until_close()
    assert not error
    if pixels == "auto":
        np.testing.assert_array_equal([one.pixels for one in images if "Output" not in one.attributes], replayed)

    with build_opener(ProxyHandler({})).open(f"{service.url}/api/v1/scans/1/preview?anatomy=1&contours=1") as answer:
        headers, body = answer.headers, answer.read()
    quantity, area = json.loads(headers["Tactus-Quantity"]), scan.size ** 2
    jsonschema.validate(quantity, Described(service).document["components"]["schemas"]["Quantity"])
    assert (quantity["units"], quantity["signed"], quantity["anatomy"]) == ("K", True, True)
    greys = np.frombuffer(body, "<u2", area).reshape(scan.size, -1)
    kelvin = np.where(greys, np.interp(greys, [0, 65535], np.array(headers["Tactus-Range"].split(), float)), np.nan)
    np.testing.assert_allclose(kelvin, replayed[-1], atol=0.05)
    assert np.corrcoef(np.frombuffer(body, "u1", area, 2 * area), raw.images[-1].ravel())[0, 1] > 0.99
    assert json.loads(body[3 * area:])["contours"][0]["points"] == [list(scan.centre[::-1])]


def test_temperature_lies_in_colour_over_the_anatomy(serve, page, heated):
    (scan, raw), service = heated, serve()
    with wire.Dealer(service) as client:
        assert not client.error(raw.whole(protocol="thermometry"))
    page.open(service).wait_text(".scale", "−30 K0+30 K")
    assert float(page.wait_text(".curves .reading", " K").split()[0]) == pytest.approx(18, abs=0.6)
    shown, unheated = colours(page), scan.tissue & (scan.distance > 3.5 * scan.width)
    red, green, blue = shown[scan.centre]
    assert red > 240 and 100 < green < 160 and blue < 20
    assert np.median(np.ptp(shown[unheated], axis=-1)) == 0
    assert np.corrcoef(shown[unheated, 1], raw.images[-1][unheated])[0, 1] > 0.98

    ring, canvas = page.box(".contours path"), page.box(CANVAS)
    for start, length, place in ("y", "height", scan.centre[0]), ("x", "width", scan.centre[1]):
        middle = (ring[start] + ring[length] / 2 - canvas[start]) / canvas[length] * scan.size - 0.5
        assert middle == pytest.approx(place, abs=0.2)
    assert page.text(".points") is None

    page.element(".anatomy input").click()
    assert np.median(colours(page)[unheated]) == 0 and page.text(".contours") is not None
    page.element(CANVAS).send_keys(Keys.LEFT * 7, Keys.UP)
    assert page.text(".scale") == "−14.9 K0+14.9 K" and colours(page)[scan.centre][1] > 240
    Select(page.element(".output")).select_by_visible_text("dose")
    page.wait_text(".scale", "0120240 min")
    Select(page.element(".output")).select_by_visible_text("magnitude")
    page.wait_gone(".scale")
    assert page.text(".anatomy") is None


def test_a_click_or_the_keys_mark_a_vessel_in_signed_velocities(serve, page, tmp_path):
    scan, service = HeatedScan(seed=42, heating=(0,) * 12, drift_rad=0, period_s=0.05), serve()
    artery, vein = scan.distance < 0.07, np.hypot(scan.x + 0.1, scan.y + 0.15) < 0.05
    frames = [scan.frame(number, factor=np.exp(1j * np.pi * encoding * (0.6 * artery - 0.3 * vein)), set=encoding)
              for number in range(12) for encoding in (0, 1)]
    xml = scan.header().replace("</encodingLimits>", "<set><maximum>1</maximum></set></encodingLimits>")
    raw = wire.RawScan(scan.write(tmp_path / "scan.h5", frames, xml), 2 * scan.size)

    def vessel():
        return service.api("scans/1")["settings"]["vessel"]

    with wire.Dealer(service) as client:
        client.send([*raw.start("flow", venc_cm_s=100, period_ms=60_000), *raw.readouts[:12 * scan.size]])
        page.open(service).wait_text(".scale", "−100 cm/s0+100 cm/s")
        assert Described(service)("scans/1")["points"] == ["vessel"]
        shown = colours(page)
        assert np.median(shown[artery], 0) @ [1, 0, -1] > 200 and np.median(shown[vein], 0) @ [1, 0, -1] < -200
        assert np.ptp(shown[scan.air], axis=-1).mean() < 2

        # Neither a drag nor a double click marks anything.
        ActionChains(page.browser).drag_and_drop_by_offset(page.element(CANVAS), 40, 0).perform()
        assert "+100 " not in page.text(".scale")
        ActionChains(page.browser).double_click(page.element(CANVAS)).pause(0.6).perform()
        assert "+100 " in page.text(".scale") and vessel() == "none"

        middle = page.point_at(CANVAS)
        step = page.box(CANVAS)["width"] / scan.size
        page.click_at({"x": middle["x"] + 6.5 * step, "y": middle["y"] - 5.5 * step})
        page.wait_text(".points .state", "Marked at 30, 18")
        client.send(raw.readouts[12 * scan.size:])
        page.wait_text(".curves .reading", "ml/s")
        wait_for(lambda: page.box(".contours path")["width"] == pytest.approx(2 * 0.07 * scan.size * step, rel=0.3))

        page.element(".points .place").send_keys(Keys.ENTER)
        page.element(CANVAS).send_keys(Keys.LEFT * 3, Keys.UP, Keys.SHIFT, Keys.LEFT)
        assert page.text(".points .state").startswith("19, 17") and "+100 " in page.text(".scale")
        page.element(CANVAS).send_keys(Keys.ENTER)
        wait_for(lambda: vessel() == "19,17")
        page.element(".points .clear").click()
        wait_for(lambda: vessel() == "none")
        assert not client.error([wire.CLOSE])
    page.wait_gone(".points")
