"""Score a method on labelled videos in CDnet's layout."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stillground.cli.terminal import add_force, add_method, progress
from stillground.files import make_room, replacing
from stillground.options import whole


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", type=Path, metavar="DATASET", help="the whole tree, a category or one video")
    add("--noise", default="none", help="none (the default) or gaussian:SIGMA, as in gaussian:0.2")
    add("--seed", type=int, default=0, help="of the noise (default: 0)")
    add_method(parser)
    add("--json", type=Path, metavar="FILE", help="also write the scores here")
    add_force(parser)


def run(options: Namespace) -> None:
    from stillground.evaluation.cdnet import find_videos
    from stillground.evaluation.noise import parse_noise
    from stillground.jobs.evaluate import evaluate
    from stillground.report.scores import Scores

    noise, seed = parse_noise(options.noise), whole("--seed", options.seed, 0)
    videos = find_videos(options.dataset)
    if options.json:
        make_room([options.json], options.force)
        options.json.parent.mkdir(parents=True, exist_ok=True)
    with progress("Scoring", sum(len(video.frames) for video in videos)) as bar:
        counts = evaluate(videos, options.method, noise, seed, bar.update)
    scores = Scores(videos, counts, options.method, noise.name)
    print(scores.table())
    if options.json:
        with replacing(options.json) as file:
            file.write(scores.json().encode())
