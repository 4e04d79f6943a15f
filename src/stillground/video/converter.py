"""From a decoder's frames to arrays."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from stillground.frames import Frame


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
        return upright(frame, self._turns)


def upright(picture: av.VideoFrame, turns: int) -> Frame:
    frame = picture.to_ndarray()
    return np.ascontiguousarray(np.rot90(frame, turns) if turns else frame)
