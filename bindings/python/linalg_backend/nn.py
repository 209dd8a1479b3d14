"""A linear layer for PyTorch that applies its bias and activation in the product's own kernel."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
from torch import Tensor

from . import _torch_glue
from ._products import Activation

__all__ = ["Linear", "linear", "pack"]

_torch_glue.load()
_operators: Any = torch.ops.linalg_backend


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: Activation = None, packed: Tensor | None = None
) -> Tensor:
    """activation(x @ weight.T + bias). `packed` is from pack(weight), and is ignored once the weight has changed."""
    result: Tensor = _operators.linear.default(x, weight, bias, "none" if activation is None else activation, packed)
    return result


def pack(weight: Tensor) -> Tensor:
    """A handle to a copy of the weight in the form that the device reads fastest. A copy of the handle is empty."""
    handle: Tensor = _operators.pack.default(weight.detach())
    return handle


class Linear(torch.nn.Linear):
    """torch.nn.Linear with an activation. The two have the same state_dict."""

    packed: Tensor | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        activation: Activation = None,
    ) -> None:
        super().__init__(in_features, out_features, bias, device, dtype)
        self.activation = activation
        self.packed = None

    def pack(self) -> Linear:
        """For inference, once the weight has its values, its dtype and its device."""
        self.packed = pack(self.weight)
        return self

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, self.activation, self.packed)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation!r}"


def _describe_output(x: Tensor, weight: Tensor, *_: Any) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, _, activation, _ = inputs
    if activation not in ("none", "relu"):
        raise NotImplementedError(f"activation is '{activation}'; expected linear() for its gradient")
    needs_x, needs_weight = ctx.needs_input_grad[:2]
    ctx.save_for_backward(
        x if needs_weight else None, weight if needs_x else None, output if activation == "relu" else None
    )


def _differentiate(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, rectified = ctx.saved_tensors
    if rectified is not None:
        gradient = torch.ops.aten.threshold_backward(gradient, rectified, 0)
    rows = gradient.flatten(0, -2)
    return (
        None if weight is None else linear(gradient, weight.mT),
        None if x is None else linear(rows.mT, x.flatten(0, -2).mT),
        rows.sum(0) if ctx.needs_input_grad[2:3] == (True,) else None,
        None,
        None,
    )


def _autocast(device: str, x: Tensor, weight: Tensor, bias: Tensor | None, *others: Any) -> Any:
    def cast(tensor: Tensor | None) -> Tensor | None:
        if tensor is None or not tensor.is_floating_point() or tensor.dtype == torch.float64:
            return tensor
        return tensor.to(torch.get_autocast_dtype(device))

    key = getattr(torch._C.DispatchKey, f"Autocast{device.upper()}")
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key)):
        return _operators.linear.default(cast(x), cast(weight), cast(bias), *others)


_library: Any = torch.library.Library("linalg_backend", "FRAGMENT")  # type: ignore[no-untyped-call]
torch.library.register_fake("linalg_backend::_fused_linear", _describe_output, lib=_library)
torch.library.register_fake("linalg_backend::pack", lambda w: w.new_empty(0, dtype=torch.uint8), lib=_library)
torch.library.register_autograd("linalg_backend::_fused_linear", _differentiate, setup_context=_save, lib=_library)
for _device in ("cpu", "cuda"):
    _library.impl("linear", partial(_autocast, _device), f"Autocast{_device.upper()}")
