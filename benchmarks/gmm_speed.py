"""Time gmm and gmm-airs beside OpenCV's MOG2, taking turns on the same cores.

usage: python benchmarks/gmm_speed.py VIDEO
"""

import argparse
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import stillground
from stillground.evaluation.noise import parse_noise
from stillground.frames import Frame
from stillground.video.source import open_source

SMALL, LARGE = (320, 240), (1920, 1080)
LEARNING = 100  # frames that are not timed: until then gmm-airs is only gmm
TIMED = {SMALL: 400, LARGE: 60}
TURN = 20  # frames that one method gets before the next takes over

FORMS: dict[str, Callable[[Frame, int], Frame]] = {
    "colour": lambda frame, _: frame,
    "colour, noise of 0.08": parse_noise("gaussian:0.08").start(0, ""),
    "grey": lambda frame, _: frame[..., 1].copy(),
    "uint16 grey, 765 levels": lambda frame, _: frame[..., 1].astype(np.uint16) * 3 + 7000,
}


def rates(frames: list[Frame], size: tuple[int, int], form: str) -> dict[int, list[float]]:
    """For one thread and for two, the frames a second of gmm, gmm-airs and MOG2."""
    ours = [stillground.create("gmm"), stillground.create("gmm-airs", training_frames=LEARNING)]
    methods = [*ours, cv2.createBackgroundSubtractorMOG2()]
    seconds, counts = {1: np.zeros(3), 2: np.zeros(3)}, {1: 0, 2: 0}
    # Thread counts take turns too, after one turn in which the AIRS step gets going.
    for first in range(0, LEARNING + TURN + 2 * TIMED[size], TURN):
        timed = first > LEARNING
        threads = 1 + first // TURN % 2 if timed else 2
        cv2.setNumThreads(threads)
        for method in ours:
            method.threads = threads
        turn = [FORMS[form](cv2.resize(frames[i], size), i) for i in range(first, first + TURN)]
        for index, method in enumerate(methods):
            started = time.perf_counter()
            for frame in turn:
                method.apply(frame)
            seconds[threads][index] += timed * (time.perf_counter() - started)
        counts[threads] += timed * TURN
    return {threads: list(counts[threads] / seconds[threads]) for threads in seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    needed = LEARNING + TURN + 2 * max(TIMED.values())
    moments = islice(open_source(parser.parse_args().video).read(), needed)
    frames = [moment.frame for moment in moments]
    if len(frames) < needed:
        parser.error(f"the video has {len(frames)} frames; it needs {needed}")
    print("| Footage | Size | Threads | MOG2, fps | `gmm`, fps | Ratio | `gmm-airs`, fps | Ratio |")
    print("|---" * 8 + "|")
    for form, size in [("colour", LARGE), *((form, SMALL) for form in FORMS)]:
        for threads, (plain, airs, mog2) in rates(frames, size, form).items():
            print(
                f"| {form} | {size[0]}x{size[1]} | {threads} | {mog2:,.0f} "
                f"| {plain:,.0f} | {plain / mog2:.1f} | {airs:,.0f} | {airs / mog2:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
