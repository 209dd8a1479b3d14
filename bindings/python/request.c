#include "request.h"

#include <string.h>

const array_slot array_slots[] = {{"a", offsetof(request, call.a)},
                                  {"b", offsetof(request, call.b)},
                                  {"out", offsetof(request, call.out), LINALG_OUT},
                                  {"c", offsetof(request, call.c)},
                                  {"bias", offsetof(request, options.bias)},
                                  {"second", offsetof(request, call.second), LINALG_SECOND},
                                  {"values", offsetof(request, call.values), LINALG_VALUES},
                                  {"tau", offsetof(request, call.values)},
                                  {"pivots", offsetof(request, call.pivots), LINALG_PIVOTS},
                                  {"info", offsetof(request, call.info), LINALG_INFO},
                                  {"rank", offsetof(request, call.rank), LINALG_RANK},
                                  {"a_quantization[0]", offsetof(request, options.a_quantization.scales)},
                                  {"a_quantization[1]", offsetof(request, options.a_quantization.zero_points)},
                                  {"b_quantization[0]", offsetof(request, options.b_quantization.scales)},
                                  {"b_quantization[1]", offsetof(request, options.b_quantization.zero_points)},
                                  {NULL}};

void begin_request(request *r) {
    request_settings *s = &r->settings;
    s->array_count = 0;
    r->options = (linalg_gemm_options){sizeof r->options,
                                       .transpose_a = s->transpose_a,
                                       .transpose_b = s->transpose_b,
                                       .precision = s->precision,
                                       .activation = s->activation,
                                       .batch_invariant = s->batch_invariant,
                                       .a_quantization = {s->scales[0], s->zero_points[0]},
                                       .b_quantization = {s->scales[1], s->zero_points[1]},
                                       .d_quantization = {s->scales[2], s->zero_points[2]}};
    r->call = (linalg_call){sizeof r->call,
                            s->op,
                            .alpha = &s->alpha,
                            .beta = &s->beta,
                            .triangle = s->triangle,
                            .route = s->route[0] ? s->route : NULL,
                            .options = s->op == LINALG_GEMM ? &r->options : NULL,
                            .rcond = &s->rcond};
}

linalg_tensor *add_array(request *r, int slot) {
    linalg_tensor *view = &r->views[r->settings.array_count];
    r->settings.slots[r->settings.array_count++] = (uint8_t)slot;
    *(const linalg_tensor **)((char *)r + array_slots[slot].offset) = view;
    return view;
}
