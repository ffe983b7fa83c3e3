"""jax_peer WORKLOAD: times one jitted step, with channels-last tensors and donated state."""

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

Layer = tuple[Array, Array]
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


def _conv(x: Array, layer: Layer, padding: str) -> Array:
    return lax.conv_general_dilated(x, layer[0], (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC")) + layer[1]


def _halve(x: Array, side: int, start: float, combine: Callable[[Array, Array], Array]) -> Array:
    """Pools with stride 2. On an even extent, SAME is PyTorch's ceil_mode."""
    return lax.reduce_window(x, start, combine, (1, side, side, 1), (1, 2, 2, 1), "SAME")


def _momentum(parameters: Any, velocities: Any, gradients: Any) -> tuple[Any, Any]:
    velocities = jax.tree.map(lambda v, g, w: 0.9 * v + (g + 5e-4 * w), velocities, gradients, parameters)
    return jax.tree.map(lambda w, v: w - 1e-3 * v, parameters, velocities), velocities


def _image_classifier(network: Callable[..., Array], layers: list[Layer], shape: tuple[int, ...]) -> Workload:
    def loss(layers: list[Layer], images: Array, labels: Array) -> Array:
        return -jax.nn.log_softmax(network(images, *layers))[jnp.arange(len(labels)), labels].mean()

    classes = len(layers[-1][1])
    batch = jnp.array(_random.normal(size=shape), jnp.float32), jnp.array(_random.integers(classes, size=shape[0]))
    return Workload(layers, jax.tree.map(jnp.zeros_like, layers), batch, loss, _momentum)


def _lenet() -> Workload:
    def network(x: Array, conv1: Layer, conv2: Layer, fc1: Layer, fc2: Layer) -> Array:
        for layer in (conv1, conv2):
            x = _halve(_conv(x, layer, "VALID"), 2, -jnp.inf, lax.max)
        return _linear(jax.nn.relu(_linear(x, fc1)), fc2)

    shapes = (5, 5, 1, 20), (5, 5, 20, 50), (800, 500), (500, 10)
    return _image_classifier(network, [_layer(*shape) for shape in shapes], (64, 28, 28, 1))


def _cifar10_quick() -> Workload:
    def network(x: Array, conv1: Layer, conv2: Layer, conv3: Layer, fc1: Layer, fc2: Layer) -> Array:
        x = jax.nn.relu(_halve(_conv(x, conv1, "SAME"), 3, -jnp.inf, lax.max))
        for layer in (conv2, conv3):
            # Edge windows hold fewer than nine numbers. Ignoring that can only favour the peer.
            x = _halve(jax.nn.relu(_conv(x, layer, "SAME")), 3, 0.0, lax.add) / 9
        return _linear(_linear(x, fc1), fc2)

    shapes = (5, 5, 3, 32), (5, 5, 32, 32), (5, 5, 32, 64), (1024, 64), (64, 10)
    return _image_classifier(network, [_layer(*shape) for shape in shapes], (100, 32, 32, 3))


WORKLOADS = {"lenet": _lenet, "cifar10_quick": _cifar10_quick}


def main(name: str) -> None:
    workload = WORKLOADS[name]()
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
