/* Checks of tensor descriptors that every operator shares. `name` is the argument's, for messages. */
#ifndef LG_BASE_TENSOR_H
#define LG_BASE_TENSOR_H

#include "base/text.h"

#include <linalg/tensor.h>

#include <stdbool.h>

/* No tensor has more elements or spans more of them, so sums of a few byte offsets cannot overflow. */
#define LG_MAX_ELEMENTS ((int64_t)1 << 56)

/* Everything but the data pointer. */
linalg_status lg_check_descriptor(const linalg_tensor *tensor, const char *name, int min_ndim);
linalg_status lg_check_device(const linalg_tensor *tensor, const char *name, linalg_device device);
/* For a tensor that will be read or written. */
linalg_status lg_check_data(const linalg_tensor *tensor, const char *name);
/* The same, and that it does not overlap itself. */
linalg_status lg_check_output(const linalg_tensor *tensor, const char *name);
/* For two tensors with elements, of which one is written. */
linalg_status lg_check_apart(const linalg_tensor *x, const char *x_name, const linalg_tensor *y, const char *y_name);

/* The size of the axis that is `from_end` places before the last; 1 if there is none. */
static inline int64_t lg_size_from_end(const linalg_tensor *tensor, int from_end) {
    return from_end < tensor->ndim ? tensor->shape[tensor->ndim - 1 - from_end] : 1;
}

/* "(2, 3, 4)" */
lg_text lg_shape_text(const linalg_tensor *tensor);

#endif
