"""Writes model.pb: an untrained LeNet for 28x28 grey images in ten classes."""

from pathlib import Path

import torch
from torch import Tensor, nn

import xtc_torch


class LeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 20, 5)
        self.pool1 = nn.MaxPool2d(2)
        self.conv2 = nn.Conv2d(20, 50, 5)
        self.pool2 = nn.MaxPool2d(2)
        self.fc1 = nn.Linear(800, 500)
        self.relu = nn.ReLU()
        self.fc2 = nn.Linear(500, 10)

    def forward(self, image: Tensor) -> Tensor:
        features = self.pool2(self.conv2(self.pool1(self.conv1(image))))
        return self.fc2(self.relu(self.fc1(features.flatten(1))))


if __name__ == "__main__":
    torch.manual_seed(0)
    xtc_torch.export(LeNet(), torch.zeros(1, 1, 28, 28), Path(__file__).with_name("model.pb"))
