"""Times PyTorch end to end, stock and with the back end on:  python benchmarks/pytorch.py [CASE ...]"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import linalg_backend.torch as backend
import torch

Step = Callable[[], torch.Tensor]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SHRINK = 1 if DEVICE == "cuda" else 16  # the sides of large factorizations


def gradients_of(model: torch.nn.Module, loss: Step) -> Step:
    """Forward and backward. The step returns its first parameter's gradient."""
    parameters = list(model.parameters())
    return lambda: torch.autograd.grad(loss(), parameters)[0]


def gpt2(autocast: bool) -> Step:
    import transformers

    config = transformers.GPT2Config(resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    model = transformers.GPT2LMHeadModel(config).train()
    tokens = torch.randint(config.vocab_size, (8, 1024) if DEVICE == "cuda" else (1, 32))

    def loss() -> torch.Tensor:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=autocast):
            found: torch.Tensor = model(tokens, labels=tokens).loss
        return found

    return gradients_of(model, loss)


def tensor_product() -> Step:
    from e3nn import o3

    features, harmonics = o3.Irreps("16x0e + 16x1o + 8x2e"), o3.Irreps.spherical_harmonics(2)
    product = o3.FullyConnectedTensorProduct(features, harmonics, features, shared_weights=False)
    edges = 100_000 if DEVICE == "cuda" else 64
    inputs = torch.nn.ParameterList(torch.randn(edges, n) for n in (features.dim, harmonics.dim, product.weight_numel))
    return gradients_of(inputs, lambda: product(*inputs).square().mean())


def small_model() -> Step:
    model = torch.nn.Sequential(*(layer for _ in range(8) for layer in (torch.nn.Linear(64, 64), torch.nn.Tanh())))
    x = torch.randn(32, 64)
    return gradients_of(model, lambda: model(x).square().mean())


def repeated_products(side: int) -> Step:
    """A thousand calls, so that milliseconds are microseconds a call."""
    x = torch.randn(side, side, dtype=torch.float64)

    def step() -> torch.Tensor:
        for _ in range(999):
            torch.mm(x, x)
        return torch.mm(x, x)

    return step


def eigh() -> Step:
    x = torch.randn(2048, 64, 64)
    symmetric = x + x.mT
    return lambda: torch.linalg.eigh(symmetric).eigenvalues


def qr() -> Step:
    x = torch.randn(4096, 16, 16)
    return lambda: torch.linalg.qr(x).Q


def positive_definite(n: int) -> torch.Tensor:
    x = torch.randn(n, 2 * n)
    return x @ x.T / n + 0.01 * torch.eye(n)


def gptq(n: int) -> Step:
    """The upper Cholesky factor of a Hessian's inverse."""
    hessian = positive_definite(n // SHRINK)
    return lambda: torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(hessian)), upper=True)


def gaussian_process() -> Step:
    """An exact GP's negative log likelihood, and its gradient in the length scale, the amplitude and the noise."""
    n = 10_000 // SHRINK
    points = torch.rand(n, 8)
    distances = torch.cdist(points, points).square()
    targets = points.sum(1, keepdim=True).sin() + 0.1 * torch.randn(n, 1)
    logarithms = torch.tensor([0.0, 0.0, -2.0], requires_grad=True)

    def step() -> torch.Tensor:
        length, amplitude, noise = logarithms.exp()
        kernel = amplitude * (distances * (-0.5 / length**2)).exp()
        kernel.diagonal().add_(noise)
        factor = torch.linalg.cholesky(kernel)
        loss = 0.5 * (targets * torch.cholesky_solve(targets, factor)).sum() + factor.diagonal().log().sum()
        return torch.autograd.grad(loss, logarithms)[0]

    return step


def soap() -> Step:
    """One power iteration on each side of the four weights of a transformer block that is 1,024 wide."""
    sides = [side // SHRINK for side in (3072, 1024, 1024, 1024, 4096, 1024, 1024, 4096)]
    pairs = [(positive_definite(side), torch.linalg.qr(torch.randn(side, side)).Q) for side in sides]
    return lambda: torch.cat([torch.linalg.qr(factor @ basis).Q[:, 0] for factor, basis in pairs])


def svd_lowrank() -> Step:
    x = torch.randn(4096 // SHRINK, 4096 // SHRINK)

    def step() -> torch.Tensor:
        torch.manual_seed(0)
        return torch.svd_lowrank(x, q=128)[1]

    return step


CASES: dict[str, Callable[[], Step]] = {
    "gpt2-f32": partial(gpt2, False),
    "gpt2-bf16": partial(gpt2, True),
    "e3nn": tensor_product,
    "eigh": eigh,
    "qr": qr,
    "gptq-4096": partial(gptq, 4096),
    "gptq-11008": partial(gptq, 11008),
    "gp": gaussian_process,
    "soap": soap,
    "svd-lowrank": svd_lowrank,
    "small-model": small_model,
    "served": partial(repeated_products, 128),
    "declined": partial(repeated_products, 256),  # these go on to PyTorch's kernel
}


def timed(step: Step) -> float:
    wait = torch.get_device_module(DEVICE).synchronize
    step()  # turning the back end on or off leaves the caches cold
    wait()
    start = time.perf_counter()
    step()
    wait()
    return time.perf_counter() - start


def compare(name: str, seconds: float) -> None:
    torch.manual_seed(0)
    with torch.device(DEVICE):
        step = CASES[name]()
    expected = step()
    backend.stats(reset=True)
    with backend.enabled():
        difference = (step() - expected).norm() / expected.norm()
    routes = backend.stats()
    stock: list[float] = []
    ours: list[float] = []
    while len(stock) < 3 or sum(stock) + sum(ours) < seconds:
        stock.append(timed(step))
        with backend.enabled():
            ours.append(timed(step))
    times = 1e3 * statistics.median(stock), 1e3 * statistics.median(ours)
    print(f"{name:12} {times[0]:10.3f} {times[1]:10.3f} {times[0] / times[1]:7.2f}x {difference:10.1e}  {routes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seconds", type=float, default=2, help="about how long to time each case for")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {unknown.pop()}")
    print(f"{DEVICE:12} {'stock ms':>10} {'ours ms':>10} {'ratio':>8} {'difference':>10}  routes")
    for name in arguments.cases or CASES:
        compare(name, arguments.seconds)


if __name__ == "__main__":
    main()
