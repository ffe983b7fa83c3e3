"""Whole networks on every target: the loss, each gradient, three steps, and then evaluation."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness import Comparison, Lambda, WithLoss, classifier, mlp
from networks import small_resnet
from xtc_bench.torch_models import cifar10_quick, lenet


def cnn(*layers, classes=7):
    return nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(classes))


# The network, the shape of a sample and the batch. Sizes are 1, primes, and one past a vector, a tile or a panel.
NETWORKS = {
    "lenet": (lenet, (1, 28, 28), 64),
    "cifar10_quick": (cifar10_quick, (3, 32, 32), 10),
    "small_resnet": (small_resnet, (3, 17, 17), 5),
    "mlp_ones": (lambda: mlp(1, 1, 2, activation=nn.Tanh), (1,), 1),
    "mlp_primes": (lambda: mlp(13, 37, 101, 3), (13,), 11),
    "mlp_past_tile": (lambda: mlp(17, 65, 33, 129, 9, activation=nn.GELU), (17,), 7),
    "mlp_past_block": (lambda: mlp(513, 257, 1025, 17, activation=nn.Sigmoid), (513,), 193),
    "mlp_over_tokens": (lambda: cnn(nn.Linear(5, 19), nn.SiLU(), nn.Linear(19, 3, bias=False)), (7, 5), 5),
    "cnn_ones": (lambda: cnn(nn.Conv2d(1, 1, 1), nn.Tanh(), nn.Conv2d(1, 1, 3, padding=1)), (1, 1, 1), 1),
    "cnn_primes": (
        lambda: cnn(nn.Conv2d(3, 7, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(7, 13, (2, 5), bias=False)),
        (3, 11, 17),
        5,
    ),
    "cnn_past_tile": (
        lambda: cnn(nn.Conv2d(17, 65, 3, padding=1), nn.ReLU(), nn.Conv2d(65, 33, 1), nn.AdaptiveAvgPool2d(1)),
        (17, 7, 7),
        3,
    ),
    "cnn_strides": (
        lambda: cnn(nn.Conv2d(2, 9, 5, 2, 2), nn.ELU(), nn.Conv2d(9, 5, 3, (3, 2), (0, 3)), nn.Conv2d(5, 4, 1, 2)),
        (2, 23, 14),
        3,
    ),
    "cnn_dilation": (
        lambda: cnn(nn.Conv2d(2, 5, 4, padding="same"), nn.Tanh(), nn.Conv2d(5, 6, 3, (1, 2), 1, (2, 3))),
        (2, 9, 13),
        2,
    ),
    "cnn_groups": (
        lambda: cnn(
            nn.Conv2d(4, 6, 3, groups=2),
            nn.LeakyReLU(),
            nn.Conv2d(6, 18, 3, padding=1, groups=6),
            nn.PReLU(18),
            nn.Conv2d(18, 18, 3, 2, 1, groups=18),
        ),
        (4, 9, 8),
        3,
    ),
    "cnn_ceil_pools": (
        lambda: cnn(
            nn.Conv2d(1, 5, 3, padding=1, padding_mode="reflect"),
            nn.MaxPool2d(2, 2, 1, ceil_mode=True),
            nn.Conv2d(5, 17, 2),
            nn.AvgPool2d(3, 2, 1, ceil_mode=True),
            nn.MaxPool2d((2, 3), 2, ceil_mode=True),
        ),
        (1, 17, 17),
        3,
    ),
    "cnn_1d": (
        lambda: cnn(
            nn.Conv1d(3, 17, 7, 2, 3), nn.ReLU(), nn.MaxPool1d(3), nn.Conv1d(17, 5, 2, dilation=3), nn.AvgPool1d(2)
        ),
        (3, 101),
        5,
    ),
    "cnn_transposed": (
        lambda: cnn(
            nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
            nn.Tanh(),
            nn.ConvTranspose2d(6, 17, (2, 3), (3, 1), (0, 2), (2, 1), dilation=(1, 2)),
            nn.ConvTranspose2d(17, 17, 2, 2, groups=17, bias=False),
        ),
        (4, 3, 4),
        3,
    ),
    "cnn_transposed_1d_3d": (
        lambda: cnn(
            nn.ConvTranspose1d(2, 3, 4, 1, 0, 2, dilation=3), nn.Unflatten(2, (2, 3, 3)), nn.ConvTranspose3d(3, 2, 2, 2)
        ),
        (2, 7),
        2,
    ),
    "cnn_3d": (lambda: cnn(nn.Conv3d(2, 3, 2), nn.Tanh(), nn.Conv3d(3, 5, 3, 2, 1), nn.AvgPool3d(2)), (2, 5, 6, 7), 2),
}

# QEMU does about a third of a GFLOP in a second.
EMULATED = {
    "lenet": 5,
    "small_resnet": 3,
    "mlp_past_tile": 7,
    "cnn_past_tile": 3,
    "cnn_strides": 3,
    "cnn_groups": 3,
    "cnn_ceil_pools": 3,
}


def compare(folder, name, target, batch=None):
    build, shape, usual_batch = NETWORKS[name]
    comparison = classifier(folder, build(), shape, batch or usual_batch, target=target)
    comparison.check_gradients()
    weights = comparison.check_steps()
    comparison.check_eval(weights)
    comparison.check_predict(weights)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("name", NETWORKS)
def test_native(tmp_path, name):
    compare(tmp_path, name, "native")


@pytest.mark.parametrize("name", EMULATED)
@pytest.mark.parametrize("target", ["a64fx", "sve256", "neon", "sse2", "avx", "avx2", "avx512"])
def test_target(tmp_path, target, name):
    compare(tmp_path, name, target, EMULATED[name])


@pytest.mark.parametrize("axes", [(1,), (2,), (1, 2)])
def test_long_sums_keep_their_digits(tmp_path, axes):
    model = Lambda(
        lambda self, x: (x * self.scale).mean(axes, keepdim=True).flatten(1)[:, :1], scale=nn.Parameter(torch.ones(1))
    )
    x = torch.full([2, *(100_000 if axis == axes[0] else 3 for axis in (1, 2))], 0.1)
    comparison = Comparison(tmp_path, WithLoss(model, F.mse_loss), {"x": x, "target": torch.zeros(2, 1)}, batch=2)
    comparison.check_gradients()


@pytest.mark.parametrize("reach", [1e-3, 1e3, 1e6])
def test_sine_and_cosine_of_any_angle(tmp_path, reach):
    model = Lambda(lambda self, x: self.fc(torch.cat([x.sin() / min(reach, 1), x.cos()], 1)), fc=nn.Linear(40, 3))
    inputs = {"x": torch.randn(4, 20) * reach, "target": torch.zeros(4, 3)}
    Comparison(tmp_path, WithLoss(model, F.mse_loss), inputs, batch=4).check_gradients()


@pytest.mark.parametrize("planned", [1, 12, 48])
def test_any_number_of_threads(tmp_path, planned):
    build, shape, batch = NETWORKS["cnn_primes"]
    comparison = classifier(tmp_path, build(), shape, batch, threads=planned)
    for threads in (1, 2, 12, 48):
        comparison.check_steps(f"-threads={threads}")


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16])
def test_narrow_integer_input(tmp_path, dtype):
    limits = torch.iinfo(dtype)
    model = Lambda(
        lambda self, x: self.fc((x.permute(0, 2, 1).flatten(1).float() / limits.max).to(self.fc.weight.dtype)),
        fc=nn.Linear(6, 3),
    )
    x = torch.randint(limits.min, limits.max + 1, (9, 2, 3), dtype=dtype)
    Comparison(tmp_path, model, {"x": x}, torch.randint(3, (9,)), batch=4).check_steps()
