#include "borrow.h"

#include <linalg/dlpack.h>

/* DLPack 1's DLManagedTensorVersioned and DLPackExchangeAPI, which older headers lack. */
typedef struct {
    uint32_t major, minor;
    void *manager, *deleter;
    uint64_t flags;
    DLTensor tensor;
} versioned_tensor;

typedef struct {
    uint32_t major, minor;
    void *older, *allocate, *export_managed, *import_managed;
    int (*view)(void *array, DLTensor *tensor);
    int (*current_stream)(DLDeviceType type, int32_t index, void **stream);
} exchange_api;

enum { READ_ONLY = 1, COPIED = 2, LEGACY_DEFAULT_STREAM = 1 };

/* A lookup by a C string would make a Python one each time. */
static PyObject *interned(PyObject **kept, const char *name) {
    return *kept = *kept ? *kept : PyUnicode_InternFromString(name);
}

/* Takes the reference, which may be NULL. */
static bool is_true(PyObject *answer) {
    Py_XDECREF(answer);
    return answer == Py_True;
}

/* An array from before DLPack 1 refuses max_version. */
static PyObject *export_array(PyObject *method, PyObject *stream) {
    PyObject *nothing = PyTuple_New(0);
    PyObject *keywords = Py_BuildValue("{sOs(ii)}", "stream", stream, "max_version", 1, 0);
    PyObject *capsule = nothing && keywords ? PyObject_Call(method, nothing, keywords) : NULL;
    if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        capsule = PyDict_DelItemString(keywords, "max_version") == 0 ? PyObject_Call(method, nothing, keywords) : NULL;
    }
    Py_XDECREF(nothing);
    Py_XDECREF(keywords);
    return capsule;
}

static const DLTensor *tensor_in(PyObject *capsule, const char *name, purpose use) {
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return PyCapsule_GetPointer(capsule, "dltensor");
    const versioned_tensor *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->major != 1)
        PyErr_Format(PyExc_BufferError, "%s has DLPack version %u; expected 1", name, managed->major);
    else if (use == TO_WRITE && managed->flags & READ_ONLY)
        PyErr_Format(PyExc_ValueError, "%s is read-only; expected an array that can be written", name);
    else if (use == TO_WRITE && managed->flags & COPIED)
        PyErr_Format(PyExc_ValueError, "%s was exported as a copy; expected an array that can be written in place",
                     name);
    return PyErr_Occurred() ? NULL : &managed->tensor;
}

/* Puts the argument's name before the exporter's own reason. */
static void name_the_refusal(const char *name) {
    PyObject *raised[3];
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    PyErr_Format(PyExc_BufferError, "%s cannot be used: %S", name, raised[1] ? raised[1] : raised[0]);
    for (int i = 0; i < 3; i++)
        Py_XDECREF(raised[i]);
}

/* The capsule is never marked as used, so it goes on owning the array until it is dropped. */
static const DLTensor *view_by_capsule(loans *held, PyObject *array, const char *name, purpose use) {
    static PyObject *exporter;
    PyObject *method = PyObject_GetAttr(array, interned(&exporter, "__dlpack__"));
    if (!method) {
        PyErr_Format(PyExc_TypeError, "%s is a %R; expected an array that has __dlpack__", name, Py_TYPE(array));
        return NULL;
    }
    PyObject *capsule = export_array(method, held->stream);
    Py_DECREF(method);
    if (!capsule && PyErr_ExceptionMatches(PyExc_BufferError))
        name_the_refusal(name);
    return capsule ? tensor_in(held->owners[held->count++] = capsule, name, use) : NULL;
}

/* It makes no Python object and orders no streams, so it serves only a tensor whose stream is the call's. */
static bool view_by_exchange(const loans *held, PyObject *tensor, DLTensor *found) {
    static PyObject *attribute;
    PyObject *capsule =
        PyObject_GetAttr((PyObject *)Py_TYPE(tensor), interned(&attribute, "__dlpack_c_exchange_api__"));
    const exchange_api *api = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    void *stream = NULL;
    bool is_viewed = api && api->major == 1 && api->view && api->view(tensor, found) == 0;
    if (is_viewed && found->device.device_type == kDLCUDA)
        is_viewed = held->stream != Py_None && api->current_stream(kDLCUDA, found->device.device_id, &stream) == 0 &&
                    (stream ? (uintptr_t)stream : LEGACY_DEFAULT_STREAM) == (uintptr_t)PyLong_AsVoidPtr(held->stream);
    PyErr_Clear();
    return is_viewed;
}

static bool records_gradients(void) {
    static PyObject *query;
    if (!query) {
        PyObject *torch = PyImport_ImportModule("torch");
        query = torch ? PyObject_GetAttrString(torch, "is_grad_enabled") : NULL;
        Py_XDECREF(torch);
    }
    return query && is_true(PyObject_CallNoArgs(query));
}

/* DLPack would pass a negated view, such as x.conj().imag, without its sign, and knows nothing of gradients. */
static const DLTensor *view_of_pytorchs(loans *held, PyObject *tensor, PyObject *is_neg, const char *name, purpose use,
                                        DLTensor *found) {
    static PyObject *attribute;
    const bool requires_grad = is_true(PyObject_GetAttr(tensor, interned(&attribute, "requires_grad")));
    if (requires_grad && records_gradients())
        PyErr_Format(PyExc_RuntimeError,
                     "%s requires grad, which this function does not record; expected its detach(), or torch.no_grad()",
                     name);
    else if (!PyErr_Occurred() && is_true(PyObject_CallMethodObjArgs(tensor, is_neg, NULL)))
        PyErr_Format(PyExc_ValueError, "%s is a negated view; expected its resolve_neg()", name);
    if (PyErr_Occurred())
        return NULL;
    if (view_by_exchange(held, tensor, found))
        return found;
    PyObject *plain = requires_grad ? PyObject_CallMethod(tensor, "detach", NULL) : Py_NewRef(tensor);
    const DLTensor *exported = plain ? view_by_capsule(held, plain, name, use) : NULL;
    Py_XDECREF(plain);
    return exported;
}

bool borrow(loans *held, PyObject *array, const char *name, purpose use, linalg_tensor *view) {
    static PyObject *is_neg;
    DLTensor found;
    const DLTensor *tensor = PyObject_HasAttr(array, interned(&is_neg, "is_neg"))
                                 ? view_of_pytorchs(held, array, is_neg, name, use, &found)
                                 : view_by_capsule(held, array, name, use);
    if (tensor && linalg_from_dlpack(tensor, view) != LINALG_OK)
        PyErr_Format(PyExc_TypeError, "%s cannot be used: %s", name, linalg_last_error());
    return !PyErr_Occurred();
}

void give_back(loans *held) {
    while (held->count > 0)
        Py_DECREF(held->owners[--held->count]);
}
