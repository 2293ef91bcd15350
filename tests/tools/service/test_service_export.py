"""The service's queue for a PACS."""
import json
import signal

import numpy as np
import pydicom
import pytest

import tomo_scan
import wire
from api import Described, ended
from pacs import NAME, PATIENT_ID, STUDY_UID, MockPacs, destination, received, storescp, subject, write_run
from service import DEVICES, free_ports, tactus, wait_for
from tomo_scan import FLAGS, request
from wire import CLOSE, Dealer, closing_texts

FRAMES = wire.xray_frames(3)


def opening(patient_id=PATIENT_ID):
    return [wire.configuration("fluoro", name=NAME, overrun="wait"), wire.header(subject(patient_id))]


def scan(service, patient_id=PATIENT_ID, frames=FRAMES):
    with Dealer(service) as client:
        return client.scan([*opening(patient_id), *frames, CLOSE])


def await_states(service, *states):
    """Of all deliveries, oldest first. Returns the exports."""
    def reached():
        exports = service.api("exports")
        now = [delivery["state"] for kept in exports for delivery in kept["deliveries"]]
        return now == list(states) and not any(kept["open"] for kept in exports) and [exports]
    return wait_for(reached)[0]


def alarms(service):
    return [alarm["text"] for alarm in service.api("alarms") if alarm["kind"] == "export"]


def assert_discreet(service):
    told = service.log_file.read_text() + str(service.metrics()) + str(alarms(service))
    assert PATIENT_ID not in told and "ller^Zo" not in told


def assert_filed_with_its_study(image):
    assert (image.PatientName, image.PatientID, image.PatientBirthDate) == (NAME, PATIENT_ID, "19500301")
    assert (image.StudyInstanceUID, image.StudyDate, image.StudyTime) == (STUDY_UID, "20240301", "101500.25")
    assert image.AccessionNumber == "A<&>17"


@pytest.mark.parametrize("protocol", ["fluoro", "dsa", "xray-correct"])
def test_a_streamed_run_reaches_the_pacs_as_replay_writes_it(serve, tmp_path, protocol):
    run = write_run(tmp_path / "run.dcm", frames=8)
    tactus("replay", run, "--protocol", protocol, "-o", tmp_path / "offline.dcm", "--devices", DEVICES)
    with storescp(tmp_path / "pacs") as port:
        service = serve("--record", tmp_path / "records", config=destination("archive", port, "scans"))
        said = tactus("send", run, "--protocol", protocol, "--to", service.ingest, "--set", "overrun=wait").stderr
        assert "queued for archive" in said
        await_states(service, "sent")
    (image,), offline = received(tmp_path / "pacs"), pydicom.dcmread(tmp_path / "offline.dcm")
    assert_filed_with_its_study(image)
    assert np.array_equal(image.pixel_array, offline.pixel_array)
    assert {part.keyword for part in offline if image.get(part.tag) != part} <= {
        "SOPInstanceUID", "SeriesInstanceUID", "ContentDate", "ContentTime", "InstanceCreationDate",
        "InstanceCreationTime"}
    assert service.metrics()['exported_files_total{destination="archive"}'] == 1 and not alarms(service)
    assert_discreet(service)

    recording, = (tmp_path / "records").iterdir()
    tactus("convert", recording, "-o", tmp_path / "kept.h5")
    for source in (recording, tmp_path / "kept.h5"):
        tactus("replay", source, "-o", tmp_path / "again.dcm", "--devices", DEVICES)
        assert_filed_with_its_study(pydicom.dcmread(tmp_path / "again.dcm"))
    for words_of_convert in ([recording, "--strip-patient-data"], [run]):
        tactus("convert", *words_of_convert, "-o", tmp_path / "shared.mrd")
        assert not any(word in (tmp_path / "shared.mrd").read_bytes()
                       for word in (PATIENT_ID.encode(), STUDY_UID.encode(), b"1950", b"Base64"))


def test_an_mri_scan_is_sent(serve, heart, tmp_path):
    xml = heart.xml.replace("<experimentalConditions>", subject()[15:-16] + "<experimentalConditions>")
    with MockPacs() as pacs:
        service = serve(config=destination("archive", pacs.port, "scans"))
        with Dealer(service) as client:
            sent = client.scan([heart.start()[0], wire.header(xml) + heart.noise, *heart.readouts, CLOSE])
        await_states(service, "sent")
    image, = pacs.images
    assert (image.Modality, image.PatientID, image.NumberOfFrames) == ("MR", PATIENT_ID, len(sent))
    slope = image.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence[0].RescaleSlope
    assert np.abs(np.frombuffer(image.PixelData, "<u2") * slope - sent.ravel()).max() <= slope


def test_nothing_is_sent_unless_asked_and_a_resend_keeps_its_uids(serve):
    plain = serve()
    scan(plain)
    assert plain.api("exports") == [] and not (plain.folder / "exports").exists()
    with MockPacs() as pacs:
        service = serve(config=destination("archive", pacs.port))
        api = Described(service)
        pixels = scan(service)
        kept, = await_states(service)
        for more, status in [({"host": "127.0.0.1"}, 400), ({"port": pacs.port}, 400), ({"job": kept["id"]}, 400),
                             ({"destination": f"127.0.0.1:{pacs.port}"}, 404), ({"scan": 2}, 404)]:
            body = {"destination": "archive", "scan": 1, **more}
            assert service.request("POST", "/api/v1/exports", body)[0] == status
        assert not pacs.titles
        assert api("destinations/archive/echo", "POST")["answers"]
        api("exports", "POST", {"destination": "archive", "scan": 1})
        await_states(service, "sent")
        service.stop()
        service.start()
        assert api("exports", "POST", {"destination": "archive", "scan": 1})["id"] == kept["id"]
        await_states(service, "sent")
    assert len(pacs.images) == 2 and pacs.images[0] == pacs.images[1]
    assert pacs.images[0].PixelData == pixels.tobytes()
    assert api("overview")["exports"] == api("exports") == [api("exports/" + kept["id"])]
    api("exports/" + kept["id"], "DELETE")
    assert [file.name for file in (service.folder / "exports").iterdir()] == ["lock"]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_queue_outlasts_a_restart_and_a_pacs_that_is_down(serve, tmp_path, how):
    port, = free_ports(1)
    service = serve(config=destination("archive", port, "scans"))
    first = scan(service, "first")
    assert "cannot be reached" in wait_for(lambda: service.api("destinations")[0]["error"])
    assert service.metrics()['export_stalled{destination="archive"}'] == 1 and len(alarms(service)) == 1
    assert "archive: 1 waiting" in tactus("status", "--server", service.url).stdout
    with Dealer(service) as client:
        client.send([*opening("running"), *FRAMES])
        running = np.array([client.receive().pixels for _ in FRAMES])
        source = service.folder / "exports" / (service.api("exports")[1]["id"] + ".mrd")
        wait_for(lambda: source.exists() and source.read_bytes().endswith(running[-1].tobytes()))
        last = scan(service, "last")
        service.stop(how)
    service.start()
    wait_for(lambda: service.api("destinations")[0]["error"])
    with storescp(tmp_path / "pacs", port=port):
        exports = await_states(service, "sent", "sent", "sent")
    images = received(tmp_path / "pacs")
    assert sorted((image.PatientID, image.PixelData) for image in images) == [
        ("first", first.tobytes()), ("last", last.tobytes()), ("running", running.tobytes())]
    assert [bool(kept["note"]) for kept in exports] == [False, True, False]
    wait_for(lambda: service.api("destinations")[0]["error"] is None)


def test_a_pacs_that_hangs_holds_up_neither_another_nor_the_end(serve):
    with MockPacs(lambda image: "hang") as slow, MockPacs() as quick:
        service = serve(config=destination("slow", slow.port, "scans", timeout_seconds=3600) +
                        destination("quick", quick.port, "scans"))
        scan(service)
        await_states(service, "waiting", "sent")
        wait_for(lambda: slow.images)
        assert service.stop() == 0
        slow.answer = lambda image: 0
        service.start()
        await_states(service, "sent", "sent")
    assert len(quick.images) == 1 and slow.images == 2 * quick.images


def test_a_refused_result_stays_and_blocks_no_other(serve):
    answers = {"refused": 0xC000, "aborted": "abort", "changed": 0xB000}
    with MockPacs(lambda image: answers.get(image.PatientID, 0)) as pacs:
        service = serve(config=destination("archive", pacs.port, "scans"))
        for patient_id in [*answers, "good"]:
            scan(service, patient_id)
        refused, _, changed, _ = await_states(service, "refused", "waiting", "sent", "sent")
        assert "C000" in refused["deliveries"][0]["text"] and PATIENT_ID in refused["deliveries"][0]["comment"]
        assert "B000" in changed["deliveries"][0]["text"]
        assert any("C000" in text for text in alarms(service))
        assert service.metrics()['exports{destination="archive",state="refused"}'] == 1
        assert_discreet(service)
        service.stop()
        answers.clear()
        service.start()
        await_states(service, "refused", "sent", "sent", "sent")
        assert any("held, refused" in text for text in alarms(service))
        service.api("exports", "POST", {"destination": "archive", "export": refused["id"]})
        await_states(service, *4 * ["sent"])
    assert len({image.SOPInstanceUID for image in pacs.images}) == 4


def test_a_scan_without_a_patient_is_held_back(serve):
    with MockPacs() as pacs:
        service = serve(config=destination("archive", pacs.port, "scans"))
        with Dealer(service) as client:
            assert "WARNING the scan is held back" in closing_texts(client.send([*opening(" "), *FRAMES, CLOSE]))
        await_states(service, "held")
        assert "no Patient ID" in wait_for(lambda: alarms(service))[0]
        Described(service)("exports", "POST", {"destination": "archive", "scan": 1}, status=409)
        assert not pacs.titles
        service.api("exports", "POST", {"destination": "archive", "scan": 1, "unidentified": True})
        await_states(service, "sent")
    assert pacs.images[0].PatientID == ""


def test_volumes_are_sent_with_their_patient(serve, tmp_path):
    views = write_run(tmp_path / "views.dcm", Rows=40, NumberOfFrames=tomo_scan.VIEWS, BitsStored=16, HighBit=15,
                      PixelData=(tomo_scan.COUNTS - tomo_scan.DARK).tobytes())
    (tmp_path / "g.json").write_text(json.dumps(tomo_scan.GEOMETRY))
    port, = free_ports(1)
    service = serve(config=destination("archive", port, "volumes"))
    api = Described(service)
    tactus("tomo", views, "--geometry", tmp_path / "g.json", *FLAGS, "--units", "hu", "-o", tmp_path / "ct.mha",
           "--server", service.url)
    assert api("jobs") == []  # the queue has its own copy
    configuration, *calibration = tomo_scan.start()
    with Dealer(service) as client:
        client.scan([configuration, wire.header(subject("streamed")), *calibration,
                     *tomo_scan.views(0, tomo_scan.VIEWS), CLOSE])
    await_states(service, "waiting", "waiting")
    api("jobs", "POST", request(api, header="nobody"), status=400)
    job = ended(api, "jobs/" + api("jobs", "POST", request(api))["id"])
    api("exports", "POST", {"destination": "archive", "job": job["id"]}, status=409)
    service.stop(signal.SIGKILL)
    with storescp(tmp_path / "pacs", port=port):
        service.start()
        await_states(service, "sent", "sent", "held")
    images = sorted(received(tmp_path / "pacs"), key=lambda image: (image.PatientID, image.InstanceNumber))
    assert [image.PatientID for image in images] == 24 * [PATIENT_ID] + 24 * ["streamed"]
    assert_filed_with_its_study(images[0])
    hu = [image.pixel_array * image.RescaleSlope + image.RescaleIntercept for image in images[:24]]
    assert np.abs(hu - tomo_scan.voxels((tmp_path / "ct.mha").read_bytes())).max() <= 0.5
    middle = images[24 + 12]
    assert middle.pixel_array[16, 16] * middle.RescaleSlope + middle.RescaleIntercept == pytest.approx(0.02, rel=0.1)


def test_only_what_no_destination_is_owed_makes_room(serve):
    frames = wire.xray_frames(3, side=384)
    with MockPacs() as pacs:
        service = serve(config="[limits]\nexport_mib = 2\n" + destination("archive", pacs.port, "scans"))
        for count in range(1, 4):
            scan(service, frames=frames)
            wait_for(lambda: len(pacs.images) == count and service.metrics()["export_unsent_bytes"] == 0)
        assert [kept["scan"] for kept in await_states(service, "sent", "sent")] == [2, 3]
        pacs.answer = lambda image: 0xA900
        scan(service, frames=frames)
        await_states(service, "sent", "refused")
        with Dealer(service) as client:
            assert "WARNING the scan is not whole" in closing_texts(client.send([*opening(), *2 * frames, CLOSE]))
        exports = await_states(service, "refused", "refused")
    assert "export_mib" in exports[1]["note"] and any("export_mib" in text for text in alarms(service))


def test_what_cannot_be_read_or_sent_after_a_restart_is_kept_and_told(serve):
    service = serve(config=destination("old", free_ports(1)[0], "scans"))
    scan(service)
    scan(service)
    damaged, waiting = await_states(service, "waiting", "waiting")
    service.stop()
    (service.folder / "exports" / (damaged["id"] + ".json")).write_text('{"name": "' + PATIENT_ID)
    with MockPacs() as pacs:
        (service.log_file.parent / "service.toml").write_text(destination("new", pacs.port, "scans"))
        service.start()
        assert any(text.endswith(": 2") for text in alarms(service)) and not pacs.titles
        for kept in (damaged, waiting):
            service.api("exports", "POST", {"destination": "new", "export": kept["id"], "unidentified": True})
        await_states(service, "waiting", "sent", "sent")
    assert_discreet(service)


@pytest.mark.parametrize("lines, words", [
    ('name = "a"', "host"), ('host = "localhost"', "name"), ('name = "a b"\nhost = "localhost"', "name"),
    ('name = "a"\nhost = "localhost:104"', "host"), ('name = "a"\nhost = "localhost"\ncalled_ae = ""', "AE title"),
    ('name = "a"\nhost = "localhost"\nautomatic = true', '"scans" or "volumes"'),
    ('name = "a"\nhost = "localhost"\n[[destination]]\nname = "a"\nhost = "localhost"', "of its own")])
def test_a_wrong_destination_is_refused(tmp_path, lines, words):
    (tmp_path / "service.toml").write_text("[[destination]]\n" + lines)
    said = tactus("serve", "--config", tmp_path / "service.toml", status=1).stderr
    assert "service.toml:" in said and words in said
