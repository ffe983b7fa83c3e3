"""Activation functions."""

from functools import partial

from xtc_torch.graph import Value
from xtc_torch.lowerings.arithmetic import direct
from xtc_torch.lowerings.table import Result, aten, lowers

for _op, _name in {aten.mish: "Mish", aten.relu: "Relu", aten.sigmoid: "Sigmoid", aten.tanh: "Tanh"}.items():
    lowers(_op)(partial(direct, _name))


@lowers(aten.hardtanh)
def _hardtanh(result: Result, x: Value, low: float, high: float) -> Value:
    return x.replace(x <= low, low).replace(x >= high, high)


@lowers(aten.hardsigmoid)
def _hardsigmoid(result: Result, x: Value) -> Value:
    return (_hardtanh(result, x, -3, 3) + 3) / 6


@lowers(aten.hardswish)
def _hardswish(result: Result, x: Value) -> Value:
    return x * _hardsigmoid(result, x)


@lowers(aten.leaky_relu, aten._prelu_kernel)
def _leaky_relu(result: Result, x: Value, slope: Value | float) -> Value:
    return x.where(x > 0, x * slope)


@lowers(aten.threshold)
def _threshold(result: Result, x: Value, threshold: float, fill: float) -> Value:
    return x.replace(x <= threshold, fill)


@lowers(aten.elu)
def _elu(result: Result, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    if input_scale == 1:
        return x.apply("Elu", alpha=float(alpha)) * scale
    return x.where(x > 0, (x.where(x <= 0, 0) * input_scale).apply("Elu", alpha=float(alpha))) * scale


@lowers(aten.celu)
def _celu(result: Result, x: Value, alpha: float) -> Value:
    return x.apply("Celu", alpha=float(alpha))


@lowers(aten.gelu)
def _gelu(result: Result, x: Value, approximate: str) -> Value:
    return x.apply("Gelu", approximate=approximate)


@lowers(aten.silu)
def _silu(result: Result, x: Value) -> Value:
    return x * x.apply("Sigmoid")


@lowers(aten.softplus)
def _softplus(result: Result, x: Value, beta: float, threshold: float) -> Value:
    scaled = x * beta
    return x.where(scaled > threshold, scaled.apply("Softplus") / beta)


@lowers(aten.log_sigmoid)
def _log_sigmoid(result: Result, x: Value) -> Value:
    return -(-x).apply("Softplus")


def _softmax(op: str, result: Result, x: Value, axis: int, *_: object) -> Value:
    return result.convert(x).apply(op, axis=axis)


lowers(aten.softmax.int, aten._softmax)(partial(_softmax, "Softmax"))
lowers(aten.log_softmax.int, aten._log_softmax)(partial(_softmax, "LogSoftmax"))
