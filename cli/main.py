"""Runs one command, and turns what can go wrong into one message and an exit code."""

import gc
import json
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout

from .parser import build_parser

_RESUMABLE = ("search", "train", "experiment")
_CONTINUE = "What had finished is kept. Run the same command again to continue."


def main(arguments: Sequence[str] | None = None) -> int:
    started = time.time()
    flags = vars(build_parser().parse_args(arguments))
    name, as_json = flags.pop("command"), flags.pop("json", False)
    flags |= {"started": started} if name == "search" else {}
    resumable = f"\n{_CONTINUE}" if name in _RESUMABLE else ""

    from ..data import InputError
    from ..data.errors import TrainingError
    from ..data.process import claim_process
    from ..store.secrets import redacted
    from ..store.tracking import StoreError
    from . import commands

    if arguments is None:  # run as the program, not called from another
        claim_process()
    earlier = signal.signal(signal.SIGTERM, _interrupt)
    try:
        with _output_set_aside() if as_json and name != "ui" else nullcontext():
            result = getattr(commands, name)(flags, as_json)
    except (InputError, TrainingError, StoreError) as error:
        advice = resumable if isinstance(error, StoreError) else ""
        print(f"Error: {redacted(str(error))}{advice}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except MemoryError as error:
        print(f"Error: This machine ran out of memory. {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"Stopped.{resumable}", file=sys.stderr)
        return 128 + int(interrupt.args[0] if interrupt.args else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    if as_json and result is not None:
        print(json.dumps(result))
    return 0


def run() -> int:
    """The program's entry point."""
    # Importing torch, Ray and MLflow makes millions of objects that never become garbage, and
    # walking them again and again, and once more at exit, is a quarter of a short command's time.
    gc.set_threshold(100_000)
    try:
        return main()
    finally:
        gc.freeze()


def _interrupt(number: int, frame: object) -> None:
    raise KeyboardInterrupt(number)


@contextmanager
def _output_set_aside() -> Iterator[None]:
    """Send what libraries and child processes print to standard error, away from the JSON."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(real, 1)
        os.close(real)
