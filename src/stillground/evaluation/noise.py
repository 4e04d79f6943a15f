"""The noise that is added to frames before a method sees them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from stillground.errors import OptionError
from stillground.frames import Frame, from_fractions, white_level
from stillground.options import number


class Noise(NamedTuple):
    name: str
    add: Callable[[Frame, Generator], Frame]


def parse_noise(text: str) -> Noise:
    """`none`, or `gaussian:SIGMA` with SIGMA as a fraction of white."""
    if text == "none":
        return Noise(text, lambda frame, _: frame)
    kind, _, level = text.partition(":")
    try:
        sigma = number("sigma", float(level), 0, 1)
    except ValueError:
        kind = ""
    if kind != "gaussian":
        raise OptionError(
            f"unknown noise {text!r}; use none, or gaussian:SIGMA with SIGMA from 0 to 1"
        )
    return Noise(f"gaussian:{sigma:g}", lambda frame, rng: add_gaussian(frame, sigma, rng))


def add_gaussian(frame: Frame, sigma: float, rng: Generator) -> Frame:
    """Drawn for each channel of each pixel, then clipped."""
    noisy = rng.standard_normal(frame.shape, np.float32) * np.float32(sigma)
    noisy += frame / np.float32(white_level(frame.dtype))
    return from_fractions(noisy, frame.dtype)
