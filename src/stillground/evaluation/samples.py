"""The small pictures that show what a method got wrong."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stillground.evaluation.faults import as_rgb
from stillground.evaluation.metrics import Truth
from stillground.frames import Frame

# The two errors differ in hue and in lightness, for readers who are colour-blind.
COLOURS = {
    "left out": (110, 110, 110),
    "background": (0, 0, 0),
    "foreground": (255, 255, 255),
    "false positive": (255, 150, 30),
    "false negative": (40, 110, 255),
}
_LARGEST = (240, 240)


def errors_picture(found: NDArray[np.bool], truth: Truth) -> str:
    classes = truth.classes.copy()
    classes[found & truth.negative], classes[~found & truth.positive] = 3, 4
    image = Image.fromarray(classes)
    image.putpalette([level for colour in COLOURS.values() for level in colour])
    return _encoded(image, format="PNG", optimize=True)


def frame_picture(frame: Frame) -> str:
    return _encoded(Image.fromarray(as_rgb(frame)), format="JPEG", quality=85)


def decoded(picture: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")


def _encoded(image: Image.Image, **options: Any) -> str:
    # Averaging would hide the very noise and speckle that the pictures are there to show.
    image.thumbnail(_LARGEST, Image.Resampling.NEAREST, None)
    buffer = io.BytesIO()
    image.save(buffer, **options)
    return base64.b64encode(buffer.getvalue()).decode()
