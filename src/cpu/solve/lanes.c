/* Small matrices, one in each lane of a vector. */
#include "cpu/runtime/work.h"
#include "ops/solve/route.h"
#include "runtime/context.h"

static int64_t lanes_of(const lg_solver *p, const lg_target *target) {
    return target->cpu->vector_bytes / lg_size_of(lg_compute_dtype(p->input));
}

static int64_t scratch_each(const lg_solver *p, const lg_target *target) {
    const int64_t vectors = LG_LANES_MATRICES * lg_lanes_matrix_size(p);
    return lg_scratch_size((vectors + lg_team_vectors(p->m, p->n)) * target->cpu->vector_bytes +
                           vectors * (int64_t)sizeof(int32_t));
}

/* A vector of matrices is the worker. */
static const char *propose(const lg_solver *p, lg_search *search) {
    enum { FIRST_CACHE = 24000 };
    const lg_target *target = search->target;
    if (p->m * p->n > LG_LANES_ELEMENTS || (p->op == LINALG_SYRK && p->n * p->k > LG_LANES_ELEMENTS))
        return "a matrix has more than 4,096 elements";
    if (scratch_each(p, target) > p->scratch_cap)
        return "one vector of matrices exceeds the scratch cap";
    const int64_t vectors = lg_subbatch_count(p, lanes_of(p, target));
    lg_work w = lg_cpu_work(&p->head, &p->batch, target);
    w.kind = lg_lanes_matrix_size(p) * target->cpu->vector_bytes > FIRST_CACHE;
    w.arithmetic_seconds = 0;
    w.multiplies = lg_solver_flops(p) / w.workers;
    w.loads = (double)p->m * (double)(p->n + p->k);
    w.misaligned_loads = w.loads * w.workers / (double)vectors;
    w.steps = (double)lg_rank(p);
    w.pivots = w.steps * w.steps;
    w.workers = (double)vectors;
    lg_offer_on_threads(search, &w, lg_min(vectors, p->scratch_cap / scratch_each(p, target)), scratch_each(p, target));
    return NULL;
}

static const lg_cost_model model = {"lanes", {"cached", "large"}};

typedef struct {
    const lg_solver *problem;
    int64_t matrices; /* in a piece */
    const lg_cpu_kernels *kernels;
} job;

static void solve_piece(void *state, int64_t number, char *scratch) {
    const job *j = state;
    const lg_solver piece = lg_subbatch(j->problem, j->matrices, number);
    j->kernels->lanes(&piece, scratch);
}

static linalg_status run(linalg_context *ctx, const lg_solver *p) {
    const int threads = p->detail;
    const int64_t share = lg_ceil_div(p->batch.shape[0], threads > 1 ? 4 * (int64_t)threads : 1);
    job j = {p, lg_round_up(share, lanes_of(p, &ctx->target)), ctx->target.cpu};
    return lg_share_pieces(ctx, (lg_shared_work){lg_subbatch_count(p, j.matrices), threads,
                                                 scratch_each(p, &ctx->target), solve_piece, &j});
}

const lg_solver_route lg_cpu_lanes = {{&lg_solver_family, .name = "lanes",
                                       .summary = "our kernels for small matrices, with one in each lane of a vector",
                                       .model = &model, .dtypes = LG_FLOATS, .kind = LINALG_ROUTE_SPECIALIZED},
                                      .operators = LG_OP(SYRK) | LG_ELIMINATIONS | LG_ORTHOGONAL,
                                      .propose = propose,
                                      .run = run};
