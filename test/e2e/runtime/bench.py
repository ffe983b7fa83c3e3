# RUN: %run
"""bench's figures, and its profile by layer."""

import numpy as np
from support import compile_model, refuses, xtrun, xtrun_json

compile_model(solver="accumulation: 2")
result = xtrun_json("bench", "m.xtc", "-profile", "-time-limit=0.05")
np.testing.assert_allclose(result["samples_per_s"] * result["step_ms"], 16000)
np.testing.assert_allclose(result["eval_samples_per_s"] * result["eval_ms"], 8000)
assert result["samples_per_s"] == result["samples_per_s_per_rank"] * result["ranks"]
assert result["peak_mb"] > 1
assert all(kernel["ms"] > 0 for kernel in result["kernels"] + result["eval_kernels"])

# A product takes 2 x 8 x 12 x 8 operations in each of two batches. The first layer needs no data gradient.
layers = {layer["layer"]: layer for layer in result["layers"]}
assert layers["hidden"]["forward"]["flops"] >= 2 * 1536
assert 2 * 1536 <= layers["hidden"]["backward"]["flops"] < 4 * 1536
assert 1536 <= layers["hidden"]["eval"]["flops"] < 2 * 1536
assert layers["head"]["backward"]["flops"] >= 4 * 384
for key in "ms", "flops", "bytes":
    by_layer = sum(layer[part][key] for layer in layers.values() for part in ("forward", "backward", "update"))
    np.testing.assert_allclose(by_layer, sum(kernel[key] for kernel in result["kernels"]))

plain = xtrun_json("bench", "m.xtc", "-steps=7")
assert plain["steps"] == 7
assert "layers" not in plain
assert "\nhidden " in xtrun("bench", "m.xtc", "-profile", "-steps=1")
assert "backward  head: " in xtrun("bench", "m.xtc", "-kernels", "-steps=1")
refuses("excludes", "bench", "m.xtc", "-steps=1", "-time-limit=1")
