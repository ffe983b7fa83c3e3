# RUN: %run
"""-kernels=onednn trains as the generated kernels do, and says what is wrong with a library."""

import os
import subprocess
from pathlib import Path

import numpy as np
from support import metrics, node, random, refuses, tensor, write_graph, xtrun, xtrun_json


def write(name: str, sample: list[int], shapes: dict[str, tuple[int, ...]], *nodes: str) -> None:
    """A classifier from `x` to `y`, and data for it."""
    weights = {key: random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("f4") for key, shape in shapes.items()}
    write_graph(f"{name}.pb", [tensor("x", *sample)], ["y"], nodes, weights)
    np.savez(f"{name}.npz", x=random.normal(size=(17, *sample)).astype("f4"), label=random.integers(0, 3, 17))


write(
    "cnn",
    [3, 13, 10],
    {"w1": (18, 3, 3, 2), "b1": (18,), "w2": (18, 1, 3, 3), "w3": (10, 9, 2, 3), "w4": (10, 5, 2, 2), "w5": (3, 120)},
    node("Conv", "strided", "x", "w1", "b1", strides=[2, 1], pads=[1, 0, 2, 1]),
    node("Tanh", "active", "strided"),
    node("Conv", "depthwise", "active", "w2", group=18, pads=[1, 1, 1, 1]),
    node("Add", "residual", "depthwise", "active"),
    node("Conv", "dilated", "residual", "w3", group=2, dilations=[2, 2], strides=[2, 2]),
    node("ConvTranspose", "transposed", "dilated", "w4", strides=[2, 1]),
    node("Flatten", "flat", "transposed"),
    node("Gemm", "y", "flat", "w5", transB=1),
)
write(
    "mlp",
    [5, 7],
    {"w1": (7, 33), "w2": (3, 25)},
    node("MatMul", "rows", "x", "w1"),
    node("Tanh", "active", "rows"),
    node("Transpose", "turned", "rows", perm=[0, 2, 1]),
    node("MatMul", "batched", "active", "turned"),
    node("Flatten", "flat", "batched"),
    node("Gemm", "y", "flat", "w2", transB=1),
)


def xtc(*arguments: str, **options: object) -> str:
    return subprocess.check_output(["xtc", *arguments, "-batch=5"], text=True, **options)


def losses(artifact: str, data: str, threads: int, **options: object) -> list[float]:
    out = f"{artifact}.{threads}"
    log = xtrun(artifact, f"-data={data}", "-steps=6", "-log-every=1", f"-threads={threads}", f"-out={out}", **options)
    assert (": calls oneDNN " in log) == artifact.endswith("onednn"), log
    return [line["loss"] for line in metrics(out)]


def using(library: str) -> dict[str, str]:
    return {**os.environ, "XTC_ONEDNN": library}


for model in "cnn", "mlp":
    assert "All checks match" in xtc("verify", f"{model}.pb", "-kernels=onednn")
    for kernels in "generated", "onednn":
        xtc("compile", f"{model}.pb", f"-kernels={kernels}", "-o", f"{model}.{kernels}", env=using("absent.so"))
    expected = losses(f"{model}.generated", f"{model}.npz", 2, env=using("absent.so"))
    assert len(expected) == 6
    for threads in 1, 2, 12, 48:
        np.testing.assert_allclose(losses(f"{model}.onednn", f"{model}.npz", threads), expected, rtol=2e-5)

# Each of the three directions is a call, with its layer, arithmetic and time.
launches = xtrun_json("bench", "mlp.onednn", "-profile", "-steps=1")["kernels"]
calls = [launch for launch in launches if launch["layer"] == "batched" and launch["symbol"] == "matmul"]
assert [(call["backward"], call["flops"]) for call in calls] == [(back, 2 * 5 * 5 * 33 * 5) for back in (0, 1, 1)]
assert all(call["ms"] > 0 for call in calls)
assert "conv_weight_grad in onednn" in xtc("inspect", "cnn.pb", "-kernels=onednn", "-target=a64fx")


def imitate(name: str, major: int, runtime: int, more: str = "") -> str:
    """oneDNN with another version, and some functions replaced."""
    Path(f"{name}.c").write_text(f"""
      struct {{ int numbers[3]; char *hash; unsigned runtime; }} version = {{ {{ {major}, 8, 1 }}, "", {runtime} }};
      void *dnnl_version(void) {{ return &version; }} {more}""")
    subprocess.check_call(["clang-22", "-shared", "-fPIC", f"{name}.c", "-l:libdnnl.so.2", "-o", f"{name}.so"])
    return f"./{name}.so"


for library, message in [
    ("absent.so", "needs oneDNN, which did not load (absent.so: "),
    ("libm.so.6", "libm.so.6 lacks the function dnnl_version"),
    (imitate("old", 1, 2), "oneDNN 1.8.1 (./old.so) is not of version 2 or 3"),
    (imitate("tbb", 2, 4), "was not built for OpenMP"),
    (imitate("own", 2, 2, "int omp_get_thread_num(void) { return 0; }"), "LD_PRELOAD=./own.so"),
    (
        imitate("partial", 2, 2, "int dnnl_primitive_desc_create(void) { return 3; }"),
        "layer 'rows', matmul: oneDNN 2.8.1 (./partial.so) does not implement it",
    ),
]:
    refuses(message, "mlp.onednn", "-data=mlp.npz", "-out=refused", env=using(library))
