"""The report's figures of rounds, trials and solvable sets."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ..data import METRICS
from ..data.digits import significant
from ..data.errors import listing
from .charts import Image, grid, image, legend_below, line_style, new_axes, shortened
from .findings import Row
from .history import History
from .results import Comparison, Model
from .verdict import direction

_MOST_LINES, _MOST_CELLS, _MOST_BARS = 6, 24, 15


def _mark_direction(axes: Axes, metric: str) -> None:
    axes.set_ylabel(f"{direction(metric)} is better")


def _left_out(shown: int, total: int, what: str) -> str:
    return f"Only {shown} of {total} {what} are shown. " if shown < total else ""


def _lines(axes: Axes, lines: dict[str, Sequence[tuple[float, float]]]) -> Image:
    shown = list(lines.items())[:_MOST_LINES]
    for index, (name, points) in enumerate(shown):
        axes.plot(*zip(*points, strict=True), label=shortened(name), **line_style(index))
    legend_below(axes)
    ends = (
        f"{name} goes from {significant(p[0][1])} to {significant(p[-1][1])}" for name, p in shown
    )
    return image(axes, f"{'; '.join(ends)}.", _left_out(len(shown), len(lines), "models"))


def by_round(models: Sequence[Model], metric: str, title: str) -> Image:
    axes = new_axes(title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("round")
    return _lines(axes, {model.name: list(enumerate(model.curve(metric), 1)) for model in models})


def by_edges_removed(rows: Sequence[Row], metric: str) -> Image:
    axes = new_axes(f"Test {metric} as edges are removed")
    _mark_direction(axes, metric)
    axes.set_xlabel("share of the edges removed")
    models = dict.fromkeys(row["model"] for row in rows)
    return _lines(
        axes, {m: [(r["removed"], r["test"]) for r in rows if r["model"] == m] for m in models}
    )


def trials(history: History, metric: str) -> Image:
    axes = new_axes(f"Validation {metric} by trial")
    done, gain = history.complete, METRICS[metric].gain(1)
    axes.scatter(history.numbers[done], history.scores[done], s=14, label="complete")
    if not done.all():
        axes.scatter(
            history.numbers[~done], history.scores[~done], s=14, marker="x", label="pruned"
        )
    best = gain * np.maximum.accumulate(gain * history.scores)
    axes.step(history.numbers, best, where="post", color="black", lw=1, label="best so far")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _mark_direction(axes, metric)
    axes.set_xlabel("trial")
    legend_below(axes)
    return image(
        axes, f"The best score went from {significant(best[0])} to {significant(best[-1])}."
    )


def pareto(history: History, metric: str, front: Sequence[int]) -> Image:
    axes = new_axes(f"Validation {metric} against cost")
    seconds, scores = history.seconds, history.scores
    axes.scatter(seconds[history.complete], scores[history.complete], s=14, color="#aaaaaa")
    axes.step(seconds[front], scores[front], where="post", marker="o", ms=4, label="Pareto front")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    _mark_direction(axes, metric)
    axes.set_xlabel("seconds of training")
    legend_below(axes)
    named = (
        f"trial {history.numbers[i]} ({significant(scores[i])} in {significant(seconds[i], 2)} s)"
        for i in front
    )
    said = f"No cheaper trial is as good as {listing(named)}."
    return image(axes, said, said)


def bars(title: str, values: dict[str, float], what: str) -> Image:
    shown = dict(list(values.items())[:_MOST_BARS])
    axes = new_axes(title, width=4.0, height=0.25 * len(shown) + 0.6)
    labels = [f"{value:.0%}" for value in shown.values()]
    axes.bar_label(axes.barh(range(len(shown)), list(shown.values())), labels, padding=2)
    axes.set_yticks(range(len(shown)), list(map(shortened, shown)))
    axes.invert_yaxis()
    axes.set_xlim(left=0)
    axes.xaxis.set_visible(False)
    axes.spines["bottom"].set_visible(False)
    said = listing(map(" ".join, zip(shown, labels, strict=True)), _MOST_BARS)
    return image(axes, f"{said}.", _left_out(len(shown), len(values), what))


def overlap(comparison: Comparison, model: Model, features: Model, edges: Model) -> Image:
    solved, by_features, by_edges = (comparison.solved[each] for each in (model, features, edges))
    groups = {
        "both parts": by_features & by_edges,
        "features only": by_features & ~by_edges,
        "edges only": ~by_features & by_edges,
        "neither part": ~by_features & ~by_edges,
    }
    axes = new_axes(f"Test items that {shortened(model.name)} solves, by which part solves them")
    hits = [int((mask & solved).sum()) for mask in groups.values()]
    axes.barh(list(groups), hits, label="solved")
    misses = [int((mask & ~solved).sum()) for mask in groups.values()]
    axes.barh(list(groups), misses, left=hits, color="#cccccc", label="not solved")
    axes.invert_yaxis()
    axes.set_xlabel("test items")
    legend_below(axes)
    counts = (f"{name}: {a} of {a + b}" for name, a, b in zip(groups, hits, misses, strict=True))
    return image(axes, f"{'; '.join(counts)}.")


def heat_map(title: str, rows: Sequence[Row], down: str, across: str, value: str) -> Image:
    """Shares from 0 to 1. A cell is blank where nothing ran, and a dash where it is undefined."""
    every = [list(dict.fromkeys(str(row[key]) for row in rows)) for key in (down, across)]
    lines = every[0][:_MOST_CELLS]
    columns = lines if sorted(every[0]) == sorted(every[1]) else every[1][:_MOST_CELLS]
    cells = {(str(row[down]), str(row[across])): row[value] for row in rows}
    texts = {key: "-" if share is None else f"{share:.2f}" for key, share in cells.items()}
    shades = np.array([[cells.get((y, x)) for x in columns] for y in lines], float)
    axes = new_axes(title, max(0.55 * len(columns), 2.0) + 0.8, 0.3 * len(lines) + 0.5)
    grid(axes, shades, [[texts.get((y, x), "") for x in columns] for y in lines], lines, columns)
    note = _left_out(len(lines), len(every[0]), "rows") + _left_out(
        len(columns), len(every[1]), "columns"
    )
    defined = {key: share for key, share in cells.items() if share is not None}
    ends = [pick(defined, key=defined.__getitem__) for pick in (min, max) if defined]
    said = " to ".join(f"{texts[key]} ({', '.join(key)})" for key in ends)
    return image(
        axes,
        f"It runs from {said}." if said else "No share is defined.",
        note and f"{note}The exported tables have them all.",
    )
