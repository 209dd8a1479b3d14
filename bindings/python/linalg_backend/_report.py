"""The tables that `python -m linalg_backend --report` ends with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

_MOST_ROWS = 40
_DTYPES = {"Float": "f32", "Double": "f64", "Half": "f16", "BFloat16": "bf16", "Char": "i8"}


class Row(NamedTuple):
    operator: str
    shapes: str
    is_served: bool
    words: str  # the route, or the reason for declining
    calls: int
    seconds: float  # of one call; 0 if it was not timed
    stock_seconds: float

    @property
    def saving(self) -> float:
        return self.calls * (self.stock_seconds - self.seconds)


def _duration(seconds: float) -> str:
    scale, unit = (1e6, "us") if abs(seconds) < 1e-3 else (1e3, "ms") if abs(seconds) < 1 else (1, "s")
    return f"{seconds * scale:.1f} {unit}"


def _table(lines: Sequence[Sequence[str]], alignments: str) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    formats = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)


def _cells(row: Row) -> list[str]:
    shapes = " ".join(_DTYPES.get(word, word) for word in row.shapes.split())
    times = ["-"] * 3
    if row.seconds > 0:
        times = [_duration(row.stock_seconds), _duration(row.seconds), f"{row.stock_seconds / row.seconds:.2f}x"]
    return [row.operator, shapes, f"{row.calls:,}", *times, row.words if row.is_served else f"declined: {row.words}"]


def pytorch_report(rows: Sequence[Row]) -> str:
    if not rows:
        return "PyTorch called no operator that linalg_backend replaces."
    rows = sorted(rows, key=lambda row: -row.calls * row.stock_seconds)
    head = ["operator", "shapes", "calls", "stock", "ours", "speed-up", "route"]
    lines = [_table([head, *map(_cells, rows[:_MOST_ROWS])], "<<>>>><")]
    if len(rows) > _MOST_ROWS:
        lines.append(f"and {len(rows) - _MOST_ROWS:,} rows that take less time")
    stock, saving = sum(row.calls * row.stock_seconds for row in rows), sum(row.saving for row in rows)
    served, calls = sum(row.calls for row in rows if row.is_served), sum(row.calls for row in rows)
    lines.append(f"\nlinalg_backend served {served:,} of {calls:,} calls.")
    if stock > 0:
        verdict = f"saves {_duration(saving)}" if saving >= 0 else f"costs {_duration(-saving)}"
        lines.append(
            f"Together they take {_duration(stock)} in stock PyTorch and {_duration(stock - saving)} with it: "
            f"it {verdict} ({stock / (stock - saving):.2f}x)."
        )
    return "\n".join(lines)


def jax_report(stats: dict[str, dict[str, int]]) -> str:
    if not stats:
        return "JAX compiled no primitive that linalg_backend replaces."
    rows = [
        [primitive, f"{count:,}", "declined" if route == "jax" else route]
        for primitive, routes in sorted(stats.items())
        for route, count in sorted(routes.items())
    ]
    return _table([["JAX's primitive", "compiled", "route"], *rows], "<><")
