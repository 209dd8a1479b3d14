"""Parallel training with the back end on:  torchrun --nproc-per-node=2 distributed.py weights.pt [ddp fsdp dtensor]"""

import os
import sys

import linalg_backend.torch as backend
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module


def train(way: str, device: torch.device) -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 8)).to(device)
    batches = torch.randn(30, 48, 32).to(device)
    mesh = init_device_mesh(device.type, (dist.get_world_size(),))
    if way == "dtensor":  # each rank has a part of each layer, and the whole batch
        parallel = parallelize_module(model, mesh, {"0": ColwiseParallel(), "2": RowwiseParallel()})
    else:
        parallel = fully_shard(model, mesh=mesh) if way == "fsdp" else torch.nn.parallel.DistributedDataParallel(model)
        batches = batches[:, dist.get_rank() :: dist.get_world_size()]
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    for x in batches:
        optimizer.zero_grad()
        (parallel(x) - x[:, :8].sin()).square().mean().backward()
        optimizer.step()
    return {name: (w.full_tensor() if isinstance(w, DTensor) else w).cpu() for name, w in model.state_dict().items()}


def main(path: str, *ways: str) -> None:
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
    dist.init_process_group("nccl" if on_gpus else "gloo")
    backend.enable(always=True)
    results = {way: {"weights": train(way, device), "stats": backend.stats(reset=True)} for way in ways or ["ddp"]}
    if dist.get_rank() == 0:
        torch.save(results, path)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
