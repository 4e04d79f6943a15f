import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillground.evaluation.metrics import (
    LABELS,
    THRESHOLDS,
    Counts,
    ThresholdSweep,
    Truth,
    mean_metrics,
)


def test_shadows_are_background_and_unknown_pixels_are_left_out():
    labels = np.array([255, 255, 255, 0, 0, 50, 50, 50, 85, 85, 170, 170], np.uint8)
    mask = np.array([255, 255, 0, 255, 0, 255, 255, 0, 255, 0, 255, 0], np.uint8)
    assert Counts.of(mask, labels) == Counts(2, 3, 1, 2)


def test_the_seven_metrics():
    assert Counts(6, 4, 2, 88).metrics() == pytest.approx(
        {
            "recall": 0.75,
            "specificity": 88 / 92,
            "fpr": 4 / 92,
            "fnr": 0.25,
            "pwc": 6,
            "precision": 0.6,
            "f_measure": 2 * 0.6 * 0.75 / (0.6 + 0.75),
        }
    )


def test_finding_nothing_scores_zero_but_having_nothing_to_find_has_no_score():
    missed, empty = Counts(0, 0, 5, 5).metrics(), Counts(0, 0, 0, 10).metrics()
    assert missed["f_measure"] == 0 and math.isnan(empty["f_measure"])
    assert mean_metrics([missed, empty, Counts(5, 0, 0, 5).metrics()])["f_measure"] == 0.5


@given(st.integers(0, 1000))
def test_a_sweep_gives_what_each_threshold_would(seed):
    rng, sweep = np.random.default_rng(seed), ThresholdSweep()
    labels = rng.choice(np.uint8(LABELS), (2, 9, 7))
    probability = np.where(rng.random(labels.shape) < 0.5, labels > 99, rng.random(labels.shape))
    for frame, truth in zip(np.float32(probability), labels, strict=True):
        sweep.add(frame, Truth(truth))
    expected = [Counts.of(probability > t, labels).metrics()["f_measure"] for t in THRESHOLDS]
    assert sweep.f_measures() == expected
