"""The small U-Net that turns evidence into a verdict, run by our own kernels."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillground.kernels.convolution import convolve, pack
from stillground.kernels.jit import kernel
from stillground.methods.stillnet import evidence
from stillground.methods.stillnet.grid import Grid, Planes

Weights = Mapping[str, NDArray[np.float32]]

# The verdict: a foreground logit for each quarter, then one for "the background is out of date".
STALE = 4


class Layer(NamedTuple):
    """A convolution, with a ReLU unless it is the last.

    A step to a coarser level averages 2x2 cells first. A step to a finer one repeats each cell
    and adds what that level held on the way down.
    """

    level: int
    size: int
    inputs: int
    outputs: int


LAYERS = (
    Layer(0, 1, evidence.PLANES, 24),
    Layer(0, 1, 24, 16),
    Layer(1, 3, 16, 24),
    Layer(2, 3, 24, 32),
    Layer(3, 3, 32, 32),
    Layer(3, 3, 32, 32),
    Layer(3, 3, 32, 32),
    Layer(2, 3, 32, 24),
    Layer(1, 3, 24, 16),
    Layer(0, 3, 16, 8),
    Layer(0, 3, 8, 8),
)
_LEVELS = 4
_WIDEST = 32


@cache
def shipped_weights() -> Weights:
    with np.load(Path(__file__).with_name("weights.npz")) as arrays:
        return dict(arrays)


class Network:
    """The layers, with working memory for one grid. Fill `evidence`, `run`, then read `verdict`."""

    def __init__(self, weights: Weights, grid: Grid) -> None:
        grids = [grid]
        while len(grids) < _LEVELS:
            grids.append(grids[-1].halved())
        self._grids = tuple(grids)
        # Each level has two banks that take turns as input and output, then a plane of its cells.
        self._levels = tuple(level.planes(2 * _WIDEST + 1) for level in grids)
        for level, planes in zip(grids, self._levels, strict=True):
            level.cells(planes[-1])[:] = 1
        self._layers = np.array(LAYERS)
        self._sizes = np.array(grids)
        self._weights = np.concatenate(
            [pack(weights[f"weight{i}"], weights[f"bias{i}"]) for i in range(len(LAYERS))]
        )
        self.evidence = self._levels[0][: evidence.PLANES]
        bank = sum(layer.level == 0 for layer in LAYERS) % 2 * _WIDEST
        self.verdict = self._levels[0][bank : bank + STALE + 1]

    def run(self) -> None:
        _forward(self._levels, self._sizes, self._layers, self._weights)


@kernel
def _forward(
    levels: tuple[Planes, ...], sizes: NDArray[np.int64], layers: NDArray[np.int64], weights: Planes
) -> None:
    banks = np.zeros(_LEVELS, np.int64)
    last, used = 0, 0
    for index in range(len(layers)):
        level, size = layers[index, 0], layers[index, 1]
        inputs, outputs = layers[index, 2], layers[index, 3]
        grid, last_grid = _grid(sizes[level]), _grid(sizes[last])
        source = levels[level][banks[level] :]
        if level > last:
            _pool(levels[last][banks[last] :], last_grid, source, grid, inputs)
        elif level < last:
            _add_enlarged(levels[last][banks[last] :], last_grid, source, grid, inputs)
        banks[level] = _WIDEST - banks[level]
        target = levels[level][banks[level] : banks[level] + outputs]
        floor = -1e30 if index == len(layers) - 1 else 0.0
        _convolve(source[:inputs], target, levels[level][-1:], grid, size, weights[used:], floor)
        used += outputs * (1 + inputs * size * size)
        last = level


@kernel
def _grid(size: NDArray[np.int64]) -> Grid:
    return Grid(size[0], size[1], size[2], size[3], size[4])


@kernel
def _convolve(
    source: Planes,
    target: Planes,
    inside: Planes,
    grid: Grid,
    size: int,
    weights: Planes,
    floor: float,
) -> None:
    taps = np.empty(len(source) * size * size, np.int64)
    for tap in range(len(taps)):
        plane, y, x = tap // (size * size), tap // size % size, tap % size
        taps[tap] = plane * source.shape[1] + (y - size // 2) * grid.stride + x - size // 2
    convolve(source, taps, weights, (floor, 1e30), inside, target, grid.start, grid.stop)


@kernel
def _pool(fine: Planes, fine_grid: Grid, coarse: Planes, grid: Grid, count: int) -> None:
    for plane in range(count):
        for row in range(grid.rows):
            at = fine_grid.start + 2 * row * fine_grid.stride
            below = at + fine_grid.stride * (2 * row + 1 < fine_grid.rows)
            top, bottom = fine[plane, at:], fine[plane, below:]
            out = coarse[plane, grid.start + row * grid.stride :]
            for x in range(grid.columns):
                total = top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1]
                out[x] = total * np.float32(0.25)
            if fine_grid.columns % 2:  # Half of the last block was padding.
                out[grid.columns - 1] *= 2


@kernel
def _add_enlarged(coarse: Planes, coarse_grid: Grid, fine: Planes, grid: Grid, count: int) -> None:
    for plane in range(count):
        for row in range(grid.rows):
            line = coarse[plane, coarse_grid.start + row // 2 * coarse_grid.stride :]
            out = fine[plane, grid.start + row * grid.stride :]
            for x in range(coarse_grid.columns):
                value = line[x]
                out[2 * x] += value
                out[2 * x + 1] += value
            out[grid.columns] = 0
