/* linalg-tests [--quick] [--tight] [--cuda VERSION] [PATTERN...] runs the groups whose names match, such as
 * "gemm.gpu.*". */
#include "support.h"
#include "workload/parse.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define SUITES(SUITE_NAME) \
    SUITE_NAME(half) \
    SUITE_NAME(overlap) \
    SUITE_NAME(errors) \
    SUITE_NAME(call) \
    SUITE_NAME(normalize) \
    SUITE_NAME(plan) \
    SUITE_NAME(plan_cache) SUITE_NAME(costs) \
    SUITE_NAME(workload) \
    SUITE_NAME(old_cublas) \
    SUITE_NAME(hooks) \
    SUITE_NAME(threads) \
    SUITE_NAME(gemm) \
    SUITE_NAME(heritage) \
    SUITE_NAME(epilogue) \
    SUITE_NAME(quantized) \
    SUITE_NAME(tiles) \
    SUITE_NAME(solvers) \
    SUITE_NAME(least_squares) \
    SUITE_NAME(left_looking) \
    SUITE_NAME(structure) \
    SUITE_NAME(tour) \
    SUITE_NAME(failures) \
    SUITE_NAME(conventions) \
    SUITE_NAME(precision) \
    SUITE_NAME(accuracy) \
    SUITE_NAME(float_bound) \
    SUITE_NAME(host) \
    SUITE_NAME(repeats) \
    SUITE_NAME(faults) \
    SUITE_NAME(vendor_faults) \
    SUITE_NAME(streams) \
    SUITE_NAME(large)
// clang-format on
#define DECLARE(name) extern const suite name##_suite;
#define ROW(name) &name##_suite,
SUITES(DECLARE)
static const suite *const suites[] = {SUITES(ROW)};

enum { EXIT_SKIPPED = 77 };

static fixture current;
static struct {
    char **patterns;
    int pattern_count, groups, groups_skipped, failures;
} run;

static int open_group(void **state) {
    *state = &current;
    memset(current.runs, 0, sizeof current.runs);
    const linalg_status status = linalg_context_create_ex(current.device, &current.options, &current.ctx);
    run.groups_skipped += status != LINALG_OK;
    const bool absent = status == LINALG_NO_DRIVER || status == LINALG_NO_DEVICE || status == LINALG_UNSUPPORTED;
    if (status != LINALG_OK)
        printf("%s\n", linalg_last_error());
    return status == LINALG_OK || absent ? 0 : -1;
}

static int close_group(void **state) {
    (void)state;
    linalg_context_destroy(current.ctx);
    return 0;
}

static void run_group(const suite *s, linalg_device_type device, linalg_dtype dtype) {
    lg_text name = {0};
    lg_text_add(&name, "%s.%s", s->name, device == LINALG_CPU ? "cpu" : "gpu");
    if (s->repeat == PER_DEVICE_AND_DTYPE)
        lg_text_add(&name, ".%s", linalg_dtype_name(dtype));
    bool wanted = run.pattern_count == 0;
    for (int i = 0; i < run.pattern_count; i++)
        wanted = wanted || fnmatch(run.patterns[i], name.chars, 0) == 0;
    if (!wanted)
        return;
    printf("== %s\n", name.chars);
    current.device = (linalg_device){device, 0};
    current.op = LINALG_GEMM;
    current.dtype = dtype;
    run.groups++;
    run.failures += _cmocka_run_group_tests(name.chars, s->tests, (size_t)s->count, open_group, close_group) != 0;
}

int main(int argc, char **argv) {
    current.options.size = sizeof current.options;
    for (argv++, argc--; argc > 0 && argv[0][0] == '-'; argv++, argc--) {
        if (strcmp(*argv, "--quick") == 0)
            current.quick = true;
        else if (strcmp(*argv, "--tight") == 0)
            trial_guards_outputs = false;
        else if (strcmp(*argv, "--cuda") == 0 && argc > 1 &&
                 lg_parse_cuda_version(argv[1], &current.options.max_cuda_version) == LINALG_OK)
            argv++, argc--;
        else
            return fprintf(stderr, "Usage: linalg-tests [--quick] [--tight] [--cuda VERSION] [PATTERN...]\n") > 0;
    }
    cmocka_set_test_filter(getenv("LINALG_TEST_FILTER"));
    run.patterns = argv;
    run.pattern_count = argc;

    for (int i = 0; i < LG_COUNT(suites); i++) {
        const repetition repeat = suites[i]->repeat;
        for (int device = repeat == ON_GPU ? LINALG_CUDA : LINALG_CPU;
             device <= (repeat == ONCE ? LINALG_CPU : LINALG_CUDA); device++)
            for (int dtype = 0; dtype <= (repeat == PER_DEVICE_AND_DTYPE ? LINALG_BF16 : LINALG_F32); dtype++)
                run_group(suites[i], (linalg_device_type)device, (linalg_dtype)dtype);
    }
    if (run.groups == 0)
        fprintf(stderr, "no group of tests matches\n");
    if (run.failures > 0 || run.groups == 0)
        return EXIT_FAILURE;
    return run.groups_skipped == run.groups ? EXIT_SKIPPED : EXIT_SUCCESS;
}
