"""The final runs in MLflow, grouped into models that may fairly be compared."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..data import METRICS, InputError
from ..data.arrays import Array
from ..data.errors import listing
from ..store.records import PREDICTIONS, Items, Tag, items_artifact, read_items, read_predictions
from ..store.runs import Run, Study
from .solvable import seeds_needed, solving_threshold


@dataclass(eq=False)
class Model:
    """One configuration on one dataset, with a run for each seed."""

    name: str
    family: str
    role: str
    study: Study
    runs: list[Run]
    _curves: dict[str, list[dict[int, float]]] = field(default_factory=dict, init=False)

    @property
    def learner(self) -> str:
        return self.runs[0].tags.get(Tag.LEARNER, "network")

    @property
    def members(self) -> list[tuple[Run | None, float]]:
        """A blend's trials and their weights. A trial that was purged from MLflow is None."""
        trials = {run.tags[Tag.TRIAL]: run for run in self.study.of_kind("trial")}
        pairs = (each.split(":") for each in self.runs[0].params["members"].split())
        return [(trials.get(number), float(weight)) for number, weight in pairs]

    def values(self, metric: str) -> Array:
        return np.array([run.metrics.get(metric, 0.0) for run in self.runs])

    def curve(self, metric: str) -> Array:
        """The mean over seeds after each round."""
        if metric not in self._curves:
            self._curves[metric] = [self.study.curve(run, metric) for run in self.runs]
        by_step = self._curves[metric]
        return np.array([np.mean([each[step] for each in by_step]) for step in sorted(by_step[0])])

    @cached_property
    def tested(self) -> Array:
        return self.column(self.runs[0], "item")

    @cached_property
    def predicted(self) -> Array:
        """Each seed's class for each test item."""
        return np.stack([self.column(run, "predicted").astype(np.int32) for run in self.runs])

    @cached_property
    def outputs(self) -> Array:
        return np.stack([self.column(run, "outputs") for run in self.runs])

    def thresholds(self, run: Run, items: Items) -> list[float]:
        """Those that the run's validation items give."""
        columns = read_predictions(self.study.read(run, PREDICTIONS))
        validated = ~columns["tested"]
        truth = items.labels[columns["item"][validated]]
        return items.scorer.thresholds(truth, columns["outputs"][validated])

    def column(self, run: Run, name: str) -> Array:
        content = self.study.read(run, PREDICTIONS)
        columns = read_predictions(content, outputs=name == "outputs")
        return np.asarray(columns[name][columns["tested"]])


@dataclass(eq=False)
class Comparison:
    """The models of one dataset, which share its split and their number of seeds."""

    name: str
    items: Items
    models: list[Model]

    @property
    def metric(self) -> str:
        return str(self.items.summary["metric"])

    @property
    def classified(self) -> bool:
        return bool(self.items.summary["task"] == "classification")

    @property
    def seeds(self) -> int:
        return max(len(model.runs) for model in self.models)

    @cached_property
    def labels(self) -> Array:
        return np.asarray(self.items.labels[self.models[0].tested])

    @cached_property
    def threshold(self) -> int | None:
        return solving_threshold(self.seeds, self._classes) if self.classified else None

    @cached_property
    def _classes(self) -> int:
        """Those that a model can predict, and so could guess."""
        model = self.models[0]
        return int(model.column(model.runs[0], "outputs").shape[1])

    @property
    def why_no_solvable_sets(self) -> str | None:
        if not self.classified:
            return (
                "Solvable sets count correct class predictions, so they do not apply to "
                f"{self.items.summary['task']} labels."
            )
        if self.threshold is None:
            classes = self._classes
            return (
                f"With {classes} classes, even {self.seeds} correct of {self.seeds} could be luck. "
                f"Solvable sets need at least {seeds_needed(classes)} seeds here."
            )
        return None

    def correct_counts(self, model: Model) -> Array:
        # The constant and the blend are logged once, and are the same for every seed.
        repeats = self.seeds // len(model.runs)
        return np.asarray((model.predicted == self.labels).sum(axis=0) * repeats)

    @cached_property
    def solved(self) -> dict[Model, Array]:
        if self.threshold is None:
            return {}
        seeded = (model for model in self.models if model.role != "blend")  # which has one run
        return {model: self.correct_counts(model) >= self.threshold for model in seeded}

    @property
    def blend(self) -> Model | None:
        """The saved model, where there is one search."""
        blends = [model for model in self.models if model.role == "blend"]
        return blends[0] if len(blends) == 1 else None

    @property
    def saved(self) -> Model | None:
        """The model that the output folder holds, where there is one search or training."""
        own = [model for model in self.models if model.role in ("winner", "model")]
        alone = len(own) == 1 and own[0].study.parent.kind != "experiment"
        return self.blend or (own[0] if alone else None)

    def find(self, role: str, near: Model) -> Model | None:
        """The model that plays `role` for another: in its family, else as a family of its own."""
        models = sorted(self.models, key=lambda model: model.study is not near.study)
        for family, wanted in [(near.family, role), (role, "single"), ("", role)]:
            for model in models:
                if (model.family, model.role) == (family, wanted):
                    return model
        return None

    def collapsed(self, model: Model) -> int:
        """How many of a model's seeds predict one and the same thing for every test item."""
        if model.role == "constant":
            return 0
        by_class = self.classified and not METRICS[self.metric].by_column
        values = model.predicted if by_class else model.outputs
        regression = self.items.summary["task"] == "regression"
        unit = (
            np.nanmax(self.items.labels, 0) - np.nanmin(self.items.labels, 0) if regression else 1
        )
        flat = np.ptp(values, axis=1) <= 1e-6 * unit
        return int(flat.reshape(len(values), -1).all(axis=1).sum())


def compare(studies: list[Study]) -> list[Comparison]:
    """One comparison for each dataset. Refuses runs on different data, splits or seed counts."""
    groups: dict[tuple[str, Study, str, str], list[Run]] = defaultdict(list)
    for study in studies:
        for run in study.of_kind("final"):
            tags = run.tags
            groups[tags[Tag.DATASET], study, tags.get(Tag.FAMILY, ""), tags[Tag.ROLE]] += [run]
        _require_one_result(study)

    by_dataset: dict[str, list[Model]] = defaultdict(list)
    for (dataset, study, family, role), runs in groups.items():
        origin = study.parent.name if len(studies) > 1 else ""
        name = "/".join(filter(None, [origin, family, role]))
        in_grid = study.parent.kind == "experiment"
        # Outside an experiment's grid, all runs are meant to be on one dataset, whatever its name.
        key = dataset if in_grid else next(iter(groups))[0]
        by_dataset[key].append(Model(name, family, role, study, runs))
    return [_comparison(name, models) for name, models in by_dataset.items()]


def _require_one_result(study: Study) -> None:
    """Refuse final runs that are not yet there, were deleted, or are those of two winners."""
    kind, runs = study.parent.kind, study.of_kind("final")
    in_grid, settings = kind == "experiment", defaultdict(set)
    for run in runs:
        tags = run.tags
        model = tags[Tag.ROLE], tags.get(Tag.FAMILY), in_grid and tags[Tag.DATASET]
        for name in run.params.keys() - {"seed"}:
            settings[model, name].add(run.params[name])
    roles = Counter(run.tags[Tag.ROLE] for run in runs)
    del roles["constant"]
    blended = roles.pop("blend", 0)
    cut_short = any(run.params.get("missing") for run in runs)
    seeded = (cut_short or roles.keys() & {"winner", "model"}) and len(set(roles.values())) == 1
    whole = (in_grid or seeded) if roles else blended
    if not whole or any(len(values) > 1 for values in settings.values()):
        raise InputError(
            f"{study.parent.name} has no whole set of final runs: its {kind} has not "
            f"ended, or some were deleted in MLflow. Run the {kind} again to complete them."
        )


def _comparison(name: str, models: list[Model]) -> Comparison:
    trained = [model for model in models if model.role != "constant"] or models
    differences = {
        "data": {m.name: m.runs[0].tags[Tag.DATA] for m in trained},
        "splits": {m.name: m.runs[0].tags[Tag.SPLIT] for m in trained},
        "metrics": {m.name: m.runs[0].params["metric"] for m in trained},
        "numbers of seeds": {m.name: str(len(m.runs)) for m in trained if m.role != "blend"},
    }
    for what, values in differences.items():
        examples = {value: model for model, value in values.items()}
        if len(examples) > 1:
            shown = listing(f"{model} has {value}" for value, model in examples.items())
            raise InputError(f"These runs have different {what} and cannot be compared: {shown}.")
    study, fingerprint = models[0].study, models[0].runs[0].tags[Tag.DATA]
    items = read_items(study.read(study.parent, items_artifact(fingerprint)))
    return Comparison(name, items, sorted(models, key=_place))


def _place(model: Model) -> tuple[bool, str, int]:
    order = ["blend", "winner", "model", "single", "independent", "network", "features", "edges"]
    rank = order.index(model.role) if model.role in order else len(order)
    return model.role == "constant", model.family, rank
