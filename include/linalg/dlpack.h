/* Views between linalg and DLPack, without a copy. This header is inline so that it uses the host's own DLPack
   (0.6 or later); <linalg/linalg.h> does not include it. */
#ifndef LINALG_DLPACK_H
#define LINALG_DLPACK_H

#include <linalg/tensor.h>

#include <dlpack/dlpack.h>

static inline DLDataType linalg_dlpack_dtype(linalg_dtype dtype) {
    static const uint8_t codes[] = {kDLFloat, kDLFloat, kDLFloat, kDLBfloat, kDLInt, kDLUInt, kDLInt};
    const size_t size = linalg_dtype_size(dtype);
    const DLDataType type = {codes[size > 0 ? dtype : 0], (uint8_t)(8 * size), 1};
    return type;
}

/* Pinned memory counts as the CPU's, and managed memory as the GPU's. */
static inline linalg_status linalg_from_dlpack(const DLTensor *from, linalg_tensor *view) {
    if (!from || !view)
        return linalg_fail(LINALG_INVALID_ARGUMENT, "%s is NULL; expected a tensor", from ? "view" : "from");
    if (from->ndim < 0 || from->ndim > LINALG_MAX_DIMS || (from->ndim > 0 && !from->shape))
        return linalg_fail(LINALG_INVALID_ARGUMENT, "the tensor has ndim %d; expected 0 to %d, and a shape",
                           (int)from->ndim, LINALG_MAX_DIMS);
    const DLDeviceType where = from->device.device_type;
    const int on_gpu = where == kDLCUDA || where == kDLCUDAManaged;
    if (!on_gpu && where != kDLCPU && where != kDLCUDAHost)
        return linalg_fail(LINALG_UNSUPPORTED, "the tensor has DLPack device type %d; expected the CPU or CUDA",
                           (int)where);
    const linalg_device device = {on_gpu ? LINALG_CUDA : LINALG_CPU, on_gpu ? from->device.device_id : 0};

    for (int dtype = 0; dtype <= LINALG_I32; dtype++) {
        const DLDataType type = linalg_dlpack_dtype((linalg_dtype)dtype);
        if (type.code != from->dtype.code || type.bits != from->dtype.bits || from->dtype.lanes != 1)
            continue;
        *view = linalg_dense(from->data ? (char *)from->data + from->byte_offset : NULL, device, (linalg_dtype)dtype,
                             from->ndim, from->shape);
        for (int axis = 0; from->strides && axis < from->ndim; axis++)
            view->strides[axis] = from->strides[axis];
        return LINALG_OK;
    }
    static const char *const kinds[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    return linalg_fail(
        LINALG_UNSUPPORTED,
        "the tensor's dtype is %s%d%s; expected float16, bfloat16, float32, float64, int8, uint8 or int32",
        from->dtype.code < sizeof kinds / sizeof *kinds ? kinds[from->dtype.code] : "float", from->dtype.bits,
        from->dtype.lanes != 1 ? " in vectors" : "");
}

/* The view's shape and strides point into `from`, which must outlive it. */
static inline linalg_status linalg_to_dlpack(linalg_tensor *from, DLTensor *view) {
    if (!from || !view)
        return linalg_fail(LINALG_INVALID_ARGUMENT, "%s is NULL; expected a tensor", from ? "view" : "from");
    if (from->ndim < 0 || from->ndim > LINALG_MAX_DIMS || linalg_dtype_size(from->dtype) == 0)
        return linalg_fail(LINALG_INVALID_ARGUMENT, "from has ndim %d and dtype %d; expected a valid descriptor",
                           from->ndim, (int)from->dtype);
    view->data = from->data;
    view->device.device_type = from->device.type == LINALG_CUDA ? kDLCUDA : kDLCPU;
    view->device.device_id = from->device.index;
    view->ndim = from->ndim;
    view->dtype = linalg_dlpack_dtype(from->dtype);
    view->shape = from->shape;
    view->strides = from->strides;
    view->byte_offset = 0;
    return LINALG_OK;
}

#endif
