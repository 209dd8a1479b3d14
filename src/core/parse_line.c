#include "core/parse.h"

#include "core/line_call.h"
#include "core/tensor.h"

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
    KEY_SCALE, /* of a, b and d */
    KEY_ZERO = KEY_SCALE + 3,
    KEY_VECTOR = KEY_ZERO + 3,
    KEY_STRIDES = KEY_VECTOR + LG_OPERANDS - LG_BIAS,
    KEY_OFFSET = KEY_STRIDES + LG_OPERANDS,
    KEY_COUNT = KEY_OFFSET + LG_OPERANDS
} key;

#define OPERAND_KEYS(suffix) "a" suffix, "b" suffix, "c" suffix, "d" suffix, VECTOR_KEYS(suffix)
#define VECTOR_KEYS(suffix) "bias" suffix, "a_scales" suffix, "b_scales" suffix, "a_zeros" suffix, "b_zeros" suffix
static const char *const key_names[KEY_COUNT] = {"m",
                                                 "n",
                                                 "k",
                                                 "layout",
                                                 "batch",
                                                 "calls",
                                                 "out",
                                                 "alpha",
                                                 "beta",
                                                 "precision",
                                                 "route",
                                                 "b_dtype",
                                                 "bias_dtype",
                                                 "activation",
                                                 "packed",
                                                 "invariant",
                                                 "a_scale",
                                                 "b_scale",
                                                 "d_scale",
                                                 "a_zero",
                                                 "b_zero",
                                                 "d_zero",
                                                 VECTOR_KEYS(""),
                                                 OPERAND_KEYS("_strides"),
                                                 OPERAND_KEYS("_offset")};

/* Each key's text, or NULL. */
typedef struct {
    const char *of[KEY_COUNT];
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
                        key_names[which], v->of[which], lowest);
    return LINALG_OK;
}

static linalg_status parse_scalar(const values *v, key which, double *scalar) {
    char *end = NULL;
    if (!v->of[which])
        return LINALG_OK;
    *scalar = strtod(v->of[which], &end);
    if (end == v->of[which] || *end)
        return BAD_LINE("%s is \"%s\"; expected a number such as -1.5", key_names[which], v->of[which]);
    return LINALG_OK;
}

static linalg_status parse_sizes(const values *v, lg_problem *p) {
    int64_t *sizes[] = {[KEY_M] = &p->m, [KEY_N] = &p->n, [KEY_K] = &p->k};
    for (key which = KEY_M; which <= KEY_K; which++) {
        if (!v->of[which])
            return BAD_LINE("%s is missing; expected m=, n= and k=", key_names[which]);
        LG_TRY(parse_count(v, which, 0, sizes[which]));
    }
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
    return v->of[which] ? parse_choice(key_names[which], v->of[which], names, count, index) : LINALG_OK;
}

static linalg_status parse_dtypes(const values *v, lg_problem *p) {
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
    lg_matrix *matrix = lg_matrix_of(&line->problem, which);
    const char *given = v->of[KEY_STRIDES + which];
    if (which < LG_BIAS) {
        *matrix = lg_default_strides(batch, lg_operand_of(line, which));
    } else if (given || v->of[KEY_VECTOR + which - LG_BIAS]) {
        static const char *const directions[] = {"column", "row"};
        int by_row = 0;
        LG_TRY(parse_option(v, (key)(KEY_VECTOR + which - LG_BIAS), directions, 2, &by_row));
        *matrix = (lg_matrix){.row_stride = by_row, .column_stride = !by_row};
        line->problem.optional |= 1U << which;
    }
    for (int axis = 0; which == LG_B && line->packed && axis < batch->axes; axis++)
        matrix->batch_strides[axis] = 0; /* a packed matrix is shared by the batch */
    if (given) {
        int64_t strides[LINALG_MAX_DIMS];
        if (scan_integers(given, ',', -LG_MAX_ELEMENTS, strides, LINALG_MAX_DIMS) != batch->axes + 2)
            return BAD_LINE("%s is \"%s\"; expected %d whole numbers joined by commas: %srows, columns",
                            key_names[KEY_STRIDES + which], given, batch->axes + 2, batch->axes ? "batch axes, " : "");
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
        if (parse_choice("a key", name, key_names, KEY_COUNT, &index) != LINALG_OK)
            return BAD_LINE("a key is \"%s\"; expected one that `linalg --help` lists", name);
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
    if (!operator_name || strcmp(operator_name, "gemm") != 0)
        return BAD_LINE("the operator is \"%s\"; expected gemm, and spaces between the words",
                        operator_name ? operator_name : "");
    const char *dtype = strtok_r(NULL, SPACES, &rest);
    *line = (lg_workload_line){.problem.alpha = 1, .calls = 1};
    LG_TRY(parse_dtype("the dtype", dtype ? dtype : "", &line->problem.input));

    values v = {0};
    LG_TRY(split_keys(rest, &v));
    LG_TRY(parse_dtypes(&v, &line->problem));
    LG_TRY(parse_epilogue(&v, &line->problem.epilogue));
    LG_TRY(parse_sizes(&v, &line->problem));
    LG_TRY(parse_settings(&v, line));
    for (lg_operand which = LG_A; which < LG_OPERANDS; which++)
        LG_TRY(parse_operand(&v, which, line));
    lg_problem problem;
    return lg_line_problem(line, 0, &problem);
}

linalg_status lg_parse_cuda_version(const char *text, int *version) {
    int64_t parts[2] = {0, 0};
    if (scan_integers(text, '.', 0, parts, 2) < 1 || parts[0] < 7 || parts[0] > 99 || parts[1] > 99)
        return BAD_LINE("the CUDA version is \"%s\"; expected 7.0 or later, such as 12.4", text);
    *version = (int)LINALG_CUDA_VERSION(parts[0], parts[1]);
    return LINALG_OK;
}
