"""Damage on which the HDF5 library crashes or loops, and the processes in which it therefore reads."""
import contextlib
import os
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

import flipped_bits as bits
import raw_files as raw
import wire
from service import PATIENCE_S, PROGRAM, tactus, wait_for


def outcome(source, command, offset=None, bit=0):
    """The exit status and the messages. A failure has to leave nothing, and the input has to stay as it is."""
    content = source.read_bytes() if offset is None else bits.flipped(source.read_bytes(), offset, bit)
    (damaged := source.with_name("input.h5")).write_bytes(content)
    (outputs := source.with_name(f"outputs-{offset}-{bit}")).mkdir()
    done = subprocess.run([PROGRAM, *command.format(damaged=damaged, out=outputs / "a").split()],
                          capture_output=True, errors="replace", timeout=PATIENCE_S)
    assert done.returncode == 0 or not os.listdir(outputs)
    assert damaged.read_bytes() == content
    return done.returncode, done.stderr


@pytest.mark.parametrize("kind", bits.KINDS)
def test_a_wrong_bit_gives_a_result_or_an_error(kind, tmp_path):
    source, command = kind(tmp_path)
    for flip in bits.random_flips(source, 2):
        status, said = outcome(source, command, *flip)
        assert status == 0 or (status == 1 and "input.h5" in said), (flip, said)


@pytest.mark.parametrize("mark, offset, bit", [(b"GCOL", 31, 4), (b"GCOL", 24, 6)], ids=["crash", "loop"])
def test_a_fault_of_the_library_is_one_line_about_the_file(tmp_path, mark, offset, bit):
    source, command = bits.data_exchange(tmp_path)
    status, said = outcome(source, command, source.read_bytes().index(mark) + offset, bit)
    assert (status, said.count("\n")) == (1, 1) and "input.h5: is truncated or damaged" in said


def test_darks_in_a_group_that_cannot_be_searched_are_not_taken_for_absent(tmp_path):
    source = raw.write_exchange(tmp_path / "run.h5")
    status, said = outcome(source, bits.CONVERT, source.read_bytes().rindex(b"SNOD"))
    assert status == 1 and "is truncated or damaged" in said


def test_one_file_may_be_both_linked_and_a_virtual_source(tmp_path):
    assert outcome(*bits.linked(tmp_path))[0] == 0


def test_frames_larger_than_a_block_come_whole_from_standard_input(tmp_path):
    frames = np.random.default_rng(0).integers(1, 4000, (5, 520, 520), "<u2")
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["exchange/data"] = frames
    with open(tmp_path / "run.h5") as source:
        subprocess.run([PROGRAM, "convert", "/dev/stdin", "-o", tmp_path / "run.mrd"], stdin=source, check=True)
    converted = (tmp_path / "run.mrd").read_bytes()
    places = [converted.index(frame.tobytes()) for frame in frames]
    assert places == sorted(places)


def readers_of(parent):
    """Its descendants that read HDF5."""
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            pid, name, _, its_parent = status.read_text().split()[:4]
            if name == "(tactus-hdf5)" and int(its_parent) == parent:
                found += [int(pid), *readers_of(int(pid))]
    return found


def sockets_of(pid):
    links = set()
    for descriptor in Path(f"/proc/{pid}/fd").glob("*"):
        with contextlib.suppress(OSError):
            links.add(os.readlink(descriptor))
    return {link for link in links if link.startswith("socket:")}


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_a_damaged_calibration_ends_only_its_scan_and_no_reader_outlives_the_service(serve, tmp_path):
    service = serve()
    (folder := service.folder / "calibrations").mkdir(parents=True)
    tactus("calibrate", raw.write_exchange(tmp_path / "run.h5"), "-o", sound := folder / "sound.h5")
    content = sound.read_bytes()
    (folder / "broken.h5").write_bytes(bits.flipped(content, content.rindex(b"TREE"), 0))
    frame = wire.xray(raw.xray()[2][0])
    with wire.Dealer(service) as client:
        assert "is truncated or damaged" in client.error([wire.configuration(calibration="broken"), frame])
    with wire.Dealer(service) as client:
        assert len(client.scan([wire.configuration(calibration="sound", overrun="wait"), frame, wire.CLOSE])) == 1
    readers = readers_of(service.process.pid)
    assert readers and not any(sockets_of(pid) & sockets_of(service.process.pid) for pid in readers)
    service.stop(signal.SIGKILL)
    wait_for(lambda: all(map(has_ended, readers)))


def test_the_service_starts_anew_without_its_launcher_of_readers(serve):
    service = serve()
    launcher, = readers_of(service.process.pid)
    os.kill(int(launcher), signal.SIGKILL)
    wait_for(lambda: [line["event"] for line in service.log()].count("ready") == 2)


def test_damage_that_hides_a_link_does_not_cost_the_linked_file(tmp_path):
    data = raw.write_exchange(tmp_path / "data.h5")
    with h5py.File(holder := tmp_path / "holder.h5", "w") as file:
        file["aaa/x"] = 1
        file["exchange"] = h5py.ExternalLink("data.h5", "exchange")
        header = h5py.h5o.get_info(file["aaa/x"].id).addr
    holder.write_bytes(bits.flipped(holder.read_bytes(), header, 3))
    before = data.read_bytes()
    assert "damaged" in tactus("replay", holder, "-o", data, "--devices", "cpu", status=1).stderr
    assert data.read_bytes() == before
