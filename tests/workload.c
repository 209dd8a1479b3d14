/* Reading and recording workload files. */
#include "support.h"

#include "harness/targets.h"
#include "runtime/context.h"
#include "workload/parse.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void assert_reads_as(const char *text, const char *expected) {
    lg_workload read;
    lg_text lines = {0};
    assert_ok(lg_parse_workload(text, strlen(text), "file", &read));
    for (int i = 0; i < read.count; i++)
        lg_text_add(&lines, "%s\n", lg_format_workload_line(&read.lines[i]).chars);
    free(read.lines);
    assert_string_equal(lines.chars, expected);
}

static void files_as_people_save_them(void **state) {
    (void)state;
    static const char clean[] = "gemm bf16 m=1 n=2 k=3 layout=nt\ngemm f32 m=4 n=5 k=6 layout=nn batch=7 calls=8\n";
    assert_reads_as(clean, clean);
    assert_reads_as("\xef\xbb\xbf# caf\xc3\xa9\r\nVersion 1\r\n\r\n  GEMM\tBF16 M=1 N=2 K=3 layout=NT # why\r\n"
                    "gemm f32 k = 6  n= 5 m =4 calls=8 batch=7",
                    clean);
    assert_reads_as("# old Mac\rgemm bf16 m=1 n=2 k=3 layout=nt\rgemm f32 m=4 n=5 k=6 batch=7 calls=5\r"
                    "gemm f32 m=4 n=5 k=6 batch=7 calls=3\r",
                    clean);
}

static void a_bad_line_gets_its_number_and_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"gemn f32 m=1 n=1 k=1", "the operator is \"gemn\""},
        {"gemm f8 m=1 n=1 k=1", "the dtype is \"f8\"; expected f32, f64, f16, bf16, i8, u8 or i32"},
        {"gemm f32 m=1 n=1", "k is missing"},
        {"gemm f32 m=1 n=1 k=1,024", "k is \"1,024\""},
        {"gemm f32 m=-1 n=1 k=1", "m is \"-1\""},
        {"gemm f32 m=1 n=1 k=1 k=2", "k is given twice"},
        {"gemm f32 m=1 n=1 k=1 size=2", "a key is \"size\""},
        {"gemm f32 m=1 n=1 k=1 nt", "\"nt\" has no value"},
        {"gemm f32 m=1 n=1 k=1 layout=nx", "layout is \"nx\""},
        {"gemm f32 m=1 n=1 k=1 alpha=0,5", "alpha is \"0,5\""},
        {"gemm f32 m=1 n=1 k=1 batch=2 a_strides=1,1", "a_strides is \"1,1\"; expected 3"},
        {"gemm f32 m=1 n=1 k=1 out=f64", "d has dtype f64"},
        {"gemm f32 m=99999999999999999999 n=1 k=1", "m is \"99999999999999999999\""},
        {"gemm f32 m=4000000000 n=4000000000 k=1", "d has stride 4000000000"},
        {"gemm\xc2\xa0g32", "column 5 has byte 0xc2"},
        {"version 2", "the format's version is \"2\""},
    };
    for (int i = 0; i < LG_COUNT(cases); i++) {
        lg_text text = {0};
        lg_text expected = {0};
        lg_text_add(&text, "# comment\r\ngemm f32 m=1 n=1 k=1\n%s\n", cases[i][0]);
        lg_text_add(&expected, "file:3: %s", cases[i][1]);
        lg_workload read;
        const linalg_status status = lg_parse_workload(text.chars, (size_t)text.length, "file", &read);
        free(read.lines);
        assert_int_not_equal(status, LINALG_OK);
        assert_refused(status, status, expected.chars);
    }
    assert_refused(lg_parse_workload("g\0e\0", 4, "file", &(lg_workload){0}), LINALG_INVALID_ARGUMENT, "UTF-16");
    assert_refused(lg_parse_workload("# only\n", 7, "file", &(lg_workload){0}), LINALG_INVALID_ARGUMENT, "no problem");
}

static void assert_same_problem(const lg_workload_line *x, const lg_workload_line *y) {
    lg_any_problem problems[2];
    lg_plan_key keys[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(lg_line_problem(i == 0 ? x : y, 0, &problems[i]));
        lg_make_key(&problems[i].head, LINALG_CUDA, &keys[i]);
    }
    const lg_description *p = &x->problem;
    const lg_description *q = &y->problem;
    assert_true(p->m == q->m && p->n == q->n && p->k == q->k && p->alpha == q->alpha && p->beta == q->beta);
    assert_int_equal(lg_is_empty(p), lg_is_empty(q));
    if (!lg_is_empty(p))
        assert_memory_equal(keys[0].words, keys[1].words, (size_t)keys[0].length * sizeof(int64_t));
}

static void a_recording_replays_the_same_calls(void **state) {
    (void)state;
    enum { CALLS = 200 };
    static lg_workload_line made[CALLS];
    char path[] = "/tmp/linalg-recording-XXXXXX";
    close(mkstemp(path));
    linalg_context *ctx = NULL;
    setenv("LINALG_LOG", path, 1);
    assert_ok(linalg_context_create(CPU, &ctx));
    unsetenv("LINALG_LOG");

    generator g = {4};
    for (int i = 0; i < CALLS; i++) {
        made[i] = random_line(&g, (linalg_dtype)(i % 4), 20);
        if (i % 3 == 0)
            add_random_epilogue(&g, &made[i]);
        made[i].problem.alpha = (i + 1) / 3.0; /* no two alike, and some need all 17 digits */
        trial t;
        assert_ok(trial_open(&t, &made[i], ctx, 1, INT64_MAX));
        assert_ok(trial_run(&t, ctx, NULL));
        trial_close(&t);
    }
    linalg_context_destroy(ctx);

    lg_workload read;
    assert_ok(lg_read_workload(path, &read));
    unlink(path);
    assert_int_equal(read.count, CALLS);
    for (int i = 0; i < CALLS; i++)
        assert_same_problem(&made[i], &read.lines[i]);
    free(read.lines);
}

static void a_recording_that_cannot_be_written_is_an_error(void **state) {
    (void)state;
    linalg_context *ctx = NULL;
    setenv("LINALG_LOG", "/dev/null/calls.txt", 1);
    const linalg_status status = linalg_context_create(CPU, &ctx);
    unsetenv("LINALG_LOG");
    assert_refused(status, LINALG_IO_ERROR, "LINALG_LOG is \"/dev/null/calls.txt\"");
}

/* As `linalg tune` would write it. */
static linalg_status load_tuning(linalg_context *ctx, const char *tuned_for, const char *line, bool sealed) {
    lg_text text = {0};
    lg_text_add(&text, "%s\r\n%s # a comment\r\n", tuned_for, line);
    if (sealed)
        lg_text_add(&text, "checksum %llx\r\n",
                    (unsigned long long)lg_add_to_checksum(lg_add_to_checksum(0, tuned_for), line));
    const lg_text path = write_file(text.chars);
    const linalg_status status = linalg_context_load_tuning(ctx, path.chars);
    unlink(path.chars);
    return status;
}

static void a_tuning_file_overrules_the_planner_unless_it_is_stale_or_damaged(void **state) {
    fixture *f = ready(state);
    static const char line[] = "gemm f32 m=90 n=80 k=70 route=reference";
    lg_text here = {0};
    lg_text_add(&here, "tuned-for %s", f->ctx->backend->identify(&f->ctx->target).chars);
    trial t = open_trial(f, "m=90 n=80 k=70");
    assert_refused(load_tuning(f->ctx, "tuned-for another GPU", line, true), LINALG_UNSUPPORTED,
                   "tuned for \"another GPU\"");
    assert_refused(load_tuning(f->ctx, here.chars, line, false), LINALG_INVALID_ARGUMENT, "no checksum");
    assert_refused(load_tuning(f->ctx, here.chars, "gemm f32 m=1 n=1 k=1 route=gone", true), LINALG_INVALID_ARGUMENT,
                   "\"gone\"");
    assert_ok(trial_run(&t, f->ctx, NULL));
    assert_string_not_equal(linalg_context_last_route(f->ctx), "reference");
    assert_ok(load_tuning(f->ctx, here.chars, line, true));
    assert_ok(trial_run(&t, f->ctx, NULL));
    assert_string_equal(linalg_context_last_route(f->ctx), "reference");
    assert_output(&t, "reference", BOUNDED);
    trial_close(&t);
}

static void count_warnings(void *count, linalg_log_level level, const char *message) {
    *(int *)count += level == LINALG_LOG_WARNING && strstr(message, "tuning file");
}

static void a_tuning_file_outlasts_a_change_of_thread_count(void **state) {
    static int warnings;
    static const linalg_context_options options = {sizeof options, .logger = {count_warnings, &warnings}};
    const int threads = omp_get_max_threads();
    trial t = open_trial(ready(state), "m=90 n=80 k=70");
    linalg_context *ctx = NULL;
    lg_text here = {0};
    assert_ok(linalg_thread_context(CPU, &options, &ctx));
    lg_text_add(&here, "tuned-for %s", ctx->backend->identify(&ctx->target).chars);
    assert_ok(load_tuning(ctx, here.chars, "gemm f32 m=90 n=80 k=70 route=reference", true));
    omp_set_num_threads(threads + 1);
    assert_ok(linalg_thread_context(CPU, &options, &ctx));
    omp_set_num_threads(threads);
    assert_ok(trial_run(&t, ctx, NULL));
    assert_string_equal(linalg_context_last_route(ctx), "reference");
    assert_int_equal(warnings, 1);
    trial_close(&t);
}

static void a_long_file_merges_its_equal_lines(void **state) {
    enum { PROBLEMS = 20000, LONGEST_LINE = 48 };
    static char text[2 * PROBLEMS * LONGEST_LINE];
    size_t length = 0;
    lg_workload read;
    (void)state;
    for (int i = 0; i < 2 * PROBLEMS; i++)
        length +=
            (size_t)snprintf(text + length, LONGEST_LINE, "gemm f32 m=8 n=8 k=8 batch=%d calls=3\n", 2 + i % PROBLEMS);
    assert_ok(lg_parse_workload(text, length, "long", &read));
    assert_int_equal(read.count, PROBLEMS);
    assert_int_equal(read.lines[PROBLEMS - 1].problem.batch.shape[0], PROBLEMS + 1);
    assert_int_equal(read.lines[PROBLEMS - 1].calls, 6);
    free(read.lines);
}

static void the_files_of_version_0_1_open_whole(void **state) {
    (void)state;
    static const struct {
        const char *path;
        int lines;
        linalg_device_type device;
    } files[] = {{LINALG_RELEASED_DIR "/calls.txt", 13, LINALG_CPU},
                 {LINALG_RELEASED_DIR "/tuned-avx2.txt", 3, LINALG_CPU},
                 {LINALG_RELEASED_DIR "/tuned-h100.txt", 13, LINALG_CUDA}};
    for (int i = 0; i < LG_COUNT(files); i++) {
        lg_workload read;
        lg_target target = gpu_target("h100", 0);
        if (files[i].device == LINALG_CPU)
            assert_ok(cpu_target_named("portable", &target));
        assert_ok(lg_read_workload(files[i].path, &read));
        assert_int_equal(read.count, files[i].lines);
        assert_int_equal(read.sealed, i > 0);
        for (int j = 0; j < read.count; j++) /* with the route that the line names */
            assert_non_null(planned_route(lg_format_workload_line(&read.lines[j]).chars, &target));
        free(read.lines);
    }
}

static void retired_routes_name_their_successors(void **state) {
    (void)state;
    const lg_target h100 = gpu_target("h100", 0);
    assert_string_equal(planned_route("gemm f32 m=8 n=768 k=768 route=skinny", &h100)->name, "fragments");
    assert_string_equal(planned_route("trmm f64 n=40 route=direct-triangular", &h100)->name, "fragments-triangular");
}

SUITE(workload, ONCE, cmocka_unit_test(the_files_of_version_0_1_open_whole),
      cmocka_unit_test(retired_routes_name_their_successors),
      cmocka_unit_test(a_tuning_file_outlasts_a_change_of_thread_count),
      cmocka_unit_test(a_long_file_merges_its_equal_lines), cmocka_unit_test(files_as_people_save_them),
      cmocka_unit_test(a_bad_line_gets_its_number_and_cause), cmocka_unit_test(a_recording_replays_the_same_calls),
      cmocka_unit_test(a_recording_that_cannot_be_written_is_an_error),
      cmocka_unit_test(a_tuning_file_overrules_the_planner_unless_it_is_stale_or_damaged));
