"""A Gaussian process's mean on summaries of the graph: smooth, where trees are made of steps."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.random import Generator
from pydantic import Field
from torch import Tensor

from ...data.arrays import Array
from ...data.summaries import Summaries
from ..calibration import best_factors, residuals
from ..objective import Targets
from ..saving import Description
from .base import Tick, turn_of
from .similarity import Similarity, SimilaritySettings, learn_similarity
from .summarised import SummaryLearner, SummarySettings

_ROWS_AT_ONCE = 4096
_MOST_PRODUCTS = 3e10  # in setting up the equations, which limits the landmarks
_FEWEST_LANDMARKS = 128
_JITTER = 1e-4


class KernelSettings(SummarySettings, SimilaritySettings):
    kernel_landmarks: int = Field(default=2000, ge=1, le=10_000)
    kernel_ridge: float = Field(default=1.0, gt=0)


@dataclass(frozen=True, eq=False)
class Expansion:
    """An intercept, plus a weighted sum of the similarities to some training items."""

    similarity: Similarity
    landmarks: Tensor
    weights: Tensor
    intercepts: Tensor

    def similarities(self, rows: Array) -> Iterator[Tensor]:
        landmarks = self.landmarks.float()
        for start in range(0, max(len(rows), 1), _ROWS_AT_ONCE):
            some = self.similarity.scaled(rows[start : start + _ROWS_AT_ONCE])
            yield self.similarity(some, landmarks).double()

    def scores(self, rows: Array) -> Array:
        sums = torch.cat([each @ self.weights for each in self.similarities(rows)])
        return (sums + self.intercepts).float().numpy()

    def state(self) -> dict[str, Tensor]:
        # Counts of substructures are mostly 0.
        packed = np.frombuffer(zlib.compress(self.landmarks.numpy().tobytes(), 1), np.uint8)
        own = {
            "landmarks": torch.tensor(packed),
            "weights": self.weights,
            "intercepts": self.intercepts,
        }
        return {
            name: each.contiguous().clone() for name, each in (own | vars(self.similarity)).items()
        }

    @classmethod
    def restored(cls, state: dict[str, Tensor], description: Description) -> Self:
        tensors = dict(state)
        packed, weights, intercepts = map(tensors.pop, ("landmarks", "weights", "intercepts"))
        landmarks = np.frombuffer(zlib.decompress(packed.numpy().tobytes()), np.float16)
        rows = torch.tensor(landmarks.reshape(len(weights), -1))
        return cls(Similarity(**tensors), rows, weights, intercepts)


class KernelLearner(SummaryLearner):
    """Ridge regression on the loss's negative gradient, by Nyström's method where items are many.

    Its step is then as long as the held-out scores bear.
    """

    name = "kernel"
    Settings = KernelSettings
    Model = Expansion

    def fit_table(
        self, table: Summaries, targets: Targets, folds: list[Array], random: Generator, tick: Tick
    ) -> tuple[Expansion, Array]:
        settings, task = KernelSettings(**self.description.settings), self.description.target.task
        training, width = targets.training, len(self.description.target.names)
        rows, weights = table.matrix[training.items], training.weights
        intercepts = _intercepts(targets, width) * (targets.offset is None and task != "regression")
        base = np.zeros((len(rows), width)) + intercepts
        base += 0 if targets.offset is None else targets.offset[training.items]
        wanted = residuals(base, training.labels, task)
        similarity, noise = learn_similarity(
            rows, table.blocks, wanted, settings, random, turn_of(tick, 0, 2)
        )
        work = len(rows) * np.unique(np.isnan(wanted), axis=1).shape[1]
        affordable = max(int((_MOST_PRODUCTS / work) ** 0.5), _FEWEST_LANDMARKS)
        most = min(settings.kernel_landmarks, affordable)
        landmarks = similarity.scaled(rows[random.permutation(len(rows))[:most]]).half()
        model = Expansion(similarity, landmarks, torch.empty(0), torch.tensor(intercepts))
        gram = similarity(landmarks.double(), landmarks.double())
        root = torch.linalg.cholesky(gram + _JITTER * gram.diag().mean() * torch.eye(len(gram)))
        features = torch.cat(
            [
                torch.linalg.solve_triangular(root.T, each, upper=True, left=False).float()
                for each in model.similarities(rows)
            ]
        )
        # What the landmarks cannot express of an item counts as further noise on it.
        noises = noise * settings.kernel_ridge + (1 - features.square().sum(1)).clamp(min=0).numpy()
        solution, held_out = _ridge(features, wanted, weights / noises, folds, tick)
        (step,) = best_factors([held_out], training.labels, task, base, weights)
        solution = step * torch.linalg.solve_triangular(root.T, solution, upper=True)
        return replace(model, weights=solution), step * held_out + intercepts


def _intercepts(targets: Targets, width: int) -> Array:
    """The logits of the training labels' shares."""
    labels, weights = targets.training.labels, targets.training.weights
    if labels.ndim == 1:
        return np.log((np.bincount(labels, weights, width) + 1) / (len(labels) + width))
    return np.asarray(np.log((weights @ (labels == 1) + 1) / (weights @ (labels == 0) + 1)), float)


def _ridge(
    features: Tensor, wanted: Array, weights: Array, folds: list[Array], tick: Tick
) -> tuple[Tensor, Array]:
    """The coefficients from all items, and each fold's fit from the other folds."""
    known = ~np.isnan(wanted)
    solution = torch.zeros(features.shape[1], wanted.shape[1], dtype=torch.float64)
    held_out = np.zeros_like(wanted)
    # Targets that are known for the same items share their equations.
    for pattern in np.unique(known, axis=1).T:
        tick()
        columns = np.flatnonzero((known == pattern[:, None]).all(axis=0))
        roots = torch.tensor(np.sqrt(weights * pattern))[:, None].double()
        goals = torch.tensor(np.nan_to_num(wanted[:, columns])) * roots

        def sums(items: Array, roots: Tensor = roots, goals: Tensor = goals) -> Tensor:
            rooted = features[items].double() * roots[items]
            return rooted.T @ torch.cat([rooted, goals[items]], 1)

        parts = [sums(fold[pattern[fold]]) for fold in folds]
        total = sum(parts, sums(np.delete(np.arange(len(wanted)), np.concatenate(folds))))
        total.diagonal().add_(1)
        solution[:, columns.tolist()] = _solved(total)
        for fold, own in zip(folds, parts, strict=True):
            fitted = features[fold].double() @ _solved(total - own)
            held_out[np.ix_(fold, columns)] = fitted.numpy()
    return solution, held_out


def _solved(equations: Tensor) -> Tensor:
    """Their right-hand sides stand beside the square matrix."""
    size = len(equations)
    return torch.cholesky_solve(equations[:, size:], torch.linalg.cholesky(equations[:, :size]))
