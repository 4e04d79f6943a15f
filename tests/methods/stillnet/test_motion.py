"""What stillnet says of motion and of changes of scene."""

import numpy as np
import pytest
from scenes import run, scene, texture

import stillground


@pytest.mark.parametrize("fps", [2, 10, 60])
@pytest.mark.parametrize("noise", [0.01, 0.15])
def test_a_blob_says_whether_it_moves(fps, noise):
    times = np.arange(8 * fps) / fps
    lefts = 15 * (np.clip(times, 2, 4) + np.maximum(times - 6, 0))  # It rests from 4 s to 6 s.
    frames, _ = scene(
        [int(x) if t >= 2 else None for t, x in zip(times, lefts, strict=True)], noise=noise
    )
    subtractor = stillground.create(fps=fps)
    for time, frame in zip(times, frames, strict=True):
        blobs = subtractor.find_blobs(subtractor.apply(frame))
        if 2.5 <= time <= 4 or 4.7 <= time <= 6 or time >= 6.5:
            assert max(blobs, key=lambda blob: blob.area).moving == (not 4 < time <= 6), time


def test_a_frozen_model_cannot_tell_what_moves():
    frames, _ = scene([None] * 20 + [40, 50])
    subtractor = stillground.create()
    run(subtractor, frames[:-1])
    assert [b.moving for b in subtractor.find_blobs(subtractor.apply(frames[-1], 0))] == [None]


def test_a_turned_camera_is_reported_once_and_learned():
    before, _ = scene([None] * 50, ground=texture(120, 160, seed=9))
    after, _ = scene([None] * 50)
    subtractor = stillground.create()
    seen = [(subtractor.apply(frame), subtractor.scene_changed) for frame in before + after]
    assert [index for index, (_, changed) in enumerate(seen) if changed] == [50]
    assert max((mask > 0).mean() for mask, _ in seen[80:]) < 0.005
