"""PyTorch's semantics with the back end on."""

import copy
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
backend = pytest.importorskip("linalg_backend.torch")


@pytest.fixture(autouse=True)
def _fresh_stats():
    backend.stats(reset=True)
    yield
    backend.disable()


def served():
    return {name for name, routes in backend.stats().items() if set(routes) != {"torch"}}


def on_and_off(compute):
    with backend.enabled(always=True):
        found = compute()
    return found, compute()


def test_it_can_be_turned_on_and_off(device):
    a = torch.randn(1000, 4, 4, device=device)
    backend.enable()
    with backend.enabled(always=True):
        a @ a
    assert backend.is_enabled()
    a @ a
    a.cfloat() @ a.cfloat()
    backend.disable()
    a @ a
    assert backend.stats() == {"bmm": {"tiny" if device == "cpu" else "direct": 2, "torch": 1}}


# As with a release of PyTorch that the wheel does not know.
UNKNOWN_RELEASE = """
import torch, linalg_backend.torch as backend
torch.__version__ = "99.0.0"
backend.enable(always=True)
torch.eye(2) @ torch.eye(2)
assert "torch" not in backend.stats()["mm"]
"""


def test_a_start_that_was_killed_while_compiling_holds_up_no_other(tmp_path):
    start = [sys.executable, "-c", UNKNOWN_RELEASE]
    environment = {**os.environ, "TORCH_EXTENSIONS_DIR": str(tmp_path)}
    with subprocess.Popen(start, env=environment, start_new_session=True) as killed:
        while killed.poll() is None and not list(tmp_path.iterdir()):
            time.sleep(0.01)
        os.killpg(killed.pid, signal.SIGKILL)
    assert not list(tmp_path.glob("*.so"))
    subprocess.run(start, env=environment, check=True, timeout=600)


def test_an_unknown_release_without_a_compiler_gets_a_clear_message(tmp_path):
    environment = {**os.environ, "TORCH_EXTENSIONS_DIR": str(tmp_path), "PATH": "", "CXX": ""}
    result = subprocess.run([sys.executable, "-c", UNKNOWN_RELEASE], env=environment, capture_output=True, text=True)
    assert "the C++ compiler 'c++' was not found. Install g++" in result.stderr.splitlines()[-1]


def test_what_the_vendor_does_best_stays_with_pytorch(device):
    a = torch.randn(512, 512, device=device, dtype=torch.float64)
    with backend.enabled():
        a @ a
    assert backend.stats() == {"mm": {"torch": 1}}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_what_is_too_small_to_hand_over_stays_with_pytorch(dtype):
    a = torch.ones(8, 8, dtype=dtype)
    with backend.enabled():
        a @ a, a @ a[0], a[0] @ a[0], a.addr(a[0], a[0])
    assert not served()


def test_addbmm_writes_only_where_it_is_asked_to(device):
    a, term = torch.randn(20, 6, 6, device=device), torch.randn(6, 6, device=device)
    kept, expected = term.clone(), 2 * term + (a @ a).sum(0)
    with backend.enabled():
        found = torch.addbmm(term, a, a, beta=2), torch.addbmm(term, a, a, beta=2, out=a.new_empty(0))
        assert term.equal(kept)
        term.addbmm_(a, a, beta=2)
    torch.testing.assert_close((*found, term), (expected,) * 3, rtol=0, atol=1e-4)
    assert "torch" not in backend.stats()["addbmm"]


def positive(x):
    return x @ x.mT + torch.eye(x.shape[-1], device=x.device)


@pytest.mark.parametrize(
    ("operator", "function"),
    [
        ("linalg_cholesky_ex", lambda x: torch.linalg.cholesky(positive(x))),
        ("linalg_lu_factor_ex", lambda x: torch.linalg.lu_factor(x).LU),
        ("linalg_lu_factor_ex", torch.linalg.det),
        ("linalg_lu_factor_ex", lambda x: torch.linalg.slogdet(x).logabsdet),
        ("linalg_inv_ex", torch.linalg.inv),
        ("linalg_lu_solve", lambda x: torch.linalg.solve(x, x.cos())),
        ("linalg_solve_triangular", lambda x: torch.linalg.solve_triangular(positive(x), x, upper=True)),
        ("linalg_qr", torch.linalg.qr),
        ("_linalg_eigh", lambda x: tuple(y.square() for y in torch.linalg.eigh(positive(x)))),
        ("_linalg_svd", lambda x: tuple(y.square() for y in torch.linalg.svd(x))),
    ],
)
def test_gradcheck(device, operator, function):
    with backend.enabled(always=True):
        x = torch.randn(2, 3, 3, dtype=torch.float64, device=device, requires_grad=True)
        assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
    assert operator in served()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: torch.linalg.cholesky(x),
        lambda x: torch.linalg.cholesky_ex(x, check_errors=True),
        lambda x: torch.linalg.inv(x),
        lambda x: torch.linalg.solve(x, x),
        lambda x: torch.linalg.lu_factor(x),
        lambda x: torch.linalg.inv(x[:, :2]),
        lambda x: torch.bmm(x, x[:1]),
        lambda x: torch.mm(x[0], x[0].double()),
        lambda x: torch.addmm(x, x[0], x[0]),
        lambda x: torch.mm(x[0], x[0], out=x[0, :1].expand(3, 3)),
    ],
)
def test_exceptions_are_pytorchs(device, call):
    def message():
        with pytest.raises(RuntimeError) as raised:
            call(torch.ones(2, 3, 3, device=device))
        return raised.type, str(raised.value)

    found, expected = on_and_off(message)
    assert found == expected


def test_nan_goes_through_without_an_exception(device):
    with backend.enabled(always=True):
        assert torch.linalg.inv(torch.full((2, 3, 3), torch.nan, device=device)).isnan().all()


def test_out_and_in_place(device):
    a = torch.randn(5, 5, device=device)

    def compute():
        strided = torch.zeros(5, 10, device=device)
        torch.mm(a, a, out=strided[:, ::2])
        return strided, torch.linalg.inv(a, out=a.new_empty(0)), a.clone().addmm_(a, a, beta=2)

    torch.testing.assert_close(*on_and_off(compute), check_stride=True, rtol=1e-4, atol=1e-4)
    assert served() == {"mm", "addmm", "linalg_inv_ex"}


def test_a_negated_view_keeps_its_sign(device):
    a = torch.eye(3, device=device)
    with backend.enabled(always=True):
        torch.testing.assert_close(torch.linalg.solve_triangular(a._neg_view(), a, upper=True), -a)


def test_autocast(device):
    layer, x = torch.nn.Linear(33, 17, device=device), torch.randn(9, 33, device=device)
    with torch.autocast(device, torch.bfloat16):
        found, expected = on_and_off(lambda: layer(x))
    assert found.dtype == torch.bfloat16
    torch.testing.assert_close(found, expected)
    assert served() == {"addmm"}


def test_compiled_code_uses_it(device):
    a = torch.randn(64, 8, 8, device=device)
    with backend.enabled(always=True):
        found = torch.compile(lambda x: torch.linalg.cholesky(positive(x)) @ x, fullgraph=True)(a)
    torch.testing.assert_close(found, torch.linalg.cholesky(positive(a)) @ a, rtol=1e-4, atol=1e-4)
    assert served() == {"bmm", "linalg_cholesky_ex"}


def test_tf32_follows_pytorchs_setting(gpu, monkeypatch):
    a = torch.randn(2048, 2048, device=gpu)
    with backend.enabled():
        assert (a @ a - a.double() @ a.double()).abs().max() < 1e-3
        backend.stats(reset=True)
        monkeypatch.setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")
        a @ a
    assert backend.stats() == {"mm": {"torch": 1}}


def test_streams_graphs_and_the_caching_allocator(gpu):
    a = torch.zeros(2048, 2048, device=gpu)
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with backend.enabled(always=True):
        with torch.cuda.stream(torch.cuda.Stream()):
            before = torch.cuda.memory_allocated()
            torch.cuda._sleep(10**8)
            a.fill_(1)
            assert (a @ a).min().item() == 2048
            assert torch.cuda.memory_allocated() == before
        with torch.cuda.graph(graph):
            product, inverses = a @ a, torch.linalg.inv_ex(a.view(-1, 1, 1)).inverse
    a.fill_(2)
    graph.replay()
    assert (product == 4 * 2048).all()
    assert (inverses == 0.5).all()
    assert served() == {"mm", "linalg_inv_ex"}


def test_distilgpt2(device):
    transformers = pytest.importorskip("transformers")
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager").to(device).eval()
    model = copy.deepcopy(model)  # mapped from its file, the floats are not even aligned to four bytes
    text = "Linear algebra is the branch of mathematics that studies vectors, matrices and the maps between them."
    tokens = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids.to(device)

    def logits_and_gradients():
        result = model(tokens, labels=tokens)
        return result.logits, *torch.autograd.grad(result.loss, list(model.parameters()))

    for found, expected in zip(*on_and_off(logits_and_gradients), strict=True):
        assert (found - expected).norm() <= 1e-4 * expected.norm()
    assert served() == {"mm", "addmm", "bmm"}


def test_training_follows_the_same_loss_curve(device):
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True, device=device)
    x = torch.randn(8, 20, 64, device=device)

    def losses():
        model, curve = copy.deepcopy(layer), []
        optimizer = torch.optim.SGD(model.parameters(), 0.5)
        for _ in range(20):
            loss = (model(x) - x.roll(1, 2)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            curve.append(loss.item())
        return torch.tensor(curve)

    found, expected = on_and_off(losses)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=0)
    assert found[-1] < 0.9 * found[0]


def test_compiled_code_follows_the_switch(device):
    a = torch.randn(64, 40, 40, device=device)
    compiled = torch.compile(lambda x: (x @ x).sin(), fullgraph=True, backend="aot_eager")
    compiled(a)
    with backend.enabled(always=True):
        compiled(a)
    compiled(a)
    assert sum(backend.stats()["bmm"].values()) == 1


def test_a_call_that_was_declined_is_served_once_the_settings_allow(device):
    a = torch.randn(512, 512, device=device, dtype=torch.float64)
    for always in False, False, True:
        backend.enable(always=always)
        a @ a
    assert sorted(backend.stats()["mm"].values()) == [1, 2]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16, torch.float16])
def test_a_models_rows_do_not_depend_on_the_batch(device, dtype):
    layers = torch.nn.Linear(700, 300), torch.nn.ReLU(), torch.nn.Linear(300, 1, bias=False)
    model = torch.nn.Sequential(*layers).to(device, dtype)
    x, keys = (torch.randn(shape, device=device, dtype=dtype) for shape in [(130, 700), (130, 5, 700)])

    def outputs(rows):
        return model[0](x[rows]), model(x[rows]), x[rows] @ x[0], (keys[rows] @ x[rows, :, None])

    expected = outputs(slice(None))
    with backend.enabled(batch_invariant=True):
        whole = outputs(slice(None))
        for rows in slice(0, 1), slice(77, 78), slice(3, 11), slice(60, 127):
            for part, every in zip(outputs(rows), whole, strict=True):
                assert part.equal(every[rows])
        assert (x[9] @ x[0]).equal(whole[2][9])
    for found, stock in zip(whole, expected, strict=True):
        assert (found - stock).double().norm() <= 30 * torch.finfo(dtype).eps * stock.double().norm()
    assert not any("torch" in routes for routes in backend.stats().values())


def test_eight_bit_products(device):
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8, device=device) for shape in [(40, 72), (72, 24)])
    exact = (a.double() @ b.double()).int()
    with backend.enabled(always=True):
        assert torch._int_mm(a, b).equal(exact)
        assert torch._int_mm(a, b.T.contiguous().T, out=torch.empty_like(exact)).equal(exact)
        assert torch._int_mm(a, b).dtype == torch.int32
        assert "torch" not in backend.stats(reset=True)["_int_mm"]
        assert (a.cpu() @ b.cpu()).equal(exact.cpu().to(torch.int8))
    assert backend.stats() == {"mm": {"torch": 1}}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("rows", [1, 70])
def test_eight_bit_weights(device, dtype, rows):
    x, scales = torch.randn(rows, 512, device=device, dtype=dtype), torch.rand(96, device=device, dtype=dtype) / 100
    weights = torch.randint(-128, 128, (96, 512), dtype=torch.int8, device=device)
    weights[3], x[0, 5:] = 0, 0
    exact = x.double() @ weights.double().T * scales.double()
    found, stock = on_and_off(lambda: torch._weight_int8pack_mm(x, weights, scales))
    assert (found.dtype, found.stride()) == (dtype, (96, 1))
    assert (found - exact).norm() <= 2 * (stock - exact).norm()
    assert not found[:, 3].any()
    assert served() == {"_weight_int8pack_mm"}


@pytest.mark.parametrize("use_gelu", [False, True])
def test_addmm_with_an_activation(device, use_gelu):
    a, b, bias = (torch.randn(shape, device=device) for shape in [(33, 16), (16, 24), (24,)])

    def compute():
        return [
            torch._addmm_activation(term, a / 4, b, beta=beta, use_gelu=use_gelu)
            for term, beta in [(bias, 1), (a @ b, 0.1)]
        ]

    torch.testing.assert_close(*on_and_off(compute), rtol=0, atol=1e-5)
    assert "torch" not in backend.stats()["_addmm_activation"]


@pytest.fixture
def _out_dtype_on_the_cpu():
    """PyTorch has these overloads only on the GPU. The stand-ins are never called."""
    library = torch.library.Library("aten", "IMPL")
    for name in "mm", "bmm", "addmm", "baddbmm":
        if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}.dtype", "CPU"):
            library.impl(f"{name}.dtype", lambda *_, **__: pytest.fail("it was declined"), "CPU")
    yield
    backend.disable()
    library._destroy()


@pytest.mark.usefixtures("_out_dtype_on_the_cpu")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_out_dtype(device, dtype):
    a, b = (torch.randn(shape, device=device, dtype=dtype) for shape in [(3, 9, 50), (3, 50, 7)])
    term, exact = torch.randn(9, 7, device=device), a.float() @ b.float()
    with backend.enabled(always=True):
        found = (
            torch.mm(a[0], b[0], torch.float32),
            torch.bmm(a, b, torch.float32),
            torch.addmm(term, a[0], b[0], torch.float32, beta=2, alpha=3),
            torch.baddbmm(term, a, b, torch.float32),
        )
    torch.testing.assert_close(found, (exact[0], exact, 2 * term + 3 * exact[0], term + exact), rtol=0, atol=1e-4)
    assert served() == {"mm", "bmm", "addmm", "baddbmm"}


def train(folder, ranks, *ways):
    script = Path(__file__).parents[2] / "examples" / "distributed.py"
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*command, f"--nproc-per-node={ranks}", script, folder / str(ranks), *ways], check=True, timeout=600)
    return torch.load(folder / str(ranks))


def test_two_ranks_match_one(tmp_path):
    one = train(tmp_path, 1, "ddp")["ddp"]
    two = train(tmp_path, 2, "ddp", "fsdp", "dtensor")
    assert len(two) == 3
    for result in two.values():
        torch.testing.assert_close(result["weights"], one["weights"], rtol=1e-4, atol=1e-5)
        assert "torch" not in result["stats"]["addmm"] | result["stats"]["mm"]
