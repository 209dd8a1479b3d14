/* nervanagpu's suite: every tile in every layout, on and beside its edges. cuBLAS's routes run the same problems, and
   all are held to the same reference. */
#include "ops/gemm/route.h"
#include "support.h"

#include <string.h>

static const char *const layouts[] = {"nn", "nt", "tn", "tt"};

/* Every line starts on 16 bytes, unless it is of the `loose` operand. */
static trial padded_trial(fixture *f, int m, int n, int k, int layout, lg_operand loose, const char *keys) {
    const int a_line = layout & 2 ? m : k;
    const int b_line = layout & 1 ? k : n;
    const int lda = loose == LG_A ? a_line | 1 : (int)lg_round_up(a_line, 8);
    const int ldb = loose == LG_B ? b_line | 1 : (int)lg_round_up(b_line, 8);
    return open_trial(f, "m=%d n=%d k=%d layout=%s batch=2 a_strides=%d,%d,%d b_strides=%d,%d,%d %s", m, n, k,
                      layouts[layout], lda * (m + k - a_line), layout & 2 ? 1 : lda, layout & 2 ? lda : 1,
                      ldb * (n + k - b_line), layout & 1 ? 1 : ldb, layout & 1 ? ldb : 1, keys);
}

static void on_and_beside_tile_edges(void **state) {
    fixture *f = ready(state);
    static const int sides[] = {31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257};
    static const char *const scalars[] = {"", "alpha=0.5 beta=1", "alpha=-1 beta=0.25", "alpha=2"};
    generator g = {500};
    for (int i = 0; i < (f->quick ? 12 : 8 * LG_COUNT(sides)); i++) {
        const int n = sides[random_between(&g, 0, LG_COUNT(sides) - 1)];
        const int k = sides[random_between(&g, 0, LG_COUNT(sides) - 1)];
        trial t = padded_trial(f, sides[i / 4 % LG_COUNT(sides)], n, k, i % 4, (lg_operand)(i / 4 % 3),
                               scalars[random_between(&g, 0, 3)]);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

/* These are deep enough for clusters and for cutting k, and have more tiles than the GPU has multiprocessors. */
static void long_and_many_tiles(void **state) {
    fixture *f = ready(state);
    for (int i = 0; i < (f->device.type == LINALG_CPU ? 2 : f->quick ? 4 : 12); i++) {
        trial t = i % 2 ? padded_trial(f, 255, 500, 3001, i / 3, (lg_operand)(i % 3), "")
                        : padded_trial(f, 1279, 1790, 520, i / 3, (lg_operand)(i % 3), "");
        assert_on_every_route(f, &t, BOUNDED);
    }
}

/* Several tiles for each block, each with many turns of the pipeline. */
static void deep_tiles_one_after_another(void **state) {
    fixture *f = ready(state);
    if (f->device.type == LINALG_CPU || !lg_is_16_bit_float(f->dtype))
        skip();
    for (int i = 0; i < (f->quick ? 1 : 3); i++) {
        trial t = padded_trial(f, 2047, 2300, i == 1 ? 3100 : 900, i, i == 2 ? LG_A : LG_D, "");
        assert_on_every_route(f, &t, BOUNDED);
    }
}

static void every_tile_was_run(void **state) {
    fixture *f = ready(state);
    assert_every_route_ran(f, &lg_gemm_family, "tile-", f->quick ? 8 : 60);
    assert_every_route_ran(f, &lg_gemm_family, "wgmma-", f->quick ? 8 : 60);
}

SUITE(tiles, PER_DEVICE_AND_DTYPE, cmocka_unit_test(on_and_beside_tile_edges), cmocka_unit_test(long_and_many_tiles),
      cmocka_unit_test(deep_tiles_one_after_another), cmocka_unit_test(every_tile_was_run));
