"""A subtraction takes the mask frames that a DICOM file names."""
import numpy as np
import pydicom
import pytest

from raw_files import read_images, replay
from service import tactus, wait_for
from xray_scenes import X, anatomy, dicom, shown

VESSEL = abs(X - 96) < 6
AGENT = [0.5, 1, 0, 0, 1, 0.5, 1, 1, 0.5, 0]
PLACES = [0] * 6 + [1] * 4


def mask(frames, first, last):
    item = pydicom.Dataset()
    item.MaskOperation, item.MaskFrameNumbers, item.ApplicableFrameRange = "AVG_SUB", frames, [first, last]
    return item


def write_run(path, part=slice(None), masks=(mask([4, 3], 1, 6), mask([10], 7, 10)), **fields):
    """The table moves on after six frames. Each place has its mask, which comes after some of its images."""
    means = [8000 * anatomy(place) * np.exp(-0.4 * agent * VESSEL) for agent, place in zip(AGENT, PLACES)]
    frames = np.random.default_rng(1).poisson(means)[part]
    return dicom(path, frames, **fields, **({"MaskSubtractionSequence": list(masks)} if masks else {}))


def agent_in(path):
    images = shown(path, "--protocol", "dsa")[0]
    assert images[:, :, 10:80].std((1, 2)).max() < 0.02
    return (images[:, :, 10:80].mean((1, 2)) - images[:, :, 94:99].mean((1, 2))) * np.log(1.25 / 0.55) / 0.4


def test_each_range_takes_its_own_mask(tmp_path):
    assert agent_in(write_run(tmp_path / "run.dcm")) == pytest.approx(AGENT, abs=0.02)


def test_each_file_of_a_folder_counts_its_own_frames(tmp_path):
    (folder := tmp_path / "run").mkdir()
    write_run(folder / "a.dcm", slice(6), [mask([3, 4], 1, 6)], InstanceNumber=1)
    write_run(folder / "b.dcm", slice(6, 10), [mask([4], 1, 4)], InstanceNumber=2)
    assert agent_in(folder) == pytest.approx(AGENT, abs=0.02)


def test_single_frames_are_numbered_as_one_run(tmp_path):
    (folder := tmp_path / "run").mkdir()
    for number in range(10):
        write_run(folder / f"{number}.dcm", slice(number, number + 1))
    assert agent_in(folder) == pytest.approx(AGENT, abs=0.02)


@pytest.mark.parametrize("name", ["copy.h5", "copy.mrd"])
def test_a_converted_run_keeps_its_masks(tmp_path, name):
    tactus("convert", write_run(tmp_path / "run.dcm"), "-o", tmp_path / name)
    assert agent_in(tmp_path / name) == pytest.approx(AGENT, abs=0.02)


def test_a_mask_that_the_run_lacks_is_refused(tmp_path):
    run = write_run(tmp_path / "run.dcm", masks=[mask([11], 1, 10)])
    assert "mask_frames" in tactus("replay", run, "--protocol", "dsa", "-o", tmp_path / "a.h5", status=1).stderr
    assert len(replay(run, "--protocol", "dsa", "--set", "mask_frames=1")) == 10


@pytest.mark.parametrize("options", [
    "--protocol fluoro", "--protocol dsa --set mask_frames=4", "--protocol dsa --set mask_start=2"])
def test_other_protocols_and_a_users_own_mask_pass_over_it(tmp_path, options):
    named, plain = write_run(tmp_path / "named.dcm"), write_run(tmp_path / "plain.dcm", masks=())
    assert np.array_equal(replay(named, *options.split()), replay(plain, *options.split()))


@pytest.mark.parametrize("protocol", ["dsa", "roadmap"])
def test_the_service_and_its_recording_give_the_same_images(serve, tmp_path, protocol):
    service, run = serve("--record", tmp_path / "recorded"), write_run(tmp_path / "run.dcm")
    tactus("send", run, "--to", service.ingest, "--protocol", protocol, "-o", tmp_path / "sent.h5")
    recording, = wait_for(lambda: list((tmp_path / "recorded").glob("*.mrd")))
    assert service.stop() == 0
    expected = replay(run, "--protocol", protocol)
    assert np.array_equal(read_images(tmp_path / "sent.h5"), expected)
    assert np.array_equal(replay(recording), expected)
    assert np.array_equal(replay(recording, "--protocol", "fluoro"), replay(run))
