import os
import re
from pathlib import Path

import pytest

import wire
from service import PROGRAM, Service, tactus


def pytest_collection_modifyitems(items):
    """scripts/sanitize names the files of which every fourth test is enough."""
    sampled = [item for item in items if re.fullmatch(os.environ.get("TACTUS_SAMPLED", ""), item.path.stem)]
    for place, item in enumerate(sampled):
        if place % 4:
            item.add_marker(pytest.mark.skip(reason="not in the sample; see scripts/sanitize --all"))


@pytest.fixture
def serve(tmp_path):
    """Starts services, which have to end cleanly unless the test has stopped them."""
    services = []

    def start(*flags, **options):
        services.append(Service(tmp_path / f"service{len(services)}", *flags, **options))
        return services[-1]

    yield start
    statuses = [service.stop() for service in services if service.process.returncode is None]
    assert not any(statuses)


@pytest.fixture
def faults(tmp_path, monkeypatch):
    """The folder whose files make the test's services fail; see service/faulty_service.cpp."""
    (tmp_path / "faults").mkdir()
    monkeypatch.setenv("FAULTS", str(tmp_path / "faults"))
    monkeypatch.setattr("service.PROGRAM", Path(PROGRAM).with_name("faulty_service"))
    return tmp_path / "faults"


@pytest.fixture(scope="session")
def heart(tmp_path_factory):
    file = tmp_path_factory.mktemp("heart") / "scan.h5"
    tactus("phantom", "--plain", "-o", file, "--matrix", 64, "--coils", 4, "--spokes", 21, "--frames", 8)
    return wire.RawScan(file, spokes=21)
