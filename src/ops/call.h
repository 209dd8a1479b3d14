/* The public linalg_call, read into this version's terms. */
#ifndef LG_OPS_CALL_H
#define LG_OPS_CALL_H

#include "ops/gemm/validate.h"

typedef struct {
    linalg_call call;
    lg_gemm_call gemm; /* only for LINALG_GEMM */
} lg_call;

linalg_status lg_read_call(const linalg_call *given, lg_call *known);

/* Checks everything but the data pointers. */
linalg_status lg_describe_call(lg_call *known, linalg_device device, lg_description *described);

#endif
