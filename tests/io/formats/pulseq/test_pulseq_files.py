"""A Pulseq sequence with its scan: in files, pipes and the service, and if either is wrong."""
import io
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pulseq_scan as pq
import raw_files as raw
import service
import wire
from mri_scan import N
from pulseq_replay import BODIES, INTERPOLATED, assert_shows, measured, replay, run, with_ghost, write
from pulseq_scan import LINES, Sequence
from raw_files import read_images, tactus
from wire import Dealer


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("pixels, dtype", [("native", "<f4"), ("int16", "<i2")])
def test_a_sequence_places_the_readouts_of_a_pipe(pixels, dtype):
    tactus("convert", write(pq.gradient_echo(Sequence(), LINES)), "-o", "scan.mrd")
    done = subprocess.run([service.PROGRAM, "replay", "-", "-o", "-", "--trajectory", "scan.seq", "--set",
                           f"pixels={pixels}", "--devices", service.DEVICES], input=Path("scan.mrd").read_bytes(),
                          capture_output=True, timeout=service.PATIENCE_S)
    assert done.returncode == 0, done.stderr
    image = wire.read_message(io.BytesIO(done.stdout).read).pixels
    assert image.dtype == dtype
    assert_shows([image.astype(float)])


def test_a_sequence_that_the_scanner_repeats_gives_frames_and_plays_its_start_once():
    sequence = Sequence()
    pq.line(sequence, 0, excitation={"ONCE": 1, "NAV": 1}, samples=16)
    sequence.block(ONCE=0, NAV=0)
    pq.gradient_echo(sequence)
    readouts = measured(sequence)[:1] + [one for body in BODIES for one in measured(sequence, lambda adc: body)[1:]]
    assert_shows(replay(sequence, readouts), BODIES)


def split_epi():
    sequence = pq.epi(Sequence(4), is_one_adc=True)
    whole = with_ghost(sequence.adcs[0])
    return sequence, [whole.edited(slice(first, first + 320)) for first in range(0, len(whole.k), 320)]


def test_one_adc_may_hold_all_lines_and_come_in_many_records():
    assert_shows(replay(*split_epi()), limit=INTERPOLATED)


def test_streams_pipes_and_stripped_copies_give_the_same_image():
    expected = replay(*split_epi())
    tactus("convert", "scan.h5", "-o", "scan.mrd")
    assert np.array_equal(run("--trajectory", "scan.seq", scan="scan.mrd"), expected)
    assert np.array_equal(run("--set", "trajectory=scan.seq"), expected)
    tactus("convert", "scan.mrd", "--trajectory", "scan.seq", "--strip-patient-data", "-o", "stripped.mrd")
    assert np.array_equal(run(scan="stripped.mrd"), expected)
    assert np.array_equal(run("--trajectory", "scan.seq", scan="stripped.mrd"), expected)
    subprocess.run([service.PROGRAM, "replay", "-", "-o", "piped.h5", "--trajectory", "scan.seq", "--devices",
                    service.DEVICES], input=Path("scan.mrd").read_bytes(), check=True)
    assert np.array_equal(read_images("piped.h5"), expected[0])


@pytest.mark.parametrize("saved", [
    lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: text.replace(" ", " \t").replace("\n", " \r"),
    lambda text: text.replace("\n\n", "\n").rstrip() + "\n[SIGNATURE]\nType md5\nHash 0"])
def test_a_sequence_is_read_however_it_was_saved_or_named(saved):
    write(sequence := pq.gradient_echo(Sequence()))
    Path("sequence.txt").write_bytes(saved(sequence.text()).encode())
    assert_shows(run("--trajectory", "sequence.txt"))


def test_a_sequence_that_does_not_fit_is_refused_with_the_numbers():
    sequence = pq.gradient_echo(Sequence())
    readouts = measured(sequence)
    assert "ADC 1 of 32 has 32 samples, but readout 1 has 64" in replay(
        pq.gradient_echo(Sequence(), samples=N), readouts, status=1)
    assert "ADC 1 of 32 has 64 samples, but readout 2 has 32" in replay(
        sequence, 2 * [one.edited(slice(N)) for one in readouts], status=1)
    assert "2048 samples in 32 ADCs, but the scan ends after 3968 samples in 62 readouts" in replay(
        sequence, readouts + readouts[:-2], status=1)
    assert not Path("out.h5").exists()
    assert_shows(run("--trajectory", "scan.seq", "--set", "stopped_early=true")[:1])


def test_further_echoes_are_not_taken_for_a_second_run():
    def stamped(sequence, step_ms):
        return [one.edited(acquisition_time_stamp=int(1000 + number * step_ms / 2.5))
                for number, one in enumerate(measured(sequence))]

    sequence = pq.gradient_echo(Sequence())
    assert len(replay(sequence, stamped(pq.gradient_echo(Sequence(), [*LINES, *LINES]), 2.94))) == 2
    assert "32 ADCs take 91 ms, but the scan has them after 58 ms" in replay(
        sequence, stamped(pq.gradient_echo(Sequence(), echoes=2), 1.89), status=1)


def test_a_batch_takes_each_scans_sequence():
    write(pq.gradient_echo(Sequence()))
    tactus("batch", "scan.h5", "-o", "results", "--local", "--", "replay", "{}", "--trajectory", "{stem}.seq", "-o",
           "{out}/image.h5")
    assert_shows([read_images("results/scan/image.h5")])


def stack():
    sequence = Sequence()
    for partition, number in np.ndindex(2, 4):
        sequence.excite()
        sequence.move(1j * number - pq.HALF_READ, z=sequence.trapezoid(partition * pq.FOV_M / pq.THICKNESS_M))
        sequence.read(1j * number)
    return sequence.text()


GOOD = pq.gradient_echo(Sequence(), excitation={"LIN": 0}).text()


@pytest.mark.parametrize("cause, text", {
    "3D-encoded": stack(), "only one direction": pq.gradient_echo(Sequence(), [0, 0]).text(),
    "format 1.6": GOOD.replace("minor 5", "minor 6"), "12 values": GOOD.replace("minor 5", "minor 4"),
    "may be truncated": GOOD[:-4], "no Pulseq sequence": "", "binary": "\x01pulseq\x02",
    "does not state its field of view": pq.spiral(Sequence(5, "")).text(),
    'requires the extension "NEW"': GOOD.replace("FOV", "RequiredExtensions NEW\nFOV"),
    "limit of 16777216": GOOD.replace("num_samples 100", "num_samples 2000000000"),
    "limit of 4194304": GOOD.replace("[ADC]\n1 64", "[ADC]\n1 5000000"),
    "limit of 64": GOOD.replace("[EXTENSIONS]\n1 1 1 0", "[EXTENSIONS]\n1 1 1 1")}.items(), ids=lambda text: text[:20])
def test_a_bad_sequence_is_refused_with_its_cause(cause, text):
    write(pq.gradient_echo(Sequence(), [0, 1]))
    Path("scan.seq").write_text(text)
    said = run("--trajectory", "scan.seq", status=1)
    assert cause in said and "scan.seq" in said


def test_a_json_parameter_names_the_sequence_and_the_recording_keeps_it(serve):
    expected = replay(*split_epi())
    running = serve("--record", Path("recorded").absolute())
    (running.folder / "sequences").mkdir(parents=True)
    (running.folder / "sequences/epi.seq").write_bytes(Path("scan.seq").read_bytes())
    tactus("convert", "scan.h5", "-o", "scan.mrd")
    stream = Path("scan.mrd").read_bytes()
    rest = stream[6 + int.from_bytes(stream[2:6], "little"):]
    header_bytes = 6 + int.from_bytes(rest[2:6], "little")
    named = raw.text(5, '{"parameters": {"trajectory": "epi", "overrun": "wait"}}')
    messages = [rest[:header_bytes], named, rest[header_bytes:]]
    with Dealer(running) as client:
        assert np.array_equal(np.reshape(client.scan(messages), expected.shape), expected)
    recording, = service.wait_for(lambda: list(Path("recorded").glob("*.mrd")))
    with Dealer(running) as client:
        assert "name it in that text" in client.error([raw.configuration(protocol=None), *messages])
    (running.folder / "sequences/epi.seq").unlink()
    assert np.array_equal(run(scan=recording), expected)


def test_the_service_takes_a_sequence_by_name_and_send_takes_a_file(serve):
    expected = replay(*split_epi())
    running = serve("--record", Path("recorded").absolute())
    (running.folder / "sequences").mkdir(parents=True)
    (running.folder / "sequences/epi.seq").write_bytes(Path("scan.seq").read_bytes())
    tactus("convert", "scan.h5", "-o", "scan.mrd")
    stream = Path("scan.mrd").read_bytes()
    data = stream[6 + int.from_bytes(stream[2:6], "little"):]
    with Dealer(running) as client:
        images = client.scan([raw.configuration(protocol=None, set={"trajectory": "epi", "overrun": "wait"}), data])
    assert np.array_equal(np.reshape(images, expected.shape), expected)
    recording, = service.wait_for(lambda: list(Path("recorded").glob("*.mrd")))
    for name, cause in (("../scan.seq", "no path"), (str(Path("scan.seq").absolute()), "no path"), ("x", "sequences/")):
        with Dealer(running) as client:
            assert cause in client.error([raw.configuration(protocol=None, set={"trajectory": name}), data])
    (running.folder / "sequences/epi.seq").unlink()
    assert np.array_equal(run(scan=recording), expected)
    for words in (["scan.h5", "--trajectory", "scan.seq"], [recording]):
        tactus("send", *words, "--to", running.ingest, "--set", "overrun=wait", "-o", "sent.h5")
        assert np.array_equal(read_images("sent.h5"), expected[0])
