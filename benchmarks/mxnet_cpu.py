"""Times MXNet's operators on the CPU, before and after the plugin is loaded:  python benchmarks/mxnet_cpu.py"""

import statistics
import timeit
from typing import Any

import linalg_backend
import mxnet as mx
import numpy as np

BATCH = 4096


def measure(name: str, n: int) -> tuple[float, Any]:
    x = np.random.default_rng(n).standard_normal((BATCH, n, n))
    a = mx.nd.array(x @ x.swapaxes(1, 2) + n * np.eye(n))
    operator = getattr(mx.nd.linalg, name)

    def call() -> Any:
        result = operator(a)
        mx.nd.waitall()
        return result[1] if name == "syevd" else result

    return statistics.median(timeit.repeat(call, number=1, repeat=15)), call().asnumpy()


def main() -> None:
    cases = [(name, n) for name in ("potrf", "inverse", "syevd") for n in (2, 4, 8, 16)]
    built_in = [measure(*case) for case in cases]
    mx.library.load(linalg_backend.MXNET_PLUGIN, verbose=False)
    print(f"{'batch of ' + str(BATCH):14} {'built-in us':>12} {'ours us':>10} {'ratio':>8}")
    for (name, n), (before, expected) in zip(cases, built_in, strict=True):
        after, found = measure(name, n)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
        print(f"{name:8} n={n:<3} {1e6 * before:12.0f} {1e6 * after:10.0f} {before / after:7.1f}x")


if __name__ == "__main__":
    main()
