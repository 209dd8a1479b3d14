#include "layers.h"

#include <math.h>

float next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (float)(state >> 40) * 0x1p-23F - 1;
}

dense dense_create(const engine *e, int64_t rows, int64_t inputs, int64_t outputs, bool rectified) {
    dense layer = {rectified,
                   matrix_create(e, outputs, inputs),
                   matrix_create(e, 1, outputs),
                   matrix_create(e, rows, outputs),
                   matrix_create(e, outputs, inputs),
                   matrix_create(e, rows, outputs)};
    for (int64_t i = 0; i < outputs * inputs; i++)
        layer.weights.values[i] = next_random() * sqrtf(3 / (float)inputs);
    return layer;
}

void dense_destroy(const engine *e, dense *layer) {
    matrix *owned[] = {&layer->weights, &layer->bias, &layer->output, &layer->weight_gradient, &layer->output_gradient};
    for (size_t i = 0; i < sizeof owned / sizeof owned[0]; i++)
        matrix_destroy(e, owned[i]);
}

void dense_forward(const engine *e, dense *layer, const matrix *input) {
    multiply(e, input, false, &layer->weights, true, &layer->bias, &layer->output);
    for (int64_t i = 0; layer->rectified && i < layer->output.rows * layer->output.columns; i++)
        layer->output.values[i] = fmaxf(layer->output.values[i], 0);
}

void dense_backward(const engine *e, dense *layer, const matrix *input, matrix *input_gradient, float rate) {
    matrix *gradient = &layer->output_gradient;
    for (int64_t i = 0; i < gradient->rows * gradient->columns; i++) {
        if (layer->rectified && layer->output.values[i] == 0)
            gradient->values[i] = 0;
        layer->bias.values[i % gradient->columns] -= rate * gradient->values[i];
    }
    if (input_gradient)
        multiply(e, gradient, false, &layer->weights, false, NULL, input_gradient);
    multiply(e, gradient, true, input, false, NULL, &layer->weight_gradient);
    for (int64_t i = 0; i < layer->weights.rows * layer->weights.columns; i++)
        layer->weights.values[i] -= rate * layer->weight_gradient.values[i];
}

void im2col(const float *images, int side, int kernel, matrix *patches) {
    const int64_t across = side - kernel + 1;
    for (int64_t patch = 0; patch < patches->rows; patch++) {
        const float *corner =
            images + (patch / (across * across) * side + patch / across % across) * side + patch % across;
        for (int i = 0; i < kernel * kernel; i++)
            patches->values[patch * patches->columns + i] = corner[i / kernel * side + i % kernel];
    }
}

float softmax_loss(const matrix *logits, const int *labels, matrix *gradient) {
    float loss = 0;
    for (int64_t row = 0; row < logits->rows; row++) {
        const float *x = logits->values + row * logits->columns;
        float largest = x[0];
        float total = 0;
        for (int64_t i = 1; i < logits->columns; i++)
            largest = fmaxf(largest, x[i]);
        for (int64_t i = 0; i < logits->columns; i++)
            total += expf(x[i] - largest);
        for (int64_t i = 0; i < logits->columns; i++)
            gradient->values[row * logits->columns + i] =
                (expf(x[i] - largest) / total - (float)(i == labels[row])) / (float)logits->rows;
        loss += logf(total) + largest - x[labels[row]];
    }
    return loss / (float)logits->rows;
}
