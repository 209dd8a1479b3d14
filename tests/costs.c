/* The cost models' formula, and the files that hold their coefficients. */
#include "support.h"

#include "ops/gemm/problem.h"
#include "plan/planner.h"
#include "runtime/context.h"
#include "workload/cost_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static linalg_status load(const char *text, lg_target *target, lg_costs **loaded) {
    const lg_text path = write_file(text);
    const linalg_status status = lg_load_costs(path.chars, target, loaded);
    unlink(path.chars);
    return status;
}

static double predict(const char *text, linalg_dtype dtype, const lg_work *work) {
    lg_target target = gpu_target("80,100,100000,2,1e12,1e9", 0);
    lg_costs *loaded = NULL;
    lg_plan plan;
    assert_ok(load(text, &target, &loaded));
    assert_ok(lg_find_route(LINALG_CUDA, "general", &plan));
    const lg_gemm problem = {.head = {.op = LINALG_GEMM, .input = dtype}, .b_input = dtype};
    const double seconds = lg_predict(&loaded->of_row[plan.row], &problem.head, work, &target).seconds;
    free(loaded);
    return seconds;
}

static void a_file_gives_the_documented_formula_however_it_is_saved(void **state) {
    (void)state;
    static const char *const texts[] = {
        "version 1\ndevice sm_80\ngeneral start=2e-6 bytes=3 steps_latency=4\ngeneral/f64 start=10\n",
        "\xef\xbb\xbf# fitted\r\nVersion 1\r\n\r\nDevice SM_80\r\nretired start=1\r\ngeneral/unknown start=5\r\n"
        "  General\tSTART = 2E-6 bytes=3.0 steps_latency=4 # why\r\ngeneral/F64 start=10"};
    const lg_work work = {.bytes = 1e6, .steps = 500, .waves = 2, .loads = 1e6, .workers = 1};
    for (int i = 0; i < LG_COUNT(texts); i++) { /* 3 us of memory overlap with 4 us of latency */
        assert_true(fabs(predict(texts[i], LINALG_F32, &work) * 1e6 - (2 + 5)) < 1e-4);
        assert_true(fabs(predict(texts[i], LINALG_F64, &work) * 1e6 - (20 + 5)) < 1e-4);
    }
}

static void a_bad_file_gets_its_cause_and_changes_nothing(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"device sm_90\ngeneral begin=1", ":2: a term is \"begin\""},
        {"device sm_90\ngeneral start=1,5", ":2: start is \"1,5\""},
        {"device sm_90\ngeneral start=-1", ":2: start is \"-1\""},
        {"device sm_90\ngeneral start=nan", ":2: start is \"nan\""},
        {"device sm_90\ngeneral start", ":2: start is \"\""},
        {"version 2\ndevice sm_90", "the format's version is \"2\""},
        {"general start=1", "no device line"},
        {"", "no model"},
        {"device sm_80\ngeneral start=1", "fitted for sm_80; expected sm_90"},
    };
    for (int i = 0; i < LG_COUNT(cases); i++) {
        lg_target target = gpu_target("h100", 0);
        const lg_costs *before = target.costs;
        lg_costs *loaded = NULL;
        const linalg_status status = load(cases[i][0], &target, &loaded);
        assert_int_not_equal(status, LINALG_OK);
        assert_refused(status, status, cases[i][1]);
        assert_ptr_equal(target.costs, before);
    }
}

static void assert_takes_reference(linalg_context *ctx, const trial *t, bool expected) {
    assert_ok(trial_run(t, ctx, NULL));
    assert_int_equal(strcmp(linalg_context_last_route(ctx), "reference") == 0, expected);
}

static void a_context_follows_a_loaded_file(void **state) {
    fixture *f = ready(state);
    trial t = open_trial(f, "m=90 n=80 k=70");
    lg_text text = {0};
    lg_text_add(&text, "device %s\nreference start=1e-12\n", f->ctx->backend->device_kind(&f->ctx->target).chars);
    const lg_text path = write_file(text.chars);
    const lg_text for_a_gpu = write_file("device sm_80\ngeneral start=1\n");
    assert_takes_reference(f->ctx, &t, false);
    assert_refused(linalg_context_load_costs(f->ctx, "/absent/costs.txt"), LINALG_IO_ERROR, "/absent/costs.txt");
    assert_refused(linalg_context_load_costs(f->ctx, for_a_gpu.chars), LINALG_DEVICE_MISMATCH, "fitted for sm_80");
    assert_ok(linalg_context_load_costs(f->ctx, path.chars));
    assert_takes_reference(f->ctx, &t, true);

    for (int is_ours = 0; is_ours < 2; is_ours++) { /* one variable serves a process's CPU and GPU contexts */
        linalg_context *ctx = NULL;
        setenv("LINALG_COSTS", is_ours ? path.chars : for_a_gpu.chars, 1);
        const linalg_status status = linalg_context_create(CPU, &ctx);
        unsetenv("LINALG_COSTS");
        assert_ok(status);
        assert_takes_reference(ctx, &t, is_ours);
        linalg_context_destroy(ctx);
    }
    unlink(path.chars);
    unlink(for_a_gpu.chars);
    trial_close(&t);
}

SUITE(costs, ONCE, cmocka_unit_test(a_file_gives_the_documented_formula_however_it_is_saved),
      cmocka_unit_test(a_bad_file_gets_its_cause_and_changes_nothing),
      cmocka_unit_test(a_context_follows_a_loaded_file));
