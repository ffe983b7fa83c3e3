"""Single layers in their three directions, beside oneDNN."""

import re
import statistics
import sys
from collections import defaultdict
from typing import Any

from xtc_bench.machine import BenchError, Machine

SYNTAX = "linear:ROWSxINPUTSxOUTPUTS or conv:BATCHxINPUTSxOUTPUTSxSIDExTAPSxSTRIDExPADDING"
TIMED_LAYER = "timed"
_DEFAULT_LAYERS = [
    "linear:2048x512x2048",
    "linear:64x800x500",
    "conv:64x20x50x12x5x1x0",
    "conv:100x32x32x16x5x1x2",
    "conv:32x128x128x28x3x1x1",
]
_DIRECTIONS = ("forward", "data gradient", "weight gradient")


def parse_layer(name: str) -> tuple[str, list[int]]:
    if not re.fullmatch(r"linear:([1-9]\d*x){2}[1-9]\d*|conv:([1-9]\d*x){6}\d+", name):
        raise BenchError(f"'{name}' is not a layer; write {SYNTAX}")
    kind, sizes = name.split(":")
    return kind, [int(size) for size in sizes.split("x")]


def _flops(kind: str, sizes: list[int]) -> int:
    """Of one direction, by the direct algorithm."""
    batch, inputs, outputs, side, taps, stride, padding = sizes if kind == "conv" else [*sizes, 1, 1, 1, 0]
    return 2 * batch * inputs * outputs * (((side + 2 * padding - taps) // stride + 1) * taps) ** 2


def _time_by_direction(launches: list[dict[str, Any]]) -> dict[str, float]:
    """A copy counts for the product after it, and any other launch for the one before it."""
    forward, data_gradient, weight_gradient = _DIRECTIONS
    # A linear layer's products are all called "contract". Autodiff emits them in this order.
    contractions = iter((forward, weight_gradient, data_gradient))
    convolutions = {"conv": forward, "conv_input_grad": data_gradient, "conv_weight_grad": weight_gradient}
    times: dict[str, float] = defaultdict(float)
    direction, copies = forward, 0.0
    own = [launch for launch in launches if launch["layer"] == TIMED_LAYER]
    for launch in (launch for launch in own if launch["entry"] == "grad"):
        operation = launch["operation"]
        if operation == "copy":
            copies += launch["ms"]
            continue
        direction = next(contractions, "") if operation == "contract" else convolutions.get(operation, direction)
        times[direction] += copies + launch["ms"]
        copies = 0.0
    times[direction] += copies
    if times.keys() != set(_DIRECTIONS):
        raise BenchError(f"cannot tell the directions of the launches {[launch['operation'] for launch in own]}")
    # The master copy of the weights is laid out for the forward pass.
    times[data_gradient] += sum(launch["ms"] for launch in own if launch["entry"] == "prepare")
    return times


def compare(machine: Machine, names: list[str], rounds: int) -> None:
    layers = {name: parse_layer(name) for name in names or _DEFAULT_LAYERS}
    for name, facts in machine.python("prepare", machine.folder, "layers", *layers).items():
        machine.compile(name, facts["batch"])

    ours, theirs = defaultdict(list), defaultdict(list)
    for number in range(rounds):
        machine.probe_peak()
        for name, (kind, sizes) in layers.items():
            print(f"round {number + 1} of {rounds}: {name}", file=sys.stderr)
            ours[name].append(_time_by_direction(machine.xtrun(name, "-profile")["kernels"]))
            theirs[name].append(machine.program("xtc-onednn", kind, *sizes))

    rows = [["layer", "direction", "xtc ms", "share of peak", "oneDNN ms", "share of peak", "speed / oneDNN"]]
    for name, layer in layers.items():
        for direction in _DIRECTIONS:
            times = [statistics.median(each[direction] for each in reports[name]) for reports in (ours, theirs)]
            cells = [cell for time in times for cell in (f"{time:.3f}", machine.share_of_peak(_flops(*layer), time))]
            rows.append([name, direction, *cells, f"{times[1] / times[0]:.2f}x"])
    machine.print_table(rounds, rows)
