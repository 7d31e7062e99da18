/* What the simulator's modules and launches share. */
#ifndef SIM_KERNELS_H
#define SIM_KERNELS_H

#include "simulator.h"

enum { SIM_ARCH = 90, SIM_MOST_PARAMETERS = 256 };

struct CUfunc_st {
    int threads, fault, milliseconds;
    int parameter_count, sizes[SIM_MOST_PARAMETERS], offsets[SIM_MOST_PARAMETERS];
    unsigned cluster[3];
    bool allows_large_clusters;
    CUmodule module; /* null for a test's own */
    CUfunction next; /* of that module */
    CUkernel kernel;
    int virtual_arch;
    char name[];
};

struct CUkern_st {
    CUfunction function;
    CUlibrary library;
};

CUfunction sim_new_kernel(const char *name); /* or null */

CUresult cuLibraryLoadData(CUlibrary *library, const void *code);
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name);
CUresult cuLibraryUnload(CUlibrary library);
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction kernel, void **parameters, void **extra);
CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra);

#endif
