"""Sets the default search against random search, on a table of curves: `replay.py FOLDER`.

The sampler's choice, the pruner, the bars and the blend are the product's own. Only the candidates
differ from a live search: they are the table's rows that have not been used.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import optuna
from table import Ran, Row, Table, within
from tasks import REPLAYED

from gnnboost.tuning.options import SearchOptions
from gnnboost.tuning.space.frugal import most_promising
from gnnboost.tuning.space.samplers import make_pruner
from gnnboost.tuning.space.surrogate import Tried
from gnnboost.tuning.stages import policy

SECONDS, SEEDS = 120, 3
COMPARISONS = "A tenth", "Half", "Equal"  # of its time; in the last two it has the same starts
_OFFERED = 2 / 3  # of the unused rows, as candidates for one trial


def at_random(table: Table, seed: int, starts: list[Row]) -> Iterator[Ran]:
    rows = table.rows["random"]
    order = np.random.default_rng(seed).permutation(len(rows))
    return map(Ran.whole, [*starts, *(rows[each] for each in order)])


def by_default(table: Table, seed: int, starts: list[Row]) -> Iterator[Ran]:
    pruner = make_pruner(SearchOptions(), table.space.most_rounds)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    standing = policy.begin(SearchOptions(), table.dataset.scorer.gain)
    random, done = np.random.default_rng(seed), list[Ran]()
    unused = [row for rows in table.rows.values() for row in rows if row not in starts]
    for row in starts:
        done.append(_pruned(row, study, standing, {}))
        yield done[-1]
    while unused:
        offered = random.permutation(len(unused))[: math.ceil(_OFFERED * len(unused))]
        points = [unused[each].params for each in offered]
        row = unused.pop(offered[most_promising(table.space, _tried(table, done), points)])
        done.append(_pruned(row, study, standing, policy.bars(standing)))
        yield done[-1]


def _pruned(
    row: Row, study: optuna.Study, standing: policy.Standing, bars: dict[int, float]
) -> Ran:
    """A network that is stopped early is charged its share of epochs, and gives no model."""
    early = {int(epoch): gain for epoch, gain in row.early.items()}
    behind = min((e for e, gain in early.items() if gain < bars.get(e, -math.inf)), default=None)
    policy.note_early(standing, {e: gain for e, gain in early.items() if e <= (behind or e)})
    if behind:
        return Ran(row, 0, row.seconds[0] * (behind + 1) / row.epochs[0], early[behind])
    trial = study.ask()
    for rounds, score in enumerate(map(standing.gain, row.scores), 1):
        trial.report(score, rounds)
        if rounds == len(row.scores):
            study.tell(trial, score)
        elif trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return Ran(row, rounds, row.seconds[rounds - 1])
    return Ran.whole(row)


def _tried(table: Table, done: list[Ran]) -> list[Tried]:
    kept = [each for each in done if each.rounds]
    weights = table.weights(kept)
    gains, sign = table.blender.gains(table.errors(kept), weights), table.dataset.scorer.gain
    tried = [Tried(t.row.params, t.early_gain, -math.inf) for t in done if not t.rounds]
    for trial, gain, weight in zip(kept, gains, weights, strict=True):
        score, whole = sign(trial.row.scores[trial.rounds - 1]), trial == Ran.whole(trial.row)
        tried.append(Tried(trial.row.params, score, gain, weight, trial.seconds * whole))
    return tried


def ratios(table: Table, seed: int) -> list[float]:
    """Validation and test errors over random search's, for each of `COMPARISONS`."""
    starts = table.rows["start"]
    ours = within(by_default(table, seed, starts), SECONDS / 2)
    pairs = (
        (within(ours, SECONDS / 10), within(at_random(table, seed, []), SECONDS)),
        (ours, within(at_random(table, seed, starts), SECONDS)),
        (ours, within(at_random(table, seed, starts), SECONDS / 2)),
    )
    return [x for mine, theirs in pairs for x in np.divide(table.error(mine), table.error(theirs))]


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print("| Task |", *(f"{name}: validation | Test |" for name in COMPARISONS))
    print("|---|" + "--:|--:|" * len(COMPARISONS))
    logs = {}
    for task in REPLAYED:
        table = Table(Path(sys.argv[1]), task)
        logs[task] = np.log([ratios(table, seed) for seed in range(SEEDS)]).mean(axis=0)
    logs["Geometric mean"] = np.mean(list(logs.values()), axis=0)
    for name, each in logs.items():
        print(f"| {name} | {' | '.join(f'{ratio:.3f}' for ratio in np.exp(each))} |")
