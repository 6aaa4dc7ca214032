"""Binary features as a JSON map from each node's id to the numbers of those that it has."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..arrays import offsets_of
from ..dataset import Dataset
from ..errors import InputError, listing
from ..features import Features
from ..limits import MOST_INDICES, read_unpacked
from ..options import Column
from ..spelling import find_spellings
from .formats import is_hidden, suffix_of


def with_indexed_features(
    dataset: Dataset, folder: Path, stored: tuple[Column, ...]
) -> tuple[Dataset, set[Path]]:
    """The dataset with the folder's map, if it has one, and the file that was read."""
    options = dataset.options
    known = next((column for column in stored if column.kind == "indices"), None)
    if options.rules == 1 or dataset.level != "node" or (options.predicting and not known):
        return dataset, set()
    files = (file for file in sorted(folder.iterdir()) if suffix_of(file) == ".json")
    maps = {file: found for file in files if not is_hidden(file) and (found := _read_map(file))}
    if len(maps) > 1 or (known and not maps):
        names = listing(file.name for file in maps) or "none"
        raise InputError(f"one JSON map from ids to feature indices is needed; here are {names}.")
    if not maps:
        return dataset, set()
    ((file, lists),) = maps.items()
    nodes, notes = find_spellings(lists, dataset.item_ids.tolist()), []
    if (nodes < 0).mean() > 0.5 and not options.predicting:
        raise InputError(f"{file.name}: most of its keys are not in the {options.id} column.")
    counts = [len(each) for each in lists.values()]
    indices = np.fromiter(
        (i for each in lists.values() for i in each), np.int64, offsets_of(counts)[-1]
    )
    rows = np.repeat(nodes, counts)
    width = known.width if known else int(indices.max()) + 1
    if (indices >= width).any():
        notes.append(f"{file.name}: features that training did not have are left out")
    if lacking := dataset.items - (nodes >= 0).sum():
        notes.append(f"nodes that {file.name} lacks, and so have none of its features: {lacking:,}")
    kept = (rows >= 0) & (indices < width)
    entries = np.ones(kept.sum(), bool), (rows[kept], indices[kept])
    words, own = sp.coo_array(entries, shape=(dataset.items, width)).tocsr(), dataset.features
    numeric = sp.hstack([sp.csr_array(own.numeric), words], format="csr", dtype=np.float32)
    columns = (
        *(c for c in options.columns if c is not known),
        Column(name=file.name, kind="indices", width=width),
    )
    return replace(
        dataset,
        rows=dataset.rows and replace(dataset.rows, notes=(*dataset.rows.notes, *notes)),
        features=Features.of(dataset.items, numeric, own.names, own.categorical),
        notes=(*dataset.notes, *notes),
        options=options.model_copy(update={"columns": columns}),
    ), {file}


def _read_map(file: Path) -> dict[str, list[int]] | None:
    """The file's map, or None if it is JSON of another shape."""
    try:
        content = json.loads(read_unpacked(file))
    except ValueError as error:
        raise InputError(f"{file.name} is not JSON: {error}.") from None
    if not (isinstance(content, dict) and all(isinstance(v, list) for v in content.values())):
        return None
    for key, indices in content.items():
        if not all(type(index) is int and 0 <= index < MOST_INDICES for index in indices):
            raise InputError(f"{file.name}: the list for '{key}' holds more than feature indices.")
    return content if any(content.values()) else None
