import json
import shutil

import numpy as np
import pytest
from scenes import crossing, f_measure, run, scene, write_pictures

import stillground

FRAMES, TRUTH = scene(crossing(after=10))


def write_labelled(folder, truth=TRUTH):
    write_pictures(folder / "input", FRAMES, "in{:06d}.png")
    write_pictures(folder / "groundtruth", truth, "gt{:06d}.png")
    (folder / "temporalROI.txt").write_text("11 35")
    return folder


@pytest.fixture
def scores(command, tmp_path):
    def evaluate(*arguments):
        outcome = command("evaluate", *arguments, "--json", tmp_path / "scores.json", "--force")
        document = json.loads((tmp_path / "scores.json").read_text())
        assert f"{document['mean_of_videos']['f_measure']:.4f}" in outcome.out
        return document

    return evaluate


def test_only_the_temporal_roi_is_scored_through_apply(scores, tmp_path):
    folder = write_labelled(tmp_path / "yard")
    (folder / "temporalROI.txt").write_bytes("\ufeff11\t35 \r\n".encode())
    (video,) = scores(folder)["videos"]
    assert video["f_measure"] == f_measure(run(stillground.create(), FRAMES)[10:35], TRUTH[10:35])
    assert (video["video"], video["method"], video["noise"]) == ("yard", "stillnet", "none")


def test_means_of_videos_and_of_categories(scores, tmp_path):
    write_labelled(tmp_path / "set" / "easy" / "a")
    write_labelled(tmp_path / "set" / "easy" / "b", np.roll(TRUTH, 5, axis=2))
    write_labelled(tmp_path / "set" / "hard" / "c", np.roll(TRUTH, 15, axis=2))
    document = scores(tmp_path / "set")
    a, b, c = (video["f_measure"] for video in document["videos"])
    assert a > b > c
    assert document["mean_of_videos"]["f_measure"] == pytest.approx((a + b + c) / 3)
    assert document["mean_of_categories"]["f_measure"] == pytest.approx(((a + b) / 2 + c) / 2)


def test_noise_is_applied_and_seeded(scores, tmp_path):
    noisy = (write_labelled(tmp_path / "yard"), "--noise", "gaussian:0.4")
    first = scores(*noisy)
    assert first == scores(*noisy) != scores(*noisy, "--seed", 1)
    assert first["videos"][0]["f_measure"] < scores(noisy[0])["videos"][0]["f_measure"]


def relabel(folder, labels):
    write_pictures(folder / "groundtruth", labels, "gt{:06d}.png")


@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("gt000020.png", lambda folder: (folder / "groundtruth/gt000020.png").unlink()),
        ("in000003.png", lambda folder: (folder / "input/in000003.png").unlink()),
        ("groundtruth is missing", lambda folder: shutil.rmtree(folder / "groundtruth")),
        ("temporalROI.txt", lambda folder: (folder / "temporalROI.txt").write_text("all")),
        ("gt000011.png is 160x60", lambda folder: relabel(folder, [m[:60] for m in TRUTH])),
        ("the value 1", lambda folder: relabel(folder, [m // 255 for m in TRUTH])),
        ("no labelled pixel", lambda folder: relabel(folder, [m * 0 + 85 for m in TRUTH])),
    ],
)
def test_a_faulty_data_set_is_named_not_scored(cause, spoil, command, tmp_path):
    spoil(write_labelled(tmp_path))
    assert command("evaluate", tmp_path).failed_with(cause)


def test_bad_usage(command, tmp_path):
    assert command("evaluate", tmp_path).failed_with("CDnet's layout")
    assert command("evaluate", tmp_path, "--noise", "gaussian:51").failed_with("SIGMA", 2)
