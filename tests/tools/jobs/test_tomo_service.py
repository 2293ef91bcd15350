"""Tomography on the service: jobs, `tomo --server`, and volumes that grow with a scan."""
import json
import signal
import subprocess

import numpy as np
import pytest

import wire
from api import Described, ended, is_tidy, upload
from service import DEVICES, PATIENCE_S, PROGRAM, tactus, wait_for
from tomo_scan import (BALLS, COUNTS, DARK, FLAGS, FLAT, GEOMETRY, OPTIONS, VIEWS, request, start, views, voxels,
                       write_views)
from wire import CLOSE, Dealer, closing_texts


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The arguments of `tomo`, but for its output."""
    folder = tmp_path_factory.mktemp("inputs")
    write_views(folder / "views.h5")
    (folder / "g.json").write_text(json.dumps(GEOMETRY, indent=20))  # longer than any other configuration may be
    return ["tomo", folder / "views.h5", "--geometry", folder / "g.json", *FLAGS]


@pytest.fixture(scope="module")
def offline(inputs):
    file = inputs[1].with_name("offline.mha")
    tactus(*inputs, "-o", file, "--devices", DEVICES)
    return voxels(file.read_bytes())


def assert_near(volume, offline):
    assert abs(offline[12, 16, 16] / BALLS[0][0] - 1) < 0.1
    assert np.abs(volume - offline).max() < 0.01 * offline.max()


def newest_job(service, count=1):
    return "jobs/" + wait_for(lambda: service.api("jobs")[count - 1:])[0]["id"]


@pytest.mark.parametrize("flags, is_parallel", [
    ([], False), (["--units", "hu", "--filter", "hann"], True), (["--method", "sirt", "--iterations", 2], False),
    (["--method", "tomosynthesis"], False)])
def test_tomo_writes_the_same_with_a_server(serve, inputs, tmp_path, flags, is_parallel):
    service, words, written = serve(), list(inputs), []
    if is_parallel:
        words[3] = tmp_path / "parallel.json"
        words[3].write_text(json.dumps({**GEOMETRY, "parallel": True}))
    for place in (["--devices", DEVICES], ["--server", service.url]):
        folder = tmp_path / place[0].strip("-")
        folder.mkdir()
        tactus(*words, *flags, "-o", folder / "v.mha", *place)
        written.append({file.name: file.read_bytes() for file in folder.iterdir()})
    assert written[0] == written[1]
    assert is_tidy(service)


def test_a_job_outlasts_a_kill_and_its_volume_can_be_registered(serve, offline):
    service = serve()
    api = Described(service)
    job = "jobs/" + api("jobs", "POST", request(api))["id"]
    service.stop(signal.SIGKILL)
    service.start()
    assert ended(api, job)["state"] == "done"
    assert_near(voxels(api(job + "/volume")), offline)
    assert api(job + "/result")["size"] == OPTIONS["size"] and api(job + "/picture")
    assert service.request("HEAD", f"/api/v1/{job}/volume") == (200, b"")
    assert service.request("GET", f"/api/v1/{job}/volume?feature=contrast")[0] == 409
    assert service.request("GET", f"/api/v1/{job}/volume?feature=job.json")[0] == 400

    pair = {"views": {**upload(api, (COUNTS - DARK)[[0, 15]].astype("<f4")), "matrix": [48, 40]},
            "geometry": {"views": [GEOMETRY["views"][0], GEOMETRY["views"][15]]},
            "options": {"search_mm": 5, "search_degrees": 2, "candidates": 1}}
    assert "no tomo job" in api("jobs", "POST", {"kind": "register", "volume": {"job": "x"}, **pair}, 400)["error"]
    pose = "jobs/" + api("jobs", "POST", {"kind": "register", "volume": {"job": job[5:]}, **pair,
                                          "options": {"search": "local"}})["id"]
    service.stop(signal.SIGKILL)
    service.start()
    api(job, "DELETE")
    assert ended(api, pose)["state"] == "done"
    assert api(pose + "/result")["converged"] and np.abs(np.array(api(pose + "/result")["matrix"])[:3, 3]).max() < 1.5


def test_ctrl_c_cancels_the_job(serve, inputs, tmp_path):
    service = serve()
    words = [*inputs, "--method", "sirt", "--iterations", 1000, "-o", tmp_path / "v.mha", "--server", service.url]
    with subprocess.Popen([PROGRAM, *map(str, words)], stderr=subprocess.PIPE, text=True) as client:
        wait_for(lambda: service.api(newest_job(service))["progress"] > 0.05)
        client.send_signal(signal.SIGINT)
        assert client.wait(PATIENCE_S) == 1 and "interrupted" in client.stderr.read()
    wait_for(lambda: '"cancelled"' in service.log_file.read_text())
    assert is_tidy(service) and not (tmp_path / "v.mha").exists()


def test_requests_are_refused_with_their_cause(serve):
    service = serve(config="[limits]\nvoxels = 2000000\nviews_mib = 1\nstorage_mib = 6\n")
    sound = request(Described(service))
    thrice = {"views": {**sound["views"], "array": 3 * sound["views"]["array"]},
              "geometry": {"views": 3 * GEOMETRY["views"]}}
    for change, status, cause in [
            ({"geometry": {"views": GEOMETRY["views"][1:]}}, 400, 'has 59 views, but the array of "views" has 60'),
            ({"options": {"filtre": "hann"}}, 400, "did you mean 'filter'"),
            ({"options": {"size": [8, 8]}}, 400, "size cannot be"),
            ({"options": {"size": [200, 200, 200]}}, 400, "limit `voxels`"),
            ({"options": {"size": [120, 120, 120]}}, 507, "storage_mib"),
            ({"calibration": {"flat": {"array": sound["views"]["array"][0], "type": "uint8"}}}, 400, "40 x 48"),
            ({"scan": 1}, 400, "no meaning"),
            (thrice, 413, "views_mib")]:
        given, answer = service.request("POST", "/api/v1/jobs", {**sound, **change})
        assert given == status and cause in answer["error"], answer
    assert not service.api("jobs")


def streamed(service, messages):
    """The closing texts and the volume."""
    count = len(service.api("jobs")) + 1
    with Dealer(service) as client:
        said = closing_texts(client.send([*messages, CLOSE]))
    assert "has the volume" in said, said
    return said, voxels(service.api(newest_job(service, count) + "/volume"))


def offline_of(inputs, folder, counts):
    tactus("tomo", write_views(folder / "v.h5", counts), *inputs[2:], "-o", folder / "v.mha", "--devices", DEVICES)
    return voxels((folder / "v.mha").read_bytes())


@pytest.mark.parametrize("settings", [{}, {"last_image_hold": True}])
def test_blank_and_blocked_views_of_a_scan_are_left_out_as_offline(serve, inputs, offline, tmp_path, settings):
    counts = COUNTS.copy()
    counts[[0, 20]], counts[50:] = DARK, DARK + 0.01 * (FLAT - DARK)
    said, volume = streamed(serve(), [*start(**settings), *map(wire.xray, counts)])
    assert "left out: 12 of 60" in said
    assert_near(volume, offline_of(inputs, tmp_path, counts))
    assert volume[10:14, 12:20, 12:20].mean() == pytest.approx(offline[10:14, 12:20, 12:20].mean(), rel=0.01)


@pytest.mark.parametrize("counter, first, lost", [
    ("repetition", 0, [7, 30, 31]), ("repetition", 0, [0, 12, 59]), ("repetition", 65530, [20]),
    ("repetition", 0, [0, 1, 2, 3, 4]), ("repetition", 0, list(range(1, 59, 3))),
    ("image_index", 3, [0, 40])])  # which counts from 1, and has counted the dark and the flat
def test_counters_tell_where_views_are_lost(serve, inputs, tmp_path, counter, first, lost):
    service = serve("--record", tmp_path / "records")
    frames = [wire.xray(COUNTS[view], **{counter: (first + view) % 65536}) for view in range(VIEWS) if view not in lost]
    said, volume = streamed(service, [*start(), *frames])
    assert f"left out: {len(lost)} of 60, the first of them view {lost[0]}" in said
    counts = COUNTS.copy()
    counts[lost] = DARK
    expected = offline_of(inputs, tmp_path, counts)
    assert_near(volume, expected)
    wait_for(lambda: service.api("scans/1")["recording"]["state"] == "complete")
    tactus("tomo", *(tmp_path / "records").iterdir(), *inputs[2:], "-o", tmp_path / "r.mha", "--devices", DEVICES)
    assert np.array_equal(voxels((tmp_path / "r.mha").read_bytes()), expected)


def test_counters_put_views_in_order_but_without_a_gap_prove_no_loss(serve, offline):
    service = serve()
    order = [*range(10), *range(15, VIEWS), *range(10, 15)]
    frames = [wire.xray(COUNTS[view], repetition=view) for view in order]
    assert_near(streamed(service, [*start(), *frames])[1], offline)
    flats = [wire.xray(FLAT, "flat", repetition=number) for number in range(2)]
    with Dealer(service) as client:
        for first in (0, 2):  # after the flats, the count starts again or goes on
            frames = [wire.xray(COUNTS[view], repetition=first + view) for view in range(VIEWS - 2)]
            assert "58 views, but its geometry has 60" in client.error([*start()[:2], *flats, *frames, CLOSE])


def test_a_scan_without_flats_at_a_varying_dose_finds_its_air(serve, offline):
    dose = np.random.default_rng(1).uniform(0.4, 1, (VIEWS, 1, 1))
    frames = [wire.xray(counts) for counts in 30000 * dose * (COUNTS - DARK) / (FLAT - DARK)]
    service = serve()
    assert_near(streamed(service, [start()[0], *frames])[1], offline)
    with Dealer(service) as client:
        narrow = [wire.xray(counts[12:28, 16:32]) for counts in COUNTS]
        assert "set air" in client.error([start()[0], *narrow, CLOSE])


def test_views_that_cannot_be_kept_get_only_short_gaps_filled(serve, offline):
    service = serve(config="[limits]\nviews_mib = 1\n")
    geometry = {"views": [view for view in GEOMETRY["views"] for _ in range(3)]}
    frames = [wire.xray(counts) for counts in COUNTS.repeat(3, 0)]
    frames[31] = frames[100] = wire.xray(DARK)
    said, volume = streamed(service, [*start(geometry=geometry), *frames])
    assert "left out: 2 of 180" in said
    assert_near(volume, offline)
    frames[60:80] = 20 * [wire.xray(DARK)]
    with Dealer(service) as client:
        assert "views_mib" in client.error([*start(geometry=geometry), *frames, CLOSE])


def test_a_volume_grows_with_its_scan_and_is_there_before_the_close(serve, offline):
    service = serve()
    api = Described(service)
    with Dealer(service) as client:
        client.send(start())
        job, pictures = newest_job(service), set()
        for end in (20, 40):
            client.send(views(end - 20, end))
            wait_for(lambda: api(job)["frame"] == end - 1)
            pictures.add(api(job + "/picture"))
            api(job + "/volume", status=409)
        assert api(job)["scan"] == 1 and not api(job)["has_result"]
        assert api("scans/1")["settings"]["overrun"] == "wait" and len(json.dumps(api("scans/1"))) < 5000
        client.send(views(40, VIEWS))
        wait_for(lambda: api(job)["has_result"])
        volume = api(job + "/volume")
        assert not list(service.folder.rglob("*.mha"))
        assert f"INFO job {job[5:]} has the volume" in closing_texts(client.send([CLOSE]))
    assert_near(voxels(volume), offline)
    assert ended(api, job)["state"] == "done" and api(job + "/result")["ready_ms"] > 0
    assert api(job + "/volume") == volume and len(pictures | {api(job + "/picture")}) == 3


def test_send_reads_the_geometry_and_the_recording_serves_again(serve, inputs, offline, tmp_path):
    service = serve("--record", tmp_path / "records")
    settings = ["--set", f"geometry={inputs[3]}", "--set", "size=32,32,24", "--set", "voxel=4"]
    assert inputs[3].stat().st_size > 1 << 16
    assert "has the volume" in tactus("send", inputs[1], "--to", service.ingest, "--protocol", "tomo", *settings).stderr
    volume = service.api(newest_job(service) + "/volume")
    assert_near(voxels(volume), offline)

    wait_for(lambda: service.api("scans/1")["recording"]["state"] == "complete")
    recording, = (tmp_path / "records").iterdir()
    assert np.array_equal(wire.replayed(recording), wire.replayed(inputs[1], "--protocol", "xray-correct"))
    tactus("tomo", recording, *inputs[2:], "-o", tmp_path / "v.mha", "--devices", DEVICES)
    assert np.array_equal(voxels((tmp_path / "v.mha").read_bytes()), offline)
    tactus("send", recording, "--to", service.ingest)
    assert_near(voxels(service.api(newest_job(service, 2) + "/volume")), offline)


def test_scans_that_go_wrong_end_with_both_numbers_and_leave_nothing(serve):
    service = serve(config="[limits]\nvoxels = 100000\n")
    with Dealer(service) as client:
        for messages, cause in [
                ([*start(), *views(0, 25)], "25 views, but its geometry has 60"),
                ([*start(), *views(0, VIEWS), *views(0, 7)], "67 views, but its geometry has 60"),
                (start(), "before its first view"),
                ([*start(size=[64, 64, 64]), *views(0, 1)], "limit `voxels`"),
                ([*start(method="sirt"), *views(0, 1)], "all views"),
                ([*start(geometry={"views": []}), *views(0, 1)], '"views"'),
                (start(geometry="none"), "needs the setting geometry"),
                (start(geometry="g.json"), "a JSON object"),
                (start(overrun="drop"), "overrun cannot be drop")]:
            assert cause in client.error([*messages, CLOSE])
    wait_for(lambda: all(job["state"] == "failed" and not job["has_result"] for job in service.api("jobs")))

    def begin(client):
        count = len(service.api("jobs")) + 1
        client.send([*start(), *views(0, 10)])
        job = newest_job(service, count)
        wait_for(lambda: service.api(job)["frame"] == 9)
        return job

    with Dealer(service) as client:
        service.api(begin(client) + "/cancel", "POST")
        assert "cancelled after 10 of 60 views" in client.until_close()[1]
    with wire.Tcp(service) as client:
        job = begin(client)
    assert "10 views, but its geometry has 60" in ended(service.api, job)["error"]
    wait_for(lambda: not any(device["memory_bytes"]["scans"] + device["memory_bytes"]["jobs"]
                             for device in service.api("devices")))
    for how, cause in [(signal.SIGTERM, "10 views, but"), (signal.SIGKILL, "the service stopped")]:
        with Dealer(service) as client:
            job = begin(client)
            assert service.stop(how) in (0, -signal.SIGKILL)
        service.start()
        assert cause in ended(service.api, job)["error"]
    assert not list(service.folder.rglob("*.mha"))
