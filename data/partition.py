"""Gives a dataset that has been read its split, and settles what follows from that."""

from dataclasses import replace

import numpy as np

from .dataset import Dataset
from .errors import InputError, listing
from .leaks import leak_notes
from .splits import ALL, DEFAULT_SHARES, Split, choose_split

_FEWEST_TO_SPLIT = 5


def partitioned(dataset: Dataset) -> Dataset:
    """The dataset with the split that its options ask for, or with `all` its own."""
    options, labels = dataset.options, dataset.labels
    if not (options.split or dataset.splits) and 0 < labels.known.sum() < _FEWEST_TO_SPLIT:
        return _noting(dataset, ["there are too few labelled items to split, and so to train on"])
    usual = "0" if dataset.splits else "/".join(map(str, DEFAULT_SHARES[dataset.level]))
    if options.split == ALL and (not dataset.splits or dataset.splits[0].drawn):
        raise InputError("--split all needs data with splits of its own. Use --folds instead.")
    others = dataset.splits[1:] if options.split == ALL else ()
    recipe = "0" if options.split == ALL else options.split or usual
    groups = dataset.groups if options.rules > 1 else None
    split = choose_split(recipe, dataset.splits, labels, options.split_seed, groups)
    split = split.labelled(labels)
    chosen, notes = options.positive, list[str]()
    if options.rules == 1 and labels.task == "classification" and len(labels.names) == 2:
        chosen = chosen or str(labels.names[1])
    elif options.rules > 1 and labels.task == "classification":
        dataset, notes = _with_learnable_classes(dataset, split)
    # The recipe is spent: loading the result again must keep its split.
    dataset = replace(
        dataset,
        labels=dataset.labels.with_positive(chosen, split.train),
        options=options.model_copy(update={"split": None}),
    ).with_split(split)
    if options.rules > 1:
        notes += _notes_on_parts(dataset) + leak_notes(dataset)
    if others:
        splits = (*dataset.splits, *(dataset.with_split(each).split for each in others))
        dataset = replace(dataset, splits=splits)
    return _noting(dataset, notes)


def _noting(dataset: Dataset, notes: list[str]) -> Dataset:
    if not notes:
        return dataset
    return replace(dataset, notes=tuple(dict.fromkeys([*dataset.notes, *notes])))


def _with_learnable_classes(dataset: Dataset, split: Split) -> tuple[Dataset, list[str]]:
    """A class of the test part alone gets no output, or test labels would shape the model."""
    labels = dataset.labels
    trained, validated = (set(np.unique(labels.values[p])) for p in (split.train, split.validation))
    untrained = [name for code, name in enumerate(labels.names) if code not in trained]
    seen = [name for code, name in enumerate(labels.names) if code in trained | validated]
    if len(seen) < len(labels.names) or labels.only_tested:
        dataset = replace(dataset, labels=labels.in_order(seen))
    note = f"classes that no training item has, so that no model learns them: {listing(untrained)}"
    return dataset, [note] if untrained else []


def _notes_on_parts(dataset: Dataset) -> list[str]:
    split, labels, notes = dataset.split, dataset.labels, []
    for part in ("validation", "test") if labels.task == "classification" else ():
        classes = labels.values[split.parts[part]]
        if np.ptp(classes) == 0:
            finding = f"the {part} part holds only the class {labels.names[classes[0]]}"
            if len(classes) >= _FEWEST_TO_SPLIT:
                raise InputError(
                    f"{finding}, so its score would mean nothing. Choose another --split."
                )
            notes.append(f"{finding}, so its score means little")
    groups = dataset.groups
    if groups is not None and (shared := np.isin(groups[split.test], groups[split.train]).sum()):
        notes.append(
            "test items with a copy, or another of their group, in training, which flatters "
            f"the score: {shared:,}"
        )
    return notes
