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
from stillground.video.decoder import Decoder
from stillground.video.demuxer import Demuxer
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
            self._timing = Timing.of(container, self._streams(container)[0])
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

    def _streams(self, container: InputContainer) -> list[av.VideoStream]:
        """The video streams that can be decoded, largest first."""
        cover = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover]
        if not streams:
            raise InputError(f"{self._path} holds no video")
        streams = [stream for stream in streams if stream.codec_context is not None]
        if not streams:
            raise InputError(f"{self._path} is in a codec that cannot be decoded")
        streams.sort(key=lambda stream: -stream.width * stream.height)
        if streams[0].width:
            self._check_size(streams[0].height, streams[0].width)
        return streams

    def _check_size(self, height: int, width: int) -> None:
        try:
            check_size(height, width)
        except FrameError as error:
            raise InputError(f"{self._path}: {error}") from error

    def read(
        self, start: float = 0, end: float = math.inf, wanted: Wanted | None = None
    ) -> Generator[Moment, None, None]:
        def warn(what: str) -> None:
            if wanted is None:
                warnings.warn(f"{self._path} {what}", FootageWarning, stacklevel=3)

        clock, slack = Clock(self._timing), 2.5 / self.fps
        converter, was_damaged, time = None, False, 0.0
        with self._open() as container:
            stream, *others = self._streams(container)
            if others:
                warn(f"holds {1 + len(others)} video streams; only #{stream.index} is read")
            demuxer = Demuxer(container, stream, self._timing)
            # Counted times need every frame, so only timestamps allow skipping.
            decoder = Decoder(stream, demuxer.packets_from(0 if self._given_fps else start))
            for index, (picture, damaged) in enumerate(decoder):
                time = index / self._given_fps if self._given_fps else clock.time_of(picture)
                if converter is None:
                    self._check_size(picture.height, picture.width)
                    converter = _Converter(picture)
                    if time > start + slack:
                        warn(f"cannot be decoded before {time:.2f} s")
                if time >= start:
                    if damaged and not was_damaged:
                        warn(f"is damaged near {time:.2f} s")
                    was_damaged = damaged
                if time >= end:
                    return
                if time >= start and (wanted is None or wanted(time)):
                    yield Moment(time, converter(picture), damaged)
            if converter is None:
                raise InputError(f"{self._path} holds no frame that can be decoded")
            if demuxer.ended_early():
                stated = self.duration or 0
                whole = f" of {stated:.2f} s" if stated > time + slack else ""
                warn(f"is cut off at {time:.2f} s{whole}")
            elif decoder.lost and not was_damaged:
                warn(f"is damaged at its end, near {time:.2f} s")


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


def read_deep_picture(path: Path, kind: str) -> Frame:
    """A PNG, TIFF or PPM of 16 bits a colour, which Pillow would cut to 8."""
    try:
        with av.open(f"file:{path.absolute()}", format=f"{kind.lower()}_pipe") as container:
            return np.ascontiguousarray(
                next(container.decode(video=0)).to_ndarray(format="rgb48le")
            )
    except (av.FFmpegError, StopIteration) as error:
        raise InputError(f"cannot read {path}: its 16-bit colour does not decode") from error
