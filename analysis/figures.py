"""The report's figures, each as an image address that needs no file and no network."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..data import METRICS
from ..data.digits import significant
from .findings import Row
from .history import History
from .results import Comparison, Model
from .verdict import direction

STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a class name is a dollar sign
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.prop_cycle": cycler(
        color=["#1f5fa8", "#e08a1e", "#2e8b57", "#b8372f", "#7b5aa6", "#777777"]
    ),
}


def _axes(title: str, width: float = 5.0, height: float = 3.0) -> Axes:
    axes = Figure(figsize=(width, height)).subplots()
    axes.set_title(title, loc="left", fontweight="bold")
    return axes


def _mark_direction(axes: Axes, metric: str) -> None:
    axes.set_ylabel(f"{direction(metric)} is better")


def _legend_below(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(0, -0.18), ncols=3, columnspacing=1)


def _image(axes: Axes) -> str:
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        axes.figure.savefig(buffer, format="svg", bbox_inches="tight")
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def by_round(models: Sequence[Model], metric: str, title: str) -> str:
    axes = _axes(title)
    for model in models:
        curve = model.curve(metric)
        axes.plot(np.arange(1, len(curve) + 1), curve, marker="o", ms=3, label=model.name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("round")
    _legend_below(axes)
    return _image(axes)


def by_edges_removed(rows: Sequence[Row], metric: str) -> str:
    axes = _axes(f"Test {metric} as edges are removed")
    for model in dict.fromkeys(row["model"] for row in rows):
        points = [(row["removed"], row["test"]) for row in rows if row["model"] == model]
        axes.plot(*zip(*points, strict=True), marker="o", ms=3, label=model)
    _mark_direction(axes, metric)
    axes.set_xlabel("share of the edges removed")
    _legend_below(axes)
    return _image(axes)


def trials(history: History, metric: str) -> str:
    axes = _axes(f"Validation {metric} by trial")
    done, gain = history.complete, METRICS[metric].gain(1)
    axes.scatter(history.numbers[done], history.scores[done], s=14, label="complete")
    if not done.all():
        axes.scatter(
            history.numbers[~done], history.scores[~done], s=14, marker="x", label="pruned"
        )
    best = gain * np.maximum.accumulate(gain * history.scores[done])
    axes.step(history.numbers[done], best, where="post", color="black", lw=1, label="best so far")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _mark_direction(axes, metric)
    axes.set_xlabel("trial")
    _legend_below(axes)
    return _image(axes)


def bars(title: str, values: dict[str, float]) -> str:
    axes = _axes(title, width=4.2)
    labels = [significant(value, 2) for value in values.values()]
    axes.bar_label(axes.barh(list(values), list(values.values())), labels, padding=2)
    axes.invert_yaxis()
    axes.set_xlim(left=0)
    return _image(axes)


def overlap(comparison: Comparison, model: Model, features: Model, edges: Model) -> str:
    solved, by_features, by_edges = (comparison.solved[each] for each in (model, features, edges))
    groups = {
        "both parts": by_features & by_edges,
        "features only": by_features & ~by_edges,
        "edges only": ~by_features & by_edges,
        "neither part": ~by_features & ~by_edges,
    }
    axes = _axes(f"Test items that {model.name} solves, by which part solves them")
    hits = [int((mask & solved).sum()) for mask in groups.values()]
    axes.barh(list(groups), hits, label="solved")
    misses = [int((mask & ~solved).sum()) for mask in groups.values()]
    axes.barh(list(groups), misses, left=hits, color="#cccccc", label="not solved")
    axes.invert_yaxis()
    axes.set_xlabel("test items")
    _legend_below(axes)
    return _image(axes)


def heat_map(title: str, rows: Sequence[Row], down: str, across: str, value: str) -> str:
    """Shares from 0 to 1. A cell is blank where nothing ran, and a dash where it is undefined."""
    lines, columns = (list(dict.fromkeys(str(row[key]) for row in rows)) for key in (down, across))
    if sorted(lines) == sorted(columns):
        columns = lines
    grid = np.full((len(lines), len(columns)), np.nan)
    axes = _axes(title, max(0.55 * len(columns), 2.0) + 0.8, 0.3 * len(lines) + 0.5)
    for row in rows:
        y, x, share = lines.index(str(row[down])), columns.index(str(row[across])), row[value]
        grid[y, x] = np.nan if share is None else share
        colour = "white" if (share or 0) > 0.6 else "black"
        text = "-" if share is None else significant(share, 2)
        axes.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=colour, fontsize=8)
    axes.pcolormesh(grid, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    axes.set_yticks(np.arange(len(lines)) + 0.5, lines)
    shortened = [name if len(name) <= 24 else f"{name[:23]}…" for name in columns]
    slanted = {"rotation": 35, "ha": "right"} if max(map(len, columns)) > 6 else {}
    axes.set_xticks(np.arange(len(columns)) + 0.5, shortened, **slanted)  # type: ignore[arg-type]
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return _image(axes)
