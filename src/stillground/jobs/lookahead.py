"""Which of the footage to come the background is first learned from."""

_SECONDS = 30.0
_FRAMES = 100  # Slow footage, such as a time-lapse, needs longer.
_THINNING = 1 / 12  # The gap between glimpses, as a share of the time so far.


class LookAhead:
    """Call it with each frame's time. It picks frames ever further apart: the first matter most."""

    def __init__(self, start: float, fps: float) -> None:
        self._start = self._due = start
        self.end = start + max(_SECONDS, _FRAMES / fps)

    def __call__(self, time: float) -> bool:
        if time < self._due:
            return False
        self._due = time + (time - self._start) * _THINNING
        return True
