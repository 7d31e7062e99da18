/* Names and descriptions of statuses. The driver and the runtime share their numbers. */
#include "simulator.h"

struct status {
    int code;
    const char *name, *runtime_name, *text;
};

#define CUDA(name, runtime, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, "cudaError" #runtime, text}
static const struct status cuda_statuses[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "cudaSuccess", "no error"},
    CUDA(INVALID_VALUE, InvalidValue, "invalid argument"),
    CUDA(OUT_OF_MEMORY, MemoryAllocation, "out of memory"),
    CUDA(NOT_INITIALIZED, InitializationError, "initialization error"),
    {cudaErrorInvalidPitchValue, NULL, "cudaErrorInvalidPitchValue", "invalid pitch"},
    {cudaErrorInvalidSymbol, NULL, "cudaErrorInvalidSymbol", "invalid device symbol"},
    {cudaErrorInvalidMemcpyDirection, NULL, "cudaErrorInvalidMemcpyDirection", "invalid copy direction"},
    CUDA(NO_DEVICE, NoDevice, "no device"),
    CUDA(INVALID_DEVICE, InvalidDevice, "invalid device ordinal"),
    CUDA(INVALID_CONTEXT, DeviceUninitialized, "invalid device context"),
    CUDA(NO_BINARY_FOR_GPU, NoKernelImageForDevice, "no code for this device"),
    CUDA(FILE_NOT_FOUND, FileNotFound, "file not found"),
    CUDA(INVALID_HANDLE, InvalidResourceHandle, "invalid resource handle"),
    CUDA(ILLEGAL_STATE, IllegalState, "not allowed in the present state"),
    CUDA(NOT_FOUND, SymbolNotFound, "named symbol not found"),
    CUDA(NOT_READY, NotReady, "device not ready"),
    CUDA(ILLEGAL_ADDRESS, IllegalAddress, "an illegal memory access was encountered"),
    CUDA(PEER_ACCESS_ALREADY_ENABLED, PeerAccessAlreadyEnabled, "peer access is already enabled"),
    CUDA(CONTEXT_IS_DESTROYED, ContextIsDestroyed, "context is destroyed"),
    CUDA(HOST_MEMORY_ALREADY_REGISTERED, HostMemoryAlreadyRegistered, "already registered"),
    CUDA(HOST_MEMORY_NOT_REGISTERED, HostMemoryNotRegistered, "not registered"),
    CUDA(MISALIGNED_ADDRESS, MisalignedAddress, "misaligned address"),
    CUDA(LAUNCH_FAILED, LaunchFailure, "unspecified launch failure"),
    CUDA(NOT_SUPPORTED, NotSupported, "operation not supported"),
    CUDA(STREAM_CAPTURE_UNSUPPORTED, StreamCaptureUnsupported, "not allowed during a capture"),
    CUDA(STREAM_CAPTURE_INVALIDATED, StreamCaptureInvalidated, "an error spoiled the capture"),
    CUDA(STREAM_CAPTURE_MERGE, StreamCaptureMerge, "two captures would merge"),
    CUDA(STREAM_CAPTURE_UNMATCHED, StreamCaptureUnmatched, "another stream began the capture"),
    CUDA(STREAM_CAPTURE_ISOLATION, StreamCaptureIsolation, "a capture would wait on outside work"),
    CUDA(STREAM_CAPTURE_IMPLICIT, StreamCaptureImplicit, "the legacy stream would join a capture"),
    CUDA(CAPTURED_EVENT, CapturedEvent, "the event was recorded in a capture"),
    CUDA(STREAM_CAPTURE_WRONG_THREAD, StreamCaptureWrongThread, "another thread began the capture"),
    CUDA(INVALID_CLUSTER_SIZE, InvalidClusterSize, "invalid cluster size"),
    {0},
};

#define BLAS(name, text) {CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, NULL, text}
static const struct status blas_statuses[] = {
    BLAS(SUCCESS, "success"),
    BLAS(NOT_INITIALIZED, "the library is not initialized"),
    BLAS(ALLOC_FAILED, "an allocation failed"),
    BLAS(INVALID_VALUE, "an argument is invalid"),
    BLAS(ARCH_MISMATCH, "the device lacks a feature"),
    BLAS(MAPPING_ERROR, "a memory transfer failed"),
    BLAS(EXECUTION_FAILED, "the work could not be launched"),
    BLAS(INTERNAL_ERROR, "an internal operation failed"),
    BLAS(NOT_SUPPORTED, "the operation is not supported"),
    BLAS(LICENSE_ERROR, "a license check failed"),
    {0},
};

/* An unknown code gives the table's last row, which is all null. */
static const struct status *find(const struct status *table, int code) {
    while (table->text && table->code != code) table++;
    return table;
}

static const char *or_unknown(const char *text) { return text ? text : "unrecognized error code"; }

CUresult cuGetErrorName(CUresult error, const char **name) {
    SIM_ARGUMENT(name && (*name = find(cuda_statuses, error)->name));
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    SIM_TRY(cuGetErrorName(error, text));
    *text = find(cuda_statuses, error)->text;
    return CUDA_SUCCESS;
}

const char *cudaGetErrorName(cudaError_t error) {
    return or_unknown(find(cuda_statuses, error)->runtime_name);
}

const char *cudaGetErrorString(cudaError_t error) { return or_unknown(find(cuda_statuses, error)->text); }

const char *cublasGetStatusName(cublasStatus_t status) {
    return or_unknown(find(blas_statuses, status)->name);
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return or_unknown(find(blas_statuses, status)->text);
}

const char *cublasLtGetStatusName(cublasStatus_t status) { return cublasGetStatusName(status); }

const char *cublasLtGetStatusString(cublasStatus_t status) { return cublasGetStatusString(status); }
