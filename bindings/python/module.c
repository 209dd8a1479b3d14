/* linalg_backend._core: the library's two general calls, on borrowed arrays and without the GIL. _core.pyi has their
   arguments. */
#include "borrow.h"

static _Thread_local const char *last_route = "none";

typedef struct {
    loans held;
    int fresh; /* the outputs belong to a library whose arrays are immutable, and which has no stream to follow */
    linalg_call call;
    const linalg_tensor *c;
    const linalg_gemm_options *options; /* NULL for a solver */
} job;

static linalg_status run_on(linalg_context *ctx, const job *j) {
    const linalg_status status = j->options ? linalg_gemm_ex(ctx, j->call.a, j->call.b, j->c, j->call.out, j->options)
                                            : linalg_run(ctx, &j->call);
    last_route = linalg_context_last_route(ctx);
    return status == LINALG_OK && j->fresh ? linalg_context_wait(ctx) : status;
}

static PyObject *finish(job *j, bool borrowed) {
    void *stream = borrowed && j->held.stream != Py_None ? PyLong_AsVoidPtr(j->held.stream) : NULL;
    const linalg_device device = j->held.views[0].device;
    linalg_status status = LINALG_OK;
    if (borrowed && !PyErr_Occurred()) {
        PyThreadState *thread = PyEval_SaveThread();
        linalg_context *ctx = NULL;
        status = linalg_thread_context(device, NULL, &ctx);
        if (status == LINALG_OK)
            status = linalg_context_set_stream(ctx, stream);
        if (status == LINALG_OK)
            status = run_on(ctx, j);
        PyEval_RestoreThread(thread);
    }
    PyObject *result = PyErr_Occurred() ? NULL : none_or_raise(status);
    give_back(&j->held);
    return result;
}

/* A pair of a scale and a zero point, each of which is a number or an array. */
static bool read_quantization(loans *held, PyObject *pair, linalg_quantization *q) {
    PyObject *scale = NULL;
    PyObject *zero_point = NULL;
    if (pair == Py_None || !PyArg_ParseTuple(pair, "OO", &scale, &zero_point))
        return pair == Py_None;
    return (PyObject_HasAttrString(scale, "__dlpack__") ? borrow(held, scale, "a scale", TO_READ, &q->scales)
                                                        : PyArg_Parse(scale, "f", &q->scale)) &&
           (PyObject_HasAttrString(zero_point, "__dlpack__")
                ? borrow(held, zero_point, "a zero point", TO_READ, &q->zero_points)
                : PyArg_Parse(zero_point, "i", &q->zero_point));
}

static PyObject *gemm(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *arrays[5];
    PyObject *pairs[3];
    double scalars[2];
    int settings[5];
    linalg_gemm_options options = {sizeof options, &scalars[0], &scalars[1]};
    job j = {.options = &options};
    if (!PyArg_ParseTuple(arguments, "OpOOOOOddpppiizOOO", &j.held.stream, &j.fresh, &arrays[0], &arrays[1], &arrays[2],
                          &arrays[3], &arrays[4], &scalars[0], &scalars[1], &settings[0], &settings[1], &settings[2],
                          &settings[3], &settings[4], &options.route, &pairs[0], &pairs[1], &pairs[2]))
        return NULL;
    options.transpose_a = settings[0];
    options.transpose_b = settings[1];
    options.batch_invariant = settings[2];
    options.precision = (linalg_precision)settings[3];
    options.activation = (linalg_activation)settings[4];
    loans *held = &j.held;
    return finish(&j, borrow(held, arrays[0], "a", TO_READ, &j.call.a) &&
                          borrow(held, arrays[1], "b", TO_READ, &j.call.b) &&
                          borrow(held, arrays[2], "c", TO_READ, &j.c) &&
                          borrow(held, arrays[3], "out", j.fresh ? TO_READ : TO_WRITE, &j.call.out) &&
                          borrow(held, arrays[4], "bias", TO_READ, &options.bias) &&
                          read_quantization(held, pairs[0], &options.a_quantization) &&
                          read_quantization(held, pairs[1], &options.b_quantization) &&
                          read_quantization(held, pairs[2], &options.d_quantization));
}

static PyObject *run(PyObject *module, PyObject *arguments) {
    (void)module;
    static const char *const names[] = {"a", "b", "out", "out", "out", "pivots", "info"};
    enum { ARRAYS = sizeof names / sizeof *names };
    PyObject *arrays[ARRAYS];
    double scalars[2];
    int settings[5];
    job j = {.call = {sizeof j.call, .alpha = &scalars[0], .beta = &scalars[1]}};
    linalg_call *call = &j.call;
    if (!PyArg_ParseTuple(arguments, "OpiOOOOOOOddppppz", &j.held.stream, &j.fresh, &settings[4], &arrays[0],
                          &arrays[1], &arrays[2], &arrays[3], &arrays[4], &arrays[5], &arrays[6], &scalars[0],
                          &scalars[1], &settings[0], &settings[1], &settings[2], &settings[3], &call->route))
        return NULL;
    call->op = (linalg_operator)settings[4];
    call->triangle = (linalg_triangle){settings[0], settings[1], settings[2], settings[3]};
    const linalg_tensor **views[ARRAYS] = {&call->a,      &call->b,      &call->out, &call->second,
                                           &call->values, &call->pivots, &call->info};
    bool borrowed = true;
    for (int i = 0; borrowed && i < ARRAYS; i++) {
        const bool written = i >= 2 && (views[i] != &call->pivots || call->op == LINALG_GETRF);
        borrowed = borrow(&j.held, arrays[i], names[i], written && !j.fresh ? TO_WRITE : TO_READ, views[i]);
    }
    return finish(&j, borrowed);
}

static PyObject *get_last_route(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    return PyUnicode_FromString(last_route);
}

static PyObject *get_version(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    return PyUnicode_FromString(linalg_version());
}

PyMODINIT_FUNC PyInit__core(void); // NOLINT(readability-identifier-naming,bugprone-reserved-identifier)

PyMODINIT_FUNC PyInit__core(void) {
    static PyMethodDef methods[] = {
        {"gemm", gemm, METH_VARARGS, NULL},
        {"run", run, METH_VARARGS, NULL},
        {"last_route", get_last_route, METH_NOARGS, "The route that served this thread's latest call."},
        {"version", get_version, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};
    return PyModuleDef_Init(&definition);
}
