"""Changes to the whole process that last for one block: signals, variables and log levels."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from unittest import mock


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """This also undoes what libraries set when they are imported in the block."""
    with mock.patch.dict(os.environ, values):
        yield


@contextmanager
def log_level(name: str, level: int) -> Iterator[None]:
    logger = logging.getLogger(name)
    earlier = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(earlier)


@contextmanager
def signals_deferred() -> Iterator[list[int]]:
    """Put off Ctrl-C and SIGTERM until the block ends or acts on them. A second acts at once."""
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
