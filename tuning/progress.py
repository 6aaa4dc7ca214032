"""What a command tells its caller while it runs."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """Where a command stands.

    Attributes:
        stage: "data", "cluster", "search" or "final".
        done: The stage's finished trials or runs.
        total: How many it will have, if that is known.
        best: The best validation score so far.
        seconds_left: An estimate for this stage.
        note: Something to say once. The counts then mean nothing.
    """

    stage: str
    done: int = 0
    total: int | None = None
    best: float | None = None
    seconds_left: float | None = None
    note: str | None = None


type Listener = Callable[[Progress], None]
