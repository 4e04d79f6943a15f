"""Find the labelled videos in a folder, whatever its layout."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from stillground.errors import FootageWarning, InputError
from stillground.evaluation import cdnet, plain, wallflower
from stillground.evaluation.labelled import LabelledVideo

_DEPTH = 5  # as in cdnet/dataset2014/dataset/baseline/highway


def find_videos(dataset: Path, truth: Path | None = None) -> list[LabelledVideo]:
    """The videos in a whole tree, a category or one video's folder, checked for missing files.

    With `truth`, `dataset` is a folder of frames and `truth` the folder of their masks.
    """
    if not dataset.is_dir():
        raise InputError(f"{dataset} is not a folder")
    dataset = dataset.absolute()  # A worker may stand in another folder.
    if truth:
        return [plain.read_video(dataset, dataset, truth.absolute())]
    videos: dict[str, LabelledVideo] = {}
    for video in _videos_in(dataset, _DEPTH):
        if videos.setdefault(video.title, video) is not video:
            raise InputError(f"{dataset} holds {video.title} twice; pick one of its data sets")
    if not videos:
        raise InputError(
            f"{dataset} holds no video in CDnet's layout (input/, groundtruth/, temporalROI.txt) "
            "or Wallflower's (script.txt); for a folder of frames, name their masks with --truth"
        )
    return list(videos.values())


def _videos_in(folder: Path, depth: int) -> Iterator[LabelledVideo]:
    names = {path.name for path in folder.iterdir()}
    labelled = any(name.lower().startswith(wallflower.LABEL_PREFIX) for name in names)
    if names & {cdnet.SCORED_RANGE, "ROI.bmp"} and names & {"input", "groundtruth"}:
        yield cdnet.read_video(folder)
    elif names & {"input", "groundtruth", cdnet.SCORED_RANGE}:
        video = plain.read_video(folder, folder / "input", folder / "groundtruth")
        message = f"{folder / cdnet.SCORED_RANGE} is missing, so every frame with a mask is scored"
        warnings.warn(message, FootageWarning, stacklevel=2)
        yield video
    elif labelled or (wallflower.SCRIPT in names and any(folder.glob("b[0-9]*"))):
        yield wallflower.read_video(folder)
    elif names >= {"frames", "masks"}:
        yield plain.read_video(folder, folder / "frames", folder / "masks")
    elif depth:
        for name in sorted(names, key=str.casefold):
            if not name.startswith((".", "__MACOSX")) and (folder / name).is_dir():
                yield from _videos_in(folder / name, depth - 1)
