"""`tactus segment`: its files, its refusals, and as a job of the service."""
import json
import struct
import subprocess
import zlib

import h5py
import numpy as np
import pytest

import wire
from api import Described, ended, is_tidy
from segment_scene import command, parse_mha, scene, write_mha
from service import DEVICES, PATIENCE_S, PROGRAM, tactus, wait_for


def write_png(path, values):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">II5B", *values.shape[::-1], 16, 0, 0, 0, 0))
                     + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND"))
    return path


def relabelled(image, labels, folder):
    """Reads any format of labels: as seeds, they leave nothing to decide."""
    said = tactus("segment", image, "--seeds", labels, "-o", folder / "again.mha", "--devices", DEVICES).stderr
    assert "warning: every voxel is a seed" in said
    return parse_mha((folder / "again.mha").read_bytes())


@pytest.mark.parametrize("labels, stored",
                         [((200, 3, 17), "u1"), ((1, 32767, 256), "<u2"), ((16777215, 5, 70000), "<u4")])
def test_labels_are_exact_in_every_format(tmp_path, labels, stored):
    image, seeds, truth = scene(labels)
    words = [*command(tmp_path, image, seeds), "--devices", DEVICES]
    tactus(*words, "-o", tmp_path / "l.mha", "--probabilities", tmp_path / "p.mha", "--report", tmp_path / "r.json")
    found = parse_mha((tmp_path / "l.mha").read_bytes())
    assert found.dtype == stored and np.array_equal(found, truth)
    for label in labels:
        assert np.array_equal(parse_mha((tmp_path / f"p_{label}.mha").read_bytes()) > 0.5, truth == label)
    assert json.loads((tmp_path / "r.json").read_text())["labels"] == [
        {"label": label, "voxels": count, "volume_mm3": 4.5 * count}
        for label, count in zip(*np.unique(truth, return_counts=True))]

    tactus(*words, "-o", tmp_path / "l.nii")
    assert np.array_equal(np.fromfile(tmp_path / "l.nii", stored, offset=352), truth.ravel())
    tactus(*words, "-o", tmp_path / "l.h5")
    with h5py.File(tmp_path / "l.h5") as file:
        assert file["volume"].dtype.kind == "u" and np.array_equal(file["volume"], truth)
    for name in ["l.nii.gz", "l.h5", "l.dcm"]:
        if name == "l.dcm" and max(labels) > 32767:
            assert "labels up to 32767" in tactus(*words, "-o", tmp_path / name, status=2).stderr
            continue
        tactus(*words, "-o", tmp_path / name)
        assert np.array_equal(relabelled(words[1], tmp_path / name, tmp_path), truth)


def test_pictures_are_segmented_in_two_dimensions(tmp_path):
    image, seeds, truth = scene((1000, 7, 2), (30, 44))
    write_mha(tmp_path / "flat.mha", image)
    tactus("segment", write_png(tmp_path / "image.png", image), "--seeds", write_png(tmp_path / "seeds.png", seeds),
           "-o", tmp_path / "labels.png", "--devices", DEVICES)
    assert np.array_equal(relabelled(tmp_path / "flat.mha", tmp_path / "labels.png", tmp_path), truth)
    assert b"ElementSpacing = 1 1.5\n" in (tmp_path / "again.mha").read_bytes()
    assert (tmp_path / "labels_overlay.png").read_bytes().startswith(b"\x89PNG")


def test_bad_input_is_refused_with_its_cause(tmp_path):
    image, seeds, _ = scene((1, 2, 3))

    def changed(values, value):
        values = values.astype(float)
        values[3, 2, 1] = value
        return values

    for given, flags, status, cause in [
            ((image, 0 * seeds), [], 1, "there are no seeds"),
            ((image, 4 * (seeds > 0)), [], 1, "the one label 4"),
            ((image, seeds[1:]), [], 1, "the seeds are 24 x 20 x 11, but the image is 24 x 20 x 12"),
            ((image, changed(seeds, 1.5)), [], 1, "the seed at (1, 2, 3) is 1.5"),
            ((image, changed(seeds, -1)), [], 1, "is -1"),
            ((image, changed(seeds, np.nan)), [], 1, "is nan"),
            ((image, changed(seeds, 2**24)), [], 1, "from 1 to 16777215"),
            ((changed(image, np.nan), seeds), [], 1, "NaN or infinite in 1 of its voxels, first at (1, 2, 3)"),
            ((image, seeds), ["--iterations", 2], 1, "did not converge"),
            ((image, seeds), ["--beta=-1"], 2, "beta"),
            ((image, seeds), ["--report", tmp_path / "seeds.mha"], 2, "seeds.mha")]:
        words = [*command(tmp_path, *given), "-o", tmp_path / "labels.mha", "--devices", DEVICES, *flags]
        assert cause in tactus(*words, status=status).stderr
    assert "one slice" in tactus(*command(tmp_path, image, seeds), "-o", tmp_path / "labels.png", status=2).stderr
    assert not list(tmp_path.glob("labels*"))


def test_segment_writes_the_same_with_a_server(serve, tmp_path):
    service = serve()
    for labels, shape in [((9, 300, 4), (12, 20, 24)), ((1, 2, 3), (30, 44)), ((1, 2, 99999), (30, 44))]:
        words, written = command(tmp_path, *scene(labels, shape)[:2]), []
        for place in (["--devices", DEVICES], ["--server", service.url]):
            folder = tmp_path / f"{place[0].strip('-')}{max(labels)}"
            folder.mkdir()
            tactus(*words, "-o", folder / "l.mha", "--probabilities", folder / "p.nii", "--report", folder / "r.json",
                   "--beta", 0.5, *place)
            written.append({file.name: file.read_bytes() for file in folder.iterdir()})
        assert written[0] == written[1] and len(written[0]) == 6
    assert "did not converge" in tactus(*words, "-o", tmp_path / "l.mha", "--iterations", 1, *place, status=1).stderr
    assert is_tidy(service)


def request(api, image, seeds, **more):
    def upload(array):
        return {"array": api("arrays", "POST", array.tobytes())["id"], "type": array.dtype.name}

    grid = {"size": list(image.shape[::-1]), "origin": [0, 0, 0], "steps": np.eye(3).tolist()}
    return {"kind": "segment", "image": {**upload(image.astype("<i2")), **grid},
            "seeds": upload(seeds.astype("u1")), **more}


def test_a_job_is_as_described_and_within_the_limits(serve):
    service = serve(config="[limits]\nvoxels = 12000\n")
    api, (image, seeds, truth) = Described(service), scene((1, 2, 2))
    job = "jobs/" + api("jobs", "POST", request(api, image, seeds, probabilities=True, options={"beta": 2}))["id"]
    assert ended(api, job)["state"] == "done"
    service.stop()
    service.start()
    assert np.array_equal(parse_mha(api(job + "/volume")), truth) and api(job + "/picture")
    assert api(job + "/result")["device_bytes"] > 60 * image.size
    assert np.array_equal(parse_mha(service.api(job + "/volume?feature=probability_2")) > 0.5, truth == 2)
    for feature, status in [("probability_3", 409), ("probability_2x", 409), ("../job", 400)]:
        assert service.request("GET", f"/api/v1/{job}/volume?feature={feature}")[0] == status

    assert "24 x 20 x 12" in api("jobs", "POST", request(api, image, seeds[1:]), 400)["error"]
    assert "`voxels`" in api("jobs", "POST", request(api, *scene((1, 2, 3), (24, 24, 24))[:2]), 413)["error"]
    for failing, cause in [(request(api, image, 0 * seeds), "no seeds"),
                           (request(api, *scene((1, 2, 3))[:2], probabilities=True), "probabilities of 3 labels")]:
        assert cause in ended(api, "jobs/" + api("jobs", "POST", failing)["id"])["error"]


def test_frames_go_on_beside_a_job_until_it_is_cancelled(serve, tmp_path):
    service = serve()
    image, seeds, _ = scene((1, 2, 3), (48, 48, 48))
    seeds.flat[:3000] = np.arange(3000) % 1500 + 1  # a solve for each makes it long
    words = [*command(tmp_path, image, seeds), "-o", tmp_path / "l.mha", "--server", service.url]
    with subprocess.Popen([PROGRAM, *map(str, words)], stderr=subprocess.PIPE, text=True) as client:
        job = "jobs/" + wait_for(lambda: service.api("jobs"))[0]["id"]
        wait_for(lambda: service.api(job)["progress"] > 0)
        with wire.Dealer(service) as scanner:
            scanner.send([wire.configuration("xray-correct"), wire.xray(np.ones((32, 32), "<u2"))])
            assert not isinstance(scanner.receive(), str)
        assert service.api(job)["state"] == "running"
        service.api(job + "/cancel", "POST")
        assert client.wait(PATIENCE_S) == 1 and "cancelled" in client.stderr.read()
    assert is_tidy(service) and not (tmp_path / "l.mha").exists()
