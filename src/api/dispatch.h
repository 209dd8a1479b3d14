/* The way of every call: describe, validate, normalize, plan, run and log. */
#ifndef LG_API_DISPATCH_H
#define LG_API_DISPATCH_H

#include "ops/gemm/validate.h"

linalg_status lg_run_gemm(linalg_context *ctx, const lg_gemm_call *call);
linalg_status lg_run_solver(linalg_context *ctx, linalg_call *call);

/* For when the target or the tuning file has changed. */
void lg_forget_calls(linalg_context *ctx);

#endif
