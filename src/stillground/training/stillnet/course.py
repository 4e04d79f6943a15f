"""The two courses of a training run."""

from typing import NamedTuple


class Course(NamedTuple):
    """How fast to learn, and the chance of each hard case in a scene."""

    peak_rate: float
    close_up: float  # of each actor
    close_up_zoom: float
    foliage: float
    wind: float  # how hard it blows
    rain: float
    turned_camera: float


# Ordinary scenes teach outlines, shadows and faint objects. A network that knows only those takes
# the inside of a close-up for a change of light, and a gust for an object.
ORDINARY = Course(
    4e-3, close_up=0.08, close_up_zoom=1.6, foliage=0.33, wind=1, rain=0.07, turned_camera=0.025
)
HARD = Course(
    2e-3, close_up=0.35, close_up_zoom=2.4, foliage=0.5, wind=1.4, rain=0.16, turned_camera=0
)


def syllabus(rounds: int) -> list[tuple[Course, range]]:
    """The last quarter of the rounds is the hard course."""
    switch = rounds - rounds // 4
    return [(ORDINARY, range(switch)), (HARD, range(switch, rounds))]
