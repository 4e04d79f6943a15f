"""Accuracy on CDnet's highway, office, busStation, traffic and the first 2,700 frames of fall."""

import json
import os
from pathlib import Path

import pytest

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize(("noise", "least"), [("none", 0.80), ("gaussian:0.2", 0.75)])
def test_mean_f_measure(noise, least, command, tmp_path):
    dataset = Path(os.environ["STILLGROUND_DATA"]) / "cdnet"
    outcome = command("evaluate", dataset, "--noise", noise, "--json", tmp_path / "scores.json")
    print(outcome.out, outcome.err)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert len(scores["videos"]) == 5
    assert scores["mean_of_videos"]["f_measure"] >= least
