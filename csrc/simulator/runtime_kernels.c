/* What nvcc's generated code calls. As in NVIDIA's runtime, a fatbin is loaded at its first use, and loads
 * and launches go through the driver's exported functions.
 *
 * In every Linux ABI a function may ignore the arguments that it is passed. */
#include "kernels.h"
#include "runtime.h"

typedef struct {
    unsigned x, y, z;
} dim3;

typedef struct {
    const void *wrapper;
    CUlibrary library;
} fatbin;

typedef struct registered {
    struct registered *next;
    const void *stub;
    const char *name;
    fatbin *from;
} registered;

static registered *kernels;

fatbin *__cudaRegisterFatBinary(const void *wrapper) {
    fatbin *made = calloc(1, sizeof *made);
    if (made) made->wrapper = wrapper;
    return made;
}

void __cudaRegisterFunction(fatbin *from, const void *stub, const char *name) {
    SIM_LOCK;
    registered *made = from ? malloc(sizeof *made) : NULL;
    if (made) *made = (registered){kernels, stub, name, from}, kernels = made;
}

static void forget_kernels(const fatbin *from) {
    SIM_LOCK;
    for (registered **link = &kernels, *x; (x = *link);)
        if (x->from == from) *link = x->next, free(x);
        else link = &x->next;
}

void __cudaUnregisterFatBinary(fatbin *from) {
    forget_kernels(from);
    if (from && from->library) EXPORTED(cuLibraryUnload)(from->library);
    free(from);
}

void __cudaRegisterFatBinaryEnd(void) {}
void __cudaRegisterHostVar(void) {}
void __cudaRegisterUnifiedTable(void) {}
void __cudaRegisterManagedVar(void) {}
char __cudaInitModule(void) { return 1; }

static registered registration_of(const void *stub) {
    SIM_LOCK;
    const registered *x = kernels;
    while (x && x->stub != stub) x = x->next;
    return x ? *x : (registered){0};
}

static CUresult find_kernel(CUkernel *kernel, const void *stub) {
    registered x = registration_of(stub);
    SIM_REQUIRE(x.from, CUDA_ERROR_INVALID_HANDLE);
    CUlibrary library = __atomic_load_n(&x.from->library, __ATOMIC_ACQUIRE), loaded;
    if (!library) {
        SIM_TRY(EXPORTED(cuLibraryLoadData)(&loaded, x.from->wrapper));
        if (__atomic_compare_exchange_n(&x.from->library, &library, loaded, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            library = loaded;
        else EXPORTED(cuLibraryUnload)(loaded);
    }
    return cuLibraryGetKernel(kernel, library, x.name);
}

static CUresult find_function(CUfunction *function, const void *stub) {
    CUkernel kernel;
    SIM_TRY(find_kernel(&kernel, stub));
    return EXPORTED(cuKernelGetFunction)(function, kernel);
}

WITH_CONTEXT(cudaGetKernel, (CUkernel * kernel, const void *stub), find_kernel(kernel, stub))
WITH_CONTEXT(__cudaGetKernel, (CUkernel * kernel, const void *stub), find_kernel(kernel, stub))
WITH_CONTEXT(cudaGetFuncBySymbol, (CUfunction * function, const void *stub), find_function(function, stub))

/* A launch's arguments may be the results of other launches. */
static _Thread_local struct {
    dim3 grid, block;
    size_t shared;
    CUstream stream;
} configurations[8];
static _Thread_local size_t depth;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, CUstream stream) {
    if (depth == SIM_COUNT(configurations)) return sim_runtime_status(CUDA_ERROR_OUT_OF_MEMORY);
    configurations[depth++] = (__typeof__(*configurations)){grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, CUstream *stream) {
    if (!depth) return sim_runtime_status(CUDA_ERROR_INVALID_VALUE);
    __auto_type x = configurations[--depth];
    *grid = x.grid, *block = x.block, *shared = x.shared, *stream = x.stream;
    return CUDA_SUCCESS;
}

/* It takes a kernel, or the host's stub for one. */
static CUresult launch(const void *given, dim3 grid, dim3 block, void **parameters, size_t shared,
                       CUstream stream) {
    CUkernel kernel = (CUkernel)given;
    if (registration_of(given).from) SIM_TRY(find_kernel(&kernel, given));
    return EXPORTED(cuLaunchKernel)((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                    (unsigned)shared, stream, parameters, NULL);
}

#define LAUNCH(name, its_stream) \
    WITH_CONTEXT( \
        name, \
        (const void *kernel, dim3 grid, dim3 block, void **parameters, size_t shared, CUstream stream), \
        launch(kernel, grid, block, parameters, shared, its_stream))
LAUNCH(cudaLaunchKernel, stream)
LAUNCH(__cudaLaunchKernel, stream)
LAUNCH(cudaLaunchKernel_ptsz, stream ? stream : CU_STREAM_PER_THREAD)
LAUNCH(__cudaLaunchKernel_ptsz, stream ? stream : CU_STREAM_PER_THREAD)
