#include "gpu/copy.h"

#include "core/error.h"
#include "gpu/device.h"
#include "gpu/kernels/copy.h"

/* Halves the longest axis until the kernel's 32-bit indices suffice. */
static linalg_status launch(linalg_context *ctx, lg_copy copy) {
    if (copy.extent[0] * copy.extent[1] * copy.extent[2] <= LG_COPY_MAX_ELEMENTS)
        return LG_LAUNCH(lg_launch_copy, &copy, ctx->stream);
    int longest = 0;
    for (int axis = 1; axis < 3; axis++)
        if (copy.extent[axis] > copy.extent[longest])
            longest = axis;
    lg_copy rest = copy;
    copy.extent[longest] /= 2;
    rest.extent[longest] -= copy.extent[longest];
    rest.to += copy.extent[longest] * copy.to_stride[longest];
    rest.from += copy.extent[longest] * copy.from_stride[longest];
    LG_TRY(launch(ctx, copy));
    return launch(ctx, rest);
}

linalg_status lg_copy_matrices(linalg_context *ctx, const lg_matrix *to, const lg_matrix *from, int64_t rows,
                               int64_t columns, int64_t count, linalg_dtype dtype) {
    const int64_t size = lg_size_of(dtype);
    const bool along_rows = rows == 1 || (columns > 1 && to->column_stride < to->row_stride);
    const lg_matrix x = along_rows ? lg_transposed(*to) : *to;
    const lg_matrix y = along_rows ? lg_transposed(*from) : *from;
    return launch(ctx,
                  (lg_copy){.to = x.data,
                            .from = y.data,
                            .element_bytes = (int)size,
                            .extent = {along_rows ? columns : rows, along_rows ? rows : columns, count},
                            .to_stride = {x.row_stride * size, x.column_stride * size, x.batch_strides[0] * size},
                            .from_stride = {y.row_stride * size, y.column_stride * size, y.batch_strides[0] * size}});
}

static linalg_status copy_piece(void *ctx, const lg_gemm *p) {
    return lg_copy_matrices(ctx, &p->d, &p->c, p->m, p->n, p->batch.shape[0], p->output);
}

linalg_status lg_copy_c_to_d(linalg_context *ctx, const lg_gemm *problem) {
    if (lg_gemm_in_place(problem))
        return LINALG_OK;
    return lg_for_each_piece(problem, lg_whole_piece(problem), copy_piece, ctx);
}
