"""What RDKit says about each molecule: its descriptors, and its Morgan substructures."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from ..chemistry import parse_smiles
from ..errors import InputError, listing
from .patterns import Occurrences

_RADIUS = 2
_MOST_FULLY_DESCRIBED = 8000
_LEFT_OUT = ("qed", "Ipc", "AvgIpc")  # slow, and the last two overflow on large molecules
_QUICK = (
    "MolWt", "MolLogP", "MolMR", "TPSA", "LabuteASA", "FractionCSP3", "HallKierAlpha", "Kappa1",
    "NumHAcceptors", "NumHDonors", "NumHeteroatoms", "NumRotatableBonds", "RingCount",
    "NumAromaticRings", "NumAromaticHeterocycles", "NumSaturatedRings", "NumAliphaticHeterocycles",
)  # fmt: skip
_LARGEST = 1e30


def affordable_descriptors(molecules: int) -> list[str]:
    from rdkit.Chem import Descriptors

    if molecules > _MOST_FULLY_DESCRIBED:
        return list(_QUICK)
    return [name for name, _ in Descriptors.descList if name not in _LEFT_OUT]


def describing_seconds(molecules: int) -> float:
    """Roughly, for drug-like ones."""
    return molecules * (7e-4 if molecules > _MOST_FULLY_DESCRIBED else 2.5e-3)


def describe(smiles: Array, names: Sequence[str]) -> tuple[Array, Occurrences]:
    """A row of descriptors for each molecule, with NaN where one is undefined, and its patterns."""
    from rdkit import rdBase
    from rdkit.Chem import Descriptors, rdFingerprintGenerator

    functions = dict(Descriptors.descList)
    if missing := [name for name in names if name not in functions]:
        raise InputError(f"The model needs a newer RDKit, with the descriptors {listing(missing)}.")
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=_RADIUS)
    values, found = np.full((len(smiles), len(names)), np.nan), [np.empty((0, 3), np.int64)]
    with rdBase.BlockLogs():
        for row, text in enumerate(smiles):
            if (molecule := parse_smiles([text])[0]) is None:
                continue
            for column, name in enumerate(names):
                try:
                    values[row, column] = functions[name](molecule)
                except (ArithmeticError, RuntimeError, ValueError):
                    continue  # partial charges, for one, are undefined for most metals
            counts = morgan.GetSparseCountFingerprint(molecule).GetNonzeroElements()
            found.append(np.array([(row, *each) for each in counts.items()]).reshape(-1, 3))
    values[~(np.abs(values) < _LARGEST)] = np.nan
    rows, hashes, counts = np.concatenate(found).astype(np.int64).T
    return values, Occurrences(np.repeat(rows, counts), np.repeat(hashes, counts))
