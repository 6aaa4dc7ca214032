"""Where one model is right and wrong on the test items, in the figures that suit its task."""

from dataclasses import dataclass, field

import numpy as np

from ..data.arrays import Array
from ..data.digits import significant
from ..data.thresholds import hits_by_threshold
from .charts import Image, grid, image, legend_below, new_axes, shortened
from .findings import Row
from .results import Comparison, Model

_MOST_CLASSES, _MOST_TARGETS, _MOST_POINTS, _BINS = 20, 9, 1500, 10
_FEWEST_IN_A_BIN = 10


@dataclass(frozen=True)
class Diagnostics:
    images: list[Image]
    questions: list[Row] = field(default_factory=list)  # a row for each yes-or-no question


def diagnose(comparison: Comparison, model: Model) -> Diagnostics:
    """Of the model's first seed, which is the one that is saved."""
    items, truth, outputs = comparison.items, comparison.labels, model.outputs[0]
    names, scorer = items.summary["label_names"], items.scorer
    if items.summary["task"] == "regression":
        shown = range(min(len(names), _MOST_TARGETS))
        note = f"Only {len(shown)} of {len(names)} targets are shown." * (len(shown) < len(names))
        return Diagnostics(
            [_against_true(names[i], truth[:, i], outputs[:, i], note) for i in shown]
        )
    thresholds = model.thresholds(model.runs[0], items)
    said = scorer.answers(truth, outputs, thresholds)
    if truth.ndim == 2:
        columns = zip(names, truth.T, said.T, thresholds or [0.5] * len(names), strict=True)
        known = ~np.isnan(truth)
        calibration = _calibration(truth[known], outputs[known], "a yes, over all tasks")
        return Diagnostics([calibration], [_question(*column) for column in columns])
    confusion = _confusion(names, truth, said)
    if outputs.shape[1] > 2:
        calibration = _calibration(said == truth, outputs.max(axis=1), "the predicted class")
        return Diagnostics([confusion, calibration])
    name, threshold = names[positive := scorer.positive], [*thresholds, 0.5][0]
    wanted, chances = truth == positive, outputs[:, positive]
    curves = _by_threshold(wanted, chances, threshold), _calibration(wanted, chances, name)
    return Diagnostics([confusion, *curves], [_question(name, wanted, said == positive, threshold)])


def _question(name: object, truth: Array, said: Array, threshold: float) -> Row:
    known = ~np.isnan(truth)
    hits, positives, flagged = (int(each[known].sum()) for each in (truth * said, truth, said))
    return {
        "name": str(name),
        "items": int(known.sum()),
        "positives": positives,
        "threshold": threshold,
        "precision": hits / flagged if flagged else None,
        "recall": hits / positives if positives else None,
    }


def _confusion(names: list[object], truth: Array, said: Array) -> Image:
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (truth, said), 1)
    sizes = counts.sum(axis=1)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    cells, labels = counts[np.ix_(shown, shown)], [names[index] for index in shown]
    side = max(0.42 * len(shown), 2.2)
    axes = new_axes("Confusion matrix", side, 0.8 * side)
    shares = cells / np.maximum(sizes[shown, None], 1)
    grid(axes, shares, cells.astype(str), labels, labels)
    axes.set(xlabel="predicted", ylabel="true")
    wrong = counts - np.diag(np.diag(counts))
    true, taken = np.unravel_index(wrong.argmax(), wrong.shape)
    text = f"{np.trace(counts):,} of {len(truth):,} test items are right."
    if wrong.any():
        text += f" The commonest error takes {names[true]} for {names[taken]}, {wrong.max()} times."
    note = f"Only the {len(shown)} commonest of {len(names)} classes are shown."
    return image(axes, text, note * (len(shown) < len(names)))


def _by_threshold(truth: Array, chances: Array, threshold: float) -> Image:
    levels, hits, false = hits_by_threshold(truth, chances)
    kept = np.unique(np.searchsorted(-levels, -np.linspace(0, 1, 201)).clip(max=len(levels) - 1))
    axes = new_axes("Precision and recall by threshold", 3.6)
    axes.plot(levels[kept], (hits / (hits + false))[kept], label="precision")
    axes.plot(levels[kept], hits[kept] / max(hits[-1], 1), ls="--", label="recall")
    axes.axvline(threshold, color="black", lw=1, ls=":", label="threshold")
    axes.set(xlim=(0, 1), ylim=(0, 1.03), xlabel="probability above which the answer is yes")
    legend_below(axes)
    return image(
        axes, f"The model's threshold is {significant(threshold, 2)}; the table has both there."
    )


def _calibration(happened: Array, chances: Array, name: object) -> Image:
    bins = np.minimum((chances * _BINS).astype(int), _BINS - 1)
    # A bin of a few items would show only noise, so it joins the next one.
    merged, held = np.zeros(_BINS, int), 0
    for index, count in enumerate(np.bincount(bins, minlength=_BINS)[:-1].tolist()):
        full = (held := held + count) >= _FEWEST_IN_A_BIN
        merged[index + 1], held = merged[index] + full, held * (not full)
    counts = np.bincount(bins := merged[bins])
    said, true = (
        np.bincount(bins, each)[counts > 0] / counts[counts > 0] for each in (chances, happened)
    )
    counts = counts[counts > 0]
    axes = new_axes("Calibration", 3.2)
    axes.plot([0, 1], [0, 1], color="#aaaaaa", lw=1)
    axes.plot(said, true)
    axes.scatter(said, true, s=8 + 90 * np.sqrt(counts / counts.max()), clip_on=False)
    axes.set(xlabel=f"probability given to {shortened(name)}", ylabel="share that was so")
    gap = np.average(np.abs(said - true), weights=counts)
    return image(axes, f"Probabilities are {gap:.1%} from the true shares on average.")


def _against_true(name: object, truth: Array, outputs: Array, note: str) -> Image:
    truth, outputs = truth[known := ~np.isnan(truth)], outputs[known]
    axes = new_axes(f"Predicted against true: {shortened(name)}", 3.4, 3.2)
    if not len(truth):
        return image(axes, "No test item has this target.", "No test item has this target.")
    step = -(-len(truth) // _MOST_POINTS)
    axes.scatter(truth[::step], outputs[::step], s=9, alpha=0.5, linewidths=0)
    ends = min(truth.min(), outputs.min()), max(truth.max(), outputs.max())
    axes.plot(ends, ends, color="#777777", lw=1)
    axes.set(xlabel="true", ylabel="predicted")
    error, spread = np.sqrt(np.mean((truth - outputs) ** 2)), truth.std()
    text = f"The RMSE is {significant(error)}, against an s.d. of {significant(spread)}."
    sampled = f"One in {step} of {len(truth):,} items is drawn." * (step > 1)
    return image(axes, text, " ".join(filter(None, [text, sampled, note])))
