/* Caps the linked BLAS's threads for the length of a call. A cap of 0 leaves it alone. */
#ifndef LG_BLAS_THREADS_H
#define LG_BLAS_THREADS_H

#include <stdbool.h>

bool lg_blas_follows_openmp(void);

void lg_cap_blas_threads(int cap);
void lg_restore_blas_threads(int cap);

#endif
