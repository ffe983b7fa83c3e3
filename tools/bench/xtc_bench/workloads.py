"""What is timed, as PyTorch programs."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from xtc_bench import torch_models
from xtc_bench.cases import Case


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


def _network(name: str) -> tuple[nn.Module, int, int]:
    """With its input's channels, and its classes."""
    if name == "lenet":
        return torch_models.lenet(), 1, 10
    if name == "cifar10_quick":
        return torch_models.cifar10_quick(), 3, 10
    if name == "unet":
        return torch_models.UNet(), 3, 4
    # Importing it would add to the memory of the other workloads.
    import torchvision

    return torchvision.models.get_model(name), 3, 1000


def build(case: Case) -> Workload:
    model, channels, classes = _network(case.name)
    plane = case.side, case.side
    return Workload(
        model,
        (torch.randn(case.batch, channels, *plane),),
        torch.randint(classes, (case.batch, *plane) if case.name == "unet" else (case.batch,)),
        nn.functional.cross_entropy,
        functools.partial(torch.optim.SGD, lr=1e-3, momentum=0.9, weight_decay=5e-4),
        "loss { cross_entropy {} } optimizer { sgd { momentum: 0.9 weight_decay: 5e-4 } } learning_rate { base: 1e-3 }",
    )
