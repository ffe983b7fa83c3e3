# RUN: %run
"""Folders and lists of images train as the same pixels in an array do, and keep their classes' order."""

import os
import shutil
from pathlib import Path

import numpy as np
from pictures import png
from support import LABEL, PIXELS, compile_model, idx, metrics, refuses, results, xtrun, xtrun_json

CLASSES = ["10", "9", "zèbre"]
ORDER = np.argsort(LABEL, kind="stable")
NAMES = [f"{CLASSES[LABEL[index]]}/photo {index:02}.{'PNG' if index % 2 else 'jpg'}" for index in ORDER]
WEIGHTS = "-weights=good/weights.safetensors"


def write(name, contents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(contents)


def train(source, *flags, artifact="m.xtc", out="out", steps=7):
    shutil.rmtree(out, ignore_errors=True)
    return xtrun(artifact, f"-data={source}", f"-steps={steps}", f"-out={out}", *flags)


def predict(source, *flags):
    xtrun("predict", "m.xtc", f"-data={source}", *flags, "-o", "out.npz")
    return dict(np.load("out.npz"))


for name, index in zip(NAMES, ORDER, strict=True):
    write(f"set/{name}", png(PIXELS[index]))
for stray in ".DS_Store", ".ipynb_checkpoints/a.png", "__MACOSX/9/a.png", "9/._a.png", "9/.old/a.png", "9/Thumbs.db":
    write(f"set/{stray}", b"stray")
write("images", idx(PIXELS[ORDER]))
write("labels", idx(LABEL[ORDER].astype("u1")))
lines = [f"{name} {LABEL[index]}" for name, index in zip(NAMES, ORDER, strict=True)]
write("set/list", "\n".join(lines).encode())
write("windows.txt", "".join(["\ufeff\r\n", *(f"set/{line[:-2]}\t{line[-1]} \r\n\r\n" for line in lines)]).encode())
write("lists/absolute", "".join(f"{Path('set').resolve()}/{line}\n" for line in lines).encode())
Path("both").mkdir()
Path("both/train").symlink_to("../set")

compile_model()
train("images,labels", out="arrays")
for source in "set/list", "windows.txt", "lists/absolute":
    train(source)
    assert results("out") == results("arrays"), source
for source in "both", "set/":
    log = train(source, out="good")
    assert metrics("good") == metrics("arrays"), source
assert "21 samples of 3 classes (10, 9, zèbre), 2 other files left out, bilinear resize to cover 3x4" in log, log

# A set that lacks a class keeps the numbers of the others.
shutil.copytree("set", "both/val", ignore=shutil.ignore_patterns("10"))
np.savez("part.npz", x=PIXELS[ORDER][LABEL[ORDER] > 0] / 255, label=LABEL[ORDER][LABEL[ORDER] > 0])
Path("both/annotations").mkdir()
expected = xtrun_json("eval", "m.xtc", WEIGHTS, "-data=part.npz")
assert xtrun_json("eval", "m.xtc", WEIGHTS, "-data=both") == expected
train("both", "-val=both")
assert metrics("out")[-1]["val_loss"] == expected["loss"]
train("part.npz", WEIGHTS, out="arrays")
train("both/val", WEIGHTS, steps=3)
xtrun("m.xtc", "-data=both/val", "-out=out", "-steps=7")
assert metrics("out") == metrics("arrays")
assert predict("part.npz", "-weights=out/weights.safetensors")["classes"].tolist() == CLASSES
assert "classes" not in predict("part.npz", "-weights=arrays/weights.safetensors")
Path("both/val/10").mkdir()
assert "no image of class '10'" in xtrun("eval", "m.xtc", "-data=both/val")
assert xtrun_json("eval", "m.xtc", WEIGHTS, "-data=both/val") == expected
Path("both/val/9").rename("both/val/nine")
unknown = "both/val: has the class 'nine', which is not among the 3 classes (10, 9, zèbre) of "
refuses(unknown + "good/weights.safetensors", "eval", "m.xtc", WEIGHTS, "-data=both")
refuses(unknown + "the training set", "m.xtc", "-data=both", "-val=both")

logits = predict("images", WEIGHTS)["logits"]
write("set/paths", "\n".join(NAMES).encode())
for source in "set", "set/list", "set/paths":
    result = predict(source, WEIGHTS)
    assert (result["files"].tolist(), result["classes"].tolist()) == (NAMES, CLASSES)
    assert np.array_equal(result["logits"], logits)
assert np.array_equal(predict("set/10", WEIGHTS)["logits"], logits[: sum(LABEL == 0)])
result = predict(f"set/{NAMES[3]}", WEIGHTS)
assert result["files"].tolist() == [f"set/{NAMES[3]}"]
assert np.array_equal(result["logits"], logits[3:4])
write(os.fsdecode(b"latin/caf\xe9/caf\xe9.png"), png(PIXELS[0]))
assert predict("latin")["files"].tolist() == [b"caf\xe9/caf\xe9.png"]
refuses("is not UTF-8", "m.xtc", "-data=latin")

# Augmentation depends on neither the source, the threads nor a resume.
augment = "preprocess { train { random_resized_crop {} random_horizontal_flip {} } }"
compile_model(solver=augment, output="random.xtc")
train("images,labels", artifact="random.xtc", out="arrays")
for threads in 1, 3:
    train("set", f"-threads={threads}", steps=2, artifact="random.xtc")
    xtrun("random.xtc", "-data=set", "-out=out", "-steps=7")
    assert metrics("out") == metrics("arrays")
compile_model(solver="", output="plain.xtc")
refuses("other preprocessing", "plain.xtc", "-data=set", "-out=out")

# A damaged file stops the run at its step. Once it is mended, the run goes on as if nothing had happened.
victim, whole = Path("set", NAMES[-1]), png(PIXELS[ORDER[-1]])
train("set", "-shuffle=false", out="good")
for contents, cause in [
    (whole[:50], "is a PNG file that is truncated"),
    (whole[:45] + b"\xff" + whole[46:], "is a PNG file that cannot be decoded"),
    (b"", "is empty"),
    (b"<html>", "is neither a JPEG nor a PNG image"),
    (b"GIF89a", "is an image in GIF format"),
    (b"RIFF\0\0\0\0WEBPVP8 ", "is an image in WebP format"),
    (png(PIXELS[0], claimed_shape=(20000, 30000)), "is 30000 pixels wide and 20000 high"),
]:
    shutil.rmtree("out")
    victim.write_bytes(contents)
    refuses(f"{victim}: {cause}", "m.xtc", "-data=set", "-shuffle=false", "-out=out")
    assert len(metrics("out")) == 2
refuses(f"{victim}: ", "eval", "m.xtc", "-data=set")
victim.write_bytes(whole)
assert "resuming after step 2" in xtrun("m.xtc", "-data=set", "-shuffle=false", "-out=out", "-steps=7")
assert results("out") == results("good")
victim.rename(victim.with_name("renamed.png"))
refuses("another data set", "m.xtc", "-data=set", "-shuffle=false", "-out=out")
victim.with_name("renamed.png").rename(victim)
write(f"set/{NAMES[0]}", whole)
refuses("another data set", "m.xtc", "-data=set", "-shuffle=false", "-out=out")

for text, message in [
    (f"{lines[0]}\n\n{NAMES[1]} 3", "set/bad: the list has the value 3 in line 3, but 'label' takes"),
    (f"{lines[0]}\n{NAMES[1]}", f"set/bad:2: '{NAMES[1]}' does not end in a space and a label's number"),
    (f"{lines[0]}\nabsent.png 1", "set/bad:2: set/absent.png: cannot open: No such file"),
    (f"{lines[0]}\n9 1", "set/9: is not a regular file"),
]:
    write("set/bad", text.encode())
    refuses(message, "m.xtc", "-data=set/bad")
write("set/bad", lines[0].encode("utf-16"))
refuses("set/bad: is UTF-16 text", "m.xtc", "-data=set/bad")
for text in "9/a.png,0", "path label\n9/a.png 0", "9/a.PNG nine":
    Path("set/bad").write_text(text)
    refuses("set/bad:1: ", "m.xtc", "-data=set/bad")
shutil.copytree("set", "archive/set")
refuses("archive: has only the class 'set'", "m.xtc", "-data=archive")
refuses("set/9: its images have no labels", "m.xtc", "-data=set/9")
refuses("is one image, without a label", "eval", "m.xtc", f"-data={victim}")
write("set/extra/a.png", whole)
refuses("set: has 4 classes (10, 9, extra, zèbre), but the model has only 3", "m.xtc", "-data=set")
write("set/9/a.bmp", b"BM\x40\0\0\0\0\0\0\0\x36")
refuses("set/9/a.bmp: is an image in BMP format", "m.xtc", "-data=set")
Path("set/10/loop").symlink_to("..")
refuses("set/10/loop: is a link to a folder that holds it", "m.xtc", "-data=set")
assert not Path("m.run").exists()
