#include "gpu/arch/tma_descriptor.h"

#include "base/error.h"
#include "gpu/runtime/driver.h"
#include "gpu/runtime/launcher.h"

/* The enums of cuTensorMapEncodeTiled. */
enum { TYPE_UINT8 = 0, TYPE_UINT16 = 1, SWIZZLE_64B = 2, SWIZZLE_128B = 3, PROMOTE_TO_256B = 3 };

linalg_status lg_encode_tensor_map(const lg_map_request *request, lg_tensor_map *map) {
    const lg_map_request *r = request;
    const uint64_t extents[] = {(uint64_t)r->extent[0], (uint64_t)r->extent[1], (uint64_t)r->extent[2]};
    const uint64_t strides[] = {(uint64_t)(r->extent[1] > 1 ? r->line_stride : LG_CHUNK),
                                (uint64_t)(r->extent[2] > 1 ? r->matrix_stride : LG_CHUNK)};
    const int status = lg_process_driver()->encode_tensor_map(
        map, r->element_bytes == 1 ? TYPE_UINT8 : TYPE_UINT16, 3, r->data, extents, strides,
        (const uint32_t[]){(uint32_t)r->box[0], (uint32_t)r->box[1], 1}, (const uint32_t[]){1, 1, 1}, 0,
        r->box[0] * r->element_bytes == 128 ? SWIZZLE_128B : SWIZZLE_64B, PROMOTE_TO_256B, 0);
    return status == 0 ? LINALG_OK
                       : LG_FAIL(LINALG_UNSUPPORTED, "cuTensorMapEncodeTiled failed with status %d", status);
}
