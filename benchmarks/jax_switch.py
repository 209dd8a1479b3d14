"""Times JAX under jit, stock and with the back end on:  python benchmarks/jax_switch.py WORKLOAD_FILE ...

It takes the float and double lines, with their sizes and layouts. `linalg bench` gives the C API's gain on the same."""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import linalg_backend.jax as backend
import numpy as np

DTYPES = {"f32": np.float32, "f64": np.float64}
SOLVERS: dict[str, Callable[..., Any]] = {
    "potrf": lambda a: jax.lax.linalg.cholesky(a, symmetrize_input=False),
    "getrf": jax.scipy.linalg.lu_factor,
    "inverse": jnp.linalg.inv,
    "trsm": lambda a: jax.scipy.linalg.solve_triangular(a, a, lower=True),
    "qr": jnp.linalg.qr,
    "syevd": lambda a: jnp.linalg.eigh(a, symmetrize_input=False),
    "gesvd": lambda a: jnp.linalg.svd(a, full_matrices=False),
}


def problem(operator: str, dtype: str, keys: dict[str, str]) -> tuple[Callable[..., Any], list[Any]]:
    rng = np.random.default_rng(0)
    batch = [int(size) for size in keys["batch"].split("x")] if "batch" in keys else []
    n = int(keys["n"])
    m = int(keys.get("m", n))

    def matrices(rows: int, columns: int) -> Any:
        return jnp.asarray(rng.standard_normal((*batch, rows, columns), np.float32), DTYPES[dtype])

    if operator != "gemm":
        a = matrices(m, n)
        return SOLVERS[operator], [a @ a.mT / n + jnp.eye(n, dtype=a.dtype) if m == n else a]
    k = int(keys["k"])
    turn_a, turn_b = (letter == "t" for letter in keys.get("layout", "nn"))
    inputs = [matrices(k, m) if turn_a else matrices(m, k), matrices(n, k) if turn_b else matrices(k, n)]
    return lambda a, b: jnp.einsum(f"...{'km' if turn_a else 'mk'},...{'nk' if turn_b else 'kn'}", a, b), inputs


def seconds_of(program: Callable[..., Any], inputs: list[Any]) -> float:
    """Of one call, among several that are queued together."""
    calls = 1
    while True:
        start = time.perf_counter()
        for _ in range(calls):
            result = program(*inputs)
        jax.block_until_ready(result)
        if (elapsed := time.perf_counter() - start) > 0.02:
            return elapsed / calls
        calls *= 2


def check(found: Any, expected: Any, line: str) -> None:
    """By squares, since vectors may differ in their signs. Close values leave their vectors ill defined."""
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        ours, stock = (np.square(np.asarray(z, float)) for z in (x, y))
        if not np.linalg.norm(ours - stock) <= 0.02 * np.linalg.norm(stock):
            raise SystemExit(f"{line}: the results differ")


def ratio_of(line: str) -> float | None:
    words = line.split()
    keys = dict(word.split("=", 1) for word in words[2:])
    if len(words) < 2 or words[0] not in (*SOLVERS, "gemm") or words[1] not in DTYPES or "b_dtype" in keys:
        return None
    function, inputs = problem(words[0], words[1], keys)
    stock = jax.jit(function).lower(*inputs).compile()
    backend.stats(reset=True)
    with backend.enabled():
        ours = jax.jit(function).lower(*inputs).compile()
    routes = sorted({route for counts in backend.stats().values() for route in counts})
    check(ours(*inputs), stock(*inputs), line)
    rounds = [(seconds_of(stock, inputs), seconds_of(ours, inputs)) for _ in range(3)]
    before, after = (float(statistics.median(times)) for times in zip(*rounds, strict=True))
    print(f"{line:56} {before * 1e6:10.1f} us {after * 1e6:10.1f} us {before / after:6.2f}x  {' '.join(routes)}")
    return before / after


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    for path in parser.parse_args().files:
        lines = (line.partition("#")[0].strip().lower() for line in path.read_text(encoding="utf-8-sig").splitlines())
        ratios = [ratio for ratio in map(ratio_of, lines) if ratio is not None]
        if ratios:
            print(f"{path}: geometric mean {math.exp(statistics.fmean(map(math.log, ratios))):.2f}x")


if __name__ == "__main__":
    main()
