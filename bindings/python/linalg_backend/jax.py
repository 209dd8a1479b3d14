"""Routes JAX's factorizations and float products through the library, wherever that is faster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
from jax._src.interpreters import mlir  # the public module can register a lowering, but not find or remove one

from . import _xla
from ._jax_primitives import SERVED, SIGNED, DeclinedError, Lowering

if TYPE_CHECKING:
    from ._core import Settings

__all__ = ["disable", "enable", "enabled", "is_enabled", "stats"]

_PLATFORMS = ("cpu", "cuda")

_always: bool | None = None  # None while the switch is off
_originals: dict[tuple[str, Any], Any] = {}
_compilations: Counter[tuple[str, str]] = Counter()


def _is_partitioned(context: Any) -> bool:
    """By XLA, which would gather a custom call's inputs on every device. Under shard_map each has its own."""
    if hasattr(context, "manual_axes"):
        return any(size > 1 and axis not in context.manual_axes for axis, size in context.mesh.shape.items())
    return bool(context.num_devices > 1)


def _serve(platform: str, primitive: Any, ctx: Any, operands: Sequence[Any], parameters: dict[str, Any]) -> Any:
    routes = []

    def call(settings: Settings, inputs: dict[str, Any], outputs: tuple[str, ...]) -> list[Any]:
        try:
            planned = _xla.plan(_xla.default_device(platform), settings, inputs, outputs, None)
        except (RuntimeError, TypeError, ValueError) as refusal:  # JAX knows best what to raise
            raise DeclinedError from refusal
        if not (planned.gains or _always):
            raise DeclinedError
        routes.append(planned.route)
        return planned.call(*inputs.values())

    if _is_partitioned(ctx.module_context.axis_context):
        raise DeclinedError
    function = partial(SERVED[primitive], Lowering(call, platform != "cpu", bool(_always)))
    results = mlir.lower_fun(function)(ctx, *operands, **parameters)
    _compilations[primitive.name, routes[0]] += 1
    return results


def _lower(platform: str, primitive: Any, ctx: Any, *operands: Any, **parameters: Any) -> Any:
    original = (_originals[platform, primitive] or mlir._lowerings[primitive]).rule
    # An exported program may run where the library is not.
    is_ours = not ctx.module_context.lowering_parameters.for_export and all(
        x.dtype.name in ("float32", "float64") and x.size > 0 for x in ctx.avals_in
    )
    if is_ours:
        try:
            return _serve(platform, primitive, ctx, operands, parameters)
        except DeclinedError:
            pass
    _compilations[primitive.name, "jax"] += 1
    results = original(ctx, *operands, **parameters)
    if is_ours and primitive in SIGNED and len(results) > 1:
        return mlir.lower_fun(SIGNED[primitive])(ctx.replace(primitive=None, avals_in=ctx.avals_out), *results)
    return results


def _set_mode(always: bool | None) -> None:
    global _always
    if always == _always:
        return
    for platform in _PLATFORMS:
        rules = mlir._platform_specific_lowerings[platform]
        for primitive in SERVED:
            if _always is None:
                _originals[platform, primitive] = rules.get(primitive)
                mlir.register_lowering(primitive, partial(_lower, platform, primitive), platform)
            elif always is None:
                del rules[primitive]
                if original := _originals[platform, primitive]:
                    rules[primitive] = original
    _always = always
    jax.clear_caches()


def enable(*, always: bool = False) -> None:
    """Turns the back end on for the whole process. With `always`, it also serves calls that it would not speed up.

    Jitted functions are compiled again on their next call.
    """
    _set_mode(bool(always))


def disable() -> None:
    """Puts JAX's own lowerings back."""
    _set_mode(None)


def is_enabled() -> bool:
    return _always is not None


@contextmanager
def enabled(*, always: bool = False) -> Iterator[None]:
    """As enable(), until the block ends."""
    before = _always
    enable(always=always)
    try:
        yield
    finally:
        _set_mode(before)


def stats(*, reset: bool = False) -> dict[str, dict[str, int]]:
    """How many times each primitive was compiled for each route. The route "jax" is JAX's own lowering."""
    counts: dict[str, dict[str, int]] = {}
    for (primitive, route), count in _compilations.items():
        counts.setdefault(primitive, {})[route] = count
    if reset:
        _compilations.clear()
    return counts
