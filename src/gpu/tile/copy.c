#include "gpu/tile/copy.h"

#include "gpu/runtime/device.h"
#include "gpu/tile/column_kernels.h"
#include "gpu/tile/copy_kernel.h"
#include "ops/gemm/pieces.h"
#include "runtime/context.h"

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
    copy.from_extent[longest] = lg_min(copy.from_extent[longest], copy.extent[longest]);
    rest.from_extent[longest] -= copy.from_extent[longest];
    rest.to += copy.extent[longest] * copy.to_stride[longest];
    rest.from += copy.extent[longest] * copy.from_stride[longest];
    LG_TRY(launch(ctx, copy));
    return launch(ctx, rest);
}

linalg_status lg_copy_matrices(linalg_context *ctx, lg_matrices to, lg_matrices from) {
    const int64_t size = lg_size_of(to.dtype);
    const bool along_rows = to.rows == 1 || (to.columns > 1 && to.matrix->column_stride < to.matrix->row_stride);
    lg_copy copy = {.to = to.matrix->data, .from = from.matrix->data, .element_bytes = (int)size};
    for (int axis = 0; axis < 2; axis++) {
        const bool is_rows = axis == along_rows;
        copy.extent[axis] = is_rows ? to.rows : to.columns;
        copy.from_extent[axis] = lg_min(is_rows ? from.rows : from.columns, copy.extent[axis]);
        copy.to_stride[axis] = size * (is_rows ? to.matrix->row_stride : to.matrix->column_stride);
        copy.from_stride[axis] = size * (is_rows ? from.matrix->row_stride : from.matrix->column_stride);
    }
    copy.extent[2] = copy.from_extent[2] = to.count;
    copy.to_stride[2] = size * to.matrix->batch_strides[0];
    copy.from_stride[2] = size * from.matrix->batch_strides[0];
    return launch(ctx, copy);
}

linalg_status lg_gather_columns(linalg_context *ctx, lg_matrices to, lg_matrices from) {
    const int size = (int)lg_size_of(to.dtype);
    const lg_matrix lines = lg_transposed(*from.matrix);
    lg_gather work = {lg_plan_fragment_loads(&lines, from.dtype, from.columns, from.rows, to.count, LG_GATHER_COLUMNS),
                      *to.matrix,
                      to.rows,
                      to.columns,
                      from.rows,
                      from.columns,
                      size};
    /* Where the source's runs go across the columns, a strip is as wide as a cache line. */
    const int64_t across = lg_ceil_div(to.columns, LG_GATHER_WARP_COLUMNS);
    const int64_t widest = work.from.runs == LG_MN_MAJOR ? lg_ceil_div(4, size) : 1;
    work.strips = lg_divisor_of(lg_ceil_div(across, widest));
    work.strip_width = lg_divisor_of(lg_ceil_div(across, work.strips.value));
    work.strip_height = lg_divisor_of(lg_ceil_div(to.rows * size, LG_GATHER_WARP_BYTES));
    work.warps = (unsigned)to.count * work.strips.value * work.strip_width.value * work.strip_height.value;
    return LG_LAUNCH(lg_launch_gather, &work, ctx->stream);
}

static linalg_status copy_piece(void *ctx, const lg_gemm *p) {
    return lg_copy_matrices(ctx, (lg_matrices){&p->d, p->m, p->n, p->batch.shape[0], p->output},
                            (lg_matrices){&p->c, p->m, p->n, p->batch.shape[0], p->output});
}

linalg_status lg_copy_c_to_d(linalg_context *ctx, const lg_gemm *problem) {
    if (lg_gemm_in_place(problem))
        return LINALG_OK;
    return lg_for_each_piece(problem, lg_whole_piece(problem), copy_piece, ctx);
}
