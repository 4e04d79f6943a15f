"""Whether a track is something that really moves.

It must advance steadily, and the pictures must show that its pixels came along. To go far is
proof at once. A short way could be one swing of a branch, so it waits to see if the place is calm.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stillground.frames import Frame
from stillground.motion.courses import SLOW_STEP, SMALL, Course, courses, lingers
from stillground.motion.events import Sample
from stillground.motion.patches import Patch, Points
from stillground.motion.tracks import Sighting, Track, Tracker

WAIT = 2.5  # seconds before a short way is judged
LONGEST_LOOK = 5.0  # seconds of a track's past that can serve as proof

_LEAST_AREA = 9  # pixels
_FAR = 3.0  # long ways, which no branch swings
_LASTING = 1.4  # seconds of steady advance, which is more than one swing
_LAG = 0.5  # seconds over which a place's unrest is measured
_CALM = 0.04  # the most unrest, as a share of the change that the motion made
_FLURRY = 4  # So many small things falling at one time are weather.
_LAPSE_STEP = 1.5  # Samples this many seconds apart may see a passer-by only once.
_NEAR = np.array([(x, y) for y in range(-6, 7, 3) for x in range(-6, 7, 3)], np.int64)[:, None]


class Claim(NamedTuple):
    """A stretch of a track that looks like motion."""

    track: Track
    sightings: list[Sighting]
    patch: Patch
    change: float  # what it did to the patch
    lasting: bool
    sure: bool = False
    falling: bool = False
    large: bool = False

    @property
    def time(self) -> float:
        return self.sightings[-1].time


class Examiner:
    """If `prompt`, a long way across a place that has been calm is proof at once."""

    def __init__(
        self, tracker: Tracker, background: Callable[[], Frame | None], prompt: bool
    ) -> None:
        self._tracker, self._background, self._prompt = tracker, background, prompt
        self._small = SMALL * math.hypot(*tracker.size)
        self.recent: deque[Sample] = deque()
        self._falls: dict[int, float] = {}

    def remember(self, sample: Sample) -> None:
        self.recent.append(sample)
        while len(self.recent) > 12 and self.recent[0].time < sample.time - 2.4 * WAIT:
            self.recent.popleft()
        self._falls = {n: time for n, time in self._falls.items() if time > sample.time - 3 * WAIT}

    def examine(self, track: Track, since: float) -> Claim | None:
        """The best claim that the track's sightings after `since` support."""
        last = track.sightings[-1]
        if last.blob.area < _LEAST_AREA:
            return None
        if last.step >= _LAPSE_STEP:
            claim = self._appearance(track)
        else:
            since = max(since, last.time - max(LONGEST_LOOK, 3.5 * last.step))
            claim = self._travel(track, list(courses(track, since, self._tracker)))
            if not (claim and (claim.sure or claim.lasting)):
                claim = self._creep(track, since) or claim
        if claim is None or (claim.lasting and not claim.sure and self._ticks(claim)):
            return None
        # Under a shadow or a beam, the background's texture still shows.
        background = self._background()
        return claim if background is None or claim.patch.likeness(background) < 0.7 else None

    def upholds(self, claim: Claim) -> bool:
        """Judge a claim that was not sure, once what followed it is known."""
        if claim.falling and len(self._falls) >= _FLURRY:
            return False
        if claim.lasting:
            # Its own creeping stirs the place a little. Among many specks, allow nothing for that.
            bar = _CALM * (2.5 if self._tracker.clutter(claim.track)[0] < 1 else 1)
            return (self._unrest(claim, self.recent, 0.5) or 0) < bar
        before = (sample for sample in self.recent if sample.time < claim.sightings[0].time)
        after = (sample for sample in self.recent if sample.time > claim.time + _LAG)
        return all((self._unrest(claim, side, 0.6) or 0) < _CALM for side in (before, after))

    def _travel(self, track: Track, found: list[Course]) -> Claim | None:
        if not found:
            return None
        longest = max(found, key=lambda course: (course.way, len(course.sightings)))
        # Over a shorter course, it has changed its looks less.
        window, way, large = next((course for course in found if course.way >= 1), longest)
        first, last = window[0], window[-1]
        across, down = np.subtract(last.blob.centroid, first.blob.centroid)
        falling = last.size < self._small and down > 0.7 * abs(across)
        if falling and way >= 1 and len(self._falls) >= _FLURRY:
            self._falls[track.number] = last.time
            return None
        patch = Patch(last)
        change = patch.change(first.sample)
        if not change or patch.find(first.sample, _origins(patch, first, last))[1] > 0.6 * change:
            return None
        # A ghost fades for a while after its owner has gone, but the picture no longer changes.
        if len(window) > 3 and patch.change(window[len(window) // 2].sample) < 0.1 * change:
            return None
        if falling and way >= 1:
            self._falls[track.number] = last.time
        lasting = last.time - found[-1].sightings[0].time >= _LASTING
        claim = Claim(track, window, patch, change, lasting, False, falling, large)
        sure = longest.way >= _FAR
        if large and longest.way >= 1 and len(longest.sightings) > 2 and not sure:
            # Even a busy road is empty now and then. A screen never is.
            unrest = self._unrest(claim, self.recent, 0.25)
            sure = unrest is not None and unrest < _CALM
        if self._prompt and way >= 1 and not sure:
            unrest = self._unrest(claim, (s for s in self.recent if s.time < first.time), 0.75)
            sure = unrest is not None and unrest < _CALM
        if sure and not falling:
            return claim._replace(sure=True)
        enough = len(window) > 3 or last.step >= SLOW_STEP or way > (0.4 if large else 1)
        return claim if enough else None

    def _creep(self, track: Track, since: float) -> Claim | None:
        """What barely moves is in the mask by fits and starts, so look for it in the pictures."""
        last = track.sightings[-1]
        if last.size < 6 or last.time - track.searched_at < _LAG or not lingers(track, 1):
            return None
        track.searched_at, patch = last.time, Patch(last)
        for lag in (1.6, 4.5):
            samples = [s for s in self.recent if s.time > max(since, last.time - lag)]
            if len(samples) < 3 or last.time - samples[0].time < 0.6 * lag:
                continue
            if not (change := patch.change(samples[0])):
                continue
            origin, misfit = patch.find(samples[0], patch.points + _NEAR)
            shift = origin[0] - patch.points[0]
            way = math.hypot(*shift)
            if way < 2 or misfit > 0.35 * change:
                continue
            # Half way through, it must have come about half the way.
            middle = samples[len(samples) // 2]
            between, misfit = patch.find(middle, (patch.points + shift // 2)[None])
            share = (between[0] - patch.points[0]) @ shift / way**2
            if 0.2 < share < 0.8 and misfit < min(0.35 * change, 0.6 * patch.change(middle)):
                sightings = [s for s in track.sightings if s.time >= samples[0].time]
                return Claim(track, sightings, patch, change, lasting=True)
        return self._gesture(track, since)

    def _gesture(self, track: Track, since: float) -> Claim | None:
        """A solid thing that stays put while a part of it, such as its head, slowly reaches out."""
        window = lingers(track, 2.5)
        sizes = [sighting.size for sighting in window]
        if not window or window[0].time <= since or min(sizes) < 0.8 * max(sizes):
            return None
        first, middle, last = window[0], window[len(window) // 2], window[-1]
        part = last.beyond(first)
        if part.sum() < max(2 * _LEAST_AREA, 0.04 * last.blob.area):
            return None
        patch = Patch(last, part)
        change = patch.change(first.sample)
        gradual = 0.15 * change < patch.change(middle.sample) < 0.85 * change
        return Claim(track, window, patch, change, lasting=True) if gradual else None

    def _ticks(self, claim: Claim) -> bool:
        """Whether it stays on its spot and changes at a stroke now and then, as a clock does."""
        first, last = claim.sightings[0], claim.sightings[-1]
        samples = [s for s in self.recent if s.time >= min(first.time, last.time - _LASTING)]
        if len(samples) < 4 or not first.touches(last):
            return False
        steps = claim.patch.unrest(list(pairwise(samples)))
        return max(steps) > max(0.35 * claim.change, 20 * float(np.quantile(steps, 0.4)))

    def _appearance(self, track: Track) -> Claim | None:
        """In a time-lapse nothing can be followed. Something sizeable where it was not must do."""
        last = track.sightings[-1]
        if len(self.recent) < 2 or last.size < self._small:
            return None
        patch = Patch(last)
        change = patch.change(self.recent[-2])
        return Claim(track, [last], patch, change, lasting=False, sure=True) if change else None

    def _unrest(self, claim: Claim, samples: Iterable[Sample], quantile: float) -> float | None:
        """How much the claim's place changes over `_LAG`, as a share of its own change."""
        spaced: list[Sample] = []
        for sample in samples:
            if not spaced or sample.time - spaced[-1].time > 0.35 * _LAG:
                spaced.append(sample)
        dense = claim.sightings[-1].step < 0.8 * _LAG
        pairs = list(zip(spaced, spaced[1 + dense :], strict=False))
        if len(pairs) < 2:
            return None
        return float(np.quantile(claim.patch.unrest(pairs), quantile)) / claim.change


def _origins(patch: Patch, first: Sighting, last: Sighting) -> Points:
    """Where the patch may have been at first, going by the blob's middle, corners and size."""
    here, there = np.array(last.blob.centroid), np.array(first.blob.centroid)
    corners = np.subtract(first.blob.xyxy, last.blob.xyxy).reshape(2, 2)
    guesses = [patch.points + shift for shift in (there - here, *corners)]
    guesses.append((patch.points - here) * first.size / last.size + there)
    return np.rint(guesses).astype(np.int64)
