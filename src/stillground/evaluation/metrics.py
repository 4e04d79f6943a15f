"""CDnet's rules for counting pixels, and its seven metrics."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from functools import cached_property
from statistics import fmean, pstdev

import numpy as np
from numpy.typing import NDArray

from stillground.frames import Mask

FOREGROUND, BACKGROUND, SHADOW = 255, 0, 50
LABELS = (BACKGROUND, SHADOW, 85, 170, FOREGROUND)  # 85 and 170 are left out.

_STEPS = 100
THRESHOLDS = [step / _STEPS for step in range(1, _STEPS)]

Metrics = dict[str, float]


@dataclass(frozen=True)
class Counts:
    """Pixels, pooled over frames."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0

    @classmethod
    def of(cls, mask: Mask, labels: Mask) -> "Counts":
        return Truth(labels).count(mask > 0)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(operator.add, vars(self).values(), vars(other).values()))

    @property
    def errors(self) -> int:
        return self.false_positives + self.false_negatives

    def metrics(self) -> Metrics:
        """NaN where a metric is undefined, such as the recall of a video with no foreground."""
        tp, fp, fn, tn = astuple(self)
        return {
            "recall": _ratio(tp, tp + fn),
            "specificity": _ratio(tn, tn + fp),
            "fpr": _ratio(fp, fp + tn),
            "fnr": _ratio(fn, tp + fn),
            "pwc": 100 * _ratio(fp + fn, tp + fp + fn + tn),
            "precision": _ratio(tp, tp + fp),
            "f_measure": _ratio(2 * tp, 2 * tp + fp + fn),
        }


class Truth:
    """A frame's labels, ready for the masks of many methods."""

    def __init__(self, labels: Mask) -> None:
        self.positive = labels == FOREGROUND
        self.negative = (labels == BACKGROUND) | (labels == SHADOW)
        self.positives = int(np.count_nonzero(self.positive))
        self.negatives = int(np.count_nonzero(self.negative))

    @property
    def is_labelled(self) -> bool:
        return bool(self.positives or self.negatives)

    def count(self, found: NDArray[np.bool]) -> Counts:
        right = int(np.count_nonzero(found & self.positive))
        wrong = int(np.count_nonzero(found & self.negative))
        return Counts(right, wrong, self.positives - right, self.negatives - wrong)

    @cached_property
    def classes(self) -> Mask:
        """0 for a pixel that is left out, 1 for background and 2 for foreground."""
        return np.asarray(self.negative + np.uint8(2) * self.positive)


class ThresholdSweep:
    """The counts that each of `THRESHOLDS` would give, pooled over frames."""

    def __init__(self) -> None:
        self._histogram = np.zeros((3, _STEPS + 1), np.int64)

    def add(self, probability: NDArray[np.float32], truth: Truth) -> None:
        from stillground.evaluation.kernels import tally

        tally(probability.ravel(), truth.classes.ravel(), self._histogram)

    def f_measures(self) -> list[float]:
        _, negatives, positives = self._histogram.sum(axis=1).tolist()
        _, rejected, missed = self._histogram.cumsum(axis=1)[:, 1:_STEPS].tolist()
        return [
            Counts(positives - fn, negatives - tn, fn, tn).metrics()["f_measure"]
            for tn, fn in zip(rejected, missed, strict=True)
        ]


def mean_metrics(rows: Iterable[Metrics]) -> Metrics:
    """Each metric's mean over the rows where it is defined."""
    return _summarised(list(rows), fmean)


def deviation_metrics(rows: Iterable[Metrics]) -> Metrics:
    """Each metric's standard deviation, as of a population, over the rows where it is defined."""
    return _summarised(list(rows), pstdev)


def over_defined(values: Iterable[float], summary: Callable[[list[float]], float] = fmean) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return summary(defined) if defined else math.nan


def _summarised(rows: list[Metrics], summary: Callable[[list[float]], float]) -> Metrics:
    return {name: over_defined((row[name] for row in rows), summary) for name in Counts().metrics()}


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan
