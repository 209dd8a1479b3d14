"""JAX with the switch on, and the module's own functions under its transformations. They use its default device."""

import os
import subprocess
import sys
from pathlib import Path

import families
import linalg_backend as lb
import numpy as np
import pytest

jax = pytest.importorskip("jax")
backend = pytest.importorskip("linalg_backend.jax")
jnp, L, S = jax.numpy, jax.numpy.linalg, jax.scipy.linalg


@pytest.fixture(autouse=True)
def _double_and_full_precision():
    backend.stats(reset=True)
    with jax.enable_x64(), jax.default_matmul_precision("highest"):
        yield
    backend.disable()


def random(*shape, dtype=np.float64):
    return jnp.asarray(np.random.default_rng(sum(shape)).standard_normal(shape), dtype)


def served():
    return {name for name, routes in backend.stats().items() if set(routes) != {"jax"}}


def assert_close(found, expected, tolerance=1e-9):
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * max(np.nanmax(abs(np.asarray(y)), initial=0), 1))


def on_and_off(function, *arguments):
    with backend.enabled(always=True):
        found = jax.jit(function)(*arguments)
    return found, jax.jit(function)(*arguments)


def positive(x):
    return x @ x.mT + jnp.eye(x.shape[-2], dtype=x.dtype)


def squares(results):
    """Vectors are defined only up to their signs."""
    return jax.tree.map(jnp.square, results)


FUNCTIONS = {
    "cholesky": lambda x: (L.cholesky(positive(x)), S.cho_solve(S.cho_factor(positive(x)), x)),
    "lu": lambda x: (S.lu(x), S.lu(x[:, :3]), S.lu(x[:3]), L.inv(x), L.solve(x, x[0]), L.slogdet(x)),
    "triangular_solve": lambda x: [
        jax.lax.linalg.triangular_solve(
            positive(x),
            x[:, :2] if i & 1 else x[:2],
            left_side=bool(i & 1),
            lower=bool(i & 2),
            transpose_a=bool(i & 4),
            unit_diagonal=i % 3 == 0,
        )
        for i in range(8)
    ],
    "qr": lambda x: (L.qr(x), L.qr(x[:, :3]), L.qr(x[:3]), L.qr(x[:, :3], mode="r")),
    "eigh": lambda x: squares((L.eigh(positive(x)), L.eigh(x, "U", symmetrize_input=False)[0], L.eigvalsh(x))),
    "svd": lambda x: squares((L.svd(x, False), L.svd(x[:3], False), L.svdvals(x[:, :3]), L.pinv(x[:, :3]))),
    "dot_general": lambda x: (x @ x.T, x.T @ x[0], jnp.einsum("ab,ac->abc", x, x[:, :2]), jnp.vdot(x, x)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_jit_vmap_and_grad(name):
    def loss(x):
        return sum(jnp.sin(y).sum() for y in jax.tree.leaves(FUNCTIONS[name](x)))

    def everything(x):
        return FUNCTIONS[name](x[0]), jax.vmap(FUNCTIONS[name])(x), jax.vmap(jax.grad(loss))(x)

    assert_close(*on_and_off(everything, random(3, 5, 5)))
    assert "jax" not in backend.stats()[name]


def test_forms_that_have_no_gradient():
    def forms(x):
        factors, tau = L.qr(x, mode="raw")
        return L.qr(x, mode="complete"), jax.lax.linalg.householder_product(factors.mT, tau), squares(L.svd(x[:, :3]))

    assert_close(*on_and_off(forms, random(2, 6, 3, dtype=np.float32)), 1e-4)
    assert served() == {"qr", "householder_product", "svd"}


def test_any_contraction():
    rng = np.random.default_rng(1)
    cases = []
    for _ in range(40):
        sizes = dict(zip("abcdefgh", rng.integers(1, 5, 8), strict=True))
        batch, summed, left, right = ("abcdefgh"[i : i + rng.integers(3)] for i in range(0, 8, 2))
        x, y = (list(rng.permutation(list(batch + summed + own))) for own in (left, right))
        numbers = tuple(tuple([side.index(axis) for axis in axes] for side in (x, y)) for axes in (summed, batch))
        cases.append((random(*(sizes[axis] for axis in x)), random(*(sizes[axis] for axis in y)), numbers))
    assert_close(*on_and_off(lambda: [jax.lax.dot_general(*case) for case in cases]))
    assert "jax" not in backend.stats()["dot_general"]


def test_it_serves_only_where_it_gains_and_can_be_turned_off():
    small, large, many = random(3, 3), random(600, 600), random(5000, 4, 4)
    product = jax.jit(lambda x: x @ x)
    product(many)
    backend.enable()
    assert "linalg_backend" in product.lower(many).as_text()
    for declined in small, large, many.astype(complex), many.astype(int), many[:0]:
        assert "linalg_backend" not in product.lower(declined).as_text()
    assert "linalg_backend" not in jax.export.export(product)(many).mlir_module()
    backend.disable()
    assert "linalg_backend" not in product.lower(many).as_text()


def test_matrices_that_fail_give_what_jax_gives():
    x = jnp.stack([jnp.eye(4), jnp.ones((4, 4)), jnp.zeros((4, 4)), jnp.full((4, 4), jnp.nan)])
    found, expected = on_and_off(
        lambda x: (L.cholesky(x), L.det(x), S.lu_factor(x[:3]), L.eigvalsh(x), L.svdvals(x)), x
    )
    assert_close(found, expected)


def test_signs_do_not_depend_on_who_computed_them():
    x = random(3, 6, 4)
    with backend.enabled(always=True):
        ours = L.svd(x, full_matrices=False), L.eigh(positive(x))
        u, s, vt = L.svd(x)
        vectors, values = jax.lax.linalg.eigh(positive(x), subset_by_index=(0, 6))
    assert {"jax"} < set(backend.stats()["svd"])
    assert {"jax"} < set(backend.stats()["eigh"])
    assert_close(ours[0], (u[..., :4], s, vt))
    assert_close((ours[1][0], ours[1][1][..., 2:]), (values, vectors[..., 2:]))  # the other two values are equal


@pytest.mark.parametrize("n", [4, 17, 65])
def test_structured_matrices_are_no_worse(n):
    rng = np.random.default_rng(n)
    a = jnp.asarray([family(n, rng) for family in families.POSITIVE.values() for _ in range(8)], np.float32)

    functions = [
        L.cholesky,
        L.inv,
        jax.grad(lambda x: jnp.log(L.diagonal(L.cholesky(x))).sum()),
        lambda x: L.eigvalsh(x)[:, None],
        lambda x: L.svdvals(x)[:, None],
    ]

    def compute(a):
        """One at a time, since JAX's own batched solvers can deadlock when they share two cores."""
        return [np.asarray(jax.jit(function)(a)) for function in functions]

    values = np.stack([families.singular_values(x) for x in np.asarray(a, float)])[:, None]
    exact = [*compute(a.astype(float))[:3], values[..., ::-1], values]
    with backend.enabled(always=True):
        results = compute(a)
    for found, stock, right in zip(results, compute(a), exact, strict=True):
        assert (np.isfinite(found) | ~np.isfinite(stock)).all()
        assert (found[(stock == 0) & (right == 0)] == 0).all()
        scale = np.minimum(abs(right).max(-1, keepdims=True), abs(right).max(-2, keepdims=True))
        errors = ((abs(x - right) / scale).max((1, 2)).reshape(len(families.POSITIVE), -1) for x in (found, stock))
        ours, theirs = (np.median(x, 1) for x in errors)  # within a family, either one's error varies a hundredfold
        assert not (ours > 10 * np.maximum(theirs, 4 * n * np.finfo(np.float32).eps))[theirs < 0.5].any()


def test_the_modules_functions_under_jit_and_vmap():
    a, b, bias = positive(random(4, 5, 5)), random(3, 5, 2), random(4, 2)
    expected = L.solve(a[:, None], b)
    assert_close(jax.jit(jax.vmap(lb.solve, (0, None)))(a, b), expected)
    assert_close(jax.vmap(lambda y: lb.getrs(*lb.getrf(a), y), out_axes=1)(b), expected)
    assert_close(jax.vmap(lambda x: lb.potrs(lb.potrf(x), b))(a), expected)
    layer = jax.vmap(lambda z: lb.gemm(a[0], b, bias=z, activation="relu"))
    assert_close(jax.jit(layer)(bias), jnp.maximum(a[0] @ b + bias[:, None, None], 0))
    assert_close(jax.jit(lambda x: lb.gemv(x, np.ones(5)))(a), a.sum(-1))
    assert lb.last_route() != "none"
    assert lb.gemm(a.astype(jnp.bfloat16), a.astype(jnp.bfloat16), dtype=jnp.float32).dtype == jnp.float32
    assert lb.gemm(a[:0], a[:0]).shape == (0, 5, 5)


def test_bad_calls_raise_as_they_are_traced():
    a = random(3, 3)
    for kind, words, call in [
        (ValueError, "a has shape.*square", lambda x: lb.inverse(x[:2])),
        (TypeError, "b has dtype f32", lambda x: lb.gemm(x, x.astype(np.float32))),
        (TypeError, "a cannot be used.*complex", lambda x: lb.det(x.astype(complex))),
        (TypeError, "b is a <class 'NoneType'>", lambda x: lb.solve(x, None)),
        (TypeError, "alpha is .*expected a number", lambda x: lb.gemm(x, x, alpha=x[0, 0])),
        (ValueError, "info is given", lambda x: lb.potrf(x, info=np.empty((), np.int32))),
        (ValueError, "cannot be differentiated", jax.grad(lb.det)),
    ]:
        with pytest.raises(kind, match=words):
            jax.jit(call)(a)


ON_TWO_DEVICES = """
import jax, numpy as np, linalg_backend as lb, linalg_backend.jax as backend
from jax.sharding import NamedSharding, PartitionSpec as P
mesh = jax.make_mesh((2,), ("x",), (jax.sharding.AxisType.Auto,))
x = np.random.default_rng(0).standard_normal((8, 5, 5), np.float32)
a, b = x @ x.mT + np.eye(5, dtype=np.float32), x[0]
sharded = jax.device_put(a, NamedSharding(mesh, P("x")))
solve = lambda a, b: jax.numpy.linalg.solve(a, b) @ b
over_mesh = lambda f: jax.shard_map(f, mesh=mesh, in_specs=(P("x"), P()), out_specs=P("x"))
slope = lambda f: jax.grad(lambda b: f(sharded, b).sum())(b)
stock_slope = slope(solve)
backend.enable(always=True)
explicit = lambda a, b: lb.gemm(lb.solve(a, b), b)
for f, is_served in (solve, False), (over_mesh(solve), True), (over_mesh(explicit), True):
    np.testing.assert_allclose(jax.jit(f)(sharded, b), np.linalg.solve(a, b) @ b, atol=1e-4)
    program = jax.jit(f).lower(sharded, b).compile().as_text()
    assert ("linalg_backend" in program) == is_served and "all-gather" not in program
np.testing.assert_allclose(slope(jax.jit(over_mesh(solve))), stock_slope, atol=1e-3)
np.testing.assert_allclose(lb.solve(sharded, b), np.linalg.solve(a, b), atol=1e-4)
"""


def test_shard_map_is_served_and_automatic_partitions_stay_with_jax():
    two_cpus = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", ON_TWO_DEVICES], env=os.environ | two_cpus, check=True)


def test_the_gpus_handler_uses_xlas_device_stream_and_memory(tmp_path):
    root, package = Path(__file__).parents[2], Path(lb.__file__).parent
    sources = [
        Path(__file__).with_name("xla_abi.cpp"),
        *(root / f"bindings/python/{x}.c" for x in ("request", "xla_handler")),
    ]
    headers = [f"-I{folder}" for folder in (jax.ffi.include_dir(), root / "include", root / "bindings/python")]
    library = [package / "liblinalg.so.0", f"-Wl,-rpath,{package}", "-lstdc++"]
    subprocess.run(["cc", *headers, *sources, *library, "-o", tmp_path / "xla"], check=True)
    assert subprocess.check_output([tmp_path / "xla"], text=True).splitlines() == [
        "gpu 3, scratch per call 1",
        "stream at 7",
        "potrf of bf16 at 64 on gpu 3",
        "allocate 100 256",
        "free 100 at 512",
        "allocate 2000 256",
        "destroy error 1",
        "no memory 1",
    ]
