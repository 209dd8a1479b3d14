#include "gpu/solve/common/drive.h"

#include "gpu/runtime/device.h"
#include "gpu/solve/common/passes.h"
#include "runtime/context.h"

#define STREAM(state) (((const lg_gpu_engine *)(state))->ctx->stream)

static linalg_status transfer(void *state, const lg_transfer *work) {
    return LG_LAUNCH(lg_launch_transfer, work, STREAM(state));
}

static linalg_status inspect(void *state, const lg_transfer *work) {
    return LG_LAUNCH(lg_launch_inspection, work, STREAM(state));
}

static linalg_status judge(void *state, const lg_judgement *work) {
    return LG_LAUNCH(lg_launch_judgement, work, STREAM(state));
}

static linalg_status sign(void *state, const lg_signing *work) {
    return LG_LAUNCH(lg_launch_signing, work, STREAM(state));
}

static linalg_status scale_columns(void *state, const lg_column_scaling *work) {
    return LG_LAUNCH(lg_launch_column_scaling, work, STREAM(state));
}

int64_t lg_count_drive(const lg_solver *problem, lg_engine engine, int64_t matrices, lg_step_function *step,
                       lg_gpu_engine *state) {
    const lg_solver piece = lg_first_matrices(problem, matrices);
    const lg_rehearsal found = lg_rehearse(&piece, engine, step, state);
    lg_work *w = &state->work;
    w->calls = (double)lg_subbatch_count(problem, piece.batch.shape[0]);
    w->launches += found.passes;
    w->pass_bytes += found.bytes_moved;
    w->pass_blocks = found.passes * (double)piece.batch.shape[0] / state->target->gpu.multiprocessors;
    return found.bytes;
}

typedef struct {
    lg_engine engine;
    lg_actions actions;
    lg_gpu_engine *state;
    char *memory;
} drive;

static linalg_status drive_piece(void *state, const lg_solver *piece) {
    const drive *d = state;
    return lg_drive(piece, d->engine, &d->actions, d->state, d->memory);
}

// NOLINTBEGIN(readability-non-const-parameter): `memory` is written through the drive
linalg_status lg_drive_in_pieces(const lg_solver *problem, lg_engine engine, int64_t matrices, lg_step_function *step,
                                 lg_gpu_engine *state, char *memory) {
    return lg_for_each_subbatch(problem, matrices, drive_piece,
                                &(drive){engine, {step, transfer, inspect, judge, sign, scale_columns}, state, memory});
}
// NOLINTEND(readability-non-const-parameter)
