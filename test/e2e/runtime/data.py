# RUN: %run
"""However the same samples are saved, they train to the same bytes."""

import gzip
import shutil
import zipfile
from pathlib import Path

import numpy as np
from support import LABEL, PIXELS, X, compile_model, idx, results, xtrun, xtrun_json


def train(source, artifact="m.xtc"):
    shutil.rmtree("out", ignore_errors=True)
    log = xtrun(artifact, f"-data={source}", "-steps=6", "-out=out")
    return results("out"), log


compile_model()
expected, _ = train("d.npz")

for x, label in [
    (X.astype("f8"), LABEL.astype("u1")),
    (X.astype(">f4"), LABEL.astype(">i2")),
    (np.asfortranarray(X), LABEL.astype("f2")),
    (np.asfortranarray(X.astype(">f8")), LABEL[:, None]),
    (X[:, 0], LABEL.astype("u8")),
]:
    for save in np.savez, np.savez_compressed:
        save("v.npz", notes=np.array([{}]), label=label, x=x)
        assert train("v.npz")[0] == expected, (x.dtype, label.dtype, save)

# Zip64 records throughout, later header versions, and a name that says nothing.
zipfile.ZIP64_LIMIT = 0
with zipfile.ZipFile("samples", "w") as archive:
    for name, array, version in ("x", X, (2, 0)), ("label", LABEL, (3, 0)):
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, array, version)
assert train("samples")[0] == expected

images, labels = idx(PIXELS), idx(LABEL.astype("u1"))
Path("set").mkdir()
for name, contents in {
    "set/train-images-idx3-ubyte.gz": gzip.compress(images),
    "set/train-labels-idx1-ubyte": labels,
    "set/t10k-images.idx3-ubyte": idx(PIXELS[:5]),
    "set/t10k-labels.idx1-ubyte.gz": gzip.compress(idx(LABEL[:5].astype("u1"))),
    "two,members": gzip.compress(images[:6]) + gzip.compress(images[6:]),
    "floats": idx(X),
    "classes": idx(LABEL.astype("i4")),
}.items():
    Path(name).write_bytes(contents)
for source in "set", "set/train-images-idx3-ubyte.gz", "two,members,classes", "floats,classes":
    trained, log = train(source)
    assert trained == expected, source
    assert ("pixels read as x / 255" in log) == (source != "floats,classes")
# Gzipped or not, it is the same data set to resume with.
Path("images").write_bytes(images)
train("images,classes")
assert "resuming" in xtrun("m.xtc", "-data=two,members,classes", "-out=out")
assert xtrun_json("eval", "m.xtc", "-data=set")["samples"] == 5

compile_model(solver="preprocess { scale: 0.5 mean: 64 std: 32 }", output="centred.xtc")
compile_model(solver="", output="plain.xtc")
np.savez("bytes.npz", x=PIXELS, label=LABEL)
np.savez("centred.npz", x=(PIXELS / 2 - 64) / 32, label=LABEL)
centred, _ = train("set", "centred.xtc")
assert centred == train("bytes.npz", "centred.xtc")[0]
# Only the metrics: the weights' metadata holds the preprocessing.
assert centred[0] == train("centred.npz", "plain.xtc")[0][0]
