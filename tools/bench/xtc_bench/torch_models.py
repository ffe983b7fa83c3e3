"""The workloads' networks in PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def lenet() -> nn.Module:
    features = nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(50 * 4 * 4, 500), nn.ReLU(), nn.Linear(500, 10))


def cifar10_quick() -> nn.Module:
    network = nn.Sequential(nn.Conv2d(3, 32, 5, padding=2), nn.MaxPool2d(3, 2, ceil_mode=True), nn.ReLU())
    for channels in (32, 64):
        network.extend([nn.Conv2d(32, channels, 5, padding=2), nn.ReLU(), nn.AvgPool2d(3, 2, ceil_mode=True)])
    return network.extend([nn.Flatten(), nn.Linear(64 * 4 * 4, 64), nn.Linear(64, 10)])


def conv_block(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class UNet(nn.Module):
    def __init__(self, width: int = 32, depth: int = 4, classes: int = 4) -> None:
        super().__init__()
        widths = [width << level for level in range(depth + 1)]

        def stage(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(*conv_block(inputs, outputs), *conv_block(outputs, outputs))

        self.down = nn.ModuleList(map(stage, [3, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * each, each, 2, 2) for each in reversed(widths[:-1]))
        self.merge = nn.ModuleList(stage(2 * each, each) for each in reversed(widths[:-1]))
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in list(self.down)[:-1]:
            skips.append(stage(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)
