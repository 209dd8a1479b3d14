"""Routes PyTorch's products and factorizations through the library, wherever that is faster."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache

import torch

from ._torch_build import compiled_kernels

__all__ = ["disable", "enable", "enabled", "is_enabled", "stats"]


class _Mode(IntEnum):
    OFF = 0
    WHERE_FASTER = 1
    ALWAYS = 2


_mode = _Mode.OFF
_StatsVisitor = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int64)


@cache
def _kernels() -> ctypes.CDLL:
    return ctypes.CDLL(compiled_kernels())


def _set_mode(mode: _Mode) -> None:
    global _mode
    if mode != _mode:
        onednn = torch.ops.mkldnn if torch._C._has_mkldnn else None
        _kernels().linalg_torch_set_mode(
            mode,
            bool(onednn and onednn._is_mkldnn_fp16_supported()),
            bool(onednn and onednn._is_mkldnn_bf16_supported()),
        )
    _mode = mode


def enable(*, always: bool = False) -> None:
    """Turns the back end on for the whole process. With `always`, it also serves calls that it would not speed up.

    The first call on a machine compiles one C++ file. No other thread may be running a PyTorch operator.
    """
    _set_mode(_Mode.ALWAYS if always else _Mode.WHERE_FASTER)


def disable() -> None:
    """Puts PyTorch's own kernels back."""
    _set_mode(_Mode.OFF)


def is_enabled() -> bool:
    return _mode != _Mode.OFF


@contextmanager
def enabled(*, always: bool = False) -> Iterator[None]:
    """As enable(), until the block ends."""
    before = _mode
    enable(always=always)
    try:
        yield
    finally:
        _set_mode(before)


def stats(*, reset: bool = False) -> dict[str, dict[str, int]]:
    """How many calls of each operator each route has served. The route "torch" is PyTorch's own kernel."""
    counts: dict[str, dict[str, int]] = {}

    def add(operator: bytes, route: bytes, calls: int) -> None:
        routes = counts.setdefault(operator.decode(), {})
        routes[route.decode()] = routes.get(route.decode(), 0) + calls

    _kernels().linalg_torch_visit_stats(_StatsVisitor(add), reset)
    return counts
