"""From a decoder's frames to arrays."""

import math

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from stillground.frames import Frame

Shrunk = tuple[float, av.VideoFrame]  # a time, and what `Shrinker.shrink` gave

_WORKING_PIXELS = 640 * 360


class Converter:
    """Gives every frame the first one's size and depth, upright."""

    def __init__(self, first: av.VideoFrame) -> None:
        self._size = first.width, first.height
        self._turns = round(first.rotation / 90)
        deep = first.format.components[0].bits > 8
        grey = first.format.name.startswith("gray")
        self._format = "rgb24" if not deep else "gray16le" if grey else "rgb48le"
        self._reformatter = VideoReformatter()

    def __call__(self, picture: av.VideoFrame) -> Frame:
        frame = self._reformatter.reformat(picture, *self._size, self._format, threads=1)
        return np.ascontiguousarray(np.rot90(frame.to_ndarray(), self._turns))


class Shrinker:
    """Averages frames down to about 640x360, by a whole factor, on the decoder's own planes.

    `shrink` gives a compact frame, fit to be kept for a while, and `expand` its upright array.
    The two may run on different threads. All frames get the first one's size and depth.

    Attributes:
        size: The width and height of the first frame, upright.
        working_size: Those of the arrays.
    """

    def __init__(self, first: av.VideoFrame) -> None:
        self._turns = round(first.rotation / 90)
        sides = first.width, first.height
        self.size = sides[::-1] if self._turns % 2 else sides
        factor = round(math.sqrt(math.prod(sides) / _WORKING_PIXELS))
        factor = max(1, min(factor, min(sides) // 32))
        self._small = round(first.width / factor), round(first.height / factor)
        self.working_size = self._small[::-1] if self._turns % 2 else self._small
        # Thermal cameras use a sliver of their range, so deep grey stays deep.
        deep = first.format.name.startswith("gray") and first.format.components[0].bits > 8
        self._compact, self._full = ("gray16le",) * 2 if deep else ("yuv420p", "rgb24")
        self.compact_bytes = math.prod(self._small) * (4 if deep else 3) // 2
        self._shrinking, self._expanding = VideoReformatter(), VideoReformatter()

    def shrink(self, picture: av.VideoFrame) -> av.VideoFrame:
        return self._shrinking.reformat(
            picture, *self._small, self._compact, interpolation="AREA", threads=1
        )

    def expand(self, compact: av.VideoFrame) -> Frame:
        frame = self._expanding.reformat(compact, format=self._full, threads=1)
        return np.ascontiguousarray(np.rot90(frame.to_ndarray(), self._turns))
