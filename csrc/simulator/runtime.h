/* Defines a function of the runtime by a call that gives its status. */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "simulator.h"

#define DEFINE(prepare, name, parameters, call) \
    cudaError_t name parameters { \
        cudaError_t status = prepare; \
        return sim_runtime_status(status ? status : (call)); \
    }
#define WITH_DRIVER(...) DEFINE(cuInit(0), __VA_ARGS__)
#define WITH_CONTEXT(...) DEFINE(sim_bind_context(), __VA_ARGS__)

/* A driver function as any other library gets it, and so with the checks in front. The simulator's
 * lock must not be held, neither to find it nor to call it. */
#define EXPORTED(name) ((__typeof__(name) *)sim_exported(#name))

#endif
