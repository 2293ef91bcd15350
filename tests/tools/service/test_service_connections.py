"""Clients that idle, stall, hurry or come back, beside others that are at work."""
import contextlib
import json
import re
import select
import socket
import struct
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import zmq

import wire
from service import PATIENCE_S, free_ports, tactus, wait_for
from wire import CLOSE, Dealer, Tcp

FRAME, = wire.xray_frames(1)
START = wire.configuration("xray-correct", overrun="wait")
SCAN = [START, FRAME, CLOSE]
# What a DEALER says first, by ZeroMQ's RFC 37.
GREETING = b"\xff" + bytes(8) + b"\x7f\3\1" + b"NULL".ljust(52, b"\0")
HANDSHAKE = GREETING + b"\4\x1c\5READY\x0bSocket-Type\0\0\0\6DEALER"


def port_of(endpoint):
    return int(endpoint.rpartition(":")[2])


def connect_to(port, data=b""):
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
    connection.sendall(data)
    return connection


def has_ended(connection):
    try:
        while connection.recv(1 << 16, socket.MSG_DONTWAIT):
            pass
    except BlockingIOError:
        return False
    except ConnectionResetError:
        pass
    return True


def ends(connection):
    connection.setblocking(False)
    return wait_for(lambda: has_ended(connection))


def scan_named(service, name):
    return next((scan for scan in service.api("scans") if scan["name"] == name), {})


@pytest.mark.parametrize("said", [b"", START + FRAME[:500], b"".join(SCAN)],
                         ids=["nothing", "a configuration and half a message", "a whole scan"])
def test_stalled_connections_make_room_and_a_scan_keeps_its_place(serve, said):
    service = serve(config="limits.connections = 3")
    with Tcp(service) as scanning, contextlib.ExitStack() as stalled:
        scanning.send([START, FRAME]).receive()
        for _ in range(2):
            client = stalled.enter_context(Tcp(service)).send([said])
            if said.endswith(FRAME + CLOSE):
                client.until_close()
        with Tcp(service) as new:
            assert len(new.scan(SCAN)) == 1
        assert len(scanning.scan([FRAME, CLOSE])) == 1


@pytest.mark.parametrize("port, start, drop", [("mrd_port", START + FRAME[:300], b"\0"),
                                               ("mrd_port", START, wire.text("still here")),
                                               ("http_port", b"POST /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\n"
                                                b"Content-Type: application/json\r\nContent-Length: 999999\r\n\r\n",
                                                b" ")], ids=["bytes", "texts", "a body"])
def test_a_trickle_keeps_no_place(serve, port, start, drop):
    service = serve(config="limits.connections = 1")
    with connect_to(getattr(service, port), start) as slow, contextlib.ExitStack() as others:
        with pytest.raises(ConnectionError):
            for step in range(1000):
                if step % 200 == 0:  # The first newcomer may be ahead of the trickle, and lose its place to that.
                    others.enter_context(connect_to(getattr(service, port)))
                slow.sendall(drop)
                time.sleep(0.01)


def test_a_viewer_gets_the_place_of_one_that_takes_nothing(serve):
    service = serve(config="limits.connections = 1")
    with connect_to(service.igtl_port) as idle, connect_to(service.igtl_port) as viewer, Tcp(service) as scanner:
        assert ends(idle)
        viewer.setblocking(False)

        def gets_an_image():
            scanner.scan(SCAN)
            with contextlib.suppress(BlockingIOError):
                return viewer.recv(14)

        assert b"IMAGE" in wait_for(gets_an_image)


def test_a_finished_dealer_makes_room_and_does_not_notice(serve):
    service = serve(config="limits.connections = 1")
    with Dealer(service, reconnect_ivl=-1) as first, Dealer(service, reconnect_ivl=-1) as second:
        for client in (first, second, first):
            assert len(client.scan(SCAN)) == 1


def test_a_dealer_that_has_only_configured_its_scan_is_told_when_it_is_pushed_out(serve):
    service = serve(config="limits.connections = 1")
    with Dealer(service) as first, Dealer(service) as second:
        first.send([START, wire.QUERY]).receive()
        assert len(second.scan(SCAN)) == 1
        assert "another needed its place" in first.error([])


def test_silent_connections_to_the_ingest_port_close_no_dealer(serve):
    service = serve(config="limits.connections = 1")
    with Dealer(service, reconnect_ivl=-1) as finished, contextlib.ExitStack() as silent:
        finished.scan(SCAN)
        oldest, *_ = [silent.enter_context(connect_to(port_of(service.ingest))) for _ in range(300)]
        assert ends(oldest)
        with Dealer(service) as new:
            assert len(new.scan(SCAN)) == len(finished.scan(SCAN)) == 1


def test_claimed_lengths_take_no_memory(serve):
    service = serve(config="limits.message_mib = 1024")

    def data_mib():
        return int(re.search(r"VmData:\s*(\d+)", Path(f"/proc/{service.process.pid}/status").read_text())[1]) >> 10

    stack = bytearray(wire.xray(np.zeros((1, 1)))[:208])
    struct.pack_into("<3H", stack, 18, 4096, 4096, 30)
    before = data_mib()
    with connect_to(service.mrd_port, stack + b"x"), connect_to(
            port_of(service.ingest), HANDSHAKE + struct.pack(">BQ", 2, 1000 << 20) + b"x") as dealer:
        assert dealer.recv(1)
        time.sleep(0.3)
        assert data_mib() - before < 900


def test_unfinished_messages_share_a_limit_of_memory(serve):
    service = serve(config="limits = {message_mib = 1, backlog_mib = 2}")
    large = wire.xray(np.zeros((700, 700)))
    with contextlib.ExitStack() as stalled:
        connections = [stalled.enter_context(connect_to(service.mrd_port, large[:-1])) for _ in range(3)]
        for connection in connections:
            connection.setblocking(False)
        wait_for(lambda: any(map(has_ended, connections)))
        with Tcp(service) as new:
            assert len(new.scan([START, large, CLOSE])) == 1


def test_a_fast_dealer_is_slowed_alone_beside_a_live_scan(serve):
    service = serve(config="limits.backlog_mib = 1")
    load = wire.text("x" * (1 << 19))
    with Dealer(service) as live, Dealer(service, sndhwm=1, sndbuf=1 << 16) as fast:
        live.send([wire.configuration("xray-correct", deadline_ms=60000), FRAME]).receive()
        # The service is held up with this scan while the next one comes.
        fast.send([wire.configuration("xray-correct", "held", overrun="wait", delay_ms=10000), FRAME, CLOSE, START])
        sent = 0
        while fast.socket.poll(200, zmq.POLLOUT):
            fast.send([load])
            sent += 1
            assert sent < 100
        assert isinstance(live.send([FRAME]).receive(), wire.Image)
        service.request("DELETE", f"/api/v1/scans/{wait_for(lambda: scan_named(service, 'held'))['id']}")
        fast.until_close()
        assert len(fast.scan([*[load] * 20, FRAME, CLOSE])) == 1 and len(live.scan([CLOSE])) == 0


def test_a_client_that_comes_back_under_its_routing_id_begins_afresh(serve):
    service = serve()
    with Dealer(service, routing_id=b"scanner", reconnect_ivl=-1) as first:
        first.send([wire.configuration(name="first"), FRAME]).receive()
        with Dealer(service, routing_id=b"scanner") as second:
            assert len(second.scan(SCAN)) == 1
        assert "has gone" in wait_for(lambda: scan_named(service, "first")["error"])


@pytest.mark.parametrize("endpoint, has_keys", [("ipc://{}/socket", False), ("ipc://@{}", False), ("tcp", True)])
def test_libzmq_is_understood_with_parts_and_heartbeats(serve, tmp_path, tmp_path_factory, endpoint, has_keys):
    flags, options = [], {}
    if has_keys:
        tactus("keys", tmp_path, "--client", "scanner")
        keys = json.loads((tmp_path / "clients/scanner.json").read_text())
        flags = ["--keys", tmp_path]
        options = {"curve_serverkey": keys["service_key"].encode(), "curve_publickey": keys["public_key"].encode(),
                   "curve_secretkey": keys["secret_key"].encode()}
    service = serve(*flags)
    if endpoint.startswith("ipc"):
        assert service.stop() == 0
        service.ingest = service.words[service.words.index("--ingest") + 1] = endpoint.format(
            tmp_path_factory.mktemp("ipc"))
        service.start()
    with Dealer(SimpleNamespace(ingest=service.ingest), heartbeat_ivl=1, heartbeat_timeout=60_000, **options) as client:
        first = client.scan(SCAN)
        client.socket.send_multipart([b"", *SCAN])
        assert np.array_equal(client.scan([]), first) and len(first) == 1


def test_a_second_service_leaves_the_socket_file_of_the_first_alone(tmp_path_factory):
    path = tmp_path_factory.mktemp("ipc") / "s"
    with socket.socket(socket.AF_UNIX) as first:
        first.bind(str(path))
        first.listen()
        publish, = free_ports(1)
        assert "--ingest" in tactus("serve", "--ingest", f"ipc://{path}", "--publish", f"tcp://127.0.0.1:{publish}",
                                    "--folder", path.parent, "--devices", "cpu", status=1).stderr
        assert path.exists()


def test_a_heartbeat_is_answered_and_what_is_no_dealer_is_cut_off(serve):
    port = port_of(serve().ingest)
    with connect_to(port, HANDSHAKE + b"\4\x09\4PING\0\0hi") as dealer, dealer.makefile("rb") as replies:
        assert replies.read(64 + 43 + 9).endswith(b"\4\7\4PONGhi")
    for said in (b"GET / HTTP/1.1\r\n\r\n", GREETING.replace(b"NULL\0", b"PLAIN"), GREETING + b"\4\7\5READY\xff",
                 HANDSHAKE.replace(b"DEALER", b"PUSHER"), HANDSHAKE + b"\2" + b"\xff" * 8):
        with connect_to(port, said) as stranger:
            assert ends(stranger)


@pytest.mark.parametrize("harm", ["flip", "repeat"])
def test_a_sealed_message_that_is_changed_or_repeated_ends_its_connection(serve, tmp_path, harm):
    tactus("keys", tmp_path)
    keys = json.loads((tmp_path / "clients/client.json").read_text())
    service = serve("--keys", tmp_path, token=keys["token"])
    with socket.create_server(("127.0.0.1", 0)) as relay, connect_to(port_of(service.ingest)) as inner, Dealer(
            SimpleNamespace(ingest=f"tcp://127.0.0.1:{relay.getsockname()[1]}"),
            curve_serverkey=keys["service_key"].encode(), curve_publickey=keys["public_key"].encode(),
            curve_secretkey=keys["secret_key"].encode()) as client, relay.accept()[0] as outer:
        client.send([wire.text("hello")])
        while True:
            ready = select.select([inner, outer], [], [], PATIENCE_S)[0][0]
            data = ready.recv(1 << 16)
            assert data
            if b"\7MESSAGE" in data:
                break
            (outer if ready is inner else inner).sendall(data)
        inner.sendall(data[:-1] + bytes([data[-1] ^ 1]) if harm == "flip" else 2 * data)
        assert ends(inner)
