"""From a file's packets to its frames, past any damage."""

from collections.abc import Iterator
from typing import Any

import av

from stillground.video.demuxer import Packets

_MOST_SMEARED_FRAMES = 300  # Some cameras refresh the picture bit by bit and send no keyframe.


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
