/* `linalg bench`: measures each line and reports it, with a summary for each file. */
#include "bench/measure.h"
#include "bench/sweep.h"
#include "command.h"

#include <stdlib.h>

typedef struct {
    int compared, behind, far_behind; /* by more than a microsecond, under 0.95x and 0.8x */
    double log_ratios, lowest_ratio;
    double our_total, vendor_total; /* weighted by calls */
} summary;

static lg_text figure(double value, const char *format) {
    lg_text text = {0};
    if (isfinite(value))
        lg_text_add(&text, format, value);
    else
        lg_text_add(&text, "-");
    return text;
}

static bool report_timing(const arguments *args, json *out, const char *key, const timing *e) {
    if (!*e->name) {
        json_string(out, key, NULL);
        return true;
    }
    json_object(out, key);
    json_string(out, "route", e->name);
    json_number(out, "us", e->seconds * 1e6);
    json_number(out, "error", e->checked.error);
    json_bool(out, "passed", e->checked.passed);
    json_end(out);
    if (!e->checked.passed)
        say(args, "  WRONG result from %s: %s", e->name, e->checked.fault.chars);
    return e->checked.passed;
}

static void report_line(const arguments *args, json *out, const lg_workload_line *line, const measurement *m,
                        bool *wrong) {
    const lg_text problem = lg_format_workload_line(line);
    const double seconds = m->ours.seconds;
    const double ratio = m->vendor.seconds / seconds;
    /* The host's clock says nothing about how fast a GPU works. */
    const double working_seconds = args->repeated ? NAN : seconds;
    say(args, "%10.2f %10s %7s %8s %6s %6s %8.1e  %-15s %s", seconds * 1e6,
        figure(m->vendor.seconds * 1e6, "%.2f").chars, figure(ratio, "%.2fx").chars,
        figure(m->flops / working_seconds / 1e12, "%.3g").chars, figure(m->bytes / working_seconds / 1e9, "%.0f").chars,
        figure(100 * m->floor_seconds / working_seconds, "%.0f%%").chars, m->ours.checked.error, m->ours.name,
        problem.chars);
    json_object(out, NULL);
    json_string(out, "problem", problem.chars);
    json_string(out, "vendor_problem", m->vendors_problem.length ? m->vendors_problem.chars : problem.chars);
    if (m->vendors_problem.length)
        say(args, "%*s(the vendor's is its nearest: %s)", 80, "", m->vendors_problem.chars);
    if ((args->peer_count > 0 || line->problem.op != LINALG_GEMM) && *m->vendor.name)
        say(args, "%*s(the fastest peer: %s)", 80, "", m->vendor.name);
    json_number(out, "calls", (double)line->calls);
    json_number(out, "ratio", ratio);
    json_number(out, "tflops", m->flops / working_seconds / 1e12);
    json_number(out, "gigabytes_per_second", m->bytes / working_seconds / 1e9);
    json_number(out, "share_of_limit", m->floor_seconds / working_seconds);
    *wrong |= !report_timing(args, out, "ours", &m->ours);
    report_timing(args, out, "vendor", &m->vendor);
    json_array(out, "routes");
    for (int i = 0; i < m->route_count; i++) {
        const timing *e = &m->routes[i];
        say(args, "%10.2f %41s %8.1e    %s", e->seconds * 1e6, "", e->checked.error, e->name);
        *wrong |= !report_timing(args, out, NULL, e);
    }
    json_end(out);
    json_end(out);
}

static void add_to_summary(summary *s, const measurement *m, int64_t calls) {
    if (!*m->vendor.name)
        return;
    const double ratio = m->vendor.seconds / m->ours.seconds;
    const bool counts = m->ours.seconds - m->vendor.seconds > 1e-6;
    s->compared++;
    s->behind += counts && ratio < 0.95;
    s->far_behind += counts && ratio < 0.8;
    s->log_ratios += log(ratio);
    s->lowest_ratio = fmin(s->lowest_ratio, ratio);
    s->our_total += m->ours.seconds * (double)calls;
    s->vendor_total += m->vendor.seconds * (double)calls;
}

static void report_summary(const arguments *args, json *out, const source *from, const summary *s) {
    const double mean = exp(s->log_ratios / s->compared);
    json_number(out, "compared", s->compared);
    json_number(out, "behind", s->behind);
    json_number(out, "far_behind", s->far_behind);
    json_number(out, "geometric_mean", mean);
    json_number(out, "lowest_ratio", s->lowest_ratio);
    json_number(out, "our_total_us", s->our_total * 1e6);
    json_number(out, "vendor_total_us", s->vendor_total * 1e6);
    json_number(out, "total_ratio", s->vendor_total / s->our_total);
    if (s->compared < from->problems.count)
        say(args, "%d of %d problems have no direct call in the vendor's library", from->problems.count - s->compared,
            from->problems.count);
    if (*from->name && s->compared > 0)
        say(args, "%s: geometric mean %.2fx, lowest %.2fx; total time %.3f ms against %.3f ms, %.2fx", from->name, mean,
            s->lowest_ratio, s->our_total * 1e3, s->vendor_total * 1e3, s->vendor_total / s->our_total);
    if (*from->name && s->behind > 0)
        say(args, "%d of %d problems are under 0.95x, and %d under 0.8x, by more than 1 us", s->behind, s->compared,
            s->far_behind);
}

static linalg_status bench_source(const arguments *args, json *out, bench *b, const source *from, bool *wrong) {
    static measurement m;
    summary s = {.lowest_ratio = NAN};
    say(args, "\n%10s %10s %7s %8s %6s %6s %8s  %-15s %s", "ours us", "vendor us", "ratio", "TFLOP/s", "GB/s", "limit",
        "error", "route", "problem");
    json_object(out, NULL);
    json_string(out, "file", *from->name ? from->name : NULL);
    json_array(out, "problems");
    for (int i = 0; i < from->problems.count; i++) {
        const lg_workload_line *line = &from->problems.lines[i];
        report_progress(i, from->problems.count);
        const linalg_status status = measure(b, line, &m);
        if (status != LINALG_OK)
            return LG_FAIL(status, "%s: %s", lg_format_workload_line(line).chars, linalg_last_error());
        report_line(args, out, line, &m, wrong);
        add_to_summary(&s, &m, line->calls);
    }
    json_end(out);
    report_summary(args, out, from, &s);
    json_end(out);
    return LINALG_OK;
}

static linalg_status bench_sweep(const arguments *args, json *out, bench *b, bool *wrong) {
    source sweep = {"sweep"};
    linalg_status status = draw_sweep(b->ctx->device.type, args->seed, (int)args->sweep, &sweep.problems);
    if (status == LINALG_OK)
        status = bench_source(args, out, b, &sweep, wrong);
    free(sweep.problems.lines);
    return status;
}

static linalg_status bench_sources(const arguments *args, json *out, bench *b, bool *wrong) {
    LG_TRY(stopwatch_open(&b->watch, b->ctx->device, args->repeated, args->milliseconds));
    if (args->peer_count > 0 && b->ctx->device.type != LINALG_CPU)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "--peer is for the CPU; expected --device cpu");
    LG_TRY(cpu_peers_open(&b->cpu, args->peers, args->peer_count, b->ctx->target.abilities));
    LG_TRY(peer_open(&b->vendor, b->ctx, &b->cpu));
    say(args, "%s; %s", target_text(&b->ctx->target).chars,
        args->repeated ? "the host's time for each of many calls" : "median times with a cold cache");
    json_string(out, "target", target_text(&b->ctx->target).chars);
    json_string(out, "timing", args->repeated ? "repeated" : "cold");
    json_array(out, "workloads");
    for (int i = 0; i < args->source_count; i++)
        LG_TRY(bench_source(args, out, b, &args->sources[i], wrong));
    if (args->sweep > 0)
        LG_TRY(bench_sweep(args, out, b, wrong));
    json_end(out);
    return LINALG_OK;
}

linalg_status bench_command(const arguments *args, json *out, bool *wrong) {
    bench b = {.all_routes = args->all_routes, .seed = args->seed, .data = args->data};
    LG_TRY(open_context(args, &b.ctx));
    const linalg_status status = bench_sources(args, out, &b, wrong);
    peer_close(&b.vendor);
    stopwatch_close(&b.watch);
    linalg_context_destroy(b.ctx);
    return status;
}
