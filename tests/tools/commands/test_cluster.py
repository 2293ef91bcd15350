"""Two workstations, their agents, and batches that go through a real Slurm."""
import json
import os
import shutil
import subprocess
import time

import numpy as np
import pytest

import raw_files
from service import PATIENCE_S, PROGRAM, wait_for
from slurm import Slurm
from workstation import Workstation

REPLAY = ["--", "replay", "{}", "-o", "{out}/movie.h5", "--devices", "cpu"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Left to itself, Slurm would take the first node."""
    folder = tmp_path_factory.mktemp("cluster")
    with Slurm("big", "fast") as slurm:
        slurm.machines = {"big": Workstation(folder / "big", gpu_model="nvidia-a100", gpu_gib=40, score=1000),
                          "fast": Workstation(folder / "fast", gpu_model="nvidia-a10", gpu_gib=24, score=3000)}
        slurm.agents = {name: slurm.start(*machine.agent(node=name, idle_seconds=1), environment=machine.environment)
                        for name, machine in slurm.machines.items()}
        for name in slurm.nodes:
            wait_for(lambda: "tactus_" in slurm.node(name, "%f"))
        yield slurm


@pytest.fixture
def slurm(cluster):
    wait_for(lambda: all(cluster.node(name, "%T") == "idle" for name in cluster.nodes))
    return cluster


@pytest.fixture
def scan(tmp_path):
    return raw_files.write_ismrmrd(tmp_path / 'a "scan" of $USER\'s %a.h5', raw_files.xml(), raw_files.readouts())


def node_of(results):
    return json.loads((results / "task.json").read_text())["node"]


def test_the_benchmark_becomes_a_feature_beside_the_administrators(slurm):
    assert set(slurm.node("big", "%f").split(",")) == {"lab", "tactus_nvidia-a100_40gib_1000"}


@pytest.mark.parametrize("needs, node", [([], "fast"), (["--gpu-memory", 32], "big")])
def test_the_better_node_is_chosen_of_those_that_fit(slurm, scan, tmp_path, needs, node):
    out = tmp_path / "it's %j"
    done = slurm.run(PROGRAM, "batch", scan, "-o", out, *needs, *REPLAY)
    assert done.returncode == 0, done.stderr
    assert node_of(out / scan.stem) == node
    assert np.array_equal(raw_files.read_images(out / scan.stem / "movie.h5"), raw_files.replay(scan))


def test_an_array_keeps_to_its_requirement(slurm, scan, tmp_path):
    other = shutil.copy(scan, tmp_path / "other.h5")
    done = slurm.run(PROGRAM, "batch", scan, other, "-o", tmp_path / "out", "--gpu-model", "A10", *REPLAY)
    assert done.returncode == 0, done.stderr
    assert [node_of(tmp_path / "out" / name) for name in (scan.stem, "other")] == ["fast", "fast"]
    done = slurm.run(PROGRAM, "batch", scan, "-o", tmp_path / "none", "--gpu-memory", 32, "--score", 2000, *REPLAY)
    assert done.returncode == 1 and "no node meets" in done.stderr and "a10_24gib_3000" in done.stderr


def test_the_users_own_options_and_habits_do_no_harm(slurm, scan, tmp_path):
    slurm.run("scontrol", "update", "NodeName=big", *(
        f"{kind}Features=secure,{slurm.node('big', '%f')}" for kind in ("Available", "Active")))
    done = slurm.run("env", "SQUEUE_STATES=RUNNING", PROGRAM, "batch", scan, "-o", tmp_path / "out", "--score", 10,
                     "--sbatch=--constraint=secure", "--sbatch=--begin=now+2", *REPLAY, "-o", "{out}/{name}.gif")
    assert done.returncode == 0, done.stderr
    assert node_of(tmp_path / "out" / scan.stem) == "big"
    assert (tmp_path / "out" / scan.stem / f"{scan.stem}.gif").exists()
    done = slurm.run(PROGRAM, "batch", scan, "-o", tmp_path / "other", "--sbatch=--array=0-1", *REPLAY)
    assert done.returncode == 2 and "its own array" in done.stderr


def test_an_owners_return_sends_the_job_to_the_other_node(slurm, scan, tmp_path):
    out, owner = tmp_path / "out", slurm.machines["fast"]
    words = [PROGRAM, "batch", scan, "-o", out, *REPLAY, "--pace", "--set=period_ms=1500", "--set=overrun=wait"]
    with subprocess.Popen(words, env=slurm.environment) as batch:
        wait_for(lambda: list(out.glob(".*/*/.tactus-*")))  # it has begun to write
        assert slurm.node("fast", "%T") == "allocated"
        returned = time.monotonic()
        wait_for(lambda: owner.press() or slurm.node("fast", "%E") == "tactus: a user is at work")
        drain_s = time.monotonic() - returned
        print(f"drained after {drain_s:.2f} s")
        assert not (out / scan.stem).exists()
        wait_for(lambda: owner.press() or batch.poll() is not None)
    assert batch.returncode == 0 and node_of(out / scan.stem) == "big"
    assert drain_s < 2 or "TACTUS_SANITIZED" in os.environ
    assert sorted(os.listdir(out)) == [scan.stem, "summary.csv"]
    assert sorted(os.listdir(out / scan.stem)) == ["movie.h5", "task.json", "task.log"]
    assert np.array_equal(raw_files.read_images(out / scan.stem / "movie.h5"), raw_files.replay(scan))


def test_an_administrators_drain_stays_and_a_stopped_agent_drains(slurm):
    slurm.run("scontrol", "update", "NodeName=big", "State=DRAIN", "Reason=new fan")
    slurm.machines["big"].press()
    slurm.machines["fast"].press()
    wait_for(lambda: slurm.node("fast", "%T") != "idle")
    wait_for(lambda: slurm.node("fast", "%T") == "idle")
    for agent in slurm.agents.values():
        agent.terminate()
        assert agent.wait(PATIENCE_S) == 0
    assert slurm.node("big", "%T %E") == "drained new fan"
    assert slurm.node("fast", "%T %E") == "drained tactus: the agent has stopped"


def test_an_agent_that_cannot_start_drains(cluster, tmp_path):
    cluster.run("scontrol", "update", "NodeName=fast", "State=RESUME")
    done = cluster.run(*cluster.machines["fast"].agent(node="fast", profile=tmp_path / "lost.json"))
    assert done.returncode == 1 and "lost.json" in done.stderr
    assert cluster.node("fast", "%E") == "tactus: the agent has failed"


def test_an_unreachable_controller_is_named(cluster, scan, tmp_path):
    cluster.controller.terminate()
    cluster.controller.wait(PATIENCE_S)
    machine = cluster.machines["big"]
    commands = [PROGRAM, "batch", scan, "-o", tmp_path / "out", *REPLAY], machine.agent(node="big")
    for process in [subprocess.Popen(words, env=cluster.environment | machine.environment, stderr=subprocess.PIPE,
                                     text=True) for words in commands]:
        assert "controller cannot be reached" in process.communicate(timeout=PATIENCE_S)[1]
        assert process.returncode == 1
    assert not os.listdir(tmp_path / "out")
