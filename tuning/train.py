"""One configuration on some seeds, in this process, recorded as a search's final runs are."""

import os
from dataclasses import asdict, dataclass
from statistics import mean, stdev
from typing import Any

import yaml

from ..analysis import analyze
from ..boosting import DivergedError, Settings
from ..boosting.runtime import choose_device, require_room
from ..data import InputError, load
from ..data.files import write_whole
from ..data.folds import training_folds
from .finals import Entry, Finals
from .jobs import Failure, Listener, Material, Progress, announce_notes, run_job
from .launch import launch
from .options import Request, TrainOptions

_MATERIAL, _ROLE = "train", "model"


@dataclass(frozen=True)
class TrainResult:
    """Scores are means over seeds and folds. `fit_seconds` and `epochs` are sums."""

    metric: str
    validation: float
    test: float
    test_std: float | None
    constant: float
    fit_seconds: float
    epochs: int
    seeds: int
    settings: dict[str, Any]
    out: str

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def train(
    data: Any, out: str | os.PathLike[str], *, progress: Listener | None = None, **named: Any
) -> TrainResult:
    """Train one configuration without Ray. Keywords are as for `search`, with single values."""
    listener = progress or (lambda _: None)
    request = Request.of(TrainOptions, named)
    options = request.options
    for name, value in request.settings.items():
        if isinstance(value, list | tuple | dict):
            raise InputError(f"train takes one value for {name}. To try several, use search.")
    given = Settings.of(request.settings)
    choose_device(options.device)
    dataset = load(data, **request.reading)
    announce_notes(dataset, listener)
    settings = given.for_dataset(dataset)
    require_room(settings, dataset)
    if options.folds:
        dataset = training_folds(dataset, options.folds, options.seed)
    material = Material(dataset, dataset.splits)

    with launch(out, "train", options.tracking_uri) as launched:
        launched.claim(material, options.folds, options.seed, settings.model_dump())
        write_whole(
            launched.folder.settings_file, yaml.safe_dump(settings.in_effect(), sort_keys=False)
        )
        launched.tracker.describe(material)
        finals = Finals(launched, {_MATERIAL: material}, listener, spare_seeds=0)
        finals.expected = options.seeds
        listener(Progress("final", 0, options.seeds))
        entry = Entry(_MATERIAL, {_ROLE: settings}, keep_model=True)
        for task in finals.plan(entry, options.seed, options.seeds):
            assert task is not None  # nothing else is running, so there is nothing to wait for
            try:
                for report in run_job(task.job, material, options.device):
                    task.on_report(report)
            except DivergedError as error:
                task.on_failure(Failure(str(error)))
        finals.add_constant(_MATERIAL)
        finals.mark_current()

        tests = finals.values(_MATERIAL, _ROLE, "test")
        result = TrainResult(
            metric=dataset.metric,
            validation=mean(finals.values(_MATERIAL, _ROLE, "validation")),
            test=mean(tests),
            test_std=stdev(tests) if len(tests) > 1 else None,
            constant=finals.values(_MATERIAL, "constant", "test")[0],
            fit_seconds=sum(finals.values(_MATERIAL, _ROLE, "seconds")),
            epochs=int(sum(finals.values(_MATERIAL, _ROLE, "epochs"))),
            seeds=options.seeds,
            settings=settings.in_effect(),
            out=str(launched.folder.path),
        )
        scores = {"validation": result.validation, "test": result.test}
        launched.tracker.summarise({"metric": dataset.metric}, scores)
        if options.report:
            analyze(launched.folder.path, tracking_uri=options.tracking_uri)
        return result
