"""Finds the register tiles in A64FX assembly, and asks llvm-mca how busy they keep the FMA pipes."""

import re
import subprocess
from typing import NamedTuple

_PIPES, _ITERATIONS = 2, 50


class Loop(NamedTuple):
    kernel: str
    lines: list

    def matching(self, pattern):
        return [line for line in self.lines if re.search(pattern, line)]

    @property
    def products(self):
        return len(self.matching(r"\bfm(la|ad)\b"))

    @property
    def accumulators(self):
        return len({line.split()[1] for line in self.matching(r"\bfmla\b")})

    @property
    def spills(self):
        return self.matching(r"\bsp\b|\[x29, #-")


def find_tiles(assembly):
    """The innermost loops that broadcast and multiply. Each kernel's largest, its whole tile, comes first."""
    loops, kernel, label, block = [], "", "", []
    for line in assembly.splitlines():
        if found := re.match(r"([a-z][\w.]*):", line):
            kernel = found[1]
        elif found := re.match(r"(\.LBB[\d_]+):", line):
            label, block = found[1], []
        elif re.match(r"\t[a-z]", line):
            block.append(line)
            if line.split()[-1] == label:
                loops.append(Loop(kernel, block[:]))
    return sorted((loop for loop in loops if loop.matching("ld1rw") and loop.products), key=lambda loop: -loop.products)


def fma_use(loops, mca="llvm-mca"):
    text = "".join(
        "\n".join(["# LLVM-MCA-BEGIN", loop.lines[-1].split()[-1] + f"_{number}:", *loop.lines[:-1]])
        + f"\n{loop.lines[-1]}_{number}\n# LLVM-MCA-END\n"
        for number, loop in enumerate(loops)
    )
    flags = ["-mtriple=aarch64", "-mcpu=a64fx", f"-iterations={_ITERATIONS}", "-all-views=false", "-summary-view"]
    report = subprocess.run([mca, *flags], input=text, capture_output=True, text=True, check=True).stdout
    cycles = [int(total) / _ITERATIONS for total in re.findall(r"Total Cycles: +(\d+)", report)]
    return [loop.products / _PIPES / turn for loop, turn in zip(loops, cycles, strict=True)]
