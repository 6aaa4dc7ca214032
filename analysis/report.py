"""`report.html`: one file that needs no network."""

import re
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl

from ..data.digits import significant
from ..store.records import Tag
from ..store.runs import Study
from . import figures
from .exports import cell
from .findings import Findings, Row, ensembles
from .history import search_history
from .results import Comparison, Model
from .verdict import direction

_MOST_CURVES = 6
_MOST_IN_A_HEAT_MAP = 24


def render(studies: list[Study], comparisons: list[Comparison], findings: Findings) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"cell": cell, "significant": significant, "direction": direction}
    source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    with mpl.rc_context(figures.STYLE):
        return environment.from_string(source).render(
            title=", ".join(comparison.name for comparison in comparisons),
            verdict=findings.verdict,
            datasets=[_dataset(comparison, findings.tables) for comparison in comparisons],
            searches=[found for study in studies if (found := _search(study))],
            across=_across_datasets(findings.tables, len(comparisons)),
        )


def _dataset(comparison: Comparison, tables: dict[str, list[Row]]) -> dict[str, Any]:
    own = {
        name: [row for row in rows if row.get("dataset") == comparison.name]
        for name, rows in tables.items()
    }
    studied, swept = ensembles(comparison), own["edges_removed"]
    curved = [m for m in comparison.models if int(m.runs[0].params.get("rounds", 1)) > 1]
    if curved := curved[:_MOST_CURVES]:
        title = (
            f"Validation {comparison.metric} by round ({direction(comparison.metric)} is better)"
        )
        rounds = [
            figures.by_round(curved, "validation", title),
            figures.by_round(curved, "effective_sample_size", "Effective sample size by round"),
        ]
    solvable = []
    if comparison.solved and studied:
        parts = [comparison.find(part, studied[0]) for part in ("features", "edges")]
        if parts[0] and parts[1]:
            solvable.append(figures.overlap(comparison, studied[0], parts[0], parts[1]))
    size = "node degree" if comparison.items.summary["level"] == "node" else "nodes in the graph"
    for table, column, title in [("by_class", "class", "class"), ("by_size", "size", size)]:
        if rows := _fitting(own[table], "model", column):
            heading = f"Solvable share by {title}"
            solvable.append(figures.heat_map(heading, rows, "model", column, "solvable"))
    return {
        "name": comparison.name,
        "summary": comparison.items.summary,
        "tested": len(comparison.labels),
        "seeds": comparison.seeds,
        "threshold": comparison.threshold,
        "tables": own,
        "rounds": rounds if curved else [],
        "solvable": solvable,
        "sweep": [figures.by_edges_removed(swept, comparison.metric)] if swept else [],
        "members": _members(comparison.blend) if comparison.blend else [],
        "settings": _settings(studied[0]) if len(studied) == 1 else {},
    }


def _members(blend: Model) -> list[Row]:
    trials = {run.tags[Tag.TRIAL]: run for run in blend.study.of_kind("trial")}
    pairs = (each.split(":") for each in blend.runs[0].params["members"].split())
    return [
        {"trial": run.name, "weight": float(weight), "validation": run.metrics["validation"]}
        for number, weight in pairs
        if (run := trials.get(number))
    ]


def _settings(model: Model) -> dict[str, str]:
    return {
        name: f"{float(value):.3g}" if re.fullmatch(r"\d\.\d{5,}(e-\d+)?", value) else value
        for name, value in sorted(model.runs[0].params.items())
        if name not in ("seed", "metric")
    }


def _search(study: Study) -> dict[str, Any] | None:
    if (history := search_history(study)) is None:
        return None
    images = [figures.trials(history, study.parent.params["metric"])]
    if history.importances:
        leading = dict(list(history.importances.items())[:10])
        images.append(figures.bars("Importance of each setting", leading))
    return {
        "name": study.parent.name,
        "complete": int(history.complete.sum()),
        "pruned": int((~history.complete).sum()),
        "control_trials": len(study.of_kind("control-trial")),
        "images": images,
    }


def _across_datasets(tables: dict[str, list[Row]], datasets: int) -> list[str]:
    images = []
    if len(rows := _fitting(tables["boosting"], "model", "dataset")) > 2:  # else a table will do
        for measure in ("gain", "loss"):
            images.append(figures.heat_map(measure.title(), rows, "model", "dataset", measure))
    pairs = tables["jaccard"]
    pairs = pairs + [{**row, "model": row["other"], "other": row["model"]} for row in pairs]
    if rows := _fitting(pairs, "model", "other"):
        title = "Jaccard similarity of solvable sets" + (", all datasets" if datasets > 1 else "")
        images.append(figures.heat_map(title, rows, "model", "other", "jaccard"))
    return images


def _fitting(rows: list[Row], *keys: str) -> list[Row]:
    """The rows that a readable heat map has room for. The exported tables hold them all."""
    shown = [list(dict.fromkeys(row[key] for row in rows))[:_MOST_IN_A_HEAT_MAP] for key in keys]
    return [row for row in rows if all(row[k] in s for k, s in zip(keys, shown, strict=True))]
