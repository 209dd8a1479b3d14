"""Inputs that a norm-wise bound would let go wrong, each with its right answer, with and without `always`."""

import linalg_backend as lb
import pytest

torch = pytest.importorskip("torch")
backend = pytest.importorskip("linalg_backend.torch")
L = torch.linalg


@pytest.fixture(params=[False, True], ids=["where-faster", "always"], autouse=True)
def _switched_on(request, device):
    with backend.enabled(always=request.param), torch.device(device):
        yield


def test_a_covariance_makes_a_normal_distribution(device):
    a = torch.randn((1536, 4096) if device == "cuda" else (500, 1500))
    centred = a.T - a.T.mean(0)
    for covariance in a @ a.T + torch.eye(len(a)), centred.T @ (a.T - a.T.mean(0)):
        assert torch.equal(covariance, covariance.T)
        torch.distributions.MultivariateNormal(torch.zeros(len(a)), covariance)


def test_dead_rows_keep_their_ridge(device):
    n = 768 if device == "cuda" else 200
    gradients = torch.randn(4, n, 4 * n) * (torch.arange(n) < n // 2)[:, None]
    values = L.eigh(gradients @ gradients.mT + 1e-6 * torch.eye(n)).eigenvalues
    torch.testing.assert_close(values[:, 0], torch.full([4], 1e-6), rtol=1e-6, atol=0)


def test_a_diagonal_matrix_has_its_own_values_and_unit_vectors():
    for count, diagonal in (4, torch.tensor([1] + [1e-10] * 511)), (16, torch.ones(200)):
        values, vectors = L.eigh(diagonal.diag().repeat(count, 1, 1))
        assert (values == diagonal.sort().values).all()
        assert ((vectors != 0).sum(-2) == 1).all()
        assert (vectors.sum(-2) == 1).all()


def test_a_large_block_does_not_swamp_a_small_one():
    a = torch.tensor([[1e8, 0, 0], [0, 2, 1], [0, 1, 2]])
    for values in L.eigvalsh(a), lb.eigenvalues(a), L.eigvalsh(a.repeat(1000, 1, 1))[-1]:
        torch.testing.assert_close(values, torch.tensor([1, 3, 1e8]), rtol=1e-6, atol=0)


@pytest.mark.parametrize("size", [3e3, 3e4])
def test_an_unscaled_feature_leaves_five_digits(size):
    samples = torch.randn(1000, 4) * torch.tensor([size, 1, 1, 1])
    covariance = samples.T @ samples / 1000
    for values in L.eigvalsh(covariance), L.eigh(covariance).eigenvalues, lb.syevd(covariance)[1]:
        torch.testing.assert_close(values, L.eigvalsh(covariance.double()).float(), rtol=1e-5, atol=0)


def test_small_singular_values_survive():
    diagonal = torch.logspace(0, -12, 300)
    for values in L.svdvals(diagonal.diag()), lb.singular_values(diagonal.diag()):
        torch.testing.assert_close(values, diagonal, rtol=1e-6, atol=0)
    for n in 4, 30, 300:
        a = torch.randn(n, n)
        a[-1] = a[:, -1] = 0
        assert L.cond(a).isinf(), n


def test_truncating_a_low_rank_matrix_has_a_gradient(gpu):
    a = (torch.randn(256, 8) @ torch.randn(8, 256)).requires_grad_()
    u, values, vt = L.svd(a, full_matrices=False)
    ((u[:, :8] * values[:8]) @ vt[:8]).sin().sum().backward()
    assert a.grad.isfinite().all()


def test_a_singular_matrix_of_small_integers(device):
    if device == "cuda":
        pytest.skip("cuSOLVER's rounding hides this one")
    a = torch.tensor([[1.0, 2, 3], [2, 5, 6], [3, 6, 9]])
    with pytest.raises(L.LinAlgError, match="singular"):
        L.inv(a)
    assert a.logdet() == -torch.inf == lb.slogdet(a)[1]


def test_a_product_in_place_after_the_same_out_of_place():
    a, b = torch.randn(2, 3000, 48, 48, dtype=torch.float64)
    expected = lb.trmm(a, b, lower=False)
    torch.testing.assert_close(expected, a.triu() @ b)
    torch.testing.assert_close(lb.trmm(a, b, lower=False, out=b), expected)


def test_backward_notices_an_output_that_it_saved():
    weight, x = torch.ones(3, 3, requires_grad=True), torch.ones(3, 3)
    for overwrite in lambda: lb.gemm(torch.eye(3), torch.eye(3), out=x), lambda: lb.inverse(torch.eye(3), out=x):
        loss = (weight * x).sum()
        overwrite()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
