"""Stock PyTorch beside the library on structured inputs: what stock gets exact, finite or accurate, we must too.

The sizes lie on both sides of the routes' boundaries. Each case goes through the switch, with and without `always`, and
through the module's own functions."""

import families
import linalg_backend as lb
import numpy as np
import pytest

torch = pytest.importorskip("torch")
backend = pytest.importorskip("linalg_backend.torch")
L = torch.linalg

# A side, and how many matrices go in one call.
SIZES = {
    "cpu": [(3, 32), (4, 32), (5, 32), (17, 16), (64, 8), (65, 2), (130, 1)],
    "cuda": [(3, 32), (4, 32), (5, 32), (32, 16), (33, 16), (128, 2), (129, 2), (300, 1), (513, 1)],
}
INTERFACES = [backend.enabled, lambda: backend.enabled(always=True)]

pytestmark = pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["f32", "f64"])


def batch_of(family, shape, count, dtype, device):
    rng = np.random.default_rng(sum(shape))
    return torch.tensor(np.stack([family(*shape, rng) for _ in range(count)])).to(dtype).to(device)


def our_results(through_pytorch, direct, *inputs):
    for interface in INTERFACES:
        with interface():
            result = through_pytorch(*inputs)
        yield result
    if direct:
        yield direct(*inputs)


def in_double(x):
    return x.double().cpu().numpy()


def worst_errors_so_far(values, reference):
    """Relative, over the batch, from the largest value down to each. Below the reference's own accuracy none counts."""
    magnitudes = np.sort(np.abs(in_double(values)))[:, ::-1]
    counts = reference > 1e-14 * reference[:, :1]
    errors = np.abs(magnitudes - reference) / np.where(counts, reference, np.inf)
    return np.maximum.accumulate(errors.max(0))


def errors_of_stock(find_values, a, reference):
    """The worst over a few multiples of the input, since one lucky rounding is nothing that a user can rely on."""
    errors = [worst_errors_so_far(find_values(a * factor).double() / factor, reference) for factor in (1, 3, 5, 7)]
    return np.maximum(np.max(errors, 0), 4 * torch.finfo(a.dtype).eps * reference.shape[-1])


def assert_as_accurate(values, stock_errors, reference, where):
    """A value of which stock has no digit right is held to the norm alone."""
    magnitudes = np.sort(np.abs(in_double(values)))[:, ::-1]
    assert (abs(magnitudes - reference) <= 10 * stock_errors[0] * reference[:, :1]).all(), where
    ratios = np.where(stock_errors < 0.5, worst_errors_so_far(values, reference) / stock_errors, 0)
    assert ratios.max() <= 10, f"{where}, value {ratios.argmax()}"


def keeps_blocks_apart(columns, labels):
    labels = torch.tensor(labels(columns.shape[-2]), device=columns.device)[:, None]
    is_used = columns != 0
    return bool((torch.where(is_used, labels, -1).amax(-2) == torch.where(is_used, labels, 10**6).amin(-2)).all())


def assert_same_blocks(name, columns, stock, where):
    labels = families.BLOCK_LABELS.get(name)
    assert not labels or not keeps_blocks_apart(stock, labels) or keeps_blocks_apart(columns, labels), where


def assert_orthonormal(columns, where):
    identity = torch.eye(columns.shape[-1], device=columns.device)
    limit = 30 * columns.shape[-2] * torch.finfo(columns.dtype).eps
    assert (columns.double().mT @ columns.double() - identity).abs().max() < limit, where


def direct_eigh(a):
    vectors, values = lb.syevd(a)
    return values, vectors.mT


@pytest.mark.parametrize("name", families.SYMMETRIC)
def test_eigenvalues(device, dtype, name):
    for n, count in SIZES[device]:
        a = batch_of(families.SYMMETRIC[name], (n,), count, dtype, device)
        reference = np.stack([families.singular_values(x) for x in in_double(a)])
        stock_vectors = L.eigh(a).eigenvectors
        stock_errors = errors_of_stock(lambda x: L.eigh(x).eigenvalues, a, reference)
        is_clearly_positive = stock_errors[-1] < 0.1 and name in families.POSITIVE
        for values, vectors in our_results(L.eigh, direct_eigh, a):
            assert_as_accurate(values, stock_errors, reference, n)
            assert_same_blocks(name, vectors, stock_vectors, n)
            assert_orthonormal(vectors, n)
            assert not is_clearly_positive or (values > 0).all(), n
        stock_errors = errors_of_stock(L.eigvalsh, a, reference)
        for values in our_results(L.eigvalsh, lb.eigenvalues, a):
            assert_as_accurate(values, stock_errors, reference, n)


def thin_svd(a):
    return L.svd(a, full_matrices=False)


@pytest.mark.parametrize("name", families.GENERAL)
def test_singular_values(device, dtype, name):
    shapes = [((n, n), count) for n, count in SIZES[device]] + [((9, 4), 32), ((12, 30), 16), ((290, 140), 1)]
    for shape, count in shapes:
        a = batch_of(families.GENERAL[name], shape, count, dtype, device)
        reference = np.stack([families.singular_values(x) for x in in_double(a)])
        stock = thin_svd(a)
        stock_errors = errors_of_stock(lambda x: thin_svd(x).S, a, reference)
        for u, values, vt in our_results(thin_svd, lb.gesvd, a):
            assert_as_accurate(values, stock_errors, reference, shape)
            for columns, stock_columns in (u, stock.U), (vt.mT, stock.Vh.mT):
                assert_same_blocks(name, columns, stock_columns, shape)
                assert_orthonormal(columns, shape)
        stock_values, stock_errors = L.svdvals(a), errors_of_stock(L.svdvals, a, reference)
        for values in our_results(L.svdvals, lb.singular_values, a):
            assert_as_accurate(values, stock_errors, reference, shape)
            assert "zero" not in name or (stock_values[:, -1] > 0).any() or (values[:, -1] == 0).all(), shape


@pytest.mark.parametrize("route", ["lapack", "householder", "cusolver", "gram"])
@pytest.mark.parametrize("name", ["columns-up", "rows-shuffled", "permuted-blocks"])
def test_singular_values_whichever_route_is_estimated_fastest(device, dtype, name, route):
    if (device == "cpu") != (route == "lapack"):
        pytest.skip("it is the other device's route")
    a = batch_of(families.GENERAL[name], (129, 129), 2, dtype, device)
    reference = np.stack([families.singular_values(x) for x in in_double(a)])
    outputs = dict.fromkeys(("out", "values", "second"), ...)
    lb._call.run(("gesvd", 1, 0, -1, lb._call.NO_TRIANGLE, route, None), {"a": a}, outputs, None, None, None)
    assert lb.last_route() == route
    assert_as_accurate(outputs["values"], errors_of_stock(lambda x: thin_svd(x).S, a, reference), reference, route)


def by_row_and_column(sizes):
    return torch.minimum(sizes.amax(-1, keepdim=True), sizes.amax(-2, keepdim=True))


def by_diagonal(sizes):
    """For a positive definite matrix, whose other elements may cancel to any extent."""
    roots = sizes.diagonal(dim1=-2, dim2=-1).sqrt()
    return roots[..., None] * roots[..., None, :]


def assert_no_worse(found, stock, exact, where, scale_of=by_row_and_column):
    """Element by element, against the size of that element's row and of its column, so that scales do not hide it."""
    assert (found.isfinite() | ~stock.isfinite()).all(), where
    assert (found[(stock == 0) & (exact == 0)] == 0).all(), where
    if stock.shape[-1] == stock.shape[-2] and torch.equal(stock, stock.mT) and stock.shape[-1] > 5:
        assert torch.equal(found, found.mT), where
    scale = scale_of(exact.abs()).clamp(min=1e-300)
    errors = [((x - exact).abs() / scale).max() for x in (found, stock)]
    assert errors[0] <= 10 * max(errors[1], torch.finfo(found.dtype).eps * max(found.shape[-2:])), where


def compare(through_pytorch, direct, a, where, scale_of=by_row_and_column):
    """Double has no better reference at hand, so there it is held to stock's zeros and symmetry, and to its result."""
    stock, exact = through_pytorch(a), through_pytorch(a.double())
    for found in our_results(through_pytorch, direct, a):
        if a.dtype == torch.float64:
            assert_no_worse(found.float(), stock.float(), exact, where, scale_of)
        else:
            assert_no_worse(found, stock, exact, where, scale_of)


def identity_like(a):
    return torch.eye(a.shape[-1], dtype=a.dtype, device=a.device).expand_as(a)


def triangular_inverse(a):
    return L.solve_triangular(a, identity_like(a), upper=False)


@pytest.mark.parametrize("name", families.POSITIVE)
def test_cholesky(device, dtype, name):
    for n, count in SIZES[device]:
        a = batch_of(families.POSITIVE[name], (n,), count, dtype, device)
        compare(L.cholesky, lb.potrf, a, n)
        compare(torch.cholesky_inverse, lb.potri, L.cholesky(a), n, by_diagonal)
        compare(lambda x: torch.cholesky_solve(x.flip(-1)[..., :2], x), None, L.cholesky(a), n)
        compare(triangular_inverse, lambda x: lb.trsm(x, identity_like(x)), L.cholesky(a), n)


@pytest.mark.parametrize("name", families.FULL_RANK)
def test_lu_and_qr(device, dtype, name):
    for n, count in SIZES[device]:
        a = batch_of(families.FULL_RANK[name], (n, n), count, dtype, device)
        compare(L.inv, lb.inverse, a, n)
        compare(lambda x: L.solve(x, x.flip(-1)[..., :2].sign()), None, a, n)
        compare(lambda x: L.slogdet(x)[1][:, None, None].add(1e4), None, a, n)
        if "rows" not in name:  # Householder's method keeps the columns' scales, not the rows'
            compare(lambda x: L.qr(x).R.abs(), lambda x: lb.qr(x)[1].abs(), a, n)
        for q in our_results(lambda x: L.qr(x).Q, lambda x: lb.qr(x)[0], a):
            assert_same_blocks(name, q, L.qr(a).Q, n)


def least_squares(a):
    """With equal right-hand sides, a row's size would be that of one element, which may be nearly zero by chance."""
    sides = torch.arange(4 * a.shape[-2], device=a.device).reshape(-1, 4).square().remainder(7).sub(2).to(a.dtype)
    return L.lstsq(a, sides.expand(*a.shape[:-1], 4), driver="gels").solution


@pytest.mark.parametrize("name", [name for name in families.FULL_RANK if "rows" not in name])
def test_reflectors_and_least_squares(device, dtype, name):
    for n, count in SIZES[device]:
        a = batch_of(families.FULL_RANK[name], (n, n), count, dtype, device)[..., : n - n // 3]
        compare(least_squares, None, a, n)
        compare(lambda x: L.householder_product(*torch.geqrf(x)).abs(), None, a, n)
        for q in our_results(lambda x: L.qr(x, "complete").Q, lambda x: lb.qr_complete(x)[0], a):
            assert_orthonormal(q, n)


def singular_matrices(kind, n, rng):
    a = rng.integers(1, 10, (n, n)).astype(float)
    i, j = rng.permutation(n)[:2]
    a[i] = {"zero": 0, "equal": 1, "double": 2, "triple": 3}[kind.split("-")[0]] * a[j]
    return a.T if kind.endswith("column") else a


def reports_singular(a):
    return L.inv_ex(a).info > 0


def directly_singular(a):
    info = a.new_zeros(len(a), dtype=torch.int32)
    lb.inverse(a, info=info)
    return info > 0


@pytest.mark.parametrize("kind", ["zero-row", "zero-column", "equal-row", "equal-column", "double-row", "triple-row"])
def test_exactly_singular(device, dtype, kind):
    for n, _ in SIZES[device][:-1]:
        a = batch_of(lambda n, rng: singular_matrices(kind, n, rng), (n,), 200 if n < 100 else 20, dtype, device)
        stocks_share = reports_singular(a).float().mean()
        for found in our_results(reports_singular, directly_singular, a):
            # Unless stock finds them all, which ones it finds is rounding luck.
            assert found.float().mean() >= (1 if "zero" in kind else 0.75 * stocks_share - 0.15), n


def gradient_of(loss):
    def gradient(a):
        a = a.clone().requires_grad_()
        return torch.autograd.grad(loss(a), a)[0]

    return gradient


def truncation(a):
    u, values, vt = thin_svd(a)
    rank = families.rank_of(a.shape[-1])
    return ((u[..., :rank] * values[..., None, :rank]) @ vt[..., :rank, :]).sin().sum()


def matrix_root(a):
    values, vectors = L.eigh(a)
    return ((vectors * values[..., None, :].sqrt()) @ vectors.mT).sin().sum()


GRADIENTS = {
    "truncation": (truncation, lambda n, rng: families.GENERAL["low-rank"](n, n, rng)),
    "schatten-norm": (
        lambda a: L.svdvals(a).pow(3).sum(),
        lambda n, rng: families.GENERAL["zero-row-and-column"](n, n, rng),
    ),
    "log-singular-values": (lambda a: L.svdvals(a).log().sum(), lambda n, rng: families.GENERAL["diagonal"](n, n, rng)),
    "root": (matrix_root, families.POSITIVE["blocks"]),
    "inverse-root": (lambda a: L.eigvalsh(a).rsqrt().sum(), families.POSITIVE["dead-rows"]),
    "log-determinant": (lambda a: L.cholesky(a).diagonal(0, -1, -2).log().sum(), families.POSITIVE["graded-up"]),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients(device, dtype, name):
    loss, family = GRADIENTS[name]
    for n, count in SIZES[device][2:]:
        a = batch_of(family, (n,), min(count, 4), dtype, device)
        stock, exact = gradient_of(loss)(a), gradient_of(loss)(a.double())
        for found in our_results(gradient_of(loss), None, a):
            assert found.isfinite().all() or not stock.isfinite().all(), n
            errors = [(x - exact).norm() for x in (found, stock)]
            assert not errors[0] > 10 * max(errors[1], 1e-5 * exact.norm()), n


def covariances(x):
    centred = x - x.mean(-2, keepdim=True)
    ridge = torch.eye(x.shape[-2], dtype=x.dtype, device=x.device)
    return x @ x.mT + ridge, centred.mT @ (x - x.mean(-2, keepdim=True)), torch.baddbmm(ridge, x, x.mT.contiguous())


def direct_covariances(x):
    return lb.gemm(x, x, transpose_b=True), lb.gemm(x.mT, x.clone()), lb.gemm(x, x.mT.contiguous())


@pytest.mark.parametrize("narrow", [False, True])
def test_covariances_are_symmetric(device, dtype, narrow):
    dtype = {torch.float32: torch.bfloat16, torch.float64: torch.float16}[dtype] if narrow else dtype
    large = [(1, 1536, 4096), (1, 2001, 777), (6, 500, 3000)] if device == "cuda" else [] if narrow else [(1, 701, 999)]
    for shape in [(50, 3, 7), (1, 30, 1001), (7, 45, 45), (1, 197, 300), *large]:
        x = torch.randn(shape, dtype=dtype, device=device)
        for products in our_results(covariances, direct_covariances, x):
            for found, stock in zip(products, covariances(x), strict=True):
                assert torch.equal(found, found.mT) or not torch.equal(stock, stock.mT), shape


def test_signs_do_not_depend_on_who_computed_them(device, dtype):
    for n, count in SIZES[device][:6:2]:
        a = batch_of(families.covariance, (n,), count, torch.float64, device).to(dtype)
        with backend.enabled(always=True):
            served = L.eigh(a).eigenvectors, *L.svd(a)[::2]
            with pytest.warns(UserWarning, match="resized"):  # outputs of the wrong size go to PyTorch
                declined = (
                    L.eigh(a, out=(a.new_empty(1), a.new_empty(1))).eigenvectors,
                    *L.svd(a, out=(a.new_empty(1), a.new_empty(1), a.new_empty(1)))[::2],
                )
        for x, y in zip(served, declined, strict=True):
            assert (x - y).abs().max() < 0.05, n
