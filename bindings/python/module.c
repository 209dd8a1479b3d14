/* linalg_backend._core: runs or plans a call on Python's arrays. _core.pyi has the functions' arguments. */
#include "borrow.h"
#include "errors.h"
#include "settings.h"
#include "xla_handler.h"

static const char packed_name[] = "linalg_packed";
static const char *const dtype_names[] = {
    [LINALG_F16] = "float16", [LINALG_BF16] = "bfloat16", [LINALG_F32] = "float32", [LINALG_F64] = "float64",
    [LINALG_I8] = "int8",     [LINALG_U8] = "uint8",      [LINALG_I32] = "int32"};

static _Thread_local char last_route[ROUTE_NAME_SIZE] = "none";

typedef struct {
    request r;
    loans held;
    const linalg_device *planned_for; /* if set, each array is only a shape and a dtype's name */
} job;

typedef struct {
    linalg_packed *packed;
    linalg_device device;
    void *stream;
    PyObject *stream_owner;
} packed_matrix;

static void note_route(const char *name) {
    strncpy(last_route, name, sizeof last_route - 1);
}

static void *stream_of(const loans *held) {
    return held->stream != Py_None ? PyLong_AsVoidPtr(held->stream) : NULL;
}

static linalg_status context_on(linalg_device device, void *stream, linalg_context **ctx) {
    const linalg_status status = linalg_thread_context(device, NULL, ctx);
    return status == LINALG_OK ? linalg_context_set_stream(*ctx, stream) : status;
}

static int read_device(PyObject *pair, void *device) {
    int is_gpu = 0;
    int index = 0;
    const int is_read = PyArg_Parse(pair, "(pi)", &is_gpu, &index);
    *(linalg_device *)device = (linalg_device){is_gpu ? LINALG_CUDA : LINALG_CPU, index};
    return is_read;
}

static bool read_description(PyObject *description, const char *name, linalg_device device, linalg_tensor *view) {
    const size_t dtypes = sizeof dtype_names / sizeof *dtype_names;
    PyObject *sizes = NULL;
    const char *dtype_name = NULL;
    if (!PyArg_ParseTuple(description, "O!s", &PyTuple_Type, &sizes, &dtype_name))
        return false;
    size_t dtype = 0;
    while (dtype < dtypes && strcmp(dtype_names[dtype], dtype_name) != 0)
        dtype++;
    const int ndim = (int)PyTuple_Size(sizes);
    if (dtype == dtypes || ndim > LINALG_MAX_DIMS) {
        PyErr_Format(PyExc_TypeError,
                     "%s cannot be used: it is %s with ndim %d; expected float16, bfloat16, float32, float64, int8, "
                     "uint8 or int32, and at most %d axes",
                     name, dtype_name, ndim, LINALG_MAX_DIMS);
        return false;
    }
    int64_t shape[LINALG_MAX_DIMS];
    for (int axis = 0; axis < ndim && !PyErr_Occurred(); axis++)
        shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(sizes, axis));
    if (PyErr_Occurred())
        return false;
    *view = linalg_dense(NULL, device, (linalg_dtype)dtype, ndim, shape);
    return true;
}

static PyObject *make_output(const linalg_call *call, linalg_output which, PyObject *like, PyObject *make,
                             PyObject *dtype) {
    linalg_tensor wanted;
    PyObject *shape = succeeded(linalg_output_shape(call, which, &wanted)) ? PyTuple_New(wanted.ndim) : NULL;
    if (!shape)
        return NULL;
    for (int axis = 0; axis < wanted.ndim; axis++)
        PyTuple_SetItem(shape, axis, PyLong_FromLongLong(wanted.shape[axis]));
    static PyObject *names[sizeof dtype_names / sizeof *dtype_names];
    if (!names[wanted.dtype])
        names[wanted.dtype] = PyUnicode_InternFromString(dtype_names[wanted.dtype]);
    PyObject *made =
        PyObject_CallFunctionObjArgs(make, like, shape, dtype != Py_None ? dtype : names[wanted.dtype], NULL);
    Py_DECREF(shape);
    return made;
}

static int slot_named(const job *j, PyObject *name) {
    int slot = 0;
    while (array_slots[slot].name && PyUnicode_CompareWithASCIIString(name, array_slots[slot].name) != 0)
        slot++;
    if (array_slots[slot].name && j->r.settings.array_count < MOST_ARRAYS)
        return slot;
    PyErr_Format(PyExc_KeyError, "there is no place for %R", name);
    return -1;
}

static bool take_array(job *j, int slot, PyObject *array, purpose use) {
    const char *name = array_slots[slot].name;
    if (PyCapsule_IsValid(array, packed_name) && array_slots[slot].offset == offsetof(request, call.b)) {
        j->r.options.packed_b = ((const packed_matrix *)PyCapsule_GetPointer(array, packed_name))->packed;
        return true;
    }
    linalg_tensor *view = add_array(&j->r, slot);
    return j->planned_for ? read_description(array, name, *j->planned_for, view)
                          : borrow(&j->held, array, name, use, view);
}

/* An Ellipsis among the outputs is replaced by what `make` returns. */
static bool read_call(job *j, PyObject *settings, PyObject *inputs, PyObject *outputs, PyObject *make,
                      PyObject *dtype) {
    PyObject *name = NULL;
    PyObject *array = NULL;
    PyObject *first = NULL;
    if (!read_settings(settings, &j->r.settings))
        return false;
    begin_request(&j->r);
    for (Py_ssize_t place = 0; PyDict_Next(inputs, &place, &name, &array);) {
        const int slot = slot_named(j, name);
        if (slot < 0 || !take_array(j, slot, array, TO_READ))
            return false;
        first = first ? first : array;
    }
    for (Py_ssize_t place = 0; PyDict_Next(outputs, &place, &name, &array);) {
        const int slot = slot_named(j, name);
        if (slot >= 0 && array == Py_Ellipsis) {
            array = make_output(&j->r.call, array_slots[slot].output, first, make, dtype);
            const bool is_kept = array && PyDict_SetItem(outputs, name, array) == 0;
            Py_XDECREF(array);
            if (!is_kept)
                return false;
        }
        if (slot < 0 || !take_array(j, slot, array, TO_WRITE))
            return false;
    }
    return true;
}

static bool run_without_the_gil(const job *j) {
    void *stream = stream_of(&j->held);
    if (PyErr_Occurred())
        return false;
    PyThreadState *thread = PyEval_SaveThread();
    linalg_context *ctx = NULL;
    linalg_status status = context_on(j->r.views[0].device, stream, &ctx);
    if (status == LINALG_OK) {
        status = linalg_run(ctx, &j->r.call);
        note_route(linalg_context_last_route(ctx));
    }
    PyEval_RestoreThread(thread);
    return succeeded(status);
}

static PyObject *run(PyObject *module, PyObject *const *given, Py_ssize_t count) {
    (void)module;
    if (count != 6 || !PyTuple_Check(given[1]) || !PyDict_Check(given[2]) || !PyDict_Check(given[3]))
        return PyErr_Format(PyExc_TypeError, "expected a stream, settings, inputs, outputs, make and dtype");
    job j;
    j.held = (loans){given[0]};
    j.planned_for = NULL;
    const bool is_done = read_call(&j, given[1], given[2], given[3], given[4], given[5]) && run_without_the_gil(&j);
    give_back(&j.held);
    return is_done ? Py_NewRef(Py_None) : NULL;
}

static PyObject *plan(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *given[5];
    linalg_device device;
    job j = {.planned_for = &device};
    linalg_context *ctx = NULL;
    linalg_route route;
    if (!PyArg_ParseTuple(arguments, "O&O!O!O!OO", read_device, &device, &PyTuple_Type, &given[0], &PyDict_Type,
                          &given[1], &PyDict_Type, &given[2], &given[3], &given[4]) ||
        !read_call(&j, given[0], given[1], given[2], given[3], given[4]) || !succeeded(xla_context(device, &ctx)) ||
        !succeeded(linalg_call_route(ctx, &j.r.call, &route)))
        return NULL;
    return Py_BuildValue("sNy#", route.name, PyBool_FromLong(route.kind == LINALG_ROUTE_SPECIALIZED), &j.r.settings,
                         (Py_ssize_t)sizeof j.r.settings);
}

static void destroy_packed(PyObject *capsule) {
    packed_matrix *p = PyCapsule_GetPointer(capsule, packed_name);
    linalg_context *ctx = NULL;
    context_on(p->device, p->stream, &ctx);
    linalg_packed_destroy(ctx, p->packed);
    Py_DECREF(p->stream_owner);
    PyMem_Free(p);
}

static PyObject *pack(PyObject *module, PyObject *arguments) {
    (void)module;
    loans held = {0};
    PyObject *array = NULL;
    PyObject *stream_owner = NULL;
    int transpose = 0;
    linalg_tensor b;
    linalg_context *ctx = NULL;
    if (!PyArg_ParseTuple(arguments, "OOOp", &held.stream, &stream_owner, &array, &transpose))
        return NULL;
    packed_matrix *p = PyMem_Calloc(1, sizeof *p);
    PyObject *capsule = NULL;
    if (p && borrow(&held, array, "b", TO_READ, &b)) {
        *p = (packed_matrix){NULL, b.device, stream_of(&held), stream_owner};
        if (succeeded(context_on(b.device, p->stream, &ctx)) && succeeded(linalg_pack(ctx, &b, transpose, &p->packed)))
            capsule = PyCapsule_New(p, packed_name, destroy_packed);
    }
    give_back(&held);
    if (capsule) {
        Py_INCREF(stream_owner);
        return capsule;
    }
    linalg_packed_destroy(ctx, p ? p->packed : NULL);
    PyMem_Free(p);
    return PyErr_Occurred() ? NULL : PyErr_NoMemory();
}

static PyObject *load_tuning(PyObject *module, PyObject *arguments) {
    (void)module;
    linalg_device device;
    const char *path = NULL;
    const bool is_loaded = PyArg_ParseTuple(arguments, "O&y", read_device, &device, &path) &&
                           succeeded(linalg_thread_contexts_load_tuning(device, path));
    return is_loaded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *get_xla_handler(PyObject *module, PyObject *is_gpu) {
    (void)module;
    xla_handler *handler = is_gpu == Py_True ? xla_run_on_gpu : xla_run_on_cpu;
    void *address = NULL;
    memcpy(&address, (const void *)&handler, sizeof address);
    return PyCapsule_New(address, NULL, NULL);
}

static PyObject *get_last_route(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    return PyUnicode_FromString(last_route);
}

static PyObject *set_last_route(PyObject *module, PyObject *name) {
    (void)module;
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (text)
        note_route(text);
    return text ? Py_NewRef(Py_None) : NULL;
}

static PyObject *get_version(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    return PyUnicode_FromString(linalg_version());
}

PyMODINIT_FUNC PyInit__core(void); // NOLINT(readability-identifier-naming,bugprone-reserved-identifier)

PyMODINIT_FUNC PyInit__core(void) {
    static PyMethodDef methods[] = {
        {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
        {"plan", plan, METH_VARARGS, NULL},
        {"pack", pack, METH_VARARGS, NULL},
        {"load_tuning", load_tuning, METH_VARARGS, NULL},
        {"xla_handler", get_xla_handler, METH_O, NULL},
        {"last_route", get_last_route, METH_NOARGS, "The route that served this thread's latest call."},
        {"set_last_route", set_last_route, METH_O, NULL},
        {"version", get_version, METH_NOARGS, NULL},
        {NULL, NULL, 0, NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", NULL, 0, methods};
    return PyModuleDef_Init(&definition);
}
