/* The runtime API: the driver's functions, with lazy initialisation and a last error. Those that only
 * pass their arguments on are listed in generate/simulated_forms.py. */
#include "runtime.h"

static _Thread_local cudaError_t last_error;
static _Thread_local int selected_device;

cudaError_t sim_runtime_status(cudaError_t status) {
    if (status && status != CUDA_ERROR_NOT_READY) last_error = status;
    return status;
}

/* The runtime retains each primary context once, and never lets it go. */
static CUresult retain(int device, CUcontext *context) {
    static CUcontext retained[SIM_DEVICE_COUNT];
    SIM_LOCK;
    SIM_TRY(cuInit(0));
    SIM_REQUIRE(sim_primary_context(device), CUDA_ERROR_INVALID_DEVICE);
    if (!retained[device] || !retained[device]->retained)
        SIM_TRY(cuDevicePrimaryCtxRetain(&retained[device], device));
    *context = retained[device];
    return CUDA_SUCCESS;
}

static CUresult bind_device(int device) {
    CUcontext context;
    SIM_TRY(retain(device, &context));
    return cuCtxSetCurrent(context);
}

int sim_runtime_device(void) {
    CUcontext context = sim_current_context();
    return context ? context->device : selected_device;
}

/* A context that the program has made itself stays current. */
CUresult sim_bind_context(void) {
    SIM_LOCK;
    if (sim_initialized() && sim_handle_live(SIM_CONTEXT, sim_current_context())) return CUDA_SUCCESS;
    return bind_device(sim_runtime_device());
}

static CUresult set_device(int device) {
    SIM_TRY(bind_device(device));
    selected_device = device;
    return CUDA_SUCCESS;
}

static CUresult get_device(int *device) {
    SIM_ARGUMENT(device);
    *device = sim_runtime_device();
    return CUDA_SUCCESS;
}

static CUresult enable_peer(int device, unsigned flags) {
    CUcontext peer;
    SIM_TRY(retain(device, &peer));
    return cuCtxEnablePeerAccess(peer, flags);
}

/* Unlike the driver, the runtime answers a request for no bytes with a null pointer. */
static CUresult allocate_nothing(void **address) {
    SIM_ARGUMENT(address);
    *address = NULL;
    return CUDA_SUCCESS;
}

static CUresult allocate_rows(void **address, size_t *pitch, size_t width, size_t height) {
    SIM_ARGUMENT(pitch);
    if (width && height) return cuMemAllocPitch_v2((CUdeviceptr *)address, pitch, width, height, 4);
    *pitch = 0;
    return allocate_nothing(address);
}

/* The checks have a row only for the driver's form, so this goes through that. */
static CUresult allocate_box(cudaPitchedPtr *memory, cudaExtent box) {
    size_t rows;
    SIM_ARGUMENT(memory);
    SIM_REQUIRE(!__builtin_mul_overflow(box.height, box.depth, &rows), CUDA_ERROR_OUT_OF_MEMORY);
    *memory = (cudaPitchedPtr){NULL, 0, box.width, box.height};
    if (!box.width || !rows) return CUDA_SUCCESS;
    return EXPORTED(cuMemAllocPitch_v2)((CUdeviceptr *)&memory->ptr, &memory->pitch, box.width, rows, 4);
}

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, int kind) {
    return (cudaChannelFormatDesc){x, y, z, w, kind};
}

/* Only the size of a channel matters here, since nothing reads its elements as numbers. */
static CUresult allocate_array(CUarray *array, const cudaChannelFormatDesc *channels, size_t width,
                               size_t height, unsigned flags) {
    SIM_ARGUMENT(channels);
    int format = channels->x == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                 : channels->x == 16 ? CU_AD_FORMAT_UNSIGNED_INT16
                 : channels->x == 32 ? CU_AD_FORMAT_UNSIGNED_INT32
                                     : 0;
    unsigned count = 1 + !!channels->y + !!channels->z + !!channels->w;
    return cuArray3DCreate_v2(array, &(CUDA_ARRAY3D_DESCRIPTOR){width, height, 0, format, count, flags});
}

WITH_DRIVER(cudaGetDevice, (int *device), get_device(device))
WITH_DRIVER(cudaSetDevice, (int device), set_device(device))
WITH_CONTEXT(cudaDeviceEnablePeerAccess, (int device, unsigned flags), enable_peer(device, flags))

WITH_CONTEXT(cudaMalloc, (void **address, size_t bytes),
             bytes ? cuMemAlloc_v2((CUdeviceptr *)address, bytes) : allocate_nothing(address))
WITH_CONTEXT(cudaMallocManaged, (void **address, size_t bytes, unsigned flags),
             bytes ? cuMemAllocManaged((CUdeviceptr *)address, bytes, flags) : allocate_nothing(address))
WITH_CONTEXT(cudaMallocPitch, (void **address, size_t *pitch, size_t width, size_t height),
             allocate_rows(address, pitch, width, height))
WITH_CONTEXT(cudaMalloc3D, (cudaPitchedPtr * memory, cudaExtent box), allocate_box(memory, box))
WITH_CONTEXT(cudaMallocArray,
             (CUarray * array, const cudaChannelFormatDesc *channels, size_t width, size_t height,
              unsigned flags),
             allocate_array(array, channels, width, height, flags))
WITH_CONTEXT(cudaFreeArray, (CUarray array), array ? cuArrayDestroy(array) : CUDA_SUCCESS)

WITH_CONTEXT(cudaStreamCreate, (CUstream * stream), cuStreamCreate(stream, 0))
WITH_CONTEXT(cudaEventCreate, (CUevent * event), cuEventCreate(event, 0))

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = CUDA_SUCCESS;
    return error;
}
