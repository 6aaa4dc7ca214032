"""Final runs: a chosen configuration on several seeds, scored on the test items. They resume."""

import itertools
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..boosting import Settings
from ..boosting.constant import constant_outputs
from ..data import Dataset
from ..data.errors import TrainingError
from ..store.records import Tag
from .jobs import Failure, Job, Listener, Material, Plan, Progress, Report
from .launch import Launch
from .publishing import has_model, stage_model
from .tracker import OpenRun, Record, predictions, score_on_test, work_key


@dataclass(frozen=True, eq=False)
class Entry:
    """One training that fills one or more roles. A role with fewer rounds takes a prefix."""

    material: str
    roles: Mapping[str, Settings]
    family: str = ""
    keep_model: bool = False  # its first seed becomes the folder's model
    sweep: tuple[float, ...] = ()

    @property
    def longest(self) -> Settings:
        return max(self.roles.values(), key=lambda settings: settings.rounds)


@dataclass
class _Tally:
    """How one entry's seeds are getting on."""

    done: int = 0
    running: int = 0
    failures: list[Failure] = field(default_factory=list)


class Finals:
    """A seed that fails is replaced by the next, at most `spare_seeds` times for each entry."""

    def __init__(
        self,
        launch: Launch,
        materials: Mapping[str, Material],
        listener: Listener,
        spare_seeds: int,
    ) -> None:
        self.launch, self.tracker, self.materials = launch, launch.tracker, materials
        self.listener, self.spare_seeds = listener, spare_seeds
        self.records: dict[tuple[str, str, str], list[Record]] = {}  # by material, family, role
        self.failed_seeds: list[str] = []
        self.expected = self._done = self._trained = 0
        self._started = 0.0

    def plan(self, entry: Entry, first_seed: int, count: int) -> Plan:
        tally, seeds = _Tally(), itertools.count(first_seed)
        dataset = self.materials[entry.material].dataset
        self._started = self._started or time.time()
        while tally.done < count:
            if len(tally.failures) > self.spare_seeds:
                name = " ".join(filter(None, [entry.family, next(iter(entry.roles))]))
                raise TrainingError(f"Training the {name} failed: {tally.failures[-1].reason}")
            if tally.done + tally.running == count:
                yield None
                continue
            seed = next(seeds)
            first = tally.done + tally.running == 0 or bool(tally.failures)
            keep = entry.keep_model and first and not has_model(self.launch, entry.longest, dataset)
            if keep or any(
                self.key(entry, role, seed) not in self.tracker.finished for role in entry.roles
            ):
                tally.running += 1
                yield _Final(self, entry, seed, tally, keep)
            else:
                self.count(entry, seed, tally)

    def key(self, entry: Entry, role: str, seed: int) -> str:
        material = self.materials[entry.material]
        data = material.dataset.fingerprint, material.split_fingerprint
        swept: list[object] = [entry.sweep] if entry.sweep else []
        swept += _sought(material.dataset)
        return work_key(data, entry.family, role, entry.roles[role].identity(), seed, *swept)

    def count(self, entry: Entry, seed: int, tally: _Tally, *, trained: bool = False) -> None:
        for role in entry.roles:
            record = self.tracker.finished[self.key(entry, role, seed)]
            self.records.setdefault((entry.material, entry.family, role), []).append(record)
        tally.done, self._done, self._trained = (
            tally.done + 1,
            self._done + 1,
            self._trained + trained,
        )
        pace = (time.time() - self._started) / self._trained if self._trained else None
        left = pace and pace * (self.expected - self._done)
        self.listener(Progress("final", self._done, self.expected, seconds_left=left))

    def add_constant(self, name: str) -> None:
        """Log the best constant prediction, which needs no training and no seeds."""
        material = self.materials[name]
        dataset, job = material.dataset, Job(name, {}, (0,))
        key = work_key(
            dataset.fingerprint, material.split_fingerprint, "constant", *_sought(dataset)
        )
        if key not in self.tracker.finished:
            outputs, scores = [], []
            for split in material.splits:
                row, labels = constant_outputs(dataset, split.train), dataset.labels.values
                outputs.append(np.tile(row, (len(split.validation) + len(split.test), 1)))
                validated = outputs[-1][: len(split.validation)]
                scores.append(dataset.scorer(labels[split.validation], validated))
            report = Report(1, {"validation": float(np.mean(scores))}, outputs)
            tags = {Tag.KIND: "final", Tag.KEY: key, Tag.ROLE: "constant"}
            run = self.tracker.start("constant", material, {}, tags)
            self.tracker.log_round(run, report, more=False)
            self.finish(run, job, report)
        self.records[name, "", "constant"] = [self.tracker.finished[key]]

    def finish(self, run: OpenRun, job: Job, report: Report) -> None:
        material = self.materials[job.material]
        scores = {"test": score_on_test(job, material, report)}
        tags = {**report.tags, Tag.OUTCOME: "complete"}
        self.tracker.finish(run, predictions(job, material, report), tags, scores)

    @property
    def run_ids(self) -> set[str]:
        return {record.run_id for records in self.records.values() for record in records}

    def values(self, material: str, role: str, metric: str) -> list[float]:
        return [record.metrics.get(metric, 0.0) for record in self.records[material, "", role]]


def _sought(dataset: Dataset) -> list[str]:
    """Average precision depends on which class is the positive one."""
    return ["first"] * (dataset.metric == "average-precision" and dataset.scorer.positive == 0)


class _Final:
    def __init__(self, finals: Finals, entry: Entry, seed: int, tally: _Tally, keep: bool) -> None:
        self.finals, self.entry, self.seed, self.tally = finals, entry, seed, tally
        longest = entry.longest.model_dump()
        self.job = Job(entry.material, longest, (seed,), keep_model=keep, sweep=entry.sweep)
        self.runs: dict[str, OpenRun] = {}
        material, tracker = finals.materials[entry.material], finals.tracker
        for role, settings in entry.roles.items():
            if (key := finals.key(entry, role, seed)) not in tracker.finished:
                place = [material.dataset.name, entry.family] if entry.family else []
                name = f"{' '.join([*place, role])}, seed {seed}"
                tags = {Tag.KIND: "final", Tag.KEY: key, Tag.ROLE: role, Tag.FAMILY: entry.family}
                params = {**settings.in_effect(), "seed": seed}
                self.runs[role] = tracker.start(name, material, params, tags)

    def on_report(self, report: Report) -> bool:
        if report.model:
            stage_model(self.finals.launch, report.model)
        for role, run in list(self.runs.items()):
            more = report.rounds < self.entry.roles[role].rounds
            self.finals.tracker.log_round(run, report, more=more)
            if not more:
                self.finals.finish(self.runs.pop(role), self.job, report)
        if report.rounds < self.entry.longest.rounds:
            return True
        self.tally.running -= 1
        self.finals.count(self.entry, self.seed, self.tally, trained=True)
        return False

    def on_failure(self, failure: Failure) -> None:
        for run in self.runs.values():
            self.finals.tracker.fail(run, failure)
        self.tally.running -= 1
        self.tally.failures.append(failure)
        note = f"{' and '.join(self.entry.roles)}, seed {self.seed}: {failure.reason}"
        self.finals.failed_seeds.append(note)
        if len(self.tally.failures) <= self.finals.spare_seeds:
            self.finals.listener(Progress("final", note=f"Another seed replaces {note}"))
