"""Each patch's mixture of a Gaussian background and a uniform foreground: equations 6 to 22."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stillground.kernels.jit import kernel

Codes: TypeAlias = NDArray[np.float32]  # rows x L x columns of patches

LEAST_VARIANCE = np.float32(0.001)
# Past these log odds a probability is 0 or 1 to a vote in float64. Stopping there keeps the priors
# of equation 20 from reaching 0, which they could never leave.
_SUREST = 40.0


class Mixture:
    """The parameters of all patches. Each method works on the rows from `first` to `stop`."""

    def __init__(self, rows: int, columns: int, code_width: int) -> None:
        self.mean = np.zeros((rows, code_width, columns), np.float32)
        self.variance = np.zeros_like(self.mean)
        self.priors = np.full((rows, 2, columns), 0.5, np.float32)  # background, foreground
        self.foreground = np.zeros((rows, columns))  # R_Fore of the last frame

    def train(self, codes: Codes, count: int, first: int, stop: int) -> None:
        """Welford's algorithm, for the `count`-th frame."""
        rows = slice(first, stop)
        _welford(codes, self.mean[rows], self.variance[rows], np.float32(1 / count))
        self.foreground[rows] = 0

    def classify(self, codes: Codes, rate: float, adapt: bool, first: int, stop: int) -> None:
        """Fill `foreground`, then learn with step size `rate`: the priors too, if `adapt`."""
        rows = slice(first, stop)
        gaussians = self.mean[rows], self.variance[rows]
        _classify(codes, *gaussians, self.priors[rows], self.foreground[rows], rate, adapt)


@kernel
def _welford(codes: Codes, means: Codes, variances: Codes, share: np.float32) -> None:
    for row in range(len(codes)):
        for unit in range(codes.shape[1]):
            code, mean, variance = codes[row, unit], means[row, unit], variances[row, unit]
            for x in range(len(code)):
                error = code[x] - mean[x]
                mean[x] += share * error
                variance[x] = (np.float32(1) - share) * (variance[x] + share * error * error)


@kernel
def _lifted(variance: np.float32) -> np.float32:
    """The variance rule of section 4."""
    return variance + LEAST_VARIANCE if variance < LEAST_VARIANCE else variance


@kernel
def _classify(
    codes: Codes,
    means: Codes,
    variances: Codes,
    priors: NDArray[np.float32],
    foreground: NDArray[np.float64],
    rate: float,
    adapt: bool,
) -> None:
    rows, units, columns = codes.shape
    determinant, distance = np.empty(columns), np.empty(columns)
    steps = np.empty(columns, np.float32)
    for row in range(rows):
        determinant[:], distance[:] = 1, 0
        for unit in range(units):
            code, mean, variance = codes[row, unit], means[row, unit], variances[row, unit]
            for x in range(columns):
                error, spread = code[x] - mean[x], _lifted(variance[x])  # Welford's is not, yet.
                determinant[x] *= 2 * math.pi * spread  # 21
                distance[x] += error * error / spread  # 22
        for x in range(columns):
            back, fore = np.float64(priors[row, 0, x]), np.float64(priors[row, 1, x])
            # 9, 10 and 17 as log odds. The codes lie in the unit cube, where U is 1.
            log_odds = math.log(back / (fore * math.sqrt(determinant[x]))) - distance[x] / 2
            odds = math.exp(min(max(log_odds, -_SUREST), _SUREST))
            foreground[row, x] = 1 / (1 + odds)
            steps[x] = rate * odds * foreground[row, x]
            if adapt:  # 20
                priors[row, 0, x] = (1 - rate) * back + steps[x]
                priors[row, 1, x] = (1 - rate) * fore + rate * foreground[row, x]
        if rate == 0:
            continue
        for unit in range(units):
            code, mean, variance = codes[row, unit], means[row, unit], variances[row, unit]
            for x in range(columns):
                error, spread = code[x] - mean[x], _lifted(variance[x])
                mean[x] += steps[x] * error  # 18
                variance[x] = _lifted(spread + steps[x] * (error * error - spread))  # 19
