#ifndef LG_OPS_GEMM_VALIDATE_H
#define LG_OPS_GEMM_VALIDATE_H

#include "ops/description.h"

/* A GEMM as the caller described it, with the defaults filled in. */
typedef struct {
    const linalg_tensor *a, *b, *c, *d;   /* c may be NULL */
    const char *a_name, *b_name, *d_name; /* as the entry point calls them */
    double alpha, beta;
    bool transpose_a, transpose_b;
    linalg_precision precision;
    const char *route;
    const linalg_tensor *vector[LG_GEMM_OPERANDS - LG_BIAS]; /* or NULL */
    linalg_activation activation;
    bool batch_invariant;
    const linalg_packed *packed;
    lg_affine affine[3]; /* of a, b and d, as they were given */
} lg_gemm_call;

extern const char *const lg_vector_names[LG_GEMM_OPERANDS - LG_BIAS];

/* For a call whose tensors are set. `given` may be NULL. */
linalg_status lg_apply_options(const linalg_gemm_options *given, lg_gemm_call *call);

/* The rules of 8-bit products, and that others have no quantization. */
linalg_status lg_check_quantization(const lg_gemm_call *call);

/* Checks everything but the data pointers. */
linalg_status lg_describe_gemm(const lg_gemm_call *call, linalg_device device, lg_description *described);

/* Pointers and overlap, of the operands that `problem` reads or writes. */
linalg_status lg_check_gemm_memory(const lg_gemm_call *call, const lg_description *problem);

#endif
