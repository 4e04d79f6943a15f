"""Time pmdapf-fast and pmdapf beside SuBSENSE on one video, taking turns on the same cores.

usage: python benchmarks/pmdapf.py VIDEO

It needs pybgs, OpenCV and PyTorch.
"""

import argparse
import time
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path

import cv2

import stillground
from stillground.evaluation import bgslibrary
from stillground.frames import Frame
from stillground.kernels.bands import usable_cores
from stillground.video.source import open_source

# Each size, and how many turns it gets.
SIZES = {(320, 240): 8, (720, 576): 3}
TURN = 25  # frames that one method gets before the next takes over
WARM_UP = 3  # frames for compiling and training, which are not what is measured


def rates(
    frames: list[Frame], cores: list[int], subsense: Callable[[Frame, int], object]
) -> dict[tuple[str, int], float]:
    """Frames a second for each method and count of threads."""
    appliers: dict[tuple[str, int], Callable[[Frame], object]] = {
        (method, threads): stillground.create(method, training_frames=2, threads=threads).apply
        for method in ("pmdapf-fast", "pmdapf")
        for threads in cores
    }
    seeds = count(1)
    appliers["SuBSENSE", 1] = lambda frame: subsense(frame, next(seeds))  # It has no threads.
    counts, seconds = dict.fromkeys(appliers, 0), dict.fromkeys(appliers, 0.0)
    for apply in appliers.values():
        for frame in frames[:WARM_UP]:
            apply(frame)
    for first in range(WARM_UP, len(frames), TURN):
        for key, apply in appliers.items():
            turn = frames[first : first + (1 if key[0] == "pmdapf" else TURN)]
            started = time.perf_counter()
            for frame in turn:
                apply(frame)
            seconds[key] += time.perf_counter() - started
            counts[key] += len(turn)
    return {key: counts[key] / seconds[key] for key in appliers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    video = parser.parse_args().video
    cores = sorted({1, usable_cores()})
    print("| Method | Size | Threads | Frames a second | Times SuBSENSE |\n" + "|---" * 5 + "|")
    for size, turns in SIZES.items():
        moments = islice(open_source(video).read(), WARM_UP + turns * TURN)
        frames = [cv2.resize(moment.frame, size) for moment in moments]
        with bgslibrary.started("SuBSENSE") as subsense:
            measured = rates(frames, cores, subsense)
        for (method, threads), rate in measured.items():
            print(
                f"| {method} | {size[0]}x{size[1]} | {threads} | {rate:,.1f} "
                f"| {rate / measured['SuBSENSE', 1]:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
