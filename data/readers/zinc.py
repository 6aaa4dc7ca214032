"""ZINC as Dwivedi et al. publish it: a pickle for each part, and index files for the subset."""

from pathlib import Path

import numpy as np

from ..dataset import Dataset
from ..features import Categories, Features
from ..labels import Labels
from ..options import DataOptions
from .common import bonds, consecutive_split, joined_graphs
from .pickles import read_pickle

PARTS = ("train", "val", "test")


def matches(path: Path) -> bool:
    return (path / "train.pickle").is_file()


def read(path: Path, options: DataOptions) -> Dataset:
    parts = []
    for part in PARTS:
        listed = read_pickle(path / f"{part}.pickle")
        if (index := path / f"{part}.index").exists():
            listed = [listed[int(i)] for i in index.read_text().replace(",", " ").split()]
        parts.append(listed)
    molecules = [molecule for part in parts for molecule in part]
    atoms = [np.asarray(molecule["atom_type"]) for molecule in molecules]
    matrices = [np.asarray(molecule["bond_type"]) for molecule in molecules]
    types = np.concatenate([matrix[matrix != 0] for matrix in matrices])[:, None]
    ends, sizes = [np.array(each.nonzero()) for each in matrices], [len(each) for each in atoms]
    edges, notes = joined_graphs(ends, sizes, bonds(options, types, ["bond_type"]))
    tokens = Categories.from_integers("atom_type", np.concatenate(atoms))
    targets = np.array([float(molecule["logP_SA_cycle_normalized"]) for molecule in molecules])
    return Dataset(
        edges,
        Features.of(edges.nodes, categorical=[tokens]),
        Labels.columns("regression", targets, ["constrained_solubility"]),
        "graph",
        splits=(consecutive_split([len(part) for part in parts]),),
        metric="mae",
        notes=tuple(notes),
    )
