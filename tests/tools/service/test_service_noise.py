"""Noise measurements that the service keeps for the scans that depend on them."""
import signal
import stat
import struct
import zlib
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import pytest

import mri_scan
import wire
from mri_scan import COILS, N, NOISE
from wire import CLOSE, Dealer, Tcp

ID, SCAN_ID = "7_11_12_20", "7_11_12_30"
PREFIX = "GadgetronNoiseCovarianceMatrix_"
NAMES = ["head", "neck", "spine", "chest"]
LINES = mri_scan.lines()


def acquisition(data, flags=0, line=0, dwell_us=2, channels=(), partition=0):
    head = np.zeros((), mri_scan.HEAD)
    head["flags"], head["sample_time_us"], head["center_sample"] = flags, dwell_us, N
    head["active_channels"], head["number_of_samples"] = data.shape
    head["read_dir"], head["phase_dir"] = (1, 0, 0), (0, 1, 0)
    head["idx"]["kspace_encode_step_1"], head["idx"]["kspace_encode_step_2"] = line, partition
    message = bytearray(struct.pack("<H", 1008) + head.tobytes() + data.astype("<c8").tobytes())
    struct.pack_into("<Q", message, 2 + 40, sum(1 << channel for channel in channels))
    return bytes(message)


def noise_samples(seed=0, coils=COILS):
    """[readout, coil, sample], of coils that differ in strength and are correlated."""
    random = np.random.default_rng(seed)
    mixing = np.diag(random.permutation(np.geomspace(1, 6, coils)))
    mixing = mixing + 0.4 * random.normal(size=(coils, 2 * coils)).view(complex)
    return mixing @ random.normal(size=(8, coils, 4 * N)).view(complex)


def noise_scans(samples, **fields):
    return [acquisition(readout, NOISE, **fields) for readout in samples]


def lines(**fields):
    return [acquisition(line.data, line=number, **fields) for number, line in enumerate(LINES)]


def header(name, needs=None, coils=(), kind="Noise", encoding=mri_scan.header("cartesian")):
    about = f"<measurementID>{escape(name)}</measurementID>"
    if needs:
        about += (f"<measurementDependency><dependencyType>{kind}</dependencyType>"
                  f"<measurementID>{escape(needs)}</measurementID></measurementDependency>")
    labels = "".join(f"<coilLabel><coilName>{coil}</coilName></coilLabel>" for coil in coils)
    return wire.header(encoding.replace("<encoding>", (
        "<subjectInformation><patientName>Doe^Jane</patientName></subjectInformation>"
        f"<measurementInformation>{about}</measurementInformation>"
        f"<acquisitionSystemInformation>{labels}</acquisitionSystemInformation><encoding>")))


def run(service, head, readouts, start=wire.configuration(overrun="wait"), connect=Tcp):
    """The images and the texts."""
    with connect(service) as client:
        replies = list(iter(client.send([start, head, *readouts, CLOSE]).receive, None))
    return (np.array([reply.pixels for reply in replies if isinstance(reply, wire.Image)]),
            "\n".join(reply for reply in replies if isinstance(reply, str)))


def keep(service, name=ID, samples=noise_samples(), coils=(), **fields):
    images, texts = run(service, header(name, coils=coils), noise_scans(samples, **fields))
    assert images.size == 0 and "is kept" in texts and "ERROR" not in texts, texts


def dependent(service, needs=ID, name=SCAN_ID, **options):
    return run(service, header(name, needs, **options), lines())


def inline(service, samples=noise_samples(), **fields):
    return run(service, header(""), noise_scans(samples, **fields) + lines())[0]


def plain(service):
    return run(service, header(""), lines())[0]


def is_alike(images, expected):
    assert images.shape == expected.shape == (1, N, N)
    return np.linalg.norm(images - expected) <= 1e-4 * np.linalg.norm(expected)


def query(service, configuration, connect=Tcp):
    with connect(service) as client:
        (kind, xml), = iter(client.send([configuration, CLOSE]).receive, None)
    assert kind == 1019
    return {entry.findtext("name"): [value.text for value in entry.findall("value")]
            for entry in ElementTree.fromstring(xml)}


def gadget(name, properties=""):
    return wire.text('<?xml version="1.0"?>\n <gadgetronStreamConfiguration xmlns="http://gadgetron.sf.net/gadgetron">'
                     f"<gadget><classname>{name}</classname>{properties}</gadget></gadgetronStreamConfiguration>", 2)


def listed(service):
    return [name.removeprefix(PREFIX) for name in query(service, wire.named("gtquery.xml"))["NoiseDependencies"]]


@pytest.mark.parametrize("connect", [Dealer, Tcp])
def test_a_scan_gets_the_noise_that_it_names_also_after_a_kill(serve, connect):
    service = serve()
    for seed, name in enumerate([ID, "7_11_12_21"]):
        run(service, header(name), noise_scans(noise_samples(seed)), connect=connect)
    service.stop(signal.SIGKILL)
    service.start()
    for seed, name in enumerate([ID, "7_11_12_21"]):
        images, texts = run(service, header(SCAN_ID, name), lines(), connect=connect)
        assert is_alike(images, inline(service, noise_samples(seed))) and "noise" not in texts
        assert not is_alike(images, plain(service))


def test_a_bare_number_means_the_measurement_of_the_same_study(serve):
    service = serve()
    keep(service)
    assert is_alike(dependent(service, "20", kind="noise")[0], inline(service))
    assert is_alike(dependent(service, kind="SenMap")[0], plain(service))
    images, texts = dependent(service, "20", name="7_13_14_30")
    assert is_alike(images, plain(service))
    assert 'INFO the coils are not prewhitened: the noise measurement "7_13_14_20" is not on this service' in texts


def test_the_newest_noise_counts_and_a_scans_own_comes_first(serve):
    service = serve()
    keep(service, samples=noise_samples(1))
    keep(service)
    assert is_alike(dependent(service)[0], inline(service))
    own = run(service, header(SCAN_ID, ID), noise_scans(noise_samples(2)) + lines())[0]
    assert np.array_equal(own, inline(service, noise_samples(2)))
    assert is_alike(dependent(service, SCAN_ID, name="7_11_12_31")[0], own)
    assert "WARNING" in run(service, header(ID), noise_scans(0 * noise_samples()))[1]
    assert is_alike(dependent(service)[0], plain(service))


def test_the_stored_noise_stands_in_for_own_noise_that_is_unusable(serve):
    service = serve()
    keep(service)
    for own in noise_samples(1)[:1, :, :2], 0 * noise_samples(), noise_samples(coils=2):
        assert is_alike(run(service, header(SCAN_ID, ID), noise_scans(own) + lines())[0], inline(service))


def test_a_scans_own_noise_may_follow_its_reference_lines(serve):
    service = serve()
    keep(service, samples=noise_samples(1))
    encoding = mri_scan.header("cartesian").replace(
        "</encoding>", "<parallelImaging><calibrationMode>separate</calibrationMode></parallelImaging></encoding>")
    reference, noise = lines(flags=mri_scan.CALIBRATION)[8:24], noise_scans(noise_samples())
    expected, _ = run(service, header("", encoding=encoding), noise + reference + lines())
    for needs in ID, "7_11_12_21":
        images, texts = run(service, header(SCAN_ID, needs, encoding=encoding), reference + noise + lines())
        assert is_alike(images, expected) and "not prewhitened" not in texts


def test_coils_are_matched_by_name_or_by_mask(serve):
    service = serve()
    samples = noise_samples(coils=6)
    keep(service, samples=samples, coils=["knee", "chest", "head", "foot", "spine", "neck"])
    assert is_alike(dependent(service, coils=NAMES)[0], inline(service, samples[:, [2, 5, 4, 1]]))
    images, texts = dependent(service, coils=[*NAMES[:3], "wrist"])
    assert is_alike(images, plain(service)) and '"wrist"' in texts

    keep(service, samples=samples, channels=[0, 2, 3, 5, 8, 9])
    images, _ = run(service, header(SCAN_ID, ID), lines(channels=[2, 3, 8, 9]))
    assert is_alike(images, inline(service, samples[:, [1, 2, 4, 5]]))
    keep(service, channels=[0, 1, 2, 3])
    images, texts = run(service, header(SCAN_ID, ID), lines(channels=[4, 5, 6, 7]))
    assert is_alike(images, plain(service)) and "other coils" in texts


@pytest.mark.parametrize("gains, dwell_us", [([1, 1, 1, 1], 7.5), ([1, 1, 1, 1], 0), ([1, 0, 1, 1], 2)])
def test_other_dwell_times_and_dead_channels_act_as_within_the_scan(serve, gains, dwell_us):
    service = serve()
    samples = np.c_[gains] * noise_samples()
    keep(service, samples=samples, dwell_us=dwell_us)
    assert is_alike(dependent(service)[0], inline(service, samples, dwell_us=dwell_us))


def test_a_recording_replays_without_the_store(serve, tmp_path):
    service = serve("--record", tmp_path / "recordings")
    keep(service, coils=NAMES[::-1])
    images, _ = dependent(service, coils=NAMES)
    service.stop()
    assert np.array_equal(wire.replayed(next((tmp_path / "recordings").glob("*-scan-2.mrd"))), images)


@pytest.mark.parametrize("start", [wire.named("default_measurement_dependencies.xml"), gadget("NoiseAdjustGadget")],
                         ids=["name", "xml"])
def test_of_an_adjustment_scan_only_the_noise_counts(serve, start):
    service = serve()
    volume = lines() + lines(partition=1)
    images, texts = run(service, header(ID), noise_scans(noise_samples()) + volume, start)
    assert images.size == 0 and "ERROR" not in texts
    assert is_alike(dependent(service)[0], inline(service))


def test_noise_is_kept_whatever_follows_it_but_not_if_it_breaks_off(serve):
    service = serve()
    noise = noise_scans(noise_samples())
    assert "3D" in run(service, header("a"), noise + lines() + lines(partition=1))[1]
    no_image = mri_scan.header("cartesian", encoded=(0, 0, 0), recon=(0, 0, 0))
    assert "ERROR" not in run(service, header("b", encoding=no_image), noise)[1]
    assert "ERROR" in run(service, header("c"), [*noise, b"oops"])[1]
    assert "no measurementID" in run(service, header(""), noise)[1]
    assert listed(service) == ["a", "b"]


@pytest.mark.parametrize("connect", [Dealer, Tcp])
def test_gadgetrons_queries(serve, connect):
    service = serve()
    summary = gadget("NoiseSummaryGadget", f"<property><name>noise_file</name><value>{PREFIX}{ID}</value></property>")
    assert query(service, summary, connect) == {"status": ["failed"]}
    assert listed(service) == ["Dummy"]
    keep(service, dwell_us=5)
    assert query(service, gadget("DependencyQueryGadget"), connect) == {"NoiseDependencies": [PREFIX + ID]}
    answer = query(service, summary, connect)
    assert answer.pop("status") == ["success"]
    sigmas = np.sqrt(np.mean(abs(noise_samples()) ** 2, axis=(0, 2)))
    assert {name: float(value) for name, (value,) in answer.items()} == pytest.approx(
        {"channels": COILS, "noise_dwell_time_us": 5, "min_sigma": sigmas.min(), "max_sigma": sigmas.max(),
         "mean_sigma": sigmas.mean()}, rel=1e-5)
    assert len(service.api("scans")) == 1


def test_the_store_is_private_and_no_id_names_a_path(serve, tmp_path):
    service = serve()
    names = ["../../outside", str(tmp_path / "outside"), "..", "a/b", "a_b", "<&>", "ü" * 3000]
    for seed, name in enumerate(names):
        keep(service, name, noise_samples(seed))
    assert listed(service) == sorted(names)
    assert is_alike(dependent(service, "a/b")[0], inline(service, noise_samples(3)))
    assert "WARNING" in run(service, header("x" * 2**20), noise_scans(noise_samples()))[1]
    files = list((service.folder / "noise").iterdir())
    assert len(files) == len(names) and not list(tmp_path.rglob("outside*"))
    assert stat.S_IMODE((service.folder / "noise").stat().st_mode) == 0o700
    assert all(stat.S_IMODE(file.stat().st_mode) == 0o600 and b"Doe" not in file.read_bytes() for file in files)


def test_the_least_recently_used_measurement_makes_room(serve):
    service = serve(config="limits.noise_measurements = 2")
    keep(service, "a")
    keep(service, "b")
    dependent(service, "a")
    keep(service, "c")
    assert listed(service) == ["a", "c"]


def test_a_damaged_or_foreign_file_counts_as_missing(serve):
    service = serve()
    keep(service, "other")
    other, = (service.folder / "noise").iterdir()
    keep(service)
    file, = set((service.folder / "noise").iterdir()) - {other}
    sound = file.read_bytes()
    newer = sound[:-8].replace(b"tactus noise 1", b"tactus noise 2")
    flipped = sound[:-12] + bytes([sound[-12] ^ 1]) + sound[-11:]
    for content in [b"", sound[:-20], flipped, newer + b"%08x" % zlib.crc32(newer), other.read_bytes()]:
        file.write_bytes(content)
        images, texts = dependent(service)
        assert is_alike(images, plain(service)) and "not prewhitened" in texts
        assert listed(service) == ["other"]
    assert "noise_unreadable" in [line["event"] for line in service.log()]
    keep(service)
    assert is_alike(dependent(service)[0], inline(service))


def test_a_folder_that_cannot_be_written_gives_a_warning(serve):
    service = serve()
    service.folder.mkdir(exist_ok=True)
    (service.folder / "noise").touch()
    images, texts = run(service, header(ID), noise_scans(noise_samples()) + lines())
    assert is_alike(images, inline(service)) and "WARNING" in texts and "ERROR" not in texts
