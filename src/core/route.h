/* A route is one way to compute a canonical problem. docs/architecture.md says how to add one. */
#ifndef LG_ROUTE_H
#define LG_ROUTE_H

#include "core/problem.h"
#include "core/target.h"

typedef struct {
    const char *refusal; /* why the route cannot serve the problem; NULL if it can */
    double seconds;
    int64_t scratch; /* at most the problem's scratch_cap */
    int variant;     /* any choice that `run` should not have to make again */
    bool waits;      /* for the device, where the caller was promised no wait; so any other route comes first */
} lg_estimate;

typedef struct {
    const char *name;
    const char *summary;
    unsigned solvers;    /* the operators that it serves, or 0 for GEMM */
    unsigned dtypes;     /* of the inputs */
    unsigned needs;      /* abilities of the target */
    bool vendor;         /* it only calls a vendor library */
    bool fuses;          /* it takes problems that have an epilogue */
    bool mixes;          /* it takes one float input with one half input */
    bool keeps_symmetry; /* of A * A^T, since it adds the terms of every output in the same order */
    int variants;        /* how many a caller can force, as "name:N" */
    /* Whether it serves batch-invariant calls. For each dtype and target, the routes that do give the same bits. May be
       NULL. Integer products are exact, so every route serves those. */
    bool (*invariant)(const lg_problem *problem, const lg_target *target);
    /* A pure function. */
    lg_estimate (*estimate)(const lg_problem *problem, const lg_target *target);
    /* LINALG_OUT_OF_MEMORY and LINALG_UNSUPPORTED promise that no input has changed: another route may take over. */
    linalg_status (*run)(linalg_context *ctx, const lg_problem *problem);
} lg_route;

/* Among equal estimates the earlier row wins. */
typedef struct {
    const lg_route *const *rows;
    int count;
} lg_route_table;

/* Makes a table from a list of the routes' names in C, so that a route is one row. */
#define LG_DECLARE_ROUTE(route) extern const lg_route route;
#define LG_ROUTE_ROW(route) &(route),
#define LG_DEFINE_ROUTE_TABLE(table, LIST)                                                                             \
    LIST(LG_DECLARE_ROUTE)                                                                                             \
    static const lg_route *const table##_rows[] = {LIST(LG_ROUTE_ROW)};                                                \
    static const lg_route_table table = {table##_rows, LG_COUNT(table##_rows)}

static inline bool lg_serves(const lg_route *route, linalg_operator op) {
    return op == LINALG_GEMM ? route->solvers == 0 : route->solvers >> (op == LINALG_GELQF ? LINALG_QR : op) & 1;
}

#define LG_NO_PRODUCT "there is no product, only beta * C"

static inline bool lg_always(const lg_problem *problem, const lg_target *target) {
    (void)problem, (void)target;
    return true;
}

static inline lg_estimate lg_refuse(const char *reason) {
    return (lg_estimate){.refusal = reason};
}

#endif
