#include "ops/call.h"

#include "base/error.h"
#include "base/options.h"
#include "ops/solve/validate.h"

linalg_status lg_read_call(const linalg_call *given, lg_call *known) {
    linalg_call *call = &known->call;
    if (!given)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "call is NULL; expected a linalg_call");
    LG_TRY(lg_read_options(given, call, sizeof *call));
    if ((unsigned)call->op >= LG_OPERATOR_COUNT)
        return LG_FAIL(LINALG_INVALID_ARGUMENT, "op is %d; expected a linalg_operator", (int)call->op);
    if (call->op != LINALG_GEMM)
        return call->c || call->options ? LG_FAIL(LINALG_INVALID_ARGUMENT, "%s is set; expected NULL for %s",
                                                  call->c ? "c" : "options", lg_operators[call->op].name)
                                        : LINALG_OK;
    const linalg_triangle t = call->triangle;
    if (call->second || call->values || call->pivots || call->info || call->rank || lg_sets_rcond(call) || t.upper ||
        t.right || t.transpose || t.unit_diagonal)
        return LG_FAIL(LINALG_INVALID_ARGUMENT,
                       "a solver's field is set; expected only a, b, c, out, the scalars, route and options for gemm");
    lg_gemm_call *gemm = &known->gemm;
    *gemm = (lg_gemm_call){call->a, call->b, call->c, call->out, "a", "b", "d"};
    LG_TRY(lg_apply_options(call->options, gemm));
    gemm->alpha = call->alpha ? *call->alpha : gemm->alpha;
    gemm->beta = call->beta ? *call->beta : gemm->beta;
    gemm->route = call->route = call->route ? call->route : gemm->route;
    return LINALG_OK;
}

linalg_status lg_describe_call(lg_call *known, linalg_device device, lg_description *described) {
    return known->call.op == LINALG_GEMM ? lg_describe_gemm(&known->gemm, device, described)
                                         : lg_describe_solver(&known->call, device, described);
}
