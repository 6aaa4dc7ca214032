"""Makes one launch's results the study's: its model, settings, scores, tables and report."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ..analysis import Findings
from ..analysis.analyze import examine
from ..boosting import Ensemble, ResolvedSettings, Settings, reliance
from ..boosting.saving import Saved, read_description
from ..data import Dataset, InputError
from ..data.known_labels import KnownLabels
from ..store.launch import Launch, Result
from ..store.outputs import REPORT, Outputs, read_files
from ..store.records import Tag
from ..store.runs import Run
from ..store.tracker import Tracker
from .serving import servable_files

# What a stored run that lacks a setting was trained with. See docs/development.md.
NEUTRAL = {n: f.default for n, f in ResolvedSettings.model_fields.items() if not f.is_required()}
_RELIANCE_SECONDS = 2
_RELIANCE_SHARE, _HURRIED_RELIANCE_SHARE = 0.1, 0.015  # of the time spent training
_MOST_EDGES_FOR_RELIANCE, _MOST_LOGGED_COLUMNS = 5_000_000, 30


def has_model(launch: Launch, settings: Settings, dataset: Dataset) -> bool:
    folders = launch.folder.model, launch.folder.next_model
    return any(_holds_model(folder, settings, dataset) for folder in folders)


def _holds_model(folder: Path, settings: Settings, dataset: Dataset) -> bool:
    """Names and ids are no part of a fingerprint, but a model reads new data by them."""
    try:
        saved = read_description(folder)
    except InputError:
        return False
    features, stored = dataset.features, saved.reading.model_fields_set
    return (
        saved.data == dataset.fingerprint
        and ResolvedSettings.of(saved.settings) == settings
        and saved.reading.model_dump(include=stored) == dataset.options.model_dump(include=stored)
        and saved.encoding.names == list(features.names)
        and list(saved.encoding.vocabularies) == [column.name for column in features.categorical]
        and (saved.known_labels is None or saved.known_labels == KnownLabels.of(dataset))
    )


def staged_model(launch: Launch, settings: Settings, dataset: Dataset) -> dict[str, bytes]:
    """The files of a training's model, or none if the folder already shows it."""
    shown = _holds_model(launch.folder.model, settings, dataset)
    return {} if shown else read_files(launch.folder.next_model)


def publish(
    launch: Launch,
    finals: Collection[Run],
    scores: Mapping[str, float],
    result: Result | None,
    report: bool,
    dataset: Dataset | None,
    *,
    hurried: bool,
) -> Findings:
    """All that is slow, or may be refused, is done before anything is replaced."""
    folder = launch.folder
    report = report or REPORT in Outputs(folder.path).ours  # an earlier one would be stale
    if result:
        launch.tracker.send(launch.tracker.parent, params={"metric": result.metric})
        saved = Saved.of(result.model or read_files(folder.model))
        if result.model:
            result = replace(result, model=servable_files(saved))
        if report and dataset:
            share = _HURRIED_RELIANCE_SHARE if hurried else _RELIANCE_SHARE
            _log_reliance(launch.tracker, finals, saved, dataset, share)
    findings, files = examine([launch.tracker.standing_on(finals, scores)], report=report)
    launch.publish(finals, scores, files, result)
    findings.report = folder.report if report else None
    return findings


def _log_reliance(
    tracker: Tracker, finals: Collection[Run], model: Saved, data: Dataset, share: float
) -> None:
    """For the report, which reads MLflow alone. It is left out where it would take long."""
    runs = [run for run in tracker.children if run in finals]
    run = next(each for each in runs if each.tags[Tag.ROLE] in ("blend", "model"))
    if data.level == "graph" or len(data.edges.neighbours) <= _MOST_EDGES_FOR_RELIANCE:
        trained = sum(each.metrics.get("seconds", 0) for each in tracker.children)
        seconds = max(_RELIANCE_SECONDS, share * trained)
        rows = reliance.overall(Ensemble.restored(model, "cpu"), data, seconds)
        kept = [row | {"column": row["column"][:100]} for row in rows[:_MOST_LOGGED_COLUMNS]]
        tracker.send(run, {Tag.RELIANCE: json.dumps(kept, ensure_ascii=False)})
