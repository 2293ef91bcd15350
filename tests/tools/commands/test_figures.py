"""The dashboard's figures outside the page: `tactus status`, the metrics and their alerts, and a paced replay."""
import json
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import wire
from pacs import destination
from service import DEVICES, PATIENCE_S, PROGRAM, free_ports, tactus, wait_for
from wire import Dealer

ROOT = Path(__file__).parents[3]
ALERTS = ROOT / "docs/alerts.yml"


def test_percentiles_are_the_clients_and_the_parts_add_up(serve, heart):
    service = serve()
    with Dealer(service) as client:
        images, _ = client.send([*heart.start(), *heart.readouts * 5, wire.CLOSE]).until_close()
    latencies_ms = np.sort([image.latency_ms() for image in images])
    scan = service.api("scans/1")
    for name, exact_ms in [("median", latencies_ms[20]), ("p99", latencies_ms[39]), ("max", latencies_ms[39])]:
        assert scan["latency_ms"][name] == pytest.approx(exact_ms, rel=0.01, abs=0.05)
    parts = [part for part in scan["timing"]["parts"] if part["kind"] != "send"]
    assert sum(part["mean_ms"] for part in parts) == pytest.approx(latencies_ms.mean(), rel=0.01, abs=0.05)
    worst = service.api("scans/1/worst")
    assert sum(part["ms"] for part in worst["parts"][:-1]) == pytest.approx(latencies_ms[39], rel=0.01, abs=0.05)
    metrics = service.metrics()
    seconds = sum(value for name, value in metrics.items() if name.startswith("frame_part") and "send" not in name)
    assert seconds == pytest.approx(metrics["frame_latency_seconds_sum"], rel=0.01)


def test_status_prints_the_apis_figures_and_no_control_characters(serve, heart):
    service = serve()
    status = ["status", "--server", service.url]
    assert f"--to {service.ingest}" in tactus(*status).stdout
    with Dealer(service) as client:
        client.scan(heart.whole(name="a\x1b[2Jb", period_ms=1, deadline_ms=0.001))
    wait_for(lambda: "1 ended" in tactus(*status).stdout)
    text, scan = tactus(*status, "--all").stdout, service.api("scans/1")
    assert "0 on time, 8 late, 0 dropped" in text and scan["timing"]["reason"] in text and "\x1b" not in text
    assert float(re.search(r"median ([\d.]+)", text)[1]) == pytest.approx(scan["latency_ms"]["median"], rel=0.01)
    assert all(part["name"] in text for part in scan["timing"]["parts"])
    assert json.loads(tactus(*status, "--all", "--json").stdout)["scans"] == [scan]
    assert "does not answer" in tactus("status", "--server", f"http://127.0.0.1:{free_ports(1)[0]}", status=1).stderr


def test_the_alerts_are_valid_name_real_metrics_and_fire(serve, tmp_path):
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True, timeout=PATIENCE_S)
    served = {name.split("{")[0] for name in serve(config=destination("archive", *free_ports(1))).metrics()}
    assert set(re.findall(r"tactus_(\w+)", ALERTS.read_text())) <= served

    def firing(time, *names):
        return {"expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": time,
                "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in names]}

    series = {'tactus_frames_total{outcome="on_time"}': "0+3000x20", 'tactus_frames_total{outcome="late"}': "0x9 1x10",
              'tactus_device_healthy{device="0"}': "1x14 0x5"}
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [{
        "interval": "1m", "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [firing("8m"), firing("11m", "TactusFramesMissed"),
                             firing("19m", "TactusDeviceFailed")]}]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.json"], check=True, timeout=PATIENCE_S)


@pytest.mark.skipif("TACTUS_SANITIZED" in os.environ, reason="the demo runs the usual build")
def test_the_demo_runs_five_scans_and_jobs_and_leaves_nothing_running(tmp_path):
    environment = {**os.environ, "TACTUS": os.path.abspath(PROGRAM), "TACTUS_DEMO_FOLDER": str(tmp_path)}
    done = subprocess.run([ROOT / "scripts/demo", "2"], env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert sorted(re.findall(r"(\w+), finished", done.stdout)) == ["flow", "fluoro", "nlinv", "overlay", "thermometry"]
    assert "dashboard is at http" in done.stdout
    events = [json.loads(line)["event"] for line in (tmp_path / "service.log").read_text().splitlines()]
    assert "job_accepted" in events and events[-1] == "stopped"


def test_a_paced_replay_reports_the_same_figures_with_a_plot(heart, tmp_path):
    replay = ["replay", heart.file, "-o", tmp_path / "out.h5", "--devices", DEVICES]
    protocol = tmp_path / os.fsdecode("é.toml".encode("latin-1"))
    protocol.write_text('version = 1\nextends = "nlinv"')
    done = tactus(*replay, "--pace", "--set", "period_ms=30", "--set", "deadline_ms=0.001", "--protocol", protocol,
                  "--report", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["timing"]["summary"] == "8 late of 8 frames" and report["timing"]["reason"] in done.stderr
    assert sum(late for _, _, _, late, _ in report["history"]) == 8
    peak_ms = max(most or 0 for _, _, most, _, _ in report["history"])
    assert peak_ms == pytest.approx(report["pace"]["latency_max_ms"], abs=0.001)
    words = " ".join(ElementTree.parse(tmp_path / "r_latency.svg").getroot().itertext())
    assert "8 late of 8 frames" in words and all(part["name"] in words for part in report["timing"]["parts"])
    assert "add --pace" in tactus(*replay, "--plot", tmp_path / "p.svg", status=2).stderr
    assert ".svg" in tactus(*replay, "--pace", "--plot", tmp_path / "p.png", status=2).stderr
