"""Writes a study's MLflow runs. Only the driver does, so no two processes race for the store."""

import json
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.arrays import digest
from ..store.folder import Manifest, StudyFolder
from ..store.outputs import REPORT
from ..store.records import (
    PREDICTIONS,
    RECORD_FORMAT,
    Fit,
    Tag,
    encode_items,
    encode_predictions,
    items_artifact,
)
from ..store.tracking import (
    EXPERIMENT,
    EXPERIMENT_TAGS,
    delete_artifact,
    find_study,
    open_client,
    read_artifact,
    require_active,
    write_artifacts,
)
from .jobs import Failure, Job, Material, Report


def work_key(*parts: Any) -> str:
    return digest(json.dumps(parts, sort_keys=True))


@dataclass
class Record:
    """What the driver remembers of a finished run."""

    run_id: str
    tags: dict[str, str]
    metrics: dict[str, float]


@dataclass
class OpenRun(Record):
    artifact_uri: str = ""
    rounds: int = 0
    unsent: list[Any] = field(default_factory=list)


class Tracker:
    """One parent run and its children. Opening it closes runs that an earlier launch left open."""

    def __init__(self, folder: StudyFolder, manifest: Manifest, tracking_uri: str | None) -> None:
        self.client = client = open_client(folder, tracking_uri)
        self.name = manifest.name
        self._tags = {Tag.FORMAT: str(RECORD_FORMAT), Tag.STUDY: manifest.name}
        parent, runs = find_study(client, manifest.name)
        if parent is None:
            if experiment := client.get_experiment_by_name(EXPERIMENT):
                require_active(experiment)
                place = experiment.experiment_id
            else:
                artifacts = None if tracking_uri else folder.artifacts.as_uri()
                place = client.create_experiment(EXPERIMENT, artifacts, EXPERIMENT_TAGS)
            tags = {**self._tags, Tag.KIND: manifest.kind}
            parent = client.create_run(place, tags=tags, run_name=manifest.name)
        self.experiment: str = parent.info.experiment_id
        self._earlier_scores = [name for name in parent.data.metrics if name.startswith("test_")]
        self._current = {
            run.info.run_id
            for run in runs
            if run.data.tags[Tag.KIND] == "final" and run.data.tags.get(Tag.CURRENT) != "false"
        }
        self.parent: str = parent.info.run_id
        self._parent_artifacts = parent.info.artifact_uri
        self.earlier_status = parent.info.status.replace("RUNNING", "KILLED")
        client.update_run(self.parent, "RUNNING")
        self.finished: dict[str, Record] = {}  # by key
        self._open = {run.info.run_id for run in runs if run.info.status == "RUNNING"}
        self._close_open_runs()
        for run in runs:
            if run.info.status == "FINISHED" and Tag.KEY in run.data.tags:
                record = Record(run.info.run_id, run.data.tags, run.data.metrics)
                self.finished[run.data.tags[Tag.KEY]] = record

    def describe(self, material: Material) -> None:
        """Log what the analysis needs to know about a dataset."""
        name = items_artifact(material.dataset.fingerprint)
        self.attach({name: encode_items(material.dataset)})

    def start(
        self, name: str, material: Material, params: Mapping[str, Any], tags: Mapping[str, str]
    ) -> OpenRun:
        from mlflow.entities import Param

        dataset = material.dataset
        tags = {
            **self._tags,
            Tag.PARENT: self.parent,
            Tag.DATASET: dataset.name,
            Tag.DATA: dataset.fingerprint,
            Tag.SPLIT: material.split_fingerprint,
            **({Tag.CURRENT: "false"} if tags[Tag.KIND] == "final" else {}),
            **tags,
        }
        info = self.client.create_run(self.experiment, tags=tags, run_name=name).info
        run_id = info.run_id
        self._open.add(run_id)
        entries = [
            Param(key, str(value)) for key, value in {**params, "metric": dataset.metric}.items()
        ]
        self.client.log_batch(run_id, params=entries)
        return OpenRun(run_id, dict(tags), {}, info.artifact_uri)

    def log_round(self, run: OpenRun, report: Report, *, more: bool) -> None:
        """Log a round's metrics. The last round's are sent when the run is finished."""
        if report.rounds > run.rounds:  # a retried job reports its early rounds again
            run.rounds = report.rounds
            self._add_metrics(run, report.metrics)
        if more and run.unsent:
            self.client.log_batch(run.run_id, metrics=run.unsent)
            run.unsent = []

    def finish(
        self,
        run: OpenRun,
        artifacts: Mapping[str, bytes],
        tags: Mapping[str, str],
        metrics: Mapping[str, float] | None = None,
    ) -> Record:
        """A run counts as done only once all that belongs to it is stored."""
        self._add_metrics(run, metrics or {})
        self._end(run, "FINISHED", artifacts, tags)
        record = self.finished[run.tags[Tag.KEY]] = Record(run.run_id, run.tags, run.metrics)
        return record

    def fail(self, run: OpenRun, failure: Failure) -> None:
        status, outcome = ("KILLED", "interrupted") if failure.out_of_time else ("FAILED", "failed")
        artifacts = {"error.txt": failure.details.encode()} if failure.details else {}
        self._end(run, status, artifacts, {Tag.OUTCOME: outcome, Tag.REASON: failure.reason[:2000]})

    def attach(self, artifacts: Mapping[str, bytes]) -> None:
        """Add files to the parent run."""
        write_artifacts(self._parent_artifacts, self.client, artifacts)

    def artifact(self, run_id: str, name: str) -> bytes:
        return read_artifact(self.client.get_run(run_id), self.client, name)

    def summarise(self, params: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        """Add to the parent run. Its parameters can be set only once."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        self.client.log_batch(
            self.parent,
            metrics=[Metric(name, value, now, 0) for name, value in metrics.items()],
            params=[Param(name, str(value)) for name, value in params.items()],
        )

    def set_results(
        self, runs: Collection[str], scores: Mapping[str, float], report: bytes | None
    ) -> None:
        """Make these final runs, scores and report the study's. Two winners are never current."""
        for run_id in self._current - set(runs):
            self.client.set_tag(run_id, Tag.CURRENT, "false")
        for run_id in set(runs) - self._current:
            self.client.set_tag(run_id, Tag.CURRENT, "true")
        # MLflow cannot delete a metric.
        self.summarise({}, dict.fromkeys(self._earlier_scores, float("nan")) | dict(scores))
        if report is None:
            delete_artifact(self._parent_artifacts, self.client, REPORT)
        else:
            self.attach({REPORT: report})

    def close(self, status: str) -> None:
        self._close_open_runs()
        self.client.set_terminated(self.parent, status)

    def _close_open_runs(self) -> None:
        for run_id in list(self._open):
            tags = {Tag.OUTCOME: "interrupted", Tag.REASON: "The command was stopped."}
            self._end(OpenRun(run_id, {}, {}), "KILLED", {}, tags)

    def _add_metrics(self, run: OpenRun, metrics: Mapping[str, float]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        run.metrics |= metrics
        run.unsent += [Metric(name, value, now, run.rounds) for name, value in metrics.items()]

    def _end(
        self, run: OpenRun, status: str, artifacts: Mapping[str, bytes], tags: Mapping[str, str]
    ) -> None:
        from mlflow.entities import RunTag

        write_artifacts(run.artifact_uri, self.client, artifacts)
        run.tags |= tags
        entries = [RunTag(name, value) for name, value in tags.items()]
        self.client.log_batch(run.run_id, metrics=run.unsent, tags=entries)
        self.client.set_terminated(run.run_id, status)
        self._open.discard(run.run_id)


def _fits(job: Job, material: Material, report: Report) -> list[Fit]:
    pairs = zip(job.fits(material), report.outputs, strict=True)
    return [Fit(seed, fold, material.splits[fold], outputs) for (seed, fold), outputs in pairs]


def predictions(job: Job, material: Material, report: Report) -> dict[str, bytes]:
    return {PREDICTIONS: encode_predictions(material.dataset, _fits(job, material, report))}


def score_on_test(job: Job, material: Material, report: Report) -> float:
    """Only final runs come here, so that no trial has a test score."""
    dataset = material.dataset
    scores = [
        dataset.scorer(
            dataset.labels.values[fit.split.test], fit.outputs[len(fit.split.validation) :]
        )
        for fit in _fits(job, material, report)
    ]
    return float(np.mean(scores))
