"""Networks that torchvision lacks."""

import torch
import torch.nn.functional as F
from torch import nn


def conv_block(inputs, outputs, stride=1):
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class UNet(nn.Module):
    def __init__(self, width=32, depth=4, classes=4):
        super().__init__()
        widths = [width << level for level in range(depth + 1)]

        def stage(inputs, outputs):
            return nn.Sequential(*conv_block(inputs, outputs), *conv_block(outputs, outputs))

        self.down = nn.ModuleList(map(stage, [3, *widths], widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * each, each, 2, 2) for each in reversed(widths[:-1]))
        self.merge = nn.ModuleList(stage(2 * each, each) for each in reversed(widths[:-1]))
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, x):
        skips = []
        for stage in self.down[:-1]:
            skips.append(stage(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], 1))
        return self.head(x)


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride=1):
        super().__init__()
        self.body = nn.Sequential(*conv_block(inputs, outputs, stride), *conv_block(outputs, outputs)[:2])
        projection = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
        self.shortcut = nn.Identity() if (inputs, stride) == (outputs, 1) else projection

    def forward(self, x):
        y = self.body(x)
        y += self.shortcut(x)
        return y.relu_()


def small_resnet():
    blocks = Residual(16, 16), Residual(16, 33, 2)
    return nn.Sequential(
        *conv_block(3, 16), nn.MaxPool2d(3, 2, 1), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(33, 5)
    )
