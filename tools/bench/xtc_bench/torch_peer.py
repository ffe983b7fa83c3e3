"""torch_peer eager|compile CASE: times PyTorch with channels-last tensors and a fused optimizer."""

import sys

import torch

from xtc_bench import timing, workloads
from xtc_bench.cases import Case


def main(mode: str, case: str) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    workload = workloads.build(Case.parse(case))
    workload.model.to(memory_format=torch.channels_last)
    inputs = [x.contiguous(memory_format=torch.channels_last) if x.dim() == 4 else x for x in workload.inputs]
    optimizer = workload.optimizer(workload.model.parameters(), fused=True)
    loss = torch.compile(workload.loss) if mode == "compile" else workload.loss

    def step() -> None:
        optimizer.zero_grad()
        loss(*inputs).backward()
        optimizer.step()

    timing.report(step)


if __name__ == "__main__":
    main(*sys.argv[1:])
