"""Score a method on labelled videos."""

import threading
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np

from stillground.errors import FrameError, InputError
from stillground.evaluation.cdnet import LabelledVideo, read_labels
from stillground.evaluation.metrics import Counts
from stillground.evaluation.noise import Noise
from stillground.kernels.bands import usable_cores
from stillground.methods import create
from stillground.video.pictures import read_picture


def evaluate(
    videos: list[LabelledVideo], method: str, noise: Noise, seed: int, step: Callable[[], object]
) -> list[Counts]:
    """Each video's counts, through `apply` with the defaults. `step` follows each frame."""
    stop = threading.Event()

    def score(video: LabelledVideo) -> Counts:
        subtractor = create(method, threads=1)
        rng = np.random.default_rng((seed, zlib.crc32(video.name.encode(errors="replace"))))
        counts = Counts()
        for number, path in video.frames.items():
            if stop.is_set():
                break
            try:
                mask = subtractor.apply(noise.add(read_picture(path), rng))
            except FrameError as error:
                raise InputError(f"{path}: {error}") from error
            if number in video.labels:
                counts += Counts.of(mask, read_labels(video.labels[number], mask.shape))
            step()
        if counts == Counts():
            raise InputError(f"{video.name} has no labelled pixel in its scored frames")
        return counts

    with ThreadPoolExecutor(usable_cores()) as pool:
        try:
            futures = [pool.submit(score, video) for video in videos]
            for future in as_completed(futures):
                future.result()
        finally:
            stop.set()  # After an error or Ctrl-C, nobody waits for the other videos.
    return [future.result() for future in futures]
