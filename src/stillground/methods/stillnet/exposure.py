"""Measure what holds for a whole frame: its levels, gain and noise."""

import numpy as np

from stillground.kernels.jit import kernel
from stillground.methods.stillnet import state as st
from stillground.methods.stillnet.grid import GREEN, RED_BLUE, Grid, Planes
from stillground.methods.stillnet.state import Exposure

_SAMPLES_ACROSS = 16
# The rows of the samples.
_KNOWN, _VARIANCE, _RESIDUE, _RATIO, _SEEN, _SEEN_COLOUR, _KNOWN_COLOUR = range(7)


def measure_exposure(
    features: Planes, state: Planes, grid: Grid, black: float, least_span: float
) -> Exposure:
    """Judge a frame from a lattice of cells. `black` is the previous frame's."""
    samples = np.empty((7, _SAMPLES_ACROSS**2), np.float32)
    voters = _sample(features, state, grid, black, samples)
    level, variance, residue, ratio = np.sort(samples[:_SEEN])
    count = len(level)

    gain = ratio.item(voters // 2)
    spread = ratio.item(voters * 3 // 4) - ratio.item(voters // 4)
    # A gain that noise could explain would only make the hidden background drift.
    if abs(gain - 1) < 0.01 + 0.25 * spread:
        gain = 1.0
    gain = min(max(gain, 0.1), 10.0)

    # Thermal and 12-bit cameras use a sliver of the range, so levels follow the scene.
    low, high = (black + gain * (level.item(index) - black) for index in (2, count - 3))
    noise = residue.item(count // 2) / 0.6745
    span = max(high - low, least_span, 8 * noise, 8 * variance.item(count // 2) ** 0.5)
    unexplained = _unexplained(samples, black, gain, noise, 0.03 * span)
    upheaval = _unexplained(samples, black, gain, noise, 0.07 * span)
    black = max(0.0, low - 2 * span)
    recoloured = _recoloured(samples, gain, 0.012 * span + 3 * noise)
    return Exposure(black, max(high - black, span), gain, noise, unexplained, upheaval, recoloured)


@kernel
def _recoloured(samples: Planes, gain: float, faint: float) -> bool:
    seen, known = samples[_SEEN_COLOUR].mean(), samples[_KNOWN_COLOUR].mean() * gain
    return bool(max(seen, known) > max(3 * min(seen, known), faint))


@kernel
def _unexplained(samples: Planes, black: float, gain: float, noise: float, slack: float) -> float:
    count = 0
    for i in range(samples.shape[1]):
        change = samples[_SEEN, i] - black - gain * (samples[_KNOWN, i] - black)
        count += abs(change) > 3 * max(noise, samples[_VARIANCE, i] ** 0.5) + slack
    return count / len(samples[_SEEN])


@kernel
def _sample(features: Planes, state: Planes, grid: Grid, black: float, samples: Planes) -> int:
    count = samples.shape[1]
    voters = 0
    for everyone in range(2):
        voters = 0
        for i in range(count):
            row = (2 * (i // _SAMPLES_ACROSS) + 1) * grid.rows // (2 * _SAMPLES_ACROSS)
            column = (2 * (i % _SAMPLES_ACROSS) + 1) * grid.columns // (2 * _SAMPLES_ACROSS)
            at = grid.start + row * grid.stride + column
            seen = known = diagonal = 0.0
            for part in range(4):
                seen += features[part, at] / 4
                known += state[st.MEAN + part, at] / 4
                change = (features[part, at] - state[st.MEAN + part, at]) / 4
                diagonal += change if part == 0 or part == 3 else -change
            samples[_KNOWN, i] = known
            samples[_VARIANCE, i] = state[st.DETAIL_VARIANCE, at]
            # Objects and light leave little in this finest detail.
            samples[_RESIDUE, i] = abs(diagonal)
            samples[_RATIO, i] = np.inf
            samples[_SEEN, i] = seen
            samples[_SEEN_COLOUR, i] = abs(features[RED_BLUE, at]) + abs(features[GREEN, at])
            known_colour = abs(state[st.MEAN + RED_BLUE, at]) + abs(state[st.MEAN + GREEN, at])
            samples[_KNOWN_COLOUR, i] = known_colour
            if everyone or state[st.BELIEF, at] < 0.5:
                samples[_RATIO, i] = (abs(seen - black) + 1e-5) / (abs(known - black) + 1e-5)
                voters += 1
        if voters > count // 8:
            break
    return voters
