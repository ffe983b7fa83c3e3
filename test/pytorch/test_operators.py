"""Every op of the exporter through xtc, with PyTorch's gradient at ties and kinks."""

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn

from harness import Comparison, Lambda
from operators import GROUPS, Group, examples


def initial_weights(comparison):
    path = comparison.folder / "initial.safetensors"
    save_file(comparison.model.state_dict(), path)
    return path


# The last two compute their functions in ways of their own.
@pytest.mark.parametrize("target", ["native", "a64fx", "sse2"])
@pytest.mark.parametrize("name", GROUPS)
def test_group(tmp_path, name, target):
    loss = 'loss { in_graph {} output: "loss" }'
    comparison = Comparison(tmp_path, Group(name), {"x": examples(3)}, batch=3, loss=loss, target=target)
    comparison.check_gradients()
    comparison.check_predict(initial_weights(comparison))


@pytest.mark.parametrize(("drop", "whole_channels"), [(nn.Dropout(0.25), False), (nn.Dropout2d(0.25), True)])
def test_dropout(tmp_path, drop, whole_channels):
    batch, shape = 4, (1000, 2, 3)
    # Sample i alone reaches row i of the parameter, so that the gradient is the mask itself.
    model = Lambda(
        lambda self, x: self.drop((x @ self.rows).view(-1, *shape)).sum((1, 2, 3)),
        drop=drop,
        rows=nn.Parameter(torch.ones(batch, 6000)),
    )
    solver = "loss { mse {} } optimizer { sgd {} } learning_rate { base: 1e-4 }"
    comparison = Comparison(tmp_path, model, {"x": torch.eye(batch)}, torch.zeros(batch), batch=batch, solver=solver)
    losses, weights = comparison.train(1)
    steps = 1 - load_file(weights)["rows"].view(batch, *shape)
    kept = steps != 0

    outputs = kept.sum((1, 2, 3)) / 0.75
    assert losses[1].item() == pytest.approx(outputs.square().mean().item(), rel=1e-4)
    torch.testing.assert_close(steps, kept * (1e-4 * 2 * outputs / batch / 0.75).view(-1, 1, 1, 1), rtol=1e-4, atol=0)
    assert kept.double().mean().item() == pytest.approx(0.75, abs=0.03)
    assert (kept[0] == kept[1]).double().mean().item() == pytest.approx(0.625, abs=0.07)
    assert (kept == kept[:, :, :1, :1]).all() == whole_channels
    comparison.check_predict(weights)


def test_randomness_that_stays_on_in_evaluation(tmp_path):
    def forward(self, x):
        y = x * self.scale
        return {"loss": y.mean(), "dropped": F.dropout(y, 0.25), "noise": torch.randn_like(y)}

    model = Lambda(forward, scale=nn.Parameter(torch.ones(1)))
    loss = 'loss { in_graph {} output: "loss" }'
    comparison = Comparison(tmp_path, model, {"x": torch.ones(4, 5000)}, batch=2, loss=loss)
    outputs = comparison.predict(initial_weights(comparison))
    assert outputs["dropped"].unique().tolist() == pytest.approx([0, 1 / 0.75])
    assert outputs["dropped"].mean().item() == pytest.approx(1, abs=0.03)
    assert [each.item() for each in torch.std_mean(outputs["noise"])] == pytest.approx([1, 0], abs=0.03)
    assert torch.corrcoef(outputs["noise"]).fill_diagonal_(0).abs().max() < 0.07
