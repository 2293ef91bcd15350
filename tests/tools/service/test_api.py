"""The HTTP API and `register --server`, against the real service. Answers are held to the OpenAPI file."""
import http.server
import json
import signal
import ssl
import subprocess
import threading

import h5py
import jsonschema
import numpy as np
import pytest

import wire
from api import Described, is_tidy
from registration_scene import SHIFT_MM, SIDE, VIEWS, VOXEL_MM, counts, ct_hu
from service import DEVICES, PATIENCE_S, PROGRAM, free_ports, tactus, wait_for


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The arguments of `register`, but for its output."""
    folder = tmp_path_factory.mktemp("inputs")
    (folder / "ct.mha").write_bytes(
        b"NDims = 3\nDimSize = 64 64 64\nElementSpacing = 4 4 4\nOffset = -126 -126 -126\n"
        b"ElementType = MET_SHORT\nElementDataFile = LOCAL\n" + ct_hu().tobytes())
    with h5py.File(folder / "views.h5", "w") as file:
        file["exchange/data"] = [counts(view, SHIFT_MM) for view in VIEWS]
    (folder / "g.json").write_text(json.dumps({"views": VIEWS}))
    return ["register", folder / "views.h5", "--geometry", folder / "g.json", "--volume", folder / "ct.mha",
            "--search", "local"]


def scan_job(api, scan, **more):
    wait_for(lambda: api.service.request("GET", f"/api/v1/scans/{scan}/image")[0] == 200)
    volume = {"array": api("arrays", "POST", ct_hu().tobytes())["id"], "type": "int16", "size": [SIDE] * 3,
              "origin": [-126] * 3, "steps": (VOXEL_MM * np.eye(3)).tolist()}
    request = {"kind": "register", "volume": volume, "geometry": {"views": VIEWS[:1]}, "scan": scan,
               "options": {"search": "local"}, **more}
    job = api("jobs", "POST", request)
    api("arrays/" + volume["array"], "DELETE")
    return "jobs/" + job["id"]


def show(client, shift_mm):
    assert isinstance(client.send([wire.xray(counts(VIEWS[0], shift_mm))]).receive(), wire.Image)


def outputs(folder, name):
    return (folder / f"{name}.json").read_text(), (folder / f"{name}_overlay.png").read_bytes()


def start_register(service, *words):
    """Returns once the job is accepted."""
    command = [PROGRAM, *map(str, words), "--server", service.url]
    client = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    wait_for(lambda: "job_accepted" in service.log_file.read_text() or client.poll() is not None)
    return client


def test_register_writes_the_same_with_a_server(serve, inputs, tmp_path):
    service = serve()

    def both(*flags, status=0):
        here = tactus(*inputs, "-o", tmp_path / "here.json", "--devices", DEVICES, *flags, status=status)
        there = tactus(*inputs, "-o", tmp_path / "there.json", "--server", service.url, *flags, status=status)
        assert outputs(tmp_path, "here") == outputs(tmp_path, "there")
        assert status == 0 or here.stderr.splitlines()[-1] == there.stderr.splitlines()[-1]
        return json.loads(outputs(tmp_path, "there")[0])

    pose = both()
    assert np.abs(np.array(pose["matrix"])[:3, 3] - SHIFT_MM).max() < 0.5
    start = tmp_path / "start.json"
    start.write_text(json.dumps({"matrix": np.round(pose["matrix"], 4).tolist()}))
    pose = both("--start", start, "--views", 1, "--measure", "ncc", "--search-mm", 3.3, "--search-degrees", 2,
                "--candidates", 2, "--resolution", 32, "--least-similarity", 1, status=1)
    assert not pose["converged"]
    start.write_text(json.dumps({"matrix": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 900], [0, 0, 0, 1]]}))
    failed = tactus(*inputs, "-o", tmp_path / "far.json", "--server", service.url, "--start", start, status=1)
    assert "no ray meets" in failed.stderr and not (tmp_path / "far.json").exists()
    assert is_tidy(service)


def test_register_takes_a_token_and_names_what_is_wrong(serve, inputs, tmp_path, monkeypatch):
    tactus("keys", tmp_path / "keys")
    keys = tmp_path / "keys/clients/client.json"
    service = serve("--keys", tmp_path / "keys", config="[limits]\nstorage_mib = 2\n")
    words = [*inputs, "-o", tmp_path / "pose.json", "--server"]
    assert "such as http://" in tactus(*words, "localhost:80/x", status=2).stderr
    assert "does not answer" in tactus(*words, f"http://127.0.0.1:{free_ports(1)[0]}", status=1).stderr
    assert "TACTUS_TOKEN" in tactus(*words, service.url, status=1).stderr
    assert "storage_mib" in tactus(*words, service.url, "--keys", keys, status=1).stderr
    monkeypatch.setenv("TACTUS_TOKEN", json.loads(keys.read_text())["token"])
    assert "storage_mib" in tactus(*words, service.url, status=1).stderr
    assert is_tidy(service)


def test_a_command_reaches_a_service_behind_a_tls_proxy_that_it_trusts(serve, tmp_path, monkeypatch):
    service = serve()

    class Proxy(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(service.request("GET", self.path)[1]).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                             b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=localhost",
                    "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with http.server.HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        url = f"https://localhost:{proxy.server_port}"
        assert "certificate" in tactus("status", "--server", url, status=1).stderr
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        tactus("status", "--server", url)
        assert "certificate" in tactus("status", "--server", url.replace("localhost", "127.0.0.1"), status=1).stderr
        proxy.shutdown()


def test_register_rides_out_a_kill_and_a_restart(serve, inputs, tmp_path):
    service = serve()
    words = [*inputs, "--candidates", 32, "-o"]
    with start_register(service, *words, tmp_path / "there.json") as client:
        for how in (signal.SIGKILL, signal.SIGTERM):
            service.stop(how)
            service.start()
        assert client.wait(PATIENCE_S) == 0, client.stderr.read()
    tactus(*words, tmp_path / "here.json", "--devices", DEVICES)
    assert outputs(tmp_path, "here") == outputs(tmp_path, "there")
    assert [line["event"] for line in service.log()].count("job_accepted") == 1
    assert is_tidy(service)


@pytest.mark.skipif(DEVICES != "cpu", reason="a GPU may be done first")
def test_ctrl_c_cancels_the_job(serve, inputs, tmp_path):
    service = serve()
    with start_register(service, *inputs, "--candidates", 256, "-o", tmp_path / "pose.json") as client:
        client.send_signal(signal.SIGINT)
        assert client.wait(PATIENCE_S) == 1 and "interrupted" in client.stderr.read()
    wait_for(lambda: '"cancelled"' in service.log_file.read_text())
    assert is_tidy(service) and not (tmp_path / "pose.json").exists()


@pytest.mark.parametrize("protocol", ["xray-correct", "fluoro"])
def test_a_pose_follows_a_scan_and_outlasts_a_kill(serve, protocol):
    service = serve()
    api = Described(service)
    with wire.Dealer(service) as client:
        client.send([wire.configuration(protocol, overrun="wait")])
        show(client, SHIFT_MM)
        job = scan_job(api, api("scans")[0]["id"], follow=True)
        first = wait_for(lambda: api(job)["has_result"] and api(job + "/result"))["frame"]
        for step in range(1, 5):
            shift_mm = SHIFT_MM + step * np.array([0, 4, -3])
            for _ in range(8):  # the average over time settles
                show(client, shift_mm)
            wait_for(lambda: api(job)["frame"] == first + 8 * step)
            pose = api(job + "/result")
            assert pose["converged"] and np.abs(np.array(pose["matrix"])[1:3, 3] - shift_mm[1:]).max() < 0.7
        assert api(job)["state"] == "running"
        client.send([wire.CLOSE]).until_close()
    wait_for(lambda: api(job)["state"] == "done")
    picture = api(job + "/picture")
    service.stop(signal.SIGKILL)
    service.start()
    assert (api(job + "/result"), api(job + "/picture")) == (pose, picture)


def test_every_route_answers_as_described(serve, tmp_path):
    service = serve("--record", tmp_path / "records")
    api = Described(service)
    with wire.Dealer(service) as client:
        client.send([wire.configuration("fluoro", overrun="wait")])
        show(client, SHIFT_MM)
        scan = api("scans")[0]["id"]
        assert api(f"scans/{scan}/settings", "PATCH", {"gamma": 1.5})["settings"]["gamma"] == "1.5"
        api(f"scans/{scan}/settings", "PATCH", {"gamma": "bright"}, status=400)
        job = scan_job(api, scan, follow=True, key="mine", options={"candidates": 2, "search": "local"},
                       start={"matrix": np.eye(4).tolist()})
        wait_for(lambda: api(job)["has_result"])
        wait_for(lambda: api("overview")["jobs"])
        api(job, "DELETE", status=409)
        assert api(job + "/cancel", "POST")["state"] == "cancelled"
        assert client.error([b"\xff\xff"])
    for route in ["/", "/healthz", "/metrics", "openapi.json", "devices", "alarms", "jobs", f"scans/{scan}",
                  f"scans/{scan}/image", job + "/result", job + "/picture", "scans.csv", f"scans/{scan}/preview",
                  f"scans/{scan}/history", f"scans/{scan}/curves", f"scans/{scan}/worst", f"scans/{scan}/worst/trace",
                  "/dashboard/main.js"]:
        api(route)
    assert api("destinations") == api("exports") == []
    api("destinations/none/echo", "POST", status=404)
    api("exports", "POST", {"destination": "none", "scan": scan}, status=404)
    for method in ("GET", "DELETE"):
        api("exports/none", method, status=404)
    api(f"scans/{scan}", "DELETE", status=409)
    api(f"scans/{scan}/walls", status=409)
    api(job + "/volume", status=409)
    api(job + "/images", status=409)
    assert service.metrics()['jobs{state="cancelled"}'] == 1
    api(job, "DELETE")
    api(job, status=404)
    assert not api.unused()
    for schema in api.document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)
