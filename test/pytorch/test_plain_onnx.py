"""Files from torch.onnx.export train as in PyTorch, or are refused with the call that would work."""

import copy
from functools import partial

import pytest
import torch
from torch import nn

from harness import WithLoss, classifier, mlp, run

pytestmark = pytest.mark.filterwarnings("ignore")


def legacy(model, inputs, path, **options):
    axes = {"input": {0: "batch"}}
    torch.onnx.export(
        model, inputs, path, dynamo=False, input_names=["input"], output_names=["output"], dynamic_axes=axes, **options
    )


def dynamo(model, inputs, path, **options):
    shapes = [{0: torch.export.Dim("batch")}] * len(inputs)
    torch.onnx.export(
        model, inputs, path, dynamo=True, output_names=["output"], dynamic_shapes=shapes, verbose=False, **options
    )


legacy_training = partial(legacy, training=torch.onnx.TrainingMode.PRESERVE, do_constant_folding=False)


def cnn():
    return nn.Sequential(
        nn.Conv2d(2, 5, 3), nn.ReLU(), nn.MaxPool2d(3, 2, ceil_mode=True), nn.Flatten(), *mlp(45, 9, 4)
    )


@pytest.mark.parametrize(
    "export",
    [legacy, legacy_training, dynamo, partial(dynamo, optimize=False)],
    ids=["legacy", "legacy for training", "dynamo", "dynamo unoptimized"],
)
def test_faithful(tmp_path, export):
    comparison = classifier(tmp_path, cnn(), (2, 8, 8), 5, export=export)
    comparison.check_gradients()
    comparison.check_predict(comparison.check_steps())


def normalized():
    return nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.Flatten())


def twins():
    layer = nn.Linear(32, 32)
    return nn.Sequential(nn.Flatten(), layer, nn.Tanh(), copy.deepcopy(layer))


def over_tokens():
    return nn.Sequential(nn.Linear(4, 3), nn.Flatten())


def assert_refused(path):
    done = run("xtc", "compile", path, status=1)
    assert "xtc_torch.export" in done.stderr
    assert not path.with_suffix(".xtc").exists()


@pytest.mark.parametrize(
    ("export", "model"),
    [
        (legacy, normalized),
        (legacy, over_tokens),
        (dynamo, lambda: normalized().eval()),
        (dynamo, twins),
        (dynamo, over_tokens),
    ],
    ids=["legacy folds", "legacy renames", "dynamo folds", "dynamo merges", "dynamo renames"],
)
def test_lossy(tmp_path, export, model):
    export(model(), (torch.randn(3, 2, 4, 4),), tmp_path / "model.pb")
    assert_refused(tmp_path / "model.pb")


def test_dropped_label_smoothing(tmp_path):
    model = WithLoss(mlp(3, 4), nn.CrossEntropyLoss(label_smoothing=0.1))
    dynamo(model, (torch.randn(2, 3), torch.tensor([0, 1])), tmp_path / "model.pb")
    assert_refused(tmp_path / "model.pb")
