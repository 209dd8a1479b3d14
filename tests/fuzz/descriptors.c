/* Any descriptors in any call. All are planned. Those that lie within one small buffer also run, under the sanitizers.
 */
#include "ops/solve/validate.h"

#include <linalg/linalg.h>

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(readability-identifier-naming)

enum { BUFFER_BYTES = 1 << 16, MOST_ELEMENTS = 400 };

static _Alignas(8) char buffer[BUFFER_BYTES];

typedef struct {
    const uint8_t *next, *end;
    bool fits;
} reader;

static int byte(reader *r) {
    return r->next < r->end ? *r->next++ : 0;
}

/* Mostly small, and otherwise near a power of two of either sign. */
static int64_t number(reader *r) {
    const int first = byte(r);
    if (first < 224)
        return first % 8 - (first >= 208 ? 8 : 0);
    const uint64_t magnitude = ((uint64_t)1 << byte(r) % 64) - (uint64_t)(first % 2);
    return (int64_t)(first < 248 ? magnitude : -magnitude);
}

/* Unless the input says otherwise, it is dense, with the dtype and shape of `like`. */
static const linalg_tensor *read_tensor(reader *r, linalg_tensor *x, const linalg_tensor *like, int place) {
    const int changes = byte(r);
    *x = *like;
    x->dtype = changes & 1 ? (linalg_dtype)(byte(r) % 8) : x->dtype;
    x->ndim = changes & 2 ? byte(r) % 11 - 1 : x->ndim;
    const int axes = (int)lg_min(x->ndim, LINALG_MAX_DIMS);
    double elements = 1;
    for (int axis = axes - 1; axis >= 0; axis--) {
        x->shape[axis] = changes & 4 ? number(r) : x->shape[axis];
        x->strides[axis] = changes & 8 ? number(r) : elements < 1e18 ? (int64_t)elements : 0;
        elements *= (double)lg_max(x->shape[axis], 1);
        r->fits &= x->shape[axis] <= 1 || (x->strides[axis] > -8 && x->strides[axis] < 8) || !(changes & 8);
    }
    r->fits &= elements <= MOST_ELEMENTS;
    x->data = changes & 16 && byte(r) == 1 ? NULL : buffer + 24576 + (changes & 32 ? byte(r) : place * 1024);
    return changes >= 192 ? NULL : x;
}

static void call_gemm(linalg_context *ctx, reader *r, const linalg_tensor *const given[LG_OPERANDS],
                      const double scalars[2]) {
    const int flags = byte(r);
    const linalg_gemm_options options = {sizeof options,
                                         &scalars[0],
                                         &scalars[1],
                                         flags & 1,
                                         flags & 2,
                                         .bias = flags & 4 ? given[LG_BIAS] : NULL,
                                         .activation = (linalg_activation)(byte(r) % 6),
                                         .batch_invariant = flags & 8,
                                         .a_quantization = {.scales = flags & 16 ? given[LG_A_SCALES] : NULL},
                                         .b_quantization = {.zero_point = flags & 32 ? byte(r) : 0}};
    linalg_gemm_scratch_size(ctx, given[LG_A], given[LG_B], given[LG_C], given[LG_D], &options, &(size_t){0});
    for (int time = 0; r->fits && time < 2; time++)
        linalg_gemm_ex(ctx, given[LG_A], given[LG_B], given[LG_C], given[LG_D], &options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    linalg_context *ctx = NULL;
    linalg_thread_context((linalg_device){LINALG_CPU, 0}, NULL, &ctx);
    reader r = {data, data + size, true};
    const linalg_operator op = (linalg_operator)(byte(&r) % LG_OPERATOR_COUNT);
    const double scalars[] = {1 - byte(&r) % 3, byte(&r) % 2};
    const int flags = byte(&r);
    linalg_call call = {sizeof call, op, .alpha = &scalars[0], .beta = &scalars[1],
                        .triangle = {flags & 1, flags & 2, flags & 4, flags & 8}};
    linalg_tensor tensors[LG_OPERANDS] = {linalg_matrix(NULL, (linalg_device){LINALG_CPU, 0}, LINALG_F32, 3, 3)};
    const linalg_tensor *given[LG_OPERANDS] = {NULL};
    for (int i = 0; i < LG_OPERANDS; i++) {
        const lg_slot *slot = &lg_operators[op].slot[i];
        linalg_tensor like = tensors[0];
        like.ndim -= slot->name ? 2 - slot->axes : 0;
        like.dtype = slot->name && i >= LG_PIVOTS ? LINALG_I32 : like.dtype;
        given[i] = slot->name ? read_tensor(&r, &tensors[i], &like, i) : NULL;
        if (slot->name && (i < LG_BIAS || i >= LG_GEMM_OPERANDS))
            *lg_tensor_in(&call, i) = given[i];
    }
    memset(buffer + 24576, byte(&r), 12288);
    linalg_output_shape(&call, (linalg_output)(flags / 16 % 7), &(linalg_tensor){0});
    if (op == LINALG_GEMM)
        call_gemm(ctx, &r, given, scalars);
    else if (linalg_scratch_size(ctx, &call, &(size_t){0}) == LINALG_OK && r.fits)
        linalg_run(ctx, &call);
    return 0;
}
