"""What the agent's sensor and `doctor` make of a machine."""
import contextlib
import json
import os
import subprocess

import pytest

import wire
from service import PROGRAM, wait_for
from workstation import POSITION, Workstation


@pytest.fixture
def machine(tmp_path):
    return Workstation(tmp_path / "machine")


@contextlib.contextmanager
def running(*words):
    with subprocess.Popen(words) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def test_only_what_is_beyond_the_baseline_makes_a_gpu_busy(machine):
    desktop = (os.getpid(), 200, "g")
    machine.use_gpu(400, desktop)
    machine.profile.unlink()
    assert "--install" in machine.run(machine.agent("--once")).stderr
    assert "400 MiB" in machine.run(machine.agent("--install")).stdout
    profile = json.loads(machine.profile.read_text())
    assert profile["version"] == 1 and profile["score"] > 0

    machine.use_gpu(450, desktop)
    machine.press(POSITION)
    assert machine.verdict() == "idle"
    machine.use_gpu(900, desktop)
    assert "more memory" in machine.verdict()
    with running("sleep", "100") as other:
        machine.use_gpu(401, *[desktop] * 40, (other, 1, "g"))
        assert machine.verdict() == "busy: another program is using a GPU"
    (machine.folder / "gpu").unlink()
    assert "does not answer" in machine.verdict()


def test_a_key_or_a_terminal_shows_a_user(machine):
    machine.press()
    assert machine.verdict() == "busy: a user is at work"
    keys, terminal = os.openpty()
    name = os.ttyname(terminal)
    os.utime(name, (0, 0))
    assert machine.verdict(watch=name) == "idle"
    os.write(keys, b"ls\n")
    os.read(terminal, 3)
    assert machine.verdict(watch=name) == "busy: a user is at work"


def test_the_owners_load_counts(machine):
    with running("sh", "-c", "while :; do :; done"):
        percent = max(1, 25 // os.cpu_count())
        assert machine.verdict(cpu_percent=percent) == f"busy: over {percent}% of the CPU is in use"


def test_the_service_counts_only_while_it_has_a_scan(machine, serve):
    service = serve()
    machine.use_gpu(2300, (service.process.pid, 2000, "c"))
    assert machine.verdict(server=service.url) == "idle"
    assert machine.verdict(server="none") == "busy: another program is using a GPU"
    with wire.Dealer(service) as scanner:
        scanner.send([wire.configuration("fluoro"), *wire.xray_frames(1)])
        wait_for(lambda: service.api("scans"))
        assert machine.verdict(server=service.url) == "busy: the service has a scan or a job"


def test_doctor_names_the_driver_and_other_programs(machine):
    with running("sleep", "100") as other:
        machine.use_gpu(1024, (other, 700, "c"))
        done = machine.run([PROGRAM, "doctor"])
    assert done.returncode == 0, done.stderr
    for expected in ("NVIDIA 580.1", "Fake 1, 8.0 GiB, of which 1.0", f"sleep (process {other}, 700 MiB)", "take turns",
                     "nvidia-persistenced", "locked memory", "real-time priority"):
        assert expected in done.stdout
