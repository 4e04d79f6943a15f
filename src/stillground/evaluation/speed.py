"""A method's frames a second: `apply` alone, on one thread, on clean frames."""

import sys
import time
from collections import Counter
from contextlib import redirect_stdout
from typing import NamedTuple

from stillground.evaluation.fingerprints import Digests
from stillground.evaluation.footage import Footage
from stillground.evaluation.labelled import LabelledVideo
from stillground.evaluation.method import Method, Setting
from stillground.evaluation.noise import Noise

_WARM_UP = 20  # frames for compiling and for any learning phase, which would be timed wrongly
_MOST_FRAMES = 200
_LEAST_FRAMES = 5
_ENOUGH_SECONDS = 1.0


class Speed(NamedTuple):
    fps: float
    video: str
    width: int
    height: int


def typical(videos: list[LabelledVideo]) -> LabelledVideo:
    """The first video of the commonest frame size."""
    sizes = [Footage(video).layout.shape[:2] for video in videos]
    return videos[sizes.index(Counter(sizes).most_common(1)[0][0])]


def time_method(job: tuple[Method, LabelledVideo]) -> tuple[Speed, Digests]:
    """The speed, and the files that the method read."""
    method, video = job
    footage, numbers = Footage(video), list(video.frames)
    warm_up = min(_WARM_UP, len(numbers) // 2)
    # The scored frames have foreground in them, which can make a method work harder.
    first = numbers.index(min(video.labels)) - warm_up
    first = max(min(first, len(numbers) - warm_up - _MOST_FRAMES), 0)
    setting = Setting(video, Noise(), training_frames=max(warm_up - 2, 2))
    frames, seconds = 0, 0.0
    with redirect_stdout(sys.stderr), method.start(setting) as running:
        for index, number in enumerate(numbers[first : first + warm_up + _MOST_FRAMES]):
            frame = footage.frame(number)
            began = time.perf_counter()
            running.apply(number, frame)
            if index >= warm_up:
                frames, seconds = frames + 1, seconds + time.perf_counter() - began
            if frames >= _LEAST_FRAMES and seconds >= _ENOUGH_SECONDS:
                break
        height, width = footage.layout.shape[:2]
        return Speed(frames / seconds, video.title, width, height), running.files_read()
