"""The service over time. TACTUS_SOAK_SECONDS=600 makes the soak a long one."""
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import flipped_bits
import wire
from host_stages import CRASH, install, scan as staged_scan
from service import wait_for
from wire import CLOSE, Dealer, Tcp

IS_SANITIZED = "TACTUS_SANITIZED" in os.environ  # Such a build has another allocator and thread pool.
SECONDS = float(os.environ.get("TACTUS_SOAK_SECONDS", 12 if IS_SANITIZED else 24))
ROUNDS = 6
SLACK = 3  # threads and descriptors that are made on first use, or belong to the request that asks
STAGE_FAULTS = {"crashes": CRASH, "exits": "exit(0)", "hangs": "hang()"}


def small_job(service):
    volume, views = (service.api("arrays", "POST",
                                 np.random.default_rng(0).uniform(1, 900, size).astype("<f4").tobytes())
                     for size in (24**3, 32**2))
    return {"kind": "register", "options": {"search": "local"},
            "views": {"array": views["id"], "type": "float32", "matrix": [32, 32]},
            "geometry": {"views": [{"source": [750, 0, 0], "detector": [-450, 0, 0], "u": [0, 5, 0], "v": [0, 0, 5]}]},
            "volume": {"array": volume["id"], "type": "float32", "size": [24] * 3, "origin": [-46] * 3,
                       "steps": (4 * np.eye(3)).tolist()}}


class Visitors:
    """Each method is one client's whole visit."""

    def __init__(self, service, heart, job):
        self.service, self.heart, self.job = service, heart, job
        self.frames = wire.xray_frames(6, side=128)
        for name, fault in STAGE_FAULTS.items():
            install(service.folder / "protocols", name, "timeout_seconds = 0.3\n" * (name == "hangs"), call=fault)
        (calibrations := service.folder / "calibrations").mkdir()
        content = flipped_bits.calibration(service.folder.parent)[0].read_bytes()
        (calibrations / "damaged.h5").write_bytes(flipped_bits.flipped(content, content.rindex(b"TREE"), 0))

    def mri(self, chance):
        with chance.choice([Dealer, Tcp])(self.service) as client:
            assert len(client.scan(self.heart.whole())) == 8

    def xray(self, chance):
        start = wire.configuration(chance.choice(["fluoro", "dsa"]), overrun=chance.choice(["drop", "wait"]))
        with chance.choice([Dealer, Tcp])(self.service) as client:
            assert len(client.scan([start, *self.frames[:3], wire.change(gamma=2), *self.frames[3:], CLOSE])) > 0

    def vanishing(self, chance):
        stream = b"".join(chance.choice([self.heart.whole(), [wire.configuration(), *self.frames]]))
        with Tcp(self.service) as client:
            client.send([stream[:chance.randrange(len(stream))]])
        with Dealer(self.service, linger=chance.choice([0, 1000])) as client:
            client.send([*self.heart.start(), *self.heart.readouts[:chance.randrange(100)]])

    def bad(self, chance):
        with chance.choice([Dealer, Tcp])(self.service) as client:
            assert client.error([*self.heart.start(), *self.heart.readouts[:chance.randrange(50)], b"oops"])

    def faulty_stage(self, chance):
        with chance.choice([Dealer, Tcp])(self.service) as client:
            assert "stage" in client.error(staged_scan(chance.choice(list(STAGE_FAULTS)), overrun="wait"))

    def damaged_calibration(self, chance):
        with chance.choice([Dealer, Tcp])(self.service) as client:
            assert "damaged" in client.error([wire.configuration(calibration="damaged"), self.frames[0], CLOSE])

    def ended_by_operator(self, chance):
        """It stalls within a message, or is in a long cold start."""
        name = f"unwanted {chance.random()}"
        start = wire.configuration("nlinv", name, cold_newton_steps=20, cold_cg_iterations=100)
        rest = chance.choice([self.heart.readouts[0] + self.heart.readouts[1][:99], b"".join(self.heart.frames[0])])
        with Tcp(self.service) as client:
            client.send([start, self.heart.start()[1], rest])
            scan, = wait_for(lambda: [scan for scan in self.service.api("scans") if scan["name"] == name])
            time.sleep(0.05 * chance.random())
            self.service.api(f"scans/{scan['id']}", "DELETE")
            assert client.until_close()[1]

    def background_job(self, chance):
        route = f"jobs/{self.service.api('jobs', 'POST', self.job)['id']}"
        cancels = chance.random() < 0.5
        if cancels:
            time.sleep(0.05 * chance.random())
            self.service.request("POST", f"/api/v1/{route}/cancel", {})
        state = wait_for(lambda: re.fullmatch("done|failed|cancelled", self.service.api(route)["state"]))[0]
        assert state == "done" or (cancels and state == "cancelled")
        self.service.api(route, "DELETE")

    def come_and_go(self, seed, seconds):
        chance = random.Random(seed)
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            chance.choice([self.mri, self.xray, self.vanishing, self.bad, self.background_job, self.faulty_stage,
                           self.damaged_calibration, self.ended_by_operator])(chance)


def footprint(service):
    process = Path(f"/proc/{service.process.pid}")
    status = (process / "status").read_text()
    return {"memory_mib": int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024,
            "threads": int(re.search(r"Threads:\s+(\d+)", status)[1]), "descriptors": len(os.listdir(process / "fd"))}


def accounted_frames(service):
    """Their count, if no scan runs and each frame that was received has ended."""
    metrics = service.metrics()
    ended = sum(count for name, count in metrics.items() if name.startswith("frames_total"))
    return metrics["scans_running"] == 0 and ended == metrics["frames_received_total"] and ended


def test_memory_threads_and_descriptors_stay_flat_and_every_frame_is_accounted_for(serve, heart, tmp_path, monkeypatch):
    if SECONDS < 300:  # malloc's arenas keep freed memory, and take minutes to fill
        monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    service = serve("--record", tmp_path / "recordings", config="limits.scans = 16")
    visitors = Visitors(service, heart, small_job(service))
    fresh = footprint(service)
    memory_mib = []
    while not IS_SANITIZED and len(service.api("scans")) < 100:  # as many as are kept
        with ThreadPoolExecutor() as threads:
            list(threads.map(visitors.come_and_go, [1000 + len(service.api("scans")) + n for n in range(3)], [2] * 3))
    for turn in range(ROUNDS):
        with ThreadPoolExecutor() as threads:
            list(threads.map(visitors.come_and_go, range(3 * turn, 3 * turn + 3), [SECONDS / ROUNDS] * 3))
        ended = wait_for(lambda: accounted_frames(service))  # The scan of a client that has vanished may begin late.
        wait_for(lambda: (IS_SANITIZED or footprint(service)["threads"] <= fresh["threads"] + SLACK)
                 and footprint(service)["descriptors"] <= fresh["descriptors"] + SLACK)
        for file in (tmp_path / "recordings").iterdir():
            file.unlink()
        memory_mib.append(footprint(service)["memory_mib"])
        print(footprint(service), f"{ended:.0f} frames in {service.api('scans')[-1]['id']} scans")
    assert service.api("alarms") == []
    assert IS_SANITIZED or max(memory_mib[ROUNDS // 2:]) < max(memory_mib[:ROUNDS // 2]) + 32


def test_at_twice_the_sustainable_rate_latency_stays_bounded_and_drops_are_counted(serve, heart):
    service = serve()
    slow = {"newton_steps": 1, "cg_iterations": 1, "matrix": 256}  # cutting it gains nothing
    count = 160
    with Dealer(service) as client:
        images, _ = client.send([*heart.start(**slow), *heart.readouts * 3, CLOSE]).until_close()
        frame_s = np.quantile(np.diff([int(image.attributes["CompletionTime"]) for image in images]), 0.1) / 1e9

        client.send([*heart.start(**slow, overrun="drop", deadline_ms=2000 * frame_s), *heart.frames[0]]).receive()
        began = time.monotonic()
        for frame in range(1, count):
            time.sleep(max(0, began + frame * frame_s / 2 - time.monotonic()))
            client.send([b"".join(heart.frames[frame % 8])])
        images, error = client.send([CLOSE]).until_close()
    frames = service.api("scans/2")["frames"]
    assert not error and frames["received"] == count and frames["dropped"] == count - 1 - len(images) > 0
    # Counted in frames, so that a busy machine cannot fail it: an unbounded queue would reach half of them.
    arrivals = np.array([int(image.attributes["ArrivalTime"]) for image in images])
    completions = np.array([int(image.attributes["CompletionTime"]) for image in images])
    images_ahead = np.arange(len(images)) - np.searchsorted(completions, arrivals)
    print(f"{frames}; a frame takes {1000 * frame_s:.1f} ms; latency {service.api('scans/2')['latency_ms']}")
    assert images_ahead.max() <= 8
