#include "workload/parse.h"

#include "base/tensor.h"
#include "workload/line_call.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t"
#define BAD_LINE(...) LG_FAIL(LINALG_INVALID_ARGUMENT, __VA_ARGS__)

typedef enum {
    KEY_M,
    KEY_N,
    KEY_K,
    KEY_LAYOUT,
    KEY_BATCH,
    KEY_CALLS,
    KEY_OUT,
    KEY_ALPHA,
    KEY_BETA,
    KEY_PRECISION,
    KEY_ROUTE,
    KEY_B_DTYPE,
    KEY_BIAS_DTYPE,
    KEY_ACTIVATION,
    KEY_PACKED,
    KEY_INVARIANT,
    KEY_NRHS,
    KEY_RCOND,
    KEY_SIDE, /* this and the next seven have two values each */
    KEY_TRIANGLE,
    KEY_TRANSPOSE,
    KEY_DIAGONAL,
    KEY_VECTORS,
    KEY_INFO,
    KEY_IN_PLACE,
    KEY_RANK,
    KEY_SCALE, /* of a, b and d */
    KEY_ZERO = KEY_SCALE + 3,
    KEY_VECTOR = KEY_ZERO + 3,
    KEY_STRIDES = KEY_VECTOR + LG_GEMM_OPERANDS - LG_BIAS,
    KEY_OFFSET = KEY_STRIDES + LG_OPERANDS,
    KEY_COUNT = KEY_OFFSET + LG_OPERANDS
} key;

// clang-format off
#define SHARED_KEYS "m", "n", "k", "layout", "batch", "calls", [KEY_ALPHA] = "alpha", "beta", [KEY_ROUTE] = "route"
#define VECTOR_KEYS(suffix) "bias" suffix, "a_scales" suffix, "b_scales" suffix, "a_zeros" suffix, "b_zeros" suffix
#define GEMM_OPERAND_KEYS(suffix) "a" suffix, "b" suffix, "c" suffix, "d" suffix, VECTOR_KEYS(suffix)
#define SOLVER_OPERAND_KEYS(first, suffix) [(first) + LG_A] = "a" suffix, "b" suffix, NULL, "d" suffix, \
    [(first) + LG_SECOND] = "second" suffix, "values" suffix, "pivots" suffix, "info" suffix, "rank" suffix
static const char *const gemm_keys[KEY_COUNT] = {
    SHARED_KEYS, "b_dtype", "bias_dtype", "activation", "packed", "invariant",
    [KEY_OUT] = "out", [KEY_PRECISION] = "precision",
    [KEY_SCALE] = "a_scale", "b_scale", "d_scale", "a_zero", "b_zero", "d_zero",
    VECTOR_KEYS(""), GEMM_OPERAND_KEYS("_strides"), [KEY_OFFSET] = GEMM_OPERAND_KEYS("_offset")};
static const char *const solver_keys[KEY_COUNT] = {
    SHARED_KEYS, [KEY_NRHS] = "nrhs", "rcond", "side", "triangle", "transpose", "diagonal", "vectors", "info",
    "in_place", "rank",
    SOLVER_OPERAND_KEYS(KEY_STRIDES, "_strides"), SOLVER_OPERAND_KEYS(KEY_OFFSET, "_offset")};
// clang-format on

typedef struct {
    const char *const *names;  /* NULL for the keys that the operator lacks */
    const char *of[KEY_COUNT]; /* each key's text, or NULL */
} values;

static linalg_status parse_choice(const char *what, const char *word, const char *const *names, int count, int *index) {
    lg_text expected = {0};
    for (*index = 0; *index < count; ++*index) {
        if (strcmp(word, names[*index]) == 0)
            return LINALG_OK;
        lg_text_add(&expected, "%s%s", *index == 0 ? "" : *index + 1 < count ? ", " : " or ", names[*index]);
    }
    return BAD_LINE("%s is \"%s\"; expected %s", what, word, expected.chars);
}

static linalg_status parse_dtype(const char *what, const char *word, linalg_dtype *dtype) {
    const char *names[LG_DTYPE_COUNT];
    for (int i = 0; i < LG_COUNT(names); i++)
        names[i] = linalg_dtype_name((linalg_dtype)i);
    int index = 0;
    LG_TRY(parse_choice(what, word, names, LG_COUNT(names), &index));
    *dtype = (linalg_dtype)index;
    return LINALG_OK;
}

/* Returns how many there are, or -1. */
static int scan_integers(const char *text, char separator, int64_t lowest, int64_t *numbers, int most) {
    for (int count = 0; count < most;) {
        char *end = NULL;
        errno = 0;
        numbers[count] = strtoll(text, &end, 10);
        if (end == text || errno != 0 || numbers[count] < lowest || numbers[count] > LG_MAX_ELEMENTS)
            return -1;
        count++;
        if (*end != separator || !*end)
            return *end ? -1 : count;
        text = end + 1;
    }
    return -1;
}

static linalg_status parse_count(const values *v, key which, int64_t lowest, int64_t *count) {
    if (v->of[which] && scan_integers(v->of[which], '\0', lowest, count, 1) != 1)
        return BAD_LINE("%s is \"%s\"; expected a whole number from %" PRId64 " to 2^56, in digits alone",
                        v->names[which], v->of[which], lowest);
    return LINALG_OK;
}

static linalg_status parse_scalar(const values *v, key which, double *scalar) {
    char *end = NULL;
    if (!v->of[which])
        return LINALG_OK;
    *scalar = strtod(v->of[which], &end);
    if (end == v->of[which] || *end)
        return BAD_LINE("%s is \"%s\"; expected a number such as -1.5", v->names[which], v->of[which]);
    return LINALG_OK;
}

static linalg_status parse_sizes(const values *v, lg_description *p) {
    p->operands = LG_MATRIX_OPERANDS;
    int64_t *sizes[] = {[KEY_M] = &p->m, [KEY_N] = &p->n, [KEY_K] = &p->k};
    for (key which = KEY_M; which <= KEY_K; which++) {
        if (!v->of[which])
            return BAD_LINE("%s is missing; expected m=, n= and k=", v->names[which]);
        LG_TRY(parse_count(v, which, 0, sizes[which]));
    }
    return LINALG_OK;
}

static linalg_status parse_batch(const values *v, lg_description *p) {
    int64_t shape[LG_MAX_BATCH_AXES];
    p->batch.axes = v->of[KEY_BATCH] ? scan_integers(v->of[KEY_BATCH], 'x', 0, shape, LG_MAX_BATCH_AXES) : 0;
    if (p->batch.axes < 0)
        return BAD_LINE("batch is \"%s\"; expected a whole number, or up to %d joined by x, such as 8x12",
                        v->of[KEY_BATCH], LG_MAX_BATCH_AXES);
    for (int axis = 0; axis < p->batch.axes; axis++)
        p->batch.shape[axis] = shape[p->batch.axes - 1 - axis];
    return LINALG_OK;
}

/* Leaves `*index` alone if the key is absent. */
static linalg_status parse_option(const values *v, key which, const char *const *names, int count, int *index) {
    return v->of[which] ? parse_choice(v->names[which], v->of[which], names, count, index) : LINALG_OK;
}

static linalg_status parse_solver_sizes(const values *v, lg_description *p) {
    const bool has_sides = lg_has_right_hand_sides(p->op);
    if (!v->of[KEY_N])
        return BAD_LINE("n is missing; expected n=");
    if ((v->of[KEY_M] && !lg_is_rectangular(p->op)) || (v->of[KEY_K] && !lg_has_inner_size(p->op)) ||
        (v->of[KEY_NRHS] && !has_sides))
        return BAD_LINE("a size is given that %s lacks; expected only n%s%s", lg_operators[p->op].name,
                        lg_is_rectangular(p->op) ? " and m" : "",
                        has_sides                  ? " and nrhs"
                        : lg_has_inner_size(p->op) ? " and k"
                                                   : "");
    LG_TRY(parse_count(v, KEY_N, 0, &p->n));
    p->m = p->n;
    p->k = has_sides || lg_has_inner_size(p->op) ? p->n : 0;
    LG_TRY(parse_count(v, KEY_M, 0, &p->m));
    return parse_count(v, has_sides ? KEY_NRHS : KEY_K, 0, &p->k);
}

static linalg_status parse_solver(const values *v, lg_workload_line *line) {
    static const char *const choices[][2] = {{"left", "right"}, {"lower", "upper"}, {"0", "1"}, {"stored", "unit"},
                                             {"1", "0"},        {"1", "0"},         {"0", "1"}, {"1", "0"}};
    lg_description *p = &line->problem;
    bool no_vectors = false;
    bool no_info = false;
    bool no_rank = false;
    bool *const flags[] = {&p->triangle.right, &p->triangle.upper, &p->triangle.transpose, &p->triangle.unit_diagonal,
                           &no_vectors,        &no_info,           &line->in_place,        &no_rank};
    for (int i = 0; i < LG_COUNT(flags); i++) {
        int chosen = 0;
        LG_TRY(parse_option(v, (key)(KEY_SIDE + i), choices[i], 2, &chosen));
        *flags[i] = chosen;
    }
    LG_TRY(parse_solver_sizes(v, p));
    p->rcond = -1;
    LG_TRY(parse_scalar(v, KEY_RCOND, &p->rcond));
    for (int operand = LG_A; operand < LG_OPERANDS; operand++) {
        const lg_slot *slot = lg_slot_of(p, operand);
        p->operands |= (unsigned)(slot->name && !(slot->optional && (operand == LG_INFO         ? no_info
                                                                     : operand == LG_FOUND_RANK ? no_rank
                                                                                                : no_vectors)))
                       << operand;
    }
    if (no_vectors && lg_has(p, LG_D))
        return BAD_LINE("vectors is 0; expected that only for qr, gelqf, syevd or gesvd");
    const lg_shape shapes[] = {lg_shape_of(p, LG_D), lg_shape_of(p, lg_replaceable_input(p->op))};
    if (line->in_place && (p->op == LINALG_SYRK || no_vectors || lg_slot_of(p, LG_D)->axes < 2 ||
                           shapes[0].rows != shapes[1].rows || shapes[0].columns != shapes[1].columns))
        return BAD_LINE("in_place is 1; expected an operator whose first output has its input's shape");
    return LINALG_OK;
}

static linalg_status parse_dtypes(const values *v, lg_description *p) {
    p->b_input = lg_default_b_dtype(p->input);
    p->output = lg_default_output_dtype(p->input);
    if (v->of[KEY_B_DTYPE])
        LG_TRY(parse_dtype("b_dtype", v->of[KEY_B_DTYPE], &p->b_input));
    if (v->of[KEY_OUT])
        LG_TRY(parse_dtype("out", v->of[KEY_OUT], &p->output));
    p->epilogue.bias_dtype = lg_default_bias_dtype(p->output);
    return v->of[KEY_BIAS_DTYPE] ? parse_dtype("bias_dtype", v->of[KEY_BIAS_DTYPE], &p->epilogue.bias_dtype)
                                 : LINALG_OK;
}

static linalg_status parse_epilogue(const values *v, lg_epilogue *e) {
    int activation = 0;
    LG_TRY(parse_option(v, KEY_ACTIVATION, lg_activation_names, LG_COUNT(lg_activation_names), &activation));
    e->activation = (linalg_activation)activation;
    for (int i = 0; i < 3; i++) {
        double scale = 1;
        int64_t zero_point = 0;
        LG_TRY(parse_scalar(v, (key)(KEY_SCALE + i), &scale));
        LG_TRY(parse_count(v, (key)(KEY_ZERO + i), INT8_MIN, &zero_point));
        *(i < 2 ? &e->affine[i] : &e->output) = (lg_affine){(float)scale, (int32_t)lg_min(zero_point, INT32_MAX)};
    }
    return LINALG_OK;
}

static linalg_status parse_settings(const values *v, lg_workload_line *line) {
    static const char *const layouts[] = {"nn", "nt", "tn", "tt"};
    int layout = 0;
    int precision = 0;
    static const char *const switches[] = {"0", "1"};
    int packed = 0;
    int invariant = 0;
    LG_TRY(parse_option(v, KEY_LAYOUT, layouts, LG_COUNT(layouts), &layout));
    LG_TRY(parse_option(v, KEY_PRECISION, lg_precision_names, LG_COUNT(lg_precision_names), &precision));
    LG_TRY(parse_option(v, KEY_PACKED, switches, 2, &packed));
    LG_TRY(parse_option(v, KEY_INVARIANT, switches, 2, &invariant));
    line->packed = packed;
    line->problem.batch_invariant = invariant;
    if (v->of[KEY_ROUTE] && snprintf(line->route, sizeof line->route, "%s", v->of[KEY_ROUTE]) >= LG_ROUTE_NAME_SIZE)
        return BAD_LINE("route is \"%s\"; expected a name that `linalg info` lists", v->of[KEY_ROUTE]);
    line->transpose_a = layout & 2;
    line->transpose_b = layout & 1;
    line->problem.precision = (linalg_precision)precision;
    line->separate_c = v->of[KEY_STRIDES + LG_C] || v->of[KEY_OFFSET + LG_C];
    LG_TRY(parse_scalar(v, KEY_ALPHA, &line->problem.alpha));
    LG_TRY(parse_scalar(v, KEY_BETA, &line->problem.beta));
    return parse_count(v, KEY_CALLS, 1, &line->calls);
}

static linalg_status parse_operand(const values *v, lg_operand which, lg_workload_line *line) {
    const lg_batch *batch = &line->problem.batch;
    lg_matrix *matrix = &line->problem.operand[which];
    const char *given = v->of[KEY_STRIDES + which];
    if (!lg_slot_of(&line->problem, which)->name)
        return LINALG_OK;
    if (which < LG_BIAS || which >= LG_GEMM_OPERANDS) {
        *matrix = lg_default_strides(batch, lg_operand_of(line, which));
    } else if (given || v->of[KEY_VECTOR + which - LG_BIAS]) {
        static const char *const directions[] = {"column", "row"};
        int by_row = 0;
        LG_TRY(parse_option(v, (key)(KEY_VECTOR + which - LG_BIAS), directions, 2, &by_row));
        *matrix = (lg_matrix){.row_stride = by_row, .column_stride = !by_row};
        line->problem.operands |= 1U << which;
    }
    for (int axis = 0; which == LG_B && line->packed && axis < batch->axes; axis++)
        matrix->batch_strides[axis] = 0; /* a packed matrix is shared by the batch */
    if (given) {
        int64_t strides[LINALG_MAX_DIMS] = {0};
        if (scan_integers(given, ',', -LG_MAX_ELEMENTS, strides, LINALG_MAX_DIMS) != batch->axes + 2)
            return BAD_LINE("%s is \"%s\"; expected %d whole numbers joined by commas: %srows, columns",
                            v->names[KEY_STRIDES + which], given, batch->axes + 2, batch->axes ? "batch axes, " : "");
        for (int axis = 0; axis < batch->axes; axis++)
            matrix->batch_strides[axis] = strides[batch->axes - 1 - axis];
        matrix->row_stride = strides[batch->axes];
        matrix->column_stride = strides[batch->axes + 1];
    }
    return parse_count(v, (key)(KEY_OFFSET + which), 0, &line->offsets[which]);
}

/* Cuts the rest of a line into keys and values. Spaces may stand around the "=". */
static linalg_status split_keys(char *text, values *v) {
    while (*(text += strspn(text, SPACES))) {
        char *name = text;
        char *name_end = name + strcspn(name, SPACES "=");
        char *equals = name_end + strspn(name_end, SPACES);
        if (*equals != '=')
            return BAD_LINE("\"%.*s\" has no value; expected key=value", (int)(name_end - name), name);
        char *value = equals + 1 + strspn(equals + 1, SPACES);
        text = value + strcspn(value, SPACES);
        if (*text)
            *text++ = '\0';
        *name_end = '\0';
        int index = 0;
        while (index < KEY_COUNT && (!v->names[index] || strcmp(v->names[index], name) != 0))
            index++;
        if (index == KEY_COUNT)
            return BAD_LINE("a key is \"%s\"; expected one that `linalg --help` lists for the operator", name);
        if (v->of[index] || !*value)
            return BAD_LINE("%s %s; expected one value", name, *value ? "is given twice" : "is empty");
        v->of[index] = value;
    }
    return LINALG_OK;
}

static linalg_status copy_in_lower_case(const char *text, char copy[LG_MESSAGE_SIZE]) {
    const size_t length = strlen(text);
    if (length >= LG_MESSAGE_SIZE)
        return BAD_LINE("the line has %zu characters; expected fewer than %d", length, LG_MESSAGE_SIZE);
    for (size_t i = 0; i <= length; i++) {
        const unsigned char byte = (unsigned char)text[i];
        if (byte && byte != '\t' && !isprint(byte))
            return BAD_LINE("column %zu has byte 0x%02x; expected plain ASCII outside comments", i + 1, byte);
        copy[i] = (char)tolower(byte);
    }
    return LINALG_OK;
}

linalg_status lg_parse_line(const char *text, lg_workload_line *line) {
    char copy[LG_MESSAGE_SIZE];
    LG_TRY(copy_in_lower_case(text, copy));
    char *rest = NULL;
    const char *operator_name = strtok_r(copy, SPACES, &rest);
    const char *operators[LG_OPERATOR_COUNT];
    int op = 0;
    for (int i = 0; i < LG_OPERATOR_COUNT; i++)
        operators[i] = lg_operators[i].name;
    if (parse_choice("the operator", operator_name ? operator_name : "", operators, LG_OPERATOR_COUNT, &op) !=
        LINALG_OK)
        return BAD_LINE("%s, and spaces between the words", linalg_last_error());
    const char *dtype = strtok_r(NULL, SPACES, &rest);
    *line = (lg_workload_line){.problem = {.op = (linalg_operator)op, .alpha = 1}, .calls = 1};
    LG_TRY(parse_dtype("the dtype", dtype ? dtype : "", &line->problem.input));

    values v = {op == LINALG_GEMM ? gemm_keys : solver_keys};
    LG_TRY(split_keys(rest, &v));
    LG_TRY(parse_dtypes(&v, &line->problem));
    LG_TRY(parse_epilogue(&v, &line->problem.epilogue));
    LG_TRY(op == LINALG_GEMM ? parse_sizes(&v, &line->problem) : parse_solver(&v, line));
    LG_TRY(parse_batch(&v, &line->problem));
    LG_TRY(parse_settings(&v, line));
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        LG_TRY(parse_operand(&v, which, line));
    lg_any_problem problem;
    return lg_line_problem(line, 0, &problem);
}

linalg_status lg_parse_cuda_version(const char *text, int *version) {
    int64_t parts[2] = {0, 0};
    if (scan_integers(text, '.', 0, parts, 2) < 1 || parts[0] < 7 || parts[0] > 99 || parts[1] > 99)
        return BAD_LINE("the CUDA version is \"%s\"; expected 7.0 or later, such as 12.4", text);
    *version = (int)LINALG_CUDA_VERSION(parts[0], parts[1]);
    return LINALG_OK;
}
