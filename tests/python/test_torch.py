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


def test_a_start_that_was_killed_while_compiling_holds_up_no_other(tmp_path):
    start = [sys.executable, "-c", "import linalg_backend.torch as backend; backend.enable()"]
    environment = {**os.environ, "TORCH_EXTENSIONS_DIR": str(tmp_path)}
    with subprocess.Popen(start, env=environment, start_new_session=True) as killed:
        while killed.poll() is None and not list(tmp_path.rglob("build.ninja")):
            time.sleep(0.01)
        os.killpg(killed.pid, signal.SIGKILL)
    assert not list(tmp_path.glob("*.so"))
    subprocess.run(start, env=environment, check=True, timeout=600)


def test_what_the_vendor_does_best_stays_with_pytorch(device):
    a = torch.randn(512, 512, device=device, dtype=torch.float64)
    with backend.enabled():
        a @ a
    assert backend.stats() == {"mm": {"torch": 1}}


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


def test_two_ranks_match_one(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "distributed.py"
    for ranks in (1, 2):
        command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        subprocess.run([*command, f"--nproc-per-node={ranks}", script, tmp_path / str(ranks)], check=True)
    one, two = (torch.load(tmp_path / str(ranks)) for ranks in (1, 2))
    torch.testing.assert_close(two["weights"], one["weights"], rtol=1e-4, atol=1e-5)
    assert set(two["stats"]["addmm"]) != {"torch"}
