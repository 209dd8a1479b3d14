"""The plugin inside real MXNet, against the built-in operators."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import linalg_backend
import numpy as np
import pytest

mx = pytest.importorskip("mxnet")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mxnet")
    command = [sys.executable, Path(__file__).with_name("mxnet_cases.py")]
    environment = {**os.environ, "LINALG_LOG": str(folder / "calls"), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen([*command, folder / "built-in"], env=environment) as built_in:
        subprocess.run([*command, folder / "ours", linalg_backend.MXNET_PLUGIN], env=environment, check=True)
    assert built_in.returncode == 0
    results = [pickle.loads((folder / name).read_bytes()) for name in ("built-in", "ours")]
    return *results, (folder / "calls").read_text()


@pytest.fixture
def nd():
    mx.library.load(linalg_backend.MXNET_PLUGIN, verbose=False)  # loading it again must do no harm
    return mx.nd


def test_outputs_and_gradients_match(runs):
    built_in, ours, _ = runs
    assert len(ours) > 700
    for key, expected in built_in.items():
        tolerance = 1e-8 if "float64" in key else 2e-2 if "33, 33" in key else 1e-3
        for x, y in zip(ours[key], expected, strict=True):
            np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * np.abs(y).max(), err_msg=key, equal_nan=False)


def test_the_library_served_every_operator(runs):
    served = {line.split()[0] for line in runs[2].splitlines() if not line.startswith(("#", "version"))}
    expected = "gemm trmm trsm syrk potrf potri inverse gelqf syevd det slogdet getrf"
    assert served == set(expected.split())
    assert "bias=" in runs[2]


def test_a_gluon_model_learns(runs):
    (losses,) = runs[1]["gluon True"]
    assert losses[-1] < losses[0] / 4


def test_half_products_work_on_the_cpu(nd):
    x = np.random.default_rng(0).standard_normal((3, 20, 300)).astype("float16")
    a = nd.array(x, dtype="float16")
    expected = x.astype("float64") @ x.swapaxes(1, 2)
    for found in nd.linalg.gemm2(a, a, transpose_b=True), nd.linalg.batch_dot(a, a, transpose_b=True):
        np.testing.assert_allclose(found.asnumpy(), expected, rtol=1e-3, atol=1e-4)
    found = nd.FullyConnected(a[0], a[0], no_bias=True, num_hidden=20)
    np.testing.assert_allclose(found.asnumpy(), expected[0], rtol=1e-3, atol=1e-4)


def test_our_batch_dot_adds_to_its_gradient(nd):
    gradients = []
    for product in nd.batch_dot, nd.linalg.batch_dot:
        a = nd.arange(24).reshape(2, 3, 4)
        a.attach_grad("add")
        for _ in range(2):
            with mx.autograd.record():
                result = product(a, nd.ones((2, 5, 4)), transpose_b=True)
            result.backward()
        gradients.append(a.grad.asnumpy())
    np.testing.assert_array_equal(gradients, np.full((2, 2, 3, 4), 10))


def test_errors_arrive_as_exceptions(nd):
    with pytest.raises(mx.MXNetError, match="matrix 1 is not positive definite, at pivot 2"):
        nd.linalg.potrf(nd.array([np.eye(2), np.ones((2, 2))])).wait_to_read()
    with pytest.raises(mx.MXNetError, match="matrix 0 is singular"):
        nd.linalg.inverse(nd.zeros((3, 3))).wait_to_read()
    with pytest.raises(mx.MXNetError, match="matrix 0 is not finite"):
        nd.linalg.syevd(nd.full((3, 3), np.nan))[1].wait_to_read()
    with pytest.raises(mx.MXNetError, match="Incompatible matrix dimensions"):
        nd.linalg.gemm2(nd.ones((2, 3)), nd.ones((2, 3)))
    square = nd.ones((2, 2))
    with pytest.raises(mx.MXNetError, match="overlaps"):
        nd.linalg.gemm2(square, square, out=square).wait_to_read()
    assert nd.linalg.det(nd.array([[1, 2], [3, 4]])).asscalar() == pytest.approx(-2)
