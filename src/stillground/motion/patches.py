"""Compare frames at the pixels of one blob. Masks suggest motion; the pictures confirm it."""

import math
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from stillground.frames import Frame, white_level
from stillground.kernels.jit import kernel
from stillground.motion.events import Sample
from stillground.motion.tracks import Sighting
from stillground.motion.zones import Region

Points = NDArray[np.int64]  # rows of x, y
Levels = NDArray[np.float32]  # points x channels, in 0..1

_MOST_POINTS = 256
_ALL_AROUND = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)], np.int64)[:, None]
_LATTICE = np.array([(x, y) for y in range(16) for x in range(16)]) / 15


class Patch:
    """Pixels from all over a blob, or a part of it, to be held against other samples."""

    def __init__(self, sighting: Sighting, part: Region | None = None) -> None:
        pixels = sighting.pixels if part is None else part
        spots = np.flatnonzero(pixels)
        if len(spots) > _MOST_POINTS:  # An even stride could fall in line with the rows.
            picks = np.arange(_MOST_POINTS) * (math.sqrt(0.5) * len(spots))
            spots = spots[picks.astype(int) % len(spots)]
        rows, columns = np.divmod(spots, pixels.shape[1])
        self.points: Points = np.column_stack([columns, rows]) + np.array(sighting.blob.xyxy[:2])
        self._sample = sighting.sample
        self._seen = _levels_at(self._sample.frame, self.points)

    def change(self, other: Sample) -> float:
        """By how much these pixels differ in `other`, beyond noise; 0 if noise could explain it."""
        difference, noise = float(self._misfits(other, self.points[None])[0]), self._noise(other)
        return difference if difference > noise else 0.0

    def find(self, other: Sample, guesses: Points) -> tuple[Points, float]:
        """Where in `other` the pixels fit best, near any of `guesses`, and their misfit there."""
        for _ in range(2):
            guesses = guesses[self._misfits(other, guesses).argmin()] + _ALL_AROUND
        misfits = self._misfits(other, guesses)
        return guesses[misfits.argmin()], float(misfits.min())

    def unrest(self, pairs: list[tuple[Sample, Sample]]) -> list[float]:
        """By how much these pixels differ within each pair, beyond noise."""
        levels = cache(lambda sample: _levels_at(sample.frame, self.points))
        return [
            float(_squares(levels(a), gain * levels(b)).mean()) - noise
            for a, b in pairs
            for gain, noise in [_exposure(a, b)]
        ]

    def likeness(self, other: Frame) -> float:
        """How well the edges here agree with those in `other`, from -1 to 1, however it is lit."""
        spots = self.points + np.array([(1, 0), (-1, 0), (0, 1), (0, -1)], np.int64)[:, None]
        sides = np.array([_levels_at(f, spots).sum(axis=-1) for f in (self._sample.frame, other)])
        edges = (sides[:, ::2] - sides[:, 1::2]).reshape(2, -1)
        # The root keeps a shadow's own rim from outweighing the texture under it.
        one, two = np.sign(edges) * np.sqrt(np.abs(edges))
        return float(one @ two / (np.linalg.norm(one) * np.linalg.norm(two) + 1e-9))

    def _noise(self, other: Sample) -> float:
        return _exposure(self._sample, other)[1]

    def _misfits(self, other: Sample, places: Points) -> Levels:
        gain, noise = _exposure(self._sample, other)
        found = gain * _levels_at(other.frame, places)
        misfits: Levels = _squares(found, self._seen).mean(axis=1) - noise
        return misfits


# Each sample's levels on a lattice, and how it compares with earlier ones.
_lattices: WeakKeyDictionary[Sample, tuple[Levels, dict[float, tuple[float, float]]]]
_lattices = WeakKeyDictionary()


def _exposure(one: Sample, other: Sample) -> tuple[float, float]:
    """The gain that makes `other` as bright as `one`, and their usual squared difference then."""
    (levels, known), (others, _) = _lattice(one), _lattice(other)
    if other.time not in known:
        gain = _median((np.einsum("pc->p", levels) + 1e-3) / (np.einsum("pc->p", others) + 1e-3))
        rounding = levels.shape[1] / white_level(one.frame.dtype) ** 2
        noise = 1.5 * _median(_squares(levels, gain * others)) + rounding
        known[other.time] = gain, noise
    return known[other.time]


def _lattice(sample: Sample) -> tuple[Levels, dict[float, tuple[float, float]]]:
    if sample not in _lattices:
        points = (_LATTICE * np.subtract(sample.frame.shape[1::-1], 1)).astype(np.int64)
        _lattices[sample] = _levels_at(sample.frame, points), {}
    return _lattices[sample]


def _median(values: Levels) -> float:
    """NumPy's own takes ten times as long over so few."""
    return float(np.sort(values)[len(values) // 2])


def _squares(one: Levels, other: Levels) -> Levels:
    difference = one - other
    squares: Levels = np.einsum("...c,...c->...", difference, difference)
    return squares


def _levels_at(frame: Frame, points: Points) -> Levels:
    """The mean colour of the nine pixels around each point."""
    unit = 1 / (9 * white_level(frame.dtype))
    levels = _gather(np.atleast_3d(frame), points.reshape(-1, 2), unit)
    return levels.reshape(*points.shape[:-1], -1)


@kernel
def _gather(frame: Frame, points: Points, unit: float) -> Levels:
    height, width, channels = frame.shape
    out = np.empty((len(points), channels), np.float32)
    for index in range(len(points)):
        x, y = min(max(points[index, 0], 1), width - 2), min(max(points[index, 1], 1), height - 2)
        for channel in range(channels):
            total = 0.0
            for row in range(y - 1, y + 2):
                for column in range(x - 1, x + 2):
                    total += frame[row, column, channel]
            out[index, channel] = total * unit
    return out
