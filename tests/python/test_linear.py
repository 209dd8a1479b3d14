"""The fused linear layer."""

import copy
import io

import pytest

torch = pytest.importorskip("torch")
backend = pytest.importorskip("linalg_backend.torch")
nn = pytest.importorskip("linalg_backend.nn")
F = torch.nn.functional

ACTIVATIONS = {
    None: lambda x: x,
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu-tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
}


def operands(device, batch=(2, 3), dtype=torch.float32, n=33, k=40):
    return [torch.randn(s, device=device, dtype=dtype).mul(0.3).requires_grad_() for s in [(*batch, k), (n, k), (n,)]]


def with_gradients(y, inputs):
    return y, *torch.autograd.grad(y.float().sin().sum(), inputs)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("batch", "n", "k"), [((), 33, 40), ((2, 3), 33, 40), ((300,), 260, 270), ((0,), 3, 4), ((2,), 3, 0)]
)
def test_values_and_gradients(device, activation, batch, n, k):
    inputs = operands(device, batch, n=n, k=k)
    for used in inputs, inputs[:2]:
        expected = with_gradients(ACTIVATIONS[activation](F.linear(*used)), used)
        found = with_gradients(nn.linear(*used, activation=activation), used)
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
        with torch.inference_mode():
            torch.testing.assert_close(nn.linear(*used, activation=activation), expected[0], rtol=1e-4, atol=1e-4)


def test_inference_is_one_call_of_the_library_with_the_switch_off(device):
    backend.stats(reset=True)
    with torch.no_grad():
        nn.linear(*operands(device, (2,), n=512, k=512), "gelu")
    assert list(backend.stats()) == ["linear"]
    assert "torch" not in backend.stats()["linear"]


@pytest.mark.parametrize("activation", [None, "relu", "silu"])
def test_every_kind_of_derivative(device, activation):
    inputs = operands(device, dtype=torch.float64, n=3, k=4)

    def layer(*inputs):
        return nn.linear(*inputs, activation)

    assert torch.autograd.gradcheck(layer, inputs, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(layer, inputs)
    torch.testing.assert_close(
        torch.func.grad(lambda *x: layer(*x).sin().sum())(*inputs), with_gradients(layer(*inputs), inputs)[1]
    )


def test_autocast(device):
    inputs = operands(device)
    with torch.autocast(device, torch.bfloat16):
        found, expected = nn.linear(*inputs, "gelu"), F.gelu(F.linear(*inputs))
    assert found.dtype == torch.bfloat16
    torch.testing.assert_close(with_gradients(found, inputs), with_gradients(expected, inputs), rtol=0.02, atol=0.03)


def test_the_operator_is_registered_soundly(device):
    x, weight, bias = operands(device)
    torch.library.opcheck(torch.ops.linalg_backend._fused_linear, (x, weight, bias, "relu", nn.pack(weight)))


def test_compiled_as_one_graph(device):
    model = torch.nn.Sequential(nn.Linear(40, 33, activation="gelu"), nn.Linear(33, 5, activation="relu")).to(device)
    compiled, parameters = torch.compile(model, fullgraph=True, dynamic=True), list(model.parameters())
    for rows in 7, 20:
        x = torch.randn(rows, 40, device=device)
        torch.testing.assert_close(with_gradients(compiled(x), parameters), with_gradients(model(x), parameters))
    expected = model(x)
    model[0].pack().weight.data.zero_()  # unseen, which shows that the packed copy is what is read
    with torch.no_grad(), backend.enabled(always=True):
        torch.testing.assert_close(compiled(x), expected)
        with torch.autocast(device, torch.bfloat16):
            assert compiled(x).dtype == torch.bfloat16


def test_a_packed_weight_is_passed_over_once_it_is_stale(device):
    layer, x = nn.Linear(40, 33, device=device, activation="relu").pack(), torch.randn(2, 40, device=device)

    def assert_current(layer):
        with torch.no_grad(), backend.enabled(always=True):
            found = layer(x.to(layer.weight.dtype))
        torch.testing.assert_close(found, F.linear(x.to(found.dtype), layer.weight, layer.bias).relu())

    assert_current(layer)
    layer.load_state_dict(torch.nn.Linear(40, 33).state_dict())
    assert_current(layer)
    assert_current(layer.pack().double())
    saved = io.BytesIO()
    torch.save(layer.pack(), saved)
    saved.seek(0)
    for other in copy.deepcopy(layer), torch.load(saved, weights_only=False):
        other.weight.data.neg_()
        assert_current(other)
    layer.weight = torch.nn.Parameter(layer.weight + 1)
    assert_current(layer)


def test_weights_that_were_made_for_inference_can_change_too(device):
    with torch.inference_mode(), backend.enabled(always=True):
        layer, x = nn.Linear(40, 33, bias=False, device=device).pack(), torch.randn(2, 40, device=device)
        layer.weight.zero_()
        assert not layer(x).any()


def test_bad_calls_name_the_argument(device):
    x, weight, bias = operands(device)
    for kind, words, call in [
        (ValueError, "activation is 'tanh'", lambda: nn.linear(x, weight, bias, "tanh")),
        (RuntimeError, r"weight has shape \[40, 33\]", lambda: nn.linear(x, weight.T)),
        (RuntimeError, r"bias has shape \[2\]", lambda: nn.linear(x, weight, bias[:2])),
        (RuntimeError, "weight is .*Double", lambda: nn.linear(x, weight.double())),
        (RuntimeError, "x has shape", lambda: nn.linear(x.sum(), weight)),
        (ValueError, r"weight has shape \[33\]", lambda: nn.pack(bias)),
        (TypeError, "weight is .*Long", lambda: nn.pack(weight.long())),
    ]:
        with pytest.raises(kind, match=words):
            call()
