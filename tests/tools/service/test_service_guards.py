"""Bad input, limits and access."""
import contextlib
import json
import socket
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zmq

import wire
from service import PATIENCE_S, free_ports, tactus, wait_for
from wire import CLOSE, Dealer, Tcp


def bad_scans(heart):
    start, readout = heart.start(), heart.readouts[0]
    small, large = (wire.xray(np.ones((side, side))) for side in (32, 300))
    by_data = wire.configuration()
    return [([b"hello"], "unknown id"),
            ([wire.text("{", 2)], "no JSON object"),
            ([wire.text("[" * 50000, 2)], "no JSON object"),
            ([wire.text('{"protcol": "nlinv"}', 2)], "protcol"),
            ([wire.text("<gadgetronStreamConfiguration/>", 2), start[1]], "Gadgetron"),
            (heart.start("nlnv"), "nlinv"),
            (heart.start("../protocols/mine"), "plain name"),
            (heart.start(alfa=1), "alpha"),
            (heart.start(matrix=512), "limit of 128"),
            ([start[0], wire.header("<ismr")], "XML header is damaged"),
            ([start[0], readout], "before the XML header"),
            ([*start, wire.edited(readout, coils=65535, samples=65535)], "65535 coils, above the limit of 8"),
            ([*start, wire.edited(readout, coils=8, samples=65535)], "above the limit of 1 MiB"),
            ([*start, wire.edited(readout, flags=1 << 52)], "compressed"),
            ([struct.pack("<HI", 5, 1 << 31)], "above the limit"),
            ([*start, *heart.frames[0], small], "an image follows readouts"),
            ([*start, *heart.frames[0], wire.change(virtual_coils=2)], "virtual_coils cannot change"),
            ([start[0], small], "takes k-space"),
            ([small], "begins with a configuration"),
            ([wire.change(**{f"key{number}": 1 for number in range(600)})] * 2, "more than 1000 settings"),
            ([by_data, large], "above the limit of 256"),
            ([by_data, small, wire.xray(np.ones((16, 16)))], "follows ones of 32 x 32"),
            ([wire.configuration("fluoro", calibration="/no/such.h5"), small], "plain name"),
            ([wire.configuration(**{"detector.defect_map": "../service.toml"}), small], "plain name"),
            ([wire.configuration(calibration="absent"), small], "holds no calibration")]


@pytest.mark.parametrize("connect", [Dealer, Tcp])
def test_a_bad_message_ends_its_scan_alone_and_names_the_cause(serve, heart, connect):
    service = serve(config="[limits]\nmessage_mib = 1\ncoils = 8\nmri_matrix = 128\ndetector_matrix = 256")
    with Dealer(service) as bystander:
        bystander.send([*heart.start(), *heart.readouts[:50]])
        for messages, cause in bad_scans(heart):
            with connect(service) as client:
                assert cause in client.error(messages)
        assert np.allclose(bystander.scan([*heart.readouts[50:], CLOSE]), heart.images, atol=1e-4 * heart.images.max())


def test_a_dealer_hears_of_an_error_once_and_can_go_on(serve, heart):
    with Dealer(serve()) as client:
        images, error = client.send([*heart.start(), *heart.frames[0], heart.readouts[0][:400],
                                     wire.change(alpha=0.1), *heart.readouts, CLOSE]).until_close()
        assert len(images) == 1 and "cut short" in error
        assert len(client.scan(heart.whole())) == 8


@pytest.mark.parametrize("connect", [Dealer, Tcp])
def test_a_client_that_vanishes_frees_its_place(serve, heart, connect):
    service = serve(config="limits.scans = 1")
    with connect(service) as first, connect(service) as second:
        first.send([*heart.start(), *heart.frames[0]]).receive()
        assert "limit of 1 scans" in second.error(heart.start())
    assert "has gone" in wait_for(lambda: service.api("scans/1")["error"])
    with connect(service) as third:
        assert len(third.scan(heart.whole())) == 8


@pytest.mark.parametrize("connect", [Dealer, Tcp])
def test_limits_on_connections_and_silence(serve, heart, connect):
    with connect(service := serve(config="limits = {connections = 1, idle_seconds = 2}")) as first:
        first.send(heart.start())
        wait_for(lambda: service.api("scans"))
        with connect(service) as second:
            assert "limit of 1 connections" in second.error(heart.start()[:1] if connect is Dealer else [])
        assert "no message has come for 2 s" in first.error([])


def test_protocols_are_named_from_the_services_folder(serve, heart):
    service = serve()
    (service.folder / "protocols").mkdir(parents=True)
    (service.folder / "protocols" / "phase.toml").write_text(
        'version = 1\nextends = "nlinv"\nset = {output = "complex", overrun = "wait"}')
    with Dealer(service) as client:
        assert client.scan([wire.named("phase"), *heart.whole()[1:]]).dtype == "c8"
    assert service.api("scans/1")["settings"]["overrun"] == "wait"


def test_no_patient_data_reach_the_log_or_the_metrics(serve, heart):
    service = serve()
    subject = "<subjectInformation><patientName>Secret^Name</patientName></subjectInformation><encoding>"
    with Dealer(service) as client:
        client.error([wire.configuration(name="Secret"), wire.header(heart.xml.replace("<encoding>", subject)),
                      *heart.frames[0], b"??"])
    assert service.api("scans/1")["name"] == "Secret"
    metrics = service.request("GET", "/metrics")[1]
    assert service.stop() == 0
    assert "scan_failed" in [line["event"] for line in service.log()]
    assert b"Secret" not in metrics + service.log_file.read_bytes()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True, timeout=PATIENCE_S)


@pytest.mark.parametrize("flags, remedy", [(["--ingest", "tcp://*:5555"], "--keys"),
                                           (["--publish", "tcp://0.0.0.0:5556"], "--keys"),
                                           (["--http-address", "::"], "--keys"),
                                           (["--mrd-address", "0.0.0.0"], "--allow"),
                                           (["--igtl-address", "0.0.0.0", "--igtl-port", 18944], "--allow")])
def test_no_other_address_opens_without_its_guard(flags, remedy):
    assert remedy in tactus("serve", *flags, status=2).stderr


def test_with_keys_only_their_owners_get_in(serve, heart, tmp_path):
    tactus("keys", tmp_path / "keys", "--client", "scanner")
    file = tmp_path / "keys" / "clients" / "scanner.json"
    assert file.stat().st_mode & 0o077 == 0
    assert "exists" in tactus("keys", tmp_path / "keys", "--client", "scanner", status=1).stderr
    keys = json.loads(file.read_text())
    service = serve("--keys", tmp_path / "keys", token=keys["token"])

    def curve(public, secret):
        return {"curve_serverkey": keys["service_key"].encode(), "curve_publickey": public, "curve_secretkey": secret}

    with Dealer(service) as plain, Dealer(service, **curve(*zmq.curve_keypair())) as stranger:
        for refused in (plain, stranger):
            with contextlib.suppress(zmq.Again):  # It may have been refused already.
                refused.socket.send(b"".join(heart.start()), zmq.NOBLOCK)
        wait_for(lambda: "client_refused" in service.log_file.read_text())
        with Dealer(service, **curve(keys["public_key"].encode(), keys["secret_key"].encode())) as owner:
            assert len(owner.scan(heart.whole())) == 8
    assert len(service.api("scans")) == 1
    assert service.request("GET", "/api/v1/scans", headers={"Authorization": "Bearer wrong"})[0] == 401


@pytest.mark.parametrize("taken", ["--ingest", "--publish", "--mrd-port", "--http-port", "--igtl-port"])
def test_a_port_in_use_is_named(taken, tmp_path):
    ports = dict(zip(["--ingest", "--publish", "--mrd-port", "--http-port", "--igtl-port"], free_ports(5)))
    flags = [word for flag, port in ports.items()
             for word in (flag, port if "port" in flag else f"tcp://127.0.0.1:{port}")]
    with socket.create_server(("127.0.0.1", ports[taken]), reuse_port=True):
        message = tactus("serve", *flags, "--folder", tmp_path, "--devices", "cpu", status=1).stderr
    assert str(ports[taken]) in message and "in use" in message and taken in message


@pytest.mark.parametrize("content, cause", [("\n\nhttp_prot = 1", "s.toml:3: unknown key 'http_prot'"),
                                            ("[limits]\nscans = 0.5", "s.toml:2: expected a whole number"),
                                            ("ingest = ", "s.toml:1"),
                                            ("version = 2", "from 1 to 1"),
                                            ("[[warm_up]]\nprotocol = 'nlinv'", "needs a sample")])
def test_a_bad_configuration_file_names_its_line(content, cause, tmp_path):
    (tmp_path / "s.toml").write_text(content)
    assert cause in tactus("serve", "--config", tmp_path / "s.toml", status=1).stderr


def test_the_manual_has_the_keys_of_the_configuration():
    page = Path(__file__).parents[3] / "docs/configuration-keys.md"
    assert page.read_text() == tactus("manual", "configuration").stdout, f"run: tactus manual configuration > {page}"
