// One kernel, to be built and loaded in many ways. Each thread writes STEP floats after the last one.
#ifndef STEP
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define STEP 3
#elif __CUDA_ARCH__ == 750 && defined(BY_ARCH)
#define STEP 2
#else
#define STEP 1
#endif
#endif

extern "C" __global__ void fill(float *y) { y[STEP * threadIdx.x] = 1; }

extern "C" int fill_first(float *y, int n) {
    fill<<<1, n>>>(y);
    return cudaGetLastError();
}
