"""One configuration on some seeds, in this process, recorded as a search's final runs are."""

import os
from dataclasses import asdict, dataclass
from statistics import stdev
from typing import Any

from ..boosting import Settings
from ..boosting.runtime import choose_device
from ..data import InputError
from ..data.folds import training_folds
from ..data.loading import Source
from ..store.launch import Result, launch
from .execution.inline import Inline
from .execution.resources import usable_threads
from .options import Request, TrainOptions, keywords
from .progress import Listener, Progress
from .publishing import NEUTRAL, staged_model
from .stages.finals import Entry, Finals, Seeds
from .stages.flow import FINAL, Context
from .stages.splits import means, split_scores, spread

_ROLE = "model"


@dataclass(frozen=True)
class TrainResult:
    """What `train` measured. Scores are in `metric`, and are means over seeds and folds.

    Attributes:
        metric: The name of the score.
        positive: Of two classes, the one that is looked for; else None.
        validation: The validation score.
        test: The test score.
        test_std: Its standard deviation over the seeds, or None with one seed. With
            `split="all"`, over the splits.
        splits: With `split="all"`, the `validation` and `test` score on each split.
        constant: The test score of the best constant prediction.
        fit_seconds: The training time of all seeds and folds together.
        epochs: The epochs of all their learners together.
        seeds: How many seeds were trained.
        settings: The settings in effect, with nothing left to the defaults.
        verdict: The conclusions, in plain sentences.
        out: The output folder. The first seed's model is in its `model/`.
        report: The path of `report.html`, or None if there is none.

    Example:
        >>> result = train("demo", "runs/one", seeds=3)
        >>> result.test, result.test_std, result.constant
    """

    metric: str
    positive: str | int | None
    validation: float
    test: float
    test_std: float | None
    splits: list[dict[str, float]]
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
    data: Source,
    out: str | os.PathLike[str],
    *,
    seeds: int = 1,
    seed: int = 0,
    folds: int | None = None,
    device: str = "auto",
    report: bool = False,
    tracking_uri: str | None = None,
    progress: Listener | None = None,
    **settings: Any,
) -> TrainResult:
    """Train one configuration in this process, or add seeds to the training that `out` holds.

    Args:
        data: A dataset's name or path, a `Dataset`, or anything else that `load` reads.
        out: The folder for the runs, the saved model and the tables.
        seeds: How many seeds to train. Those that `out` holds are not trained again.
        seed: The first of them.
        folds: Cross-validate over so many folds, which test every labelled item once.
        device: "auto", "cpu", "cuda" or "cuda:N".
        report: Whether to write `report.html`. An earlier one is always brought up to date.
        tracking_uri: An MLflow server for the runs, in place of the folder's own file.
        progress: Is called with a `Progress` whenever something has happened.
        **settings: Options of `load`, and settings of `Ensemble`, with one value each.

    Raises:
        InputError: The data or a setting cannot be used, or `out` holds another study.
        TrainingError: Training diverged.

    Example:
        >>> from gnnboost.tuning import train
        >>> train("demo", "runs/gcn", architecture="gcn", rounds=3, seeds=2).test
    """
    request = Request.of(TrainOptions, keywords(TrainOptions, locals()))
    options, listener = request.options, progress or (lambda _: None)
    for name, value in request.settings.items():
        if isinstance(value, list | tuple | dict):
            raise InputError(f"train takes one value for {name}. To try several, use search.")
    given = Settings.of(request.settings)
    choose_device(options.device)
    all_splits = request.all_splits
    dataset = request.load(data, out, listener)
    (resolved := given.for_dataset(dataset)).require_room(dataset)
    if options.folds:
        dataset = training_folds(dataset, options.folds, options.seed)

    with launch(out, "train", NEUTRAL, options.report, tracking_uri) as launched, usable_threads():
        launched.claim(dataset, options.folds, options.seed, resolved.model_dump())
        launched.tracker.describe(dataset)
        executor, datasets = Inline(options.device), {FINAL: dataset}
        context = Context(launched, datasets, listener, executor.clock)
        finals = Finals(context, range(options.seed, options.seed + options.seeds), spare=0)
        listener(Progress("final", 0, options.seeds))
        executor.run(Seeds(finals, Entry(FINAL, {_ROLE: resolved}, keep_model=True)), datasets)
        finals.add_constant(FINAL)
        model = staged_model(launched, resolved, dataset)
        result = Result(dataset.metric, resolved.in_effect(), model)
        findings = finals.publish(scores := finals.scores(_ROLE), result, options.report)
        splits = [
            means(
                [
                    split_scores(launched.tracker, dataset, {run: 1}, fold)
                    for run in finals.runs[FINAL, "", _ROLE]
                ]
            )
            for fold in range(len(dataset.splits) * all_splits)
        ]
        over_seeds = stdev(finals.values(_ROLE)) if options.seeds > 1 else None
        return TrainResult(
            metric=dataset.metric,
            positive=dataset.labels.positive,
            validation=scores["validation"],
            test=scores["test"],
            test_std=spread(splits) if all_splits else over_seeds,
            splits=splits,
            constant=finals.values("constant")[0],
            fit_seconds=sum(finals.values(_ROLE, "seconds")),
            epochs=int(sum(finals.values(_ROLE, "epochs"))),
            seeds=options.seeds,
            settings=resolved.in_effect(),
            verdict=findings.verdict,
            out=str(launched.folder.path),
            report=str(findings.report) if findings.report else None,
        )
