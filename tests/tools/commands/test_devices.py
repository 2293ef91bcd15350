"""Several devices from outside: replay, the service, `devices`, `plan` and `bench devices`."""
import json
import re
from pathlib import Path

import numpy as np
import pytest

import wire
from service import DEVICES, tactus, wait_for
from wire import CLOSE, Dealer
from workstation import Workstation

THREE = ",".join([DEVICES] * 3)


def assert_alike(images, expected):
    assert np.abs(np.array(images) - expected).max() < 2e-3 * np.max(expected)


def test_replay_reports_the_split_that_it_used(heart, tmp_path):
    def replay(*flags, devices=THREE, status=0):
        done = tactus("replay", heart.file, "-o", tmp_path / "out.h5", "--report", tmp_path / "r.json",
                      "--devices", devices, *flags, status=status)
        return done.stderr if status else json.loads((tmp_path / "r.json").read_text())["split"]

    assert replay("--set", "split=3", "--set", "links=staged") == 3
    assert replay() == replay("--set", "split=2", "--protocol", "gridding") == 1
    assert "there are 3" in replay("--set", "split=4", status=2)
    assert "unknown device 'gpu'" in replay(devices=f"{DEVICES},gpu", status=2)
    assert "GPU 99 cannot be used" in replay(devices=f"{DEVICES},99", status=1)


def test_the_service_spreads_scans_slices_and_frames(serve, heart, tmp_path):
    service = serve(devices=THREE, config=f'[[warm_up]]\nsample = "{heart.file}"\nset.split = 2\n')
    limits = "<encodingLimits><slice><minimum>0</minimum><maximum>1</maximum><center>0</center></slice>"
    with Dealer(service) as first, Dealer(service) as second:
        images = [first.send([*heart.start(split=2), *heart.frames[0]]).receive().pixels]
        assert_alike(second.scan(heart.whole()), heart.images)
        assert_alike(images + list(first.scan([*heart.readouts[heart.spokes:], CLOSE])), heart.images)
        assert "there are 3" in first.error(heart.whole(split=4))
        readouts = [wire.edited(readout, slice=side) for frame in heart.frames for side in (0, 1) for readout in frame]
        both = second.scan([wire.configuration(overrun="wait"),
                            wire.header(heart.xml.replace("<encodingLimits>", limits)), heart.noise, *readouts, CLOSE])
    assert_alike(both, np.repeat(heart.images, 2, axis=0))
    assert [(scan["devices"], scan["split"]) for scan in service.api("scans")] == [
        ([0, 1], 2), ([2], 1), ([], 1), ([0, 1], 1)]
    assert all(device["memory_bytes"]["scans"] == 0 for device in service.api("devices"))


def test_a_split_scans_recording_replays_on_one_device(serve, heart, tmp_path):
    with Dealer(serve("--record", tmp_path / "new", devices=THREE)) as client:
        client.scan(heart.whole(split=3))
    assert_alike(wire.replayed(next((tmp_path / "new").iterdir())), heart.images)


def test_devices_lists_each_link():
    lines = tactus("devices", "--devices", THREE).stdout.splitlines()
    assert [line.split(":")[0] for line in lines] == ["0", "1", "2", "0 to 1", "0 to 2", "1 to 2"]
    assert "GiB" in lines[0] and "the same device" in lines[3] and "GB/s" in lines[3]


@pytest.mark.parametrize("protocol, exchanges", [("nlinv", 12), ("fluoro", 12), ("gridding", 0)])
def test_plan_predicts_one_to_eight_devices(tmp_path, protocol, exchanges):
    words = ["plan", protocol, "--matrix", 64, "--devices", DEVICES, "--json", tmp_path / "plan.json"]
    assert "assumed 0.1 GB/s" in tactus(*words, "--link-speed", 0.1).stdout
    rows = json.loads((tmp_path / "plan.json").read_text())["results"]
    # Binning takes one more if the bands of rows do not divide evenly.
    uneven = [protocol == "fluoro" and 32 % devices != 0 for devices in range(2, 9)]
    assert [row["exchanges"] for row in rows] == [0] + [exchanges + more for more in uneven]
    # Even one image of 64² floats takes 0.16 ms at that speed.
    assert [row["given_ms"] > row["share_ms"] + 0.16 for row in rows] == [False] + [exchanges > 0] * 7


def test_plan_takes_a_file_and_refuses_what_does_not_fit(heart):
    assert "64 x 64" in tactus("plan", "nlinv", "--input", heart.file, "--link-speed", 9, "--devices", DEVICES).stdout
    assert "--coils" in tactus("plan", "fluoro", "--coils", 3, status=2).stderr
    assert "--input" in tactus("plan", "cartesian", status=2).stderr


def test_the_benchmark_sets_the_model_beside_measured_splits(tmp_path):
    tactus("bench", "devices", "--case", 1024, "--seconds", 0, "--devices", f"{DEVICES},{DEVICES}",
           "--json", tmp_path / "b.json")
    alone, peer, staged, model = json.loads((tmp_path / "b.json").read_text())["results"]
    assert (alone["split"], peer["is_staged"], staged["is_staged"]) == (1, 0, 1)
    errors = [abs(row["predicted_ms"] / row["measured_ms"] - 1) for row in (peer, staged)]
    assert model["mean_error"] == pytest.approx(np.mean(errors), abs=1e-3)


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="needs a machine without NVIDIA's driver")
def test_a_gpu_that_cannot_be_used_is_named_unless_devices_are_given(heart, serve, tmp_path, monkeypatch):
    for name, value in Workstation(tmp_path / "machine").environment.items():
        monkeypatch.setenv(name, value)
    named = re.compile("the Fake 1 cannot be used: (there is no NVIDIA driver|this program was built without CUDA)")
    for words in ["replay", heart.file, "-o", tmp_path / "out.h5"], ["devices"], ["selftest", "gradient delay"]:
        assert len(named.findall(tactus(*words).stderr)) == 1
        assert "Fake" not in tactus(*words, "--devices", "cpu").stderr
    service = serve(devices=None)
    assert wait_for(lambda: named.search(service.log_file.read_text()))
