"""What can be shown of ResNet-50 on an A64FX without one, for a rank of 12 threads at batch 75."""

import re

import torch
import torchvision
from hot_loops import find_tiles, fma_use

import xtc_torch
from harness import run


def test_resnet50(tmp_path):
    model = tmp_path / "model.pb"
    xtc_torch.export(torchvision.models.resnet50(), (torch.randn(2, 3, 224, 224),), model)
    flags = ["-target=a64fx", "-batch=75"]

    plan = run("xtc", "compile", model, *flags, "-emit=plan").stdout
    contractions = re.findall(r"plan\.kernel @(\S+) {\n.*\n.* = kernel\.contract", plan)
    assembly = run("xtc", "compile", model, *flags, "-emit=asm").stdout
    whole_tiles = {tile.kernel: tile for tile in reversed(find_tiles(assembly))}
    tiles = [whole_tiles[name] for name in contractions]
    assert len(tiles) > 50
    for tile, use in zip(tiles, fma_use(tiles, "llvm-mca-22"), strict=True):
        assert use >= 0.9, tile.kernel
        assert not tile.spills, tile.kernel

    artifact = tmp_path / "model.xtc"
    run("xtc", "compile", model, *flags, "-o", artifact)
    report = run("xtc", "inspect", artifact, "-threads=12").stdout
    shared, own = map(float, re.search(r"Memory per rank: (\S+) MiB .* and (\S+) MiB per thread", report).groups())
    assert (shared + 12 * own) * 2**20 < 6.5e9
    assert int(re.search(r"the threads are (\d+)% busy", report)[1]) >= 95
