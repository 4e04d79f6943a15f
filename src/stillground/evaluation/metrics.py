"""CDnet's rules for counting pixels, and its seven metrics."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from statistics import fmean

import numpy as np

from stillground.frames import Mask

FOREGROUND, BACKGROUND, SHADOW = 255, 0, 50
LABELS = (BACKGROUND, SHADOW, 85, 170, FOREGROUND)  # 85 and 170 are left out.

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
        found = mask > 0
        positive, negative = labels == FOREGROUND, (labels == BACKGROUND) | (labels == SHADOW)
        right, wrong, positives, negatives = (
            int(np.count_nonzero(pixels))
            for pixels in (found & positive, found & negative, positive, negative)
        )
        return cls(right, wrong, positives - right, negatives - wrong)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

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


def mean_metrics(rows: Iterable[Metrics]) -> Metrics:
    """Each metric's mean over the rows where it is defined."""
    defined: dict[str, list[float]] = {name: [] for name in Counts().metrics()}
    for row in rows:
        for name, value in row.items():
            if not math.isnan(value):
                defined[name].append(value)
    return {name: fmean(values) if values else math.nan for name, values in defined.items()}


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan
