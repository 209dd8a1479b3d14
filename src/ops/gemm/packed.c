#include "ops/gemm/packed.h"

#include "base/tensor.h"
#include "runtime/context.h"

#include <stdlib.h>

enum { CACHE_LINE = 128, LONG_COLUMN = 1024 };

linalg_tensor lg_packed_layout(linalg_dtype dtype, int64_t k, int64_t n) {
    const int64_t size = lg_size_of(dtype);
    const int64_t pitch = lg_round_up(k, k * size > LONG_COLUMN ? CACHE_LINE / size : LG_PACKED_MULTIPLE);
    return (linalg_tensor){.dtype = dtype, .ndim = 2, .shape = {k, n}, .strides = {1, pitch}};
}

static linalg_status check_request(const linalg_context *ctx, const linalg_tensor *b) {
    LG_TRY(lg_check_context(ctx));
    LG_TRY(lg_check_descriptor(b, "b", 2));
    LG_TRY(lg_check_device(b, "b", ctx->device));
    if (b->ndim != 2 || b->shape[0] == 0 || b->shape[1] == 0)
        return LG_FAIL(LINALG_SHAPE_MISMATCH, "b has shape %s; expected one matrix that is not empty",
                       lg_shape_text(b).chars);
    if (b->dtype == LINALG_I32)
        return LG_FAIL(LINALG_UNSUPPORTED, "b has dtype i32; expected a dtype that products take");
    return lg_check_data(b, "b");
}

static linalg_status fill(linalg_context *ctx, const linalg_tensor *b, bool transpose_b, linalg_packed *packed) {
    const int64_t size = lg_size_of(b->dtype);
    const int64_t k = b->shape[transpose_b];
    const int64_t n = b->shape[!transpose_b];
    packed->tensor = lg_packed_layout(b->dtype, k, n);
    packed->tensor.device = ctx->device;
    const double bytes = (double)packed->tensor.strides[1] * (double)lg_round_up(n, LG_PACKED_MULTIPLE) * (double)size;
    if (bytes > (double)(LG_MAX_ELEMENTS >> 8))
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "b has shape %s, which is too large to copy", lg_shape_text(b).chars);
    const int64_t copy_bytes = lg_scratch_size((int64_t)bytes);
    const int64_t derived_bytes = ctx->backend->derived_bytes(&packed->tensor, &ctx->target);
    LG_TRY(lg_allocate(ctx, copy_bytes + lg_scratch_size(derived_bytes), &packed->memory));
    packed->tensor.data = packed->memory.memory;
    packed->derived = derived_bytes > 0 ? packed->memory.memory + copy_bytes : NULL;

    const lg_matrix source = {b->data, k > 1 ? b->strides[transpose_b] : 1, n > 1 ? b->strides[!transpose_b] : k, {0}};
    return ctx->backend->pack(ctx, &source, packed);
}

linalg_status linalg_pack(linalg_context *ctx, const linalg_tensor *b, bool transpose_b, linalg_packed **packed) {
    if (!packed)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "packed is NULL; expected a place for the result");
    *packed = NULL;
    LG_TRY(check_request(ctx, b));
    linalg_packed *made = calloc(1, sizeof *made);
    if (!made)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate a packed matrix");
    linalg_status status = ctx->backend->enter(ctx);
    if (status == LINALG_OK) {
        status = fill(ctx, b, transpose_b, made);
        const linalg_status left = ctx->backend->leave(ctx);
        status = status != LINALG_OK ? status : left;
    }
    if (status == LINALG_OK)
        *packed = made;
    else
        linalg_packed_destroy(ctx, made);
    return status;
}

void linalg_packed_destroy(linalg_context *ctx, linalg_packed *packed) {
    if (packed && ctx && ctx->backend->enter(ctx) == LINALG_OK) {
        lg_release(ctx, &packed->memory);
        ctx->backend->leave(ctx);
    }
    free(packed);
}

int64_t lg_packed_column(const lg_gemm *problem, int side) {
    const lg_gemm *p = problem;
    if (!p->packed || p->k != p->packed->tensor.shape[0])
        return -1;
    const linalg_tensor *whole = &p->packed->tensor;
    const lg_matrix columns = side == LG_A ? lg_transposed(p->a) : p->b;
    const int64_t count = side == LG_A ? p->m : p->n;
    const uint64_t column_bytes = (uint64_t)(whole->strides[1] * lg_size_of(whole->dtype));
    const uint64_t offset = (uintptr_t)columns.data - (uintptr_t)whole->data;
    bool is_run = offset % column_bytes == 0 && offset / column_bytes < (uint64_t)whole->shape[1] &&
                  (count == 1 || columns.column_stride == whole->strides[1]);
    for (int axis = 0; axis < p->batch.axes; axis++)
        is_run = is_run && columns.batch_strides[axis] == 0;
    return is_run ? (int64_t)(offset / column_bytes) : -1;
}
