# RUN: %run
"""eval, validation and predict count each sample once at any batch, and agree with NumPy."""

import numpy as np
from support import LABEL, X, compile_model, load_weights, logits, metrics, xtrun, xtrun_json

compile_model()
xtrun("m.xtc", "-data=d.npz", "-val=d.npz", "-steps=7")
lines = metrics("m.run")
assert [line["step"] for line in lines if "val_loss" in line] == [3, 6, 7]

expected = logits(load_weights("m.run"))
loss = np.mean(np.log(np.exp(expected).sum(1)) - expected[range(21), LABEL])
accuracy = np.mean(expected.argmax(1) == LABEL)
np.testing.assert_allclose([lines[-1]["val_loss"], lines[-1]["val_accuracy"]], [loss, accuracy], rtol=1e-6)

np.savez("unlabelled.npz", x=X)
weights = "-weights=m.run/weights.safetensors"
for batch in 1, 8, 32:
    compile_model(f"-batch={batch}", output="b.xtc")
    result = xtrun_json("eval", "b.xtc", weights, "-data=d.npz")
    np.testing.assert_allclose([result["loss"], result["accuracy"]], [loss, accuracy], rtol=1e-6)
    xtrun("predict", "b.xtc", weights, "-data=unlabelled.npz", "-o", "out.npz")
    outputs = np.load("out.npz")
    assert outputs.files == ["logits"]
    np.testing.assert_allclose(outputs["logits"], expected, atol=1e-5)

# Ignored labels count for nothing.
np.savez("some.npz", x=X, label=np.where(np.arange(21) < 5, LABEL, -100))
np.savez("five.npz", x=X[:5], label=LABEL[:5])
some, five = (xtrun_json("eval", "m.xtc", weights, f"-data={name}.npz") for name in ("some", "five"))
np.testing.assert_allclose([some["loss"], some["accuracy"]], [five["loss"], five["accuracy"]], rtol=1e-6)
