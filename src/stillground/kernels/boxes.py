"""Sum a picture over boxes in two passes, down and then across, so that both run in vectors."""

from typing import Any

from numpy.typing import NDArray

from stillground.kernels.jit import kernel


@kernel
def sum_down(rows: NDArray[Any], first: int, count: int, out: NDArray[Any]) -> None:
    """Add up `count` rows from `first` on. Past the top and bottom, the outermost repeat."""
    out[:] = 0
    for y in range(first, first + count):
        line = rows[min(max(y, 0), len(rows) - 1)]
        for i in range(len(out)):
            out[i] += out.dtype.type(line[i])


@kernel
def sum_across(line: NDArray[Any], count: int, channels: int, out: NDArray[Any]) -> None:
    """At each place of `out` with room for them, add up the `count` pixels from there on."""
    out[:] = 0
    for x in range(count):
        moved = line[x * channels :]
        for i in range(len(out) - (count - 1) * channels):
            out[i] += moved[i]
