/* What the simulator's modules and launches share with the machine that runs their kernels. */
#ifndef SIM_KERNELS_H
#define SIM_KERNELS_H

#include "ptx/ptx.h"
#include "simulator.h"

enum { SIM_ARCH = 90, SIM_MOST_PARAMETERS = 256, SIM_MOST_THREADS = 1024 };

struct CUmod_st {
    cs_bytes cubin;            /* the one for this GPU, if there is one */
    cs_ptx *ptx;               /* the newest that the GPU can take, or null */
    int virtual_arch, reading; /* the second says why there is no PTX */
    CUfunction functions;
    struct sim_variable *variables;
};

struct CUfunc_st {
    int threads, static_shared, dynamic_shared; /* the last is the most, or 0 unless that was set */
    int parameter_count, sizes[SIM_MOST_PARAMETERS], offsets[SIM_MOST_PARAMETERS];
    unsigned cluster[3];
    bool allows_large_clusters;
    CUmodule module;
    CUfunction next; /* of that module */
    CUkernel kernel;
    struct sim_code *code;
    int reading; /* why there is no code */
    char name[];
};

struct CUkern_st {
    CUfunction function;
    CUlibrary library;
};

struct sim_launch {
    CUfunction kernel;
    unsigned grid[3], block[3], shared;
    bool is_cooperative;
    _Alignas(16) char parameters[CS_PARAMETER_BYTES];
};

struct sim_outcome {
    CUresult status;
    CUcontext ended_in;           /* if a mishap ended the launch */
    uint64_t instructions, slept; /* of all threads; and the most nanoseconds of any */
    cs_mishap mishaps[CS_MISHAP_KINDS];
};

/* The machine. The first gives 0 or a cs_reading, and tells the kernel what its PTX says of it. */
int sim_prepare(cs_ptx *ptx, const char *name, CUfunction kernel);
void sim_free_code(struct sim_code *code);
void sim_execute(CUcontext context, const struct sim_launch *launch, struct sim_outcome *outcome);
/* A module's variable, which is made at its first use in a context. Null if there is none such. */
struct sim_allocation *sim_variable(CUmodule module, CUcontext context, const char *name, size_t length);
void sim_free_variables(CUmodule module);

/* running.c */
extern const struct sim_work sim_launch_work;
extern bool sim_skips_bodies;
CUresult sim_cannot_run(CUfunction kernel, const char *what); /* gives the launch's status */
double sim_timeout(void);

CUresult cuLibraryLoadData(CUlibrary *library, const void *code);
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name);
CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *bytes, CUlibrary library, const char *name);
CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library);
CUresult cuLibraryUnload(CUlibrary library);
CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value);
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **parameters, void **extra);
CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra);
CUresult cuLaunchCooperativeKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                   unsigned by, unsigned bz, unsigned shared, CUstream stream,
                                   void **parameters);
CUresult cuGraphAddKernelNode_v2(void **node, CUgraph graph, const void *dependencies, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *p);
CUresult cuGraphKernelNodeSetParams_v2(void *node, const CUDA_KERNEL_NODE_PARAMS *p);
CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, void *node,
                                           const CUDA_KERNEL_NODE_PARAMS *p);

#endif
