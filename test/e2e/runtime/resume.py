# RUN: %run
"""However a run is interrupted, the same command finishes it with the bytes of an unbroken one."""

import contextlib
import os
import pty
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
# The tests may themselves be running under nohup.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
for stop in signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL:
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

# Closing the terminal hangs up, and leaves the log nowhere to go.
child, terminal = pty.fork()
if child == 0:
    os.execvp("xtrun", ["xtrun", *flags])
screen = b""
while b"validation at" not in screen:
    screen += os.read(terminal, 4096)
os.close(terminal)
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 75

with subprocess.Popen(["nohup", "xtrun", *flags], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as run:
    assert any(line.startswith("step ") for line in run.stdout)
    run.send_signal(signal.SIGHUP)
    # More lines than the pipe can have held.
    assert all(run.stdout.readline() for _ in range(3000))
    run.terminate()
    assert "stopped by SIGTERM" in run.stdout.read()

# A second Ctrl-C does not wait for the step.
Path("endless.txt").write_text("accumulation: 1000000")
compile_model("-batch=2000", output="slow.xtc")
with subprocess.Popen(["xtrun", "slow.xtc", "-data=d.npz", "-solver=endless.txt"], stdout=subprocess.PIPE) as run:
    assert any(line.startswith(b"training to") for line in run.stdout)
    while run.returncode is None:
        run.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.wait(0.2)
assert run.returncode == -signal.SIGINT

total = f"-steps={len(metrics('stopped')) + 5}"
xtrun(*train, total, "-out=stopped")
xtrun(*train, total, "-out=unbroken")
assert results("stopped") == results("unbroken")

# A checkpoint moves to another batch, and epochs count on from its samples: 800 of 40 x 21.
compile_model("-batch=5", output="five.xtc")
xtrun("five.xtc", "-data=d.npz", "-seed=3", "-epochs=40", "-out=whole")
assert [metrics("whole")[-1][key] for key in ("step", "epoch")] == [108, 40]
