"""The exported file, read by ONNX's own checker and evaluator. These tests need no build."""

import collections
import copy
import dataclasses
import json
import random
import runpy

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from torch import nn

import xtc_torch
from harness import ROOT, Lambda, assert_matches, mlp
from operators import GROUPS, Group, examples


@pytest.fixture
def export(tmp_path):
    def export(model, inputs=None):
        xtc_torch.export(model, torch.randn(2, 3) if inputs is None else inputs, tmp_path / "model.pb")
        onnx.checker.check_model(tmp_path / "model.pb", full_check=True)
        return onnx.load(tmp_path / "model.pb")

    return export


def evaluate(proto, *inputs, training=False):
    class StopGradient(OpRun):
        op_domain = "xtc"

        def _run(self, x):
            return (x,)

    class Training(OpRun):
        op_domain = "xtc"

        def _run(self):
            return (np.array(training),)

    feeds = {declared.name: tensor.numpy() for declared, tensor in zip(proto.graph.input, inputs, strict=True)}
    with np.errstate(all="ignore"):
        results = ReferenceEvaluator(proto, new_ops=[StopGradient, Training]).run(None, feeds)
    return {declared.name: torch.tensor(each) for declared, each in zip(proto.graph.output, results, strict=True)}


def metadata(proto):
    return json.loads({entry.key: entry.value for entry in proto.metadata_props}["xtc"])


def shapes(declarations):
    return {
        each.name: [axis.dim_param or axis.dim_value for axis in each.type.tensor_type.shape.dim]
        for each in declarations
    }


def nodes_of(proto, op):
    return [node.name for node in proto.graph.node if node.op_type == op]


# ONNX's evaluator pools wrongly with ceil_mode, dilation or three axes; test_operators.py covers those.
@pytest.mark.parametrize("name", [name for name in GROUPS if name not in ("layers", "pooling")])
def test_operators_hold_at_another_batch(export, name):
    model, x = Group(name), examples(3)
    actual = evaluate(export(model, examples(1)), x)
    with torch.no_grad():
        assert_matches(actual, copy.deepcopy(model).double()(x.double()), model(x), jointly=False)


def test_names(export):
    class Pair(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = mlp(3, 4, 2)

        def forward(self, left, scale, right, unused=None):
            return self.body(left * scale + right)

    x = torch.randn(1, 3)
    proto = export(Pair(), (x, 2.0, x))
    assert shapes(proto.graph.input) == {"left": ["batch", 3], "right": ["batch", 3]}
    assert shapes(proto.graph.output) == {"output": ["batch", 2]}
    assert nodes_of(proto, "Gemm") == ["body.0", "body.2"]
    assert metadata(proto)["parameters"] == list(Pair().state_dict())


Point = collections.namedtuple("Point", "u v")
Fields = dataclasses.make_dataclass("Fields", ["logits", "hidden"])


@pytest.mark.parametrize(
    ("pack", "names"),
    [
        (lambda y: (y, y), ["output_0", "output_1"]),
        (lambda y: [y], ["output"]),
        (lambda y: Point(y, y + 1), ["u", "v"]),
        (lambda y: Fields(y, None), ["logits"]),
        (lambda y: {"a": y, "b": (y + 1, y + 2)}, ["a", "b_0", "b_1"]),
    ],
)
def test_output_names(export, pack, names):
    assert list(shapes(export(Lambda(lambda _, x: pack(x * 2))).graph.output)) == names


def test_compiled_module_keeps_its_names(export):
    assert metadata(export(torch.compile(nn.Linear(3, 2), backend="eager")))["parameters"] == ["weight", "bias"]


def test_roles(export):
    def forward(self, x):
        with torch.no_grad():
            hint = self.teacher(x)
        return self.b(self.a(x)) * self.scale + self.table + self.plain + self.listed[0] + hint

    model = Lambda(forward, a=nn.Linear(3, 3), b=nn.Linear(3, 3), teacher=nn.Linear(3, 3, False), plain=torch.ones(3))
    model.b.weight = model.a.weight
    model.b.bias.requires_grad = False
    model.listed = [nn.Parameter(torch.ones(3))]
    model.late = nn.ParameterList(model.listed)
    model.spare = nn.Parameter(torch.ones(2, dtype=torch.bfloat16))
    model.register_buffer("scale", torch.full([3], 2.0))
    model.register_buffer("table", torch.ones(3), persistent=False)
    model.register_buffer("count", torch.tensor(7))

    proto = export(model)
    assert metadata(proto) == {
        "version": 1,
        "parameters": ["a.weight", "a.bias", "late.0"],
        "frozen": ["b.bias", "teacher.weight"],
        "buffers": ["scale"],
        "carried": ["spare", "count"],
        "aliases": {"a.weight": ["b.weight"]},
    }
    values = {each.name: onnx.numpy_helper.to_array(each) for each in proto.graph.initializer}
    assert values["count"] == 7
    assert values["spare"].astype(float).tolist() == [1, 1]


def test_equal_parameters_stay_apart(export):
    layer = nn.Linear(3, 3)
    recorded = metadata(export(nn.Sequential(layer, copy.deepcopy(layer))))
    assert (len(recorded["parameters"]), recorded["aliases"]) == (4, {})


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("normalize", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
def test_weight_norm(export, normalize):
    model, x = normalize(nn.Linear(3, 2)), torch.randn(5, 3)
    proto = export(model)
    assert metadata(proto)["parameters"] == list(model.state_dict())
    torch.testing.assert_close(evaluate(proto, x)["output"], model(x))


@pytest.mark.parametrize("refused", [False, True])
def test_module_is_untouched(export, refused):
    def forward(self, x):
        self.last = self.net(x.mul_(2))
        self.history.append(self.last)
        return self.last * (random.random() if refused else 1)

    net = nn.Sequential(nn.Linear(3, 3), nn.Dropout(), nn.BatchNorm1d(3))
    model, x = Lambda(forward, net=net, history=[], last=None).eval(), torch.ones(2, 3)

    def snapshot():
        modules = [(module.training, list(vars(module)), len(module._forward_hooks)) for module in model.modules()]
        state = {name: (id(t), t.tolist(), t.grad) for name, t in model.state_dict(keep_vars=True).items()}
        generators = torch.get_rng_state().tolist(), random.getstate()
        return modules, state, generators, x.tolist(), model.last, len(model.history), "len" in globals()

    before = snapshot()
    if refused:
        with pytest.raises(xtc_torch.ExportError):
            export(model, x)
    else:
        export(model, x)
    assert snapshot() == before


@pytest.mark.parametrize(
    ("prepare", "live"),
    [
        (lambda model: model, ["1", "3"]),
        (lambda model: model.eval(), ["1", "3"]),
        (lambda model: model[1].eval(), ["3"]),
        (lambda model: model.eval()[1].train(), ["1"]),
    ],
    ids=["training", "evaluation", "one frozen", "one live"],
)
def test_modes(export, prepare, live):
    model = nn.Sequential(nn.Linear(3, 3), nn.Dropout(), nn.Linear(3, 3), nn.Dropout(inplace=True), nn.Linear(3, 3))
    prepare(model)
    proto = export(model)
    assert nodes_of(proto, "Dropout") == live
    assert (len(nodes_of(proto, "Gemm")), nodes_of(proto, "Training")) == (3, [])


def test_branch_on_training(export):
    model = Lambda(lambda self, x: self.fc(x) if self.training else self.fc(x).softmax(1), fc=nn.Linear(3, 3))
    proto, x = export(model), torch.randn(4, 3)
    assert len(nodes_of(proto, "Gemm")) == 1
    for training in (True, False):
        torch.testing.assert_close(evaluate(proto, x, training=training)["output"], model.train(training)(x))


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_caller_without_gradients(export, context):
    model = nn.Linear(3, 2)
    with context():
        proto = export(model)
    assert (metadata(proto)["parameters"], nodes_of(proto, "StopGradient")) == (["weight", "bias"], [])


@pytest.mark.parametrize(
    ("batch", "function"),
    [(1, lambda x: x.view(1, 3)), (4, lambda x: x.view(4, 3)), (4, lambda x: x * 2 if x.size(0) > 2 else x)],
)
def test_fixed_batch(export, batch, function):
    with pytest.warns(UserWarning, match=f"fixed at {batch}"):
        proto = export(Lambda(lambda _, x: function(x)), torch.randn(batch, 3))
    assert shapes(proto.graph.input) == {"x": [batch, 3]}


def test_missing_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match=f"there is no folder '{tmp_path / 'absent'}'"):
        xtc_torch.export(nn.Linear(3, 2), torch.randn(2, 3), tmp_path / "absent/model.pb")


def test_external_data(export, tmp_path, monkeypatch):
    monkeypatch.setattr(xtc_torch.exporter, "_MAX_INLINE_BYTES", 4096)
    model, x = mlp(3, 700, 2), torch.randn(2, 3)
    for _ in range(2):
        proto = export(model)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.pb", "model.pb.data"]
    assert (tmp_path / "model.pb.data").stat().st_size == 4 * 700 * (3 + 1 + 2)
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
    torch.testing.assert_close(evaluate(proto, x)["output"], model(x))


def test_example_is_what_its_script_exports(export):
    folder = ROOT / "examples/fashion-mnist"
    fresh = export(runpy.run_path(str(folder / "export.py"))["LeNet"](), torch.zeros(1, 1, 28, 28))
    shipped = onnx.load(folder / "model.pb")
    # PyTorch's initial weights differ in rounding between processors.
    for proto in (fresh, shipped):
        for initializer in proto.graph.initializer:
            initializer.ClearField("raw_data")
    assert fresh == shipped
