"""A table of SMILES as graphs with OGB's atom and bond features, split by scaffold."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ..arrays import Array
from ..chemistry import (
    ATOM_COLUMNS,
    atom_codes,
    bond_rows,
    coded_features,
    parse_smiles,
    scaffolds_of,
)
from ..dataset import Dataset
from ..errors import InputError, listing
from ..groups import deal, group_codes, joined_groups
from ..labels import Labels
from ..options import DataOptions
from ..readers.common import bonds, joined_graphs
from ..spelling import plain
from ..splits import DEFAULT_SHARES, Split
from .features import FeatureColumns, described, require_named_columns
from .items import SplitColumns, with_rows
from .labels import label_columns, read_labels
from .table import SMILES_NAMES, Table

_ID_NAMES = ("id", "mol_id", "molecule_id", "name")
_SCAFFOLD_SHARES = (0.8, 0.9)


def molecule_dataset(whole: Table, options: DataOptions) -> Dataset:
    from rdkit.Chem import MolToSmiles

    smiles = whole.chosen(options.smiles, SMILES_NAMES, options)
    if smiles is None:
        raise InputError(
            f"{whole.name} has no SMILES column (see --smiles), only {listing(whole.columns)}. "
            "For a graph, name the folder that holds both its node table and its edge table."
        )
    require_named_columns([whole], options)
    name = whole.chosen(options.id, _ID_NAMES, options)
    molecules, rows, notes = _molecules(whole, smiles, options)
    table = whole if options.predicting else whole.take(rows)
    item_rows = rows if options.predicting else np.arange(len(rows))

    by_scaffold = options.split == "scaffold" and not table.find(["scaffold"])
    options = options.model_copy(update={"split": None}) if by_scaffold else options
    splitting = SplitColumns.of(table, options)
    taken = [smiles, name, *splitting.taken, *map(plain, options.ignore)]
    label = label_columns(table, [*taken, splitting.time], options)
    labels, label_notes = read_labels(table, label, options)

    atoms, links = list(map(atom_codes, molecules)), list(map(bond_rows, molecules))
    sizes = [len(each) for each in atoms]
    of_bonds = bonds(options, np.concatenate(links)[:, 2:])
    edges, _ = joined_graphs([each[:, :2].T for each in links], sizes, of_bonds)
    named = {*map(plain, (*options.numeric, *options.categorical))} if options.rules > 1 else set()
    if clashing := named & set(ATOM_COLUMNS):
        raise InputError(
            f"{table.name}: atoms have a feature named {min(clashing)}. Rename the column."
        )
    gathered = FeatureColumns(options)
    gathered.gather(table, np.repeat(item_rows, sizes), {*table.columns} - named | {*taken, *label})
    own = gathered.features(edges.nodes, [table])
    of_atoms = coded_features(ATOM_COLUMNS, np.concatenate(atoms)).categorical
    unused = [n for n in table.own_columns if n not in {*taken, *label, *named, splitting.time}]
    if unused and not options.predicting:
        notes.append(f"columns left out (--numeric or --categorical keeps one): {listing(unused)}")

    ids = pc.coalesce(whole.text(name), whole.text(smiles)) if name else whole.text(smiles)
    canonical = np.array(list(map(MolToSmiles, molecules)), object)
    binary = labels.task == "classification" and len(labels.names) == 2
    found = {"smiles": smiles, "id": name, "label": tuple(label)}
    dataset = Dataset(
        edges,
        replace(own, categorical=of_atoms + own.categorical),
        labels.take(item_rows),
        "graph",
        metric="roc-auc" if binary else "",
        ids=np.append(np.asarray(ids, object), "")[rows],
        notes=(*whole.notes, *label_notes, *notes, *gathered.notes),
        options=options.model_copy(
            update=found | described(gathered.found, whole, [name or smiles, *label], options)
        ),
        groups=None if options.predicting else group_codes(canonical),
        smiles=canonical,
    )
    dataset = splitting.applied(dataset, table, item_rows)
    if label and (by_scaffold or not (options.split or dataset.splits)):
        dataset = _split_by_scaffold(dataset, molecules)
    return with_rows(dataset, whole, ids, rows, gathered.notes)


def _molecules(
    table: Table, smiles: str, options: DataOptions
) -> tuple[list[Any], Array, list[str]]:
    """The molecules that RDKit can read, their rows, and a note on the others."""
    molecules, notes = parse_smiles(table.text(smiles).to_pylist()), list[str]()
    unreadable = np.array([molecule is None for molecule in molecules], bool)
    if options.predicting:
        table.keep_unreadable_rows()
        table.reject_any(table.text(smiles).is_null(), smiles, "is empty")
        table.reject_any(unreadable, smiles, "is not a molecule that RDKit can read")
        if unreadable.all():  # a dataset needs a graph, though no row gets its prediction
            return parse_smiles(["C"]), np.array([-1]), notes
    elif unreadable.all():
        raise InputError(f"{table.name}: no row of {smiles} holds a molecule.")
    elif unreadable.any():
        places = [table.place(int(row)) for row in np.flatnonzero(unreadable)[:100]]
        notes.append(f"unreadable SMILES left out ({unreadable.sum():,}): {listing(places, 100)}")
    return [each for each in molecules if each is not None], np.flatnonzero(~unreadable), notes


def _split_by_scaffold(dataset: Dataset, molecules: list[Any]) -> Dataset:
    """Molecules with one Murcko scaffold stay together; the commonest scaffolds train."""
    labels, options, notes = dataset.labels, dataset.options, dataset.notes
    assert dataset.groups is not None
    scaffolds = joined_groups([group_codes(scaffolds_of(molecules)), dataset.groups])
    assert scaffolds is not None
    items, groups = np.flatnonzero(labels.known), defaultdict(list)
    for item in items.tolist():
        groups[scaffolds[item]].append(item)
    parts: tuple[list[int], ...] = ([], [], [])
    train_limit, validation_limit = (share * len(items) for share in _SCAFFOLD_SHARES)
    for group in sorted(groups.values(), key=lambda each: (len(each), each[0]), reverse=True):
        trained = len(parts[0]) + len(group)
        part = 0 if trained <= train_limit else 1 + (trained + len(parts[1]) > validation_limit)
        parts[part].extend(group)
    split = Split.of(*(np.array(part, np.int64) for part in parts))
    if options.rules > 1 and _has_a_part_of_one_label(split, labels):
        shares, random = np.array(DEFAULT_SHARES["graph"]) / 100, np.random.default_rng(0)
        split = Split.of(*deal(items, labels, scaffolds, shares, random))
        notes += ("the rarest scaffolds cannot be scored alone, so scaffolds were dealt at random",)
    if not all(map(len, split.parts.values())):
        raise InputError("there are too few scaffolds to split by. Pass --split 80/10/10.")
    return replace(dataset, splits=(replace(split, drawn=True),), notes=notes)


def _has_a_part_of_one_label(split: Split, labels: Labels) -> bool:
    return any(len(np.unique(labels.values[part])) < 2 for part in split.parts.values())
