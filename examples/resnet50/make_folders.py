"""Saves some of Fashion-MNIST as PNG files in class folders, to stand in for your own images."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image

SOURCE = Path("/usr/share/datasets/fashion-mnist")
CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]


def read(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((SOURCE / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)


def main() -> None:
    for part, stem, count in ("train", "train", 1000), ("val", "t10k", 500):
        images, labels = read(f"{stem}-images-idx3", 16).reshape(-1, 28, 28), read(f"{stem}-labels-idx1", 8)
        for index in range(count):
            folder = Path("clothes", part, CLASSES[labels[index]])
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images[index]).save(folder / f"{index}.png")


if __name__ == "__main__":
    main()
