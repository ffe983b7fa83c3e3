"""What `xtc export` writes gives PyTorch's and xtrun's predictions in ONNX Runtime."""

from functools import partial

import onnx
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import nn
from torchvision.ops import StochasticDepth

import xtc_torch
from harness import MOMENTUM, Comparison, Lambda, assert_matches, classifier, export_for_inference, mlp, run, run_onnx
from networks import UNet, small_resnet

pytestmark = pytest.mark.filterwarnings("ignore")

SHAPE, BATCH = (3, 8, 8), 4
legacy = partial(
    torch.onnx.export,
    dynamo=False,
    input_names=["x"],
    output_names=["output"],
    training=torch.onnx.TrainingMode.PRESERVE,
    do_constant_folding=False,
)
dynamo = partial(torch.onnx.export, dynamo=True, output_names=["output"], verbose=False, optimize=False)


def around(*layers, function=lambda self, x: x):
    """The layers, and then `function`, between a convolution and a classifier."""

    def forward(self, x):
        return self.head(function(self, self.body(x)).view(x.size(0), -1))

    return Lambda(forward, body=nn.Sequential(nn.Conv2d(3, 4, 3), *layers), head=nn.Linear(144, 5))


def check(comparison, samples=None):
    """Returns the exported model."""
    weights = comparison.train(3)[1]
    path = export_for_inference(comparison.folder / "model.pb", weights)
    rows = slice(samples)
    outputs = run_onnx(path, {name: tensor[rows] for name, tensor in comparison.inputs.items()})
    predicted = {name: tensor[rows] for name, tensor in comparison.predict(weights).items()}
    # Against itself, the reference leaves only the limit of 1e-5.
    assert_matches(outputs, predicted, predicted, jointly=False)
    return onnx.load(path)


def twice():
    norm = nn.BatchNorm2d(4)
    return around(norm, nn.Tanh(), norm)


MODELS = {
    "residual": small_resnet,
    "dropout": lambda: around(nn.BatchNorm2d(4), nn.Dropout(), nn.Dropout2d()),
    "stochastic depth": lambda: around(StochasticDepth(0.5, "row"), nn.BatchNorm2d(4)),
    "other norms": lambda: around(nn.GroupNorm(2, 4), nn.InstanceNorm2d(4, track_running_stats=True), nn.LayerNorm(6)),
    "cumulative average": lambda: around(nn.BatchNorm2d(4, momentum=None, affine=False)),
    "called twice": twice,
    "detach": lambda: around(function=lambda self, x: x + (x.tanh() - x).detach()),
    "branch": lambda: around(function=lambda self, x: x * 2 if self.training else x.relu()),
}


@pytest.mark.parametrize("name", MODELS)
def test_nothing_of_training_is_left(tmp_path, name):
    model = check(classifier(tmp_path, MODELS[name](), SHAPE, BATCH))
    assert not {node.op_type for node in model.graph.node} & {"Dropout", "RandomUniformLike", "Where"}
    assert [opset.domain for opset in model.opset_import] == [""]
    assert not model.metadata_props


def test_a_batch_norm_without_statistics_takes_the_batch(tmp_path):
    check(classifier(tmp_path, around(nn.BatchNorm2d(4, track_running_stats=False)), SHAPE, BATCH), BATCH)


def test_segmentation(tmp_path):
    inputs, label = {"x": torch.randn(5, *SHAPE)}, torch.randint(4, (5, *SHAPE[1:]))
    check(Comparison(tmp_path, UNet(width=4, depth=1), inputs, label, batch=BATCH))


@pytest.mark.parametrize(
    ("export", "layers"),
    [
        (legacy, lambda: [nn.BatchNorm2d(4), nn.Dropout(), nn.BatchNorm2d(4)]),
        (partial(legacy, opset_version=12, keep_initializers_as_inputs=True), lambda: [nn.BatchNorm2d(4)]),
        (dynamo, lambda: [nn.Dropout()]),
        (partial(dynamo, optimize=True), lambda: [nn.ReLU()]),
    ],
    ids=["legacy", "old opset", "dynamo", "dynamo optimized"],
)
def test_a_plain_export_loses_its_fixed_batch(tmp_path, export, layers):
    model = check(classifier(tmp_path, around(*layers()), SHAPE, BATCH, export=export))
    assert model.graph.output[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert __file__.encode() not in model.SerializeToString()


def test_the_batch_is_opened_on_any_axis_of_a_reshape(tmp_path):
    def shuffle(self, x):
        x = x.view(BATCH, 4, 6, 6).transpose(0, 1).reshape(2, 2, BATCH * 36)
        return x.flip(0).view(4, BATCH, 36).transpose(0, 1).contiguous()

    inputs, label = {"x": torch.randn(9, *SHAPE)}, torch.randint(5, (9,))
    check(Comparison(tmp_path, around(function=shuffle), inputs, label, batch=BATCH, export=legacy))


def test_a_batch_stays_fixed_where_the_model_needs_it(tmp_path):
    offsets = torch.randn(BATCH, 4, 6, 6)
    inputs, label = {"x": torch.randn(BATCH, *SHAPE)}, torch.randint(5, (BATCH,))
    model = check(Comparison(tmp_path, around(function=lambda self, x: x + offsets), inputs, label, batch=BATCH))
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_value == BATCH


def test_a_loss_inside_the_model_is_left_out(tmp_path):
    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            self.net = mlp(7, 5, 3)

        def forward(self, x, target):
            return {"loss": F.cross_entropy(self.net(x), target), "logits": self.net(x)}

    comparison = Comparison(tmp_path, Both(), {"x": torch.randn(9, 7), "target": torch.randint(3, (9,))}, batch=BATCH)
    del comparison.inputs["target"]
    check(comparison)


def test_preprocessing_is_recorded(tmp_path):
    comparison = classifier(tmp_path, around(), SHAPE, BATCH, solver=f"{MOMENTUM} preprocess {{ mean: 0.5 }}")
    model = onnx.load(export_for_inference(tmp_path / "model.pb", comparison.train(1)[1]))
    assert {entry.key: entry.value for entry in model.metadata_props} == {"preprocess": "preprocess { mean: 0.5 }"}


def test_bad_input_costs_no_file(tmp_path):
    model, source, weights = around(), tmp_path / "model.pb", tmp_path / "weights.safetensors"
    xtc_torch.export(model, torch.randn(2, *SHAPE), source)
    onnx.save(onnx.load(source), source, "protobuf", save_as_external_data=True, location="data", size_threshold=0)
    save_file(model.state_dict(), weights)
    save_file(mlp(2, 2).state_dict(), tmp_path / "other.safetensors")
    (tmp_path / "link.onnx").symlink_to(source)
    (tmp_path / "old.onnx").write_text("an earlier export")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for given, output, message in [
        *((weights, name, "would be overwritten") for name in ("model.pb", "link.onnx", "data", weights.name)),
        (tmp_path / "other.safetensors", "old.onnx", "is missing body.0.weight"),
        (source, "old.onnx", "is not a safetensors file"),
        (weights, "absent/new.onnx", "cannot write"),
    ]:
        assert message in run("xtc", "export", source, f"-weights={given}", "-o", tmp_path / output, status=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

    path, x = export_for_inference(source, weights), torch.randn(3, *SHAPE)
    (tmp_path / "data").unlink()
    torch.testing.assert_close(run_onnx(path, {"x": x})["output"], model(x))
