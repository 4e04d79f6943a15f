"""BGSLibrary's methods, through pybgs, kept from writing files, printing and varying."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager, nullcontext
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from stillground.frames import Frame

_M_PERTURB = -6
_KDE_FIRST_FRAMES = 13  # ten to learn from, and enough to fill its buffer


@contextmanager
def started(class_name: str) -> Iterator[Callable[[Frame, int], object]]:
    """A function from an RGB frame, and a seed for it, to its mask."""
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"  # Its OpenCV is out of Python's reach.
    kind, is_kde = getattr(import_module("pybgs"), class_name), class_name == "KDE"
    # As it starts, it writes ./config, or takes its settings from one that it finds there.
    with TemporaryDirectory() as folder, chdir(folder), _silenced():
        Path("config").mkdir()
        held = [_steady_kde(kind) if is_kde else kind()]

    def apply(frame: Frame, seed: int) -> object:
        _c_library().srand(seed)
        with _silenced(), _filling_new_memory(0) if is_kde else nullcontext():
            return held[0].apply(frame[..., ::-1].copy())

    try:
        yield apply
    finally:
        with _silenced():
            held.clear()


def _steady_kde(kind: Callable[[], Any]) -> Any:
    """KDE never sets the flag that lets it update its model, so whatever lay in that memory would
    decide. It also counts its first updates once a process, not once a video."""

    def create() -> Any:
        # A new thread has none of the small freed blocks that malloc hands out unfilled.
        with _filling_new_memory(1), ThreadPoolExecutor(1) as thread:
            return thread.submit(kind).result()

    forerunner = create()
    for _ in range(_KDE_FIRST_FRAMES):
        forerunner.apply(np.zeros((16, 16, 3), np.uint8))
    return create()


@contextmanager
def _filling_new_memory(byte: int) -> Iterator[None]:
    set_option = getattr(_c_library(), "mallopt", lambda *_: None)  # Only glibc has it.
    set_option(_M_PERTURB, byte ^ 0xFF)
    try:
        yield
    finally:
        set_option(_M_PERTURB, 0)


@contextmanager
def _silenced() -> Iterator[None]:
    """Its objects announce themselves on standard output."""
    kept = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
