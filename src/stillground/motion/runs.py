"""Connected components by runs of pixels. Masks are mostly empty, so this beats labelling them."""

import numpy as np
from numpy.typing import NDArray

from stillground.frames import Mask
from stillground.kernels.jit import kernel
from stillground.motion.blobs import Stir

Integers = NDArray[np.int64]


def measure_blobs(mask: Mask, stir: Stir) -> Integers:
    """A row for each blob: left, top, right, bottom, the sums of x and y, area, stirred area."""
    rows = np.flatnonzero(mask.any(axis=1))
    framed = np.zeros((len(rows), mask.shape[1] + 2), bool)
    framed[:, 1:-1] = mask[rows]
    row, x = np.divmod(np.flatnonzero(framed[:, 1:] != framed[:, :-1]), mask.shape[1] + 1)
    return _join(rows[row[::2]], x[::2].copy(), x[1::2].copy(), stir)


@kernel
def _root(parent: Integers, run: int) -> int:
    while parent[run] != run:
        parent[run] = parent[parent[run]]
        run = parent[run]
    return run


@kernel
def _stirred(stir: Stir, y: int, start: int, stop: int) -> int:
    rows, columns = stir.cells.shape
    line = stir.cells[min(max((y - stir.top) // stir.side, 0), rows - 1)]
    count = 0
    while start < stop:
        column = (start - stir.left) // stir.side
        end = min(stir.left + (column + 1) * stir.side, stop)
        count += (end - start) * line[min(max(column, 0), columns - 1)]
        start = end
    return count


@kernel
def _join(y: Integers, start: Integers, stop: Integers, stir: Stir) -> Integers:
    parent = np.empty(len(y), np.int64)
    behind = 0  # the first run that may still touch this one from above
    for run in range(len(y)):
        parent[run] = run
        while y[behind] < y[run] - 1 or (y[behind] < y[run] and stop[behind] < start[run]):
            behind += 1
        other = behind
        while y[other] < y[run] and start[other] <= stop[run]:
            a, b = _root(parent, other), _root(parent, run)
            parent[max(a, b)] = min(a, b)
            other += 1
    blobs = np.zeros((len(y), 8), np.int64)
    slot = np.empty(len(y), np.int64)
    count = 0
    for run in range(len(y)):
        if parent[run] == run:
            slot[run] = count
            blobs[count, 0], blobs[count, 1] = start[run], y[run]
            count += 1
        blob, length = blobs[slot[_root(parent, run)]], stop[run] - start[run]
        blob[0], blob[2], blob[3] = min(blob[0], start[run]), max(blob[2], stop[run]), y[run] + 1
        blob[4] += (start[run] + stop[run] - 1) * length // 2
        blob[5] += y[run] * length
        blob[6] += length
        blob[7] += _stirred(stir, y[run], start[run], stop[run])
    return blobs[:count]
