"""The module's own operators, on each kind of array."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import linalg_backend as lb
import numpy as np
import pytest


@pytest.fixture(params=["numpy", "torch cpu", "torch cuda", "cupy", "jax"])
def convert(request):
    name, _, device = request.param.partition(" ")
    library = pytest.importorskip(name)
    if name == "torch":
        if device == "cuda" and not library.cuda.is_available():
            pytest.skip("there is no GPU")
        return lambda x: library.tensor(x, device=device)
    return library.numpy.asarray if name == "jax" else library.asarray


def to_numpy(x):
    return x.cpu().numpy() if hasattr(x, "cpu") else x.get() if hasattr(x, "get") else np.asarray(x)


def random(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, dtype=np.float32)


def close(found, expected):
    assert tuple(found.shape) == np.shape(expected)
    np.testing.assert_allclose(to_numpy(found), expected, rtol=0, atol=2e-5 * max(np.abs(expected).max(), 1))


def test_products(convert):
    a, b, c, bias = random(2, 1, 4, 5), random(3, 6, 5), random(4, 6), random(6)
    found = lb.gemm(
        convert(a), convert(b), convert(c), alpha=2, beta=-1, transpose_b=True, bias=convert(bias), activation="relu"
    )
    assert type(found) is type(convert(a))
    close(found, np.maximum(2 * a @ b.mT + bias - c, 0))
    close(lb.gemv(convert(c), convert(bias)), c @ bias)
    close(lb.ger(convert(bias[:4]), convert(bias), convert(c)), np.outer(bias[:4], bias) + c)
    close(lb.syrk(convert(b), transpose=True), b.mT @ b)


def test_eight_bit_products(convert):
    a, b = np.arange(200, 212, dtype=np.uint8).reshape(3, 4), np.arange(-4, 4, dtype=np.int8).reshape(4, 2)
    exact = (a.astype(int) - 100) @ b
    np.testing.assert_array_equal(to_numpy(lb.gemm(convert(a), convert(b), a_quantization=(1, 100))), exact)
    scales = np.array([0.5, 2], np.float32)
    found = lb.gemm(
        convert(a), convert(b), a_quantization=(1, 100), b_quantization=(convert(scales), 0), dtype="float32"
    )
    close(found, exact * scales)
    x = random(3, 4)
    close(lb.gemm(convert(x), convert(b), b_quantization=(convert(scales), 0)), x @ b * scales)


@pytest.mark.parametrize("batch", [(), (3,)])
def test_eliminations(convert, batch):
    general, b = random(*batch, 5, 5) + 4 * np.eye(5, dtype=np.float32)[::-1], random(5, 2)
    positive = general @ general.mT
    factor = lb.potrf(convert(positive))
    lower = np.linalg.cholesky(positive)
    close(factor, lower)
    close(lb.potrf(convert(positive), lower=False), lower.mT)
    close(lb.potri(factor), np.linalg.inv(positive))
    close(lb.potrs(factor, convert(b)), np.linalg.solve(positive, b))
    close(lb.trmm(factor, convert(b.T), right=True, alpha=2), 2 * b.T @ lower)
    close(lb.trsm(factor, convert(b), transpose=True), np.linalg.solve(lower.mT, b))
    a = convert(general)
    close(lb.inverse(a), np.linalg.inv(general))
    close(lb.getri(*lb.getrf(a)), np.linalg.inv(general))
    close(lb.getrs(*lb.getrf(a), convert(b), transpose=True), np.linalg.solve(general.mT, b))
    close(lb.solve(a, convert(b)), np.linalg.solve(general, b))
    close(lb.det(a), np.linalg.det(general))
    for found, expected in zip(lb.slogdet(a), np.linalg.slogdet(general), strict=True):
        close(found, expected)


@pytest.mark.parametrize("shape", [(6, 4), (3, 4, 6)])
def test_decompositions(convert, shape):
    a = random(*shape)
    for found, expected in zip(lb.qr(convert(a)), np.linalg.qr(a), strict=True):
        close(found, expected)
    for found, expected in zip(lb.gelqf(convert(a)), np.linalg.qr(a.mT), strict=True):
        close(found, expected.mT)
    u, s, vt = map(to_numpy, lb.gesvd(convert(a)))
    close(u * s[..., None, :] @ vt, a)
    close(lb.singular_values(convert(a)), np.linalg.svd(a, compute_uv=False))
    symmetric = a @ a.mT
    vectors, values = map(to_numpy, lb.syevd(convert(symmetric)))
    close(vectors.mT * values[..., None, :] @ vectors, symmetric)
    close(lb.eigenvalues(convert(symmetric)), np.linalg.eigvalsh(symmetric))


@pytest.mark.parametrize("shape", [(6, 4), (3, 4, 6)])
def test_reflectors_and_least_squares(convert, shape):
    a, b = random(*shape), random(shape[-2], 2)
    q, r = np.linalg.qr(a, mode="complete")
    for found, expected in zip(lb.qr_complete(convert(a)), (q, r), strict=True):
        close(found, expected)
    factors, tau = lb.geqrf(convert(a))
    close(factors, np.linalg.qr(a, mode="raw")[0].mT)
    close(lb.orgqr(convert(to_numpy(factors)[..., :4].copy()), tau), q[..., :4])
    close(lb.ormqr(factors, tau, convert(b), transpose=True), q.mT @ b)
    close(lb.ormqr(factors, tau, convert(b.T), right=True), b.T @ q)
    a[..., 0, :] = a[..., 1, :]
    a[..., 0] = a[..., 1]
    x, rank = lb.lstsq(convert(a), convert(b), rcond=1e-5)
    close(x, np.linalg.pinv(a, 1e-5) @ b)
    assert (to_numpy(rank) == 3).all()


def test_views_are_used_where_they_lie():
    memory = np.zeros((4, 8), np.float32)
    a, out = random(6, 6)[::-2, ::2], memory[:3, 1::3]
    a.flags.writeable = False
    assert lb.gemm(a, np.broadcast_to(a[0], (3, 3)), out=out) is out
    close(memory[:3, 1::3], a @ np.broadcast_to(a[0], (3, 3)))
    assert np.count_nonzero(memory) == 9
    assert lb.last_route() != "none"


def test_a_failed_matrix_is_nan_and_has_info():
    info = np.empty(2, np.int32)
    found = lb.potrf(np.array([np.eye(2), np.ones((2, 2))]), info=info)
    np.testing.assert_array_equal(found, [np.eye(2), np.full((2, 2), np.nan)])
    assert info.tolist() == [0, 2]


def test_bad_calls_name_the_cause():
    a = random(3, 3)
    frozen = random(3, 3)
    frozen.flags.writeable = False
    for kind, words, call in [
        (TypeError, "a is a <class 'list'>", lambda: lb.det([[1.0]])),
        (TypeError, "b is a <class 'NoneType'>", lambda: lb.gemm(a, None)),
        (TypeError, "dtype", lambda: lb.gemm(a, a.astype(np.float64))),
        (TypeError, "a cannot be used.*complex", lambda: lb.inverse(a.astype(np.complex64))),
        (ValueError, "a has ndim 1", lambda: lb.potrf(a[0])),
        (ValueError, "expected square", lambda: lb.inverse(a[:2])),
        (ValueError, "shape", lambda: lb.gemm(random(2, 3, 3), random(4, 3, 3))),
        (ValueError, "overlaps", lambda: lb.gemm(a, a, out=a)),
        (ValueError, "out is read-only", lambda: lb.inverse(a, out=frozen)),
        (ValueError, "activation is 'tanh'", lambda: lb.gemm(a, a, activation="tanh")),
        (TypeError, "alpha is 'two'", lambda: lb.gemm(a, a, alpha="two")),
        (TypeError, "a_quantization is 3", lambda: lb.gemm(a, a, a_quantization=3)),
        (TypeError, r"out_quantization is \(1, 0.5\)", lambda: lb.gemm(a, a, out_quantization=(1, 0.5))),
        (TypeError, "b is a <class 'list'>", lambda: lb.Packed([[1.0]])),
        (TypeError, "b cannot be used|b is a <class", lambda: lb.solve(a, lb.Packed(a))),
        (BufferError, "b cannot be used", lambda: lb.gemm(a, a.astype(">f4"))),
        (ValueError, "b has shape", lambda: lb.Packed(random(2, 3, 3))),
        (ValueError, "device is 'gpu'", lambda: lb.load_tuning("tuned.txt", "gpu")),
        (OSError, "absent.txt", lambda: lb.load_tuning("absent.txt", "cpu")),
        (ValueError, "route is", lambda: lb.gemm(a, a, route="quickest")),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_an_immutable_array_is_never_written():
    a = pytest.importorskip("jax").numpy.eye(2)
    with pytest.raises(ValueError, match="immutable"):
        lb.inverse(a, out=a)


def test_packed_weights(convert):
    x, weights, bias = random(2, 5, 70), random(33, 70), random(33)
    source = convert(weights.copy())
    packed = lb.Packed(source, transpose=True)
    if "jax" in type(source).__module__:
        with pytest.raises(TypeError, match=r"b is a .*XLA"):
            lb.gemm(convert(x), packed)
        return
    source[...] = 0
    close(lb.gemm(convert(x), packed, bias=convert(bias)), x @ weights.T + bias)


def test_a_parameter_is_taken_where_no_gradient_is_recorded(device):
    import torch

    weight, out = (torch.nn.Parameter(torch.eye(3, device=device)) for _ in range(2))
    x = torch.arange(9.0, device=device).view(3, 3)
    with pytest.raises(RuntimeError, match="b requires grad"):
        lb.gemm(x, weight)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            assert lb.gemm(weight, x).equal(x)
            assert not lb.gemm(weight, x).requires_grad
            assert lb.gemm(x, weight, out=out).equal(x)


def test_views_of_pytorchs_keep_their_offset_and_strides(device):
    import torch

    memory = torch.arange(200.0, device=device).view(10, 20)
    for a in memory[3:6, 5:11:2], memory[4:5, 7:10].expand(3, 3), memory[2:5, 1:4].T:
        assert lb.gemm(a, a).equal(a @ a)
    for unusable in memory.to_sparse(), memory.to("meta"):
        with pytest.raises((BufferError, TypeError), match="b cannot be used"):
            lb.gemm(memory.T, unusable)


def test_a_negated_view_does_not_lose_its_sign():
    torch = pytest.importorskip("torch")
    negated = torch.complex(torch.ones(2, 2), torch.ones(2, 2)).conj().imag
    with pytest.raises(ValueError, match="b is a negated view"):
        lb.gemm(torch.eye(2), negated)
    assert lb.gemm(torch.eye(2), negated.resolve_neg()).eq(-1).all()


def test_an_output_that_is_exported_as_a_copy_is_refused():
    class Copying(np.ndarray):
        def __dlpack__(self, **options):
            return super().__dlpack__(**options, copy=True)

    a = np.eye(2)
    with pytest.raises(ValueError, match="out was exported as a copy"):
        lb.inverse(a, out=np.empty((2, 2)).view(Copying))
    assert (lb.gemm(a, a.view(Copying)) == a).all()


def test_no_reference_is_kept():
    a = random(3, 3)
    before = sys.getrefcount(a)
    lb.inverse(a)
    with pytest.raises(ValueError, match="overlaps"):
        lb.gemm(a, a, out=a)
    assert sys.getrefcount(a) == before


def test_another_thread_runs_during_a_call():
    a, out = np.ones((600, 600)), np.zeros((600, 600))
    worker = threading.Thread(target=lb.gemm, args=(a, a), kwargs={"out": out, "route": "reference"})
    worker.start()
    seen = set()
    while worker.is_alive():
        seen.add(np.count_nonzero(out))
        time.sleep(0.001)
    assert len(seen - {0, out.size}) > 1


def test_calls_follow_the_current_stream(gpu):
    import torch

    a = torch.zeros(64, 64, device=gpu)
    lb.gemm(a, a)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        a.fill_(1)
        assert lb.gemm(a, a).min().item() == 64


def test_the_command_is_installed():
    printed = subprocess.check_output([Path(sys.executable).with_name("linalg"), "--version"], text=True)
    assert printed == f"linalg {lb.__version__}\n"
