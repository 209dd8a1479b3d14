/* Views of Python's arrays, through DLPack. */
#ifndef PYTHON_BORROW_H
#define PYTHON_BORROW_H

#include <Python.h>

#include <linalg/linalg.h>

enum { MOST_BORROWED = 12 };

typedef struct {
    PyObject *stream; /* as __dlpack__ takes it */
    int count;
    PyObject *capsules[MOST_BORROWED];
    linalg_tensor views[MOST_BORROWED];
} loans;

typedef enum { TO_READ, TO_WRITE } purpose;

/* Gives NULL for None. Returns false with an exception set. */
bool borrow(loans *held, PyObject *array, const char *name, purpose use, const linalg_tensor **view);
void give_back(loans *held);

/* Returns None, or NULL with the exception that suits the status. */
PyObject *none_or_raise(linalg_status status);

#endif
