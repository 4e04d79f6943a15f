"""The things that move through a synthetic scene, and their shadows."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from stillground.training.photos import Photos
from stillground.training.stillnet.chance import (
    SIZE,
    Floats,
    as_floats,
    log_uniform,
    recolour,
    smooth_field,
    wander,
)
from stillground.training.stillnet.course import Course
from stillground.training.stillnet.paint import paint_sprite, premultiplied

_NO_SHADE = np.zeros(0, np.float32)


class Sun(NamedTuple):
    """How shadows fall."""

    length: float  # negative ones point towards the camera
    lean: float
    softness: float
    spread: float
    shade: Floats

    @classmethod
    def draw(cls, rng: Generator) -> "Sun":
        depth = rng.uniform(0.15, 0.85)
        blue = rng.uniform(-0.1, 0.4) * depth * (1 - depth)
        return cls(
            rng.choice([-1, 1]) * log_uniform(rng, 0.12, 0.8),
            rng.uniform(-1.2, 1.2),
            log_uniform(rng, 0.6, 8) * (1.2 - depth),
            1.0,
            np.array([depth + blue, depth, depth - blue], np.float32),
        )

    @classmethod
    def indoors(cls, rng: Generator) -> "Sun":
        """The wide, faint shade or glow that a person throws on walls and floors."""
        shade = rng.uniform(-0.12, 0.35) + rng.normal(0, 0.025, 3)
        length, lean = rng.choice([-1, 1]) * rng.uniform(0.5, 1.2), rng.uniform(-0.7, 0.7)
        return cls(length, lean, log_uniform(rng, 2, 9), rng.uniform(1, 2), shade.astype("f4"))


class Lane(NamedTuple):
    """A path that several actors may share."""

    place: Floats
    heading: float
    size: float
    speed: float

    @classmethod
    def draw(cls, rng: Generator, fps: float, course: Course) -> "Lane":
        size = log_uniform(rng, 7, 50) if rng.random() < 0.4 else log_uniform(rng, 30, 130)
        size *= course.close_up_zoom if rng.random() < course.close_up else 1
        speed = log_uniform(rng, 0.3, 7) * (size / 50) ** 0.5 * (25 / fps) ** 0.4
        place = rng.uniform(0.05 * SIZE, 0.95 * SIZE, 2).astype(np.float32)
        return cls(place, rng.uniform(0, 2 * np.pi), size, speed)


class Actor:
    """Passes a point of its lane, and perhaps rests there. It may rest there from the start."""

    def __init__(
        self, rng: Generator, photos: Photos, frames: int, lane: Lane, ground: Floats, rests: bool
    ) -> None:
        self._sprite = _sprite(rng, photos, lane.size * rng.uniform(0.75, 1.25), ground)
        self._shadows: dict[float, Floats] = {}
        arrival = rng.uniform(-0.05, 1) * frames
        rest = 0.0
        if rests:
            arrival = rng.uniform(0.05, 0.5) * frames if rng.random() < 0.8 else -1.0
            rest = rng.uniform(0.05, 1.2 if arrival > 0 else 0.6) * frames
        time = np.arange(frames)
        moving = (time < arrival) | (time >= arrival + rest)
        travel = np.minimum(time - arrival, 0) + np.maximum(time - arrival - rest, 0)
        travel *= lane.speed * rng.uniform(0.8, 1.2)
        # Until it first moves, it is part of the background for all anyone can tell.
        self.counts_from = max(1, int(np.argmax(travel > 1))) if rests and arrival < 0 else 1
        if rests and arrival < 0 and travel[-1] <= 1:
            self.counts_from = frames

        heading = lane.heading + travel * rng.normal(0, 0.002)
        place = lane.place + rng.normal(0, 0.15 * lane.size, 2)
        self._scale = np.exp(np.clip(travel * rng.normal(0, 0.003), -0.7, 0.5))
        self._y = place[0] + travel * np.sin(heading) + self._scale * len(self._sprite) / 2
        self._x = place[1] + travel * np.cos(heading)
        self._bend = rng.uniform(0, 0.06) * self._sprite.shape[1] * (rng.random() < 0.5)
        self._phase = np.cumsum(moving * rng.uniform(0.1, 0.6))
        if arrival > 0 and rng.random() < 0.6:  # People fidget.
            self._phase += wander(rng, frames, log_uniform(rng, 5, 40)) * rng.uniform(0, 1)
            self._x += wander(rng, frames, 30) * rng.uniform(0, 2)

    def draw(
        self, canvas: Floats, cover: Floats, frame: int, shake: tuple[float, float], sun: Sun | None
    ) -> None:
        """Draw the actor or, given a sun, its shadow."""
        scale = float(self._scale[frame])
        foot = (float(self._y[frame] + shake[0]), float(self._x[frame] + shake[1]))
        sway = (self._bend * scale, float(self._phase[frame]))
        if sun is None:
            paint_sprite(canvas, cover, self._sprite, foot, (scale, scale, 0.0), sway, _NO_SHADE)
            return
        pad = int(3 * sun.softness) + 1
        if sun.softness not in self._shadows:
            alpha = ndimage.gaussian_filter(np.pad(self._sprite[..., 3], pad), sun.softness)
            self._shadows[sun.softness] = np.repeat(alpha[..., None], 4, axis=2)
        foot = (foot[0] + (pad * sun.length - 2) * scale, foot[1] - pad * sun.lean * scale)
        shape = (scale * sun.length, scale * sun.spread, sun.lean * scale)
        paint_sprite(canvas, cover, self._shadows[sun.softness], foot, shape, sway, sun.shade)


def cast(
    rng: Generator, photos: Photos, frames: int, fps: float, ground: Floats, course: Course
) -> list[Actor]:
    """No one, a few passers-by, or busy traffic. `ground` is the scene's mean colour."""
    kind = rng.random()
    if kind < 0.06:
        return []
    if kind < 0.25:
        lanes = [Lane.draw(rng, fps, course) for _ in range(rng.integers(1, 3))]
        return [
            Actor(rng, photos, frames, lane, ground, rests=rng.random() < 0.05)
            for lane in lanes
            for _ in range(
                1 + min(16, int(frames * lane.speed / lane.size * rng.uniform(0.1, 0.5)))
            )
        ]
    return [
        Actor(rng, photos, frames, Lane.draw(rng, fps, course), ground, rests=rng.random() < 0.45)
        for _ in range(rng.integers(1, 4 + frames // 60))
    ]


def _sprite(rng: Generator, photos: Photos, size: float, ground: Floats) -> Floats:
    if photos.cutouts and rng.random() < 0.7:
        image = photos.cutouts[rng.integers(len(photos.cutouts))]
        if rng.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    else:
        image = _shape(rng, photos)
    zoom = size / (image.height * image.width) ** 0.25 / max(image.size) ** 0.5
    height, width = max(3, round(image.height * zoom)), max(3, round(image.width * zoom))
    rgba = as_floats(image.resize((width, height), Image.Resampling.BILINEAR))
    rgb = recolour(rng, rgba[..., :3])
    kind = rng.random()
    if kind < 0.1:  # camouflage
        rgb += (ground - rgb.mean(axis=(0, 1))) * rng.uniform(0.5, 1)
    elif kind < 0.28:  # dark clothes and cars, which must not pass for shadows
        rgb *= rng.uniform(0.1, 0.5)
    elif kind < 0.38:
        rgb += (1 - rgb) * rng.uniform(0.3, 0.8)
    elif kind < 0.55:  # Only a part, such as the legs, is like the ground.
        part = (smooth_field(rng, max(height, width) / 2, height, width) * 8).clip(0, 1)[..., None]
        like = ground * rng.uniform(0.5, 1.3) + (rgb - rgb.mean(axis=(0, 1))) * rng.uniform(
            0.2, 0.7
        )
        rgb += (like - rgb) * part
    elif kind < 0.62:  # one plain colour
        rgb[:] = rng.random(rng.choice([1, 3]))
    sprite = np.pad(premultiplied(np.maximum(rgb, 0), rgba[..., 3]), ((3, 3), (3, 3), (0, 0)))
    blurred: Floats = ndimage.gaussian_filter(sprite, (*rng.uniform(0.1, 0.9, 2), 0))
    return blurred


def _shape(rng: Generator, photos: Photos) -> Image.Image:
    """Boxes and ovals filled with parts of photos, from busy to plain."""
    height, width = (int(side) for side in rng.integers(50, 130, 2))
    image = Image.new("RGBA", (width, height))
    for part in range(rng.integers(1, 5)):
        alpha = Image.new("L", image.size)
        left, top, right, bottom = rng.uniform(0, 0.45 if part else 0.2, 4)
        box = (left * width, top * height, (1 - right) * width, (1 - bottom) * height)
        pen = ImageDraw.Draw(alpha)
        (pen.ellipse if rng.random() < 0.5 else pen.rectangle)(box, fill=255)
        image.paste(photos.patch(rng, height, width, log_uniform(rng, 0.3, 20)), mask=alpha)
    return image.rotate(rng.normal(0, 12) * rng.integers(2), Image.Resampling.BILINEAR, expand=True)
