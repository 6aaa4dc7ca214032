"""What a saved model relies on, overall or for some items."""

import os
from collections.abc import Sequence
from typing import Any, Unpack

from ..boosting import Ensemble, reliance
from ..data import InputError
from ..data.errors import listing
from ..data.loading import Source
from ..data.options import Reading
from ..data.spelling import find_spellings


def explain(
    model: str | os.PathLike[str],
    data: Source,
    ids: str | Sequence[str | int] = (),
    *,
    device: str = "auto",
    **layout: Unpack[Reading],
) -> dict[str, Any]:
    """Rank the feature and edge columns by how the model's outputs move when each is shuffled.

    Args:
        model: A saved model's folder, or the output folder of a `search` or `train`.
        data: Anything that `predict` reads.
        ids: Items to explain one by one, in place of the overall ranking.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        **layout: Where things are, as for `predict`.

    Returns:
        Without `ids`, `columns` has each column's mean `change` and its `share` of all changes.
        With them, `items` has each one's `output` and its `value`, and in `columns` the `effect`
        of each on that value. `notes` names what in the data is unlike the training data.

    Raises:
        InputError: The model or the data cannot be read, or an id is not in the data.

    Example:
        >>> explain("runs/bank", "bank")["columns"][0]  # doctest: +SKIP
        {'column': 'amount', 'of': 'edges', 'change': 0.06, 'share': 0.85}
    """
    ensemble = Ensemble.load(model, device=device)
    dataset = ensemble.read(data, **layout)
    notes = {"notes": ensemble.doubts(dataset)}
    wanted = list(dict.fromkeys(map(str, [ids] if isinstance(ids, str) else ids)))
    if not wanted:
        return {"columns": reliance.overall(ensemble, dataset), **notes}
    items = find_spellings(wanted, dataset.item_ids.tolist())
    if rows := dataset.rows:
        items[[each in rows.ids[rows.unreadable] for each in wanted]] = -1
    if missing := [name for name, item in zip(wanted, items, strict=True) if item < 0]:
        raise InputError(f"{dataset.name} has no readable item with the id {listing(missing)}.")
    return {"items": reliance.for_items(ensemble, dataset, items), **notes}
