#include "bench/sweep.h"

#include "harness/random.h"
#include "plan/family.h"
#include "workload/line_call.h"

#include <inttypes.h>
#include <stdlib.h>

/* Sizes are log-uniform up to these, and drawn again if the problem would take too much memory or time. */
enum { LONGEST_SIDE = 1 << 17, LONGEST_SOLVER_SIDE = 1 << 12, LARGEST_BATCH = 1 << 20 };

static bool is_affordable(const lg_workload_line *line, linalg_device_type device) {
    const lg_description *p = &line->problem;
    const lg_family *family = lg_family_of(p->op);
    lg_any_problem problem;
    lg_line_problem(line, 0, &problem);
    const double share = (device == LINALG_CPU ? 1.0 / 16 : 1) * (p->op == LINALG_GEMM ? 1 : 1.0 / 16);
    const double sides = (double)lg_max(p->m, 16) * (double)lg_max(p->n, 16) * (double)lg_batch_count(&p->batch);
    return family->bytes(&problem.head) <= share * 1e9 && sides <= share * 4e9 &&
           family->flops(&problem.head) <= share * (device == LINALG_CPU ? 1e11 : 1e12);
}

/* Half of the sizes are round, as in most models. */
static int64_t random_size(generator *g, int64_t largest, bool round) {
    const int64_t size = random_log_uniform(g, 1, largest);
    return round ? lg_round_up(size, size > 64 ? 64 : size > 4 ? 8 : 1) : size;
}

static void add_product(generator *g, lg_text *text) {
    static const char *const dtypes[] = {"f32", "f32", "f32", "f16", "f16", "bf16", "bf16", "f64", "i8", "u8"};
    const char *dtype = dtypes[random_between(g, 0, LG_COUNT(dtypes) - 1)];
    const bool round = one_in(g, 2);
    lg_text_add(text, "gemm %s layout=%c", dtype, one_in(g, 3) ? 't' : 'n');
    lg_text_add(text, "%c", one_in(g, 2) ? 't' : 'n');
    for (const char *key = "mnk"; *key; key++)
        lg_text_add(text, " %c=%" PRId64, *key, random_size(g, LONGEST_SIDE, round));
    lg_text_add(text, " beta=%d", one_in(g, 6));
}

static void add_solver(generator *g, lg_text *text) {
    static const char *const settings[] = {"triangle=upper", "side=right", "transpose=1", "diagonal=unit"};
    const linalg_operator op = (linalg_operator)random_between(g, LINALG_SYRK, LG_OPERATOR_COUNT - 1);
    const char *dtype = one_in(g, 8) ? "bf16" : one_in(g, 3) ? "f64" : "f32";
    const char *others[] = {lg_is_rectangular(op) ? "m" : NULL, op == LINALG_SYRK             ? "k"
                                                                : lg_has_right_hand_sides(op) ? "nrhs"
                                                                                              : NULL};
    const int64_t n = random_size(g, LONGEST_SOLVER_SIDE, false);
    lg_text_add(text, "%s %s n=%" PRId64, lg_operators[op].name, dtype, n);
    for (int i = 0; i < LG_COUNT(others); i++)
        if (others[i])
            lg_text_add(text, " %s=%" PRId64, others[i], one_in(g, 2) ? n : random_size(g, LONGEST_SOLVER_SIDE, false));
    for (int i = 0; i < LG_COUNT(settings); i++)
        if (lg_operators[op].settings >> i & 1 && one_in(g, 3))
            lg_text_add(text, " %s", settings[i]);
}

/* As a slice of a larger tensor would be. */
static void pad_and_move(generator *g, lg_workload_line *line, lg_operand which) {
    lg_line_operand x = lg_operand_of(line, which);
    *(x.transposed ? &x.rows : &x.columns) += random_between(g, 1, 9);
    line->problem.operand[which] = lg_default_strides(&line->problem.batch, x);
    line->offsets[which] = random_between(g, 0, 3);
}

static linalg_status draw_line(generator *g, linalg_device_type device, lg_workload_line *line) {
    const bool is_product = one_in(g, 2);
    const bool batched = one_in(g, 2);
    for (bool is_drawn = false; !is_drawn;) {
        lg_text text = {0};
        (is_product ? add_product : add_solver)(g, &text);
        if (batched)
            lg_text_add(&text, " batch=%" PRId64, random_log_uniform(g, 2, LARGEST_BATCH));
        /* INT8 sums that could overflow are refused. */
        is_drawn = lg_parse_line(text.chars, line) == LINALG_OK && is_affordable(line, device);
    }
    for (lg_operand which = LG_A; which <= LG_D; which++)
        if (which != LG_C && lg_has(&line->problem, which) && one_in(g, 8))
            pad_and_move(g, line, which);
    return lg_parse_line(lg_format_workload_line(line).chars, line);
}

linalg_status draw_sweep(linalg_device_type device, uint64_t seed, int count, lg_workload *sweep) {
    generator g = {seed};
    *sweep = (lg_workload){calloc((size_t)count + 1, sizeof(lg_workload_line)), count};
    if (!sweep->lines)
        return LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate the sweep");
    for (int i = 0; i < count; i++)
        LG_TRY(draw_line(&g, device, &sweep->lines[i]));
    return LINALG_OK;
}

void add_options_to_sweep(uint64_t seed, lg_workload *sweep) {
    static const char *const for_products[] = {
        "bias=column", "bias=column", "bias=column activation=relu", "precision=tf32", "precision=strict",
        "invariant=1", "out=f32",     "b_dtype=i8 b_scales=column"};
    generator g = {~seed};
    for (lg_workload_line *line = sweep->lines; line < sweep->lines + sweep->count; line++) {
        lg_text text = lg_format_workload_line(line);
        lg_workload_line varied;
        const char *option = for_products[random_between(&g, 0, LG_COUNT(for_products) - 1)];
        lg_text_add(&text, " %s", line->problem.op == LINALG_GEMM ? option : "vectors=0");
        if (one_in(&g, 4) && lg_parse_line(text.chars, &varied) == LINALG_OK)
            *line = varied;
    }
}
