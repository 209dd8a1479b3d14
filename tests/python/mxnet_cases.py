"""Computes every case in a process of its own, with or without the plugin, and saves the results."""

import pickle
import sys
from functools import partial

import mxnet as mx
import numpy as np

# MXNet's own gradients of these are wrong under grad_req="add", with or without the plugin.
CANNOT_ADD = {"gemm", "gemm2", "trmm", "trsm", "inverse", "gelqf", "syevd"}


def general(random, *shape):
    return random.standard_normal(shape)


def positive(random, *shape):
    x = general(random, *shape)
    return x @ x.swapaxes(-1, -2) + shape[-1] * np.eye(shape[-1])


def lower(random, *shape):
    return np.linalg.cholesky(positive(random, *shape))


def upper(random, *shape):
    return lower(random, *shape).swapaxes(-1, -2)


def operator_cases():
    for batch in [(), (3,), (2, 40)]:
        for a in (False, True):
            for b in (False, True):
                inputs = [(general, *batch, *((5, 4) if a else (4, 5))), (general, *batch, *((6, 5) if b else (5, 6)))]
                settings = {"transpose_a": a, "transpose_b": b}
                yield "linalg.gemm2", inputs, {**settings, "alpha": 0.5}
                yield "linalg.gemm", [*inputs, (general, *batch, 4, 6)], {**settings, "beta": -2}
                if len(batch) == 1:
                    yield "batch_dot", inputs, settings
                for name in ("linalg.trmm", "linalg.trsm"):
                    for triangle in (lower, upper):
                        sides = (general, *batch, *((3, 5) if b else (5, 3)))
                        settings = {"transpose": a, "rightside": b, "lower": triangle is lower, "alpha": 1.5}
                        yield name, [(triangle, *batch, 5, 5), sides], settings
            yield "linalg.syrk", [(general, *batch, 4, 7)], {"transpose": a, "alpha": 2}
        for n in (1, 4, 33):
            yield "linalg.potrf", [(positive, *batch, n, n)], {}
            yield "linalg.potrf", [(positive, *batch, n, n)], {"lower": False}
            yield "linalg.potri", [(lower, *batch, n, n)], {}
            yield "linalg.gelqf", [(general, *batch, n, n + 2)], {}
            yield "linalg.syevd", [(positive, *batch, n, n)], {}
            for name in ("linalg.inverse", "linalg.det", "linalg.slogdet"):
                yield name, [(general, *batch, n, n)], {}
    for axis in (0, 1, -3):
        yield "linalg.gemm2", [(general, 3, 3, 2, 4), (general, 3, 3, 2, 4)], {"axis": axis, "transpose_b": True}
    yield "linalg.gemm", [(general, 3, 2, 4), (general, 4, 2, 5), (general, 3, 2, 5)], {"axis": 0}
    data, bias = (general, 6, 3, 4), (general, 5)
    yield "FullyConnected", [data, (general, 5, 12), bias], {"num_hidden": 5}
    yield "FullyConnected", [data, (general, 5, 4), bias], {"num_hidden": 5, "flatten": False}
    yield "FullyConnected", [data, (general, 5, 12)], {"num_hidden": 5, "no_bias": True}


class Operator(mx.gluon.HybridBlock):
    def __init__(self, name, settings):
        super().__init__()
        if name == "batch_dot" and hasattr(mx.nd.linalg, name):
            name = "linalg.batch_dot"
        self.path, self.settings = name.split("."), settings

    def hybrid_forward(self, namespace, *inputs):
        for part in self.path:
            namespace = getattr(namespace, part)
        return namespace(*inputs, **self.settings)


def outputs_and_gradients(name, makers, settings, dtype, hybridize, request):
    random = np.random.default_rng(len(name))
    inputs = [mx.nd.array(make(random, *shape), dtype=dtype) for make, *shape in makers]
    block = Operator(name, settings)
    block.hybridize(hybridize)
    for x in inputs:
        x.attach_grad(request)
    for _ in range(2):
        with mx.autograd.record():
            outputs = block(*inputs)
        outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        mx.autograd.backward(outputs, [mx.nd.array(general(random, *y.shape), dtype=dtype) for y in outputs])
    return [x.asnumpy() for x in outputs + [x.grad for x in inputs]]


def gluon_losses(hybridize):
    mx.random.seed(1)
    random = np.random.default_rng(1)
    x = mx.nd.array(general(random, 64, 10))
    y = mx.nd.dot(x, mx.nd.array(general(random, 10, 3))).tanh()
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Dense(32, activation="tanh"), mx.gluon.nn.Dense(3, use_bias=False))
    net.initialize(mx.init.Xavier())
    net.hybridize(hybridize)
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.3})
    losses = []
    for _ in range(40):
        with mx.autograd.record():
            loss = (net(x) - y).square().mean()
        loss.backward()
        trainer.step(1)
        losses.append(loss.asscalar())
    return [np.array(losses)]


def symbol_with_inferred_weights():
    symbol = mx.sym.FullyConnected(data=mx.sym.var("data"), num_hidden=3, name="layer")
    executor = mx.sym.load_json(symbol.tojson()).simple_bind(mx.cpu(), data=(2, 5))
    for x in executor.arg_arrays:
        x[:] = mx.nd.arange(x.size).reshape(x.shape)
    return [executor.forward()[0].asnumpy()]


def unusual_calls():
    a = mx.nd.arange(1, 7).reshape(2, 3)
    square = mx.nd.array([[4, 1], [1, 3]])
    return [
        x.asnumpy()
        for x in (
            mx.nd.linalg.gemm2(A=a, B=a, transpose_b=1),
            mx.nd.linalg_gemm2(a, a, True, False),
            mx.nd.FullyConnected(a, a, None, no_bias=True, num_hidden=2),
            mx.nd.FullyConnected(a.tostype("csr"), a, no_bias=True, num_hidden=2),
            mx.nd.FullyConnected(a, a.tostype("row_sparse"), no_bias=True, num_hidden=2),
            mx.nd.linalg.potrf(square, out=square),
        )
    ]


def all_cases():
    cases = {"symbol": symbol_with_inferred_weights, "unusual calls": unusual_calls}
    for hybridize in (False, True):
        cases[f"gluon {hybridize}"] = partial(gluon_losses, hybridize)
        for name, makers, settings in operator_cases():
            for dtype, request in [("float64", "write"), ("float64", "add"), ("float32", "write")]:
                if request == "add" and name.removeprefix("linalg.") in CANNOT_ADD:
                    continue
                shapes = [(make.__name__, *shape) for make, *shape in makers]
                key = f"{name} {dtype} {shapes} {settings} hybridize={hybridize} {request}"
                cases[key] = partial(outputs_and_gradients, name, makers, settings, dtype, hybridize, request)
    return cases


if __name__ == "__main__":
    for plugin in sys.argv[2:]:
        mx.library.load(plugin, verbose=False)
    with open(sys.argv[1], "wb") as file:
        pickle.dump({key: compute() for key, compute in all_cases().items()}, file)
