#include "gpu/solve/cusolver/gram.h"

#include "base/error.h"
#include "gpu/runtime/device.h"

#include <stdlib.h>

/* With a condition number under 2^17, the least singular value is within 16 float roundoffs of itself. */
#define LEAST_TRUSTED_SQUARE 0x1p-34

/* Of A's rows or columns. Beyond it Jacobi's method would stop too soon after its start from the eigenvectors. */
#define WIDEST_SCALES 0x1p22

typedef bool test(const double *line, int64_t n);

/* One in each matrix of a step. Strides count doubles. */
typedef struct {
    const char *first;
    int64_t length, step, apart;
} line_set;

static linalg_status any_fails(linalg_context *ctx, const lg_step *s, line_set x, test *passes, bool *fails) {
    enum { SIZE = sizeof(double) };
    double *lines = malloc((size_t)(x.length * s->count) * SIZE);
    linalg_status status = lines ? LINALG_OK : LG_FAIL(LINALG_OUT_OF_MEMORY, "could not allocate on the host");
    if (status == LINALG_OK && x.step == 1)
        status = lg_gpu_read(ctx, lines, x.first, x.length * SIZE, lg_max(x.apart, x.length) * SIZE, s->count);
    for (int64_t i = 0; status == LINALG_OK && i < s->count; i++) {
        double *line = lines + i * x.length;
        if (x.step > 1)
            status = lg_gpu_read(ctx, line, x.first + i * x.apart * SIZE, SIZE, x.step * SIZE, x.length);
        *fails = *fails || (status == LINALG_OK && !passes(line, x.length));
    }
    free(lines);
    return status;
}

/* A matrix with blocks that decouple, or with a column of zeros, has a zero in every column of A^T A. */
static bool has_no_zero(const double *line, int64_t n) {
    for (int64_t i = 0; i < n; i++)
        if (line[i] == 0)
            return false;
    return true;
}

static double spread_of(const double *line, int64_t n) {
    double least = INFINITY;
    double largest = 0;
    for (int64_t i = 0; i < n; i++) {
        least = line[i] == 0 ? least : fmin(least, fabs(line[i]));
        largest = fmax(largest, fabs(line[i]));
    }
    return largest / least;
}

static bool has_even_elements(const double *line, int64_t n) {
    return spread_of(line, n) <= WIDEST_SCALES;
}

static bool has_even_squares(const double *line, int64_t n) {
    return spread_of(line, n) <= WIDEST_SCALES * WIDEST_SCALES;
}

/* The driver negates the matrix, so its values ascend towards zero. */
static bool is_well_conditioned(const double *line, int64_t n) {
    return line[n - 1] <= line[0] * LEAST_TRUSTED_SQUARE;
}

linalg_status lg_review_gram_matrix(linalg_context *ctx, const lg_step *step, lg_svd_method *method, bool of_doubles) {
    const line_set column = {step->x.data, step->n, 1, step->x.batch_strides[0]};
    const line_set diagonal = {column.first, step->n, step->x.column_stride + 1, column.apart};
    const line_set column_of_a = {step->a.data, step->k, 1, step->a.batch_strides[0]};
    bool fails = false;
    LG_TRY(any_fails(ctx, step, column, has_no_zero, &fails));
    if (of_doubles && !fails) {
        LG_TRY(any_fails(ctx, step, diagonal, has_even_squares, &fails));
        LG_TRY(any_fails(ctx, step, column_of_a, has_even_elements, &fails));
    }
    *method = fails ? LG_SVD_BY_JACOBI : *method;
    return LINALG_OK;
}

linalg_status lg_review_gram_values(linalg_context *ctx, const lg_step *step, lg_svd_method *method) {
    bool fails = false;
    if (*method == LG_SVD_BY_GRAM)
        LG_TRY(any_fails(ctx, step, (line_set){step->values, step->n, 1, step->n}, is_well_conditioned, &fails));
    *method = fails ? LG_SVD_BY_GRAM_AND_JACOBI : *method;
    return LINALG_OK;
}
