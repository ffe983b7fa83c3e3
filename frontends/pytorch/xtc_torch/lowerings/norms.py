"""Batch, instance, group and layer norm."""

from collections.abc import Sequence
from typing import Any

from xtc_torch.errors import UnsupportedError
from xtc_torch.graph import Size, Value
from xtc_torch.lowerings.table import Result, aten, lowers


def _filled(result: Result, given: Value | None, fill: float, shape: Sequence[Size]) -> Value:
    return given or result.convert(fill).expand(shape)


def _affine(result: Result, weight: Value | None, bias: Value | None, count: Size) -> list[Value]:
    return [_filled(result, weight, 1, [count]), _filled(result, bias, 0, [count])]


@lowers(aten.batch_norm)
def _batch_norm(
    result: Result,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    live: bool,
    _momentum: float,
    epsilon: float,
    *_: object,
) -> Value:
    affine = _affine(result, weight, bias, x.shape[1])
    if not live:
        return result.graph.node("BatchNormalization", x, *affine, mean, variance, epsilon=float(epsilon))
    if mean or variance:
        raise UnsupportedError("with running statistics, unless it is called through torch.nn.functional,")
    # Constants in place of buffers tell xtc that there are no running statistics.
    unused = reversed(_affine(result, None, None, x.shape[1]))
    return result.graph.live_batch_norm([x, *affine, *unused], float(epsilon), 0.0, tracked=False)[0]


@lowers(aten._native_batch_norm_legit.no_stats)
def _untracked_batch_norm(result: Result, x: Value, weight: Value, bias: Value, *settings: Any) -> list[Value]:
    return [_batch_norm(result, x, weight, bias, None, None, *settings)]


@lowers(aten._native_batch_norm_legit_no_training)
def _frozen_batch_norm(result: Result, *arguments: Any) -> list[Value]:
    *tensors, momentum, epsilon = arguments
    return [_batch_norm(result, *tensors, False, momentum, epsilon)]


@lowers(aten._native_batch_norm_legit_functional)
def _tracked_batch_norm(
    result: Result,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value,
    variance: Value,
    live: bool,
    momentum: float,
    epsilon: float,
) -> list[Any]:
    if not live:
        return [
            _batch_norm(result, x, weight, bias, mean, variance, live, momentum, epsilon),
            None,
            None,
            mean,
            variance,
        ]
    inputs = [x, *_affine(result, weight, bias, x.shape[1]), mean, variance]
    y, *statistics = result.graph.live_batch_norm(inputs, float(epsilon), float(momentum), tracked=True)
    return [y, None, None, *statistics]


@lowers(aten.instance_norm)
def _instance_norm(
    result: Result,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    mean: Value | None,
    variance: Value | None,
    live: bool,
    momentum: float,
    epsilon: float,
    *_: object,
) -> Value:
    if not live or mean or variance:
        return _batch_norm(result, x, weight, bias, mean, variance, live, momentum, epsilon)
    return x.apply("InstanceNormalization", *_affine(result, weight, bias, x.shape[1]), epsilon=float(epsilon))


@lowers(aten.group_norm)
def _group_norm(
    result: Result, x: Value, groups: int, weight: Value | None, bias: Value | None, epsilon: float, *_: object
) -> Value:
    # At this opset, GroupNormalization has one weight for each group and not for each channel.
    batch, channels, *spatial = x.shape
    y = x.reshape([batch, groups, channels // groups, *spatial])
    y = y.apply("InstanceNormalization", *_affine(result, None, None, groups), epsilon=float(epsilon)).reshape(x.shape)
    column = [channels] + [1] * len(spatial)
    y = y * weight.reshape(column) if weight else y
    return y + bias.reshape(column) if bias else y


@lowers(aten.layer_norm)
def _layer_norm(
    result: Result, x: Value, shape: list[Size], weight: Value | None, bias: Value | None, epsilon: float, *_: object
) -> Value:
    scale = _filled(result, weight, 1, shape)
    return result.graph.node("LayerNormalization", x, scale, bias, axis=-len(shape), epsilon=float(epsilon))
