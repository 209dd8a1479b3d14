"""A wheel from `make wheel` needs nothing of the system's, and shares a process with other BLAS and OpenMP."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import linalg_backend as lb
import pytest

pytestmark = pytest.mark.skipif(not os.environ.get("LINALG_TEST_WHEEL"), reason="LINALG_TEST_WHEEL is not set")

TOGETHER = r"""
import importlib, re, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
import numpy as np, scipy.linalg, torch, linalg_backend as lb, linalg_backend.torch as backend
x = np.random.default_rng(0).standard_normal((500, 500))
a, many = x @ x.T + 500 * np.eye(500), torch.randn(20000, 6, 6) + 10 * torch.eye(6)
stock = torch.linalg.inv(many)
backend.enable()
for threads in 2, 1, 2:
    torch.set_num_threads(threads)
    for factor in lb.potrf(a), scipy.linalg.cholesky(a, lower=True), torch.linalg.cholesky(torch.tensor(a)).numpy():
        np.testing.assert_allclose(lb.gemm(factor, factor.T), a, atol=1e-9)
    torch.testing.assert_close(torch.linalg.inv(many), stock)
assert backend.stats()["linalg_inv_ex"] == {"lanes": 3}
loaded = set(re.findall(r"/\S*(?:blas|lapack|libgomp|gfortran|linalg_backend)\S*", open("/proc/self/maps").read()))
assert all(path.startswith(sys.prefix) for path in loaded), loaded
assert sum("libgomp" in path for path in loaded) == 1, loaded
"""


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["linalg_backend._core", "scipy.linalg", "torch"])), ids=" ".join
)
def test_any_order_of_import(order):
    pytest.importorskip("torch")
    subprocess.run([sys.executable, "-c", TOGETHER, *order], check=True, timeout=300)


def test_the_command_has_the_gpu_kernels_and_passes_its_own_check():
    command = Path(sys.executable).with_name("linalg")
    assert '"built_with_cuda": "13.' in subprocess.check_output([command, "info", "--json"], text=True).replace(
        '":"', '": "'
    )
    assert " 0 failed" in subprocess.check_output([command, "check", "--device", "cpu", "gesvd f64 n=150"], text=True)


def test_it_holds_the_licences_of_what_it_bundles():
    (folder,) = Path(lb.__file__).parents[1].glob("linalg_backend-*.dist-info/licenses")
    assert "OpenBLAS Project" in (folder / "OpenBLAS.txt").read_text()
    assert "GCC RUNTIME LIBRARY EXCEPTION" in (folder / "libgomp.txt").read_text()
