"""Picture files and folders of them."""

import re
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from stillground.errors import InputError
from stillground.files import replacing
from stillground.frames import Frame, check_size

SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def natural_key(name: str) -> list[str | int]:
    """Sorts frame2 before Frame10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def list_pictures(folder: Path) -> list[Path]:
    """The folder's pictures in natural order, without hidden files such as macOS's `._name`."""
    paths = (
        path
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    )
    return sorted(paths, key=lambda path: (natural_key(path.stem), path.name))


def open_picture(path: Path) -> Image.Image:
    """The decoded picture, turned upright."""
    try:
        with Image.open(path) as image:
            check_size(image.height, image.width)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def read_picture(path: Path) -> Frame:
    """RGB uint8, or grey at its own depth if that is over 8 bits."""
    image = open_picture(path)
    if image.mode == "F":
        return np.asarray(image)
    if image.mode.startswith("I"):
        return np.asarray(image).astype(np.uint16)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def write_png(path: Path, picture: Frame) -> None:
    # Run-length matching is both the fastest and the smallest for masks.
    strategy = zlib.Z_RLE if picture.ndim == 2 else zlib.Z_DEFAULT_STRATEGY
    with replacing(path, durable=False) as file:
        Image.fromarray(picture).save(file, "PNG", compress_type=strategy)
