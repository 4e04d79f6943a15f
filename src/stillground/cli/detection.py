"""The options that say what counts as an event."""

from argparse import ArgumentParser, Namespace
from typing import Any

from stillground.jobs.scan import PADDING
from stillground.motion.events import Rules


def add_zones(parser: ArgumentParser) -> None:
    shape: dict[str, Any] = {"action": "append", "default": [], "metavar": "[NAME=]SHAPE"}
    parser.add_argument(
        "--zone",
        dest="zones",
        help='watch only here: corners, such as "gate=10,20 300,20 300,200", or a mask picture',
        **shape,
    )
    parser.add_argument("--ignore", help="do not watch here; both may be repeated", **shape)


def add_detection(parser: ArgumentParser) -> None:
    for flag, default, unit, meaning in (
        ("--min-length", Rules.min_length, "SECONDS", "drop shorter events"),
        ("--merge-gap", Rules.merge_gap, "SECONDS", "join events that lie this close"),
        ("--padding", PADDING, "SECONDS", "what a clip shows before and after its event"),
        ("--min-size", Rules.min_size, "PIXELS", "ignore objects neither this wide nor this tall"),
        ("--sensitivity", 0.5, "0..1", "higher finds fainter things"),
    ):
        text = f"{meaning} (default: {default:g})"
        parser.add_argument(flag, type=float, default=default, metavar=unit, help=text)
    add_zones(parser)


def detection(options: Namespace) -> dict[str, Any]:
    names = ("min_length", "merge_gap", "padding", "min_size", "sensitivity", "zones", "ignore")
    return {name: getattr(options, name) for name in names}
