// Forward substitution on the FP64 tensor cores, with the inverses of the 8 x 8 blocks along the diagonal. A warp's
// accumulators serve as its next left operand as they are, so the dependent steps never leave the registers.
#pragma once

#include "gpu/arch/mma_sync.cuh"
#include "gpu/solve/left_looking/tasks.cuh"

#ifdef LG_HOPPER
namespace lg {

// Column `column` of a block's inverse. below(i, k) is the block's element, and reciprocal_of(i) its diagonal's
// inverse. Returns the sum of that column of |L| |L^-1|, by which rounding errors may grow.
template <class Below, class Reciprocal>
LG_DEVICE double invert_block(double (&x)[block_side], int column, Below below, Reciprocal reciprocal_of) {
    double growth = 0;
#pragma unroll
    for (int i = 0; i < block_side; i++) {
        double rest = i == column;
        double size = 0;
#pragma unroll
        for (int k = 0; k < i; k++) {
            rest = fma(-below(i, k), x[k], rest);
            size = fma(fabs(below(i, k)), fabs(x[k]), size);
        }
        x[i] = rest * reciprocal_of(i);
        growth += size;
    }
    return growth;
}

// The 16 rows in `s` become s L^-T. Each function gives the lane's pair of a block: that in row lane_side(), from
// column 2 * lane_depth(). Double takes a step of refinement, which makes it as stable as plain substitution; float has
// digits to spare. With `KeepsZeros`, what would cancel exactly in plain substitution does here too.
template <class T, bool KeepsZeros, int Blocks, class Below, class Inverse, class Diagonal>
LG_DEVICE void substitute_blocks(double (&s)[Blocks][4], Below below, Inverse inverse, Diagonal diagonal) {
    constexpr double noise = 0x1p-48; // of a result, beside the size of its terms
    const auto multiply_add = [](double (&sum)[4], double sign, const double (&left)[4], pair_of<double> right) {
        mma_step<double>::multiply_add<0>(sum, {sign * left[0], sign * left[1]}, {sign * left[2], sign * left[3]},
                                          {right.first, right.second});
    };
#pragma unroll
    for (int k = 0; k < Blocks; k++) {
        double x[4] = {};
        double least[4] = {};
        multiply_add(x, 1, s[k], inverse(k));
        if (KeepsZeros)
            multiply_add(least, 1, {fabs(s[k][0]), fabs(s[k][1]), fabs(s[k][2]), fabs(s[k][3])},
                         {noise * fabs(inverse(k).first), noise * fabs(inverse(k).second)});
#pragma unroll
        for (int i = 0; KeepsZeros && i < 4; i++)
            x[i] = fabs(x[i]) < least[i] ? 0 : static_cast<T>(x[i]);
        if (sizeof(T) == 8) {
            multiply_add(s[k], -1, x, diagonal(k));
            multiply_add(x, 1, s[k], inverse(k));
        }
#pragma unroll
        for (int i = 0; i < 4; i++)
            s[k][i] = x[i];
#pragma unroll
        for (int later = k + 1; later < Blocks; later++)
            multiply_add(s[later], -1, s[k], below(later, k));
    }
}

} // namespace lg
#endif
