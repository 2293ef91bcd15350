"""A device that fails or hangs, a scan that is stuck, and signals; see service/faulty_service.cpp."""
import contextlib
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import service as services
import wire
from service import PATIENCE_S, free_ports, wait_for
from wire import CLOSE, Dealer, Tcp

FRAME, = wire.xray_frames(1)
START = wire.configuration("xray-correct", overrun="wait")
SCAN = [START, FRAME, CLOSE]


def events(service):
    return [line["event"] for line in service.log()]


def health(service):
    with contextlib.suppress(OSError):
        return service.request("GET", "/healthz")[0]


def await_restart(service):
    wait_for(lambda: events(service).count("ready") == 2 and health(service) == 200)
    with Tcp(service) as client:
        assert len(client.scan(SCAN)) == 1
    assert service.process.poll() is None


def recorded_frames(folder):
    return min(folder.glob("*.mrd")).read_bytes().count(FRAME)


def test_a_hanging_device_ends_its_scan_and_the_service_starts_anew(serve, faults, tmp_path):
    service = serve("--record", tmp_path / "recordings", devices="cpu")
    with Dealer(service) as client:
        client.send([START, FRAME]).receive()
        (faults / "hang").touch()
        assert "no progress" in client.error([FRAME])
    assert health(service) == 503
    await_restart(service)
    assert "no progress" in service.api("scans/1")["error"]
    assert "no progress" in service.api("alarms")[0]["text"]
    assert recorded_frames(tmp_path / "recordings") == 2


def test_the_restart_waits_for_scans_on_other_devices_and_outlasts_an_upgrade(serve, faults, tmp_path, monkeypatch):
    program = Path(shutil.copy(services.PROGRAM, tmp_path / "tactus"))
    monkeypatch.setattr(services, "PROGRAM", program)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")  # a free abstract name
        systemd.settimeout(PATIENCE_S)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + systemd.getsockname()[1:].decode())
        service = serve(devices="cpu,cpu")
        assert systemd.recv(100) == b"READY=1"
        program.unlink()
        with Tcp(service) as first, Tcp(service) as second:
            for client in (first, second):
                client.send([START, FRAME]).receive()
            (faults / "fault").touch()
            assert "has failed (an illegal memory access)" in first.error([])
            assert [systemd.recv(100) for _ in range(3)] == [b"WATCHDOG=1"] * 3
            assert health(service) == 503 and "restarting" not in events(service)
            assert len(second.scan([FRAME, CLOSE])) == 1
        while systemd.recv(100) != b"READY=1":
            pass
        await_restart(service)
    assert Path(f"/proc/{service.process.pid}/comm").read_text() == "tactus\n"


def test_a_job_that_hangs_the_device_fails_and_is_not_run_again(serve, faults):
    service = serve(devices="cpu")
    array = service.api("arrays", "POST", b"".join(SCAN))["id"]
    request = {"kind": "replay", "messages": {"array": array, "type": "uint8"}}
    (faults / "hang").touch()
    guilty = service.api("jobs", "POST", request)["id"]
    wait_for(lambda: service.api(f"jobs/{guilty}")["state"] != "waiting")  # Only a job that runs can be blamed.
    (faults / "silence").touch()
    wait_for(lambda: health(service) == 503)
    later = service.api("jobs", "POST", request)["id"]
    await_restart(service)
    assert "no progress" in service.api(f"jobs/{guilty}")["error"]
    wait_for(lambda: service.api(f"jobs/{later}")["state"] == "done")


def test_a_stuck_session_is_ill_health_and_a_paused_sender_is_not(serve, faults):
    service = serve(devices="cpu")
    with Tcp(service) as paused, Tcp(service) as stuck:
        paused.send([START, FRAME]).receive()
        stuck.send([wire.configuration("fluoro", calibration="stuck"), FRAME])
        wait_for(lambda: health(service) == 503)
        assert "no progress within the service" in stuck.error([])
        assert len(paused.scan([FRAME, CLOSE])) == 1
    await_restart(service)


def test_sigterm_ends_a_service_that_is_stuck_and_its_recording_is_whole(serve, faults, tmp_path):
    service = serve("--record", tmp_path / "recordings", devices="cpu")
    with Tcp(service) as client:
        client.send([START, FRAME]).receive()
        (faults / "hang").touch()
        client.send([FRAME])
        wait_for(lambda: service.metrics()["frames_received_total"] == 2)
        assert service.stop() == 0
        assert client.error([])
    assert recorded_frames(tmp_path / "recordings") == 2 and "restarting" not in events(service)


def test_sigterm_ends_the_service_beside_a_sender_that_goes_on(serve):
    service = serve()
    with Dealer(service) as client:
        client.send([wire.configuration("xray-correct"), FRAME]).receive()
        service.process.terminate()
        wait_for(lambda: client.send([FRAME]) and service.process.poll() is not None)
    assert service.process.returncode == 0


@pytest.mark.parametrize("how", [signal.SIGINT, None])
def test_a_start_that_hangs_ends_on_a_signal_or_with_the_cause(faults, tmp_path, heart, how):
    (tmp_path / "service.toml").write_text(f"[[warm_up]]\nsample = '{heart.file}'")
    for fault in ["hang"] if how else ["hang", "silence"]:
        (faults / fault).write_text("for good")
    publish, = free_ports(1)
    with subprocess.Popen([services.PROGRAM, "serve", "--config", tmp_path / "service.toml", "--devices", "cpu",
                           "--folder", tmp_path / "state", "--publish", f"tcp://127.0.0.1:{publish}"],
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            if how:
                wait_for(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 3)
                process.send_signal(how)
            messages = process.communicate(timeout=PATIENCE_S)[1]
        finally:
            process.kill()
    assert process.returncode == (0 if how else 1) and (how or "cannot start" in messages)
