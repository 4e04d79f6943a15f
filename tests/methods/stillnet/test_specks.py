import numpy as np
import pytest
from scipy import ndimage

from stillground.methods.stillnet.grid import Grid
from stillground.methods.stillnet.specks import drop_specks


@pytest.mark.parametrize("flurry", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_a_blob_stays_whole_if_any_of_it_is_sure_and_goes_otherwise(seed, flurry):
    rng = np.random.default_rng(seed)
    grid, cut = Grid.of(*rng.integers(12, 40, 2).tolist()), rng.uniform(-1, 1) * (seed % 2)
    verdict, out = grid.planes(5), grid.planes(4)
    verdict[:] = rng.normal(cut - 2, 3, verdict.shape)  # The padding holds anything, too.
    if not flurry:
        cells = grid.cells(verdict)
        cells[:] = ndimage.gaussian_filter(rng.normal(size=cells.shape[1:]), 4) * 40 + cut
        cells[:, :2, :2] = cells[:, -2:, -2:] = cut - 1
        cells[3, -1, -1], cells[0, 0, 0] = cut + 1, cut + 3

    def picture(planes):
        quarters = grid.cells(planes)[:4].reshape(2, 2, grid.rows, grid.columns)
        return quarters.transpose(2, 0, 3, 1).reshape(2 * grid.rows, -1)

    drop_specks(verdict, grid, cut, out)
    given, made = picture(verdict), picture(out)
    kept = ndimage.binary_propagation(
        given >= cut + (6 if flurry else 2), np.ones((3, 3)), given > cut
    )
    assert 0 < kept.sum() < (given > cut).sum()
    assert np.array_equal(made > cut, kept)
    untouched = kept | (given <= cut)
    assert np.array_equal(made[untouched], given[untouched])


@pytest.mark.parametrize("seed", range(4))
def test_a_lower_threshold_never_finds_less(seed):
    grid = Grid.of(30, 40)
    verdict, out = grid.planes(5), grid.planes(4)
    verdict[:] = np.random.default_rng(seed).normal(-7, 2, verdict.shape)
    grid.cells(verdict)[:, 10, 10] = 3
    found = False
    for cut in np.linspace(5, -5, 21).tolist():
        drop_specks(verdict, grid, cut, out)
        before, found = found, grid.cells(out) > cut
        assert not (before & ~found).any()
    assert found.any()
