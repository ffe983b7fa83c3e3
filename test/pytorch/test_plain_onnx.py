"""Files from torch.onnx.export train as in PyTorch, or are refused with the call that would work."""

import copy
from functools import partial

import pytest
import torch
import torchvision
from torch import nn

from harness import WithLoss, classifier, mlp, run
from networks import small_resnet

pytestmark = pytest.mark.filterwarnings("ignore")


def legacy(model, inputs, path, **options):
    options = {"dynamic_axes": {"input": {0: "batch"}}} | options
    torch.onnx.export(model, inputs, path, dynamo=False, input_names=["input"], output_names=["output"], **options)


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


def test_training_mode_keeps_every_norm(tmp_path):
    stem = nn.GroupNorm(1, 3), nn.Upsample(scale_factor=1.5, mode="bilinear"), nn.LayerNorm(12), nn.InstanceNorm2d(3)
    model = nn.Sequential(*stem, *small_resnet())
    model[5].eval()
    comparison = classifier(tmp_path, model, (3, 8, 8), 4, export=legacy_training)
    comparison.unsaved = ("num_batches_tracked",)
    assert "Batch norm: 5 live in training, 1 with frozen statistics" in comparison.log.stderr
    comparison.check_gradients()
    comparison.check_predict(comparison.check_steps())


@pytest.mark.parametrize("export", [partial(legacy, do_constant_folding=False), partial(dynamo, optimize=False)])
def test_eval_mode_needs_a_flag(tmp_path, export):
    path = tmp_path / "model.pb"
    export(small_resnet().eval(), (torch.randn(2, 3, 8, 8),), path)
    assert "-batch-norm=frozen" in assert_refused(path)
    for mode, counts in (("live", "6 live in training, 0"), ("frozen", "0 live in training, 6")):
        done = run("xtc", "compile", path, f"-batch-norm={mode}", "-emit=graph")
        assert counts in done.stderr
        # Equal tensors of a fresh net stay apart, though the exporter may have merged them.
        assert (done.stdout.count("variable parameter"), done.stdout.count("variable buffer")) == (20, 12)


@pytest.mark.parametrize("export", [legacy, dynamo])
def test_resnet18_in_eval_mode(tmp_path, export):
    export(torchvision.models.resnet18().eval(), (torch.randn(2, 3, 32, 32),), tmp_path / "model.pb")
    assert_refused(tmp_path / "model.pb")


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
    return done.stderr


@pytest.mark.parametrize(
    ("export", "model"),
    [
        (legacy, normalized),
        (legacy, over_tokens),
        (dynamo, lambda: normalized().eval()),
        (partial(dynamo, optimize=False), normalized),
        (partial(legacy_training, dynamic_axes=None), lambda: nn.InstanceNorm2d(2, track_running_stats=True)),
        (legacy_training, lambda: nn.BatchNorm2d(2, momentum=None)),
        (dynamo, twins),
        (dynamo, over_tokens),
    ],
    ids=[
        "legacy folds",
        "legacy renames",
        "dynamo folds",
        "dynamo freezes",
        "tiled statistics",
        "cumulative",
        "dynamo merges",
        "dynamo renames",
    ],
)
def test_lossy(tmp_path, export, model):
    export(model(), (torch.randn(3, 2, 4, 4),), tmp_path / "model.pb")
    assert_refused(tmp_path / "model.pb")


def test_dropped_label_smoothing(tmp_path):
    model = WithLoss(mlp(3, 4), nn.CrossEntropyLoss(label_smoothing=0.1))
    dynamo(model, (torch.randn(2, 3), torch.tensor([0, 1])), tmp_path / "model.pb")
    assert_refused(tmp_path / "model.pb")
