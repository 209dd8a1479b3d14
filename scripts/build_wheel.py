"""Builds a self-contained manylinux wheel into dist/. `make wheel` installs what this needs, and runs it."""

import argparse
import importlib.metadata
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTORCH_RELEASES = "2.9.0 2.9.1 2.10.0 2.11.0 2.12.0 2.12.1 2.13.0 2.14.0 2.14.1 2.15.0 2.16.0"
PYTORCH_LIBRARIES = ("libtorch_cpu.so", "libc10.so")
OPENBLAS = importlib.metadata.distribution("scipy-openblas32")


def run_module(*arguments: str | Path) -> None:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # auditwheel calls patchelf
    libraries = str(OPENBLAS.locate_file("scipy_openblas32/lib"))
    environment = os.environ | {"PATH": path, "AUDITWHEEL_LD_LIBRARY_PATH": libraries}
    subprocess.run([sys.executable, "-m", *arguments], check=True, env=environment)


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def build_package(work: Path) -> Path:
    """Returns the unpacked wheel."""
    settings = {
        "LINALG_CUDA": "ON",
        "LINALG_FIND_TOOLKIT_CUBLAS": "OFF",
        "LINALG_BLAS": OPENBLAS.locate_file("scipy_openblas32/lib/libscipy_openblas.so"),
        "LINALG_BLAS_PREFIX": "scipy_",
    }
    options = [f"--config-settings=cmake.define.{name}={value}" for name, value in settings.items()]
    run_module("pip", "wheel", "--no-deps", "--wheel-dir", work, *options, ROOT)
    run_module("wheel", "unpack", "--dest", work / "unpacked", only(work, "*.whl"))
    return only(work / "unpacked", "*")


def download_pytorch(version: str, folder: Path) -> Path:
    """Only what compiling and linking need."""
    run_module("pip", "download", "--quiet", "--no-deps", "--no-cache-dir", "--dest", folder, f"torch=={version}")
    wanted = ("torch/include/", "torch/version.py", *(f"torch/lib/{name}" for name in PYTORCH_LIBRARIES))
    with zipfile.ZipFile(only(folder, "*.whl")) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name.startswith(wanted)])
    return folder / "torch"


def add_glue(package: Path, release: str) -> None:
    builder = runpy.run_path(str(package / "_torch_build.py"))
    with tempfile.TemporaryDirectory() as folder:
        pytorch = Path(release) if os.sep in release else download_pytorch(release, Path(folder))
        version = runpy.run_path(str(pytorch / "version.py"))["__version__"]
        builder["compile_glue"](package, pytorch, builder["prebuilt_path"](package, version))
    print(f"Built the glue for PyTorch {version}", flush=True)


def add_openmp(package: Path) -> None:
    """Under its own name, as PyTorch has it. Whichever loads first then serves both, with one pool of threads."""
    compiler = os.environ.get("CC") or "cc"
    found = subprocess.check_output([compiler, "-print-file-name=libgomp.so.1"], text=True)
    shutil.copyfile(found.strip(), package / "libgomp.so.1")


def add_licences(unpacked: Path) -> None:
    folder = only(unpacked, "*.dist-info") / "licenses"
    (folder / "OpenBLAS.txt").write_text(OPENBLAS.read_text("licenses/LICENSE.txt") or "", encoding="utf-8")
    shutil.copyfile("/usr/share/doc/libgomp1/copyright", folder / "libgomp.txt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pytorch", nargs="*", default=PYTORCH_RELEASES.split(), help="a version, or a torch's folder")
    releases = parser.parse_args().pytorch
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        unpacked = build_package(work)
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4)) as pool:
            list(pool.map(partial(add_glue, unpacked / "linalg_backend"), releases))
        add_openmp(unpacked / "linalg_backend")
        add_licences(unpacked)
        run_module("wheel", "pack", "--dest-dir", work / "unpacked", unpacked)
        excluded = (f"--exclude={name}" for name in (*PYTORCH_LIBRARIES, "libgomp.so.1"))
        run_module("auditwheel", "repair", *excluded, "--wheel-dir", ROOT / "dist", only(work / "unpacked", "*.whl"))


if __name__ == "__main__":
    main()
