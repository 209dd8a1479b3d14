"""The two things that DLPack leaves to each array library: making an array, and naming the current stream."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Protocol, TypeVar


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

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        namespace = like.__array_namespace__()
        return namespace.empty(shape, dtype=_named(namespace, dtype), device=like.device)

    def stream(self, like: Any) -> int | None:
        return _LEGACY_DEFAULT_STREAM if like.__dlpack_device__()[0] in _CUDA_DEVICE_TYPES else None

    def call(self, function: Callable[..., None], like: Any, outputs: Sequence[Any], *arguments: Any) -> None:
        """Calls one of _core's functions, which writes to those of `outputs` that are not None."""
        function(self.stream(like), self.immutable, *arguments)
        for output in outputs:
            if output is not None:
                _library_of_type(output.__class__).note_change(output)

    def note_change(self, array: Any) -> None:
        """That the array has been written to."""


class _NumPy(Library):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        return sys.modules["numpy"].empty(shape, dtype)


class _Torch(Library):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        return like.new_empty(shape, dtype=_named(sys.modules["torch"], dtype))

    def stream(self, like: Any) -> int | None:
        if not like.is_cuda:
            return None
        return sys.modules["torch"].cuda.current_stream(like.device).cuda_stream or _LEGACY_DEFAULT_STREAM

    def call(self, function: Callable[..., None], like: Any, outputs: Sequence[Any], *arguments: Any) -> None:
        if not like.is_cuda:
            return super().call(function, like, outputs, *arguments)
        with sys.modules["torch"].cuda.device(like.device.index):  # it exports only the current GPU's tensors
            return super().call(function, like, outputs, *arguments)

    def note_change(self, array: Any) -> None:
        sys.modules["torch"].autograd.graph.increment_version(array)  # so that a backward pass that saved it raises


class _CuPy(Library):
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)

    def stream(self, like: Any) -> int | None:
        return sys.modules["cupy"].cuda.get_current_stream(like.device.id).ptr or _LEGACY_DEFAULT_STREAM

    def call(self, function: Callable[..., None], like: Any, outputs: Sequence[Any], *arguments: Any) -> None:
        with like.device:  # it orders an export after the current GPU's stream
            return super().call(function, like, outputs, *arguments)


class _Jax(Library):
    immutable = True

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        return super().empty(like, shape, dtype).copy()  # JAX may share a constant's buffer


def _named(namespace: Any, dtype: Any) -> Any:
    return getattr(namespace, dtype) if isinstance(dtype, str) else dtype


@cache
def _library_of_type(kind: type) -> Library:
    if not hasattr(kind, "__dlpack__"):
        raise TypeError(f"a is a {kind}; expected an array that has __dlpack__")
    known = {"numpy": _NumPy, "torch": _Torch, "cupy": _CuPy, "jax": _Jax, "jaxlib": _Jax}
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((known[package] for package in packages if package in known), Library)()


def library_of(a: Any, *outputs: Any) -> Library:
    for output in outputs:
        if output is not None and _library_of_type(output.__class__).immutable:
            raise ValueError("an output is an immutable array; expected None, so that a new one is made")
    return _library_of_type(a.__class__)


def check_axes(vector: Array, name: str) -> None:
    if not hasattr(vector, "__dlpack__"):
        raise TypeError(f"{name} is a {type(vector)}; expected an array that has __dlpack__")
    if not vector.shape:
        raise ValueError(f"{name} has shape (); expected at least one axis")
