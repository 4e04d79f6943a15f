"""Let one stage work while the next does."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")

_DEPTH = 3


def prefetched(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    """The same items and errors in the same order, made a few ahead on another thread."""
    with closing(items), ThreadPoolExecutor(1, "stillground-reader") as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(_DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item
