"""Starts Ray before it is needed, so that its workers get ready while the driver does."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..options import RayOptions
from ..progress import Listener
from .base import Executor


@contextmanager
def starting(
    given: Executor | None, options: RayOptions, learners: Sequence[str], listener: Listener
) -> Iterator[Callable[[], Executor]]:
    """What gives the executor, which by default is Ray Tune. That is slow to import."""
    if given:
        yield lambda: given
        return

    from . import cluster

    def ray_tune() -> Executor:
        from .tune import RayTune

        return RayTune(options, learners, listener)

    with cluster.connected(options.address, learners, options.concurrency, options.cpus_per_trial):
        yield ray_tune
