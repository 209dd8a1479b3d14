/* linalg: a linear-algebra back end for deep-learning frameworks. This header brings in the whole API. */
#ifndef LINALG_LINALG_H
#define LINALG_LINALG_H

#include <linalg/call.h>
#include <linalg/context.h>
#include <linalg/gemm.h>
#include <linalg/packed.h>
#include <linalg/solvers.h>
#include <linalg/status.h>
#include <linalg/tensor.h>
#include <linalg/version.h>

#endif
