/* MKL's compact interface, which also keeps a matrix in each lane. Its LU does not pivot, so it is only reported beside
   the vendor's figure. The time includes packing and unpacking. */
#include "bench/solver_peer.h"

#include <dlfcn.h>

enum { COLUMN_MAJOR = 102, LOWER = 122, LARGEST_SIDE = 64, WIDEST_VECTOR = 64 };

typedef void (*routine)(void);

static routine find(const solver_call *call, const char *name) {
    lg_text symbol = {0};
    lg_text_add(&symbol, name, call->peer->step.dtype == LINALG_F64 ? 'd' : 's');
    void *address = dlsym(call->module, symbol.chars);
    routine found = NULL;
    memcpy((void *)&found, (const void *)&address, sizeof found);
    return found;
}

#define CALL(name, parameters, ...)                                                                                    \
    ((void(*) parameters)find(call, "mkl_%c" name "_compact"))(COLUMN_MAJOR, __VA_ARGS__)

static linalg_status run(solver_call *call) {
    const solver_peer *s = call->peer;
    const int n = (int)s->step.n;
    const int count = (int)s->step.count;
    const int format = call->length;
    char *packed = call->packed;
    int info = 0;
    CALL("gepack", (int, int, int, void *, int, void *, int, int, int), n, n, call->parameters, n, packed, n, format,
         count);
    if (s->problem.op == LINALG_POTRF) {
        CALL("potrf", (int, int, int, void *, int, int *, int, int), LOWER, n, packed, n, &info, format, count);
    } else {
        CALL("getrfnp", (int, int, int, void *, int, int *, int, int), n, n, packed, n, &info, format, count);
        CALL("getrinp", (int, int, void *, int, void *, int, int *, int, int), n, packed, n, call->lapack.workspace,
             n * count, &info, format, count);
    }
    CALL("geunpack", (int, int, int, void *, int, void *, int, int, int), n, n, call->parameters, n, packed, n, format,
         count);
    return LINALG_OK;
}

linalg_status add_compact_calls(solver_peer *s, void *module) {
    const lg_step *step = &s->step;
    if (!dlsym(module, "mkl_get_format_compact") || !lg_is(&s->problem, LG_OP(POTRF) | LG_OP(INVERSE)) ||
        step->n > LARGEST_SIDE || step->count * step->n > INT32_MAX)
        return LINALG_OK;
    solver_call *call = solver_peer_add(s, run, "MKL's compact interface");
    const int64_t bytes = step->n * step->n * lg_size_of(step->dtype);
    char *pointers = NULL;
    call->aside = true;
    call->module = module;
    call->length = ((int (*)(void))find(call, "mkl_get_format_compact"))();
    LG_TRY(solver_peer_allocate(s, step->count * (int64_t)sizeof(char *), &pointers));
    for (int64_t i = 0; i < step->count; i++)
        ((char **)pointers)[i] = step->a.data + i * bytes;
    call->parameters = pointers;
    LG_TRY(solver_peer_allocate(s, (step->count + WIDEST_VECTOR) * step->n * lg_size_of(step->dtype),
                                &call->lapack.workspace));
    return solver_peer_allocate(s, (step->count + WIDEST_VECTOR) * bytes, &call->packed);
}
