"""Keeps a model in the folder while a search runs, so that Ctrl-C leaves one to use."""

from collections.abc import Callable

from ...boosting.saving import Saved
from ...store.launch import Launch
from ..serving import servable_files
from .timetable import Timetable

_REST = 20  # times as long as the last save took, so that saving costs the driver little


class Interim:
    """A result that an earlier launch published stays whole until this one replaces it."""

    def __init__(self, launch: Launch, timetable: Timetable) -> None:
        self.launch, self.timetable, self._next = launch, timetable, 0.0
        self._waiting: Callable[[], Saved] | None = None
        self._warm = False
        self._published = launch.folder.settings_file.exists()

    def offer(self, model: Callable[[], Saved]) -> None:
        self._waiting = None if self._published else model
        if self.timetable.clock() >= self._next:
            self.save()

    def save(self) -> None:
        if self._waiting:
            clock, model, self._waiting = self.timetable.clock, self._waiting, None
            began = clock()
            self.launch.show_model(servable_files(model()))
            if self._warm:  # the first save is mostly imports
                self._next = began + _REST * (took := clock() - began)
                self.timetable.closing["model"] = 2 * took  # the blend, and its refit
            self._warm = True
