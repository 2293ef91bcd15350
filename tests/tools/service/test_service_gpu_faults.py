"""Users' kernels that fault or do not end, on a GPU. With --noconftest, this needs nothing but pytest."""
import contextlib
import json
import socket
import struct

import pytest

from service import DEVICES, PATIENCE_S, Service, wait_for

pytestmark = pytest.mark.skipif(DEVICES == "cpu", reason="needs a GPU; set TACTUS_DEVICES=0")

KERNEL = """
__device__ unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void stage(const float* input, float* output, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  output[y * width + x] = input[y * width + x];
  if (x == 0 && y == 0 && input[0] > input[1]) { HARM }
}
"""
PROTOCOL = """
version = 1
output = "stage"

[stage.floats]
kind = "intensity"
input = "scan"

[stage.stage]
kind = "kernel"
code = "NAME.cu"
input = "floats"
"""
HARMS = {"faults": "*reinterpret_cast<volatile int*>(8) = 1;",
         "spins": "for (const auto end = now_ns() + 60'000'000'000; now_ns() < end;) {}"}
CLOSE = struct.pack("<H", 4)


def start(protocol):
    text = json.dumps({"protocol": protocol}).encode()
    return struct.pack("<HI", 2, len(text)) + text


def frame(first_pixel):
    """It does harm if its first pixel is above 2000, and so above the second."""
    head = struct.pack("<HHH12x3H12xH162xQ", 1022, 1, 1, 64, 64, 1, 1, 0)
    return head + struct.pack("<4096H", first_pixel, *(2000 + index % 61 for index in range(4095)))


@contextlib.contextmanager
def scanner(service, messages):
    """Gives the replies until the close: "image", or a text."""
    def replies():
        while (kind := struct.unpack("<H", reader.read(2))[0]) != 4:
            if kind == 5:
                yield reader.read(*struct.unpack("<I", reader.read(4))).decode()
                continue
            data_type, width, height, attributes = struct.unpack("<2xH12x2H178xQ", reader.read(206))
            reader.read(attributes + width * height * {1: 2, 5: 4}[data_type])
            yield "image"

    with socket.create_connection(("127.0.0.1", service.mrd_port), PATIENCE_S) as connection:
        connection.sendall(b"".join(messages))
        with connection.makefile("rb") as reader:
            yield replies()


def health(service):
    with contextlib.suppress(OSError):
        return service.request("GET", "/healthz")[0]


def await_recovery(service):
    wait_for(lambda: [line["event"] for line in service.log()].count("ready") == 2 and health(service) == 200)
    with scanner(service, [start("fluoro"), frame(1000), frame(1000), CLOSE]) as replies:
        assert list(replies).count("image") == 2
    assert service.process.poll() is None
    assert any("has failed" in alarm["text"] for alarm in service.api("alarms"))


@pytest.fixture
def service(tmp_path):
    (protocols := tmp_path / "service/state/protocols").mkdir(parents=True)
    for name, harm in HARMS.items():
        (protocols / f"{name}.cu").write_text(KERNEL.replace("HARM", harm))
        (protocols / f"{name}.toml").write_text(PROTOCOL.replace("NAME", name))
    running = Service(tmp_path / "service", devices=DEVICES.split(",")[0])
    yield running
    assert running.process.returncode == 0 or running.stop() == 0


@pytest.mark.parametrize("levels", [[1000, 1000, 4000], [4000]], ids=["later", "at once"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_scan_ends_and_the_service_recovers(service, harm, levels):
    with scanner(service, [start(harm), *map(frame, levels), CLOSE]) as replies:
        error = list(replies)[-1]
    assert error.startswith("ERROR") and "has failed" in error and (harm == "faults" or "no progress" in error)
    assert health(service) == 503
    await_recovery(service)


@pytest.mark.parametrize("harm", HARMS)
def test_a_job_fails_once_and_the_service_recovers(service, harm):
    array = service.api("arrays", "POST", b"".join([start(harm), frame(1000), frame(4000), CLOSE]))["id"]
    job = service.api("jobs", "POST", {"kind": "replay", "messages": {"array": array, "type": "uint8"}})["id"]
    await_recovery(service)
    assert service.api(f"jobs/{job}")["state"] == "failed"


def test_sigterm_does_not_wait_for_a_kernel(service):
    with scanner(service, [start("spins"), frame(1000), frame(4000)]) as replies:
        wait_for(lambda: service.metrics()["frames_received_total"] == 2)
        service.process.terminate()
        assert service.process.wait(40) == 0
        assert list(replies)[-1].startswith("ERROR")
