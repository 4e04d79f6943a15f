"""The training run: one process plays scenes with the latest weights while this one learns."""

import multiprocessing
import signal
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch.optim import Optimizer

from stillground.errors import OutputError
from stillground.files import replacing
from stillground.methods.stillnet import evidence
from stillground.methods.stillnet.network import Weights
from stillground.training.photos import Photos, photo_paths
from stillground.training.stillnet.model import TorchNetwork, loss
from stillground.training.stillnet.samples import FULL, Samples, collect

PRODUCTS = WEIGHTS, PHOTO_LIST = "weights.npz", "photos.txt"

_BATCH = 32
_REUSE = 5  # how often a sample is drawn, on average
_REMEMBERED_ROUNDS = 50
_PEAK_RATE = 4e-3
_PHANTOM_SHARE = 0.15  # of samples also remember another sample's objects
_FROZEN_SHARE = 0.15  # of samples lose their short-term planes, as under `learning_rate=0`


class Recipe(NamedTuple):
    seed: int
    rounds: int
    samples: int  # new ones in each round


def train(photos: Path, output: Path, recipe: Recipe) -> Iterator[tuple[int, float]]:
    """Yield each round's number and loss, then write `weights.npz` and `photos.txt` to `output`.

    An interrupted run goes on from its checkpoint there.
    """
    names = [path.name for path in photo_paths(photos)]
    output.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)  # Sums then come in one order, so a seed gives one result.
    torch.manual_seed(recipe.seed)
    learner = _Learner()
    checkpoint = output / "checkpoint.pt"
    run = [*recipe, *names]
    first = learner.resume(checkpoint, run) if checkpoint.exists() else 0
    memory: list[Samples] = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_player) as player:

        def play(number: int) -> Future[Samples]:
            seed = (recipe.seed, number)
            return player.submit(_play, photos, learner.network.export(), seed, recipe.samples)

        coming = play(first)
        for number in range(first, recipe.rounds):
            memory = [*memory[1 - _REMEMBERED_ROUNDS :], coming.result()]
            if number + 1 < recipe.rounds:
                coming = play(number + 1)
            mean_loss = learner.learn(memory, recipe, number)
            learner.save(checkpoint, run, number + 1)
            yield number + 1, mean_loss
    with replacing(output / WEIGHTS) as file:
        np.savez(file, allow_pickle=False, **learner.network.export())
    (output / PHOTO_LIST).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    checkpoint.unlink()


def _start_player() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threadpool_limits(1)


_photos = cache(Photos)


def _play(photos: Path, weights: Weights, seed: tuple[int, int], count: int) -> Samples:
    return collect(_photos(photos), weights, seed, count)


class _Learner:
    def __init__(self) -> None:
        self.network = TorchNetwork()
        self._optimisers: tuple[Optimizer, ...] = (
            torch.optim.Muon(
                self.network.matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.Adam(self.network.biases),
        )
        self._parts: tuple[torch.nn.Module | Optimizer, ...] = (
            self.network,
            *self._optimisers,
        )

    def learn(self, memory: list[Samples], recipe: Recipe, number: int) -> float:
        rng = np.random.default_rng((recipe.seed, number, 1))
        steps = -(-recipe.samples * _REUSE // _BATCH)
        total = 0.0
        for step in range(steps):
            done = (number + step / steps) / recipe.rounds
            rate = _PEAK_RATE * min(1, (number * steps + step + 1) / 50, (1 - done) / 0.7)
            picks = rng.integers((len(memory), recipe.samples), size=(_BATCH, 2))
            planes = np.array([memory[batch].evidence[index] for batch, index in picks])
            targets = np.array([memory[batch].targets[index] for batch, index in picks])
            _mislead(planes, rng)
            error = loss(self.network(_tensor(planes)), _tensor(targets))
            self.network.zero_grad()
            torch.autograd.backward(error)
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            total += error.item()
        return total / steps

    def save(self, checkpoint: Path, run: list[object], rounds: int) -> None:
        with replacing(checkpoint) as file:
            torch.save([run, rounds, [part.state_dict() for part in self._parts]], file)

    def resume(self, checkpoint: Path, run: list[object]) -> int:
        saved_run, rounds, states = torch.load(checkpoint, weights_only=True)
        if saved_run != run:
            raise OutputError(f"{checkpoint} is from a run with other photos or options")
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
        return int(rounds)


def _mislead(planes: np.ndarray, rng: np.random.Generator) -> None:
    """Spoil some samples' memory, so that the network trusts what it sees over what it said."""
    for sample in np.flatnonzero(rng.random(_BATCH) < _PHANTOM_SHARE):
        own, other = planes[sample], planes[sample - 1][..., evidence.PAST_VERDICTS]
        own[..., evidence.PAST_VERDICTS] = np.maximum(own[..., evidence.PAST_VERDICTS], other)
    planes[rng.random(_BATCH) < _FROZEN_SHARE, :, :, evidence.SHORT_TERM :] = 0


def _tensor(stored: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(stored).permute(0, 3, 1, 2).float().div_(FULL)
