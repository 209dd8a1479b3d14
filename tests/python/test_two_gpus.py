"""Tensors on the second GPU while the first is current, against doubles of PyTorch's CUDA runtime."""

import contextlib
import subprocess
import sys
from pathlib import Path

import linalg_backend as lb
import pytest

torch = pytest.importorskip("torch")

# In a process of its own, since the double takes the place of the real runtime for good.
THROUGH_THE_SWITCH = """
import ctypes, sys
from torch.utils import cpp_extension
source, package, folder = sys.argv[1:]
double = cpp_extension.load("two_gpus", [source], extra_include_paths=[package, package + "/include"],
                            extra_ldflags=["-Wl,-Bsymbolic", package + "/liblinalg.so.0", "-Wl,-rpath," + package],
                            build_directory=folder, is_python_module=False)
seen = (ctypes.c_int * 4)()
assert ctypes.CDLL(double).multiply_on_second_gpu(seen) & 1
print(*seen)
"""


def test_the_switch_keeps_to_the_tensors_gpu(tmp_path):
    paths = [Path(__file__).with_name("two_gpus.cpp"), Path(lb.__file__).parent, tmp_path]
    seen = subprocess.check_output([sys.executable, "-c", THROUGH_THE_SWITCH, *paths], text=True).split()
    assert dict(zip(["scratch", "stream", "context", "current afterwards"], seen, strict=True)) == {
        "scratch": "1",
        "stream": "1",
        "context": "1",
        "current afterwards": "0",
    }


def test_the_module_takes_tensors_of_any_gpu(monkeypatch):
    current = [0]

    class OnSecondGpu(torch.Tensor):
        is_cuda = True
        __dlpack_c_exchange_api__ = None

        def get_device(self):
            return 1

        def __dlpack__(self, *, stream=None, **options):
            if current != [0, 1]:
                raise BufferError("Can't export tensors on a different CUDA device index")
            return self.as_subclass(torch.Tensor).__dlpack__(**options)

    @contextlib.contextmanager
    def make_current(index):
        current.append(index)
        yield
        current.pop()

    monkeypatch.setattr(torch.cuda, "device", make_current)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    monkeypatch.setattr("linalg_backend._arrays._Torch.stream", lambda self, like: None)  # the memory is the CPU's
    a = (2 * torch.eye(3)).as_subclass(OnSecondGpu)
    assert lb.gemm(a, a).tolist() == (4 * torch.eye(3)).tolist()
    assert lb.det(a).item() == 8
    assert current == [0]
