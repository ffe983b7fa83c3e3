"""The workloads' networks in PyTorch."""

from torch import nn


def lenet() -> nn.Module:
    features = nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(50 * 4 * 4, 500), nn.ReLU(), nn.Linear(500, 10))


def cifar10_quick() -> nn.Module:
    network = nn.Sequential(nn.Conv2d(3, 32, 5, padding=2), nn.MaxPool2d(3, 2, ceil_mode=True), nn.ReLU())
    for channels in (32, 64):
        network.extend([nn.Conv2d(32, channels, 5, padding=2), nn.ReLU(), nn.AvgPool2d(3, 2, ceil_mode=True)])
    return network.extend([nn.Flatten(), nn.Linear(64 * 4 * 4, 64), nn.Linear(64, 10)])
