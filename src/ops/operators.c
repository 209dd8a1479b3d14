#include "ops/operators.h"

#include "base/error.h"
#include "ops/gemm/route.h"
#include "ops/solve/route.h"

#include <string.h>

// clang-format off
#define READS(name, rows, columns) {name, 2, rows, columns}
#define WRITES(name, rows, columns) {name, 2, rows, columns, .written = true}
#define MAY_WRITE(name, rows, columns) {name, 2, rows, columns, .written = true, .optional = true}
#define WRITES_VECTOR(name) {name, 1, LG_RANK, .written = true}
#define WRITES_NUMBER(name) {name, .written = true}
#define READS_PIVOTS [LG_PIVOTS] = {"pivots", 1, LG_RANK}
#define INFO [LG_INFO] = {"info", .written = true, .optional = true}
#define SQUARE(name) [LG_A] = READS(name, LG_N, LG_N)
#define RECTANGLE [LG_A] = READS("a", LG_M, LG_N)
#define REFLECTORS(count) [LG_A] = READS("factors", LG_M, LG_N), [LG_VALUES] = {"tau", 1, count}
#define SIDES(out) [LG_B] = READS("b", LG_N, LG_K), [LG_D] = WRITES(out, LG_N, LG_K)
#define INVERSE [LG_D] = WRITES("inverse", LG_N, LG_N)
#define SOLVER &lg_solver_family
#define GEMM_VECTOR(name) {name, 2, LG_M, LG_N, .optional = true}
#define TRIANGULAR (LG_TAKES_UPPER | LG_TAKES_RIGHT | LG_TAKES_TRANSPOSE | LG_TAKES_UNIT_DIAGONAL | LG_TAKES_ALPHA)

const lg_operator lg_operators[LG_OPERATOR_COUNT] = {
    [LINALG_GEMM] = {"gemm", &lg_gemm_family, LG_TAKES_ALPHA | LG_TAKES_BETA,
                     {READS("a", LG_M, LG_K), READS("b", LG_K, LG_N), READS("c", LG_M, LG_N), WRITES("d", LG_M, LG_N),
                      GEMM_VECTOR("bias"), GEMM_VECTOR("a_scales"), GEMM_VECTOR("b_scales"), GEMM_VECTOR("a_zeros"),
                      GEMM_VECTOR("b_zeros")}},
    [LINALG_SYRK] = {"syrk", SOLVER, LG_TAKES_TRANSPOSE | LG_TAKES_ALPHA | LG_TAKES_BETA,
                     {[LG_A] = READS("a", LG_N, LG_K), [LG_D] = WRITES("c", LG_N, LG_N)}},
    [LINALG_TRMM] = {"trmm", SOLVER, TRIANGULAR, {SQUARE("a"), SIDES("out")}},
    [LINALG_TRSM] = {"trsm", SOLVER, TRIANGULAR, {SQUARE("a"), SIDES("out")}},
    [LINALG_POTRF] = {"potrf", SOLVER, LG_TAKES_UPPER, {SQUARE("a"), [LG_D] = WRITES("factor", LG_N, LG_N), INFO}},
    [LINALG_POTRI] = {"potri", SOLVER, LG_TAKES_UPPER, {SQUARE("factor"), INVERSE, INFO}},
    [LINALG_POTRS] = {"potrs", SOLVER, LG_TAKES_UPPER, {SQUARE("factor"), SIDES("x"), INFO}},
    [LINALG_GETRF] = {"getrf", SOLVER, 0,
                      {RECTANGLE, [LG_D] = WRITES("lu", LG_M, LG_N), [LG_PIVOTS] = WRITES_VECTOR("pivots"), INFO}},
    [LINALG_GETRI] = {"getri", SOLVER, 0, {SQUARE("lu"), INVERSE, READS_PIVOTS, INFO}},
    [LINALG_GETRS] = {"getrs", SOLVER, LG_TAKES_TRANSPOSE, {SQUARE("lu"), SIDES("x"), READS_PIVOTS, INFO}},
    [LINALG_INVERSE] = {"inverse", SOLVER, 0, {SQUARE("a"), INVERSE, INFO}},
    [LINALG_SOLVE] = {"solve", SOLVER, 0, {SQUARE("a"), SIDES("x"), INFO}},
    [LINALG_DET] = {"det", SOLVER, 0, {SQUARE("a"), [LG_D] = WRITES_NUMBER("det")}},
    [LINALG_SLOGDET] = {"slogdet", SOLVER, 0,
                        {SQUARE("a"), [LG_D] = WRITES_NUMBER("sign"), [LG_SECOND] = WRITES_NUMBER("logabsdet")}},
    [LINALG_QR] = {"qr", SOLVER, 0,
                   {RECTANGLE, [LG_D] = MAY_WRITE("q", LG_M, LG_RANK), [LG_SECOND] = WRITES("r", LG_RANK, LG_N), INFO}},
    [LINALG_GELQF] = {"gelqf", SOLVER, 0,
                      {RECTANGLE, [LG_D] = MAY_WRITE("q", LG_RANK, LG_N), [LG_SECOND] = WRITES("l", LG_M, LG_RANK),
                       INFO}},
    [LINALG_SYEVD] = {"syevd", SOLVER, 0,
                      {SQUARE("a"), [LG_D] = MAY_WRITE("vectors", LG_N, LG_N), [LG_VALUES] = WRITES_VECTOR("values"),
                       INFO}},
    [LINALG_GESVD] = {"gesvd", SOLVER, 0,
                      {RECTANGLE, [LG_D] = MAY_WRITE("u", LG_M, LG_RANK), [LG_SECOND] = MAY_WRITE("vt", LG_RANK, LG_N),
                       [LG_VALUES] = WRITES_VECTOR("s"), INFO}},
    [LINALG_QR_COMPLETE] = {"qr_complete", SOLVER, 0,
                            {RECTANGLE, [LG_D] = WRITES("q", LG_M, LG_M), [LG_SECOND] = WRITES("r", LG_M, LG_N), INFO}},
    [LINALG_GEQRF] = {"geqrf", SOLVER, 0,
                      {RECTANGLE, [LG_D] = WRITES("factors", LG_M, LG_N), [LG_VALUES] = WRITES_VECTOR("tau"), INFO}},
    [LINALG_ORGQR] = {"orgqr", SOLVER, 0, {REFLECTORS(LG_K), [LG_D] = WRITES("q", LG_M, LG_N)}},
    [LINALG_ORMQR] = {"ormqr", SOLVER, LG_TAKES_RIGHT | LG_TAKES_TRANSPOSE,
                      {REFLECTORS(LG_RANK), [LG_B] = READS("b", LG_M, LG_K), [LG_D] = WRITES("out", LG_M, LG_K)}},
    [LINALG_LSTSQ] = {"lstsq", SOLVER, LG_TAKES_RCOND,
                      {RECTANGLE, [LG_B] = READS("b", LG_M, LG_K), [LG_D] = WRITES("x", LG_N, LG_K), INFO,
                       [LG_FOUND_RANK] = {"rank", .written = true, .optional = true}}},
};
// clang-format on

lg_shape lg_operand_shape(linalg_operator op, int operand, int64_t m, int64_t n, int64_t k, linalg_triangle triangle) {
    const int64_t extents[] = {1, m, n, k, lg_min(m, n)};
    const lg_slot *slot = &lg_operators[op].slot[operand];
    const bool turned =
        op == LINALG_SYRK ? operand == LG_A && triangle.transpose : triangle.right && slot->columns == LG_K;
    return (lg_shape){extents[turned ? slot->columns : slot->rows], extents[turned ? slot->rows : slot->columns]};
}

const lg_family *lg_family_of(linalg_operator op) {
    return lg_operators[op].family;
}

const char *linalg_operator_name(linalg_operator op) {
    return (unsigned)op < LG_OPERATOR_COUNT ? lg_operators[op].name : "an unknown operator";
}

linalg_status linalg_operator_named(const char *name, linalg_operator *op) {
    for (int i = 0; name && op && i < LG_OPERATOR_COUNT; i++)
        if (strcmp(name, lg_operators[i].name) == 0) {
            *op = (linalg_operator)i;
            return LINALG_OK;
        }
    return LG_FAIL(LINALG_INVALID_ARGUMENT,
                   "name is \"%s\"; expected an operator, such as \"gemm\", and a place for it", name ? name : "NULL");
}
