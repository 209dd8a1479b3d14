/* Eigenvalues and singular values by shifted QR sweeps, for the teams of team_reflectors.h, which comes first.
   The leader finds a sweep's rotations, and then the whole team applies them. A sweep always runs from the top to the
   last unsettled place, and starts afresh after each negligible element, so that it needs no search and no branch. */

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): a team's indices fit 32 bits
enum { MOST_SWEEPS_EACH = 60, MORE_SWEEPS_A_ROW = 6, PATIENT_SWEEPS = 6 };

typedef struct {
    real c, s, r;
} rotation;

/* Takes (f, g) to (r, 0). */
TEAM_FUNCTION rotation rotation_for(real f, real g) {
    const real square = f * f + g * g;
    const mask turns = (g != splat(0)) & (square > splat(IN_DOUBLE ? 0x1p-1000 : 0x1p-120));
    const real inverse = inverse_root(larger(square, splat(IN_DOUBLE ? 0x1p-1000 : 0x1p-120)));
    const rotation found = {pick(turns, f * inverse, splat(1)), pick(turns, g * inverse, splat(0)),
                            pick(turns, square * inverse, f)};
    return found;
}

/* Of the matrices that are not `live`, every element counts as negligible, and none changes. */
typedef struct {
    real *d, *e;
    int last, sweeps; /* so far, at this place */
    real floor;       /* under which any element is negligible */
    real ceiling;     /* to which the floor may rise, if the sweeps will not converge */
    real least;       /* on the diagonal of the last block of a bidiagonal matrix, after the sweep before */
    real outcome;
    mask live;
} band;

/* Relative to its neighbours on the diagonal, so that small values keep their digits. With less `slack` than 1, a shift
   could not tell close values apart. */
TEAM_FUNCTION mask counts(const band *b, real element, real before, real after, real slack) {
    const real tolerance = slack * splat(IN_DOUBLE ? DBL_EPSILON * DBL_EPSILON : FLT_EPSILON * FLT_EPSILON);
    return element * element > magnitude(before * after) * tolerance + b->floor * b->floor;
}

TEAM_FUNCTION mask couples(const band *b, real element, real before, real after) {
    return b->live & counts(b, element, before, after, splat(1));
}

/* With Wilkinson's shift. */
TEAM_FUNCTION void sweep_tridiagonal(const band *b, real *cosines, real *sines) {
    real *d = b->d;
    real *e = b->e;
    const real corner = pick(b->live, e[b->last - 1], splat(1));
    const real gap = (d[b->last - 1] - d[b->last]) * splat(0.5);
    const real shift = d[b->last] - corner * corner / (gap + with_sign(root(gap * gap + corner * corner), gap));
    rotation turn = {splat(1), splat(1), splat(0)};
    real moved = splat(0);
    real here = d[0];
    real next = d[1];
    real given = e[0];
    real pivot = here - shift;
    real above = splat(0);
    mask joined = splat(1) < splat(0);
    UNROLLED_TWICE
    for (int i = 0; i < b->last; i++) {
        const real upcoming[2] = {d[i + 2], e[i + 1]};
        const mask coupled = couples(b, given, here, next);
        const real beside = pick(coupled, given, splat(0));
        const real kept = turn.c * beside;
        turn = rotation_for(pivot, turn.s * beside);
        e[i - 1] = pick(joined, turn.r, above);
        cosines[i] = turn.c;
        sines[i] = turn.s;
        const real settled = here - moved;
        const real mixed = (next - settled) * turn.s + splat(2) * turn.c * kept;
        moved = turn.s * mixed;
        d[i] = settled + moved;
        pivot = pick(coupled, turn.c * mixed - kept, next - shift);
        turn.s = pick(coupled, turn.s, splat(1));
        joined = coupled;
        above = pick(b->live, splat(0), given);
        here = next;
        next = upcoming[0];
        given = upcoming[1];
    }
    d[b->last] = here - moved;
    e[b->last - 1] = pick(joined, pivot, above);
}

/* Golub and Kahan's, shifted by the smaller singular value of the last 2 x 2 block. A block whose first element would
   swamp the shift, or whose least would be swamped by it, takes Demmel and Kahan's sweep with no shift. That subtracts
   nothing, and brings a zero to the end at once. */
TEAM_FUNCTION void sweep_bidiagonal(band *b, real *turns, int n) {
    real *d = b->d;
    real *e = b->e;
    const real swamped = splat(IN_DOUBLE ? 0x1p-26 : 0x1p-12);
    const real corner = pick(b->live, e[b->last - 1], splat(1));
    const real x = magnitude(d[b->last - 1]);
    const real y = magnitude(d[b->last]);
    const real smaller =
        splat(2) * x * y / (root((x + y) * (x + y) + corner * corner) + root((x - y) * (x - y) + corner * corner));
    const real shift = pick(b->least < smaller * swamped, splat(0), smaller);
    real here = d[0];
    real start = here; /* the same element as the sweep found it */
    real next = d[1];
    real given = e[0];
    mask coupled = couples(b, given, start, next);
    real beside = pick(coupled, given, splat(0));
    real f = splat(0);
    real g = splat(0);
    real owed = splat(0); /* a factor that f and g lack */
    real above = splat(0);
    real blocks_shift = splat(0);
    real least = splat(0);
    mask joined = splat(1) < splat(0);
    UNROLLED_TWICE
    for (int i = 0; i < b->last; i++) {
        const real upcoming[2] = {d[i + 2], i + 1 < b->last ? e[i + 1] : splat(0)};
        blocks_shift = pick(joined, blocks_shift, pick(shift < magnitude(start) * swamped, splat(0), shift));
        const mask shifts = blocks_shift > splat(0);
        const real to_one = inverse_binade(magnitude(start) + blocks_shift);
        const real first_f = pick(shifts, (start - shift) * ((start + shift) * to_one), start);
        const real first_g = pick(shifts, start * to_one, splat(1)) * pick(coupled, given, splat(0));
        const rotation right = rotation_for(pick(joined, f, first_f), pick(joined, g, first_g));
        e[i - 1] = pick(joined, right.r * owed, above);
        const real across = pick(shifts, right.c * beside - right.s * here, splat(0));
        const rotation left = rotation_for(right.c * here + right.s * beside, right.s * next);
        d[i] = left.r;
        least = pick(joined & (least < magnitude(left.r)), least, magnitude(left.r));
        turns[i] = left.c;
        turns[n + i] = left.s;
        turns[2 * n + i] = right.c;
        turns[3 * n + i] = right.s;
        const real passed_on = pick(shifts, left.s, splat(1));
        owed = pick(shifts, splat(1), left.s);
        f = left.c * across + passed_on * (right.c * next);
        here = left.c * (right.c * next) - left.s * across;
        joined = coupled;
        above = pick(b->live, splat(0), given);
        start = next;
        next = upcoming[0];
        given = upcoming[1];
        coupled = couples(b, given, start, next);
        beside = pick(coupled, given, splat(0));
        g = passed_on * beside;
        beside *= left.c;
    }
    d[b->last] = here;
    e[b->last - 1] = pick(joined, f * owed, above);
    b->least = pick(b->live, least, b->least);
}

/* Rotation i mixes elements i and i + 1. */
TEAM_FUNCTION void rotate(real *x, int step, int count, const real *cosines, const real *sines) {
    real carried = x[0];
    int i = 0;
    for (; i + AT_ONCE <= count; i += AT_ONCE) {
        real done[AT_ONCE];
        UNROLLED
        for (int j = 0; j < AT_ONCE; j++) {
            const real next = x[(i + j + 1) * step];
            done[j] = cosines[i + j] * carried + sines[i + j] * next;
            carried = cosines[i + j] * next - sines[i + j] * carried;
        }
        UNROLLED
        for (int j = 0; j < AT_ONCE; j++)
            x[(i + j) * step] = done[j];
    }
    NOT_UNROLLED
    for (; i < count; i++) {
        const real next = x[(i + 1) * step];
        const real done = cosines[i] * carried + sines[i] * next;
        carried = cosines[i] * next - sines[i] * carried;
        x[i * step] = done;
    }
    x[count * step] = carried;
}

/* The rows of U, and then those of V. */
TEAM_FUNCTION void rotate_rows(const team *t, const workspace *s, int rows, int count, const real *turns) {
    const int leaders = s->spare_turns > 0 ? t->width : 0;
    NOT_UNROLLED
    for (int row = t->rank - leaders; row >= 0 && row < rows; row += t->size - leaders) {
        const bool right = row >= s->m;
        const real *cosines = turns + (right ? 2 * s->n : 0);
        rotate(right ? s->right + row - s->m : s->a + row, right ? s->right_pitch : s->pitch, count, cosines,
               cosines + s->n);
    }
}

/* Moves `last` up past what has settled, or will not. A shift far below the first element is lost in rounding. The
   sweeps then converge by the ratio of neighbouring values, which nears 1 as the band grows. */
TEAM_FUNCTION void settle(band *b) {
    for (; b->last > 0; b->last--, b->sweeps = 0) {
        const int most_sweeps = MOST_SWEEPS_EACH + MORE_SWEEPS_A_ROW * b->last;
        /* Where the band spans the whole range of the dtype, a sweep's bulge may underflow on its way. */
        if (2 * b->sweeps > most_sweeps)
            b->floor = pick(b->live & (b->floor < b->ceiling), b->floor * splat(IN_DOUBLE ? 0x1p32 : 0x1p4), b->floor);
        /* Between equal values the shift's own rounding can hold an element just above the tolerance. */
        const real slack = splat(b->sweeps > PATIENT_SWEEPS ? 64 : 1);
        b->live = counts(b, b->e[b->last - 1], b->d[b->last - 1], b->d[b->last], slack);
        if (any_lane(b->live) && ++b->sweeps <= most_sweeps)
            return;
        b->outcome = pick(b->live, splat(NAN), b->outcome);
    }
}

/* Returns, to the leader, 0 or for a matrix that has not converged NaN. The ceiling is a roundoff of what normalize()
   makes the largest element, less the floor's last step. */
TEAM_FUNCTION real converge(const team *t, const workspace *s, bool singular, bool vectors) {
    band b = {s->diagonal,
              s->beside,
              t->rank == 0 ? s->n - 1 : 0,
              0,
              splat(IN_DOUBLE ? 0x1p-480 : 0x1p-55),
              splat(IN_DOUBLE ? 0x1p316 : 0x1p21),
              splat(INFINITY),
              splat(0)};
    NOT_UNROLLED
    for (int turn = 0;; turn ^= 1) {
        real *turns = s->tau + turn * s->spare_turns;
        settle(&b);
        if (b.last > 0 && singular)
            sweep_bidiagonal(&b, turns, s->n);
        else if (b.last > 0)
            sweep_tridiagonal(&b, turns, turns + s->n);
        if (t->rank == 0)
            s->last[turn] = b.last;
        team_sync(t);
        const int count = s->last[turn];
        if (vectors && count > 0)
            rotate_rows(t, s, s->m + (singular ? s->n : 0), count, turns);
        if (s->spare_turns == 0)
            team_sync(t);
        if (!any_team(splat(count) > splat(0)))
            return b.outcome;
    }
}

/* 1 or -1: the sign of the first element of the greatest magnitude. */
TEAM_FUNCTION real leading_sign(const real *line, int length) {
    real leader = splat(0);
    for (int i = 0; i < length; i++)
        leader = pick(magnitude(line[i]) > magnitude(leader), line[i], leader);
    return with_sign(splat(1), leader);
}

/* Adding zero leaves no -0, whose sign might depend on the neighbours in a vector. */
TEAM_FUNCTION void multiply(real *line, int length, real sign) {
    for (int i = 0; i < length; i++)
        line[i] = line[i] * sign + splat(0);
}

/* Leaves in `beside` the place that each value, and its vectors, have in the result. */
TEAM_FUNCTION void sign_and_sort(const team *t, const workspace *s, bool singular, bool vectors, bool left_leads) {
    NOT_UNROLLED
    for (int j = t->rank; j < s->n; j += t->size) {
        real *left = s->a + j * s->pitch;
        real *right = singular && vectors ? s->right + j * s->right_pitch : left;
        const real flip = singular ? with_sign(splat(1), s->diagonal[j]) : splat(1);
        s->diagonal[j] = s->diagonal[j] * flip + splat(0);
        if (!vectors)
            continue;
        const real sign = left_leads ? leading_sign(left, s->m) : leading_sign(right, s->n) * flip;
        multiply(left, s->m, sign);
        multiply(right, singular ? s->n : 0, sign * flip);
    }
    team_sync(t);
    NOT_UNROLLED
    for (int j = t->rank; j < s->n; j += t->size) {
        const real mine = singular ? -s->diagonal[j] : s->diagonal[j];
        real place = splat(0);
        for (int i = 0; i < s->n; i++) {
            const real other = singular ? -s->diagonal[i] : s->diagonal[i];
            place += pick(i < j ? other <= mine : other < mine, splat(1), splat(0));
        }
        s->beside[j] = place;
    }
    team_sync(t);
}

TEAM_FUNCTION void mirror_lower_triangle(const team *t, const workspace *s) {
    NOT_UNROLLED
    for (int j = t->rank; j < s->n; j += t->size)
        for (int i = 0; i < j; i++)
            s->a[j * s->pitch + i] = s->a[i * s->pitch + j];
    team_sync(t);
}

/* The first half of qr, syevd or gesvd. Returns the factor that R, or the values, must be multiplied by. */
TEAM_FUNCTION real reduce(const team *t, const workspace *s, linalg_operator op) {
    if (op == LINALG_SYEVD)
        mirror_lower_triangle(t, s);
    const real factor = normalize(t, s);
    if (op == LINALG_SYEVD)
        tridiagonalize(t, s);
    else if (op == LINALG_GESVD)
        bidiagonalize(t, s);
    else
        triangularize(t, s);
    NOT_UNROLLED
    for (int j = t->rank; j < s->n && op != LINALG_QR; j += t->size) {
        s->diagonal[j] = s->a[j * s->pitch + j];
        s->beside[j] = j + 1 < s->n ? s->a[j * s->pitch + j + (op == LINALG_GESVD ? s->pitch : 1)] : splat(0);
    }
    team_sync(t);
    return factor;
}

/* The second half. Q, the eigenvectors or U take the place of `a`, and V is in `right`. Returns as converge(). */
TEAM_FUNCTION real complete(const team *t, const workspace *s, linalg_operator op, bool vectors, bool left_leads) {
    const bool singular = op == LINALG_GESVD;
    const int rank = s->m < s->n ? s->m : s->n;
    NOT_UNROLLED
    for (int side = singular; vectors && side >= 0; side--)
        form_q(t, side ? s->right : s->a, side ? s->right_pitch : s->pitch, rank, side ? s->n : s->m,
               side ? lines_at(s->a, 1, s->pitch) : lines_at(s->a, s->pitch, 1), side || op == LINALG_SYEVD,
               side ? s->right_tau : s->tau,
               op == LINALG_QR ? NULL
               : side          ? s->right_swaps
                               : s->swaps,
               s->v);
    if (op == LINALG_QR)
        return splat(0);
    const real outcome = converge(t, s, singular, vectors);
    sign_and_sort(t, s, singular, vectors, left_leads || !singular);
    return outcome;
}

/* `vectors` has room for lg_team_vectors() elements. A sweep reaches one place past each end of the band. */
TEAM_FUNCTION void place_vectors(workspace *s, real *vectors) {
    s->diagonal = vectors;
    s->beside = s->diagonal + s->n + 1;
    s->tau = s->beside + s->n;
    s->right_tau = s->tau + s->n;
    s->w = s->right_swaps = s->right_tau + s->n;
    s->swaps = s->w + s->n;
    s->v = s->swaps + s->n;
}
// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)
