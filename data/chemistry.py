"""Molecules: OGB's codes for atoms and bonds, what those codes mean, and scaffolds."""

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np

from .arrays import Array
from .features import Categories, Features

# Each column's name, and OGB's for the list that its codes point into.
_ATOM_LISTS = {
    "element": "atomic_num", "chirality": "chirality", "degree": "degree",
    "charge": "formal_charge", "hydrogens": "numH", "radicals": "number_radical_e",
    "hybridisation": "hybridization", "aromatic": "is_aromatic", "in_ring": "is_in_ring",
}  # fmt: skip
_BOND_LISTS = {"bond": "bond_type", "bond_stereo": "bond_stereo", "conjugated": "is_conjugated"}
ATOM_COLUMNS, BOND_COLUMNS = tuple(_ATOM_LISTS), tuple(_BOND_LISTS)
_ATOM_CODE_COUNTS = (119, 9, 12, 12, 10, 6, 8, 2, 2)  # the larger of OGB's and PyG's


def parse_smiles(texts: Iterable[str | None]) -> list[Any]:
    """A molecule for each text, or None where RDKit finds none."""
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        return [Chem.MolFromSmiles(text) if text else None for text in texts]


def atom_codes(molecule: Any) -> Array:
    atoms = map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    return np.array(list(map(_ogb_features().atom_to_feature_vector, atoms)))


def bond_rows(molecule: Any) -> Array:
    """A row for each bond: its two atoms, and then its codes."""
    codes = _ogb_features().bond_to_feature_vector
    bonds = map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    rows = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), *codes(bond)) for bond in bonds]
    return np.array(rows, np.int32).reshape(-1, 2 + len(BOND_COLUMNS))


def coded_features(names: Iterable[str], codes: Array) -> Features:
    columns = zip(names, codes.T, strict=True)
    return Features.of(len(codes), categorical=[Categories.from_integers(*c) for c in columns])


def are_atom_codes(values: Array) -> bool:
    return values.shape[1] == len(ATOM_COLUMNS) and bool(
        ((values >= 0) & (values < _ATOM_CODE_COUNTS)).all()
    )


def in_words(column: str, value: str) -> str:
    """What a value of an atom's or bond's column means, such as sodium for element 10."""
    listed = (_ATOM_LISTS | _BOND_LISTS)[column]
    meanings = _ogb_features().allowable_features[f"possible_{listed}_list"]
    meaning = meanings[min(int(value), len(meanings) - 1)]
    if column != "element" or meaning == "misc":
        return str(meaning).replace("misc", "other")
    from rdkit.Chem import GetPeriodicTable

    elements = GetPeriodicTable()
    return f"{elements.GetElementName(meaning).lower()} ({elements.GetElementSymbol(meaning)})"


def scaffolds_of(molecules: Iterable[Any]) -> list[str]:
    """Each molecule's Murcko scaffold, which is empty where it has no ring."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    return [
        MurckoScaffoldSmiles(mol=molecule, includeChirality=True) if molecule else ""
        for molecule in molecules
    ]


def _ogb_features() -> ModuleType:
    # Without this, importing ogb asks the web for a newer version.
    sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
    from ogb.utils import features

    module: ModuleType = features
    return module
