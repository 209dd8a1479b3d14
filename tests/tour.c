/* A few problems that between them reach every GPU route, short enough for each of compute-sanitizer's tools. */
#include "ops/gemm/route.h"
#include "ops/solve/route.h"
#include "support.h"

static void tour_products(fixture *f) {
    static const char *const problems[] = {"m=7 n=5 k=3 batch=30",
                                           "m=144 n=272 k=112 layout=nt",
                                           "m=131 n=133 k=101 layout=tn beta=1",
                                           "m=144 n=80 k=272 layout=tt",
                                           "m=75 n=64 k=160 layout=nt a_strides=163,1 a_offset=3",
                                           "m=67 n=35 k=99 a_strides=200,2 d_offset=1",
                                           "m=19 n=11 k=4101 layout=tt",
                                           "m=3 n=217 k=133 batch=3 b_offset=1",
                                           "m=13 n=13 k=77 batch=21 layout=nt",
                                           "m=66 n=70 k=130 bias=column activation=relu"};
    for (int i = 0; i < LG_COUNT(problems); i++) {
        trial t = open_trial(f, "%s", problems[i]);
        assert_on_every_route(f, &t, lg_is_int8(f->dtype) ? EXACT : BOUNDED);
    }
    assert_every_route_ran(f, &lg_gemm_family, "", 1);
}

static fixture *ready_on_gpu(void **state) {
    fixture *f = ready(state);
    if (f->device.type == LINALG_CPU)
        skip();
    return f;
}

static void products(void **state) {
    tour_products(ready_on_gpu(state));
}

static void products_of_bytes(void **state) {
    fixture bytes = *ready_on_gpu(state);
    if (bytes.dtype != LINALG_F16)
        skip(); /* once is enough */
    bytes = (fixture){.device = bytes.device, .dtype = LINALG_I8, .ctx = bytes.ctx};
    tour_products(&bytes);
}

static void solvers(void **state) {
    static const int sizes[] = {3, 7, 13, 29, 45, 70, 131};
    fixture *f = ready_on_gpu(state);
    for (f->op = LINALG_SYRK; (int)f->op < LG_OPERATOR_COUNT; f->op++) {
        for (int i = 0; i < (f->op == LINALG_SYEVD || f->op == LINALG_GESVD ? 4 : LG_COUNT(sizes)); i++) {
            trial t = open_trial(f, "n=%d batch=%d", sizes[i], sizes[i] < 16 ? 3 : 1);
            assert_on_every_route(f, &t, BOUNDED);
        }
        trial crowd = open_trial(f, "n=3 batch=1001");
        if (trial_takes_route(&crowd, f->ctx, "least")) {
            assert_ok(trial_run(&crowd, f->ctx, "least"));
            assert_output(&crowd, "least", BOUNDED);
        }
        trial_close(&crowd);
    }
    f->op = LINALG_GEMM;
    assert_every_route_ran(f, &lg_solver_family, "", 1);
}

SUITE(tour, PER_DEVICE_AND_DTYPE, cmocka_unit_test(products), cmocka_unit_test(products_of_bytes),
      cmocka_unit_test(solvers));
