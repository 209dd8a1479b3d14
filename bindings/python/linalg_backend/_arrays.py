"""What DLPack leaves to each array library: making an array, and naming the current stream and device."""

from __future__ import annotations

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, Protocol, TypeVar

from . import _core


class Array(Protocol):
    """An array of NumPy, PyTorch, CuPy, JAX or any other library that speaks DLPack."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[Any, int]: ...


ArrayT = TypeVar("ArrayT", bound=Array)

_CUDA_DEVICE_TYPES = (2, 13)  # its own memory, and managed memory
_LEGACY_DEFAULT_STREAM = 1  # to DLPack and to CUDA alike


class Library:
    """Any that follows the array API standard."""

    immutable = False

    def empty(self, like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        namespace = like.__array_namespace__()
        return namespace.empty(shape, dtype=_named(namespace, dtype), device=like.device)

    def stream(self, like: Any) -> int | None:
        return _LEGACY_DEFAULT_STREAM if like.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES else None

    def stream_owner(self, like: Any) -> object:
        """What keeps the current stream in existence."""
        return None

    def switch_device(self, like: Any) -> AbstractContextManager[Any] | None:
        """Makes the array's device current, if an export needs that."""
        return None

    def run(self, settings: _core.Settings, inputs: dict[str, Any], outputs: dict[str, Any], dtype: Any) -> None:
        """Replaces each Ellipsis among the outputs with a new array."""
        a = inputs["a"]
        switch = self.switch_device(a)
        if switch is None:
            return _core.run(self.stream(a), settings, inputs, outputs, self.empty, dtype)
        with switch:
            return _core.run(self.stream(a), settings, inputs, outputs, self.empty, dtype)

    def pack(self, b: Any, transpose: bool) -> object:
        with self.switch_device(b) or nullcontext():
            return _core.pack(self.stream(b), self.stream_owner(b), b, transpose)

    def note_change(self, array: Any) -> None:
        """That the array has been written to."""


class _NumPy(Library):
    def empty(self, like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        return sys.modules["numpy"].empty(shape, dtype)

    def stream(self, like: Any) -> int | None:
        return None


class _Torch(Library):
    def __init__(self) -> None:
        self.torch: Any = sys.modules["torch"]

    def empty(self, like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        dtype = _named(self.torch, dtype)
        return like.new_empty(shape) if dtype is like.dtype else like.new_empty(shape, dtype=dtype)

    def stream(self, like: Any) -> int | None:
        if not like.is_cuda:
            return None
        # The public current_stream() takes microseconds to wrap this in an object.
        return self.torch._C._cuda_getCurrentRawStream(like.get_device()) or _LEGACY_DEFAULT_STREAM

    def switch_device(self, like: Any) -> AbstractContextManager[Any] | None:
        is_elsewhere = like.is_cuda and like.get_device() != self.torch.cuda.current_device()
        return self.torch.cuda.device(like.get_device()) if is_elsewhere else None

    def note_change(self, array: Any) -> None:
        self.torch.autograd.graph.increment_version(array)  # so that a backward pass that saved it raises


class _CuPy(Library):
    def empty(self, like: Any, shape: tuple[int, ...], dtype: Any) -> Any:
        return sys.modules["cupy"].empty(shape, dtype)

    def stream(self, like: Any) -> int | None:
        return self.stream_owner(like).ptr or _LEGACY_DEFAULT_STREAM

    def stream_owner(self, like: Any) -> Any:
        return sys.modules["cupy"].cuda.get_current_stream(like.device.id)

    def switch_device(self, like: Any) -> Any:
        return like.device


class _Jax(Library):
    immutable = True

    def __init__(self) -> None:
        from . import _xla

        self.xla = _xla

    def run(self, settings: _core.Settings, inputs: dict[str, Any], outputs: dict[str, Any], dtype: Any) -> None:
        self.xla.run(settings, inputs, outputs, dtype)


def _named(namespace: Any, dtype: Any) -> Any:
    return getattr(namespace, dtype, dtype) if isinstance(dtype, str) else dtype


@cache
def _library_of_type(kind: type) -> Library | None:
    known = {"numpy": _NumPy, "torch": _Torch, "cupy": _CuPy, "jax": _Jax, "jaxlib": _Jax}
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    library = next((known[package] for package in packages if package in known), Library)
    return library() if library is _Jax or hasattr(kind, "__dlpack__") else None


def library_of(array: Any, name: str) -> Library:
    library = _library_of_type(array.__class__)
    if library is None:
        raise TypeError(f"{name} is a {type(array)}; expected an array that has __dlpack__")
    return library


def check_axes(vector: Array, name: str) -> None:
    library_of(vector, name)
    if not vector.shape:
        raise ValueError(f"{name} has shape (); expected at least one axis")
