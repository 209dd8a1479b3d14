"""The switch beside what a GPU program does around it: graph captures, threads, a full device, and vendors' settings.

Most cases need a process in which the library has not run yet."""

import os
import subprocess
import sys
import textwrap

import pytest

torch = pytest.importorskip("torch")
backend = pytest.importorskip("linalg_backend.torch")

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

PRELUDE = """
import threading, torch, linalg_backend as lb, linalg_backend.torch as backend
torch.manual_seed(0)
def served():
    return any(route != "torch" for routes in backend.stats(reset=True).values() for route in routes)
"""


def run_afresh(script, **environment):
    program = PRELUDE + textwrap.dedent(script)
    subprocess.run([sys.executable, "-c", program], check=True, env={**os.environ, **environment}, timeout=120)


def test_the_first_served_call_may_be_captured():
    run_afresh("""
        a, graph = torch.ones(2048, 2048, device="cuda"), torch.cuda.CUDAGraph()
        backend.enable()
        with torch.cuda.graph(graph):
            product = a @ a
        a.fill_(2)
        graph.replay()
        assert served() and (product == 4 * 2048).all()
        assert (a @ a == 4 * 2048).all() and served()
    """)


def test_large_factorizations_run_on_a_slice_of_the_gpu():
    if not hasattr(torch.cuda, "green_contexts"):
        pytest.skip("this PyTorch cannot divide a GPU")
    run_afresh("""
        a = torch.randn(4000, 4000, device="cuda")
        positive = a @ a.T + 4000 * torch.eye(4000, device="cuda")
        torch.cuda.synchronize()
        part = torch.cuda.green_contexts.GreenContext.create(num_sms=8, device_id=0)
        part.set_context()
        with backend.enabled():
            factor, (q, r), lu = torch.linalg.cholesky(positive), torch.linalg.qr(a), torch.linalg.lu_factor(a)
        p, lower, upper = torch.lu_unpack(*lu)
        for found, expected in (factor @ factor.T, positive), (q @ r, a), (p @ lower @ upper, a):
            assert (found - expected).norm() < 1e-4 * expected.norm()
        assert served()
    """)


def test_threads_may_start_and_end_during_a_capture():
    run_afresh("""
        a, graph = torch.ones(2048, 2048, device="cuda"), torch.cuda.CUDAGraph()
        backend.enable(always=True)
        has_worked, may_end = threading.Event(), threading.Event()
        def work():
            a @ a, torch.linalg.qr(a[:300, :300]), lb.gemm(a, a)
            torch.cuda.synchronize()
            has_worked.set()
            may_end.wait()
        thread = threading.Thread(target=work)
        thread.start()
        has_worked.wait()
        with torch.cuda.graph(graph):
            product = a @ a
            may_end.set()
            thread.join()
            threading.Event().wait(0.2)  # its contexts end after the join
            product += a @ a
        graph.replay()
        assert served() and (product == 2 * 2048).all()
        thread = threading.Thread(target=work)  # with the handles that the first one left
        thread.start()
        thread.join()
    """)


def test_the_first_svd_on_a_full_device():
    run_afresh("""
        a = torch.randn(300, 300, device="cuda")
        expected = torch.linalg.svdvals(a)
        backend.enable()
        cache = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        ballast = [torch.empty(torch.cuda.mem_get_info()[0] - (10 << 20), dtype=torch.uint8, device="cuda")]
        del cache
        found = torch.linalg.svdvals(a)
        torch.testing.assert_close(found.cpu(), expected.cpu(), rtol=0, atol=2e-3)
    """)


@pytest.mark.parametrize("always", [False, True])
@pytest.mark.parametrize("shape", [(3, 5, 5), (40, 100, 100), (3, 300, 300), (1500, 1500)])
def test_what_pytorch_can_capture_is_captured(always, shape):
    a = torch.randn(shape, device="cuda") + 60 * torch.eye(shape[-1], device="cuda")
    calls = [
        lambda: torch.linalg.cholesky_ex(a @ a.mT).L,
        lambda: torch.linalg.solve_triangular(a, a, upper=True),
        lambda: torch.linalg.qr(a).R,
        lambda: torch.linalg.lu_factor_ex(a).LU,
        lambda: torch.linalg.inv_ex(a).inverse,
    ]
    for call in calls:
        expected, graph = call(), torch.cuda.CUDAGraph()
        with backend.enabled(always=always), torch.cuda.graph(graph):
            found = call()
        graph.replay()
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", ["fp16", "bf16"])
def test_split_k_can_be_forbidden(name, monkeypatch):
    if torch.__version__ < "2.10":
        pytest.skip("PyTorch has no such setting")
    dtype = torch.float16 if name == "fp16" else torch.bfloat16
    a, b = torch.randn(512, 8191, device="cuda", dtype=dtype), torch.randn(8191, 61, device="cuda", dtype=dtype)
    library = torch.backends.cuda.preferred_blas_library()
    torch.backends.cuda.preferred_blas_library("cublaslt")
    monkeypatch.setattr(torch.backends.cuda.matmul, f"allow_{name}_reduced_precision_reduction", (False, False))
    backend.stats(reset=True)
    with backend.enabled():
        a[:3] @ b
    assert backend.stats() == {"mm": {"torch": 1}}
    with backend.enabled(always=True):
        assert torch.equal(a[:3] @ b, (a @ b)[:3])
    torch.backends.cuda.preferred_blas_library(library)


def test_the_environment_cannot_lower_doubles_precision():
    run_afresh(
        """
        a = torch.randn(2048, 2048, dtype=torch.float64)
        positive = a @ a.T + 2048 * torch.eye(2048)
        for compute, x in [(lambda x: lb.gemm(x, x), a), (lb.syrk, a), (lb.potrf, positive), (lb.inverse, positive),
                           (lambda x: lb.trsm(x, x), positive), (lambda x: lb.qr(x)[0], positive)]:
            found, expected = compute(x.cuda()).cpu(), compute(x)
            assert (found - expected).norm() < 1e-14 * expected.norm(), (found - expected).norm() / expected.norm()
        """,
        CUBLAS_EMULATE_DOUBLE_PRECISION="1",
        CUBLAS_EMULATION_STRATEGY="eager",
        CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT="24",
    )


def test_the_environment_cannot_turn_a_solver_to_tf32():
    run_afresh(
        """
        a = torch.randn(2048, 2048)
        positive = a @ a.T / 2048 + torch.eye(2048)
        for i, compute in enumerate([lb.potrf, lb.inverse, lambda x: lb.getrf(x)[0], lambda x: lb.qr(x)[0],
                                     lb.eigenvalues, lambda x: lb.solve(x, x), lambda x: lb.gesvd(x)[1]]):
            found, expected = compute(positive.cuda()).cpu(), compute(positive.double())
            assert (found - expected).norm() < 5e-6 * expected.norm(), (i, (found - expected).norm() / expected.norm())
        """,
        NVIDIA_TF32_OVERRIDE="1",
    )
