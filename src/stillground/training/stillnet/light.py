"""The light on a synthetic scene."""

import numpy as np
from numpy.random import Generator

from stillground.training.stillnet.chance import (
    Floats,
    log_uniform,
    region,
    smooth_field,
    wander,
)


class Light:
    """Auto-exposure, clouds, lamps, a fade from black and a switch to infrared."""

    def __init__(self, rng: Generator, frames: int) -> None:
        time = np.arange(frames)

        def switch() -> Floats:
            ramp = (time - rng.uniform(0, frames)) / log_uniform(rng, 0.5, 40)
            return np.clip(ramp, 0, 1).astype(np.float32)

        level = np.zeros((frames, 3))
        if rng.random() < 0.4:
            level += wander(rng, frames, log_uniform(rng, 8, 150))[:, None] * log_uniform(
                rng, 0.01, 0.2
            )
        if rng.random() < 0.15:
            level += switch()[:, None] * (rng.normal(0, 0.4) + rng.normal(0, 0.06, 3))
        if rng.random() < 0.15:
            level += rng.normal(0, log_uniform(rng, 0.003, 0.03), (frames, 1))
        if rng.random() < 0.1:
            level += np.log(log_uniform(rng, 0.15, 0.6))
        self._gain = np.exp(level).astype(np.float32)
        if rng.random() < 0.02:
            self._gain[: rng.integers(1, 8)] = 0

        self._local = None
        kind = rng.random()
        if kind < 0.2:
            shape = smooth_field(rng, log_uniform(rng, 50, 200)) * 0.5 + rng.normal(0, 0.5)
            if rng.random() < 0.4:
                shape = region(rng, log_uniform(rng, 1, 10)) * np.float32(rng.choice([-1, 1]))
            tint = (1 + rng.normal(0, 0.08, 3)).astype(np.float32)
            course = switch() - (rng.random() < 0.5)
            if kind < 0.09:
                course = 0.4 * wander(rng, frames, log_uniform(rng, 15, 120))
            self._local = shape[..., None] * tint, course * np.float32(log_uniform(rng, 0.15, 1.3))

        # No real scene is quite steady: its light drifts a little, differently in each part.
        self._drift = None
        if rng.random() < 0.6:
            shape = smooth_field(rng, log_uniform(rng, 10, 100))
            if rng.random() < 0.5:
                shape = np.tanh(5 * shape)
            course = wander(rng, frames, log_uniform(rng, 4, 80)) * log_uniform(rng, 0.005, 0.05)
            self._drift = shape[..., None].repeat(3, axis=2), course

        kind = rng.random()
        self._grey_from = 0 if kind < 0.15 else rng.integers(frames) if kind < 0.17 else frames
        self._grey = rng.dirichlet([3, 3, 3]).astype(np.float32)[:, None].repeat(3, axis=1)

    def shine(self, canvas: Floats, frame: int) -> Floats:
        if self._drift:
            shape, course = self._drift
            canvas = canvas + (0.8 * canvas + 0.1) * shape * course[frame]
        mixing = np.diag(self._gain[frame])
        if frame >= self._grey_from:
            mixing = mixing @ self._grey
        lit: Floats = (canvas.reshape(-1, 3) @ mixing).reshape(canvas.shape)
        if self._local:
            shape, course = self._local
            lit *= np.exp(course[frame] * (shape[..., 1:2] if frame >= self._grey_from else shape))
        return lit
