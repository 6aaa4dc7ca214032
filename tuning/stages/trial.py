"""One trial, from its draw to its record in both stores."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from ...boosting import Settings
from ...boosting.saving import Saved
from ...data import Split
from ...data.errors import TrainingError
from ...store.keys import trial_key
from ...store.records import VALIDATION, Tag, prediction_files
from ...store.runs import Run
from ...store.trials import TrialRecord, TrialStore
from ..execution.jobs import Failure, Job, Limits, Report
from ..internals import suggest
from ..options import SearchOptions
from ..space.space import Space
from . import policy
from .flow import TUNING, Context
from .interim import Interim
from .pool import Pool
from .recording import fail, fits_of
from .timetable import Timetable


@dataclass(frozen=True)
class Search(Context):
    """What the stages of one search share."""

    store: TrialStore
    space: Space
    options: SearchOptions
    standing: policy.Standing
    pool: Pool
    timetable: Timetable
    interim: Interim
    other_splits: tuple[Split, ...]  # of the data's own, which the blend is also scored on

    def winner(self) -> TrialRecord:
        if self.standing.best is None:
            raise TrainingError("No trial ran all its rounds. Allow more --trials or --time.")
        return self.store.front()[-1]

    def learner_seconds(self, fits: int = 1) -> float:
        """A user who gives the epochs gets them."""
        return math.inf if "epochs" in self.given else self.timetable.learner_seconds(fits)

    @property
    def given(self) -> Collection[str]:
        return self.launch.manifest.given_space.keys()


class Trial:
    """A trial that would take the lead is first confirmed on more seeds, and scores their mean.

    So the study's best trial is never one that a single seed was lucky with.
    """

    def __init__(self, search: Search, ended: Callable[..., None]) -> None:
        self.search, self.ended, self.standing = search, ended, search.standing
        self.tracker, self.store, self.trial = search.tracker, search.store, search.store.ask()
        self.number, self.dataset = self.trial.number, search.datasets[TUNING]
        settings = search.space.draw(partial(suggest, self.trial)).for_dataset(self.dataset)
        self.rounds, self.single_objective = settings.rounds, search.options.objective == "score"
        self.run = self._start_run(settings)
        links = {"mlflow_run_id": self.run.id, "mlflow_url": self.tracker.link(self.run)}
        self.store.note(self.number, settings=settings.model_dump(), **links)
        seeds = self.standing.seeds, self.standing.confirming_seeds
        self.job = Job(TUNING, settings.model_dump(), *seeds, True, self._limits())
        self.latest: Report | None = None
        self.models: list[Saved] = []

    def _limits(self) -> Limits:
        """Until there is a model, a trial has a learner's time however late it is."""
        timetable, fits = self.search.timetable, len(self.standing.seeds) * len(self.dataset.splits)
        each, deadline = self.search.learner_seconds(fits), timetable.trials_end
        if self.standing.has_model:
            return Limits(each, deadline, timetable.cutoff(deadline), self._bars())
        deadline = max(deadline, timetable.clock() + timetable.learner_seconds())
        return Limits(each, deadline, bars=self._bars())

    def _bars(self) -> dict[int, float] | None:
        """A starting point was chosen on purpose, so it sets bars but has none to pass."""
        if self.search.options.pruner == "none" or not self.single_objective:
            return None
        return {} if self.store.was_queued(self.number) else policy.bars(self.standing)

    def _start_run(self, settings: Settings) -> Run:
        number = self.number
        name = f"trial {number:03}: {settings.architecture}, {settings.booster} x{settings.rounds}"
        link = f"[Optuna trial {number}]({self.store.link(number)})"
        tags = {
            Tag.KIND: "trial",
            Tag.KEY: trial_key(number),
            Tag.TRIAL: str(number),
            Tag.NOTE: link,
        }
        return self.tracker.start(self.tracker.plan(name, self.dataset, settings.in_effect(), tags))

    def on_report(self, report: Report) -> bool:
        self.run.printed = report.printed
        if report.confirmed:
            self._finish_confirmed(report)
            return False
        catching_up = report.rounds <= self.run.rounds  # after its worker died
        self.latest, self.models = report, report.added_to(self.models)
        if not self.standing.has_model:
            self.standing.has_model = True
            self.search.interim.offer(partial(Saved.blend, [(1.0, self.models[0])]))
        if catching_up:
            return True
        if report.rounds == 1:
            policy.note_early(self.standing, report.early)
        if self.single_objective:
            self.trial.report(report.score, report.rounds)
        ending = self._ending(report)
        self.tracker.log_round(self.run, report.rounds, report.metrics, more=ending is None)
        if ending:
            self._finish(report, *ending)
        return ending is None

    def on_failure(self, failure: Failure) -> None:
        if not (failure.out_of_time and self.latest):
            fail(self.tracker, self.run, failure)
            self.store.note(self.number, outcome=self.run.tags[Tag.OUTCOME], reason=failure.reason)
            self.ended(self.store.tell(self.number, None), failure)
        else:
            self._finish(self.latest, *self._cut_short(self.latest))

    def _ending(self, report: Report) -> tuple[str, str] | None:
        """The outcome and its reason, or None if the trial should go on."""
        standing, timetable = self.standing, self.search.timetable
        left = min(timetable.trials_end, self.job.limits.deadline) - timetable.clock()
        if report.behind:
            return "pruned", f"It was behind other trials after epoch {max(report.early)}."
        if report.rounds < self.rounds:
            if self.single_objective and self.trial.should_prune():
                return "pruned", f"It was behind other trials after round {report.rounds}."
            if "rounds" not in self.search.given:
                left = min(left, timetable.trial_seconds - report.took)
            in_time = policy.can_go_on(report.took / report.rounds, left)
        elif standing.confirming_seeds and policy.leads(standing, report.score):
            in_time = policy.can_confirm(standing, report.took, left)
        else:
            return "complete", "It ran all its rounds."
        return None if in_time else self._cut_short(report)

    def _cut_short(self, report: Report) -> tuple[str, str]:
        """From here on, its settings have the rounds that it ran."""
        self.store.note(self.number, settings=self.job.settings | {"rounds": report.rounds})
        undone = "for more rounds" if report.rounds < self.rounds else "to confirm it"
        return policy.cut_short(
            self.standing
        ), f"After round {report.rounds}, no time was left {undone}."

    def _finish_confirmed(self, report: Report) -> None:
        seeds = self.job.seeds + self.job.confirming_seeds
        self.job = replace(self.job, seeds=seeds, confirming_seeds=())
        self.store.note(self.number, confirmed=len(seeds))
        self.tracker.add_metrics(self.run, {"validation": report.score})
        self._finish(report, "complete", f"It ran all its rounds, on {len(seeds)} seeds.")

    def _finish(self, report: Report, outcome: str, reason: str) -> None:
        assert self.latest is not None
        # Kept before the stores are told, so that a finished trial always has its model.
        self.search.pool.add(self.number, self.job, self.latest, self.models)
        fits = fits_of(self.job, self.dataset, report)
        files = prediction_files(self.dataset, fits, VALIDATION)
        self.tracker.end(self.run, outcome, {**report.tags, Tag.REASON: reason}, files)
        self.ended(self.store.tell(self.number, self.run))
