"""Random draws that the parts of a scene share."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

SIZE = 160  # pixels along a scene's side


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_field(
    rng: Generator, wavelength: float, height: int = SIZE, width: int = SIZE
) -> Floats:
    """Noise of about unit deviation whose bumps are `wavelength` pixels wide."""
    rows, columns = height / wavelength, width / wavelength
    coarse = rng.standard_normal((int(rows) + 4, int(columns) + 4), np.float32)
    top, left = 1 + rng.random(2)
    box = (left, top, left + columns, top + rows)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC, box))


def region(rng: Generator, sharpness: float, size: int = SIZE) -> Floats:
    """A random part of the scene, as weights in 0..1."""
    field = smooth_field(rng, log_uniform(rng, 40, 160), size, size)
    field -= np.quantile(field, rng.uniform(0.0, 0.85))
    return np.clip(field * np.float32(sharpness) + 0.5, 0, 1)


def wander(rng: Generator, frames: int, period: float) -> Floats:
    """A value for each frame, of about unit deviation, that turns every `period` frames."""
    values: Floats = smooth_field(rng, max(period, 1.0), 1, frames)[0]
    return values


def recolour(rng: Generator, rgb: Floats) -> Floats:
    """The same picture with other saturation, contrast, brightness and cast."""
    grey = rgb.mean(axis=-1, keepdims=True)
    rgb = grey + (rgb - grey) * rng.uniform(0.15, 1.2)
    mean = rgb.mean(axis=(0, 1))
    rgb = mean + (rgb - mean) * (
        rng.uniform(0.7, 1.3) if rng.random() < 0.7 else rng.uniform(0, 0.6)
    )
    if rng.random() < 0.3:
        rgb = rgb[..., rng.permutation(3)]
    rgb = rgb * log_uniform(rng, 0.6, 1.4) * (1 + 0.05 * rng.standard_normal(3))
    return np.asarray(rgb.clip(0.005, 1.15), np.float32)


def as_floats(image: Image.Image) -> Floats:
    return np.asarray(image, np.float32) / np.float32(255)
