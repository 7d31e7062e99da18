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

/* A kernel or a variable, by the symbol that stands for it in the host's code. */
typedef struct registered {
    struct registered *next;
    const void *stub;
    const char *name;
    fatbin *from;
    size_t bytes;        /* of a variable */
    bool is_managed;     /* its stub is then the host's pointer to it */
    CUdeviceptr address; /* of one whose module has no PTX; it starts as zeros */
} registered;

static registered *symbols;

fatbin *__cudaRegisterFatBinary(const void *wrapper) {
    fatbin *made = calloc(1, sizeof *made);
    if (made) made->wrapper = wrapper;
    return made;
}

static void add(registered x) {
    SIM_LOCK;
    registered *made = malloc(sizeof *made);
    if (made) *made = x, made->next = symbols, symbols = made;
}

void __cudaRegisterFunction(fatbin *from, const void *stub, const char *name) {
    add((registered){.stub = stub, .name = name, .from = from});
}

void __cudaRegisterVar(fatbin *from, const void *stub, const char *unused, const char *name, int is_external,
                       size_t bytes) {
    add((registered){.stub = stub, .name = name, .from = from, .bytes = bytes});
}

void __cudaRegisterManagedVar(fatbin *from, const void *stub, const char *unused, const char *name,
                              int is_external, size_t bytes) {
    add((registered){.stub = stub, .name = name, .from = from, .bytes = bytes, .is_managed = true});
}

static void forget_symbols(const fatbin *from) {
    SIM_LOCK;
    for (registered **link = &symbols, *x; (x = *link);)
        if (x->from == from) *link = x->next, free(x);
        else link = &x->next;
}

void __cudaUnregisterFatBinary(fatbin *from) {
    forget_symbols(from);
    if (from && from->library) EXPORTED(cuLibraryUnload)(from->library);
    free(from);
}

void __cudaRegisterFatBinaryEnd(void) {}
void __cudaRegisterHostVar(void) {}
void __cudaRegisterUnifiedTable(void) {}

/* It lasts until its library is unloaded. */
static registered *registration_of(const void *stub) {
    SIM_LOCK;
    registered *x = symbols;
    while (x && x->stub != stub && !(x->is_managed && *(void *const *)x->stub == stub)) x = x->next;
    return x;
}

static CUresult load(CUlibrary *library, fatbin *from) {
    CUlibrary loaded;
    SIM_REQUIRE(from, CUDA_ERROR_INVALID_HANDLE);
    if ((*library = __atomic_load_n(&from->library, __ATOMIC_ACQUIRE))) return CUDA_SUCCESS;
    SIM_TRY(EXPORTED(cuLibraryLoadData)(&loaded, from->wrapper));
    if (__atomic_compare_exchange_n(&from->library, library, loaded, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        *library = loaded;
    else EXPORTED(cuLibraryUnload)(loaded);
    return CUDA_SUCCESS;
}

CUresult sim_find_symbol(CUdeviceptr *address, size_t *bytes, const void *symbol) {
    registered *x = registration_of(symbol);
    CUlibrary library;
    CUmodule module = NULL;
    SIM_REQUIRE(x && x->bytes, cudaErrorInvalidSymbol);
    SIM_ARGUMENT(address && bytes);
    if (!load(&library, x->from)) cuLibraryGetModule(&module, library);
    SIM_LOCK;
    if (module && module->ptx && !cuLibraryGetGlobal(address, bytes, library, x->name)) return CUDA_SUCCESS;
    if (!sim_find(x->address, 1))
        SIM_TRY(x->is_managed ? cuMemAllocManaged(&x->address, x->bytes, 1)
                              : cuMemAlloc_v2(&x->address, x->bytes));
    return *address = x->address, *bytes = x->bytes, CUDA_SUCCESS;
}

WITH_CONTEXT(cudaGetSymbolAddress, (CUdeviceptr * address, const void *symbol),
             sim_find_symbol(address, &(size_t){0}, symbol))
WITH_CONTEXT(cudaGetSymbolSize, (size_t *bytes, const void *symbol),
             sim_find_symbol(&(CUdeviceptr){0}, bytes, symbol))

/* The host's code calls it before it first uses a managed variable. */
char __cudaInitModule(fatbin *from) {
    CUlibrary library;
    if (sim_bind_context() || load(&library, from)) return 0;
    SIM_LOCK;
    for (const registered *x = symbols; x; x = x->next)
        if (x->from == from && x->is_managed &&
            sim_find_symbol((CUdeviceptr *)x->stub, &(size_t){0}, x->stub))
            return 0;
    return 1;
}

/* It takes a kernel, or the host's stub for one. */
static CUresult find_kernel(CUkernel *kernel, const void *given) {
    const registered *x = registration_of(given);
    CUlibrary library;
    if (x) return load(&library, x->from) ?: cuLibraryGetKernel(kernel, library, x->name);
    SIM_LOCK;
    return *kernel = (CUkernel)given,
           sim_handle_live(SIM_LIBRARY_KERNEL, given) || sim_handle_live(SIM_KERNEL, given)
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_HANDLE;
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

#define WITH_KERNEL(...) WITH_FOUND(CUkernel kernel, find_kernel(&kernel, given), __VA_ARGS__)
#define WITH_FUNCTION(...) WITH_FOUND(CUfunction function, find_function(&function, given), __VA_ARGS__)
#define WITH_NODE(...) WITH_FOUND(CUDA_KERNEL_NODE_PARAMS p = {0}, read_node(&p, given), __VA_ARGS__)
#define WITH_FOUND(declaration, find, name, parameters, call) \
    cudaError_t name parameters { \
        declaration; \
        return sim_runtime_status(sim_bind_context() ?: find ?: (call)); \
    }

#define LAUNCH(name, form, ...) \
    WITH_KERNEL( \
        name, (const void *given, dim3 grid, dim3 block, void **parameters, size_t shared, CUstream stream), \
        EXPORTED(form)((CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z, \
                       (unsigned)shared, __VA_ARGS__))
LAUNCH(cudaLaunchKernel, cuLaunchKernel, stream, parameters, NULL)
LAUNCH(__cudaLaunchKernel, cuLaunchKernel, stream, parameters, NULL)
LAUNCH(cudaLaunchKernel_ptsz, cuLaunchKernel, stream ?: CU_STREAM_PER_THREAD, parameters, NULL)
LAUNCH(__cudaLaunchKernel_ptsz, cuLaunchKernel, stream ?: CU_STREAM_PER_THREAD, parameters, NULL)
LAUNCH(cudaLaunchCooperativeKernel, cuLaunchCooperativeKernel, stream, parameters)
LAUNCH(cudaLaunchCooperativeKernel_ptsz, cuLaunchCooperativeKernel, stream ?: CU_STREAM_PER_THREAD,
       parameters)

static const CUlaunchConfig *per_thread(CUlaunchConfig *c) {
    return c->hStream = c->hStream ?: CU_STREAM_PER_THREAD, c;
}

/* The runtime's configuration, and its parameters of a node, are laid out as the driver's. */
WITH_KERNEL(cudaLaunchKernelExC, (const CUlaunchConfig *c, const void *given, void **parameters),
            EXPORTED(cuLaunchKernelEx)(c, (CUfunction)kernel, parameters, NULL))
WITH_KERNEL(cudaLaunchKernelExC_ptsz, (const CUlaunchConfig *c, const void *given, void **parameters),
            EXPORTED(cuLaunchKernelEx)(c ? per_thread((CUlaunchConfig[]){*c}) : c, (CUfunction)kernel,
                                       parameters, NULL))

static CUresult read_node(CUDA_KERNEL_NODE_PARAMS *node, const void *given) {
    SIM_ARGUMENT(given);
    memcpy(node, given, offsetof(CUDA_KERNEL_NODE_PARAMS, kern));
    return find_function(&node->func, node->func);
}

WITH_NODE(cudaGraphAddKernelNode,
          (void **node, CUgraph graph, const void *after, size_t count, const void *given),
          EXPORTED(cuGraphAddKernelNode_v2)(node, graph, after, count, &p))
WITH_NODE(cudaGraphKernelNodeSetParams, (void *node, const void *given),
          EXPORTED(cuGraphKernelNodeSetParams_v2)(node, &p))
WITH_NODE(cudaGraphExecKernelNodeSetParams, (CUgraphExec executable, void *node, const void *given),
          EXPORTED(cuGraphExecKernelNodeSetParams_v2)(executable, node, &p))

/* Three sizes come first, and then integers in the order of the driver's attributes, but for the threads. */
static CUresult get_attributes(void *found, CUfunction function) {
    enum { SIZES = 3, COUNT = 14 };
    struct {
        size_t sizes[SIZES];
        int numbers[COUNT - SIZES + 3];
    } x = {0};
    SIM_ARGUMENT(found);
    for (int i = 0, value; i < COUNT; i++) {
        SIM_TRY(cuFuncGetAttribute(&value, i < SIZES ? i + 1 : i == SIZES ? 0 : i, function));
        if (i < SIZES) x.sizes[i] = (size_t)value;
        else x.numbers[i - SIZES] = value;
    }
    return memcpy(found, &x, sizeof x), CUDA_SUCCESS;
}

WITH_FUNCTION(cudaFuncGetAttributes, (void *found, const void *given), get_attributes(found, function))
WITH_FUNCTION(cudaFuncSetAttribute, (const void *given, int attribute, int value),
              cuFuncSetAttribute(function, attribute, value))
WITH_FUNCTION(cudaFuncSetCacheConfig, (const void *given), CUDA_SUCCESS)
#define OCCUPANCY(name) \
    WITH_FUNCTION(name, (int *blocks, const void *given, int threads, size_t shared), \
                  cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared))
OCCUPANCY(cudaOccupancyMaxActiveBlocksPerMultiprocessor)
OCCUPANCY(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)
