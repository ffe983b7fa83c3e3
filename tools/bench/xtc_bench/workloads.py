"""What is timed. A workload is an entry here and one of the same name in jax_peer.py."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from xtc_bench import torch_models


@dataclass(frozen=True)
class Workload:
    model: nn.Module
    inputs: tuple[Tensor, ...]
    label: Tensor
    criterion: Callable[[Tensor, Tensor], Tensor]
    optimizer: Callable[..., torch.optim.Optimizer]
    # The same loss and optimizer, for xtc.
    solver: str

    def loss(self, *inputs: Tensor) -> Tensor:
        return self.criterion(self.model(*inputs), self.label)


def _image_classifier(model: nn.Module, shape: tuple[int, ...], classes: int) -> Workload:
    return Workload(
        model,
        (torch.randn(shape),),
        torch.randint(classes, shape[:1]),
        nn.functional.cross_entropy,
        functools.partial(torch.optim.SGD, lr=1e-3, momentum=0.9, weight_decay=5e-4),
        "loss { cross_entropy {} } optimizer { sgd { momentum: 0.9 weight_decay: 5e-4 } } learning_rate { base: 1e-3 }",
    )


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "lenet": lambda: _image_classifier(torch_models.lenet(), (64, 1, 28, 28), 10),
    "cifar10_quick": lambda: _image_classifier(torch_models.cifar10_quick(), (100, 3, 32, 32), 10),
}
