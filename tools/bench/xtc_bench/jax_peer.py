"""jax_peer CASE: times one jitted step, with channels-last tensors and donated state."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xtc_bench import timing
from xtc_bench.cases import Case

Layer = tuple[Array, Array]
# A convolution's weight, and its batch norm's scale and shift.
NormedLayer = tuple[Array, Array, Array]
_random = np.random.default_rng(0)


@dataclass(frozen=True)
class Workload:
    parameters: Any
    slots: Any
    batch: tuple[Array, ...]
    # (parameters, *batch) to a number.
    loss: Callable[..., Array]
    # (parameters, slots, gradients) to new parameters and slots.
    update: Callable[[Any, Any, Any], tuple[Any, Any]]


def _layer(*shape: int) -> Layer:
    bound = math.prod(shape[:-1]) ** -0.5
    return jnp.array(_random.uniform(-bound, bound, shape), jnp.float32), jnp.zeros(shape[-1])


def _linear(x: Array, layer: Layer) -> Array:
    return x.reshape(len(x), -1) @ layer[0] + layer[1]


def _convolve(x: Array, weight: Array, stride: int, padding: str | list[tuple[int, int]]) -> Array:
    return lax.conv_general_dilated(x, weight, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def _conv(x: Array, layer: Layer, padding: str) -> Array:
    return _convolve(x, layer[0], 1, padding) + layer[1]


def _halve(x: Array, side: int, start: float, combine: Callable[[Array, Array], Array]) -> Array:
    """Pools with stride 2. On an even extent, SAME is PyTorch's ceil_mode."""
    return lax.reduce_window(x, start, combine, (1, side, side, 1), (1, 2, 2, 1), "SAME")


def _momentum(parameters: Any, velocities: Any, gradients: Any) -> tuple[Any, Any]:
    velocities = jax.tree.map(lambda v, g, w: 0.9 * v + (g + 5e-4 * w), velocities, gradients, parameters)
    return jax.tree.map(lambda w, v: w - 1e-3 * v, parameters, velocities), velocities


def _image_classifier(network: Callable[..., Array], layers: list[Any], case: Case, channels: int) -> Workload:
    def loss(layers: list[Any], images: Array, labels: Array) -> Array:
        return -jax.nn.log_softmax(network(images, *layers))[jnp.arange(len(labels)), labels].mean()

    classes, shape = len(layers[-1][1]), (case.batch, case.side, case.side, channels)
    batch = jnp.array(_random.normal(size=shape), jnp.float32), jnp.array(_random.integers(classes, size=shape[0]))
    return Workload(layers, jax.tree.map(jnp.zeros_like, layers), batch, loss, _momentum)


def _lenet(case: Case) -> Workload:
    def network(x: Array, conv1: Layer, conv2: Layer, fc1: Layer, fc2: Layer) -> Array:
        for layer in (conv1, conv2):
            x = _halve(_conv(x, layer, "VALID"), 2, -jnp.inf, lax.max)
        return _linear(jax.nn.relu(_linear(x, fc1)), fc2)

    shapes = (5, 5, 1, 20), (5, 5, 20, 50), (800, 500), (500, 10)
    return _image_classifier(network, [_layer(*shape) for shape in shapes], case, 1)


def _cifar10_quick(case: Case) -> Workload:
    def network(x: Array, conv1: Layer, conv2: Layer, conv3: Layer, fc1: Layer, fc2: Layer) -> Array:
        x = jax.nn.relu(_halve(_conv(x, conv1, "SAME"), 3, -jnp.inf, lax.max))
        for layer in (conv2, conv3):
            # Edge windows hold fewer than nine numbers. Ignoring that can only favour the peer.
            x = _halve(jax.nn.relu(_conv(x, layer, "SAME")), 3, 0.0, lax.add) / 9
        return _linear(_linear(x, fc1), fc2)

    shapes = (5, 5, 3, 32), (5, 5, 32, 32), (5, 5, 32, 64), (1024, 64), (64, 10)
    return _image_classifier(network, [_layer(*shape) for shape in shapes], case, 3)


def _normed_layer(taps: int, inputs: int, outputs: int) -> NormedLayer:
    weight, shift = _layer(taps, taps, inputs, outputs)
    return weight, jnp.ones(outputs), shift


def _conv_and_norm(x: Array, layer: NormedLayer, stride: int = 1) -> Array:
    """It keeps no running statistics, which can only favour the peer."""
    weight, scale, shift = layer
    y = _convolve(x, weight, stride, [(len(weight) // 2,) * 2] * 2)
    return jax.nn.standardize(y, (0, 1, 2), epsilon=1e-5) * scale + shift


def _bottleneck(x: Array, block: dict[str, NormedLayer], stride: int) -> Array:
    y = jax.nn.relu(_conv_and_norm(x, block["narrow"]))
    y = jax.nn.relu(_conv_and_norm(y, block["spatial"], stride))
    shortcut = _conv_and_norm(x, block["project"], stride) if "project" in block else x
    return jax.nn.relu(_conv_and_norm(y, block["widen"]) + shortcut)


def _resnet50(case: Case) -> Workload:
    """torchvision's, in which the 3x3 convolution has the stride."""

    def network(x: Array, stem: NormedLayer, stages: list[list[dict[str, NormedLayer]]], fc: Layer) -> Array:
        x = jax.nn.relu(_conv_and_norm(x, stem, 2))
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0)))
        for stage in stages:
            for block in stage:
                x = _bottleneck(x, block, 2 if block is stage[0] and stage is not stages[0] else 1)
        return _linear(x.mean((1, 2)), fc)

    def block(inputs: int, width: int) -> dict[str, NormedLayer]:
        shapes = {"narrow": (1, inputs, width), "spatial": (3, width, width), "widen": (1, width, 4 * width)}
        if inputs != 4 * width:
            shapes["project"] = 1, inputs, 4 * width
        return {name: _normed_layer(*shape) for name, shape in shapes.items()}

    stages = [
        [block(inputs, width), *(block(4 * width, width) for _ in range(count - 1))]
        for inputs, width, count in ((64, 64, 3), (256, 128, 4), (512, 256, 6), (1024, 512, 3))
    ]
    return _image_classifier(network, [_normed_layer(7, 3, 64), stages, _layer(2048, 1000)], case, 3)


WORKLOADS = {"lenet": _lenet, "cifar10_quick": _cifar10_quick, "resnet50": _resnet50}


def main(text: str) -> None:
    case = Case.parse(text)
    workload = WORKLOADS[case.name](case)
    state = workload.parameters, workload.slots

    @functools.partial(jax.jit, donate_argnums=(0, 1))
    def train(parameters: Any, slots: Any, *batch: Array) -> tuple[Any, Any]:
        return workload.update(parameters, slots, jax.grad(workload.loss)(parameters, *batch))

    def step() -> None:
        nonlocal state
        state = jax.block_until_ready(train(*state, *workload.batch))

    timing.report(step)


if __name__ == "__main__":
    main(*sys.argv[1:])
