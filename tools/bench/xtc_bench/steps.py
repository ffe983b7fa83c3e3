"""Whole training steps, beside PyTorch and JAX."""

import statistics
import sys
from collections import defaultdict

from xtc_bench.machine import BenchError, Machine

# The module that times each peer, and its first arguments.
PEERS = {"torch": ("torch_peer", "eager"), "torch.compile": ("torch_peer", "compile"), "jax": ("jax_peer",)}


def compare(machine: Machine, names: list[str], peers: list[str], rounds: int) -> None:
    if unknown := [peer for peer in peers if peer not in PEERS]:
        raise BenchError(f"unknown peer '{unknown[0]}'; the peers are {', '.join(PEERS)}")
    workloads = machine.python("prepare", machine.folder, "workloads", *names)
    for name, workload in workloads.items():
        machine.compile(name, workload["batch"])

    reports = defaultdict(list)
    for number in range(rounds):
        machine.probe_peak()
        for name in workloads:
            print(f"round {number + 1} of {rounds}: {name}", file=sys.stderr)
            reports[name, "xtrun"].append(machine.xtrun(name))
            for peer in peers:
                reports[name, peer].append(machine.python(*PEERS[peer], name))

    times = {key: [report["step_ms"] for report in found] for key, found in reports.items()}
    medians = {key: statistics.median(found) for key, found in times.items()}
    fastest = {name: min(medians[name, peer] for peer in peers) for name in workloads}
    rows = [["workload", "trainer", "step ms", "range", "speed / fastest peer", "share of peak", "peak MB"]]
    for (name, trainer), median in medians.items():
        spread = f"{min(times[name, trainer]):.2f}-{max(times[name, trainer]):.2f}"
        share = machine.share_of_peak(workloads[name]["flops"], median)
        memory = max(report["peak_mb"] for report in reports[name, trainer])
        rows.append([name, trainer, f"{median:.2f}", spread, f"{fastest[name] / median:.2f}x", share, f"{memory:.0f}"])
    machine.print_table(rounds, rows)
    mean = statistics.geometric_mean(fastest[name] / medians[name, "xtrun"] for name in workloads)
    print(f"\ngeometric mean: xtrun runs at {mean:.2f}x the speed of the fastest peer")
