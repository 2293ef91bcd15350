"""X-ray frames in JPEG, raw dumps, hyperstacks, linked HDF5 files and crowded folders."""
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin

from raw_files import read_images, tactus
from service import DEVICES
from xray_scenes import save

FRAMES = np.random.default_rng(0).integers(0, 4000, (4, 12, 20)).astype("u2")
GREYS = (FRAMES // 16).astype("u1")


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frames_of(source):
    tactus("convert", source, "-o", "frames.h5")
    return read_images("frames.h5")


def attributes_of(source):
    frames_of(source)
    with h5py.File("frames.h5") as file:
        return file["dataset/image_0/attributes"][0].decode()


def refusal(source):
    return tactus("convert", source, "-o", "frames.h5", status=1)


@pytest.mark.parametrize("mode, options", [("L", {}), ("L", {"progressive": True}), ("RGB", {"quality": 95})])
def test_jpeg_frames_are_read_from_a_folder_or_a_stream_and_marked(mode, options):
    Path("run").mkdir()
    files = [Path(f"run/Frame{8 + n}.JPG") for n in range(4)]
    for file, greys in zip(files, GREYS):
        Image.fromarray(greys).convert(mode).save(file, **options)
    expected = [np.array(Image.open(file).convert("L")) for file in files]
    Path("run.mjpeg").write_bytes(b"".join(file.read_bytes() for file in files))
    for source in "run", "run.mjpeg":
        assert np.abs(frames_of(source).astype(int) - expected).max() <= 2
    assert "LossyImageCompression" in attributes_of("run") and ">display<" in attributes_of(files[0])
    whole = files[2].read_bytes()
    for length in 0, 30, len(whole) - 40, len(whole) - 2:
        files[2].write_bytes(whole[:length])
        assert "Frame10.JPG: is" in refusal("run")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_as_their_orientation_says(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    expected = np.array(ImageOps.exif_transpose(Image.open(save("a.png", GREYS[0], exif=exif))))
    assert np.array_equal(frames_of("a.png"), expected)
    assert np.array_equal(frames_of(save("a.tif", GREYS[0], tiffinfo={274: orientation})), expected)
    assert np.abs(frames_of(save("a.jpg", GREYS[0], exif=exif, quality=100)).astype(int) - expected).max() <= 2


def test_pictures_say_what_their_pixels_are():
    texts = PngImagePlugin.PngInfo()
    texts.add_text("pixel_values", "display")
    texts.add_text("subtracted", "1")
    for source in (save("run/1.png", FRAMES[0], pnginfo=texts),
                   save("a.tif", FRAMES, description="pixel_values=display\nsubtracted=1\n"),
                   save("b.tif", FRAMES, description="ImageJ=1.11a\nimages=4\npixel_values=display\nsubtracted=1\n")):
        said = attributes_of(source)
        assert ">display<" in said and "Subtracted" in said
    assert "Subtracted" not in attributes_of(save("run/2.png", FRAMES[1]))
    assert "processed otherwise" in refusal("run")


def test_the_channels_of_a_hyperstack_are_not_one_run():
    assert np.array_equal(frames_of(save("a.tif", FRAMES, description="ImageJ=1.11a\nimages=4\nchannels=4\n")), FRAMES)
    ome = '<OME><Image><Pixels DimensionOrder="XYCZT" SizeC="2" SizeZ="1" SizeT="2"/></Image></OME>'
    for description in "ImageJ=1.53\nimages=4\nchannels=2\nframes=2\n", ome:
        assert "intensity=picture" in refusal(save("a.tif", FRAMES, description=description))
        tactus("replay", "a.tif", "--protocol", "xray-correct", "--set", "intensity=picture", "-o", "frames.h5",
               "--devices", DEVICES)
        assert read_images("frames.h5", "header")["contrast"].tolist() == [0, 1, 0, 1]


def header(more="", data="dump.raw", kind="USHORT", size="20 12 4"):
    Path("dump.mhd").write_text(f"NDims = {len(size.split())}\nDimSize = {size}\nElementType = MET_{kind}\n"
                                f"{more}\nElementDataFile = {data}\n")
    return "dump.mhd"


@pytest.mark.parametrize("kind, dtype", [("USHORT", ">u2"), ("SHORT", "<i2"), ("UINT", ">u4"), ("FLOAT", ">f4"),
                                         ("DOUBLE", "<f8")])
def test_a_raw_dump_is_read_by_its_header(kind, dtype):
    order, values = f"BinaryDataByteOrderMSB = {dtype[0] == '>'}\n", FRAMES.astype(dtype)
    Path("dump.raw").write_bytes(b"\xff" * 30 + values.tobytes())
    for start in 30, -1:
        assert np.array_equal(frames_of(header(f"{order}HeaderSize = {start}", kind=kind)), FRAMES)
    assert "HeaderSize" in refusal(header(order, kind=kind))
    assert "DimSize" in refusal(header(f"{order}HeaderSize = 30", kind=kind, size="20 12 3"))
    assert "too short" in refusal(header(f"{order}HeaderSize = 30", kind=kind, size="20 12 5"))
    Path("dump.raw").write_bytes(zlib.compress(values.tobytes()))
    assert np.array_equal(frames_of(header(f"{order}CompressedData = True", kind=kind, size="20 12 1 4")), FRAMES)


def test_a_raw_dump_that_its_header_does_not_fit_is_refused():
    Path("dump.raw").write_bytes(b"".join(b"frame %d " % n * 8 + frame.tobytes() for n, frame in enumerate(FRAMES)))
    assert "header of its own" in refusal(header("HeaderSize = 64"))
    assert "between the frames" in refusal(header("HeaderSize = -1"))
    Path("dump.raw").write_bytes(FRAMES.tobytes())
    assert "DimSize" in refusal(header("HeaderSize = 0", size="19 12 4"))
    assert "ElementType" in refusal(header("HeaderSize = -1", kind="UCHAR"))
    assert "disagree" in refusal(header("BinaryDataByteOrderMSB = False\nElementByteOrderMSB = True"))
    Path("dump.raw").write_bytes(bytes(256) + FRAMES.tobytes())
    assert np.array_equal(frames_of(header("HeaderSize = -1")), FRAMES)


def test_a_raw_dump_may_have_a_file_for_each_frame():
    Path("run").mkdir()
    for n, frame in enumerate(FRAMES):
        Path(f"my frame{2 * n + 8:03}.h5").write_bytes(b"head" * (n + 1) + frame.tobytes())
        Path(f"run/{n}.mha").write_bytes(Path(header(data="LOCAL", size="20 12")).read_bytes() + frame.tobytes())
    assert np.array_equal(frames_of("run"), FRAMES)
    names = "\n".join(f"my frame{n:03}.h5" for n in (8, 10, 12, 14))
    for data in f"LIST\n{names}", f"LIST 2D\n{names}", "my frame%03d.h5 8 14 2":
        assert np.array_equal(frames_of(header("HeaderSize = -1\nElementSpacing = 0.5 0.25 1", data)), FRAMES)
    assert read_images("frames.h5", "header")["field_of_view"][0, :2].tolist() == [10, 3]
    assert "would replace an input" in tactus("replay", "dump.mhd", "-o", "my frame012.h5", status=2)
    assert "3 data files for 4" in refusal(header("HeaderSize = -1", "my frame%03d.h5 8 12 2"))
    assert '"my frame016.h5" is missing' in refusal(header("HeaderSize = -1", "my frame%03d.h5 10 16 2"))


@pytest.mark.parametrize("link", [h5py.ExternalLink("absent.h5", "/data"), h5py.SoftLink("/absent")])
def test_only_a_link_to_the_frames_must_not_dangle(link):
    def write(**contents):
        with h5py.File("scan.nxs", "w") as file:
            for name, value in contents.items():
                file[name] = value
        return "scan.nxs"

    def detector(name, data):
        return {f"entry/instrument/{name}/data": data, f"entry/instrument/{name}/image_key": [0] * 4}

    others = {"another": link, "entry/sample/rotation_angle": link, "entry/instrument/imaging/x_pixel_size": link,
              **detector("ammeter", link), **detector("diode", np.ones(4))}
    assert np.array_equal(frames_of(write(**others, **detector("imaging", FRAMES))), FRAMES)
    assert "absent" in refusal(write(**others, **detector("imaging", link)))
    assert "absent" in refusal(write(**detector("detector", link), **detector("camera", FRAMES)))
    others = dict.fromkeys(["a", "exchange/theta", "exchange/temperature", "measurement/instrument"], link)
    assert np.array_equal(frames_of(write(**others, **{"exchange/data": FRAMES})), FRAMES)
    assert "absent" in refusal(write(**{"exchange/data": FRAMES, "exchange/data_white": link}))
    assert "absent" in refusal(write(exchange=link))


def folder_of(names):
    """Pictures that hold their place in the list. A name may begin with how it differs."""
    for number, name in enumerate(names):
        kind, _, name = name.rpartition(":")
        shape = {"square": (20, 20), "stack": (2, 12, 20)}.get(kind, (12, 20))
        save(f"run/{name}", np.full(shape, number, "u1" if name.endswith(("jpg", "bmp")) or kind == "byte" else "u2"))
    return "run"


VIEWS = ["Tomo/rock_Tomo_0.tif", "Tomo/rock_Tomo_1.tif"]
PHOTOS = [f"square:IMG_000{n}.jpg" for n in range(3)]


@pytest.mark.parametrize("read, left_out", [
    (["Dark_Before/0.tif", "Flat_After/0.tif", "Flat_Before/0.tif", *VIEWS],
     ["180deg/a.tif", "Tomo/rock_Tomo_180deg.tif", "recon/0.tif", "recon/1.tif", "preview.png", "setup.jpg"]),
    (["rock_dark/0.tif", "rock_flat/0.tif", *VIEWS], ["alignment/0.tif", "recon_0.tif", "recon_1.tif"]),
    (["scan/1.tif", "scan/2.tif"], ["previews/1.png", "results/1.tif"]),
    (["rock_1.tif", "rock_2.tif"], [f"square:rock_rec{n}.tif" for n in range(3)] + ["rock_1.jpg", "rock_2.png"]),
    (["f1.tif", "f2.png", "f3.tif"], ["square:logo.tif", "thumb1.jpg", "thumb2.jpg"]),
    (["v_0deg.tif", "v_90deg.tif", "v_180deg.tif"], []), (["v_0.0.tif", "v_0.1.tif", "v_1.0.tif", "v_1.1.tif"], []),
    (["12-00-58.tif", "12-00-59.tif", "12-01-00.tif", "12-01-01.tif"], []),
    (["f1.tif", "f2.tif"], ["f1.jpg", "f2.jpg", "f3.jpg", "setup.jpg"]),
    (["f1.tif", "f2.tif"], ["byte:f1.png", "byte:f2.png", "square:logo.png"]),
    (["f1.tif", "f2.tif"], PHOTOS), (["chest.tif"], PHOTOS), ([f"raw/f{n}.tif" for n in range(4)], PHOTOS),
    (["f1.tif", "f2.tif", "f3.tif"], ["byte:plot1.png", "byte:plot2.png"]),
    (["image.png", "image (2).png", "image (3).png"], []), ([f"frame_{n:04x}.png" for n in range(7, 18)], []),
    ([f"p_{n}.png" for n in (-20, -10, 0, 10)], []), ([f"p{n:+.2f}.png" for n in (-1.5, -0.75, -0.5, 0.5)], []),
    ([f"p_{n}.png" for n in (0, 0.25, 0.5, 0.75, 1)], []), ([f"s1.{n}.png" for n in (8, 9, 10, 11)], []),
    ([f"p-{n}.png" for n in (1, 2, 10)], []), ([f"img_12-{n // 60:02}-{n % 60:02}.tif" for n in range(63)], []),
    ([f"20240101_12000{n // 3}_{n % 3}.tif" for n in range(6)], []),
    (["0_3fa2bc11.png", "1_9ac0ffee.png", "2_7fa4bc02.png"], []),
    (["flat/0.tif", *VIEWS], ["Tomo_180/0.tif", "Projections_180/0.tif"]), (["raw/1.tif", "raw/2.tif"], ["180/a.tif"]),
    (VIEWS, ["Tomo/rock_180°.tif", "Tomo/rock_0deg.tif"]), (["s_01.tif", "s_02.tif"], ["s_arc.tif"]),
    (["slice_1.tif", "slice_2.tif"], ["setup.jpg"]), (["ap.tif", "lateral.tif"], ["photo.jpg"])])
def test_a_folder_gives_its_run_and_nothing_else(read, left_out):
    assert frames_of(folder_of(read + left_out))[..., 0, 0].ravel().tolist() == list(range(len(read)))


@pytest.mark.parametrize("names, cause", [
    (["left_1.tif", "left_2.tif", "right_1.tif", "right_2.tif"], "more than one run"),
    (["run1_01.tif", "run1_02.tif", "run2_01.tif", "run2_02.tif"], "more than one run"),
    (["p1001_5.jpg", "p1001_6.jpg", "p1002_1.jpg", "p1002_2.jpg"], "more than one run"),
    (["byte:f1.png", "byte:f2.png", *PHOTOS], "more than one run"),
    (["run1_10.tif", "run1_11.tif", "run2_10.tif", "run2_11.tif"], "more than one run"),
    ([f"20240101_{time}_{n}.tif" for time in (120000, 121500) for n in range(3)], "more than one run"),
    ([f"knee_{arc}deg/{n}.tif" for arc in (180, 360) for n in range(3)], "several subfolders"),
    (["f1_cam1.tif", "f1_cam2.tif", "f2_cam1.tif", "f2_cam2.tif"], "more than one run"),
    (["a1.tif", "a2.tif", "a3.tif", "b1.png", "b2.png"], '"b1.png"'), (["stack:a.tif", "stack:b.tif"], "one run"),
    (["f1.tif", "f2.tif", "mean.tif"], '"mean.tif"'), (["ap.tif", "lateral.png"], '"lateral.png"'),
    (["f1.tif", "f2.bmp", "f3.tif"], "f2.bmp"), (["f1.tif", "byte:f2.png", "f3.tif"], "bit depth"),
    (["f1.tif", "f2.tif", "byte:flat.tif"], "bit depth"), ([*VIEWS, "OB/0.tif"], "several subfolders"),
    ([*VIEWS, "Tomo2/0.tif", "flat/0.tif"], "several subfolders"),
    ([*VIEWS, "Tomo/rock_Tomo_2.tif", "test1.tif", "test2.tif"], "more than one run")])
def test_a_mixed_folder_is_refused(names, cause):
    assert cause in refusal(folder_of(names))


def test_a_stack_may_go_on_in_numbered_files():
    assert frames_of(folder_of(["stack:run.tif", "stack:run_1.tif"]))[:, 0, 0].tolist() == [0, 0, 1, 1]
