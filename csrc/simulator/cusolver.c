/* cuSOLVER's handles and objects of options. Its routines and size queries are generated from
 * their rows, and end here: nothing is computed, and the sizes are not cuSOLVER's. */
#include "simulator.h"

enum { SUCCESS, NOT_INITIALIZED, ALLOC_FAILED, INVALID_VALUE, NOT_SUPPORTED = 9 };

struct solver {
    CUstream stream;
};

#define ENTER(handle) \
    SIM_LOCK; \
    SIM_REQUIRE(sim_handle_live(SIM_SOLVER, handle), NOT_INITIALIZED)

int cusolverDnCreate(struct solver **made) {
    SIM_LOCK;
    SIM_REQUIRE(made && !sim_bind_context(), NOT_INITIALIZED);
    return (*made = sim_handle_new(SIM_SOLVER, sizeof **made)) ? SUCCESS : ALLOC_FAILED;
}

int cusolverDnDestroy(struct solver *handle) {
    SIM_LOCK;
    return sim_handle_delete(SIM_SOLVER, handle) ? SUCCESS : NOT_INITIALIZED;
}

int cusolverDnSetStream(struct solver *handle, CUstream stream) {
    ENTER(handle);
    handle->stream = stream;
    return SUCCESS;
}

int cusolverDnGetStream(struct solver *handle, CUstream *stream) {
    ENTER(handle);
    *stream = handle->stream;
    return SUCCESS;
}

int sim_solve(struct solver *handle, const char *routine) {
    ENTER(handle);
    return sim_unsupported(routine, NULL, NOT_SUPPORTED);
}

/* It grows with each of the problem's sizes, so the answer for a smaller problem is too small. */
int sim_solver_size(struct solver *handle, const int64_t *sizes, size_t count, int64_t *needed) {
    ENTER(handle);
    *needed = 64;
    for (size_t i = 0; i < count; i++) {
        SIM_REQUIRE(sizes[i] >= 0 && sizes[i] <= INT32_MAX, INVALID_VALUE);
        *needed += 16 * sizes[i];
    }
    return SUCCESS;
}

/* No routine reads the options, so an object of them is empty, and a setter only checks it. */
static int create_options(void **made) {
    SIM_LOCK;
    SIM_REQUIRE(made, INVALID_VALUE);
    return (*made = sim_handle_new(SIM_SOLVER_OPTIONS, 1)) ? SUCCESS : ALLOC_FAILED;
}

#define OPTIONS(create, destroy) \
    int cusolverDn##create(void **made) { return create_options(made); } \
    int cusolverDn##destroy(void *options) { \
        SIM_LOCK; \
        return sim_handle_delete(SIM_SOLVER_OPTIONS, options) ? SUCCESS : INVALID_VALUE; \
    }
#define SETTER(name) \
    int cusolverDn##name(void *options) { \
        SIM_LOCK; \
        return sim_handle_live(SIM_SOLVER_OPTIONS, options) ? SUCCESS : INVALID_VALUE; \
    }

OPTIONS(CreateParams, DestroyParams)
OPTIONS(CreateSyevjInfo, DestroySyevjInfo)
OPTIONS(CreateGesvdjInfo, DestroyGesvdjInfo)
OPTIONS(IRSParamsCreate, IRSParamsDestroy)
OPTIONS(IRSInfosCreate, IRSInfosDestroy)
SETTER(SetAdvOptions)
SETTER(XsyevjSetTolerance)
SETTER(XsyevjSetMaxSweeps)
SETTER(XsyevjSetSortEig)
SETTER(XgesvdjSetTolerance)
SETTER(XgesvdjSetMaxSweeps)
SETTER(XgesvdjSetSortEig)
SETTER(IRSParamsSetSolverPrecisions)
SETTER(IRSParamsSetRefinementSolver)
