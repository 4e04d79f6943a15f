"""The connected parts of a mask."""

from typing import NamedTuple

from stillground.frames import Mask


class Blob(NamedTuple):
    """Foreground pixels that touch, corners included."""

    xyxy: tuple[int, int, int, int]  # so that `mask[y1:y2, x1:x2]` holds it
    centroid: tuple[float, float]  # x, y
    area: int  # pixels


def find_blobs(mask: Mask) -> list[Blob]:
    """In the order of their first pixels, top to bottom."""
    from stillground.motion.runs import measure_blobs  # Loading numba takes a while.

    return [
        Blob((left, top, right, bottom), (sum_x / area, sum_y / area), area)
        for left, top, right, bottom, sum_x, sum_y, area in measure_blobs(mask).tolist()
    ]
