"""Where nothing at all has changed, nothing is foreground, whatever the network guesses."""

from stillground.kernels.jit import kernel
from stillground.kernels.lanes import LANES, above, larger, load, smaller, store
from stillground.methods.stillnet import state as st
from stillground.methods.stillnet.evidence import DISTANCE
from stillground.methods.stillnet.grid import Grid, Planes
from stillground.methods.stillnet.network import STALE

_UNCHANGED = 0.1  # less than sensor noise gives, so faint objects in noise are not touched


@kernel
def find_ceiling(evidence: Planes, state: Planes, grid: Grid, ceiling: Planes) -> None:
    """The highest logit that each cell may get."""
    for at in range(grid.start, grid.stop, LANES):
        most = load(evidence, DISTANCE, at)
        for offset in (-grid.stride, -1, 1, grid.stride):
            most = larger(most, load(evidence, DISTANCE, at + offset))
        store(ceiling, 0, at, (100 * above(most, _UNCHANGED) - 6) * load(state, st.INSIDE, at))


@kernel
def apply_ceiling(verdict: Planes, grid: Grid, ceiling: Planes) -> None:
    for part in range(STALE):
        for at in range(grid.start, grid.stop, LANES):
            store(verdict, part, at, smaller(load(verdict, part, at), load(ceiling, 0, at)))
