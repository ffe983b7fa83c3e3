# REQUIRES: a64fx
# RUN: %run
"""Each target's own exp, division and so on agree with NumPy's, from the least numbers to infinity."""

import platform
import subprocess

import numpy as np
from support import node, random, tensor, write_graph, xtrun

N = 4000
EDGES = [0, -0.0, 1, -1, 3, -2.5, 6, 2e-38, -2e-38, 1e38, 3e38, -3e38, 87, 88.72, 88.73, -86.5, -110, 8388607.5]
wide = random.choice([-1, 1], (2, N)) * 10 ** random.uniform(-37, 38, (2, N))
whole = random.integers(1, 4000, (2, N))
pairs = np.reshape(np.meshgrid(EDGES, EDGES), (2, -1))
a, b = np.hstack([pairs, wide, random.uniform(-85, 88, (2, N)), [whole[0] * whole[1], whole[1]]]).astype("f4")[:, None]
np.savez("d.npz", a=a, b=b)

with np.errstate(all="ignore"):
    huge = a / np.float32(0)
    # Each with its greatest error in units of the last place.
    CASES = {
        "quotient": (["Div", "a", "b"], a / b, 1),
        "reciprocal": (["Reciprocal", "a"], 1 / a, 1),
        "one": (["Div", "a", "a"], a / a, 0),
        "huge": (["Div", "a", "zero"], huge, 0),
        "of_huge": (["Div", "huge", "b"], huge / b, 0),
        "by_huge": (["Div", "b", "huge"], b / huge, 0),
        "root": (["Sqrt", "a"], np.sqrt(a), 2),
        "huge_root": (["Sqrt", "huge"], np.sqrt(huge), 0),
        "exp": (["Exp", "a"], np.exp(a.astype("f8")).astype("f4"), 2),
        "huge_exp": (["Exp", "huge"], np.exp(huge), 0),
        "log": (["Log", "a"], np.log(a.astype("f8")).astype("f4"), 2),
        "tanh": (["Tanh", "a"], np.tanh(a.astype("f8")).astype("f4"), 6),
        "floor": (["Floor", "a"], np.floor(a), 0),
        "huge_floor": (["Floor", "huge"], huge, 0),
    }
nodes = [node(op, name, *operands) for name, ((op, *operands), _, _) in CASES.items()]
nodes += [node("Mul", "scaled", "a", "w"), node("ReduceMean", "loss", "scaled", keepdims=0)]
nodes.insert(0, node("Sub", "zero", "b", "b"))
inputs = [tensor(name, a.size) for name in "ab"]
write_graph("m.pb", inputs, ["loss", *CASES], nodes, {"w": np.zeros(1, "f4")})

runs = [("native", "xtrun"), ("a64fx", "xtrun-a64fx")]
for target, program in runs + [("sse2", "xtrun")] * (platform.machine() == "x86_64"):
    subprocess.run(["xtc", "compile", "m.pb", "-batch=1", f"-target={target}"], check=True)
    xtrun("predict", "m.xtc", "-data=d.npz", "-o", "out.npz", program=program)
    outputs = np.load("out.npz")
    for name, (_, exact, units) in CASES.items():
        # Denormals are flushed to zero.
        exact = np.where(np.abs(exact) < np.finfo("f4").tiny, np.copysign(np.float32(0), exact), exact)
        ours = outputs[name]
        with np.errstate(all="ignore"):
            is_close = np.abs(ours - exact) <= units * np.spacing(np.abs(exact))
        is_right = ((ours == exact) | is_close) & (np.signbit(ours) == np.signbit(exact))
        wrong = ~(is_right | np.isnan(ours) & np.isnan(exact))
        assert not wrong.any(), (target, name, a[wrong][:4], b[wrong][:4], ours[wrong][:4], exact[wrong][:4])
    # A quotient that can be exact is, so that its floor is right.
    np.testing.assert_array_equal(outputs["quotient"][0, -N:], whole[0])
