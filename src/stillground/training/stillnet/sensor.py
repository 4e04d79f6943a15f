"""What a camera and its codec do to a synthetic scene."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from stillground.frames import Frame, from_fractions
from stillground.training.stillnet.chance import SIZE, Floats, log_uniform
from stillground.video.roundtrip import ThroughH264, through_jpeg

_UINT8, _UINT16 = np.dtype(np.uint8), np.dtype(np.uint16)
_TILE = 1024


@cache
def _noise_tiles() -> dict[str, Floats]:
    """Fresh noise for every frame would cost more than all the rest, so frames take crops."""
    rng = np.random.default_rng(0)
    white = rng.standard_normal((_TILE, _TILE, 3), np.float32)
    grain = ndimage.gaussian_filter(white + white[..., :1], (0.8, 0.8, 0))
    grey = white[..., :1].repeat(3, axis=2)
    uniform = rng.random((_TILE, _TILE, 3), np.float32)
    return {"white": white, "grain": grain / grain.std(), "grey": grey, "uniform": uniform}


class Sensor:
    def __init__(self, rng: Generator, frames: int) -> None:
        self._rng = rng
        self._tile = str(rng.choice(["white", "grain", "grey"]))
        self._sigma = np.full(frames, log_uniform(rng, 0.001, 0.03), np.float32)
        self._sigma *= rng.random() > 0.08
        self._haze = np.float32(max(0, rng.uniform(-0.08, 0.1)))
        self._signal_dependent = rng.random() < 0.3
        self._uniform: tuple[float, float] | None = None
        self._speckle = 0.0
        self._codec: Callable[[Frame], Frame] | None = None
        self._thermal: tuple[float, float] | None = None
        self._order = slice(None, None, int(rng.choice([-1, 1])))
        self.blockiness = 0.0  # the error that the codec leaves in a cell
        kind = rng.random()
        if kind < 0.16:
            self._tile, self._signal_dependent = "white", False
            self._sigma[:] = log_uniform(rng, 0.07, 0.45)
        elif kind < 0.24:
            self._sigma[:] = log_uniform(rng, 0.02, 0.15) * np.geomspace(
                1, rng.uniform(0.5, 2), frames
            )
        elif kind < 0.29:
            self._uniform = float(rng.choice([0, -0.5])), rng.uniform(0.6, 1.1)
        elif kind < 0.33:
            self._speckle = rng.uniform(0.01, 0.25)
        elif kind < 0.45:
            quality = int(log_uniform(rng, 1, 16))
            self._codec, self.blockiness = (
                partial(through_jpeg, quality=quality),
                0.2 / quality**0.7,
            )
        elif kind < 0.49:
            self._thermal = (
                rng.uniform(0.02, 0.5) * (rng.random() < 0.7),
                log_uniform(rng, 0.004, 0.1),
            )
        elif kind < 0.65:
            self._codec = partial(through_jpeg, quality=int(rng.integers(25, 96)))
        if 0.2 < kind < 0.24 or 0.65 < kind < 0.88:
            crf = int(rng.integers(18, 42))
            self._codec = ThroughH264(SIZE, SIZE, crf, int(rng.integers(10, 120)))
            self.blockiness = max(0, crf - 25) * 0.003

    def _noise(self, tile: str) -> Floats:
        top, left = self._rng.integers(_TILE - SIZE, size=2)
        return _noise_tiles()[tile][top : top + SIZE, left : left + SIZE]

    def record(self, light: Floats, frame: int) -> Frame:
        recorded = self._expose(light, frame, self._noise)
        if self._codec:
            recorded = self._codec(recorded)
        return np.ascontiguousarray(recorded[..., self._order])

    def expected(self, light: Floats, frame: int) -> Frame:
        """The mean of many recordings of `light`, before the codec."""
        if self._thermal:
            return self._expose(light, frame, lambda _: np.zeros_like(light))
        ramp = np.linspace(0, 1, 256, dtype=np.float32)[None, :, None].repeat(256, axis=0)
        ramps = self._expose(ramp, frame, lambda tile: _noise_tiles()[tile][:256, :1, :1])
        response = np.rint(ramps.mean(axis=(0, 2))).astype(np.uint8)
        return np.ascontiguousarray(response[from_fractions(light, _UINT8)][..., self._order])

    def _expose(self, light: Floats, frame: int, noise: Callable[[str], Floats]) -> Frame:
        if not self._thermal:
            light = np.minimum(light + self._haze, 1)
        sigma = self._sigma[frame]
        if self._signal_dependent:
            sigma = sigma * np.sqrt(2 * np.abs(light) + 0.1)
        light = light + sigma * noise(self._tile)
        if self._uniform:
            light += (noise("uniform") + self._uniform[0]) * self._uniform[1]
        if self._speckle:
            dice = noise("uniform")[..., :1]
            light = np.where(dice < self._speckle, dice < self._speckle / 2, light)
        if self._thermal:
            offset, span = self._thermal
            return from_fractions(offset + span * light[..., 1:2], _UINT16)
        return from_fractions(light, _UINT8)
