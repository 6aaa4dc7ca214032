"""`report.html`: one file that needs no network."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import jinja2
import matplotlib as mpl
import numpy as np

from ..data import METRICS
from ..data.digits import significant
from ..store.folder import StudyFolder
from ..store.records import Tag
from ..store.runs import Study
from . import figures, glossary
from .charts import STYLE, Image
from .diagnostics import diagnose
from .exports import cell
from .findings import Findings, Row, ensembles
from .history import search_history
from .results import Comparison, Model
from .verdict import direction


def render(studies: list[Study], comparisons: list[Comparison], findings: Findings) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"cell": cell, "significant": significant, "direction": direction}
    source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    saved = comparisons[0].saved if len(comparisons) == 1 else None
    with mpl.rc_context(STYLE):
        return environment.from_string(source).render(
            title=", ".join(comparison.name for comparison in comparisons),
            verdict=findings.verdict,
            folder=saved and _folder(saved.study),
            metrics=glossary.METRICS,
            datasets=[_dataset(comparison, findings.tables) for comparison in comparisons],
            searches=[found for study in studies if (found := _search(study))],
            across=_across_datasets(findings.tables, len(comparisons)),
        )


def _folder(study: Study) -> str:
    """The output folder as a command takes it. A tracking server does not know it."""
    address = urlsplit(study.parent.artifact_uri)
    folder = StudyFolder(Path(unquote(address.path)).parent.parent.parent)
    local = address.scheme == "file" and folder.manifest_file.exists()
    return shlex.quote(os.path.relpath(folder.path)) if local else "OUTPUT_FOLDER"


def _dataset(comparison: Comparison, tables: dict[str, list[Row]]) -> dict[str, Any]:
    own = {
        name: [row for row in rows if row.get("dataset") == comparison.name]
        for name, rows in tables.items()
    }
    roles = {model.name: _what(model) for model in comparison.models}
    own["models"] = [row | {"what": roles[row["model"]]} for row in own["models"]]
    studied, swept, saved = ensembles(comparison), own["edges_removed"], comparison.saved
    return {
        "name": comparison.name,
        "summary": comparison.items.summary,
        "tested": len(comparison.labels),
        "seeds": comparison.seeds,
        "threshold": comparison.threshold,
        "tables": own,
        "diagnostics": saved and diagnose(comparison, saved),
        "reliance": saved and _reliance(saved),
        "rounds": _rounds(comparison),
        "solvable": _solvable(comparison, own),
        "sweep": [figures.by_edges_removed(swept, comparison.metric)] if swept else [],
        "members": _members(comparison.blend) if comparison.blend else [],
        "settings": _settings(studied[0]) if len(studied) == 1 else {},
    }


def _what(model: Model) -> str:
    """In a grid, a configuration is whatever the user made it."""
    if not model.family:
        return glossary.ROLES.get(model.role, "")
    settings = model.runs[0].params
    if settings["rounds"] == "1":
        return f"One {settings['architecture']} learner"
    return f"{settings['rounds']} {settings['architecture']} learners, {settings['booster']}"


def _reliance(model: Model) -> list[Image]:
    rows = json.loads(model.runs[0].tags.get(Tag.RELIANCE, "[]"))
    shares = {f"{r['column']}{' (edges)' * (r['of'] == 'edges')}": r["share"] for r in rows}
    return [figures.bars("Share of the model's reliance", shares, "columns")] if rows else []


def _rounds(comparison: Comparison) -> list[Image]:
    curved = [m for m in comparison.models if int(m.runs[0].params.get("rounds", 1)) > 1]
    metric, size = comparison.metric, "effective_sample_size"
    title = f"Validation {metric} by round ({direction(metric)} is better)"
    images = [figures.by_round(curved, "validation", title)] if curved else []
    if weighted := [m for m in curved if np.ptp(m.curve(size)) > 0.01 * m.curve(size)[0]]:
        images.append(figures.by_round(weighted, size, "Effective sample size by round"))
    return images


def _solvable(comparison: Comparison, tables: dict[str, list[Row]]) -> list[Image]:
    studied, images = ensembles(comparison), []
    if comparison.solved and studied:
        parts = [comparison.find(part, studied[0]) for part in ("features", "edges")]
        if parts[0] and parts[1]:
            images.append(figures.overlap(comparison, studied[0], parts[0], parts[1]))
    size = "node degree" if comparison.items.summary["level"] == "node" else "nodes in the graph"
    for table, column, title in [("by_class", "class", "class"), ("by_size", "size", size)]:
        if rows := tables[table]:
            heading = f"Solvable share by {title}"
            images.append(figures.heat_map(heading, rows, "model", column, "solvable"))
    return images


def _members(blend: Model) -> list[Row]:
    return [
        {"trial": run.name, "weight": weight, "validation": run.metrics["validation"]}
        for run, weight in blend.members
        if run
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
    metric = study.parent.params["metric"]
    images = [figures.trials(history, metric)]
    if len(front := history.front(METRICS[metric].gain(1))) > 1:
        images.append(figures.pareto(history, metric, front))
    if history.importances:
        images.append(figures.bars("Importance of each setting", history.importances, "settings"))
    return {
        "name": study.parent.name,
        "complete": int(history.complete.sum()),
        "pruned": int((~history.complete).sum()),
        "control_trials": len(study.of_kind("control-trial")),
        "images": images,
    }


def _across_datasets(tables: dict[str, list[Row]], datasets: int) -> list[Image]:
    images = []
    if len(rows := tables["boosting"]) > 2:  # else a table will do
        for measure in ("gain", "loss"):
            images.append(figures.heat_map(measure.title(), rows, "model", "dataset", measure))
    if pairs := tables["jaccard"]:
        pairs = pairs + [{**row, "model": row["other"], "other": row["model"]} for row in pairs]
        title = "Jaccard similarity of solvable sets" + (", all datasets" if datasets > 1 else "")
        images.append(figures.heat_map(title, pairs, "model", "other", "jaccard"))
    return images
