/* Trains a convolution and two dense layers to tell which way the stripes of a noisy image run.
   Usage: tinynet cpu|cuda f32|f16. It fails unless the loss falls. */
#include "layers.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { BATCH = 64, SIDE = 12, KERNEL = 3, CHANNELS = 8, HIDDEN = 32, CLASSES = 4, STEPS = 150 };
enum { POSITIONS = (SIDE - KERNEL + 1) * (SIDE - KERNEL + 1), PATCHES = BATCH * POSITIONS };

static void draw_batch(float images[BATCH][SIDE * SIDE], int labels[BATCH]) {
    static const int directions[CLASSES][2] = {{1, 0}, {0, 1}, {1, 1}, {1, -1}};
    for (int image = 0; image < BATCH; image++) {
        const int *direction = directions[labels[image] = image % CLASSES];
        const float phase = 3.14F * next_random();
        for (int pixel = 0; pixel < SIDE * SIDE; pixel++) {
            const int along = pixel / SIDE * direction[0] + pixel % SIDE * direction[1];
            images[image][pixel] = sinf(1.5F * (float)along + phase) + next_random();
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 3 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "cuda") != 0) ||
        (strcmp(argv[2], "f32") != 0 && strcmp(argv[2], "f16") != 0)) {
        fprintf(stderr, "Usage: tinynet cpu|cuda f32|f16\n");
        return 2;
    }
    engine e = engine_open((linalg_device){strcmp(argv[1], "cpu") == 0 ? LINALG_CPU : LINALG_CUDA, 0},
                           strcmp(argv[2], "f32") == 0 ? LINALG_F32 : LINALG_F16);
    matrix patches = matrix_create(&e, PATCHES, (int64_t)KERNEL * KERNEL);
    dense convolution = dense_create(&e, PATCHES, patches.columns, CHANNELS, true);
    const matrix features = reshaped(&convolution.output, BATCH);
    matrix feature_gradient = reshaped(&convolution.output_gradient, BATCH);
    dense hidden = dense_create(&e, BATCH, features.columns, HIDDEN, true);
    dense classifier = dense_create(&e, BATCH, HIDDEN, CLASSES, false);

    const float rate = 0.03F;
    float first_loss = 0;
    float loss = 0;
    for (int step = 0; step <= STEPS; step++) {
        static float images[BATCH][SIDE * SIDE];
        int labels[BATCH];
        draw_batch(images, labels);
        im2col(&images[0][0], SIDE, KERNEL, &patches);
        dense_forward(&e, &convolution, &patches);
        dense_forward(&e, &hidden, &features);
        dense_forward(&e, &classifier, &hidden.output);
        loss = softmax_loss(&classifier.output, labels, &classifier.output_gradient);
        dense_backward(&e, &classifier, &hidden.output, &hidden.output_gradient, rate);
        dense_backward(&e, &hidden, &features, &feature_gradient, rate);
        dense_backward(&e, &convolution, &patches, NULL, rate);
        first_loss = step == 0 ? loss : first_loss;
        if (step % 50 == 0)
            printf("%s %s, step %3d: loss %.4f\n", argv[1], argv[2], step, loss);
    }

    dense_destroy(&e, &classifier);
    dense_destroy(&e, &hidden);
    dense_destroy(&e, &convolution);
    matrix_destroy(&e, &patches);
    engine_close(&e);
    return loss < first_loss / 10 ? 0 : 1;
}
