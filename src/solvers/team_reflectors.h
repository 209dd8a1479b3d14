/* Householder reductions of a small matrix, written once for two kinds of team. On the GPU a `real` is a number, and
   the team is some threads. On the CPU it is a vector with one matrix in each lane, and the team is one thread. So
   nothing here branches on a matrix's values, except through any_team().

   The including file gives: the types `real`, `mask` and `team` (rank, size, and its lane and width within a warp);
   TEAM_FUNCTION and the three kinds of UNROLLED; IN_DOUBLE; and splat, pick, magnitude, larger, with_sign, root,
   inverse_root, binade, any_lane, any_team, sum_over, largest_over, team_sync, and share_of, which gives a thread its
   `share` of a line that 2^shift neighbours work on. */

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): a team's indices fit 32 bits
/* A's columns are the lines of `a`. The vectors have a place for each column, and `v` one for each row too. */
typedef struct {
    int m, n, pitch, right_pitch;
    real *a, *right;
    real *diagonal, *beside, *tau, *right_tau, *w, *v;
    int *last;       /* two of them */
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

/* Finds I - tau * v * v^T that leaves only x's first element, with LAPACK's signs. The rest of x keeps v. */
TEAM_FUNCTION real make_reflector(const team *t, real *x, int step, int length, real *v) {
    real first = x[0];
    real gain = splat(1);
    real loss = splat(1);
    real sum = squares_after_first(t, x, step, length, gain);
    const mask faint = first * first + sum < splat(IN_DOUBLE ? 0x1p-800 : 0x1p-60);
    if (any_team(faint)) { /* its squares may have underflowed */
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

/* Clears line 0 of `x` after its first element, and reflects the `count` lines after it. */
TEAM_FUNCTION void eliminate(const team *t, lines x, int count, int length, real *v, real *tau) {
    const real found = make_reflector(t, x.first, x.step, length, v);
    if (t->rank == 0)
        *tau = found;
    reflect(t, lines_at(x.first + x.apart, x.apart, x.step), count, length, v, found);
}

/* Multiplies out reflectors into the first `count` columns of Q, which are contiguous lines, and may take their place.
   Reflector j is in line j of `source`, from element j + `delay`. */
TEAM_FUNCTION void form_q(const team *t, real *q, int pitch, int count, int length, lines source, int delay,
                          const real *taus, real *v) {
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
    }
}

/* Leaves R on and above the diagonal, and the reflectors below. If `both_sides`, R becomes bidiagonal. */
TEAM_FUNCTION void reduce_columns(const team *t, const workspace *s, bool both_sides) {
    const int rank = s->m < s->n ? s->m : s->n;
    NOT_UNROLLED
    for (int turn = 0; turn < (both_sides ? 2 * rank - 1 : rank); turn++) {
        const int j = both_sides ? turn / 2 : turn;
        const bool row = both_sides && turn % 2 == 1;
        real *corner = s->a + j * s->pitch + j;
        eliminate(t, row ? lines_at(corner + s->pitch, 1, s->pitch) : lines_at(corner, s->pitch, 1),
                  (row ? s->m : s->n) - j - 1, row ? s->n - j - 1 : s->m - j, s->v, (row ? s->right_tau : s->tau) + j);
    }
}

/* Of a matrix that holds both its triangles. */
TEAM_FUNCTION void tridiagonalize(const team *t, const workspace *s) {
    NOT_UNROLLED
    for (int k = 0; k + 1 < s->n; k++) {
        const int length = s->n - k - 1;
        real *rest = s->a + (k + 1) * s->pitch + k + 1;
        const real tau = make_reflector(t, rest - s->pitch, 1, length, s->v);
        if (t->rank == 0)
            s->tau[k] = tau;
        const share mine = share_of(t, true, length, length);
        NOT_UNROLLED
        for (int first = 0; first < length; first += t->size >> mine.shift) {
            const int j = first + (t->rank >> mine.shift);
            const real part = dot(rest + j * s->pitch, 1, s->v, mine.first, mine.every, j < length ? mine.end : 0);
            const real sum = sum_over(part, 1 << mine.shift);
            if (j < length && mine.first == 0)
                s->w[j] = tau * sum;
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

/* Brings the largest element near 1, so that no square overflows. Returns what undoes that, or NaN for a matrix with
   Inf or NaN, which becomes zero. */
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
    const real boost = pick(largest < splat(IN_DOUBLE ? DBL_MIN : FLT_MIN), splat(LG_GROW), splat(1));
    const real size = pick(finite & (largest > splat(0)), binade(largest * boost), splat(1));
    /* The inverse of the top binade would be subnormal. */
    const real divisor = pick(size > splat(IN_DOUBLE ? 0x1p1022 : 0x1p126), size * splat(0.5), size);
    const real scale = splat(1) / divisor;
    NOT_UNROLLED
    for (int j = t->rank; j < count; j += t->size)
        for (int i = 0; i < length; i++)
            x.first[j * x.apart + i * x.step] =
                pick(finite, x.first[j * x.apart + i * x.step] * boost * scale, splat(0));
    team_sync(t);
    return divisor / boost + zero;
}
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
