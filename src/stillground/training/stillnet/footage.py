"""Synthetic footage with exact labels, made from photos alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from stillground.frames import Frame
from stillground.training.photos import Photos
from stillground.training.stillnet import clutter
from stillground.training.stillnet.actors import Stage, cast
from stillground.training.stillnet.backdrop import Backdrop
from stillground.training.stillnet.chance import (
    SIZE,
    THEMES,
    Floats,
    log_uniform,
    smooth_field,
    wander,
)
from stillground.training.stillnet.light import Light
from stillground.training.stillnet.paint import lay_over, paint_sprite
from stillground.training.stillnet.sensor import Sensor
from stillground.training.stillnet.shadows import Shadows

# The flow that turning the camera by one radian makes.
_TURN = (np.indices((SIZE, SIZE), np.float32)[::-1] - SIZE / 2) * np.array([[[1]], [[-1]]], "f4")


class Shot(NamedTuple):
    frame: Frame
    cover: Floats  # how much of each of the scene's pixels is foreground
    empty: Floats  # the unlit scene without its actors and their shadows
    decoys: Floats  # 1 where shadows or reflections have changed a pixel, and less for weather
    restless: Floats  # where the background stirs
    given: bool  # The actors have just been put in place.


class Footage:
    """One random scene, to be played once."""

    def __init__(self, rng: Generator, photos: Photos) -> None:
        self.frames = frames = int(log_uniform(rng, 36, 260))
        self.fps = fps = float(rng.choice([2, 4, 8, 12, 15, 25, 25, 30, 60]))
        theme = str(rng.choice(list(THEMES), p=list(THEMES.values())))
        # Most footage has been running for long, and its background is known.
        self.opens = int(rng.uniform(0.1, 0.3) * frames) if rng.random() < 0.72 else -3
        first = Backdrop(rng, photos, frames, theme)
        self._backdrops, self._cut = [first], frames
        if rng.random() < 0.02:  # The camera is turned.
            self._cut = int(rng.integers(1, frames))
            self._backdrops.append(Backdrop(rng, photos, frames, theme))
        self._shadows = shadows = Shadows(rng, theme)
        stage = Stage(
            photos,
            frames,
            first.still,
            first.restless,
            shadows.sun,
            shadows.softness,
            theme == "plain",
            self.opens < 0,
        )
        self._actors = cast(
            rng, stage, fps, 0.95 if theme == "road" else 0.25 * (rng.random() < 0.4)
        )
        self.sensor = Sensor(rng, frames)
        self._light = Light(
            rng, photos, frames, first.still, self.sensor.harsh, 4.5 if theme == "light" else 0.3
        )
        self._choose_shake(rng)
        self._behind_leaves = rng.random() < 0.15
        self._posts = None
        if rng.random() < 0.08 and not self.shakiness:  # Actors pass behind trunks and railings.
            stripes = smooth_field(rng, log_uniform(rng, 4, 30), 1, SIZE).repeat(SIZE, axis=0)
            self._posts = (stripes if rng.random() < 0.6 else stripes.T) > 0.9
        self._screen = None
        often = 6 if theme == "clutter" else 0.3
        if rng.random() < 0.065 * often and not self.shakiness:
            self._screen = clutter.screen(rng, frames, photos, first.restless)
        chances = ((clutter.rain, 0.07), (clutter.snow, 0.045), (clutter.insects, 0.035))
        self._weather = [
            make(rng, frames) for make, chance in chances if rng.random() < chance * often
        ]
        self._clock = (
            clutter.clock(rng, fps, first.restless) if rng.random() < 0.05 * often else None
        )

    def _choose_shake(self, rng: Generator) -> None:
        frames = self.frames
        self._shake = np.zeros((frames, 3), np.float32)
        self.shakiness = log_uniform(rng, 0.08, 4.5) if rng.random() < 0.15 else 0.0
        if self.shakiness:
            period = log_uniform(rng, 1, 8)
            sizes = (rng.uniform(0.3, 1), rng.uniform(0.3, 1), rng.uniform(0, 0.008))
            gusts = np.minimum(np.exp(0.6 * wander(rng, frames, 40)), 1.5) * self.shakiness
            for axis, size in enumerate(sizes):
                self._shake[:, axis] = wander(rng, frames, period) * gusts * size
        self._shutter = rng.uniform(0, 0.6)

    def __iter__(self) -> Iterator[Shot]:
        unlabelled = np.zeros((SIZE, SIZE), np.float32)
        for frame in range(self.frames):
            backdrop = self._backdrops[frame >= self._cut]
            down, right, turn = self._shake[frame].tolist()
            empty, hangings = backdrop.draw(frame, (down, right), _TURN * turn)
            if self._screen:
                self._screen(empty, frame)
            for layer in hangings:
                lay_over(empty, unlabelled, layer)
            canvas, cover = empty.copy(), np.zeros((SIZE, SIZE), np.float32)
            poses = ((actor, actor.pose(frame, (down, right))) for actor in self._actors)
            posed = [(actor, pose) for actor, pose in poses if pose and frame >= self.opens]
            self._shadows.draw(canvas, posed)
            decoys = (np.abs(canvas[..., 1] - empty[..., 1]) > 0.04).astype(np.float32)
            for actor, pose in posed:
                labels = cover if frame >= actor.counts_from else unlabelled
                paint_sprite(canvas, labels, actor.sprite, pose, 1.0)
            if hangings and self._behind_leaves:
                lay_over(empty, unlabelled, hangings[-1])
                lay_over(canvas, cover, hangings[-1])
            if self._posts is not None:
                canvas[self._posts], cover[self._posts] = empty[self._posts], 0
            smear = np.abs(self._shake[frame, :2] - self._shake[max(frame - 1, 0), :2])
            if (spans := 1 + 2 * (smear * self._shutter).astype(int)).max() > 1:
                canvas = ndimage.uniform_filter(canvas, (*spans, 1))
            for paint in self._weather:
                dry = canvas[..., 1].copy()
                paint(canvas, frame)
                decoys[np.abs(canvas[..., 1] - dry) > 0.04] = 0.9
            recorded = self.sensor.record(self._lit(canvas, frame), frame)
            yield Shot(
                recorded, cover, empty, decoys, backdrop.restless, 0 <= frame - self.opens < 3
            )

    def true_background(self, shot: Shot, frame: int) -> Floats:
        """What a perfect model would hold at this frame."""
        return self.sensor.expected(self._lit(shot.empty, frame), frame)

    def _lit(self, canvas: Floats, frame: int) -> Floats:
        lit = self._light.shine(canvas, frame)
        if self._clock:
            self._clock(lit, frame)
        return lit
