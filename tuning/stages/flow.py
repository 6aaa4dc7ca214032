"""What stages share, and the ways to combine them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...data import Dataset
from ...store.launch import Launch
from ...store.tracker import Tracker
from ..execution.base import Stage, Task
from ..execution.jobs import Clock
from ..progress import Listener

# The names of the datasets that trials are scored on, and that final runs are tested on.
TUNING, FINAL = "tuning", "final"


@dataclass(frozen=True)
class Context:
    launch: Launch
    datasets: Mapping[str, Dataset]  # by the names that jobs know them by
    listener: Listener
    clock: Clock

    @property
    def tracker(self) -> Tracker:
        return self.launch.tracker


class Together:
    """All these stages. A later one gets a turn only while the earlier ones wait."""

    def __init__(self, *stages: Stage) -> None:
        self._active, self.finished = list(stages), False

    def next_task(self) -> Task | None:
        index = 0
        while index < len(self._active):
            if task := self._active[index].next_task():
                self._served(index)
                return task
            if self._active[index].finished:
                del self._active[index]
                index = 0  # an earlier one may have waited for it
            else:
                index += 1
        self.finished = not self._active
        return None

    def _served(self, index: int) -> None:
        pass


class InTurn(Together):
    """All these stages, each of which goes to the back of the queue once it has had a task."""

    def _served(self, index: int) -> None:
        self._active.append(self._active.pop(index))


class When:
    """A stage that is made once a condition holds, such as that another has finished."""

    def __init__(self, ready: Callable[[], bool], make: Callable[[], Stage]) -> None:
        self._ready, self._make, self.finished = ready, make, False
        self._stage: Stage | None = None

    def next_task(self) -> Task | None:
        if self._stage is None:
            if not self._ready():
                return None
            self._stage = self._make()
        task = self._stage.next_task()
        self.finished = self._stage.finished
        return task
