#include "bench/cpu_peers.h"

#include "cpu/simd/isa.h"
#include "cpu/vendor/blas.h"
#include "cpu/vendor/onednn_library.h"
#include "ops/gemm/normalize.h"
#include "ops/gemm/pieces.h"

#include <dlfcn.h>
#include <string.h>

/* A peer's calls to its own BLAS functions must not reach the linked one. AddressSanitizer forbids the flag. */
#ifdef __SANITIZE_ADDRESS__
#define OWN_SYMBOLS_FIRST 0
#else
#define OWN_SYMBOLS_FIRST RTLD_DEEPBIND
#endif

enum { COLUMN_MAJOR = 102, AS_IT_IS = 111, TRANSPOSED = 112, XSMM_TRANSPOSED_B = 2 };

/* A problem with one batch axis, in BLAS's terms. */
typedef struct {
    void (*function)(void);
    const lg_gemm *p;
    int m, n, k, lda, ldb, ldd, matrices;
    int op_a, op_b;
} request;

static char *matrix_at(const request *r, int operand, int index) {
    const lg_matrix *x = &r->p->operand[operand];
    return x->data + index * x->batch_strides[0] * lg_size_of(lg_operand_dtype(r->p, operand));
}

/* The interfaces that come in two precisions. Each returns whether it took the problem. */
#define DEFINE_INTERFACES(real)                                                                                        \
    static bool looped_##real(const request *r) {                                                                      \
        typedef void gemm(int, int, int, int, int, int, real, void *, int, void *, int, real, void *, int);            \
        for (int i = 0; i < r->matrices; i++)                                                                          \
            ((gemm *)r->function)(COLUMN_MAJOR, r->op_a, r->op_b, r->m, r->n, r->k, (real)r->p->alpha,                 \
                                  matrix_at(r, LG_A, i), r->lda, matrix_at(r, LG_B, i), r->ldb, (real)r->p->beta,      \
                                  matrix_at(r, LG_D, i), r->ldd);                                                      \
        return true;                                                                                                   \
    }                                                                                                                  \
    static bool batched_##real(const request *r) {                                                                     \
        typedef void gemm(int, int, int, int, int, int, real, void *, int, int, void *, int, int, real, void *, int,   \
                          int, int);                                                                                   \
        const lg_gemm *p = r->p;                                                                                       \
        if (r->matrices == 1 || p->a.batch_strides[0] < p->m * p->k || p->b.batch_strides[0] < p->k * p->n)            \
            return false;                                                                                              \
        ((gemm *)r->function)(COLUMN_MAJOR, r->op_a, r->op_b, r->m, r->n, r->k, (real)p->alpha, p->a.data, r->lda,     \
                              (int)p->a.batch_strides[0], p->b.data, r->ldb, (int)p->b.batch_strides[0],               \
                              (real)p->beta, p->d.data, r->ldd, (int)p->d.batch_strides[0], r->matrices);              \
        return true;                                                                                                   \
    }                                                                                                                  \
    static bool generated_##real(const request *r) {                                                                   \
        typedef void kernel(void *, void *, void *);                                                                   \
        typedef kernel *dispatch(int, int, int, const int *, const int *, const int *, const real *, const real *,     \
                                 const int *, const int *);                                                            \
        if (r->op_a != AS_IT_IS || lg_max(lg_max(r->m, r->n), r->k) > 128)                                             \
            return false;                                                                                              \
        kernel *const code = ((dispatch *)r->function)(                                                                \
            r->m, r->n, r->k, &r->lda, &r->ldb, &r->ldd, &(real){(real)r->p->alpha}, &(real){(real)r->p->beta},        \
            &(int){r->op_b == TRANSPOSED ? XSMM_TRANSPOSED_B : 0}, &(int){0});                                         \
        const int64_t steps[] = {matrix_at(r, LG_A, 1) - r->p->a.data, matrix_at(r, LG_B, 1) - r->p->b.data,           \
                                 matrix_at(r, LG_D, 1) - r->p->d.data};                                                \
        for (int i = 0; code && i < r->matrices; i++)                                                                  \
            code(r->p->a.data + i * steps[0], r->p->b.data + i * steps[1], r->p->d.data + i * steps[2]);               \
        return code != NULL;                                                                                           \
    }

DEFINE_INTERFACES(float)
DEFINE_INTERFACES(double)

/* oneDNN is row-major, so the operands change places. */
static bool row_major_float(const request *r) {
    typedef int gemm(char, char, int64_t, int64_t, int64_t, float, void *, int64_t, void *, int64_t, float, void *,
                     int64_t);
    int status = 0;
    for (int i = 0; status == 0 && i < r->matrices; i++)
        status = ((gemm *)r->function)(r->op_b == TRANSPOSED ? 'T' : 'N', r->op_a == TRANSPOSED ? 'T' : 'N', r->n, r->m,
                                       r->k, (float)r->p->alpha, matrix_at(r, LG_B, i), r->ldb, matrix_at(r, LG_A, i),
                                       r->lda, (float)r->p->beta, matrix_at(r, LG_D, i), r->ldd);
    return status == 0;
}

static lg_onednn onednn;

static bool onednn_product(const request *r) {
    lg_gemm one = *r->p;
    bool took = one.alpha == 1 && one.beta == 0;
    for (int i = 0; took && i < r->matrices; i++) {
        one = lg_piece_number(r->p, (lg_piece_size){r->m, r->n, r->k, 1}, i);
        took = lg_onednn_multiply(&onednn, &one) == LINALG_OK;
    }
    return took;
}

static const struct entry_point {
    const char *symbol;
    linalg_dtype input, output;
    bool (*call)(const request *r);
} entry_points[] = {{"cblas_sgemm", LINALG_F32, LINALG_F32, looped_float},
                    {"cblas_dgemm", LINALG_F64, LINALG_F64, looped_double},
                    {"cblas_gemm_f16f16f32", LINALG_F16, LINALG_F32, looped_float},
                    {"cblas_gemm_bf16bf16f32", LINALG_BF16, LINALG_F32, looped_float},
                    {"cblas_sgemm_batch_strided", LINALG_F32, LINALG_F32, batched_float},
                    {"cblas_dgemm_batch_strided", LINALG_F64, LINALG_F64, batched_double},
                    {"libxsmm_smmdispatch", LINALG_F32, LINALG_F32, generated_float},
                    {"libxsmm_dmmdispatch", LINALG_F64, LINALG_F64, generated_double},
                    {"dnnl_sgemm", LINALG_F32, LINALG_F32, row_major_float},
                    {"dnnl_matmul_primitive_desc_create", LINALG_BF16, LINALG_F32, onednn_product},
                    {"dnnl_matmul_primitive_desc_create", LINALG_BF16, LINALG_BF16, onednn_product},
                    {"dnnl_matmul_primitive_desc_create", LINALG_I8, LINALG_I32, onednn_product}};

static linalg_status add_library(cpu_peers *peers, const char *path, unsigned abilities) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | OWN_SYMBOLS_FIRST);
    if (!library)
        return LG_FAIL(LINALG_IO_ERROR, "--peer could not be loaded: %s", dlerror());
    const int before = peers->count;
    for (int i = 0; i < LG_COUNT(entry_points); i++) {
        const void *symbol = dlsym(library, entry_points[i].symbol);
        /* OpenBLAS 0.3.34 has MKL's batched calls too, but rejects their leading dimensions. */
        if (!symbol || (strstr(entry_points[i].symbol, "batch") && !dlsym(library, "MKL_Get_Version")))
            continue;
        /* Without VNNI its INT8 saturates, and its BF16 is a plain loop. */
        if (entry_points[i].call == onednn_product && !(abilities & LG_CPU_VNNI && lg_onednn_open(library, &onednn)))
            continue;
        if (peers->count == MAX_CPU_CALLS)
            return LG_FAIL(LINALG_INVALID_ARGUMENT, "--peer names too many libraries");
        cpu_call *call = &peers->calls[peers->count++];
        *call = (cpu_call){.kind = &entry_points[i]};
        memcpy((void *)&call->function, (const void *)&symbol, sizeof symbol);
        lg_text_add(&call->name, "%s:%s", basename(path), call->kind->symbol);
    }
    if (peers->count > before) {
        peers->libraries[peers->library_count].name = basename(path);
        peers->libraries[peers->library_count++].module = library;
    }
    return peers->count > before
               ? LINALG_OK
               : LG_FAIL(LINALG_INVALID_ARGUMENT, "--peer %s has no GEMM; expected a CBLAS, oneDNN or LIBXSMM", path);
}

linalg_status cpu_peers_open(cpu_peers *peers, const char *const *paths, int path_count, unsigned abilities) {
    *peers = (cpu_peers){.count = 1};
    lg_text_add(&peers->calls[0].name, "cblas");
    for (int i = 0; i < path_count; i++)
        LG_TRY(add_library(peers, paths[i], abilities));
    return LINALG_OK;
}

bool cpu_call_has_dtypes(const cpu_call *call, const lg_gemm *problem) {
    const lg_gemm *p = problem;
    if (lg_is_int8(p->input))
        return call->kind && call->kind->input == LINALG_I8 && p->output == LINALG_I32;
    return p->input == p->b_input && (call->kind ? p->input == call->kind->input && p->output == call->kind->output
                                                 : !lg_is_narrow(p->input) && p->output == p->input);
}

static linalg_status call_linked(void *state, const lg_gemm *piece) {
    (void)state;
    lg_cblas_gemm(piece);
    return LINALG_OK;
}

static linalg_status call_loaded(void *state, const lg_gemm *piece) {
    const cpu_call *call = state;
    const lg_blas_form form = lg_as_blas(piece);
    const request r = {call->function,
                       piece,
                       (int)piece->m,
                       (int)piece->n,
                       (int)piece->k,
                       (int)form.a.leading,
                       (int)form.b.leading,
                       (int)form.d.leading,
                       (int)piece->batch.shape[0],
                       form.a.transposed ? TRANSPOSED : AS_IT_IS,
                       form.b.transposed ? TRANSPOSED : AS_IT_IS};
    return call->kind->call(&r) ? LINALG_OK : LG_FAIL(LINALG_UNSUPPORTED, "%s refused the problem", call->name.chars);
}

linalg_status cpu_call_run(const cpu_call *call, const lg_gemm *problem) {
    lg_piece_size limit = lg_whole_piece(problem);
    limit.batch = call->kind ? limit.batch : 1;
    return lg_for_each_piece(problem, limit, call->kind ? call_loaded : call_linked, (void *)call);
}
