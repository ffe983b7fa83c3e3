# REQUIRES: a64fx
# RUN: %run
"""The Arm runtime trains as the native one does, and a CPU that cannot run a variant is told so."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
from pictures import RGB, png
from support import compile_model, load_weights, metrics, random, refuses, xtrun

compile_model()
for targets in "a64fx", "sve256", "arm64", "avx2", "avx512", "x86-64":
    compile_model("-batch=8", f"-target={targets}", output=f"{targets}.xtc")
train = ["-data=d.npz", "-threads=2"]


def on(cpu):
    return {"program": "xtrun-a64fx", "env": {**os.environ, "QEMU_CPU": cpu}}


def assert_trains_alike(run):
    np.testing.assert_allclose(*([line["loss"] for line in metrics(each)] for each in (run, "m.run")), rtol=1e-5)
    for name, expected in load_weights("m.run").items():
        np.testing.assert_allclose(load_weights(run)[name], expected, atol=1e-5)


# One run moves from this CPU to an A64FX, and on to other Arm CPUs.
xtrun("m.xtc", *train, "-steps=12")
xtrun("m.xtc", *train, "-steps=3", "-out=moved")
for steps, cpu, target in (6, "a64fx", "a64fx"), (8, "max,sve256=on", "sve256"), (10, "max,sve128=on", "neon"):
    assert f"{target} code" in xtrun("arm64.xtc", *train, f"-steps={steps}", "-out=moved", **on(cpu))
assert "neon code" in xtrun("arm64.xtc", *train, "-steps=12", "-out=moved", **on("cortex-a72"))
assert_trains_alike("moved")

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
refuses("have 256 bits; compile with -target=sve256", "a64fx.xtc", *train, **on("a64fx,sve256=on"))
refuses("have 512 bits; compile with -target=a64fx", "sve256.xtc", *train, **on("a64fx"))
refuses("is x86-64 code, but this CPU is arm64; compile with -target=a64fx", "avx2.xtc", *train, **on("a64fx"))


def on_x86(cpu, *arguments):
    """QEMU warns of the features that it lacks."""
    command = ["qemu-x86_64", "-cpu", cpu, shutil.which("xtrun"), *arguments, *train]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout + done.stderr


if platform.machine() == "x86_64":
    # The last three list AVX2, which their systems cannot use.
    for cpu, target, too_new, missing in [
        ("Haswell", "avx2", "avx512", "avx512f"),
        ("SandyBridge", "avx", "avx2", "avx2, fma"),
        ("Nehalem", "sse2", "avx2", "avx, avx2, fma"),
        ("Opteron_G1", "sse2", "avx2", "avx, avx2, fma"),
        ("Haswell,-avx,-xsave", "sse2", "avx2", "avx, avx2, fma"),
        ("Haswell,-avx", "sse2", "avx2", "avx, avx2, fma"),
        ("Haswell,-xsave", "sse2", "avx2", "avx, avx2, fma"),
    ]:
        status, log = on_x86(cpu, "x86-64.xtc", "-steps=12", f"-out={cpu}")
        assert status == 0, log
        assert f": {target} code" in log, log
        assert_trains_alike(cpu)
        status, log = on_x86(cpu, f"{too_new}.xtc")
        assert status == 1, log
        assert f"needs {missing}" in log, log
        assert log.endswith(f"compile with -target={target}\n"), log
