#ifndef PYTHON_SETTINGS_H
#define PYTHON_SETTINGS_H

#include <Python.h>

#include "request.h"

/* From the tuple that _core.pyi calls Settings. Returns false with an exception set. */
bool read_settings(PyObject *given, request_settings *settings);

#endif
