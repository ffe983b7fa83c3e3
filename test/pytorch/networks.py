"""Networks that torchvision lacks."""

from torch import nn

from xtc_bench.torch_models import UNet, conv_block

__all__ = ["UNet", "small_resnet"]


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
