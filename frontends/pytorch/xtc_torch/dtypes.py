"""The element types that xtc lacks: which are refused, and which can be widened exactly."""

from collections.abc import Iterator

import torch
from torch import Tensor, fx, nn

from xtc_torch.errors import UnsupportedError
from xtc_torch.lowerings.table import aten, overloads

_NARROW_INTEGERS = (torch.int8, torch.int16, torch.uint8, torch.uint16)
_FLOATS = (torch.float32, torch.float64)
_CASTS = overloads(aten.to, aten._to_copy, aten.type_as)
_MOVES = overloads(
    *(aten.alias, aten.cat, aten.clone, aten.contiguous, aten.expand, aten.flatten, aten.flip, aten.permute),
    *(aten.repeat, aten.reshape, aten.select, aten.slice, aten.split_with_sizes, aten.squeeze, aten.t),
    *(aten.transpose, aten.unflatten, aten._unsafe_view, aten.unsqueeze, aten.view.default),
)


def widened(dtype: torch.dtype) -> torch.dtype:
    return torch.int32 if dtype in _NARROW_INTEGERS else dtype


def result_type(node: fx.Node, dtype: torch.dtype) -> torch.dtype:
    """The type in the file of an op's result, which has `dtype` in PyTorch."""
    if dtype.is_complex or (dtype.is_floating_point and dtype not in _FLOATS):
        raise UnsupportedError(f"in {dtype}")
    examples = [source.meta.get("val") for source in node.all_input_nodes]
    operands = {example.dtype for example in examples if isinstance(example, Tensor)}
    # Narrow arithmetic wraps around, and so does a number that a narrow tensor is compared with.
    if dtype in _NARROW_INTEGERS and (operands != {dtype} or node.target not in _CASTS + _MOVES):
        raise UnsupportedError(f"in {dtype} (use .float() or .int() instead)")
    if dtype == torch.bool and node.target not in _CASTS and (narrow := operands.intersection(_NARROW_INTEGERS)):
        raise UnsupportedError(f"in {narrow.pop()} (use .float() or .int() instead)")
    return widened(dtype)


def precision_problems(model: nn.Module, inputs: dict[str, Tensor]) -> Iterator[str]:
    precisions = {parameter.dtype for parameter in model.parameters() if parameter.is_floating_point()}
    if precisions and torch.float32 not in precisions:
        yield f"the module is in {precisions.pop()}, but xtc trains in float32; export model.float()"
    for name, tensor in inputs.items():
        if tensor.is_floating_point() and tensor.dtype != torch.float32:
            yield f"the input '{name}' is in {tensor.dtype}, but xtc trains in float32; pass its .float()"
