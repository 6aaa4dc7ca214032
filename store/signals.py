"""Holds off Ctrl-C and SIGTERM while a store is in mid-write."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def signals_deferred() -> Iterator[list[int]]:
    """Note the first signal, and act on it when the block ends. A second one acts at once."""
    noted: list[int] = []

    def note(number: int, frame: object) -> None:
        if noted:
            raise KeyboardInterrupt(number)
        noted.append(number)

    main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if main else ()
    earlier = {number: signal.signal(number, note) for number in numbers}
    try:
        yield noted
    except Exception:
        if not noted:  # else the same signal has ended Ray or a server, which is no fault
            raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    if noted:
        raise KeyboardInterrupt(noted[0])
