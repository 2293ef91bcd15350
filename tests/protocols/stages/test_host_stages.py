"""A host stage has a process of its own, and its faults end only its scan."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wire
from host_stages import CRASH, install, scan
from service import DEVICES, PATIENCE_S, PROGRAM, tactus, wait_for


def submit(service, messages):
    uploaded = {"array": service.api("arrays", "POST", b"".join(messages))["id"], "type": "uint8"}
    return "jobs/" + service.api("jobs", "POST", {"kind": "replay", "messages": uploaded})["id"]


def ended(service, job):
    wait_for(lambda: service.api(job)["state"] not in ("waiting", "running"))
    return service.api(job)


def told_pids(folder, count=1):
    wait_for(lambda: (folder / "pids").exists() and len((folder / "pids").read_text().split()) >= count)
    return [int(pid) for pid in (folder / "pids").read_text().split()]


def is_gone(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    return True


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # for any core dump
    return tmp_path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    file = tmp_path_factory.mktemp("run") / "run.h5"
    tactus("phantom", "c-arm", "--matrix", 32, "--frames", 3, "-o", file)
    return file


def test_a_fault_ends_its_scan_or_job_with_the_cause(serve):
    service = serve()
    faults = [({"call": CRASH}, "was ended by SIGSEGV (Segmentation fault)"),
              ({"call": "exit(0)"}, "has exited with status 0"),
              ({"call": "if (fork() == 0) hang(); abort()"}, "was ended by SIGABRT (Aborted)"),
              ({"call": "kill(0, SIGKILL)"}, "was ended by SIGKILL (Killed)"),
              ({"call": "for (int file = 3; file < 99; ++file) close(file)"}, "has exited with status 1"),
              ({"release": "_exit(3)"}, "has exited with status 3 in `release`"),
              ({"unload": "abort()"}, "was ended by SIGABRT (Aborted) while its library was unloaded"),
              ({"load": "exit(0)"}, "has exited with status 0 while its library was loaded")]
    for number, (statements, cause) in enumerate(faults):
        install(service.folder / "protocols", f"p{number}", **statements)
        with wire.Tcp(service) as client:
            assert client.error(scan(f"p{number}")).endswith(f"the host stage 'mine' {cause}")
        assert ended(service, submit(service, scan(f"p{number}")))["error"].endswith(f"the host stage 'mine' {cause}")


def test_a_hang_ends_at_the_time_limit_and_is_waited_for_once(serve):
    service = serve()
    folder = service.folder / "protocols"
    hangs = {"rehearsed": {"call": "hang()"}, "stopped": {"call": "tell(); raise(SIGSTOP)"},
             "loaded": {"load": "hang()"}, "released": {"release": "hang()"}}
    for name, statements in hangs.items():
        install(folder, name, "timeout_seconds = 1.5", **statements)
    with contextlib.ExitStack() as held:
        for client in [held.enter_context(wire.Tcp(service)).send(
                scan(name, overrun="drop" if name == "rehearsed" else "wait")) for name in hangs]:
            assert "the host stage 'mine' has exceeded its time limit of 1.5 s" in client.until_close()[1]
    assert len(told_pids(folder)) == len(hangs)
    wait_for(lambda: all(map(is_gone, told_pids(folder))))


def test_a_crash_spares_another_scan_of_the_same_library(serve):
    service = serve()
    install(service.folder / "protocols", call=CRASH)
    with wire.Tcp(service) as spared, wire.Tcp(service) as crashing:
        start, first, *rest = scan(at=0)
        assert list(spared.send([start, first]).receive().pixels[0, :2]) == [1, 1]
        assert "SIGSEGV" in crashing.error(scan())
        assert spared.scan(rest)[:, 0, :2].tolist() == [[2, 2], [3, 3]]


def test_a_cancelled_job_waits_for_no_time_limit(serve):
    service = serve()
    install(service.folder / "protocols", keys="timeout_seconds = 86400", call="hang()")
    job = submit(service, scan())
    pid, = told_pids(service.folder / "protocols")
    service.api(job + "/cancel", "POST", {})
    wait_for(lambda: is_gone(pid))
    assert service.api(job)["state"] == "cancelled"
    assert ended(service, submit(service, scan(at=0)))["state"] == "done"


def test_a_stage_holds_nothing_of_the_service_and_ends_with_it(serve):
    service = serve()
    install(service.folder / "protocols", call="if (fork() == 0) setsid(); hang()")
    with wire.Tcp(service) as client:
        client.send(scan())
        pids = told_pids(service.folder / "protocols", 2)
        own, of_service = ({file.resolve().name for file in Path(f"/proc/{pid}/fd").iterdir() if int(file.name) > 2}
                           for pid in (pids[0], service.process.pid))
        assert all(name.startswith("memfd:host stage") for name in own & of_service)
        service.stop(signal.SIGKILL)
    wait_for(lambda: all(map(is_gone, pids)))


def test_signals_for_the_service_leave_a_stage_running(serve):
    service = serve()
    install(service.folder / "protocols", call="tell()")
    with wire.Tcp(service) as client:
        start, first, *rest = scan(at=1)
        client.send([start, first]).receive()
        pid, = told_pids(service.folder / "protocols")
        runner = int(Path(f"/proc/{pid}/stat").read_text().split()[3])
        assert os.getpgid(service.process.pid) not in (os.getpgid(pid), os.getpgid(runner))
        for process in (pid, runner):
            os.kill(process, signal.SIGTERM)
        assert len(client.scan(rest)) == 2


def test_a_stage_may_print_fork_and_leave_files_and_libm_to_the_program(here, run):
    protocol = install(here, call='printf("%g", cbrt(4 * output[0])); fflush(stdout); fork()',
                       release='printf(" released")', unload='if (all_calls) fputs("whole", fopen("left", "w"))')
    assert tactus("replay", run, "--protocol", protocol, "-o", "a.h5", "--devices", DEVICES).stdout == "2 released"
    assert Path("left").read_text() == "whole"
    assert np.array_equal(wire.replayed(run, "--protocol", protocol)[:, 0, 0], [1, 2, 3])


def test_commands_name_the_fault_and_can_be_interrupted(here, run):
    crash = install(here, "crash", release=CRASH)
    assert "SIGSEGV" in tactus("protocol", "check", crash, "--devices", DEVICES, status=1).stderr
    assert "SIGSEGV" in tactus("replay", run, "--protocol", crash, "-o", "a.h5", "--devices", DEVICES, status=1).stderr
    wrong = install(here, "wrong", "timeout_seconds = 0")
    assert "wrong.toml:10: `timeout_seconds` takes a number" in tactus("protocol", "show", wrong, status=1).stderr

    words = [PROGRAM, "replay", run, "--protocol", install(here, call="hang()"), "-o", "a.h5", "--devices", DEVICES]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as replay:
        pid, = told_pids(here)
        replay.terminate()
        assert "interrupted" in replay.communicate(timeout=PATIENCE_S)[1]
    assert replay.returncode == 1 and is_gone(pid) and not list(here.glob("*a.h5*"))
