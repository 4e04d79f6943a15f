"""The things that move through a synthetic scene, and the paths that they take."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from stillground.training.photos import Photos
from stillground.training.stillnet.chance import FINE, SIZE, Floats, log_uniform, wander
from stillground.training.stillnet.figures import build_block, build_figure
from stillground.training.stillnet.paint import Pose, texture
from stillground.training.stillnet.vehicles import Points, build_vehicle

_CREEP = 0.2  # pixels in a frame; an animal this slow may be in view from start to end


class Lane(NamedTuple):
    """A path that several actors may share."""

    place: Floats
    heading: float
    size: float
    speed: float
    tilt: float | None  # how far the camera looks down on it, if it is a road

    @classmethod
    def draw(cls, rng: Generator, fps: float, road: bool, stage: "Stage") -> "Lane":
        kind = rng.random()
        low: float
        low, high = (
            (3, 16) if kind < (0.15 if road else 0.25) else (14, 65) if kind < 0.82 else (60, 150)
        )
        if stage.stark and kind > 0.25:
            low, high = (2.5, 7) if kind < 0.5 else (14, 65) if kind < 0.7 else (45, 110)
        size = log_uniform(rng, low, high) * (0.55 if road and kind > 0.82 else 0.85 if road else 1)
        speed = log_uniform(rng, 0.15, 3) * (size / 25) ** 0.5 * (25 / fps) ** 0.4
        if stage.stark and size < 16:
            speed = log_uniform(rng, 0.5, 9)
        if stage.peopled and not road and rng.random() < 0.25:
            speed = log_uniform(rng, 0.04, _CREEP)
        # More passes under a tree than through its crown.
        places = rng.uniform(0.05 * SIZE, 0.95 * SIZE, (3, 2)).astype(np.float32)
        place = places[stage.restless[tuple(places.astype(int).T)].argmin()]
        heading = rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.35:
            heading = rng.choice([0, np.pi]) + rng.normal(0, 0.15)
        return cls(
            place,
            heading,
            size,
            speed * (1 + road * rng.uniform(0.5, 3)),
            rng.uniform(0.1, 0.8) if road else None,
        )


class Stage(NamedTuple):
    """What all the actors of a scene share."""

    photos: Photos
    frames: int
    ground: Floats  # the empty scene
    restless: Floats  # where it stirs
    sun: Points  # where the shadow of a point one unit up falls on the ground
    softness: float  # of that shadow
    stark: bool  # whether actors are sudden, plain, and often very small or large
    peopled: bool  # whether actors may be in the first frame


class Actor:
    """Passes a point of its lane, and perhaps rests there. It may rest there from the start."""

    def __init__(self, rng: Generator, stage: Stage, lane: Lane, rests: bool) -> None:
        self._build(rng, stage, lane)
        frames = stage.frames
        arrival = rng.uniform(-0.05, 1) * frames
        rest = 0.0
        if rests:
            arrival = (
                rng.uniform(0.05, 0.5) * frames if rng.random() < 0.5 or not stage.peopled else -1.0
            )
            rest = rng.uniform(0.05, 1.2 if arrival > 0 else 0.6) * frames
        time = np.arange(frames)
        moving = (time < arrival) | (time >= arrival + rest)
        travel = np.minimum(time - arrival, 0) + np.maximum(time - arrival - rest, 0)
        travel *= lane.speed * rng.uniform(0.8, 1.2)
        # Until it first moves, it is part of the background for all anyone can tell.
        self.counts_from = 1
        if stage.peopled and ((rests and arrival < 0) or lane.speed < _CREEP):
            self.counts_from = int(np.searchsorted(travel - travel[0], 0.7))
        # Some come out of a door, or out of a gap in the recording.
        self._enters = arrival if rng.random() < (0.6 if stage.stark else 0.05) else 0

        heading = lane.heading + travel * rng.normal(0, 0.004 if self.walks else 0.0005)
        place = lane.place + rng.normal(0, 0.15 * lane.size, 2)
        self._scale = np.exp(np.clip(travel * rng.normal(0, 0.005), -0.7, 0.5))
        self._y = place[0] + travel * np.sin(heading) + self._scale * len(self.sprite) / 2 / FINE
        self._x = place[1] + travel * np.cos(heading)
        limber = self.walks and rng.random() < 0.65
        self._bend = rng.uniform(0, 0.05) * self.sprite.shape[1] / FINE * limber
        self._stride = rng.uniform(0, 0.5) * limber
        self._phase = np.cumsum(moving * rng.uniform(0.1, 0.5) * min(1, 2 * lane.speed))
        if limber and arrival > 0:  # People fidget.
            self._phase += wander(rng, frames, log_uniform(rng, 5, 40)) * rng.uniform(0, 0.7)
            self._x += wander(rng, frames, 30) * rng.uniform(0, 1)

    def _build(self, rng: Generator, stage: Stage, lane: Lane) -> None:
        size = lane.size * FINE * rng.uniform(0.75, 1.25)
        self.walks = lane.tilt is None
        if lane.tilt is None:
            ground = stage.ground[int(lane.place[0]), int(lane.place[1])]
            if stage.stark and rng.random() < 0.65:
                rgb, alpha = build_block(rng, stage.photos, size, ground)
            else:
                rgb, alpha = build_figure(rng, stage.photos, size, ground)
            self.margin = int(3 * stage.softness) + 4
            rgb = np.pad(rgb, ((self.margin,) * 2, (self.margin,) * 2, (0, 0)))
            alpha = shadow = np.pad(alpha, self.margin)
            feet = alpha * (np.arange(len(alpha)) > len(alpha) - self.margin - 0.06 * size)[:, None]
            underside = np.minimum(2 * ndimage.gaussian_filter(feet, (1 + size / 60, size / 12)), 1)
            underside[[0, -1]] = 0
        else:
            rgb, alpha, shadow, underside = build_vehicle(
                rng, stage.photos, size, lane.heading, lane.tilt, stage.sun
            )
        smear = np.abs([np.sin(lane.heading), np.cos(lane.heading)]) * lane.speed
        blur = np.minimum(rng.uniform(0, 0.9, 2) + smear * max(0, rng.uniform(-0.3, 0.4)), 1.5)
        self.sprite = ndimage.gaussian_filter(texture(rgb, alpha), (*blur, 0))
        shadow = ndimage.gaussian_filter(shadow, stage.softness)
        self.shadow, self.underside = (a[..., None].repeat(4, axis=2) for a in (shadow, underside))

    def pose(self, frame: int, shake: tuple[float, float]) -> Pose | None:
        """None if it is far from the view."""
        scale, y, x = float(self._scale[frame]), float(self._y[frame]), float(self._x[frame])
        reach = SIZE / 2 + max(self.sprite.shape) * scale
        if frame < self._enters or max(abs(y - SIZE / 2), abs(x - SIZE / 2)) > reach:
            return None
        sway = self._bend * scale, self._stride, float(self._phase[frame])
        return Pose(y + shake[0], x + shake[1], scale, scale, 0.0, *sway)


def cast(rng: Generator, stage: Stage, fps: float, roads: float) -> list[Actor]:
    """No one, a few passers-by, or busy traffic. `roads` is the share of vehicles."""
    kind = rng.random()
    if kind < 0.05:
        return []
    if kind < 0.27 + 0.4 * roads:
        lanes = [
            Lane.draw(rng, fps, rng.random() < roads, stage) for _ in range(rng.integers(1, 4))
        ]
        # A lane that is never still must not pass for water or a screen.
        density = log_uniform(rng, 0.12, 0.8)
        return [
            Actor(rng, stage, lane, rests=rng.random() < 0.05)
            for lane in lanes
            for _ in range(1 + min(18, int(stage.frames * lane.speed / lane.size * density)))
        ]
    return [
        Actor(
            rng,
            stage,
            Lane.draw(rng, fps, rng.random() < roads, stage),
            rests=rng.random() < 0.42,
        )
        for _ in range(rng.integers(1 + stage.stark, 4 + stage.stark + stage.frames // 70))
    ]
