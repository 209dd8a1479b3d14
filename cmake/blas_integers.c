/* Exits with 64 if BLAS reads 64-bit integers. To such a library this length is negative, so the sum is 0. */
#include <stdint.h>

double dasum_(const void *length, const double *x, const void *step); // NOLINT(readability-identifier-naming)

int main(void) {
    const int32_t length[2] = {1, -1};
    const int32_t step[2] = {1, 0};
    const double x = 1;
    return dasum_(length, &x, step) == 1 ? 0 : 64;
}
