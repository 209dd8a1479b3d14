#include "borrow.h"

#include <linalg/dlpack.h>

/* DLPack 1's DLManagedTensorVersioned, which older headers lack. */
typedef struct {
    uint32_t major, minor;
    void *manager, *deleter;
    uint64_t flags;
    DLTensor tensor;
} versioned_tensor;

enum { READ_ONLY = 1, COPIED = 2 };

PyObject *none_or_raise(linalg_status status) {
    PyObject *kind = PyExc_RuntimeError;
    switch (status) {
    case LINALG_OK: Py_RETURN_NONE;
    case LINALG_INVALID_ARGUMENT:
    case LINALG_SHAPE_MISMATCH:
    case LINALG_DEVICE_MISMATCH:
    case LINALG_OVERLAP: kind = PyExc_ValueError; break;
    case LINALG_DTYPE_MISMATCH: kind = PyExc_TypeError; break;
    case LINALG_UNSUPPORTED: kind = PyExc_NotImplementedError; break;
    case LINALG_OUT_OF_MEMORY: kind = PyExc_MemoryError; break;
    case LINALG_IO_ERROR: kind = PyExc_OSError; break;
    default: break;
    }
    PyErr_SetString(kind, linalg_last_error());
    return NULL;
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

/* PyTorch exports a negated view, such as x.conj().imag, without its sign. */
static bool refuse_negated(PyObject *array, const char *name) {
    static PyObject *method; /* a lookup by a C string would build an exception for every other kind of array */
    method = method ? method : PyUnicode_InternFromString("is_neg");
    if (!method)
        return true;
    PyObject *negated = PyObject_HasAttr(array, method) ? PyObject_CallMethodObjArgs(array, method, NULL) : NULL;
    if (negated == Py_True)
        PyErr_Format(PyExc_ValueError, "%s is a negated view; expected its resolve_neg()", name);
    Py_XDECREF(negated);
    return PyErr_Occurred() != NULL;
}

/* The capsule is never marked as used, so it goes on owning the array until it is dropped. */
bool borrow(loans *held, PyObject *array, const char *name, purpose use, const linalg_tensor **view) {
    *view = NULL;
    if (array == Py_None)
        return true;
    if (refuse_negated(array, name))
        return false;
    PyObject *method = PyObject_GetAttrString(array, "__dlpack__");
    if (!method) {
        PyErr_Format(PyExc_TypeError, "%s is a %R; expected an array that has __dlpack__", name, Py_TYPE(array));
        return false;
    }
    PyObject *capsule = export_array(method, held->stream);
    Py_DECREF(method);
    if (!capsule)
        return false;
    linalg_tensor *next = &held->views[held->count];
    held->capsules[held->count++] = capsule;
    const DLTensor *tensor = tensor_in(capsule, name, use);
    const linalg_status status = tensor ? linalg_from_dlpack(tensor, next) : LINALG_OK;
    if (status != LINALG_OK)
        PyErr_Format(PyExc_TypeError, "%s cannot be used: %s", name, linalg_last_error());
    *view = next;
    return tensor && status == LINALG_OK;
}

void give_back(loans *held) {
    while (held->count > 0)
        Py_DECREF(held->capsules[--held->count]);
}
