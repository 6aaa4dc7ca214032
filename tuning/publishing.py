"""Makes one launch's results the study's: its model, settings, scores, tables and report."""

from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from ..analysis import Findings
from ..analysis.analyze import examine
from ..boosting import ResolvedSettings, Settings
from ..boosting.saving import read_description
from ..data import Dataset, InputError
from ..data.known_labels import KnownLabels
from ..store.launch import Launch
from ..store.outputs import REPORT, Outputs, read_files
from ..store.runs import Run

# What a stored run that lacks a setting was trained with. See docs/development.md.
NEUTRAL = {n: f.default for n, f in ResolvedSettings.model_fields.items() if not f.is_required()}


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


def publish(
    launch: Launch,
    finals: Collection[Run],
    scores: Mapping[str, float],
    model: tuple[Settings, Dataset] | None,
    report: bool,
) -> Findings:
    """All that is slow, or may be refused, is done before anything is replaced."""
    folder, settings, saved = launch.folder, None, {}
    if model:
        launch.tracker.send(launch.tracker.parent, params={"metric": model[1].metric})
        settings = yaml.safe_dump(model[0].in_effect(), sort_keys=False)
        saved = {} if _holds_model(folder.model, *model) else read_files(folder.next_model)
    report = report or REPORT in Outputs(folder.path).ours  # an earlier one would be stale
    findings, files = examine([launch.tracker.standing_on(finals, scores)], report=report)
    launch.publish(finals, scores, files, saved, settings)
    findings.report = folder.report if report else None
    return findings
