"""Share cells out into passes over their videos."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from stillground.evaluation.cells import Cell

_MOST_SIDE_BY_SIDE = 5  # Past this, reading is a small part of the work, and Ctrl-C loses more.


def plan_passes(cells: list[Cell], slots: int, pixels: Callable[[Cell], int]) -> list[list[Cell]]:
    """Groups of cells, the longest first. `pixels` says how many a cell has to go through.

    A noise's methods stay together, so that it is made once, unless a core would stand idle.
    Light methods take several noises in one pass, so that frames are read less often.
    """

    def work(group: list[Cell]) -> int:
        return sum(map(pixels, group))

    fair_share = work(cells) / slots / 2
    waiting, passes = grouped(cells, lambda cell: cell.video), []
    while waiting:
        group = waiting.pop()
        noises = grouped(group, lambda cell: cell.noise)
        light = len(group) <= _MOST_SIDE_BY_SIDE and all(c.method.is_sociable for c in group)
        if len(noises) > 1 and not (light and (slots == 1 or work(group) <= fair_share)):
            waiting += _halves(noises)
        else:
            passes.append(group)
    while len(passes) < slots and (shared := [group for group in passes if len(group) > 1]):
        passes.remove(group := max(shared, key=work))
        passes += _halves([[cell] for cell in group])
    return sorted(passes, key=work, reverse=True)


def after_crash(cells: list[Cell]) -> list[list[Cell]]:
    """Smaller passes, to find out which of several cells crashed their process."""
    methods = grouped(cells, lambda cell: cell.method)
    return methods if len(methods) > 1 else [[cell] for cell in cells]


def grouped(cells: Iterable[Cell], key: Callable[[Cell], object]) -> list[list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return list(groups.values())


def _halves(groups: list[list[Cell]]) -> list[list[Cell]]:
    return [[cell for group in groups[first::2] for cell in group] for first in (0, 1)]
