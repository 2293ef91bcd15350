"""ZeroMQ clients that come and go while the service is not reading."""
import contextlib
import os
import time
from pathlib import Path

import pytest
import zmq

import wire
from service import wait_for
from wire import CLOSE, Dealer, Tcp


def open_sockets(service):
    """The service's sockets, by descriptor."""
    sockets = {}
    for link in Path(f"/proc/{service.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if (target := os.readlink(link)).startswith("socket:"):
                sockets[link.name] = target
    return sockets


def connected(service, **options):
    """A client whose handshake is over, and which has sent nothing."""
    client = Dealer(service, immediate=True, linger=1000, **options)
    assert client.socket.poll(60_000, zmq.POLLOUT)
    return client


@contextlib.contextmanager
def reading_paused(service):
    """A sender that gets far ahead makes the service read only one message a second."""
    with Dealer(service, sndhwm=1, rcvhwm=1, rcvbuf=4096) as sender:
        sender.send([wire.configuration("xray-correct", overrun="wait")])
        sender.socket.sndtimeo = 700
        with pytest.raises(zmq.Again):
            sender.send(wire.xray_frames(1, side=256) * 10_000)
        yield
        while sender.socket.poll(200):  # Its scan goes on when its images are taken.
            sender.socket.recv()


def leave(service, client):
    """Closes a client, and returns the descriptors that the service has closed for it."""
    before = open_sockets(service)
    client.close()
    return wait_for(lambda: {number for number, _ in before.items() - open_sockets(service).items()})


def scan_named(service, name):
    return next((scan for scan in service.api("scans") if scan["name"] == name), {})


@pytest.mark.parametrize("connect", [Tcp, connected])
def test_a_scan_ends_if_its_client_has_gone_and_another_has_its_descriptor_before_it_is_read(serve, heart, connect):
    service = serve(config="limits.backlog_mib = 16")
    client = connected(service)
    with contextlib.ExitStack() as others:
        with reading_paused(service):
            freed = leave(service, client.send([wire.configuration(name="gone") + wire.header(heart.xml)]))
            while not freed <= open_sockets(service).keys():
                successor = others.enter_context(connect(service))
                time.sleep(0.01)
            wait_for(lambda: scan_named(service, "gone"))
        assert "has gone" in wait_for(lambda: scan_named(service, "gone").get("error"))
        assert len(successor.scan([wire.configuration(overrun="wait"), *wire.xray_frames(2), CLOSE])) == 2


def test_a_client_that_comes_back_under_its_routing_id_begins_afresh(serve, heart):
    service = serve(config="limits.backlog_mib = 16")
    client = connected(service, routing_id=b"scanner")
    client.send([wire.configuration(name="first", overrun="wait") + wire.header(heart.xml)])
    wait_for(lambda: scan_named(service, "first"))
    time.sleep(2)  # The service does not pause while another client has been heard in that time.
    with reading_paused(service):
        leave(service, client)
        client = connected(service, routing_id=b"scanner").send([b"".join(heart.whole())])
    with client:
        assert len(client.scan([])) == 8
    assert "has gone" in wait_for(lambda: scan_named(service, "first").get("error"))
