"""A convolution over flat planes, for the small networks that run without PyTorch."""

import numpy as np
from numpy.typing import NDArray

from stillground.kernels.jit import kernel
from stillground.kernels.lanes import LANES, larger, load, smaller, splat, store

Planes = NDArray[np.float32]

BLOCK = 8  # output channels that are summed at once


def pack(weight: Planes, bias: Planes) -> Planes:
    """For each block of outputs: its biases, then its weights in the order they are used."""
    matrix = np.pad(np.column_stack([bias, weight]), ((0, -len(bias) % BLOCK), (0, 0)))
    return matrix.reshape(-1, BLOCK, matrix.shape[1]).transpose(0, 2, 1).astype(np.float32).ravel()


@kernel
def convolve(
    source: Planes,
    taps: NDArray[np.int64],
    weights: Planes,
    limits: tuple[float, float],
    keep: Planes | None,
    target: Planes,
    start: int,
    stop: int,
) -> None:
    """Sum `source` at the offsets `taps`, clip to `limits`, and multiply by the plane `keep`."""
    for at in range(start, stop, LANES):
        share = splat(1) if keep is None else load(keep, 0, at)
        for first in range(0, len(target), BLOCK):
            w = weights[first * (len(taps) + 1) :]
            s0, s1, s2, s3 = splat(w[0]), splat(w[1]), splat(w[2]), splat(w[3])
            s4, s5, s6, s7 = splat(w[4]), splat(w[5]), splat(w[6]), splat(w[7])
            w = w[BLOCK:]
            for tap in range(len(taps)):
                value = load(source, 0, at + taps[tap])
                i = tap * BLOCK
                s0 += value * w[i]
                s1 += value * w[i + 1]
                s2 += value * w[i + 2]
                s3 += value * w[i + 3]
                s4 += value * w[i + 4]
                s5 += value * w[i + 5]
                s6 += value * w[i + 6]
                s7 += value * w[i + 7]
            sums = (s0, s1, s2, s3, s4, s5, s6, s7)
            for output in range(BLOCK):
                clipped = smaller(larger(sums[output], limits[0]), limits[1])
                store(target, first + output, at, clipped * share)
