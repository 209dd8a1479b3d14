#include "cpu/simd/kernels/kernels.h"

static void blocked(const lg_gemm *p, char *scratch) {
    (lg_sums_integers(p)      ? KERNEL(blocked, ints)
     : p->input == LINALG_F64 ? KERNEL(blocked, doubles)
                              : KERNEL(blocked, floats))(p, scratch);
}

static void few_rows(const lg_gemm *p, char *scratch) {
    (lg_sums_integers(p)      ? KERNEL(few_rows, ints)
     : p->input == LINALG_F64 ? KERNEL(few_rows, doubles)
                              : KERNEL(few_rows, floats))(p, scratch);
}

static void tiny(const lg_gemm *p, char *scratch) {
    (p->input == LINALG_F64 ? KERNEL(tiny, doubles) : KERNEL(tiny, floats))(p, scratch);
}

static void lanes(const lg_solver *p, char *scratch) {
    (p->input == LINALG_F64 ? KERNEL(lanes, doubles) : KERNEL(lanes, floats))(p, scratch);
}

static linalg_status transfer(void *unused, const lg_transfer *t) {
    (void)unused;
    (t->to_dtype == LINALG_F64 ? KERNEL(transfer, doubles) : KERNEL(transfer, floats))(t);
    return LINALG_OK;
}

static linalg_status inspect(void *unused, const lg_transfer *source) {
    (void)unused;
    (source->from_dtype == LINALG_F64 ? KERNEL(inspect, doubles) : KERNEL(inspect, floats))(source);
    return LINALG_OK;
}

static linalg_status scale_columns(void *unused, const lg_column_scaling *scaling) {
    (void)unused;
    (scaling->dtype == LINALG_F64 ? KERNEL(scale_columns, doubles) : KERNEL(scale_columns, floats))(scaling);
    return LINALG_OK;
}

/* Less one, a zero becomes the greatest. */
static inline uint16_t lesser_key(uint16_t least, uint16_t value) {
    const uint16_t key = (uint16_t)(2 * value - 1);
    return key < least ? key : least;
}

/* Several streams keep more cache lines on their way at once. */
static float least_bf16(const uint16_t *values, int64_t count) {
    enum { INFINITE = 0x7f80, STREAMS = 8 };
    const int64_t each = count / STREAMS;
    uint16_t least = 2 * INFINITE - 1;
    for (int64_t i = 0; i < each; i++)
        for (int stream = 0; stream < STREAMS; stream++)
            least = lesser_key(least, values[stream * each + i]);
    for (int64_t i = STREAMS * each; i < count; i++)
        least = lesser_key(least, values[i]);
    return lg_bf16_to_float((uint16_t)((least + 1) / 2));
}

#define SPELL_NOW(name) #name
#define SPELL(name) SPELL_NOW(name)

const lg_cpu_kernels JOIN(lg_kernels, LG_ISA) = {SPELL(LG_ISA), VECTOR_BYTES, blocked,  few_rows, tiny,         lanes,
                                                 lg_widen,      least_bf16,   transfer, inspect,  scale_columns};
