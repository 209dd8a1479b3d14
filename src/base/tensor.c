#include "base/tensor.h"

#include "base/dtype.h"
#include "base/overlap.h"

#include <inttypes.h>

linalg_tensor linalg_dense(void *data, linalg_device device, linalg_dtype dtype, int ndim, const int64_t *shape) {
    linalg_tensor tensor = {.data = data, .device = device, .dtype = dtype, .ndim = shape ? ndim : 0};
    if (ndim > LINALG_MAX_DIMS)
        return tensor;
    uint64_t stride = 1; /* may wrap: such a shape is refused when it is used */
    for (int axis = tensor.ndim - 1; axis >= 0; axis--) {
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = (int64_t)stride;
        stride *= (uint64_t)lg_max(shape[axis], 1);
    }
    return tensor;
}

linalg_tensor linalg_matrix(void *data, linalg_device device, linalg_dtype dtype, int64_t rows, int64_t columns) {
    return linalg_dense(data, device, dtype, 2, (const int64_t[]){rows, columns});
}

linalg_tensor linalg_vector(void *data, linalg_device device, linalg_dtype dtype, int64_t length) {
    return linalg_dense(data, device, dtype, 1, &length);
}

linalg_status linalg_rows_on_axis(const linalg_tensor *tensor, int axis, linalg_tensor *view) {
    LG_TRY(lg_check_descriptor(tensor, "tensor", 2));
    if (!view)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "view is NULL; expected a tensor to fill in");
    const linalg_tensor source = *tensor;
    const int rows = source.ndim - 2;
    const int from = axis < 0 ? axis + source.ndim : axis;
    if (from < 0 || from > rows)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "axis is %d; expected 0 to %d or %d to -2, as the columns are last",
                       axis, rows, -source.ndim);
    *view = source;
    for (int to = from; to <= rows; to++) {
        view->shape[to] = source.shape[to < rows ? to + 1 : from];
        view->strides[to] = source.strides[to < rows ? to + 1 : from];
    }
    return LINALG_OK;
}

lg_text lg_shape_text(const linalg_tensor *tensor) {
    lg_text text = {0};
    lg_text_add(&text, "(");
    lg_text_add_numbers(&text, tensor->shape, tensor->ndim, ", ");
    lg_text_add(&text, ")");
    return text;
}

static linalg_status check_sizes(const linalg_tensor *tensor, const char *name) {
    int64_t elements = 1;
    int64_t span = 0;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        const int64_t size = tensor->shape[axis];
        if (size < 0)
            return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has shape %s; expected no negative size", name,
                           lg_shape_text(tensor).chars);
        if (size <= 1)
            continue;
        if (__builtin_mul_overflow(elements, size, &elements) || elements > LG_MAX_ELEMENTS)
            return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has shape %s; expected at most 2^56 elements", name,
                           lg_shape_text(tensor).chars);
        int64_t reach = 0;
        const bool too_far = __builtin_mul_overflow(size - 1, tensor->strides[axis], &reach) ||
                             reach > LG_MAX_ELEMENTS - span || reach < span - LG_MAX_ELEMENTS;
        if (too_far)
            return LG_FAIL(LINALG_INVALID_ARGUMENT,
                           "%s has stride %" PRId64 " on axis %d, of size %" PRId64
                           "; expected a view that spans at most 2^56 elements",
                           name, tensor->strides[axis], axis, size);
        span += lg_abs(reach);
    }
    return LINALG_OK;
}

linalg_status lg_check_descriptor(const linalg_tensor *tensor, const char *name, int min_ndim) {
    if (!tensor)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s is NULL; expected a tensor", name);
    if (tensor->ndim < min_ndim || tensor->ndim > LINALG_MAX_DIMS)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has ndim %d; expected %d to %d", name, tensor->ndim, min_ndim,
                       LINALG_MAX_DIMS);
    if ((unsigned)tensor->dtype >= LG_DTYPE_COUNT)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has dtype %d; expected a linalg_dtype", name, (int)tensor->dtype);
    return check_sizes(tensor, name);
}

static const char *device_type_name(linalg_device_type type) {
    return type == LINALG_CPU ? "cpu" : type == LINALG_CUDA ? "cuda" : "unknown";
}

linalg_status lg_check_device(const linalg_tensor *tensor, const char *name, linalg_device device) {
    if (tensor->device.type == device.type && (device.type == LINALG_CPU || tensor->device.index == device.index))
        return LINALG_OK;
    return LG_FAIL(LINALG_DEVICE_MISMATCH, "%s is on device %s:%d; expected the context's, %s:%d", name,
                   device_type_name(tensor->device.type), tensor->device.index, device_type_name(device.type),
                   device.index);
}

linalg_status lg_check_data(const linalg_tensor *tensor, const char *name) {
    if (!tensor->data)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has NULL data; expected memory for shape %s", name,
                       lg_shape_text(tensor).chars);
    if ((uintptr_t)tensor->data & (uintptr_t)(lg_size_of(tensor->dtype) - 1))
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "%s has data at %p; expected an address aligned to its %s elements",
                       name, tensor->data, linalg_dtype_name(tensor->dtype));
    return LINALG_OK;
}

linalg_status lg_check_output(const linalg_tensor *tensor, const char *name) {
    LG_TRY(lg_check_data(tensor, name));
    if (!lg_may_overlap_itself(tensor))
        return LINALG_OK;
    lg_text strides = {0};
    lg_text_add_numbers(&strides, tensor->strides, tensor->ndim, ", ");
    return LG_FAIL(LINALG_OVERLAP, "%s has shape %s and strides (%s); expected axes that do not overlap", name,
                   lg_shape_text(tensor).chars, strides.chars);
}

linalg_status lg_check_apart(const linalg_tensor *x, const char *x_name, const linalg_tensor *y, const char *y_name) {
    if (lg_may_overlap(x, y))
        return LG_FAIL(LINALG_OVERLAP, "%s (at %p) overlaps %s (at %p); expected an output in memory of its own",
                       x_name, x->data, y_name, y->data);
    return LINALG_OK;
}
