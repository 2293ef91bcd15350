"""One scan's set-up, cold frames and memory are no other scan's trouble."""
import contextlib
import os
import re
from pathlib import Path

import numpy as np
import pytest

import wire
from service import DEVICES, wait_for
from wire import CLOSE, Tcp

XRAY = wire.xray_frames(6)
unsanitized = pytest.mark.skipif("TACTUS_SANITIZED" in os.environ, reason="that build takes more memory")
on_cpu = pytest.mark.skipif(DEVICES != "cpu", reason="a GPU is too fast, and too large")


def next_image(client):
    while not isinstance(reply := client.receive(), wire.Image):
        assert reply is not None and not reply.startswith("ERROR"), reply
    return reply


@contextlib.contextmanager
def admitted_scan(service, period_ms=2000):
    with Tcp(service) as client:
        image = next_image(client.send([wire.configuration("fluoro", overrun="drop", period_ms=period_ms), XRAY[0]]))
        wait_for(lambda: service.api(f"scans/{image.attributes['ScanId']}")["admitted"])
        yield client


def memory_mib(service, field):
    return int(re.search(field + r":\s+(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]) / 1024


def peak_mib(service):
    return memory_mib(service, "VmHWM")


@on_cpu
@pytest.mark.parametrize("overrun", ["wait", "drop"])
def test_scans_run_and_start_beside_a_cold_frame_of_minutes(serve, heart, overrun):
    service = serve()
    with admitted_scan(service) as live, Tcp(service) as slow:
        slow.send([*heart.start(overrun=overrun, matrix=512, cold_newton_steps=20, cold_cg_iterations=100),
                   *heart.frames[0], *heart.frames[1]])
        wait_for(lambda: len(service.api("scans")) == 2 and service.api("scans/2")["matrix"])
        for frame in XRAY:
            next_image(live.send([frame]))
        with Tcp(service) as newcomer:
            assert len(newcomer.scan([wire.configuration("fluoro"), *XRAY, CLOSE])) == len(XRAY)
        assert service.api("scans/2")["latency_ms"] is None, "the cold frame has ended, so this shows nothing"
        service.api("scans/2", "DELETE")
        assert slow.until_close()[1]


def assert_same_in_pieces(service, scan):
    def pixels():
        with Tcp(service) as client:
            images, error = client.send(scan).until_close()
        assert images and not error, error
        return [image.pixels.tobytes() for image in images]

    alone = pixels()
    with admitted_scan(service):
        assert pixels() == alone


@pytest.mark.parametrize("protocol, settings", [
    ("nlinv", {"output": "coils"}), ("gridding", {}), ("heart-wall", {}), ("heart-wall", {"lookahead_frames": 2})])
def test_a_scan_in_pieces_gives_the_images_of_a_whole_one(serve, heart, protocol, settings):
    assert_same_in_pieces(serve(), [*heart.start(protocol, **settings), *heart.readouts, CLOSE])


@pytest.mark.parametrize("links", ["auto", "staged"])
def test_split_scans_in_pieces_give_the_same_images(serve, heart, links):
    service = serve(devices=f"{DEVICES},{DEVICES}")
    assert_same_in_pieces(service, heart.whole(split=2, links=links))
    assert_same_in_pieces(service, [wire.configuration("fluoro", split=2, links=links), *XRAY, CLOSE])


def test_darks_flats_and_changes_in_pieces_give_the_same_images(serve):
    level = np.random.default_rng(0).uniform(0.8, 1.2, (64, 64))
    calibration = [wire.xray(50 * level, "dark"), wire.xray(2500 * level, "flat")]
    assert_same_in_pieces(serve(), [wire.configuration("dsa"), *calibration, *XRAY, wire.change(gamma=2), *calibration,
                                    *XRAY, CLOSE])


@unsanitized
@pytest.mark.parametrize("counter, as_job", [("slice", False), ("contrast", True)])
def test_series_that_cannot_fit_are_refused_before_they_are_allocated(serve, heart, counter, as_job):
    service = serve()
    limits = f"<{counter}><minimum>0</minimum><maximum>9999</maximum><center>0</center></{counter}></encodingLimits>"
    xml = re.sub(f"<{counter}>.*</{counter}>", "", heart.xml, flags=re.S).replace("</encodingLimits>", limits)
    scan = [wire.configuration("gridding", matrix=1024, median_frames=9), wire.header(xml),
            *(wire.edited(readout, **{counter: part}) for part in range(24) for readout in heart.frames[0]), CLOSE]
    before = peak_mib(service)
    if as_job:
        messages = {"array": service.api("arrays", "POST", b"".join(scan))["id"], "type": "uint8"}
        route = "jobs/" + service.api("jobs", "POST", {"kind": "replay", "messages": messages})["id"]
        error = wait_for(lambda: service.api(route)["error"])
    else:
        with Tcp(service) as client:
            error = client.error([b"".join(scan)])
    assert "10000 slices, echoes and sets that the header announces" in error
    assert peak_mib(service) - before < 2000
    wait_for(lambda: service.api("devices")[0]["memory_bytes"]["scans"] == 0)


def test_a_buffer_that_cannot_fit_is_refused_before_it_is_allocated(serve):
    service = serve()
    capacity = service.api("devices")[0]["memory_bytes"]["capacity"]
    names = [f"b{index}" for index in range(capacity // 2**30 + 1)]  # of 1 GiB each
    text = f'version = 1\nextends = "xray-correct"\noutput = {["pixels", *names]}\n[buffer]\n'
    text += "".join(f"{name} = {{ shape = [16384, 16384] }}\n" for name in names)
    (service.folder / "protocols").mkdir(parents=True, exist_ok=True)
    (service.folder / "protocols/greedy.toml").write_text(text)
    before = peak_mib(service)
    with Tcp(service) as client:
        assert "the scan needs at least" in client.error([wire.configuration("greedy"), XRAY[0], CLOSE])
    assert peak_mib(service) - before < 500


@on_cpu
@unsanitized
def test_a_finished_scan_leaves_little_of_the_memory_that_its_delay_took(serve):
    service = serve()
    frame, = wire.xray_frames(1, side=1024)
    with Tcp(service) as client:
        for gamma in 1, 2, 3:
            client.scan([wire.configuration("fluoro", period_ms=1, delay_ms=63, gamma=gamma), frame, CLOSE])
    wait_for(lambda: memory_mib(service, "VmRSS") < peak_mib(service) - 150)  # The delay takes about 280 MiB.
    assert peak_mib(service) < 1000


def test_settings_that_change_before_the_first_frame_count_for_admission(serve, heart):
    start = heart.start(overrun="drop", period_ms=20 if DEVICES == "cpu" else 5)
    with Tcp(serve()) as client:
        heavier = wire.change(newton_steps=10, cg_iterations=100)
        assert "is refused" in client.error([*start, heavier, *heart.frames[0], CLOSE])
