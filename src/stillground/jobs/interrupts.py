"""Keep Ctrl-C from landing in the middle of a write."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and a polite kill until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Only the main thread gets signals.
        return
    pending: list[int] = []
    handlers = {
        kind: signal.signal(kind, lambda kind, _: pending.append(kind))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
        if pending:
            signal.raise_signal(pending[0])
