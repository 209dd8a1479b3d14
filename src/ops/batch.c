#include "ops/batch.h"

#include "ops/operators.h"
#include "runtime/scratch.h"

static void swap(int64_t *x, int64_t *y) {
    const int64_t old_x = *x;
    *x = *y;
    *y = old_x;
}

static void swap_batch_axes(lg_batched_operands p, int x, int y) {
    swap(&p.batch->shape[x], &p.batch->shape[y]);
    for (int i = 0; i < p.count; i++)
        swap(&p.operand[i].batch_strides[x], &p.operand[i].batch_strides[y]);
}

static bool merge_into_batch_axis(lg_batched_operands p, int axis) {
    for (int inner = 0; inner < p.batch->axes; inner++) {
        bool mergeable = inner != axis && p.batch->shape[inner] > 1;
        for (int i = 0; mergeable && i < p.count; i++)
            mergeable = lg_continues(&p.operand[i], axis, p.batch->shape[inner], p.operand[i].batch_strides[inner]);
        if (mergeable) {
            p.batch->shape[inner] *= p.batch->shape[axis];
            return true;
        }
    }
    return false;
}

void lg_simplify_batch(lg_batched_operands p, bool (*fold)(void *problem, int axis), void *problem) {
    for (int axis = p.batch->axes - 1; axis >= 0; axis--)
        if (p.batch->shape[axis] == 1 || merge_into_batch_axis(p, axis) || fold(problem, axis)) {
            swap_batch_axes(p, axis, --p.batch->axes);
            axis = p.batch->axes; /* a longer axis may now absorb one that was passed over */
        }
    for (int axis = 1; axis < p.batch->axes; axis++)
        if (p.batch->shape[axis] > p.batch->shape[0])
            swap_batch_axes(p, 0, axis);
    if (p.batch->axes == 0) {
        *p.batch = (lg_batch){.axes = 1, .shape = {1}};
        for (int i = 0; i < p.count; i++)
            p.operand[i].batch_strides[0] = 0;
    }
}

void lg_settle_unit_axes(lg_matrix *matrix, int64_t rows, int64_t columns) {
    if (rows == 1)
        matrix->row_stride = columns > 1 && matrix->column_stride == 1 ? columns : 1;
    if (columns == 1)
        matrix->column_stride = matrix->row_stride == 1 ? rows : 1;
}

char *lg_imaginary_address(int region, int64_t offset) {
    enum { REGION_BITS = 59 };
    static_assert(LG_OPERANDS + 1 < 1 << (63 - REGION_BITS), "each operand has a region, and one is spare");
    // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced
    return (char *)(((int64_t)(region + 1) << REGION_BITS) + offset);
}

void lg_keep_operands(lg_plan_key *key, lg_batched_operands to, lg_batched_operands from, unsigned present) {
    const int axes = to.batch->axes = (int)lg_keep(key, from.batch->axes);
    for (int axis = 0; axis < axes; axis++)
        to.batch->shape[axis] = lg_keep(key, from.batch->shape[axis]);
    for (int i = 0; i < from.count; i++) {
        if (!(present >> i & 1))
            continue;
        const lg_matrix *x = &from.operand[i];
        int region = x->data ? 0 : i; /* a query may leave any address NULL */
        while (region < i && !(present >> region & 1 && from.operand[region].data == x->data))
            region++;
        const int alignment = lg_alignment(key->ignores_alignment ? 0 : (uintptr_t)x->data, LG_SCRATCH_ALIGNMENT);
        const int64_t place = lg_keep(key, (int64_t)region << 16 | alignment);
        to.operand[i].data = lg_imaginary_address((int)(place >> 16), place & UINT16_MAX);
        to.operand[i].row_stride = lg_keep(key, x->row_stride);
        to.operand[i].column_stride = lg_keep(key, x->column_stride);
        for (int axis = 0; axis < axes; axis++)
            to.operand[i].batch_strides[axis] = lg_keep(key, x->batch_strides[axis]);
    }
}
