/* Kernel launches. No device code runs. A launch is judged against the limits; a module's kernel then fails,
 * and a test's own does one of three things, as cublas_safe_sim_kernel() was told. */
#include "kernels.h"

enum { MOST_THREADS = 1024, PLAIN_SHARED = 48 << 10, BLOCKS_PER_PROCESSOR = 2 };
enum { PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16, LONGEST_NAME = 1024 };

static bool skips_bodies;

/* For tests of the checks, which need a launch to be queued and have no use for its results. */
void cublas_safe_sim_skip_kernels(bool wanted) {
    SIM_LOCK;
    skips_bodies = wanted;
}

CUfunction sim_new_kernel(const char *name) {
    CUfunction kernel = sim_handle_new(SIM_KERNEL, sizeof *kernel + strlen(name) + 1);
    if (kernel) kernel->threads = MOST_THREADS, strcpy(kernel->name, name);
    return kernel;
}

/* A parameter is aligned to the largest power of two, up to 8, that divides its size. */
static void add_parameter(CUfunction kernel, int size) {
    int at = kernel->parameter_count++, alignment = 1 << __builtin_ctz(size | 8);
    int end = at ? kernel->offsets[at - 1] + kernel->sizes[at - 1] : 0;
    kernel->sizes[at] = size, kernel->offsets[at] = (end + alignment - 1) / alignment * alignment;
}

/* A kernel with `pointers` pointer parameters and at most `threads` a block. It poisons its
 * context with `fault`, unless that is 0, and keeps its stream busy for `milliseconds`. */
CUfunction cublas_safe_sim_kernel(const char *name, int pointers, int threads, int fault, int milliseconds) {
    SIM_LOCK;
    if (strlen(name) > LONGEST_NAME || pointers < 0 || pointers > SIM_MOST_PARAMETERS) return NULL;
    CUfunction kernel = sim_new_kernel(name);
    if (!kernel) return NULL;
    kernel->threads = threads, kernel->fault = fault, kernel->milliseconds = milliseconds;
    while (pointers--) add_parameter(kernel, sizeof(void *));
    return kernel;
}

#define ENTER_WITH(kernel) \
    SIM_ENTER; \
    SIM_REQUIRE(sim_handle_live(SIM_KERNEL, kernel), CUDA_ERROR_INVALID_HANDLE)

/* As if the kernel had been compiled with __cluster_dims__(x, y, z). */
CUresult cublas_safe_sim_set_cluster(CUfunction kernel, unsigned x, unsigned y, unsigned z) {
    ENTER_WITH(kernel);
    memcpy(kernel->cluster, (unsigned[]){x, y, z}, sizeof kernel->cluster);
    return CUDA_SUCCESS;
}

/* Replaces the kernel's parameters with `count` of these sizes. */
CUresult cublas_safe_sim_set_parameters(CUfunction kernel, int count, const int *sizes) {
    ENTER_WITH(kernel);
    SIM_ARGUMENT(count >= 0 && count <= SIM_MOST_PARAMETERS);
    for (int i = 0; i < count; i++) SIM_ARGUMENT(sizes[i] > 0);
    for (kernel->parameter_count = 0; count--;) add_parameter(kernel, *sizes++);
    return CUDA_SUCCESS;
}

static bool is_cluster(const unsigned size[3]) { return size[0] || size[1] || size[2]; }

CUresult cuFuncGetName(const char **name, CUfunction kernel) {
    ENTER_WITH(kernel);
    *name = kernel->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction kernel, size_t index, size_t *offset, size_t *size) {
    ENTER_WITH(kernel);
    SIM_ARGUMENT(index < (size_t)kernel->parameter_count);
    *size = kernel->sizes[index];
    *offset = kernel->offsets[index];
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction kernel) {
    ENTER_WITH(kernel);
    *module = kernel->module;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction kernel) {
    ENTER_WITH(kernel);
    enum { WIDTH = CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH };
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = kernel->threads; break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: *value = kernel->virtual_arch; break;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: *value = SIM_ARCH; break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = PLAIN_SHARED; break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: *value = is_cluster(kernel->cluster); break;
    case WIDTH ... WIDTH + 2: *value = (int)kernel->cluster[attribute - WIDTH]; break;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: *value = kernel->allows_large_clusters; break;
    default: *value = 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value) {
    ENTER_WITH(kernel);
    SIM_SUPPORTS(attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, "this attribute",
                 CUDA_ERROR_NOT_SUPPORTED);
    kernel->allows_large_clusters = value;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction kernel, int threads,
                                                     size_t shared) {
    ENTER_WITH(kernel);
    SIM_REQUIRE(threads > 0, sim_log("The block size must be above zero", CUDA_ERROR_INVALID_VALUE));
    *blocks = threads <= kernel->threads && shared <= PLAIN_SHARED ? BLOCKS_PER_PROCESSOR : 0;
    return CUDA_SUCCESS;
}

static CUresult run(CUcontext context, const void *fault) { return *(const int *)fault; }

static bool cluster_fits(CUfunction kernel, const unsigned grid[3], const unsigned asked[3]) {
    const unsigned *size = is_cluster(asked) ? asked : kernel->cluster;
    if (!is_cluster(size)) return true;
    if (is_cluster(kernel->cluster) && memcmp(size, kernel->cluster, sizeof kernel->cluster)) return false;
    for (int i = 0; i < 3; i++)
        if (!size[i] || grid[i] % size[i]) return false;
    double blocks = (double)size[0] * size[1] * size[2];
    return blocks <= (kernel->allows_large_clusters ? LARGEST_CLUSTER : PORTABLE_CLUSTER);
}

static const struct sim_work work = {"launch", run, NULL, sizeof(int)};

static CUresult find_function(CUfunction *kernel) {
    if (sim_handle_live(SIM_LIBRARY_KERNEL, *kernel)) *kernel = ((CUkernel)*kernel)->function;
    return sim_handle_live(SIM_KERNEL, *kernel) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult judge(const CUlaunchConfig *c, CUfunction kernel) {
    unsigned grid[] = {c->gridDimX, c->gridDimY, c->gridDimZ},
             block[] = {c->blockDimX, c->blockDimY, c->blockDimZ};
    unsigned cluster[3] = {0};
    bool cooperative = false;
    for (unsigned i = 0; i < c->numAttrs; i++) {
        if (c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) cooperative = c->attrs[i].value.cooperative;
        if (c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(cluster, &c->attrs[i].value.clusterDim, sizeof cluster);
    }
    double threads = 1, blocks = 1;
    for (int i = 0; i < 3; i++) {
        SIM_ARGUMENT(grid[i] && grid[i] <= (unsigned)sim_grid_limits[i]);
        SIM_ARGUMENT(block[i] && block[i] <= (unsigned)sim_block_limits[i]);
        threads *= block[i];
        blocks *= grid[i];
    }
    SIM_ARGUMENT(threads <= MOST_THREADS && c->sharedMemBytes <= PLAIN_SHARED);
    SIM_REQUIRE(threads <= kernel->threads, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    SIM_REQUIRE(cluster_fits(kernel, grid, cluster), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    SIM_REQUIRE(!cooperative || blocks <= BLOCKS_PER_PROCESSOR * SIM_PROCESSORS,
                CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    SIM_REQUIRE(!kernel->module || skips_bodies,
                sim_unsupported("cuLaunchKernel", "it runs no device code", CUDA_ERROR_NOT_SUPPORTED));
    return CUDA_SUCCESS;
}

/* Nodes run in the order in which they were added, which honours their dependencies. */
CUresult cuGraphAddKernelNode_v2(void **node, CUgraph graph, const void *dependencies, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *p) {
    SIM_ENTER;
    SIM_ARGUMENT(p);
    CUfunction kernel = p->func ?: (CUfunction)p->kern;
    CUlaunchConfig config = {.sharedMemBytes = p->sharedMemBytes};
    memcpy(&config, &p->gridDimX, 6 * sizeof p->gridDimX);
    SIM_TRY(find_function(&kernel));
    SIM_TRY(judge(&config, kernel));
    return sim_add_node(graph, &work, &kernel->fault, node);
}

/* No device code runs, so new parameters change nothing. */
CUresult cuGraphKernelNodeSetParams_v2(void *node, const CUDA_KERNEL_NODE_PARAMS *p) {
    return node && p ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, void *node,
                                           const CUDA_KERNEL_NODE_PARAMS *p) {
    return cuGraphKernelNodeSetParams_v2(node, p);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction kernel, void **parameters, void **extra) {
    SIM_ARGUMENT(c);
    CUstream stream;
    SIM_ENTER;
    SIM_TRY(find_function(&kernel));
    SIM_TRY(sim_open_stream(c->hStream, &stream));
    SIM_TRY(judge(c, kernel));
    if (kernel->milliseconds) sim_keep_busy(stream, kernel->milliseconds);
    return sim_submit(c->hStream, &work, &kernel->fault);
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra) {
    CUlaunchConfig config = {gx, gy, gz, bx, by, bz, shared, stream, NULL, 0};
    return cuLaunchKernelEx(&config, kernel, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                                   unsigned by, unsigned bz, unsigned shared, CUstream stream,
                                   void **parameters) {
    CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {gx, gy, gz, bx, by, bz, shared, stream, &cooperative, 1};
    return cuLaunchKernelEx(&config, kernel, parameters, NULL);
}
