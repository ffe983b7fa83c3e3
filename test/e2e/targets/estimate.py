# RUN: %run
"""Estimates respect the limits of the chip. Nothing here compares them with a clock."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
from support import compile_model, node, tensor, write_graph, xtrun


def inspect(*arguments, status=0):
    done = subprocess.run(["xtc", "inspect", *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def first_launch(layer, operation, *flags):
    """The estimated ms, those of computing and of moving, and the busy percentage."""
    report = inspect("m.pb", "-target=a64fx", *flags)
    return [float(word) for word in re.search(rf"grad +{layer} +{operation} (.*)%", report)[1].split()[2:]]


# A large product runs near the peak of 140.8 GFLOP/s on each core, and divides evenly.
write_graph("m.pb", [tensor("x", 512)], ["y"], [node("MatMul", "y", "x", "w")], {"w": np.ones((512, 640), "f4")})
for threads in 1, 12, 48:
    ms, computing, moving, busy = first_launch("y", "contract", "-batch=3456", f"-threads={threads}")
    at_peak = 2 * 3456 * 512 * 640 / (140.8e6 * threads)
    assert at_peak < computing < 1.1 * at_peak, (threads, computing, at_peak)
    assert max(computing, moving) < ms < computing + moving
    assert busy >= 95

# A pass over 400 MB waits for the memory, which gives a group of cores at most 256 GB/s.
nodes = [node("Mul", "scaled", "x", "w"), node("ReduceMean", "y", "scaled", keepdims=0)]
write_graph("m.pb", [tensor("x", 100_000)], ["y"], nodes, {"w": np.ones(1, "f4")})
report = inspect("m.pb", "-target=a64fx", "-batch=1000", "-threads=12")
computing, moving = map(float, re.search(r"computing (\S+) ms, moving data (\S+) ms", report).groups())
assert moving > 400 / 256
assert moving > computing

# Timings are found among a job's other output, and only fit the artifact that ran.
compile_model()
output = xtrun("bench", "m.xtc", "-kernels", "-json", "-steps=1", "-threads=1")
Path("job.out").write_bytes(f"queued\n{output}done\n".replace("\n", "\r\n").encode())
report = inspect("m.xtc", "-timings=job.out")
assert "on 1 core of" in report
assert f"Measured: {json.loads(output.splitlines()[-1])['step_ms']:.4g} ms" in report
assert "was measured with -threads=1, not 2" in inspect("m.xtc", "-timings=job.out", "-threads=2", status=1)
compile_model("-batch=9", output="other.xtc")
assert "job.out: was measured with other kernels" in inspect("other.xtc", "-timings=job.out", status=1)
Path("plain.out").write_text(xtrun("bench", "m.xtc", "-json", "-steps=1"))
assert "plain.out: is not the output of `xtrun bench -kernels -json`" in inspect(
    "m.xtc", "-timings=plain.out", status=1
)
assert "No estimate: it calls onednn" in inspect("m.pb", "-kernels=onednn")
