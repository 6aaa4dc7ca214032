"""One configuration on some seeds, in this process, recorded as a search's final runs are."""

import os
from dataclasses import asdict, dataclass
from statistics import mean, stdev
from typing import Any

from ..boosting import DivergedError, Settings
from ..boosting.runtime import choose_device
from ..data import InputError, load
from ..data.folds import training_folds
from ..store.folder import StudyFolder
from .finals import Entry, Finals
from .jobs import Failure, Listener, Material, Progress, announce_notes, lacks_memory, run_job
from .launch import launch
from .options import Request, TrainOptions
from .publishing import publish
from .resources import usable_threads

_MATERIAL, _ROLE = "train", "model"


@dataclass(frozen=True)
class TrainResult:
    """Scores are means over seeds and folds. `fit_seconds` and `epochs` are sums."""

    metric: str
    positive: str | int | None
    validation: float
    test: float
    test_std: float | None
    constant: float
    fit_seconds: float
    epochs: int
    seeds: int
    settings: dict[str, Any]
    verdict: list[str]
    out: str
    report: str | None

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
    dataset = load(data, **request.reading, rules=StudyFolder(out).reading_rules())
    announce_notes(dataset, listener)
    settings = given.for_dataset(dataset)
    settings.require_room(dataset)
    if options.folds:
        dataset = training_folds(dataset, options.folds, options.seed)
    material = Material(dataset, dataset.splits)

    with launch(out, "train", options.report, options.tracking_uri) as launched, usable_threads():
        launched.claim(material, options.folds, options.seed, settings.model_dump())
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
            except Exception as error:
                if not lacks_memory(error):
                    raise
                reason = "Training ran out of memory. Lower width, layers or batch_size."
                task.on_failure(Failure(reason, str(error)))
                raise InputError(reason) from None
        finals.add_constant(_MATERIAL)

        tests = finals.values(_MATERIAL, _ROLE, "test")
        scores = {
            "validation": mean(finals.values(_MATERIAL, _ROLE, "validation")),
            "test": mean(tests),
        }
        findings = publish(
            launched,
            finals.run_ids,
            report=options.report,
            scores=scores,
            model=(settings, dataset),
        )
        return TrainResult(
            metric=dataset.metric,
            positive=dataset.labels.positive,
            validation=scores["validation"],
            test=mean(tests),
            test_std=stdev(tests) if len(tests) > 1 else None,
            constant=finals.values(_MATERIAL, "constant", "test")[0],
            fit_seconds=sum(finals.values(_MATERIAL, _ROLE, "seconds")),
            epochs=int(sum(finals.values(_MATERIAL, _ROLE, "epochs"))),
            seeds=options.seeds,
            settings=settings.in_effect(),
            verdict=findings.verdict,
            out=str(launched.folder.path),
            report=str(findings.report) if findings.report else None,
        )
