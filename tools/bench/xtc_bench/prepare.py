"""prepare FOLDER workloads|layers NAME...: writes each model and solver, and prints their batches and arithmetic."""

import json
import sys
from collections import OrderedDict
from pathlib import Path

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import xtc_torch
from xtc_bench.kernels import TIMED_LAYER, parse_layer
from xtc_bench.workloads import WORKLOADS, Workload

_THIN = 16


def _sandwich(name: str) -> Workload:
    """A thin layer before it makes the timed one compute a data gradient, and one after it keeps the loss out."""
    kind, (batch, inputs, outputs, *window) = parse_layer(name)
    layers: list[nn.Module]
    if kind == "linear":
        layers = [nn.Linear(*widths, bias=False) for widths in ((_THIN, inputs), (inputs, outputs), (outputs, _THIN))]
        x = torch.randn(batch, _THIN)
    else:
        side, taps, stride, padding = window
        timed = nn.Conv2d(inputs, outputs, taps, stride, padding, bias=False)
        layers = [nn.Conv2d(_THIN, inputs, 1, bias=False), timed, nn.Conv2d(outputs, _THIN, 1, bias=False)]
        x = torch.randn(batch, _THIN, side, side)
    model = nn.Sequential(OrderedDict(zip(("before", TIMED_LAYER, "after"), layers, strict=True)))
    return Workload(model, (x,), model(x).detach(), nn.functional.mse_loss, torch.optim.SGD, "loss { mse {} }")


def main(folder: str, kind: str, *names: str) -> None:
    if kind == "workloads" and (unknown := [name for name in names if name not in WORKLOADS]):
        sys.exit(f"unknown workload '{unknown[0]}'; the workloads are {', '.join(WORKLOADS)}")
    torch.manual_seed(0)
    facts = {}
    for name in names or WORKLOADS:
        workload = WORKLOADS[name]() if kind == "workloads" else _sandwich(name)
        xtc_torch.export(workload.model, workload.inputs, Path(folder, f"{name}.pb"))
        Path(folder, f"{name}.txt").write_text(workload.solver)
        with FlopCounterMode(display=False) as counter:
            workload.loss(*workload.inputs).backward()
        facts[name] = {"batch": len(workload.label), "flops": counter.get_total_flops()}
    print(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:])
