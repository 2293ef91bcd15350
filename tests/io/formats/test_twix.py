"""Siemens twix files of a known object: their layouts, their habits, and what can befall them."""
import struct
from xml.etree import ElementTree

import h5py
import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation

import mri_scan
import twix_files as twix
from mri_scan import BODY, COILS, FOV_MM, N, PIXELS, blob, error, measure, truth
from raw_files import read_images, tactus
from service import DEVICES

LINES = ["VB", "VE", "XA30", "XA61"]
PATIENT = {"tPatientName": "Müller^Jörg", "PatientID": "A<7&4711", "PatientBirthDay": "19640229", "lPatientSex": 2,
           "tStudyDescription": "Herz", "StudyInstanceUID": "1.2.3.4711",
           "tFrameOfReference": "1.3.12.2.1107.5.2.19.45385.1.20210622151635693.0.0.0"}
PULSEQ = {"tSequenceFileName": r"%CustomerSeq%\pulseq"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def samples(k, body=BODY):
    """The read direction is -x and the phase direction +y, along which the signal has exp(+2πi k·x)."""
    return measure(k.real - 1j * k.imag, body).data


def lines(body=BODY, numbers=range(N), centre_line=N // 2, spacing=1, start=0, flags=0, **fields):
    """A line every 5 ms."""
    return [twix.readout(samples(PIXELS / 2 + 1j * spacing * (number - centre_line), body),
                         flags | twix.LAST_IN_SLICE * (number == numbers[-1]), line=number, centre_line=centre_line,
                         stamp=4_000_000 + start + 2 * place, **fields) for place, number in enumerate(numbers)]


def movie(frames=3):
    return [one for frame in range(frames) for one in lines(BODY * (1 + frame), repetition=frame, start=100 * frame)]


def stored(content, name="scan.dat"):
    with open(name, "wb") as file:
        file.write(content)
    return name


def write(records, line="VE", name="scan.dat", **options):
    return stored(twix.file_bytes(records, N, FOV_MM, line, **options), name)


def replay(path, *words, status=0):
    return tactus("replay", path, "-o", "out.h5", "--devices", DEVICES, *words, status=status)


def images():
    """Turns transverse images so that their rows run along +x and their columns along +y, by their headers."""
    found, heads = read_images("out.h5").reshape(-1, N, N), np.atleast_1d(read_images("out.h5", "header"))
    for axis, signs in ((2, heads["read_dir"][:, 0]), (1, heads["phase_dir"][:, 1])):
        assert np.allclose(abs(signs), 1) and np.ptp(signs) < 1e-6
        found = found if signs[0] > 0 else np.roll(np.flip(found, axis), 1, axis)
    return found


def converted(path, *words):
    """Returns the XML's root, the readouts and the waveforms."""
    tactus("convert", path, "-o", "raw.h5", *words)
    with h5py.File("raw.h5") as file:
        scan = file["dataset"]
        return ElementTree.fromstring(scan["xml"][0]), scan["data"][:], scan["waveforms"][:] if len(scan) > 2 else []


def bits(records):
    return [record["data"].tobytes() for record in records]


def noise(count=8, channels=COILS, seed=1):
    values = np.random.default_rng(seed).normal(size=(count, channels, 64, 2)) @ [1, 1j]
    return [twix.readout(one, twix.NOISE) for one in values]


@pytest.mark.parametrize("line", LINES)
def test_the_object_lies_where_it_is_and_the_patient_reaches_dicom(line):
    replay(write(lines(position=(3, -4, 50)), line, "any name.bin", derived=PATIENT), "-o", "out.dcm")
    assert error(images()[0], truth()) < 0.01
    head = read_images("out.h5", "header")
    assert list(head["position"]) == [3, -4, 50] and list(head["field_of_view"]) == [FOV_MM, FOV_MM, 6]
    assert list(head["patient_table_position"]) == [0, 0, -1250]
    dicom = pydicom.dcmread("out.dcm")
    assert [str(dicom.get(name)) for name in ("PatientName PatientID PatientBirthDate PatientSex StudyDate "
                                              "StudyInstanceUID PatientPosition").split()] == [
        "Müller^Jörg", "A<7&4711", "19640229", "M", "20210622", "1.2.3.4711", "HFS"]


def test_an_oblique_slice_has_the_directions_of_its_quaternion():
    rotation = Rotation.from_euler("xyz", [20, -35, 70], degrees=True)
    _, rows, _ = converted(write(lines(quaternion=np.roll(rotation.as_quat(), 1))))
    found = np.stack([rows["head"][name][0] for name in ("phase_dir", "read_dir", "slice_dir")], 1)
    assert np.allclose(found, rotation.as_matrix(), atol=1e-6)


@pytest.mark.parametrize("line", ["VB", "VE"])
def test_convert_keeps_every_sample_counter_and_stamp(line):
    random = np.random.default_rng(3)
    records = [twix.readout(np.frombuffer(random.bytes(8 * 3 * count), "<c8").reshape(3, count), twix.OTHER_GAIN,
                            stamp=90 + count, trigger=count, discard=(1, 2), centre=4,
                            **dict(zip(twix.COUNTERS, range(count, count + 9)))) for count in (7, 40_000, 33, 6)]
    # The packet leaves the next samples misaligned.
    _, rows, _ = converted(write([*records[:2], twix.packet("Other", b"odd"), *records[2:]], line))
    assert bits(rows) == bits(records)
    for head, record in zip(rows["head"], records):
        assert [head["idx"][name] for name in "kspace_encode_step_1 average slice kspace_encode_step_2 contrast phase "
                "repetition set segment".split()] == [record[name] for name in twix.COUNTERS]
        assert (head["flags"], head["acquisition_time_stamp"], head["physiology_time_stamp"][0], head["discard_pre"],
                head["discard_post"], head["center_sample"], head["sample_time_us"]) == (
            0, record["stamp"], record["trigger"], 1, 2, 4, 5)


def test_frames_have_their_times_and_no_trigger_without_a_signal():
    records = movie()
    for record in records:
        record["trigger"] = 10_000_000 if record["repetition"] == 0 else 40
    replay(write(records))
    metas = [{meta[0].text: meta[1].text for meta in ElementTree.fromstring(text)}
             for text in read_images("out.h5", "attributes")]
    assert [float(meta["FrameStart"]) for meta in metas] == [0, 250, 500]
    assert [float(meta.get("TriggerTime", -1)) for meta in metas] == [-1, 100, 100]


def test_phase_oversampling_and_lines_that_count_from_the_first_of_partial_fourier():
    wide = BODY + blob(0, 21, 2)  # This would fold into the image.
    replay(write(lines(wide, range(42), 18, 2 / 3), protocol={"sKSpace.lPhaseEncodingLines": 48},
                 derived={"phaseOversampling": 0.5, "iNoOfFourierLines": 42}))
    assert error(images()[0], truth()) < 0.03


@pytest.mark.parametrize("mode, name", [(2, "embedded"), (4, "separate")])
def test_reference_lines_unfold_the_image_as_they_do_in_ismrmrd(mode, name):
    records = lines(numbers=range(9, 24, 1 + (mode == 2)), flags=twix.REFERENCE) + lines(numbers=range(0, N, 2))
    replay(write(records, protocol={"sPat.lAccelFactPE": 2, "sPat.ucRefScanMode": mode}))
    found = read_images("out.h5")
    assert error(images()[0], truth()) < 0.12
    xml = mri_scan.header("cartesian").replace(
        "</encoding>", f"<parallelImaging><calibrationMode>{name}</calibrationMode></parallelImaging></encoding>")
    replay(mri_scan.write("scan.h5", xml, [
        mri_scan.Readout(one["data"], PIXELS, {"kspace_encode_step_1": one["line"], "center_sample": N,
                                               "flags": mri_scan.CALIBRATION * bool(one["flags"] & twix.REFERENCE)})
        for one in records]))
    assert error(found, read_images("out.h5")) < 1e-4


def test_epi_is_regridded_and_freed_of_its_ghost():
    times = np.linspace(0, 340, 3401)
    area = np.cumsum(np.interp(times, [0, 120, 220, 340], [0, 1, 1, 0]))

    def area_at(numbers):
        return np.interp(10 + 5 * numbers, times, area) - area[-1] / 2

    kx = N * area_at(np.arange(2 * N) + 0.5 - 0.7) / (area_at(2 * N) - area_at(0))  # The gradient is late.

    def echo(number, is_reflected, flags=0):
        sign = -1 if is_reflected else 1
        return twix.readout(samples(sign * kx + 1j * (number - N // 2)) * np.exp(0.3j * sign),
                            flags | twix.REFLECT * is_reflected, line=number, segment=is_reflected, centre_line=N // 2)

    records = [echo(N // 2, place != 1, twix.PHASE_CORRECTION | twix.FEEDBACK) for place in range(3)]
    records += [echo(number, number % 2) for number in range(N)]
    timing = {"alRegridRampupTime": 120, "alRegridFlattopTime": 100, "alRegridRampdownTime": 120,
              "alRegridDelaySamplesTime": 10, "aflRegridADCDuration": 320}
    replay(write(records, derived={"alRegridMode": 2, **timing}))
    assert error(images()[0], truth()) < 0.02
    assert "sinusoidal" in replay(write(records, derived={"alRegridMode": 4, **timing}), status=1)


def test_spokes_need_their_order():
    spokes = [twix.readout(samples(one.k), line=number) for number, one in enumerate(mri_scan.spokes())]
    path = write(spokes, protocol={"sKSpace.ucTrajectory": 2}, derived={"iNoOfFourierLines": len(spokes)})
    assert "spoke_order" in replay(path, status=1)
    replay(path, "--set", "spoke_order=golden", "--protocol", "gridding")
    assert error(images()[0], truth()) < 0.1


def test_a_turn_has_the_radial_views_and_another_count_is_refused():
    spokes = [twix.readout(samples(PIXELS / 2 * np.exp(2j * np.pi * number / 55)), line=number) for number in range(55)]
    spokes[-1]["flags"] = twix.LAST_IN_SLICE
    turns = ["--set", "spoke_order=turns", "--protocol", "gridding"]

    def with_views(views):
        return write(spokes[:9] + spokes[10:], protocol={"sKSpace.ucTrajectory": 2, "sKSpace.lRadialViews": views})

    replay(with_views(55), *turns)
    assert error(images()[0], truth()) < 0.1
    for views in (0, 11, 56, 128):
        said = replay(with_views(views), *turns, status=1)
        assert "has 55 spokes" in said and "spokes_per_frame" in said
    replay("scan.dat", *turns, "--set", "spokes_per_frame=55")
    assert error(images()[0], truth()) < 0.1


@pytest.mark.parametrize("protocol", [{"ucSequenceType": 16}, {"ucSequenceType": 32},
                                      {"tSequenceFileName": r"%SiemensSeq%\svs_se"}])
def test_spectroscopy_is_converted_but_not_reconstructed(protocol):
    path = write(lines(), protocol=protocol)
    assert bits(converted(path, "--strip-patient-data")[1]) == bits(lines())
    for scan in (path, "raw.h5"):
        assert "spectroscopy" in replay(scan, status=1)


@pytest.mark.parametrize("acquired, stated, tilt", [
    ([0, 2, 4, 1, 3], (-1,), 0), ([1, 3, 0, 2, 4], (1, 3, 0, 2, 4, -1), 0), ([0, 2, 4, 1, 3], (0, 1, 2, 3, 4), 0),
    ([4, 3, 2, 1, 0], (4, 3, 2, 1, 0), 0), ([0, 2, 4, 1, 3], (0, 2, 4, 1, 3), 10)])
def test_slices_come_in_anatomical_order(acquired, stated, tilt):
    def quaternion(place):
        return np.roll(Rotation.from_euler("zx", [90, tilt * place], degrees=True).as_quat(), 1)

    slices = [lines(BODY * (1 + place), slice=counter, position=(0, 0, 8 * place), quaternion=quaternion(place))
              for counter, place in enumerate(acquired)]
    content = twix.file_bytes([one for group in zip(*slices) for one in group], N, FOV_MM,
                              protocol={"sSliceArray.lSize": 5}, derived={"chronSliceIndices": stated})
    replay(stored(content), "-o", "out.npy")
    heads = read_images("out.h5", "header")
    assert list(heads["slice"]) == acquired and list(heads["position"][:, 2]) == [8 * place for place in acquired]
    levels = np.load("out.npy").reshape(5, -1).mean(axis=1)
    assert np.allclose(levels / levels[0], [1, 2, 3, 4, 5], rtol=0.01)


def test_simultaneous_slices_and_unannounced_partitions_are_refused():
    assert "multiband" in replay(write(lines(), protocol={"sSliceAcceleration.lMultiBandFactor": 2}), status=1)
    volume = [{**one, "partition": partition} for one in lines() for partition in range(2)]
    assert "3D" in replay(write(volume), status=1)


@pytest.mark.parametrize("states_lengths", [True, False])
def test_the_last_measurement_is_the_scan_and_an_earlier_one_gives_the_noise_of_its_coils(states_lengths):
    def measurement(records, name, elements):
        return twix.measurement(records, N, FOV_MM, protocol={"tProtocolName": name, **twix.coils(elements)})

    measured, scan = noise(channels=5), lines()
    path = stored(twix.with_directory(
        measurement(noise(seed=2), "Older", "ABCD"), measurement(measured + lines(), "AdjCoilSens", "DXABC"),
        measurement(noise(seed=3), "Others", "EFGH"), measurement(scan, "gre", "ABCD"), states_lengths=states_lengths))
    _, rows, _ = converted(path)
    assert bits(rows) == [one["data"][[2, 3, 4, 0]].tobytes() for one in measured] + bits(scan)
    assert list(rows["head"]["flags"][:9]) == [mri_scan.NOISE] * 8 + [0]
    said = replay(path)
    assert '"AdjCoilSens", gives only its noise' in said and '"Others", is skipped' in said and len(images()) == 1


def test_noise_comes_from_another_twix_file():
    measured, scan = noise(), lines()
    write(measured, "VB", "noise.dat", protocol=twix.coils("BACD", "VB"))
    _, rows, _ = converted(write(scan, "VB", protocol=twix.coils("ABCD", "VB")), "--noise", "noise.dat")
    assert bits(rows) == [one["data"][[1, 0, 2, 3]].tobytes() for one in measured] + bits(scan)
    assert rows["head"]["sample_time_us"][0] == pytest.approx(1e6 / 130 / 64)


@pytest.mark.parametrize("line", LINES)
def test_physiology_becomes_waveforms_among_the_readouts(line):
    random = np.random.default_rng(4)
    signals = {number: (random.integers(0, 4096, count), np.arange(count) == 3 * (number in (0, 5)) - (number % 5 > 0))
               for number, count in ((0, 40), (1, 40), (4, 20), (5, 5))}
    scan = lines()
    path = write([twix.physiology(line, 3_999_000, signals, "PMULearnPhase"), *scan[:9], twix.packet("Other", bytes(9)),
                  twix.physiology(line, 4_000_010, signals), *scan[9:]], line)
    _, rows, waveforms = converted(path)
    heads = waveforms["head"]
    assert bits(rows) == bits(scan) and list(heads["waveform_id"]) == [5, 6, 7, 0, 1, 2]
    assert list(heads["time_stamp"]) == [3_999_000] * 3 + [4_000_010] * 3
    assert list(heads["sample_time_us"][3:]) == [2500, 5000, 20000]
    for waveform, numbers in zip(waveforms[3:], ([0, 1], [4], [5])):
        channels = waveform["data"].reshape(waveform["head"]["channels"], -1)
        values = channels.view("<f4") if line == "XA61" else channels
        assert all(np.array_equal(found, signals[number][0]) for found, number in zip(values, numbers))
        assert np.array_equal(channels[-1] != 0, signals[numbers[0]][1])
    with h5py.File("raw.h5") as file:
        assert list(file["recording/order"]["id"][2:14]) == [1026] * 3 + [1008] * 5 + [1026] * 3 + [1008]
    replay(path)
    assert error(images()[0], truth()) < 0.01


def test_stripping_leaves_nothing_of_the_patient_and_the_same_image():
    path = write([twix.physiology("VE", 1, {0: ([7] * 40, [0] * 40)}), *lines()], derived=PATIENT,
                 protocol={"tProtocolName": "for Mr X", **twix.coils("ABCD")})
    secrets = [b"ller^J", b"4711", b"1964", b"Herz", b"20210622", b"2021-06", b"45385", b"Mr X"]
    for words, is_kept in (((), True), (("--strip-patient-data",), False)):
        root, rows, waveforms = converted(path, *words)
        assert [secret in ElementTree.tostring(root) for secret in secrets] == [is_kept] * len(secrets)
        assert {*rows["head"]["measurement_uid"], *waveforms["head"]["measurement_uid"]} == {twix.UID * is_kept}
    replay("raw.h5")
    assert error(images()[0], truth()) < 0.01


def test_a_blanked_patient_is_no_patient():
    root, _, _ = converted(write(lines(), derived=dict.fromkeys(["tPatientName", "PatientID"], "xxxxxx")))
    assert root.find("{*}subjectInformation") is None


@pytest.mark.parametrize("protocol, derived, centre_line", [
    (PULSEQ, {"iNoOfFourierLines": 1}, 0), (PULSEQ, {}, 0), ({**PULSEQ, "sKSpace.lBaseResolution": 8}, {}, N // 2),
    ({"sWipMemBlock.tFree": "gre.seq"}, {"iNoOfFourierLines": 1}, 0)])
def test_a_pulseq_scan_with_a_dummy_header_needs_its_sequence_even_when_converted(protocol, derived, centre_line):
    records = [{**one, "centre_line": centre_line} for one in lines()]
    path = write(records, protocol=protocol, derived=derived)
    assert bits(converted(path, "--strip-patient-data")[1]) == bits(records)
    for scan in (path, "raw.h5"):
        assert "--trajectory FILE.seq" in replay(scan, status=1)


@pytest.mark.parametrize("protocol, flagged", [(PULSEQ, range(N // 2, N)), ({}, range(1, N))])
def test_flags_that_end_a_slice_at_many_lines_are_not_believed(protocol, flagged):
    replay(write([{**one, "flags": twix.LAST_IN_SLICE * (one["line"] in flagged), "slice": plane}
                  for one in movie(2) for plane in range(2)], protocol=protocol))
    assert [error(image, truth()) < 0.01 for image in images()] == [True] * 4


@pytest.mark.parametrize("flagged", [range(3, N, 4), range(N - 4, N)], ids=["last shot", "each shot"])
@pytest.mark.parametrize("counts_frames", [True, False])
def test_a_flag_does_not_end_an_image_that_goes_on_with_new_lines(flagged, counts_frames):
    shots = [number for shot in range(4) for number in range(shot, N, 4)]
    replay(write([{**one, "flags": twix.LAST_IN_SLICE * (one["line"] in flagged), "slice": plane}
                  for frame in range(2) for one in lines(numbers=shots, repetition=frame * counts_frames)
                  for plane in range(2)]))
    assert [error(image, truth()) < 0.01 for image in images()] == [True] * 4


@pytest.mark.parametrize("settings", [["spoke_order=golden"], ["spoke_order=turns", "spoke_turns=3"]])
def test_spokes_that_are_called_lines_keep_their_frames_in_a_copy_and_on_the_service(serve, settings):
    """Only flags mark the frames, and the line counter runs on."""
    numbers = np.arange(3 * N)
    angles = np.pi * (numbers * (5 ** 0.5 - 1) / 2 if len(settings) == 1 else (numbers % N + numbers // N / 3) / N)
    bodies = [BODY, blob(3, 0, 8), blob(-4, 4, 6)]
    path = write([twix.readout(samples(PIXELS / 2 * np.exp(1j * angle), bodies[number // N]),
                               twix.LAST_IN_SLICE * (number % N == N - 1), line=number)
                  for number, angle in enumerate(angles)])
    words = [word for setting in [*settings, "overrun=wait"] for word in ("--set", setting)]
    words += ["--protocol", "gridding", "--set", "window_frames=1"]
    replay(path, *words)
    assert [error(image, truth(body)) < 0.2 for image, body in zip(images(), bodies)] == [True] * 3
    wanted, service = read_images("out.h5"), serve()
    for copy, options in (("raw.h5", []), ("raw.mrd", ["--strip-patient-data"])):
        tactus("convert", path, "-o", copy, *options)
        replay(copy, *words)
        assert np.array_equal(read_images("out.h5"), wanted)
    for scan in (path, "raw.h5"):
        tactus("send", scan, "--to", service.ingest, *words, "-o", "sent.h5")
        assert np.array_equal(read_images("sent.h5"), wanted)


def test_a_copy_of_lines_ignores_their_early_flags_too():
    path = write([{**one, "flags": twix.LAST_IN_SLICE * (one["line"] % 8 == 7)} for one in lines() + lines()])
    for options in ([], ["--strip-patient-data"]):
        converted(path, *options)
        replay("raw.h5")
        assert [error(image, truth()) < 0.01 for image in images()] == [True] * 2


def test_flags_alone_end_frames_that_are_interleaved_in_time():
    records = [one for frame in range(6) for one in lines(numbers=range(frame % 2, N, 2))]
    replay(write(records, protocol={"sPat.lAccelFactPE": 2, "sPat.ucRefScanMode": 32}))
    assert len(images()) == 6 and error(images()[-1], truth()) < 0.12


def test_a_reference_scan_may_follow_the_first_image_of_its_slice():
    protocol = {"sPat.lAccelFactPE": 2, "sPat.ucRefScanMode": 4}
    folded = [one for plane in range(2) for one in lines(numbers=range(0, N, 2), slice=plane)]
    folded[-1]["flags"] |= twix.LAST_IN_MEASUREMENT
    references = [one for plane in range(2) for one in lines(numbers=range(9, 24), flags=twix.REFERENCE, slice=plane)]
    replay(write(folded + references, protocol=protocol))
    assert [error(image, truth()) < 0.12 for image in images()] == [True] * 2
    later = [{**one, "repetition": 1} for one in folded]
    assert "reference before the images" in replay(write(folded + later + references, protocol=protocol), status=1)


def test_two_gains_without_their_factors_are_refused():
    records = [{**one, "flags": one["flags"] | twix.OTHER_GAIN * (12 <= one["line"] < 20)} for one in lines()]
    for derived in ({}, {"CoilSelects": [[2, 0]] * (COILS - 1)}):
        assert "two receiver gains" in replay(write(records, derived=derived), status=1)


@pytest.mark.parametrize("line, name, before", [("VB", "axRawDataCorrectionFactor", []),
                                                ("VE", "CoilSelects", ['"H1"', 2.3])])
@pytest.mark.parametrize("flagged", [range(12, 20), range(0, 16), range(N)])
def test_lines_of_another_gain_are_evened_out(line, name, before, flagged):
    factors = np.array([2, 2 + 0.4j, 1.9 - 0.2j, 2.1j])
    records = [{**one, "data": (one["data"] / factors[:, None]).astype("<c8"), "flags": one["flags"] | twix.OTHER_GAIN}
               if one["line"] in flagged else one for one in lines()]
    table = [[*before, factor.real or "", factor.imag or ""] for factor in factors]
    _, rows, _ = converted(write(records, line, derived={name: table}))
    wanted = np.array([one["data"] for one in lines()]) / (factors[:, None] if 0 in flagged else 1)
    assert np.allclose(np.stack(rows["data"]).view("<c8").reshape(wanted.shape), wanted, rtol=1e-5, atol=1e-9)
    assert len(flagged) < N or bits(rows) == bits(records)


@pytest.mark.parametrize("line", ["VB", "VE"])
@pytest.mark.parametrize("is_padded", [False, True])
def test_a_truncated_file_gives_its_whole_frames(line, is_padded):
    whole = twix.file_bytes(movie(), N, FOV_MM, line)
    stored(whole[:-20_000].ljust(len(whole) * is_padded, b"\0"))
    assert "cut off" in replay("scan.dat") and len(images()) == 2
    assert "cut off" in tactus("convert", "scan.dat", "-o", "raw.h5")
    assert "cut off" in replay("raw.h5") and len(images()) == 2
    for length in (40, 300, 10_300, 30_000):
        assert "truncated" in replay(stored(whole[:length]), status=1)


def test_a_measurement_of_its_stated_length_needs_no_last_record():
    assert "cut off" not in replay(write([{**one, "flags": 0} for one in lines()], ends=False))
    assert error(images()[0], truth()) < 0.01


@pytest.mark.parametrize("damage", [bytes(192), b"\xff" * 192, b"\x42" * 192,
                                    twix.record_bytes(twix.readout(np.zeros((9, 60_000))), False)[:192]],
                         ids=["zeros", "ones", "channels", "length"])
def test_damage_in_the_middle_is_an_error_that_tells_how_to_save_the_rest(damage):
    records = movie()
    whole = twix.file_bytes(records, N, FOV_MM)
    at = whole.index(twix.record_bytes(records[N + 5], False))
    broken = whole[:at] + damage + whole[at + len(damage):]
    assert f"head -c {at}" in replay(stored(broken), status=1)
    replay(stored(broken[:at]))
    assert len(images()) == 1


def test_a_header_beyond_the_limit_is_refused():
    whole = twix.file_bytes(lines(), N, FOV_MM, "VB")
    assert "limit of 16 MiB" in replay(stored(struct.pack("<I", 17 << 20) + whole[4:]), status=1)


def test_send_and_batch_give_the_images_of_replay(serve):
    records = [twix.physiology("VE", 1, {0: ([7] * 40, [0] * 40)}), *movie()]
    whole = twix.with_directory(*(twix.measurement(part, N, FOV_MM) for part in (noise(), records)))
    replay(stored(whole))
    wanted, service = read_images("out.h5"), serve()
    tactus("batch", "scan.dat", "-o", "batch", "--local", "--", "replay", "{}", "-o", "{out}/out.h5",
           "--devices", "cpu")
    assert np.allclose(read_images("batch/scan/out.h5"), wanted, atol=1e-4 * wanted.max())
    for content, frames in ((whole, 3), (whole[:-20_000], 2)):
        tactus("send", stored(content), "--to", service.ingest, "--set", "overrun=wait", "-o", "sent.h5")
        assert np.array_equal(read_images("sent.h5"), wanted[:frames])
