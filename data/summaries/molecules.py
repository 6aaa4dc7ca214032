"""What RDKit says about each molecule: its descriptors, and its Morgan substructures."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError, listing
from .patterns import Occurrences

_RADIUS = 2
_LEFT_OUT = ("qed", "Ipc", "AvgIpc")  # slow, and the last two overflow on large molecules
_INSTANT = (
    "MolWt", "TPSA", "LabuteASA", "FractionCSP3", "HallKierAlpha", "Kappa1", "NOCount",
    "NHOHCount", "NumHeteroatoms", "RingCount", "NumAromaticRings", "NumAromaticHeterocycles",
    "NumSaturatedRings", "NumAliphaticHeterocycles",
)  # fmt: skip
# These match substructures, which takes twice as long as all the rest.
_QUICK = (*_INSTANT, "MolLogP", "MolMR", "NumHAcceptors", "NumHDonors", "NumRotatableBonds")
_MOST_FULLY_DESCRIBED, _MOST_QUICKLY_DESCRIBED = 8000, 20_000
_LARGEST = 1e30
_SECONDS_A_PROCESS = 3  # of work, for a process to be worth starting


def affordable_descriptors(molecules: int) -> list[str]:
    if molecules > _MOST_FULLY_DESCRIBED:
        return list(_INSTANT if molecules > _MOST_QUICKLY_DESCRIBED else _QUICK)
    from rdkit.Chem import Descriptors

    return [name for name, _ in Descriptors.descList if name not in _LEFT_OUT]


def describing_seconds(molecules: int) -> float:
    """On one core, roughly, for drug-like ones."""
    return molecules * _seconds_each(affordable_descriptors(molecules))


def _seconds_each(names: Sequence[str]) -> float:
    return 1.7e-4 if {*names} <= {*_INSTANT} else 5e-4 if {*names} <= {*_QUICK} else 2e-3


def describe(smiles: Array, names: Sequence[str]) -> tuple[Array, Occurrences]:
    """A row of descriptors for each molecule, with NaN where one is undefined, and its patterns."""
    from joblib import Parallel, cpu_count, delayed

    worthwhile = int(len(smiles) * _seconds_each(names) / _SECONDS_A_PROCESS)
    processes = max(min(worthwhile, cpu_count()), 1)
    shares = np.array_split(smiles, processes)
    parts = Parallel(processes)(delayed(_described)(share, names) for share in shares)
    values, sizes, hashes, counts = map(np.concatenate, zip(*parts, strict=True))
    rows = np.repeat(np.arange(len(smiles)), sizes)
    return values, Occurrences(np.repeat(rows, counts), np.repeat(hashes, counts))


def _described(smiles: Array, names: Sequence[str]) -> tuple[Array, Array, Array, Array]:
    """The descriptors, each molecule's number of patterns, and all their hashes and counts."""
    from rdkit import Chem, rdBase
    from rdkit.Chem import Descriptors, rdFingerprintGenerator

    known = dict(Descriptors.descList)
    if missing := [name for name in names if name not in known]:
        raise InputError(f"The model needs a newer RDKit, with the descriptors {listing(missing)}.")
    functions = [known[name] for name in names]
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=_RADIUS)
    values, sizes = np.full((len(smiles), len(names)), np.nan), np.zeros(len(smiles), np.int64)
    hashes, counts = array("q"), array("q")
    with rdBase.BlockLogs():
        for row, text in enumerate(smiles):
            if not text or (molecule := Chem.MolFromSmiles(text)) is None:
                continue
            values[row] = [_value(function, molecule) for function in functions]
            found = morgan.GetSparseCountFingerprint(molecule).GetNonzeroElements()
            sizes[row] = len(found)
            hashes.extend(found)
            counts.extend(found.values())
    values[~(np.abs(values) < _LARGEST)] = np.nan
    return values, sizes, np.array(hashes), np.array(counts)


def _value(descriptor: Callable[[Any], float], molecule: Any) -> float:
    try:
        return descriptor(molecule)
    except (ArithmeticError, RuntimeError, ValueError):
        return np.nan  # partial charges, for one, are undefined for most metals
