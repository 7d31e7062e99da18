/* A kernel's attributes, and the limits that its launches are judged against. */
#include "kernels.h"

enum { PLAIN_SHARED = 48 << 10, MOST_SHARED = 227 << 10, BLOCKS_PER_PROCESSOR = 2, REGISTERS = 32 };
enum { PORTABLE_CLUSTER = 8, LARGEST_CLUSTER = 16 };

static CUresult find_function(CUfunction *kernel) {
    if (sim_handle_live(SIM_LIBRARY_KERNEL, *kernel)) *kernel = ((CUkernel)*kernel)->function;
    return sim_handle_live(SIM_KERNEL, *kernel) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static int shared_limit(CUfunction kernel) {
    return kernel->dynamic_shared ?: PLAIN_SHARED - kernel->static_shared;
}

#define ENTER_WITH(kernel) \
    SIM_ENTER; \
    SIM_REQUIRE(sim_handle_live(SIM_KERNEL, kernel), CUDA_ERROR_INVALID_HANDLE)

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
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: *value = kernel->module->virtual_arch; break;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = kernel->static_shared; break;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: *value = REGISTERS; break;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: *value = SIM_ARCH; break;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = shared_limit(kernel); break;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: *value = is_cluster(kernel->cluster); break;
    case WIDTH ... WIDTH + 2: *value = (int)kernel->cluster[attribute - WIDTH]; break;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: *value = kernel->allows_large_clusters; break;
    default: *value = 0;
    }
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value) {
    ENTER_WITH(kernel);
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        SIM_ARGUMENT(value >= 0 && value <= MOST_SHARED - kernel->static_shared);
        return kernel->dynamic_shared = value, CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
        return kernel->allows_large_clusters = value, CUDA_SUCCESS;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return CUDA_SUCCESS;
    default: return sim_unsupported(__func__, "this attribute", CUDA_ERROR_NOT_SUPPORTED);
    }
}

CUresult cuFuncSetCacheConfig(CUfunction kernel, int preference) {
    ENTER_WITH(kernel);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction kernel, int threads,
                                                     size_t shared) {
    ENTER_WITH(kernel);
    SIM_REQUIRE(threads > 0, sim_log("The block size must be above zero", CUDA_ERROR_INVALID_VALUE));
    *blocks = threads <= kernel->threads && shared <= (size_t)shared_limit(kernel) ? BLOCKS_PER_PROCESSOR : 0;
    return CUDA_SUCCESS;
}

static bool cluster_fits(CUfunction kernel, const unsigned grid[3], const unsigned asked[3]) {
    const unsigned *size = is_cluster(asked) ? asked : kernel->cluster;
    if (!is_cluster(size)) return true;
    if (is_cluster(kernel->cluster) && memcmp(size, kernel->cluster, sizeof kernel->cluster)) return false;
    for (int i = 0; i < 3; i++)
        if (!size[i] || grid[i] % size[i]) return false;
    double blocks = (double)size[0] * size[1] * size[2];
    return blocks <= (kernel->allows_large_clusters ? LARGEST_CLUSTER : PORTABLE_CLUSTER);
}

/* They are in a table of addresses, or packed into a buffer that `extra` names. */
static CUresult take_parameters(struct sim_launch *launch, void **table, void **extra) {
    enum { BUFFER = 1, SIZE };
    CUfunction kernel = launch->kernel;
    const char *buffer = NULL;
    size_t size = 0;
    if (!kernel->code || sim_skips_bodies) return CUDA_SUCCESS;
    for (; extra && *extra; extra += 2)
        if ((uintptr_t)*extra == BUFFER) buffer = extra[1];
        else if ((uintptr_t)*extra == SIZE && sim_is_readable((uintptr_t)extra[1]))
            size = *(size_t *)extra[1];
    for (int i = 0; i < kernel->parameter_count; i++) {
        size_t offset = (size_t)kernel->offsets[i], bytes = (size_t)kernel->sizes[i];
        SIM_ARGUMENT(table ? table[i] != NULL : buffer && offset + bytes <= size);
        memcpy(launch->parameters + offset, table ? table[i] : buffer + offset, bytes);
    }
    return CUDA_SUCCESS;
}

static CUresult judge(const CUlaunchConfig *c, CUfunction kernel, struct sim_launch *launch) {
    *launch = (struct sim_launch){kernel,
                                  {c->gridDimX, c->gridDimY, c->gridDimZ},
                                  {c->blockDimX, c->blockDimY, c->blockDimZ},
                                  .shared = c->sharedMemBytes};
    const unsigned *grid = launch->grid, *block = launch->block;
    unsigned cluster[3] = {0};
    for (unsigned i = 0; i < c->numAttrs; i++) {
        if (c->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            launch->is_cooperative = c->attrs[i].value.cooperative;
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
    SIM_ARGUMENT(threads <= SIM_MOST_THREADS && c->sharedMemBytes <= (unsigned)shared_limit(kernel));
    SIM_REQUIRE(threads <= kernel->threads, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    SIM_REQUIRE(cluster_fits(kernel, grid, cluster), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    SIM_REQUIRE(!launch->is_cooperative || blocks <= BLOCKS_PER_PROCESSOR * SIM_PROCESSORS,
                CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
    return CUDA_SUCCESS;
}

static CUresult judge_node(const CUDA_KERNEL_NODE_PARAMS *p, struct sim_launch *launch) {
    SIM_ARGUMENT(p);
    CUlaunchConfig config = {.sharedMemBytes = p->sharedMemBytes};
    memcpy(&config, &p->gridDimX, 6 * sizeof p->gridDimX);
    CUfunction kernel = p->func ?: (CUfunction)p->kern;
    SIM_TRY(find_function(&kernel));
    SIM_TRY(judge(&config, kernel, launch));
    return take_parameters(launch, p->kernelParams, p->extra);
}

/* Nodes run in the order in which they were added, which honours their dependencies. */
CUresult cuGraphAddKernelNode_v2(void **node, CUgraph graph, const void *dependencies, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *p) {
    struct sim_launch launch;
    SIM_ENTER;
    return judge_node(p, &launch) ?: sim_add_node(graph, &sim_launch_work, &launch, node);
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, void *node,
                                           const CUDA_KERNEL_NODE_PARAMS *p) {
    struct sim_launch launch;
    SIM_ENTER;
    return judge_node(p, &launch) ?: sim_change_node(executable, node, &sim_launch_work, &launch);
}

CUresult cuGraphKernelNodeSetParams_v2(void *node, const CUDA_KERNEL_NODE_PARAMS *p) {
    return cuGraphExecKernelNodeSetParams_v2(NULL, node, p);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction kernel, void **parameters, void **extra) {
    SIM_ARGUMENT(c);
    struct sim_launch launch;
    CUstream stream;
    SIM_ENTER;
    SIM_TRY(find_function(&kernel));
    SIM_TRY(sim_open_stream(c->hStream, &stream));
    SIM_TRY(judge(c, kernel, &launch));
    SIM_TRY(take_parameters(&launch, parameters, extra));
    return sim_submit(c->hStream, &sim_launch_work, &launch);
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
