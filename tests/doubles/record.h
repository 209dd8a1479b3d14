/* What a test double of cuBLAS remembers of its latest product. */
#ifndef DOUBLES_RECORD_H
#define DOUBLES_RECORD_H

typedef struct {
    const char *function;
    int calls;
    int op_a, op_b, m, n, k, lda, ldb, ldc;
    const void *a, *b, *c;
    int a_type, b_type, c_type, count;
    long long a_stride, b_stride, c_stride;
} cublas_record;

#endif
