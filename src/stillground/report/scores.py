"""An evaluation's scores, as a table and as JSON."""

import json
import math
from collections import defaultdict
from dataclasses import asdict

from stillground.evaluation.cdnet import LabelledVideo
from stillground.evaluation.metrics import Counts, Metrics, mean_metrics

_HEADINGS = ("Recall", "Specif.", "FPR", "FNR", "PWC", "Precis.", "F")


class Scores:
    def __init__(
        self, videos: list[LabelledVideo], counts: list[Counts], method: str, noise: str
    ) -> None:
        self._run = {"method": method, "noise": noise}
        self._videos = list(zip(videos, counts, strict=True))
        by_category = defaultdict(list)
        for video, pixels in self._videos:
            by_category[video.category].append(pixels.metrics())
        self._categories = {name: mean_metrics(rows) for name, rows in by_category.items()}
        self._means = {
            "mean_of_categories": mean_metrics(self._categories.values()),
            "mean_of_videos": mean_metrics(pixels.metrics() for pixels in counts),
        }

    def table(self) -> str:
        rows = [(f"{video.category}/{video.name}", n.metrics()) for video, n in self._videos]
        if len(self._categories) > 1:
            rows += self._categories.items()
            rows.append(("mean of categories", self._means["mean_of_categories"]))
        rows.append(("mean of videos", self._means["mean_of_videos"]))
        title = "{method}, noise {noise}".format(**self._run)
        lines = [(title, _HEADINGS)] + [
            (name, tuple("-" if math.isnan(value) else f"{value:.4f}" for value in row.values()))
            for name, row in rows
        ]
        width = max(len(name) for name, _ in lines)
        return "\n".join(
            name.ljust(width) + "".join(cell.rjust(9) for cell in cells) for name, cells in lines
        )

    def json(self) -> str:
        document = {
            "videos": [
                {"video": video.name, "category": video.category, **self._row(pixels.metrics())}
                | asdict(pixels)
                for video, pixels in self._videos
            ],
            "categories": [
                {"category": name, **self._row(row)} for name, row in self._categories.items()
            ],
            **{name: self._row(row) for name, row in self._means.items()},
        }
        return json.dumps(document, indent=1) + "\n"

    def _row(self, metrics: Metrics) -> dict[str, object]:
        return {**self._run, **{k: None if math.isnan(v) else v for k, v in metrics.items()}}
