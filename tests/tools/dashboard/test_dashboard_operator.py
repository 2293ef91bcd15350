"""What an operator does to the page, and what happens to the service meanwhile."""
import json
import re
import signal
import socket
import time

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys

import tomo_scan
import wire
from page import Page
from service import Service, tactus, wait_for
from trace_format import checked_slices
from wire import CLOSE, Dealer, Tcp

FRAME, = wire.xray_frames(1)
LARGE_FRAME, = wire.xray_frames(1, side=512)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    page = Page(tmp_path_factory.mktemp("downloads"), size=(1280, 800))
    yield page
    page.browser.quit()


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("shared"), config="[limits]\nscans = 2\n")
    yield service
    assert service.stop() == 0


@pytest.fixture
def service(shared_service):
    """With no scan running, and with no failure that is news to a new tab."""
    wait_for(lambda: shared_service.metrics()["scans_running"] == 0)
    finish_scan(shared_service)
    return shared_service


@pytest.fixture
def page(browser, serve):
    yield browser
    browser.run("sessionStorage.clear(); Storage.prototype.setItem = () => {}")
    browser.browser.get("about:blank")
    for file in browser.downloads.iterdir():
        file.unlink()
    assert not browser.complaints()


def start(client, frame=FRAME, **settings):
    """Returns the scan's id."""
    configuration = wire.configuration("fluoro", **{"overrun": "wait", **settings})
    return int(client.send([configuration, frame]).receive().attributes["ScanId"])


def finish_scan(service, **settings):
    with Dealer(service) as client:
        scan = start(client, **settings)
        client.scan([CLOSE])
    return scan


def card(scan):
    return f".scan[data-scan='{scan}']"


def finish_jobs(service, count):
    """Returns their ids."""
    def array(values):
        return {"array": service.api("arrays", "POST", np.uint8(values).tobytes())["id"], "type": "uint8"}

    image = {**array(range(64)), "size": [8, 8, 1], "origin": [0, 0, 0], "steps": np.eye(3).tolist()}
    request = {"kind": "segment", "image": image, "seeds": array([1, *[0] * 62, 2])}
    jobs = [service.api("jobs", "POST", request)["id"] for _ in range(count)]
    wait_for(lambda: all(service.api(f"jobs/{job}")["state"] == "done" for job in jobs))
    return jobs


def test_a_double_click_cancels_one_job_and_no_row_moves_under_the_pointer(service, page):
    with Dealer(service) as first, Dealer(service) as second:
        for client in (first, second):
            client.send([*tomo_scan.start(), *tomo_scan.views(0, 1)]).receive()
        other, aimed = wait_for(lambda: (jobs := [job["id"] for job in service.api("jobs")
                                                  if job["state"] == "running"])[1:] and jobs)
        place = page.open(service).point_at(f"[data-job='{aimed}'] .cancel")
        page.click_at(place)
        page.wait_text(f"[data-job='{aimed}'] .verdict", "Cancelled")
        page.click_at(place, count=2)
        page.click_at(place)
        assert page.run("return document.querySelector('#jobs li').dataset.job") == aimed

        service.api(f"jobs/{aimed}", "DELETE")
        page.wait_gone(f"[data-job='{aimed}']")
        assert page.text("#jobs li") == ""
        page.click_at(place)
        page.point_at("h1")
        page.wait_gone("#jobs .gap")
        assert service.api(f"jobs/{other}")["state"] == "running"


def test_a_finished_scans_row_stays_under_the_pointer(service, page):
    finish_scan(service, name="aimed at")
    page.open(service).wait_text("#finished .link", "aimed at")
    place = page.point_at("#finished .link")
    with Dealer(service) as client:
        finish_scan(service, name="later")
        running = start(client)
        page.wait_text("#finished tbody", "later")
        page.wait_text(card(running))
        assert "aimed at" in page.run("return document.elementFromPoint(arguments[0].x, arguments[0].y).innerText",
                                      place)


def test_a_scan_is_ended_after_a_question_that_no_double_click_answers(service, page):
    with Dealer(service) as first, Dealer(service) as second:
        leaving, staying = start(first), start(second, name="<b>second</b>")
        place = page.open(service).point_at(f"{card(leaving)} .end")
        page.click_at(place)
        page.wait_text("#question p", f"End scan {leaving}?")
        page.wait_text("#question .yes:enabled")
        page.click_at(page.point_at("#question .yes"), count=2)
        assert page.text("#question") and service.api(f"scans/{leaving}")["state"] == "running"
        first.scan([CLOSE])
        page.wait_gone("#question")

        page.element(f"{card(staying)} .end").send_keys(Keys.ENTER)
        ActionChains(page.browser).send_keys(Keys.ENTER).perform()
        page.wait_gone("#question")
        assert service.api(f"scans/{staying}")["state"] == "running"
        page.element(f"{card(staying)} .end").click()
        page.wait_text("#question p", f"End scan {staying}, “<b>second</b>”?")
        page.element("#question .yes:enabled").click()
        assert second.until_close()[1]
    page.wait_text(f"{card(staying)} .verdict", "Ended by an operator")
    assert page.text("#headline") == "Ready for a scan"


def test_a_button_that_has_just_come_under_the_pointer_takes_no_click(service, page):
    with Dealer(service) as client:
        page.open(service).wait_text(f"{card(start(client))} .end")
        page.run("performance.now = () => 0; window.end = document.querySelector('.scan .end')")
        assert page.run("end.click(); return document.querySelector('#question .yes').disabled")
        place = page.point_at("#question .no")
        page.click_at(place)
        page.wait_gone("#question")
        wait_for(lambda: page.run("return document.querySelector('main:hover')"))
        page.run("end.click()")
        page.click_at(place)
        assert page.text("#question")


def test_unsent_images_are_a_warning_in_the_headline(service, page):
    with Tcp(service) as client:
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 100_000)
        scan = start(client, LARGE_FRAME, overrun="drop", period_ms=60_000, name="deaf")
        page.open(service)

        def send_without_reading():
            frames = service.api(f"scans/{scan}")["frames"]
            if frames["received"] == frames["on_time"]:
                client.send([LARGE_FRAME])
            return frames["unsent"] > 1 and "images of deaf went unsent" in page.text("#headline")

        wait_for(send_without_reading)
        assert page.element("#headline").get_attribute("data-tone") == "warn"
        client.send([CLOSE]).until_close()
    page.wait_text("#finished .verdict", "images unsent")


def test_a_burst_is_named_as_the_cause_of_its_drops(service, page):
    with Dealer(service) as client:
        scan = start(client, LARGE_FRAME, overrun="drop", period_ms=1000, deadline_ms=60_000)
        page.open(service)

        def drops_after_a_pause():
            time.sleep(0.6)
            last = service.api(f"scans/{scan}")["frames"]["received"] + 14
            client.send([LARGE_FRAME * 15])
            wait_for(lambda: client.receive().attributes["FrameNumber"] == str(last))
            return service.api(f"scans/{scan}")["frames"]["dropped"]

        dropped = wait_for(drops_after_a_pause)
        client.scan([CLOSE])
    page.wait_text(f"{card(scan)} .mark", "ENDED")
    told = rf"A burst of 15 frames arrived within \S+ ms, though the period is 1000 ms: {dropped} dropped."
    assert re.fullmatch(told, page.text(f"{card(scan)} .reason"))


def test_the_downloaded_trace_is_the_shown_one_and_keeps_the_formats_rules(service, page):
    with Dealer(service) as client:
        scan = start(client)
        shown = wait_for(lambda: service.request("GET", f"/api/v1/scans/{scan}/worst")[1].get("parts"))
        page.open(service).element(f"{card(scan)} .max:enabled").click()
        page.wait_text("#worst h2", "number 0")
        count = 16
        while service.api(f"scans/{scan}")["timing"]["worst_frame"] == 0:
            client.send([FRAME * (count := 2 * count)])
            assert all(client.receive() for _ in range(count))
        trace = page.download("#worst .trace", f"scan-{scan}-frame-0.json")
        checked_slices(service.api(f"scans/{scan}/worst/trace"))
        client.scan([CLOSE])
    parts = checked_slices(json.loads(trace))[f"scan {scan}, frame 0"]
    assert [part["name"] for part in parts] == [f"frame 0: {part['name']}" for part in shown]
    assert [part["dur"] for part in parts] == pytest.approx([1000 * part["ms"] for part in shown], abs=2)

    (page.downloads / f"scan-{scan}-frame-0.json").unlink()
    service.stop()
    service.start()
    later = finish_scan(service)
    page.wait_text(card(later))
    assert page.download("#worst .trace", f"scan-{scan}-frame-0.json") == trace


def test_a_drag_before_the_first_image_does_no_harm(service, page):
    with Dealer(service) as client:
        client.send([wire.configuration("fluoro", overrun="wait"), wire.xray(np.full((64, 64), 10), "dark")])
        scan, = wait_for(lambda: [scan["id"] for scan in service.api("scans") if not scan["ended"]])
        canvas = page.open(service).element(f"{card(scan)} canvas")
        ActionChains(page.browser, duration=0).drag_and_drop_by_offset(canvas, 30, 30).perform()
        canvas.send_keys(Keys.ARROW_LEFT)
        client.send([FRAME]).receive()
        page.wait_text(f"{card(scan)} .caption", "Frame 0 ")
        assert np.std(page.greys(f"{card(scan)} canvas")) > 20 and page.text(f"{card(scan)} .reset") is None


def test_a_scan_that_is_refused_or_cut_off_has_a_row_that_says_so(service, page):
    page.open(service)
    with Dealer(service) as first, Dealer(service) as second, Dealer(service) as third:
        running = start(first, name="first"), start(second, name="second")
        assert "limit" in third.error([wire.configuration("fluoro", "third"), FRAME])
        page.wait_text("#headline", "third was refused")
        assert re.search("third.*Refused.*limit of 2 scans", page.text("#finished tbody tr"), re.S)
        service.await_stored(*running, running[-1] + 1)
        service.stop(signal.SIGKILL)
    service.start()
    page.wait_text("#headline", ", and 2 earlier scans failed")
    rows = page.run("return [...document.querySelectorAll('#finished tbody tr')].map((row) => row.textContent)")
    assert all(any(name in row and "Cut off by a restart" in row for row in rows) for name in ("first", "second"))


def test_every_stored_job_can_be_reached(service, page):
    kept, = finish_jobs(service, 1)
    page.open(service).element(f"[data-job='{kept}'] .thumbnail:enabled").click()
    latest = finish_jobs(service, 8)[-1]
    page.wait_text(f"[data-job='{latest}'] .verdict", "Done")
    assert kept in page.text("#picture h2")
    page.open(service).element("#jobs .all").click()
    page.point_at(f"[data-job='{kept}']")
    page.element(f"[data-job='{kept}'] .thumbnail:enabled").click()
    assert json.loads(page.download("#picture .result", f"{kept}.json")) == service.api(f"jobs/{kept}/result")
    service.api(f"jobs/{kept}", "DELETE")
    page.wait_gone("#picture")


def test_a_failure_stays_in_the_headline_until_it_is_acknowledged(service, page):
    good = finish_scan(service, name="good")
    with Dealer(service) as client:
        start(client, name="failing")
        assert client.error([b"\xff\xff"])
    page.open(service).wait_text("#headline", "failing has failed")
    page.element("#finished tbody tr:nth-child(2) .link").click()
    page.wait_text(card(good))
    finish_scan(service, name="later still")
    page.wait_text("#finished tbody", "later still")
    assert page.text("#headline") == "failing has failed"
    page.open(service).wait_text("#headline", "failing has failed")
    page.element("#top .acknowledge").click()
    page.wait_text("#headline", "Ready for a scan")


def test_an_error_goes_with_the_reconnection(service, page):
    page.open(service).wait_text("#finished .csv")
    page.browser.set_network_conditions(offline=True, latency=0, throughput=0)
    try:
        page.element("#finished .csv").click()
        page.wait_text("#mishap", "does not answer")
        page.wait_text("#headline", "No connection")
    finally:
        page.browser.delete_network_conditions()
    page.wait_text("#headline", "Ready for a scan")
    assert page.text("#mishap") is None


def test_a_page_that_locks_closes_its_picture_and_keeps_nothing(serve, page, tmp_path):
    service = serve()
    finish_scan(service, name="Erika Mustermann")
    job, = finish_jobs(service, 1)
    page.open(service).element("#jobs .thumbnail:enabled").click()
    page.wait_text("#picture img")
    tactus("keys", tmp_path / "keys")
    service.stop()
    service.words += ["--keys", tmp_path / "keys"]
    service.start()
    page.wait_text("#headline", "Locked")
    assert page.text("#login") and page.text("#picture") is None
    assert not re.search(f"Mustermann|{job[:8]}|blob:", page.browser.page_source)
    assert page.run("return document.querySelector('canvas')") is None


def test_only_a_scan_with_a_deadline_is_on_time_and_one_without_a_promise_is_told(service, page):
    with Dealer(service) as untimed, Dealer(service) as hurried:
        scan = start(untimed, name="untimed")
        page.open(service)
        wait_for(lambda: untimed.send([FRAME]).receive() and page.text("#headline") == "No deadline for untimed")
        assert page.text(f"{card(scan)} .verdict") == "No deadline" and page.text(f"{card(scan)} .on_time") == "–"
        untimed.scan([CLOSE])
        page.wait_text("#finished tr:first-child .link", "untimed")
        assert page.text("#finished .verdict") == "No deadline"
        hurried.send([wire.configuration("fluoro", "hurried", deadline_ms=60_000), FRAME * 12])
        page.wait_text("#headline", "No promise of deadlines for hurried")


def test_a_row_shows_its_date_from_the_next_day_on(service, page):
    year = page.open(service).run("return `${new Date().getFullYear()}`")
    assert year not in page.wait_text("#finished .ended")
    page.run("Date = class extends Date { constructor(time = Date.now() + 86400000) { super(time); } }")
    page.wait_text("#finished .ended", year)


def test_two_scans_fit_1280_by_800_and_long_names_can_be_read(service, page, heart):
    name = "Cine of the left ventricle, short axis, free breathing, second attempt, slice 7 of 12"
    finish_scan(service, name="W" * 200)
    with Dealer(service) as xray, Dealer(service) as mri:
        first = start(xray, name=name, period_ms=60_000)
        second = mri.send([*heart.start(period_ms=60_000), *heart.frames[0]]).receive().attributes["ScanId"]
        page.open(service)
        for scan in (first, second):
            page.wait_text(f"{card(scan)} .parts")
            box = page.box(card(scan))
            assert box["right"] <= 1280 and box["bottom"] <= 800 and box["top"] == page.box(card(first))["top"]
        assert page.text(f"{card(first)} .name") == name and "W" * 200 in page.text("#finished .link")
        assert page.run("return [...document.querySelectorAll('.scan :is(h2, dd, dt), #finished .link, html')]"
                        ".filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className)") == []


def test_a_disk_alarm_leads_the_page_and_is_then_listed_at_its_foot(serve, page):
    service = serve()
    finish_scan(service)
    (service.folder / "scans").rename(service.folder / "moved")
    (service.folder / "scans").touch()
    finish_scan(service)
    page.open(service).wait_text("#headline", "Disk alarm")
    alarm = page.text("#alarms li")
    page.element("#alarms .acknowledge").click()
    page.wait_text("#earlier-alarms", alarm)


def test_a_failed_device_leads_the_page(serve, page, faults):
    service = serve(devices="cpu,cpu")
    with Dealer(service) as client, Dealer(service) as bystander:
        scan = start(client, name="victim")
        start(bystander)  # on the other device, so that the service does not start anew yet
        page.open(service).wait_text(card(scan))
        (faults / "fault").touch()
        assert "illegal memory access" in client.until_close()[1]
        assert_page_tells_of_failed_device(page, scan)


def assert_page_tells_of_failed_device(page, scan):
    page.wait_text("#headline", "Device 0 has failed · victim has failed · 1 alarm")
    for selector in (".device .reason", f"{card(scan)} .reason", "#alarms li", "#finished .cause"):
        assert "an illegal memory access" in page.text(selector)
    page.element("#alarms .acknowledge").click()
    page.element("#top .acknowledge").click()
    wait_for(lambda: re.fullmatch("Device 0 has failed( · No frames from [^·]*)?", page.text("#headline")))
