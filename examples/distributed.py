"""Data-parallel training with the back end on:  torchrun --nproc-per-node=2 distributed.py weights.pt"""

import os
import sys

import linalg_backend.torch as backend
import torch
import torch.distributed as dist


def main(path: str) -> None:
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpus else "cpu")
    dist.init_process_group("nccl" if on_gpus else "gloo")
    backend.enable(always=True)

    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 8)).to(device)
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    for _ in range(30):
        x = torch.randn(48, 32)[dist.get_rank() :: dist.get_world_size()].to(device)
        optimizer.zero_grad()
        (parallel(x) - x[:, :8].sin()).square().mean().backward()
        optimizer.step()

    if dist.get_rank() == 0:
        torch.save({"weights": model.cpu().state_dict(), "stats": backend.stats()}, path)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
