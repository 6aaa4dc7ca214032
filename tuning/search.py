"""A whole search: trials, their blend, the best one and its controls on fresh seeds, the report."""

import json
import math
import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from statistics import mean
from time import time as now
from typing import Any

import yaml
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler

from ..boosting import ResolvedSettings
from ..data import Dataset, InputError
from ..data.errors import listing
from ..data.files import write_whole
from ..data.folds import search_folds
from ..data.loading import Source
from ..data.summaries import summaries_of
from ..store.candidates import Candidates
from ..store.launch import Launch, Result, launch
from ..store.tracking import check_stores
from ..store.trials import TrialStore, open_trials
from .execution.base import Executor
from .execution.resources import check_local_request
from .execution.starting import starting
from .options import USUAL_SEEDS, Objective, Pruner, Request, Sampler, SearchOptions, keywords
from .progress import Listener, Progress
from .publishing import NEUTRAL
from .space.defaults import default_space, stretched
from .space.samplers import make_pruner, make_sampler
from .space.space import Space
from .space.starts import default_starts
from .space.traits import Traits
from .stages import policy
from .stages.blending import Blend
from .stages.finals import Finals
from .stages.flow import FINAL, TUNING
from .stages.history import tried_so_far
from .stages.interim import Interim
from .stages.plan import SearchStages
from .stages.pool import Pool
from .stages.splits import OtherSplits, means, scores_of, spread
from .stages.timetable import Stopwatch, Timetable
from .stages.trial import Search

CONTROLS = ("single", "independent", "features", "edges", "trees", "constant")
_Entries = dict[str, Any]  # of a space, as a search file has them
_FRESH_SEEDS = 1000  # added to `seed`, so that no final seed is one that the search chose on


@dataclass(frozen=True)
class SearchResult:
    """What `search` found. Scores are in `metric`.

    Attributes:
        metric: The name of the score.
        positive: Of two classes, the one that is looked for; else None.
        best: The best single trial's settings, which `train` and `Ensemble` take as keywords.
        validation: The blend's validation score, which flatters it, since it was chosen by that.
        test: The blend's test score, before any refit.
        test_std: With `split="all"`, its standard deviation over the splits; else None.
        splits: With `split="all"`, the blend's `validation` and `test` score on each split. The
            two scores above are then their means.
        blend: The trials in the saved model, each with its `weight`, heaviest first.
        refitted: Whether the saved model then learned from all labels.
        trials: How many trials were `complete`, `pruned`, `failed` and `interrupted`.
        controls: The mean test score of each control that there was time for. Empty with `seeds=0`.
        best_trial: The best trial's number in the Optuna study.
        pareto: With `objective="score-and-cost"`, the trials of the Pareto front, cheapest first.
        failed_seeds: Each final seed that failed, with its reason.
        verdict: The conclusions, in plain sentences.
        models: A row of scores for the blend, the best trial (`winner`) and each control.
        out: The output folder. The saved model is in its `model/`.
        report: The path of `report.html`, or None if there is none.

    Example:
        >>> result = search("demo", "runs/demo", trials=8)
        >>> result.test - result.controls["features"]
    """

    metric: str
    positive: str | int | None
    best: dict[str, Any]
    validation: float
    test: float
    test_std: float | None
    splits: list[dict[str, float]]
    blend: list[dict[str, Any]]
    refitted: bool
    trials: dict[str, int]
    controls: dict[str, float]
    best_trial: int
    pareto: list[dict[str, Any]]
    failed_seeds: list[str]
    verdict: list[str]
    models: list[dict[str, Any]]
    out: str
    report: str | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def search(
    data: Source,
    out: str | os.PathLike[str],
    *,
    trials: int | None = None,
    time: float | str | None = None,
    sampler: Sampler | BaseSampler = "frugal",
    pruner: Pruner | BasePruner = "median",
    objective: Objective = "score",
    start: Sequence[Mapping[str, Any]] | None = None,
    trial_seeds: int = 1,
    confirm_seeds: int = 0,
    folds: int | None = None,
    blend: int = 8,
    refit: bool | None = None,
    seeds: int | None = None,
    control_trials: int = 4,
    seed: int = 0,
    report: bool = True,
    address: str = "local",
    cpus_per_trial: float = 1,
    gpus_per_trial: float | None = None,
    concurrency: int | None = None,
    storage: str | None = None,
    tracking_uri: str | None = None,
    progress: Listener | None = None,
    executor: Executor | None = None,
    started: float | None = None,
    **settings: Any,
) -> SearchResult:
    """Search for the best ensemble on `data`, or continue the search that `out` holds.

    Args:
        data: A dataset's name or path, a `Dataset`, or anything else that `load` reads.
        out: The folder for the study, the saved model and the report.
        trials: Trials in all, over every launch. By default 30, or no limit if `time` is given.
        time: Time for the whole search over every launch, in seconds or as "90s" or "1h30m".
        sampler: The Optuna sampler that proposes trials, by name or as an instance.
        pruner: The Optuna pruner that stops trials that are behind, by name or as an instance.
        objective: "score-and-cost" also minimises training seconds, and does not prune.
        start: Points to try first, in place of the default ones. What a point leaves out is drawn.
        trial_seeds: Seeds that each trial averages.
        confirm_seeds: More seeds for a trial that would take the lead.
        folds: Score each trial by cross-validation over so many folds, whose models it keeps.
        blend: The most trials in the saved model. 1 saves the best trial alone.
        refit: Whether the saved model, once scored, also learns from the validation and test
            labels. By default it does where gnnboost drew the split.
        seeds: Fresh seeds for the best trial and its controls. By default 10, or as many as
            `time` allows. A number that you give is trained however long it takes.
        control_trials: Trials to tune each control, up to 8.
        seed: Seeds the sampler and the trials. With `concurrency=1` on CPU, a search repeats.
        report: Whether to write `report.html`.
        address: "local" starts a private Ray, and "auto" or "host:port" joins a cluster.
        cpus_per_trial: Cores, and so threads, for each trial.
        gpus_per_trial: Each trial's share of a GPU. By default 0.25 where there are GPUs.
        concurrency: The most trials at once. By default, all that fit.
        storage: A database's address for the Optuna study, in place of the folder's own file.
        tracking_uri: An MLflow server for the runs, in place of the folder's own file.
        progress: Is called with a `Progress` whenever something has happened.
        executor: What trains the ensembles. By default Ray Tune. To debug a learner in this
            process, give `gnnboost.tuning.execution.inline.Inline()`.
        started: When this launch's `time` began, as `time.time()` gave it. By default, now.
        **settings: Options of `load`, and settings of `Ensemble`. A value fixes a setting, a list
            is a choice, and a dict with `low` and `high` is a range. The rest suit the data.

    Raises:
        InputError: The data or a setting cannot be used, or `out` holds another study.
        TrainingError: Too many trials or final seeds failed.

    Example:
        >>> from gnnboost.tuning import predict, search
        >>> result = search("demo", "runs/demo", time="2m", width={"low": 16, "high": 64})
        >>> print(result.test, *result.verdict, sep="\\n")
        >>> predict(result.out, "demo")
    """
    named = keywords(SearchOptions, locals())
    own = {
        n: named.pop(n) for n, v in list(named.items()) if isinstance(v, BaseSampler | BasePruner)
    }
    request = Request.of(SearchOptions, named | ({"pruner": "none"} if "pruner" in own else {}))
    options, listener = request.options, progress or (lambda _: None)
    learners = Space(given := json.loads(json.dumps(request.settings))).learners
    check_local_request(options)
    check_stores(tracking_uri, storage)
    clock = executor.clock if executor else now
    began, reading, all_splits = started or clock(), Stopwatch(clock), request.all_splits
    with ExitStack() as stack:
        with _warning_if_late(options.time, listener):
            with reading:
                whole = request.load(data, out, listener)
                dataset, folds = whole.with_split(whole.split), options.folds
                tuned = search_folds(dataset, folds, options.seed) if folds else dataset
                defaults = default_space(traits := Traits(dataset), options.time, given)
                defaults = stretched(defaults, options.start or [])
                summarises = _checked_space(defaults | given, dataset, options).summarises
            get_executor = stack.enter_context(starting(executor, options, learners, listener))
            with reading:
                if summarises:
                    summaries_of(dataset)  # once, for all workers
        held = launch(out, "search", NEUTRAL, options.report, tracking_uri, storage)
        space = _claim(launched := stack.enter_context(held), tuned, defaults, given, options)
        store = stack.enter_context(_opened_study(launched, space, dataset, options, own))
        # The part of the portfolio that this launch has no trials for is left to a later one.
        due = space.drawn_parts(default_starts(traits))[len(store.records()) : options.trials]
        for params in due if options.start is None else space.drawn_parts(options.start):
            store.enqueue(params, once=True)

        finished = {trial.number for trial in store.records() if trial.finished}
        pool = Pool(Candidates(launched.folder.candidates), tuned, options.blend, finished)
        runner, standing = get_executor(), policy.begin(options, dataset.scorer.gain)
        limit, origin = options.time or math.inf, began - store.seconds
        timetable = Timetable(limit, origin, clock, lambda: runner.workers)
        context = launched, {TUNING: tuned, FINAL: dataset}, listener, clock
        interim, others = Interim(launched, timetable), whole.splits[1:] if all_splits else ()
        shared = Search(*context, store, space, options, standing, pool, timetable, interim, others)
        history, earlier = partial(tried_so_far, shared), len(store.records())
        store.sample_with(own.get("sampler") or make_sampler(options, earlier, space, history))
        return _run(shared, runner, opening=began + reading.seconds)


def _run(search: Search, executor: Executor, opening: float) -> SearchResult:
    options, first = search.options, search.options.seed + _FRESH_SEEDS
    count = USUAL_SEEDS if options.seeds is None else options.seeds
    finals = Finals(search, range(first, first + count))
    try:
        executor.run(SearchStages(search, finals, opening), search.datasets)
        result = _conclude(search, finals)
    except KeyboardInterrupt:
        search.interim.save()
        search.store.seconds = search.timetable.spent()
        raise
    search.store.seconds = search.timetable.spent()
    return result


def _opened_study(
    launched: Launch, space: Space, dataset: Dataset, options: SearchOptions, own: dict[str, Any]
) -> AbstractContextManager[TrialStore]:
    """`own` has the sampler and the pruner that were given as instances."""
    maximised = {dataset.metric: dataset.scorer.maximise}
    maximised |= {"seconds": False} if options.objective == "score-and-cost" else {}
    pruner = own.get("pruner") or make_pruner(options, space.most_rounds)
    return open_trials(launched, maximised, pruner)


@contextmanager
def _warning_if_late(limit: float | None, listener: Listener) -> Iterator[None]:
    note = (
        "Reading the data alone takes longer than --time. One model will be trained all the same."
    )
    timer = threading.Timer(limit or 0, listener, [Progress("data", note=note)])
    if limit:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _checked_space(entries: _Entries, dataset: Dataset, options: SearchOptions) -> Space:
    space = Space(entries)
    space.check(dataset, here=options.address == "local")
    for point in options.start or []:
        for name, value in point.items():
            if not space.holds(name, value):
                raise InputError(f"A starting point has {name} {value!r}, which is not searched.")
    return space


def _claim(
    launched: Launch, dataset: Dataset, defaults: _Entries, given: _Entries, options: SearchOptions
) -> Space:
    """Check that this launch continues the folder's search. Its default space stays as it began."""
    manifest, begun = launched.manifest, bool(launched.tracker.finished)
    scoring = {"objective": options.objective, "trial_seeds": options.trial_seeds}
    launched.claim(dataset, options.folds, options.seed, scoring)
    defaults = manifest.default_space if begun else defaults
    space = _checked_space(defaults | given, dataset, options)
    if begun and (changed := space.differences(Space(defaults | manifest.given_space))):
        raise InputError(
            f"{launched.folder.path} holds a search of another space: it differs in "
            f"{listing(changed)}. Only a range's ends may move. Repeat that search's settings "
            "(see its space.yaml), or choose a new --out."
        )
    manifest.default_space, manifest.given_space = defaults, given
    launched.folder.write_manifest(manifest)
    text = yaml.safe_dump(defaults | given, default_flow_style=None)
    write_whole(launched.folder.space_file, text)
    launched.tracker.describe(dataset)
    return space


def _conclude(search: Search, finals: Finals) -> SearchResult:
    options, dataset, winner = search.options, search.datasets[FINAL], search.winner()
    blend, others = Blend(search), OtherSplits(search).scores()
    splits = [scores_of(blend.fit(), dataset), *others] if others else []
    blend.log(finals, finals.level(), splits)
    finals.add_constant(FINAL)
    best, scores = ResolvedSettings.of(winner.settings), means(splits or [finals.scores("blend")])
    against = {r: mean(finals.values(r)) for r in CONTROLS if (FINAL, "", r) in finals.runs}
    logged = scores | {f"test_{role}": score for role, score in against.items()}
    model, *scored = (each.files() for each in blend.models())
    before_refit = scored[0] if scored else {}
    result = Result(
        dataset.metric, best.in_effect(), model, before_refit, winner.number, blend.weights
    )
    findings = finals.publish(logged | search.store.importances(), result, options.report)
    front = [] if options.objective == "score" else search.store.front()
    columns = "trial", "validation", "seconds", "settings"
    outcomes = Counter(trial.outcome for trial in search.store.records())
    return SearchResult(
        metric=dataset.metric,
        positive=dataset.labels.positive,
        best=best.in_effect(),
        validation=scores["validation"],
        test=scores["test"],
        test_std=spread(splits),
        splits=splits,
        blend=blend.members(),
        refitted=bool(blend.refitted),
        trials={name: outcomes[name] for name in ("complete", "pruned", "failed", "interrupted")},
        controls=against if finals.seeds else {},
        best_trial=winner.number,
        pareto=[dict(zip(columns, (t.number, *t.values, t.params), strict=True)) for t in front],
        failed_seeds=finals.failed_seeds,
        verdict=findings.verdict,
        models=findings.tables["models"],
        out=str(search.launch.folder.path),
        report=str(findings.report) if findings.report else None,
    )
