"""The MXNet plugin's entry points, called as MXNet would call them. No CUDA wheel of MXNet runs on Hopper."""

import ctypes as c

import linalg_backend
import pytest

torch = pytest.importorskip("torch")
plugin = c.CDLL(linalg_backend.MXNET_PLUGIN)


def array(kind, items):
    return (kind * len(items))(*items)


def describe(tensors):
    dtypes = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.int32: 4}
    return (
        array(c.POINTER(c.c_int64), [array(c.c_int64, x.shape) for x in tensors]),
        array(c.c_int, [x.ndim for x in tensors]),
        array(c.c_void_p, [x.data_ptr() for x in tensors]),
        array(c.c_int, [dtypes[x.dtype] for x in tensors]),
        None,
        array(c.c_char_p, [b"gpu" if x.is_cuda else b"cpu" for x in tensors]),
        array(c.c_int, [x.device.index or 0 for x in tensors]),
        len(tensors),
    )


def registered():
    for index in range(plugin._opRegSize()):
        name, devices, functions = c.c_char_p(), c.POINTER(c.c_char_p)(), c.POINTER(c.c_void_p)()
        others = [c.byref(c.c_void_p()) for _ in range(12)]
        plugin._opRegGet(index, c.byref(name), others[0], c.byref(devices), c.byref(functions), *others)
        assert devices[:2] == [b"cpu", b"gpu"]
        yield name.value.decode(), c.c_void_p(functions[1])


def compute(name, inputs, shapes, **attributes):
    outputs = [shape if torch.is_tensor(shape) else inputs[0].new_empty(shape) for shape in shapes]
    texts = [array(c.c_char_p, [str(x).encode() for x in part]) for part in (attributes, attributes.values())]
    memory = c.create_string_buffer(1024)
    allocate = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_int)(lambda *_: c.addressof(memory))
    stream = c.c_void_p(torch.cuda.current_stream().cuda_stream if inputs[0].is_cuda else None)
    resources = (allocate, None, None, None, stream, None, None)
    dense = (array(c.c_int, [0] * 4), *[None] * 11)
    function = dict(registered())[name]
    assert plugin._opCallFCompute(
        function, *texts, len(attributes), *describe(inputs), *describe(outputs), *resources, *dense
    )
    return outputs


def test_every_operator(device):
    a = torch.randn(3, 5, 5, dtype=torch.float64, device=device)
    positive = a @ a.mT + torch.eye(5, device=device)
    factor = torch.linalg.cholesky(positive).contiguous()
    square, pivots = [a.shape], a.new_empty((3, 5), dtype=torch.int32)
    q, r = torch.linalg.qr(a.mT)
    found_and_expected = [
        (compute("_linalg_gemm", [a, a, a], square, beta=2, transpose_b=True), [a @ a.mT + 2 * a]),
        (compute("_linalg_gemm2", [a, a], square, alpha=0.5), [a @ a / 2]),
        (compute("_linalg_batch_dot", [a, a], square, transpose_a=True), [a.mT @ a]),
        (compute("FullyConnected", [a, a[0], a[0, 0]], square, flatten=False), [a @ a[0].T + a[0, 0]]),
        (compute("_linalg_syrk", [a], square), [a @ a.mT]),
        (compute("_linalg_trmm", [factor, a], square, rightside=True), [a @ factor]),
        (compute("_linalg_trsm", [factor, a], square), [factor.inverse() @ a]),
        (compute("_linalg_potrf", [positive], square), [factor]),
        (compute("_linalg_potri", [factor], square), [positive.inverse()]),
        (compute("_linalg_inverse", [a], square), [a.inverse()]),
        (compute("_linalg_gelqf", [a], square * 2), [q.mT, r.mT]),
        (compute("_linalg_syevd", [positive], [a.shape, (3, 5)])[1:], [torch.linalg.eigvalsh(positive)]),
        (compute("_linalg_det", [a], [(3,), a.shape, pivots])[::2], [a.det(), torch.linalg.lu_factor(a.mT).pivots]),
        (compute("_linalg_slogdet", [a], [(3,), (3,), a.shape, pivots])[:2], list(a.slogdet())),
    ]
    assert len(found_and_expected) == plugin._opRegSize()
    torch.testing.assert_close(*zip(*found_and_expected, strict=True))
