#ifndef LINALG_PACKED_H
#define LINALG_PACKED_H

#include <linalg/context.h>

#include <stdbool.h>

/* A copy of op(b) in the form that the device's routes read fastest, so that realigning, transposing and
   splitting floats are paid once. Give it to linalg_gemm_ex as options.packed_b. */
typedef struct linalg_packed linalg_packed;

/* `b` is one matrix. The copy's memory comes from the context's allocator. */
LINALG_API linalg_status linalg_pack(linalg_context *ctx, const linalg_tensor *b, bool transpose_b,
                                     linalg_packed **packed);

/* `ctx` has the device and the allocator of the context that packed it. NULL is ignored. */
LINALG_API void linalg_packed_destroy(linalg_context *ctx, linalg_packed *packed);

#endif
