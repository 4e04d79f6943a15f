"""A cell is one method on one video under one noise."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stillground.evaluation.labelled import LabelledVideo
from stillground.evaluation.method import Method
from stillground.evaluation.metrics import Counts
from stillground.evaluation.noise import Noise


@dataclass(frozen=True, eq=False)
class Cell:
    video: LabelledVideo
    method: Method
    noise: Noise
    looks_ahead: bool = False
    mask_folder: Path | None = None  # where to write its masks


class Score(NamedTuple):
    counts: Counts
    f_by_threshold: list[float] | None  # for a method that has a probability
    picture: str  # the sample frame's mask with its errors coloured: a PNG in base64

    def to_json(self) -> list[Any]:
        return [astuple(self.counts), *self[1:]]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Score":
        return cls(Counts(*stored[0]), *stored[1:])


class Sample(NamedTuple):
    """The frame of a video that reports show, under one noise. Pictures are in base64."""

    number: int
    frame: str  # JPEG
    truth: str  # PNG
