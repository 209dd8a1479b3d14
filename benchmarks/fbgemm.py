"""Times float rows against half weights, beside FBGEMM inside PyTorch:  python benchmarks/fbgemm.py"""

import statistics
import timeit
from functools import partial

import linalg_backend
import torch

SIDE = 4096


def main() -> None:
    torch.backends.quantized.engine = "fbgemm"
    weights = torch.randn(SIDE, SIDE).half()
    packed = torch.ops.quantized.linear_prepack_fp16(weights.float(), None)
    print(f"{torch.get_num_threads()} threads  {'FBGEMM us':>10} {'ours us':>10} {'ratio':>7}")
    for rows in (1, 2, 4):
        x = torch.randn(rows, SIDE)
        theirs = partial(torch.ops.quantized.linear_dynamic_fp16, x, packed)
        ours = partial(linalg_backend.gemm, x, weights, transpose_b=True)
        torch.testing.assert_close(ours(), theirs(), rtol=0, atol=1e-2)
        rounds = [(timeit.timeit(theirs, number=1), timeit.timeit(ours, number=1)) for _ in range(101)]
        before, after = (1e6 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"m = {rows:<6} {before:10.0f} {after:10.0f} {before / after:6.2f}x")


if __name__ == "__main__":
    main()
