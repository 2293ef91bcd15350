"""What the service remembers of scans and alarms."""
import csv
import io
import json
import signal
import stat

import pytest

import wire
from api import Described
from service import wait_for
from wire import CLOSE, Dealer

FRAMES = wire.xray_frames(3, side=32)


def opening(name=""):
    return [wire.configuration("fluoro", name, overrun="wait"), *FRAMES]


def run_scan(service, name=""):
    """Returns its id."""
    with Dealer(service) as client:
        images, error = client.send([*opening(name), CLOSE]).until_close()
    assert len(images) == len(FRAMES) and not error
    return int(images[0].attributes["ScanId"])


def stored_scan(service, number):
    file = service.folder / "scans" / f"scan-{number}.json"
    return json.loads(file.read_text())["content"]["scan"] if file.exists() else {"frames": {}}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_scans_outlast_a_restart_and_no_id_comes_again(serve, how):
    service = serve()
    with Dealer(service) as running:
        running.send(opening("running"))
        wait_for(lambda: stored_scan(service, 1)["frames"].get("on_time") == len(FRAMES))
        assert run_scan(service, "Müller") == 2
        before = service.api("scans/2"), service.api("scans/2/history")
        service.stop(how)
    service.start()
    api = Described(service)
    assert (api("scans/2"), api("scans/2/history")) == before
    cut_off = api("scans/1")
    assert (cut_off["state"], cut_off["failure"], cut_off["frames"]["on_time"]) == ("failed", "restart", len(FRAMES))
    for route in ("image", "preview", "worst", "walls"):
        api(f"scans/2/{route}", status=409)
    api("scans/1", "DELETE", status=409)
    assert run_scan(service, "new") == (3 if how == signal.SIGTERM else 1001)
    rows = csv.DictReader(io.StringIO(service.api("scans.csv").decode()))
    assert [(row["name"], row["failure"]) for row in rows] == [("running", "restart"), ("Müller", ""), ("new", "")]
    folder = service.folder / "scans"
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *folder.glob("[!.]*")])


def test_a_damaged_or_newer_file_loses_only_itself_and_alarms_are_kept(serve):
    service = serve()
    assert [run_scan(service, "Secret") for _ in range(3)] == [1, 2, 3]
    service.stop()
    folder = service.folder / "scans"
    flaws = {"scan-1.json": ('"received":3', '"received":7'), "scan-3.json": ('"version":1', '"version":2')}
    for name, flaw in flaws.items():
        (folder / name).write_text((folder / name).read_text().replace(*flaw))
    next(folder.glob("ids-*")).unlink()
    service.start()
    alarm, = service.api("alarms")
    assert alarm["kind"] == "disk" and "left out: 2" in alarm["text"] and "Secret" not in alarm["text"]
    assert [scan["id"] for scan in service.api("scans")] == [2] and run_scan(service) == 4
    service.stop()
    for name in flaws:
        (folder / name).unlink()
    service.start()
    assert service.api("alarms") == [alarm]


@pytest.mark.parametrize("file, content", [("state/jobs/0123456789abcdef/job.json", '{"version":1,"scan":41}'),
                                           ("state/exports/0123456789abcdef.json", '{"scan":41,"version":1}'),
                                           ("records/2026-01-02T030405.678Z-scan-41.mrd", "")])
def test_ids_stay_above_those_of_an_older_folder(serve, tmp_path, file, content):
    (path := tmp_path / "service0" / file).parent.mkdir(parents=True)
    path.write_text(content)
    assert run_scan(serve("--record", tmp_path / "service0/records")) == 42


def test_refusals_get_rows_and_push_no_other_scan_out(serve):
    service = serve(config="limits = {scans = 1, stall_seconds = 1000}")
    run_scan(service)
    with Dealer(service) as running, Dealer(service) as refused:
        running.send(opening()).receive()
        for _ in range(110):
            assert "limit of 1 scans" in refused.error([*opening(), CLOSE])
        running.scan([CLOSE])
        assert refused.error([wire.configuration("fluoro", period_ms=0.001), FRAMES[0], CLOSE])
    scans = service.api("scans")
    assert [scan["failure"] for scan in scans] == [None] * 2 + ["refused"] * 100
    service.await_stored(*(scan["id"] for scan in scans))
    wait_for(lambda: len(list((service.folder / "scans").glob("scan-*"))) == 102)
    service.stop()
    service.start()
    assert service.api("scans") == scans


def test_without_a_folder_of_its_own_a_service_runs_and_its_ids_are_still_new(serve, tmp_path):
    first = serve()
    ids = [run_scan(first)]
    (tmp_path / "service1").mkdir()
    (tmp_path / "service1/state").symlink_to(first.folder)
    (tmp_path / "service2").mkdir()
    (tmp_path / "service2/state").touch()
    for cause in ("another service", "cannot be written"):
        other = serve()
        assert cause in other.api("alarms")[0]["text"] and other.api("scans") == []
        ids.append(run_scan(other))
    assert len({*ids, run_scan(first)}) == 4 and first.api("alarms") == []


def test_a_disk_that_fails_raises_one_alarm_and_gets_the_scan_later(serve):
    service = serve()
    (obstacle := service.folder / "scans/scan-1.json").mkdir()
    run_scan(service)
    assert "cannot be stored" in wait_for(lambda: service.api("alarms"))[0]["text"]
    obstacle.rmdir()
    wait_for(lambda: stored_scan(service, 1).get("state") == "finished")
    assert len(service.api("alarms")) == 1
