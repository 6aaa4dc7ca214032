"""How a saved model's score falls as edges are removed at test time."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean, pstdev
from typing import Any

from ..boosting import Ensemble
from ..boosting.training.edge_dropout import cut_edges
from ..data import Dataset, InputError, load
from ..data.options import OF_ONE_FILE
from ..store.folder import BEFORE_REFIT


def sweep(
    model: str | os.PathLike[str],
    data: Any,
    *,
    shares: Sequence[float] = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1),
    repeats: int = 3,
    device: str = "auto",
    **reading: Any,
) -> dict[str, Any]:
    """The test score with each share of every graph's edges cut, over `repeats` random cuts.

    On the data that a model was refitted to, this scores the model as it was before the refit.
    """
    if repeats < 1 or not all(0 <= share <= 1 for share in shares):
        raise InputError("Shares must be from 0 to 1, and repeats at least 1.")
    ensemble = Ensemble.load(model, device=device)
    description = ensemble.description
    saved = description.reading.model_dump(exclude={"columns", *OF_ONE_FILE})
    options = (
        reading if isinstance(data, Dataset) else saved | {"metric": description.metric} | reading
    )
    dataset = load(data, **options)
    if description.refitted and dataset.fingerprint == description.data:  # so it knows the answers
        places = [folder / BEFORE_REFIT for folder in (Path(model), Path(model).resolve().parent)]
        ensemble = Ensemble.load(next(filter(Path.is_dir, places), model), device=device)
    ensemble.score(dataset)  # refuses another split, which is not recognised once edges are cut
    points = [
        {"removed": float(share), "test": mean(scores), "test_std": pstdev(scores)}
        for share in shares
        for scores in [scores_without_edges(ensemble, dataset, share, repeats)]
    ]
    return {"metric": dataset.metric, "points": points}


def scores_without_edges(
    ensemble: Ensemble, dataset: Dataset, share: float, repeats: int = 1
) -> list[float]:
    """The test score after each of some random cuts, which are the same for every model."""
    cuts = (
        cut_edges(dataset.edges, share, seed) for seed in range(repeats if 0 < share < 1 else 1)
    )
    return [ensemble.score(replace(dataset, edges=edges)) for edges in cuts]
