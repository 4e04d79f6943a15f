"""stillnet's loop on the cell grid: observe, judge, learn. Training runs this very code."""

from dataclasses import dataclass

import numpy as np

from stillground.frames import Frame
from stillground.methods.stillnet import state as st
from stillground.methods.stillnet.evidence import gather_evidence
from stillground.methods.stillnet.exposure import measure_exposure
from stillground.methods.stillnet.grid import FEATURES, Grid, Planes
from stillground.methods.stillnet.network import Network, Weights
from stillground.methods.stillnet.pixels import shrink_frame
from stillground.methods.stillnet.shake import ShakeMeter
from stillground.methods.stillnet.state import Exposure
from stillground.methods.stillnet.update import Rates, learn, remember_verdict
from stillground.methods.stillnet.veto import apply_ceiling, find_ceiling

_SURE = 20.0  # a logit that no sensitivity overturns


@dataclass
class Summary:
    """What is remembered of the scene as a whole."""

    frames: int = 0
    black: float = 0.0
    scale: float = 1.0
    covered: float = 0.0  # the share of the last frame that was foreground
    swamped: float = 0.0  # seconds for which nearly all has been foreground
    upset: float = 0.0  # seconds since the whole view changed at once, or 0
    drift_y: float = 0.0  # the usual shift, in pixels
    drift_x: float = 0.0


class SceneModel:
    """The statistics of one scene, and the working memory to judge a frame against them."""

    def __init__(self, height: int, width: int, quarter: int, weights: Weights) -> None:
        self.quarter = quarter
        self.threads = 1
        self.grid = Grid.over(height, width, quarter)
        self.network = Network(weights, self.grid)
        self.features = self.grid.planes(FEATURES)
        self.state = self.grid.planes(st.PLANES)
        self.grid.cells(self.state[st.INSIDE])[:] = 1
        self.summary = Summary()
        self._ceiling = self.grid.planes(1)
        self._shake = ShakeMeter(self.grid)
        # These describe the frame in hand only.
        self.shift = (0, 0)
        self.exposure = Exposure(0.0, 1.0, 1.0, 0.0, 0.0)
        self.least_span = 1.0

    def shrink(self, frame: Frame, out: Planes) -> None:
        shrink_frame(frame, self.quarter, self.shift, out, self.grid, self.threads)

    def observe(self, frame: Frame, steady: bool = True) -> None:
        """Take a frame in hand. If `steady`, line it up with the background."""
        self.least_span = least_span(frame)
        self.shift = (0, 0)
        self.shrink(frame, self.features)
        if not (steady and self.summary.frames):
            return
        down, right = self._shake.measure(self.features, self.state, self.summary.scale)
        self.shift = (round(down * self.quarter), round(right * self.quarter))
        if self.shift != (0, 0):
            self.shrink(frame, self.features)
            self._fill_unseen_border()

    def restart(self) -> None:
        """Forget all, and take the frame in hand for the background."""
        self.state[: st.INSIDE] = 0
        self.state[st.MEAN : st.MEAN + FEATURES] = self.features
        self.state[st.PREVIOUS : st.PREVIOUS + FEATURES] = self.features
        self.state[st.ANCHOR : st.ANCHOR + FEATURES] = self.features
        self.state[st.STEADY] = 1
        self.state[st.RECENT] = self.features[:4].mean(axis=0)
        self.state[st.SUPPORT] = self.state[st.INSIDE]
        self.grid.cells(self.network.verdict)[:] = -_SURE
        self.summary = Summary(frames=1)
        self._measure_exposure()
        self.summary.black, self.summary.scale = self.exposure[:2]

    @property
    def lost(self) -> bool:
        """Whether this is another view now. The camera first gets a second to settle."""
        return self.summary.upset > 1.0 or self.summary.swamped > 3.0

    def weigh(self, remember: bool = True) -> None:
        """Fill the network's evidence for the frame in hand."""
        self._measure_exposure()
        evidence = self.network.evidence
        gather_evidence(
            self.features, self.state, self.grid, self.exposure, float(remember), evidence
        )

    def judge(self, remember: bool = True) -> None:
        """Give the verdict on the frame in hand. Training omits the veto, to learn from guesses."""
        self.weigh(remember)
        find_ceiling(self.network.evidence, self.state, self.grid, self._ceiling)
        self.network.run()
        apply_ceiling(self.network.verdict, self.grid, self._ceiling)

    def learn(self, seconds: float, hold: float, learning_rate: float | None = None) -> None:
        """Learn from the frame in hand, once the network has judged it."""
        summary, verdict = self.summary, self.network.verdict
        rates = Rates.after(seconds, summary.frames, learning_rate)
        sudden = self.exposure.unexplained > 0.7 and summary.covered < 0.4
        if summary.upset or sudden or not 0.4 < self.exposure.gain < 2.5:
            summary.upset += seconds
        summary.covered = remember_verdict(verdict, self.state, self.grid, rates.history)
        learn(self.features, verdict, self.state, self.grid, self.exposure, rates, hold)
        summary.frames += 1
        summary.black, summary.scale = self.exposure[:2]
        summary.swamped = summary.swamped + seconds if summary.covered > 0.85 else 0.0
        summary.drift_y += (self.shift[0] - summary.drift_y) * rates.history
        summary.drift_x += (self.shift[1] - summary.drift_x) * rates.history
        self._follow_drift()

    def _follow_drift(self) -> None:
        """Follow a camera that has settled elsewhere, so that no border stays unwatched."""
        summary, cell = self.summary, 2 * self.quarter
        down, right = (round(drift / cell / 1.5) for drift in (summary.drift_y, summary.drift_x))
        if not (down or right):
            return
        cells = self.grid.cells(self.state)
        rows = np.clip(np.arange(self.grid.rows) - down, 0, self.grid.rows - 1)
        columns = np.clip(np.arange(self.grid.columns) - right, 0, self.grid.columns - 1)
        cells[:] = cells[:, rows][:, :, columns]
        cells[st.SUPPORT, _unseen(-down, 1)] = cells[st.SUPPORT, :, _unseen(-right, 1)] = 0
        cells[st.OWED] = 1
        summary.drift_y -= down * cell
        summary.drift_x -= right * cell

    def _measure_exposure(self) -> None:
        self.exposure = measure_exposure(
            self.features, self.state, self.grid, self.summary.black, self.least_span
        )

    def _fill_unseen_border(self) -> None:
        """Cells that the shake moved out of the frame count as unchanged."""
        seen = self.grid.cells(self.features)
        known = self.grid.cells(self.state[st.MEAN : st.MEAN + FEATURES])
        rows, columns = (_unseen(pixels, 2 * self.quarter) for pixels in self.shift)
        seen[:, rows] = known[:, rows]
        seen[:, :, columns] = known[:, :, columns]


def least_span(frame: Frame) -> float:
    """Contrast is stretched to fill the range, but from no fewer than 80 camera steps."""
    return 80 / (255 if frame.dtype == np.uint8 else 65535)


def _unseen(shift: int, cell: int) -> slice:
    count = (abs(shift) + cell // 2) // cell
    return slice(-count, None) if shift > 0 and count else slice(count)
