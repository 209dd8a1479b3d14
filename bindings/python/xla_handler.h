/* Runs a request as a custom call of XLA's. Its one attribute is the request's settings, as bytes. */
#ifndef PYTHON_XLA_HANDLER_H
#define PYTHON_XLA_HANDLER_H

#include "xla_abi.h"

#include <linalg/context.h>

typedef void *xla_handler(const xla_frame *frame);
xla_handler xla_run_on_cpu, xla_run_on_gpu;

/* The context that a handler would use in this thread. */
linalg_status xla_context(linalg_device device, linalg_context **ctx);

#endif
