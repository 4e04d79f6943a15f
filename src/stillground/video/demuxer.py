"""A file's video packets, and what is missing among them."""

from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer

from stillground.video.clock import Timing

Packets = Iterator["av.Packet[Any] | None"]

_MOST_HELD_PACKETS = 1000
# These step over a stretch that they cannot parse, and tell nobody.
_RESYNCHRONISING = ("matroska", "flv", "nut", "ogg", "asf")


class Demuxer:
    def __init__(self, container: InputContainer, stream: av.VideoStream, timing: Timing) -> None:
        self._container, self._stream, self._timing = container, stream, timing
        self._reached = 0.0  # seconds
        self._position = 0  # bytes, in any stream

    def packets_from(self, start: float) -> Packets:
        """From the last keyframe before `start` on, with None wherever something was lost.

        Reading up to there is slower than seeking, but exact in every container.
        """
        held: list[av.Packet[Any] | None] = []
        skipping = start > 0 and not self._timing.raw and not self._timing.shuffled
        for packet in self._packets():
            if skipping and packet is not None:
                time = self._time_of(packet)
                # Past a reset of the clock, only the frames themselves can keep count.
                skipping = time is not None and self._reached - 2 < time < start
                if skipping and packet.is_keyframe:
                    held.clear()
            held.append(packet)
            if not skipping or len(held) > _MOST_HELD_PACKETS:
                yield from held
                held.clear()
        yield from held

    def ended_early(self) -> bool:
        """Whether the packets ran out well before the length that the file states, or its bytes."""
        slack = max(0.25, 2.5 / self._timing.fps)
        if self._timing.duration and self._reached < self._timing.duration - slack:
            return True
        # What follows the last packet of an indexed file is its index.
        size = self._container.size or 0
        return not self._stream.frames and 0 < self._position < 0.75 * size - 2048

    def _time_of(self, packet: "av.Packet[Any]") -> float | None:
        ticks = packet.dts if packet.pts is None else packet.pts
        return None if ticks is None else float(ticks * packet.time_base) - self._timing.origin

    def _packets(self) -> Packets:
        kind = self._container.format.name
        watchful = kind.startswith(_RESYNCHRONISING)
        # Sound may outlast the picture, and only these are sure to state the picture's own length.
        sound_counts = not kind.startswith(("avi", "mov"))
        latest = 0.0
        skipped = count = size = 0
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                if packet.pos is not None:
                    skipped += max(packet.pos - self._position, 0) if count else 0
                    self._position = max(self._position, packet.pos + packet.size)
                time = self._time_of(packet) or 0.0
                length = float((packet.duration or 0) * packet.time_base)
                if packet.stream is self._stream or sound_counts:
                    self._reached = max(self._reached, time + length)
                if packet.stream is not self._stream:
                    continue
                # A pause in recording skips time alone. A hole skips the bytes to match.
                missing = (time - latest) * self._timing.fps - 1
                if watchful and missing > 1.5 and skipped > 256 + missing * size / (count or 1) / 5:
                    yield None
                latest, skipped, count, size = max(latest, time), 0, count + 1, size + packet.size
                yield packet
        except av.FFmpegError:
            yield None
