"""A table of SMILES as graphs with OGB's atom features, split by scaffold."""

import sys
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..dataset import Dataset
from ..errors import InputError, listing
from ..labels import Labels
from ..options import DataOptions
from ..readers.common import joined_graphs
from ..readers.ogb import atom_features
from ..splits import Split
from . import columns
from .table import SMILES_NAMES, Table, plain

_ID_NAMES = ("id", "mol_id", "molecule_id", "name")
_SCAFFOLD_SHARES = (0.8, 0.9)


def molecule_dataset(table: Table, options: DataOptions) -> Dataset:
    smiles = table.chosen(options.smiles, SMILES_NAMES, options)
    if smiles is None:
        raise InputError(
            f"{table.name} has no SMILES column (see --smiles), only {listing(table.columns)}. "
            "For a graph, name the folder that holds both its node table and its edge table."
        )
    name = table.chosen(options.id, _ID_NAMES, options)
    by_scaffold = options.split == "scaffold" and not table.find(["scaffold"])
    unsplit = options.model_copy(update={"split": None})
    split = columns.split_column(table, unsplit if by_scaffold else options)
    taken = [
        smiles,
        name,
        split,
        *(() if options.predicting else map(table.require, options.ignore)),
    ]
    label = [] if options.predicting else columns.label_columns(table, taken, options)
    labels = Labels.unknown(table.rows)
    notes: list[str] = []
    if label:
        labels, notes = columns.read_labels(table, label, options)
    used = {*taken, *label, *map(plain, options.label)}
    if unused := [n for n in table.columns if n not in used and n != "index"]:
        notes.append(f"columns left out, as only the atoms are features: {listing(unused)}")

    molecules = _parse(table.text(smiles).to_pylist())
    readable = np.array([molecule is not None for molecule in molecules], bool)
    if not readable.any():
        raise InputError(f"{table.name}: no row of {smiles} holds a molecule.")
    if not readable.all():
        places = [table.place(int(row)) for row in np.flatnonzero(~readable)[:100]]
        notes.append(f"unreadable SMILES left out ({(~readable).sum():,}): {listing(places, 100)}")
    rows = np.flatnonzero(readable)
    molecules = [molecules[row] for row in rows]
    atoms, bonds = zip(*map(_atoms_and_bonds, molecules), strict=True)
    edges, _ = joined_graphs(bonds, [len(each) for each in atoms])
    labels = replace(labels, values=labels.values[rows])

    splits: tuple[Split, ...] = ()
    if label and split and not by_scaffold:
        splits = (columns.read_split(table, split, rows),)
    elif label and (by_scaffold or not options.split):
        splits = (_scaffold_split(molecules, np.flatnonzero(labels.known)),)
    ids = table.filled_text(name) if name else table.text(smiles)
    binary = labels.task == "classification" and len(labels.names) == 2
    return Dataset(
        edges,
        atom_features(np.concatenate(atoms)),
        labels,
        "graph",
        splits,
        metric="roc-auc" if binary else "",
        ids=np.asarray(ids, object)[rows],
        notes=tuple(notes),
        options=columns.settled(options, {"smiles": smiles, "id": name, "label": tuple(label)}),
    )


def _parse(texts: list[str | None]) -> list[Any]:
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        return [Chem.MolFromSmiles(text) if text else None for text in texts]


def _atoms_and_bonds(molecule: Any) -> tuple[Array, Array]:
    # Without this, importing ogb asks the web for a newer version.
    sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
    from ogb.utils.features import atom_to_feature_vector
    from rdkit.Chem import GetAdjacencyMatrix

    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    codes = np.array([atom_to_feature_vector(atom) for atom in atoms])
    return codes, np.array(GetAdjacencyMatrix(molecule).nonzero())


def _scaffold_split(molecules: list[Any], items: Array) -> Split:
    """Molecules with one Murcko scaffold stay together; the commonest scaffolds train."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    groups = defaultdict(list)
    for item in items.tolist():
        groups[MurckoScaffoldSmiles(mol=molecules[item], includeChirality=True)].append(item)
    parts: tuple[list[int], ...] = ([], [], [])
    train_limit, validation_limit = (share * len(items) for share in _SCAFFOLD_SHARES)
    for group in sorted(groups.values(), key=lambda each: (len(each), each[0]), reverse=True):
        trained = len(parts[0]) + len(group)
        part = 0 if trained <= train_limit else 1 + (trained + len(parts[1]) > validation_limit)
        parts[part].extend(group)
    if not all(parts):
        raise InputError("there are too few scaffolds to split by. Pass --split 80/10/10.")
    return Split.of(*map(np.array, parts))
