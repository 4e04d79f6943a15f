"""The stretches over which a track's blob has steadily advanced or grown."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from stillground.motion.tracks import MEMORY, Sighting, Track, Tracker

SLOW_STEP = 0.4  # Samples this many seconds apart may see a passer-by only twice.
SMALL = 0.03  # of the frame's diagonal: a snowflake may be this large

_LENGTHS = (2, 3, 4, 5, 7, 10, 16, 28, MEMORY)  # sightings
_LARGE = 0.08  # of the diagonal
_LEAST_WAY = 2.5  # pixels
_CHANCE = 1e-4  # that unrelated specks line up so well in a sample


class Course(NamedTuple):
    sightings: list[Sighting]
    way: float  # how far it went; 1 is a long way for its size
    large: bool  # A car close by is gone in a few samples, but its bulk makes up for that.


def courses(track: Track, since: float, tracker: Tracker) -> Iterator[Course]:
    """Those that began after `since` and end now, the shortest first."""
    past = [sighting for sighting in track.sightings if sighting.time > since]
    last, diagonal, clutter = track.sightings[-1], math.hypot(*tracker.size), None
    sparse = last.step >= SLOW_STEP
    large = all(s.size > (SMALL if sparse else _LARGE) * diagonal for s in past[-2:])
    for window in (past[-length:] for length in _LENGTHS if length <= len(past)):
        leaps = not all(a.touches(b) for a, b in pairwise(window))
        if len(window) < (2 if large else 3) + (leaps and not sparse):
            continue
        advance = _steady_advance(window, leaps)
        if advance is None or not _is_unbroken(window, *tracker.size):
            continue
        way, astray = advance
        count, density = clutter = clutter or tracker.clutter(track)
        hit = min(density * math.pi * (astray + 2 + last.size / 4) ** 2, 0.5)
        if count * hit ** (len(window) - 2) < _CHANCE or (large and hit < 0.2):
            size = max(sighting.size for sighting in window)
            long_way = min(max(0.7 * size, 0.025 * diagonal), 0.08 * diagonal)
            yield Course(window, way / long_way, large)


def lingers(track: Track, seconds: float) -> list[Sighting]:
    """Its sightings of the last `seconds`, if it stayed on about one spot throughout; else none."""
    last = track.sightings[-1]
    lately = [
        sighting for sighting in track.sightings if sighting.time > last.time - seconds - 0.05
    ]
    stayed = len(lately) > max(0.8 * seconds / last.step, 1) and all(map(last.touches, lately))
    return lately if stayed else []


def _is_unbroken(window: list[Sighting], width: int, height: int) -> bool:
    """Whether it was seen nearly throughout, and kept its size but for coming into view."""

    def at_edge(sighting: Sighting) -> bool:
        left, top, right, bottom = sighting.blob.xyxy
        return min(left, top, width - right, height - bottom) <= 1

    missed = (window[-1].time - window[0].time) / window[-1].step - (len(window) - 1)
    jolts = sum(
        max(a.size, b.size) > 1.5 * min(a.size, b.size) and not (at_edge(a) or at_edge(b))
        for a, b in pairwise(window)
    )
    return max(missed, 0) + jolts < 0.7 + 0.2 * max(len(window) - 3, 0)


def _steady_advance(window: list[Sighting], leaps: bool) -> tuple[float, float] | None:
    """The pixels by which it travelled, and strayed from a straight line; None if unsteady."""
    first, last = window[0], window[-1]
    if max(abs(a - b) for a, b in zip(first.blob.xyxy, last.blob.xyxy, strict=True)) < 2:
        return None
    way = math.dist(first.place, last.place)
    if way < _LEAST_WAY:
        return None
    # Plain arithmetic, since NumPy takes longer to call than these few numbers take to add.
    (x, y, size), seconds = first.place, last.time - first.time
    right, down, growth = last.place[0] - x, last.place[1] - y, last.size - size

    def lead(sighting: Sighting) -> float:
        """How far along the way it is, less the least that its time asks for."""
        along = sighting.place[0] * right + sighting.place[1] * down + sighting.size * growth
        return along - 0.3 * way**2 * (sighting.time - first.time) / seconds

    def off_course(sighting: Sighting) -> float:
        share = (sighting.time - first.time) / seconds
        return math.dist(
            sighting.place, (x + share * right, y + share * down, size + share * growth)
        )

    marks = (window[round(third * (len(window) - 1) / 3)] for third in range(4))
    if any(later < earlier for earlier, later in pairwise(map(lead, marks))):
        return None
    astray = max(map(off_course, window))
    if astray > (0.3 * way / (len(window) - 1) + 1.5 if leaps else 0.35 * way + 0.5):
        return None
    # Growth shows that something moves, but is no travel: shadows and clumps of leaves grow too.
    return math.hypot(right, down), astray
