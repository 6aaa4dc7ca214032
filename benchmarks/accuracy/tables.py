"""The tables of docs/results.md, from whatever has been measured."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from tasks import SUITE, TASKS

from gnnboost.data import METRICS

_RESAMPLES = 1000


@dataclass
class Measured:
    """One task's held-out labels and outputs by model, for each of its splits."""

    splits: list[dict[str, Any]]
    notes: dict[str, Any]

    def score(self, model: str, samples: list[Any] | None = None) -> float:
        metric, parts = METRICS[self.notes["metric"]], samples or [...] * len(self.splits)
        pairs = zip(self.splits, parts, strict=True)
        return float(np.mean([metric(each["labels"][at], each[model][at]) for each, at in pairs]))

    def error(self, score: float) -> float:
        return 1 - score if METRICS[self.notes["metric"]].maximise else score

    def ratio(self, model: str, other: str, samples: list[Any] | None = None) -> float:
        return self.error(self.score(model, samples)) / self.error(self.score(other, samples))

    def against(self, model: str, other: str) -> str:
        """The ratio of errors with its 95% interval, in bold if that leaves out 1."""
        random, sizes = np.random.default_rng(0), [len(each["labels"]) for each in self.splits]
        draws = ([random.integers(n, size=n) for n in sizes] for _ in range(_RESAMPLES))
        low, high = np.quantile([self.ratio(model, other, each) for each in draws], [0.025, 0.975])
        text = f"{self.ratio(model, other):.2f} ({low:.2f} to {high:.2f})"
        return text if low <= 1 <= high else f"**{text}**"


def measured(folder: Path, *parts: str) -> dict[str, Measured]:
    """The splits that all these parts have finished. A part's `model` takes the part's name."""
    found: dict[str, Measured] = {}
    for task in TASKS:
        for first in sorted(folder.glob(f"{parts[0]}-{task}-?.npz")):
            files = [folder / first.name.replace(parts[0], part, 1) for part in parts]
            if not all(map(Path.exists, files)):
                continue
            each = [dict(np.load(file)) for file in files]
            notes = [json.loads(str(arrays["notes"])) for arrays in each]
            assert len({note["split"] for note in notes}) == 1, f"{files} differ in their split"
            assert all(np.array_equal(arrays["labels"], each[0]["labels"]) for arrays in each)
            joined = {
                part if name == "model" else name: values
                for part, arrays in zip(parts, each, strict=True)
                for name, values in arrays.items()
            }
            found.setdefault(task, Measured([], notes[0])).splits.append(joined)
    return found


def _row(*cells: Any) -> str:
    return f"| {' | '.join(f'{c:.3f}' if isinstance(c, float) else str(c) for c in cells)} |"


def _header(*names: str) -> str:
    return f"\n{_row(*names)}\n|---|{'--:|' * (len(names) - 1)}"


def _means(found: dict[str, Measured], *pairs: tuple[str, str]) -> list[float]:
    return [geometric_mean(each.ratio(*pair) for each in found.values()) for pair in pairs]


def saved_models(folder: Path) -> Iterator[str]:
    if not (found := measured(folder, "new", "old", "kinds")):
        return
    pairs = ("new", "old"), ("new", "trees")
    yield _header(
        "Task",
        "Metric",
        "Splits",
        "Saved model",
        "0.2.1",
        "Trees",
        "Chemprop",
        "Error over 0.2.1's",
        "Error over trees'",
    )
    for task, each in found.items():
        scores = [*map(each.score, ("new", "old", "trees")), SUITE[task].chemprop or ""]
        yield _row(
            task,
            each.notes["metric"],
            len(each.splits),
            *scores,
            *(each.against(*p) for p in pairs),
        )
    others = {task: each for task, each in found.items() if not SUITE[task].transactions}
    yield _row("Geometric mean", *[""] * 6, *_means(found, *pairs))
    yield _row("... without transactions", *[""] * 6, *_means(others, *pairs))


def boosting(folder: Path) -> Iterator[str]:
    if not (found := measured(folder, "kinds")):
        return
    pairs = ("boosted", "independent"), ("boosted", "mean")
    yield _header(
        "Task",
        "Best kind",
        "Seconds",
        "Boosted",
        "Independent",
        "Mean",
        "Error over independent",
        "Error over mean",
    )
    for task, each in found.items():
        costs = f"{each.notes['cost']:.0f} / {each.notes['independent cost']:.0f}"
        scores = map(each.score, ("boosted", "independent", "mean"))
        yield _row(
            task, f"`{each.notes['best']}`", costs, *scores, *(each.against(*p) for p in pairs)
        )
    yield _row("Geometric mean", *[""] * 5, *_means(found, *pairs))


def refits(folder: Path) -> Iterator[str]:
    if found := measured(folder, "refit"):
        yield _header("Task", "Metric", "Before", "After", "Error after, over before")
    for task, each in found.items():
        scores = each.score("before"), each.score("after")
        yield _row(task, each.notes["metric"], *scores, each.against("after", "before"))


def policies(folder: Path) -> Iterator[str]:
    if not (found := measured(folder, "policies")):
        return
    pairs = ("tenth", "random"), ("half", "random from starts")
    yield _header("Task", "A tenth: validation", "Test", "Half: validation", "Test")
    rows = {
        task: [
            ratio
            for ours, theirs in pairs
            for ratio in (
                each.error(each.notes[ours]) / each.error(each.notes[theirs]),
                each.ratio(ours, theirs),
            )
        ]
        for task, each in found.items()
    }
    for task, row in rows.items():
        yield _row(task, *row)
    yield _row("Geometric mean", *map(geometric_mean, zip(*rows.values(), strict=True)))


TABLES = (saved_models, boosting, refits, policies)
