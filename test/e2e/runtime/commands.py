# RUN: %run
"""Flags in every spelling, the log and the progress bar."""

import os
import pty
from pathlib import Path

from support import compile_model, metrics, results, xtrun

compile_model(solver="steps: 4")
xtrun("m.xtc", "-data=d.npz", "-steps=10", "-shuffle=false", "-out=a")
log = xtrun("train", "--data", "d.npz", "--steps=010", "--shuffle", "false", "m.xtc", "-out", "b")
assert results("a") == results("b")
assert "-steps=10 overrides the solver's `steps: 4`" in log
assert "step 10/10" in log
assert "\r" not in log

xtrun("m.xtc", "-data=d.npz", "-steps=10", "-shuffle=false", "-out=closed", preexec_fn=lambda: os.close(1))
assert results("closed") == results("a")

three = {**os.environ, "OMP_NUM_THREADS": "3"}
assert "3 threads (from OMP_NUM_THREADS)" in xtrun("eval", "m.xtc", "-data=d.npz", env=three)
assert "1 thread " in xtrun("eval", "m.xtc", "-data=d.npz", "-threads=1", env=three)

Path("overlay.txt").write_text("learning_rate { base: 0.5 step { every: 1 gamma: 0.5 } } epochs: 2 accumulation: 2")
log = xtrun("m.xtc", "-data=d.npz", "-solver=overlay.txt", "-weights=a/weights.safetensors", "-reinit=?2", "-out=c")
assert [line["learning_rate"] for line in metrics("c")] == [0.5, 0.25, 0.125]
assert "global batch 16" in log
assert "loaded 2 from" in log
assert "kept from the artifact" in log

screen = bytearray()


def watch(terminal):
    screen.extend(chunk := os.read(terminal, 4096))
    return chunk


assert pty.spawn(["xtrun", "m.xtc", "-data=d.npz", "-out=terminal"], watch) == 0
assert b"#  " in screen
assert b"step 1/4" not in screen
