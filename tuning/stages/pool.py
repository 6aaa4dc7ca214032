"""The trials' models that a search keeps, and the blend that it chooses from them."""

import json
from collections.abc import Collection, Mapping
from statistics import median

import numpy as np

from ...boosting.blend import Blender
from ...boosting.saving import Saved
from ...data import Dataset
from ...data.arrays import Array, digest
from ...store.candidates import Candidate, Candidates
from ...store.records import TEST, VALIDATION
from ..execution.jobs import Job, Report

_LEAST_ROOM = 20


class Pool:
    """`dataset` has the splits that trials are scored on, and `most` caps the blend's trials.

    A candidate is the mean of a trial's seeds and folds. With folds, its validation outputs are
    those of the fold that did not train on each item.
    """

    def __init__(
        self, files: Candidates, dataset: Dataset, most: int, finished: Collection[int]
    ) -> None:
        self.files, self.dataset, self.most = files, dataset, most
        self.validated = np.concatenate([split.validation for split in dataset.splits])
        self.blender, self.reading = Blender(dataset, self.validated), _reading(dataset)
        listed = [each for each in files.listed() if each.trial in finished]
        self.trials = {each.trial: each for each in listed if not each.refitted}
        self.refits = {c.trial: c for c in listed if c.refitted and c.reading == self.reading}
        self._weights: dict[int, float] = {}
        self._errors = {
            number: self.blender.errors(files.outputs(candidate, VALIDATION))
            for number, candidate in self.trials.items()
        }

    def add(self, number: int, job: Job, report: Report, models: list[Saved]) -> None:
        """Keep what a trial's job, or that of its refit, has trained so far."""
        candidate = Candidate(
            trial=number,
            refitted=bool(job.splits),
            rounds=report.rounds,
            fits=len(models),
            score=report.score,
            seconds=report.took,
            reading=self.reading,
        )
        outputs = {} if candidate.refitted else self._by_part(report)
        model = Saved.blend([(1 / len(models), each) for each in models])
        self.files.write(candidate, outputs, model.files())
        (self.refits if candidate.refitted else self.trials)[number] = candidate
        if outputs:
            self._weights = {}
            self._errors[number] = self.blender.errors(outputs[VALIDATION])

    def _by_part(self, report: Report) -> dict[str, Array]:
        folds, tested = len(self.dataset.splits), len(self.dataset.split.test)
        by_fold = [np.mean(report.outputs[fold::folds], axis=0) for fold in range(folds)]
        return {
            VALIDATION: np.concatenate([outputs[:-tested] for outputs in by_fold]),
            TEST: np.mean([outputs[-tested:] for outputs in by_fold], axis=0),
        }

    def weights(self, winner: int) -> dict[int, float]:
        """The blend's trials, heaviest first."""
        if self.most == 1:
            return {winner: 1.0}
        if not self._weights:
            numbers = sorted(self.trials)
            chosen = self.blender.choose(np.array([self._errors[n] for n in numbers]), self.most)
            order = np.argsort(-chosen, kind="stable")
            self._weights = {numbers[each]: float(chosen[each]) for each in order if chosen[each]}
        return self._weights

    def gains(self, weights: Mapping[int, float]) -> dict[int, float]:
        """What each kept trial adds to the blend of the others. Nothing is said without a blend."""
        if self.most == 1 or not weights:
            return {}
        shares = np.array([weights.get(number, 0.0) for number in self._errors])
        gains = self.blender.gains(np.array(list(self._errors.values())), shares)
        return dict(zip(self._errors, gains.tolist(), strict=True))

    @property
    def round_seconds(self) -> float:
        """What a round of a trial usually takes."""
        return median([each.seconds / each.rounds for each in self.trials.values()] or [0.0])

    def trim(self, winner: int) -> None:
        """Bound the disk: keep the winner, the blend's members, and the best of the others."""
        if len(self.trials) > (room := max(2 * self.most, _LEAST_ROOM)):
            needed = {winner, *self.weights(winner)}
            losses = {n: float(self.blender.loss(errors)) for n, errors in self._errors.items()}
            # Making room for several at once spares most trials a choice of weights.
            for number in sorted(losses, key=lambda n: (n not in needed, losses[n]))[room - 2 :]:
                del self.trials[number], self._errors[number]
                self.refits.pop(number, None)
            self._weights = {}  # so that a later launch, with these trials alone, chooses the same
        self.files.keep([*self.trials.values(), *self.refits.values()])

    def outputs(self, weights: Mapping[int, float], part: str) -> Array:
        each = (weight * self.files.outputs(self.trials[n], part) for n, weight in weights.items())
        return np.asarray(sum(each))

    def model(self, weights: Mapping[int, float], *, refitted: bool) -> Saved:
        """A member whose refit failed takes part as it was."""
        candidates = self.trials | (self.refits if refitted else {})
        models = {n: Saved.of(self.files.model(candidates[n])) for n in weights}
        blend = Saved.blend([(weights[n], model) for n, model in models.items()])
        description, outputs = blend.description, self.outputs(weights, VALIDATION)
        description.refitted = refitted
        description.target = description.target.settled(self.dataset, self.validated, outputs)
        return blend


def _reading(dataset: Dataset) -> str:
    """Names and ids are no part of a fingerprint, but a model reads new data by them."""
    features = dataset.features
    names = [features.names, [each.name for each in features.categorical]]
    options = dataset.options.model_dump_json(exclude_defaults=True)
    return digest(options, json.dumps([*names, dataset.item_ids.tolist()]))
