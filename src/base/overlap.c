/* Two views share a byte when (lowest byte of x) + sum(i * stride) = (highest byte of y) - sum(j * stride) for some
   indices in range. That is a bounded linear Diophantine equation. Slices of one buffer settle it in a few steps. */
#include "base/overlap.h"

#include "base/dtype.h"

enum { MAX_TERMS = 2 * LINALG_MAX_DIMS + 1, SEARCH_STEPS = 1 << 16 };

typedef struct {
    int count;
    struct {
        int64_t step, last_index;
        int64_t reach, divisor; /* of this term and all the smaller ones */
    } term[MAX_TERMS];          /* by rising step */
} equation;

typedef struct {
    uintptr_t first, last;
} byte_range;

static byte_range range_of(const linalg_tensor *tensor) {
    const int64_t size = lg_size_of(tensor->dtype);
    int64_t below = 0;
    int64_t above = 0;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        const int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis];
        below += lg_min(reach, 0);
        above += lg_max(reach, 0);
    }
    const uintptr_t data = (uintptr_t)tensor->data;
    return (byte_range){data + (uintptr_t)(below * size), data + (uintptr_t)(above * size + size - 1)};
}

static void add_term(equation *e, int64_t step, int64_t last_index) {
    int at = 0;
    while (at < e->count && e->term[at].step < step)
        at++;
    if (at < e->count && e->term[at].step == step) {
        e->term[at].last_index += last_index;
        return;
    }
    for (int i = e->count++; i > at; i--)
        e->term[i] = e->term[i - 1];
    e->term[at].step = step;
    e->term[at].last_index = last_index;
}

static void add_view(equation *e, const linalg_tensor *tensor) {
    const int64_t size = lg_size_of(tensor->dtype);
    for (int axis = 0; axis < tensor->ndim; axis++)
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != 0)
            add_term(e, lg_abs(tensor->strides[axis]) * size, tensor->shape[axis] - 1);
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        const int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

/* Can terms 0 to `top` add up to something between `total - slack` and `total`? */
static bool may_solve(const equation *e, int top, int64_t total, int64_t slack, int *steps_left) {
    if (top < 0)
        return total <= slack;
    if (total % e->term[top].divisor > slack)
        return false;
    const int64_t step = e->term[top].step;
    const int64_t smaller_reach = top > 0 ? e->term[top - 1].reach : 0;
    const int64_t lowest = lg_ceil_div(lg_max(total - slack - smaller_reach, 0), step);
    for (int64_t index = lg_min(total / step, e->term[top].last_index); index >= lowest; index--)
        if (--*steps_left < 0 || may_solve(e, top - 1, total - index * step, slack, steps_left))
            return true;
    return false;
}

bool lg_may_overlap(const linalg_tensor *x, const linalg_tensor *y) {
    const byte_range x_range = range_of(x);
    const byte_range y_range = range_of(y);
    if (x_range.last < y_range.first || y_range.last < x_range.first)
        return false;

    equation e = {0};
    add_view(&e, x);
    add_view(&e, y);
    for (int i = 0; i < e.count; i++) {
        e.term[i].reach = e.term[i].step * e.term[i].last_index + (i > 0 ? e.term[i - 1].reach : 0);
        e.term[i].divisor = greatest_common_divisor(e.term[i].step, i > 0 ? e.term[i - 1].divisor : 0);
    }
    const int64_t within_elements = lg_size_of(x->dtype) + lg_size_of(y->dtype) - 2;
    int steps_left = SEARCH_STEPS;
    return may_solve(&e, e.count - 1, (int64_t)(y_range.last - x_range.first), within_elements, &steps_left);
}

/* Safe when each stride steps over everything that the smaller strides reach. */
bool lg_may_overlap_itself(const linalg_tensor *tensor) {
    for (int axis = 0; axis < tensor->ndim; axis++) {
        if (tensor->shape[axis] == 1)
            continue;
        const int64_t step = lg_abs(tensor->strides[axis]);
        int64_t reach = 0;
        for (int other = 0; other < tensor->ndim; other++)
            if (other != axis && tensor->shape[other] > 1 && lg_abs(tensor->strides[other]) <= step)
                reach += (tensor->shape[other] - 1) * lg_abs(tensor->strides[other]);
        if (step <= reach)
            return true;
    }
    return false;
}
