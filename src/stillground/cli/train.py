"""Remake a method's weights from a folder of photos."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stillground.cli.terminal import add_force, progress
from stillground.errors import StillgroundError
from stillground.files import make_room
from stillground.options import whole


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("method", choices=["stillnet"])
    add("photos", type=Path, metavar="PHOTOS", help="photos, or images/ with objects/ beside it")
    add("-o", "--output", type=Path, default="stillnet-weights", metavar="DIR", help="%(default)s")
    add("--seed", type=int, default=0, help="(default: %(default)s)")
    add("--rounds", type=int, default=800, help="of playing and learning (default: %(default)s)")
    add("--samples", type=int, default=1000, help="new in each round (default: %(default)s)")
    add_force(parser)


def run(options: Namespace) -> None:
    try:
        from stillground.training.stillnet.train import PRODUCTS, Recipe, train
    except ModuleNotFoundError as error:
        raise StillgroundError(
            f"training needs {error.name}; install the extra with: pip install '.[train]'"
        ) from error

    recipe = Recipe(
        whole("--seed", options.seed, 0),
        whole("--rounds", options.rounds, 1),
        whole("--samples", options.samples, 1),
    )
    products = [options.output / name for name in PRODUCTS]
    make_room(products, options.force)
    with progress("Training", recipe.rounds, "rounds") as bar:
        for number, loss in train(options.photos, options.output, recipe):
            bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
            bar.update(number - bar.n)
    print("Wrote", *products)
