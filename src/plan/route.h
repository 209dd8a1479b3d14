/* A route is one way to compute a canonical problem. docs/routes.md says how to add one. */
#ifndef LG_PLAN_ROUTE_H
#define LG_PLAN_ROUTE_H

#include "base/arithmetic.h"
#include "plan/work.h"

#include <linalg/call.h>

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *refusal; /* why the route cannot serve the problem; NULL if it can */
    int variant;         /* which of the route's candidates */
    int detail;          /* whatever else `run` should not have to work out again */
    int64_t scratch;     /* at most the problem's scratch_cap */
    bool waits;          /* for the device, where the caller was promised no wait; so any other route comes first */
    double seconds, start_seconds;
    double launches; /* which, unlike the seconds, no coefficient changes */
} lg_estimate;

/* Each family's type of route begins with this. */
typedef struct {
    const struct lg_family *family;
    const char *name;
    const char *summary;
    const lg_cost_model *model;
    unsigned dtypes; /* of the inputs */
    unsigned needs;  /* abilities of the target */
    linalg_route_kind kind;
    int variants; /* how many a caller can force, as "name:N"; their numbers never change */
} lg_route;

/* Among equal estimates the earlier row wins. */
typedef struct lg_route_table {
    const lg_route *const *rows;
    int count;
    const char *const (*retired)[2]; /* a name that was released, and the route that it means now; ends with NULL */
} lg_route_table;

/* A set of rows of a route table. */
typedef uint64_t lg_rows;
enum { LG_MOST_ROUTES = 64 };

/* Makes a table from a list of the routes' types and names in C, so that a route is one row. */
#define LG_DECLARE_ROUTE(type, name) extern const type name;
#define LG_ROUTE_ROW(type, name) &(name).route,
#define LG_DEFINE_ROUTE_TABLE(table, LIST, retired)                                                                    \
    LIST(LG_DECLARE_ROUTE)                                                                                             \
    static const lg_route *const table##_rows[] = {LIST(LG_ROUTE_ROW)};                                                \
    static_assert(LG_COUNT(table##_rows) <= LG_MOST_ROUTES, "each row has a bit in lg_rows");                          \
    static const lg_route_table table = {table##_rows, LG_COUNT(table##_rows), retired}

static inline bool lg_is_vendor_route(const lg_route *route) {
    return route->kind == LINALG_ROUTE_VENDOR;
}

static inline lg_estimate lg_refuse(const char *reason) {
    return (lg_estimate){.refusal = reason};
}

#endif
