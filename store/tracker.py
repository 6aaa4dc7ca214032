"""Writes a study's MLflow runs. Only the driver does, so no two processes race for the store."""

import re
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..data import Dataset
from .folder import Manifest, StudyFolder
from .keys import run_key, stored_key
from .records import PRINTED, RECORD_FORMAT, Tag, encode_items, items_artifact, split_fingerprint
from .runs import Run, Study, find_study, require_active
from .tracking import EXPERIMENT, EXPERIMENT_TAGS, open_client

_Texts = Mapping[str, str]
_NONE: _Texts = {}
_REMARK = re.compile(r" \((pruned|superseded|best trial|in the blend)[^()]*\)$")


class Tracker(Study):
    """Opening a study creates its parent run, or closes runs that an earlier launch left open.

    `neutral` has, for each setting, the value that runs logged without it were trained with.
    """

    def __init__(
        self, folder: StudyFolder, manifest: Manifest, uri: str | None, neutral: Mapping[str, Any]
    ) -> None:
        self.client, self.neutral = open_client(folder, uri), neutral
        self._tags = {Tag.FORMAT: str(RECORD_FORMAT), Tag.STUDY: manifest.name}
        if study := find_study(self.client, manifest.name):
            self.parent, self.children = study.parent, study.children
        else:
            experiment = self._experiment(None if uri else folder.artifacts.as_uri())
            tags = {**self._tags, Tag.KIND: manifest.kind}
            self.parent = Run.of(self.client.create_run(experiment, None, tags, manifest.name))
            self.children = []
        self.close("RUNNING")
        done = (run for run in self.children if run.status == "FINISHED")
        self.finished = {stored_key(run, neutral): run for run in done}

    def _experiment(self, artifacts: str | None) -> str:
        if experiment := self.client.get_experiment_by_name(EXPERIMENT):
            require_active(experiment)
            return str(experiment.experiment_id)
        return self.client.create_experiment(EXPERIMENT, artifacts, EXPERIMENT_TAGS)

    def describe(self, dataset: Dataset) -> None:
        """Log what the analysis needs to know about a dataset."""
        self.attach(self.parent, {items_artifact(dataset.fingerprint): encode_items(dataset)})

    def plan(self, name: str, dataset: Dataset, params: Mapping[str, Any], tags: _Texts) -> Run:
        """A run that is not yet started. Its key follows from all else, unless `tags` has one."""
        first = dataset.scorer.one_sided and dataset.scorer.positive == 0
        tags = {
            **self._tags,
            Tag.PARENT: self.parent.id,
            Tag.DATASET: dataset.name,
            Tag.DATA: dataset.fingerprint,
            Tag.SPLIT: split_fingerprint(dataset),
            **({Tag.POSITIVE: "first"} if first else {}),
            **({Tag.CURRENT: "false"} if tags[Tag.KIND] == "final" else {}),
            **tags,
        }
        texts = {name: str(value) for name, value in {**params, "metric": dataset.metric}.items()}
        return Run(name, {Tag.KEY: run_key(tags, texts, self.neutral), **tags}, texts)

    def start(self, planned: Run) -> Run:
        created = self.client.create_run(self.parent.experiment, None, planned.tags, planned.name)
        self.children.append(run := Run.of(created))
        self.send(run, params=planned.params)
        return run

    def log_round(self, run: Run, rounds: int, metrics: Mapping[str, float], *, more: bool) -> None:
        """The last round's metrics are sent when the run ends."""
        if rounds > run.rounds:  # a retried job reports its early rounds again
            run.rounds = rounds
            self.add_metrics(run, metrics)
        if more and run.unsent:
            self.send(run)

    def add_metrics(self, run: Run, metrics: Mapping[str, float]) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        run.metrics |= metrics
        run.unsent += [Metric(name, value, now, run.rounds) for name, value in metrics.items()]

    def send(self, run: Run, tags: _Texts = _NONE, params: _Texts = _NONE) -> None:
        """Store these, and the metrics added since the last time. A parameter is set only once."""
        from mlflow.entities import Param, RunTag

        pairs = [Param(*pair) for pair in params.items()], [RunTag(*pair) for pair in tags.items()]
        self.client.log_batch(run.id, run.unsent, *pairs)
        run.tags, run.params, run.unsent = {**run.tags, **tags}, {**run.params, **params}, []

    def end(self, run: Run, outcome: str, tags: _Texts, files: Mapping[str, bytes]) -> None:
        """A run counts as done only once all that belongs to it is stored."""
        printed = {PRINTED: run.printed.encode(errors="replace")} if run.printed else {}
        self.attach(run, {**files, **printed})
        named = _remarked(run, "pruned") if outcome == "pruned" else {}
        self.send(run, {**tags, **named, Tag.OUTCOME: outcome})
        status = {"failed": "FAILED", "interrupted": "KILLED"}.get(outcome, "FINISHED")
        self.client.set_terminated(run.id, status)
        run.status = status
        if status == "FINISHED":
            self.finished[run.key] = run

    def standing_on(self, finals: Collection[Run], scores: Mapping[str, float]) -> Study:
        """The study as it will be once these final runs and scores are its current ones."""
        marked = [replace(run, tags=run.tags | _marks(run, finals)) for run in self.children]
        return Study(self.client, replace(self.parent, metrics=dict(scores)), marked)

    def stand_on(self, finals: Collection[Run]) -> None:
        """The earlier ones are set aside first, so that two winners are never current."""
        for run in sorted(self.children, key=lambda run: run in finals):
            if marks := _marks(run, finals):
                self.send(run, marks)

    def mark_trials(self, best: int, weights: Mapping[int, float], heading: str) -> None:
        """Show the best trial and the blend's members in their names, and in the parent's note."""
        lines = [heading, "", "| Trial | Weight in the saved model |", "|---|---|"]
        for run in self.of_kind("trial"):
            number = int(run.tags[Tag.TRIAL])
            weight = f"{weights[number]:.3g}" if number in weights else ""
            remarks = [
                "pruned" * (run.tags[Tag.OUTCOME] == "pruned"),
                "best trial" * (number == best),
            ]
            remark = ", ".join(filter(None, [*remarks, weight and f"in the blend at {weight}"]))
            tags = {Tag.BEST: "true" * (number == best), Tag.WEIGHT: weight} | _remarked(
                run, remark
            )
            if changed := {n: v for n, v in tags.items() if run.tags.get(n, "") != v}:
                self.send(run, changed)
            if weight or number == best:
                link = f"#/experiments/{run.experiment}/runs/{run.id}"
                lines.append(f"| [{tags[Tag.NAME]}]({link}) | {weight or 0} |")
        self.send(self.parent, {Tag.NOTE: "\n".join(lines)})

    def close(self, status: str) -> None:
        for run in self.children:
            if run.status == "RUNNING":
                self.end(run, "interrupted", {Tag.REASON: "The command was stopped."}, {})
        if status == "RUNNING":
            self.client.update_run(self.parent.id, status)
        else:
            self.client.set_terminated(self.parent.id, status)


def _marks(run: Run, finals: Collection[Run]) -> dict[str, str]:
    wrong = run.kind == "final" and run.current != (run in finals)
    current = run in finals
    return (
        {Tag.CURRENT: str(current).lower()} | _remarked(run, "superseded" * (not current))
        if wrong
        else {}
    )


def _remarked(run: Run, remark: str) -> dict[str, str]:
    """The tag that gives a run's name this remark, in place of any earlier one."""
    name = _REMARK.sub("", run.tags.get(Tag.NAME, run.name))
    return {Tag.NAME: f"{name} ({remark})" if remark else name}
