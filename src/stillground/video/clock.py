"""When a file's frames were taken."""

from contextlib import suppress
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from stillground.options import parse_time
from stillground.video.source import DEFAULT_FPS


class Timing(NamedTuple):
    """What a file says of its own time."""

    fps: float
    origin: float | None  # the first timestamp, or None if timestamps cannot be trusted
    duration: float | None

    @classmethod
    def of(cls, container: InputContainer, stream: av.VideoStream) -> "Timing":
        # A raw stream has no timestamps, and its average rate is a made-up 25.
        raw = av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
        rate = stream.codec_context.framerate if raw else stream.average_rate
        fps = float(rate or stream.guessed_rate or DEFAULT_FPS)
        origin = float((stream.start_time or 0) * (stream.time_base or 0))
        # AVI stamps frames in the order of decoding.
        shuffled = container.format.name == "avi" and stream.codec_context.has_b_frames
        duration = _stated_duration(container, stream, origin)
        return cls(fps, None if raw or shuffled else origin, duration)


def _stated_duration(
    container: InputContainer, stream: av.VideoStream, origin: float
) -> float | None:
    # An AVI's duration shrinks when the file is cut off, but its count of ticks does not.
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    if ticks and stream.time_base:
        return float(ticks * stream.time_base)
    with suppress(KeyError, ValueError):  # Matroska's tag counts from time zero.
        return parse_time(stream.metadata["DURATION"]) - origin
    # Sound may outlast the picture, so the container's figure holds only for a lone stream.
    if container.duration and len(container.streams) == 1:
        return container.duration / av.time_base - origin
    return None


class Clock:
    """Seconds from the first frame. They rise even where timestamps are missing or jump back."""

    def __init__(self, timing: Timing) -> None:
        self._step, self._origin = 1 / timing.fps, timing.origin
        self._exact = -self._step
        self.time = self.end = 0.0  # of the last frame

    def stamp(self, item: "av.Packet[Any] | av.VideoFrame") -> float | None:
        if self._origin is None or item.pts is None or item.time_base is None:
            return None
        return round(float(item.pts * item.time_base) - self._origin, 6)

    def advance(self, picture: av.VideoFrame) -> None:
        stamp, following = self.stamp(picture), self._exact + self._step
        if stamp is not None and self._origin is not None and stamp < self._exact - self._step / 2:
            self._origin += stamp - following  # The camera's clock was reset.
            stamp = following
        self._exact = following if stamp is None else max(stamp, self._exact + 1e-3, 0.0)
        self.time = round(self._exact, 6)
        length = float((picture.duration or 0) * (picture.time_base or 0))
        self.end = self.time + max(length, self._step)
