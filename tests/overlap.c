#include "support.h"

#include "base/overlap.h"

#include <string.h>

enum { BYTES = 8192 };
static _Alignas(8) char memory[BYTES];

static linalg_tensor random_view(generator *g) {
    linalg_tensor view = {.dtype = (linalg_dtype)random_between(g, 0, LINALG_BF16), .ndim = 3};
    view.data = memory + BYTES / 2 + random_between(g, -20, 20) * lg_size_of(view.dtype);
    for (int axis = 0; axis < view.ndim; axis++) {
        view.shape[axis] = random_between(g, 1, 4);
        view.strides[axis] = random_between(g, -30, 30);
    }
    return view;
}

/* Returns whether any byte had this mark already. */
static bool mark(const linalg_tensor *view, char with, char looked_for) {
    bool found = false;
    const int64_t size = lg_size_of(view->dtype);
    for (int64_t i = 0; i < view->shape[0]; i++)
        for (int64_t j = 0; j < view->shape[1]; j++)
            for (int64_t l = 0; l < view->shape[2]; l++) {
                char *element =
                    (char *)view->data + (i * view->strides[0] + j * view->strides[1] + l * view->strides[2]) * size;
                found = found || memchr(element, looked_for, (size_t)size);
                memset(element, with, (size_t)size);
            }
    return found;
}

static void agrees_with_marking_every_byte(void **state) {
    (void)state;
    generator g = {1};
    int overlapping = 0;
    for (int round = 0; round < 20000; round++) {
        const linalg_tensor x = random_view(&g);
        const linalg_tensor y = random_view(&g);
        memset(memory, 0, sizeof memory);
        if (mark(&x, 'x', 'x'))
            assert_true(lg_may_overlap_itself(&x));
        const bool shared = mark(&y, 'y', 'x');
        assert_int_equal(lg_may_overlap(&x, &y), shared);
        overlapping += shared;
    }
    assert_in_range(overlapping, 2000, 18000);
}

static void slices_of_a_huge_buffer_are_told_apart(void **state) {
    (void)state;
    const linalg_tensor left = {memory, CPU, LINALG_F32, 3, {1000, 1 << 20, 500}, {1000 << 20, 1000, 1}};
    linalg_tensor right = left;
    right.data = memory + 500 * sizeof(float);
    assert_false(lg_may_overlap(&left, &right));
    right.data = memory + 499 * sizeof(float);
    assert_true(lg_may_overlap(&left, &right));

    const linalg_tensor even = {memory, CPU, LINALG_F32, 2, {1 << 20, 1 << 20}, {2 << 20, 2}};
    const linalg_tensor odd = {memory + sizeof(float), CPU, LINALG_F32, 2, {1 << 20, 1 << 20}, {2, 2 << 20}};
    assert_false(lg_may_overlap(&even, &odd));
    assert_false(lg_may_overlap_itself(&odd));
}

SUITE(overlap, ONCE, cmocka_unit_test(agrees_with_marking_every_byte),
      cmocka_unit_test(slices_of_a_huge_buffer_are_told_apart));
