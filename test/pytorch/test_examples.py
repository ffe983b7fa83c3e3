"""The solvers of examples/resnet50 train, on a smaller network of the same kind."""

import json
import os
import subprocess
import sys

import pytest

from harness import ROOT, run

EXAMPLE = ROOT / "examples/resnet50"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "frontends/pytorch")}
    for script, *flags in ["make_folders.py"], ["export.py", "-model=resnet18", "-classes=10", "-size=40"]:
        subprocess.run([sys.executable, EXAMPLE / script, *flags], cwd=folder, env=environment, check=True)
    return folder


@pytest.mark.parametrize("solver", sorted(path.stem for path in EXAMPLE.glob("*.txt")))
def test_solver(folder, solver):
    artifact, overlay = folder / f"{solver}.xtc", folder / "overlay.txt"
    overlay.write_text("accumulation: 2")
    run("xtc", "compile", folder / "resnet18.pb", f"-solver={EXAMPLE / solver}.txt", "-batch=8", "-o", artifact)
    run("xtrun", artifact, f"-data={folder / 'clothes'}", f"-solver={overlay}", "-steps=2")
    lines = [json.loads(line) for line in (folder / f"{solver}.run/metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in lines] == [1, 2]
    assert all(0 < line["loss"] < 10 and line["gradient_norm"] > 0 for line in lines)
