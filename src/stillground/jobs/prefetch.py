"""Let one stage work while the next does."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

Item = TypeVar("Item")


def prefetched(items: Generator[Item, None, None], depth: int = 3) -> Generator[Item, None, None]:
    """The same items and errors in the same order, made up to `depth` ahead on another thread."""
    with closing(items), ThreadPoolExecutor(1, "stillground-reader") as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(depth))
        try:
            while (item := coming.popleft().result()) is not None:
                coming.append(reader.submit(next, items, None))
                yield item
        finally:
            reader.shutdown(cancel_futures=True)
