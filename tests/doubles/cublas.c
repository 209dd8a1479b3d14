/* Stands in for cuBLAS VERSION (7000, 7050 or 8000), which can no longer be had: it has only that version's symbols,
   and records calls in place of computing. */
#include "record.h"

#define EXPORTED __attribute__((visibility("default")))
#define SHAPE void *handle, int op_a, int op_b, int m, int n, int k, const void *alpha
#define RECORD(...)                                                                                                    \
    (void)handle, (void)alpha, (void)beta;                                                                             \
    latest = (cublas_record){__func__, latest.calls + 1, op_a, op_b, m, n, k, lda, ldb, ldc, a, b, c, __VA_ARGS__};    \
    return 0

// NOLINTBEGIN(readability-identifier-naming)
EXPORTED cublas_record latest;

EXPORTED int cublasCreate_v2(void **handle) {
    *handle = &latest;
    return 0;
}

EXPORTED int cublasDestroy_v2(void *handle) {
    return handle != &latest;
}

#define UNUSED_ROUTINE(name)                                                                                           \
    EXPORTED void cublas##name##_v2(void) {}
UNUSED_ROUTINE(Ssyrk)
UNUSED_ROUTINE(Dsyrk)
UNUSED_ROUTINE(Strmm)
UNUSED_ROUTINE(Dtrmm)
UNUSED_ROUTINE(Strsm)
UNUSED_ROUTINE(Dtrsm)

EXPORTED int cublasSetStream_v2(void *handle, void *stream) {
    (void)stream;
    return handle != &latest;
}

EXPORTED int cublasSetPointerMode_v2(void *handle, int mode) {
    (void)mode;
    return handle != &latest;
}

EXPORTED int cublasSgemm_v2(SHAPE, const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc) {
    RECORD(.count = 1);
}

EXPORTED int cublasDgemm_v2(SHAPE, const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc) {
    RECORD(.count = 1);
}

#if VERSION >= 7050
EXPORTED int cublasSgemmEx(SHAPE, const void *a, int a_type, int lda, const void *b, int b_type, int ldb,
                           const void *beta, void *c, int c_type, int ldc) {
    RECORD(a_type, b_type, c_type, 1);
}
#endif

#if VERSION >= 8000
EXPORTED int cublasGetProperty(int property, int *value) {
    *value = property == 0 ? VERSION / 1000 : 0;
    return 0;
}

#define STRIDED                                                                                                        \
    const void *a, int lda, long long a_stride, const void *b, int ldb, long long b_stride, const void *beta, void *c, \
        int ldc, long long c_stride, int count

EXPORTED int cublasSgemmStridedBatched(SHAPE, STRIDED) {
    RECORD(.count = count, a_stride, b_stride, c_stride);
}

EXPORTED int cublasDgemmStridedBatched(SHAPE, STRIDED) {
    RECORD(.count = count, a_stride, b_stride, c_stride);
}
#endif
// NOLINTEND(readability-identifier-naming)
