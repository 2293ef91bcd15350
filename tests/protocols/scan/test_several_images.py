"""One task gives an image for each simultaneous slice, or for each direction of flow."""
import csv
import json
import select
import socket
import struct
from pathlib import Path

import numpy as np
import pytest
import zmq

import mri_scan
import wire
from flow_scan import FlowScan
from mri_scan import CALIBRATION, FOV_MM, N, blob
from pacs import MockPacs, destination, subject
from raw_files import read_images
from service import DEVICES, tactus, wait_for
from slab_scan import (INSIDE, LINES, coils, encoded, error, flagged, multiband, noisy, readout, replay,
                       replay_readouts, signals, spokes, truth)
from tactus import reconstruct
from wire import CLOSE, Dealer, Tcp

FRAMES = 6
CENTRE = range(N // 2 - 6, N // 2 + 6)
FURTHER = """version = 1
extends = "nlinv"
output = ["pixels", "angle", "row"]
stage.angle = { kind = "component", input = "image", set = { output = "phase" } }
buffer.row = { shape = [2], initial = 7 }
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def radial(count, each=9, frames=FRAMES, delays=(0, 0), edit=lambda slices, frame: slices):
    rows = []
    for f in range(frames):
        k = spokes(count * each + 1 - count % 2, f)
        step = k[:, 1:2] - k[:, :1]
        true_k = k + delays[0] * step.real + 1j * delays[1] * step.imag
        data = noisy(encoded(edit(signals(count, true_k, f), f)), f)
        rows += flagged([readout(data[i % count, i], k[i], i, i % count, repetition=f) for i in range(len(k))])
    return rows


def cartesian(count, separate):
    """Each line is in one partition. The central ones come in all, or in a single-band reference."""
    slices = signals(count, LINES)
    data, reference = noisy(encoded(slices)), noisy(0.5j * slices, 1)
    rows = [readout(reference[s, line], LINES[line], line, flags=CALIBRATION, position=(0, 0, 30 * s))
            for s in range(count) for line in CENTRE if separate]
    return rows + flagged([readout(data[p, line], LINES[line], line, p) for line in range(N) for p in range(count)
                           if p == line % count or (line in CENTRE and not separate)])


def leakage(images, frame):
    """The largest share of a slice's mark that shows in another slice."""
    count = len(images)
    expected = truth(count, frame)
    wrong = images * np.linalg.norm(expected) / np.linalg.norm(images) - expected
    places = [6 * np.exp(2.4j * s) + 0.15 * frame for s in range(count)]
    marks = [blob(place.real, place.imag, 3)[INSIDE] > 0.8 for place in places]
    return max(abs(wrong[s][marks[t]].mean()) / np.linalg.norm(coils(t), axis=0)[INSIDE][marks[t]].mean()
               for s in range(count) for t in range(count) if s != t)


def report():
    return json.loads(Path("report.json").read_text())


def slices_of(images):
    return [struct.unpack_from("<H", image.head, 98)[0] for image in images]


@pytest.fixture(scope="module")
def five(tmp_path_factory):
    xml = multiband("radial", 5).replace("<encoding>", subject()[15:-16] + "<encoding>").encode()
    return wire.RawScan(mri_scan.write(tmp_path_factory.mktemp("five") / "scan.h5", xml, radial(5), 1 / N), 45)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_spokes_give_each_slice_and_a_row_of_the_report(count):
    images, heads = replay_readouts(multiband("radial", count), radial(count, delays=(0.7, -0.4)))
    assert list(heads["slice"]) == [*range(count)] * FRAMES
    assert error(images[-count:], truth(count, FRAMES - 1)) < 0.08 and leakage(images[-count:], FRAMES - 1) < 0.05
    assert np.linalg.norm(images[-count:]) == pytest.approx(np.linalg.norm(truth(count, FRAMES - 1)), rel=0.03)
    rows = report()["series"]
    assert [(row["slice"], row["frames"], row["setups"]) for row in rows] == [(s, FRAMES, 1) for s in range(count)]
    assert all(row["gradient_delay"] == rows[0]["gradient_delay"] for row in rows)
    assert rows[0]["gradient_delay"] == pytest.approx([0.7, -0.4, 0], abs=0.05)


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_cartesian_lines_give_each_slice(count, separate):
    xml = multiband("cartesian", count, mode="separate" if separate else "embedded")
    images, _ = replay_readouts(xml, cartesian(count, separate))
    assert error(images, truth(count)) < 0.08 and leakage(images, 0) < 0.05


def test_fully_sampled_partitions_are_no_slices():
    data = noisy(encoded(signals(2, LINES)))
    rows = flagged([readout(data[p, line], LINES[line], line, p) for line in range(N) for p in range(2)])
    assert error(replay_readouts(multiband("cartesian", 2), rows)[0], truth(2)) < 0.05


def test_the_virtual_coils_hold_what_only_one_partition_shows():
    # The slices share one pattern with opposite signs in half of the channels, which partition 0 thus lacks.
    def mirrored(slices, frame):
        return np.array([slices[0], slices[0] * np.repeat([1, -1], 4)[:, None]])

    images, _ = replay_readouts(multiband("radial", 2), radial(2, 15, 3, edit=mirrored), "--set", "virtual_coils=6")
    assert error(images[-2:], truth(1, 2)[[0, 0]]) < 0.08


def test_each_slice_has_its_own_later_stages_and_further_outputs():
    Path("own.toml").write_text(FURTHER)
    turns = np.exp([0, 1j, -2j])[:, None, None, None]
    rows = radial(3, edit=lambda slices, frame: slices * turns ** (0.1 * frame))
    images, _ = replay_readouts(multiband("radial", 3), rows, "--protocol", "own.toml", "--set", "median_frames=3")
    assert error(images[-3:], truth(3, FRAMES - 2)) < 0.08
    assert list(read_images("out_angle.h5", "header")["slice"]) == [0, 1, 2] * FRAMES
    angles = read_images("out_angle.h5")
    turned = np.angle((images[-3:] * np.exp(1j * (angles[-3:] - angles[:3]))).sum((1, 2)))
    assert turned == pytest.approx(0.1 * (FRAMES - 1) * np.array([0, 1, -2]), abs=0.1)
    with open("out_row.csv") as table:
        assert [(int(row["frame"]), int(row["slice"])) for row in csv.DictReader(table)] == [*np.ndindex(FRAMES, 3)]


def test_look_ahead_keeps_each_image_with_its_frame_and_slice():
    def blinking(slices, frame):
        return slices * (1 + 0.2 * (np.arange(3) == frame % 3))[:, None, None, None]

    images, heads = replay_readouts(multiband("radial", 3), radial(3, 15, edit=blinking), "--set", "lookahead_frames=2")
    assert [*zip(heads["repetition"], heads["slice"])] == [*np.ndindex(FRAMES, 3)]
    levels = [images[3 * f:3 * f + 3].sum((1, 2)) / truth(3, f).sum((1, 2)) for f in range(FRAMES)]
    assert list(np.argmax(levels, 1)) == [f % 3 for f in range(FRAMES)]
    assert error(images[-3:], blinking(truth(3, FRAMES - 1)[:, None], FRAMES - 1)[:, 0]) < 0.08


def test_devices_share_a_frame_or_take_a_group_each(five):
    def on_two(path, *flags):
        tactus("replay", path, "-o", "two.h5", "--devices", f"{DEVICES},{DEVICES}", "--report", "report.json", *flags)
        return read_images("two.h5")

    assert np.array_equal(on_two(five.file), five.images)
    assert error(on_two(five.file, "--set", "split=2"), five.images) < 0.01 and report()["split"] == 2
    rows = [one.edited(slice=group, position=(0, 0, 10 * group)) for one in radial(2, frames=2) for group in (0, 1)]
    alone, _ = replay_readouts(multiband("radial", 2, limits="<slice><maximum>1</maximum></slice>"), rows)
    assert np.array_equal(on_two("scan.h5"), alone)
    assert [row["device"] for row in report()["series"]] == [0, 0, 1, 1]


@pytest.mark.parametrize("protocol, cause", [
    ("gridding", "sliding-window"),
    ('extends = "nlinv"\noutput = ["pixels", "all"]\nstage.all = { kind = "encodings", input = "pixels" }',
     "together")])
def test_stages_that_cannot_separate_slices_are_refused(five, protocol, cause):
    Path("own.toml").write_text("version = 1\n" + protocol)
    said = replay(five.file, "--protocol", "own.toml" if "=" in protocol else protocol, status=2)
    assert cause in said and "simultaneous slices" in said and not Path("out.h5").exists()


def test_every_client_and_the_pacs_get_the_images_of_replay(serve, five):
    with MockPacs() as pacs:
        service = serve("--record", "records", config=destination("archive", pacs.port, "scans"))
        with Dealer(service) as client:
            images, _ = client.send(five.whole()).until_close()
        stored = wait_for(lambda: sum(int(image.NumberOfFrames) for image in pacs.images) == 5 * FRAMES)
    assert stored and np.array_equal([image.pixels for image in images], five.images)
    assert [*zip((int(image.attributes["FrameNumber"]) for image in images), slices_of(images))] == [
        *np.ndindex(FRAMES, 5)]
    assert images[0].attributes["FrameImages"] == "5" and "Encodings" not in images[0].attributes
    scan = service.api("scans/1")
    assert len(scan["series"]) == 5 and scan["frames"]["on_time"] + scan["frames"]["late"] == FRAMES
    for s in range(5):
        preview = np.frombuffer(service.api(f"scans/1/preview?series={s}"), "<u2").reshape(N, N)
        assert mri_scan.error(1.0 * preview, five.images[s - 5]) < 0.02
    assert np.array_equal(wire.replayed(next(Path("records").glob("*.mrd"))), five.images)

    with Tcp(service) as client:
        assert np.array_equal(client.scan(five.whole(lookahead_frames=2)),
                              wire.replayed(five.file, "--set", "lookahead_frames=2"))
    with Tcp(service) as client:
        assert error(1.0 * client.scan(five.whole(pixels="int16")), five.images) < 0.01
    said = tactus("send", five.file, "--to", service.ingest, "--set", "overrun=wait", "-o", "sent.h5").stderr
    assert f"{5 * FRAMES} images" in said and "; 0 dropped" in said
    tactus("replay", five.file, "--server", service.url, "-o", "job.h5")
    assert np.array_equal(read_images("sent.h5"), five.images) and np.array_equal(read_images("job.h5"), five.images)


def test_subscribers_and_viewers_get_every_slice_of_a_frame(serve, five):
    service = serve()
    with (socket.create_connection(("127.0.0.1", service.igtl_port)) as viewer, Dealer(service) as client,
          wire.zmq_socket(zmq.SUB, subscribe=b"") as subscriber):
        subscriber.connect(service.publish)

        def is_seen():
            client.scan([*five.start(), *five.frames[0], CLOSE])
            return subscriber.poll(200) and select.select([viewer], [], [], 0.2)[0]

        wait_for(is_seen)
        client.scan([*five.start(), *five.frames[0], CLOSE])
        published = [wire.decode(subscriber.recv()).pixels for _ in range(5)]
        with viewer.makefile("rb") as reader:
            viewed = b"".join(reader.read(*struct.unpack(">42xQ8x", reader.read(58))) for _ in range(5))
    for image in five.images[:5]:
        assert any(np.array_equal(image, one) for one in published) and image.tobytes() in viewed


def test_a_frame_is_dropped_with_all_its_slices(serve, five):
    service = serve()

    def is_overloaded():
        with Tcp(service) as client:
            start = five.start(overrun="drop", deadline_ms=0.01, lookahead_frames=1)
            images, failure = client.send([*start, b"".join(five.readouts * 3), CLOSE]).until_close()
        counts = max(service.api("scans"), key=lambda scan: scan["id"])["frames"]
        whole = 3 * FRAMES - counts["dropped"] - counts["unsent"]
        assert not failure and slices_of(images) == [*range(5)] * whole
        return counts["dropped"]

    wait_for(is_overloaded)


def test_the_three_velocities_of_four_sets_reach_clients_and_python(serve):
    scan = FlowScan(matrix=32, radius=4, motion=0, frames=3, start=0.1, coils=4, finer=2, encodings=(0, 0.2, 1, -0.4))
    raw = wire.RawScan(scan.write(Path("scan.h5")), spokes=4 * scan.matrix)
    expected = wire.replayed(Path("scan.h5"), "--protocol", "flow", "--set", "flow_encoding=simple")
    service = serve()
    with Dealer(service) as client:
        replies, _ = client.send(raw.whole(protocol="flow", flow_encoding="simple")).until_close()
    assert [reply.attributes.get("Output") for reply in replies] == [None, "magnitude", "vessel", None, None] * 3
    assert np.array_equal([reply.pixels for reply in replies if "Output" not in reply.attributes], expected)
    assert len({service.api(f"scans/1/preview?series={series}&output=1") for series in range(3)}) == 1
    tactus("send", "scan.h5", "--to", service.ingest, "--protocol", "flow", "--set", "flow_encoding=simple",
           "--set", "overrun=wait", "-o", "sent.h5")
    assert np.array_equal(read_images("sent.h5"), expected)

    kspace = np.array([one.data for one in scan.readouts()]).reshape(3, 32, 4, 4, 64)
    options = dict(axes="frame y set coil x", protocol="flow", venc_cm_s=150, flow_encoding="simple",
                   readout_oversampling=2, field_of_view_mm=FOV_MM, devices=DEVICES)
    assert reconstruct(kspace, **options) == pytest.approx(expected.reshape(3, 3, 32, 32), abs=0.5)
    assert reconstruct(kspace, output_name="magnitude", **options).shape == (3, 32, 32)
