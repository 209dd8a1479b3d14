"""PyTorch's C++ interface changes with each release, so the glue is compiled for each. A wheel holds the known ones."""

from __future__ import annotations

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def prebuilt_path(package: Path, version: str) -> Path:
    """The builds of one release, such as 2.11.0+cpu and 2.11.0+cu130, have one interface."""
    return package / "torch_glue" / f"torch-{version.partition('+')[0]}.so"


def compile_glue(package: Path, pytorch: Path, output: Path, cxx11_abi: bool = True) -> None:
    """Each process builds in a folder of its own and renames the result, so one that is killed holds up no other."""
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(compiler[0]):
        raise RuntimeError(
            f"linalg_backend has no ready-made glue for this PyTorch, and the C++ compiler '{compiler[0]}' was not "
            f"found. Install g++ 10 or later, or name one in CXX. {_known_releases(package)}"
        )
    headers = [package / "include", pytorch / "include", pytorch / "include/torch/csrc/api/include"]
    libraries = [package / "liblinalg.so.0", pytorch / "lib/libtorch_cpu.so", pytorch / "lib/libc10.so"]
    flags = ["-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", f"-D_GLIBCXX_USE_CXX11_ABI={cxx11_abi:d}"]
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{output.stem}_", dir=output.parent) as folder:
        built = Path(folder) / "glue"
        _run(
            [*compiler, *flags, *(f"-I{path}" for path in headers), "-c", package / "torch_glue/switch.cpp"],
            built.with_suffix(".o"),
        )
        _run(
            [*compiler, "-shared", "-s", "-Wl,-z,defs,-rpath,$ORIGIN/..", built.with_suffix(".o"), *libraries, "-ldl"],
            built,
        )
        built.replace(output)


def _run(command: list[str | Path], output: Path) -> None:
    result = subprocess.run([*command, "-o", output], capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"linalg_backend could not compile its glue for this PyTorch:\n{result.stderr[:4000]}")


def _known_releases(package: Path) -> str:
    versions = [path.stem.removeprefix("torch-") for path in package.glob("torch_glue/torch-*.so")]
    listed = ", ".join(sorted(versions, key=lambda version: [int(part) for part in version.split(".")]))
    return f"No compiler is needed with PyTorch {listed}." if versions else "A wheel needs none for recent releases."


def glue_for(pytorch: Path, version: str, revision: str, cxx11_abi: bool) -> Path:
    path = prebuilt_path(_PACKAGE, version)
    if cxx11_abi and path.exists():
        return path
    digest = hashlib.sha256(f"{version} {revision} {cxx11_abi}".encode())
    for source in sorted([*_PACKAGE.glob("torch_glue/*pp"), *_PACKAGE.glob("include/linalg/*.h")]):
        digest.update(source.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "torch_extensions"
    path = Path(os.environ.get("TORCH_EXTENSIONS_DIR") or cache) / f"linalg_backend_{digest.hexdigest()[:16]}.so"
    if not path.exists():
        compile_glue(_PACKAGE, pytorch, path, cxx11_abi)
    return path
