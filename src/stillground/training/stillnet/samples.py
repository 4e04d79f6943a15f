"""Run the network being trained through the real update loop, and note what it should have said."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from stillground.methods.stillnet import state as st
from stillground.methods.stillnet.grid import FEATURES
from stillground.methods.stillnet.network import Weights
from stillground.methods.stillnet.scene import SceneModel
from stillground.training.photos import Photos
from stillground.training.stillnet.chance import SIZE, Floats
from stillground.training.stillnet.course import Course
from stillground.training.stillnet.footage import Footage, Shot

QUARTER = 2
CELLS = SIZE // (2 * QUARTER)
FULL = 127  # Samples are stored as int8, with this for 1.
_KEPT = 1 / 5  # Neighbouring frames teach much the same.


class Samples(NamedTuple):
    """Both are samples x rows x columns x planes."""

    evidence: NDArray[np.int8]
    targets: NDArray[np.int8]  # each quarter's cover, staleness, and the cell's weight


def collect(
    photos: Photos, course: Course, weights: Weights, seed: tuple[int, ...], count: int
) -> Samples:
    rng = np.random.default_rng(seed)
    evidence: list[NDArray[np.int8]] = []
    targets: list[NDArray[np.int8]] = []
    while len(evidence) < count:
        footage = Footage(rng, photos, course)
        model = SceneModel(SIZE, SIZE, QUARTER, weights)
        for frame, shot in enumerate(footage):
            model.observe(shot.frame)
            if not frame:
                model.restart()
                continue
            model.weigh()
            if rng.random() < _KEPT:
                evidence.append(_stored(model.grid.cells(model.network.evidence)))
                targets.append(_stored(_targets(model, footage, shot, frame)))
            model.network.run()
            model.learn(1 / footage.fps, math.inf)
    return Samples(np.array(evidence[:count]), np.array(targets[:count]))


def _stored(planes: Floats) -> NDArray[np.int8]:
    return np.rint(planes * FULL).astype(np.int8).transpose(1, 2, 0)


def _targets(model: SceneModel, footage: Footage, shot: Shot, frame: int) -> Floats:
    def cells(picture: NDArray[Any]) -> Floats:
        planes = model.grid.planes(FEATURES)
        model.shrink(picture, planes)
        return model.grid.cells(planes)

    def distance(a: Floats, b: Floats) -> Floats:
        apart: Floats = np.sqrt(((a - b)[:4] ** 2).mean(axis=0) + ((a - b)[4:] ** 2).sum(axis=0))
        return apart / np.float32(scale)

    black, scale, gain, noise, _ = model.exposure
    known = model.grid.cells(model.state[st.MEAN : st.MEAN + FEATURES]) * np.float32(gain)
    known[:4] = np.minimum(known[:4] + black * (1 - gain), 1)
    truth = cells(footage.true_background(shot, frame))
    cover = cells(shot.cover)[:4]

    luma = truth[:4].mean(axis=0) / scale
    contrast = ndimage.morphological_gradient(luma, 3) + truth[:4].std(axis=0) / scale
    tolerance = 0.025 + 1.5 * noise / scale + footage.sensor.blockiness
    tolerance += min(footage.shakiness, 1.0) * 0.5 * contrast
    tolerance += 0.4 * ndimage.maximum_filter(cells(shot.restless)[0], 3)
    wrong = distance(known, truth) > tolerance
    covered = cover.max(axis=0) > 0.05
    seen = model.grid.cells(model.features)
    stale = wrong & ~covered & (distance(seen, truth) < distance(known, truth))
    # An object that is lost in noise, or already absorbed, shows nothing: insisting on it would
    # teach the network to repeat its last verdict whatever the evidence.
    change = ndimage.uniform_filter((seen - known) * covered, (1, 2, 2))
    shows = distance(change, np.zeros_like(change)) > 0.035 + 2.5 * noise / scale
    hidden = covered & (ndimage.uniform_filter(shows.astype(np.float32), 7) < 0.03)
    return np.concatenate([cover, [stale, np.where(hidden, 0.05, 1)]], dtype=np.float32)
