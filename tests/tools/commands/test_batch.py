"""`tactus batch` without Slurm."""
import csv
import os
import shutil
import signal
import subprocess

import numpy as np
import pytest

import raw_files
from service import PATIENCE_S, PROGRAM, tactus, wait_for

REPLAY = ["--", "replay", "{}", "-o", "{out}/movie.h5", "--devices", "cpu"]


@pytest.fixture
def scan(tmp_path):
    return raw_files.write_ismrmrd(tmp_path / "scan.h5", raw_files.xml(), raw_files.readouts())


def summary(folder):
    with open(folder / "summary.csv", newline="", errors="surrogateescape") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def test_each_name_gets_its_results_and_a_failure_its_cause(scan, tmp_path):
    names = ['it\'s "a" $(touch x) {out}', "=1+1", "-v\nü", os.fsdecode(b"caf\xe9"), "failed"]
    inputs = [shutil.copy(scan, tmp_path / f"{name}.h5") for name in names]
    (tmp_path / "again").mkdir()
    inputs += [scan, shutil.copy(scan, tmp_path / "again"), tmp_path / "empty.h5"]
    inputs[-1].touch()
    out = tmp_path / "results %a"
    command = ["batch", *inputs, "-o", out, "--jobs", 2, "--local", *REPLAY]
    assert "1 of 8 have failed" in tactus(*command, status=1).stderr

    folders = [*names[:4], "failed.h5", f"{tmp_path.name}_scan.h5", "again_scan.h5"]
    assert sorted(os.listdir(out)) == sorted([*folders, "failed", "summary.csv"])
    expected = raw_files.replay(scan)
    for folder in folders:
        assert np.array_equal(raw_files.read_images(out / folder / "movie.h5"), expected)
    assert f"{out}/=1+1/movie.h5" in (out / "=1+1/task.log").read_text()
    rows = summary(out)
    assert rows[names[0]]["state"] == rows["'=1+1"]["state"] == "done"
    assert rows["empty"]["state"] == "failed" and "is empty" in rows["empty"]["message"]

    shutil.copy(scan, inputs[-1])
    assert "7 of 8 are done already" in tactus(*command).stderr
    assert (out / "empty/movie.h5").exists() and not (out / "failed").exists()
    (out / "empty/task.json").unlink()
    assert "holds something else" in tactus(*command, status=1).stderr


def test_a_slurm_without_a_cluster_is_passed_over_and_so_is_another_working_folder(scan, tmp_path, monkeypatch):
    (tmp_path / "sbatch").write_text("#!/bin/sh\necho 'fatal: Could not establish a configuration source' >&2; exit 1")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["batch", scan, "-o", tmp_path / "out", *REPLAY]
    assert "runs on this machine" in tactus(*command).stderr and (tmp_path / "out/scan/movie.h5").exists()
    monkeypatch.chdir(tmp_path)
    assert "done already" in tactus(*command).stderr


def test_ctrl_c_keeps_whole_results_and_nothing_else(scan, tmp_path):
    long = tmp_path / "long.h5"
    tactus("phantom", "-o", long, "--matrix", 64, "--coils", 2, "--frames", 100)
    out = tmp_path / "results"
    words = [PROGRAM, "batch", scan, long, "-o", out, "--local", *REPLAY, "--pace", "--set=period_ms=200",
             "--set=overrun=wait"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as batch:
        wait_for(lambda: (out / "scan").exists() and list(out.glob(".*/*/task.log")))
        batch.send_signal(signal.SIGINT)
        assert "the results so far are kept" in batch.communicate(timeout=PATIENCE_S)[1]
    assert batch.returncode == 1 and os.listdir(out) == ["scan"]


@pytest.mark.parametrize("words, status, cause", [
    (["--", "serve", "{}", "{out}"], 2, "unknown command for a batch"),
    (["--", "replay", "{}", "-o", "movie.h5"], 2, "needs {} and {out}"),
    (["--", "replay", "{}", "-o", "{out}.h5"], 2, "is not within {out}"),
    (["--", "replay", "{}", "-o", "{out}/../movie.h5"], 2, "is not within {out}"),
    (["--", "replay", "{}", "-o", "{out}/{stem}.h5"], 2, "write {name}"),
    ([*REPLAY, "-omovie.gif"], 2, 'every input would write "movie.gif"'),
    ([*REPLAY, "--report", "r.json"], 2, 'every input would write "r.json"'),
    (["missing.h5", *REPLAY], 1, "missing.h5: does not exist"),
    (["--gpu-memory", 100_000, *REPLAY], 1, "does not meet the requirements")])
def test_mistakes_are_named_before_any_work(scan, tmp_path, words, status, cause):
    assert cause in tactus("batch", scan, "-o", tmp_path / "out", "--local", *words, status=status).stderr
    assert not list(tmp_path.glob("out/*"))
