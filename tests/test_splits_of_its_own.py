"""`--split all`: scores on each of a dataset's own splits."""

from dataclasses import replace

import numpy as np
import pytest
from samples import QUICK, inline_search, runs_of, study_of, toy

from gnnboost.boosting import Ensemble
from gnnboost.data import InputError, Split, load
from gnnboost.tuning import train

TINY = {"rounds": 1, "epochs": 4, "width": 8}


@pytest.fixture
def dataset():
    orders = (np.random.default_rng(seed).permutation(120) for seed in range(3))
    return replace(toy("regression"), splits=tuple(Split.of(*np.split(o, 3)) for o in orders))


def test_train_gives_what_each_split_gives_alone_and_their_spread(dataset, tmp_path):
    result = train(dataset, tmp_path, split="all", **TINY)
    each = [load(dataset, split=number) for number in range(3)]
    expected = [Ensemble(**TINY).fit(one).score(one) for one in each]
    assert [row["test"] for row in result.splits] == pytest.approx(expected, rel=1e-4)
    spread = np.mean(expected), np.std(expected, ddof=1)
    assert (result.test, result.test_std) == pytest.approx(spread, rel=1e-3)


def test_a_search_chooses_on_the_first_split_and_scores_its_blend_on_all(dataset, tmp_path):
    first = inline_search(dataset, tmp_path, **QUICK, trials=3)
    result = inline_search(dataset, tmp_path, **QUICK, trials=3, split="all")
    assert result.blend == first.blend
    assert result.splits[0]["test"] == pytest.approx(first.test)
    last, outputs = load(dataset, split=2), 0
    for member in result.blend:
        settings = study_of(tmp_path).trials[member["trial"]].user_attrs["settings"]
        outputs += member["weight"] * Ensemble(**settings).fit(last).outputs(last)
    assert result.splits[2]["test"] == pytest.approx(last.score(outputs, "test"), rel=1e-4)
    assert result.test == pytest.approx(np.mean([row["test"] for row in result.splits]))
    assert "each of the data's 3 splits" in " ".join(result.verdict)
    inline_search(dataset, tmp_path, **QUICK, trials=3, split="all")
    assert len(runs_of(tmp_path, "other-split")[1]) == 2 * len(result.blend)


def test_it_needs_splits_and_no_folds(dataset, tmp_path):
    with pytest.raises(InputError, match="splits of its own"):
        train(toy("nodes"), tmp_path, split="all")
    with pytest.raises(InputError, match="Give one of them"):
        train(dataset, tmp_path, split="all", folds=3)
