#include "settings.h"

#include "errors.h"

typedef struct {
    const char *name;
    int value;
} choice;

static const choice precisions[] = {
    {"default", LINALG_PRECISION_DEFAULT}, {"strict", LINALG_PRECISION_STRICT}, {"tf32", LINALG_PRECISION_TF32}, {0}};
static const choice activations[] = {
    {"relu", LINALG_RELU}, {"gelu", LINALG_GELU}, {"gelu-tanh", LINALG_GELU_TANH}, {"silu", LINALG_SILU}, {0}};

static bool choose(const char *what, PyObject *given, const choice *choices, const char *expected, int *value) {
    while (choices->name && (!PyUnicode_Check(given) || PyUnicode_CompareWithASCIIString(given, choices->name) != 0))
        choices++;
    *value = choices->value;
    if (!choices->name)
        PyErr_Format(PyExc_ValueError, "%s is %R; expected %s", what, given, expected);
    return choices->name != NULL;
}

static bool refuse(PyObject *given, const char *name, const char *expected) {
    PyErr_Format(PyExc_TypeError, "%s is %R; expected %s", name, given, expected);
    return false;
}

static bool read_number(PyObject *given, const char *name, double *value) {
    *value = PyFloat_AsDouble(given);
    return *value != -1 || !PyErr_Occurred() || refuse(given, name, "a number");
}

static bool read_route(PyObject *given, char route[ROUTE_NAME_SIZE]) {
    Py_ssize_t length = 0;
    const char *name = given == Py_None ? "" : PyUnicode_AsUTF8AndSize(given, &length);
    if (!name)
        return refuse(given, "route", "None or a name");
    if (given != Py_None && (length == 0 || length >= ROUTE_NAME_SIZE)) {
        PyErr_Format(PyExc_ValueError, "route is %R; expected a name that `linalg info` lists", given);
        return false;
    }
    memcpy(route, name, (size_t)length);
    return true;
}

static bool read_gemm_settings(PyObject *given, request_settings *s) {
    static const char *const pair_names[] = {"a_quantization", "b_quantization", "out_quantization"};
    PyObject *names[2];
    PyObject *pairs[3];
    int flags[3];
    int precision = 0;
    int activation = LINALG_NO_ACTIVATION;
    if (!PyArg_ParseTuple(given, "pppOOOOO", &flags[0], &flags[1], &flags[2], &names[0], &names[1], &pairs[0],
                          &pairs[1], &pairs[2]) ||
        !choose("precision", names[0], precisions, "'default', 'strict' or 'tf32'", &precision) ||
        (names[1] != Py_None &&
         !choose("activation", names[1], activations, "None, 'relu', 'gelu', 'gelu-tanh' or 'silu'", &activation)))
        return false;
    s->transpose_a = flags[0];
    s->transpose_b = flags[1];
    s->batch_invariant = flags[2];
    s->precision = (linalg_precision)precision;
    s->activation = (linalg_activation)activation;
    for (int i = 0; i < 3; i++)
        if (pairs[i] != Py_None && !PyArg_Parse(pairs[i], "(fi)", &s->scales[i], &s->zero_points[i]))
            return refuse(pairs[i], pair_names[i], "a scale and an integer zero point");
    return true;
}

bool read_settings(PyObject *given, request_settings *settings) {
    request_settings *s = memset(settings, 0, sizeof *settings); /* its padding is part of a compiled program's key */
    const char *name = NULL;
    PyObject *scalars[3];
    PyObject *route = NULL;
    PyObject *for_gemm = NULL;
    int flags[4];
    if (!PyArg_ParseTuple(given, "sOOO(pppp)OO", &name, &scalars[0], &scalars[1], &scalars[2], &flags[0], &flags[1],
                          &flags[2], &flags[3], &route, &for_gemm))
        return false;
    s->triangle = (linalg_triangle){flags[0], flags[1], flags[2], flags[3]};
    return succeeded(linalg_operator_named(name, &s->op)) && read_number(scalars[0], "alpha", &s->alpha) &&
           read_number(scalars[1], "beta", &s->beta) && read_number(scalars[2], "rcond", &s->rcond) &&
           read_route(route, s->route) && (for_gemm == Py_None || read_gemm_settings(for_gemm, s));
}
