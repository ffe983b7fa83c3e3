"""The command line. This process loads no framework: a child's peak memory starts at its parent's."""

import argparse
import sys
import tempfile
from pathlib import Path

from xtc_bench import cases, kernels, steps
from xtc_bench.machine import TARGETS, BenchError, Machine


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run", description="Times xtrun beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="workloads, or with -kernels layers")
    parser.add_argument("-families", "--families", action="store_true", help=f"time {', '.join(cases.FAMILIES)}")
    parser.add_argument("-batch", "--batch", type=positive, help="default: each workload's own")
    parser.add_argument("-size", "--size", type=positive, help="the images' side, for the networks that take any")
    parser.add_argument("-kernels", "--kernels", action="store_true", help=f"time single layers: {kernels.SYNTAX}")
    parser.add_argument("-peers", "--peers", default=",".join(steps.CHOICES), help="default: %(default)s")
    parser.add_argument("-rounds", "--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("-target", "--target", choices=TARGETS, default="native", help="the instructions for all")
    parser.add_argument("-threads", "--threads", type=positive, help="default: one on each core")
    options = parser.parse_args()
    if options.kernels and (options.families or options.batch or options.size):
        parser.error("-families, -batch and -size are for workloads, not for -kernels")
    try:
        with tempfile.TemporaryDirectory() as folder:
            machine = Machine(options.threads, options.target, Path(folder))
            if options.kernels:
                kernels.compare(machine, options.names, options.rounds)
            else:
                chosen = cases.choose(options.names, families=options.families, batch=options.batch, side=options.size)
                steps.compare(machine, chosen, options.peers.split(","), options.rounds)
    except BenchError as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
