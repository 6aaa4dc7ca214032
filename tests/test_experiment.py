"""Grids and their presets, trained inline."""

import re
from functools import partial

import pandas as pd
import pytest
from samples import runs_of, write_digits

from gnnboost import tuning
from gnnboost.analysis import analyze
from gnnboost.boosting import Ensemble
from gnnboost.data import InputError, catalogue, generated
from gnnboost.tuning import sweep
from gnnboost.tuning.execution.inline import Inline

experiment = partial(tuning.experiment, executor=Inline())


def test_an_experiment_narrows_resumes_and_gives_a_verdict(tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "datasets: {demo: , halved: {data: demo, split: 50/25/25}}\n"
        "architectures: [gcn, features, edges]\n"
        "configurations: {single: {booster: independent, rounds: 1},\n"
        "  independent: {booster: independent}, boosted: {booster: samme-r}}\n"
        "rounds: 2\nwidth: 8\n"
    )
    out, options = tmp_path / "out", {"epochs": 2, "report": False}
    experiment(tmp_path / "grid.yaml", out, seeds=7, only=["demo", "gcn"], **options)
    before = {run.info.run_id for run in runs_of(out, "final")[1]}
    assert len(before) == 3 * 7 + 1
    findings = analyze(out)
    assert [row["model"] for row in findings.tables["boosting"]] == [
        "gcn/independent",
        "gcn/boosted",
    ]
    assert "one learner" in " ".join(findings.verdict)

    result = experiment(tmp_path / "grid.yaml", out, seeds=1, only=["single", "boosted"], **options)
    assert len(result.models) == 2 * (3 * 2 + 1)
    assert re.match(r"Against one learner, boosted was better in \d.* of 6 ", result.verdict[0])
    assert len({run.info.run_id for run in runs_of(out, "final")[1]} - before) == 14 - 3


@pytest.mark.parametrize(
    ("preset", "only", "weights"),
    [
        ("thesis", ["mutag", "gcn", "single"], 562),
        ("chebnet", ["cluster", "4-layers"], 102_535),
        # An embedding, five layers of three terms with their norms, and the head.
        ("chebnet", ["ogbg-molpcba"], 2 * 300 + 5 * (3 * 300**2 + 900) + 45_150 + 11_325 + 152),
        ("transferability", ["cheb"], 352 + 16_050 + (16 * 50 + 1) * 512 + 513 * 2),
    ],
)
def test_a_preset_builds_its_papers_network(preset, only, weights, shared, tmp_path, monkeypatch):
    def first_job(_, stage, datasets):
        job = stage.next_task().job
        model = Ensemble(**job.settings | {"epochs": 1}).fit(datasets[job.dataset])
        raise InputError(sum(each.numel() for each in model.learners[0].module.parameters()))

    monkeypatch.setattr(Inline, "run", first_job)
    monkeypatch.setitem(catalogue.GENERATED, "cluster", lambda: generated.cluster((4, 2, 2)))
    images = write_digits(tmp_path / "digits")
    sources = {"thesis": {}, "chebnet": {"ogbg-molpcba": images}}.get(
        preset, {"mnist-images": images}
    )
    lattice = {"images": "lattice"} if "ogbg-molpcba" in only else {}
    with pytest.raises(InputError, match=f"^{weights}$"):
        experiment(
            preset, tmp_path / "out", only=only, data_folder=str(shared), sources=sources, **lattice
        )


def test_the_verdict_says_when_self_training_may_be_the_cause(tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "datasets: {demo: }\nrounds: 2\nwidth: 8\nepochs: 3\nseeds: 1\nreport: false\n"
        "configurations: {taught: {self_training: 1}, independent: {booster: independent}}\n"
    )
    for changes, expected in [({}, "may come from that"), ({"self_training": 1}, "So did the")]:
        result = experiment(tmp_path / "grid.yaml", tmp_path / "out", **changes)
        assert expected in " ".join(result.verdict)


def test_an_experiment_sweeps_the_edges_as_the_command_does(tmp_path):
    (tmp_path / "grid.yaml").write_text(
        "datasets: {demo: {configurations: {one: {rounds: 1}, two: {architecture: gcn}}}, x: }\n"
        "sweep: [0, 0.5]\nwidth: 8\nepochs: 20\nseeds: 1\n"
    )
    experiment(tmp_path / "grid.yaml", tmp_path / "out", only=["one", "two"])
    found = pd.read_csv(tmp_path / "out" / "tables" / "edges_removed.csv")
    Ensemble(rounds=1, width=8, epochs=20).fit("demo").save(tmp_path / "model")
    expected = sweep(tmp_path / "model", "demo", shares=[0, 0.5], repeats=1)["points"]
    assert list(found.model) == ["two"] * 2 + ["cheb/one"] * 2
    assert list(found.test[2:]) == pytest.approx([point["test"] for point in expected])
    assert "With edges removed" in (tmp_path / "out" / "report.html").read_text()
    with pytest.raises(InputError, match="no dataset 'dmeo'"):
        experiment(tmp_path / "grid.yaml", tmp_path / "out", sources={"dmeo": "x"})
