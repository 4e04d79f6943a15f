"""Accuracy on CDnet's highway and office."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.real_data


def test_the_fast_variant_keeps_its_lead_on_the_papers_0_69(command, tmp_path):
    baseline = Path(os.environ["STILLGROUND_DATA"]) / "cdnet" / "baseline"
    file = tmp_path / "scores.json"
    outcome = command("evaluate", baseline, "--method", "pmdapf-fast", "--no-speed", "--json", file)
    print(outcome.out, outcome.err)
    scores = json.loads(file.read_text())
    assert len(scores["videos"]) == 2
    assert scores["mean_of_videos"]["f_measure"] >= 0.82
