"""The module's state_dict: its names, ties and roles."""

import itertools
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from xtc_torch.errors import refuse
from xtc_torch.graph import ELEMENT_TYPES, Graph, Value


def _extent(tensor: Tensor) -> tuple[int, int]:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def _unsaveable(name: str, value: Any) -> str | None:
    if not isinstance(value, Tensor):
        return f"'{name}' in the state_dict is not a tensor"
    if nn.parameter.is_lazy(value) or value.is_meta:
        return f"'{name}' has no values yet; initialize the module first"
    if value.dtype not in ELEMENT_TYPES or value.is_sparse:
        return f"'{name}' is not a dense tensor of a plain type"
    return None


class State:
    def __init__(self, model: nn.Module) -> None:
        self._model = model
        entries = model.state_dict(keep_vars=True)
        refuse(filter(None, itertools.starmap(_unsaveable, entries.items())))
        self._names: dict[int, list[str]] = {}
        for name, tensor in entries.items():
            self._names.setdefault(id(tensor), []).append(name)
        # A tied tensor goes by its first name.
        self.tensors: dict[str, Tensor] = {names[0]: entries[names[0]] for names in self._names.values()}
        self._constants: dict[int, tuple[Tensor, Value]] = {}

    def problems(self) -> Iterator[str]:
        hooks = nn.modules.module
        if hooks._global_backward_hooks or hooks._global_backward_pre_hooks:
            yield "a gradient hook is registered for all modules"
        for path, module in self._model.named_modules():
            if module._backward_hooks or module._backward_pre_hooks:
                yield f"layer '{path}' has a gradient hook" if path else "the model has a gradient hook"
        for name, parameter in self._model.named_parameters():
            if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
                yield f"'{name}' has a gradient hook"
            if id(parameter) not in self._names:
                yield f"the parameter '{name}' is not in the state_dict"

        extents = sorted((*_extent(tensor), name) for name, tensor in self.tensors.items() if tensor.numel())
        for (_, end, first), (start, _, second) in itertools.pairwise(extents):
            if start < end and (self.tensors[first].requires_grad or self.tensors[second].requires_grad):
                yield f"'{first}' and '{second}' share memory but are two tensors; tie them by assigning one Parameter"

    def initializer(self, graph: Graph, tensor: Tensor) -> Value:
        if id(tensor) in self._names:
            return Value(graph, self._names[id(tensor)][0], tensor.dtype)
        if id(tensor) not in self._constants:
            self._constants[id(tensor)] = tensor, graph.constant(tensor)
        return self._constants[id(tensor)][1]

    def name_updates(self, updates: dict[str, Value], problems: list[str]) -> dict[str, Value]:
        """Takes updates by the buffers' paths, and returns them by their names in the file."""
        named = {}
        for path, value in updates.items():
            if names := self._names.get(id(self._model.get_buffer(path))):
                named[names[0]] = value
            else:
                problems.append(f"forward updates '{path}', which is not in the state_dict; make it persistent")
        return named

    def metadata(self, used: set[str], differentiated: set[str]) -> dict[str, Any]:
        roles: dict[str, list[str]] = {"parameters": [], "frozen": [], "buffers": [], "carried": []}
        for name, tensor in self.tensors.items():
            if name not in used:
                roles["carried"].append(name)
            elif not isinstance(tensor, nn.Parameter):
                roles["buffers"].append(name)
            else:
                # PyTorch's optimizers skip a parameter that gets no gradient, weight decay included.
                roles["parameters" if tensor.requires_grad and name in differentiated else "frozen"].append(name)
        aliases = {first: others for first, *others in self._names.values() if others}
        return {"version": 1, **roles, "aliases": aliases}
