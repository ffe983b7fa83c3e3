"""Makes the updates of running statistics, which PyTorch does as side effects, values of the trace."""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from xtc_torch.lowerings.table import aten

_COUNTER = "num_batches_tracked"


class RunningStatistics:
    """Stands in for the calls that update them, during one run of `forward`."""

    def __init__(self, model: nn.Module, report: Callable[[str], None]) -> None:
        self._report = report
        self._buffers = {id(buffer): name for name, buffer in model.named_buffers()}
        # The latest value of each buffer that has changed.
        self.updates: dict[str, Tensor] = {}
        # The counter of a layer with momentum=None, from when it is asked for its value until the norm is called.
        self._count: Tensor | None = None
        self._calls: dict[Any, Callable[..., Any]] = {
            F.batch_norm: self._batch_norm,
            F.instance_norm: self._instance_norm,
            torch.batch_norm: self._reordered(self._batch_norm),
            torch.instance_norm: self._reordered(self._instance_norm),
        }

    def latest(self, tensor: Tensor) -> Tensor:
        return self.updates.get(self._buffers.get(id(tensor), ""), tensor)

    def intercept(self, layer: nn.Module, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result of the call, or None if it updates no statistics. The arguments are `latest` already."""
        if func in self._calls:
            return self._calls[func](*args, **kwargs)
        if func in (Tensor.add_, Tensor.__iadd__) and (name := self._name_of(args[0])).endswith(_COUNTER):
            self.updates[name] = torch.add(*args, **kwargs)
            return self.updates[name]
        cumulative = isinstance(layer, nn.modules.batchnorm._BatchNorm) and layer.momentum is None
        if func in (Tensor.__float__, Tensor.item) and cumulative and self._name_of(args[0]).endswith(_COUNTER):
            # The trace cannot follow a Python number, so NaN marks the momentum that the layer makes of it.
            self._count = args[0]
            return math.nan
        return None

    def accepts(self, name: str, value: Any) -> bool:
        """Whether `forward` may assign `value` to the buffer `name`, as `+=` does."""
        return value is not None and self.updates.get(name) is value

    def _name_of(self, tensor: Tensor) -> str:
        updated = (name for name, value in self.updates.items() if value is tensor)
        return self._buffers.get(id(tensor)) or next(updated, "")

    def _store(self, old: Tensor, new: Tensor) -> None:
        if name := self._name_of(old):
            self.updates[name] = new
        else:
            self._report("keeps running statistics in a tensor that is not a buffer; use register_buffer")

    @staticmethod
    def _reordered(call: Callable[..., Any]) -> Callable[..., Any]:
        def reordered(
            input: Tensor, weight: Any, bias: Any, running_mean: Any, running_var: Any, *args: Any, **kwargs: Any
        ) -> Any:
            kwargs.pop("cudnn_enabled", None)
            return call(input, running_mean, running_var, weight, bias, *args[:3], **kwargs)

        return reordered

    def _batch_norm(
        self,
        input: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Tensor | None:
        if not training or running_mean is None or running_var is None:
            return None
        count, self._count = self._count if math.isnan(momentum) else None, None
        y, _, _, *statistics = aten._native_batch_norm_legit_functional(
            input, weight, bias, running_mean, running_var, True, momentum if count is None else 1.0, eps
        )
        for old, new in zip((running_mean, running_var), statistics, strict=True):
            self._store(old, new if count is None else old * (1 - 1 / count) + new / count)
        return y

    def _instance_norm(
        self,
        input: Tensor,
        running_mean: Tensor | None = None,
        running_var: Tensor | None = None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        use_input_stats: bool = True,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Tensor | None:
        if not use_input_stats or running_mean is None or running_var is None:
            return None
        x, axes = input.detach(), list(range(2, input.dim()))
        for old, each in ((running_mean, x.mean(axes)), (running_var, x.var(axes))):
            self._store(old, old * (1 - momentum) + each.mean(0) * momentum)
        return F.instance_norm(input, None, None, weight, bias, eps=eps)
