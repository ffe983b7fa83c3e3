"""The well-known convolutional networks, whole, for one training step."""

import copy

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import load_file, save_file
from torch import nn

import xtc_torch
from harness import Comparison, Lambda, classifier, run
from networks import UNet

# The side of an image. Each last batch norm still sees 16 values per channel.
SIDES = {
    "resnet18": 64,
    "resnet50": 64,
    "vgg11": 32,
    "mobilenet_v2": 64,
    "mobilenet_v3_small": 64,
    "efficientnet_b0": 64,
    "densenet121": 64,
    "convnext_tiny": 32,
    "shufflenet_v2_x1_0": 64,
    "squeezenet1_1": 48,
}


def without_randomness(model):
    """xtc draws other numbers than PyTorch does, so the random layers have tests of their own."""
    for module in model.modules():
        if isinstance(module, nn.Dropout | torchvision.ops.StochasticDepth):
            module.p = 0.0
    return model


KINKS = {nn.ReLU: [0], nn.ReLU6: [0, 6], nn.Hardswish: [-3, 3], nn.Hardsigmoid: [-3, 3]}


@torch.no_grad()
def avoid_kinks(model, x):
    """Moves each bias a little, so that no activation of the batch `x` lies within rounding of a kink.

    One ReLU that falls on the other side in float32 moves a gradient by about 1e-3, in xtc or in PyTorch. That would
    fail the comparison or, in PyTorch, make its bound a hundred times weaker.
    """
    exact, biased = copy.deepcopy(model).double(), []
    shifts = torch.linspace(-0.01, 0.01, 16, dtype=torch.float64)

    def shift(activation, arguments):
        (y,) = arguments
        rows = y.transpose(0, 1).flatten(1)
        distances = [(rows + shifts.view(-1, 1, 1) - kink).abs().amin(2) for kink in KINKS[type(activation)]]
        best = shifts[torch.stack(distances).amin(0).argmax(0)]
        biased[-1].bias += best
        return y + best.view(-1, *[1] * (y.dim() - 2))

    for module in exact.modules():
        if type(module) in KINKS:
            module.register_forward_pre_hook(shift)
        elif getattr(module, "bias", None) is not None:
            module.register_forward_hook(lambda module, *_: biased.append(module))
    exact(x.double())
    for parameter, moved in zip(model.parameters(), exact.parameters(), strict=True):
        parameter.copy_(moved)


def check_one_step(comparison, draws=4):
    """No bias parts two values that tie for a maximum, so a failure gets other images. A fault fails on them all."""
    (x,) = comparison.inputs.values()
    weights = comparison.folder / "start.safetensors"
    for left in reversed(range(draws)):
        x.normal_()
        np.savez(comparison.data, **comparison.inputs, label=comparison.label)
        avoid_kinks(comparison.model, x[: comparison.batch])
        save_file(comparison.model.state_dict(), weights)
        try:
            comparison.check_gradients(f"-weights={weights}")
            break
        except AssertionError:
            if not left:
                raise


@pytest.mark.parametrize("name", SIDES)
def test_torchvision(tmp_path, name):
    model = without_randomness(torchvision.models.get_model(name, num_classes=10))
    # At its initial 1e-6, ConvNeXt's layer scale would hide the gradients of every block.
    for path, parameter in model.named_parameters():
        if path.endswith("layer_scale"):
            nn.init.constant_(parameter, 0.5)
    check_one_step(classifier(tmp_path, model, (3, SIDES[name], SIDES[name]), 4, samples=4))


def test_unet(tmp_path):
    comparison = classifier(tmp_path, UNet(width=8), (3, 32, 48), 3)
    check_one_step(comparison)
    weights = comparison.train(1)[1]
    comparison.check_eval(weights)
    comparison.check_predict(weights)


def test_timm_with_its_random_layers(tmp_path):
    model = timm.create_model("resnet18", drop_rate=0.2, drop_path_rate=0.1)
    xtc_torch.export(model, torch.randn(2, 3, 64, 64), tmp_path / "model.pb")
    log = run("xtc", "compile", tmp_path / "model.pb", "-emit=graph").stderr
    assert "Batch norm: 20 live in training, 0 with frozen statistics\n" in log
    assert "Dropout: 1 live in training" in log


@pytest.mark.parametrize(
    "build", [lambda: torchvision.ops.StochasticDepth(0.25, "row"), lambda: timm.layers.DropPath(0.25)]
)
def test_stochastic_depth(tmp_path, build):
    batch = 1000

    # Sample i alone reaches row i of the parameter, so that the gradient shows both layers' masks.
    def forward(self, x):
        y = (x @ self.rows).view(-1, 2, 3, 1)
        return self.first(y[:, 0]).sum((1, 2)) + self.second(y[:, 1]).sum((1, 2)) + 1

    model = Lambda(forward, first=build(), second=build(), rows=nn.Parameter(torch.ones(batch, 6)))
    solver = "loss { mse {} } optimizer { sgd {} } learning_rate { base: 10 }"
    comparison = Comparison(tmp_path, model, {"x": torch.eye(batch)}, torch.zeros(batch), batch=batch, solver=solver)
    losses, weights = comparison.train(1)
    steps = 1 - load_file(weights)["rows"].view(batch, 2, 3)
    kept = steps[:, :, :1] != 0

    outputs = kept.sum((1, 2)) * 3 / 0.75 + 1
    assert losses[1].item() == pytest.approx(outputs.square().mean().item(), rel=1e-5)
    torch.testing.assert_close(steps, (kept * (10 * 2 * outputs / batch / 0.75).view(-1, 1, 1)).expand_as(steps))
    assert kept.double().mean().item() == pytest.approx(0.75, abs=0.04)
    assert (kept[:, 0] == kept[:, 1]).double().mean().item() == pytest.approx(0.625, abs=0.06)
    assert (kept[1:] == kept[:-1]).double().mean().item() == pytest.approx(0.625, abs=0.05)
    comparison.check_predict(weights)
