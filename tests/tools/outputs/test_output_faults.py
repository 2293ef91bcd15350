"""Every command that writes, on a full disk, over older files and when it is interrupted."""
import ctypes
import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest

import raw_files as raw
import tomo_scan
from segment_scene import write_mha
from service import PATIENCE_S, PROGRAM, Service, wait_for

CPU = "--devices cpu"
REPLAY = f"replay ../in/xray.h5 {CPU}"
TOMO = f"tomo ../in/views.h5 --geometry ../in/orbit.json --size 16,16,12 --voxel 8 {CPU}"
SEGMENT = f"segment ../in/image.mha --seeds ../in/seeds.mha {CPU}"
REGISTER = ("register ../in/head.h5 --geometry ../in/head_geometry.json --volume ../in/head_ct.mha "
            f"--start ../in/head_truth.json --search local --search-mm 0 --search-degrees 0 --candidates 1 "
            f"--resolution 16 {CPU}")
TO_EACH_FORMAT = "-o a.h5 -o a.cfl -o a.png -o a.gif -o a.tif -o a.dcm -o a_%d.png"

# A command, its outputs, and room in bytes for the first that it writes, but not for all.
COMMANDS = {
    "replay": (f"{REPLAY} -o a.png -o a_%d.png -o a.cfl --report r.json --trace t.json",
               "a.png a_0.png a_1.png a_2.png a_3.png a.cfl a.hdr r.json t.json", 20_000),
    "replay paced": (f"{REPLAY} -o a.png --report r.json --pace --set period_ms=1 --set overrun=wait",
                     "a.png r.json r_latency.svg", 2000),
    "replay on a server": ("replay ../in/xray.h5 --server {url} -o a.png -o a.dcm", "a.png a.dcm", 13_000),
    "send": ("send ../in/xray.h5 --to {ingest} -o a.png --report r.json --latencies l.csv", "a.png r.json l.csv", 300),
    "convert": ("convert ../in/calibrated.mrd -o a.h5", "a.h5", 20_000),
    "calibrate": ("calibrate ../in/xray.h5 -o panel.h5", "panel.h5 panel_defects.png", 5000),
    "register": (f"{REGISTER} -o pose.json", "pose.json pose_overlay.png", 2000),
    "tomo": (f"{TOMO} -o v.nii.gz -o v.mha -o v.h5 --report r.json", "v.nii.gz v.mha v.h5 v_slices.png r.json", 13_500),
    "segment": (f"{SEGMENT} -o l.nii.gz --probabilities p.mha --report r.json",
                "l.nii.gz p_1.mha p_2.mha l_overlay.png r.json", 1000),
    "phantom heart": ("phantom --matrix 16 --coils 1 --spokes 3 --frames 2 -o k.cfl --truth t.dcm",
                      "k.cfl k.hdr k_traj.cfl k_traj.hdr t.dcm", 4096),
    "phantom head": ("phantom head --matrix 32 -o h.h5", "h.h5 h_ct.mha h_geometry.json h_truth.json", 50_000),
    "protocol": ("protocol graph nlinv -o graph.svg", "graph.svg", 100),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    raw.write_exchange(folder / "xray.h5")
    raw.write_ismrmrd(folder / "mri.h5", raw.xml(), raw.readouts())
    raw.tactus("calibrate", folder / "xray.h5", "-o", folder / "panel.h5")
    raw.write_stream(folder / "calibrated.mrd",
                     [raw.configuration(set={"calibration": "panel.h5"}), *raw.xray_messages()[4:], raw.CLOSE])
    raw.tactus("phantom", "head", "--matrix", 32, "-o", folder / "head.h5")
    tomo_scan.write_views(folder / "views.h5")
    (folder / "orbit.json").write_text(json.dumps(tomo_scan.ORBIT))
    seeds = np.zeros((8, 8, 8))
    seeds[0], seeds[-1] = 1, 2
    write_mha(folder / "seeds.mha", seeds, spacing=(1, 1, 1))
    write_mha(folder / "image.mha", np.indices(seeds.shape)[0] // 4, spacing=(1, 1, 1))
    return folder


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("service"), devices="cpu")
    yield service
    assert service.stop() == 0


@pytest.fixture(autouse=True)
def in_empty_folder_beside_inputs(tmp_path, inputs, monkeypatch):
    shutil.copytree(inputs, tmp_path / "in")
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")


def run(line, *preparations, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE):
    """`preparations` run in the child."""
    with subprocess.Popen([PROGRAM, *line.split()], stdout=stdout, stderr=stderr, text=True,
                          preexec_fn=lambda: [prepare() for prepare in preparations]) as child:
        try:
            output, messages = child.communicate(timeout=PATIENCE_S)
        finally:
            child.kill()
    # With room for less than 1 KiB, LLVM's OpenMP leaves its registration empty. The next process that gets this id,
    # in whichever test, would map that file, and die of SIGBUS in reading it.
    for folder in "/dev/shm", "/tmp":
        Path(folder, f"__KMP_REGISTERED_LIB_{child.pid}_{os.getuid()}").unlink(missing_ok=True)
    return subprocess.CompletedProcess(child.args, child.returncode, output, messages)


def succeed(line, *preparations):
    done = run(line, *preparations)
    assert done.returncode == 0, done.stderr
    return done.stderr


def snapshot():
    """The inode tells a file from an equal one that has replaced it."""
    return {path: path.is_file() and (path.stat().st_ino, path.read_bytes()) for path in Path("..").rglob("*")}


def fail_without_change(line, *preparations, status=1):
    """Returns the last line of the messages."""
    before = snapshot()
    done = run(line, *preparations)
    assert done.returncode == status, done.stderr
    assert snapshot() == before
    assert ".partial" not in done.stderr
    return done.stderr.splitlines()[-1]


def room_for(size_bytes):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def pending_ctrl_c():
    """Waits, blocked, for the program's first look."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.raise_signal(signal.SIGINT)


def without_privileges():
    """Root keeps its files, but has to respect permissions."""
    drop_capability, override_permissions, override_owners = 24, 1, 3
    for capability in (override_permissions, override_owners):
        ctypes.CDLL(None).prctl(drop_capability, capability, 0, 0, 0)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_no_output_on_a_full_disk_and_else_all_and_says_which(name, server):
    line, outputs, room_bytes = COMMANDS[name]
    line, outputs = line.format(url=server.url, ingest=server.ingest), sorted(outputs.split())
    for output in outputs:
        Path(output).write_text("older")
    _, culprit, cause = fail_without_change(line, room_for(room_bytes)).split(": ")
    assert culprit in outputs and cause.startswith("cannot be written (File too large)")

    told, = (said for said in succeed(line).splitlines() if said.startswith("Replaced the older "))
    listed, _, more = told.removeprefix("Replaced the older ").partition(" and ")
    assert set(listed.split(", ")) <= set(outputs)
    assert len(listed.split(", ")) + int(more.removesuffix(" more") or 0) == len(outputs)
    assert sorted(os.listdir()) == outputs
    assert all(Path(output).read_bytes() != b"older" for output in outputs)


@pytest.mark.parametrize("name", ["send", "tomo", "phantom head"])
def test_ctrl_c_is_named_and_leaves_nothing(name, server):
    line = COMMANDS[name][0].format(ingest=server.ingest)
    assert "interrupted; no output was written" in fail_without_change(line, pending_ctrl_c)


@pytest.mark.parametrize("line", [f"{REPLAY} -o a.h5", "bench mri --json b.json", "keys k"])
def test_an_unwritable_folder_is_named(line):
    Path().chmod(0o555)
    assert f"{line.split()[-1]}: cannot be written (Permission denied)" in fail_without_change(line, without_privileges)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_in_the_middle_of_writing_leaves_the_older_files(how):
    Path("a.h5").write_text("older")
    before = snapshot()
    line = f"{REPLAY} {TO_EACH_FORMAT} --pace --set period_ms=1e6"
    with subprocess.Popen([PROGRAM, *line.split()], stderr=subprocess.PIPE, text=True,
                          preexec_fn=lambda: signal.signal(how, signal.SIG_DFL)) as process:
        try:
            wait_for(lambda: any(Path().rglob("a_0.png")))
        finally:
            process.send_signal(how)
        assert process.communicate(timeout=PATIENCE_S)[1] == "tactus: interrupted; no output was written\n"
    assert process.returncode == 1
    assert snapshot() == before


def test_a_run_under_nohup_outlasts_a_hang_up():
    def hang_up():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
        signal.raise_signal(signal.SIGHUP)

    assert "Replaced" not in succeed(f"{REPLAY} -o a.h5", hang_up)
    assert os.listdir() == ["a.h5"]


def test_a_benchmark_says_that_it_was_interrupted():
    line = f"bench devices --case one --seconds 3600 {CPU} --json b.json"
    with subprocess.Popen([PROGRAM, *line.split()], stderr=subprocess.PIPE, text=True) as process:
        def catches_sigterm():
            caught = Path(f"/proc/{process.pid}/status").read_text().split("SigCgt:")[1].split()[0]
            return int(caught, 16) >> (signal.SIGTERM - 1) & 1

        try:
            wait_for(catches_sigterm)
        finally:
            process.terminate()
        assert process.communicate(timeout=PATIENCE_S)[1] == "tactus: interrupted\n"
    assert process.returncode == 1 and not os.listdir()


def test_a_write_protected_output_stays_and_a_private_one_stays_private():
    Path("a.hdr").write_text("older")
    Path("a.hdr").chmod(0o400)
    assert "a.hdr: is write-protected" in fail_without_change(f"{REPLAY} -o a.png -o a.cfl", without_privileges)
    Path("a.hdr").chmod(0o600)
    succeed(f"{REPLAY} -o a.cfl")
    assert Path("a.hdr").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
def test_a_name_that_cannot_be_taken_brings_the_older_outputs_back():
    succeed(f"{TOMO} -o v.dcm -o v.mha")
    Path("shared").mkdir()
    Path("shared/r.json").write_text("another user's")
    for path, mode in (("shared", 0o1777), ("shared/r.json", 0o666)):
        os.chown(path, 65534, 65534)
        os.chmod(path, mode)
    cause = fail_without_change(f"{TOMO} -o v.dcm -o v.mha -o new.nii --report shared/r.json", without_privileges)
    assert "shared/r.json: cannot be written (Operation not permitted)" in cause


def test_outputs_follow_their_links_even_to_another_disk():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other_disk:
        data = Path(other_disk) / "large.cfl"
        data.write_text("older")
        Path("a.cfl").symlink_to(data)
        assert "Replaced the older a.cfl\n" in succeed(f"{REPLAY} -o a.cfl")
        assert Path("a.cfl").is_symlink() and data.stat().st_size == 8 * 48 * 32 * raw.FRAMES
        assert os.listdir(other_disk) == ["large.cfl"]
    assert sorted(os.listdir()) == ["a.cfl", "a.hdr"]


def test_an_input_is_no_output_under_any_name():
    Path("soft.h5").symlink_to("../in/xray.h5")
    os.link("../in/xray.h5", "hard.h5")
    Path("elsewhere").symlink_to("../in")
    with h5py.File("linked.h5", "w") as file:
        file["exchange"] = h5py.ExternalLink("../in/xray.h5", "exchange")
    with h5py.File("virtual.h5", "w") as file:
        layout = h5py.VirtualLayout((raw.FRAMES, 32, 48), "<u2")
        layout[:] = h5py.VirtualSource("linked.h5", "exchange/data", layout.shape)
        file.create_virtual_dataset("exchange/data", layout)
    succeed(f"{REPLAY} -o run.tif")
    Path("frames").mkdir()
    Path("frames/1.tif").symlink_to("../run.tif")
    succeed(f"{TOMO} -o v.dcm")
    write_mha(Path("v_seeds.mha"), np.indices((12, 16, 16))[0] % 3, spacing=(1, 1, 1))
    for line in [
        f"{REPLAY} -o hard.h5",
        f"{REPLAY} -o a.h5 --report elsewhere/../in/./xray.h5",
        "replay virtual.h5 -o soft.h5",
        "replay frames -o run.tif",
        "send ../in/calibrated.mrd --to ipc://nobody -o ../in/panel.h5",
        "convert ../in/calibrated.mrd -o ../in/panel.h5",
        "segment v.dcm/slice_0001.dcm --seeds v_seeds.mha -o v.dcm",
    ]:
        assert "would replace an input" in fail_without_change(line, status=2), line


def test_keys_are_never_replaced_or_left_half_written():
    succeed("keys k")
    assert "exists" in fail_without_change("keys k")
    assert "File too large" in fail_without_change("keys k --client other", room_for(10))


def test_a_full_or_closed_standard_output_fails_the_run(server):
    with open("/dev/full", "w") as full:
        for done in (run("protocol show fluoro", stdout=full),
                     run(f"status --watch --server {server.url}", stdout=full),
                     run("--version", lambda: os.close(1))):
            assert done.returncode == 1 and "standard output" in done.stderr


def test_messages_that_nobody_reads_harm_no_output(server):
    line = COMMANDS["send"][0].format(ingest=server.ingest)
    reader, writer = os.pipe()
    os.close(reader)
    assert run(line, stderr=writer).returncode != 0
    os.close(writer)
    assert not os.listdir()
    assert run(line, lambda: os.close(2)).returncode == 0
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
