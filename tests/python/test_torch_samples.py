"""PyTorch's own samples for every operator that is replaced, with the back end on and off."""

import pytest

torch = pytest.importorskip("torch")
backend = pytest.importorskip("linalg_backend.torch")
op_db = pytest.importorskip("torch.testing._internal.common_methods_invocations").op_db

PRODUCTS = ["mm", "addmm", "bmm", "baddbmm", "matmul", "addbmm", "mv", "addmv", "addr", "dot"]
SOLVERS = "cholesky cholesky_ex lu_factor lu_factor_ex lu_solve inv inv_ex solve solve_ex solve_triangular det slogdet"
SOLVERS += " qr eigh eigvalsh svd svdvals lstsq householder_product"
OLDER_SOLVERS = ["cholesky_solve", "cholesky_inverse", "triangular_solve", "geqrf", "ormqr"]
NAMES = [f"linalg.{name}" for name in SOLVERS.split()] + OLDER_SOLVERS
CASES = [
    pytest.param(op, dtype, id=f"{op.full_name}-{dtype}")
    for op in op_db
    for dtype in (torch.float32, torch.float64, torch.bfloat16, torch.float16)
    if op.name in PRODUCTS or (op.name in NAMES and op.supports_out and dtype.itemsize > 2)
]


def comparable(op, result):
    """Vectors are defined only up to their signs."""
    if op.name == "linalg.eigh":
        return result.eigenvalues, result.eigenvectors.abs()
    return (result.U.abs(), result.S, result.Vh.abs()) if op.name == "linalg.svd" else result


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize(("op", "dtype"), CASES)
def test_samples(device, op, dtype):
    tolerance = {torch.float64: 1e-9, torch.float32: 1e-3, torch.float16: 4e-3, torch.bfloat16: 3e-2}[dtype]
    backend.stats(reset=True)
    for plain in op.sample_inputs(device, dtype):
        for sample in plain, plain.noncontiguous():
            arguments = (sample.input, *sample.args)
            expected = op(*arguments, **sample.kwargs)
            with backend.enabled(always=True):
                found = op(*arguments, **sample.kwargs)
                outs = tuple(torch.empty_like(x, memory_format=torch.contiguous_format) for x in as_tuple(found))
                op(*arguments, **sample.kwargs, out=outs if len(outs) > 1 else outs[0])
            for x, y in zip(as_tuple(found), as_tuple(expected), strict=True):
                assert [s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1] == [
                    s for s, n in zip(y.stride(), y.shape, strict=True) if n > 1
                ], sample
            pairs = zip(
                as_tuple(comparable(op, found)) + outs,
                as_tuple(comparable(op, expected)) + as_tuple(found),
                strict=True,
            )
            for x, y in pairs:
                largest = y.nan_to_num(0, 0, 0).abs().max().item() if y.numel() else 0
                torch.testing.assert_close(x, y, rtol=0, atol=tolerance * max(largest, 1), equal_nan=True)
    assert any(route != "torch" for routes in backend.stats().values() for route in routes)
