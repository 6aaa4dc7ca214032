"""Every figure that the analysis reports, as plain tables."""

from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from statistics import stdev
from typing import Any

import numpy as np

from ..data import METRICS
from ..store.records import TEST_WITHOUT_EDGES
from .intervals import difference, difference_interval, resampled_scores
from .results import Comparison, Model
from .solvable import gain_and_loss, jaccard, parts_measures, share_of

type Row = dict[str, Any]

PARTS = ("features", "edges")
_CONTROLS = ("single", "independent", "network", *PARTS, "trees", "constant")


@dataclass
class Findings:
    """What `analyze` found.

    Attributes:
        tables: Rows by table name. A row is a dict, in which an undefined value is None.
            `models` has each model's mean scores over its seeds. `differences` has its test score
            less each control's, with a 95% interval from `low` to `high` and an `outcome` that
            allows for the metric's direction. `boosting`, `parts`, `kinds`, `by_class`, `by_size`
            and `jaccard` measure solvable sets, and are empty where there are none.
            `edges_removed` has the scores of a sweep.
        verdict: The conclusions, in plain sentences.
        report: The path of `report.html`, or None if none was asked for.

    Example:
        >>> import pandas as pd
        >>> from gnnboost.analysis import analyze
        >>> findings = analyze("runs/demo", report=False)
        >>> print(*findings.verdict, sep="\\n")
        >>> pd.DataFrame(findings.tables["differences"]).query("outcome == 'worse'")
    """

    tables: dict[str, list[Row]]
    verdict: list[str] = field(default_factory=list)
    report: Path | None = None

    def to_json(self) -> dict[str, Any]:
        """What `gnnboost analyze --json` prints: the verdict, the report's path and each table."""
        report = self.report and str(self.report)
        return {"verdict": self.verdict, "report": report, **self.tables}


def tabulate(comparisons: list[Comparison]) -> dict[str, list[Row]]:
    makers = {
        "models": _models,
        "differences": _differences,
        "boosting": _boosting,
        "parts": _parts,
        "kinds": _kinds,
        "by_class": _by_class,
        "by_size": _by_size,
        "edges_removed": _edges_removed,
    }
    tables = {
        name: [{"dataset": each.name, **row} for each in comparisons for row in make(each)]
        for name, make in makers.items()
    }
    return tables | {"jaccard": _jaccard(comparisons)}


def ensembles(comparison: Comparison) -> list[Model]:
    """The models under study, which the others are controls for."""
    return [model for model in comparison.models if model.role not in (*_CONTROLS, "blend")]


def _models(comparison: Comparison) -> list[Row]:
    solved = comparison.solved
    return [
        {
            "model": model.name,
            "metric": comparison.metric,
            "seeds": len(model.runs),
            "validation": float(model.values("validation").mean()),
            "test": float(model.values("test").mean()),
            "test_std": stdev(model.values("test").tolist()) if len(model.runs) > 1 else None,
            "solvable": float(solved[model].mean()) if model in solved else None,
            "seconds": float(model.values("seconds").mean()),
            "collapsed_seeds": comparison.collapsed(model),
        }
        for model in comparison.models
    ]


def _differences(comparison: Comparison) -> list[Row]:
    """Each model under study against its controls.

    In a grid those are of its own architecture, and they too are set against the constant.
    """
    studied = ensembles(comparison)

    def controls(model: Model) -> tuple[str, ...]:
        if model.role == "blend":
            return "winner", "trees", *(() if studied else PARTS), "constant"
        return _CONTROLS if model in studied else ("constant",) if model.family else ()

    pairs = [
        (model, role, control)
        for model in comparison.models
        for role in controls(model)
        if (control := comparison.find(role, model))
        and (control.family == model.family or role == "constant")
    ]
    models = list(dict.fromkeys(each for model, _, control in pairs for each in (model, control)))
    scores = dict(zip(models, resampled_scores(comparison, models), strict=True))
    rows, gain = [], METRICS[comparison.metric].gain
    for model, role, control in pairs:
        # A winner that is itself independent learners is its own control.
        same = model.runs[0].params == control.runs[0].params
        low, high = (0.0, 0.0) if same else difference_interval(scores[model], scores[control])
        worst, best = sorted([gain(low), gain(high)])
        outcome = "better" if worst > 0 else "worse" if best < 0 else "not shown to differ"
        seconds, their_seconds = (each.values("seconds").mean() for each in (model, control))
        rows.append(
            {
                "model": model.name,
                "against": role,
                "difference": float(
                    difference(*(m.values("test").mean() for m in (model, control)))
                ),
                "low": low,
                "high": high,
                "outcome": "the same model" if same else outcome,
                "cost_ratio": float(seconds / their_seconds) if their_seconds else None,
            }
        )
    return rows


def _boosting(comparison: Comparison) -> list[Row]:
    solved, rows = comparison.solved, []
    for model in solved:
        plain = comparison.find("single", model)
        boosted = model.role == "independent" or model.role not in _CONTROLS
        if boosted and plain and plain.family == model.family:
            won, lost = solved[model] & ~solved[plain], solved[plain] & ~solved[model]
            counts = {"items_won": int(won.sum()), "items_lost": int(lost.sum())}
            rows.append(
                {"model": model.name, **gain_and_loss(solved[plain], solved[model]), **counts}
            )
    return rows


def _parts(comparison: Comparison) -> list[Row]:
    solved, rows = comparison.solved, []
    for model in solved:
        features, edges = comparison.find("features", model), comparison.find("edges", model)
        if features and edges and not {model.role, model.family} & {*PARTS, "constant"}:
            measures = parts_measures(solved[model], solved[features], solved[edges])
            rows.append({"model": model.name, **measures})
    return rows


def _kinds(comparison: Comparison) -> list[Row]:
    """What one learner of each kind solves that no other does, and what is kept of that."""
    solved, blend, rows = comparison.solved, comparison.blend, []
    for model in ensembles(comparison) if solved else ():
        alone = filter(None, (comparison.find(r, model) for r in ("single", "network", "trees")))
        kinds = {each.learner: solved[each] for each in alone}
        right = blend.predicted[0] == comparison.labels if blend else None
        for kind, own in kinds.items() if len(kinds) > 1 else ():
            only = own & (sum(kinds.values()) == 1)
            rows.append(
                {
                    "model": model.name,
                    "kind": kind,
                    "solvable": float(own.mean()),
                    "only_this_kind": float(only.mean()),
                    "kept": share_of(only, solved[model]),
                    "kept_by_blend": None if right is None else share_of(only, right),
                }
            )
    return rows


def _by_group(comparison: Comparison, column: str, groups: dict[Any, Any]) -> list[Row]:
    return [
        {
            "model": model.name,
            column: name,
            "items": int(mask.sum()),
            "solvable": share_of(mask, solved),
        }
        for model, solved in comparison.solved.items()
        for name, mask in groups.items()
    ]


def _by_class(comparison: Comparison) -> list[Row]:
    names = comparison.items.summary["label_names"] if comparison.solved else []
    return _by_group(comparison, "class", {n: comparison.labels == i for i, n in enumerate(names)})


def _by_size(comparison: Comparison) -> list[Row]:
    """By degree for nodes and by node count for graphs, in bands that double."""
    sizes = comparison.items.sizes[comparison.models[0].tested]
    bands = np.ceil(np.log2(sizes + 1)).astype(int)
    bounds = {band: sorted({2**band // 2, 2**band - 1}) for band in np.unique(bands).tolist()}
    groups = {" to ".join(map(str, ends)): bands == band for band, ends in bounds.items()}
    return _by_group(comparison, "size", groups)


def _edges_removed(comparison: Comparison) -> list[Row]:
    return [
        {"model": model.name, "removed": share, "test": float(model.values(name).mean())}
        for model in comparison.models
        for share, name in sorted(
            (float(name.removeprefix(TEST_WITHOUT_EDGES)), name)
            for name in model.runs[0].metrics
            if name.startswith(TEST_WITHOUT_EDGES)
        )
    ]


def _jaccard(comparisons: list[Comparison]) -> list[Row]:
    """Similarity over the test items of all the datasets that both models ran on."""
    sets: dict[str, dict[str, Any]] = {}
    for comparison in comparisons:
        for model, solved in comparison.solved.items():
            sets.setdefault(model.name, {})[comparison.name] = solved
    rows = []
    for first, second in combinations(sets, 2):
        if shared := [name for name in sets[first] if name in sets[second]]:
            pooled = [np.concatenate([sets[m][name] for name in shared]) for m in (first, second)]
            rows.append({"model": first, "other": second, "jaccard": jaccard(*pooled)})
    return rows
