/* Views of Python's arrays, through DLPack. */
#ifndef PYTHON_BORROW_H
#define PYTHON_BORROW_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "request.h"

typedef struct {
    PyObject *stream; /* as __dlpack__ takes it */
    int count;
    PyObject *owners[MOST_ARRAYS];
} loans;

typedef enum { TO_READ, TO_WRITE } purpose;

/* Returns false with an exception set. */
bool borrow(loans *held, PyObject *array, const char *name, purpose use, linalg_tensor *view);
void give_back(loans *held);

#endif
