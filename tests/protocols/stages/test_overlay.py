"""The overlay lies where exact projections put its target, and says so when it cannot know that."""
import json

import numpy as np
import pytest

import head_scene
import wire
from head_scene import PITCH_MM, SIDE, Shot, drawn_centre_px, read_run
from service import DEVICES, tactus, wait_for
from xray_scenes import anatomy, dicom

CAPTION = np.s_[:9, :58]
PLACE = (5, -3, 4)


@pytest.fixture(scope="module")
def volumes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    return {"volume": head_scene.ct(folder / "ct.mha"), "labels": head_scene.labels(folder / "labels.mha")}


def run_file(path, shots, frames=None, **fields):
    random = np.random.default_rng(2)
    primary, secondary = np.array([shot.angles for shot in shots], float).T
    placed = dict(Rows=SIDE, Columns=SIDE, ImagerPixelSpacing=[PITCH_MM] * 2, PatientOrientation=["L", "F"],
                  FrameTime=100, DistanceSourceToDetector=head_scene.TO_DETECTOR_MM,
                  DistanceSourceToPatient=head_scene.TO_ISOCENTRE_MM,
                  PositionerPrimaryAngle=primary[0], PositionerSecondaryAngle=secondary[0], PositionerMotion="DYNAMIC",
                  PositionerPrimaryAngleIncrement=list(primary - primary[0]),
                  PositionerSecondaryAngleIncrement=list(secondary - secondary[0]))
    return dicom(path, np.array(frames or [shot.counts(random) for shot in shots]), **(placed | fields))


def replay(source, protocol, status=0, **settings):
    result = source.with_name(f"{protocol}.h5")
    done = tactus("replay", source, "-o", result, "--protocol", protocol, "--devices", DEVICES,
                  *(f"--set={key}={value}" for key, value in settings.items()), status=status)
    return done.stderr if status else read_run(result)


def trusts(attributes):
    return [image["PoseTrust"] for image in attributes]


def test_a_turn_and_a_table_move_are_drawn_at_once(tmp_path, volumes):
    table = np.array([(0, 0, 0), (0, 0, 0), (14, 0, -11), (14, 12, -11), (14, 12, -11), (14, 12, -11)])
    angles = [(10, 0), (10, 0), (10, 0), (22, 0), (30, 12), (30, 12)]
    shots = [Shot(*pair, shift + PLACE) for pair, shift in zip(angles, table)]
    increments = {f"Table{name}Increment": list(offsets)
                  for name, offsets in zip(["Longitudinal", "Vertical", "Lateral"], table.T)}
    source = run_file(tmp_path / "run.dcm", shots, TableMotion="DYNAMIC", **increments)
    images, attributes = replay(source, "overlay", **volumes)
    bare = replay(source, "fluoro")[0]
    assert trusts(attributes) == ["searching"] + 5 * ["trusted"]
    for image, plain, shot, told in list(zip(images, bare, shots, attributes))[1:]:
        assert np.abs(drawn_centre_px(image, plain) - shot.target_px()).max() < 1
        assert float(told["PoseAge"]) == 100
        pose = np.array(told["PoseMatrix"].split(","), float).reshape(3, 4)
        assert np.abs(pose @ [*head_scene.CT_CENTRE, 1] - PLACE)[[0, 2]].max() < 1.5
    assert set(np.unique(images[0][CAPTION])) == {0, 65535} and np.array_equal(images[0][9:], bare[0][9:])


def test_a_wide_turn_marks_the_overlay_of_one_plane_until_it_is_renewed(tmp_path, volumes):
    shots = [Shot(primary, 0, PLACE) for primary in (0, 4, 75, 75)]
    # The stated distance is 1% too short, which puts the head 7 mm too near the source.
    source = run_file(tmp_path / "run.dcm", shots, DistanceSourceToDetector=0.99 * head_scene.TO_DETECTOR_MM)
    images, attributes = replay(source, "overlay", **volumes)
    bare = replay(source, "fluoro")[0]
    assert trusts(attributes) == ["searching", "trusted", "stale", "trusted"]
    errors_px = [np.abs(drawn_centre_px(images[at][9:], bare[at][9:]) + (0, 9) - shots[at].target_px()).max()
                 for at in (1, 2, 3)]
    assert max(errors_px[::2]) < 1 and errors_px[1] > 2


def test_a_point_follows_a_patient_who_moves_in_a_mirrored_cropped_and_turned_image(tmp_path, volumes):
    shots = [Shot(-20, 5, (1.5 * step, 0, -step), (3, step, 4)) for step in range(5)]
    random = np.random.default_rng(3)
    source = run_file(tmp_path / "run.dcm", shots, [shot.counts(random)[:, ::-1] for shot in shots],
                      PatientOrientation=["R", "F"])
    shaped = dict(crop="10,2,112,120", turn=90)
    point = ",".join(map(str, head_scene.CT_CENTRE + head_scene.TARGET))
    images = replay(source, "overlay", volume=volumes["volume"], points=point, **shaped)[0]
    for image, plain, earlier in zip(images[1:], replay(source, "fluoro", **shaped)[0][1:], shots):
        column, row = earlier.target_px()
        assert np.abs(drawn_centre_px(image, plain) - (119 - (row - 2), SIDE - 1 - column - 10)).max() < 0.7


def test_an_old_pose_is_marked_and_a_lost_one_is_hidden(tmp_path, volumes):
    shot, random = Shot(shift_mm=PLACE), np.random.default_rng(4)
    blank, other = np.zeros((SIDE, SIDE)), random.poisson(1500 * anatomy()[:SIDE, :SIDE])
    frames = [shot.counts(random) if frame is None else frame for frame in
              [None, None, blank, blank, None, None, other, other, None, None]]
    source = run_file(tmp_path / "run.dcm", [shot] * len(frames), frames)
    images, attributes = replay(source, "overlay", stale_ms=250, **volumes)
    bare = replay(source, "fluoro")[0]
    assert trusts(attributes)[4:] == ["stale", "trusted", "trusted", "lost", "lost", "trusted"]
    assert np.array_equal(images[3], images[1]) and "Held" in attributes[3]
    assert [set(np.unique(image[CAPTION])) == {0, 65535} for image in images[4:]] == [1, 0, 0, 1, 1, 0]
    assert 0 < (images[4] > bare[4])[9:].sum() < (images[5] > bare[5]).sum() / 2
    assert np.array_equal(images[7][9:], bare[7][9:])


def test_two_planes_give_the_depth_and_streaming_gives_the_images_of_a_replay(serve, tmp_path):
    run, table = tmp_path / "head.h5", tmp_path / "poses.csv"
    tactus("phantom", "moving-head", "-o", run, "--matrix", 128, "--planes", 2, "--frames", 6, "--truth-table", table)
    images, attributes = replay(run, "overlay", volume=tmp_path / "head_ct.mha", vessels="230,600")
    truth = np.loadtxt(table, delimiter=",", skiprows=1)[-2, 1:]
    error = (np.array(attributes[-1]["PoseMatrix"].split(","), float) - truth).reshape(3, 4)
    assert attributes[-1]["PoseTrust"] == "trusted" and np.linalg.norm(error @ [30, 30, 30, 1]) < 1

    service = serve()
    status, upload = service.request("POST", "/api/v1/arrays", (tmp_path / "head_ct.mha").read_bytes())
    tactus("send", run, "--to", service.ingest, "--protocol", "overlay", "--set", f"volume=array:{upload['id']}",
           "--set", "vessels=230,600", "--set", "overrun=wait", "-o", tmp_path / "live.h5")
    streamed, told = read_run(tmp_path / "live.h5")
    assert np.array_equal(streamed, images) and told[-1]["PoseMatrix"] == attributes[-1]["PoseMatrix"]


def test_a_live_scan_does_not_wait_for_its_pose_and_names_no_path(serve, tmp_path, volumes):
    service, shot = serve(), Shot(shift_mm=PLACE)
    for folder in "volumes", "calibrations":
        (service.folder / folder).mkdir()
    (service.folder / "volumes/head.mha").symlink_to(volumes["volume"])
    (service.folder / "calibrations/front.json").write_text(json.dumps({"views": [{
        "source": list(head_scene.CT_CENTRE + [0, 720, 0]), "detector": list(head_scene.CT_CENTRE - [0, 380, 0]),
        "u": [PITCH_MM, 0, 0], "v": [0, 0, -PITCH_MM]}]}))
    random = np.random.default_rng(5)
    with wire.Dealer(service) as client:
        def trust():
            return client.send([wire.xray(shot.counts(random))]).receive().attributes["PoseTrust"]

        client.send([wire.configuration("overlay", volume="head", view_geometry="front", stale_ms=1e5)])
        assert trust() == trust() == "searching"
        wait_for(lambda: trust() == "trusted")

    header = volumes["volume"].read_bytes().split(b"LOCAL")[0] + bytes(volumes["volume"]) + b"\n"
    pointer = service.request("POST", "/api/v1/arrays", header)[1]["id"]
    for name, cause in [(str(volumes["volume"]), "no path"), ("array:../../volumes/head.mha", "no path"),
                        ("skull", "volumes/"), (f"array:{pointer}", "with its voxels")]:
        with wire.Dealer(service) as client:
            assert cause in client.error([wire.configuration("overlay", volume=name), *wire.xray_frames(1)])


def test_what_cannot_be_placed_is_refused(tmp_path, volumes):
    def refusal(fields=None, status=1, **settings):
        return replay(run_file(tmp_path / "run.dcm", [Shot()], **fields or {}), "overlay", status, **settings)

    volume = volumes["volume"]
    assert "setting volume" in refusal(status=2)
    assert "DistanceSourceToDetector" in refusal({"DistanceSourceToDetector": None}, volume=volume)
    assert "detector_orientation=L,F" in refusal({"PatientOrientation": None}, volume=volume)
    assert "outside the volume" in refusal(status=2, volume=volume, points="30,30,30")
    assert "outside the volume" in refusal(volume=volume, labels=head_scene.labels(tmp_path / "far.mha", np.zeros(3)))
    assert "whole numbers" in refusal(volume=volume, labels=volume)
    assert "nothing to draw" in refusal(status=2, volume=volume, vessels=5000)
