/* Kinds of matrices that try a solver, after those of LAPACK's own tests. */
#ifndef HARNESS_KINDS_H
#define HARNESS_KINDS_H

#include "harness/trial.h"

typedef struct {
    const char *name;
    /* A singular value, or an eigenvalue's magnitude; `place` runs from 0 to 1. */
    double (*spectrum)(double place, double epsilon);
    /* Or else the elements themselves. The lower triangle is mirrored where the matrix must be symmetric. */
    double (*element)(int64_t row, int64_t column, int64_t n, generator *g);
    int scale;          /* -1 is near underflow, and 1 near overflow */
    bool may_not_solve; /* it may be singular or indefinite */
} matrix_kind;

/* NULL past the end. */
const matrix_kind *kind_at(int index);
bool kind_suits(const matrix_kind *kind, linalg_operator op);

/* Sets one matrix of a solver's A, as the operator expects it: symmetric, triangular or factored. What must not be read
   becomes NaN. A NULL `kind` is well conditioned, and quick to make at any size. */
linalg_status trial_set_matrix(trial *t, int64_t matrix, const matrix_kind *kind);

/* Sets all of a solver's inputs. A long batch repeats its first matrices. */
linalg_status trial_set_solver_inputs(trial *t);

#endif
