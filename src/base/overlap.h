/* Whether valid, non-empty views share memory. Both answers err towards "may". */
#ifndef LG_BASE_OVERLAP_H
#define LG_BASE_OVERLAP_H

#include <linalg/tensor.h>

#include <stdbool.h>

bool lg_may_overlap(const linalg_tensor *x, const linalg_tensor *y);
bool lg_may_overlap_itself(const linalg_tensor *tensor);

#endif
