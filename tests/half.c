#include "half/half.h"
#include "support.h"

#include <fenv.h>

typedef struct {
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
    int fraction_bits, bias, infinity;
} format;

static const format formats[] = {{lg_f16_to_float, lg_float_to_f16, 10, 15, 0x7c00},
                                 {lg_bf16_to_float, lg_float_to_bf16, 7, 127, 0x7f80}};

/* By the definition. Infinity's code gives the power of two that rounding treats it as. */
static double value_of(const format *f, int code) {
    const int exponent = code >> f->fraction_bits;
    const int fraction = code & ((1 << f->fraction_bits) - 1);
    return ldexp(exponent ? fraction + (1 << f->fraction_bits) : fraction,
                 (exponent ? exponent : 1) - f->bias - f->fraction_bits);
}

static void every_value_widens_exactly(void **state) {
    (void)state;
    for (const format *f = formats; f < formats + LG_COUNT(formats); f++)
        for (int code = 0; code < 0x8000; code++) {
            const float widened = f->widen((uint16_t)code);
            assert_true(code < f->infinity    ? widened == value_of(f, code)
                        : code == f->infinity ? widened == INFINITY
                                              : isnan(widened));
            assert_int_equal(lg_float_bits(f->widen((uint16_t)(code | 0x8000))), lg_float_bits(widened) | 0x80000000U);
        }
}

static void rounds_to_nearest_even_in_any_rounding_mode(void **state) {
    (void)state;
    fesetround(FE_TOWARDZERO);
    for (const format *f = formats; f < formats + LG_COUNT(formats); f++)
        for (int code = 0; code < f->infinity; code++) {
            const float tie = (float)((value_of(f, code) + value_of(f, code + 1)) / 2);
            assert_int_equal(f->narrow((float)value_of(f, code)), code);
            assert_int_equal(f->narrow(nextafterf(tie, 0)), code);
            assert_int_equal(f->narrow(-tie), 0x8000 | (code + (code & 1)));
            assert_int_equal(f->narrow(nextafterf(tie, INFINITY)), code + 1);
        }
    fesetround(FE_TONEAREST);
}

static void nan_stays_nan(void **state) {
    (void)state;
    for (const format *f = formats; f < formats + LG_COUNT(formats); f++) {
        assert_true(isnan(f->widen(f->narrow(lg_float_from_bits(0x7f800001)))));
        assert_true(isnan(f->widen(f->narrow(lg_float_from_bits(0xffffffff)))));
        assert_int_equal(f->narrow(INFINITY), f->infinity);
    }
}

SUITE(half, ONCE, cmocka_unit_test(every_value_widens_exactly),
      cmocka_unit_test(rounds_to_nearest_even_in_any_rounding_mode), cmocka_unit_test(nan_stays_nan));
