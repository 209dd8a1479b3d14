#include "bench/ceilings.h"

#include "harness/memory.h"
#include "harness/trial.h"
#include "plan/family.h"
#include "workload/parse.h"

typedef struct {
    linalg_device device;
    char *memory;
    int64_t half;
} copier;

static linalg_status copy(void *state) {
    const copier *c = state;
    return memory_copy(c->device, c->memory + c->half, c->memory, c->half);
}

static linalg_status measure_bandwidth(const stopwatch *watch, double *bandwidth) {
    copier c = {.device = watch->device, .half = 2 * watch->evictor_bytes};
    LG_TRY(memory_allocate(c.device, 2 * c.half, &c.memory));
    contestant timed = {copy, &c, 0};
    linalg_status status = LINALG_OK;
    for (int64_t at = 0; status == LINALG_OK && at < c.half; at += watch->evictor_bytes)
        status = memory_copy(c.device, c.memory + at, watch->evictor, watch->evictor_bytes); /* maps its pages */
    if (status == LINALG_OK)
        status = race(watch, &timed, 1, 3, 0.1);
    memory_free(c.device, c.memory);
    *bandwidth = 2.0 * (double)c.half / timed.seconds;
    return status;
}

static linalg_status time_vendor(peer *vendor, const stopwatch *watch, const trial *t, double *rate) {
    const lg_any_problem problem = trial_problem(t);
    contestant timed = {peer_run, vendor, NAN};
    LG_TRY(peer_choose(vendor, &problem.gemm, watch));
    if (vendor->name)
        LG_TRY(race(watch, &timed, 1, 3, 0.1));
    *rate = lg_gemm_flops(&problem.gemm) / timed.seconds;
    return LINALG_OK;
}

static linalg_status measure_rate(peer *vendor, const stopwatch *watch, linalg_dtype dtype, bool tf32, double *rate) {
    const int side = watch->device.type == LINALG_CUDA ? 4096 : 1024;
    lg_text text = {0};
    lg_text_add(&text, "gemm %s m=%d n=%d k=%d layout=nt precision=%s", linalg_dtype_name(dtype), side, side, side,
                tf32 ? "tf32" : "default");
    lg_workload_line line;
    LG_TRY(lg_parse_line(text.chars, &line));
    trial t;
    linalg_status status = trial_open(&t, &line, vendor->ctx, 1, TRIAL_PERIOD);
    if (status == LINALG_OK)
        status = time_vendor(vendor, watch, &t, rate);
    trial_close(&t);
    return status;
}

static linalg_dtype dtype_of_arithmetic(const lg_problem *problem, linalg_device_type device) {
    if (problem->op != LINALG_GEMM)
        return lg_compute_dtype(problem->input);
    const lg_gemm *p = (const lg_gemm *)problem;
    if (lg_sums_integers(p))
        return device == LINALG_CUDA ? LINALG_I8 : p->input;
    const linalg_dtype floating = lg_is_int8(p->input) ? p->b_input : p->input;
    return device == LINALG_CUDA ? floating : lg_compute_dtype(floating);
}

linalg_status floor_seconds(ceilings *known, peer *vendor, const stopwatch *watch, const lg_problem *problem,
                            double *seconds) {
    stopwatch cold = *watch;
    cold.repeated = false;
    const linalg_dtype dtype = dtype_of_arithmetic(problem, watch->device.type);
    const bool tf32 = problem->op == LINALG_GEMM && ((const lg_gemm *)problem)->precision == LINALG_PRECISION_TF32;
    double *rate = &known->flop_rate[dtype][tf32];
    if (known->bandwidth == 0)
        LG_TRY(measure_bandwidth(&cold, &known->bandwidth));
    if (*rate == 0)
        LG_TRY(measure_rate(vendor, &cold, dtype, tf32, rate));
    const lg_family *family = lg_family_of(problem->op);
    *seconds = fmax(family->bytes(problem) / known->bandwidth, family->flops(problem) / *rate);
    return LINALG_OK;
}
