"""What the scorer needs of anything that gives masks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stillground.errors import StillgroundError
from stillground.evaluation.fingerprints import Digests, digest, file_digest, files_named
from stillground.evaluation.labelled import LabelledVideo
from stillground.evaluation.noise import Noise
from stillground.frames import Frame


class MethodError(StillgroundError):
    """A method gave something that is no mask."""


class Setting(NamedTuple):
    """What a method is about to be run on."""

    video: LabelledVideo
    noise: Noise
    threads: int = 1
    glimpses: Sequence[tuple[float, Frame]] = ()  # to look ahead at
    training_frames: int | None = None  # overrules both the video and the user


class Running(NamedTuple):
    """A method at work on one video."""

    apply: Callable[[int, Frame], object]  # from a frame's number and the frame to its mask
    probability: Callable[[], object] = lambda: None
    files_read: Callable[[], Digests] = dict  # on which its masks depend


@dataclass(frozen=True, eq=False)
class Method(ABC):
    label: str
    options: dict[str, Any] = field(default_factory=dict, kw_only=True)

    # Whether several of it can run side by side in one process: it is light, and has no globals.
    is_sociable: ClassVar[bool] = False
    can_look_ahead: ClassVar[bool] = False

    def identity(self) -> str:
        """Changes with the method's code, weights and options."""
        files = files_named(self.options.values(), Path())
        return digest(self._code(), self.options, [file_digest(path) for path in files])

    def check(self) -> None:  # noqa: B027
        """Raise `OptionError` for what can be told to be wrong before any work is done."""

    @abstractmethod
    def _code(self) -> object: ...

    @abstractmethod
    def start(self, setting: Setting) -> AbstractContextManager[Running]: ...


def as_foreground(mask: object, shape: tuple[int, ...]) -> NDArray[np.bool]:
    """Over a half where the values lie in 0..1; else from 128, so OpenCV's shadows are not."""
    levels = np.asarray(mask)
    if levels.ndim == 3 and levels.shape[2] in (1, 3):
        levels = np.ascontiguousarray(levels[..., 0])
    if levels.shape != shape[:2] or levels.dtype.kind not in "buif":
        given = f"an array of shape {levels.shape}" if levels.ndim else type(mask).__name__
        raise MethodError(f"apply returned {given}, not a mask of shape {shape[:2]}")
    if levels.dtype.kind == "b":
        return levels
    highest = levels.max()
    if np.isnan(highest):
        raise MethodError("apply returned a mask that holds NaN")
    if highest > 1:
        return levels >= 128
    return levels > (0.5 if levels.dtype.kind == "f" else 0)


def as_probability(values: object, shape: tuple[int, ...]) -> NDArray[np.float32] | None:
    """None for anything but a float for each pixel: the name may mean something else to a peer."""
    if isinstance(values, np.ndarray) and values.shape == shape[:2] and values.dtype.kind == "f":
        return np.ascontiguousarray(values, np.float32)
    return None
