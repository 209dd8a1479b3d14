/* The rank and the row space of a matrix, by Gram-Schmidt with pivoting in extended precision. */
#ifndef HARNESS_ROW_SPACE_H
#define HARNESS_ROW_SPACE_H

#include "harness/chains.h"

typedef struct {
    int64_t least_rank, most_rank; /* with a threshold `slack` times higher, and as many times lower */
    long double condition;         /* of the first `least_rank` pivots */
    long double outside;           /* the largest share of a column of x that lies outside their span */
} row_space;

/* Rows count while they are over `rcond` times the longest. Returns false if memory runs out. */
bool find_row_space(const factor *a, const factor *x, double rcond, double slack, row_space *found);

#endif
