"""With lookahead_frames, every frame gives one image, which is its own and comes in its place."""
import io
import json
import os
import shutil
import struct
import time
from types import SimpleNamespace

import numpy as np
import pytest

import mri_scan
import wire
from api import Described, ended
from mri_scan import BODY, FOV_MM, LAST_IN_SLICE, N, blob
from pacs import MockPacs, destination, subject
from raw_files import read_images
from service import DEVICES, tactus, wait_for
from wire import CLOSE, Dealer, Tcp

XML = mri_scan.header("radial", (N, N, 1), (FOV_MM, FOV_MM))
SPOKES = 34
# A bright spot takes these places in turn, so an image tells which frame it shows.
SPOTS = [(round(8 * np.cos(angle)), round(8 * np.sin(angle))) for angle in 2 * np.pi * np.arange(9) / 9]
MEASURED = [mri_scan.spokes(0.3 * BODY + blob(x, y, 2), 2 * SPOKES) for x, y in SPOTS]

# The stages after the image keep state, in a buffer and in a host stage, and take a live parameter.
OWN = """version = 1
extends = "nlinv"
output = ["pixels", "sum", "calls", "gains"]
parameter.gain.default = 1
buffer.sum = { like = "pixels" }
buffer.one = { shape = [1], initial = 1 }
buffer.gains = { shape = [1] }
stage.add = { kind = "host", code = "stages.so", function = "mix", arguments = ["sum", 0.5, "sum", "gain", "pixels"] }
stage.tell = { kind = "host", code = "stages.so", function = "mix", arguments = ["gains", "gain", "one", 0, "one"] }
[stage.calls]
kind = "host"
code = "stages.so"
function = "count"
type = "int"
shape = [1]
arguments = ["output", 0, "pixels"]
"""
SECOND = 'version = 1\nextends = "nlinv"\noutput = ["pixels", "other"]\n'
SECOND_NLINV = SECOND + 'stage.other = { kind = "nlinv", input = "coils" }'


def write_scan(path, frames):
    """Each frame is a dictionary of its readouts' fields, and may give the number of its `spokes`."""
    readouts, repetitions = [], {}
    for number, fields in enumerate(map(dict, frames)):
        count = fields.pop("spokes", SPOKES)
        series = tuple(fields.get(name, 0) for name in ("slice", "contrast", "set"))
        repetitions[series] = repetitions.get(series, -1) + 1
        readouts += [spoke.edited(flags=LAST_IN_SLICE * (index == count - 1), repetition=repetitions[series],
                                  acquisition_time_stamp=1000 + 100 * number + index, **fields)
                     for index, spoke in enumerate(MEASURED[number % len(SPOTS)][:count])]
    slices = f"<slice><maximum>{max(frame.get('slice', 0) for frame in frames)}</maximum></slice>"
    return mri_scan.write(path, XML.replace("<encodingLimits>", "<encodingLimits>" + slices), readouts, 1 / N)


def write_protocol(folder, text):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(os.environ["TEST_STAGES"], folder / "stages.so")
    (folder / "own.toml").write_text(text)
    return folder / "own.toml"


def assert_show(images, frames):
    spots = [np.argmax([abs(image[N // 2 + y, N // 2 + x]) for x, y in SPOTS]) for image in images]
    assert spots == [frame % len(SPOTS) for frame in frames]


def assert_as_without_lookahead(images, expected):
    """Later frames revise an image, but none becomes much more like a neighbour than like that of its own frame."""
    flat, expected = (np.abs(np.reshape(stack, (len(stack), -1))) for stack in (images, expected))
    distances = np.linalg.norm(flat[:, None] - expected, axis=2)
    assert np.all(np.diag(distances) <= 0.25 * np.linalg.norm(expected, axis=1))
    assert np.all(np.diag(distances)[1:] < 2 * np.diag(distances, -1))
    assert np.all(np.diag(distances)[:-1] < 2 * np.diag(distances, 1))


def test_later_frames_improve_the_movie_of_a_beating_heart(tmp_path):
    scan, truth = tmp_path / "heart.h5", tmp_path / "truth.h5"
    tactus("phantom", "-o", scan, "--truth", truth, "--matrix", 64, "--coils", 4, "--spokes", 7, "--frames", 30)
    true_images = read_images(truth).ravel()

    def error(frames):
        out = tmp_path / f"out{frames}.h5"
        tactus("replay", scan, "-o", out, "--protocol", "nlinv-sharp", "--set", f"lookahead_frames={frames}",
               "--devices", DEVICES)
        return np.linalg.norm(read_images(out).ravel() - true_images)

    assert error(3) < 0.9 * error(0)


def replay(scan, frames, *flags):
    out = scan.with_name(f"out{frames}.h5")
    tactus("replay", scan, "-o", out, "--set", f"lookahead_frames={frames}", "--report", out.with_suffix(".json"),
           *flags, *(() if "--devices" in flags else ("--devices", DEVICES)))
    headers = read_images(out, "header")
    headers["attribute_string_len"] = 0  # The attributes have the image's window, whose digits differ.
    return SimpleNamespace(images=read_images(out).reshape(-1, N, N), headers=headers.tobytes(),
                           further=lambda name: out.with_name(f"{out.stem}_{name}"),
                           report=json.loads(out.with_suffix(".json").read_text()))


def at(z_mm):
    return {"position": (0, 0, z_mm)}


SCANS = {
    "shorter than the look-ahead": [{}] * 2,
    "slices, echoes and sets": [{"slice": index // 4 % 2, "contrast": index // 2 % 2, "set": index % 2}
                                for index in range(40)],
    "slice after slice": [{"slice": 0}] * 5 + [{"slice": 1}] * 2 + [{"slice": 2}] * 5,
    "uneven slices": [{"slice": int(digit)} for digit in "0010001100000101"],
    "a new plane": [at(0)] * 5 + [at(50)] * 5,
    "alternating planes": [at(0), at(50)] * 6,
    "forgotten planes": [at(50 * (index // 2)) for index in range(22)],
    "a rebuilt pipeline": [{}] * 5 + [{"spokes": 45}] + [{"spokes": 60}] * 4,
}


@pytest.mark.parametrize("name", SCANS)
def test_each_frame_gives_its_own_image_and_outputs_in_its_place(tmp_path, name):
    scan, protocol = write_scan(tmp_path / "scan.h5", SCANS[name]), write_protocol(tmp_path, OWN)
    plain, ahead = (replay(scan, frames, "--protocol", protocol) for frames in (0, 3))
    assert_show(ahead.images, range(len(SCANS[name])))
    assert ahead.headers == plain.headers
    assert ahead.further("calls.csv").read_text() == plain.further("calls.csv").read_text()
    assert_as_without_lookahead(ahead.images, plain.images)
    assert_as_without_lookahead(*(read_images(run.further("sum.h5")) for run in (ahead, plain)))
    setups = [[series["setups"] for series in run.report["series"]] for run in (ahead, plain)]
    assert setups[0] == setups[1] and (max(setups[0]) > 1) == ("plane" in name or "rebuilt" in name)


@pytest.mark.parametrize("frames, flags", [
    (7, ("--set", "median_frames=3")), (1, ("--protocol", "heart-wall")), (2, ("--devices", f"{DEVICES},{DEVICES}")),
    (2, ("--devices", f"{DEVICES},{DEVICES}", "--set", "split=2")),
    (2, ("--pace", "--set", "period_ms=1", "--set", "delay_ms=20"))],
    ids=["median", "heart wall", "a device for each slice", "split", "delay"])
def test_stages_devices_and_pacing_keep_the_images(tmp_path, frames, flags):
    scan = write_scan(tmp_path / "scan.h5", [{"slice": 0}, {"slice": 1}] * 9)
    plain, ahead = replay(scan, 0, *flags), replay(scan, frames, *flags)
    assert len(ahead.images) == 18 and ahead.headers == plain.headers
    assert_as_without_lookahead(ahead.images, plain.images)
    if "--pace" in flags:
        assert ahead.report["pace"]["lookahead_frames"] == frames and ahead.report["pace"]["lookahead_max_ms"] > 0
        assert "lookahead_frames" not in plain.report["pace"]


def test_joined_encodings_are_of_one_frame(tmp_path):
    scan = write_scan(tmp_path / "scan.h5", [{"set": 0}, {"set": 1}] * 5)
    protocol = SECOND + 'stage.other = { kind = "encodings", input = "pixels" }'
    ahead = replay(scan, 2, "--protocol", write_protocol(tmp_path, protocol))
    assert_show(ahead.images, range(0, 10, 2))
    assert_show(read_images(ahead.further("other.h5")).reshape(-1, N, N), range(10))


def test_two_stages_look_ahead_together(tmp_path):
    ahead = replay(write_scan(tmp_path / "scan.h5", [{}] * 5), 2, "--protocol", write_protocol(tmp_path, SECOND_NLINV))
    other = read_images(ahead.further("other.h5"))
    assert_show(ahead.images, range(5))
    assert_show(other["real"] + 1j * other["imag"], range(5))


MIX = 'stage.%s = { kind = "host", code = "stages.so", function = "mix", input = "%s", arguments = [%s] }\n'


@pytest.mark.parametrize("text, setting, cause", [
    (SECOND_NLINV, "other.lookahead_frames=1", "is 1 in the stage 'other' and 2 in another"),
    (SECOND_NLINV, "other.lookahead_frames=0", "but not the output 'other'"),
    (SECOND.replace("other", "coils"), "", "but not the output 'coils'"),
    (SECOND + 'stage.grid = { kind = "sliding-window", input = "coils" }\n'
     + MIX % ("other", "image", '"output", 1, "input", 1, "grid"'), "", "'other' has an earlier frame than 'grid'"),
    (SECOND + 'buffer.other = { type = "complex" }\nstage.coils.input = "fed"\n'
     + MIX % ("fed", "scan", '"output", 1, "input", 0, "input", "other"')
     + 'stage.keep = { kind = "copy", input = "image", to = "other" }', "", "'fed' has an earlier frame than"),
    (SECOND.replace("other", "image") + 'loop.twice = { stages = ["image"], count = 2 }', "", "in the loop 'twice'"),
    ('version = 1\nextends = "nlinv"', "lookahead_frames=8", "from 0 to 7")],
    ids=["unequal", "one of two", "k-space", "mixed", "fed back", "loop", "range"])
def test_what_would_mix_frames_is_refused(heart, tmp_path, text, setting, cause):
    said = tactus("replay", heart.file, "-o", tmp_path / "out.h5", "--protocol", write_protocol(tmp_path, text),
                  "--set", "lookahead_frames=2", *(("--set", setting) if setting else ()), status=2).stderr
    assert "lookahead_frames" in said and cause in said


@pytest.fixture(scope="module")
def spots(tmp_path_factory):
    return wire.RawScan(write_scan(tmp_path_factory.mktemp("spots") / "scan.h5", [{}] * len(SPOTS)), SPOKES)


def next_image(client):
    return next(reply for reply in iter(client.receive, None) if isinstance(reply, wire.Image))


def numbers(images, name="FrameNumber"):
    return [int(image.attributes[name]) for image in images]


@pytest.mark.parametrize("connect", [Dealer, Tcp])
def test_an_image_comes_with_its_last_later_frame_and_is_not_late_for_that(serve, spots, tmp_path, connect):
    service = serve("--record", tmp_path / "records")
    api = Described(service)
    with connect(service) as client:
        client.send([*spots.start(lookahead_frames=2, deadline_ms=60000), *spots.frames[0], *spots.frames[1]])
        assert "lookahead_frames=2" in next(text for text in iter(client.receive, None) if "lookahead" in text)
        wait_for(lambda: api("scans/1")["lookahead"]["waiting_frames"] == 2)
        assert api("scans/1")["latency_ms"] is None
        time.sleep(0.1)
        images = [next_image(client.send(frame)) for frame in spots.frames[2:]]
        images += client.send([CLOSE]).until_close()[0]
    assert_show([image.pixels for image in images], range(9))
    assert numbers(images) == list(range(9)) and numbers(images, "LookaheadFrames") == [2] * 7 + [1, 0]
    assert [struct.unpack_from("<I", image.head, 108)[0] for image in images] == list(range(1000, 1900, 100))
    waits_ms = np.array([float(image.attributes["LookaheadTime"]) for image in images])
    arrivals_ms = np.array([(ns - numbers(images, "ArrivalTime")[0]) / 1e6 for ns in numbers(images, "ArrivalTime")])
    assert min(waits_ms[:2]) > 100 and waits_ms[:7] == pytest.approx(arrivals_ms[2:] - arrivals_ms[:7], abs=50)

    scan = api("scans/1")
    assert (scan["frames"]["received"], scan["frames"]["on_time"]) == (9, 9)
    assert scan["latency_ms"]["max"] == pytest.approx(max([image.latency_ms() for image in images] - waits_ms))
    assert scan["lookahead"] == pytest.approx(
        {"frames": 2, "waiting_frames": 0, "mean_ms": waits_ms.mean(), "max_ms": waits_ms.max()}, abs=1e-3)
    recording, = (tmp_path / "records").glob("*.mrd")
    assert np.array_equal(wire.replayed(recording), [image.pixels for image in images])


def test_a_setting_changes_the_images_from_its_own_frame_on(serve, spots):
    service = serve()
    write_protocol(service.folder / "protocols", OWN)
    messages = [*spots.start("own", lookahead_frames=3), *spots.readouts[:4 * SPOKES], wire.change(gain=2),
                *spots.readouts[4 * SPOKES:8 * SPOKES], wire.change(gain=3, alpha=0.01), *spots.frames[8]]
    with Dealer(service) as client:
        images, error = client.send([*messages, wire.change(lookahead_frames=1)]).until_close()
    assert "lookahead_frames cannot change" in error
    gains = [image.pixels.item() for image in images if image.attributes.get("Output") == "gains"]
    assert gains == [1] * 4 + [2] * 4 + [3]


def test_frames_before_a_bad_message_or_a_lost_connection_get_their_images(serve, spots):
    with MockPacs() as pacs:
        service = serve(config=destination("archive", pacs.port, "scans"))
        start = [wire.configuration("nlinv", overrun="wait", lookahead_frames=3),
                 wire.header(XML.replace("<encoding>", subject()[15:-16] + "<encoding>"))]
        with Dealer(service) as client:
            images, error = client.send([*start, *spots.readouts[:5 * SPOKES], b"\xff\xff"]).until_close()
            assert error
            assert_show([image.pixels for image in images], range(5))
            client.scan([*start, *spots.readouts, CLOSE])
        exported = wait_for(lambda: [image for image in pacs.images if image.NumberOfFrames == 9])[0]
        assert_show(np.frombuffer(exported.PixelData, "<u2").reshape(-1, N, N), range(9))
        with Tcp(service) as client:
            client.send([*start, *spots.readouts[:2 * SPOKES]])
            wait_for(lambda: any(scan["frames"]["received"] == 2 for scan in service.api("scans")))
        wait_for(lambda: service.api("scans/3")["state"] == "failed")
        assert service.api("scans/3")["frames"]["dropped"] == 0 and service.api("scans/3")["series"]


def test_a_scan_that_only_waits_for_later_frames_can_stall_and_be_ended(serve, spots):
    service = serve(config="limits = {scans = 1, stall_seconds = 1}")
    with Dealer(service) as silent, Dealer(service) as new:
        silent.send([*spots.start(lookahead_frames=3, period_ms=30), *spots.frames[0], *spots.frames[1]])
        wait_for(lambda: any((scan["lookahead"] or {}).get("waiting_frames") == 2 for scan in service.api("scans")))
        wait_for(lambda: time.sleep(0.3) or not new.error([*spots.start(), *spots.frames[0], CLOSE]))
        assert "has stalled" in silent.error([])
    assert service.api("scans/1")["dropped_by_cause"]["scan_ended"] == 2


def test_dropped_and_cut_frames_shift_no_image(serve, spots):
    service = serve()
    two_slices = b"".join(wire.edited(readout, slice=number % 2)
                          for number, frame in enumerate(spots.frames * 4) for readout in frame)

    def is_overloaded():
        with Dealer(service) as client:
            start = spots.start(overrun="drop", deadline_ms=0.01, lookahead_frames=2, cg_iterations=40)
            images, error = client.send([*start, two_slices, CLOSE]).until_close()
        frames = numbers(images)
        assert not error and frames == sorted(set(frames)) and frames[-1] == 35
        assert [struct.unpack_from("<H", image.head, 98)[0] for image in images] == [frame % 2 for frame in frames]
        assert_show([image.pixels for image in images], frames)
        counts = max(service.api("scans"), key=lambda scan: scan["id"])["frames"]
        assert (counts["dropped"], counts["cut"]) == (36 - len(images), sum(numbers(images, "Cut")))
        return counts["dropped"] and counts["cut"]

    wait_for(is_overloaded)


def test_send_and_replay_jobs_give_the_images_of_replay(serve, spots, tmp_path):
    service = serve()
    # More frames wait than `send` otherwise has under way.
    scan = write_scan(tmp_path / "scan.h5", [{"slice": index % 3} for index in range(18)])
    expected = replay(scan, 4)
    said = tactus("send", scan, "--to", service.ingest, "--set", "overrun=wait", "--set", "lookahead_frames=4",
                  "-o", tmp_path / "sent.h5").stderr
    assert "with the look-ahead" in said and np.array_equal(read_images(tmp_path / "sent.h5"), expected.images)

    array = service.api("arrays", "POST", b"".join(spots.whole(lookahead_frames=4)))
    messages = {"array": array["id"], "type": "uint8"}
    job = "jobs/" + service.api("jobs", "POST", {"kind": "replay", "messages": messages})["id"]
    assert ended(service.api, job)["state"] == "done"
    replies = io.BytesIO(service.api(f"{job}/images"))
    assert_show([image.pixels for image in iter(lambda: wire.read_message(replies.read), None)], range(9))
