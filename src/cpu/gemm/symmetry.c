#include "cpu/gemm/symmetry.h"

/* Blocks of this side stay in the cache, whichever way each operand lies. */
enum { BLOCK = 32 };

static double element_of(const lg_matrix *x, linalg_dtype dtype, int64_t row, int64_t column) {
    return lg_load(dtype, x->data, lg_element_offset(x, row, column));
}

static bool is_same(double x, double y) {
    return x == y || (isnan(x) && isnan(y));
}

/* The terms at one depth are symmetric if that row of B is that column of A times 0, a power of two or its negative, as
   under a mask. The ratio is Inf for a column of zeros, and NaN if there is none. */
static double ratio_at(const lg_gemm *p, int64_t depth) {
    for (int64_t i = 0; i < p->m; i++) {
        const double a = element_of(&p->a, p->input, i, depth);
        const double b = element_of(&p->b, p->input, depth, i);
        if (a == 0 && b == 0)
            continue;
        int exponent = 0;
        return is_same(a, b) ? 1 : a == 0 || b == 0 || fabs(frexp(b / a, &exponent)) == 0.5 ? b / a : NAN;
    }
    return 1;
}

static bool has_ratio(double a, double b, double ratio) {
    if (ratio == 1)
        return is_same(a, b);
    if (ratio == 0 || isinf(ratio))
        return a * b == 0 && (ratio == 0 ? b : a) == 0;
    return a * ratio == b && b / ratio == a;
}

static bool has_symmetric_terms(const lg_gemm *p, int64_t first_depth, int64_t depths) {
    double ratios[BLOCK];
    for (int64_t i = 0; i < depths; i++) {
        ratios[i] = ratio_at(p, first_depth + i);
        if (isnan(ratios[i]))
            return false;
    }
    for (int64_t line = 0; line < p->m; line++)
        for (int64_t i = 0; i < depths; i++)
            if (!has_ratio(element_of(&p->a, p->input, line, first_depth + i),
                           element_of(&p->b, p->input, first_depth + i, line), ratios[i]))
                return false;
    return true;
}

static bool has_symmetric_c(const lg_gemm *p) {
    for (int64_t first = 0; first < p->n; first += BLOCK)
        for (int64_t row = first; row < p->m; row++)
            for (int64_t column = first; column < lg_min(first + BLOCK, row); column++)
                if (!is_same(element_of(&p->c, p->output, row, column), element_of(&p->c, p->output, column, row)))
                    return false;
    return true;
}

bool lg_is_symmetric_product(const lg_gemm *problem) {
    const lg_gemm *p = problem;
    if (p->m != p->n || p->m == 1 || p->vectors || lg_is_int8(p->input) || lg_is_int8(p->b_input))
        return false;
    const lg_matrix turned = lg_transposed(p->b);
    const bool one_view = lg_same_view(&(lg_batch){0}, &p->a, &turned, p->m, p->k);
    for (int64_t depth = 0; !one_view && depth < p->k; depth += BLOCK)
        if (!has_symmetric_terms(p, depth, lg_min(BLOCK, p->k - depth)))
            return false;
    return p->beta == 0 || has_symmetric_c(p);
}

void lg_mirror_output(const lg_gemm *problem, const lg_cpu_kernels *kernels) {
    const lg_gemm *p = problem;
    kernels->transfer(NULL, &(lg_transfer){p->d, lg_transposed(p->d), p->output, p->output, p->m, p->n, 1, LG_ABOVE});
}
