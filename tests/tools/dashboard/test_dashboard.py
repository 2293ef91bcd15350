"""The page in a real browser, against the real service."""
import csv
import io
import json
import re
import resource
import signal
import subprocess

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

import raw_files as raw
import segment_scene
import tomo_scan
import wire
from pacs import MockPacs, destination, subject
from page import Page
from service import DEVICES, PATIENCE_S, PROGRAM, tactus, wait_for
from wire import CLOSE, Dealer

HOSTILE = '<img src=x onerror="window.wasRun = true">'
FRAMES = wire.xray_frames(12)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    page = Page(tmp_path_factory.mktemp("downloads"))
    yield page
    page.browser.quit()


@pytest.fixture
def page(browser, serve):
    yield browser
    browser.browser.get("about:blank")  # before the service ends, and another program can have its port
    for file in browser.downloads.iterdir():
        file.unlink()
    assert not browser.complaints()


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    """The arguments of `register`."""
    folder = tmp_path_factory.mktemp("head")
    tactus("phantom", "head", "--matrix", 64, "-o", folder / "head.h5")
    return ["register", folder / "head.h5", "--geometry", folder / "head_geometry.json", "--search", "local",
            "--volume", folder / "head_ct.mha", "-o", folder / "pose.json"]


def start(client, protocol="fluoro", **settings):
    """Returns the first image."""
    return client.send([wire.configuration(protocol, **{"overrun": "wait", **settings}), FRAMES[0]]).receive()


def figures(page, root, *names):
    return [int(page.text(f"{root} .{name}")) for name in names]


def test_an_empty_service_says_how_to_send_and_loads_nothing_from_elsewhere(serve, page):
    service = serve()
    page.open(service).wait_text("#empty .send", f"--to {service.ingest}")
    assert f"-p {service.mrd_port}" in page.text("#empty .mrd")
    assert f"send c-arm.h5 --to {service.ingest}" in page.text("#empty .xray")
    assert page.text("#headline") == "Ready for a scan" and "Device 0" in page.text(".device")
    loaded = page.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(address.startswith(service.url) for address in loaded)


def test_the_image_is_the_clients_and_changes_and_the_counts_are_equal(serve, page, heart):
    service = serve()
    page.open(service)
    with Dealer(service) as client:
        client.send(heart.start(period_ms=60_000))
        shown = []
        for number, frame in enumerate(heart.frames):
            image = client.send(frame).receive()
            if number in (0, 7):
                page.wait_text(".caption", f"Frame {number} ")
                shown.append(page.greys(".scan canvas"))
                assert np.corrcoef(shown[-1], image.pixels.ravel())[0, 1] > 0.98
        assert shown[0] != shown[1]
        page.wait_text(".scan .on_time", "8")
        assert figures(page, ".scan", "received", "late", "dropped") == [8, 0, 0]
        assert page.text("#headline") == "Frames are on time" and page.text("#empty") is None
        parts = page.run("return [...document.querySelectorAll('.parts .name')].map((cell) => cell.textContent)")
        assert parts[:3] == ["assembly", "queue", "upload"] and parts[-2:] == ["download", "send"]
        assert "nonlinear inversion" in parts
        page.wait_text(".scan .chart", " ms")
        client.send([CLOSE]).until_close()
    page.wait_text(".mark", "ENDED")
    assert figures(page, "#finished tbody", "on_time", "late", "dropped") == [8, 0, 0]


def test_a_look_ahead_is_shown_beside_the_latency(serve, page, heart):
    service = serve()
    page.open(service)
    with Dealer(service) as client:
        client.send([*heart.start(lookahead_frames=3), *heart.frames[0]])
        assert page.wait_text(".scan .lookahead") == "Look-ahead: 3 frames"
        client.send([*heart.readouts[heart.spokes:], CLOSE]).until_close()
    page.wait_text(".mark", "ENDED")
    assert re.fullmatch(r"Look-ahead: 3 frames, which adds [\d.]+ m?s to the latency \(at most [\d.]+ m?s\)",
                        page.text(".scan .lookahead"))


def test_an_overload_appears_with_its_causes_and_its_worst_frame(serve, page, heart):
    service = serve()
    page.open(service)
    with Dealer(service) as client:
        client.send(heart.start(overrun="drop", deadline_ms=0.01, matrix=256, name="hurried"))
        images = []

        def is_told_after_a_burst():
            images.append(client.send([b"".join(heart.readouts * 2)]).receive())
            return "hurried are not on time" in page.text("#headline") and " ms" in (page.text(".scan .reason") or "")

        wait_for(is_told_after_a_burst)
        sent = 16 * len(images)
        images += client.send([CLOSE]).until_close()[0]
    page.wait_text(".mark", "ENDED")
    assert {image.attributes["Outcome"] for image in images} == {"late"} and len(images) < sent
    dropped = sent - len(images)
    assert figures(page, ".scan", "received", "on_time", "late", "dropped") == [sent, 0, len(images), dropped]
    assert sum(int(word) for word in page.text(".causes").split() if word.isdigit()) == dropped

    number = max(images, key=wire.Image.latency_ms).attributes["FrameNumber"]
    page.element(".scan .max").send_keys(Keys.ENTER)
    assert page.wait_text("#worst h2").endswith(f"number {number}") and "was late" in page.text("#worst .summary")
    events = json.loads(page.download("#worst .trace", f"scan-1-frame-{number}.json"))["traceEvents"]
    assert {"queue", "gridding", "send"} <= {event["name"].split(": ")[-1] for event in events if event["ph"] == "X"}
    ActionChains(page.browser).send_keys(Keys.ESCAPE).perform()
    page.wait_gone("#worst")


def test_a_held_and_a_stale_image_are_marked(serve, page):
    service = serve()
    page.open(service)
    with Dealer(service) as client:
        start(client, period_ms=20)
        for frame in FRAMES:
            assert "Held" not in client.send([frame]).receive().attributes
        blank = wire.xray(np.zeros((64, 64)))
        wait_for(lambda: "Held" in client.send([blank]).receive().attributes and "HELD" in (page.text(".mark") or ""))
        page.wait_text(".mark", "STALE")
        page.wait_text("#headline", "No frames from Scan 1")
        wait_for(lambda: client.send([FRAMES[0]]).receive() and page.text(".mark") is None)


def test_window_and_level_follow_the_mouse_and_the_keys(serve, page):
    service = serve()
    with Dealer(service) as client:
        start(client)
        page.open(service).wait_text(".caption", "Frame 0 ")
        canvas, automatic = page.element(".scan canvas"), page.greys(".scan canvas")
        ActionChains(page.browser).drag_and_drop_by_offset(canvas, 0, 60).perform()
        assert np.mean(page.greys(".scan canvas")) < np.mean(automatic) - 10
        page.element(".scan .reset").click()
        assert page.greys(".scan canvas") == automatic
        canvas.send_keys(Keys.ARROW_RIGHT * 10)
        assert np.std(page.greys(".scan canvas")) < np.std(automatic) / 2
        canvas.send_keys(Keys.ESCAPE)
        assert page.greys(".scan canvas") == automatic


def test_a_registrations_picture_has_a_key_the_pose_and_whether_it_converged(serve, page, head):
    service = serve()
    tactus(*head, "--server", service.url, "--keep")
    page.open(service).wait_text("#jobs li .verdict", "Done")
    page.element("#jobs .thumbnail:enabled").click()
    wait_for(lambda: page.run("return document.querySelector('#picture img').naturalWidth") >= 64)
    job, = service.api("jobs")
    assert json.loads(page.download("#picture .result", job["id"] + ".json")) == json.loads(head[-1].read_text())
    assert page.text("#picture .verdict") == "Converged"
    assert all(colour in page.text("#picture .key") for colour in ("orange", "green", "blue"))
    shown = np.array(re.findall(r"\b[xyz] (-?[\d.]+)", page.text("#picture .details")), float)
    rotation = np.eye(3)
    for axis, angle in enumerate(np.radians(shown[:3])):
        cross = np.cross(np.eye(3), np.eye(3)[axis])
        rotation = (np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross) @ rotation
    matrix = np.array(json.loads(head[-1].read_text())["matrix"])
    assert np.allclose(rotation, matrix[:3, :3], atol=3e-4) and np.allclose(shown[3:], matrix[:3, 3], atol=0.006)

    page.element("#picture form button").click()
    tactus(*head, "--server", service.url, "--keep", "--least-similarity", 1, "--resolution", 16, status=1)
    page.element(f"[data-job='{service.api('jobs')[1]['id']}'] .thumbnail:enabled").click()
    assert page.text("#picture .verdict") == "Did not converge: " + json.loads(head[-1].read_text())["reason"]


def test_a_volume_is_seen_to_grow_and_can_be_downloaded(serve, page):
    service = serve()
    page.open(service)
    with Dealer(service) as client:
        client.send([*tomo_scan.start(), *tomo_scan.views(0, 30)])
        page.wait_text("#jobs li .verdict", "Growing, 50%: 30 views")
        page.element(".scan .slices").click()
        half = page.element("#picture img").get_attribute("src")
        assert page.text("#picture .volume") is None
        client.scan([*tomo_scan.views(30, 60), CLOSE])
    page.wait_text("#picture .details", "32 × 32 × 24 voxels of 4 mm, in 1/mm · ready")
    assert page.element("#picture img").get_attribute("src") != half
    job, = service.api("jobs")
    page.element("#picture .volume").click()
    file, volume = page.downloads / f"{job['id']}-volume.mha", service.api(f"jobs/{job['id']}/volume")
    wait_for(lambda: file.exists() and file.read_bytes() == volume)


def test_labels_are_shown_and_can_be_downloaded(serve, page, tmp_path):
    service = serve()
    words = segment_scene.command(tmp_path, *segment_scene.scene((1, 2, 3))[:2])
    tactus(*words, "-o", tmp_path / "labels.mha", "--server", service.url, "--keep")
    page.open(service).wait_text("#jobs li .details", "24 × 20 × 12 voxels of 1 × 1.5 × 3 mm · 3 labels")
    page.element("#jobs .thumbnail img").click()
    page.element("#picture .volume").click()
    file = page.downloads / f"{service.api('jobs')[0]['id']}-volume.mha"
    wait_for(lambda: file.exists() and file.read_bytes() == (tmp_path / "labels.mha").read_bytes())


@pytest.mark.skipif(DEVICES != "cpu", reason="a GPU may be done first")
def test_frames_are_seen_between_a_jobs_turns_and_the_job_is_cancelled(serve, page, head):
    service = serve()
    page.open(service)
    words = [PROGRAM, *head, "--candidates", "256", "--server", service.url, "--keep"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as register, Dealer(service) as client:
        page.wait_text("#jobs li .verdict", "Running")
        start(client)
        count = "return ['frame', 'job'].map((kind) => document.querySelectorAll(`.device .lane i.${kind}`).length)"
        wait_for(lambda: client.send([FRAMES[1]]).receive() and min(page.run(count)) >= 2)
        page.element("#jobs .cancel").send_keys(Keys.SPACE)
        page.wait_text("#jobs li .verdict", "Cancelled")
        assert register.wait(PATIENCE_S) == 1 and "cancelled" in register.stderr.read()
    assert service.api("jobs")[0]["state"] == "cancelled"


def test_the_page_recovers_from_a_restart(serve, page):
    service = serve()
    page.open(service)
    with Dealer(service) as client:
        start(client, name="before")
        page.wait_text(".scan .name", "before")
        service.await_stored(1)
        service.stop(signal.SIGKILL)
    page.wait_text("#headline", "No connection")
    assert page.text(".scan .verdict") is None
    service.start()
    page.wait_text("#headline", "before was cut off by a restart")
    with Dealer(service) as client:
        start(client, name="after")
        page.wait_text(".scan .name", "after")
        page.wait_text(".caption", "Frame 0 ")


def test_names_stay_text_in_the_page_and_in_the_csv(serve, page):
    service = serve()
    page.open(service)
    names = [HOSTILE, '=1+1', '@SUM(A1), "two"\nlines', "Größe 心"]
    with Dealer(service) as client:
        for number, name in enumerate(names, 1):
            start(client, name=name)
            assert page.wait_text(f".scan[data-scan='{number}'] .name") == name
            assert client.error([b"\xff\xff"])
            assert page.wait_text("#headline", f"{name} has failed")
    assert HOSTILE in page.text("#finished tbody")
    assert page.run("return [window.wasRun, document.querySelector('img[src=x]')]") == [None, None]
    rows = sorted(csv.DictReader(io.StringIO(page.download("#finished .csv", "scans.csv"))), key=lambda row: row["id"])
    assert [row["name"] for row in rows] == [names[0], "'" + names[1], "'" + names[2], names[3]]
    assert float(rows[0]["max_ms"]) == pytest.approx(service.api("scans/1")["latency_ms"]["max"], abs=0.001)


def test_a_failure_leads_the_page_while_an_old_scan_is_open_and_the_focus_stays(serve, page):
    service = serve()
    with Dealer(service) as failing, Dealer(service) as other:
        other.scan([wire.configuration(overrun="wait"), FRAMES[0], CLOSE])
        start(failing, name="failing")
        start(other)
        page.open(service).element("#finished .link").send_keys(Keys.ENTER)
        canvas = page.element(".scan[data-scan='3'] canvas")
        canvas.send_keys(Keys.ESCAPE)
        assert failing.error([b"\xff\xff"])
        page.wait_text("#headline", "failing has failed")
        assert page.browser.switch_to.active_element == canvas


def test_each_slice_can_be_chosen(serve, page):
    service = serve()
    with Dealer(service) as client:
        client.scan([wire.configuration("nlinv", overrun="wait"), wire.header(raw.xml()),
                     *raw.readouts(slices=2), CLOSE])
    last = 2 * raw.FRAMES - 1
    page.open(service).wait_text(".caption", f"Frame {last - 1} ")
    page.element(".scan figure select").send_keys(Keys.ARROW_DOWN)
    page.wait_text(".caption", f"Frame {last} ")


def test_an_alarm_leads_the_page_until_it_is_acknowledged(serve, page, tmp_path):
    service = serve("--record", tmp_path / "new",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000,) * 2))
    with Dealer(service) as client:
        client.scan([wire.configuration(overrun="wait"), *FRAMES, CLOSE])
    page.open(service).wait_text("#alarms", "File too large")
    assert page.text("#headline") == "1 alarm"
    page.element("#alarms .acknowledge").click()
    page.wait_text("#headline", "Ready for a scan")


def test_a_service_with_keys_asks_for_its_token(serve, page, tmp_path):
    tactus("keys", tmp_path / "keys")
    page.open(serve("--keys", tmp_path / "keys"))
    page.element("#token").send_keys("guess", Keys.ENTER)
    page.wait_text("#headline", "wrong")
    token = json.loads((tmp_path / "keys/clients/client.json").read_text())["token"]
    page.element("#token").send_keys(token, Keys.ENTER)
    page.wait_text("#empty", "--keys")


@pytest.mark.parametrize("width", [600, 768, 1024])
def test_nothing_sticks_out_of_a_narrow_window(serve, page, width):
    service = serve()
    page.browser.set_window_size(width, 1000)
    with Dealer(service) as client:
        client.scan([wire.configuration(overrun="wait", name="W" * 200), *FRAMES, CLOSE])
        start(client, name="W" * 200)
        page.open(service).wait_text(".scan .parts")
        page.wait_text("#finished")
        assert page.run("const page = document.documentElement; return page.scrollWidth - page.clientWidth") == 0
    page.browser.set_window_size(1500, 1000)


def test_results_are_sent_to_a_pacs(page, serve):
    with MockPacs(lambda image: 0xA700) as pacs:
        service = serve(config=destination("archive", pacs.port))
        page.open(service).element("#exports .echo").click()
        page.wait_text("#exports .answer", "it answers")
        with Dealer(service) as client:
            client.scan([wire.configuration("fluoro", HOSTILE, overrun="wait"), wire.header(subject("")),
                         *FRAMES, CLOSE])
        page.wait_text("#exports .results .name", HOSTILE)
        page.wait_text("#exports .delete")
        page.element("#exports .send").click()
        assert HOSTILE in page.wait_text("#question p", "no Patient ID")
        page.element("#question .yes:enabled").click()
        page.wait_text("#exports .destinations .verdict", "1 waiting: the PACS is out of resources")
        page.wait_text("#alarms", "wait in the queue")
        pacs.answer = lambda image: 0
        page.wait_text("#exports .results .verdict", "Stored in archive")
        page.element("#exports .delete").click()
        page.wait_gone("#exports .results li")
    assert service.api("exports") == [] and not page.run("return window.wasRun")
