/* Householder reductions of a small matrix, written once for two kinds of team. On the GPU a `real` is a number, and
   the team is some threads. On the CPU it is a vector with one matrix in each lane, and the team is one thread. So
   nothing here branches on a matrix's values, except through any_team().

   The including file gives: the types `real`, `mask` and `team` (rank, size, and its lane and width within a warp);
   TEAM_FUNCTION and the three kinds of UNROLLED; IN_DOUBLE; and splat, pick, magnitude, larger, with_sign, root,
   inverse_root, binade, inverse_binade, any_lane, any_team, sum_over, largest_over, team_sync, swap_lines, and
   share_of, which gives a thread its `share` of a line that 2^shift neighbours work on.

   The reductions to tridiagonal and bidiagonal form pivot, so that each reflector leads with a large element. It then
   never mixes rows of different scales, or of different blocks of a permuted block-diagonal matrix, and it leaves a
   graded matrix with its large end first, which is the end that the QR sweeps start from. */

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): a team's indices fit 32 bits
/* A's columns are the lines of `a`. The vectors have a place for each column, and `v` one for each row too. */
typedef struct {
    int m, n, pitch, right_pitch;
    real *a, *right;
    real *diagonal, *beside, *tau, *right_tau, *w, *v;
    real *swaps, *right_swaps; /* how far ahead each place found its pivot; the right ones are in w */
    int *last;                 /* two of them */
    int spare_turns; /* from tau to a second place for a sweep's rotations, so that the leader's warp need not wait; or
                        0 */
} workspace;

typedef struct {
    real *first;
    int apart, step; /* from one line, and from one element, to the next */
} lines;

TEAM_FUNCTION lines lines_at(real *first, int apart, int step) {
    const lines x = {first, apart, step};
    return x;
}

/* Loads come four at a time, ahead of the stores that the compiler could not move them past. */
enum { AT_ONCE = 4 };

/* A matrix is graded if its rows' or columns' largest elements differ by more than this. */
enum { GRADED = 8 };

/* Over the elements from `first`, `every` apart. */
TEAM_FUNCTION real dot(const real *x, int step, const real *v, int first, int every, int length) {
    real sums[2] = {splat(0), splat(0)};
    int i = first;
    for (; i + (AT_ONCE - 1) * every < length; i += AT_ONCE * every) {
        UNROLLED
        for (int j = 0; j < AT_ONCE; j++)
            sums[j % 2] += x[(i + j * every) * step] * v[i + j * every];
    }
    NOT_UNROLLED
    for (; i < length; i += every)
        sums[0] += x[i * step] * v[i];
    return sums[0] + sums[1];
}

/* x -= f * v, and also g * w if there are `two` terms. */
TEAM_FUNCTION void subtract(real *x, int step, real f, const real *v, bool two, real g, const real *w, int first,
                            int every, int length) {
    int i = first;
    for (; i + (AT_ONCE - 1) * every < length; i += AT_ONCE * every) {
        real values[AT_ONCE];
        UNROLLED
        for (int j = 0; j < AT_ONCE; j++) {
            values[j] = x[(i + j * every) * step] - f * v[i + j * every];
            if (two)
                values[j] -= g * w[i + j * every];
        }
        UNROLLED
        for (int j = 0; j < AT_ONCE; j++)
            x[(i + j * every) * step] = values[j];
    }
    NOT_UNROLLED
    for (; i < length; i += every)
        x[i * step] = two ? x[i * step] - f * v[i] - g * w[i] : x[i * step] - f * v[i];
}

/* Each warp adds it all up, so that none waits for another. */
TEAM_FUNCTION real squares_after_first(const team *t, const real *x, int step, int length, real gain) {
    real sum = splat(0);
    NOT_UNROLLED
    for (int i = 1 + t->lane; i < length; i += t->width)
        sum += (x[i * step] * gain) * (x[i * step] * gain);
    return sum_over(sum, t->width);
}

TEAM_FUNCTION mask may_have_underflowed(real squares) {
    return squares < splat(IN_DOUBLE ? 0x1p-800 : 0x1p-60);
}

/* Finds I - tau * v * v^T that leaves only x's first element, with LAPACK's signs. The rest of x keeps v. `sum` is from
   squares_after_first(). */
TEAM_FUNCTION real make_reflector(const team *t, real *x, int step, int length, real sum, real *v) {
    real first = x[0];
    real gain = splat(1);
    real loss = splat(1);
    const mask faint = may_have_underflowed(first * first + sum);
    if (any_team(faint)) {
        gain = pick(faint, splat(IN_DOUBLE ? 0x1p600 : 0x1p88), gain);
        loss = pick(faint, splat(IN_DOUBLE ? 0x1p-600 : 0x1p-88), loss);
        first *= gain;
        sum = squares_after_first(t, x, step, length, gain);
    }
    const mask reflects = sum > splat(0);
    const real beta = pick(reflects, -with_sign(root(first * first + sum), first), first);
    const real scale = splat(1) / pick(reflects, first - beta, splat(1));
    team_sync(t);
    NOT_UNROLLED
    for (int i = t->rank; i < length; i += t->size) {
        const real element = pick(reflects, x[i * step] * gain * scale, splat(0));
        v[i] = i > 0 ? element : splat(1);
        x[i * step] = i > 0 ? element : beta * loss;
    }
    team_sync(t);
    return pick(reflects, (beta - first) / pick(reflects, beta, splat(1)), splat(0));
}

TEAM_FUNCTION void reflect(const team *t, lines x, int count, int length, const real *v, real tau) {
    const share mine = share_of(t, x.step == 1, count, length);
    NOT_UNROLLED
    for (int first = 0; first < count; first += t->size >> mine.shift) {
        const int index = first + (t->rank >> mine.shift);
        const int end = index < count ? mine.end : 0;
        real *line = x.first + index * x.apart;
        const real factor = tau * sum_over(dot(line, x.step, v, mine.first, mine.every, end), 1 << mine.shift);
        subtract(line, x.step, factor, v, false, factor, v, mine.first, mine.every, end);
    }
    team_sync(t);
}

/* The first of the greatest magnitude, or `length` if all are zero. Each warp finds it for itself. */
TEAM_FUNCTION real place_of_largest(const team *t, const real *x, int step, int length) {
    real largest = splat(0);
    real earliness = splat(0);
    NOT_UNROLLED
    for (int i = t->lane; i < length; i += t->width) {
        earliness = pick(magnitude(x[i * step]) > largest, splat(length - i), earliness);
        largest = larger(largest, magnitude(x[i * step]));
    }
    return splat(length) -
           largest_over(pick(largest == largest_over(largest, t->width), earliness, splat(0)), t->width);
}

/* What decides between a reflector's first element and a larger one. */
typedef struct {
    real *scales; /* room for one of each row or column */
    real share;   /* of the other elements' squares, under which the first gives way */
} pivoting;

/* Where the `count` lines of x are largest, which is where a block of the matrix is to begin. A graded matrix pivots at
   every step from then on. Any other pivots only past elements near zero, which is rare, and so costs little. */
TEAM_FUNCTION real place_to_begin(const team *t, lines x, int count, int length, mask is_wanted, pivoting *how) {
    NOT_UNROLLED
    for (int i = t->rank; i < length; i += t->size) {
        real found = splat(0);
        for (int j = 0; j < count; j++)
            found = larger(found, magnitude(x.first[j * x.apart + i * x.step]));
        how->scales[i] = found;
    }
    team_sync(t);
    real largest = splat(0);
    real negated_least = splat(-INFINITY);
    NOT_UNROLLED
    for (int i = t->lane; i < length; i += t->width) {
        largest = larger(largest, how->scales[i]);
        negated_least = larger(negated_least, -how->scales[i]);
    }
    const mask is_graded =
        is_wanted & (largest_over(largest, t->width) + GRADED * largest_over(negated_least, t->width) > splat(0));
    const real place = any_team(is_graded) ? place_of_largest(t, how->scales, 1, length) : splat(0);
    how->share = pick(is_graded, splat(1), how->share);
    team_sync(t);
    return pick(is_graded, place, splat(0));
}

/* The place that is to lead the reflector of `line`, which comes before `rest` or is absent. */
TEAM_FUNCTION real choose_pivot(const team *t, const real *line, real sum, lines rest, int count, int length,
                                pivoting *how) {
    const real square = line ? line[0] * line[0] : splat(0);
    const mask is_wanted = (square < sum * how->share) | may_have_underflowed(square + sum);
    if (!any_team(is_wanted))
        return splat(0);
    const real place = line ? place_of_largest(t, line, rest.step, length) : splat(length);
    const mask is_zero = place == splat(length);
    const real start = any_team(is_zero) ? place_to_begin(t, rest, count, length, is_zero, how) : place;
    return pick(is_zero, start, pick(is_wanted, place, splat(0)));
}

/* In each of `count` lines, the first element changes places with the one at `place`. */
TEAM_FUNCTION void bring_forward(const team *t, lines x, int count, real place) {
    team_sync(t);
    swap_lines(t, x.first, x.step, x.apart, count, place);
    team_sync(t);
}

/* Clears line 0 of `x` after its first element, and reflects the `count` lines after it. */
TEAM_FUNCTION void eliminate(const team *t, lines x, int count, int length, real sum, real *v, real *tau) {
    const real found = make_reflector(t, x.first, x.step, length, sum, v);
    if (t->rank == 0)
        *tau = found;
    reflect(t, lines_at(x.first + x.apart, x.apart, x.step), count, length, v, found);
}

/* Multiplies out reflectors into the first `count` columns of Q, which are contiguous lines, and may take their place.
   Reflector j is in line j of `source`, from element j + `delay`. `swaps` may be NULL. */
TEAM_FUNCTION void form_q(const team *t, real *q, int pitch, int count, int length, lines source, int delay,
                          const real *taus, const real *swaps, real *v) {
    NOT_UNROLLED
    for (int j = count - 1; j >= 0; j--) {
        const real tau = j >= delay ? taus[j - delay] : splat(0);
        NOT_UNROLLED
        for (int i = j + t->rank; i < length; i += t->size)
            v[i - j] = i == j      ? splat(1)
                       : j < delay ? splat(0)
                                   : source.first[(j - delay) * source.apart + i * source.step];
        team_sync(t);
        NOT_UNROLLED
        for (int i = t->rank; i < length; i += t->size)
            q[j * pitch + i] = i < j ? splat(0) : splat(i == j) - tau * v[i - j];
        reflect(t, lines_at(q + (j + 1) * pitch + j, pitch, 1), j >= delay ? count - j - 1 : 0, length - j, v, tau);
        if (swaps && any_team(swaps[j] > splat(0)))
            bring_forward(t, lines_at(q + j * pitch + j, pitch, 1), count - j, swaps[j]);
    }
}

/* Leaves R on and above the diagonal, and the reflectors below. */
TEAM_FUNCTION void triangularize(const team *t, const workspace *s) {
    NOT_UNROLLED
    for (int j = 0; j < s->m && j < s->n; j++) {
        real *corner = s->a + j * s->pitch + j;
        eliminate(t, lines_at(corner, s->pitch, 1), s->n - j - 1, s->m - j,
                  squares_after_first(t, corner, 1, s->m - j, splat(1)), s->v, s->tau + j);
    }
}

/* Turn 2j brings a column to place j and clears row j - 1, and turn 2j + 1 brings a row there and clears column j. */
TEAM_FUNCTION void bidiagonalize(const team *t, const workspace *s) {
    pivoting how = {s->v, splat(0x1p-20)};
    place_to_begin(t, lines_at(s->a, s->pitch, 1), s->n, s->m, splat(0) < splat(1), &how); /* are the rows graded? */
    NOT_UNROLLED
    for (int turn = 0; turn < 2 * s->n; turn++) {
        const int j = turn / 2;
        const bool row = turn % 2 == 0;
        const int count = row ? s->m - j : s->n - j - 1;
        const int length = row ? s->n - j : s->m - j;
        real *corner = s->a + j * s->pitch + j;
        const lines rest = row ? lines_at(corner, 1, s->pitch) : lines_at(corner + s->pitch, s->pitch, 1);
        const lines all = lines_at(rest.first - (turn > 0 ? rest.apart : 0), rest.apart, rest.step);
        real sum = squares_after_first(t, all.first, all.step, turn > 0 ? length : 0, splat(1));
        const real place = choose_pivot(t, turn > 0 ? all.first : NULL, sum, rest, count, length, &how);
        if (t->rank == 0)
            (row ? s->right_swaps : s->swaps)[j] = place;
        if (any_team(place > splat(0))) {
            bring_forward(t, all, count + (turn > 0), place);
            sum = squares_after_first(t, all.first, all.step, length, splat(1));
        }
        if (turn > 0)
            eliminate(t, all, count, length, sum, s->v, row ? s->right_tau + j - 1 : s->tau + j);
    }
}

/* Of a matrix that holds both its triangles. Step k brings a row and column to place k + 1, and clears column k. */
TEAM_FUNCTION void tridiagonalize(const team *t, const workspace *s) {
    pivoting how = {s->v, splat(0x1p-20)};
    NOT_UNROLLED
    for (int k = -1; k + 1 < s->n; k++) {
        const int length = s->n - k - 1;
        real *rest = s->a + (k + 1) * s->pitch + k + 1;
        real *column = k < 0 ? NULL : rest - s->pitch;
        real sum = squares_after_first(t, column, 1, k < 0 ? 0 : length, splat(1));
        const real place = choose_pivot(t, column, sum, lines_at(rest, s->pitch, 1), length, length, &how);
        if (t->rank == 0)
            s->swaps[k + 1] = place;
        if (any_team(place > splat(0))) {
            bring_forward(t, lines_at(k < 0 ? rest : column, s->pitch, 1), length + (k >= 0), place);
            bring_forward(t, lines_at(rest, 1, s->pitch), length, place);
            sum = squares_after_first(t, column, 1, k < 0 ? 0 : length, splat(1));
        }
        if (k < 0)
            continue;
        const real tau = make_reflector(t, column, 1, length, sum, s->v);
        if (t->rank == 0)
            s->tau[k] = tau;
        const share mine = share_of(t, true, length, length);
        NOT_UNROLLED
        for (int first = 0; first < length; first += t->size >> mine.shift) {
            const int j = first + (t->rank >> mine.shift);
            const real part = dot(rest + j * s->pitch, 1, s->v, mine.first, mine.every, j < length ? mine.end : 0);
            const real total = sum_over(part, 1 << mine.shift);
            if (j < length && mine.first == 0)
                s->w[j] = tau * total;
        }
        team_sync(t);
        const real along_v = tau * sum_over(dot(s->w, 1, s->v, t->lane, t->width, length), t->width);
        NOT_UNROLLED
        for (int j = t->rank >> mine.shift; j < length; j += t->size >> mine.shift)
            subtract(rest + j * s->pitch, 1, s->w[j] - along_v * s->v[j], s->v, true, s->v[j], s->w, mine.first,
                     mine.every, mine.end);
        team_sync(t);
    }
}

/* Brings the largest element as high as leaves every sum of squares finite, so that small ones have room below. Returns
   what undoes that, or NaN for a matrix with Inf or NaN, which becomes zero. */
TEAM_FUNCTION real normalize(const team *t, const workspace *s) {
    const bool by_rows = t->size > 1 && s->m > s->n; /* the threads share the longer side */
    const lines x = by_rows ? lines_at(s->a, 1, s->pitch) : lines_at(s->a, s->pitch, 1);
    const int count = by_rows ? s->m : s->n;
    const int length = by_rows ? s->n : s->m;
    real largest = splat(0);
    real zero = splat(0);
    NOT_UNROLLED
    for (int j = t->rank; j < count; j += t->size)
        for (int i = 0; i < length; i++) {
            largest = larger(largest, magnitude(x.first[j * x.apart + i * x.step]));
            zero += x.first[j * x.apart + i * x.step] * splat(0);
        }
    if (t->size > t->width) {
        if (t->rank < count)
            s->v[t->rank] = largest + zero;
        team_sync(t);
        NOT_UNROLLED
        for (int j = t->lane; j < count && j < t->size; j += t->width) {
            largest = larger(largest, s->v[j]);
            zero += s->v[j] * splat(0);
        }
    }
    largest = largest_over(largest, t->width);
    zero = sum_over(zero, t->width);
    const mask finite = zero == splat(0);
    const real size = larger(pick(finite, binade(largest), splat(0)), splat(IN_DOUBLE ? 0x1p-622 : 0x1p-78));
    const real factor = size * splat(IN_DOUBLE ? 0x1p-400 : 0x1p-48);
    const real scale = inverse_binade(factor);
    NOT_UNROLLED
    for (int j = t->rank; j < count; j += t->size)
        for (int i = 0; i < length; i++)
            x.first[j * x.apart + i * x.step] = pick(finite, x.first[j * x.apart + i * x.step] * scale, splat(0));
    team_sync(t);
    return factor + zero;
}
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
