"""Who can read a command's outputs, when they are on the disk, and what is left of older ones."""
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

import raw_files as raw
from segment_scene import write_mha
from service import PATIENCE_S, PROGRAM, wait_for

REPLAY = "replay in/xray.h5 --protocol xray-correct --devices cpu"
SEGMENT = "segment in/image.mha --seeds in/seeds.mha --devices cpu"
NOBODY = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can choose any group")


@pytest.fixture(autouse=True)
def beside_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    os.mkdir("in")
    os.mkdir("out")
    raw.write_exchange(Path("in/xray.h5"))
    write_seeds(1, 2)
    write_mha(Path("in/image.mha"), np.indices((4, 8, 8))[0] // 2)
    yield
    os.umask(before)


def write_seeds(*labels):
    seeds = np.zeros((4, 8, 8))
    seeds[:len(labels), 0, 0] = labels
    write_mha(Path("in/seeds.mha"), seeds)


def run(line, *before, status=0, **options):
    done = subprocess.run([*before, PROGRAM, *line.split()], capture_output=True, text=True, timeout=PATIENCE_S,
                          **options)
    assert done.returncode == status, done.stderr
    return done.stderr


def modes(folder="out"):
    """Those of the files, and those of the folders."""
    return tuple({path.stat().st_mode & 0o777 for path in Path(folder).rglob("*") if path.is_dir() == is_folder}
                 for is_folder in (False, True))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


def set_acl(path, kind, owner, named_user, group, mask, other):
    entries = (1, owner, -1), (2, named_user, NOBODY), (4, group, -1), (16, mask, -1), (32, other, -1)
    try:
        os.setxattr(path, f"system.posix_acl_{kind}",
                    struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries))
    except OSError:
        pytest.skip("the file system has no ACLs")


@pytest.mark.parametrize("mode, umask, expected", [
    (0o644, 0o002, 0o664), (0o444, 0o022, 0o644), (0o640, 0o002, 0o640), (0o660, 0o002, 0o660), (0o400, 0, 0o600),
    (0o604, 0o022, 0o600), (0o640, 0o077, 0o600)])
def test_each_format_is_no_more_open_than_its_input(mode, umask, expected):
    os.chmod("in/xray.h5", mode)
    run(f"{REPLAY} --report out/r.json " + " ".join(f"-o out/a{end}" for end in ".h5 .cfl .gif .dcm _%d.png".split()),
        umask=umask)
    assert modes() == ({expected}, set())


@pytest.mark.parametrize("private", ["in/image.mha", "in/seeds.mha", "in"])
def test_the_most_private_input_or_its_folder_decides(private):
    os.chmod(private, 0o750)
    run(f"{SEGMENT} -o out/l.dcm --probabilities out/p.nii.gz --volume-axes LPS")
    assert modes() == ({0o640}, {0o750})


def test_a_folder_that_protects_the_output_too_takes_nothing_away():
    os.chmod("in", 0o700)
    os.chmod("out", 0o700)
    run(f"{REPLAY} -o out/a.h5 -o in/a.h5")
    assert modes() == modes("in") == ({0o644}, set())


def test_files_that_are_read_along_count():
    run(f"{SEGMENT} -o in/series.dcm --volume-axes LPS")
    run(f"{REPLAY} -o in/%d.png")
    os.mkdir("in/frames")
    for number in range(raw.FRAMES):
        os.rename(f"in/{number}.png", f"in/frames/{number}.png")
    Path("in/link.h5").symlink_to("xray.h5")
    for private in "in/series.dcm/slice_0003.dcm", "in/frames/2.png", "in/xray.h5":
        os.chmod(private, 0o600)
    run("segment in/series.dcm/slice_0001.dcm --seeds in/seeds.mha --match-seeds index --devices cpu -o out/l.mha")
    run("convert in/frames -o out/frames.mrd")
    run("convert in/link.h5 -o out/link.mrd")
    with open("in/xray.h5") as file:
        run("convert /dev/stdin -o out/stdin.mrd", stdin=file)
    assert modes() == ({0o600}, set())


@as_root
def test_another_group_gets_nothing():
    os.chmod("in/xray.h5", 0o640)
    os.chown("in/xray.h5", -1, NOBODY)
    os.mkdir("shared")
    os.chown("shared", -1, NOBODY)
    os.chmod("shared", 0o2755)
    run(f"{REPLAY} -o out/a.h5 -o shared/a.h5")
    assert modes() == ({0o600}, set()) and modes("shared") == ({0o640}, set())


@pytest.mark.parametrize("path, kind, group", [("in/xray.h5", "access", 0), ("out", "default", 4)])
def test_an_acl_on_one_side_lets_nobody_in(path, kind, group):
    os.chmod("in/xray.h5", 0o640)
    set_acl(path, kind, 7, 4, group, 4, 4 if kind == "default" else 0)
    run(f"{REPLAY} -o out/a.h5")
    assert modes() == ({0o600}, set())


def test_a_replaced_output_only_gets_narrower():
    run(f"{SEGMENT} -o out/l.dcm --picture in/p.png --volume-axes LPS")
    Path("out/f_0.png").touch()
    for path in Path("out").rglob("*.*"):
        path.chmod(0o755 if path.is_dir() else 0o600)
    run(f"{SEGMENT} -o out/l.dcm --picture in/p.png --volume-axes LPS")
    run(f"{REPLAY} -o out/f_%d.png")
    Path("out/a.h5").touch()
    os.chmod("in/xray.h5", 0o600)
    run(f"{REPLAY} -o out/a.h5")
    assert modes()[0] == {0o600}


def test_unfinished_files_are_private_too():
    os.chmod("in/xray.h5", 0o600)
    line = f"{REPLAY} -o out/a.dcm -o out/a_%d.png --pace --set period_ms=1e6"
    with subprocess.Popen([PROGRAM, *line.split()], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: any(Path("out").rglob("a_0.png")))
            assert modes() == ({0o600}, {0o700})
        finally:
            process.terminate()


def test_results_from_a_service_and_of_a_batch_are_private_and_a_phantom_is_not(serve):
    service = serve(devices="cpu")
    os.chmod("in/xray.h5", 0o600)
    run(f"send in/xray.h5 --to {service.ingest} -o out/sent.dcm")
    run(f"replay in/xray.h5 --server {service.url} -o out/job.h5")
    Path("in/empty.h5").touch(0o600)
    run("batch in/xray.h5 in/empty.h5 -o out/new/results --local -- convert {} -o {out}/a.mrd", status=1)
    assert modes() == ({0o600}, {0o700})
    run("phantom --matrix 16 --coils 1 --spokes 3 --frames 1 -o in/phantom.h5")
    assert Path("in/phantom.h5").stat().st_mode & 0o777 == 0o644


def strace(*options):
    if not shutil.which("strace") or subprocess.run(["strace", "-o", os.devnull, "true"]).returncode:
        pytest.skip("strace cannot run")
    # LeakSanitizer does not work in a program that is traced.
    return "strace", "-E", "LSAN_OPTIONS=detect_leaks=0", "-f", "-y", "-o", "calls", *options


@pytest.mark.parametrize("line", [
    "phantom c-arm --matrix 32 --frames 40 -o out/run.h5 --truth out/%d.png",
    f"{REPLAY} -o out/a.cfl --report out/r.json", f"{SEGMENT} -o out/l.dcm --volume-axes LPS",
    "batch in/xray.h5 -o out/new/results --local -- convert {} -o {out}/a.mrd"])
def test_each_output_is_synced_and_then_its_name(line):
    run(line, *strace("-e", "trace=fsync,/^rename"))
    synced, unsynced_names = set(), set()
    for call in Path("calls").read_text().splitlines():
        if found := re.search(r"fsync\(\d+<(.*?)>", call):
            synced.add(found[1])
            unsynced_names.discard(found[1])
        elif names := re.findall(r'"(.*?)"', call):
            old, new = map(os.path.abspath, names)
            synced |= {new + path[len(old):] for path in synced if path.startswith(old)}
            unsynced_names.add(os.path.dirname(new))
    outputs = {str(path) for path in Path("out").absolute().rglob("*")}
    assert outputs <= synced and not unsynced_names & (outputs | {os.path.abspath("out")})


@pytest.mark.parametrize("failing", [1, raw.FRAMES + 2])
def test_a_failed_sync_of_a_file_or_of_the_folder_loses_nothing(failing):
    for name in "a.h5", *(f"f_{number}.png" for number in range(1, raw.FRAMES + 2)):
        Path("out", name).write_text("older")
    before = contents()
    said = run(f"{REPLAY} -o out/a.h5 -o out/f_%d.png", status=1,
               *strace("-e", "trace=fsync", "-e", f"inject=fsync:error=EIO:when={failing}"))
    assert "Input/output error" in said and ".partial" not in said and contents() == before


def test_a_shorter_sequence_leaves_no_older_frame_and_all_else():
    run(f"{REPLAY} -o out/f_%02d.png")
    for number in 4, 5, 7, 2024:
        shutil.copy("out/f_00.png", f"out/f_{number:02}.png")
    others = ["f_6.png", "f_006.png", "f_notes.png", "f_50.png", "f_04.tif"]
    for name in others:
        Path("out", name).write_text("no frame")
    os.mkdir("out/f_60.png")
    assert "Removed the older out/f_04.png, out/f_05.png, " in run(f"{REPLAY} -o out/f_%02d.png")
    assert set(os.listdir("out")) == {*others, "f_60.png", "f_2024.png",
                                      *(f"f_{number:02}.png" for number in range(raw.FRAMES))}


def test_a_sequence_that_replaces_no_frame_removes_none():
    run(f"{REPLAY} -o out/f_%d.png")
    for number in range(raw.FRAMES):
        os.rename(f"out/f_{number}.png", f"out/f_{raw.FRAMES + number}.png")
    assert "Removed" not in run(f"{REPLAY} -o out/f_%d.png")
    assert len(os.listdir("out")) == 2 * raw.FRAMES


def test_an_input_that_is_named_like_an_older_frame_stays():
    run(f"{REPLAY} -o out/f_%d.png")
    os.rename("out/f_3.png", "in/frame.png")
    Path("out/f_3.png").symlink_to("../in/frame.png")
    run("replay out/f_3.png --protocol xray-correct --devices cpu -o out/f_%d.png")
    assert sorted(os.listdir("out")) == ["f_0.png", "f_3.png"]


@pytest.mark.parametrize("ending", [".mha", ".nii.gz", ".h5", ".dcm"])
def test_fewer_labels_leave_no_older_probabilities(ending):
    line = f"{SEGMENT} -o out/p_9{ending} --probabilities out/p{ending} --picture in/p.png --volume-axes LPS"
    write_seeds(1, 2, 7)
    run(line)
    os.rename(f"out/p_9{ending}", f"out/p_8{ending}")
    write_seeds(1, 2)
    run(line)
    assert sorted(os.listdir("out")) == [f"p_{number}{ending}" for number in (1, 2, 8, 9)]
