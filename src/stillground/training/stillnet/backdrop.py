"""The background of a synthetic scene, with all that stirs in it."""

import numpy as np
from numpy.random import Generator

from stillground.training.photos import Photos
from stillground.training.stillnet.chance import (
    SIZE,
    Floats,
    as_floats,
    log_uniform,
    recolour,
    region,
    smooth_field,
    wander,
)
from stillground.training.stillnet.course import Course
from stillground.training.stillnet.paint import paint_layer, premultiplied

_MARGIN = 20  # room for wind and shake
_FULL = SIZE + 2 * _MARGIN
_VIEW = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]


class Swell:
    """Random fields that come and go, in gusts: wind for two `axes`, glitter for one."""

    def __init__(
        self, rng: Generator, frames: int, axes: int, size: float, widths: tuple[float, float]
    ) -> None:
        coarse, period = log_uniform(rng, *widths), log_uniform(rng, 2, 35)
        fine = rng.uniform(0, 0.5)
        parts = [(1.0, 1.0)] * 3 + [(0.25, fine)] * 3
        self._fields = np.array(
            [
                np.ravel([smooth_field(rng, max(coarse * width, 2)) * share for _ in range(axes)])
                for width, share in parts
            ],
            np.float32,
        )
        gusts = np.exp(rng.uniform(0.2, 1.3) * wander(rng, frames, log_uniform(rng, 20, 120)))
        self._weights = np.array(
            [wander(rng, frames, period * width**0.7) for width, _ in parts], np.float32
        ).T * (np.minimum(gusts, 2.5)[:, None] * np.float32(size / 1.5))

    def at(self, frame: int) -> Floats:
        mixed: Floats = self._weights[frame] @ self._fields
        return mixed.reshape(-1, SIZE, SIZE)


class Backdrop:
    def __init__(self, rng: Generator, photos: Photos, frames: int, course: Course) -> None:
        rgb = recolour(rng, as_floats(photos.patch(rng, _FULL, _FULL, log_uniform(rng, 0.35, 1.6))))
        if rng.random() < 0.3:  # a road, wall or floor
            plain = recolour(rng, as_floats(photos.patch(rng, _FULL, _FULL, 12)))
            plain += smooth_field(rng, 2, _FULL, _FULL)[..., None] * rng.uniform(0, 0.03)
            rgb += (plain - rgb) * region(rng, 40, _FULL)[..., None]
        if rng.random() < 0.07:  # a lab arena, or a computer's test pattern
            pattern = smooth_field(rng, log_uniform(rng, 1, 60), _FULL, _FULL)[..., None]
            colour = rng.uniform(0.05, 0.95, rng.choice([1, 3]))
            rgb[:] = (colour + pattern * max(0, rng.uniform(-0.1, 0.25))).clip(0, 1)
        self.colour = rgb[_VIEW].mean(axis=(0, 1))
        self.restless = np.zeros((SIZE, SIZE), np.float32)
        self._ripples = self._leaves = self._glitter = None
        if rng.random() < 0.2:
            where = self._stir(region(rng, 4))
            self._ripples = where, Swell(rng, frames, 2, log_uniform(rng, 0.3, 4), (6, 60))
        if rng.random() < course.foliage:
            where = region(rng, rng.uniform(2, 8), _FULL)
            if rng.random() < 0.4:  # Against the sky, every leaf that stirs is a stark change.
                sky = rng.uniform(0.7, 1) * (1 + rng.uniform(0, 0.15) * np.array([-1, 0, 1]))
                rgb += (sky - rgb) * (where * region(rng, 20, _FULL))[..., None]
            self._stir(where[_VIEW])
            wind = Swell(rng, frames, 2, course.wind * log_uniform(rng, 0.7, 10), (20, 140))
            self._leaves = _foliage(rng, photos, where), wind
        if rng.random() < 0.15:  # water, or dappled shade
            where = self._stir(region(rng, 6))
            self._glitter = where, Swell(rng, frames, 1, log_uniform(rng, 0.03, 0.3), (3, 16))
        self._ground = premultiplied(rgb, np.ones((_FULL, _FULL), np.float32))
        self._still = np.ascontiguousarray(rgb[_VIEW])

    def _stir(self, where: Floats) -> Floats:
        self.restless = np.maximum(self.restless, where)
        return where

    def draw(self, frame: int, shake: tuple[float, float], roll: Floats) -> Floats:
        """`shake` moves the view, in pixels; `roll` is the flow that turning the camera adds."""
        canvas = self._still.copy()
        top, left = _MARGIN - shake[0], _MARGIN - shake[1]
        if self._ripples:
            where, swell = self._ripples
            paint_layer(canvas, self._ground, roll + where * swell.at(frame), top, left)
        elif any(shake):
            paint_layer(canvas, self._ground, roll, top, left)
        if self._glitter:
            where, swell = self._glitter
            canvas *= np.exp(where * swell.at(frame)[0])[..., None]
        if self._leaves:
            layer, wind = self._leaves
            paint_layer(canvas, layer, roll + wind.at(frame), top, left)
        return canvas


def _foliage(rng: Generator, photos: Photos, where: Floats) -> Floats:
    def field(wavelength: float) -> Floats:
        return smooth_field(rng, wavelength, _FULL, _FULL)

    leaf = log_uniform(rng, 2, 10)
    clumps = field(leaf) + rng.uniform(0.3, 1) * field(4 * leaf)
    alpha = np.clip(3 * (clumps + rng.uniform(2.5, 5) * where - 3), 0, 1) * (where > 0)
    rgb = recolour(rng, as_floats(photos.patch(rng, _FULL, _FULL, log_uniform(rng, 0.3, 4))))
    tint = rng.uniform((0.1, 0.15, 0.05), (0.7, 0.55, 0.3)) * rng.uniform(0.4, 1.2)
    rgb += (tint - rgb) * rng.uniform(0.3, 1)
    rgb *= np.exp(rng.uniform(0.1, 0.5) * (field(leaf) + 0.6 * field(3 * leaf)))[..., None]
    return premultiplied(np.minimum(rgb, 1), alpha)
