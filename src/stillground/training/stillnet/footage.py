"""Synthetic footage with exact labels, made from photos alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from stillground.frames import Frame
from stillground.training.photos import Photos
from stillground.training.stillnet.actors import Sun, cast
from stillground.training.stillnet.backdrop import Backdrop
from stillground.training.stillnet.chance import SIZE, Floats, log_uniform, smooth_field, wander
from stillground.training.stillnet.course import Course
from stillground.training.stillnet.light import Light
from stillground.training.stillnet.paint import paint_streaks
from stillground.training.stillnet.sensor import Sensor

# The flow that turning the camera by one radian makes.
_TURN = (np.indices((SIZE, SIZE), np.float32)[::-1] - SIZE / 2) * np.array([[[1]], [[-1]]], "f4")


class Shot(NamedTuple):
    frame: Frame
    cover: Floats  # how much of each pixel is foreground
    empty: Floats  # the unlit scene without its actors and their shadows
    restless: Floats  # where the background stirs


class Footage:
    """One random scene, to be played once."""

    def __init__(self, rng: Generator, photos: Photos, course: Course) -> None:
        self._rng = rng
        self.frames = frames = int(log_uniform(rng, 50, 320))
        self.fps = float(rng.choice([2, 4, 8, 12, 15, 25, 25, 30, 60]))
        self._backdrops = [Backdrop(rng, photos, frames, course)]
        self._cut = frames
        if rng.random() < course.turned_camera:
            self._cut = int(rng.integers(1, frames))
            self._backdrops.append(Backdrop(rng, photos, frames, course))
        self._actors = cast(rng, photos, frames, self.fps, self._backdrops[0].colour, course)
        kinds = ((Sun.draw, 0.55), (Sun.indoors, 0.25))
        self._suns = [make(rng) for make, chance in kinds if rng.random() < chance]
        self._posts = None
        if rng.random() < 0.1:  # Actors pass behind trunks and railings.
            stripes = smooth_field(rng, log_uniform(rng, 8, 40), 1, SIZE).repeat(SIZE, axis=0)
            self._posts = (stripes if rng.random() < 0.7 else stripes.T) > 0.9
        self._light = Light(rng, frames)
        self.sensor = Sensor(rng, frames)
        self._shake = np.zeros((frames, 3), np.float32)
        self.shakiness = log_uniform(rng, 0.15, 8) if rng.random() < 0.2 else 0.0
        if self.shakiness:
            period = log_uniform(rng, 1, 8)
            sizes = (rng.uniform(0.3, 1), rng.uniform(0.3, 1), rng.uniform(0, 0.004))
            gusts = np.minimum(np.exp(0.6 * wander(rng, frames, 40)), 1.5) * self.shakiness
            for axis, size in enumerate(sizes):
                self._shake[:, axis] = wander(rng, frames, period) * gusts * size
        self._shutter = rng.uniform(0, 0.5)
        self._drops = int(log_uniform(rng, 3, 200)) if rng.random() < course.rain else 0
        self._streak = (rng.normal(0, 0.2), int(log_uniform(rng, 2, 30)))

    def __iter__(self) -> Iterator[Shot]:
        unlabelled = np.zeros((SIZE, SIZE), np.float32)
        for frame in range(self.frames):
            backdrop = self._backdrops[frame >= self._cut]
            down, right, turn = self._shake[frame].tolist()
            shake = (down, right)
            empty = backdrop.draw(frame, shake, _TURN * turn)
            if self.shakiness > 1.5 and frame:  # A hard shake blurs.
                smear = np.abs(self._shake[frame, :2] - self._shake[frame - 1, :2]) * self._shutter
                empty = ndimage.uniform_filter(empty, (*(1 + 2 * smear.astype(int)), 1))
            canvas, cover = empty.copy(), np.zeros((SIZE, SIZE), np.float32)
            for sun in self._suns:
                for actor in self._actors:
                    actor.draw(canvas, unlabelled, frame, shake, sun)
            for actor in self._actors:
                labels = cover if frame >= actor.counts_from else unlabelled
                actor.draw(canvas, labels, frame, shake, None)
            if self._posts is not None and not self.shakiness:
                canvas[self._posts], cover[self._posts] = empty[self._posts], 0
            if self._drops:
                drops = self._rng.uniform((-20, 0, 0), (SIZE, SIZE, 0.6), (self._drops, 3))
                paint_streaks(canvas, drops.astype(np.float32), *self._streak)
            recorded = self.sensor.record(self._light.shine(canvas, frame), frame)
            yield Shot(recorded, cover, empty, backdrop.restless)

    def true_background(self, shot: Shot, frame: int) -> Frame:
        """What a perfect model would hold at this frame."""
        return self.sensor.expected(self._light.shine(shot.empty, frame), frame)
