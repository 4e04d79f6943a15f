"""From a file's packets to its frames, past any damage."""

from collections.abc import Iterator
from typing import Any

import av
from av.container import InputContainer

from stillground.video.clock import Clock

Packets = Iterator["av.Packet[Any] | None"]

_MOST_HELD_PACKETS = 1000
_MOST_SMEARED_FRAMES = 300  # Some cameras refresh the picture bit by bit and send no keyframe.


def packets_from(
    container: InputContainer, stream: av.VideoStream, start: float, clock: Clock
) -> Packets:
    """The packets from the last keyframe before `start` on, then None if reading failed.

    Reading up to there is slower than seeking, but exact in every container.
    """
    held: list[av.Packet[Any] | None] = []
    skipping = start > 0
    try:
        for packet in container.demux(stream):
            if not packet.size:
                continue
            time = clock.stamp(packet) if skipping else None
            skipping = time is not None and time < start
            if skipping and packet.is_keyframe:
                held.clear()
            held.append(packet)
            if not skipping or len(held) > _MOST_HELD_PACKETS:
                yield from held
                held.clear()
    except av.FFmpegError:
        held.append(None)
    yield from held


class Decoder:
    """Yields each frame, and whether it is damaged. One bad packet does not end the file."""

    def __init__(self, stream: av.VideoStream, packets: Packets) -> None:
        self._stream, self._packets = stream, packets
        self.lost = False  # whether anything was lost since the last keyframe went in
        self._unreported = False  # Where every frame is a keyframe, a loss smears none.
        self._smeared = 0  # how many more frames may carry damage over from earlier ones

    def __iter__(self) -> Iterator[tuple[av.VideoFrame, bool]]:
        for packet in self._packets:
            if packet is None or packet.is_corrupt:
                self._lose()
            elif packet.is_keyframe:
                self.lost = False
            if packet is not None:
                yield from self._decode(packet)
        yield from self._decode(None)

    def _lose(self) -> None:
        self.lost = self._unreported = True
        self._smeared = _MOST_SMEARED_FRAMES

    def _decode(self, packet: "av.Packet[Any] | None") -> Iterator[tuple[av.VideoFrame, bool]]:
        try:
            pictures = self._stream.decode(packet)
        except av.FFmpegError:
            self._lose()
            return
        for picture in pictures:
            picture.time_base = picture.time_base or self._stream.time_base
            if picture.is_corrupt:
                self._smeared = _MOST_SMEARED_FRAMES
            elif picture.key_frame and not self.lost:  # Frames come out later than they go in.
                self._smeared = 0
            yield picture, self._smeared > 0 or self._unreported
            self._unreported = False
            self._smeared = max(self._smeared - 1, 0)
