"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..data.digits import significant
from ..data.files import write_csv
from .findings import Row
from .results import Comparison

_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}",
}  # fmt: skip


def cell(value: Any) -> str:
    if value is None:
        return "undefined"
    return significant(value) if isinstance(value, float) else str(value)


def export(tables: dict[str, list[Row]], comparisons: list[Comparison], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        if rows:
            columns = {key: [row[key] for row in rows] for key in rows[0]}
            if "class" in columns:  # one dataset may name its classes, and another number them
                columns["class"] = list(map(str, columns["class"]))
            write_csv(columns, folder / f"{name}.csv")
            grid = [list(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
            (folder / f"{name}.md").write_text(_markdown(grid), encoding="utf-8")
            (folder / f"{name}.tex").write_text(_latex(grid), encoding="utf-8")
    for comparison in comparisons:
        name = re.sub(r"[^\w.-]", "_", comparison.name)
        write_csv(_item_records(comparison), folder / f"items-{name}.csv")


def _item_records(comparison: Comparison) -> dict[str, Any]:
    items, tested = comparison.items, comparison.models[0].tested
    columns = {"id": items.ids[tested], "size": items.sizes[tested]}
    if not comparison.classified:
        for model in comparison.models:
            errors = np.abs(model.outputs - comparison.labels)
            columns[f"{model.name} error"] = np.nanmean(errors, axis=(0, 2))
        return columns
    columns["label"] = np.array(items.summary["label_names"], object)[comparison.labels]
    for model in comparison.models:
        columns[f"{model.name} correct"] = comparison.correct_counts(model)
        if model in comparison.solved:
            columns[f"{model.name} solved"] = comparison.solved[model]
    return columns


def _markdown(grid: list[list[str]]) -> str:
    def text(value: str) -> str:
        return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", " ".join(value.split()))

    lines = [f"| {' | '.join(map(text, row))} |\n" for row in grid]
    return "".join([lines[0], "|" + "---|" * len(grid[0]) + "\n", *lines[1:]])


def _latex(grid: list[list[str]]) -> str:
    def text(value: str) -> str:
        special = r"[\\~^<>|\[&%$#_{}]"
        return re.sub(special, lambda m: _LATEX.get(m[0], f"\\{m[0]}"), " ".join(value.split()))

    lines = [f"{' & '.join(map(text, row))} \\\\" for row in grid]
    opening = f"\\begin{{tabular}}{{{'l' * len(grid[0])}}}"
    rule = "\\hline"
    return "\n".join([opening, rule, lines[0], rule, *lines[1:], rule, "\\end{tabular}\n"])
