"""Time stillnet beside OpenCV's MOG2 on one video, taking turns on the same cores.

usage: python benchmarks/speed.py VIDEO
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from io import StringIO
from itertools import islice
from pathlib import Path

import cv2

import stillground
from stillground.cli.main import main as command
from stillground.frames import Frame
from stillground.kernels.bands import usable_cores
from stillground.video.source import open_source
from stillground.video.writer import VideoWriter

SIZES = ((320, 240), (720, 576), (1920, 1080))
TURN = 50  # frames that one method gets before the other takes over


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def time_apply(frames: list[Frame], size: tuple[int, int], threads: int) -> tuple[float, float]:
    """The seconds that stillnet and MOG2 take over all the frames."""
    cv2.setNumThreads(threads)
    ours, theirs = stillground.create(threads=threads), cv2.createBackgroundSubtractorMOG2()
    our_time = their_time = 0.0
    for first in range(0, len(frames), TURN):
        turn = [cv2.resize(frame, size) for frame in frames[first : first + TURN]]
        our_time += sum(seconds(ours.apply, frame) for frame in turn)
        their_time += sum(seconds(theirs.apply, frame) for frame in turn)
    return our_time, their_time


def opencv_loop(video: Path, folder: Path) -> None:
    capture, subtractor = cv2.VideoCapture(str(video)), cv2.createBackgroundSubtractorMOG2()
    for number, frame in enumerate(iter_frames(capture)):
        cv2.imwrite(str(folder / f"{number:06d}.png"), subtractor.apply(frame))


def iter_frames(capture: cv2.VideoCapture) -> Iterator[Frame]:
    while (frame := capture.read()[1]) is not None:
        yield frame


def time_segment(frames: list[Frame], size: tuple[int, int]) -> tuple[float, float]:
    """The seconds from an H.264 file to PNG masks: `stillground segment`, and a plain loop."""
    with tempfile.TemporaryDirectory() as name, redirect_stdout(StringIO()):
        video = Path(name, "video.mp4")
        with VideoWriter(video, 25, "browser") as writer:
            for index, frame in enumerate(frames):
                writer.write(cv2.resize(frame, size), index / 25)
        ours = seconds(command, ["segment", str(video), "-o", name])
        if len(list(Path(name, "masks").iterdir())) != len(frames):
            raise SystemExit("segment did not finish")
        return ours, seconds(opencv_loop, video, Path(name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, default=1700, help="the most to use")
    options = parser.parse_args()
    frames = [moment.frame for moment in islice(open_source(options.video).read(), options.frames)]
    time_segment(frames[:TURN], SIZES[0])  # Compiling is not what is measured.

    def row(what: str, size: tuple[int, int], threads: int, times: tuple[float, float]) -> None:
        ours, theirs = (len(frames) / total for total in times)
        print(
            f"| {what} | {size[0]}x{size[1]} | {threads} "
            f"| {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |",
            flush=True,
        )

    print("| Interface | Size | Threads | stillnet, fps | MOG2, fps | Ratio |\n" + "|---" * 6 + "|")
    cores = usable_cores()
    for size in SIZES:
        for threads in sorted({1, cores}):
            row("`apply`", size, threads, time_apply(frames, size, threads))
    for size in SIZES:
        row("`segment`", size, cores, time_segment(frames, size))


if __name__ == "__main__":
    main()
