from collections.abc import Callable
from typing import Any

def run(
    stream: int | None,
    fresh: bool,
    operator: str,
    a: object,
    b: object,
    c: object,
    pivots: object,
    tau: object,
    outputs: dict[str, Any],
    make: Callable[[tuple[int, ...], int], object],
    alpha: float,
    beta: float,
    rcond: float,
    triangle: tuple[bool, bool, bool, bool],
    route: str | None,
    gemm_options: tuple[object, ...] | None,
    /,
) -> None: ...
def last_route() -> str: ...
def version() -> str: ...
