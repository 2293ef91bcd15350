"""Free space, and the retention of recordings."""
import os
import shutil
import stat
import time

import pytest

import wire
from service import tactus, wait_for
from wire import CLOSE, Dealer

START = wire.configuration("fluoro", overrun="wait")
FRAMES = wire.xray_frames(1, side=256) * 5  # 640 KiB


def make_old(folder):
    for file in folder.iterdir():
        os.utime(file, (time.time() - 3 * 86400,) * 2)


def deleted(service):
    return [line["file"] for line in service.log() if line["event"] == "recording_deleted"]


def test_free_space_is_a_metric_and_the_folders_are_private(serve, tmp_path):
    service = serve("--record", tmp_path / "new/records")
    metrics = service.metrics()
    for folder in ("service", "recordings"):
        assert metrics[f'disk_capacity_bytes{{folder="{folder}"}}'] == shutil.disk_usage(tmp_path).total
        assert 0 < metrics[f'disk_free_bytes{{folder="{folder}"}}'] < shutil.disk_usage(tmp_path).total
    for folder in (service.folder, tmp_path / "new", tmp_path / "new/records"):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("limit, count", [("recording_days = 2", 3), ("recording_mib = 2", 2)])
def test_retention_deletes_only_finished_recordings_of_the_service(serve, tmp_path, limit, count):
    records = tmp_path / "records"
    service = serve("--record", records)
    (service.folder / "calibrations").mkdir()
    tactus("phantom", "c-arm", "-o", tmp_path / "panel.h5", "--matrix", 32, "--frames", 1)
    tactus("calibrate", tmp_path / "panel.h5", "-o", service.folder / "calibrations/panel.h5")
    with Dealer(service) as running, Dealer(service) as client:
        running.send([START, *FRAMES * 2])
        wait_for(lambda: sum(file.stat().st_size for file in records.iterdir()) > 10 * len(FRAMES[0]))
        client.scan([wire.configuration(overrun="wait", calibration="panel"), *wire.xray_frames(1, side=32), CLOSE])
        for _ in range(2):
            client.scan([START, *FRAMES, CLOSE])
        growing, *finished = (scan["recording"]["file"] for scan in service.api("scans"))
        strangers = {"kept.mrd", finished[0].replace(".mrd", ".1.png"), "2020-01-02T030405.678Z-scan-9.mrd"}
        shutil.copy(records / finished[0], records / "kept.mrd")
        for name in strangers - {"kept.mrd"}:
            (records / name).write_text("someone else's")
        make_old(records)
        tidy = serve("--record", records, config="limits." + limit)
        wait_for(lambda: finished[count - 1] in deleted(tidy))
        assert tidy.stop() == 0
    assert {file.name for file in records.iterdir()} == {growing, *finished[count:], *strangers}
