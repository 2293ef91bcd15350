"""Which results a batch makes again."""
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import raw_files as raw

REPLAY = "replay {} -o {out}/a.h5 --devices cpu"
CONVERT = "convert {} -o {out}/a.mrd"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run("run.mrd", 1)


def write_run(name, level):
    raw.write_stream(Path(name), [raw.configuration(), raw.image(np.full((8, 8), level, "<u2")), raw.CLOSE])


def is_redone(source, command, status=0, output="out"):
    return "done already" not in raw.tactus("batch", source, "-o", output, "--local", "--", *command.split(),
                                            status=status)


def edit_unnoticeably(name, at=-3):
    """Size, inode and time stay."""
    before = os.stat(name)
    with open(name, "r+b") as file:
        file.seek(at, os.SEEK_END)
        byte, = file.read(1)
        file.seek(at, os.SEEK_END)
        file.write(bytes([byte ^ 1]))
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_contents_and_the_command_decide():
    assert is_redone("run.mrd", CONVERT) and not is_redone("run.mrd", CONVERT)
    os.replace(shutil.copy("run.mrd", "copy"), "run.mrd")
    assert not is_redone("run.mrd", CONVERT)
    edit_unnoticeably("run.mrd")
    assert is_redone("run.mrd", CONVERT) and Path("out/run/a.mrd").read_bytes() == Path("run.mrd").read_bytes()
    Path("out/run/notes.txt").write_text("mine")
    assert is_redone("run.mrd", CONVERT.replace("a.mrd", "b.mrd")) and is_redone("run.mrd", CONVERT)
    assert sorted(os.listdir("out/run")) == ["a.mrd", "notes.txt", "task.json", "task.log"]
    assert sorted(os.listdir("out")) == ["run", "summary.csv"]


def test_a_failure_or_another_input_of_that_name_leaves_the_older_result():
    is_redone("run.mrd", CONVERT)
    older = Path("out/run/a.mrd").read_bytes()
    os.mkdir("other")
    write_run("other/run.mrd", 2)
    is_redone("other/run.mrd", CONVERT, status=1)
    Path("run.mrd").write_text("damaged")
    assert is_redone("run.mrd", CONVERT, status=1) and is_redone("run.mrd", CONVERT, status=1)
    assert Path("out/run/a.mrd").read_bytes() == older and ",failed," in Path("out/summary.csv").read_text()
    write_run("run.mrd", 1)
    assert not is_redone("run.mrd", CONVERT) and not Path("out/failed").exists()


def test_protocols_calibrations_and_side_files_count():
    raw.tactus("calibrate", raw.write_exchange(Path("xray.h5")), "-o", "panel.h5")
    shutil.copy("panel.h5", "side.h5")
    raw.write_stream(Path("run.mrd"), [raw.configuration(set={"calibration": "side.h5"}), *raw.xray_messages()[4:]])
    Path("base.toml").write_text('version = 1\nextends = "xray-correct"\n')
    Path("own.toml").write_text('version = 1\nextends = "base.toml"\n')
    command = f"{REPLAY} --protocol own.toml --set=calibration=panel.h5"
    assert is_redone("run.mrd", command) and not is_redone("run.mrd", command)
    for name in "base.toml", "panel.h5", "side.h5":
        with open(name, "a") as file:
            file.write("\n")
        assert is_redone("run.mrd", command), name


def test_a_side_file_that_is_named_only_in_mid_scan_counts():
    raw.tactus("calibrate", raw.write_exchange(Path("xray.h5")), "-o", "late.h5")
    *frames, last, close = raw.xray_messages()[4:]
    change = raw.configuration(set={"calibration": "late.h5"})
    raw.write_stream(Path("run.mrd"), [raw.configuration(), *frames, change, last, close])
    command = "convert {} -o {out}/a.h5"  # which takes the file in
    assert is_redone("run.mrd", command) and not is_redone("run.mrd", command)
    with open("late.h5", "a") as file:
        file.write("\n")
    assert is_redone("run.mrd", command) and not is_redone("run.mrd", command)


def test_all_files_of_a_folder_or_a_pair_count_but_not_the_results():
    os.mkdir("frames")
    raw.tactus("replay", "run.mrd", "-o", "frames/%d.png", "--devices", "cpu")
    assert is_redone("frames", CONVERT, output="frames/out") and not is_redone("frames", CONVERT, output="frames/out")
    shutil.copy("frames/0.png", "frames/1.png")
    assert is_redone("frames", CONVERT, output="frames/out")
    raw.write_cfl(Path("k.cfl"), np.ones((8, 8)))
    assert is_redone("k.hdr", CONVERT)
    edit_unnoticeably("k.cfl", at=-8)
    assert is_redone("k.hdr", CONVERT)


def test_a_record_without_the_inputs_states_goes_by_its_time():
    is_redone("run.mrd", CONVERT)
    record = json.loads(Path("out/run/task.json").read_text())
    Path("out/run/task.json").write_text(
        json.dumps({key: record[key] for key in "version request status message node seconds".split()}))
    assert not is_redone("run.mrd", CONVERT)
    Path("out/run/notes.txt").write_text("mine")
    edit_unnoticeably("run.mrd")
    assert is_redone("run.mrd", CONVERT) and Path("out/run/notes.txt").exists()
    os.utime("out/run/notes.txt", (0, 0))  # as if it had been moved here
    Path("out/run/task.json").write_text(json.dumps({key: record[key] for key in record if key != "outputs"}))
    assert is_redone("run.mrd", CONVERT) and Path("out/run/notes.txt").exists()


def test_the_outputs_of_another_kind_of_command_stay():
    raw.write_exchange(Path("xray.h5"))
    assert is_redone("xray.h5", "calibrate {} -o {out}/panel.h5") and is_redone("xray.h5", CONVERT)
    assert is_redone("xray.h5", REPLAY + " --set calibration=out/xray/panel.h5")
    assert {"panel.h5", "a.mrd", "a.h5"} < set(os.listdir("out/xray"))
