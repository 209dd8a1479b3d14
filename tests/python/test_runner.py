"""python -m linalg_backend"""

import re
import subprocess
import sys

import pytest

TRAINING = """
import os, sys
os.environ["OMP_NUM_THREADS"] = "1"
import torch, neighbour
assert torch.get_num_threads() == 1
torch.manual_seed(0)
x, total = torch.randn(3000, 4, 4), torch.zeros(4, 4)
for _ in range(5):
    torch.linalg.inv(x @ x.mT + torch.eye(4))
    total.addmm_(torch.eye(4), torch.eye(4))
large = torch.randn(400, 400, dtype=torch.float64)
large @ large.T, x.cfloat() @ x.cfloat()
print(__name__, sys.argv[1:], total.trace().item(), torch.rand(1).item())
sys.exit(3)
"""


def run(folder, text, *options, arguments=()):
    (folder / "neighbour.py").touch()
    (folder / "script.py").write_text(text)
    return subprocess.run([sys.executable, *options, folder / "script.py", *arguments], capture_output=True, text=True)


def test_the_report_leaves_the_script_as_it_is(tmp_path):
    pytest.importorskip("torch")
    stock = run(tmp_path, TRAINING, arguments=["--report", "-m", "--", "x"])
    ours = run(tmp_path, TRAINING, "-m", "linalg_backend", "--report", arguments=["--report", "-m", "--", "x"])
    assert (ours.returncode, ours.stdout) == (3, stock.stdout)
    assert stock.stdout.startswith("__main__ ['--report', '-m', '--', 'x'] 20.0")
    times = r"(?: +[\d.]+ [um]?s){2} +[\d.]+x  "
    for row in [
        rf"linalg_inv_ex +cpu f32 3000x4x4 +5{times}lanes",
        rf"bmm +cpu f32 3000x4x4 3000x4x4' +5{times}tiny",
        rf"mm +cpu f64 400x400 400x400' +1{times}declined: PyTorch's kernel is as fast",
        rf"bmm +cpu ComplexFloat .* 1{times}declined: a dtype or view is not supported",
        r"linalg_backend served 10 of 17 calls\.",
        r"Together they take .* in stock PyTorch and .* with it: .*",
    ]:
        assert re.search(f"^{row}$", ours.stderr, re.MULTILINE), ours.stderr


def test_a_script_may_import_the_switch_itself(tmp_path):
    pytest.importorskip("torch")
    result = run(tmp_path, "import linalg_backend.torch as b; print(b.is_enabled())", "-m", "linalg_backend")
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_jax_is_served_and_a_failure_still_gets_its_report(tmp_path):
    pytest.importorskip("jax")
    script = "import jax.numpy as jnp\njnp.linalg.cholesky(jnp.ones((99, 1, 1)) * jnp.eye(3))\nraise KeyError(7)"
    result = run(tmp_path, script, "-m", "linalg_backend", "--report")
    assert result.returncode == 1
    assert re.search(r"KeyError: 7\n.*\ncholesky +1  (?!declined)", result.stderr, re.DOTALL), result.stderr


def test_modules_and_mistakes(tmp_path):
    command = [sys.executable, "-m", "linalg_backend"]
    assert subprocess.check_output([*command, "-m", "json.tool", "--compact"], input="[1, 2]", text=True) == "[1,2]\n"
    absent = subprocess.run([*command, tmp_path / "absent.py"], capture_output=True, text=True)
    assert absent.returncode == 2
    assert "there is no file" in absent.stderr
    assert "neither PyTorch nor JAX" in run(tmp_path, "", "-m", "linalg_backend", "--report").stderr
