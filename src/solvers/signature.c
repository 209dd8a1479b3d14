#include "solvers/signature.h"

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
#define SIDES(out) [LG_B] = READS("b", LG_N, LG_K), [LG_D] = WRITES(out, LG_N, LG_K)
#define INVERSE [LG_D] = WRITES("inverse", LG_N, LG_N)
#define TRIANGULAR (LG_TAKES_UPPER | LG_TAKES_RIGHT | LG_TAKES_TRANSPOSE | LG_TAKES_UNIT_DIAGONAL | LG_TAKES_ALPHA)

const lg_signature lg_signatures[LG_OPERATOR_COUNT] = {
    [LINALG_GEMM] = {"gemm"},
    [LINALG_SYRK] = {"syrk", LG_TAKES_TRANSPOSE | LG_TAKES_ALPHA | LG_TAKES_BETA,
                     {[LG_A] = READS("a", LG_N, LG_K), [LG_D] = WRITES("c", LG_N, LG_N)}},
    [LINALG_TRMM] = {"trmm", TRIANGULAR, {SQUARE("a"), SIDES("out")}},
    [LINALG_TRSM] = {"trsm", TRIANGULAR, {SQUARE("a"), SIDES("out")}},
    [LINALG_POTRF] = {"potrf", LG_TAKES_UPPER, {SQUARE("a"), [LG_D] = WRITES("factor", LG_N, LG_N), INFO}},
    [LINALG_POTRI] = {"potri", LG_TAKES_UPPER, {SQUARE("factor"), INVERSE, INFO}},
    [LINALG_POTRS] = {"potrs", LG_TAKES_UPPER, {SQUARE("factor"), SIDES("x"), INFO}},
    [LINALG_GETRF] = {"getrf", 0,
                      {RECTANGLE, [LG_D] = WRITES("lu", LG_M, LG_N), [LG_PIVOTS] = WRITES_VECTOR("pivots"), INFO}},
    [LINALG_GETRI] = {"getri", 0, {SQUARE("lu"), INVERSE, READS_PIVOTS, INFO}},
    [LINALG_GETRS] = {"getrs", LG_TAKES_TRANSPOSE, {SQUARE("lu"), SIDES("x"), READS_PIVOTS, INFO}},
    [LINALG_INVERSE] = {"inverse", 0, {SQUARE("a"), INVERSE, INFO}},
    [LINALG_SOLVE] = {"solve", 0, {SQUARE("a"), SIDES("x"), INFO}},
    [LINALG_DET] = {"det", 0, {SQUARE("a"), [LG_D] = WRITES_NUMBER("det")}},
    [LINALG_SLOGDET] = {"slogdet", 0,
                        {SQUARE("a"), [LG_D] = WRITES_NUMBER("sign"), [LG_SECOND] = WRITES_NUMBER("logabsdet")}},
    [LINALG_QR] = {"qr", 0,
                   {RECTANGLE, [LG_D] = MAY_WRITE("q", LG_M, LG_RANK), [LG_SECOND] = WRITES("r", LG_RANK, LG_N), INFO}},
    [LINALG_GELQF] = {"gelqf", 0,
                      {RECTANGLE, [LG_D] = MAY_WRITE("q", LG_RANK, LG_N), [LG_SECOND] = WRITES("l", LG_M, LG_RANK),
                       INFO}},
    [LINALG_SYEVD] = {"syevd", 0,
                      {SQUARE("a"), [LG_D] = MAY_WRITE("vectors", LG_N, LG_N), [LG_VALUES] = WRITES_VECTOR("values"),
                       INFO}},
    [LINALG_GESVD] = {"gesvd", 0,
                      {RECTANGLE, [LG_D] = MAY_WRITE("u", LG_M, LG_RANK), [LG_SECOND] = MAY_WRITE("vt", LG_RANK, LG_N),
                       [LG_VALUES] = WRITES_VECTOR("s"), INFO}},
};
// clang-format on

lg_shape lg_shape_of(const lg_problem *p, int operand) {
    const int64_t extents[] = {1, p->m, p->n, p->k, lg_rank(p)};
    const lg_slot *slot = lg_slot_of(p, operand);
    const bool turned =
        p->op == LINALG_SYRK ? operand == LG_A && p->triangle.transpose : p->triangle.right && slot->columns == LG_K;
    return (lg_shape){extents[turned ? slot->columns : slot->rows], extents[turned ? slot->rows : slot->columns]};
}

bool lg_replaces(const lg_problem *p, int output, int input) {
    const lg_shape x = lg_shape_of(p, output);
    const lg_shape y = lg_shape_of(p, input);
    return p->op != LINALG_SYRK && input == (int)lg_replaceable_input(p->op) && lg_slot_of(p, output)->axes == 2 &&
           x.rows == y.rows && x.columns == y.columns &&
           lg_same_view(&p->batch, lg_matrix_in(p, output), lg_matrix_in(p, input), x.rows, x.columns);
}
