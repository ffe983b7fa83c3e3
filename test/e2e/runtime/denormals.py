# REQUIRES: a64fx
# RUN: %run
"""Every thread flushes denormals, on Arm too."""

import numpy as np
from support import WEIGHTS, compile_model, xtrun

WEIGHTS["w1"][:] = WEIGHTS["b2"][:] = 0
WEIGHTS["b1"][:] = 1e-20
# Each logit is 8e-20 times its row here, so only the first is a denormal.
WEIGHTS["w2"][:] = [[1e-20], [1e-10], [1]]
# Enough samples for each thread to have some.
np.savez("many.npz", x=np.zeros((8192, 1, 3, 4), "f4"))

for target, program in ("native", "xtrun"), ("a64fx", "xtrun-a64fx"):
    compile_model("-batch=8192", "-threads=4", f"-target={target}")
    xtrun("predict", "m.xtc", "-data=many.npz", "-threads=4", "-o", "out.npz", program=program)
    np.testing.assert_allclose(np.load("out.npz")["logits"], [[0, 8e-30, 8e-20]] * 8192, rtol=1e-5)
