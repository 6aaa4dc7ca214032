"""A whole search: trials, then the winner and its controls on fresh seeds, then the report."""

import json
import os
from collections.abc import Generator
from dataclasses import asdict, dataclass
from statistics import mean
from typing import TYPE_CHECKING, Any

import yaml

from ..boosting import Settings
from ..data import Dataset, InputError, load
from ..data.errors import listing
from ..data.files import write_whole
from ..data.folds import search_folds
from ..store.folder import StudyFolder
from . import controls
from .default_space import default_space, stretched
from .default_starts import default_starts
from .finals import Entry, Finals
from .jobs import Listener, Material, Plan, Progress, Task, announce_notes, together
from .launch import Launch, launch
from .options import Request, SearchOptions
from .publishing import publish
from .resources import check_local_request
from .space import Space
from .study import open_study
from .traits import Traits
from .trial import MATERIAL
from .trials import Trials

if TYPE_CHECKING:
    import optuna

CONTROLS = ("single", "independent", "features", "edges", "constant")
_FINAL = "final"
_FRESH_SEEDS = 1000  # added to `seed`, so that no final seed is one that the search chose on
_SPARE_SEEDS = 3


@dataclass(frozen=True)
class SearchResult:
    """`validation`, `test` and `controls` are means over the final seeds."""

    metric: str
    positive: str | int | None
    best: dict[str, Any]
    validation: float
    test: float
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
    data: Any, out: str | os.PathLike[str], *, progress: Listener | None = None, **named: Any
) -> SearchResult:
    """Search for the best ensemble on `data`, or continue the search that `out` holds.

    Keywords are the keys of a search file: options, ways to read the data, and settings, where a
    value fixes one, a list is a choice and a dict with `low` and `high` is a range.
    """
    listener = progress or (lambda _: None)
    request = Request.of(SearchOptions, named)
    options, given = request.options, json.loads(json.dumps(request.settings))
    Space(given)
    check_local_request(options)
    dataset = load(data, **request.reading, rules=StudyFolder(out).reading_rules())
    announce_notes(dataset, listener)
    materials, traits = _materials(dataset, options), Traits(dataset)
    defaults = stretched(default_space(traits, options.time, given), options.start or [])
    _checked_space(defaults | given, dataset, options)

    with launch(out, "search", options.report, options.tracking_uri, options.storage) as launched:
        space = _claim(launched, materials[MATERIAL], defaults, given, options)
        with open_study(launched, options, dataset.metric, space.most_rounds) as study:
            starts = options.start
            if starts is None and not study.get_trials(deepcopy=False):
                starts = default_starts(traits, defaults["rounds"]["high"])
            _enqueue_starts(study, space, starts or [])
            trials = Trials(study, launched.tracker, space, materials[MATERIAL], options, listener)
            finals = Finals(launched, materials, listener, _SPARE_SEEDS)

            from .tune_runner import run_on_ray

            run_on_ray(_plan(trials, finals), materials, options, space.learners, listener)
            return _conclude(launched, trials, finals)


def _materials(dataset: Dataset, options: SearchOptions) -> dict[str, Material]:
    final = Material(dataset, dataset.splits)
    if not options.folds:
        return {MATERIAL: final, _FINAL: final}
    folded = search_folds(dataset, options.folds, options.seed)
    return {MATERIAL: Material(folded, folded.splits), _FINAL: final}


def _checked_space(entries: dict[str, Any], dataset: Dataset, options: SearchOptions) -> Space:
    space = Space(entries)
    space.check(dataset, here=options.address == "local")
    for point in options.start or []:
        for name, value in point.items():
            if not space.holds(name, value):
                raise InputError(f"A starting point has {name} {value!r}, which is not searched.")
    return space


def _claim(
    launched: Launch,
    material: Material,
    defaults: dict[str, Any],
    given: dict[str, Any],
    options: SearchOptions,
) -> Space:
    """Check that this launch continues the folder's search. Its default space stays as it began."""
    manifest, dataset = launched.manifest, material.dataset
    begun = bool(launched.tracker.finished)
    scoring = {"objective": options.objective, "trial_seeds": options.trial_seeds}
    launched.claim(material, options.folds, options.seed, scoring)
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
    write_whole(
        launched.folder.space_file, yaml.safe_dump(defaults | given, default_flow_style=None)
    )
    launched.tracker.describe(material)
    return space


def _enqueue_starts(study: "optuna.Study", space: Space, points: list[dict[str, Any]]) -> None:
    for point in points:
        if params := space.drawn_part(point):
            study.enqueue_trial(params, skip_if_exists=True)


def _plan(trials: Trials, finals: Finals) -> Plan:
    options, dataset = trials.options, trials.material.dataset
    first_seed, parts = options.seed + _FRESH_SEEDS, ("features", "edges") if options.seeds else ()
    chosen: dict[str, Settings] = {}

    def tune_part(part: str) -> Plan:
        candidates = controls.part_candidates(part, trials.space.fixed, dataset)
        chosen[part] = yield from controls.tune(part, candidates, trials)

    def train(roles: dict[str, Settings], *, keep_model: bool = False) -> Plan:
        entry = Entry(_FINAL, roles, keep_model=keep_model)
        return finals.plan(entry, first_seed, max(options.seeds, 1))

    def independent(winner: Settings) -> Generator[Task | None, None, None]:
        candidates = controls.independent_candidates(winner, trials)
        best = yield from controls.tune("independent", candidates, trials)
        yield from train({"independent": best, "single": best.but(rounds=1)})

    def part(name: str, tuning: Plan) -> Plan:
        yield from tuning
        yield from train({name: chosen[name]})

    # Workers that the last trials leave idle start on the controls that do not need the winner.
    tunings = {name: tune_part(name) for name in parts}
    fillers = together(*tunings.values())
    for task in trials.plan():
        yield task or (next(fillers, None) if trials.best is not None else None)

    winner = Settings.of(trials.winner().user_attrs["settings"])
    roles, others = {"winner": winner}, [part(name, tuning) for name, tuning in tunings.items()]
    if options.seeds and controls.is_unboosted(winner, dataset):
        roles |= {"independent": winner, "single": winner.but(rounds=1)}
    elif options.seeds:
        others.insert(0, independent(winner))
    finals.expected = max(options.seeds, 1) * (1 + len(others))
    trials.listener(Progress("final", note=_cost_notice(trials, winner, others=len(others))))
    # The independent control goes first, because its seeds must wait for its tuning.
    yield from together(*others[:1], train(roles, keep_model=True), *others[1:])


def _cost_notice(trials: Trials, winner: Settings, *, others: int) -> str:
    options, trial = trials.options, trials.winner()
    if not options.seeds:
        return f"Trial {trial.number} won. Training it once more, to save the model."
    record = next(
        (
            r
            for r in trials.tracker.finished.values()
            if r.run_id == trial.user_attrs["mlflow_run_id"]
        ),
        None,
    )
    if record is None:
        return f"Trial {trial.number} won. Now it and its controls train on fresh seeds."
    each = record.metrics["seconds"] / (options.trial_seeds * len(trials.material.splits))
    ensembles = options.seeds * (1 + 1 / winner.rounds)
    if others > 2:
        ensembles += options.seeds + options.control_trials
    return (
        f"Trial {trial.number} won. Now it and its controls train on {options.seeds} fresh seeds: "
        f"about {each * ensembles:,.0f} s of work to share between the workers. "
        "--seeds shrinks this stage, and --seeds 0 skips it."
    )


def _conclude(launched: Launch, trials: Trials, finals: Finals) -> SearchResult:
    options, winner, folder = trials.options, trials.winner(), launched.folder
    finals.add_constant(_FINAL)
    best, dataset = Settings.of(winner.user_attrs["settings"]), trials.material.dataset
    scores = {part: mean(finals.values(_FINAL, "winner", part)) for part in ("validation", "test")}
    roles = CONTROLS if options.seeds else ["constant"]
    against = {role: mean(finals.values(_FINAL, role, "test")) for role in roles}
    findings = publish(
        launched,
        finals.run_ids,
        report=options.report,
        scores=scores | {f"test_{role}": score for role, score in against.items()},
        model=(best, finals.materials[_FINAL].dataset),
    )
    front = [] if trials.single_objective else trials.study.best_trials
    return SearchResult(
        metric=dataset.metric,
        positive=dataset.labels.positive,
        best=best.in_effect(),
        validation=scores["validation"],
        test=scores["test"],
        trials=trials.counts(),
        controls=against if options.seeds else {},
        best_trial=winner.number,
        pareto=[
            {
                "trial": t.number,
                "validation": t.values[0],
                "seconds": t.values[1],
                "settings": t.params,
            }
            for t in sorted(front, key=lambda trial: trial.values[1])
        ],
        failed_seeds=finals.failed_seeds,
        verdict=findings.verdict,
        models=findings.tables["models"],
        out=str(folder.path),
        report=str(findings.report) if findings.report else None,
    )
