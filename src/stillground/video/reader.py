"""A video file as footage."""

import math
import warnings
from collections.abc import Generator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from stillground.errors import FootageWarning, FrameError, InputError
from stillground.frames import Frame, check_size
from stillground.video.clock import Clock, Timing
from stillground.video.decoder import Decoder, packets_from
from stillground.video.source import Moment, Wanted

# Playlists are left out, so that a file can make FFmpeg open no other file and no connection.
_CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,mpegvideo,h264,hevc,m4v,dhav,flv,asf,ogg,mxf,dv,nut,ivf,obu,"
    "mjpeg,mpjpeg,jpeg_pipe,yuv4mpegpipe,gif,apng,rm,wtv,cine,ser,ifv,mp3,wav,flac,aac"
)


class VideoFile:
    def __init__(self, path: Path, fps: float | None) -> None:
        self._path, self._given_fps = path, fps
        with self._open() as container:
            self._timing = Timing.of(container, self._stream(container))
        self.fps = fps or self._timing.fps
        stated = self._timing.duration
        self.duration = stated and stated * self._timing.fps / self.fps

    def _open(self) -> InputContainer:
        if not self._path.stat().st_size:
            raise InputError(f"{self._path} is empty")
        try:
            return av.open(
                f"file:{self._path.absolute()}",
                container_options={"format_whitelist": _CONTAINERS},
                metadata_errors="replace",
            )
        except PermissionError as error:
            raise InputError(f"cannot read {self._path}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise InputError(
                f"{self._path} is not a video, or is cut off before its index"
            ) from error

    def _stream(self, container: InputContainer) -> av.VideoStream:
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover]
        if not streams:
            raise InputError(f"{self._path} holds no video")
        codec = streams[0].codec_context
        if codec is None:
            raise InputError(f"{self._path} is in a codec that cannot be decoded")
        if codec.width:
            self._check_size(codec.height, codec.width)
        return streams[0]

    def _check_size(self, height: int, width: int) -> None:
        try:
            check_size(height, width)
        except FrameError as error:
            raise InputError(f"{self._path}: {error}") from error

    def read(
        self, start: float = 0, end: float = math.inf, wanted: Wanted | None = None
    ) -> Generator[Moment, None, None]:
        clock = Clock(self._timing)
        converter, was_damaged = None, False
        with self._open() as container:
            stream = self._stream(container)
            # Counted times need every frame, so only timestamps allow skipping.
            packets = packets_from(container, stream, 0 if self._given_fps else start, clock)
            decoder = Decoder(stream, packets)
            for index, (picture, damaged) in enumerate(decoder):
                clock.advance(picture)
                time = index / self._given_fps if self._given_fps else clock.time
                if time >= end:
                    return
                if converter is None:
                    self._check_size(picture.height, picture.width)
                    converter = _Converter(picture)
                if time >= start and (wanted is None or wanted(time)):
                    if damaged and not was_damaged and not wanted:
                        self._warn(f"damaged near {time:.2f} s")
                    was_damaged = damaged
                    yield Moment(time, converter(picture), damaged)
        if converter is None:
            raise InputError(f"{self._path} holds no frame that can be decoded")
        if wanted:
            return
        stated = self._timing.duration
        if stated and clock.end < stated - max(0.25, 2.5 / self._timing.fps):
            self._warn(f"cut off at {clock.end:.2f} s of {stated:.2f} s")
        elif decoder.lost and not was_damaged:
            self._warn(f"damaged at its end, near {clock.end:.2f} s")

    def _warn(self, what: str) -> None:
        warnings.warn(f"{self._path} is {what}", FootageWarning, stacklevel=3)


class _Converter:
    """Gives every frame the first one's size and depth, upright."""

    def __init__(self, first: av.VideoFrame) -> None:
        self._size = first.width, first.height
        self._turns = round(first.rotation / 90)
        deep = first.format.components[0].bits > 8
        grey = first.format.name.startswith("gray")
        self._format = "rgb24" if not deep else "gray16le" if grey else "rgb48le"
        self._reformatter = VideoReformatter()

    def __call__(self, picture: av.VideoFrame) -> Frame:
        array = self._reformatter.reformat(picture, *self._size, self._format).to_ndarray()
        return np.ascontiguousarray(np.rot90(array, self._turns))
