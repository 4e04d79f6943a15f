"""Find what moves in fixed-camera video.

import stillground

subtractor = stillground.create()
for frame in frames:
    mask = subtractor.apply(frame)

for result in stillground.segment("yard.mp4"):
    print(result.time, result.boxes)
"""

from stillground import cv
from stillground.errors import (
    FootageWarning,
    FrameError,
    InputError,
    OptionError,
    OutputError,
    StillgroundError,
)
from stillground.jobs.segment import Result, segment
from stillground.methods import create, load
from stillground.motion.blobs import Blob
from stillground.subtractor import Subtractor

__version__ = "0.1.0"

__all__ = [
    "Blob",
    "FootageWarning",
    "FrameError",
    "InputError",
    "OptionError",
    "OutputError",
    "Result",
    "StillgroundError",
    "Subtractor",
    "create",
    "cv",
    "load",
    "segment",
]
