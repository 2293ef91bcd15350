#!/usr/bin/env python3
"""Latency over loopback, from the last readout sent to the image received. See docs/performance.md."""
import argparse
import contextlib
import json
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py  # type: ignore[import]
import numpy as np

# Frames a second, the phantom, and the options of send.
SCANS: dict[str, tuple[int, list[str], list[str]]] = {
    "cardiac": (50, ["heart", "--plain", "--frames", "25"], []),
    "fluoro": (60, ["c-arm", "--matrix", "1024", "--frames", "16"], ["--set", "calibration=panel"])}
VIEWS = [([750, 0, 0], [0, 1, 0]), ([0, 750, 0], [-1, 0, 0])]  # the source, and the direction of a row
BALLS = [((0, 0, 0), 120), ((45, 20, -30), 25), ((-30, -50, 10), 30), ((10, 45, 55), 15)]  # of water, in mm


class Service:
    def __init__(self, program: str, folder: Path, devices: str) -> None:
        self.program, self.folder = program, folder
        with contextlib.ExitStack() as held:
            ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(4)]
        self.http_port = ports[1]
        self.ingest, self.url = f"tcp://127.0.0.1:{ports[0]}", f"http://127.0.0.1:{ports[1]}/api/v1/"
        config = f'ingest = "{self.ingest}"\nhttp_port = {ports[1]}\nmrd_port = {ports[2]}\n'
        config += f'publish = "tcp://127.0.0.1:{ports[3]}"\nfolder = "state"\ndevices = "{devices}"\n'
        for name, (_, phantom, _) in SCANS.items():
            self.run("phantom", *phantom, "-o", folder / f"{name}.h5")
        # The detector was calibrated beforehand, so its scans are only images.
        (folder / "state" / "calibrations").mkdir(parents=True)
        self.run("calibrate", folder / "fluoro.h5", "-o", folder / "state" / "calibrations" / "panel.h5")
        with h5py.File(folder / "fluoro.h5", "r+") as file:
            del file["exchange/data_dark"], file["exchange/data_white"]
        config += '[[warm_up]]\nsample = "cardiac.h5"\n[[warm_up]]\nsample = "fluoro.h5"\nset.calibration = "panel"\n'
        (folder / "service.toml").write_text(config)
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen([program, "serve", "--config", folder / "service.toml"], stderr=log)
        while '"ready"' not in (folder / "log").read_text():
            if self.process.poll() is not None:
                raise SystemExit((folder / "log").read_text())
            time.sleep(0.1)

    def run(self, *words: object) -> None:
        done = subprocess.run([self.program, *map(str, words)], capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()

    def ask(self, route: str, body: bytes | None = None, kind: str = "json", method: str | None = None) -> Any:
        request = urllib.request.Request(self.url + route, body, {"Content-Type": f"application/{kind}"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.loads(answer.read() or "null")

    def send(self, name: str, seconds: float, speed: float) -> dict[str, float]:
        fps, report = SCANS[name][0] * speed, self.folder / f"{name}.json"
        self.run("send", self.folder / f"{name}.h5", "--to", self.ingest, "--name", name, "--fps", fps,
                 "--frames", round(fps * seconds), "--report", report, "--latencies", report.with_suffix(".csv"),
                 *SCANS[name][2])
        return dict(json.loads(report.read_text()))


def registration(service: Service, side: int) -> bytes:
    """A request for two views of some balls, which have moved."""
    voxel_mm = 256 / side
    z, y, x = ((axis - (side - 1) / 2) * voxel_mm for axis in np.ogrid[:side, :side, :side])
    volume_hu = np.full((side,) * 3, -1000, "<i2")
    for (ball_x, ball_y, ball_z), radius in BALLS:
        volume_hu[(x - ball_x)**2 + (y - ball_y)**2 + (z - ball_z)**2 < radius**2] += 1000

    row, column = np.mgrid[:side, :side][..., None] - (side - 1) / 2
    geometry, water_mm = [], np.zeros((len(VIEWS), side, side), "<f4")
    for index, (place, direction) in enumerate(VIEWS):
        source, u, v = np.array(place), 1.4 * voxel_mm * np.array(direction), 1.4 * voxel_mm * np.array([0, 0, -1])
        geometry.append({"source": place, "detector": (-0.6 * source).tolist(), "u": u.tolist(), "v": v.tolist()})
        rays = -1.6 * source + column * u + row * v
        for centre, radius in BALLS:
            misses = np.cross(rays, np.add(centre, [6, -5, 4]) - source)
            water_mm[index] += 2 * np.sqrt(np.maximum(radius**2 - (misses**2).sum(-1) / (rays**2).sum(-1), 0))

    volume, views = (service.ask("arrays", array.tobytes(), "octet-stream")["id"] for array in (volume_hu, water_mm))
    return json.dumps({
        "kind": "register", "geometry": {"views": geometry}, "values": "line_integrals", "options": {"candidates": 256},
        "volume": {"array": volume, "type": "int16", "size": [side] * 3, "origin": [voxel_mm / 2 - 128] * 3,
                   "steps": (voxel_mm * np.eye(3)).tolist()},
        "views": {"array": views, "type": "float32", "matrix": [side, side]}}).encode()


@contextlib.contextmanager
def job_load(service: Service, request: bytes | None) -> Iterator[list[int]]:
    """Keeps three jobs unfinished, and lists those that are done."""
    done: list[int] = []
    stop = threading.Event()

    def keep_busy() -> None:
        while request and not stop.is_set():
            job = service.ask("jobs", request)
            while job["state"] in ("waiting", "running"):
                time.sleep(0.03)
                job = service.ask(f"jobs/{job['id']}")
            if job["state"] != "done":
                raise RuntimeError(job["error"])
            done.append(job["id"])
            service.ask(f"jobs/{job['id']}", method="DELETE")

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(keep_busy) for _ in range(3)]
        try:
            yield done
        finally:
            stop.set()
        for load in loads:
            load.result()


def read_options(description: str, seconds: float) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--program", default="build/tactus")
    parser.add_argument("--devices", default="")
    parser.add_argument("--seconds", type=float, default=seconds, help="for each case")
    parser.add_argument("--speed", type=float, default=1, help="of the scans; a CPU needs about 0.05")
    parser.add_argument("--job-side", type=int, default=256, help="voxels and pixels; a CPU needs about 32")
    return parser.parse_args()


def main() -> None:
    options = read_options(__doc__, seconds=20)
    with (tempfile.TemporaryDirectory() as folder,
          contextlib.closing(Service(options.program, Path(folder), options.devices)) as service):
        request = registration(service, options.job_side)
        print(f"{service.ask('devices')[0]['name']}; times in ms")
        print(f"{'scan':9}{'beside':14}{'frames':>7}{'median':>8}{'99%':>8}{'most':>8}{'late':>6}{'dropped':>8}"
              f"{'99% inside':>12}{'jobs a s':>10}")
        for names, has_jobs in [(["cardiac"], False), (["fluoro"], False), (["cardiac"], True), (["fluoro"], True),
                                (["cardiac", "fluoro"], True)]:
            with job_load(service, request if has_jobs else None) as done, ThreadPoolExecutor() as threads:
                began = time.monotonic()
                reports = list(threads.map(lambda name: service.send(name, options.seconds, options.speed), names))
                jobs_per_second = len(done) / (time.monotonic() - began)
            inside = {scan["name"]: scan["latency_ms"] for scan in service.ask("scans")}
            for name, report in zip(names, reports):
                beside = ", ".join([other for other in names if other != name] + ["jobs"] * has_jobs) or "nothing"
                print(f"{name:9}{beside:14}{report['frames']:7.0f}{report['latency_median_ms']:8.2f}"
                      f"{report['latency_p99_ms']:8.2f}{report['latency_max_ms']:8.2f}{report['late']:6.0f}"
                      f"{report['dropped']:8.0f}{inside[name]['p99']:12.2f}{jobs_per_second:10.1f}", flush=True)


if __name__ == "__main__":
    main()
