/* Sizes and strides past 32 bits. */
#include "support.h"
#include "workload/parse.h"

#include <sys/mman.h>

static void outputs_of_more_than_two_billion_elements(void **state) {
    fixture *f = ready(state);
    static const char *const lines[] = {"gemm f16 m=46400 n=46400 k=16",
                                        "gemm bf16 m=46401 n=46403 k=9 layout=nt beta=1 c_strides=0,1",
                                        "gemm f32 m=46400 n=46400 k=128 layout=tn",
                                        "gemm f16 m=2200000000 n=1 k=1",
                                        "gemm f16 m=1 n=1 k=1 batch=2200000000",
                                        "gemm f16 m=4 n=4 k=4 batch=140000000",
                                        "gemm f16 m=2 n=24 k=80 a_strides=2200000000,1 d_strides=2200000001,1"};
    if (f->device.type == LINALG_CPU || f->quick)
        skip();
    for (int i = 0; i < LG_COUNT(lines); i++) {
        lg_workload_line line;
        trial t;
        assert_ok(lg_parse_line(lines[i], &line));
        const linalg_status status = trial_open(&t, &line, f->ctx, 1, TRIAL_PERIOD);
        if (status == LINALG_OUT_OF_MEMORY) {
            trial_close(&t);
            skip();
        }
        assert_ok(status);
        assert_on_every_route(f, &t, BOUNDED);
    }
}

/* Only the pages that are touched take memory. */
static void strides_past_32_bits_on_the_cpu(void **state) {
    fixture *f = ready(state);
    if (f->device.type != LINALG_CPU)
        skip();
    enum { SIDE = 40 };
    const int64_t stride = ((int64_t)1 << 31) + 5;
    const size_t bytes = (size_t)(stride + SIDE + SIDE) * sizeof(float);
    float *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(memory != MAP_FAILED);
    float b[SIDE][SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        b[i / SIDE][i % SIDE] = (float)(i % SIDE);
    for (int i = 0; i < SIDE; i++) {
        memory[i] = 1;
        memory[stride + i] = 2;
    }
    const linalg_tensor wide = {memory, CPU, LINALG_F32, 2, {2, SIDE}, {stride, 1}};
    const linalg_tensor dense = linalg_matrix(b, CPU, LINALG_F32, SIDE, SIDE);
    linalg_tensor beside = wide;
    beside.data = memory + SIDE;
    assert_ok(linalg_gemm(f->ctx, &wide, &dense, &beside, 1, 0, false, false));
    for (int i = 0; i < SIDE; i++)
        assert_true(memory[SIDE + i] == (float)(SIDE * i) && memory[stride + SIDE + i] == (float)(2 * SIDE * i));
    munmap(memory, bytes);
}

SUITE(large, PER_DEVICE, cmocka_unit_test(outputs_of_more_than_two_billion_elements),
      cmocka_unit_test(strides_past_32_bits_on_the_cpu));
