#ifndef PYTHON_ERRORS_H
#define PYTHON_ERRORS_H

#include <Python.h>

#include <linalg/status.h>

#include <stdbool.h>

/* Returns false with the exception that suits the status. */
static inline bool succeeded(linalg_status status) {
    PyObject *kind = PyExc_RuntimeError;
    switch (status) {
    case LINALG_OK: return true;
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
    return false;
}

#endif
