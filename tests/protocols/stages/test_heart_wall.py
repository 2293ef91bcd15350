"""Heart-wall tracking as a user meets it: files, the table, the API and the page."""
import csv
import json
import urllib.request

import h5py
import jsonschema
import numpy as np
import pytest

import wire
from api import closed
from page import Page
from service import DEVICES, tactus
from wire import CLOSE, Dealer

CENTRE = np.array([70, 44])


def ring(radius_px):
    """A bright cavity in a wall that is 9 pixels thick, as a message."""
    y, x = np.mgrid[:100, :160]
    distance = np.hypot(x - CENTRE[0], y - CENTRE[1])
    return wire.xray(300 + sum(step * np.clip(edge - distance + 0.5, 0, 1)
                               for step, edge in [(1100, radius_px), (600, radius_px + 9)]))


BLANK = wire.xray(np.full((100, 160), 300))


def track(file, *flags):
    """The table's rows, and what the program has said."""
    said = tactus("replay", file, "-o", file.parent / "out.h5", "--devices", DEVICES, *flags).stderr
    with open(file.parent / "out_walls.csv") as table:
        return list(csv.DictReader(table)), said


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def test_slices_and_echoes_stay_apart_and_are_never_called_x_rays(tmp_path):
    tactus("phantom", "-o", tmp_path / "scan.h5", "--matrix", 32, "--coils", 2, "--spokes", 5, "--frames", 12)
    with h5py.File(tmp_path / "scan.h5", "r+") as file:
        readouts = file["dataset/data"][:]
        counters = readouts["head"]["idx"]
        counters["slice"], counters["contrast"] = counters["repetition"] % 2, counters["repetition"] // 2 % 2
        readouts["head"]["position"][:, 2] = 10 * counters["slice"]
        file["dataset/data"][:] = readouts
    dicom, ismrmrd, converted = (tmp_path / name for name in ("four.dcm", "four.h5", "converted.h5"))
    tactus("replay", tmp_path / "scan.h5", "--protocol", "gridding", "-o", dicom, "-o", ismrmrd)
    tactus("convert", ismrmrd, "-o", converted, "--strip-patient-data")
    protocol = "--protocol", "heart-wall-images"
    for file in dicom, ismrmrd, converted:
        series = [row["slice"] + row["contrast"] for row in track(file, *protocol)[0]]
        assert series == ["00", "10", "01", "11"] * 3, file
    tactus("replay", dicom, *protocol, "-o", tmp_path / "four.tif")
    refusal = tactus("replay", tmp_path / "four.tif", *protocol, "-o", tmp_path / "again.dcm", status=2)
    assert "X-ray frames" in refusal.stderr


def test_the_programs_own_images_give_the_areas_of_its_raw_data(tmp_path):
    tactus("phantom", "-o", tmp_path / "scan.h5", "--matrix", 128, "--coils", 4, "--frames", 6,
           "--truth-table", tmp_path / "truth.csv")
    truth = np.genfromtxt(tmp_path / "truth.csv", delimiter=",", names=True)[0]
    images = [tmp_path / f"images.{kind}" for kind in ("h5", "tif", "dcm")]
    rows, said = track(tmp_path / "scan.h5", "--protocol", "heart-wall", *(f"-o{file}" for file in images))
    assert "no wall" not in said and np.all(np.diff(column(rows, "time_s")) > 0)
    x, y = (np.array([column(rows, f"inner_{point}_{axis}_px") for point in range(48)]) for axis in "xy")
    shoelace = (x * np.roll(y, -1, 0) - y * np.roll(x, -1, 0)).sum(0) / 2
    assert shoelace == pytest.approx(column(rows, "cavity_area_px2"), rel=1e-4)
    assert [x[:, 0].mean(), y[:, 0].mean()] == pytest.approx([truth["cavity_x_px"], truth["cavity_y_px"]], abs=0.3)
    for file in images:
        again = track(file, "--protocol", "heart-wall-images", "--set", "diffusion_steps=2")[0]
        for name in ("cavity_area_px2", "cavity_area_mm2"):
            assert column(again, name) == pytest.approx(column(rows, name), rel=5e-3), file


def test_frames_without_a_wall_have_empty_cells_and_a_note(tmp_path):
    file = tmp_path / "scan.mrd"
    file.write_bytes(b"".join([wire.configuration("heart-wall-images"), ring(15), BLANK, ring(12), CLOSE]))
    rows, said = track(file, "--set", "period_ms=40")
    assert "no wall found in 1 of 3 frames" in said
    assert [row["found"] for row in rows] == ["1", "0", "1"] and list(column(rows, "time_s")) == [0, 0.04, 0.08]
    assert {value for name, value in rows[1].items() if name.endswith(("_px", "_px2", "_mm2"))} == {""}
    assert float(rows[2]["cavity_area_px2"]) == pytest.approx(np.pi * 12**2, rel=0.02)
    assert rows[2]["cavity_area_mm2"] == ""
    assert "no wall found in any frame" in track(file, "--set", "cavity=dark")[1]


def test_the_api_has_the_walls_that_the_client_gets(serve):
    service = serve()
    components = closed(service.api("openapi.json")["components"])

    def checked(route, schema):
        answer = service.api(route)
        jsonschema.validate(answer, {"$ref": f"#/components/schemas/{schema}", "components": components})
        return answer

    with Dealer(service) as client:
        client.send([wire.configuration("heart-wall-images", overrun="wait", pixel_size_mm="0.5,2.5"), ring(15)])
        client.receive()
        reply = client.receive()
        sent = dict(zip(reply.attributes["Columns"].split(","), reply.pixels[0]))
        walls = checked("scans/1/walls", "Walls")
        assert walls["inner"]["area_px2"] == pytest.approx(sent["cavity_area_px2"], abs=0.01)
        assert walls["outer"]["area_mm2"] == pytest.approx(1.25 * np.pi * 24**2, rel=0.02)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{service.url}/api/v1/scans/1/preview") as preview:
            assert {**json.loads(preview.headers["Tactus-Walls"]), "history": walls["history"]} == walls
        assert service.request("GET", "/api/v1/scans/1/walls?series=1")[0] == 409
        client.send([BLANK, CLOSE])
        texts = [reply for reply in iter(client.receive, None) if isinstance(reply, str)]
    assert any("no wall found in 1 of 2 frames" in text for text in texts)
    walls = checked("scans/1/walls", "Walls")
    assert (walls["found"], walls["inner"]) == (False, None)
    assert [point[2] is None for point in walls["history"]] == [False, True]
    assert checked("scans/1", "Scan")["walls"] == {"frames": 2, "found_frames": 1}

    with Dealer(service) as client:
        client.scan([wire.configuration("fluoro", overrun="wait"), *wire.xray_frames(1), CLOSE])
    assert service.api("scans/2")["walls"] is None
    assert [service.request("GET", f"/api/v1/scans/{scan}/walls")[0] for scan in (2, 3)] == [409, 404]


@pytest.fixture
def page(tmp_path, serve):
    opened = Page(tmp_path)
    yield opened
    opened.browser.quit()


def test_the_page_draws_the_contours_on_the_edges_and_says_when_there_are_none(serve, page):
    def box_px(selector):
        """Where it is on the screen, in the image's pixels."""
        left, top, right, bottom = page.run(
            "const [box, image] = [arguments[0], '.screen canvas'].map("
            "  (selector) => document.querySelector(selector).getBoundingClientRect());"
            "return [(box.left - image.left) / image.width, (box.top - image.top) / image.height,"
            "        (box.right - image.left) / image.width, (box.bottom - image.top) / image.height]", selector)
        return np.array([left, top, right, bottom]) * [160, 100, 160, 100] - 0.5

    service = serve()
    page.open(service)
    with Dealer(service) as client:
        client.send([wire.configuration("heart-wall-images", overrun="wait", pixel_size_mm="2,2")])
        client.send(ring(radius) for radius in (18, 16, 14, 12))
        page.wait_text(".caption", "Frame 3 ")
        assert box_px(".contours .line0") == pytest.approx([*CENTRE - 12, *CENTRE + 12], abs=0.3)
        assert box_px(".contours .line1") == pytest.approx([*CENTRE - 21, *CENTRE + 21], abs=0.3)
        words = page.wait_text(".curves .reading", "last 4 frames").split()
        assert (float(words[0]), words[1]) == (pytest.approx(4 * np.pi * 12**2, rel=0.02), "mm²")
        page.wait_text(".curve-chart", " mm²")
        assert max(page.greys(".curve-chart canvas")) > 200 and page.text(".missing") is None
        page.element(".contour-choice input").click()
        page.wait_gone(".contours")

        client.send([BLANK])
        page.wait_text(".missing", "No wall found")
        page.wait_text(".curves .reading", "none in 1")
        assert page.run("return document.querySelector('.contours .line0').getAttribute('d')") == ""
        client.send([CLOSE]).until_close()
    page.wait_text(".scan .notes", "no wall found in 1 of 5 frames")
    assert not page.complaints()
