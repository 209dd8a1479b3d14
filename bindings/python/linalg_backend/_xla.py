"""Any operator on JAX's arrays or tracers, as a custom call that XLA runs on its own stream and memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from . import _core
from ._call import tuning_observers

if jax.__version_info__ < (0, 10):
    raise ImportError(f"JAX is {jax.__version__}; linalg_backend needs 0.10 or later")

_TARGET = f"linalg_backend_{_core.version()}"
_VECTORS = ("pivots", "tau")

Description = tuple[tuple[int, ...], str]  # a shape, and a dtype's name

jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(True), platform="CUDA")


class Plan(NamedTuple):
    route: str
    gains: bool  # on the vendor's library
    call: Callable[..., list[Any]]
    jitted: Callable[..., list[Any]]


@lru_cache(1024)
def _plan(
    device: _core.Device,
    settings: _core.Settings,
    inputs: tuple[tuple[str, Description], ...],
    output_names: tuple[str, ...],
    dtype: str | None,
) -> Plan:
    outputs: dict[str, Any] = dict.fromkeys(output_names, ...)
    route, gains, attribute = _core.plan(device, settings, dict(inputs), outputs, lambda _, *made: made, dtype)
    results = [jax.ShapeDtypeStruct(shape, jnp.dtype(name)) for shape, name in outputs.values()]
    # vmap puts its axis first, so every input needs as many batch axes as the outputs have.
    own_axes = [1 if name in _VECTORS else 2 for name, _ in inputs]
    batch_axes = max(len(shape) - own for (_, (shape, _)), own in zip(inputs, own_axes, strict=True))

    def call(*arrays: Any) -> list[Any]:
        padded = (jnp.expand_dims(x, range(batch_axes + own - x.ndim)) for x, own in zip(arrays, own_axes, strict=True))
        custom_call = jax.ffi.ffi_call(_TARGET, results, vmap_method="expand_dims")
        return list(custom_call(*_varying_alike(*padded), settings=np.frombuffer(attribute, np.uint8)))

    return Plan(route, gains, call, jax.jit(call))


def _varying_alike(*arrays: Any) -> list[Any]:
    """Under shard_map, a call's inputs must all be marked as differing along the same axes of the mesh."""
    axes = [jax.typeof(x).manual_axis_type.varying for x in arrays]
    every = frozenset().union(*axes)
    return [
        jax.lax.pcast(x, tuple(every - own), to="varying") if every - own else x
        for x, own in zip(arrays, axes, strict=True)
    ]


def plan(device: Any, settings: _core.Settings, inputs: dict[str, Any], outputs: tuple[str, ...], dtype: Any) -> Plan:
    for name, x in inputs.items():
        if not hasattr(x, "dtype"):
            raise TypeError(f"{name} is a {type(x)}; expected an array that XLA can take")
    described = tuple((name, (tuple(x.shape), _name_of(x.dtype))) for name, x in inputs.items())
    where = (False, 0) if device.platform == "cpu" else (True, device.local_hardware_id)
    arguments = where, settings, described, outputs, None if dtype is None else _name_of(dtype)
    try:
        hash(settings)
    except TypeError:  # such as an array for alpha
        return _plan.__wrapped__(*arguments)
    return _plan(*arguments)


@lru_cache(64)
def _name_of(dtype: Any) -> str:
    name = str(dtype)
    return name.removeprefix("torch.") if name.startswith("torch.") else str(jnp.dtype(dtype))


def default_device(platform: str | None = None) -> Any:
    """Where a traced call will most likely run. It is planned again where it does."""
    return jax.local_devices(backend=platform)[0]


def run(settings: _core.Settings, inputs: dict[str, Any], outputs: dict[str, Any], dtype: Any) -> None:
    for name, output in outputs.items():
        if output is not ...:
            raise ValueError(f"{name} is given; expected None, since XLA writes only to arrays of its own")
    a = inputs["a"]
    device = default_device() if isinstance(a, jax.core.Tracer) else next(iter(a.sharding.addressable_devices))
    planned = plan(device, settings, inputs, tuple(outputs), dtype)
    arrays = (x if isinstance(x, jax.Array | np.ndarray) else jnp.from_dlpack(x) for x in inputs.values())
    outputs.update(zip(tuple(outputs), planned.jitted(*arrays), strict=True))
    _core.set_last_route(planned.route)


tuning_observers.append(_plan.cache_clear)
