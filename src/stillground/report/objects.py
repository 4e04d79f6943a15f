"""objects.csv: a row for each blob of each frame."""

import csv
from typing import TextIO

from stillground.motion.blobs import Blob


class ObjectTable:
    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(
            ("frame", "time", "x1", "y1", "x2", "y2", "centroid_x", "centroid_y", "area")
        )

    def add(self, frame: int, time: float, blobs: list[Blob]) -> None:
        self._writer.writerows(
            (frame, f"{time:.6f}", *xyxy, f"{x:.2f}", f"{y:.2f}", area)
            for xyxy, (x, y), area in blobs
        )
