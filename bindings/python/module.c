/* linalg_backend._core: linalg_run on borrowed arrays, and without the GIL. _core.pyi has its
   arguments. */
#include "borrow.h"

static _Thread_local const char *last_route = "none";

typedef struct {
    loans held;
    int fresh; /* the outputs belong to a library whose arrays are immutable, and which has no stream to follow */
    linalg_call call;
    linalg_gemm_options options;
} job;

static linalg_status run_on(linalg_context *ctx, const job *j) {
    const linalg_status status = linalg_run(ctx, &j->call);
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

typedef struct {
    const char *name;
    int value;
} choice;

static bool choose(const char *what, const char *name, const choice *choices, const char *expected, int *value) {
    while (choices->name && strcmp(choices->name, name) != 0)
        choices++;
    *value = choices->value;
    if (!choices->name)
        PyErr_Format(PyExc_ValueError, "%s is '%s'; expected %s", what, name, expected);
    return choices->name != NULL;
}

static bool read_gemm_options(job *j, PyObject *given) {
    static const choice precisions[] = {{"default", LINALG_PRECISION_DEFAULT},
                                        {"strict", LINALG_PRECISION_STRICT},
                                        {"tf32", LINALG_PRECISION_TF32},
                                        {0}};
    static const choice activations[] = {
        {"relu", LINALG_RELU}, {"gelu", LINALG_GELU}, {"gelu-tanh", LINALG_GELU_TANH}, {"silu", LINALG_SILU}, {0}};
    PyObject *bias = NULL;
    PyObject *pairs[3];
    const char *names[2];
    int flags[3];
    int precision = 0;
    int activation = LINALG_NO_ACTIVATION;
    if (!PyArg_ParseTuple(given, "OpppszOOO", &bias, &flags[0], &flags[1], &flags[2], &names[0], &names[1], &pairs[0],
                          &pairs[1], &pairs[2]) ||
        !choose("precision", names[0], precisions, "'default', 'strict' or 'tf32'", &precision) ||
        (names[1] &&
         !choose("activation", names[1], activations, "None, 'relu', 'gelu', 'gelu-tanh' or 'silu'", &activation)))
        return false;
    linalg_gemm_options *options = &j->options;
    *options = (linalg_gemm_options){sizeof *options,
                                     .transpose_a = flags[0],
                                     .transpose_b = flags[1],
                                     .precision = (linalg_precision)precision,
                                     .activation = (linalg_activation)activation,
                                     .batch_invariant = flags[2]};
    j->call.options = options;
    return borrow(&j->held, bias, "bias", TO_READ, &options->bias) &&
           read_quantization(&j->held, pairs[0], &options->a_quantization) &&
           read_quantization(&j->held, pairs[1], &options->b_quantization) &&
           read_quantization(&j->held, pairs[2], &options->d_quantization);
}

static PyObject *make_output(const linalg_call *call, linalg_output which, PyObject *make) {
    linalg_tensor wanted;
    const linalg_status status = linalg_output_shape(call, which, &wanted);
    PyObject *shape = status == LINALG_OK ? PyTuple_New(wanted.ndim) : none_or_raise(status);
    for (int axis = 0; shape && axis < wanted.ndim; axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromLongLong(wanted.shape[axis]));
    return shape ? PyObject_CallFunction(make, "Ni", shape, wanted.dtype == LINALG_I32) : NULL;
}

/* An Ellipsis among the outputs is replaced by what `make` returns. */
static bool borrow_outputs(job *j, PyObject *outputs, PyObject *make) {
    const struct {
        const char *key;
        linalg_output which;
        const linalg_tensor **view;
    } slots[] = {{"out", LINALG_OUT, &j->call.out},          {"second", LINALG_SECOND, &j->call.second},
                 {"values", LINALG_VALUES, &j->call.values}, {"pivots", LINALG_PIVOTS, &j->call.pivots},
                 {"info", LINALG_INFO, &j->call.info},       {"rank", LINALG_RANK, &j->call.rank}};
    PyObject *key = NULL;
    PyObject *array = NULL;
    for (Py_ssize_t place = 0; PyDict_Next(outputs, &place, &key, &array);) {
        size_t i = 0;
        while (i + 1 < sizeof slots / sizeof *slots && PyUnicode_CompareWithASCIIString(key, slots[i].key) != 0)
            i++;
        if (array == Py_Ellipsis) {
            array = make_output(&j->call, slots[i].which, make);
            const bool is_kept = array && PyDict_SetItem(outputs, key, array) == 0;
            Py_XDECREF(array);
            if (!is_kept)
                return false;
        }
        if (!borrow(&j->held, array, slots[i].key, j->fresh ? TO_READ : TO_WRITE, slots[i].view))
            return false;
    }
    return true;
}

static bool borrow_required(job *j, PyObject *array, const char *name, const linalg_tensor **view) {
    if (array == Py_None)
        PyErr_Format(PyExc_TypeError, "%s is a %R; expected an array that has __dlpack__", name, Py_TYPE(array));
    return array != Py_None && (array == Py_Ellipsis || borrow(&j->held, array, name, TO_READ, view));
}

static PyObject *run(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name = NULL;
    PyObject *inputs[5];
    PyObject *outputs = NULL;
    PyObject *make = NULL;
    PyObject *options = NULL;
    double scalars[3];
    int flags[4];
    job j = {.call = {sizeof j.call, .alpha = &scalars[0], .beta = &scalars[1], .rcond = &scalars[2]}};
    linalg_call *call = &j.call;
    if (!PyArg_ParseTuple(arguments, "OpsOOOOOO!Oddd(pppp)zO", &j.held.stream, &j.fresh, &name, &inputs[0], &inputs[1],
                          &inputs[2], &inputs[3], &inputs[4], &PyDict_Type, &outputs, &make, &scalars[0], &scalars[1],
                          &scalars[2], &flags[0], &flags[1], &flags[2], &flags[3], &call->route, &options))
        return NULL;
    const linalg_status status = linalg_operator_named(name, &call->op);
    if (status != LINALG_OK)
        return none_or_raise(status);
    call->triangle = (linalg_triangle){flags[0], flags[1], flags[2], flags[3]};
    return finish(&j, borrow_required(&j, inputs[0], "a", &call->a) && borrow_required(&j, inputs[1], "b", &call->b) &&
                          borrow(&j.held, inputs[2], "c", TO_READ, &call->c) &&
                          borrow_required(&j, inputs[3], "pivots", &call->pivots) &&
                          borrow_required(&j, inputs[4], "tau", &call->values) &&
                          (options == Py_None || read_gemm_options(&j, options)) && borrow_outputs(&j, outputs, make));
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
        {"run", run, METH_VARARGS, NULL},
        {"last_route", get_last_route, METH_NOARGS, "The route that served this thread's latest call."},
        {"version", get_version, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};
    return PyModuleDef_Init(&definition);
}
