/* Runs a launch on the machine, and tells the checks what its threads did wrong. */
#include <stdio.h>

#include "kernels.h"

/* That of this thread's call, which may be of a whole graph. It has the first mishap of each kind. */
static _Thread_local struct sim_outcome *untold;
static uint64_t instructions;
bool sim_skips_bodies;

/* For tests of the checks before a launch, whose kernels are huge, or have no PTX. */
void cublas_safe_sim_skip_kernels(bool wanted) {
    SIM_LOCK;
    sim_skips_bodies = wanted;
}

uint64_t cublas_safe_sim_instructions(void) {
    SIM_LOCK;
    return instructions;
}

double sim_timeout(void) { return sim_listener ? sim_listener->timeout() : 0; }

CUresult sim_cannot_run(CUfunction kernel, const char *what) {
    char text[SIM_REASON_SIZE];
    snprintf(text, sizeof text, "%s, in the kernel %s", what, kernel->name);
    sim_unsupported(text, NULL, 0);
    snprintf(text, sizeof text, "The simulator does not support %s, in %s", what, kernel->name);
    return sim_log(text, CUDA_ERROR_NOT_SUPPORTED);
}

static const char *lack_of(int reading) {
    switch (reading) {
    case CS_HAS_NO_PTX: return "code with no PTX (add -lineinfo to its build)";
    case CS_NO_DECOMPRESSOR: return "compressed PTX with no libzstd or liblz4";
    case CS_HUGE_PTX: return "so much code, or so many parameters";
    default: return "PTX that it cannot read";
    }
}

static CUresult run(CUcontext context, const void *arguments) {
    const struct sim_launch *launch = arguments;
    if (sim_skips_bodies || (untold && untold->ended_in)) return CUDA_SUCCESS;
    if (!sim_handle_live(SIM_KERNEL, launch->kernel))
        return CUDA_ERROR_INVALID_PC; /* a graph has outlived it */
    if (!launch->kernel->code) return sim_cannot_run(launch->kernel, lack_of(launch->kernel->reading));
    if (!untold && !(untold = calloc(1, sizeof *untold)))
        return sim_cannot_run(launch->kernel, "a launch with no memory left");
    untold->status = untold->instructions = untold->slept = 0;
    sim_execute(context, launch, untold);
    instructions += untold->instructions;
    sim_keep_busy(context, untold->slept / 1000);
    return untold->ended_in ? CUDA_SUCCESS : untold->status;
}

const struct sim_work sim_launch_work = {"launch", run, NULL, sizeof(struct sim_launch)};

/* A launch that the checks refuse leaves its context alive. Otherwise it faults, as on a GPU. */
void sim_report_mishaps(void) {
    struct sim_outcome *outcome = untold;
    bool is_refused = false;
    if (!outcome) return;
    untold = NULL;
    for (const cs_mishap *x = outcome->mishaps; sim_listener && x < outcome->mishaps + CS_MISHAP_KINDS; x++)
        if (x->first.bytes) is_refused |= sim_listener->report(x);
    if (outcome->ended_in && !is_refused) {
        SIM_LOCK;
        outcome->ended_in->fault = outcome->status;
    }
    free(outcome);
}
