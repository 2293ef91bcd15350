"""Scans as clients see them."""
import io
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

import wire
from service import tactus, wait_for
from wire import CLOSE, Dealer, Tcp

EITHER = pytest.mark.parametrize("connect", [Dealer, Tcp])


def assert_alike(images, expected):
    assert images.shape == expected.shape
    assert np.linalg.norm(images - expected) <= 1e-4 * np.linalg.norm(expected)


def subscribe(service):
    """Returns when the subscription is known to work."""
    subscriber = wire.zmq_socket(zmq.SUB, subscribe=b"")
    subscriber.connect(service.publish)
    with Dealer(service) as client:
        wait_for(lambda: client.send([wire.waveform(0, np.zeros((1, 1)))]) and subscriber.poll(50))
        last = wire.waveform(1, np.zeros((1, 1)))
        client.scan([last, CLOSE])
    while subscriber.recv() != last:
        pass
    return subscriber


@EITHER
def test_streamed_images_equal_replayed_ones_scan_after_scan(serve, heart, connect):
    service = serve()
    with connect(service) as client:
        for messages in heart.whole(), [b"".join(heart.whole())]:
            assert_alike(client.scan(messages), heart.images)
    assert [scan["state"] for scan in service.api("scans")] == ["finished"] * 2


@EITHER
def test_readouts_that_trickle_into_a_live_scan_give_the_same_images(serve, heart, connect):
    images = []
    with connect(serve(config="busy_poll = true")) as client:
        client.send(heart.start(overrun="drop", period_ms=60000))
        for frame in heart.frames:
            for readout in frame:
                time.sleep(0.002)
                client.send([readout])
            images.append(client.receive().pixels)
    assert_alike(np.array(images), heart.images)


def test_an_image_comes_at_once_with_its_times_and_goes_to_subscribers(serve, heart):
    service = serve()
    with subscribe(service) as subscriber, Dealer(service) as client:
        before_ns = time.time_ns()
        image = client.send([*heart.start(period_ms=60000), *heart.frames[0]]).receive()
        facts = image.attributes
        slack_ns = 1e7
        arrival_ns, completion_ns = int(facts["ArrivalTime"]), int(facts["CompletionTime"])
        assert before_ns - slack_ns < arrival_ns < completion_ns < time.time_ns() + slack_ns
        assert (facts["FrameNumber"], facts["Outcome"], facts["Cut"]) == ("0", "on_time", "0")
        assert wire.decode(subscriber.recv()).attributes == facts


def test_several_scans_of_both_kinds_run_at_once(serve, heart):
    service = serve()
    fluoro = [wire.configuration("fluoro", overrun="wait"), *wire.xray_frames(8), CLOSE]
    with Dealer(service) as client:
        alone = client.scan(fluoro)
    scans = [(Dealer, heart.whole()), (Tcp, heart.whole()), (Dealer, fluoro), (Tcp, fluoro)]
    clients = [connect(service).send(messages[:-1]) for connect, messages in scans]
    wait_for(lambda: service.metrics()["scans_running"] == 4)
    for client, expected in zip(clients, [heart.images, heart.images, alone, alone]):
        with client:
            assert_alike(client.scan([CLOSE]).astype(float), expected.astype(float))


def test_only_a_stated_period_is_refused_and_with_the_arithmetic(serve, heart):
    service = serve()
    with Dealer(service) as client:
        assert "every 0.01 ms" in client.error(heart.whole(overrun="drop", period_ms=0.01))
        assert len(client.scan(heart.whole(overrun="wait", period_ms=0.01))) == 8
        client.send([*heart.start(overrun="drop", period_ms=60000), *heart.frames[0]]).receive()
        wait_for(lambda: service.api("scans/3")["admitted"])


def test_settings_change_by_message_and_by_http_from_the_next_frame(serve):
    service = serve()
    frames = wire.xray_frames(6)
    with Dealer(service) as client:
        plain = client.scan([wire.configuration(overrun="wait"), *frames, CLOSE])
        client.send([wire.configuration(overrun="wait"), *frames[:2], wire.change(invert=True), *frames[2:4]])
        changed = [client.receive().pixels for _ in range(4)]
        assert service.api("scans/2")["settings"]["invert"] == "true"
        service.api("scans/2/settings", "PATCH", {"invert": "false"})
        status, answer = service.request("PATCH", "/api/v1/scans/2/settings", {"binning": 2})
        assert status == 400 and "binning cannot change" in answer["error"]
        changed.extend(client.scan([*frames[4:], CLOSE]))
    plain[2:4] = 65535 - plain[2:4]
    assert np.abs(plain.astype(int) - changed).max() <= 1


def test_a_step_that_was_switched_off_before_the_first_frame_can_be_switched_on(serve):
    frames = wire.xray_frames(4)
    start = [wire.configuration(overrun="wait", enhancement=1), wire.header("<ismrmrdHeader/>")]
    with Dealer(serve()) as client:
        plain = client.scan([*start, *frames, CLOSE])
        changed = client.scan([*start, wire.change(enhancement=0), *frames[:2], wire.change(enhancement=1),
                               *frames[2:], CLOSE])
    assert [np.array_equal(*pair) for pair in zip(plain, changed)] == [False, False, True, True]


def test_a_replay_job_gives_the_images_and_attributes_of_a_live_scan(serve):
    service = serve()
    frames = wire.xray_frames(12)
    frames.insert(11, wire.xray(np.zeros((64, 64))))
    scan = [wire.configuration(overrun="wait"), *frames, CLOSE]
    with Dealer(service) as client:
        live, _ = client.send(scan).until_close()
    messages = {"array": service.api("arrays", "POST", b"".join(scan))["id"], "type": "uint8"}
    job = "jobs/" + service.api("jobs", "POST", {"kind": "replay", "messages": messages})["id"]
    wait_for(lambda: service.api(job)["state"] == "done")
    replies = io.BytesIO(service.api(f"{job}/images"))
    of_live_scans = {"ScanId", "Outcome", "Cut", "ArrivalTime", "CompletionTime"}
    assert live[11].attributes["Held"] == "1"
    for expected in live:
        image = wire.read_message(replies.read)
        assert np.array_equal(image.pixels, expected.pixels)
        assert image.attributes == {name: expected.attributes[name] for name in {*expected.attributes} - of_live_scans}


def test_waveforms_are_passed_on_and_give_the_time_since_the_trigger(serve, heart):
    service = serve()
    ecg = np.zeros((5, 100))
    ecg[-1, 40:43] = 1 << 14
    beat = wire.waveform(1000, ecg)
    frames = [[wire.edited(readout, time_stamp=stamp) for readout in frame]
              for stamp, frame in zip([1020, 1060], heart.frames)]
    with subscribe(service) as subscriber, Dealer(service) as client:
        images, _ = client.send([*heart.start(), beat, *frames[0], *frames[1], CLOSE]).until_close()
        assert subscriber.recv() == beat
    assert [image.attributes.get("TriggerTime") for image in images] == [None, "50"]


def test_the_habits_of_the_stock_clients(serve, heart):
    service = serve()
    with Tcp(service) as client:
        query = struct.pack("<HQQQ", 6, 0, 77, 18) + b"gadgetron::version"
        kind, correlation, answer = client.send([query]).receive()
        assert (kind, correlation) == (7, 77) and answer.startswith(b"Tactus")
        assert client.send([wire.text("<gadgetronStreamConfiguration/>", 2), CLOSE]).receive() is None
    with Tcp(service) as client:
        start = [wire.named("simplefft"), wire.header(heart.xml + "\0"),
                 wire.text('{"parameters": {"config": "gridding"}}')]
        assert_alike(client.scan([*start, heart.noise, *heart.readouts, CLOSE]),
                     wire.replayed(heart.file, "--protocol", "gridding"))
    with Tcp(service) as client:
        start = [wire.named("invertcontrast"), wire.header("Dummy XML header")]
        assert client.scan([*start, *wire.xray_frames(2), CLOSE]).shape == (2, 64, 64)


def test_a_sender_that_does_not_read_holds_up_no_frame(serve):
    service = serve()
    frames = wire.xray_frames(1, side=512)
    with Dealer(service, rcvhwm=1, rcvbuf=4096) as client, wire.zmq_socket(zmq.SUB, subscribe=b"", rcvhwm=1) as viewer:
        viewer.connect(service.publish)
        client.send([wire.configuration("xray-correct", deadline_ms=60000)])
        for count in range(1, 81):
            client.send(frames)
            wait_for(lambda: service.metrics()['frames_total{outcome="on_time"}'] == count)
        assert service.api("scans/1")["frames"]["unsent"] > 0


def test_a_waiting_sender_is_slowed_and_loses_nothing(serve):
    service = serve(config="limits.backlog_mib = 2")
    frames = wire.xray_frames(1, side=256) * 200
    with Tcp(service) as tcp, Dealer(service) as dealer, ThreadPoolExecutor() as threads:
        start = [wire.configuration("fluoro", overrun="wait", median_px=5)]
        sent = threads.submit(tcp.send, [*start, *frames, CLOSE])
        assert len(dealer.scan([*start, *frames, CLOSE])) == len(tcp.scan([])) == 200
        sent.result()


def test_sigterm_delivers_what_has_arrived_and_says_why_it_ends(serve, heart):
    service = serve()
    with Dealer(service) as client, Tcp(service):
        client.send([*heart.start(), *heart.readouts])
        wait_for(lambda: service.metrics()["frames_received_total"] == 8)
        assert service.stop(signal.SIGTERM) == 0
        images, error = client.until_close()
    assert len(images) == 8 and "shutting down" in error
    assert [line["event"] for line in service.log()][-1] == "stopped"


def test_an_xray_scan_that_was_set_up_ahead_starts_afresh_and_sees_a_new_calibration(serve, tmp_path):
    service = serve()
    (service.folder / "calibrations").mkdir(parents=True)
    frames = wire.xray_frames(3)

    def scan(overrun):
        client.send([wire.configuration(calibration="panel", overrun=overrun, period_ms=60000)])
        images = [client.send([frame]).receive().pixels for frame in frames]
        client.scan([CLOSE])
        return images

    with Dealer(service) as client:
        for seed in range(2):
            tactus("phantom", "c-arm", "-o", tmp_path / "panel.h5", "--matrix", 64, "--frames", 1, "--seed", seed)
            tactus("calibrate", tmp_path / "panel.h5", "-o", service.folder / "calibrations" / "panel.h5")
            expected = scan("wait")
            assert all(np.array_equal(scan("drop"), expected) for _ in range(3))


def test_a_warm_up_runs_before_the_service_is_ready_and_leaves_no_trace(serve, heart):
    service = serve(config=f'[[warm_up]]\nsample = "{heart.file}"\nprotocol = "nlinv"\nset.alpha = 0.0078125')
    assert service.api("scans") == [] and service.metrics()["frames_received_total"] == 0
    with Dealer(service) as client:
        client.send(heart.start(overrun="drop", period_ms=60000))
        images = [client.send(frame).receive().pixels for frame in heart.frames]
    assert_alike(np.array(images), heart.images)
