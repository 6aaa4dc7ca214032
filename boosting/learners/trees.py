"""Boosted trees on summaries of the graph. LightGBM is loaded when the first is fitted or opened.

Each forest is grown on one thread, and several side by side. So the result does not depend on the
number of cores, and LightGBM starts no OpenMP threads, which on macOS clash with torch's.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field

from ...data import InputError
from ...data.arrays import Array
from ...data.summaries import Summaries
from ..objective import Targets
from ..saving import Description
from .base import Tick, turn_of
from .summarised import SummaryLearner, SummarySettings
from .text_state import packed_text, unpacked_text

_QUIET = {"verbose": -1, "num_threads": 1}
_BINNING = _QUIET | {"max_bin": 127, "feature_pre_filter": False}
_PATIENCE = 1.5  # in trees, times the rate
_TREES_AN_EPOCH = 10


class TreeSettings(SummarySettings):
    tree_rate: float = Field(default=0.05, gt=0, le=1)
    tree_count: int = Field(default=2000, ge=1)
    tree_leaves: int = Field(default=31, ge=2, le=4096)
    tree_leaf_items: int = Field(default=10, ge=1)
    tree_columns: float = Field(default=0.3, gt=0, le=1)
    tree_l2: float = Field(default=1.0, ge=0)
    tree_random_cuts: bool = True


@dataclass(frozen=True, eq=False)
class Forests:
    """For each fold, LightGBM's forests: one for all classes, or one for each target or None."""

    folds: list[list[Any]]
    width: int

    def scores(self, rows: Array) -> Array:
        return np.asarray(np.mean([_scores(each, rows, self.width) for each in self.folds], axis=0))

    def state(self) -> dict[str, torch.Tensor]:
        texts = [[each and each.model_to_string() for each in fold] for fold in self.folds]
        return {"forests": torch.tensor(packed_text(json.dumps(texts)))}

    @classmethod
    def restored(cls, state: dict[str, torch.Tensor], description: Description) -> Self:
        library, texts = _lightgbm(), json.loads(unpacked_text(state["forests"].numpy()))
        try:
            folds = [[text and library.Booster(model_str=text) for text in f] for f in texts]
        except library.basic.LightGBMError as error:
            raise ValueError(error) from None
        return cls(folds, len(description.target.names))


class TreeLearner(SummaryLearner):
    name = "trees"
    Settings = TreeSettings
    Model = Forests

    def fit_table(
        self, table: Summaries, targets: Targets, folds: list[Array], random: Generator, tick: Tick
    ) -> tuple[Forests, Array]:
        """Each fold's forests stop by that fold and the validation items together."""
        train, width = targets.training.items, len(self.description.target.names)
        parameters = _parameters(self.Settings(**self.description.settings), targets.loss, width)
        grower, threads = _Grower(table.matrix, targets, parameters), torch.get_num_threads()
        turns = [turn_of(tick, n // threads, -(-len(folds) // threads)) for n in range(len(folds))]
        with ThreadPoolExecutor(threads) as pool:
            seeds = random.integers(2**31, size=len(folds))
            grown = list(pool.map(grower.forests, folds, seeds, turns))
        held_out = np.zeros((len(train), width), np.float32)
        for fold, forests in zip(folds, grown, strict=True):
            held_out[fold] = _scores(forests, table.matrix[train[fold]], width)
        return Forests(grown, width), held_out


class _Grower:
    """Holds the training items and then the validation items, binned once for all folds."""

    def __init__(self, matrix: Array, targets: Targets, parameters: dict[str, Any]) -> None:
        parts = targets.training, targets.validation
        items = np.concatenate([part.items for part in parts])
        self.labels = np.concatenate([part.labels for part in parts])
        self.weights = np.concatenate([part.weights for part in parts])
        self.offset = None if targets.offset is None else targets.offset[items]
        self.training = np.arange(len(items)) < len(targets.training.items)
        self.parameters = parameters
        self.binned = _lightgbm().Dataset(matrix[items], params=_BINNING).construct()

    def forests(self, fold: Array, seed: int, tick: Tick) -> list[Any]:
        fitted, offset = self.training.copy(), self.offset
        fitted[fold] = False
        if self.labels.ndim == 1:
            binary = offset is not None and offset.shape[1] == 2
            offset = offset[:, 1] - offset[:, 0] if offset is not None and binary else offset
            return [self._forest(self.labels, offset, fitted, seed, tick)]
        columns = self.labels.T
        offsets = [None] * len(columns) if offset is None else offset.T
        return [
            self._forest(labels, offsets[n], fitted, seed, turn_of(tick, n, len(columns)))
            for n, labels in enumerate(columns)
        ]

    def _forest(
        self, labels: Array, offset: Array | None, fitted: Array, seed: int, tick: Tick
    ) -> Any:
        library, known = _lightgbm(), ~np.isnan(labels)

        def part(chosen: Array) -> Any:
            rows = np.flatnonzero(chosen)
            data = self.binned.subset(rows).construct()
            data.set_field("weight", self.weights[rows]).set_label(labels[rows])
            return data if offset is None else data.set_init_score(offset[rows])

        def stop_on_time(progress: Any) -> None:
            if progress.iteration % _TREES_AN_EPOCH == 0 and tick() >= 1:
                raise library.callback.EarlyStopException(progress.iteration, [])

        if not (self.weights[fitted & known] > 0).any():
            return None
        watched = [part(known & ~fitted)] if (known & ~fitted).any() else []
        patience = round(_PATIENCE / self.parameters["learning_rate"]) if watched else 0
        parameters = self.parameters | {"seed": int(seed), "early_stopping_round": patience}
        return library.train(
            parameters, part(fitted & known), valid_sets=watched, callbacks=[stop_on_time]
        )


def _parameters(settings: Any, loss: str, width: int) -> dict[str, Any]:
    objectives: dict[str, dict[str, Any]] = {
        "classification": {"objective": "multiclass", "num_class": width, "max_delta_step": 3},
        "multitask": {"objective": "binary", "max_delta_step": 3},
        "rmse": {"objective": "l2"},
        "mae": {"objective": "huber", "alpha": 0.3, "metric": "l1"},
    }
    return {
        **_BINNING,
        **objectives["multitask" if loss == "classification" and width == 2 else loss],
        "learning_rate": settings.tree_rate,
        "num_iterations": settings.tree_count,
        "num_leaves": settings.tree_leaves,
        "min_data_in_leaf": settings.tree_leaf_items,
        "feature_fraction": settings.tree_columns,
        "lambda_l2": settings.tree_l2,
        "extra_trees": settings.tree_random_cuts,
        "force_col_wise": True,  # or LightGBM would choose by timing both ways
        "deterministic": True,
    }


def _scores(forests: list[Any], rows: Array, width: int) -> Array:
    blank = np.zeros(len(rows))
    raw = [f.predict(rows, raw_score=True, **_QUIET) if f and len(rows) else blank for f in forests]
    scores = np.column_stack(raw)
    if scores.shape[1] < width:  # two classes share a forest, or there are no rows
        scores = scores * np.linspace(-0.5, 0.5, width)
    return scores.astype(np.float32)


def _lightgbm() -> ModuleType:
    try:
        import lightgbm
    except OSError as error:
        advice = "It needs OpenMP: `brew install libomp` on macOS, or libgomp on Linux."
        raise InputError(f"LightGBM cannot be loaded. {advice} {error}") from None
    return lightgbm
