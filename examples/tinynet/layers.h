#ifndef TINYNET_LAYERS_H
#define TINYNET_LAYERS_H

#include "engine.h"

/* output = input * weights^T + bias, then ReLU if `rectified`. */
typedef struct {
    bool rectified;
    matrix weights, bias, output;
    matrix weight_gradient, output_gradient;
} dense;

dense dense_create(const engine *e, int64_t rows, int64_t inputs, int64_t outputs, bool rectified);
void dense_destroy(const engine *e, dense *layer);
void dense_forward(const engine *e, dense *layer, const matrix *input);

/* Takes the layer's output_gradient, and descends. `input_gradient` may be NULL. */
void dense_backward(const engine *e, dense *layer, const matrix *input, matrix *input_gradient, float rate);

/* A row for each position of a square kernel over square images, which makes a convolution a dense layer. */
void im2col(const float *images, int side, int kernel, matrix *patches);

/* The mean cross-entropy of the softmax of each row, and its gradient. */
float softmax_loss(const matrix *logits, const int *labels, matrix *gradient);

/* Uniform in [-1, 1), the same on every run. */
float next_random(void);

#endif
