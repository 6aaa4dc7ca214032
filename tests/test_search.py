"""Whole searches, with real Ray, Optuna and MLflow."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from samples import (
    GNNBOOST,
    QUICK,
    QUICK_FLAGS,
    assert_whole,
    gnnboost,
    inline_search,
    runs_of,
    study_of,
    toy,
)

from gnnboost.boosting import Ensemble
from gnnboost.data import InputError
from gnnboost.tuning import search


def test_a_search_from_the_command_line_its_extension_and_its_refusals(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('the user has a models.py')")
    (tmp_path / "data").mkdir()
    out = tmp_path / "out"
    command = ["search", "--out", out, *QUICK_FLAGS, "booster=samme-r", "--control-trials", 2]
    result = gnnboost(*command, "--trials", 4, "--seeds", 2, cwd=tmp_path)
    assert_whole(out, 4)
    assert list(result["controls"]) == [
        "single",
        "independent",
        "features",
        "edges",
        "trees",
        "constant",
    ]
    assert sum(result["trials"].values()) == 4
    best = study_of(out).best_trial
    assert best.params.items() <= result["best"].items()
    assert len(Ensemble.load(out).learners) == sum(each["rounds"] for each in result["blend"])
    assert "The search" in (out / "report.html").read_text()
    client, runs = runs_of(out, "trial")
    assert not any("test" in run.data.metrics for run in runs)
    curve = client.get_metric_history(best.user_attrs["mlflow_run_id"], "validation")
    assert {point.step: point.value for point in curve} == best.intermediate_values

    before = study_of(out).trials
    moved = shutil.move(out, tmp_path / "moved")
    same = {**QUICK, "booster": "samme-r", "control_trials": 2, "seeds": 2}
    for changes, named in [
        ({"split_seed": 1}, "other split"),
        ({"metric": "balanced-accuracy"}, "other metric"),
        ({"width": 9}, "differs in width"),
        ({"data": toy("nodes")}, "other data"),
    ]:
        with pytest.raises(InputError, match=named):
            search(**{"data": "demo", "out": moved, **same, **changes})
    inline_search("demo", moved, **same, trials=7)
    assert_whole(moved, 7)
    trials = study_of(moved).trials
    assert trials[:4] == before
    assert len({str(trial.params) for trial in trials}) == 7


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
def test_a_local_search_stays_on_loopback_and_out_of_the_home(tmp_path):
    (tmp_path / "home").mkdir()
    (long := tmp_path / ("too-long-for-a-socket" * 4)).mkdir()
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,bind,sendto,sendmsg,sendmmsg",
    ]
    command = [*GNNBOOST, "search", "--out", "out", *QUICK_FLAGS, "--trials", "2", "--seeds", "0"]
    plain = {"HOME": str(tmp_path / "home"), "PATH": "/usr/bin:/bin", "TMPDIR": str(long)}
    plain["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
    subprocess.run([*trace, "-o", "trace", *command], cwd=tmp_path, env=plain, check=True)
    text = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', text))
    assert "127.0.0.1" in " ".join(addresses)
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert "htons(53)" not in text
    assert {path.name for path in (tmp_path / "home").iterdir()} <= {".cache", ".config"}


def test_on_ray_tune_sees_real_settings_and_scores_and_the_process_is_left_as_it_was(
    tmp_path, monkeypatch
):
    from ray import tune

    def state():
        levels = {name: logging.getLogger(name).level for name in ("", "ray", "ray.tune", "optuna")}
        return dict(os.environ), levels, list(sys.path), signal.getsignal(signal.SIGTERM)

    grids, fit = [], tune.Tuner.fit
    monkeypatch.setattr(tune.Tuner, "fit", lambda tuner: grids.append(fit(tuner)))
    before, options = state(), {**QUICK, "trials": 3, "seeds": 0, "report": False}
    search(toy("nodes"), tmp_path / "ray", **options, concurrency=1)
    assert state() == before
    inline_search(toy("nodes"), tmp_path / "inline", **options)
    trials, inline = (study_of(tmp_path / name).trials for name in ("ray", "inline"))
    assert [(t.params, t.value) for t in trials] == [(t.params, t.value) for t in inline]
    assert grids[0][0].metrics["validation"] == trials[0].value
    assert trials[0].params.items() <= grids[0][0].config.items()
