/* Moves real elements between a dtype and the type that it is computed in. Strides are in elements. */
#ifndef LG_CONVERT_H
#define LG_CONVERT_H

#include <linalg/tensor.h>

/* Gathers `count` elements into a dense array of the compute dtype. */
void lg_widen(linalg_dtype dtype, const void *source, int64_t stride, int64_t count, void *dense);

/* Rounds a dense array of the compute dtype to `dtype`, and scatters it. */
void lg_narrow(linalg_dtype dtype, const void *dense, int64_t count, void *destination, int64_t stride);

/* One element. A half is rounded from the float nearest to `value`. */
double lg_load(linalg_dtype dtype, const void *elements, int64_t index);
void lg_store(linalg_dtype dtype, void *elements, int64_t index, double value);

#endif
