from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from gnnboost.analysis.intervals import difference_interval, resampled_scores, weighted_scorer
from gnnboost.data.metrics import METRICS, metric_for


def comparison(metric, labels, positive=None):
    items = SimpleNamespace(scorer=metric_for(metric, [0, 1], positive))
    return SimpleNamespace(labels=labels, metric=metric, classified=labels.ndim == 1, items=items)


def model(outputs):
    return SimpleNamespace(
        tested=np.arange(outputs.shape[1]),
        outputs=outputs,
        predicted=outputs.argmax(axis=2),
        runs=outputs,
        thresholds=lambda *_: [],
    )


@pytest.mark.parametrize(
    ("metric", "task"), [(name, task) for name in METRICS for task in METRICS[name].tasks]
)
@given(st.integers(0, 2**32), st.integers(2, 4), st.booleans(), st.sampled_from([0, 1]))
def test_weighting_by_counts_gives_the_metric_of_the_repeated_items(
    metric, task, seed, width, ties, positive
):
    random = np.random.default_rng(seed)
    outputs = random.random((3, 25, width), np.float32).round(1 if ties else 7)
    if task == "classification":
        labels = random.integers(width + seed % 2, size=25)  # maybe a class without an output
    else:
        labels = random.normal(size=(25, width))
        labels = labels if task == "regression" else (labels > 1).astype(np.float32)
        labels[random.random(labels.shape) < 0.3] = np.nan
    samples = [*random.integers(25, size=(4, 25)), np.arange(25), np.zeros(25, int)]
    counts = np.array([np.bincount(each, minlength=25) for each in samples], np.float32).T
    compared = comparison(metric, labels, positive)
    score = weighted_scorer(compared, [model(outputs[:1]), model(outputs[1:])])
    plain = [[compared.items.scorer(labels[s], run[s], []) for s in samples] for run in outputs]
    np.testing.assert_allclose(score(counts), plain, rtol=1e-6, atol=1e-12)


def draw(metric, random, items):
    """Labels, and two seeds each of a good model and a worse one, which err on their own items."""
    truth = (random.random(items) < 0.3).astype(int)
    models = []
    for noise in (0.5, 0.8):
        signal = truth + noise * (random.normal(size=items) + random.normal(0, 0.2, (2, items)))
        shares = expit(4 * signal - 2)
        classified = np.stack([1 - shares, shares], axis=2)
        models.append(model(classified if METRICS[metric].maximise else signal[..., None]))
    return comparison(metric, truth if METRICS[metric].maximise else truth[:, None] * 1.0), models


@pytest.mark.parametrize("metric", METRICS)
def test_intervals_cover_the_true_difference_and_are_not_idly_wide(metric):
    random = np.random.default_rng(0)
    everyone, models = draw(metric, random, 100_000)
    first, second = (everyone.items.scorer(everyone.labels, each.outputs[0], []) for each in models)
    ends = []
    for _ in range(30):
        scores = resampled_scores(*draw(metric, random, 150))
        ends.append(difference_interval(*scores))
    assert len(scores[0]) >= 1000
    low, high = np.transpose(ends)
    assert np.mean((low <= first - second) & (first - second <= high)) >= 0.85
    assert np.mean(high - low) < 6 * np.std((low + high) / 2)


@pytest.mark.parametrize("metric", ["rmse", "mae"])
@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_an_interval_scales_with_the_unit(metric, unit):
    compared, models = draw(metric, np.random.default_rng(0), 100)
    scaled = [model((each.outputs * unit).astype(np.float32)) for each in models]
    found = difference_interval(
        *resampled_scores(comparison(metric, compared.labels * unit), scaled)
    )
    expected = difference_interval(*resampled_scores(compared, models))
    np.testing.assert_allclose(np.divide(found, unit), expected, rtol=1e-5)
