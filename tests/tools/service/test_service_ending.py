"""Scans that are ended from outside, and what their senders are told meanwhile."""
import contextlib
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tomo_scan
import wire
from api import Described
from pacs import destination
from service import free_ports, wait_for
from wire import CLOSE, Dealer, Tcp

FRAMES = wire.xray_frames(2, side=32)
START = wire.configuration("fluoro", overrun="wait")


def failure(service, number):
    return wait_for(lambda: service.api(f"scans/{number}")["failure"])


def next_text(client):
    while isinstance(reply := client.receive(), wire.Image):
        pass
    return reply


def test_an_operator_ends_a_silent_scan_and_one_with_a_volume(serve):
    service = serve()
    api = Described(service)
    scans = [(Dealer, [START, *FRAMES]), (Tcp, [START, *FRAMES, FRAMES[0][:99]]),
             (Dealer, [*tomo_scan.start(), *tomo_scan.views(0, 9)])]
    for number, (connect, messages) in enumerate(scans, 1):
        with connect(service) as client:
            client.send(messages).receive()
            foreign = {"Origin": "http://other.example"}
            assert service.request("DELETE", f"/api/v1/scans/{number}", headers=foreign)[0] == 403
            assert api(f"scans/{number}", "DELETE", status=202)["id"] == number
            assert client.until_close()[1] == "ERROR an operator has ended the scan"
        assert failure(service, number) == "operator"
        api(f"scans/{number}", "DELETE", status=409)
    assert "operator" in wait_for(lambda: api("jobs")[0]["error"])
    api("scans/4", "DELETE", status=404)


def test_an_operator_ends_a_scan_whose_sender_goes_on_and_does_not_read(serve):
    def flood():
        with contextlib.suppress(OSError):
            client.send(wire.xray_frames(1, side=512) * 100)

    service = serve()
    with Tcp(service) as client, ThreadPoolExecutor() as threads:
        client.send([wire.configuration("xray-correct")])
        threads.submit(flood)
        wait_for(lambda: service.metrics()['frames_total{outcome="on_time"}'] > 64)
        service.api("scans/1", "DELETE")
        assert failure(service, 1) == "operator"
        assert "operator" in client.until_close()[1]


def test_the_late_rest_of_an_ended_scan_gets_no_second_close(serve):
    service = serve()
    with Dealer(service) as client:
        client.send([START, FRAMES[0]]).receive()
        service.api("scans/1", "DELETE")
        assert client.error([])
        time.sleep(2.2)
        assert len(client.scan([FRAMES[1], CLOSE, START, *FRAMES, CLOSE])) == 2


def test_the_longest_silent_scan_gives_way_but_not_one_at_its_own_pace(serve, heart):
    service = serve(config="limits = {scans = 3, stall_seconds = 1}")
    with Dealer(service) as slow, Tcp(service) as older, Dealer(service) as younger, Dealer(service) as new:
        slow.send([wire.configuration("fluoro", period_ms=60000), FRAMES[0]]).receive()
        older.send([*heart.start(), wire.QUERY, heart.readouts[0][:99]]).receive()
        younger.send([START, wire.header("none")])
        wait_for(lambda: len(service.api("scans")) == 3)
        time.sleep(1.2)
        wait_for(lambda: not new.error([START, *FRAMES, CLOSE]))
        assert "has stalled" in older.error([]) and failure(service, 2) == "stalled"
        assert len(slow.scan([FRAMES[1], CLOSE])) == len(younger.scan([FRAMES[0], CLOSE])) == 1


@pytest.mark.parametrize("wrong", [wire.configuration("unknown"), wire.configuration("fluoro", gamma="high"),
                                   wire.configuration("nlinv", matrix=128)], ids=["protocol", "setting", "matrix"])
def test_a_request_that_is_refused_ends_no_stalled_scan(serve, wrong):
    service = serve(config="limits = {scans = 1, stall_seconds = 1, mri_matrix = 64}")
    with Tcp(service) as stalled, Tcp(service) as new:
        stalled.send([START, wire.header("none")])
        wait_for(lambda: service.api("scans"))
        time.sleep(1.2)
        assert "scans at once" not in new.error([wrong, wire.header("none"), CLOSE])
        assert failure(service, 2) == "refused"
        assert len(stalled.scan([FRAMES[0], CLOSE])) == 1


def test_a_matrix_above_the_limit_is_listed_as_refused(serve, heart):
    service = serve(config="limits = {mri_matrix = 32}")
    with Tcp(service) as client:
        assert "above this service's limit" in client.error([b"".join(heart.whole())])
    assert failure(service, 1) == "refused"


@pytest.mark.parametrize("connect", [Dealer, Tcp])
def test_a_note_comes_when_it_arises_and_its_count_at_the_close(serve, heart, connect):
    service = serve()
    late_noise = wire.edited(heart.readouts[0], flags=1 << 18)
    note = "noise scans after the start of imaging skipped: {}".format
    with connect(service) as client:
        client.send([*heart.start(), *heart.frames[0], late_noise])
        assert next_text(client) == "INFO " + note(1)
        client.send([late_noise] * 2)
        wait_for(lambda: service.api("scans/1")["notes"] == [note(3)])
        assert [next_text(client.send([CLOSE])), next_text(client)] == ["INFO " + note(3), None]


def test_warnings_reach_a_silent_sender_once(serve, tmp_path):
    service = serve("--record", tmp_path / "records", config=destination("archive", *free_ports(1), "scans"),
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    with Dealer(service) as client:
        assert next_text(client.send([START, *FRAMES])).startswith("WARNING the scan is held back from archive")
        warning = next_text(client.send([wire.waveform(1, np.ones((2, 20_000)))]))
        assert warning.startswith("WARNING the recording has stopped early")
        assert service.api("scans/1")["notes"][1] == warning.removeprefix("WARNING ")
        assert next_text(client.send([CLOSE])) is None
