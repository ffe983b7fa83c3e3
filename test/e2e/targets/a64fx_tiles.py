# RUN: %run
"""Every tile with enough accumulators for the A64FX keeps its FMA pipes busy, by llvm-mca, and never spills."""

import subprocess

import numpy as np
from hot_loops import find_tiles, fma_use
from support import node, tensor, write_graph

for height, vectors in [
    (9, 2),
    (10, 2),
    (11, 2),
    (12, 2),
    (6, 3),
    (7, 3),
    (8, 3),
    (5, 4),
    (6, 4),
    (4, 5),
    (3, 6),
    (4, 6),
]:
    # The first product is just this tile, and the others are its gradients'.
    weights = {"w": np.ones((300, 16 * vectors), "f4")}
    write_graph("m.pb", [tensor("x", 300)], ["y"], [node("MatMul", "y", "x", "w")], weights)
    assembly = subprocess.check_output(
        ["xtc", "compile", "m.pb", f"-batch={height}", "-target=a64fx", "-threads=1", "-emit=asm"], text=True
    )
    # A loop that stores is one over tiles whose sums are too short for a loop of their own.
    tiles = [tile for tile in find_tiles(assembly) if tile.accumulators >= 18 and not tile.matching("st1w")]
    assert height * vectors in [tile.accumulators for tile in tiles], (height, vectors)
    for tile, use in zip(tiles, fma_use(tiles), strict=True):
        assert use >= 0.9, (height, vectors, use)
        assert not tile.spills, (height, vectors, tile.spills)
        # Indexed products and broadcasts from registers take the first pipe alone.
        assert not tile.matching(r"\.s\[|\b(dup|mov)\s+z"), (height, vectors)
