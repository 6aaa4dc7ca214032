import pytest
import torch
from samples import TASKS, toy

from gnnboost.boosting import Ensemble
from gnnboost.models import ARCHITECTURES
from gnnboost.tuning import search

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_training_and_predicting_match_the_cpu(architecture, task, tmp_path):
    # Without dropout both devices draw the same numbers, so the gradients are compared too.
    settings = {"architecture": architecture, "rounds": 2, "epochs": 3, "dropout": 0, "patience": 0}
    on_cpu, on_gpu = (
        Ensemble(**settings, learning_rate=1e-3, device=device).fit(toy(task))
        for device in ("cpu", "cuda")
    )
    found = on_gpu.outputs(toy(task))
    assert found == pytest.approx(on_cpu.outputs(toy(task)), rel=0.02, abs=0.03)
    on_gpu.save(tmp_path)
    assert Ensemble.load(tmp_path, device="cpu").outputs(toy(task)) == pytest.approx(
        found, abs=2e-3
    )


def test_dropout_and_label_inputs_learn():
    model = Ensemble(
        dropout=0.5,
        input_dropout=0.2,
        edge_dropout=0.2,
        label_inputs=True,
        self_training=1,
        rounds=2,
        device="cuda",
    )
    assert model.fit(toy("nodes")).score(toy("nodes")) > 0.8


def test_a_trial_that_outgrows_its_share_fails_alone(tmp_path, monkeypatch):
    (tmp_path / "greedy.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Linear):\n"
        "    def __init__(self, inputs, outputs, share=0.0):\n"
        "        super().__init__(inputs, outputs)\n"
        "        self.share = share\n"
        "    def forward(self, x, edge_index):\n"
        "        total = torch.cuda.get_device_properties(0).total_memory\n"
        "        torch.empty(int(self.share * total), dtype=torch.uint8, device=x.device)\n"
        "        return super().forward(x)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    result = search(
        "demo",
        tmp_path / "out",
        architecture="greedy:Net",
        share=[0.1, 0.4],
        start=[{"share": 0.4}, *({"share": 0.1, "rounds": rounds} for rounds in range(1, 5))],
        gpus_per_trial=0.25,
        trials=4,
        seeds=0,
        epochs=3,
    )
    assert result.trials["failed"] == 1
    assert result.best["share"] == 0.1
