"""Losses inside the model."""

from xtc_torch.graph import Value
from xtc_torch.lowerings.arithmetic import log1p
from xtc_torch.lowerings.table import Result, aten, lowers

# ATen's numbers for the reductions.
_NONE, _MEAN, _SUM = range(3)
_REDUCTIONS = ("none", "mean", "sum")


def _reduce(losses: Value, reduction: int) -> Value:
    return losses if reduction == _NONE else losses.reduce("ReduceMean" if reduction == _MEAN else "ReduceSum")


def _pick(op: str, scores: Value, target: Value, weight: Value | None, reduction: int, ignored: int) -> Value:
    return scores.graph.node(op, scores, target, weight, reduction=_REDUCTIONS[reduction], ignore_index=ignored)


@lowers(aten.nll_loss, aten.nll_loss_nd, aten.nll_loss2d)
def _nll_loss(result: Result, x: Value, target: Value, weight: Value | None, reduction: int, ignored: int) -> Value:
    return _pick("NegativeLogLikelihoodLoss", x, target, weight, reduction, ignored)


@lowers(aten.cross_entropy_loss)
def _cross_entropy(
    result: Result, logits: Value, target: Value, weight: Value | None, reduction: int, ignored: int, smoothing: float
) -> Value:
    indexed = not target.dtype.is_floating_point
    if indexed and not smoothing:
        return _pick("SoftmaxCrossEntropyLoss", logits, target, weight, reduction, ignored)

    logs = logits.apply("LogSoftmax", axis=1)
    weighted = logs * weight.reshape([-1] + [1] * (logits.rank - 2)) if weight else logs
    if not indexed:
        shares = result.convert(target) * (1 - smoothing) + smoothing / logits.shape[1]
        return _reduce(-(weighted * shares).reduce("ReduceSum", [1]), reduction)

    smoothed = weighted * (1 - smoothing) + weighted.reduce("ReduceMean", [1], keep=True) * smoothing
    if not weight or reduction != _MEAN:
        return _nll_loss(result, smoothed, target, None, reduction, ignored)
    total_weight = _nll_loss(result, result.convert(-1).expand(logits.shape), target, weight, _SUM, ignored)
    return _nll_loss(result, smoothed, target, None, _SUM, ignored) / total_weight


@lowers(aten.binary_cross_entropy_with_logits)
def _binary_cross_entropy_with_logits(
    result: Result, logits: Value, target: Value, weight: Value | None, positive_weight: Value | None, reduction: int
) -> Value:
    logits, target = result.convert(logits), result.convert(target)
    positive = (-logits).apply("Softplus") * target * (positive_weight or 1)
    return _reduce((positive + logits.apply("Softplus") * (1 - target)) * (weight or 1), reduction)


@lowers(aten.binary_cross_entropy)
def _binary_cross_entropy(result: Result, x: Value, target: Value, weight: Value | None, reduction: int) -> Value:
    # PyTorch bounds the logarithms and the gradient's denominator separately, so the gradient is written out.
    fixed = x.detach()
    value = (target - 1) * log1p(result, -fixed).apply("Max", -100) - target * fixed.apply("Log").apply("Max", -100)
    slope = (fixed - target.detach()) / (fixed * (1 - fixed)).apply("Max", 1e-12)
    return _reduce((value + (x - fixed) * slope) * (weight or 1), reduction)


@lowers(aten.mse_loss)
def _mse_loss(result: Result, x: Value, target: Value, reduction: int) -> Value:
    error = result.convert(x) - target
    return _reduce(error * error, reduction)


def _huber(error: Value, delta: float) -> Value:
    size = error.apply("Abs")
    return (error * error * 0.5).where(size < delta, (size - 0.5 * delta) * delta)


@lowers(aten.huber_loss)
def _huber_loss(result: Result, x: Value, target: Value, reduction: int, delta: float) -> Value:
    return _reduce(_huber(result.convert(x) - target, delta), reduction)


@lowers(aten.smooth_l1_loss)
def _smooth_l1_loss(result: Result, x: Value, target: Value, reduction: int, beta: float) -> Value:
    error = result.convert(x) - target
    return _reduce(_huber(error, beta) / beta if beta else error.apply("Abs"), reduction)


@lowers(aten.xlogy)
def _xlogy(result: Result, x: Value | float, y: Value | float) -> Value:
    x, y = result.convert(x), result.convert(y)
    return x * y.replace(x.apply("Equal", 0).apply("And", y <= 0), 1).apply("Log")
