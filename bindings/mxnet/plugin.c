/* The entry points that mx.library.load looks for, in version 11 of MXNet's plugin interface. Most return 1 on success.
 */
#include "registry.h"

#include <stdlib.h>
#include <string.h>

#define ENTRY __attribute__((visibility("default")))
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-unused-parameters,readability-non-const-parameter,cert-dcl37-c,cert-dcl51-cpp)

enum { INTERFACE_VERSION = 11, MXNET_1_9_1 = 10901, DENSE = 0, ROW_SPARSE = 1 };

/* MXNet loads a library as often as it is asked to, but can replace an operator only once. */
static bool is_inside_mxnet, has_registered;
static _Thread_local bool has_message;

static int succeeded(linalg_status status) {
    has_message = status != LINALG_OK;
    return status == LINALG_OK;
}

ENTRY int _msgSize(void) {
    return has_message;
}

ENTRY int _msgGet(int index, const char **message) {
    *message = linalg_last_error();
    has_message = false;
    return 1;
}

ENTRY int _opVersion(void) {
    return INTERFACE_VERSION;
}

ENTRY int initialize(int version) {
    if (version != MXNET_1_9_1)
        return succeeded(linalg_fail(LINALG_UNSUPPORTED, "MXNet's version is %d; expected %d", version, MXNET_1_9_1));
    is_inside_mxnet = has_registered || succeeded(open_registry());
    return is_inside_mxnet;
}

ENTRY int _opRegSize(void) {
    return has_registered ? 0 : mxnet_operator_count;
}

/* The "functions" that MXNet gets are only ever handed back, so they are the operator's row. */
ENTRY int _opRegGet(int index, const char **name, int *is_subgraph, const char *const **forward_devices,
                    const void *const **forward, int *forward_count, const char *const **backward_devices,
                    const void *const **backward, int *backward_count, void *stateful_devices, void *stateful,
                    int *stateful_count, const void **parse, const void **infer_type, const void **infer_storage,
                    const void **infer_shape, const void **mutate) {
    static const char *const devices[] = {"cpu", "gpu"};
    static const void *functions[2];
    const mxnet_operator *replaced = &mxnet_operators[index];
    *parse = *infer_type = *infer_shape = functions[0] = functions[1] = replaced;
    *infer_storage = *mutate = NULL;
    *name = replaced->name;
    *forward_devices = *backward_devices = devices;
    *forward = *backward = functions;
    *forward_count = 2;
    *backward_count = replaced->twin != NULL; /* only to make a place for the twin's gradient */
    *is_subgraph = *stateful_count = 0;
    if (is_inside_mxnet)
        set_definition_aside(replaced);
    return 1;
}

/* MXNet asks this once it has registered the operators. */
ENTRY int _partRegSize(void) {
    for (int i = 0; i < _opRegSize(); i++)
        restore_definition(&mxnet_operators[i]);
    has_registered = true;
    return 0;
}

ENTRY int _passRegSize(void) {
    return 0;
}

typedef struct {
    const int64_t **shapes;
    const int *ndims;
    void **data;
    const int *types;
    const char **devices;
    const int *device_indices;
    int count;
} arrays;

static linalg_status view_arrays(arrays given, linalg_tensor *views) {
    enum { MXNET_BFLOAT16 = 12 };
    static const linalg_dtype dtypes[] = {LINALG_F32, LINALG_F64, LINALG_F16, LINALG_U8, LINALG_I32, LINALG_I8};
    for (int i = 0; i < given.count && i < MOST_TENSORS; i++) {
        const int type = given.types[i];
        if (type != MXNET_BFLOAT16 && (size_t)type >= sizeof dtypes / sizeof *dtypes)
            return linalg_fail(LINALG_DTYPE_MISMATCH, "an array has MXNet's dtype %d; expected a floating-point one",
                               type);
        if (given.ndims[i] > LINALG_MAX_DIMS)
            return linalg_fail(LINALG_UNSUPPORTED, "an array has %d axes; expected at most %d", given.ndims[i],
                               LINALG_MAX_DIMS);
        const bool on_gpu = strcmp(given.devices[i], "gpu") == 0;
        const linalg_device device = {on_gpu ? LINALG_CUDA : LINALG_CPU, on_gpu ? given.device_indices[i] : 0};
        views[i] = linalg_dense(given.data[i], device, type == MXNET_BFLOAT16 ? LINALG_BF16 : dtypes[type],
                                given.ndims[i], given.shapes[i]);
    }
    return LINALG_OK;
}

/* Row-sparse weights that have all their rows are dense. MXNet's own FullyConnected takes no others. */
static linalg_status check_storage(const request *r, const int *storage, const int64_t *rows_present) {
    for (int i = 0; i < r->in_count; i++)
        if (storage[i] != DENSE && (storage[i] != ROW_SPARSE || rows_present[i] != r->in[i].shape[0]))
            return linalg_fail(LINALG_UNSUPPORTED, "input %d is sparse; expected all its rows to be present", i);
    return LINALG_OK;
}

ENTRY int _opCallFCompute(const mxnet_operator *called, const char *const *keys, const char *const *values,
                          int attribute_count, const int64_t **in_shapes, int *in_ndims, void **in_data, int *in_types,
                          size_t *in_versions, const char **in_devices, int *in_device_indices, int in_count,
                          const int64_t **out_shapes, int *out_ndims, void **out_data, int *out_types,
                          size_t *out_versions, const char **out_devices, int *out_device_indices, int out_count,
                          void *(*allocate)(void *, int), void *allocator, void *allocate_on_gpu, void *gpu_allocator,
                          void *stream, void *allocate_sparse, void *sparse_allocator, int *in_storage,
                          int *out_storage, void **in_indices, void **out_indices, void **in_row_starts,
                          void **out_row_starts, int64_t *in_index_counts, int64_t *out_index_counts,
                          int64_t *in_row_start_counts, int64_t *out_row_start_counts, void *cpu_generators,
                          void *gpu_generators) {
    request r = {NULL, keys, values, attribute_count, .in_count = in_count, .allocate = allocate, .user = allocator};
    return succeeded(view_arrays(
               (arrays){in_shapes, in_ndims, in_data, in_types, in_devices, in_device_indices, in_count}, r.in)) &&
           succeeded(view_arrays(
               (arrays){out_shapes, out_ndims, out_data, out_types, out_devices, out_device_indices, out_count},
               r.out)) &&
           succeeded(check_storage(&r, in_storage, in_index_counts)) &&
           succeeded(linalg_thread_context(r.out[0].device, NULL, &r.ctx)) &&
           succeeded(linalg_context_set_stream(r.ctx, r.out[0].device.type == LINALG_CUDA ? stream : NULL)) &&
           succeeded(called->compute(&r));
}

ENTRY int _opCallFree(void *memory) {
    free(memory);
    return 1;
}

/* These must exist, but belong to features that the plugin does not register, or to rules that stay MXNet's. */
#define NEVER_CALLED(name)                                                                                             \
    ENTRY int name(void) {                                                                                             \
        return succeeded(linalg_fail(LINALG_UNSUPPORTED, "MXNet called %s, which the plugin does not offer", #name));  \
    }

NEVER_CALLED(_opCallParseAttrs)
NEVER_CALLED(_opCallInferShape)
NEVER_CALLED(_opCallInferType)
NEVER_CALLED(_opCallInferSType)
NEVER_CALLED(_opCallMutateInputs)
NEVER_CALLED(_opCallCreateOpState)
NEVER_CALLED(_opCallDestroyOpState)
NEVER_CALLED(_opCallFStatefulCompute)
NEVER_CALLED(_partRegGetCount)
NEVER_CALLED(_partRegGet)
NEVER_CALLED(_partCallSupportedOps)
NEVER_CALLED(_partCallCreateSelector)
NEVER_CALLED(_partCallSelect)
NEVER_CALLED(_partCallSelectInput)
NEVER_CALLED(_partCallSelectOutput)
NEVER_CALLED(_partCallFilter)
NEVER_CALLED(_partCallReset)
NEVER_CALLED(_partCallReviewSubgraph)
NEVER_CALLED(_passRegGet)
NEVER_CALLED(_passCallGraphPass)
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-unused-parameters,readability-non-const-parameter,cert-dcl37-c,cert-dcl51-cpp)
