/* Programs built against earlier headers pass these layouts. A struct may only gain fields after them. */
#include <linalg/linalg.h>

#include <assert.h>
#include <stddef.h>

#define ENDS_WITH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field) == sizeof(type))

static_assert(sizeof(linalg_tensor) == 152 && sizeof(linalg_triangle) == 4, "these never grow");
static_assert(sizeof(linalg_quantization) == 24 && sizeof(linalg_route) == 16, "nor do these");
static_assert(offsetof(linalg_call, c) == 112, "0.1.0's struct ends here");
static_assert(offsetof(linalg_gemm_options, d_quantization) == 112, "and here");
static_assert(offsetof(linalg_context_options, scratch_per_call) == 72, "and here");

/* A caller's padding may hold anything, so a field added there would read rubbish from programs built before it. */
// NOLINTBEGIN(bugprone-sizeof-expression)
static_assert(ENDS_WITH(linalg_call, rcond), "no padding at the end");
static_assert(ENDS_WITH(linalg_gemm_options, d_quantization), "no padding at the end");
static_assert(ENDS_WITH(linalg_context_options, unused), "no padding at the end");
// NOLINTEND(bugprone-sizeof-expression)
