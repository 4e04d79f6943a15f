"""The training run: one process plays scenes with the latest weights while this one learns."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from stillground.errors import OutputError
from stillground.files import replacing
from stillground.methods.stillnet import evidence
from stillground.methods.stillnet.network import Weights
from stillground.training.photos import Photos, photo_paths
from stillground.training.stillnet.course import Course, syllabus
from stillground.training.stillnet.model import TorchNetwork, loss
from stillground.training.stillnet.samples import FULL, Samples, collect

PRODUCTS = WEIGHTS, PHOTO_LIST = "weights.npz", "photos.txt"

_BATCH = 32
_REUSE = 5  # how often a sample is drawn, on average
_REMEMBERED_ROUNDS = 50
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
    network = TorchNetwork()
    checkpoint = output / "checkpoint.pt"
    run = [*recipe, *names]
    saved: list[Any] = [run, 0, network.state_dict(), [], []]
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
    saved_run, done, weights, momentum, graduates = saved
    if saved_run != run:
        raise OutputError(f"{checkpoint} is from a run with other photos or options")
    network.load_state_dict(weights)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_player) as player:

        def play(course: Course, number: int) -> Future[Samples]:
            seed = (recipe.seed, number)
            return player.submit(_play, photos, course, network.export(), seed, recipe.samples)

        for course, rounds in syllabus(recipe.rounds):
            if done >= rounds.stop:
                continue
            learner = _Learner(network, recipe, course, rounds)
            if done > rounds.start:
                learner.restore(momentum)
            coming = play(course, done)
            while done < rounds.stop:
                samples = coming.result()
                if done + 1 < rounds.stop:
                    coming = play(course, done + 1)
                mean_loss = learner.learn(samples, done)
                done, momentum = done + 1, learner.momentum()
                if done == rounds.stop:
                    graduates.append(deepcopy(network.state_dict()))
                with replacing(checkpoint) as file:
                    torch.save([run, done, network.state_dict(), momentum, graduates], file)
                yield done, mean_loss
    # Each course leaves a bias of its own. The mean of their weights has less of either.
    network.load_state_dict({k: sum(g[k] for g in graduates) / len(graduates) for k in weights})
    with replacing(output / WEIGHTS) as file:
        np.savez(file, allow_pickle=False, **network.export())
    (output / PHOTO_LIST).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")
    checkpoint.unlink()


def _start_player() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.
    threadpool_limits(1)


_photos = cache(Photos)


def _play(
    photos: Path, course: Course, weights: Weights, seed: tuple[int, int], count: int
) -> Samples:
    return collect(_photos(photos), course, weights, seed, count)


class _Learner:
    """Takes the network through one course."""

    def __init__(
        self, network: TorchNetwork, recipe: Recipe, course: Course, rounds: range
    ) -> None:
        self._network, self._recipe, self._course, self._rounds = network, recipe, course, rounds
        self._memory: deque[Samples] = deque(maxlen=_REMEMBERED_ROUNDS)
        self._optimisers: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(network.matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(network.biases),
        )

    def learn(self, samples: Samples, number: int) -> float:
        memory, recipe, index = self._memory, self._recipe, self._rounds.index(number)
        memory.append(samples)
        rng = np.random.default_rng((recipe.seed, number, 1))
        steps = -(-recipe.samples * _REUSE // _BATCH)
        total = 0.0
        for step in range(steps):
            done = (index + step / steps) / len(self._rounds)
            rate = self._course.peak_rate * min(
                1, (index * steps + step + 1) / 50, (1 - done) / 0.7
            )
            picks = rng.integers((len(memory), recipe.samples), size=(_BATCH, 2))
            planes = np.array([memory[batch].evidence[i] for batch, i in picks])
            targets = np.array([memory[batch].targets[i] for batch, i in picks])
            _mislead(planes, rng)
            error = loss(self._network(_tensor(planes)), _tensor(targets))
            self._network.zero_grad()
            torch.autograd.backward(error)
            torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            total += error.item()
        return total / steps

    def momentum(self) -> list[dict[str, Any]]:
        return [optimiser.state_dict() for optimiser in self._optimisers]

    def restore(self, momentum: list[dict[str, Any]]) -> None:
        for optimiser, state in zip(self._optimisers, momentum, strict=True):
            optimiser.load_state_dict(state)


def _mislead(planes: np.ndarray, rng: np.random.Generator) -> None:
    """Spoil some samples' memory, so that the network trusts what it sees over what it said."""
    for sample in np.flatnonzero(rng.random(_BATCH) < _PHANTOM_SHARE):
        own, other = planes[sample], planes[sample - 1][..., evidence.PAST_VERDICTS]
        own[..., evidence.PAST_VERDICTS] = np.maximum(own[..., evidence.PAST_VERDICTS], other)
    planes[rng.random(_BATCH) < _FROZEN_SHARE, :, :, evidence.SHORT_TERM :] = 0


def _tensor(stored: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(stored).permute(0, 3, 1, 2).float().div_(FULL)
