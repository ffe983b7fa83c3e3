# REQUIRES: a64fx
# RUN: %run
"""The Arm runtime trains as the native one does, and a CPU that cannot run a variant is told so."""

import os
import platform
import shutil
from pathlib import Path

import numpy as np
from pictures import RGB, png
from support import compile_model, load_weights, metrics, random, refuses, xtrun

compile_model()
for targets in "a64fx", "neon,a64fx", "avx2", "avx512":
    compile_model("-batch=8", f"-target={targets}", output=f"{targets}.xtc")
train = ["-data=d.npz", "-threads=2"]


def on(cpu):
    return {"program": "xtrun-a64fx", "env": {**os.environ, "QEMU_CPU": cpu}}


# One run moves from this CPU to an A64FX, and on to an Arm CPU without SVE.
xtrun("m.xtc", *train, "-steps=9")
xtrun("m.xtc", *train, "-steps=3", "-out=moved")
assert "a64fx code" in xtrun("neon,a64fx.xtc", *train, "-steps=6", "-out=moved", program="xtrun-a64fx")
assert "neon code" in xtrun("neon,a64fx.xtc", *train, "-steps=9", "-out=moved", **on("cortex-a72"))
np.testing.assert_allclose(*([line["loss"] for line in metrics(run)] for run in ("moved", "m.run")), rtol=1e-5)
for name, expected in load_weights("m.run").items():
    np.testing.assert_allclose(load_weights("moved")[name], expected, atol=1e-5)

# Both decode, crop and resize images alike.
for index in range(12):
    Path(f"images/{index % 3}").mkdir(parents=True, exist_ok=True)
    Path(f"images/{index % 3}/{index}.png").write_bytes(png(random.integers(0, 256, (9 + index, 17, 3)), RGB))
augment = "preprocess { train { random_resized_crop {} random_horizontal_flip {} } interpolation: BICUBIC }"
for target, program in ("native", "xtrun"), ("a64fx", "xtrun-a64fx"):
    compile_model("-batch=8", f"-target={target}", solver=augment, output="images.xtc")
    xtrun("images.xtc", "-data=images", "-threads=2", "-steps=4", f"-out={target}", program=program)
np.testing.assert_allclose(*([line["loss"] for line in metrics(run)] for run in ("a64fx", "native")), rtol=1e-5)

refuses("the a64fx variant needs sve", "a64fx.xtc", *train, **on("cortex-a72"))
refuses("have 256 bits; compile with -target=neon", "a64fx.xtc", *train, **on("a64fx,sve256=on"))
refuses("is x86-64 code, but this CPU is arm64; compile with -target=a64fx", "avx2.xtc", *train, **on("a64fx"))

if platform.machine() == "x86_64":
    # The last two list AVX2, which their systems cannot use.
    for cpu, artifact, missing in [
        ("max", "avx512.xtc", "avx512f"),
        ("max,-avx", "avx2.xtc", "avx2"),
        ("max,-xsave", "avx2.xtc", "avx2"),
    ]:
        error = xtrun("-cpu", cpu, shutil.which("xtrun"), artifact, *train, status=1, program="qemu-x86_64")
        assert missing in error.partition("needs")[2].partition("lacks")[0], error
