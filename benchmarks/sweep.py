"""Times random problems through an interface, stock and then ours:  python benchmarks/sweep.py numpy|pytorch|mxnet"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import linalg_backend as lb
import numpy as np

Operators = dict[str, Callable[..., Any]]
SECONDS_EACH = 0.02
UNNOTICED_SECONDS = 1e-6


@dataclass
class Interface:
    """Each operator returns one result that does not depend on a choice of signs, other than its own."""

    stock: Operators
    turn_on: Callable[[], Operators]
    from_numpy: Callable[[Any], Any]
    to_numpy: Callable[[Any], Any]
    wait: Callable[[], object]


def like_numpy(package: Any) -> Operators:
    linalg = package.linalg
    return {
        "gemm": package.matmul,
        "potrf": linalg.cholesky,
        "inverse": linalg.inv,
        "solve": linalg.solve,
        "slogdet": lambda a: linalg.slogdet(a)[1],
        "qr": lambda a: linalg.qr(a)[1],
        "syevd": lambda a: linalg.eigh(a)[0],
        "gesvd": lambda a: linalg.svd(a, full_matrices=False)[1],
    }


def like_ours(module: Any, names: list[str]) -> Operators:
    def second_result_of(name: str) -> Callable[..., Any]:
        return lambda a: getattr(module, name)(a)[1]

    several = ("slogdet", "qr", "gelqf", "syevd", "gesvd")
    return {name: second_result_of(name) if name in several else getattr(module, name) for name in names}


def numpy_interface() -> Interface:
    stock = like_numpy(np)
    return Interface(stock, lambda: like_ours(lb, list(stock)), np.asarray, np.asarray, lambda: None)


def pytorch_interface() -> Interface:
    import linalg_backend.torch as backend
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"

    def turn_on() -> Operators:
        backend.enable()
        return like_numpy(torch)

    wait = torch.get_device_module(device).synchronize
    return Interface(
        like_numpy(torch), turn_on, lambda x: torch.tensor(x, device=device), lambda x: x.cpu().numpy(), wait
    )


def mxnet_interface() -> Interface:
    import mxnet as mx

    def operators() -> Operators:
        names = ["syrk", "trmm", "trsm", "potrf", "potri", "inverse", "slogdet", "gelqf", "syevd"]
        return {"gemm": mx.nd.linalg.gemm2, **like_ours(mx.nd.linalg, names)}

    def turn_on() -> Operators:
        mx.library.load(lb.MXNET_PLUGIN, verbose=False)
        return operators()

    return Interface(
        operators(), turn_on, lambda x: mx.nd.array(x, dtype=x.dtype), lambda x: x.asnumpy(), mx.nd.waitall
    )


INTERFACES = {"numpy": numpy_interface, "pytorch": pytorch_interface, "mxnet": mxnet_interface}


def draw(random: np.random.Generator, names: list[str]) -> tuple[str, str, list[Any]]:
    """An operator, a description and the operands. Half are products, and half are batches."""

    def size(largest: int) -> int:
        return int(math.exp(random.uniform(0, math.log(largest + 1))))

    name = "gemm" if random.random() < 0.5 else str(random.choice([name for name in names if name != "gemm"]))
    dtype = "float64" if random.random() < 0.25 else "float32"
    longest, most_batched, most_work = (8192, 1 << 16, 2e10) if name == "gemm" else (1024, 1024, 3e8)
    while True:
        m, n, k, batch = size(longest), size(longest), size(longest), size(most_batched) ** random.integers(2)
        m, k = (m, k) if name == "gemm" else (n, max(n, k))
        if batch * m * n * k <= most_work and batch * (m * k + k * n + m * n) <= 1e7:
            break
    if name == "gemm":
        operands = [random.standard_normal((batch, m, k)), random.standard_normal((batch, k, n))]
    else:
        x = random.standard_normal((batch, n, n))
        a = x + x.swapaxes(1, 2) + (8 + 4 * math.sqrt(n)) * np.eye(n)
        operands = [np.tril(a) if name in ("trmm", "trsm", "potri") else a]
        operands += [random.standard_normal((batch, n, k))] if name in ("trmm", "trsm", "solve") else []
    shapes = " ".join("x".join(map(str, x.shape)) for x in operands)
    return name, f"{name} {dtype} {shapes}", [(x if batch > 1 else x[0]).astype(dtype) for x in operands]


def measure(interface: Interface, operators: Operators, seed: tuple[int, int]) -> tuple[str, float, Any]:
    """The problem, its median time, and a sample of the result's magnitudes."""
    name, description, given = draw(np.random.default_rng(seed), list(operators))
    operands = [interface.from_numpy(x) for x in given]
    result = np.abs(interface.to_numpy(operators[name](*operands))).ravel()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_EACH:
        start = time.perf_counter()
        operators[name](*operands)
        interface.wait()
        times.append(time.perf_counter() - start)
    return description, statistics.median(times), result[:: 1 + result.size // 997].copy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interface", choices=INTERFACES)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if arguments.count < 1 or arguments.seed < 0:
        parser.error("expected a positive --count, and a --seed that is not negative")
    interface = INTERFACES[arguments.interface]()
    seeds = [(arguments.seed, index) for index in range(arguments.count)]
    stock = [measure(interface, interface.stock, seed) for seed in seeds]
    operators = interface.turn_on()  # a plugin cannot be unloaded, so the two do not take turns
    rows = []
    for seed, (description, before, expected) in zip(seeds, stock, strict=True):
        _, after, found = measure(interface, operators, seed)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3 * (1 + expected.max()), err_msg=description)
        rows.append((before / after, before, after, description))
    print(f"{'ratio':>8} {'stock us':>10} {'ours us':>10}")
    for ratio, before, after, description in sorted(rows, reverse=True):
        print(f"{ratio:7.2f}x {1e6 * before:10.1f} {1e6 * after:10.1f}  {description}")
    behind = [ratio for ratio, before, after, _ in rows if after - before > UNNOTICED_SECONDS]
    shares = ", ".join(f"{sum(r < limit for r in behind) / len(rows):.0%} under {limit}x" for limit in (0.95, 0.8))
    print(f"geometric mean {statistics.geometric_mean(row[0] for row in rows):.2f}x, {shares}")


if __name__ == "__main__":
    main()
