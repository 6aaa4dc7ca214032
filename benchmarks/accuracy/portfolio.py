"""Chooses starting points for how they complement each other: `portfolio.py FOLDER`.

Tasks with like spaces have like rows in the table of curves. For each task, rows are chosen one by
one on the others of its kind, and then replayed on it, beside the starting points that ship.
Only validation items take part.
"""

import sys
from pathlib import Path

import numpy as np
from table import OVERHEAD, Ran, Table, within
from tasks import ALIKE

TIMES = (10, 20, 45)
_LENGTH = 8


def loss(table: Table, trials: list[Ran]) -> float:
    """The logarithm of their blend's loss."""
    trials = [each for each in trials if each.rounds]
    return float(np.log(table.blender.loss(table.weights(trials) @ table.errors(trials))))


def named(table: Table) -> dict[str, Ran]:
    return {row.name: Ran.whole(row) for rows in table.rows.values() for row in rows if row.scores}


def chosen_on(tables: list[Table], names: list[str]) -> list[str]:
    """Each next row lowers the loss most for each doubling of the time. The first is cheap."""
    rows, chosen = [named(table) for table in tables], list[str]()

    def standing(names: list[str]) -> tuple[float, float]:
        each = [[own[name] for name in names] for own in rows]
        seconds = [np.log(sum(t.seconds + OVERHEAD for t in trials)) for trials in each]
        return float(np.mean(list(map(loss, tables, each)))), float(np.mean(seconds))

    def progress(name: str) -> float:
        after = standing([*chosen, name])
        return (before[0] - after[0]) / (after[1] - before[1])

    chosen.append(min(names, key=lambda name: np.dot(standing([name]), (1, 0.1))))
    while len(chosen) < _LENGTH:
        before = standing(chosen)
        chosen.append(max((name for name in names if name not in chosen), key=progress))
    return chosen


if __name__ == "__main__":
    print(f"Loss of the chosen rows over that of the shipped ones, after {TIMES} seconds.")
    for kind in ALIKE:
        tables = [Table(Path(sys.argv[1]), task) for task in kind]
        names = sorted(set.intersection(*(set(named(table)) for table in tables)))
        print(kind, chosen_on(tables, names))
        for table in tables:
            chosen = chosen_on([other for other in tables if other is not table], names)
            both = [named(table)[name] for name in chosen], [*map(Ran.whole, table.rows["start"])]
            losses = [[loss(table, within(each, time)) for time in TIMES] for each in both]
            print(f"  without {table.task}:", np.exp(np.subtract(*losses)).round(3), chosen)
