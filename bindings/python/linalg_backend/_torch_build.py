"""PyTorch's C++ interface changes with each release, so the switch is compiled against the one that is installed."""

import hashlib
import os
import tempfile
from pathlib import Path

import torch
from torch.utils import cpp_extension

_PACKAGE = Path(__file__).resolve().parent


def _cached_path() -> Path:
    digest = hashlib.sha256(f"{torch.__version__} {torch.version.git_version}".encode())
    for source in sorted([*_PACKAGE.glob("torch_*pp"), *_PACKAGE.glob("include/linalg/*.h")]):
        digest.update(source.read_bytes())
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or cpp_extension.get_default_build_root()
    return Path(root) / f"linalg_backend_{digest.hexdigest()[:16]}.so"


def compiled_kernels() -> str:
    """Each process builds in a folder of its own and renames the result, so one that is killed holds up no other."""
    path = _cached_path()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f"{path.stem}_", dir=path.parent) as folder:
            built = cpp_extension.load(
                name=path.stem,
                sources=[str(_PACKAGE / "torch_kernels.cpp")],
                extra_cflags=["-O2"],
                extra_include_paths=[str(_PACKAGE / "include")],
                extra_ldflags=[f"'{_PACKAGE / 'liblinalg.so.0'}'"],
                build_directory=folder,
                is_python_module=False,
            )
            os.replace(built, path)
    return str(path)
