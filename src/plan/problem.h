/* What the planner knows of a problem. The rest belongs to the operator's family, which it reaches through a table. */
#ifndef LG_PLAN_PROBLEM_H
#define LG_PLAN_PROBLEM_H

#include <linalg/call.h>

enum { LG_MOST_OPERATORS = 32 };

#define LG_PROBLEM_FIELDS                                                                                              \
    linalg_operator op;                                                                                                \
    linalg_dtype input;                                                                                                \
    int variant, detail; /* from the estimate of the route that runs it */                                             \
    int64_t scratch_cap;                                                                                               \
    bool batch_invariant;

typedef struct {
    LG_PROBLEM_FIELDS
} lg_problem;

/* Each family's problem begins with this, so that it has these fields as its own, and the planner has `head`. */
#define LG_PROBLEM_HEAD                                                                                                \
    union {                                                                                                            \
        lg_problem head;                                                                                               \
        struct {                                                                                                       \
            LG_PROBLEM_FIELDS                                                                                          \
        };                                                                                                             \
    }

#endif
