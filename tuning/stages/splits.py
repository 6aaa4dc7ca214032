"""Scores on each of a dataset's own splits."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ...boosting import ResolvedSettings
from ...data import Dataset
from ...data.errors import TrainingError
from ...store.records import PREDICTIONS, TEST, VALIDATION, Fit, Tag, read_predictions
from ...store.runs import Run, Study
from ..execution.jobs import Failure, Job, Limits
from .flow import FINAL
from .recording import RecordedTask
from .trial import Search

type Scores = dict[str, float]


def scores_of(fit: Fit, dataset: Dataset) -> Scores:
    return {VALIDATION: fit.validation_score(dataset), TEST: fit.test_score(dataset)}


def split_scores(
    study: Study, dataset: Dataset, runs: Mapping[Run, float], fold: int = 0
) -> Scores:
    """The scores of a weighted mean of runs, each the mean of its seeds, on one of their splits."""
    split, total = dataset.splits[fold], np.zeros(())
    rows = len(split.validation) + len(split.test)
    for run, weight in runs.items():
        logged = read_predictions(study.read(run, PREDICTIONS))
        outputs = logged["outputs"][logged["fold"] == fold]
        total = total + weight * outputs.reshape(-1, rows, outputs.shape[1]).mean(axis=0)
    return scores_of(Fit(0, fold, split, total), dataset)


class OtherSplits:
    """The stage that trains the blend's members on each split but the one that chose them."""

    def __init__(self, search: Search) -> None:
        self.search, self.running, self.finished = search, 0, False
        dataset, trials = search.datasets[FINAL], search.store.records()
        self.datasets = [dataset.with_split(split) for split in search.other_splits]
        self.weights = search.pool.weights(search.winner().number)
        self.settings = {
            n: ResolvedSettings.of(trials[n].settings).but(rounds=search.pool.trials[n].rounds)
            for n in self.weights
        }
        self.waiting = [(place, n) for place in range(len(self.datasets)) for n in self.weights]

    def _planned(self, place: int, number: int) -> Run:
        name, params = f"trial {number:03} on split {place + 1}", self.settings[number].in_effect()
        tags = {Tag.KIND: "other-split", Tag.ROLE: f"trial {number}"}
        return self.search.tracker.plan(name, self.datasets[place], params, tags)

    def next_task(self) -> RecordedTask | None:
        search = self.search
        while self.waiting:
            place, number = self.waiting.pop(0)
            if (planned := self._planned(place, number)).key not in search.tracker.finished:
                self.running += 1
                seeds, splits = search.standing.seeds, self.datasets[place].splits
                limits = Limits(search.learner_seconds(len(seeds)))
                job = Job(
                    FINAL, self.settings[number].model_dump(), seeds, (), False, limits, (), splits
                )
                runs = [search.tracker.start(planned)]
                return RecordedTask(search, job, runs, partial(self._ended, planned))
        self.finished = not self.running
        return None

    def _ended(self, planned: Run, failure: Failure | None) -> None:
        self.running -= 1
        if failure:
            raise TrainingError(f"Training {planned.name} failed: {failure.reason}")

    def scores(self) -> list[Scores]:
        tracker, found = self.search.tracker, []
        for place, dataset in enumerate(self.datasets):
            runs = {
                tracker.finished[self._planned(place, n).key]: w for n, w in self.weights.items()
            }
            found.append(split_scores(tracker, dataset, runs))
        return found


def means(scores: Sequence[Scores]) -> Scores:
    return {part: float(np.mean([each[part] for each in scores])) for part in (VALIDATION, TEST)}


def spread(scores: Sequence[Scores]) -> float | None:
    """The standard deviation of the test scores."""
    return float(np.std([each[TEST] for each in scores], ddof=1)) if len(scores) > 1 else None
