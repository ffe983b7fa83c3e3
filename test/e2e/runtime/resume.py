# RUN: %run
"""However a run is interrupted, the same command finishes it with the bytes of an unbroken one."""

import resource
import signal
import subprocess
from pathlib import Path

from support import compile_model, metrics, refuses, results, xtrun

compile_model()
train = ["m.xtc", "-data=d.npz", "-threads=2", "-seed=3"]

xtrun(*train, "-steps=100", "-out=whole")
assert [line["step"] for line in metrics("whole")] == list(range(1, 101))
xtrun(*train, "-steps=37")
assert "resuming after step 37" in xtrun(*train, "-steps=100")
assert results("m.run") == results("whole")
assert "nothing to train" in xtrun(*train, "-steps=100")
assert results("m.run") == results("whole")

xtrun(*train[:-1], "-seed=4", "-steps=100", "-out=other")
assert results("other")[1] != results("whole")[1]

# A flipped bit costs only the newest checkpoint.
newest = max(Path("m.run/checkpoints").iterdir())
damaged = bytearray(newest.read_bytes())
damaged[-5] ^= 1
newest.write_bytes(damaged)
log = xtrun(*train, "-steps=100")
assert "checksum does not match; falling back" in log
assert "resuming after step 37" in log
assert results("m.run") == results("whole")


def limit_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))


# A write that fails, as on a full disk, costs only the steps since the last checkpoint.
long = [*train, "-steps=5000", "-checkpoint-every=1000"]
refuses("metrics.jsonl: cannot write", *long, "-out=full", preexec_fn=limit_files)
assert "resuming after step" in xtrun(*long, "-out=full")
xtrun(*long, "-out=roomy")
assert results("full") == results("roomy")

train += ["-val=d.npz", "-log-every=1"]
for stop in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL:
    flags = [*train, "-steps=2000000000", "-checkpoint-every=7", "-out=stopped"]
    with subprocess.Popen(["xtrun", *flags], stdout=subprocess.PIPE, text=True) as run:
        for _ in range(30):
            assert run.stdout.readline()
        refuses("in use by another run", *flags)
        run.send_signal(stop)
        log = run.stdout.read()
    assert run.returncode == (-stop if stop == signal.SIGKILL else 75)
    assert stop == signal.SIGKILL or f"stopped by {stop.name}" in log
assert "stopped by the time limit" in xtrun(*flags, "-time-limit=0.05s", status=75)

total = f"-steps={len(metrics('stopped')) + 5}"
xtrun(*train, total, "-out=stopped")
xtrun(*train, total, "-out=unbroken")
assert results("stopped") == results("unbroken")

# A checkpoint moves to another batch, and epochs count on from its samples: 800 of 40 x 21.
compile_model("-batch=5", output="five.xtc")
xtrun("five.xtc", "-data=d.npz", "-seed=3", "-epochs=40", "-out=whole")
assert [metrics("whole")[-1][key] for key in ("step", "epoch")] == [108, 40]
