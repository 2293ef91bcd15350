"""A user's protocol shows all its images, curves and contours in the API and on the page."""
import json

import jsonschema
import numpy as np
import pytest
from selenium.webdriver.support.select import Select

import head_scene
import wire
from api import Described
from page import Page
from service import wait_for
from tactus_client import CArm, Client

OFFERING = """version = 1
output = ["<b>", "row", "ramp", "waves"]
stage."<b>" = { kind = "intensity", input = "scan" }
buffer.ramp = { shape = [2, 4], initial = [0, 1, 2, 3, 4, 5, 6, 7] }
buffer.waves = { type = "complex", columns = ["echo"], initial = 3 }
[buffer.row]
type = "double"
columns = ["count", "aorta_ml_per_s", "vein_ml_per_s", "tip_celsius", "wire_open", "wire_quality",
           "wire_0_x_px", "wire_0_y_px", "wire_1_x_px", "wire_1_y_px", "wire_2_x_px", "wire_2_y_px"]
initial = [7, 80.1, -20, 37.5, 1, 0.5, 2, 3, 12, 3, 12, 9]
"""


@pytest.fixture
def service(serve):
    """It has run the protocol on three frames of 16 x 16 pixels."""
    started = serve()
    (started.folder / "protocols").mkdir(exist_ok=True)
    (started.folder / "protocols/offering.toml").write_text(OFFERING)
    with wire.Dealer(started) as client:
        client.send([wire.configuration("offering", overrun="wait"), *wire.xray_frames(3, side=16), wire.CLOSE])
        assert not client.until_close()[1]
    return started


def test_the_api_reads_curves_and_contours_from_the_names_of_columns(service):
    api = Described(service)
    assert [output["kind"] for output in api("scans/1")["outputs"]] == ["image", "row", "image", "row"]
    history = api("scans/1/curves")
    assert history["frames"] == [0, 1, 2]
    assert [(curve["name"], curve["unit"], *set(curve["values"])) for curve in history["curves"]] == [
        ("count", "", 7), ("aorta", "ml/s", 80.1), ("vein", "ml/s", -20), ("tip", "°C", 37.5),
        ("wire_quality", "", 0.5), ("echo_re", "", 3), ("echo_im", "", 0)]

    frame = json.loads(service.api("scans/1/preview?contours=1")[2 * 16 * 16:])
    jsonschema.validate(frame, api.document["components"]["schemas"]["Contours"])
    assert frame["contours"] == [
        {"output": "row", "name": "wire", "closed": False, "quality": 0.5, "points": [[2, 3], [12, 3], [12, 9]]}]
    assert np.frombuffer(service.api("scans/1/preview?output=2"), "<u2") / 65535 * 7 == pytest.approx(range(8), 1e-4)
    assert service.api("scans/1/image?output=2").startswith(b"\x89PNG")
    assert service.api("scans/1/curves?series=1")["curves"] == []
    assert [service.request("GET", f"/api/v1/scans/{route}")[0]
            for route in ("1/image?output=4", "1/image?output=x", "1/walls", "2/curves")] == [409, 400, 409, 404]


def test_the_page_shows_any_output(service, tmp_path):
    page = Page(tmp_path)
    with page.browser:
        page.open(service)
        assert page.wait_text(".curves .reading", "last 3 frames").startswith("80.1 ml/s")
        assert page.text(".curves .key").split() == ["row:", "aorta", "row:", "vein"]
        Select(page.element(".curves select")).select_by_visible_text("row: tip")
        page.wait_text(".curves .reading", "37.5 °C")
        page.wait_text(".contour-choice", "wire")
        assert page.run("return document.querySelector('.contours path').getTotalLength()") == 16

        outputs = Select(page.element(".output"))
        assert [option.text for option in outputs.options] == ["<b>", "ramp"]
        outputs.select_by_index(1)
        page.wait_gone(".contour-choice")
        greys, box = page.greys(".screen canvas"), page.box(".screen canvas")
        assert len(greys) == 8 and greys == sorted(greys) and greys[-1] > 200
        assert box["height"] == pytest.approx(2 * box["width"], abs=1)
        assert not page.complaints()


def test_the_page_tells_an_overlays_trust_while_its_image_is_live(serve, tmp_path):
    service, shot, random = serve(), head_scene.Shot(), np.random.default_rng(0)
    (service.folder / "volumes").mkdir()
    head_scene.ct(service.folder / "volumes/head.mha")
    carm = CArm(0, 0, head_scene.TO_DETECTOR_MM, head_scene.TO_ISOCENTRE_MM, "L,F")
    page = Page(tmp_path)
    with page.browser, Client(service.ingest) as client:
        def shows(text, position):
            client.send_frame(shot.counts(random), pixel_spacing_mm=head_scene.PITCH_MM, carm=position)
            return client.receive() and text in (page.text(".pose") or "")

        page.open(service)
        client.start("overlay", {"volume": "head", "overrun": "wait"})
        wait_for(lambda: shows("Pose trusted · 67 ms old", carm))
        wait_for(lambda: shows("Pose lost", None))
        client.finish()
        page.wait_gone(".pose")
