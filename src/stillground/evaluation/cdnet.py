"""Data sets in CDnet's layout."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stillground.errors import InputError
from stillground.evaluation.metrics import LABELS
from stillground.frames import Mask
from stillground.video.folder import numbered_pictures
from stillground.video.pictures import open_picture


class LabelledVideo(NamedTuple):
    name: str
    category: str
    frames: dict[int, Path]  # by number, in order, up to the last scored one
    labels: dict[int, Path]  # of the scored frames


def find_videos(dataset: Path) -> list[LabelledVideo]:
    """The videos in a whole tree, a category or one video's folder, checked for missing files."""
    if not dataset.is_dir():
        raise InputError(f"{dataset} is not a folder")
    folders = sorted(
        {
            part.parent
            for depth in range(4)
            for name in ("input", "groundtruth")
            for part in dataset.glob("*/" * depth + name)
            if not any(
                step.startswith((".", "__MACOSX")) for step in part.relative_to(dataset).parts
            )
        }
    )
    if not folders:
        raise InputError(
            f"{dataset} holds no video in CDnet's layout: input/, groundtruth/ and temporalROI.txt"
        )
    return [_video(folder) for folder in folders]


def read_labels(path: Path, shape: tuple[int, ...]) -> Mask:
    image = open_picture(path).convert("L")
    if (image.height, image.width) != shape:
        raise InputError(
            f"{path} is {image.width}x{image.height}, but its frame is {shape[1]}x{shape[0]}"
        )
    # Labels saved as 0 and 1, or through JPEG, would otherwise be left out without a word.
    strange = [level for level, n in enumerate(image.histogram()) if n and level not in LABELS]
    if strange:
        raise InputError(f"{path} holds the value {strange[0]}; CDnet's labels are {LABELS}")
    return np.asarray(image)


def _video(folder: Path) -> LabelledVideo:
    first, last = _scored_range(folder / "temporalROI.txt")
    frames = _numbered(folder / "input", range(1, last + 1))
    labels = _numbered(folder / "groundtruth", range(first, last + 1))
    resolved = folder.resolve()
    return LabelledVideo(resolved.name, resolved.parent.name, frames, labels)


def _scored_range(path: Path) -> tuple[int, int]:
    if not path.is_file():
        raise InputError(f"{path} is missing")
    match = re.fullmatch(r"\s*([0-9]+)[\s,]+([0-9]+)\s*", path.read_text("utf-8-sig", "replace"))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"{path} must hold the first and last scored frame, such as '470 1700'")
    return int(match[1]), int(match[2])


def _numbered(folder: Path, needed: range) -> dict[int, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is missing")
    paths = {int(re.findall("[0-9]+", path.stem)[-1]): path for path in numbered_pictures(folder)}
    for number in needed:
        if number not in paths:
            example = next(iter(paths.values()))
            stem = re.sub("[0-9]+$", lambda digits: str(number).zfill(len(digits[0])), example.stem)  # noqa: B023
            raise InputError(f"{example.with_stem(stem)} (frame {number}) is missing")
    return {number: paths[number] for number in needed}
