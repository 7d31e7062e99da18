/* Every NVIDIA function that the shim calls, by library: X(exported name, parameters).
 * All return a status. One list drives the loader, the simulator and the header test. */
#ifndef CS_CUDA_FUNCTIONS_H
#define CS_CUDA_FUNCTIONS_H

#define CS_DRIVER_FUNCTIONS(X) \
    X(cuInit, (unsigned flags)) \
    X(cuDriverGetVersion, (int *version)) \
    X(cuGetErrorName, (CUresult error, const char **name)) \
    X(cuDeviceGetCount, (int *count)) \
    X(cuDeviceGetName, (char *name, int size, CUdevice device)) \
    X(cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device)) \
    X(cuDeviceTotalMem_v2, (size_t *bytes, CUdevice device)) \
    X(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device)) \
    X(cuDevicePrimaryCtxRelease_v2, (CUdevice device)) \
    X(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned *flags, int *active)) \
    X(cuCtxGetCurrent, (CUcontext * context)) \
    X(cuCtxGetDevice, (CUdevice * device)) \
    X(cuCtxPushCurrent_v2, (CUcontext context)) \
    X(cuCtxPopCurrent_v2, (CUcontext * context)) \
    X(cuCtxSynchronize, (void)) \
    X(cuPointerGetAttributes, \
      (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)) \
    X(cuMemGetInfo_v2, (size_t *free, size_t *total)) \
    X(cuMemAlloc_v2, (CUdeviceptr * address, size_t bytes)) \
    X(cuMemFree_v2, (CUdeviceptr address)) \
    X(cuMemPoolCreate, (CUmemoryPool * pool, const CUmemPoolProps *properties)) \
    X(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value)) \
    X(cuMemAllocFromPoolAsync, (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream)) \
    X(cuMemFreeAsync, (CUdeviceptr address, CUstream stream)) \
    X(cuMemcpyAsync, (CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream)) \
    X(cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy, CUstream stream)) \
    X(cuMemsetD8Async, (CUdeviceptr dst, unsigned char value, size_t bytes, CUstream stream)) \
    X(cuMemsetD32Async, (CUdeviceptr dst, unsigned value, size_t count, CUstream stream)) \
    X(cuStreamCreate, (CUstream * stream, unsigned flags)) \
    X(cuStreamDestroy_v2, (CUstream stream)) \
    X(cuStreamGetCtx, (CUstream stream, CUcontext * context)) \
    X(cuStreamGetFlags, (CUstream stream, unsigned *flags)) \
    X(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus * status)) \
    X(cuStreamQuery, (CUstream stream)) \
    X(cuStreamSynchronize, (CUstream stream)) \
    X(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags)) \
    X(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode)) \
    X(cuEventCreate, (CUevent * event, unsigned flags)) \
    X(cuEventRecord, (CUevent event, CUstream stream)) \
    X(cuEventQuery, (CUevent event)) \
    X(cuEventDestroy_v2, (CUevent event)) \
    X(cuFuncGetAttribute, (int *value, CUfunction_attribute attribute, CUfunction function)) \
    X(cuKernelGetFunction, (CUfunction * function, CUkernel kernel)) \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, \
      (int *blocks, CUfunction function, int threads, size_t shared))

/* These came with CUDA 11 to 12.9, and are null under an older driver. */
#define CS_LATER_DRIVER_FUNCTIONS(X) \
    X(cuCtxRecordEvent, (CUcontext context, CUevent event)) \
    X(cuLogsDumpToMemory, (unsigned *position, char *text, size_t *size, unsigned flags)) \
    X(cuFuncGetModule, (CUmodule * module, CUfunction function)) \
    X(cuKernelGetLibrary, (CUlibrary * library, CUkernel kernel)) \
    X(cuKernelGetAttribute, (int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device)) \
    X(cuFuncGetName, (const char **name, CUfunction function)) \
    X(cuKernelGetName, (const char **name, CUkernel kernel)) \
    X(cuFuncGetParamInfo, (CUfunction function, size_t index, size_t *offset, size_t *size)) \
    X(cuKernelGetParamInfo, (CUkernel kernel, size_t index, size_t *offset, size_t *size))

#define CS_CUBLAS_FUNCTIONS(X) \
    X(cublasCreate_v2, (cublasHandle_t * handle)) \
    X(cublasSetMathMode, (cublasHandle_t handle, cublasMath_t mode)) \
    X(cublasSetStream_v2, (cublasHandle_t handle, CUstream stream)) \
    X(cublasSetWorkspace_v2, (cublasHandle_t handle, void *workspace, size_t bytes)) \
    X(cublasGemmStridedBatchedEx_64, \
      (cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int64_t m, int64_t n, \
       int64_t k, const void *alpha, const void *A, cudaDataType Atype, int64_t lda, long long strideA, \
       const void *B, cudaDataType Btype, int64_t ldb, long long strideB, const void *beta, void *C, \
       cudaDataType Ctype, int64_t ldc, long long strideC, int64_t batchCount, \
       cublasComputeType_t computeType, cublasGemmAlgo_t algo))

#define CS_LT_FUNCTIONS(X) \
    X(cublasLtCreate, (cublasLtHandle_t * handle)) \
    X(cublasLtMatmulDescCreate, \
      (cublasLtMatmulDesc_t * operation, cublasComputeType_t compute, cudaDataType scale)) \
    X(cublasLtMatmulDescDestroy, (cublasLtMatmulDesc_t operation)) \
    X(cublasLtMatmulDescSetAttribute, \
      (cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute, const void *value, \
       size_t size)) \
    X(cublasLtMatrixLayoutCreate, \
      (cublasLtMatrixLayout_t * layout, cudaDataType type, uint64_t rows, uint64_t cols, int64_t ld)) \
    X(cublasLtMatrixLayoutDestroy, (cublasLtMatrixLayout_t layout)) \
    X(cublasLtMatrixLayoutSetAttribute, \
      (cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, const void *value, \
       size_t size)) \
    X(cublasLtMatmulPreferenceCreate, (cublasLtMatmulPreference_t * preference)) \
    X(cublasLtMatmulPreferenceDestroy, (cublasLtMatmulPreference_t preference)) \
    X(cublasLtMatmulPreferenceSetAttribute, \
      (cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t attribute, \
       const void *value, size_t size)) \
    X(cublasLtMatmulAlgoGetHeuristic, \
      (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t A, \
       cublasLtMatrixLayout_t B, cublasLtMatrixLayout_t C, cublasLtMatrixLayout_t D, \
       cublasLtMatmulPreference_t preference, int requested, cublasLtMatmulHeuristicResult_t *results, \
       int *returned)) \
    X(cublasLtMatmul, \
      (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void *alpha, const void *A, \
       cublasLtMatrixLayout_t Adesc, const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta, \
       const void *C, cublasLtMatrixLayout_t Cdesc, void *D, cublasLtMatrixLayout_t Ddesc, \
       const cublasLtMatmulAlgo_t *algo, void *workspace, size_t workspace_bytes, CUstream stream))

#endif
