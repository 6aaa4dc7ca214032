"""Folds for cross-validation. Each function gives the dataset with its folds as its `splits`."""

from dataclasses import replace

from .dataset import Dataset
from .splits import cross_validation_folds, validation_folds


def training_folds(dataset: Dataset, count: int, seed: int) -> Dataset:
    folds = cross_validation_folds(dataset.split, dataset.labels, count, seed)
    return replace(dataset, splits=tuple(dataset.with_split(fold).split for fold in folds))


def search_folds(dataset: Dataset, count: int, seed: int) -> Dataset:
    folds = validation_folds(dataset.split, dataset.labels, count, seed)
    return replace(dataset, splits=tuple(dataset.with_split(fold).split for fold in folds))
