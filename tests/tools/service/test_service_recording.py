"""What --record writes."""
import resource
import signal

import numpy as np

import wire
from service import tactus, wait_for
from wire import CLOSE, Dealer


def only_recording(folder):
    file, = folder.glob("*.mrd")
    return file


def test_it_holds_every_message_though_frames_drop(serve, heart, tmp_path):
    service = serve("--record", tmp_path / "new")
    data = [wire.header(heart.xml), wire.waveform(5, np.ones((2, 9))), *heart.readouts * 5, CLOSE]
    with Dealer(service) as client:
        client.scan([wire.configuration("nlinv", deadline_ms=0.001), b"".join(data)])
    scan = service.api("scans/1")
    assert scan["frames"]["dropped"] > 0 and scan["recording"]["state"] == "complete"
    file = only_recording(tmp_path / "new")
    assert file.read_bytes().endswith(b"".join(data))
    assert len(wire.replayed(file)) == 40


def test_it_replays_to_the_same_images_with_its_changes_and_its_calibration(serve, tmp_path):
    service = serve("--record", tmp_path / "new")
    (service.folder / "calibrations").mkdir(parents=True)
    tactus("phantom", "c-arm", "-o", tmp_path / "panel.h5", "--matrix", 64, "--frames", 1)
    tactus("calibrate", tmp_path / "panel.h5", "-o", calibration := service.folder / "calibrations" / "room 1.h5")
    frames = wire.xray_frames(6)
    with Dealer(service) as client:
        client.send([wire.configuration(overrun="wait", calibration="room 1"), *frames[:2],
                     wire.change(gamma=2), frames[2]])
        images = [client.receive().pixels for _ in range(3)]
        service.api("scans/1/settings", "PATCH", {"enhancement": 4, "window": [0.05, 2]})
        images.extend(client.scan([*frames[3:], CLOSE]))
    calibration.unlink()
    assert np.array_equal(wire.replayed(only_recording(tmp_path / "new")), images)


def test_it_leaves_out_the_bad_frame_that_ends_a_scan(serve, tmp_path):
    with Dealer(serve("--record", tmp_path / "new")) as client:
        assert client.error([wire.configuration(overrun="wait"), *wire.xray_frames(2), *wire.xray_frames(1, side=32)])
    assert len(wire.replayed(only_recording(tmp_path / "new"))) == 2


def test_it_survives_kill_9(serve, heart, tmp_path):
    service = serve("--record", tmp_path / "new")
    sent = heart.readouts[:3 * heart.spokes + 5]
    with Dealer(service) as client:
        client.send([*heart.start(), *sent])
        wait_for(lambda: any(file.read_bytes().endswith(sent[-1]) for file in (tmp_path / "new").iterdir()))
        service.stop(signal.SIGKILL)
    assert np.allclose(wire.replayed(only_recording(tmp_path / "new")), heart.images[:3],
                       atol=1e-4 * heart.images.max())


def test_a_full_disk_ends_it_whole_with_an_alarm_and_the_scan_goes_on(serve, heart, tmp_path):
    room = len(b"".join(heart.readouts)) // 2
    service = serve("--record", tmp_path / "new",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    with Dealer(service) as client:
        assert len(client.scan(heart.whole())) == 8
    alarm, = service.api("alarms")
    assert alarm["kind"] == "recording" and "File too large" in alarm["text"]
    assert service.api("scans/1")["recording"]["state"] == "stopped"
    assert service.metrics()['alarms_total{kind="recording"}'] == 1
    file = only_recording(tmp_path / "new")
    assert any(file.read_bytes().endswith(readout) for readout in heart.readouts)
    assert len(wire.replayed(file)) == 3
