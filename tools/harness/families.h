/* Families of inputs that try a float product's accuracy, and its speed on awkward data. */
#ifndef HARNESS_FAMILIES_H
#define HARNESS_FAMILIES_H

#include "harness/trial.h"

/* One element of a row of A, or of a column of B. */
typedef struct {
    bool in_a;
    int64_t line, depth, k;
    generator *random;
} element;

typedef enum {
    DENSE,   /* every output has many comparable terms */
    UNEVEN,  /* few terms, or a few that dominate */
    LOSSLESS /* every output can be exact */
} family_kind;

typedef struct {
    const char *name;
    family_kind kind;
    double (*value)(element at);
} family;

/* NULL past the end. */
const family *family_at(int index);
linalg_status find_family(const char *name, const family **found);

/* Sets and uploads A and B, which must not repeat. */
linalg_status trial_fill(trial *t, const family *from);

#endif
