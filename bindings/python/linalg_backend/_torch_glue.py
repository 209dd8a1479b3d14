"""Loads the C++ in torch_glue/, and speaks to it."""

from __future__ import annotations

import ctypes
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

from ._call import tuning_observers
from ._report import Row
from ._torch_build import glue_for


class Settings(NamedTuple):
    is_on: bool = False
    always: bool = False
    batch_invariant: bool = False
    reports: bool = False


_TEXT = ctypes.c_char_p
_StatsVisitor = ctypes.CFUNCTYPE(None, _TEXT, _TEXT, ctypes.c_int64)
_ReportVisitor = ctypes.CFUNCTYPE(None, _TEXT, _TEXT, ctypes.c_bool, _TEXT, ctypes.c_int64, *[ctypes.c_double] * 2)


@cache
def load() -> ctypes.CDLL:
    build = Path(torch.__file__).parent, torch.__version__, torch.version.git_version, torch.compiled_with_cxx11_abi()
    glue = ctypes.CDLL(str(glue_for(*build)))
    _apply(glue, Settings())
    tuning_observers.append(glue.linalg_torch_forget_plans)
    return glue


def _apply(glue: ctypes.CDLL, settings: Settings) -> None:
    onednn = torch.ops.mkldnn if torch._C._has_mkldnn else None
    dtypes = (onednn._is_mkldnn_fp16_supported(), onednn._is_mkldnn_bf16_supported()) if onednn else (False, False)
    glue.linalg_torch_apply(bytes([*settings, *dtypes]))


def apply(settings: Settings) -> None:
    _apply(load(), settings)


def stats(reset: bool) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}

    def add(operator: bytes, route: bytes, calls: int) -> None:
        routes = counts.setdefault(operator.decode(), {})
        routes[route.decode()] = routes.get(route.decode(), 0) + calls

    load().linalg_torch_visit_stats(_StatsVisitor(add), reset)
    return counts


def report() -> list[Row]:
    rows = []

    def add(operator: bytes, shapes: bytes, is_served: bool, words: bytes, calls: int, *seconds: float) -> None:
        rows.append(Row(operator.decode(), shapes.decode(), is_served, words.decode(), calls, *seconds))

    load().linalg_torch_visit_report(_ReportVisitor(add))
    return rows
