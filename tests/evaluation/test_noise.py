import numpy as np
import pytest

from stillground.evaluation.noise import parse_noise


def test_gaussian_noise_has_its_sigma_in_each_channel_and_is_clipped():
    add, rng = parse_noise("gaussian:0.1").add, np.random.default_rng(0)
    grey = add(np.full((200, 200, 3), 128, np.uint8), rng).reshape(-1, 3) / 255
    assert np.cov(grey.T) == pytest.approx(0.01 * np.eye(3), abs=3e-4)
    black = add(np.zeros((200, 200, 3), np.uint8), rng)
    assert black.mean() / 255 == pytest.approx(0.1 / np.sqrt(2 * np.pi), rel=0.03)
