"""The table of learning curves that `curves.py` has trained, and searches replayed on it."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tasks import TASKS

from gnnboost.boosting.blend import Blender
from gnnboost.data.arrays import Array
from gnnboost.tuning.options import SearchOptions
from gnnboost.tuning.space.defaults import default_space
from gnnboost.tuning.space.space import Space
from gnnboost.tuning.space.traits import Traits

OVERHEAD = 0.1  # seconds of the driver's for each trial


@dataclass(eq=False)
class Row:
    """A trial, by round. `outputs` are for the validation items and then the test items."""

    name: str
    outputs: Array
    params: dict[str, Any]
    settings: dict[str, Any]
    seconds: list[float]
    epochs: list[int]
    scores: list[float]
    early: dict[str, float]


@dataclass
class Ran:
    """A row as far as a search let it run. With no rounds, it gave no model."""

    row: Row
    rounds: int
    seconds: float
    early_gain: float = -math.inf  # when it was stopped inside its first network

    @classmethod
    def whole(cls, row: Row) -> "Ran":
        return cls(row, len(row.scores), max(row.seconds, default=1))


class Table:
    def __init__(self, folder: Path, task: str) -> None:
        self.task, self.dataset = task, TASKS[task].load(0)
        self.space = Space(default_space(Traits(self.dataset)))
        self.blender = Blender(self.dataset, self.dataset.split.validation)
        self.rows: dict[str, list[Row]] = {"start": [], "near": [], "random": []}
        for kind, rows in self.rows.items():
            while (file := folder / f"{task}.{kind}.{len(rows)}.npz").exists():
                arrays = np.load(file)
                notes = json.loads(str(arrays["notes"]))
                rows.append(Row(f"{kind}.{len(rows)}", arrays["outputs"], **notes))

    def errors(self, trials: list[Ran]) -> Array:
        return np.array([self.blender.errors(t.row.outputs[t.rounds - 1]) for t in trials])

    def weights(self, trials: list[Ran]) -> Array:
        return self.blender.choose(self.errors(trials), SearchOptions().blend)

    def error(self, trials: list[Ran]) -> tuple[float, float]:
        """The validation and test error of these trials' blend."""
        trials, dataset = [each for each in trials if each.rounds], self.dataset
        held_out = np.append(dataset.split.validation, dataset.split.test)
        outputs = np.zeros((dataset.items, len(dataset.output_names)))
        for weight, trial in zip(self.weights(trials), trials, strict=True):
            outputs[held_out] += weight * trial.row.outputs[trial.rounds - 1]
        scores = dataset.score(outputs, "validation"), dataset.score(outputs, "test")
        validation, test = (1 - s if dataset.scorer.maximise else s for s in scores)
        return validation, test


def within(trials: Iterable[Ran], seconds: float) -> list[Ran]:
    """What a search has after so long. It waits for a first model, as a real one does."""
    done: list[Ran] = []
    for trial in trials:
        if trial.seconds > seconds and any(each.rounds for each in done):
            rounds = sum(each <= seconds for each in trial.row.seconds[: trial.rounds])
            return [*done, Ran(trial.row, rounds, max(seconds, 0))]
        done.append(trial)
        seconds -= trial.seconds + OVERHEAD
    return done
