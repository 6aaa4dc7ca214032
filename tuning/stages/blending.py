"""From the finished trials to the saved model: the blend, its test score, and its refit."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ...boosting.saving import Saved
from ...data import Dataset, Split
from ...data.arrays import digest
from ...data.errors import TrainingError
from ...data.groups import deal
from ...store.records import TEST, VALIDATION, Fit
from ..execution.jobs import Failure, Job, Limits, Report
from ..progress import Progress
from .costs import refit_growth, wants_refit
from .finals import Finals
from .flow import FINAL, TUNING
from .splits import Scores
from .trial import Search

# A refitted member holds out one fold to stop and calibrate by, of about so many items.
_HELD_OUT, _FEWEST_FOLDS, _MOST_FOLDS = 250, 8, 20
_LEAST_SHARE = 0.85  # of its expected time, without which a refit could be worse than none


class Retraining:
    """The stage that trains some trials again, into the pool, each if it can end in time."""

    def __init__(self, search: Search, jobs: dict[int, Job]) -> None:
        self.search, self.waiting, self.running, self.finished = search, jobs, 0, False

    def next_task(self) -> "_Again | None":
        search = self.search
        while self.waiting:
            job = self.waiting.pop(number := next(iter(self.waiting)))
            cost = search.pool.trials[number].seconds * refit_growth(search) if job.splits else 0
            if search.clock() + _LEAST_SHARE * cost < job.limits.deadline:
                self.running += 1
                return _Again(self, number, job)
        self.finished = not self.running
        return None


@dataclass
class _Again:
    stage: Retraining
    number: int
    job: Job
    models: list[Saved] = field(default_factory=list)

    def on_report(self, report: Report) -> bool:
        self.models = report.added_to(self.models)
        if report.rounds < self.job.settings["rounds"]:
            return True
        self.stage.search.pool.add(self.number, self.job, report, self.models)
        self.stage.running -= 1
        return False

    def on_failure(self, failure: Failure) -> None:
        if not self.job.splits:
            raise TrainingError(f"Training trial {self.number} again failed: {failure.reason}")
        note = f"Trial {self.number} could not be refitted, and stays as it was: {failure.reason}"
        self.stage.search.listener(Progress("final", note=note))
        self.stage.running -= 1


def restoring(search: Search) -> Retraining:
    """Trains a winner that has no kept model, and the models that read by other column names."""
    pool, winner = search.pool, search.winner()
    rounds = {n: each.rounds for n, each in pool.trials.items() if each.reading != pool.reading}
    if winner.number not in pool.trials:
        rounds[winner.number] = winner.settings["rounds"]
    trials, seeds = search.store.records(), search.standing.seeds
    limits = Limits(search.learner_seconds())
    jobs = {
        n: Job(TUNING, trials[n].settings | {"rounds": count}, seeds, (), True, limits)
        for n, count in rounds.items()
    }
    return Retraining(search, jobs)


class Blend:
    """The choice among the pool. It is made before any test label is read."""

    def __init__(self, search: Search) -> None:
        self.search, self.pool, self.dataset = search, search.pool, search.datasets[FINAL]
        self.weights = search.pool.weights(search.winner().number)
        self.refits = wants_refit(search)

    @property
    def refitted(self) -> set[int]:
        return self.weights.keys() & self.pool.refits.keys() if self.refits else set()

    def refitting(self) -> Retraining:
        """Members hold out different folds, so that between them they learn every label."""
        search, jobs = self.search, {}
        folds = refit_folds(self.dataset, search.options.seed) if self.refits else []
        trials, timetable = search.store.records(), search.timetable
        end = math.inf if search.options.refit else timetable.end
        for number in self.weights if folds else ():
            if number not in self.pool.refits:
                kept = self.pool.trials[number]
                splits = tuple(folds[(number + fit) % len(folds)] for fit in range(kept.fits))
                settings = trials[number].settings | {"rounds": kept.rounds}
                seeds = search.standing.seeds[:1]
                # Time may have cut the trial's learners short, and then does so again.
                each = min(search.learner_seconds(kept.fits), 2 * kept.seconds / kept.fits)
                each = each * refit_growth(search) if timetable.binds else math.inf
                limits = Limits(each, end, timetable.cutoff(end))
                jobs[number] = Job(FINAL, settings, seeds, (), True, limits, splits=splits)
        if jobs:
            note = f"The blend's trials now learn from all labels: {len(jobs)} to train again."
            search.listener(Progress("final", note=note))
        return Retraining(search, jobs)

    def members(self) -> list[dict[str, object]]:
        trials = self.search.store.records()
        return [
            {
                "trial": number,
                "weight": weight,
                "architecture": trials[number].settings["architecture"],
                "booster": trials[number].settings["booster"],
                "rounds": self.pool.trials[number].rounds,
                "validation": self.pool.trials[number].score,
                "refitted": number in self.refitted,
            }
            for number, weight in self.weights.items()
        ]

    def fit(self) -> Fit:
        pool, split = self.pool, self.dataset.split
        outputs = np.concatenate([pool.outputs(self.weights, part) for part in (VALIDATION, TEST)])
        scored = Split(split.train, pool.validated, split.test)
        return Fit(self.search.options.seed, 0, scored, outputs)

    def log(self, finals: Finals, missing: str, splits: list[Scores]) -> None:
        """As a final run, so that the analysis can set it beside the controls, or say why not."""
        pool, fit = self.pool, self.fit()
        params = {
            "members": " ".join(f"{n}:{weight:.4g}" for n, weight in self.weights.items()),
            "refitted": len(self.refitted) if self.refits else "no",
            "missing": missing,
            "splits": " ".join(str(each[TEST]) for each in splits),
            "outputs": digest(fit.outputs),
        }
        seconds = sum(pool.trials[number].seconds for number in self.weights)
        finals.add_untrained(FINAL, "blend", [fit], params, seconds)

    def models(self) -> Iterable[Saved]:
        """The model to save and, if that is refitted, the one that was scored."""
        for refitted in [True, False] if self.refitted else [False]:
            yield self.pool.model(self.weights, refitted=refitted)


def refit_folds(dataset: Dataset, seed: int) -> list[Split]:
    """Splits of all labelled items, with no test part. A class with no output is left out."""
    labels, width = dataset.labels, len(dataset.output_names)
    learnable = labels.values < width if labels.task == "classification" else True
    items = np.flatnonzero(labels.known & learnable)
    count = min(max(len(items) // _HELD_OUT, _FEWEST_FOLDS), _MOST_FOLDS)
    shares, random = np.full(count, 1 / count), np.random.default_rng(seed)
    return [
        Split.of(np.setdiff1d(items, fold), fold, items[:0])
        for fold in deal(items, labels, dataset.groups, shares, random)
        if 0 < len(fold) < len(items)
        and not np.isnan(dataset.scorer(labels.values[fold], np.zeros((len(fold), width))))
    ]
