"""Interpolation."""

from functools import partial
from typing import Any

from xtc_torch.errors import UnsupportedError
from xtc_torch.graph import Value
from xtc_torch.lowerings.table import Result, aten, lowers


def _resize(result: Result, x: Value, scales: list[float] | None, **attributes: Any) -> Value:
    """A scale that does not give a whole size still places the samples, so such an axis keeps it."""
    graph, shape = result.graph, x.shape
    sized, scaled = {}, {}
    for axis in range(2, len(shape)):
        before, after = shape[axis], result.shape[axis]
        if not isinstance(before, int) or not isinstance(after, int):
            raise UnsupportedError("along an axis that depends on the batch")
        if before == after:
            continue
        if scales and abs(before * scales[axis - 2] - after) > 1e-9:
            scaled[axis] = scales[axis - 2]
        else:
            sized[axis] = after
    if sized:
        x = graph.node("Resize", x, None, None, graph.integers(list(sized.values())), axes=list(sized), **attributes)
    if scaled:
        x = graph.node(
            "Resize", x, None, graph.literal(list(scaled.values()), x.dtype), axes=list(scaled), **attributes
        )
    return x


def _nearest(exact: bool, result: Result, x: Value, _size: object, scales: list[float] | None) -> Value:
    coordinates, rounding = ("half_pixel", "round_prefer_ceil") if exact else ("asymmetric", "floor")
    return _resize(result, x, scales, mode="nearest", coordinate_transformation_mode=coordinates, nearest_mode=rounding)


def _smooth(
    attributes: dict[str, Any], result: Result, x: Value, _size: object, corners: bool, scales: list[float] | None
) -> Value:
    if not corners:
        return _resize(result, x, scales, coordinate_transformation_mode="half_pixel", **attributes)
    if "antialias" in attributes:
        raise UnsupportedError("with both antialias and align_corners")
    return _resize(result, x, None, coordinate_transformation_mode="align_corners", **attributes)


for _rank in (1, 2, 3):
    lowers(getattr(aten, f"upsample_nearest{_rank}d").vec)(partial(_nearest, False))
    lowers(getattr(aten, f"_upsample_nearest_exact{_rank}d").vec)(partial(_nearest, True))

_LINEAR, _ANTIALIAS = {"mode": "linear"}, {"antialias": 1, "exclude_outside": 1}
for _op in (aten.upsample_linear1d, aten.upsample_bilinear2d, aten.upsample_trilinear3d):
    lowers(_op.vec)(partial(_smooth, _LINEAR))
lowers(aten.upsample_bicubic2d.vec)(partial(_smooth, {"mode": "cubic"}))
lowers(aten._upsample_bilinear2d_aa.vec)(partial(_smooth, _LINEAR | _ANTIALIAS))
lowers(aten._upsample_bicubic2d_aa.vec)(partial(_smooth, {"mode": "cubic", "cubic_coeff_a": -0.5} | _ANTIALIAS))
