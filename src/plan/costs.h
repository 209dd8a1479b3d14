/* The coefficients of a device's cost models, and the one formula that they go into:

       seconds = calls * (serial + sqrt(memory^2 + throughput^2 + latency^2))

   where each part is a sum of coefficients times terms. docs/costs.md has the file format, and how to refit. */
#ifndef LG_PLAN_COSTS_H
#define LG_PLAN_COSTS_H

#include "base/dtype.h"
#include "plan/problem.h"
#include "plan/route.h"
#include "runtime/target.h"

typedef enum { LG_SERIAL, LG_MEMORY, LG_THROUGHPUT, LG_LATENCY, LG_RESOURCES } lg_resource;

#define LG_ONE_MORE(name, rate) +1 // NOLINT(bugprone-macro-parentheses)
enum {
    /* The others are the start of a call and of a worker, and the arithmetic. */
    LG_TERMS = 4 LG_SERIAL_TERMS(LG_ONE_MORE) LG_MEMORY_TERMS(LG_ONE_MORE) + 2 * (0 LG_WORKER_TERMS(LG_ONE_MORE))
};

typedef struct {
    const char *name;
    lg_resource resource;
} lg_term;

extern const lg_term lg_terms[LG_TERMS];

/* A coefficient is the model's own, times a factor for each of the dtype, the operator and the kind. */
typedef struct {
    float own[LG_TERMS];
    float by_dtype[LG_DTYPE_COUNT][LG_TERMS], by_operator[LG_MOST_OPERATORS][LG_TERMS],
        by_kind[LG_MOST_KINDS][LG_TERMS];
} lg_coefficients;

typedef struct lg_costs {
    char device[32];
    lg_coefficients of_row[]; /* of the device's route table */
} lg_costs;

/* Before any fit: a launch takes microseconds, and everything else runs at its peak. */
void lg_reset_coefficients(lg_coefficients *model);
/* All of them so. The caller frees them. */
lg_costs *lg_unfitted_costs(const lg_route_table *table);

/* In the order of lg_terms, and divided by the target's rates. */
void lg_expand_work(const lg_work *work, const lg_target *target, double values[LG_TERMS]);

typedef struct {
    double seconds;
    double start_seconds; /* the part of that which any call has */
} lg_prediction;

lg_prediction lg_predict(const lg_coefficients *model, const lg_problem *problem, const lg_work *work,
                         const lg_target *target);

/* BF16 costs what FP16 does, and UINT8 what INT8 does. */
static inline linalg_dtype lg_costed_dtype(linalg_dtype dtype) {
    return lg_is_16_bit_float(dtype) ? LINALG_F16 : lg_is_int8(dtype) ? LINALG_I8 : dtype;
}

#endif
